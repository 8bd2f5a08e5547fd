/* The GPU's shape of a selection: a radix select, from the highest byte of the key down. Each pass
 * counts the next digit of the keys that have all the digits chosen so far. A partition then counts
 * each chunk's elements on either side of the pivot, and moves them.
 *
 * The host defines WORD, an unsigned integer as wide as the dtype. Rows are shorter than 2^31. */

#define LANES 1
#define OF(name) name##_word
#include "math/lanes.cl"
#include "select/ranking.cl"
#include "select/plan.cl"
#include "select/keys.cl"

#define GROUP 256 /* which is also the number of digits */
#define GROUP_KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
enum { PASSES = sizeof(WORD), TEAM = 16, PER_ITEM = 7, TILE = GROUP * PER_ITEM };

typedef struct {
    uint items[GROUP], teams[GROUP / TEAM];
} Sums;

/* The sum of `own` over the items before this one, and over all. Needs a barrier before its next
 * use. */
INLINE uint sum_before(local Sums *sums, int item, uint own, uint *total) {
    uint before = 0;
    sums->items[item] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int i = 0; i < TEAM; i++)
        before += i < item % TEAM ? sums->items[(item & -TEAM) + i] : 0;
    if (item % TEAM == TEAM - 1)
        sums->teams[item / TEAM] = before + own;
    barrier(CLK_LOCAL_MEM_FENCE);
    *total = 0;
#pragma unroll
    for (int i = 0; i < GROUP / TEAM; i++) {
        before += i == item / TEAM ? *total : 0;
        *total += sums->teams[i];
    }
    return before;
}

/* One group's part of a row. */
typedef struct {
    uint row, part, first, count;
} Chunk;

INLINE Chunk chunk_of(uint index, const select_plan *plan) {
    uint row = index / (uint)plan->chunks, part = index - row * (uint)plan->chunks;
    uint first = part * (uint)plan->chunk;
    return (Chunk){row, part, first, min(plan->chunk, plan->length - first)};
}

/* The elements of a tile, or the part of one that is `left`. Neighbouring items read neighbours. */
INLINE void load_tile(const global WORD *tile, uint left, int item, WORD *elements) {
#pragma unroll
    for (int j = 0; j < PER_ITEM; j++)
        elements[j] = tile[min((uint)(j * GROUP + item), left - 1)];
}

/* Of the keys that have the bits of `prefix` above `shift` + 8, count the digits at `shift`. */
INLINE void count_digits(const global WORD *chunk, uint count, ranking order, WORD prefix,
                         int shift, int item, local uint *counts) {
    for (uint first = 0; first < count; first += TILE) {
        WORD elements[PER_ITEM];
        load_tile(chunk + first, count - first, item, elements);
#pragma unroll
        for (int j = 0; j < PER_ITEM; j++) {
            WORD digit = (WORD)(OF(key)(elements[j], order) ^ prefix) >> shift;
            if (digit < GROUP && j * GROUP + item < count - first)
                atomic_inc(counts + digit);
        }
    }
}

GROUP_KERNEL select_clear(global uint *histograms) { histograms[get_global_id(0)] = 0; }

/* A group takes one rank in one chunk. If that is the whole row it makes every pass. If not, it
 * goes over the choices of the earlier passes again, and adds its counts to those of `plan.pass`;
 * and a last launch only makes the choices. The ranks of a chunk run side by side, and share its
 * reads. */
