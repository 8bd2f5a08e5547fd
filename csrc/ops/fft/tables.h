/* The tables of roots of unity that passes read. They are computed on the host in long double, and
 * the latest are kept on their devices. */
#pragma once

#include "ops/fft/plan.h"

typedef enum {
    CT_TABLE_STAGES, /* the twiddles of `columns` transforms of `length`, stage by stage */
    CT_TABLE_PARTS,  /* exp(-2 pi i row column / length), in two levels */
    CT_TABLE_REAL,   /* exp(-pi i row / length) up to row `length`, in two levels */
    CT_TABLE_CHIRP,  /* exp(-pi i k^2 / length) */
    CT_TABLE_TAPS,   /* the conjugate chirp over `columns`, wrapped round that many elements */
    CT_TABLE_FILTER, /* the transform of the taps */
} ct_fft_table_kind;

typedef struct {
    ct_fft_table_kind kind;
    ct_dtype dtype;
    int64_t length, columns;
    int radices[CT_FFT_MAX_STAGES]; /* of CT_TABLE_STAGES */
} ct_fft_table;

/* A table in two levels has 2^shift fine steps, as `look_up` in kernels/fft/access.cl reads it. */
int ct_fft_table_shift(const ct_fft_table *table);

/* Compute a table into a buffer that the caller owns. Unlocks. */
ct_status ct_fft_table_make(ct_device *device, const ct_fft_table *table, ct_buffer **out);
