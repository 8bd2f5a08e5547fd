/* A matrix times a vector on a GPU, at the speed of memory. The matrix is `a`, and is read in
 * aligned chunks of WIDTH neighbours; a group of GROUP items takes `tile_m` of its lines. */
#include "matmul_common.cl"

/* Loads in flight for each item. */
#define FLIGHT 8

typedef union {
    CHUNK whole;
    element at[WIDTH];
} chunk;

INLINE chunk load_chunk(global const element *from, bool inside) {
    chunk loaded;
    loaded.whole = inside ? *(global const CHUNK *)from : (CHUNK)0;
    return loaded;
}

/* Add up `members` runs of `width` numbers, `apart` items from each other, into the first. */
INLINE void fold(local number *sums, int width, int member, int members, int apart) {
    local number *own = sums + get_local_id(0);
    for (int others = members / 2; others > 0; others /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < others)
            for (int i = 0; i < width; i++)
                own[i * GROUP] = ADD(own[i * GROUP], own[i * GROUP + others * apart]);
    }
}

/* Chunks lie along k, in the vector too. A team of neighbouring items shares each line. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void matmul_dot(PRODUCT_PARAMETERS) {
    local number sums[GROUP];
    int item = get_local_id(0), members = GROUP / (int)g.tile_m;
    int line = item / members, member = item % members;
    long a_stride = WIDTH > 1 ? 1 : g.a.depth_stride, b_stride = WIDTH > 1 ? 1 : g.b.depth_stride;

    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        long depth = t.row + line < g.a.count ? t.depth : 0;
        global const element *x = a + t.a + line * g.a.line_stride, *y = b + t.b;
        number total = 0;
        for (long first = member * WIDTH; first < depth; first += FLIGHT / 2 * members * WIDTH) {
            chunk left[FLIGHT / 2], right[FLIGHT / 2];
#pragma unroll
            for (int j = 0; j < FLIGHT / 2; j++) {
                long p = first + j * members * WIDTH;
                left[j] = load_chunk(x + p * a_stride, p < depth);
                right[j] = load_chunk(y + p * b_stride, p < depth);
            }
            number sum = 0;
#pragma unroll
            for (int i = 0; i < FLIGHT / 2 * WIDTH; i++) {
                number u = widen(left[i / WIDTH].at[i % WIDTH]);
                number v = widen(right[i / WIDTH].at[i % WIDTH]);
                sum = MULTIPLY_ADD(u, v, sum);
            }
            total = ADD(total, sum);
        }
        sums[item] = total;
        fold(sums, 1, member, members, 1);
        if (member == 0 && depth > 0)
            store(g, out, t.out + line, sums[item]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

/* Chunks lie across lines. Neighbouring items take neighbouring chunks, and the rest share out k. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void matmul_sweep(PRODUCT_PARAMETERS) {
    local number sums[WIDTH * GROUP];
    int item = get_local_id(0), across = (int)g.tile_m / WIDTH, members = GROUP / across;
    int line = item % across * WIDTH, member = item / across;

    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        long depth = t.row + line < g.a.count ? t.depth : 0;
        global const element *x = a + t.a + line * g.a.line_stride, *y = b + t.b;
        number totals[WIDTH];
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            totals[i] = 0;
        for (long first = member; first < depth; first += FLIGHT * members) {
            chunk left[FLIGHT];
            element right[FLIGHT];
#pragma unroll
            for (int j = 0; j < FLIGHT; j++) {
                long p = first + j * members;
                left[j] = load_chunk(x + p * g.a.depth_stride, p < depth);
                right[j] = p < depth ? y[p * g.b.depth_stride] : (element)0;
            }
#pragma unroll
            for (int i = 0; i < FLIGHT * WIDTH; i++) {
                number u = widen(left[i / WIDTH].at[i % WIDTH]), v = widen(right[i / WIDTH]);
                totals[i % WIDTH] = MULTIPLY_ADD(u, v, totals[i % WIDTH]);
            }
        }
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            sums[i * GROUP + item] = totals[i];
        fold(sums, WIDTH, member, members, across);
        if (member == 0 && depth > 0)
            for (int i = 0; i < WIDTH; i++)
                store(g, out, t.out + line + i, sums[i * GROUP + item]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
