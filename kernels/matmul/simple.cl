/* Kernels with one work-item for each element written: the plain product, which is also the
 * reference that other routes are checked against, and the steps before and after those routes. */
#include "matmul/common.cl"

#define FOR_EACH_ITEM(index, count) \
    for (long index = get_global_id(0); index < (count); index += get_global_size(0))

/* Give the `index`-th sum of all the products to the target. */
INLINE void deliver(const geometry g, OUTPUT_PARAMETERS, long index, number sum) {
    if (g.out.pitch != g.b.count || g.out.batch_stride != g.a.count * g.b.count) {
        long line = quotient(index, g.b.count), batch = quotient(line, g.a.count);
        index += batch * g.out.batch_stride + (line - batch * g.a.count) * g.out.pitch -
                 line * g.b.count;
    }
    index += g.out.offset;
    if (subtracts(g))
        sum = widen(((global element *)out)[index]) - sum;
    store_element(OUTPUT, index, narrow(sum));
}

kernel void matmul_direct(PRODUCT_PARAMETERS) {
    FOR_EACH_ITEM(index, g.batch * g.a.count * g.b.count) {
        long line = quotient(index, g.b.count), column = index - line * g.b.count;
        long batch = quotient(line, g.a.count), row = line - batch * g.a.count;
        global const element *x = a + g.a.offset + batch * g.a.batch_stride + row * g.a.line_stride;
        global const element *y =
            b + g.b.offset + batch * g.b.batch_stride + column * g.b.line_stride;
        number sum = 0;
#pragma unroll 4
        for (long p = 0; p < g.k; p++) {
            number left = widen(x[p * g.a.depth_stride]), right = widen(y[p * g.b.depth_stride]);
            sum = MULTIPLY_ADD(left, right, sum);
        }
        deliver(g, OUTPUT, index, sum);
    }
}

/* Add up the pieces of k in a fixed order, so that every run gives the same bits. */
#define RUN 16

kernel void matmul_sum(const geometry g, global const number *restrict partial, OUTPUT_PARAMETERS) {
    long count = g.batch * g.a.count * g.b.count, pieces = g.pieces;
    FOR_EACH_ITEM(index, count) {
        number total = 0;
        for (long first = 0; first < pieces; first += RUN) {
            global const number *next = partial + first * count + index;
            number sum = 0;
#pragma unroll
            for (int i = 0; i < RUN; i++)
                sum = ADD(sum, first + i < pieces ? next[i * count] : (number)0);
            total = ADD(total, sum);
        }
        deliver(g, OUTPUT, index, total);
    }
}

/* Copy `batch` matrices of `rows` x `columns` to rows of `pitch` elements. An item moves STRIP rows
 * of a column, which for a transposed source are neighbours. */
#define STRIP 8

kernel void matmul_repack(long batch, long rows, long columns, long pitch, long4 offset_and_strides,
                          global const element *restrict from, global element *restrict to) {
    long4 s = offset_and_strides;
    long strips = (rows + STRIP - 1) / STRIP;
    FOR_EACH_ITEM(index, batch * strips * pitch) {
        long strip = quotient(index, pitch), column = index - strip * pitch;
        long matrix = quotient(strip, strips), row = (strip - matrix * strips) * STRIP;
        global const element *source = from + s.x + matrix * s.y + row * s.z + column * s.w;
        element moved[STRIP];
#pragma unroll
        for (int i = 0; i < STRIP; i++)
            moved[i] = row + i < rows && column < columns ? source[i * s.z] : (element)0;
#pragma unroll
        for (int i = 0; i < STRIP; i++)
            if (row + i < rows)
                to[(matrix * rows + row + i) * pitch + column] = moved[i];
    }
}

#if defined(FORMAT_complex64) || defined(FORMAT_complex128)
/* Copy `matrices` of B, with i times each row after that row. A sign of -1 conjugates A, or B. An
 * item moves a `block` of so many rows and columns. */
kernel void matmul_expand(long matrices, const geometry g, int2 signs, int2 block,
                          global const element *restrict b, global element *restrict to) {
    long n = g.b.count, down = quotient(g.k + block.x - 1, block.x);
    long across = quotient(n + block.y - 1, block.y);
    FOR_EACH_ITEM(index, matrices * down * across) {
        long strip = quotient(index, across), left = (index - strip * across) * block.y;
        long matrix = quotient(strip, down), top = (strip - matrix * down) * block.x;
        for (long row = top; row < min(top + block.x, g.k); row++) {
            global const element *from =
                b + g.b.offset + matrix * g.b.batch_stride + row * g.b.depth_stride;
            global element *own = to + 2 * (matrix * g.k + row) * n;
            for (long column = left; column < min(left + block.y, n); column++) {
                element x = from[column * g.b.line_stride] * (element)(1, signs.y);
                own[column] = x;
                own[n + column] = x.yx * (element)(-signs.x, signs.x);
            }
        }
    }
}
#endif

/* Scatter -1, 0 and 1, whose products every route must get exactly right. */
kernel void matmul_sample(long count, uint seed, global element *out) {
    FOR_EACH_ITEM(index, count) {
        uint hash = ((uint)index + seed) * 0x9e3779b1u;
        hash = (hash ^ hash >> 15) * 0x85ebca6bu;
#if defined(FORMAT_complex64) || defined(FORMAT_complex128)
        out[index] = (number)((int)(hash >> 8) % 3 - 1, (int)(hash >> 20) % 3 - 1);
#else
        out[index] = narrow((int)(hash >> 8) % 3 - 1);
#endif
    }
}
