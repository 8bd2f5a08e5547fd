/* What the kernel of a rank filter is told; the host shares this file. */

/* Output `i` is the key that has `rank` among the `count` at `keys[i + offsets[j]]`. */
typedef struct {
    long keys_offset, offsets_offset;
    long count, rank, outputs;
    long span, spans; /* the outputs that a group takes, and the groups; the last takes the rest */
    long bits;        /* of a key, which is 0 above them */
} rank_plan;
