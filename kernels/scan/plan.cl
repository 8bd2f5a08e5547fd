/* What a scan's kernels are told; the host shares this file. */

enum { RUN = 32 };

typedef struct {
    long outer, length, inner;
    long chunk, chunks; /* the length of one, and how many make a line */
    long offset;
    int op, reads_bools;
    int are_heads; /* `segments` says where to restart, rather than holding keys */
    int unused;
} scan_plan;
