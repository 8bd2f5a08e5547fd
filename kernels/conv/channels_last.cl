/* Copying both inputs for tensor cores: with their channels last, in whole chunks of eight.
 *
 * They take 16-bit floats, so float32 becomes three bfloat16 parts that add up to it. */
#include "matmul/fragments.cl"
#define RUN 1
#include "conv/common.cl"

#define GROUP 256
#define BUNDLE 16 /* lines whose items are neighbours, and so read neighbours */

#ifdef INPUT
INLINE void store_chunk(const element *values, global uint4 *to, long part_stride) {
    uint pairs[4];
#pragma unroll
    for (int i = 0; i < 4; i++)
        pairs[i] = upsample(values[2 * i + 1], values[2 * i]);
    *to = (uint4)(pairs[0], pairs[1], pairs[2], pairs[3]);
}
#else
#define LARGEST_BFLOAT16 0x1.fep127f

INLINE uint round_pair(float first, float second) {
    uint both;
    __asm__("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(second), "f"(first));
    return both;
}

/* What is not finite goes into the low part, which meets only the other factor's high part. That
 * has the factor's sign, and is zero only if the factor is. So products are as in float32. */
INLINE float next_part(float rest, int part) {
    if (part == 2)
        return rest;
    if (!isfinite(rest))
        return part == 0 ? copysign(1.0f, rest) : 0.0f;
    return clamp(rest, -LARGEST_BFLOAT16, LARGEST_BFLOAT16);
}

INLINE void store_chunk(float *values, global uint4 *to, long part_stride) {
#pragma unroll
    for (int part = 0; part < 3; part++) {
        uint pairs[4];
#pragma unroll
        for (int i = 0; i < 4; i++) {
            pairs[i] = round_pair(next_part(values[2 * i], part), next_part(values[2 * i + 1], part));
            values[2 * i] -= as_float(pairs[i] << 16);
            values[2 * i + 1] -= as_float(pairs[i] & 0xffff0000);
        }
        to[part * part_stride] = (uint4)(pairs[0], pairs[1], pairs[2], pairs[3]);
    }
}
#endif

INLINE void copy_chunk(const conv_copy c, global const element *from, global uint4 *to, int item) {
    int bundle = divide(item / BUNDLE, c.chunks), chunk = item / BUNDLE - bundle * c.chunks.length;
    int line = bundle * BUNDLE + item % BUNDLE;
    if (line >= c.lines)
        return;
    int4 point = point_at(line, c.lengths[0], c.lengths[1], c.lengths[2]);
    int group = divide(point.s0, c.outers), outer = point.s0 - group * c.outers.length;
    from += origin(c.from, group) + (outer * c.from.outer + offset_along_axes(c.from, point));

    element values[8];
#pragma unroll
    for (int i = 0; i < 8; i++)
        values[i] = 8 * chunk + i < c.channels ? from[(8 * chunk + i) * c.from.channel] : 0;
    store_chunk(values, to + line * c.chunks.length + chunk, c.lines * c.chunks.length);
}

/* The first `leading` groups copy the first array, and the others the second. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
conv_channels_last(const conv_copy first, global const element *restrict first_from,
                   global uint4 *restrict first_to, const conv_copy second,
                   global const element *restrict second_from, global uint4 *restrict second_to,
                   int leading) {
    if (get_group_id(0) < leading)
        copy_chunk(first, first_from, first_to, get_global_id(0));
    else
        copy_chunk(second, second_from, second_to, get_global_id(0) - leading * GROUP);
}
