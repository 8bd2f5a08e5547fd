#include "tensor/rule.h"

#include "tensor/storage.h"

static ct_status pass_on(ct_backward *backward) {
    ct_tensor_alias(backward->g, &backward->gradients->values);
    return CT_OK;
}

const ct_gradient_rule ct_copy_rule = {.apply = pass_on};

static ct_status restore(ct_backward *backward, const ct_link *link, const ct_tensor **out) {
    ct_tensor *tensor = ct_backward_temporary(backward);
    ct_layout layout;
    ct_link_layout(link, &layout);
    if (link->is_compact)
        ct_layout_pack(&layout);
    *out = tensor;
    CT_TRY(ct_tensor_wrap(ct_value_retain(link->value), link->dtype, &layout, tensor));
    if (!link->history || !ct_hooks.is_recording())
        return CT_OK;
    if (link->is_compact || link->history->result_count > 1)
        return ct_tape_append_copy(link, tensor);
    tensor->storage->history = ct_step_retain(link->history);
    return CT_OK;
}

ct_status ct_backward_input(ct_backward *backward, int input, const ct_tensor **out) {
    return restore(backward, &backward->step->links[input], out);
}

ct_status ct_backward_result(ct_backward *backward, int result, const ct_tensor **out) {
    ct_link link = backward->step->results[result];
    link.history = backward->step;
    link.result = result;
    return restore(backward, &link, out);
}

ct_status ct_backward_cast(ct_backward *backward, const ct_tensor **tensor, ct_dtype dtype) {
    const ct_tensor *given = *tensor;
    if (given->dtype == dtype)
        return CT_OK;
    ct_tensor *cast = ct_backward_temporary(backward);
    *tensor = cast;
    return ct_tensor_cast(given, dtype, CT_ORDER_KEEP, cast);
}
