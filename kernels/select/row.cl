/* The CPU's shape of a selection, which the host shares. Each round takes two pivots from a sample,
 * close on either side of the rank. It counts the keys below and between them, and keeps the part
 * that has the rank: most often the small one in the middle. */

#include "select/keys.cl"

#ifndef SAMPLE
#define SAMPLE 64
#define FEW 24
#define MARKS 64 /* the elements that one mask stands for */

/* Clang would sooner unroll a short loop, and then leave it scalar. */
#if defined(__clang__) && defined(__x86_64__) && defined(__OPENCL_VERSION__)
#define VECTORISED _Pragma("clang loop unroll(disable) vectorize_width(16)")
#else
#define VECTORISED
#endif

INLINE long first_mark(ulong marks) {
#ifdef __x86_64__
    return __builtin_ctzl(marks);
#else
    return 63 - clz(marks & -marks);
#endif
}

/* A rank's key, and how many keys are below it and equal to it. */
typedef struct {
    ulong key;
    long below, equal;
} found;

/* Where the next elements go that are below, at and above a pivot. */
typedef struct {
    long lower, equal, higher;
} cursors;

INLINE long rank_of(const global long *ranks, const select_plan *plan, long task) {
    long row = task / plan->count;
    return ranks ? ranks[plan->ranks_offset + row * plan->ranks_stride + task % plan->count]
                 : plan->kth;
}
#endif

/* Of a few keys, by counting those below each. */
INLINE found OF(find_among)(const WORD *keys, int count, int rank) {
    WORD best = 0;
    int below = 0, equal = 0;
    for (int i = 0; i < count; i++) {
        int lower = 0;
        for (int j = 0; j < count; j++)
            lower += keys[j] < keys[i];
        bool is_better = lower <= rank & lower >= below;
        best = is_better ? keys[i] : best;
        below = is_better ? lower : below;
    }
    for (int j = 0; j < count; j++)
        equal += keys[j] == best;
    return (found){best, below, equal};
}

INLINE uint OF(is_between)(WORD bits, ranking order, WORD low, WORD high) {
    return (WORD)(OF(key)(bits, order) - low) <= (WORD)(high - low);
}

/* A bit for each of up to MARKS elements whose key is from `low` to `high`. This vectorises, and a
 * loop over the bits then visits only those. */
INLINE ulong OF(mark)(const global WORD *from, long count, ranking order, WORD low, WORD high) {
    ulong marks = 0;
    if (count < MARKS) {
        for (ulong i = 0; i < count; i++)
            marks |= (ulong)OF(is_between)(from[i], order, low, high) << i;
        return marks;
    }
    /* In halves, as a vector holds twice as many of those. */
    uint early = 0, late = 0;
    VECTORISED
    for (uint i = 0; i < MARKS / 2; i++) {
        early |= OF(is_between)(from[i], order, low, high) << i;
        late |= OF(is_between)(from[MARKS / 2 + i], order, low, high) << i;
    }
    return (ulong)late << MARKS / 2 | early;
}

/* Multiples of the golden ratio fall evenly, and in step with no period of the data. */
INLINE void OF(take_sample)(const global WORD *from, long count, ranking order, int size,
                            WORD *keys) {
    for (int i = 0; i < size; i++)
        keys[i] = OF(key)(from[mul_hi((count + i) * 0x9e3779b97f4a7c15UL, (ulong)count)], order);
}

/* One round over `count` elements, which are keys already if `order` changes nothing. It leaves
 * fewer in `kept`, unless `*is_stuck` is set. Returns how many, or 0 with the rest of `*result`. */
