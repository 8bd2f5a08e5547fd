/* The steps of a segmented reduction of the type T, which the kernel and the host share.
 *
 * First each level of a pyramid combines every FAN neighbours of the level below it. A segment then
 * takes fewer than 2 * FAN elements from each level, so no task is long, however long, uneven or
 * overlapping the segments are, and sums are trees. A task takes `width` neighbouring lines. */

#include "math/combine.cl"

/* As `fold_rows`, for several lines. Copies of its vectorised loops would take long to compile. */
static __attribute__((noinline)) void FN(fold_strip)(int op, const global T *rows, long inner,
                                                     long first, long end, int width, T identity,
                                                     T *totals) {
    T run[STRIP];
    for (int c = 0; c < width; c++)
        run[c] = identity;
    for (long i = first; i < end; i++)
        for (int c = 0; c < width; c++)
            run[c] = FN(combine)(op, run[c], rows[i * inner + c]);
    for (int c = 0; c < width; c++)
        totals[c] = FN(combine)(op, totals[c], run[c]);
}

/* Combine the rows from `first` up to `end` into `totals`. */
INLINE void FN(fold_rows)(int op, const global T *rows, long inner, long first, long end, int width,
                          T identity, T *totals) {
    if (STRIP > 1 && inner > 1) {
        FN(fold_strip)(op, rows, inner, first, end, width, identity, totals);
        return;
    }
    T run = identity;
#if defined(__OPENCL_C_VERSION__) && STRIP > 1 /* Intel's CPU compiler would reorder the sum */
#pragma clang loop vectorize(disable) interleave(disable)
#endif
    for (long i = first; i < end; i++)
        run = FN(combine)(op, run, rows[i * inner]);
    *totals = FN(combine)(op, *totals, run);
}

/* FAN neighbours, in four chains that a CPU can run side by side. */
INLINE T FN(fold_neighbours)(int op, const global T *from) {
    T a = from[0], b = from[1], c = from[2], d = from[3];
    for (int i = 4; i < FAN; i += 4) {
        a = FN(combine)(op, a, from[i]);
        b = FN(combine)(op, b, from[i + 1]);
        c = FN(combine)(op, c, from[i + 2]);
        d = FN(combine)(op, d, from[i + 3]);
    }
    return FN(combine)(op, FN(combine)(op, a, c), FN(combine)(op, b, d));
}

/* With no `starts`, make element `index` of a level. With them, reduce segment `index`. */
INLINE void FN(reduce_task)(const global T *input, const global long *starts, global T *pyramid,
                            global T *out, T identity, const segments_plan *plan, int op, long slab,
                            long index, long inner, long column, int width) {
    const global T *rows = input + plan->offset + slab * plan->length * inner + column;
    global T *levels = pyramid + slab * plan->pitch * inner + column;
    T totals[STRIP];
    for (int c = 0; c < width; c++)
        totals[c] = identity;
    if (!starts) {
        rows = plan->from < 0 ? rows : levels + plan->from * inner;
        rows += index * FAN * inner;
        if (inner == 1)
            *totals = FN(fold_neighbours)(op, rows);
        else
            FN(fold_rows)(op, rows, inner, 0, FAN, width, identity, totals);
        for (int c = 0; c < width; c++)
            levels[(plan->to + index) * inner + c] = totals[c];
        return;
    }

    /* As in NumPy, a segment that would be empty is its first element. */
    starts += plan->starts_offset;
    long first = starts[index], end = index + 1 < plan->count ? starts[index + 1] : plan->length;
    end = end > first ? end : first + 1;
    for (int level = 1; level <= plan->levels && end - first >= 2 * FAN; level++) {
        FN(fold_rows)(op, rows, inner, first, (first + FAN - 1) & -FAN, width, identity, totals);
        FN(fold_rows)(op, rows, inner, end & -FAN, end, width, identity, totals);
        first = (first + FAN - 1) >> FAN_BITS;
        end >>= FAN_BITS;
        rows = levels;
        levels += (plan->length >> level * FAN_BITS) * inner;
    }
    FN(fold_rows)(op, rows, inner, first, end, width, identity, totals);
    for (int c = 0; c < width; c++)
        out[(slab * plan->count + index) * inner + column + c] = totals[c];
}

/* The tasks from `first` up to `end`, `step` apart. */
INLINE void FN(reduce_tasks)(const global T *input, const global long *starts, global T *pyramid,
                             global T *out, T identity, const segments_plan *plan, int op,
                             long first, long end, long step) {
    long inner = plan->inner, strips = (inner + STRIP - 1) / STRIP;
    /* Constant arguments let a single line keep its total in a register. */
    if (inner == 1) {
        long slab = first < plan->count ? 0 : first / plan->count;
        for (long index = first - slab * plan->count; first < end; first += step, index += step) {
            if (index >= plan->count) {
                slab = first / plan->count;
                index = first - slab * plan->count;
            }
            FN(reduce_task)(input, starts, pyramid, out, identity, plan, op, slab, index, 1, 0, 1);
        }
        return;
    }
    for (; first < end; first += step) {
        long line = first / strips, column = (first - line * strips) * STRIP;
        long slab = line < plan->count ? 0 : line / plan->count;
        FN(reduce_task)(input, starts, pyramid, out, identity, plan, op, slab,
                        line - slab * plan->count, inner, column,
                        STRIP > 1 ? min((long)STRIP, inner - column) : 1);
    }
}

/* Sums are the commonest, and get loops of their own. */
INLINE void FN(reduce_span)(const global T *input, const global long *starts, global T *pyramid,
                            global T *out, T identity, const segments_plan *plan, long group,
                            long item, long items) {
    long tasks = plan->outer * plan->count * ((plan->inner + STRIP - 1) / STRIP);
    long first = group * plan->span + item, end = min((group + 1) * plan->span, tasks);
    if (plan->op == ADD)
        FN(reduce_tasks)(input, starts, pyramid, out, identity, plan, ADD, first, end, items);
    else
        FN(reduce_tasks)(input, starts, pyramid, out, identity, plan, plan->op, first, end, items);
}
