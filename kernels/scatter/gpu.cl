/* The GPU's shape of a scatter. Values meet in bins by integer atomics alone, which give the same
 * result in any order, and `scatter_settle` then takes each bin to its place in the target.
 *
 *   the last value    `scatter_raise` finds the highest position
 *   the extreme       it finds the highest key; for 64 bits the high half, and then the low one
 *   sums of integers  `scatter_add`, straight to the target if atomics are as wide as its elements
 *   sums of floats    it adds the digits of fixed.cl, on the scale that `scatter_raise` found for
 *                     each bin. If `scatter_survey` finds that one scale is exact for all values,
 *                     that is used instead, which gives the same sums in half the time.
 *
 * A target that is much larger than the elements gets no bin for each place: `scatter_lead` picks
 * one element to stand for each. The host also defines GROUP, CACHE_WORDS and LONG_ATOMICS, and
 * gives at most 2^29 elements at a time. */

#if LONG_ATOMICS
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif

#define STREAM (SIZE == 8) /* narrower bins gain nothing from it */
#include "scatter/common.cl"
#include "scatter/cache.cl"
#if IS_REAL
#include "scatter/fixed.cl"
#else
#define LIMBS 1
#endif

#define GROUP_KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define PARAMETERS                                                                         \
    global WORD *target, global uint *scratch, const global void *restrict keys,           \
        const global T *restrict edges, const global WORD *restrict values, scatter_plan plan
#define FOR_EACH(index, count) \
    for (uint index = get_global_id(0); index < (uint)(count); index += get_global_size(0))

/* The first words of the scratch buffer: the greatest height of any value, and the greatest depth
 * below NOT_FINITE of any but zero. */
enum { HIGHEST, DEEPEST };

INLINE NUMBER number_at(const global WORD *values, const scatter_plan *plan, uint index) {
    if (!values)
        return 1;
    index = min(index, (uint)plan->keys.count - 1);
    long at = plan->values_offset + index * plan->values_stride;
    WORD bits = SIZE == 8   ? stream_ulong(values, at)
                : SIZE == 4 ? stream_uint(values, at)
                            : values[at];
    return OF(number)(MODE, bits, plan->order);
}

INLINE ulong place_at(const global void *keys, const global T *edges, const scatter_plan *plan,
                      uint index) {
    long places[BATCH];
    read_places(keys, edges, density_of(edges, plan), plan, index, 0, places);
    return (ulong)places[0] + plan->start;
}

/* Those of BATCH elements, `step` apart; NO_BIN for one that goes nowhere, or is past the end. */
INLINE void read_bins(const global uint *scratch, const global void *keys, const global T *edges,
                      S density, const scatter_plan *plan, uint first, uint step, uint *bins) {
    uint count = plan->keys.count;
    if (plan->table_size) {
#pragma unroll
        for (int j = 0; j < BATCH; j++)
            bins[j] = first + j * step < count ? scratch[plan->leaders + first + j * step] : NO_BIN;
        return;
    }
    long places[BATCH];
    read_places(keys, edges, density, plan, first, step, places);
#pragma unroll
    for (int j = 0; j < BATCH; j++) {
        ulong place = (ulong)places[j] + plan->start;
        bins[j] = first + j * step < count && place < plan->places ? place : NO_BIN;
    }
}

/* The target's element for `bin`; NULL if it stands for none. */
INLINE global WORD *element_of(global WORD *target, const global uint *scratch,
                               const global void *keys, const global T *edges,
                               const scatter_plan *plan, uint bin) {
    if (plan->table_size && scratch[plan->leaders + bin] != bin)
        return 0;
    return target + (plan->table_size ? place_at(keys, edges, plan, bin) : bin) * plan->pitch +
           plan->part;
}

/* The `plan.bins` first words of `scratch`. */
GROUP_KERNEL scatter_clear(PARAMETERS) {
    for (long i = get_global_id(0); i < plan.bins; i += get_global_size(0))
        scratch[i] = 0;
}

/* The first element to enter its place in a hash table leads it. Which one that is may differ from
 * run to run, and changes no result. Neighbouring places get neighbouring entries. */
GROUP_KERNEL scatter_lead(PARAMETERS) {
    FOR_EACH(index, plan.keys.count) {
        ulong place = place_at(keys, edges, &plan, index);
        uint entry = (uint)((place >> 5) * 0x9e3779b97f4a7c15UL >> 32) + (uint)place;
        uint leader = NO_BIN;
        for (; place < plan.places && leader == NO_BIN; entry += 33) {
            global uint *held = scratch + plan.table + (entry & (plan.table_size - 1));
            uint other = PEEK(global, held);
            other = other ? other : atomic_cmpxchg(held, 0, index + 1);
            if (!other)
                leader = index;
            else if (place_at(keys, edges, &plan, other - 1) == place)
                leader = other - 1;
        }
        scratch[plan.leaders + index] = leader;
    }
}

