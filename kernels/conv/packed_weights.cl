/* The gradient of the weights on a CPU. A task sums TILE_DEPTH weights of TILE_FILTERS filters over
 * one piece of the pixels, STRIPS strips at a time. Here a vector of sums runs over filters, so y
 * is transposed. A block of ROWS x 2 of them fills the vector registers. */
#include "conv/strips.cl"

#define PIXELS (STRIPS * WIDTH)
#define VECTORS (TILE_FILTERS / WIDTH)
#define SLICE (4 * ROWS)

/* Lay `filters` planes of y out as [pair of vectors][pixel][vector], filled up with zeros. */
OUTLINE void gather_factors(const conv_geometry *g, const source y, const strip *strips, int first,
                            int filters, numbers *factors) {
    for (int vector = 0; vector < 2 * divide_up(filters, 2 * WIDTH); vector++)
        for (int i = 0; i < STRIPS; i++) {
            numbers square[WIDTH];
            int count = clamp(filters - vector * WIDTH, 0, WIDTH);
            gather(y, &strips[i].y, strips[i].exists, (first + vector * WIDTH) * (long)g->y.channel,
                   g->y.channel, count, square, 1);
            for (int row = count; row < WIDTH; row++)
                square[row] = 0;
            transpose_square(square);
#pragma unroll
            for (int j = 0; j < WIDTH; j++)
                factors[(vector / 2 * PIXELS + i * WIDTH + j) * 2 + vector % 2] = square[j];
        }
}

INLINE void multiply_block(const number *windows, const numbers *factors, numbers *totals) {
    numbers sums[2 * ROWS];
#pragma unroll
    for (int i = 0; i < 2 * ROWS; i++)
        sums[i] = 0;
#pragma unroll 2
    for (long p = 0; p < PIXELS; p++) {
#pragma unroll
        for (int i = 0; i < 2 * ROWS; i++)
            sums[i] += windows[i / 2 * PIXELS + p] * factors[2 * p + i % 2];
    }
#pragma unroll
    for (int i = 0; i < 2 * ROWS; i++)
        totals[i / 2 * VECTORS + i % 2] += sums[i];
}

OUTLINE void sum_tile(const conv_geometry *g, global const element *x, global const element *y,
                      long2 readable, OUTPUT_PARAMETERS, uint index) {
    int first = take_digit(&index, divide_up(g->depth, TILE_DEPTH)) * TILE_DEPTH;
    int filter = take_digit(&index, divide_up(g->filters, TILE_FILTERS)) * TILE_FILTERS;
    int group = take_digit(&index, g->groups), piece = index;
    int depth = min(TILE_DEPTH, g->depth - first), filters = min(TILE_FILTERS, g->filters - filter);
    int start = piece * g->span, end = start + min(g->span, g->pixels - start);

    numbers panel[SLICE * STRIPS], factors[PIXELS * VECTORS], totals[TILE_DEPTH * VECTORS];
    for (int i = 0; i < SLICE * STRIPS; i++)
        panel[i] = 0;
    for (int i = 0; i < divide_up(depth, ROWS) * ROWS * VECTORS; i++)
        totals[i] = 0;
    for (int pixel = start; pixel < end; pixel += PIXELS) {
        strip strips[STRIPS];
        place_strips(g, pixel, end, strips);
        gather_factors(g, source_of_y(g, y, readable.s1, group), strips, filter, filters, factors);
        for (int top = 0; top < depth; top += SLICE) {
            int rows = min(SLICE, depth - top);
            gather_windows(g, source_of_x(g, x, readable.s0, group), strips, first + top, rows, panel);
            for (int vector = 0; vector * WIDTH < filters; vector += 2)
                for (int row = 0; row < rows; row += ROWS)
                    multiply_block((const number *)(panel + row * STRIPS), factors + vector * PIXELS,
                                   totals + (top + row) * VECTORS + vector);
        }
    }

    int to = origin(g->w, group) + piece * g->piece_stride + filter * g->w.outer;
    for (int row = 0; row < depth; row++) {
        int offset = (first + row) % g->channels * g->w.channel + (first + row) / g->channels;
        const number *sums = (const number *)(totals + row * VECTORS);
        for (int i = 0; i < filters; i++)
            put(OUTPUT, to + i * g->w.outer + offset, sums[i]);
    }
}

KERNEL void conv_packed_weights(const conv_geometry g, global const element *restrict x,
                                global const element *restrict y, OUTPUT_PARAMETERS, long2 readable) {
    FOR_OWN_TASKS(index)
        sum_tile(&g, x, y, readable, OUTPUT, index);
}
