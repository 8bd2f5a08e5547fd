/* The CPU's shape of a scatter, which the host shares. It needs no atomics, as each worker has
 * either a range of the places, or a chunk of the elements and a row of totals for it. Values meet
 * in their own order, as in NumPy, and then the chunks do.
 *
 * Needs HAS_EDGES, and `read_block`, which gives the places of up to BLOCK elements. */

#define CACHED_BYTES (2 << 20) /* of a target that stays near a core */
#define AHEAD 24               /* the elements by which a larger one is prefetched */
#if defined(__x86_64__) || defined(__aarch64__)
#define PREFETCH(address) __builtin_prefetch((const void *)(size_t)(address), 0, 2)
#else
#define PREFETCH(address) (void)0
#endif

/* What a row of totals starts from. Adding 0 would turn -0 into 0. */
#define NOTHING (IS_REAL ? -(NUMBER)0 : 0)

INLINE NUMBER OF(join)(int mode, NUMBER a, NUMBER b) {
    return mode == SCATTER_ADD ? a + b : a > b ? a : b;
}

/* Take a number to its place: in the totals, or else in the target. */
INLINE void OF(take)(int mode, bool to_totals, global WORD *target, global NUMBER *totals,
                     long pitch, ulong place, NUMBER number, ranking order) {
    if (to_totals)
        totals[place] = OF(join)(mode, totals[place], number);
    else
        target[place * pitch] = OF(settled)(mode, target[place * pitch], number, order);
}

/* Take the elements from `first` up to `end` whose places are among the `width` from `low` on. With
 * no `values`, each counts as 1. */
INLINE void OF(walk)(int mode, bool to_totals, global WORD *target, global NUMBER *totals,
                     const global void *keys, const global void *edges, const global WORD *values,
                     const scatter_plan *plan, long first, long end, long low, ulong width) {
    const ranking order = plan->order;
    const strided vector = plan->keys;
    const long pitch = plan->pitch, stride = plan->values_stride, start = plan->start - low;
    const long offset = plan->values_offset;
    target += low * pitch + plan->part;
    const bool is_far = !to_totals && plan->places * pitch * sizeof(WORD) > CACHED_BYTES;

    /* The commonest keys need no block, so reading them overlaps with the rest. */
    if (!HAS_EDGES && !is_far && width == plan->places && vector.size == 8) {
        const global long *key = (const global long *)keys + vector.offset + first * vector.stride;
        for (long i = first; i < end; i++, key += vector.stride) {
            NUMBER number = values ? OF(number)(mode, values[offset + i * stride], order) : 1;
            if ((ulong)*key + start < width)
                OF(take)(mode, to_totals, target, totals, pitch, (ulong)*key + start, number,
                         order);
        }
        return;
    }

    for (; first < end; first += BLOCK) {
        long places[BLOCK];
        int chosen[BLOCK], kept = 0, count = min(end - first, (long)BLOCK);
        read_block(keys, edges, plan, first, count, places);
        /* No branch could foretell which places are this worker's. */
        for (int i = 0; i < count; i++) {
            chosen[kept] = i;
            kept += (ulong)places[i] + start < width;
        }
        for (int i = 0; is_far && i < min(kept, AHEAD); i++)
            PREFETCH(target + (places[chosen[i]] + start) * pitch);
        for (int i = 0; i < kept; i++) {
            if (is_far && i + AHEAD < kept)
                PREFETCH(target + (places[chosen[i + AHEAD]] + start) * pitch);
            long at = offset + (first + chosen[i]) * stride;
            NUMBER number = values ? OF(number)(mode, values[at], order) : 1;
            OF(take)(mode, to_totals, target, totals, pitch, (ulong)places[chosen[i]] + start,
                     number, order);
        }
    }
}

/* The share of one of `workers`, in the step that the plan names. */
INLINE void OF(work)(int mode, global WORD *target, global NUMBER *rows, const global void *keys,
                     const global void *edges, const global WORD *values, const scatter_plan *plan,
                     long worker, long workers) {
    long low = plan->places * worker / workers, high = plan->places * (worker + 1) / workers;
    if (plan->step == CPU_CLEAR) {
        for (long i = low * plan->pitch; i < high * plan->pitch; i++)
            target[i] = 0;
    } else if (plan->step == CPU_IN_PLACE || mode == SCATTER_LAST) {
        OF(walk)(mode, false, target, 0, keys, edges, values, plan, 0, plan->keys.count, low,
                 high - low);
    } else if (plan->step == CPU_GATHER) {
        for (long chunk = worker; chunk < plan->chunks; chunk += workers) {
            global NUMBER *totals = rows + chunk * plan->row;
            for (long place = 0; place < plan->places; place++)
                totals[place] = NOTHING;
            long first = chunk * plan->chunk, end = min(first + plan->chunk, plan->keys.count);
            OF(walk)(mode, true, target, totals, keys, edges, values, plan, first, end, 0,
                     plan->places);
        }
    } else {
        for (long chunk = 1; chunk < plan->chunks; chunk++)
            for (long place = low; place < high; place++)
                rows[place] = OF(join)(mode, rows[place], rows[chunk * plan->row + place]);
        /* Places that nothing came to may hold any bytes, which must stay as they are. */
        for (long place = low; place < high; place++) {
            global WORD *element = target + place * plan->pitch + plan->part;
            if (BITS_OF(rows[place]) != BITS_OF(NOTHING))
                *element = OF(settled)(mode, *element, rows[place], plan->order);
        }
    }
}
