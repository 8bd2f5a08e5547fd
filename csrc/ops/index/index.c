/* The basic items of an index select a view. The arrays among them broadcast to one block of
 * offsets into that view, which is spread over the view's other axes for a single gather or
 * scatter. Offsets are expressions that fuse into that, so none of them takes any memory. */
#include "ops/index/index.h"

#include "ops/compress/compress.h"
#include "ops/scatter/scatter.h"
#include "tensor/formula.h"

#include "tensor/storage.h"
#include "tensor/summary.h"
#include "tensor/tape.h"
#include "tensor/write.h"

#include <inttypes.h>
#include <stdlib.h>

/* The most offsets that the host searches for repeats, to spare the device from resolving them. */
enum { HOST_SEARCH_LENGTH = 1 << 10 };

/* An array of an index, with the first axis that it indexes in the view and in the tensor. */
typedef struct {
    const ct_tensor *tensor;
    int axis, source_axis;
} array;

typedef struct {
    ct_tensor view;
    ct_axes axes; /* those of the view that arrays index */
    int place;    /* how many of its other axes come before the block */
    int array_count, mask_count;
    array arrays[CT_MAX_INDEX_ITEMS];
} selection;

static bool is_mask(const ct_tensor *tensor) { return tensor->dtype == CT_BOOL; }

static int axes_indexed(const ct_index *item) {
    if (item->kind == CT_INDEX_ARRAY)
        return is_mask(item->array) ? item->array->layout.ndim : 1;
    return item->kind == CT_INDEX_INTEGER || item->kind == CT_INDEX_SLICE;
}

/* As in NumPy, an axis of length 0 fits any. */
static ct_status check_mask(const ct_layout *mask, const ct_layout *shape, int first) {
    for (int i = 0; i < mask->ndim; i++)
        if (mask->shape[i] && mask->shape[i] != shape->shape[first + i])
            return CT_FAIL(CT_ERR_INDEX,
                           "a mask of shape %s does not match the lengths from axis %d of a tensor "
                           "of shape %s",
                           ct_shape_text(mask).text, first, ct_shape_text(shape).text);
    return CT_OK;
}

/* Split an index into a view and the arrays that index it. Computes nothing. */
static ct_status parse(const ct_tensor *tensor, const ct_index *items, int count, selection *s) {
    static const ct_index whole = {.kind = CT_INDEX_SLICE, .stop = INT64_MAX, .step = 1};
    int unindexed = tensor->layout.ndim;
    for (int i = 0; i < count; i++)
        unindexed -= axes_indexed(&items[i]);
    if (unindexed < 0)
        return CT_FAIL(CT_ERR_INDEX, "too many indices: %d for a tensor of shape %s",
                       tensor->layout.ndim - unindexed, ct_shape_text(&tensor->layout).text);

    ct_index basic[CT_MAX_INDEX_ITEMS + CT_MAX_AXES];
    int basic_count = 0, axis = 0, source_axis = 0, previous = -1;
    s->array_count = s->mask_count = s->place = 0;
    for (int i = 0; i < count; i++) {
        const ct_index *item = &items[i];
        int width = item->kind == CT_INDEX_ELLIPSIS ? unindexed : axes_indexed(item);
        unindexed = item->kind == CT_INDEX_ELLIPSIS ? 0 : unindexed;
        /* The block stays where its items, integers included, stand if they are adjacent. */
        if (item->kind == CT_INDEX_ARRAY || item->kind == CT_INDEX_INTEGER) {
            s->place = previous < 0 ? axis : previous == i - 1 ? s->place : 0;
            previous = i;
        }
        if (item->kind == CT_INDEX_ARRAY) {
            CT_TRY(ct_tensor_check_use("indexing", item->array, ct_tensor_device(tensor)));
            CT_TRY(is_mask(item->array)
                       ? check_mask(&item->array->layout, &tensor->layout, source_axis)
                       : CT_OK);
            s->arrays[s->array_count++] = (array){item->array, axis, source_axis};
            s->mask_count += is_mask(item->array);
            for (int k = 0; k < width; k++)
                basic[basic_count++] = whole;
        } else {
            basic[basic_count++] = *item;
        }
        axis += item->kind == CT_INDEX_NEW_AXIS ? 1 : item->kind == CT_INDEX_INTEGER ? 0 : width;
        source_axis += width;
    }
    CT_TRY(ct_tensor_index(tensor, basic, basic_count, &s->view));
    s->axes = 0;
    for (const array *a = s->arrays; a < s->arrays + s->array_count; a++)
        s->axes |= (ct_axes)((uint64_t)ct_axes_all(is_mask(a->tensor) ? a->tensor->layout.ndim : 1)
                             << a->axis);
    return CT_OK;
}

