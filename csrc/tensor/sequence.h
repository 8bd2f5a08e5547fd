/* Operations that depend on the order along an axis: scans and sorts. Both run at the call. */
#pragma once

#include "base/op.h"
#include "tensor/tensor.h"

/* The running add, multiply, maximum or minimum along `axis`, as `dtype`. */
ct_status ct_tensor_scan(ct_op op, const ct_tensor *tensor, int64_t axis, ct_dtype dtype,
                         ct_tensor *out);

/* A stable sort along `axis`, with int64 indices. Either output may be NULL. */
ct_status ct_tensor_sort(const ct_tensor *tensor, int64_t axis, bool descending, ct_tensor *values,
                         ct_tensor *indices);
