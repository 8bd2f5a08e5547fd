/* The GPU's kernel for a correlation. A group brings a run of taps, and the signal under its tile
 * of outputs, to local memory. An item slides a window of registers along that for its PER_ITEM
 * neighbouring outputs, so it loads two numbers for every PER_ITEM multiply-adds.
 *
 * Defined by the host: KIND and BITS, which select the element T; GROUP; and PER_ITEM, which is odd
 * so that the items' windows start on different banks. */

#include "math/scalar.cl"
#include "correlate/plan.cl"
#include "correlate/step.cl"

enum { TILE = GROUP * PER_ITEM };

/* Up to PER_ITEM taps. `window` holds the PER_ITEM - 1 samples before `next`, and moves on. */
INLINE void slide(const local T *next, const local T *taps, int count, T *window, T *sums) {
#pragma unroll
    for (int j = 0; j < PER_ITEM; j++) {
        if (j < count) {
            T tap = taps[j];
            window[(j + PER_ITEM - 1) % PER_ITEM] = next[j];
#pragma unroll
            for (int i = 0; i < PER_ITEM; i++)
                sums[i] = FN(multiply_add)(window[(j + i) % PER_ITEM], tap, sums[i]);
        }
    }
}

INLINE void chain(const local T *samples, const local T *taps, int count, T *sums) {
    T window[PER_ITEM];
#pragma unroll
    for (int i = 0; i < PER_ITEM - 1; i++)
        window[i] = samples[i];
    int j = 0;
    for (; j + PER_ITEM <= count; j += PER_ITEM)
        slide(samples + PER_ITEM - 1 + j, taps + j, PER_ITEM, window, sums);
    slide(samples + PER_ITEM - 1 + j, taps + j, count - j, window, sums);
}

/* The same where only the samples from `low` up to `high` exist. Padding would not do, as its
 * product with an infinity is NaN. */
INLINE void chain_at_edge(const local T *samples, const local T *taps, int count, int low, int high,
                          T *sums) {
    for (int j = max(low - PER_ITEM, 0); j < min(count, high); j++)
#pragma unroll
        for (int i = 0; i < PER_ITEM; i++)
            if (i + j >= low && i + j < high)
                sums[i] = FN(multiply_add)(samples[i + j], taps[j], sums[i]);
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
correlate(const global T *restrict signal, const global T *restrict taps, global T *restrict out,
          correlate_plan plan) {
    local T samples[TILE + GROUP], run[GROUP];
    int item = get_local_id(0), own = item * PER_ITEM;
    uint row = (uint)get_group_id(0) / (uint)plan.spans;
    long start = (get_group_id(0) - row * plan.spans) * TILE;
    long last_tap = min((row + 1) * plan.piece, plan.taps);
    int width = min(plan.outputs - start, (long)TILE);
    T totals[PER_ITEM];
#pragma unroll
    for (int i = 0; i < PER_ITEM; i++)
        totals[i] = (T){0};

    for (long first = row * plan.piece; first < last_tap; first += RUN) {
        if (!FN(meets_signal)(&plan, start, start + width, first))
            continue;
        long at = start + first - plan.before;
        int count = min(last_tap - first, (long)RUN);
        int low = max(-at, 0L), high = min(plan.length - at, (long)(width + count - 1));
        const global T *source = signal + (plan.signal_offset + at);
#pragma unroll
        for (int i = 0; i <= PER_ITEM; i++) {
            int slot = i * GROUP + item;
            samples[slot] = slot >= low && slot < high ? source[slot] : (T){0};
        }
        run[item] = taps[plan.taps_offset + (first + min(item, count - 1)) * plan.taps_stride];
        barrier(CLK_LOCAL_MEM_FENCE);

        T sums[PER_ITEM];
#pragma unroll
        for (int i = 0; i < PER_ITEM; i++)
            sums[i] = (T){0};
        /* Outputs past the end of the row are dropped, so they may read anything. */
        if (own < width && own >= low && min(own + PER_ITEM, width) + count - 1 <= high)
            chain(samples + own, run, count, sums);
        else if (own < width)
            chain_at_edge(samples + own, run, count, low - own, high - own, sums);
#pragma unroll
        for (int i = 0; i < PER_ITEM; i++)
            totals[i] = FN(add)(totals[i], sums[i]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    /* By way of local memory, so that neighbouring items write neighbouring addresses. */
#pragma unroll
    for (int i = 0; i < PER_ITEM; i++)
        samples[own + i] = totals[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out += row * plan.outputs + start;
#pragma unroll
    for (int i = 0; i < PER_ITEM; i++)
        if (i * GROUP + item < width)
            out[i * GROUP + item] = samples[i * GROUP + item];
}
