#include "tensor/view.h"

#include <inttypes.h>

#include "tensor/storage.h"
#include "tensor/tape.h"

/* A view made while the tape is off stays off it. */
static ct_status make_view(const ct_tensor *tensor, const ct_layout *layout, ct_tensor *out) {
    ct_tensor_window(tensor, layout, out);
    if (tensor->storage->history && !ct_hooks.is_recording())
        ct_tensor_detach(out);
    return CT_OK;
}

static ct_status too_many_axes(int count) {
    return CT_FAIL(CT_ERR_INDEX, "the result would have %d axes, but at most %d are supported",
                   count, CT_MAX_AXES);
}

static int64_t clamp_end(int64_t end, int64_t length, int64_t step) {
    if (end < 0)
        return ct_max(end + length, step < 0 ? -1 : 0);
    return ct_min(end, step < 0 ? length - 1 : length);
}

static ct_status take_slice(const ct_index *item, int64_t length, int64_t stride, ct_layout *out) {
    if (!item->step)
        return CT_FAIL(CT_ERR_VALUE, "slice step cannot be zero");
    int64_t step = item->step, start = clamp_end(item->start, length, step),
            stop = clamp_end(item->stop, length, step);
    int64_t span = step < 0 ? start - stop : stop - start;
    /* A broadcast axis may be as long as int64 allows, so nothing is added to its length. */
    int64_t count = span > 0 ? 1 + (step < 0 ? 1 - span : span - 1) / step : 0;
    out->offset += count ? start * stride : 0;
    ct_layout_append(out, count, count > 1 ? stride * step : stride);
    return CT_OK;
}

/* Count the axes that the items use up, and check that the result is possible. */
static ct_status count_indexed(const ct_index *items, int count, int ndim, int *indexed) {
    int kinds[CT_INDEX_ELLIPSIS + 1] = {0};
    for (int i = 0; i < count; i++)
        kinds[items[i].kind]++;
    *indexed = kinds[CT_INDEX_INTEGER] + kinds[CT_INDEX_SLICE];
    if (kinds[CT_INDEX_ELLIPSIS] > 1)
        return CT_FAIL(CT_ERR_INDEX, "an index can only have a single ellipsis ('...')");
    if (*indexed > ndim)
        return CT_FAIL(CT_ERR_INDEX,
                       "too many indices for array: array is %d-dimensional, but %d were indexed",
                       ndim, *indexed);
    int result = ndim - kinds[CT_INDEX_INTEGER] + kinds[CT_INDEX_NEW_AXIS];
    return result > CT_MAX_AXES ? too_many_axes(result) : CT_OK;
}

ct_status ct_tensor_index(const ct_tensor *tensor, const ct_index *items, int count,
                          ct_tensor *out) {
    const ct_layout *from = &tensor->layout;
    ct_layout layout;
    int indexed = 0, axis = 0;
    out->storage = NULL;
    CT_TRY(count_indexed(items, count, from->ndim, &indexed));
    layout.ndim = 0;
    layout.offset = from->offset;
    for (const ct_index *item = items; item < items + count; item++) {
        if (item->kind == CT_INDEX_NEW_AXIS) {
            ct_layout_append(&layout, 1, 0);
        } else if (item->kind == CT_INDEX_ELLIPSIS) {
            for (int end = axis + from->ndim - indexed; axis < end; axis++)
                ct_layout_append(&layout, from->shape[axis], from->strides[axis]);
        } else if (item->kind == CT_INDEX_SLICE) {
            CT_TRY(take_slice(item, from->shape[axis], from->strides[axis], &layout));
            axis++;
        } else {
            int64_t length = from->shape[axis];
            if (item->start < -length || item->start >= length)
                return CT_FAIL(CT_ERR_INDEX,
                               "index %" PRId64 " is out of bounds for axis %d with size %" PRId64,
                               item->start, axis, length);
            layout.offset +=
                (item->start < 0 ? item->start + length : item->start) * from->strides[axis++];
        }
    }
    for (; axis < from->ndim; axis++)
        ct_layout_append(&layout, from->shape[axis], from->strides[axis]);
    return make_view(tensor, &layout, out);
}