/* The mask, if that is the only array and is not empty. */
static const array *only_mask(const selection *s) {
    bool alone = s->array_count == 1 && s->mask_count == 1;
    return alone && ct_layout_size(&s->arrays->tensor->layout) ? s->arrays : NULL;
}

/* ---- Offsets. Each of these replaces a tensor with a new one, and clears it on failure. ---- */

static ct_status combine(ct_tensor *tensor, ct_op op, ct_input other) {
    ct_tensor result;
    ct_status status =
        ct_tensor_apply(op, (ct_input[]){ct_input_tensor(tensor), other}, NULL, &result);
    ct_tensor_replace(tensor, &result);
    return status;
}

static ct_input number(int64_t value) { return ct_input_number(ct_number_integer(value)); }

/* Takes over `positions`. `sum` may be empty. */
static ct_status add_term(ct_tensor *sum, ct_tensor *positions, int64_t stride) {
    ct_status status = stride == 1 ? CT_OK : combine(positions, CT_OP_MULTIPLY, number(stride));
    if (status == CT_OK && sum->storage)
        status = combine(positions, CT_OP_ADD, ct_input_tensor(sum));
    ct_tensor_replace(sum, positions);
    return status;
}

/* Takes over `positions`, which count through the mask's elements in row-major order. */
static ct_status add_mask_term(ct_tensor *sum, ct_tensor *positions, const selection *s,
                               const array *mask) {
    ct_layout axes;
    ct_layout_copy(&axes, &mask->tensor->layout);
    for (int i = 0; i < axes.ndim; i++)
        axes.strides[i] = s->view.layout.strides[mask->axis + i];
    ct_layout_simplify(&axes);
    ct_status status = CT_OK;
    for (int i = axes.ndim - 1; i > 0 && status == CT_OK; i--) {
        ct_tensor index;
        ct_tensor_alias(positions, &index);
        status = combine(&index, CT_OP_REMAINDER, number(axes.shape[i]));
        status = status == CT_OK ? add_term(sum, &index, axes.strides[i]) : status;
        status = status == CT_OK ? combine(positions, CT_OP_FLOOR_DIVIDE, number(axes.shape[i]))
                                 : status;
    }
    if (status == CT_OK)
        return add_term(sum, positions, axes.ndim ? axes.strides[0] : 1);
    ct_tensor_clear(positions);
    return status;
}

static ct_status add_integer_term(ct_tensor *sum, const selection *s, const array *indices,
                                  bool may_be_negative) {
    ct_tensor positions, wrapped;
    bool wraps = may_be_negative && ct_dtype_is(indices->tensor->dtype, CT_KIND_SIGNED);
    /* Indices that are the offsets already keep their dtype, which spares a scatter a copy. */
    bool are_offsets = s->view.layout.ndim == 1 && s->view.layout.strides[0] == 1 &&
                       s->array_count == 1 && !wraps && indices->tensor->dtype != CT_UINT64 &&
                       ct_layout_size(&indices->tensor->layout) > HOST_SEARCH_LENGTH;
    if (indices->tensor->dtype == CT_INT64 || are_offsets)
        ct_tensor_alias(indices->tensor, &positions);
    else
        CT_TRY(ct_tensor_cast(indices->tensor, CT_INT64, CT_ORDER_KEEP, &positions));
    if (wraps) {
        ct_input values[] = {ct_input_tensor(&positions),
                             number(s->view.layout.shape[indices->axis])};
        ct_status status = ct_formula_evaluate("where(i < 0, i + n, i)", "in", values, &wrapped);
        ct_tensor_replace(&positions, &wrapped);
        CT_TRY(status);
    }
    return add_term(sum, &positions, s->view.layout.strides[indices->axis]);
}

/* Extend the block over the other axes of the view. */
static ct_status spread(ct_tensor *block, const selection *s) {
    const ct_layout *view = &s->view.layout;
    int own = block->layout.ndim, others = view->ndim - __builtin_popcount(s->axes);
    if (!others)
        return CT_OK;
    if (own + others > CT_MAX_AXES)
        return CT_FAIL(CT_ERR_INDEX, "the result would have %d axes, but at most %d are supported",
                       own + others, CT_MAX_AXES);
    ct_layout rest = {.offset = view->offset};
    for (int axis = 0; axis <= view->ndim; axis++) {
        while (rest.ndim >= s->place && rest.ndim < s->place + own)
            ct_layout_append(&rest, 1, 0);
        if (axis < view->ndim && !ct_axes_has(s->axes, axis))
            ct_layout_append(&rest, view->shape[axis], view->strides[axis]);
    }
    while (block->layout.ndim < rest.ndim - s->place)
        ct_layout_append(&block->layout, 1, 0);

    /* Those of `rest` count from the start of the storage, so that none is negative. */
    ct_tensor offsets;
    CT_TRY(ct_tensor_offsets(ct_tensor_device(block), &rest, &offsets));
    ct_status status = view->offset ? combine(block, CT_OP_SUBTRACT, number(view->offset)) : CT_OK;
    status = status == CT_OK ? combine(block, CT_OP_ADD, ct_input_tensor(&offsets)) : status;
    ct_tensor_clear(&offsets);
    return status;
}

