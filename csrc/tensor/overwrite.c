#include "tensor/overwrite.h"

#include "graph/record.h"
#include "tensor/storage.h"

ct_status ct_overwrite_check(const ct_tensor *target, const ct_tensor *source) {
    ct_device *device = ct_tensor_device(target);
    CT_TRY(ct_tensor_check_use("assignment", target, device));
    CT_TRY(source ? ct_tensor_check_use("assignment", source, device) : CT_OK);
    if (!target->writable)
        return CT_FAIL(CT_ERR_VALUE, "assignment destination is read-only");
    if (!ct_tape_tracks(source) || !ct_dtype_is(target->dtype, CT_KINDS_INEXACT))
        return CT_OK;
    if (ct_step_is_leaf(target->storage->history))
        return CT_FAIL(CT_ERR_RUNTIME,
                       "cannot write a value that requires gradients to a leaf that requires them; "
                       "update it inside `with ct.no_grad():`");
    if (target->detached)
        return CT_FAIL(CT_ERR_RUNTIME,
                       "cannot write a value that requires gradients to a detached tensor");
    return CT_OK;
}

ct_status ct_overwrite_step(const ct_tensor *target, ct_step_spec spec, const ct_input *rest,
                            ct_step **out) {
    const ct_step *history = target->storage->history;
    bool tracked = ct_tape_tracks(rest[0].tensor) && ct_dtype_is(target->dtype, CT_KINDS_INEXACT);
    *out = NULL;
    if (!tracked && (!history || !ct_hooks.is_recording() || target->detached ||
                     ct_step_is_leaf(target->storage->history)))
        return CT_OK;
    ct_tensor before;
    ct_tensor_window(target, &(ct_layout){.ndim = 1, .strides = {1}}, &before);
    bool has_remainder = ct_value_bytes(target->storage->value) % ct_dtype_size(target->dtype);
    if (history && (!ct_step_allows_view(history, target->dtype) || has_remainder)) {
        before.dtype = history->results->dtype;
        spec = (ct_step_spec){.name = "view"};
    }
    before.layout.shape[0] = ct_tensor_capacity(&before);
    spec.inputs = (ct_input[]){ct_input_tensor(&before), rest[0], rest[1]};
    spec.count = 3;
    ct_status status = ct_step_create(&spec, &before, 1, out);
    ct_tensor_clear(&before);
    return status;
}

ct_status ct_overwrite_finish(const ct_tensor *target, ct_step *step, ct_status status) {
    ct_storage_note_write(target->storage);
    if (step && status == CT_OK) {
        /* Another thread may have written since the step was made, so it follows the history as it
         * is now. */
        ct_step *earlier = step->links[0].history;
        step->links[0].history = ct_step_retain(target->storage->history);
        step->serial = ct_value_new_stamp();
        ct_storage_set_history(target->storage, step);
        step = earlier;
    }
    ct_step_release(step);
    return status == CT_OK ? ct_device_throttle(ct_tensor_device(target)) : status;
}

ct_status ct_overwrite_operand(const ct_tensor *source, ct_dtype dtype, const ct_layout *shape,
                               ct_value **out) {
    ct_operand operand;
    ct_tensor_operand(source, dtype, shape, &operand);
    return ct_graph_record(ct_tensor_device(source),
                           &(ct_recipe){CT_VALUE_COPY, 0, dtype, shape, &operand, 1}, out);
}
