/* Searching and interpolating for one item's values, which the kernels and the host share. */

#include "search/read.cl"
#include "search/locate.cl"

#if KIND == KIND_REAL
/* At `x`, which comes after `place` knots, the line between the two around it; beyond the knots,
 * the nearest level. The steps are NumPy's, and so are the bits. */
INLINE T FN(line)(const global T *knots, const global T *levels, long length, T x, long place) {
    if (place == 0 || place == length)
        return x != x && length > 1 ? x : levels[place ? length - 1 : 0];
    T start = knots[place - 1], end = knots[place];
    T level = levels[place - 1], far_level = levels[place];
    T slope = (far_level - level) / (end - start), y = slope * (x - start) + level;
    if (y != y) { /* from an infinity: measure from the other end, or else stay level */
        y = slope * (x - end) + far_level;
        y = y != y && level == far_level ? level : y;
    }
    return x == start ? level : y;
}
#endif

/* The values from `first` up to `end`, `step` apart. With `levels`, `out` takes the interpolated
 * values, and without them the places. */
INLINE void FN(search_span)(const global T *table, const global T *levels,
                            const global void *values, global void *out, const search_plan *plan,
                            bool is_right, long first, long end, long step) {
    table += plan->table_offset;
    S density = FN(density)(table, plan->length);
    for (; first < end; first += BATCH * step) {
        T batch[BATCH];
        long places[BATCH];
        FN(read)(values, plan->values, first, step, batch);
        FN(locate)(table, plan->length, density, batch, is_right, places);
#if KIND == KIND_REAL
        if (levels) {
            OVER_BATCH
            for (int j = 0; j < BATCH; j++)
                if (first + j * step < end)
                    ((global T *)out)[first + j * step] = FN(line)(
                        table, levels + plan->levels_offset, plan->length, batch[j], places[j]);
            continue;
        }
#endif
        OVER_BATCH
        for (int j = 0; j < BATCH; j++)
            if (first + j * step < end)
                ((global long *)out)[first + j * step] = places[j];
    }
}
