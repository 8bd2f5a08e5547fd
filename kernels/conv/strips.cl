/* What the CPU's convolutions share. A group is one item, which works on *strips* of WIDTH
 * neighbouring pixels, a vector each, and gathers their windows into panels that fit its cache. */
#include "matmul/cpu_floats.cl"
#include "conv/common.cl"

/* Each group takes a run of tasks, as neighbouring ones read the same memory. */
#define FOR_OWN_TASKS(index)                                                     \
    for (uint index = get_group_id(0) * (ulong)g.tasks / get_num_groups(0),      \
              last_ = (get_group_id(0) + 1) * (ulong)g.tasks / get_num_groups(0); \
         index < last_; index++)

typedef IN_LANES(int) ints;

#if defined(FORMAT_float64)
#define AS_MASK IN_LANES(convert_long)
#else
#define AS_MASK
#endif

typedef struct __attribute__((packed)) {
    numbers all;
} unaligned_numbers;

/* An array that strips read, of whose buffer they may touch the first `readable` elements. */
typedef struct {
    global const element *buffer;
    long readable, origin;
    int step; /* from a pixel to the next in its row */
} source;

/* Where a strip lies in one array. A *run* is the lanes that one vector load serves. They have the
 * same base, which is where their lane 0 would be. */
typedef struct {
    ints offsets, bases;
    int runs, run_bases[WIDTH], lowest_base, highest_base;
} footprint;

typedef struct {
    ints exists, position[3]; /* in x, of each pixel's first tap */
    footprint x, y;
    int count; /* of the lanes that are pixels */
} strip;

