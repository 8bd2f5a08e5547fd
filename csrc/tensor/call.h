/* Calling a primitive on tensors. */
#pragma once

#include "graph/primitive.h"
#include "tensor/tensor.h"

/* Record a call on `count` >= 1 inputs, with as many attributes as the primitive takes. `results`
 * has room for all that it gives; their number goes in `*result_count` unless that is NULL. */
ct_status ct_tensor_call(const ct_primitive *primitive, const ct_tensor *const *inputs, int count,
                         const int64_t *attributes, ct_tensor *results, int *result_count);
