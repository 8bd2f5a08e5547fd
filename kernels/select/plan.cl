/* What the kernels of a selection are told; the host shares this file. */

/* The passes of select/shared_row.cl. */
enum { SHARED_SIFT, SHARED_FIND, SHARED_COUNT, SHARED_MOVE };

/* Of each row of a row-major (rows, length) array, the elements of `count` ranks. */
typedef struct {
    long rows, length, offset;
    long count, ranks_offset, ranks_stride; /* the stride is between rows */
    long kth;                               /* the one rank, if there are no others */
    long chunk, chunks;                     /* the length of one, and how many make a row */
    ranking order;
    long pass;
} select_plan;
