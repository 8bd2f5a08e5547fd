/* The portable convolution, as a product that gathers its windows on their way to local memory.
 *
 * A group of 16 x 16 items computes TILE_FILTERS x TILE_LINES sums, a slice of 16 terms at a time.
 * Lines are pixels and terms are taps, or FOR_WEIGHTS the other way round. `dense` is the other
 * factor: w, or FOR_WEIGHTS y. */
#include "matmul/common.cl"
#include "conv/common.cl"

#define SIDE 16
#define ROWS (TILE_FILTERS / SIDE)
#define COLUMNS (TILE_LINES / SIDE)

/* Padding spreads the stores of neighbouring terms over the banks. */
#define PITCH(tile) ((tile) + 4)

/* An item moves, or owns, every 16th line from `first` on. Up to four of them lie side by side in
 * a slice, to be read at once. */
INLINE int slot(int tile, int term, int first, int i) {
    int run = min(tile / SIDE, 4);
    return term * PITCH(tile) + (i / run * SIDE + first) * run + i % run;
}

#if FOR_WEIGHTS
#define LINES g.depth
#define TERMS g.pixels
#define SPOT_OF_LINE(line) spot_of_tap(g, TAP(line))
#define SPOT_OF_TERM(term) spot_of_pixel(g, PIXEL(term))
#define DENSE g.y
#define DENSE_PITCH g.y.channel
#define DENSE_OFFSET(term) offset_in_y(g, PIXEL(term))
#define OUT g.w
#define OUT_PITCH g.w.outer
#define OUT_OFFSET(line) (line)
#else
#define LINES g.pixels
#define TERMS g.depth
#define SPOT_OF_LINE(line) spot_of_pixel(g, PIXEL(line))
#define SPOT_OF_TERM(term) spot_of_tap(g, TAP(term))
#define DENSE g.w
#define DENSE_PITCH g.w.outer
#define DENSE_OFFSET(term) offset_in_w(g, TAP(term))
#define OUT g.y
#define OUT_PITCH g.y.channel
#define OUT_OFFSET(line) offset_in_y(g, PIXEL(line))
#endif

INLINE void fetch_windows(const conv_geometry g, global const element *x, local const int4 *spots,
                          int term, int end, element *held) {
    int4 spot = term < end ? SPOT_OF_TERM(term) : NOWHERE;
#pragma unroll
    for (int i = 0; i < COLUMNS; i++)
        held[i] = element_at(g, x, spot + spots[i * SIDE]);
}

/* Past an edge it fetches some other element. Under a condition, compilers would find the offset
 * again for each load. */
INLINE void fetch_dense(const conv_geometry g, global const element *dense, int filter, int term,
                        int end, element *held) {
    int offset = term < end ? DENSE_OFFSET(term) : 0;
#pragma unroll
    for (int i = 0; i < ROWS; i++)
        held[i] = dense[offset + min(filter + i * SIDE, g.filters - 1) * DENSE_PITCH];
}

/* Store the sums of every 16th filter and line from these on. */
INLINE void put_block(const conv_geometry g, OUTPUT_PARAMETERS, int first, int filter, int line,
                      const number *sums) {
#pragma unroll
    for (int column = 0; column < COLUMNS; column++, line += SIDE) {
        if (line >= LINES)
            continue;
        int start = first + OUT_OFFSET(line), indices[ROWS];
        begun_put begun[ROWS];
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            indices[row] = start + min(filter + row * SIDE, g.filters - 1) * OUT_PITCH;
            begun[row] = begin_put(OUTPUT, indices[row], 1);
        }
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            if (filter + row * SIDE < g.filters)
                end_put(OUTPUT, indices[row], 1, begun[row], sums[row * COLUMNS + column]);
    }
}

kernel __attribute__((reqd_work_group_size(SIDE * SIDE, 1, 1))) void
conv_tiled(const conv_geometry g, global const element *restrict x,
           global const element *restrict dense, OUTPUT_PARAMETERS) {
    local number dense_slice[SIDE * PITCH(TILE_FILTERS)] __attribute__((aligned(16)));
    local number window_slice[SIDE * PITCH(TILE_LINES)] __attribute__((aligned(16)));
    local int4 spots[TILE_LINES];
    int item = get_local_id(0), down = item / SIDE, across = item % SIDE;
    /* Neighbouring items gather neighbouring pixels. */
    int own_term = FOR_WEIGHTS ? across : down, own_line = FOR_WEIGHTS ? down : across;

    FOR_EACH_CONV_TASK(index) {
        uint rest = index;
        int filter = take_digit(&rest, divide_up(g.filters, TILE_FILTERS)) * TILE_FILTERS + down;
        int line = take_digit(&rest, divide_up(LINES, TILE_LINES)) * TILE_LINES;
        int group = take_digit(&rest, g.groups), piece = rest;
        int start = piece * g.span, end = start + min(g.span, TERMS - start);
        global const element *own_x = step_pointer(x, origin(g.x, group));
        global const element *own_dense = step_pointer(dense, origin(DENSE, group));
        if (item < TILE_LINES)
            spots[item] = line + item < LINES ? SPOT_OF_LINE(line + item) : NOWHERE;
        barrier(CLK_LOCAL_MEM_FENCE);

        element held_dense[ROWS], held_windows[COLUMNS];
        fetch_dense(g, own_dense, filter, start + across, end, held_dense);
        fetch_windows(g, own_x, spots + own_line, start + own_term, end, held_windows);
        number sums[ROWS * COLUMNS];
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++)
            sums[i] = 0;

        for (int first = start; first < end; first += SIDE) {
#pragma unroll
            for (int i = 0; i < ROWS; i++)
                dense_slice[slot(TILE_FILTERS, across, down, i)] =
                    first + across < end ? widen(held_dense[i]) : 0;
#pragma unroll
            for (int i = 0; i < COLUMNS; i++)
                window_slice[slot(TILE_LINES, own_term, own_line, i)] = widen(held_windows[i]);
            barrier(CLK_LOCAL_MEM_FENCE);
            fetch_dense(g, own_dense, filter, first + SIDE + across, end, held_dense);
            fetch_windows(g, own_x, spots + own_line, first + SIDE + own_term, end, held_windows);
#pragma unroll UNROLL
            for (int term = 0; term < SIDE; term++) {
#pragma unroll
                for (int i = 0; i < ROWS * COLUMNS; i++)
                    sums[i] += dense_slice[slot(TILE_FILTERS, term, down, i / COLUMNS)] *
                               window_slice[slot(TILE_LINES, term, across, i % COLUMNS)];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        barrier(CLK_LOCAL_MEM_FENCE); /* for `spots`, if there were no terms */

        put_block(g, OUTPUT, origin(OUT, group) + piece * g.piece_stride, filter, line + across,
                  sums);
    }
}
