/* Storages, the checks that every operation makes, and creation. */
#include "tensor/storage.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph/realize.h"
#include "graph/record.h"
#include "runtime/transfer.h"
#include "tensor/tape.h"

ct_status ct_tensor_wrap(ct_value *value, ct_dtype dtype, const ct_layout *layout, ct_tensor *out) {
    out->storage = malloc(sizeof *out->storage);
    if (!out->storage) {
        ct_value_release(value);
        return CT_FAIL_HOST_MEMORY();
    }
    *out->storage =
        (ct_storage){.references = 1, .attached = 1, .device = value->device, .value = value};
    out->dtype = dtype;
    out->writable = true;
    out->detached = false;
    ct_layout_copy(&out->layout, layout);
    return CT_OK;
}

void ct_tensor_window(const ct_tensor *tensor, const ct_layout *layout, ct_tensor *out) {
    out->storage = tensor->storage;
    out->storage->references++;
    out->storage->attached += !tensor->detached;
    out->dtype = tensor->dtype;
    out->writable = tensor->writable;
    out->detached = tensor->detached;
    ct_layout_copy(&out->layout, layout);
}

void ct_tensor_alias(const ct_tensor *tensor, ct_tensor *out) {
    ct_tensor_window(tensor, &tensor->layout, out);
}

ct_status ct_tensor_separate(ct_tensor *tensor) {
    const ct_storage *storage = tensor->storage;
    if (storage->mapped || storage->value->shared)
        return CT_OK;
    ct_tensor own;
    ct_status status =
        ct_tensor_wrap(ct_value_retain(storage->value), tensor->dtype, &tensor->layout, &own);
    if (status == CT_OK && ct_tensor_has_history(tensor))
        own.storage->history = ct_step_retain(storage->history);
    own.writable = tensor->writable;
    ct_tensor_replace(tensor, &own);
    return status;
}

void ct_tensor_detach(ct_tensor *tensor) {
    ct_storage *storage = tensor->storage;
    if (!tensor->detached && !--storage->attached && storage->history)
        ct_storage_set_history(storage, NULL);
    tensor->detached = true;
}

void ct_storage_note_write(ct_storage *storage) {
    if (!storage->summary)
        return;
    ct_value_release(storage->summary->ends);
    free(storage->summary);
    storage->summary = NULL;
}

void ct_tensor_clear(ct_tensor *tensor) {
    ct_storage *storage = tensor->storage;
    if (!storage)
        return;
    ct_tensor_detach(tensor);
    tensor->storage = NULL;
    if (--storage->references)
        return;
    ct_value_release(storage->value);
    ct_storage_note_write(storage);
    if (storage->label)
        free(storage->label);
    free(storage);
}

ct_status ct_tensor_set_label(const ct_tensor *tensor, const char *label) {
    char *copy = label ? strdup(label) : NULL;
    if (label && !copy)
        return CT_FAIL_HOST_MEMORY();
    free(tensor->storage->label);
    tensor->storage->label = copy;
    ct_value_set_label(tensor->storage->value, label);
    return CT_OK;
}

bool ct_tensor_is_whole(const ct_tensor *tensor) {
    return tensor->layout.offset == 0 &&
           ct_layout_size(&tensor->layout) * ct_dtype_size(tensor->dtype) ==
               ct_value_bytes(tensor->storage->value) &&
           ct_layout_is_dense(&tensor->layout);
}

void ct_tensor_operand(const ct_tensor *tensor, ct_dtype cast, const ct_layout *shape,
                       ct_operand *out) {
    out->value = tensor->storage->value;
    out->dtype = tensor->dtype;
    out->cast = cast;
    out->at.offset = tensor->layout.offset;
    (void)ct_layout_broadcast(&tensor->layout, shape, out->at.strides);
}

ct_dtype ct_default_dtype(const ct_device *device, ct_kind kind) {
    switch (kind) {
    case CT_KIND_BOOL: return CT_BOOL;
    case CT_KIND_UNSIGNED: return CT_UINT64;
    case CT_KIND_SIGNED: return CT_INT64;
    case CT_KIND_REAL: return device->info.has_double ? CT_FLOAT64 : CT_FLOAT32;
    default: return device->info.has_double ? CT_COMPLEX128 : CT_COMPLEX64;
    }
}

ct_status ct_tensor_check_new(const ct_device *device, ct_dtype dtype, const ct_layout *shape) {
    CT_TRY(ct_device_check_dtype(device, dtype));
    CT_TRY(ct_shape_check(shape, ct_dtype_size(dtype)));
    int64_t bytes = ct_layout_size(shape) * ct_dtype_size(dtype);
    if (bytes <= device->info.max_buffer_bytes)
        return CT_OK;
    return CT_FAIL(
        CT_ERR_OUT_OF_MEMORY,
        "cannot allocate %.1f GiB for %s of shape %s on %s: one buffer may hold at most %.1f GiB",
        (double)bytes / 0x1p30, ct_dtype_name(dtype), ct_shape_text(shape).text, device->info.name,
        (double)device->info.max_buffer_bytes / 0x1p30);
}