INLINE ints lane_numbers(void) {
    const int counted[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return IN_LANES(vload)(0, counted);
}

INLINE void find_runs(footprint *f, ints offsets, int step, int count) {
    f->offsets = offsets;
    f->bases = offsets - lane_numbers() * step;
    const int *bases = (const int *)&f->bases;
    int runs = 1, lowest = bases[0], highest = bases[0];
    f->run_bases[0] = bases[0];
    for (int lane = 1; lane < count; lane++)
        if (bases[lane] != bases[lane - 1]) {
            f->run_bases[runs++] = bases[lane];
            lowest = min(lowest, bases[lane]);
            highest = max(highest, bases[lane]);
        }
    f->runs = runs, f->lowest_base = lowest, f->highest_base = highest;
}

/* The strip of the pixels from `first` on that come before `end`, which may be none. */
INLINE void place_strip(const conv_geometry *g, int first, int end, strip *s) {
    ints rest = first + lane_numbers(), in_x = 0, in_y = 0;
    s->count = clamp(end - first, 0, WIDTH);
    s->exists = rest < end;
    rest = s->exists ? rest : (ints)(end - 1);
#pragma unroll
    for (int axis = 2; axis >= 0; axis--) {
        conv_divisor by = g->places[axis];
        IN_LANES(ulong) wide = IN_LANES(convert_ulong)(IN_LANES(as_uint)(rest));
        ints outer = IN_LANES(convert_int)(((wide * (ulong)by.multiplier >> 32) + wide) >> by.shift);
        ints place = rest - outer * by.length;
        s->position[axis] = g->start[axis] + place * g->stride[axis];
        in_x += s->position[axis] * g->x.axes[axis];
        in_y += place * g->y.axes[axis];
        rest = outer;
    }
    find_runs(&s->x, in_x + rest * g->x.outer, g->stride[2] * g->x.axes[2], s->count);
    find_runs(&s->y, in_y + rest * g->y.outer, g->y.axes[2], s->count);
}

OUTLINE void place_strips(const conv_geometry *g, int first, int end, strip *strips) {
#pragma unroll 1
    for (int i = 0; i < STRIPS; i++)
        place_strip(g, first + i * WIDTH, end, &strips[i]);
}

/* The lanes whose tap at `spot` is not padding. */
INLINE ints lanes_inside(const conv_geometry *g, const strip *s, int4 spot) {
    return s->exists & (IN_LANES(as_uint)(s->position[0] + spot.s1) < (uint)g->size[0]) &
           (IN_LANES(as_uint)(s->position[1] + spot.s2) < (uint)g->size[1]) &
           (IN_LANES(as_uint)(s->position[2] + spot.s3) < (uint)g->size[2]);
}

/* Fill `count` vectors, `pitch` apart, from as many planes, `stride` apart from `offset` on. Lanes
 * that are not `wanted` get zeros. */
INLINE void gather(const source from, const footprint *f, ints wanted, long offset, long stride,
                   int count, numbers *to, int pitch) {
    offset += from.origin;
    long reach = (count - 1) * stride;
    bool has_room = offset + f->lowest_base + min(reach, 0L) >= 0 &&
                    offset + f->highest_base + max(reach, 0L) + 2 * WIDTH <= from.readable;
    if (!has_room || (from.step != 1 && from.step != 2)) {
        for (int i = 0; i < count; i++)
            to[i * pitch] = 0;
        for (int lane = 0; lane < WIDTH; lane++) {
            long first = offset + ((const int *)&f->offsets)[lane];
            for (int i = 0; i < (((const int *)&wanted)[lane] ? count : 0); i++)
                ((number *)&to[i * pitch])[lane] = widen(from.buffer[first + i * stride]);
        }
        return;
    }
    for (int run = 0; run < f->runs; run++) {
        global const element *next = from.buffer + offset + f->run_bases[run];
        ints own = wanted & (f->bases == f->run_bases[run]);
#pragma unroll 1
        for (int i = 0; i < count; i++, next += stride) {
            numbers loaded = load_numbers(next);
            if (from.step == 2)
                loaded = (numbers)(loaded.even, load_numbers(next + WIDTH).even);
            to[i * pitch] = AS_MASK(own) ? loaded : run ? to[i * pitch] : (numbers)0;
        }
    }
}

INLINE source source_of_x(const conv_geometry *g, global const element *x, long readable,
                          int group) {
    return (source){x, readable, origin(g->x, group), g->stride[2] * g->x.axes[2]};
}

INLINE source source_of_y(const conv_geometry *g, global const element *y, long readable,
                          int group) {
    return (source){y, readable, origin(g->y, group), g->y.axes[2]};
}

INLINE int4 tap_at(const conv_geometry *g, int index) {
    return point_at(index, g->taps[0], g->taps[1], g->taps[2]);
}

/* Fill `rows` rows of a panel of STRIPS strips with the windows from depth `first` on. Here depth
 * runs over channels first, and then taps, so that the same lanes are padding for long. */
OUTLINE void gather_windows(const conv_geometry *g, const source x, const strip *strips, int first,
                            int rows, numbers *panel) {
    int tap = first / g->channels, channel = first % g->channels;
    for (int row = 0, count; row < rows; row += count, tap++, channel = 0) {
        int4 spot = spot_of_tap(*g, tap_at(g, tap));
        count = min(g->channels - channel, rows - row);
        for (int i = 0; i < STRIPS; i++)
            gather(x, &strips[i].x, lanes_inside(g, &strips[i], spot),
                   spot.s0 + channel * g->x.channel, g->x.channel, count,
                   panel + row * STRIPS + i, STRIPS);
    }
}

#if !FOR_WEIGHTS
#if !HAS_EPILOGUE
INLINE void end_put(OUTPUT_PARAMETERS, int index, int count, begun_put begun, numbers sums) {
#if STORES_NUMBERS
    if (count == WIDTH) {
        ((global unaligned_numbers *)((global number *)out + index))->all = sums;
        return;
    }
#endif
    for (int lane = 0; lane < count; lane++)
        store_sum(out, index + lane, ((const number *)&sums)[lane]);
}
#endif

/* Store a panel, whose rows go to `planes` planes of y, `stride` apart from `first` on. One
 * more vector must follow it. */
OUTLINE void put_strips(OUTPUT_PARAMETERS, const strip *strips, int first, int stride, int planes,
                        const numbers *panel) {
    for (const strip *s = strips; s < strips + STRIPS; s++, panel++) {
        const int *offsets = (const int *)&s->y.offsets;
        for (int lane = 0, count; lane < s->count; lane += count) {
            for (count = 1; lane + count < s->count; count++)
                if (offsets[lane + count] != offsets[lane] + count)
                    break;
            for (int i = 0, index = first + offsets[lane]; i < planes; i++, index += stride) {
                const number *sums = (const number *)&panel[i * STRIPS] + lane;
                end_put(OUTPUT, index, count, begin_put(OUTPUT, index, count),
                        ((const unaligned_numbers *)sums)->all);
            }
        }
    }
}
#endif
