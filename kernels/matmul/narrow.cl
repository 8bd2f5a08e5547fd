/* Many short lines times one small matrix, as in `points @ rotation`. The matrix stays in
 * registers, and a work-item makes all the results of a line.
 *
 * Defined by the host: the format; DEPTH, which is k; WIDTH, the lines of the small operand; and
 * IS_LEFT, if that operand is A. */
#include "matmul/common.cl"

kernel void matmul_narrow(PRODUCT_PARAMETERS) {
    const lines many = IS_LEFT ? g.b : g.a, few = IS_LEFT ? g.a : g.b;
    const long tile = IS_LEFT ? g.tile_n : g.tile_m;
    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        global const element *x = IS_LEFT ? b + t.b : a + t.a, *y = IS_LEFT ? a + t.a : b + t.b;
        number matrix[WIDTH][DEPTH];
#pragma unroll
        for (int i = 0; i < WIDTH * DEPTH; i++)
            matrix[i / DEPTH][i % DEPTH] =
                widen(y[i / DEPTH * few.line_stride + i % DEPTH * few.depth_stride]);

        long count = min(tile, many.count - (IS_LEFT ? t.column : t.row));
        for (long line = get_local_id(0); line < count; line += get_local_size(0)) {
            number own[DEPTH];
#pragma unroll
            for (int p = 0; p < DEPTH; p++)
                own[p] = widen(x[line * many.line_stride + p * many.depth_stride]);
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                number sum = 0;
#pragma unroll
                for (int p = 0; p < DEPTH; p++)
                    sum = IS_LEFT ? MULTIPLY_ADD(matrix[i][p], own[p], sum)
                                  : MULTIPLY_ADD(own[p], matrix[i][p], sum);
                long at = IS_LEFT ? i * many.count + line : line * WIDTH + i;
                store_element(OUTPUT, t.out + at, narrow(sum));
            }
        }
    }
}
