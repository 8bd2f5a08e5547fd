/* The GPU's shape of the sort. A group orders a tile in local memory before it writes it, so that
 * neighbouring items write neighbouring addresses.
 *
 * The elements stay put meanwhile, and tags are sorted instead: a digit above an element's slot.
 * The host defines PER_ITEM, which is odd so that the items' runs start on different banks. */

#include "sort/keys.cl"

#define GROUP DIGITS
#define GROUP_KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void

#define TAG(digit, slot) ((digit) << 16 | (slot))
#define DIGIT(tag) ((tag) >> 16)
#define SLOT(tag) ((tag)&0xFFFF)

/* Each item counts 16 half-digits in the halves of 8 words. Padding words spread them over banks. */
#define COUNTER(i) ((i) + (i) / 32)
enum { TILE = GROUP * PER_ITEM, WORDS = 8, TEAM = 16 };

typedef struct {
    Element elements[TILE];
    uint tags[TILE];
    uint counters[COUNTER(WORDS * GROUP)];
    uint item_totals[GROUP], team_totals[GROUP / TEAM];
} Tile;

/* Replace each counter, in the order of half-digit and then item, by the sum of those before it. */
INLINE void accumulate_counters(local Tile *tile, int item) {
    local uint *own = tile->counters + COUNTER(item * WORDS);
    uint counts[WORDS], sum = 0, before = 0, total = 0;
#pragma unroll
    for (int i = 0; i < WORDS; i++)
        sum += counts[i] = own[i];
    tile->item_totals[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int i = 0; i < TEAM; i++)
        before += i < item % TEAM ? tile->item_totals[(item & -TEAM) + i] : 0;
    if (item % TEAM == TEAM - 1)
        tile->team_totals[item / TEAM] = before + sum;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int i = 0; i < GROUP / TEAM; i++) {
        before += i == item / TEAM ? total : 0;
        total += tile->team_totals[i];
    }
    /* The high halves come after all of the low ones. */
    before += total << 16;
#pragma unroll
    for (int i = 0; i < WORDS; i++) {
        own[i] = before;
        before += counts[i];
    }
}

/* Sort the tags by digit, stably, four bits at a time. Begins and ends with a barrier. */
INLINE void sort_tags(local Tile *tile, int item) {
    local uint *own = tile->counters + COUNTER(item);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int shift = 16; shift < 24; shift += 4) {
        uint tags[PER_ITEM], earlier[PER_ITEM];
#pragma unroll
        for (int i = 0; i < WORDS; i++)
            own[i * COUNTER(GROUP)] = 0;
#pragma unroll
        for (int j = 0; j < PER_ITEM; j++) {
            tags[j] = tile->tags[item * PER_ITEM + j];
            uint bits = tags[j] >> shift;
            local uint *counter = own + bits % WORDS * COUNTER(GROUP);
            earlier[j] = *counter;
            *counter = earlier[j] + (bits & WORDS ? 1 << 16 : 1);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        accumulate_counters(tile, item);
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int j = 0; j < PER_ITEM; j++) {
            uint bits = tags[j] >> shift, both = earlier[j] + own[bits % WORDS * COUNTER(GROUP)];
            tile->tags[bits & WORDS ? both >> 16 : both & 0xFFFF] = tags[j];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

/* Empty slots get the last digit, so they stay at the end. */
INLINE void load_tile(local Tile *tile, int item, const global Element *input, int count,
                      const Plan *plan) {
    Element elements[PER_ITEM];
#pragma unroll
    for (int j = 0; j < PER_ITEM; j++)
        elements[j] = input[min(j * GROUP + item, count - 1)];
#pragma unroll
    for (int j = 0; j < PER_ITEM; j++) {
        int slot = j * GROUP + item, digit = digit_of(elements[j], plan->pass, plan);
        tile->elements[slot] = elements[j];
        tile->tags[slot] = TAG(slot < count ? digit : DIGITS - 1, slot);
    }
}

GROUP_KERNEL sort_count(const global Element *input, global long *histograms, Plan plan) {
    local uint counts[DIGITS];
    int item = get_local_id(0);
    Chunk chunk = chunk_of(get_group_id(0), &plan);
    counts[item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (long first = chunk.first; first < chunk.end; first += TILE) {
        int count = min(chunk.end - first, (long)TILE);
        Element elements[PER_ITEM];
#pragma unroll
        for (int j = 0; j < PER_ITEM; j++)
            elements[j] = input[plan.offset + first + min(j * GROUP + item, count - 1)];
#pragma unroll
        for (int j = 0; j < PER_ITEM; j++)
            if (j * GROUP + item < count)
                atomic_inc(counts + digit_of(elements[j], plan.pass, &plan));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    histograms[chunk.histogram + item * plan.chunks] = counts[item];
}

/* With no `indices`, the elements are still where they began. */
GROUP_KERNEL sort_move(const global Element *restrict input, const global long *restrict indices,
                       global Element *restrict out, global long *restrict out_indices,
                       const global long *ends, Plan plan) {
    local Tile tile;
    local long next[DIGITS];
    int item = get_local_id(0);
    Chunk chunk = chunk_of(get_group_id(0), &plan);
    next[item] = run_start(ends, chunk, item, &plan);
    for (long first = chunk.first; first < chunk.end; first += TILE) {
        int count = min(chunk.end - first, (long)TILE);
        load_tile(&tile, item, input + plan.offset + first, count, &plan);
        sort_tags(&tile, item);

        /* The run of each digit is at [start, end) in the tile. Its item finds the end. */
        int end = 0;
#pragma unroll
        for (int step = 2048; step; step /= 2)
            if (end + step <= count && DIGIT(tile.tags[end + step - 1]) <= item)
                end += step;
        tile.item_totals[item] = end;
        barrier(CLK_LOCAL_MEM_FENCE);
        next[item] -= item ? tile.item_totals[item - 1] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll
        for (int j = 0; j < PER_ITEM; j++) {
            int i = j * GROUP + item;
            if (i < count) {
                uint tag = tile.tags[i];
                long from = first + SLOT(tag), to = next[DIGIT(tag)] + i;
                out[to] = tile.elements[SLOT(tag)];
                if (out_indices)
                    out_indices[to] = indices ? indices[from] : from - chunk.row_start;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        next[item] += end;
    }
}

/* Every pass of as many whole rows as fit in a tile. The row is the key's highest digits. */
GROUP_KERNEL sort_rows(const global Element *input, global Element *out, global long *out_indices,
                       global Element *scratch, global long *scratch_indices, Plan plan) {
    local Tile tile;
    int item = get_local_id(0), length = plan.length;
    long first_row = get_group_id(0) * (long)(TILE / length), first = first_row * length;
    int rows = min(plan.rows - first_row, (long)(TILE / length)), count = rows * length;
    load_tile(&tile, item, input + plan.offset + first, count, &plan);
    for (int pass = 1; pass <= plan.passes + (rows > 1) + (rows > DIGITS); pass++) {
        sort_tags(&tile, item);
        for (int i = item; i < count; i += GROUP) {
            int slot = SLOT(tile.tags[i]);
            int digit = pass < plan.passes ? digit_of(tile.elements[slot], pass, &plan)
                                           : slot / length >> (pass - plan.passes) * 8 & 255;
            tile.tags[i] = TAG(digit, slot);
        }
    }
    for (int i = item; i < count; i += GROUP) {
        int slot = SLOT(tile.tags[i]);
        out[first + i] = tile.elements[slot];
        if (out_indices)
            out_indices[first + i] = slot % length;
    }
}
