/* What a correlation's kernels are told; the host shares this file. */

enum {
    RUN = 210,           /* the products that are chained from zero, and then added to the total */
    CPU_TILE_BYTES = 256 /* of the outputs that a CPU keeps in registers */
};

/* Output `i` is the sum over `j` of `signal[i + j - before] * taps[j]`, where both exist. The taps
 * are cut into pieces, each of which gives a row of `outputs`. */
typedef struct {
    long signal_offset, length, before;
    long taps_offset, taps_stride, taps;
    long outputs, piece;
    long span, spans; /* the outputs that one group takes, and how many such make a row */
} correlate_plan;
