/* The CPU's selection when there are more cores than ranks to find, so that they share a row.
 *
 *   SIFT    every chunk takes the same two pivots, and keeps its keys between them
 *   FIND    one core searches those, or the whole row in the rare case that the rank is not there
 *   COUNT   for a partition, every chunk counts its elements below and at the one that was found
 *   MOVE    and then knows where its own go
 *
 * Each rank has a row of `scratch`, and `tallies` has two for each chunk and then its key. */

enum { LARGE_SAMPLE = 512, LARGE_MARGIN = 34 /* three standard deviations of a rank in that */ };

INLINE void sift(const global WORD *row, const select_plan *plan, long rank, long first, long end,
                 global WORD *kept, global long *tally) {
    const ranking order = plan->order;
    WORD sample[LARGE_SAMPLE];
    OF(take_sample)(row, plan->length, order, LARGE_SAMPLE, sample);
    int lowest = rank * LARGE_SAMPLE / plan->length - LARGE_MARGIN;
    int highest = lowest + 2 * LARGE_MARGIN;
    WORD low = lowest < 0 ? 0 : OF(find_among)(sample, LARGE_SAMPLE, lowest).key;
    WORD high = highest >= LARGE_SAMPLE ? -1 : OF(find_among)(sample, LARGE_SAMPLE, highest).key;
    long not_below = 0, count = 0;
    for (long at = first; at < end; at += MARKS) {
        not_below += popcount(OF(mark)(row + at, end - at, order, low, -1));
        for (ulong marks = OF(mark)(row + at, end - at, order, low, high); marks;
             marks &= marks - 1)
            kept[count++] = OF(key)(row[at + first_mark(marks)], order);
    }
    tally[0] = end - first - not_below;
    tally[1] = count;
}

INLINE WORD find_sifted(const global WORD *row, const select_plan *plan, long rank,
                        global WORD *kept, const global long *tallies) {
    const ranking as_keys = {0, -1, 0};
    long below = 0, count = 0;
    for (long part = 0; part < plan->chunks; part++) {
        below += tallies[2 * part];
        for (long i = 0, own = tallies[2 * part + 1]; i < own; i++)
            kept[count++] = kept[part * plan->chunk + i];
    }
    bool is_kept = rank >= below && rank < below + count;
    return OF(find)(is_kept ? kept : row, is_kept ? count : plan->length,
                    is_kept ? as_keys : plan->order, is_kept ? rank - below : rank, kept).key;
}

kernel void select_shared(const global WORD *restrict input, const global long *restrict ranks,
                          global WORD *restrict scratch, global WORD *restrict out,
                          global long *restrict indices, select_plan plan,
                          global long *restrict tallies) {
    long parts = plan.pass == SHARED_FIND ? 1 : plan.chunks;
    long task = get_group_id(0) / parts, part = get_group_id(0) % parts;
    long start = task / plan.count * plan.length, rank = rank_of(ranks, &plan, task);
    long first = part * plan.chunk, end = min(first + plan.chunk, plan.length);
    const global WORD *row = input + plan.offset + start;
    scratch += task * plan.length;
    tallies += task * (2 * plan.chunks + 1);
    global long *pivot = tallies + 2 * plan.chunks;

    if (plan.pass == SHARED_SIFT) {
        sift(row, &plan, rank, first, end, scratch + first, tallies + 2 * part);
    } else if (plan.pass == SHARED_FIND) {
        *pivot = find_sifted(row, &plan, rank, scratch, tallies);
        if (ranks)
            out[task] = OF(from_key)(*pivot, plan.order);
    } else if (plan.pass == SHARED_COUNT) {
        int below = 0, equal = 0;
        for (long i = first; i < end; i++) {
            below += OF(key)(row[i], plan.order) < (WORD)*pivot;
            equal += OF(key)(row[i], plan.order) == (WORD)*pivot;
        }
        tallies[2 * part] = below;
        tallies[2 * part + 1] = equal;
    } else {
        cursors to = {0, 0, first};
        for (long other = 0; other < plan.chunks; other++) {
            long below = tallies[2 * other], equal = tallies[2 * other + 1];
            to.lower += other < part ? below : 0;
            to.equal += other < part ? below + equal : below;
            to.higher += other < part ? 0 : below + equal;
        }
        OF(split)(row, first, end, plan.order, *pivot, to, out ? out + start : 0,
                  indices ? indices + start : 0);
    }
}
