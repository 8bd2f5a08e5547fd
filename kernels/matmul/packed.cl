/* Products of real matrices on a CPU. Each worker packs `slice` steps of k of its tile's operands
 * into panels, and multiplies them in blocks of ROWS x COLUMNS sums, which fill the vector
 * registers. */
#include "matmul/cpu.cl"

#define COLUMNS (2 * WIDTH)

/* The rows of A that stay in the second-level cache while B's panels pass. */
#define CACHED_ROWS 96

typedef GLUE(NUMBER, 4) four;
typedef struct __attribute__((packed)) {
    four all;
} unaligned_four;

INLINE four load_four(global const element *from) {
    return (four)(widen(from[0]), widen(from[1]), widen(from[2]), widen(from[3]));
}

INLINE void store_four(global number *to, four x) { ((global unaligned_four *)to)->all = x; }

/* Fill whole panels from lines that are neighbours, eight runs of memory at a time. */
INLINE void pack_across(global const element *from, long stride, int count, int depth, int width,
                        global number *restrict to) {
    for (int first = 0; first < depth; first += 8)
        for (int line = 0; line < count; line += width)
            for (int p = first; p < min(first + 8, depth); p++) {
                global const element *source = from + p * stride + line;
                global number *target = to + line * depth + p * width;
                if (width == COLUMNS) {
                    ((global numbers *)target)[0] = load_lanes(source);
                    ((global numbers *)target)[1] = load_lanes(source + WIDTH);
                } else {
#pragma unroll
                    for (int i = 0; i < ROWS; i += 4)
                        store_four(target + min(i, ROWS - 4), load_four(source + min(i, ROWS - 4)));
                }
            }
}

/* Fill four lines of a panel, transposing squares of four where they run along k. */
INLINE void pack_four(global const element *const *from, long stride, int depth, int width,
                      global number *restrict to) {
    int p = 0;
    for (; stride == 1 && p + 4 <= depth; p += 4) {
        four w = load_four(from[0] + p), x = load_four(from[1] + p);
        four y = load_four(from[2] + p), z = load_four(from[3] + p);
        store_four(to + p * width, (four)(w.s0, x.s0, y.s0, z.s0));
        store_four(to + (p + 1) * width, (four)(w.s1, x.s1, y.s1, z.s1));
        store_four(to + (p + 2) * width, (four)(w.s2, x.s2, y.s2, z.s2));
        store_four(to + (p + 3) * width, (four)(w.s3, x.s3, y.s3, z.s3));
    }
    for (; p < depth; p++)
        store_four(to + p * width, (four)(widen(from[0][p * stride]), widen(from[1][p * stride]),
                                          widen(from[2][p * stride]), widen(from[3][p * stride])));
}

/* Panels of `width` lines, each laid out as [depth][width]. The last line fills up the last one. */
INLINE void pack(const lines x, global const element *from, int count, int depth, int width,
                 global number *restrict to) {
    int packed = x.line_stride == 1 ? count / width * width : 0;
    pack_across(from, x.depth_stride, packed, depth, width, to);
    for (int panel = packed; panel < count; panel += width)
        for (int next = 0; next < width; next += 4) {
            int first = min(next, width - 4);
            global const element *sources[4];
#pragma unroll
            for (int i = 0; i < 4; i++)
                sources[i] = from + min(panel + first + i, count - 1) * x.line_stride;
            pack_four(sources, x.depth_stride, depth, width, to + panel * depth + first);
        }
}

INLINE void multiply_panels(global const number *x, global const numbers *y, int depth,
                            numbers *sums) {
#pragma unroll
    for (int i = 0; i < 2 * ROWS; i++)
        sums[i] = 0;
#pragma unroll 8
    for (long p = 0; p < depth; p++) {
#pragma unroll
        for (int i = 0; i < 2 * ROWS; i++)
            sums[i] = MULTIPLY_ADD((numbers)x[p * ROWS + i / 2], y[2 * p + i % 2], sums[i]);
    }
}

/* Store the part of a block that lies within so many `rows` and `columns`. */
INLINE void store_block(const geometry g, OUTPUT_PARAMETERS, long first, const numbers *sums,
                        int rows, int columns) {
#if HAS_EPILOGUE
#pragma unroll 1
#else
#pragma unroll
#endif
    for (int i = 0; i < 2 * ROWS; i++)
        if (i / 2 < rows && i % 2 * WIDTH < columns)
            store_lanes(g, OUTPUT, first + i / 2 * g.out.pitch + i % 2 * WIDTH, sums[i],
                        columns - i % 2 * WIDTH);
}

/* `slab` holds B's panels, the sums of earlier slices if there are any, and A's panels. */
OUTLINE void multiply_tile(PRODUCT_PARAMETERS, const task t, global number *slab, long slice) {
    global number *panels_b = slab;
    global numbers *earlier = (global numbers *)(panels_b + g.tile_n * slice);
    global number *panels_a = (global number *)earlier + (g.span > slice) * g.tile_m * g.tile_n;
    int rows = min(g.tile_m, g.a.count - t.row), columns = min(g.tile_n, g.b.count - t.column);
    for (long start = 0; start < t.depth; start += slice) {
        int depth = min(slice, t.depth - start);
        bool last = start + depth == t.depth;
        global numbers *kept = earlier;
        pack(g.b, b + t.b + start * g.b.depth_stride, columns, depth, COLUMNS, panels_b);
        pack(g.a, a + t.a + start * g.a.depth_stride, rows, depth, ROWS, panels_a);
        for (int top = 0; top < rows; top += CACHED_ROWS)
            for (int column = 0; column < columns; column += COLUMNS)
                for (int row = top; row < min(top + CACHED_ROWS, rows); row += ROWS) {
                    numbers sums[2 * ROWS];
                    multiply_panels(panels_a + row * depth,
                                    (global numbers *)(panels_b + column * depth), depth, sums);
                    numbers totals[2 * ROWS];
#pragma unroll
                    for (int i = 0; i < 2 * ROWS; i++) {
                        totals[i] = start > 0 ? ADD(kept[i], sums[i]) : sums[i];
                        if (!last)
                            kept[i] = totals[i];
                    }
                    if (last)
                        store_block(g, OUTPUT, t.out + row * g.out.pitch + column, totals,
                                    rows - row, columns - column);
                    kept += 2 * ROWS;
                }
    }
}

KERNEL void matmul_packed(PRODUCT_PARAMETERS, global number *slabs, long slab_size, long slice) {
    FOR_EACH_TASK(index)
        multiply_tile(g, a, b, OUTPUT, locate(g, index), slabs + get_group_id(0) * slab_size, slice);
}
