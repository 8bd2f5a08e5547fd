/* Pooling, or its gradient if SPREADS, on a CPU. A work-item takes some rows, a vector at a time.
 * Vectors run freely past the ends of rows, as long as they stay within the array: what they read
 * there is masked, and what they write there is overwritten by the next row.
 *
 * The host defines what gpu.cl lists. */

#define LANES 16
#include "math/lanes.cl"
#include "math/type.cl"
#include "pool/plan.cl"

typedef VECTOR(WORD) words16;

#define LANE_NUMBERS ((words16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))

INLINE bool holds(pool_planes x, long offset, int count) {
    return offset >= 0 && offset + count <= x.offset + x.planes * x.height * x.width;
}

OUTLINE words16 load_lanes(const global WORD *words, long offset, words16 steps, words16 inside) {
    LANEWISE(WORD) step = {steps}, wanted = {inside}, loaded;
    for (int l = 0; l < LANES; l++)
        loaded.lane[l] = wanted.lane[l] ? words[offset + step.lane[l]] : 0;
    return loaded.all;
}

INLINE words16 load_strided(const global WORD *words, pool_planes x, long offset, int stride,
                            words16 inside) {
    if (stride > 2 || !holds(x, offset, LANES * stride))
        return load_lanes(words, offset, LANE_NUMBERS * stride, inside);
    words16 first = vload16(0, words + offset);
    return stride == 1 ? first : (words16)(first.even, vload16(1, words + offset).even);
}

INLINE words16 load_repeated(const global WORD *words, pool_planes x, long offset, int start,
                             int stride, words16 inside) {
    if (stride > 2 || !holds(x, offset + start / stride, LANES))
        return load_lanes(words, offset, (start + LANE_NUMBERS) / stride, inside);
    words16 run = vload16(0, words + offset + start / stride);
    return stride == 1 ? run : start & 1 ? run.s0112233445566778 : run.s0011223344556677;
}

#include "pool/window.cl"

INLINE void store(global WORD *words, long at, long end, words16 values) {
    if (at + LANES <= end) {
        vstore16(values, 0, words + at);
        return;
    }
    LANEWISE(WORD) each = {values};
    for (int l = 0; at + l < end; l++)
        words[at + l] = each.lane[l];
}

kernel void pool(const global WORD *restrict source, global WORD *restrict indices,
                 global WORD *restrict result, pool_plan plan) {
    long height = plan.result.height, width = plan.result.width;
    long line = get_group_id(0) * plan.lines, plane = line / height;
    long end = min(line + plan.lines, plan.result.planes * height);
    for (int row = line % height; line < end; line++) {
        for (int column = 0; column < width; column += LANES) {
            words16 chosen;
            T values =
                SPREADS ? FN(spread)(POOL, DOWN, ACROSS, source, indices, plan, plane, row, column)
                        : FN(pool)(POOL, DOWN, ACROSS, source, plan.source, plane, row, column,
                                   &chosen);
            store(result, line * width + column, end * width, AS(WORD, values));
            if (!SPREADS && POOL == POOL_ARGMAX)
                store(indices, line * width + column, end * width, chosen);
        }
        if (++row == height) {
            row = 0;
            plane++;
        }
    }
}