/* ---- The block. ---- */

/* Fail if the lowest or the highest index is out of range. */
static ct_status check_extreme(const array *indices, int64_t length, ct_op op) {
    const ct_tensor *tensor = indices->tensor;
    ct_dtype dtype = tensor->dtype == CT_UINT64 ? CT_UINT64 : CT_INT64;
    ct_tensor extreme;
    int64_t index = 0;
    CT_TRY(ct_tensor_fold(op, tensor, ct_axes_all(tensor->layout.ndim), dtype, &extreme));
    ct_status status = ct_tensor_download(&extreme, &index);
    ct_tensor_clear(&extreme);
    bool is_negative = index < 0 && dtype == CT_INT64;
    if (status != CT_OK || (is_negative ? index >= -length : (uint64_t)index < (uint64_t)length))
        return status;
    return CT_FAIL(CT_ERR_INDEX,
                   "index %s%" PRIu64 " is out of bounds for axis %d with size %" PRId64,
                   is_negative ? "-" : "", is_negative ? -(uint64_t)index : (uint64_t)index,
                   indices->source_axis, length);
}

/* Fills in `limits` for each array of integers, in order. */
static ct_status check_bounds(const selection *s, bool is_empty, ct_limits *limits) {
    const array *end = s->arrays + s->array_count;
    int count = 0;
    for (const array *a = s->arrays; a < end; a++)
        if (!is_mask(a->tensor))
            limits[count++] = (ct_limits){a->tensor, -s->view.layout.shape[a->axis],
                                          s->view.layout.shape[a->axis] - 1};
    bool within = true;
    CT_TRY(is_empty ? CT_OK : ct_tensor_check_limits(limits, count, &within));
    for (const array *a = s->arrays; a < end && !within; a++)
        for (int i = 0; i < 2 && !is_mask(a->tensor); i++)
            CT_TRY(
                check_extreme(a, s->view.layout.shape[a->axis], i ? CT_OP_MAXIMUM : CT_OP_MINIMUM));
    return CT_OK;
}

static ct_status widen(ct_layout *shape, const ct_layout *other) {
    if (ct_shape_broadcast(shape, other))
        return CT_OK;
    return CT_FAIL(CT_ERR_INDEX, "index arrays of shapes %s and %s do not broadcast together",
                   ct_shape_text(shape).text, ct_shape_text(other).text);
}

/* The offsets that the arrays choose, broadcast together. The caller clears `block` in any case. */
static ct_status make_block(const selection *s, ct_tensor *block) {
    const array *end = s->arrays + s->array_count;
    ct_layout shape;
    shape.ndim = 0;
    block->storage = NULL;
    for (const array *a = s->arrays; a < end; a++) {
        if (!is_mask(a->tensor)) {
            CT_TRY(widen(&shape, &a->tensor->layout));
            continue;
        }
        ct_tensor positions;
        CT_TRY(ct_tensor_compress(a->tensor, NULL, &positions));
        ct_status status = widen(&shape, &positions.layout);
        if (status != CT_OK)
            ct_tensor_clear(&positions);
        CT_TRY(status == CT_OK ? add_mask_term(block, &positions, s, a) : status);
    }
    ct_limits limits[CT_MAX_AXES], *next = limits;
    CT_TRY(check_bounds(s, !ct_layout_size(&shape), limits));
    for (const array *a = s->arrays; a < end; a++)
        if (!is_mask(a->tensor))
            CT_TRY(add_integer_term(block, s, a, next++->lowest < 0));
    return block->storage ? CT_OK
                          : ct_tensor_scalar(ct_tensor_device(&s->view), CT_INT64,
                                             (ct_element){{0, 0}}, block);
}

static ct_status make_offsets(const selection *s, ct_tensor *offsets) {
    ct_status status = make_block(s, offsets);
    status = status == CT_OK ? spread(offsets, s) : status;
    if (status != CT_OK)
        ct_tensor_clear(offsets);
    return status;
}

