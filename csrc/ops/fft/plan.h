/* Planning a transform as passes of kernels/fft/pass.cl. A plan depends on sizes and on the
 * device's limits alone, and makes no call to the driver. */
#pragma once

#include "fusion/attachment.h"
#include "graph/primitive.h"

enum { CT_FFT_MAX_STAGES = 7, CT_FFT_MAX_PASSES = 48 };

/* Lengths stay below this, so that no plan needs more passes, and no table's index overflows. */
#define CT_FFT_MAX_LENGTH ((int64_t)1 << 40)

/* What `fft`, `rfft` and `irfft` of NumPy do to the shape. */
typedef enum { CT_FFT_COMPLEX, CT_FFT_FROM_REAL, CT_FFT_TO_REAL } ct_fft_kind;

/* A transform along the middle axis of an (outer, any length, inner) array. */
typedef struct {
    ct_fft_kind kind;
    int64_t length; /* of the signal, to which the input is padded or cut */
    bool is_inverse;
    double scale;
    const ct_array *input, *output; /* the input has any strides, and the output is row-major */
    const ct_attachment *prologue, *epilogue; /* in place of their buffers, or NULL */
} ct_fft;

/* How the complex signal that a pass transforms lies in its input or its output. */
typedef enum {
    CT_FORM_COMPLEX,
    CT_FORM_REAL,          /* only its real parts */
    CT_FORM_PAIRS,         /* as a real signal of twice the length */
    CT_FORM_HALF_SPECTRUM, /* its first half, as the spectrum of a real signal of odd length */
    CT_FORM_TANGLED,       /* it is half a real signal's spectrum, kept as that of the pairs */
    CT_FORM_UNTANGLED,     /* the reverse */
} ct_fft_form;

typedef struct {
    /* Each signal is cut into `parts` lines of `line_length`, and earlier passes' lines multiply to
     * `done`. The stages transform `length` elements: the same, unless each line is convolved. */
    int line_length, length;
    int64_t parts, done;
    ct_fft_form reads, writes;

    /* Bluestein's steps. A pass that convolves transforms, multiplies by the filter and transforms
     * back. Its radices read the same both ways, and the middle stage serves both transforms. */
    bool chirps_input, convolves, chirps_output;
    int stage_count, radices[CT_FFT_MAX_STAGES];

    /* A group of `group` work-items has `lines` lines, which lie `pitch` apart in its tile. */
    int lines, pitch, group;
    /* Whether neighbouring items take neighbouring lines, in the first stages and in the last. */
    bool first_across, last_across;
    /* Whether lines are so short that they go to and from the tile in the order of memory. */
    bool is_staged;
} ct_fft_pass;

typedef struct {
    ct_dtype dtype;        /* complex */
    int64_t signal_length; /* of the complex signal: half of a real one's, if that is even */
    int64_t padded_length; /* of its convolution, if that takes several passes; else the same */
    int pass_count;
    ct_fft_pass passes[CT_FFT_MAX_PASSES];
} ct_fft_plan;

void ct_fft_plan_make(const ct_device_info *info, const ct_fft *fft, ct_fft_plan *plan);

/* Of the chirp that a pass multiplies by: one line's, or the signal's. */
static inline int64_t ct_fft_chirp_length(const ct_fft_plan *plan, const ct_fft_pass *pass) {
    return pass->line_length < pass->length ? pass->line_length : plan->signal_length;
}
