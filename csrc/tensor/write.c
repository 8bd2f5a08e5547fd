/* A write to a whole storage points it at a new pending value, so updates fuse. A write to part of
 * one runs at once, into a buffer that graph/mutate.c has made sure nothing else can see. */
#include "tensor/write.h"

#include "graph/mutate.h"
#include "graph/scalars.h"
#include "tensor/overwrite.h"
#include "tensor/rule.h"
#include "tensor/storage.h"
#include "tensor/view.h"

/* A write's inputs are the whole storage before it, the source, and the window that it wrote. The
 * source gets the gradient in that window, and the storage the rest. That is zeroed in place, so a
 * run of writes takes time in proportion to what they wrote. */
static ct_status differentiate_write(ct_backward *backward) {
    ct_gradient *before = &backward->gradients[0], *source = &backward->gradients[1];
    ct_tensor *written = ct_backward_temporary(backward);
    ct_layout window;
    ct_link_layout(&backward->step->links[2], &window);
    ct_tensor_window(backward->g, &window, written);
    if (source->wanted)
        CT_TRY(ct_tensor_cast(written, written->dtype, CT_ORDER_KEEP, &source->values));
    if (!before->wanted)
        return CT_OK;
    ct_input zero = ct_input_number(ct_number_integer(0));
    ct_tensor_alias(backward->g, &before->values);
    return ct_tensor_assign(written, &zero);
}

static const ct_gradient_rule write_rule = {.apply = differentiate_write};

static ct_status write_whole(const ct_tensor *target, const ct_tensor *source) {
    ct_storage *storage = target->storage;
    ct_tensor fresh;
    CT_TRY(ct_tensor_copy_as(source, target->dtype, &target->layout, &fresh));
    ct_value *old = storage->value;
    storage->value = fresh.storage->value;
    fresh.storage->value = old;
    if (storage->label)
        ct_value_set_label(storage->value, storage->label);
    ct_tensor_clear(&fresh);
    return CT_OK;
}

/* Takes over `source`, so that a value made only for this write is seen to be private to it. */
static ct_status write_part(const ct_tensor *target, ct_tensor *source) {
    const ct_layout *layout = &target->layout;

    ct_write write = {.at.offset = layout->offset};
    int order[CT_MAX_AXES], ndim = ct_value_order_axes(layout, ~(ct_axes)0, order);
    for (int i = 0; i < ndim; i++)
        write.at.strides[i] = layout->strides[order[i]];
    ct_status status = ct_overwrite_operand(source, target->dtype, layout, &write.values);
    ct_tensor_clear(source);
    CT_TRY(status);
    status = ct_graph_write(&target->storage->value, &write);
    ct_value_release(write.values);
    return status;
}

/* Takes over `source`. */
static ct_status overwrite(const ct_tensor *target, ct_tensor *source) {
    ct_step *step = NULL;
    ct_status status = ct_overwrite_check(target, source);
    if (status == CT_OK && ct_layout_size(&target->layout)) {
        ct_input rest[] = {ct_input_tensor(source), ct_input_tensor(target)};
        status = ct_overwrite_step(
            target, (ct_step_spec){.rule = &write_rule, .name = "assignment"}, rest, &step);
        if (status == CT_OK)
            status = ct_tensor_is_whole(target) && !target->storage->value->shared
                         ? write_whole(target, source)
                         : write_part(target, source);
    }
    ct_tensor_clear(source);
    return ct_overwrite_finish(target, step, status);
}

/* While this unlocks, another thread may move `target` to a new storage by making it a leaf. */
static ct_status assign(const ct_tensor *target, ct_tensor *source) {
    ct_tensor held;
    ct_tensor_alias(target, &held);
    ct_status status = overwrite(&held, source);
    ct_tensor_clear(&held);
    return status;
}

static ct_status scalar_tensor(const ct_input *source, const ct_tensor *target, ct_tensor *out) {
    CT_TRY(source->dtype == CT_DTYPE_AUTO ? ct_number_check(&source->number, target->dtype)
                                          : CT_OK);
    return ct_tensor_constant(ct_tensor_device(target), target->dtype, &(ct_layout){0},
                              source->number, out);
}

/* `source` without the leading unit axes that it has beyond the target's. */
static ct_status fit_source(const ct_tensor *source, const ct_layout *target, ct_tensor *out) {
    ct_layout layout;
    int64_t strides[CT_MAX_AXES];
    layout.ndim = 0;
    layout.offset = source->layout.offset;
    for (int i = 0; i < source->layout.ndim; i++)
        if (layout.ndim || source->layout.shape[i] != 1 || source->layout.ndim - i <= target->ndim)
            ct_layout_append(&layout, source->layout.shape[i], source->layout.strides[i]);
    if (!ct_layout_broadcast(&layout, target, strides))
        return CT_FAIL(CT_ERR_VALUE, "could not broadcast input array from shape %s into shape %s",
                       ct_shape_text(&source->layout).text, ct_shape_text(target).text);
    ct_tensor_window(source, &layout, out);
    return CT_OK;
}

