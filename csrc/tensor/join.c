#include "tensor/join.h"

#include "tensor/rule.h"
#include "tensor/storage.h"

#include <stdlib.h>

/* Each piece gets its slice of the gradient. */
static ct_status differentiate(ct_backward *backward) {
    const ct_step *step = backward->step;
    int axis = *(const int *)step->attributes;
    ct_layout slice;
    ct_layout_copy(&slice, &backward->g->layout);
    for (int i = 0; i < step->count; i++) {
        slice.shape[axis] = step->links[i].shape[axis];
        if (backward->gradients[i].wanted)
            ct_tensor_window(backward->g, &slice, &backward->gradients[i].values);
        slice.offset += slice.shape[axis] * slice.strides[axis];
    }
    return CT_OK;
}

static const ct_gradient_rule join_rule = {.apply = differentiate};

static ct_status infer_layout(const ct_tensor *const *pieces, int count, int axis, ct_order order,
                              ct_layout *out) {
    const ct_layout *first = &pieces[0]->layout, *longest = first;
    ct_layout_copy(out, first);
    out->shape[axis] = 0;
    for (int i = 0; i < count; i++) {
        const ct_layout *own = &pieces[i]->layout;
        CT_TRY(ct_tensor_check_use("concat", pieces[i], ct_tensor_device(pieces[0])));
        bool fits = own->ndim == first->ndim;
        for (int k = 0; fits && k < own->ndim; k++)
            fits = k == axis || own->shape[k] == first->shape[k];
        if (!fits)
            return CT_FAIL(CT_ERR_VALUE, "concat: shapes %s and %s differ beside axis %d",
                           ct_shape_text(first).text, ct_shape_text(own).text, axis);
        if (__builtin_add_overflow(out->shape[axis], own->shape[axis], &out->shape[axis]))
            return CT_FAIL(CT_ERR_VALUE, "concat: the result would be too long");
        longest = own->shape[axis] > longest->shape[axis] ? own : longest;
    }
    CT_TRY(ct_shape_check(out, 1));
    int axes[CT_MAX_AXES];
    for (int i = 0; i < out->ndim; i++)
        axes[i] = i;
    if (order == CT_ORDER_KEEP)
        ct_layout_order(longest, &(const int64_t *){longest->strides}, 1, axes);
    ct_layout_pack_in_order(out, axes);
    return CT_OK;
}

/* A program may compute a piece where another is used. Where the piece has length 1, a stride that
 * carries on from the next axis makes that stray outside its buffer, rather than read it again. */
static void place(const ct_tensor *piece, const ct_layout *joined, int axis, int64_t start,
                  ct_operand *out) {
    ct_tensor_operand(piece, out->cast, &piece->layout, out);
    int64_t *strides = out->at.strides;
    for (int i = 0; i < joined->ndim && piece->layout.shape[axis] == 1; i++)
        if (i != axis && joined->shape[i] > 1 &&
            joined->strides[i] * joined->shape[i] == joined->strides[axis])
            strides[axis] = strides[i] * joined->shape[i];
    if (piece->layout.shape[axis] == 1 && joined->strides[axis] == 1)
        strides[axis] = piece->layout.strides[axis];
    out->start = start;
    out->at.offset -= start * strides[axis];
}

static ct_status record(const ct_tensor *const *pieces, int count, int axis, ct_dtype dtype,
                        const ct_layout *layout, ct_operand *sources, ct_tensor *out) {
    ct_recipe recipe = {CT_VALUE_JOIN, 0, dtype, layout, sources, 0};
    int64_t start = 0;
    for (int i = 0; i < count; start += pieces[i++]->layout.shape[axis])
        if (pieces[i]->layout.shape[axis]) {
            sources[recipe.source_count].cast = dtype;
            place(pieces[i], layout, axis, start, &sources[recipe.source_count++]);
        }
    /* A value has only the axes that are longer than 1, in the order of their strides. */
    for (int i = 0; i < layout->ndim; i++)
        recipe.op += layout->shape[i] > 1 && layout->strides[i] > layout->strides[axis];
    recipe.kind = recipe.source_count > 1 ? CT_VALUE_JOIN : CT_VALUE_COPY;
    return ct_tensor_record(ct_tensor_device(pieces[0]), &recipe, out);
}

ct_status ct_tensor_join(const ct_tensor *const *pieces, int count, int64_t axis, ct_dtype dtype,
                         ct_order order, ct_tensor *out) {
    ct_layout layout;
    int along = 0;
    out->storage = NULL;
    CT_TRY(ct_axis_normalize(axis, pieces[0]->layout.ndim, &along));
    CT_TRY(infer_layout(pieces, count, along, order, &layout));
    CT_TRY(ct_tensor_check_new(ct_tensor_device(pieces[0]), dtype, &layout));
    ct_operand *sources = malloc((size_t)count * (sizeof(ct_operand) + sizeof(ct_input)));
    if (!sources)
        return CT_FAIL_HOST_MEMORY();
    ct_input *inputs = (ct_input *)(sources + count);
    for (int i = 0; i < count; i++)
        inputs[i] = ct_input_tensor(pieces[i]);
    ct_status status = record(pieces, count, along, dtype, &layout, sources, out);
    if (status == CT_OK)
        status = ct_tape_record(
            &(ct_step_spec){&join_rule, "concat", inputs, count, &along, sizeof along}, out, 1);
    free(sources);
    return status;
}
