/* A matrix times a few vectors on a GPU, where chunks lie across lines: see vector.cl. Neighbouring
 * items take neighbouring chunks; the rest share out k. */
#include "matmul/vector.cl"

INLINE void load_elements(const geometry g, global const element *y, bool inside, element *w) {
#pragma unroll
    for (int v = 0; v < VECTORS; v++)
        w[v] = inside ? y[offset_of_vector(g, v)] : (element)0;
}

/* Add the products of a chunk with an element of each vector. */
INLINE void add_chunk(chunk u, const element *w, number totals[VECTORS][WIDTH]) {
    number left[WIDTH];
    widen_chunk(u, left);
#pragma unroll
    for (int i = 0; i < VECTORS * WIDTH; i++) {
        number *total = &totals[i / WIDTH][i % WIDTH];
        *total = MULTIPLY_ADD(left[i % WIDTH], widen(w[i / WIDTH]), *total);
    }
}

/* Add this item's `left` steps of k, from `start` on in the matrix and from `y` on in the vectors. */
#if HAS_PROLOGUE
/* Unpacking leaves no time for tests, so whole turns go first. The last fetches itself again. */
INLINE void add_steps(const geometry g, MATRIX_PARAMETERS, int start, global const element *y,
                      int members, int left, number totals[VECTORS][WIDTH]) {
    int x_step = members * g.a.depth_stride, done = 0;
    long y_step = members * g.b.depth_stride;
    prologue_loads held[FLIGHT];
    element w[FLIGHT][VECTORS];
#pragma unroll
    for (int j = 0; j < FLIGHT; j++)
        if (left >= FLIGHT) {
            held[j] = prologue_fetch(PROLOGUE_ARGUMENTS, start + j * x_step, WIDTH);
            load_elements(g, y + j * y_step, true, w[j]);
        }
#pragma unroll 1
    for (; done + FLIGHT <= left; done += FLIGHT) {
        int next = done + 2 * FLIGHT <= left ? done + FLIGHT : done;
        global const element *later = y + next * y_step;
#pragma unroll
        for (int j = 0; j < FLIGHT; j++, later = step_pointer(later, y_step)) {
            add_chunk(compute_chunk(PROLOGUE_ARGUMENTS, held[j]), w[j], totals);
            held[j] = prologue_fetch(PROLOGUE_ARGUMENTS, start + (next + j) * x_step, WIDTH);
            load_elements(g, later, true, w[j]);
        }
        KEEP_LOADS_AHEAD();
    }
#pragma unroll 1
    for (; done < left; done++) {
        held[0] = prologue_fetch(PROLOGUE_ARGUMENTS, start + done * x_step, WIDTH);
        load_elements(g, y + done * y_step, true, w[0]);
        add_chunk(compute_chunk(PROLOGUE_ARGUMENTS, held[0]), w[0], totals);
    }
}
#else
INLINE void fetch_elements(const geometry g, global const element **next, long step, int left,
                           element held[FLIGHT][VECTORS]) {
#pragma unroll
    for (int j = 0; j < FLIGHT; j++, *next = step_pointer(*next, step))
        load_elements(g, *next, j < left, held[j]);
}

INLINE void add_steps(const geometry g, MATRIX_PARAMETERS, long start, global const element *y,
                      int members, long left, number totals[VECTORS][WIDTH]) {
    global const element *x = a + start;
    chunk held[FLIGHT];
    element w[FLIGHT][VECTORS];
    fetch_chunks(&x, members * g.a.depth_stride, in_flight(left), held);
    fetch_elements(g, &y, members * g.b.depth_stride, in_flight(left), w);
    while (left > 0) {
#pragma unroll
        for (int j = 0; j < FLIGHT; j++)
            add_chunk(held[j], w[j], totals);
        left -= FLIGHT;
        fetch_chunks(&x, members * g.a.depth_stride, in_flight(left), held);
        fetch_elements(g, &y, members * g.b.depth_stride, in_flight(left), w);
    }
}
#endif

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void matmul_sweep(PRODUCT_PARAMETERS) {
    local number sums[WIDTH * GROUP];
    int item = get_local_id(0), across = (int)g.tile_m / WIDTH, members = GROUP / across;
    int line = item % across * WIDTH, member = item / across;

    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        number totals[VECTORS][WIDTH] = {0};
        add_steps(g, MATRIX, t.a + line * g.a.line_stride + member * g.a.depth_stride,
                  b + t.b + member * g.b.depth_stride, members,
                  t.row + line < g.a.count ? dealt(t.depth, member, members) : 0, totals);

#pragma unroll
        for (int v = 0; v < VECTORS; v++) {
#pragma unroll
            for (int i = 0; i < WIDTH; i++)
                sums[i * GROUP + item] = totals[v][i];
            fold(sums, WIDTH, member, members, across);
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int i = item; v < g.b.count && i < min(g.tile_m, g.a.count - t.row); i += GROUP)
                store(g, OUTPUT, results_of_vector(g, t, v) + i,
                      sums[i % WIDTH * GROUP + i / WIDTH]);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
}
