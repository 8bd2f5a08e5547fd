/* Products on a CPU. A group is one item, looping in vectors of WIDTH numbers. */
#include "matmul/common.cl"

#define KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1)))

/* PoCL compiles a kernel's own body three times over, so the work is done in OUTLINE functions. */

#ifdef PART
/* Complex numbers lie in a vector of twice as many PARTS. Only `dot` and `sweep` have them. */
typedef GLUE(PART, PARTS) numbers, elements;
#define LOAD(index, from) GLUE(vload, PARTS)(index, (const PART *)(from))
#define STORE(x, index, to) GLUE(vstore, PARTS)(x, index, (PART *)(to))
#define CONVERT_EACH(scalar, x) (x)

/* Swizzles: each real part twice, each imaginary part twice, and the two exchanged. */
#define SWIZZLE(x, which) x.GLUE(which, PARTS)
#define REAL2 s00
#define REAL4 s0022
#define REAL8 s00224466
#define REAL16 s0022446688aaccee
#define IMAGINARY2 s11
#define IMAGINARY4 s1133
#define IMAGINARY8 s11335577
#define IMAGINARY16 s1133557799bbddff
#define CROSSED2 s10
#define CROSSED4 s1032
#define CROSSED8 s10325476
#define CROSSED16 s1032547698badcfe

INLINE numbers in_each_lane(number x) {
    numbers all;
    all.even = x.x, all.odd = x.y;
    return all;
}

/* The same roundings as for one complex number. */
INLINE numbers multiply_add_lanes(numbers a, numbers b, numbers sum) {
    numbers turned = SWIZZLE(b, CROSSED) * in_each_lane((number)(-1, 1));
    return SWIZZLE(a, IMAGINARY) * turned + (SWIZZLE(a, REAL) * b + sum);
}
#undef MULTIPLY_ADD
#define MULTIPLY_ADD multiply_add_lanes
#else
typedef GLUE(NUMBER, WIDTH) numbers;
typedef GLUE(ELEMENT, WIDTH) elements;
#define LOAD GLUE(vload, WIDTH)
#define STORE GLUE(vstore, WIDTH)
#define CONVERT_EACH(scalar, x) GLUE(convert_, GLUE(scalar, WIDTH))(x)

INLINE numbers in_each_lane(number x) { return x; }
#endif

/* Drivers may split vloadn and vstoren into scalars; a packed struct is one unaligned move. */
typedef struct __attribute__((packed)) {
    elements all;
} unaligned_elements;

INLINE numbers load_lanes(global const element *from) {
#if defined(FORMAT_float16)
    return GLUE(vload_half, WIDTH)(0, (global const half *)from);
#else
    elements x = ((global const unaligned_elements *)from)->all;
#if defined(FORMAT_bfloat16)
    return GLUE(as_float, WIDTH)(CONVERT_EACH(uint, x) << 16);
#elif defined(FORMAT_bool)
    return CONVERT_EACH(NUMBER, min(x, (uchar)1));
#else
    return CONVERT_EACH(NUMBER, x);
#endif
#endif
}

/* The first `count` of WIDTH elements that are `stride` apart, then zeros. */
INLINE numbers gather_lanes(global const element *from, long stride, long count) {
    if (stride == 1 && count >= WIDTH)
        return load_lanes(from);
    number lanes[WIDTH];
    for (int i = 0; i < WIDTH; i++)
        lanes[i] = i < count ? widen(from[i * stride]) : (number)0;
    return LOAD(0, lanes);
}

/* Store the first `count` lanes. */
INLINE void store_lanes(const geometry g, global void *out, long index, numbers sums, long count) {
    if (subtracts(g))
        sums = gather_lanes((global element *)out + index, 1, count) - sums;
    if (sizeof(element) == sizeof(number) && count >= WIDTH) {
        global element *to = (global element *)out + index;
        ((global unaligned_elements *)to)->all = CONVERT_EACH(ELEMENT, sums);
        return;
    }
    number lanes[WIDTH];
    STORE(sums, 0, lanes);
    for (int i = 0; i < min(count, (long)WIDTH); i++)
        store(g, out, index + i, lanes[i]);
}

/* ---- A matrix times a vector. Both kernels read STREAMS runs of memory at once. ---- */

#define STREAMS 8

