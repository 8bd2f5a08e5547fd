/* Elementwise operations with NumPy's broadcasting and promotion. */
#pragma once

#include "base/op.h"
#include "fusion/custom.h"
#include "tensor/tensor.h"

/* Record `op` on as many inputs as it takes. `device` serves only if no input is a tensor. */
ct_status ct_tensor_apply(ct_op op, const ct_input *inputs, ct_device *device, ct_tensor *out);

/* The same, written into `target`: an in-place operator, or `out=`. */
ct_status ct_tensor_apply_into(ct_op op, const ct_input *inputs, const ct_tensor *target);

/* A user's function, in the inputs' common dtype, which must be an integer or a real one. */
ct_status ct_tensor_apply_custom(const ct_custom *custom, const ct_input *inputs, ct_device *device,
                                 ct_tensor *out);
