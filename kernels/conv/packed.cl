/* The convolution on a CPU. A task is STRIPS strips of up to TILE_FILTERS filters. It gathers a
 * slice of their windows, and multiplies that by ROWS filters at a time, in a block of sums that
 * fills the vector registers. */
#include "conv/strips.cl"

#define SLICE 128

#if defined(__x86_64__) || defined(__aarch64__)
#define PREFETCH(address) __builtin_prefetch((const void *)(size_t)(address), 0, 2)
#else
#define PREFETCH(address) (void)0
#endif

/* Lay w out as [group][block of ROWS filters][tap][channel][filter]. The last filter fills up the
 * last block. A task is a block. */
KERNEL void conv_pack(const conv_geometry g, global const element *restrict w,
                      global number *restrict packed) {
    FOR_OWN_TASKS(index) {
        uint group = index;
        int filter = take_digit(&group, divide_up(g.filters, ROWS)) * ROWS;
        global number *to = packed + (long)index * g.depth * ROWS;
        for (int tap = 0; tap < g.depth / g.channels; tap++) {
            global const element *from = w + origin(g.w, group) + offset_in_w(g, TAP(tap));
            for (int channel = 0; channel < g.channels; channel++, from += g.w.channel) {
#pragma unroll
                for (int i = 0; i < ROWS; i++)
                    *to++ = widen(from[min(filter + i, g.filters - 1) * g.w.outer]);
            }
        }
    }
}

/* The weights of the next block lie so far `ahead`. */
INLINE void multiply_block(global const number *weights, const numbers *panel, int depth,
                           long ahead, bool adds, numbers *totals) {
    numbers sums[ROWS * STRIPS];
#pragma unroll
    for (int i = 0; i < ROWS * STRIPS; i++)
        sums[i] = 0;
#pragma unroll 2
    for (long p = 0; p < depth; p++) {
        PREFETCH(weights + p * ROWS + ahead);
#pragma unroll
        for (int i = 0; i < ROWS * STRIPS; i++)
            sums[i] += weights[p * ROWS + i / STRIPS] * panel[p * STRIPS + i % STRIPS];
    }
#pragma unroll
    for (int i = 0; i < ROWS * STRIPS; i++)
        totals[i] = adds ? totals[i] + sums[i] : sums[i];
}

/* PoCL compiles a kernel's own body three times over, so the work is done here. */
OUTLINE void convolve_tile(const conv_geometry *g, global const element *x, long readable,
                           global const number *packed, OUTPUT_PARAMETERS, uint index) {
    int pixel = take_digit(&index, divide_up(g->pixels, STRIPS * WIDTH)) * STRIPS * WIDTH;
    int filter = take_digit(&index, divide_up(g->filters, TILE_FILTERS)) * TILE_FILTERS;
    int group = index, filters = min(TILE_FILTERS, g->filters - filter);
    packed += ((long)group * divide_up(g->filters, ROWS) * ROWS + filter) * g->depth;

    strip strips[STRIPS];
    place_strips(g, pixel, g->pixels, strips);
    numbers panel[SLICE * STRIPS], totals[TILE_FILTERS * STRIPS + 1];
    int start = 0;
    do { /* once even with no depth, for the zeros */
        int depth = min(SLICE, g->depth - start);
        gather_windows(g, source_of_x(g, x, readable, group), strips, start, depth, panel);
        for (int row = 0; row < filters; row += ROWS)
            multiply_block(packed + (long)row * g->depth + (long)start * ROWS, panel, depth,
                           (long)ROWS * g->depth, start > 0, totals + row * STRIPS);
    } while ((start += SLICE) < g->depth);
    put_strips(OUTPUT, strips, origin(g->y, group) + filter * g->y.channel, g->y.channel,
               filters, totals);
}

KERNEL void conv_packed(const conv_geometry g, global const element *restrict x,
                        global const number *restrict packed, OUTPUT_PARAMETERS, long2 readable) {
    FOR_OWN_TASKS(index)
        convolve_tile(&g, x, readable.s0, packed, OUTPUT, index);
}
