/* The ways to scatter to places that may repeat. Private to this folder.
 *
 * `all` is a window on the target's whole storage, and `values` broadcasts to the places' shape,
 * which is not empty. Neither way touches the tape. */
#pragma once

#include "base/op.h"
#include "tensor/tensor.h"

/* Whether `ct_scatter_directly` can combine `count` values by `op`. */
bool ct_scatter_can_combine(const ct_tensor *all, int64_t count, ct_op op);

/* Write to the places `offsets + start`. An `op` of CT_OP_COUNT keeps the last value. */
ct_status ct_scatter_directly(const ct_tensor *all, const ct_tensor *offsets, int64_t start,
                              const ct_tensor *values, ct_op op);

/* By a stable sort of the int64 `places`, find what each is to hold once `op` has combined its
 * values with it. In `distinct` none occurs twice, and `totals` is already computed. */
ct_status ct_scatter_resolve(const ct_tensor *all, const ct_tensor *places, const ct_tensor *values,
                             ct_op op, ct_tensor *distinct, ct_tensor *totals);