/* Write one known element at once, if nothing else is involved. */
static bool poke(const ct_tensor *target, const ct_input *source) {
    ct_storage *storage = target->storage;
    const ct_tensor *tensor = source->tensor;
    ct_element element;
    if (target->layout.ndim || !target->writable || storage->history || storage->mapped ||
        (tensor ? tensor->layout.ndim || tensor->storage->history ||
                      ct_tensor_device(tensor) != storage->device ||
                      !ct_tensor_peek(tensor, target->dtype, &element)
                : source->number.huge || !ct_number_fits(&source->number, target->dtype)))
        return false;
    if (!tensor)
        element = ct_element_from_number(&source->number, target->dtype);
    ct_storage_note_write(storage);
    return ct_value_poke(storage->value, target->dtype, target->layout.offset, &element);
}

ct_status ct_tensor_assign(const ct_tensor *target, const ct_input *source) {
    const ct_tensor *tensor = source->tensor;
    if (poke(target, source))
        return CT_OK;
    /* Every `a[i] += x` ends by assigning `a[i]` to itself. */
    if (tensor && tensor->storage == target->storage && tensor->dtype == target->dtype &&
        tensor->detached == target->detached && ct_layout_equal(&tensor->layout, &target->layout))
        return ct_overwrite_check(target, NULL);
    ct_tensor fitted;
    CT_TRY(tensor ? fit_source(tensor, &target->layout, &fitted)
                  : scalar_tensor(source, target, &fitted));
    return assign(target, &fitted);
}

ct_status ct_tensor_assign_over(const ct_tensor *target, ct_tensor *source) {
    ct_tensor fitted;
    ct_status status = fit_source(source, &target->layout, &fitted);
    ct_tensor_clear(source);
    return status == CT_OK ? assign(target, &fitted) : status;
}

ct_status ct_tensor_apply_into(ct_op op, const ct_input *inputs, const ct_tensor *target) {
    ct_tensor result;
    int64_t strides[CT_MAX_AXES];
    CT_TRY(ct_tensor_apply(op, inputs, ct_tensor_device(target), &result));
    ct_status status = CT_OK;
    if (!ct_dtype_casts_within_kind(result.dtype, target->dtype))
        status = CT_FAIL(
            CT_ERR_TYPE, "%s: cannot cast the result from %s to %s with casting rule 'same_kind'",
            ct_ops[op].name, ct_dtype_name(result.dtype), ct_dtype_name(target->dtype));
    else if (!ct_layout_broadcast(&result.layout, &target->layout, strides))
        status =
            CT_FAIL(CT_ERR_VALUE, "%s: the output's shape %s does not match the broadcast shape %s",
                    ct_ops[op].name, ct_shape_text(&target->layout).text,
                    ct_shape_text(&result.layout).text);
    if (status == CT_OK)
        return assign(target, &result);
    ct_tensor_clear(&result);
    return status;
}

ct_status ct_tensor_buffer(const ct_tensor *tensor, bool writing, ct_buffer **out) {
    ct_value *value = NULL;
    if (writing) {
        CT_TRY(ct_overwrite_check(tensor, NULL));
        CT_TRY(ct_graph_claim(&tensor->storage->value));
    }
    CT_TRY(ct_tensor_check_use("Kernel", tensor, ct_tensor_device(tensor)));
    CT_TRY(ct_tensor_value(tensor, false, &value));
    *out = ct_buffer_retain(value->buffer);
    ct_value_release(value);
    return CT_OK;
}

ct_status ct_tensor_note_written(const ct_tensor *tensor) {
    ct_step *step = NULL;
    ct_status status =
        ct_overwrite_step(tensor, (ct_step_spec){.name = "Kernel"}, (ct_input[2]){{0}}, &step);
    return ct_overwrite_finish(tensor, step, status);
}

ct_status ct_tensor_share(const ct_tensor *tensor, void **memory) {
    CT_TRY(ct_overwrite_check(tensor, NULL));
    CT_TRY(ct_graph_claim(&tensor->storage->value));
    ct_value *value = tensor->storage->value;
    CT_TRY(ct_buffer_lend(value->buffer, memory));
    value->shared = true;
    return CT_OK;
}

ct_status ct_tensor_adopt(ct_buffer *buffer, ct_dtype dtype, const ct_layout *layout,
                          ct_tensor *out) {
    ct_value *value = NULL;
    ct_tensor all;
    out->storage = NULL;
    CT_TRY(ct_device_check_dtype(buffer->device, dtype));
    CT_TRY(ct_value_wrap(ct_buffer_retain(buffer), dtype, &value));
    value->shared = true;
    CT_TRY(ct_tensor_wrap(value, dtype, &(ct_layout){0}, &all));
    ct_status status = ct_tensor_restride(&all, layout, out);
    ct_tensor_clear(&all);
    return status;
}
