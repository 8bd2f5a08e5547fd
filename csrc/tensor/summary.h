/* Checking indices and counting a mask wait for the device, so the outcome is kept for their next
 * use. Only a whole storage is summarised, and its bounds then hold for every view. */
#pragma once

#include "tensor/tensor.h"

/* Borrow what is known of the storage in the tensor's dtype, until the next unlock; or NULL. */
const ct_summary *ct_tensor_summary(const ct_tensor *tensor);

/* Keep `summary`, if the tensor is whole and there is memory. */
void ct_tensor_summarize(const ct_tensor *tensor, ct_summary summary);

/* A tensor of integers, and the limits that they should be within, inclusive. */
typedef struct {
    const ct_tensor *integers;
    int64_t lowest, highest;
} ct_limits;

/* Whether all are within their limits, which this narrows where it can. Takes at most one wait. */
ct_status ct_tensor_check_limits(ct_limits *limits, int count, bool *within);
