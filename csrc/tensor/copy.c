/* Copies and casts. A copy that changes nothing shares its source's value, which is immutable. */
#include "tensor/rule.h"
#include "tensor/storage.h"

ct_status ct_tensor_copy_as(const ct_tensor *tensor, ct_dtype dtype, const ct_layout *layout,
                            ct_tensor *out) {
    ct_value *value = tensor->storage->value;
    if (dtype == tensor->dtype && !value->shared && ct_layout_equal(layout, &tensor->layout) &&
        ct_layout_size(layout) * ct_dtype_size(dtype) == ct_value_bytes(value)) {
        CT_TRY(ct_tensor_wrap(ct_value_retain(value), dtype, layout, out));
    } else {
        ct_operand source;
        ct_tensor_operand(tensor, dtype, layout, &source);
        CT_TRY(ct_tensor_record(value->device,
                                &(ct_recipe){CT_VALUE_COPY, 0, dtype, layout, &source, 1}, out));
    }
    ct_input input = ct_input_tensor(tensor);
    return ct_tape_record(&(ct_step_spec){&ct_copy_rule, "astype", &input, .count = 1}, out, 1);
}

ct_status ct_tensor_cast(const ct_tensor *tensor, ct_dtype dtype, ct_order order, ct_tensor *out) {
    ct_layout layout;
    int axes[CT_MAX_AXES];
    out->storage = NULL;
    CT_TRY(ct_tensor_check_use("astype", tensor, ct_tensor_device(tensor)));
    CT_TRY(ct_device_check_dtype(ct_tensor_device(tensor), dtype));
    CT_TRY(ct_shape_check(&tensor->layout, ct_dtype_size(dtype)));
    ct_layout_copy(&layout, &tensor->layout);
    if (order == CT_ORDER_KEEP)
        ct_layout_order(&layout, &(const int64_t *){layout.strides}, 1, axes);
    for (int i = 0; order != CT_ORDER_KEEP && i < layout.ndim; i++)
        axes[i] = order == CT_ORDER_C ? i : layout.ndim - 1 - i;
    ct_layout_pack_in_order(&layout, axes);
    return ct_tensor_copy_as(tensor, dtype, &layout, out);
}

ct_status ct_tensor_pack(const ct_tensor *tensor, ct_dtype dtype, ct_tensor *out) {
    if (dtype != tensor->dtype || !ct_layout_is_packed(&tensor->layout))
        return ct_tensor_cast(tensor, dtype, CT_ORDER_C, out);
    ct_tensor_alias(tensor, out);
    return CT_OK;
}