static ct_status resolve_shape(const ct_tensor *tensor, const ct_layout *shape, ct_layout *out) {
    int unknown = -1;
    out->ndim = shape->ndim;
    for (int i = 0; i < shape->ndim; i++) {
        if (shape->shape[i] == -1 && unknown >= 0)
            return CT_FAIL(CT_ERR_VALUE, "reshape: can only specify one unknown dimension, not %s",
                           ct_shape_text(shape).text);
        unknown = shape->shape[i] == -1 ? i : unknown;
        out->shape[i] = unknown == i ? 1 : shape->shape[i];
    }
    CT_TRY(ct_shape_check(out, ct_dtype_size(tensor->dtype)));
    int64_t size = ct_layout_size(&tensor->layout), known = ct_layout_size(out);
    if (unknown >= 0 && known)
        out->shape[unknown] = size / known;
    if (ct_layout_size(out) != size || (unknown >= 0 && !known))
        return CT_FAIL(CT_ERR_VALUE,
                       "cannot reshape array of size %" PRId64 " and shape %s into shape %s", size,
                       ct_shape_text(&tensor->layout).text, ct_shape_text(shape).text);
    return CT_OK;
}

ct_status ct_tensor_reshape(const ct_tensor *tensor, const ct_layout *shape, ct_copy_mode copy,
                            ct_tensor *out) {
    ct_layout layout;
    out->storage = NULL;
    CT_TRY(resolve_shape(tensor, shape, &layout));
    if (copy != CT_COPY_ALWAYS && ct_layout_reshape(&tensor->layout, &layout))
        return make_view(tensor, &layout, out);
    if (copy == CT_COPY_NEVER)
        return CT_FAIL(CT_ERR_VALUE, "reshape: unable to avoid a copy from shape %s to %s",
                       ct_shape_text(&tensor->layout).text, ct_shape_text(&layout).text);
    CT_TRY(ct_tensor_cast(tensor, tensor->dtype, CT_ORDER_C, out));
    ct_layout_pack(&layout);
    ct_layout_copy(&out->layout, &layout);
    return CT_OK;
}

ct_status ct_tensor_permute(const ct_tensor *tensor, const int64_t *axes, int count,
                            ct_tensor *out) {
    const ct_layout *from = &tensor->layout;
    ct_layout layout;
    ct_axes seen = 0;
    out->storage = NULL;
    if (count != from->ndim)
        return CT_FAIL(CT_ERR_VALUE, "axes don't match array: %d axes given for shape %s", count,
                       ct_shape_text(from).text);
    layout.ndim = 0;
    layout.offset = from->offset;
    for (int i = 0; i < count; i++) {
        int axis = 0;
        CT_TRY(ct_axis_normalize(axes[i], from->ndim, &axis));
        if (ct_axes_has(seen, axis))
            return CT_FAIL(CT_ERR_VALUE, "repeated axis %d in transpose", axis);
        seen |= (ct_axes)1 << axis;
        ct_layout_append(&layout, from->shape[axis], from->strides[axis]);
    }
    return make_view(tensor, &layout, out);
}

ct_status ct_tensor_transpose_matrices(const ct_tensor *tensor, ct_tensor *out) {
    int ndim = tensor->layout.ndim;
    int64_t axes[CT_MAX_AXES];
    out->storage = NULL;
    if (ndim < 2)
        return CT_FAIL(CT_ERR_VALUE, "matrix transpose needs at least 2 axes, but the shape is %s",
                       ct_shape_text(&tensor->layout).text);
    for (int i = 0; i < ndim; i++)
        axes[i] = i < ndim - 2 ? i : 2 * ndim - 3 - i;
    return ct_tensor_permute(tensor, axes, ndim, out);
}

