/* Counting and packing a block of a mask, one element after another. The host shares this file. */

enum {
    BLOCK = 4096,
    GROUP = 256,
    POSITIONS = 0, /* as the size of an element: write its position instead */
};

/* The top bit of each byte that is not zero, as other libraries' bools may be any byte. */
INLINE ulong true_bytes(ulong word) {
    return (((word & 0x7f7f7f7f7f7f7f7f) + 0x7f7f7f7f7f7f7f7f) | word) & 0x8080808080808080;
}

INLINE long count_block(const global uchar *mask, long first, long end) {
    long count = 0, i = first;
    for (; i + 8 <= end; i += 8)
        count += (true_bytes(*(const global ulong *)(mask + i)) >> 7) * 0x0101010101010101 >> 56;
    for (; i < end; i++)
        count += mask[i] != 0;
    return count;
}

INLINE void move(global void *out, long to, const global void *values, long from, int size) {
    switch (size) {
    case POSITIONS: ((global long *)out)[to] = from; break;
    case 1: ((global uchar *)out)[to] = ((const global uchar *)values)[from]; break;
    case 2: ((global ushort *)out)[to] = ((const global ushort *)values)[from]; break;
    case 4: ((global uint *)out)[to] = ((const global uint *)values)[from]; break;
    case 8: ((global ulong *)out)[to] = ((const global ulong *)values)[from]; break;
    default:
        ((global ulong *)out)[2 * to] = ((const global ulong *)values)[2 * from];
        ((global ulong *)out)[2 * to + 1] = ((const global ulong *)values)[2 * from + 1];
    }
}

/* Every element is written, and overwritten by the next unless it is true, so nothing branches on
 * one. Eight at a time are taken while at least eight true ones are left. */
INLINE void pack_sized(const global uchar *mask, const global void *values, global void *out,
                       long from, long to, long end, int size) {
    for (; to + 8 <= end; from += 8)
        if (*(const global ulong *)(mask + from))
            for (int i = 0; i < 8; i++) {
                move(out, to, values, from + i, size);
                to += mask[from + i] != 0;
            }
    for (; to < end; from++)
        if (mask[from])
            move(out, to++, values, from, size);
}

INLINE void pack_block(const global uchar *mask, const global long *ends, const global void *values,
                       global void *out, long block, int size) {
    long from = block * BLOCK, to = block ? ends[block - 1] : 0;
    switch (size) {
    case POSITIONS: pack_sized(mask, values, out, from, to, ends[block], POSITIONS); break;
    case 1: pack_sized(mask, values, out, from, to, ends[block], 1); break;
    case 2: pack_sized(mask, values, out, from, to, ends[block], 2); break;
    case 4: pack_sized(mask, values, out, from, to, ends[block], 4); break;
    case 8: pack_sized(mask, values, out, from, to, ends[block], 8); break;
    default: pack_sized(mask, values, out, from, to, ends[block], 16);
    }
}
