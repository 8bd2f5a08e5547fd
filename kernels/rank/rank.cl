/* A rank filter on unsigned keys, for LANES neighbouring outputs at a time.
 *
 * Defined by the host: WORD, the type of a key; GROUP; LANES; and COUNT and RANK, which are the
 * plan's if a window fits in registers, and else 0. */

#include "math/lanes.cl"
#include "rank/plan.cl"

typedef VECTOR(WORD) words;

#if LANES == 1
#define LOAD(pointer) (*(pointer))
#define STORE(value, pointer) (*(pointer) = (value))
#else
#define LOAD(pointer) VECTOR(vload)(0, pointer)
#define STORE(value, pointer) VECTOR(vstore)(value, 0, pointer)
#endif

#if COUNT
/* Order the pairs of wires that lie `distance` apart, where the lower's `bit` is as `wanted`. */
INLINE void exchange(words *wires, int bit, int wanted, int distance) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        if (i + distance < COUNT && (i & bit) == wanted) {
            words low = min(wires[i], wires[i + distance]);
            wires[i + distance] = max(wires[i], wires[i + distance]);
            wires[i] = low;
        }
    }
}

/* One round of Batcher's merge exchange (Knuth's algorithm 5.2.2M), for up to 128 wires. */
INLINE void merge(words *wires, int bit) {
    exchange(wires, bit, 0, bit);
#pragma unroll
    for (int shift = 6; shift > 0; shift--)
        if (1 << shift > bit)
            exchange(wires, bit, bit, (1 << shift) - bit);
}

/* The compiler drops the comparisons on which wire RANK does not depend. */
INLINE words ranked(const global WORD *keys, const global long *offsets, rank_plan plan) {
    words wires[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        wires[i] = LOAD(keys + offsets[i]);
    merge(wires, 64);
    merge(wires, 32);
    merge(wires, 16);
    merge(wires, 8);
    merge(wires, 4);
    merge(wires, 2);
    merge(wires, 1);
    return wires[RANK];
}
#else
/* The greatest number that at most `rank` keys lie below, found from its highest bit down. */
INLINE words ranked(const global WORD *keys, const global long *offsets, rank_plan plan) {
    words found = 0;
    for (int bit = (int)plan.bits - 1; bit >= 0; bit--) {
        words trial = found | (WORD)1 << bit, below = 0;
#pragma unroll 8
        for (long i = 0; i < plan.count; i++)
            below = LOAD(keys + offsets[i]) < trial ? below + 1 : below;
        found = below <= (WORD)plan.rank ? trial : found;
    }
    return found;
}
#endif

/* A group has at least LANES outputs, so its last vector can overlap the one before. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
rank(const global WORD *restrict keys, const global long *restrict offsets,
     global WORD *restrict out, rank_plan plan) {
    long group = get_group_id(0);
    long end = group + 1 < plan.spans ? (group + 1) * plan.span : plan.outputs;
    for (long i = group * plan.span + get_local_id(0) * LANES; i < end; i += GROUP * LANES) {
        long at = min(i, end - LANES);
        STORE(ranked(keys + plan.keys_offset + at, offsets + plan.offsets_offset, plan), out + at);
    }
}