#if IS_REAL
GROUP_KERNEL scatter_survey(PARAMETERS) {
    local uint found[2];
    if (get_local_id(0) < 2)
        found[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint highest = 0, deepest = 0, count = plan.values_stride ? plan.keys.count : 1;
    for (uint tile = get_group_id(0); tile * BATCH * GROUP < count; tile += get_num_groups(0)) {
#pragma unroll
        for (int j = 0; j < BATCH; j++) {
            NUMBER x = number_at(values, &plan, (tile * BATCH + j) * GROUP + get_local_id(0));
            highest = max(highest, OF(height)(x));
            deepest = max(deepest, BITS_OF(x) & ~SIGN_BIT ? NOT_FINITE - OF(height)(x) : 0);
        }
    }
    /* A sum of 0 changes -0, where no values at all do not. Only the bins' own tops tell which. */
    FOR_EACH(bin, plan.bins) {
        global WORD *element = element_of(target, scratch, keys, edges, &plan, bin);
        if (element && *element == (WORD)1 << (8 * SIZE - 1))
            highest = NOT_FINITE;
    }
    atomic_max(found + HIGHEST, highest);
    atomic_max(found + DEEPEST, deepest);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) < 2)
        atomic_max(scratch + get_local_id(0), found[get_local_id(0)]);
}

/* The top that serves every bin; 0 if each needs its own. */
INLINE uint common_top(const global uint *scratch) {
    int highest = scratch[HIGHEST], lowest = NOT_FINITE - scratch[DEEPEST];
    return highest < NOT_FINITE && highest - lowest <= EXACT_RANGE ? highest : 0;
}
#endif

#if IS_REAL || MODE != SCATTER_ADD
/* What element `index` offers to `bin`. An offer of 0 changes nothing. */
INLINE uint offer(const global uint *scratch, const scatter_plan *plan, uint index, NUMBER x,
                  uint bin) {
#if IS_REAL
    return OF(height)(x);
#elif MODE == SCATTER_LAST
    return index + 1;
#elif SIZE == 8
    return !plan->step ? x >> 32 : x >> 32 == scratch[plan->tops + bin] ? (uint)x : 0;
#else
    return x;
#endif
}

/* Keep the highest offer to each bin, in the tops; or in the wraps, for the low halves of keys. The
 * last elements go first, so that the positions of most others need no atomic. */
GROUP_KERNEL scatter_raise(PARAMETERS) {
    local uint memory[CACHE_WORDS];
    global uint *highest = scratch + (plan.step ? plan.wraps : plan.tops);
    Cache cache = open_cache(memory, plan.bins, 1);
    S density = density_of(edges, &plan);
    int tiles = (plan.keys.count + BATCH * GROUP - 1) / (BATCH * GROUP);
#if IS_REAL
    tiles = common_top(scratch) ? 0 : tiles;
#endif
    for (int tile = tiles - 1 - (int)get_group_id(0); tile >= 0; tile -= get_num_groups(0)) {
        uint first = tile * BATCH * GROUP + get_local_id(0), bins[BATCH];
        NUMBER numbers[BATCH];
#pragma unroll
        for (int j = 0; j < BATCH; j++)
            numbers[j] = MODE == SCATTER_LAST ? 0 : number_at(values, &plan, first + j * GROUP);
        read_bins(scratch, keys, edges, density, &plan, first, GROUP, bins);
#pragma unroll
        for (int j = BATCH - 1; j >= 0; j--) {
            uint own = bins[j] == NO_BIN
                           ? 0
                           : offer(scratch, &plan, first + j * GROUP, numbers[j], bins[j]);
            if (!own)
                continue;
            uint slot = slot_of(&cache, bins[j]);
            if (slot != NO_SLOT && own > PEEK(local, memory + slot))
                atomic_max(memory + slot, own);
            if (slot == NO_SLOT && own > PEEK(global, highest + bins[j]))
                atomic_max(highest + bins[j], own);
        }
    }

    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_local_id(0); i < cache.slots >> cache.copy_bits; i += GROUP) {
        uint own = 0;
        for (uint copy = 0; copy < 1 << cache.copy_bits; copy++)
            own = max(own, memory[i << cache.copy_bits | copy]);
        if (own && own > PEEK(global, highest + owner_of(&cache, i)))
            atomic_max(highest + owner_of(&cache, i), own);
    }
}
#endif

#if MODE == SCATTER_ADD
#include "scatter/add.cl"
#endif

GROUP_KERNEL scatter_settle(PARAMETERS) {
    FOR_EACH(bin, plan.bins) {
#if IS_REAL
        long limbs[LIMBS], any = 0;
        int wraps[LIMBS];
#pragma unroll
        for (int i = 0; i < LIMBS; i++) {
            any |= limbs[i] = ((global long *)(scratch + plan.limbs))[bin * LIMBS + i];
            any |= wraps[i] = scratch[plan.wraps + bin * LIMBS + i];
        }
        uint common = common_top(scratch);
        uint top = !common ? scratch[plan.tops + bin] : any ? common : 0;
        if (!top)
            continue;
        NUMBER total = OF(total)(limbs, wraps, top);
#elif MODE == SCATTER_LAST
        uint top = scratch[plan.tops + bin];
        if (!top)
            continue;
        NUMBER total = number_at(values, &plan, top - 1);
#else
#if MODE == SCATTER_ADD
        NUMBER total = ((global Limb *)(scratch + plan.limbs))[bin];
#elif SIZE == 8
        NUMBER total = upsample(scratch[plan.tops + bin], scratch[plan.wraps + bin]);
#else
        NUMBER total = scratch[plan.tops + bin];
#endif
        if (!total)
            continue;
#endif
        global WORD *element = element_of(target, scratch, keys, edges, &plan, bin);
        *element = OF(settled)(MODE, *element, total, plan.order);
    }
}
