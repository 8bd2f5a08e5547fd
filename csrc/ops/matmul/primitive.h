/* What the matmul primitive takes: two stacks of matrices, and a precision. */
#pragma once

#include "base/layout.h"

typedef enum { CT_PRECISION_FULL, CT_PRECISION_TF32 } ct_precision;

/* All but the last two axes of `stack`. */
static inline void ct_matmul_batch(const ct_layout *stack, ct_layout *out) {
    assert(stack->ndim >= 2);
    ct_layout_copy(out, stack);
    out->ndim -= 2;
}

/* The stride that walks `stack` through the batch of `result`. False if that takes several. */
bool ct_matmul_batch_stride(const ct_layout *stack, const ct_layout *result, int64_t *stride);
