/* Scans and sorts of row-major tensors, off the tape: the step from tensors to compute/. */
#pragma once

#include "ops/scan/device.h"
#include "ops/sort/device.h"
#include "tensor/tensor.h"

/* `scan` has its op, dtype and sizes. `segments` may be NULL, or else starts its storage. */
ct_status ct_tensor_run_scan(ct_scan scan, const ct_tensor *input, const ct_tensor *segments,
                             ct_tensor *out);

/* Sort along the last axis; `sort` has its direction and any `key_bits`. Outputs may be NULL. */
ct_status ct_tensor_run_sort(ct_sort sort, const ct_tensor *input, ct_tensor *values,
                             ct_tensor *indices);