ct_status ct_tensor_broadcast(const ct_tensor *tensor, const ct_layout *shape, ct_tensor *out) {
    ct_layout layout;
    out->storage = NULL;
    CT_TRY(ct_shape_check(shape, ct_dtype_size(tensor->dtype)));
    ct_layout_copy(&layout, shape);
    layout.offset = tensor->layout.offset;
    if (!ct_layout_broadcast(&tensor->layout, shape, layout.strides))
        return CT_FAIL(CT_ERR_VALUE, "cannot broadcast shape %s to %s",
                       ct_shape_text(&tensor->layout).text, ct_shape_text(shape).text);
    CT_TRY(make_view(tensor, &layout, out));
    out->writable = false;
    return CT_OK;
}

static bool lies_within(const ct_layout *layout, int64_t capacity) {
    __int128_t lowest = layout->offset, highest = lowest;
    for (int i = 0; i < layout->ndim; i++)
        *(layout->strides[i] < 0 ? &lowest : &highest) +=
            (__int128_t)layout->strides[i] * (layout->shape[i] - 1);
    return lowest >= 0 && highest < capacity;
}

ct_status ct_tensor_restride(const ct_tensor *tensor, const ct_layout *layout, ct_tensor *out) {
    ct_layout placed;
    out->storage = NULL;
    CT_TRY(ct_shape_check(layout, ct_dtype_size(tensor->dtype)));
    ct_layout_copy(&placed, layout);
    bool overflows = __builtin_add_overflow(layout->offset, tensor->layout.offset, &placed.offset);
    if (!ct_layout_size(layout))
        placed.offset = 0;
    else if (overflows || !lies_within(&placed, ct_tensor_capacity(tensor)))
        return CT_FAIL(CT_ERR_VALUE,
                       "a view of shape %s with these strides reaches outside the %" PRId64
                       " elements of its storage",
                       ct_shape_text(layout).text, ct_tensor_capacity(tensor));
    CT_TRY(make_view(tensor, &placed, out));
    out->writable &= !ct_layout_may_repeat(&placed);
    return CT_OK;
}

static ct_status rescale(int64_t *elements, const char *what, ct_dtype from, ct_dtype to) {
    int64_t bytes = *elements * ct_dtype_size(from);
    if (bytes % ct_dtype_size(to))
        return CT_FAIL(CT_ERR_VALUE,
                       "cannot view %s as %s: %s, %" PRId64 " bytes, is not a multiple of %d",
                       ct_dtype_name(from), ct_dtype_name(to), what, bytes, ct_dtype_size(to));
    *elements = bytes / ct_dtype_size(to);
    return CT_OK;
}

static ct_status rescale_layout(ct_layout *layout, ct_dtype from, ct_dtype to) {
    int last = layout->ndim - 1;
    bool empty = !ct_layout_size(layout);
    if (last < 0)
        return CT_FAIL(
            CT_ERR_VALUE, "cannot view a 0-d %s as %s: the size would change from %d to %d bytes",
            ct_dtype_name(from), ct_dtype_name(to), ct_dtype_size(from), ct_dtype_size(to));
    if (layout->shape[last] > 1 && layout->strides[last] != 1 && !empty)
        return CT_FAIL(
            CT_ERR_VALUE,
            "cannot view %s as %s, which has another size: the last axis must be contiguous",
            ct_dtype_name(from), ct_dtype_name(to));
    CT_TRY(rescale(&layout->shape[last], "the size of the last axis", from, to));
    if (empty) {
        ct_layout_pack(layout);
        return CT_OK;
    }
    layout->strides[last] = 1;
    for (int i = 0; i < last; i++)
        if (layout->shape[i] > 1)
            CT_TRY(rescale(&layout->strides[i], "a stride", from, to));
    return rescale(&layout->offset, "the offset", from, to);
}

ct_status ct_tensor_reinterpret(const ct_tensor *tensor, ct_dtype dtype, ct_tensor *out) {
    ct_layout layout;
    out->storage = NULL;
    CT_TRY(ct_device_check_dtype(ct_tensor_device(tensor), dtype));
    ct_layout_copy(&layout, &tensor->layout);
    if (ct_dtype_size(dtype) != ct_dtype_size(tensor->dtype))
        CT_TRY(rescale_layout(&layout, tensor->dtype, dtype));
    CT_TRY(make_view(tensor, &layout, out));
    out->dtype = dtype;
    return CT_OK;
}