GROUP_KERNEL select_pass(const global WORD *restrict input, const global long *restrict ranks,
                         global uint *histograms, global WORD *restrict out, select_plan plan) {
    local uint counts[GROUP], chosen[2];
    local Sums sums;
    int item = get_local_id(0);
    uint index = (uint)get_group_id(0) / (uint)plan.count;
    uint which = get_group_id(0) - index * plan.count;
    Chunk chunk = chunk_of(plan.pass < PASSES ? index : index * plan.chunks, &plan);
    long task = chunk.row * plan.count + which;
    uint rank = ranks ? ranks[plan.ranks_offset + chunk.row * plan.ranks_stride + which] : plan.kth;
    input += plan.offset + chunk.row * plan.length + chunk.first;
    histograms += task * PASSES * GROUP + item;

    WORD prefix = 0;
    for (int pass = 0; pass < min(plan.pass + 1, (long)PASSES); pass++) {
        int shift = 8 * (PASSES - 1 - pass);
        bool counts_now = plan.chunks == 1 || pass == plan.pass;
        counts[item] = counts_now ? 0 : histograms[pass * GROUP];
        barrier(CLK_LOCAL_MEM_FENCE);
        count_digits(input, counts_now ? chunk.count : 0, plan.order, prefix, shift, item, counts);
        barrier(CLK_LOCAL_MEM_FENCE);
        uint own = counts[item], total;
        if (pass == plan.pass && own)
            atomic_add(histograms + pass * GROUP, own);
        uint before = sum_before(&sums, item, own, &total);
        if (rank >= before && rank - before < own) {
            chosen[0] = item;
            chosen[1] = before;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        prefix |= (WORD)chosen[0] << shift;
        rank -= chosen[1];
    }
    if (plan.pass == PASSES && item == 0)
        out[task] = OF(from_key)(prefix, plan.order);
}

/* How many elements of each chunk are below its row's pivot, and how many equal it. */
GROUP_KERNEL partition_count(const global WORD *restrict input, const global WORD *restrict pivots,
                             global uint2 *restrict counts, select_plan plan) {
    local uint totals[2];
    int item = get_local_id(0);
    Chunk chunk = chunk_of(get_group_id(0), &plan);
    WORD pivot = OF(key)(pivots[chunk.row], plan.order);
    input += plan.offset + chunk.row * plan.length + chunk.first;
    if (item < 2)
        totals[item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint lower = 0, equal = 0;
    for (uint first = 0; first < chunk.count; first += TILE) {
        WORD elements[PER_ITEM];
        load_tile(input + first, chunk.count - first, item, elements);
#pragma unroll
        for (int j = 0; j < PER_ITEM; j++) {
            WORD key = OF(key)(elements[j], plan.order);
            lower += j * GROUP + item < chunk.count - first && key < pivot;
            equal += j * GROUP + item < chunk.count - first && key == pivot;
        }
    }
    atomic_add(totals, lower);
    atomic_add(totals + 1, equal);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0)
        counts[get_group_id(0)] = (uint2)(totals[0], totals[1]);
}

/* A tile is put in order in local memory, so that neighbouring items write neighbouring addresses.
 * Either `out` or `indices` may be missing. */
GROUP_KERNEL partition_move(const global WORD *restrict input, const global WORD *restrict pivots,
                            const global uint2 *restrict counts, global WORD *restrict out,
                            global long *restrict indices, select_plan plan) {
    local WORD tile[TILE];
    local ushort sources[TILE];
    local uint totals[4];
    local Sums sums;
    int item = get_local_id(0);
    Chunk chunk = chunk_of(get_group_id(0), &plan);
    WORD pivot = OF(key)(pivots[chunk.row], plan.order);
    long start = chunk.row * plan.length;
    input += plan.offset + start + chunk.first;

    if (item < 4)
        totals[item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint part = item; part < plan.chunks; part += GROUP) {
        uint2 count = counts[chunk.row * plan.chunks + part];
        atomic_add(totals + 2 * (part >= chunk.part), count.x);
        atomic_add(totals + 2 * (part >= chunk.part) + 1, count.y);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    /* Where this chunk's next lower, equal and higher elements go. */
    uint lower = totals[0], equal = totals[0] + totals[2] + totals[1];
    uint higher = totals[2] + totals[3] + chunk.first;

    for (uint first = 0; first < chunk.count; first += TILE) {
        uint count = min(chunk.count - first, (uint)TILE);
        WORD elements[PER_ITEM];
        load_tile(input + first, count, item, elements);
#pragma unroll
        for (int j = 0; j < PER_ITEM; j++)
            tile[j * GROUP + item] = elements[j];
        barrier(CLK_LOCAL_MEM_FENCE);

        /* Lower elements are counted in the low half of a word, and equal ones in the high half. */
        uint marks[PER_ITEM], own = 0, total;
#pragma unroll
        for (int j = 0; j < PER_ITEM; j++) {
            WORD key = OF(key)(tile[item * PER_ITEM + j], plan.order);
            own += marks[j] = item * PER_ITEM + j >= count || key > pivot ? 0
                              : key < pivot                               ? 1
                                                                          : 1 << 16;
        }
        uint before = sum_before(&sums, item, own, &total);
        uint lowers = total & 0xFFFF, not_higher = lowers + (total >> 16);
#pragma unroll
        for (int j = 0; j < PER_ITEM; j++) {
            uint slot = item * PER_ITEM + j, low = before & 0xFFFF, same = before >> 16;
            sources[marks[j] == 1 ? low
                    : marks[j]    ? lowers + same
                                  : not_higher + slot - low - same] = slot;
            before += marks[j];
        }
        barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll
        for (int j = 0; j < PER_ITEM; j++) {
            uint i = j * GROUP + item;
            uint to = i + (i < lowers       ? lower
                           : i < not_higher ? equal - lowers
                                            : higher - not_higher);
            if (i < count && out)
                out[start + to] = tile[sources[i]];
            if (i < count && indices)
                indices[start + to] = chunk.first + first + sources[i];
        }
        lower += lowers;
        equal += not_higher - lowers;
        higher += count - not_higher;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
