/* A matrix times a few vectors on a GPU, where chunks lie along k, in the vectors too: see
 * vector.cl. A team of neighbouring items shares LINES lines. */
#include "matmul/vector.cl"

/* Add the products of a chunk of each line with the chunk `w` of one vector. */
INLINE void add_chunks(const chunk *u, chunk w, number totals[LINES][WIDTH]) {
    number left[WIDTH], right[WIDTH];
    widen_chunk(w, right);
#pragma unroll
    for (int line = 0; line < LINES; line++) {
        widen_chunk(u[line], left);
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            totals[line][i] = MULTIPLY_ADD(left[i], right[i], totals[line][i]);
    }
}

/* Add this item's `left` chunks of each line, from `starts` on, and from `y` on in the vectors. */
#if HAS_PROLOGUE
#define STEP (MEMBERS * WIDTH)

INLINE void add_to_each(const geometry g, const chunk *u, global const element *y,
                        number totals[VECTORS][LINES][WIDTH]) {
#pragma unroll
    for (int v = 0; v < VECTORS; v++)
        add_chunks(u, *(global const chunk *)(y + offset_of_vector(g, v)), totals[v]);
}

/* Unpacking leaves no time for tests, so whole turns go first. The last fetches itself again. */
INLINE void add_lines(const geometry g, MATRIX_PARAMETERS, const long *starts,
                      global const element *y, int members, int left,
                      number totals[VECTORS][LINES][WIDTH]) {
    long y_step = WIDTH > 1 ? STEP : STEP * g.b.depth_stride;
    prologue_loads held[FLIGHT][LINES];
    chunk u[LINES];
    int done = 0;
#pragma unroll
    for (int i = 0; i < FLIGHT * LINES; i++)
        if (left >= FLIGHT)
            held[i / LINES][i % LINES] = prologue_fetch_along(
                PROLOGUE_ARGUMENTS, starts[i % LINES], 0, i / LINES * STEP, WIDTH);
#pragma unroll 1
    for (; done + FLIGHT <= left; done += FLIGHT, y += FLIGHT * y_step) {
        int next = (done + 2 * FLIGHT <= left ? done + FLIGHT : done) * STEP;
#pragma unroll
        for (int j = 0; j < FLIGHT; j++) {
#pragma unroll
            for (int i = 0; i < LINES; i++) {
                u[i] = compute_chunk(PROLOGUE_ARGUMENTS, held[j][i]);
                held[j][i] =
                    prologue_fetch_along(PROLOGUE_ARGUMENTS, starts[i], next, j * STEP, WIDTH);
            }
            add_to_each(g, u, y + j * y_step, totals);
        }
        KEEP_LOADS_AHEAD();
    }
#pragma unroll 1
    for (; done < left; done++, y += y_step) {
#pragma unroll
        for (int i = 0; i < LINES; i++)
            u[i] = compute_chunk(PROLOGUE_ARGUMENTS,
                                 prologue_fetch(PROLOGUE_ARGUMENTS, starts[i] + done * STEP, WIDTH));
        add_to_each(g, u, y, totals);
    }
}
#else
/* One vector is fetched ahead as the matrix is, since it may be just as long. Several are far
 * shorter than the matrix, and so are in the cache. */
INLINE void add_lines(const geometry g, MATRIX_PARAMETERS, const long *starts,
                      global const element *y, int members, long left,
                      number totals[VECTORS][LINES][WIDTH]) {
    long x_step = members * WIDTH * g.a.depth_stride, y_step = members * WIDTH * g.b.depth_stride;
    global const element *x[LINES];
    chunk held[LINES][FLIGHT], w[FLIGHT];
#pragma unroll
    for (int i = 0; i < LINES; i++) {
        x[i] = a + starts[i];
        fetch_chunks(&x[i], x_step, in_flight(left), held[i]);
    }
    if (VECTORS == 1)
        fetch_chunks(&y, y_step, in_flight(left), w);
    while (left > 0) {
#pragma unroll
        for (int j = 0; j < FLIGHT; j++) {
            chunk u[LINES];
#pragma unroll
            for (int i = 0; i < LINES; i++)
                u[i] = held[i][j];
#pragma unroll
            for (int v = 0; v < VECTORS; v++) {
                if (VECTORS > 1)
                    w[j] = load_chunk(y + offset_of_vector(g, v), j < in_flight(left));
                add_chunks(u, w[j], totals[v]);
            }
            y += VECTORS > 1 ? y_step : 0;
        }
        left -= FLIGHT;
#pragma unroll
        for (int i = 0; i < LINES; i++)
            fetch_chunks(&x[i], x_step, in_flight(left), held[i]);
        if (VECTORS == 1)
            fetch_chunks(&y, y_step, in_flight(left), w);
    }
}
#endif

/* Add each upper half to the lower, in turn. Mesa would not unroll two loops. */
INLINE number fold_chunk(number *totals) {
#pragma unroll
    for (int i = WIDTH - 1; i > 0; i--) {
        int lower = i - (i >= 8 ? 8 : i >= 4 ? 4 : i >= 2 ? 2 : 1);
        totals[lower] = ADD(totals[lower], totals[i]);
    }
    return totals[0];
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void matmul_dot(PRODUCT_PARAMETERS) {
    local number sums[VECTORS * LINES * GROUP];
    int item = get_local_id(0), members = MEMBERS ? MEMBERS : GROUP * LINES / (int)g.tile_m;
    int line = item / members * LINES, member = item % members;

    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        int lines = min(g.a.count - t.row - line, (long)LINES);
        long starts[LINES];
#pragma unroll
        for (int i = 0; i < LINES; i++)
            starts[i] = t.a + (line + min(i, lines - 1)) * g.a.line_stride +
                        member * WIDTH * g.a.depth_stride;
        number totals[VECTORS][LINES][WIDTH] = {0};
        add_lines(g, MATRIX, starts, b + t.b + member * WIDTH * g.b.depth_stride, members,
                  lines > 0 ? dealt(t.depth / WIDTH, member, members) : 0, totals);

#pragma unroll
        for (int i = 0; i < VECTORS * LINES; i++)
            sums[i * GROUP + item] = fold_chunk(totals[i / LINES][i % LINES]);
        fold(sums, VECTORS * LINES, member, members, 1);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = member; i < min(g.b.count, (long)VECTORS) * LINES; i += members)
            if (i % LINES < lines)
                store(g, OUTPUT, results_of_vector(g, t, i / LINES) + line + i % LINES,
                      sums[i * GROUP + item - member]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
