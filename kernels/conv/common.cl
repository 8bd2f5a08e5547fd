/* What the convolution kernels share: finding elements, and storing results. It follows
 * matmul/common.cl, whose arithmetic it uses. */
#include "conv/geometry.cl"

/* ---- Results. They leave in runs of RUN neighbours, for `out` or for an epilogue. ---- */

#if RUN == 1
#define RUN_OF(scalar) scalar
#else
#define RUN_OF(scalar) GLUE(scalar, RUN)
#endif

#if HAS_EPILOGUE
/* The epilogue's arithmetic has as many lanes as a run. */
#if defined(FORMAT_float16)
#define ROUND_RUN(sums) encode_float16(sums)
#elif defined(FORMAT_bfloat16)
#define ROUND_RUN(sums) encode_bfloat16(narrow_bfloat16(sums))
#else
#define ROUND_RUN(sums) (sums)
#endif

/* A run is put in two steps, so that the epilogue's loads for several can be in flight. */
typedef epilogue_loads begun_put;

INLINE begun_put begin_put(OUTPUT_PARAMETERS, int index, int count) {
    return epilogue_fetch(EPILOGUE_ARGUMENTS, index, count);
}

INLINE void end_put(OUTPUT_PARAMETERS, int index, int count, begun_put begun, RUN_OF(NUMBER) sums) {
    epilogue_apply(EPILOGUE_ARGUMENTS, index, count, begun, AS_RESULTS(ROUND_RUN(sums)));
}
#else
/* The pieces of a sum stay numbers until they are added up. */
#if IN_PIECES || defined(FORMAT_float32) || defined(FORMAT_float64)
#define STORES_NUMBERS 1
#endif

typedef int begun_put;

INLINE begun_put begin_put(OUTPUT_PARAMETERS, int index, int count) { return 0; }

INLINE void store_sum(global void *out, int index, number sum) {
#if STORES_NUMBERS
    ((global number *)out)[index] = sum;
#else
    ((global element *)out)[index] = narrow(sum);
#endif
}

/* Kernels with longer runs have their own. */
#if RUN == 1
INLINE void end_put(OUTPUT_PARAMETERS, int index, int count, begun_put begun, number sum) {
    store_sum(out, index, sum);
}
#endif
#endif

#if RUN == 1
INLINE void put(OUTPUT_PARAMETERS, int index, number sum) {
    end_put(OUTPUT, index, 1, begin_put(OUTPUT, index, 1), sum);
}
#endif

/* ---- Positions ---- */

#define FOR_EACH_CONV_TASK(index) \
    for (uint index = get_group_id(0); index < g.tasks; index += get_num_groups(0))

INLINE int divide_up(int a, int b) { return (a - 1 + (uint)b) / b; }

/* Exact for any `index` that is not negative. */
INLINE int divide(int index, conv_divisor by) {
    /* PoCL's mul_hi takes four multiplications. */
    uint high = PTX ? mul_hi((uint)index, by.multiplier) : (ulong)(uint)index * by.multiplier >> 32;
    return (high + index) >> by.shift;
}

/* Remove the last digit of `*index` in base `count`, and return it. */
INLINE int take_digit(uint *index, uint count) {
    uint digit = *index % count;
    *index /= count;
    return digit;
}

/* A point is an image or a channel, and then a position along each axis. */
INLINE int4 point_at(int index, conv_divisor first, conv_divisor second, conv_divisor third) {
    int row = divide(index, third), plane = divide(row, second), outer = divide(plane, first);
    return (int4)(outer, plane - outer * first.length, row - plane * second.length,
                  index - row * third.length);
}
#define PIXEL(index) point_at(index, g.places[0], g.places[1], g.places[2])
#define TAP(index) point_at(index, g.taps[0], g.taps[1], g.taps[2])

INLINE int offset_along_axes(const conv_view view, int4 point) {
    return point.s1 * view.axes[0] + point.s2 * view.axes[1] + point.s3 * view.axes[2];
}

INLINE int offset_in_y(const conv_geometry g, int4 pixel) {
    return pixel.s0 * g.y.outer + offset_along_axes(g.y, pixel);
}

INLINE int offset_in_w(const conv_geometry g, int4 tap) {
    return tap.s0 * g.w.channel + offset_along_axes(g.w, tap);
}

/* A spot is an offset in x, and then a position along each axis. An element of the matrix of
 * windows is at the sum of its pixel's spot and its tap's. */
#define FAR (-(1 << 30))
#define NOWHERE ((int4)(0, FAR, 0, 0))

INLINE int4 spot_of_pixel(const conv_geometry g, int4 pixel) {
    int4 spot = (int4)(0, g.start[0], g.start[1], g.start[2]) +
                pixel * (int4)(0, g.stride[0], g.stride[1], g.stride[2]);
    spot.s0 = pixel.s0 * g.x.outer + offset_along_axes(g.x, spot);
    return spot;
}

INLINE int4 spot_of_tap(const conv_geometry g, int4 tap) {
    int4 spot = tap * (int4)(0, g.dilation[0], g.dilation[1], g.dilation[2]);
    spot.s0 = tap.s0 * g.x.channel + offset_along_axes(g.x, spot);
    return spot;
}

INLINE bool is_inside(const conv_geometry g, int4 spot) {
    return ((uint)spot.s1 < g.size[0]) & ((uint)spot.s2 < g.size[1]) & ((uint)spot.s3 < g.size[2]);
}

INLINE element element_at(const conv_geometry g, global const element *x, int4 spot) {
    return is_inside(g, spot) ? x[spot.s0] : (element)0;
}

/* Where a group's channels start. */
INLINE long origin(const conv_view view, int group) { return view.offset + group * view.group; }
