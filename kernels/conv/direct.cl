/* Convolutions with too few filters in a group to share their windows, as in depthwise ones. */
#include "matmul/common.cl"
#include "conv/common.cl"

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))

#if !FOR_WEIGHTS
/* An item computes one place of one filter in IMAGES images, which share weights and edges. */
KERNEL void conv_direct(const conv_geometry g, global const element *restrict x,
                        global const element *restrict w, OUTPUT_PARAMETERS, conv_divisor filters,
                        conv_divisor planes, int items) {
    if (get_global_id(0) >= items)
        return;
    int4 pixel = PIXEL(get_global_id(0));
    int bundle = divide(pixel.s0, planes), plane = pixel.s0 - bundle * planes.length;
    int group = divide(plane, filters), filter = plane - group * g.filters;
    pixel.s0 = bundle * IMAGES;
    int images = g.batch - pixel.s0;
    int4 corner = spot_of_pixel(g, pixel), tap;
    x += origin(g.x, group);
    w += origin(g.w, group) + filter * g.w.outer;

    number sums[IMAGES];
#pragma unroll
    for (int i = 0; i < IMAGES; i++)
        sums[i] = 0;
    for (tap.s0 = 0; tap.s0 < g.channels; tap.s0++)
        for (tap.s1 = 0; tap.s1 < g.taps[0].length; tap.s1++)
            for (tap.s2 = 0; tap.s2 < g.taps[1].length; tap.s2++)
                for (tap.s3 = 0; tap.s3 < g.taps[2].length; tap.s3++) {
                    int4 spot = corner + spot_of_tap(g, tap);
                    int present = is_inside(g, spot) ? images : 0;
                    number weight = widen(w[offset_in_w(g, tap)]);
#pragma unroll
                    for (int i = 0; i < IMAGES; i++)
                        sums[i] += weight * widen(i < present ? x[spot.s0 + i * g.x.outer] : 0);
                }

    int first = origin(g.y, group) + filter * g.y.channel + offset_in_y(g, pixel);
#pragma unroll
    for (int i = 0; i < IMAGES; i++)
        if (i < images)
            put(OUTPUT, first + i * g.y.outer, sums[i]);
#if !HAS_EPILOGUE
    /* There are more pieces only if it stands in for another route. */
    for (int piece = 1; piece < g.pieces; piece++)
        for (int i = 0; i < min(images, IMAGES); i++)
            put(OUTPUT, first + piece * g.piece_stride + i * g.y.outer, 0);
#endif
}
#else
/* A group sums TAPS weights of one filter over one piece of the pixels. */
KERNEL void conv_direct(const conv_geometry g, global const element *restrict x,
                        global const element *restrict y, OUTPUT_PARAMETERS) {
    local number shares[TAPS][GROUP];
    int item = get_local_id(0);
    FOR_EACH_CONV_TASK(index) {
        uint rest = index;
        int first = take_digit(&rest, divide_up(g.depth, TAPS)) * TAPS;
        int filter = take_digit(&rest, g.filters), group = take_digit(&rest, g.groups);
        int piece = rest, start = piece * g.span, end = start + min(g.span, g.pixels - start);
        global const element *own_x = x + origin(g.x, group);
        global const element *own_y = y + origin(g.y, group) + filter * g.y.channel;

        int4 spots[TAPS];
        number sums[TAPS];
#pragma unroll
        for (int i = 0; i < TAPS; i++) {
            spots[i] = first + i < g.depth ? spot_of_tap(g, TAP(first + i)) : NOWHERE;
            sums[i] = 0;
        }
        for (int next = start + item; next < end; next += GROUP) {
            int4 pixel = PIXEL(next), corner = spot_of_pixel(g, pixel);
            number factor = widen(own_y[offset_in_y(g, pixel)]);
#pragma unroll
            for (int i = 0; i < TAPS; i++)
                sums[i] += factor * widen(element_at(g, own_x, corner + spots[i]));
        }

#pragma unroll
        for (int i = 0; i < TAPS; i++)
            shares[i][item] = sums[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int distance = GROUP / 2; distance > 0; distance /= 2) {
            for (int i = 0; i < TAPS && item < distance; i++)
                shares[i][item] += shares[i][item + distance];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        int to = origin(g.w, group) + piece * g.piece_stride + filter * g.w.outer + first;
        for (int i = item; i < min(TAPS, g.depth - first); i += GROUP)
            put(OUTPUT, to + i, shares[i][0]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
#endif
