/* A matrix times a few vectors on a CPU. The matrix is `a`, and both kernels read up to STREAMS runs
 * of it at once. VECTORS may be more than there are: the last is then repeated. */
#include "matmul/cpu.cl"

#define STREAMS 8

/* As `gather_lanes`, from the matrix, `along` elements after `first` on one line. A prologue's
 * elements are always neighbours. */
INLINE numbers gather_matrix(MATRIX_PARAMETERS, long first, long along, long stride, long count) {
#if HAS_PROLOGUE
    prologue_loads loads = prologue_fetch_along(PROLOGUE_ARGUMENTS, first, along, 0, count);
    numbers x = widen_lanes(AS_ELEMENTS(prologue_apply(PROLOGUE_ARGUMENTS, count, loads)));
    if (count >= WIDTH)
        return x;
    number lanes[WIDTH];
    STORE(x, 0, lanes);
    for (int i = count; i < WIDTH; i++)
        lanes[i] = 0;
    return LOAD(0, lanes);
#else
    return gather_lanes(a + first + along, stride, count);
#endif
}

INLINE long start_of_vector(const geometry g, const task t, int vector) {
    return t.b + min((long)vector, g.b.count - 1) * g.b.line_stride;
}

/* The lines whose sums with every vector fit the registers. */
#define LINES (VECTORS * STREAMS <= 2 * ROWS ? STREAMS : 2 * ROWS / VECTORS)

/* Add `count` steps of k from `p` on, at most WIDTH, to the sums of the lines at `starts`. */
INLINE void add_steps(PRODUCT_PARAMETERS, const task t, const long *starts, long p, long a_stride,
                      long b_stride, long count, numbers *sums) {
    numbers right[VECTORS];
#pragma unroll
    for (int v = 0; v < VECTORS; v++)
        right[v] = gather_lanes(b + start_of_vector(g, t, v) + p * b_stride, b_stride, count);
#pragma unroll
    for (int i = 0; i < LINES; i++) {
        numbers left = gather_matrix(MATRIX, starts[i], p * a_stride, a_stride, count);
#pragma unroll
        for (int v = 0; v < VECTORS; v++)
            sums[v * LINES + i] = MULTIPLY_ADD(left, right[v], sums[v * LINES + i]);
    }
}

OUTLINE void dot_tile(PRODUCT_PARAMETERS, const task t) {
    long count = min(g.tile_m, g.a.count - t.row);
    long dense = g.a.depth_stride == 1 && g.b.depth_stride == 1 ? t.depth / WIDTH * WIDTH : 0;
    for (long line = 0; line < count; line += LINES) {
        long starts[LINES];
        numbers sums[VECTORS * LINES];
#pragma unroll
        for (int i = 0; i < VECTORS * LINES; i++) {
            starts[i % LINES] = t.a + min(line + i % LINES, count - 1) * g.a.line_stride;
            sums[i] = 0;
        }
        for (long p = 0; p < dense; p += WIDTH)
            add_steps(g, MATRIX, b, OUTPUT, t, starts, p, 1, 1, WIDTH, sums);
        for (long p = dense; p < t.depth; p += WIDTH)
            add_steps(g, MATRIX, b, OUTPUT, t, starts, p, g.a.depth_stride, g.b.depth_stride,
                      t.depth - p, sums);

        number lanes[VECTORS * LINES][WIDTH];
#pragma unroll
        for (int i = 0; i < VECTORS * LINES; i++)
            STORE(sums[i], 0, lanes[i]);
        for (int v = 0; v < min(g.b.count, (long)VECTORS); v++)
            for (int i = 0; i < LINES && line + i < count; i++) {
                number *own = lanes[v * LINES + i];
                for (int width = WIDTH / 2; width > 0; width /= 2)
                    for (int j = 0; j < width; j++)
                        own[j] = ADD(own[j], own[j + width]);
                store(g, OUTPUT, results_of_vector(g, t, v) + line + i, own[0]);
            }
    }
}

KERNEL void matmul_dot(PRODUCT_PARAMETERS) {
    FOR_EACH_TASK(index)
        dot_tile(g, MATRIX, b, OUTPUT, locate(g, index));
}

/* Add `streams` steps of k of `count` lines, at most WIDTH, to their `sums` with each vector. The
 * vector is the first factor, as a complex one of those takes more shuffles. */
INLINE void add_streams(const geometry g, MATRIX_PARAMETERS, long first, long stride, long count,
                        int streams, const number *right, numbers *sums) {
    numbers own[VECTORS];
#pragma unroll
    for (int v = 0; v < VECTORS; v++)
        own[v] = 0;
#pragma unroll
    for (int i = 0; i < streams; i++) {
        numbers left = gather_matrix(MATRIX, first + i * g.a.depth_stride, 0, stride, count);
#pragma unroll
        for (int v = 0; v < VECTORS; v++)
            own[v] = MULTIPLY_ADD(in_each_lane(right[i * VECTORS + v]), left, own[v]);
    }
#pragma unroll
    for (int v = 0; v < VECTORS; v++)
        sums[v] = ADD(sums[v], own[v]);
}

/* A tile has at most SWEEP_LINES lines. */
OUTLINE void sweep_tile(PRODUCT_PARAMETERS, const task t) {
    int count = min(g.tile_m, g.a.count - t.row), runs = (count + WIDTH - 1) / WIDTH;
    numbers sums[SWEEP_LINES / WIDTH * VECTORS];
    for (int i = 0; i < runs * VECTORS; i++)
        sums[i] = 0;
    for (long p = 0; p < t.depth; p += STREAMS) {
        long first = t.a + p * g.a.depth_stride;
        int streams = min(t.depth - p, (long)STREAMS);
        number right[STREAMS * VECTORS];
#pragma unroll
        for (int i = 0; i < STREAMS * VECTORS; i++) {
            long step = p + min(i / VECTORS, streams - 1);
            right[i] = widen(b[start_of_vector(g, t, i % VECTORS) + step * g.b.depth_stride]);
        }
        int dense = g.a.line_stride == 1 && streams == STREAMS ? count / WIDTH : 0;
        for (int run = 0; run < dense; run++)
            add_streams(g, MATRIX, first + run * WIDTH, 1, WIDTH, STREAMS, right,
                        sums + run * VECTORS);
        for (int run = dense; run < runs; run++)
            add_streams(g, MATRIX, first + run * WIDTH * g.a.line_stride, g.a.line_stride,
                        count - run * WIDTH, streams, right, sums + run * VECTORS);
    }
    for (int v = 0; v < min(g.b.count, (long)VECTORS); v++)
        for (int run = 0; run < runs; run++)
            store_lanes(g, OUTPUT, results_of_vector(g, t, v) + run * WIDTH,
                        sums[run * VECTORS + v], count - run * WIDTH);
}

KERNEL void matmul_sweep(PRODUCT_PARAMETERS) {
    FOR_EACH_TASK(index)
        sweep_tile(g, MATRIX, b, OUTPUT, locate(g, index));
}
