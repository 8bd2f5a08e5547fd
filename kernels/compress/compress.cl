/* Packing the elements where a mask is true. `count_mask` counts each block, a scan turns those
 * counts into `ends`, and `compress` moves each block's elements. The mask can be read up to the next
 * multiple of 16 bytes.
 *
 * Defined by the host: CPU, for an item that takes whole blocks rather than a group for each. */

#define LANES 1
#include "math/lanes.cl"
#include "compress/blocks.cl"

#define FOR_EACH_BLOCK(block)                                                         \
    for (long blocks = (length + BLOCK - 1) / BLOCK,                                  \
              share = (blocks + get_num_groups(0) - 1) / get_num_groups(0),           \
              block = get_group_id(0) * share, end = min(block + share, blocks);      \
         block < end; block++)

#if CPU
kernel void count_mask(const global uchar *mask,  long length, global long *counts) {
    FOR_EACH_BLOCK(block)
        counts[block] = count_block(mask, block * BLOCK, min((block + 1) * BLOCK, length));
}

kernel void compress(const global uchar *mask,  long length, const global long *ends,
                     const global uchar *values, long values_start, int size, global void *out) {
    FOR_EACH_BLOCK(block)
        pack_block(mask, ends, values + values_start, out, block, size);
}
#else
enum { PER_ITEM = BLOCK / GROUP, TEAM = 16 };

/* A bit for each of this item's elements. */
INLINE uint own_bits(const global uchar *mask, long block, long length) {
    long first = block * BLOCK + get_local_id(0) * PER_ITEM;
    if (first >= length)
        return 0;
    ulong2 words = *(const global ulong2 *)(mask + first);
    uint bits = (true_bytes(words.x) >> 7) * 0x0102040810204080 >> 56 |
                (true_bytes(words.y) >> 7) * 0x0102040810204080 >> 56 << 8;
    return bits & ((1u << min(length - first, (long)PER_ITEM)) - 1);
}

/* The sum of `count` over the items before this one. */
INLINE int count_before(int count, local int *counts, local int *team_counts) {
    int item = get_local_id(0), before = 0;
    counts[item] = count;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = item & -TEAM; i < item; i++)
        before += counts[i];
    if (item % TEAM == TEAM - 1)
        team_counts[item / TEAM] = before + count;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < item / TEAM; i++)
        before += team_counts[i];
    return before;
}

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))

KERNEL void count_mask(const global uchar *mask,  long length, global long *counts) {
    local int item_counts[GROUP], team_counts[GROUP / TEAM];
    FOR_EACH_BLOCK(block) {
        int count = popcount(own_bits(mask, block, length));
        count += count_before(count, item_counts, team_counts);
        if (get_local_id(0) == GROUP - 1)
            counts[block] = count;
    }
}

/* The items list the true places, and then share out that list, so that neighbours write neighbours. */
KERNEL void compress(const global uchar *mask,  long length, const global long *ends,
                     const global uchar *values, long values_start, int size, global void *out) {
    local int item_counts[GROUP], team_counts[GROUP / TEAM];
    local ushort places[BLOCK];
    FOR_EACH_BLOCK(block) {
        long to = block ? ends[block - 1] : 0;
        int count = ends[block] - to, item = get_local_id(0);
        uint bits = own_bits(mask, block, length);
        for (int i = count_before(popcount(bits), item_counts, team_counts); bits; bits &= bits - 1)
            places[i++] = item * PER_ITEM + 31 - clz(bits & -bits);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = item; i < count; i += GROUP)
            move(out, to + i, values + values_start, block * BLOCK + places[i], size);
    }
}
#endif
