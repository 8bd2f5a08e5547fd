/* Realizing tensors, and bringing their elements to the host or to another device. */
#include <stdlib.h>

#include "fusion/host/scalar.h"
#include "graph/explain.h"
#include "graph/realize.h"
#include "graph/scalars.h"
#include "runtime/transfer.h"
#include "tensor/rule.h"
#include "tensor/storage.h"

/* Hand the tensors' values, held meanwhile, to `explain` if there is a text and else to `realize`.
 */
static ct_status with_values(const ct_tensor *const *tensors, int count, bool with_source,
                             ct_text *text) {
    ct_value *few[8] = {NULL};
    ct_value **values = count <= 8 ? few : malloc((size_t)count * sizeof(ct_value *));
    if (!values)
        return CT_FAIL_HOST_MEMORY();
    for (int i = 0; i < count; i++)
        values[i] = ct_value_retain(tensors[i]->storage->value);
    ct_status status =
        text ? ct_graph_explain(values, count, with_source, text) : ct_graph_realize(values, count);
    for (int i = 0; i < count; i++)
        ct_value_release(values[i]);
    if (values != few)
        free(values);
    return status;
}

ct_status ct_tensor_realize(const ct_tensor *const *tensors, int count) {
    return count ? with_values(tensors, count, false, NULL) : CT_OK;
}

ct_status ct_tensor_explain(const ct_tensor *const *tensors, int count, bool with_source,
                            ct_text *text) {
    return with_values(tensors, count, with_source, text);
}

ct_status ct_tensor_value(const ct_tensor *tensor, bool awaited, ct_value **out) {
    ct_value *value = ct_value_retain(tensor->storage->value);
    value->awaited = awaited;
    ct_status status = value->buffer ? CT_OK : ct_graph_realize(&value, 1);
    if (status != CT_OK)
        ct_value_release(value);
    *out = status == CT_OK ? value : NULL;
    return status;
}

/* The realized value and the layout of `tensor` if that is `usable`, and else of a copy. */
static ct_status read_out(const ct_tensor *tensor, bool usable, ct_order order, ct_value **value,
                          ct_layout *layout) {
    CT_TRY(ct_tensor_check_use("read", tensor, ct_tensor_device(tensor)));
    /* Part of a constant or an iota is had without the rest. */
    if (usable && (!ct_value_is_free(tensor->storage->value) || ct_tensor_is_whole(tensor))) {
        ct_layout_copy(layout, &tensor->layout);
        return ct_tensor_value(tensor, true, value);
    }
    ct_tensor source, copy;
    ct_tensor_alias(tensor, &source);
    ct_tensor_detach(&source);
    ct_status status = ct_tensor_cast(&source, source.dtype, order, &copy);
    ct_tensor_clear(&source);
    CT_TRY(status);
    ct_layout_copy(layout, &copy.layout);
    status = ct_tensor_value(&copy, true, value);
    ct_tensor_clear(&copy);
    return status;
}

ct_status ct_tensor_peek_soon(const ct_tensor *tensor, ct_dtype dtype, ct_element *out,
                              bool *found) {
    *found = ct_layout_size(&tensor->layout) && ct_value_is_at_hand(tensor->storage->value);
    CT_TRY(*found ? ct_tensor_realize(&tensor, 1) : CT_OK);
    *found = *found && ct_tensor_peek(tensor, dtype, out);
    return CT_OK;
}

ct_status ct_tensor_prefetch(const ct_tensor *tensor) {
    enum { BYTES_PER_READ = 64 << 10 /* that could be moved in the time of one small transfer */ };
    ct_value *value = tensor->storage->value;
    if (!value->device->info.uses_host || value->shared || ct_value_is_free(value) ||
        ct_value_bytes(value) / BYTES_PER_READ > ct_layout_size(&tensor->layout))
        return CT_OK;
    CT_TRY(ct_tensor_value(tensor, true, &value));
    ct_status status = value->buffer->lent ? CT_OK : ct_buffer_fetch(value->buffer);
    ct_value_release(value);
    return status;
}

bool ct_tensor_peek(const ct_tensor *tensor, ct_dtype dtype, ct_element *out) {
    const ct_storage *storage = tensor->storage;
    if (storage->mapped ||
        !ct_value_peek(storage->value, tensor->dtype, tensor->layout.offset, out))
        return false;
    if (dtype != tensor->dtype)
        *out = ct_scalar_cast(*out, tensor->dtype, dtype);
    return dtype == tensor->dtype || ct_device_rounds_like_host(storage->device, CT_FLOAT32);
}

ct_status ct_tensor_download(const ct_tensor *tensor, void *data) {
    ct_element element;
    if (ct_layout_size(&tensor->layout) == 1 && ct_tensor_peek(tensor, tensor->dtype, &element)) {
        ct_scalar_store(tensor->dtype, &element, data);
        return CT_OK;
    }
    ct_value *value = NULL;
    ct_layout layout;
    int64_t itemsize = ct_dtype_size(tensor->dtype);
    CT_TRY(read_out(tensor, ct_layout_is_packed(&tensor->layout), CT_ORDER_C, &value, &layout));
    int64_t bytes = ct_layout_size(&layout) * itemsize;
    ct_status status =
        bytes ? ct_buffer_download(value->buffer, layout.offset * itemsize, data, bytes) : CT_OK;
    ct_value_release(value);
    return status;
}

static ct_status snapshot(const ct_tensor *tensor, bool any_strides, ct_snapshot *out) {
    static const max_align_t nothing;
    bool usable =
        !tensor->storage->value->shared && (any_strides || ct_layout_is_dense(&tensor->layout));
    out->value = NULL;
    out->block = NULL;
    out->data = &nothing;
    CT_TRY(read_out(tensor, usable, CT_ORDER_KEEP, &out->value, &out->layout));
    if (ct_layout_size(&out->layout)) {
        int64_t lowest = 0, highest = 0, itemsize = ct_dtype_size(tensor->dtype);
        ct_layout_extent(&out->layout, &lowest, &highest);
        ct_status status = ct_buffer_map(out->value->buffer, lowest * itemsize,
                                         (highest - lowest + 1) * itemsize, &out->block);
        if (status != CT_OK) {
            out->block = NULL;
            ct_snapshot_release(out);
            return status;
        }
        out->data = (const char *)out->block + (out->layout.offset - lowest) * itemsize;
    }
    out->layout.offset = 0;
    return CT_OK;
}

/* Holding the value is what makes a later write copy it. */
ct_status ct_snapshot_take(const ct_tensor *tensor, ct_snapshot *out) {
    return snapshot(tensor, ct_tensor_device(tensor)->info.shares_host_memory, out);
}

void ct_snapshot_release(ct_snapshot *snapshot) {
    if (snapshot->block)
        ct_buffer_unmap(snapshot->value->buffer, snapshot->block);
    ct_value_release(snapshot->value);
    snapshot->block = NULL;
    snapshot->value = NULL;
}

ct_status ct_tensor_transfer(const ct_tensor *tensor, ct_device *device, ct_tensor *out) {
    ct_snapshot host;
    out->storage = NULL;
    CT_TRY(ct_tensor_check_new(device, tensor->dtype, &tensor->layout));
    CT_TRY(snapshot(tensor, false, &host));
    ct_status status = ct_tensor_upload(device, tensor->dtype, &host.layout, host.data, out);
    ct_snapshot_release(&host);
    CT_TRY(status);
    ct_input input = ct_input_tensor(tensor);
    return ct_tape_record(&(ct_step_spec){&ct_copy_rule, "to_device", &input, .count = 1}, out, 1);
}