ct_status ct_tensor_check_use(const char *name, const ct_tensor *tensor, const ct_device *device) {
    const ct_device *own = ct_tensor_device(tensor);
    if (own != device)
        return CT_FAIL(CT_ERR_VALUE,
                       "%s: the operands are on different %s, %s and %s; move one with to_device",
                       name, own->info.index == device->info.index ? "queues" : "devices",
                       device->info.name, own->info.name);
    if (tensor->storage->mapped)
        return CT_FAIL(CT_ERR_RUNTIME,
                       "%s: the tensor is mapped; leave the `with t.mapped()` block first", name);
    return CT_OK;
}

ct_status ct_number_check(const ct_number *number, ct_dtype dtype) {
    const char *name = ct_dtype_name(dtype);
    if (number->huge && isinf(number->real))
        return CT_FAIL(CT_ERR_OVERFLOW, "Python integer too large to convert to %s", name);
    if (ct_number_fits(number, dtype))
        return CT_OK;
    if (number->huge)
        return CT_FAIL(CT_ERR_OVERFLOW, "Python integer %.0f out of bounds for %s", number->real,
                       name);
    if (number->kind == CT_KIND_UNSIGNED)
        return CT_FAIL(CT_ERR_OVERFLOW, "Python integer %" PRIu64 " out of bounds for %s",
                       (uint64_t)number->integer, name);
    return CT_FAIL(CT_ERR_OVERFLOW, "Python integer %" PRId64 " out of bounds for %s",
                   number->integer, name);
}

ct_status ct_tensor_record(ct_device *device, const ct_recipe *recipe, ct_tensor *out) {
    ct_value *value = NULL;
    out->storage = NULL;
    CT_TRY(ct_layout_size(recipe->layout) ? ct_graph_record(device, recipe, &value)
                                          : ct_graph_allocate(device, recipe->dtype, 0, &value));
    return ct_tensor_wrap(value, recipe->dtype, recipe->layout, out);
}

ct_status ct_tensor_empty(ct_device *device, ct_dtype dtype, const ct_layout *layout,
                          ct_tensor *out) {
    ct_value *value = NULL;
    out->storage = NULL;
    CT_TRY(ct_tensor_check_new(device, dtype, layout));
    CT_TRY(ct_graph_allocate(device, dtype, ct_layout_size(layout), &value));
    return ct_tensor_wrap(value, dtype, layout, out);
}

ct_status ct_tensor_constant(ct_device *device, ct_dtype dtype, const ct_layout *shape,
                             ct_number number, ct_tensor *out) {
    ct_layout layout;
    ct_layout_copy(&layout, shape);
    ct_layout_pack(&layout);
    ct_operand source;
    source.value = NULL;
    source.dtype = source.cast = dtype;
    source.scalar = ct_element_from_number(&number, dtype);
    return ct_tensor_record(device, &(ct_recipe){CT_VALUE_COPY, 0, dtype, &layout, &source, 1},
                            out);
}

ct_status ct_tensor_scalar(ct_device *device, ct_dtype dtype, ct_element element, ct_tensor *out) {
    static const ct_layout no_axes;
    ct_value *value = NULL;
    out->storage = NULL;
    CT_TRY(ct_value_scalar(device, dtype, element, &value));
    return ct_tensor_wrap(value, dtype, &no_axes, out);
}

ct_status ct_tensor_full(ct_device *device, ct_dtype dtype, const ct_layout *layout,
                         const ct_number *number, ct_tensor *out) {
    out->storage = NULL;
    CT_TRY(ct_tensor_check_new(device, dtype, layout));
    CT_TRY(ct_number_check(number, dtype));
    CT_TRY(ct_tensor_constant(device, dtype, layout, *number, out));
    ct_layout_copy(&out->layout, layout);
    return CT_OK;
}

ct_status ct_tensor_iota(ct_device *device, int64_t length, ct_tensor *out) {
    ct_layout layout = {.ndim = 1, .shape = {length}, .strides = {1}};
    out->storage = NULL;
    CT_TRY(ct_shape_check(&layout, ct_dtype_size(CT_INT64)));
    return ct_tensor_record(device, &(ct_recipe){CT_VALUE_IOTA, 0, CT_INT64, &layout, NULL, 0},
                            out);
}

ct_status ct_tensor_offsets(ct_device *device, const ct_layout *layout, ct_tensor *out) {
    int64_t lowest = 0, highest = -1;
    if (ct_layout_size(layout))
        ct_layout_extent(layout, &lowest, &highest);
    CT_TRY(ct_tensor_iota(device, highest + 1, out));
    ct_layout_copy(&out->layout, layout);
    return CT_OK;
}

ct_status ct_tensor_upload(ct_device *device, ct_dtype dtype, const ct_layout *layout,
                           const void *data, ct_tensor *out) {
    CT_TRY(ct_tensor_empty(device, dtype, layout, out));
    ct_value *value = out->storage->value;
    ct_status status = ct_buffer_fill(value->buffer, data);
    if (status != CT_OK)
        ct_tensor_clear(out);
    return status;
}