ct_status ct_tensor_locate_selected(const ct_tensor *tensor, const ct_index *items, int count,
                                    ct_tensor *view, ct_tensor *offsets) {
    selection s;
    view->storage = offsets->storage = NULL;
    CT_TRY(parse(tensor, items, count, &s));
    ct_status status = make_offsets(&s, offsets);
    if (status == CT_OK)
        ct_tensor_alias(&s.view, view);
    ct_tensor_clear(&s.view);
    return status;
}

/* ---- Reading. ---- */

ct_status ct_tensor_select(const ct_tensor *tensor, const ct_index *items, int count,
                           ct_tensor *out) {
    selection s;
    ct_tensor offsets;
    out->storage = NULL;
    CT_TRY(parse(tensor, items, count, &s));
    const array *mask = only_mask(&s);
    ct_status status = CT_OK;
    /* Moving the elements themselves saves writing their offsets and reading them again. */
    if (mask && mask->tensor->layout.ndim == s.view.layout.ndim && !ct_tape_tracks(&s.view)) {
        status = ct_tensor_compress(mask->tensor, &s.view, out);
    } else if ((status = make_offsets(&s, &offsets)) == CT_OK) {
        status = ct_tensor_gather(&s.view, &offsets, out);
        ct_tensor_clear(&offsets);
    }
    ct_tensor_clear(&s.view);
    return status;
}

/* ---- Writing. ---- */

static int compare_offsets(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Whether no place is chosen twice, as far as the host can cheaply tell. */
static ct_status find_if_distinct(const selection *s, const ct_tensor *block, bool *out) {
    int64_t size = ct_layout_size(&block->layout), offsets[HOST_SEARCH_LENGTH];
    *out = size <= 1 || s->mask_count == s->array_count;
    if (*out || size > HOST_SEARCH_LENGTH)
        return CT_OK;
    for (const array *a = s->arrays; a < s->arrays + s->array_count; a++)
        if (!a->tensor->storage->value->buffer || !a->tensor->storage->value->buffer->data)
            return CT_OK;
    CT_TRY(ct_tensor_download(block, offsets));
    qsort(offsets, size, sizeof *offsets, compare_offsets);
    *out = true;
    for (int64_t i = 1; i < size; i++)
        *out &= offsets[i] != offsets[i - 1];
    return CT_OK;
}

/* Every selected place gets the same, so nothing needs counting and this fuses. */
static ct_status assign_where(const selection *s, const array *mask, const ct_tensor *values) {
    ct_tensor condition, typed, result;
    CT_TRY(ct_tensor_cast(values, s->view.dtype, CT_ORDER_KEEP, &typed));
    ct_tensor_alias(mask->tensor, &condition);
    while (condition.layout.ndim < s->view.layout.ndim - mask->axis)
        ct_layout_append(&condition.layout, 1, 0);
    ct_input inputs[] = {ct_input_tensor(&condition), ct_input_tensor(&typed),
                         ct_input_tensor(&s->view)};
    ct_status status = ct_tensor_apply(CT_OP_WHERE, inputs, NULL, &result);
    ct_tensor_clear(&condition);
    ct_tensor_clear(&typed);
    return status == CT_OK ? ct_tensor_assign_over(&s->view, &result) : status;
}

static ct_status assign(const selection *s, const ct_tensor *values) {
    const array *mask = only_mask(s);
    if (mask && values->layout.ndim <= s->view.layout.ndim - mask->axis - mask->tensor->layout.ndim)
        return assign_where(s, mask, values);

    ct_tensor offsets;
    bool is_unique = ct_layout_size(&values->layout) == 1;
    ct_status status = make_block(s, &offsets);
    if (status == CT_OK && !is_unique)
        status = find_if_distinct(s, &offsets, &is_unique);
    status = status == CT_OK ? spread(&offsets, s) : status;
    if (status == CT_OK)
        status = ct_tensor_scatter(&s->view, &offsets, values,
                                   is_unique ? CT_SCATTER_UNIQUE : CT_SCATTER_LAST, CT_OP_ADD);
    ct_tensor_clear(&offsets);
    return status;
}

ct_status ct_tensor_assign_selected(const ct_tensor *tensor, const ct_index *items, int count,
                                    const ct_tensor *values) {
    selection s;
    ct_tensor trimmed;
    CT_TRY(parse(tensor, items, count, &s));
    ct_tensor_alias(values, &trimmed);
    trimmed.layout.ndim = 0;
    for (int i = 0; i < values->layout.ndim; i++)
        if (trimmed.layout.ndim || values->layout.shape[i] != 1)
            ct_layout_append(&trimmed.layout, values->layout.shape[i], values->layout.strides[i]);
    ct_status status = assign(&s, &trimmed);
    ct_tensor_clear(&trimmed);
    ct_tensor_clear(&s.view);
    return status;
}