INLINE long OF(narrow)(const global WORD *from, long count, ranking order, long rank,
                       bool *is_stuck, global WORD *kept, found *result) {
    WORD sample[SAMPLE];
    int size = count < 256 ? 5 : count < 4096 ? 15 : SAMPLE;
    int margin = *is_stuck ? 0 : count < 256 ? 1 : count < 4096 ? 2 : 5;
    OF(take_sample)(from, count, order, size, sample);
    int middle = (rank - result->below) * size / count;
    WORD low = OF(find_among)(sample, size, middle > margin ? middle - margin : 0).key;
    WORD high = OF(find_among)(sample, size, middle + margin).key;

    int below = 0, above = 0;
    for (long i = 0; i < count; i++) {
        WORD key = OF(key)(from[i], order);
        below += key < low;
        above += key > high;
    }
    *is_stuck = !below && !above;
    if (rank < result->below + below) {
        high = low - 1;
        low = 0;
    } else if (rank >= result->below + count - above) {
        result->below += count - above;
        low = high + 1;
        high = -1;
    } else {
        result->below += below;
        result->key = low;
        result->equal = count - below - above;
        if (low == high)
            return 0;
    }

    long left = 0;
    for (; count > 0; count -= MARKS, from += MARKS)
        for (ulong marks = OF(mark)(from, count, order, low, high); marks; marks &= marks - 1)
            kept[left++] = OF(key)(from[first_mark(marks)], order);
    return left;
}

/* `scratch` has room for the row. */
INLINE found OF(find)(const global WORD *row, long count, ranking order, long rank,
                      global WORD *scratch) {
    const ranking as_keys = {0, -1, 0};
    found result = {0, 0, 0};
    bool is_stuck = false;
    if (count > FEW) {
        count = OF(narrow)(row, count, order, rank, &is_stuck, scratch, &result);
        while (count > FEW)
            count = OF(narrow)(scratch, count, as_keys, rank, &is_stuck, scratch, &result);
        if (!count)
            return result;
        row = scratch;
        order = as_keys;
    }
    WORD keys[FEW];
    for (int i = 0; i < count; i++)
        keys[i] = OF(key)(row[i], order);
    found last = OF(find_among)(keys, count, rank - result.below);
    return (found){last.key, result.below + last.below, last.equal};
}

/* Move the marked elements from `first` on to the places from `to` on. Returns the next place. */
INLINE long OF(move)(const global WORD *row, long first, ulong marks, long to, global WORD *out,
                     global long *indices) {
    long next = to;
    for (ulong left = out ? marks : 0; left; left &= left - 1)
        out[next++] = row[first + first_mark(left)];
    for (ulong left = indices ? marks : 0; left; left &= left - 1)
        indices[to++] = first + first_mark(left);
    return out ? next : to;
}

/* Deal out the elements from `first` up to `end` by how their keys compare with `pivot`. */
INLINE void OF(split)(const global WORD *row, long first, long end, ranking order, WORD pivot,
                      cursors to, global WORD *out, global long *indices) {
    for (; first < end; first += MARKS) {
        ulong level = OF(mark)(row + first, end - first, order, pivot, pivot);
        ulong above = OF(mark)(row + first, end - first, order, pivot, -1) & ~level;
        ulong below = ~(above | level) & ~0UL >> (MARKS - min(end - first, (long)MARKS));
        to.lower = OF(move)(row, first, below, to.lower, out, indices);
        to.equal = OF(move)(row, first, level, to.equal, out, indices);
        to.higher = OF(move)(row, first, above, to.higher, out, indices);
    }
}

/* The share of one of `workers`. With `ranks`, `out` takes their elements. Without them it takes
 * the partitioned rows, and `indices` where their elements were; either may then be missing. */
INLINE void OF(select_rows)(const global WORD *input, const global long *ranks,
                            global WORD *scratch, global WORD *out, global long *indices,
                            const select_plan *plan, long worker, long workers) {
    long tasks = plan->rows * plan->count, length = plan->length;
    for (long task = tasks * worker / workers; task < tasks * (worker + 1) / workers; task++) {
        long start = task / plan->count * length, rank = rank_of(ranks, plan, task);
        const global WORD *elements = input + plan->offset + start;
        found pivot = OF(find)(elements, length, plan->order, rank, scratch + worker * plan->chunk);
        if (ranks)
            out[task] = OF(from_key)(pivot.key, plan->order);
        else
            OF(split)(elements, 0, length, plan->order, pivot.key,
                      (cursors){0, pivot.below, pivot.below + pivot.equal}, out ? out + start : 0,
                      indices ? indices + start : 0);
    }
}
