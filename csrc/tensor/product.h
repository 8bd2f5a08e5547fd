/* Matrix products, with NumPy's rules for vectors and batches. */
#pragma once

#include "compute/matmul.h"
#include "tensor/tensor.h"

/* How float32 products recorded by this thread are computed. */
extern _Thread_local ct_precision ct_matmul_precision;

ct_status ct_tensor_matmul(const ct_tensor *a, const ct_tensor *b, ct_tensor *out);
