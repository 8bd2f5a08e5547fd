/* The portable product, for any dtype and strides. A group of 16 x 16 items passes slices of both
 * operands through local memory, and each item keeps a block of the TILE_M x TILE_N sums. A slice
 * is DEPTH steps of k; the next is fetched while this one is multiplied. */
#include "matmul/common.cl"

#define SIDE 16
#define GROUP (SIDE * SIDE)

/* Padding spreads the stores of an operand that runs along k over the banks. */
#define PITCH(tile) ((tile) + 4)

/* The i-th line of the item at `position`. Runs of up to four are read at once. */
INLINE int owned_line(int tile, int position, int i) {
    int run = min(tile / SIDE, 4);
    return (i / run * SIDE + position) * run + i % run;
}

/* The elements of each slice that this item moves, chosen so that neighbours read neighbours. */
typedef struct {
    global const element *next;
    long step, slice_step;
    int line, depth, line_step, depth_step, lines_left;
} share;

INLINE share share_of(const lines x, global const element *first, long lines_left, int tile) {
    int item = get_local_id(0);
    bool deep = runs_along_depth(x);
    share s;
    s.line = deep ? item / DEPTH : item % tile;
    s.depth = deep ? item % DEPTH : item / tile;
    s.line_step = deep ? GROUP / DEPTH : 0;
    s.depth_step = deep ? 0 : GROUP / tile;
    s.lines_left = min(lines_left, (long)tile);
    s.next = first + s.line * x.line_stride + s.depth * x.depth_stride;
    s.step = s.line_step * x.line_stride + s.depth_step * x.depth_stride;
    s.slice_step = DEPTH * x.depth_stride;
    return s;
}

#define MOVES(tile) (((tile) * DEPTH + GROUP - 1) / GROUP)

INLINE void fetch(share *s, int tile, long depth_left, element *held) {
    int depth = clamp(depth_left, 0L, (long)DEPTH);
#pragma unroll
    for (int i = 0; i < MOVES(tile); i++) {
        bool inside =
            s->line + i * s->line_step < s->lines_left && s->depth + i * s->depth_step < depth;
        held[i] = inside ? s->next[i * s->step] : (element)0;
    }
    s->next += s->slice_step;
}

INLINE void deposit(const share *s, int tile, const element *held, local number *slice) {
    int first = s->depth * PITCH(tile) + s->line, step = s->depth_step * PITCH(tile) + s->line_step;
    if (tile * DEPTH >= GROUP || get_local_id(0) < tile * DEPTH) {
#pragma unroll
        for (int i = 0; i < MOVES(tile); i++)
            slice[first + i * step] = widen(held[i]);
    }
}

#define ROWS (TILE_M / SIDE)
#define COLUMNS (TILE_N / SIDE)

/* Store this item's sums, in a tile of so many `rows` and `columns`. */
INLINE void store_block(const geometry g, const task t, OUTPUT_PARAMETERS, int rows, int columns,
                        number *sums) {
    int down = get_local_id(0) / SIDE, across = get_local_id(0) % SIDE;
    /* The loads of an update all come before its stores, or each would wait for one. */
#pragma unroll
    for (int storing = !IS_UPDATE; storing < 2; storing++) {
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i += RUN_WIDTH) {
            int row = owned_line(TILE_M, down, i / COLUMNS);
            int column = owned_line(TILE_N, across, i % COLUMNS);
            bool inside = row < rows && column < columns;
            long at = t.out + row * g.out.pitch + column;
#if RUN_WIDTH > 1
            element run[RUN_WIDTH];
#pragma unroll
            for (int j = 0; j < RUN_WIDTH; j++)
                run[j] = narrow(sums[i + j]);
            if (inside)
                epilogue(EPILOGUE_ARGUMENTS, IN_RESULTS(at), IN_RESULTS(columns - column),
                         AS_RESULTS(GLUE(vload, RUN_WIDTH)(0, run)));
#else
            if (!storing && subtracts(g))
                sums[i] = (inside ? ((global number *)out)[at] : (number)0) - sums[i];
            if (storing && inside)
                store(g, OUTPUT, at, sums[i]);
#endif
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void matmul_tiled(PRODUCT_PARAMETERS) {
    local number slice_a[DEPTH * PITCH(TILE_M)] __attribute__((aligned(16)));
    local number slice_b[DEPTH * PITCH(TILE_N)] __attribute__((aligned(16)));
    int down = get_local_id(0) / SIDE, across = get_local_id(0) % SIDE;

    FOR_EACH_TASK(index) {
        task t = locate(g, index);
        share from_a = share_of(g.a, a + t.a, g.a.count - t.row, TILE_M);
        share from_b = share_of(g.b, b + t.b, g.b.count - t.column, TILE_N);
        element held_a[MOVES(TILE_M)], held_b[MOVES(TILE_N)];
        fetch(&from_a, TILE_M, t.depth, held_a);
        fetch(&from_b, TILE_N, t.depth, held_b);

        number sums[ROWS * COLUMNS];
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++)
            sums[i] = 0;

        for (long left = t.depth; left > 0; left -= DEPTH) {
            deposit(&from_a, TILE_M, held_a, slice_a);
            deposit(&from_b, TILE_N, held_b, slice_b);
            barrier(CLK_LOCAL_MEM_FENCE);
            fetch(&from_a, TILE_M, left - DEPTH, held_a);
            fetch(&from_b, TILE_N, left - DEPTH, held_b);
            /* Whole eights, padded with zeros, unroll without a remainder. */
            int steps = (int)min(left + 7, (long)DEPTH) / 8 * 8;
#pragma unroll UNROLL
            for (int p = 0; p < steps; p++) {
#pragma unroll
                for (int i = 0; i < ROWS * COLUMNS; i++) {
                    number x = slice_a[p * PITCH(TILE_M) + owned_line(TILE_M, down, i / COLUMNS)];
                    number y = slice_b[p * PITCH(TILE_N) + owned_line(TILE_N, across, i % COLUMNS)];
                    sums[i] = MULTIPLY_ADD(x, y, sums[i]);
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }

        store_block(g, t, OUTPUT, from_a.lines_left, from_b.lines_left, sums);
    }
}
