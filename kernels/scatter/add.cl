/* The kernel of gpu.cl that adds. Each limb of a bin is a bin of its own to the cache, and has an
 * item of its own, so that the two atomics of a double reach memory as one request.
 *
 * Where there are only 32-bit atomics, as in local memory, each tells what it must carry. */

#define IS_LONG (IS_REAL || SIZE == 8)
#if IS_LONG
typedef long Limb;
#else
typedef uint Limb;
#endif
enum { SLOT_WORDS = 1 + IS_LONG + IS_REAL }; /* a limb's halves, and its wraps */

/* What the high half must gain from `digit`, once the low half has gained it on top of `old`. */
INLINE long carried(uint old, long digit) { return (digit >> 32) + (old + (uint)digit < old); }

/* By how many times 2^32 the high half wraps in that. */
INLINE int wrap_of_half(int old, long gain) { return (old + gain - (int)(old + gain)) >> 32; }

INLINE void add_locally(local uint *slot, uint slots, Limb digit) {
    long gain = carried(atomic_add(slot, (uint)digit), digit);
    if (IS_LONG && gain) {
        int wrap = wrap_of_half(atomic_add(slot + slots, (uint)gain), gain);
        if (IS_REAL && wrap)
            atomic_add(slot + 2 * slots, wrap);
    }
}

/* Returns what `count_wraps` needs, so that a batch's atomics can all be in flight before that. */
INLINE long add_globally(global Limb *limb, Limb digit) {
#if !IS_LONG
    return atomic_add(limb, digit);
#elif LONG_ATOMICS
    return atom_add(limb, digit);
#else
    long gain = carried(atomic_add((global uint *)limb, (uint)digit), digit);
    return gain ? wrap_of_half(atomic_add((global uint *)limb + 1, (uint)gain), gain) : 0;
#endif
}

/* Count `wrap`, and the one that `digit` made if any. An `answer` of 0 shows none. */
INLINE void count_wraps(global uint *wraps, long answer, Limb digit, int wrap) {
#if IS_REAL
    wrap += LONG_ATOMICS ? wrap_of(answer, digit) : answer;
    if (wrap)
        atomic_add(wraps, wrap);
#endif
}

/* Takes the elements of the plan's window. With no scratch buffer, the target's elements are the
 * limbs. */
GROUP_KERNEL scatter_add(PARAMETERS) {
    enum { STEP = GROUP / LIMBS };
    local uint memory[CACHE_WORDS];
    global Limb *limbs = scratch ? (global Limb *)(scratch + plan.limbs) : (global Limb *)target;
    global uint *wraps = scratch + plan.wraps;
    Cache cache = open_cache(memory, plan.bins * LIMBS, SLOT_WORDS);
    S density = density_of(edges, &plan);
    uint limb = get_local_id(0) % LIMBS, count = plan.keys.count;
#if IS_REAL
    uint common = common_top(scratch);
#endif
    for (uint tile = get_group_id(0); tile * BATCH * STEP < count; tile += get_num_groups(0)) {
        uint first = tile * BATCH * STEP + get_local_id(0) / LIMBS, bins[BATCH];
        NUMBER numbers[BATCH];
        Limb digits[BATCH];
#pragma unroll
        for (int j = 0; j < BATCH; j++)
            numbers[j] = number_at(values, &plan, first + j * STEP);
        read_bins(scratch, keys, edges, density, &plan, first, STEP, bins);
#pragma unroll
        for (int j = 0; j < BATCH; j++) {
            bins[j] = bins[j] - (uint)plan.first_bin < (uint)plan.window ? bins[j] : NO_BIN;
#if IS_REAL
            uint top = common || bins[j] == NO_BIN ? common : scratch[plan.tops + bins[j]];
            digits[j] = OF(digit)(numbers[j], top, limb);
#else
            digits[j] = numbers[j];
#endif
        }
        long answers[BATCH];
#pragma unroll
        for (int j = 0; j < BATCH; j++) {
            answers[j] = 0;
            if (bins[j] == NO_BIN || !digits[j])
                continue;
            uint index = bins[j] * LIMBS + limb, slot = slot_of(&cache, index);
            if (slot != NO_SLOT)
                add_locally(memory + slot, cache.slots, digits[j]);
            else
                answers[j] = add_globally(limbs + index, digits[j]);
        }
#pragma unroll
        for (int j = 0; j < BATCH; j++)
            count_wraps(wraps + (bins[j] * LIMBS + limb), answers[j], digits[j], 0);
    }

    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_local_id(0); i < cache.slots >> cache.copy_bits; i += GROUP) {
        Limb sum = 0;
        int wrap = 0;
        for (uint copy = 0; copy < 1 << cache.copy_bits; copy++) {
            local uint *slot = memory + (i << cache.copy_bits | copy);
            ulong own = upsample(IS_LONG ? slot[cache.slots] : 0, *slot);
#if IS_REAL
            wrap += slot[2 * cache.slots];
            add_to_limb(&sum, &wrap, own);
#else
            sum += own;
#endif
        }
        uint index = owner_of(&cache, i);
        if (sum || wrap)
            count_wraps(wraps + index, add_globally(limbs + index, sum), sum, wrap);
    }
}
