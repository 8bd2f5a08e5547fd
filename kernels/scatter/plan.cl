/* What a scatter's kernels are told; the host shares this file. Needs search/plan.cl and
 * select/ranking.cl. */

/* What becomes of the values that meet in one place. */
#define SCATTER_LAST 0
#define SCATTER_ADD 1
#define SCATTER_EXTREME 2 /* the one that ranks highest stays */

/* The uses of the CPU's kernel. */
enum { CPU_CLEAR, CPU_IN_PLACE, CPU_GATHER, CPU_SETTLE };

/* Element `i` goes to the place `keys[i] + start`, or to the bin of that sample between some edges.
 * Places from 0 up to `places` exist, and lie `pitch` words apart from the word `part` on. */
typedef struct {
    strided keys;
    long start, edges_offset, places, pitch, part;
    long values_offset, values_stride;
    ranking order;

    /* A CPU's: each chunk of the elements has a row of totals. */
    long chunk, chunks, row;

    /* A GPU's: the bins are the places, or if `table_size` is not 0 the elements that lead a place.
     * The others say where each array begins in the scratch buffer, in 32-bit words. */
    long bins, table_size;
    long limbs, wraps, tops, table, leaders;
    long first_bin, window; /* the bins that one pass of a sum adds to */

    long step; /* which use of a kernel this is */
} scatter_plan;
