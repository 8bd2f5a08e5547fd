#include "tensor/sequence.h"

#include "tensor/gather.h"
#include "tensor/ordering.h"
#include "tensor/storage.h"
#include "tensor/tape.h"

/* An unset row-major tensor of `like`'s shape, unless `out` is NULL. */
static ct_status empty_like(const ct_tensor *like, ct_dtype dtype, ct_tensor *out) {
    ct_layout layout;
    ct_layout_copy(&layout, &like->layout);
    ct_layout_pack(&layout);
    return out ? ct_tensor_empty(ct_tensor_device(like), dtype, &layout, out) : CT_OK;
}

static ct_buffer *buffer_of(const ct_tensor *tensor) {
    return tensor ? tensor->storage->value->buffer : NULL;
}

static void clear_if_given(ct_tensor *tensor) {
    if (tensor)
        ct_tensor_clear(tensor);
}

ct_status ct_tensor_run_scan(ct_scan scan, const ct_tensor *input, const ct_tensor *segments,
                             ct_tensor *out) {
    ct_value *value = NULL;
    CT_TRY(empty_like(input, scan.dtype, out));
    if (!ct_layout_size(&input->layout))
        return CT_OK;
    ct_status status = segments ? ct_tensor_realize(&segments, 1) : CT_OK;
    if (status == CT_OK)
        status = ct_tensor_value(input, &value);
    if (status == CT_OK) {
        scan.input = value->buffer;
        scan.input_dtype = input->dtype;
        scan.offset = input->layout.offset;
        scan.segments = buffer_of(segments);
        status = ct_scan_run(value->device, &scan, buffer_of(out));
    }
    ct_value_release(value);
    if (status != CT_OK)
        ct_tensor_clear(out);
    return status;
}

ct_status ct_tensor_run_sort(ct_sort sort, const ct_tensor *input, ct_tensor *values,
                             ct_tensor *indices) {
    ct_value *value = NULL;
    int64_t size = ct_layout_size(&input->layout);
    CT_TRY(empty_like(input, input->dtype, values));
    ct_status status = empty_like(input, CT_INT64, indices);
    if (status == CT_OK && size)
        status = ct_tensor_value(input, &value);
    if (value) {
        sort.dtype = input->dtype;
        sort.length = input->layout.shape[input->layout.ndim - 1];
        sort.rows = size / sort.length;
        sort.input = value->buffer;
        sort.offset = input->layout.offset;
        status = ct_sort_run(value->device, &sort, buffer_of(values), buffer_of(indices));
    }
    ct_value_release(value);
    if (status != CT_OK) {
        clear_if_given(values);
        clear_if_given(indices);
    }
    return status;
}

ct_status ct_tensor_scan(ct_op op, const ct_tensor *tensor, int64_t axis, ct_dtype dtype,
                         ct_tensor *out) {
    const ct_layout *layout = &tensor->layout;
    int along = 0;
    out->storage = NULL;
    CT_TRY(ct_tensor_check_use("accumulate", tensor, ct_tensor_device(tensor)));
    CT_TRY(ct_axis_normalize(axis, layout->ndim, &along));
    ct_scan scan = {.op = dtype == CT_BOOL && op == CT_OP_ADD ? CT_OP_MAXIMUM : op,
                    .dtype = ct_dtypes[dtype].arithmetic,
                    .outer = 1,
                    .length = layout->shape[along],
                    .inner = 1};
    for (int i = 0; i < layout->ndim; i++)
        *(i < along ? &scan.outer : &scan.inner) *= i == along ? 1 : layout->shape[i];

    /* The elements are first of `dtype`, and then widened to what kernels compute in. */
    bool counts = tensor->dtype == CT_BOOL && ct_dtype_is(dtype, CT_KINDS_EXACT);
    ct_tensor typed, input = {0}, wide = {0};
    CT_TRY(ct_tensor_pack(tensor, counts ? CT_BOOL : dtype, &typed));
    ct_status status = ct_tensor_pack(&typed, counts ? CT_BOOL : scan.dtype, &input);
    if (status == CT_OK)
        status = ct_tensor_run_scan(scan, &input, NULL, &wide);
    static const char *const names[CT_OP_COUNT] = {[CT_OP_ADD] = "cumsum",
                                                   [CT_OP_MULTIPLY] = "cumprod",
                                                   [CT_OP_MAXIMUM] = "maximum.accumulate",
                                                   [CT_OP_MINIMUM] = "minimum.accumulate"};
    if (status == CT_OK)
        status = ct_tape_record(&(ct_step_spec){.kind = CT_STEP_SCAN,
                                                .name = names[op],
                                                .op = op,
                                                .axes = (ct_axes)1 << along,
                                                .count = 1,
                                                .inputs = &(ct_input){.tensor = &input}},
                                &wide);
    if (status == CT_OK)
        status = ct_tensor_pack(&wide, dtype, out);
    ct_tensor_clear(&typed);
    ct_tensor_clear(&input);
    ct_tensor_clear(&wide);
    return status;
}

static void swap_with_last(ct_tensor *tensor, int axis) {
    if (!tensor)
        return;
    ct_layout *layout = &tensor->layout;
    int64_t length = layout->shape[axis], stride = layout->strides[axis];
    layout->ndim--;
    layout->shape[axis] = layout->shape[layout->ndim];
    layout->strides[axis] = layout->strides[layout->ndim];
    ct_layout_append(layout, length, stride);
}

/* The sorted values as a gather from the rows, which gives them a gradient. */
static ct_status take_sorted(const ct_tensor *rows, const ct_tensor *indices, ct_tensor *out) {
    ct_layout layout;
    ct_tensor starts, offsets = {0};
    ct_layout_copy(&layout, &indices->layout);
    layout.strides[layout.ndim - 1] = 0;
    CT_TRY(ct_tensor_offsets(ct_tensor_device(rows), &layout, &starts));
    ct_status status =
        ct_tensor_apply(CT_OP_ADD, (ct_input[]){ct_input_tensor(indices), ct_input_tensor(&starts)},
                        NULL, &offsets);
    if (status == CT_OK)
        status = ct_tensor_gather(rows, &offsets, out);
    ct_tensor_clear(&starts);
    ct_tensor_clear(&offsets);
    return status;
}

ct_status ct_tensor_sort(const ct_tensor *tensor, int64_t axis, bool descending, ct_tensor *values,
                         ct_tensor *indices) {
    ct_tensor moved, rows, order = {0};
    int along = 0;
    if (values)
        values->storage = NULL;
    if (indices)
        indices->storage = NULL;
    CT_TRY(ct_tensor_check_use("sort", tensor, ct_tensor_device(tensor)));
    CT_TRY(ct_axis_normalize(axis, tensor->layout.ndim, &along));
    ct_tensor_alias(tensor, &moved);
    swap_with_last(&moved, along);
    ct_status status = ct_tensor_pack(&moved, moved.dtype, &rows);
    ct_tensor_clear(&moved);
    CT_TRY(status);

    bool gathers = values && ct_tape_tracks(tensor);
    status = ct_tensor_run_sort((ct_sort){.descending = descending}, &rows, gathers ? NULL : values,
                                gathers || indices ? &order : NULL);
    if (status == CT_OK && gathers)
        status = take_sorted(&rows, &order, values);
    if (status == CT_OK) {
        if (indices)
            ct_tensor_alias(&order, indices);
        swap_with_last(values, along);
        swap_with_last(indices, along);
    }
    ct_tensor_clear(&rows);
    ct_tensor_clear(&order);
    return status;
}
