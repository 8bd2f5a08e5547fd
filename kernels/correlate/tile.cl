/* The CPU's shape of a correlation of the type T, which the host shares: a tile of outputs stays in
 * vector registers while the taps go by. What overhangs the signal is left out, since padding times
 * an infinity would be NaN. */

#include "correlate/step.cl"

/* Add the products with the taps from `first` up to `end`. Tap 0 of the tile's first output meets
 * the signal at `at`. */
INLINE void FN(chain)(const global T *signal, const global T *taps, const correlate_plan *plan,
                      long at, long first, long end, T *totals) {
    enum { TILE = CPU_TILE_BYTES / sizeof(T) };
    T sums[TILE];
    for (int i = 0; i < TILE; i++)
        sums[i] = (T){0};
    if (at + first >= 0 && at + end - 1 + TILE <= plan->length) {
        for (long j = first; j < end; j++) {
            T tap = taps[j * plan->taps_stride];
            for (int i = 0; i < TILE; i++)
                sums[i] = FN(multiply_add)(signal[at + j + i], tap, sums[i]);
        }
        for (int i = 0; i < TILE; i++)
            totals[i] = FN(add)(totals[i], sums[i]);
        return;
    }
    T partial[TILE];
    for (int i = 0; i < TILE; i++)
        partial[i] = (T){0};
    for (long j = first; j < end; j++) {
        T tap = taps[j * plan->taps_stride];
        long last = min((long)TILE, plan->length - at - j);
        for (long i = at + j < 0 ? -at - j : 0; i < last; i++)
            partial[i] = FN(multiply_add)(signal[at + j + i], tap, partial[i]);
    }
    for (int i = 0; i < TILE; i++)
        totals[i] = FN(add)(totals[i], partial[i]);
}

INLINE void FN(correlate_span)(const global T *signal, const global T *taps, global T *out,
                               const correlate_plan *plan, long group) {
    enum { TILE = CPU_TILE_BYTES / sizeof(T) };
    long row = group / plan->spans, start = (group - row * plan->spans) * plan->span;
    long end = min(start + plan->span, plan->outputs);
    long last_tap = min((row + 1) * plan->piece, plan->taps);
    out += row * plan->outputs;
    for (; start < end; start += TILE) {
        T totals[TILE];
        for (int i = 0; i < TILE; i++)
            totals[i] = (T){0};
        for (long first = row * plan->piece; first < last_tap; first += RUN)
            if (FN(meets_signal)(plan, start, start + TILE, first))
                FN(chain)(signal + plan->signal_offset, taps + plan->taps_offset, plan,
                          start - plan->before, first, min(first + RUN, last_tap), totals);
        for (int i = 0; i < min((long)TILE, end - start); i++)
            out[start + i] = totals[i];
    }
}
