#include "base/layout.h"

#include <inttypes.h>
#include <stdio.h>

ct_shape_string ct_shape_text(const ct_layout *shape) {
    ct_shape_string out = {"("};
    size_t used = 1;
    for (int i = 0; i < shape->ndim; i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64,
                                 i ? ", " : "", shape->shape[i]);
    snprintf(out.text + used, sizeof out.text - used, shape->ndim == 1 ? ",)" : ")");
    return out;
}

ct_status ct_shape_check(const ct_layout *shape, int itemsize) {
    int64_t bytes = itemsize;
    for (int i = 0; i < shape->ndim; i++) {
        if (shape->shape[i] < 0)
            return CT_FAIL(CT_ERR_VALUE, "negative dimensions are not allowed: shape %s",
                           ct_shape_text(shape).text);
        /* An empty axis does not excuse the others: their product is a stride. */
        if (__builtin_mul_overflow(bytes, ct_max(shape->shape[i], 1), &bytes))
            return CT_FAIL(CT_ERR_VALUE, "tensor is too big: the size of shape %s overflows",
                           ct_shape_text(shape).text);
    }
    return CT_OK;
}

bool ct_shape_equal(const ct_layout *a, const ct_layout *b) {
    if (a->ndim != b->ndim)
        return false;
    for (int i = 0; i < a->ndim; i++)
        if (a->shape[i] != b->shape[i])
            return false;
    return true;
}

static int64_t length_from_end(const ct_layout *shape, int position) {
    return position <= shape->ndim ? shape->shape[shape->ndim - position] : 1;
}

bool ct_shape_broadcast(ct_layout *shape, const ct_layout *other) {
    int ndim = (int)ct_max(shape->ndim, other->ndim);
    for (int i = 1; i <= ndim; i++) {
        int64_t a = length_from_end(shape, i), b = length_from_end(other, i);
        if (a != b && a != 1 && b != 1)
            return false;
    }
    for (int i = 1; i <= ndim; i++) {
        int64_t a = length_from_end(shape, i);
        shape->shape[ndim - i] = a == 1 ? length_from_end(other, i) : a;
    }
    shape->ndim = ndim;
    return true;
}

ct_status ct_axis_normalize(int64_t axis, int ndim, int *out) {
    if (axis < -ndim || axis >= ndim)
        return CT_FAIL(CT_ERR_AXIS, "axis %" PRId64 " is out of bounds for array of dimension %d",
                       axis, ndim);
    *out = (int)(axis < 0 ? axis + ndim : axis);
    return CT_OK;
}

void ct_layout_pack_in_order(ct_layout *layout, const int *order) {
    /* Unsigned, so that a shape which has yet to be checked wraps harmlessly. */
    uint64_t stride = 1;
    layout->offset = 0;
    for (int i = layout->ndim - 1; i >= 0; i--) {
        int axis = order ? order[i] : i;
        layout->strides[axis] = (int64_t)stride;
        stride *= (uint64_t)ct_max(layout->shape[axis], 1);
    }
}

void ct_layout_pack(ct_layout *layout) { ct_layout_pack_in_order(layout, NULL); }

/* 1 if the operands that can tell all put `axis` inside `other`, -1 if any does not, else 0. */
static int vote_inside(const ct_layout *shape, const int64_t *const *strides, int count, int axis,
                       int other) {
    int vote = 0;
    if (shape->shape[axis] == 1 || shape->shape[other] == 1)
        return 0;
    for (int i = 0; i < count; i++) {
        if (!strides[i][axis] || !strides[i][other])
            continue;
        if (ct_abs(strides[i][axis]) >= ct_abs(strides[i][other]))
            return -1;
        vote = 1;
    }
    return vote;
}

void ct_layout_order(const ct_layout *shape, const int64_t *const *strides, int count, int *order) {
    /* An insertion sort from the innermost axis out, in which row-major order wins conflicts. */
    for (int axis = shape->ndim - 1; axis >= 0; axis--) {
        int place = axis;
        for (int i = axis + 1; i < shape->ndim; i++) {
            int vote = vote_inside(shape, strides, count, axis, order[i]);
            if (vote < 0)
                break;
            if (vote > 0)
                place = i;
        }
        for (int i = axis; i < place; i++)
            order[i] = order[i + 1];
        order[place] = axis;
    }
}