OUTLINE void dot_tile(PRODUCT_PARAMETERS, const task t) {
    long count = min(g.tile_m, g.a.count - t.row);
    long dense = g.a.depth_stride == 1 && g.b.depth_stride == 1 ? t.depth / WIDTH * WIDTH : 0;
    for (long line = 0; line < count; line += STREAMS) {
        global const element *x[STREAMS], *y = b + t.b;
        numbers sums[STREAMS];
#pragma unroll
        for (int i = 0; i < STREAMS; i++) {
            x[i] = a + t.a + min(line + i, count - 1) * g.a.line_stride;
            sums[i] = 0;
        }
        for (long p = 0; p < dense; p += WIDTH) {
            numbers right = load_lanes(y + p);
#pragma unroll
            for (int i = 0; i < STREAMS; i++)
                sums[i] = MULTIPLY_ADD(load_lanes(x[i] + p), right, sums[i]);
        }
        for (long p = dense; p < t.depth; p += WIDTH) {
            numbers right = gather_lanes(y + p * g.b.depth_stride, g.b.depth_stride, t.depth - p);
#pragma unroll
            for (int i = 0; i < STREAMS; i++) {
                numbers left =
                    gather_lanes(x[i] + p * g.a.depth_stride, g.a.depth_stride, t.depth - p);
                sums[i] = MULTIPLY_ADD(left, right, sums[i]);
            }
        }
        number lanes[STREAMS][WIDTH];
#pragma unroll
        for (int i = 0; i < STREAMS; i++)
            STORE(sums[i], 0, lanes[i]);
        for (int i = 0; i < STREAMS && line + i < count; i++) {
            for (int width = WIDTH / 2; width > 0; width /= 2)
                for (int j = 0; j < width; j++)
                    lanes[i][j] = ADD(lanes[i][j], lanes[i][j + width]);
            store(g, out, t.out + line + i, lanes[i][0]);
        }
    }
}

KERNEL void matmul_dot(PRODUCT_PARAMETERS) {
    FOR_EACH_TASK(index)
        dot_tile(g, a, b, out, locate(g, index));
}

/* A tile has at most SWEEP_LINES lines. The vector is the first factor, as a complex one of those
 * takes more shuffles. */
OUTLINE void sweep_tile(PRODUCT_PARAMETERS, const task t) {
    int count = min(g.tile_m, g.a.count - t.row), vectors = (count + WIDTH - 1) / WIDTH;
    numbers sums[SWEEP_LINES / WIDTH];
    for (int v = 0; v < vectors; v++)
        sums[v] = 0;
    for (long p = 0; p < t.depth; p += STREAMS) {
        global const element *x = a + t.a + p * g.a.depth_stride;
        int streams = min(t.depth - p, (long)STREAMS);
        numbers right[STREAMS];
#pragma unroll
        for (int i = 0; i < STREAMS; i++)
            right[i] =
                in_each_lane(i < streams ? widen(b[t.b + (p + i) * g.b.depth_stride]) : (number)0);
        int dense = g.a.line_stride == 1 && streams == STREAMS ? count / WIDTH : 0;
        for (int v = 0; v < dense; v++) {
            numbers sum = 0;
#pragma unroll
            for (int i = 0; i < STREAMS; i++)
                sum = MULTIPLY_ADD(right[i], load_lanes(x + i * g.a.depth_stride + v * WIDTH), sum);
            sums[v] = ADD(sums[v], sum);
        }
        for (int v = dense; v < vectors; v++) {
            numbers sum = 0;
            for (int i = 0; i < streams; i++) {
                numbers left = gather_lanes(x + i * g.a.depth_stride + v * WIDTH * g.a.line_stride,
                                            g.a.line_stride, count - v * WIDTH);
                sum = MULTIPLY_ADD(right[i], left, sum);
            }
            sums[v] = ADD(sums[v], sum);
        }
    }
    for (int v = 0; v < vectors; v++)
        store_lanes(g, out, t.out + v * WIDTH, sums[v], count - v * WIDTH);
}

KERNEL void matmul_sweep(PRODUCT_PARAMETERS) {
    FOR_EACH_TASK(index)
        sweep_tile(g, a, b, out, locate(g, index));
}

/* ---- Matrices. Each worker packs `slice` steps of k of its tile's operands into panels, and
 * multiplies them in blocks of ROWS x COLUMNS sums, which fill the vector registers. ---- */

#ifndef PART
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
#pragma unroll
                    for (int i = 0; i < 2 * ROWS; i++) {
                        int down = row + i / 2, across = column + i % 2 * WIDTH;
                        numbers sum = start > 0 ? ADD(kept[i], sums[i]) : sums[i];
                        if (!last)
                            kept[i] = sum;
                        else if (down < rows)
                            store_lanes(g, out, t.out + down * g.out.pitch + across, sum,
                                        columns - across);
                    }
                    kept += 2 * ROWS;
                }
    }
}

KERNEL void matmul_packed(PRODUCT_PARAMETERS, global number *slabs, long slab_size, long slice) {
    FOR_EACH_TASK(index)
        multiply_tile(g, a, b, out, locate(g, index), slabs + get_group_id(0) * slab_size, slice);
}
#endif
