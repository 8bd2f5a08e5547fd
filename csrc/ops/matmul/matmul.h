/* Matrix products of tensors, with NumPy's rules for vectors and batches. */
#pragma once

#include "tensor/tensor.h"

ct_status ct_tensor_matmul(const ct_tensor *a, const ct_tensor *b, ct_tensor *out);
