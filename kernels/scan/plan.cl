/* What a scan's kernels are told; the host shares this file. */

enum {
    RUN = 32,
    GROUP = 256,     /* the items that scan a tile */
    TEAM = 16,       /* those of them whose totals are added one by one */
    ITEM_BYTES = 64, /* of elements, for each item */
    CPU_STRIP = 256, /* the lines that a CPU walks side by side */
};

typedef struct {
    long outer, length, inner;
    long chunk, chunks; /* the length of one, and how many make a line */
    long offset;
    int op, reads_bools;
    int are_heads; /* `segments` says where to restart, rather than holding keys */
    int unused;
} scan_plan;