bool ct_layout_is_packed(const ct_layout *layout) {
    int64_t stride = 1;
    bool packed = true;
    for (int i = layout->ndim - 1; i >= 0; i--) {
        packed &= layout->shape[i] == 1 || layout->strides[i] == stride;
        stride *= layout->shape[i];
    }
    return packed || stride == 0;
}

/* The axes longer than one, by rising absolute stride. */
static void sort_by_stride(const ct_layout *layout, ct_layout *out) {
    out->ndim = 0;
    for (int axis = layout->ndim - 1; axis >= 0; axis--) {
        if (layout->shape[axis] <= 1)
            continue;
        int i = out->ndim++;
        for (; i > 0 && ct_abs(out->strides[i - 1]) > ct_abs(layout->strides[axis]); i--) {
            out->shape[i] = out->shape[i - 1];
            out->strides[i] = out->strides[i - 1];
        }
        out->shape[i] = layout->shape[axis];
        out->strides[i] = layout->strides[axis];
    }
}

bool ct_layout_is_dense(const ct_layout *layout) {
    if (ct_layout_is_packed(layout))
        return true;
    ct_layout sorted;
    sort_by_stride(layout, &sorted);
    int64_t stride = 1;
    for (int i = 0; i < sorted.ndim; i++) {
        if (sorted.strides[i] != stride)
            return false;
        stride *= sorted.shape[i];
    }
    return true;
}

bool ct_layout_may_repeat(const ct_layout *layout) {
    if (ct_layout_is_packed(layout))
        return false;
    ct_layout sorted;
    sort_by_stride(layout, &sorted);
    int64_t reach = 0;
    for (int i = 0; i < sorted.ndim; i++) {
        if (ct_abs(sorted.strides[i]) <= reach)
            return true;
        reach += ct_abs(sorted.strides[i]) * (sorted.shape[i] - 1);
    }
    return false;
}

bool ct_layout_equal(const ct_layout *a, const ct_layout *b) {
    if (a->offset != b->offset || !ct_shape_equal(a, b))
        return false;
    for (int i = 0; i < a->ndim; i++)
        if (a->shape[i] > 1 && a->strides[i] != b->strides[i])
            return false;
    return true;
}

void ct_layout_extent(const ct_layout *layout, int64_t *lowest, int64_t *highest) {
    *lowest = *highest = layout->offset;
    for (int i = 0; i < layout->ndim; i++)
        *(layout->strides[i] < 0 ? lowest : highest) += layout->strides[i] * (layout->shape[i] - 1);
}

bool ct_layout_broadcast(const ct_layout *layout, const ct_layout *shape, int64_t *strides) {
    int extra = shape->ndim - layout->ndim;
    if (extra < 0)
        return false;
    for (int i = 0; i < shape->ndim; i++) {
        int64_t length = i < extra ? 1 : layout->shape[i - extra];
        if (length != 1 && length != shape->shape[i])
            return false;
        strides[i] = length == 1 ? 0 : layout->strides[i - extra];
    }
    return true;
}

void ct_layout_simplify(ct_layout *layout) {
    int kept = 0;
    for (int i = 0; i < layout->ndim; i++) {
        int64_t length = layout->shape[i], stride = layout->strides[i];
        if (length == 1)
            continue;
        if (kept && layout->strides[kept - 1] == stride * length)
            length *= layout->shape[--kept];
        layout->shape[kept] = length;
        layout->strides[kept++] = stride;
    }
    layout->ndim = kept;
}

bool ct_layout_reshape(const ct_layout *layout, ct_layout *out) {
    if (ct_layout_is_packed(layout)) {
        ct_layout_pack(out);
        out->offset = layout->offset;
        return true;
    }
    /* Each run that one stride walks must be cut into a whole number of new axes. */
    ct_layout runs;
    ct_layout_copy(&runs, layout);
    ct_layout_simplify(&runs);
    int64_t left = 1, stride = 1;
    for (int i = out->ndim - 1; i >= 0; i--) {
        if (left == 1 && out->shape[i] != 1 && runs.ndim) {
            left = runs.shape[--runs.ndim];
            stride = runs.strides[runs.ndim];
        }
        if (left % out->shape[i])
            return false;
        out->strides[i] = stride;
        stride *= out->shape[i];
        left /= out->shape[i];
    }
    out->offset = layout->offset;
    return true;
}
