/* Elementwise operations with NumPy's broadcasting and promotion, casts, and copies. */
#pragma once

#include "base/op.h"
#include "fusion/custom.h"
#include "tensor/tensor.h"

/* A tensor, borrowed; or else a number, which is weak unless it comes with a dtype. */
typedef struct {
    const ct_tensor *tensor;
    ct_number number;
    ct_dtype dtype;
} ct_input;

static inline ct_input ct_input_tensor(const ct_tensor *tensor) {
    return (ct_input){.tensor = tensor};
}
static inline ct_input ct_input_number(ct_number number) {
    return (ct_input){.number = number, .dtype = CT_DTYPE_AUTO};
}

/* Record `op` on as many inputs as it takes. `device` serves only if no input is a tensor. */
ct_status ct_tensor_apply(ct_op op, const ct_input *inputs, ct_device *device, ct_tensor *out);

/* The same, written into `target`: an in-place operator, or `out=`. */
ct_status ct_tensor_apply_into(ct_op op, const ct_input *inputs, const ct_tensor *target);

/* A user's function, in the inputs' common dtype, which must be an integer or a real one. */
ct_status ct_tensor_apply_custom(const ct_custom *custom, const ct_input *inputs, ct_device *device,
                                 ct_tensor *out);

typedef enum { CT_ORDER_KEEP, CT_ORDER_C, CT_ORDER_F } ct_order;

/* A copy as `dtype`, which may be the tensor's own. It shares memory until either is written. */
ct_status ct_tensor_cast(const ct_tensor *tensor, ct_dtype dtype, ct_order order, ct_tensor *out);
