/* Launching one pass. */
#pragma once

#include "ops/fft/plan.h"

/* In the order of the kernel's parameters. */
enum { CT_STAGE_TWIDDLES, CT_PART_TWIDDLES, CT_REAL_TWIDDLES, CT_CHIRP, CT_FILTER, CT_FFT_TABLES };

/* All pointers are borrowed. */
typedef struct {
    const ct_fft_plan *plan;
    ct_fft_pass pass;
    const ct_array *input, *output;
    const ct_attachment *prologue, *epilogue; /* in place of their buffers, or NULL */
    int64_t input_length;                     /* the elements of each signal that are read */
    bool pads;                                /* zeros follow them */
    double input_sign;                        /* of the imaginary parts that are read */
    double scale[2];                          /* of the real and imaginary parts that are written */

    ct_buffer *tables[CT_FFT_TABLES]; /* NULL if the pass does not read it */
    int32_t shifts[2];                /* of the twiddles of parts, and of real signals */
} ct_fft_job;

/* Queue the pass, with smaller groups if its kernel needs those. Unlocks. */
ct_status ct_fft_launch(ct_device *device, ct_fft_job *job);
