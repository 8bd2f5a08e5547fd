#include "autograd/adjoint.h"

#include <stdlib.h>

#include "ops/scatter/scatter.h"
#include "tensor/join.h"
#include "tensor/storage.h"
#include "tensor/write.h"

enum {
    MOST_OFFSETS = 1 << 14, /* of a sliding window, that are added one by one */
    /* A slab of a storage is padded, rather than added in place, if so few would cover it all, and
     * if its runs are this long. */
    MOST_SLABS = 4,
    SHORTEST_RUN = 16,
};

/* A borrowed window on an adjoint. */
static ct_tensor window_on(ct_storage *adjoint, ct_dtype dtype, const ct_layout *layout) {
    ct_tensor window;
    window.storage = adjoint;
    window.dtype = ct_gradient_dtype(dtype);
    window.writable = true;
    window.detached = false;
    ct_layout_copy(&window.layout, layout);
    return window;
}

void ct_adjoint_clear(ct_storage **adjoint) {
    ct_tensor owner;
    owner.storage = *adjoint;
    owner.detached = false;
    ct_tensor_clear(&owner);
    *adjoint = NULL;
}

static ct_status start_from_zero(ct_storage **adjoint, const ct_link *result, ct_device *device) {
    if (*adjoint)
        return CT_OK;
    ct_tensor zeros;
    CT_TRY(ct_tensor_constant(device, ct_gradient_dtype(result->dtype),
                              &(ct_layout){.ndim = 1, .shape = {ct_link_size(result)}},
                              ct_number_integer(0), &zeros));
    *adjoint = zeros.storage;
    return CT_OK;
}

ct_status ct_adjoint_window(ct_storage **adjoint, const ct_link *result, ct_device *device,
                            ct_tensor *out) {
    ct_layout layout;
    out->storage = NULL;
    CT_TRY(start_from_zero(adjoint, result, device));
    ct_link_layout(result, &layout);
    ct_tensor borrowed = window_on(*adjoint, result->dtype, &layout);
    ct_tensor_alias(&borrowed, out);
    return CT_OK;
}

ct_link ct_link_to(const ct_tensor *tensor) {
    return (ct_link){.history = tensor->storage->history,
                     .dtype = tensor->dtype,
                     .ndim = tensor->layout.ndim,
                     .offset = tensor->layout.offset,
                     .shape = (int64_t *)tensor->layout.shape,
                     .strides = (int64_t *)tensor->layout.strides};
}

/* Sum `gradient` over the axes along which the window repeats an element, and drop them from it. */
static ct_status undo_broadcast(const ct_tensor *gradient, ct_layout *window, ct_tensor *out) {
    int extra = gradient->layout.ndim - window->ndim;
    ct_axes axes = ct_axes_all(extra);
    bool sums = false;
    for (int i = 0; i < window->ndim; i++) {
        window->shape[i] = window->strides[i] ? window->shape[i] : 1;
        axes |= (ct_axes)(window->shape[i] == 1) << (extra + i);
    }
    for (int i = 0; i < gradient->layout.ndim; i++)
        sums |= ct_axes_has(axes, i) && gradient->layout.shape[i] != 1;
    if (sums)
        CT_TRY(
            ct_tensor_fold(CT_OP_ADD, gradient, axes, ct_dtypes[gradient->dtype].arithmetic, out));
    else
        ct_tensor_alias(gradient, out);
    ct_layout *layout = &out->layout;
    layout->ndim = 0;
    for (int i = 0; i < window->ndim; i++)
        ct_layout_append(layout, layout->shape[extra + i], layout->strides[extra + i]);
    return CT_OK;
}

static ct_status add_whole(ct_storage **adjoint, const ct_tensor *window,
                           const ct_tensor *gradient) {
    ct_tensor sum = {0}, result;
    ct_input terms[] = {ct_input_tensor(window), ct_input_tensor(gradient)};
    if (*adjoint)
        CT_TRY(ct_tensor_apply(CT_OP_ADD, terms, NULL, &sum));
    ct_status status =
        ct_tensor_copy_as(*adjoint ? &sum : gradient, window->dtype, &window->layout, &result);
    ct_tensor_clear(&sum);
    CT_TRY(status);
    ct_adjoint_clear(adjoint);
    *adjoint = result.storage;
    return CT_OK;
}

/* An axis of a layout that repeats elements: the shorter of the first two that overlap. */
static int overlapping_axis(const ct_layout *layout) {
    int order[CT_MAX_AXES], i = ct_value_order_axes(layout, ~(ct_axes)0, order) - 1;
    for (int64_t reach = 0; ct_abs(layout->strides[order[i]]) > reach; i--)
        reach += ct_abs(layout->strides[order[i]]) * (layout->shape[order[i]] - 1);
    return layout->shape[order[i]] < layout->shape[order[i + 1]] ? order[i] : order[i + 1];
}

static ct_status add_part(const ct_tensor *window, const ct_tensor *gradient, int64_t launches);

/* Sliding windows overlap, but those at one offset within them do not. */
static ct_status add_each_offset(const ct_tensor *window, const ct_tensor *gradient, int axis,
                                 int64_t launches) {
    ct_tensor part = *window, share = *gradient; /* borrowed */
    part.layout.shape[axis] = share.layout.shape[axis] = 1;
    for (int64_t i = 0; i < window->layout.shape[axis]; i++) {
        CT_TRY(add_part(&part, &share, launches / window->layout.shape[axis]));
        part.layout.offset += part.layout.strides[axis];
        share.layout.offset += share.layout.strides[axis];
    }
    return CT_OK;
}

static ct_status add_part(const ct_tensor *window, const ct_tensor *gradient, int64_t launches) {
    if (!ct_layout_may_repeat(&window->layout)) {
        ct_input terms[] = {ct_input_tensor(window), ct_input_tensor(gradient)};
        return ct_tensor_apply_into(CT_OP_ADD, terms, window);
    }
    int axis = overlapping_axis(&window->layout);
    if (window->layout.shape[axis] <= launches)
        return add_each_offset(window, gradient, axis, launches);
    ct_tensor offsets, all = window_on(window->storage, window->dtype, &(ct_layout){0});
    CT_TRY(ct_tensor_offsets(ct_tensor_device(window), &window->layout, &offsets));
    ct_status status = ct_tensor_scatter(&all, &offsets, gradient, CT_SCATTER_COMBINE, CT_OP_ADD);
    ct_tensor_clear(&offsets);
    return status;
}

/* A window that is the whole of its storage but for one axis, as each part of a split is. */
typedef struct {
    ct_layout whole; /* with the window's strides, and that axis at its full length */
    int axis;
    int64_t start; /* of the window along it */
} slab;

static bool find_slab(const ct_layout *window, int64_t size, slab *out) {
    int order[CT_MAX_AXES], inner = ct_value_order_axes(window, ~(ct_axes)0, order);
    int64_t run = 1;
    for (; inner && window->strides[order[inner - 1]] == run; inner--)
        run *= window->shape[order[inner - 1]];
    if (run < SHORTEST_RUN || ct_layout_size(window) * MOST_SLABS < size)
        return false;
    out->axis = order[inner];
    int64_t stride = window->strides[out->axis];
    int64_t pitch = inner ? window->strides[order[inner - 1]] : size;
    out->start = window->offset / stride;
    ct_layout_copy(&out->whole, window);
    out->whole.offset = 0;
    out->whole.shape[out->axis] = pitch / stride;
    for (int i = 0; i < inner; i++)
        if (window->strides[order[i]] < 0)
            return false;
    return window->offset % stride == 0 && window->offset + run <= pitch &&
           ct_layout_size(&out->whole) == size && ct_layout_is_dense(&out->whole);
}

/* `gradient` between zeros. That stays pending, so the gradients of a split's parts are joined by
 * one kernel. */
static ct_status add_slab(ct_storage **adjoint, const ct_tensor *window, const slab *place,
                          const ct_tensor *gradient) {
    ct_device *device = ct_tensor_device(gradient);
    ct_tensor before = {0}, after = {0}, padded = {0};
    ct_layout margin;
    ct_layout_copy(&margin, &place->whole);
    margin.shape[place->axis] = place->start;
    ct_status status =
        ct_tensor_constant(device, window->dtype, &margin, ct_number_integer(0), &before);
    margin.shape[place->axis] =
        place->whole.shape[place->axis] - place->start - gradient->layout.shape[place->axis];
    if (status == CT_OK)
        status = ct_tensor_constant(device, window->dtype, &margin, ct_number_integer(0), &after);
    if (status == CT_OK)
        status = ct_tensor_join((const ct_tensor *[]){&before, gradient, &after}, 3, place->axis,
                                window->dtype, CT_ORDER_C, &padded);
    if (status == CT_OK)
        status = add_whole(adjoint, window, &padded);
    ct_tensor_clear(&before);
    ct_tensor_clear(&after);
    ct_tensor_clear(&padded);
    return status;
}

/* Bring `gradient` to `device`, and drop any imaginary part that `dtype` has no use for. */
static ct_status conform(ct_tensor *gradient, ct_device *device, ct_dtype dtype) {
    ct_tensor other = {0};
    if (ct_dtype_is(gradient->dtype, CT_KIND_COMPLEX) && !ct_dtype_is(dtype, CT_KIND_COMPLEX)) {
        CT_TRY(ct_tensor_cast(gradient, ct_dtype_real(gradient->dtype), CT_ORDER_KEEP, &other));
        ct_tensor_replace(gradient, &other);
    }
    if (ct_tensor_device(gradient) != device) {
        CT_TRY(ct_tensor_transfer(gradient, device, &other));
        ct_tensor_replace(gradient, &other);
    }
    return CT_OK;
}

static ct_status add_in_window(ct_storage **adjoint, const ct_link *link, ct_layout *layout,
                               ct_tensor *gradient) {
    ct_device *device = link->history->device;
    const ct_link *result = &link->history->results[link->result];
    CT_TRY(conform(gradient, device, link->dtype));
    bool is_whole = ct_layout_size(layout) * ct_dtype_size(link->dtype) ==
                        ct_link_size(result) * ct_dtype_size(result->dtype) &&
                    ct_layout_is_dense(layout);
    slab place;
    bool is_stored = *adjoint && (*adjoint)->value->buffer;
    if (!is_whole && !is_stored && link->dtype == result->dtype &&
        ct_shape_equal(layout, &gradient->layout) &&
        find_slab(layout, ct_link_size(result), &place)) {
        ct_tensor whole = window_on(*adjoint, link->dtype, &place.whole);
        return add_slab(adjoint, &whole, &place, gradient);
    }
    if (!is_whole)
        CT_TRY(start_from_zero(adjoint, result, device));
    ct_tensor window = window_on(*adjoint, link->dtype, layout);
    return is_whole ? add_whole(adjoint, &window, gradient)
                    : add_part(&window, gradient, MOST_OFFSETS);
}

ct_status ct_adjoint_add(ct_storage **adjoint, const ct_link *link, const ct_gradient *gradient) {
    const ct_step *step = link->history;
    if (step->result_count == 1 && !ct_step_allows_view(step, link->dtype))
        return CT_FAIL(CT_ERR_RUNTIME, "view has no gradient rule, from %s to %s",
                       ct_dtype_name(step->results->dtype), ct_dtype_name(link->dtype));
    if (!gradient->values.storage || !ct_layout_size(&gradient->values.layout))
        return CT_OK;

    ct_layout layout;
    ct_link_layout(link, &layout);
    if (gradient->offsets.storage) {
        CT_TRY(start_from_zero(adjoint, &step->results[link->result], step->device));
        ct_tensor all = window_on(*adjoint, link->dtype, &layout);
        return ct_tensor_scatter(&all, &gradient->offsets, &gradient->values, CT_SCATTER_COMBINE,
                                 CT_OP_ADD);
    }
    ct_tensor summed;
    CT_TRY(undo_broadcast(&gradient->values, &layout, &summed));
    ct_status status = add_in_window(adjoint, link, &layout, &summed);
    ct_tensor_clear(&summed);
    return status;
}

ct_status ct_adjoint_round(ct_storage **adjoint, const ct_step *step, ct_tensor *out) {
    ct_tensor wide;
    CT_TRY(ct_adjoint_window(adjoint, step->results, step->device, &wide));
    ct_status status = ct_tensor_copy_as(&wide, step->results->dtype, &wide.layout, out);
    ct_tensor_clear(&wide);
    ct_adjoint_clear(adjoint);
    return status;
}

ct_status ct_step_set_gradient(ct_step *step, ct_tensor *gradient) {
    ct_tensor *kept = gradient->storage ? malloc(sizeof *kept) : NULL, *old = step->gradient;
    if (gradient->storage && !kept) {
        ct_tensor_clear(gradient);
        return CT_FAIL_HOST_MEMORY();
    }
    if (kept) {
        *kept = *gradient;
        gradient->storage = NULL;
    }
    step->gradient = kept;
    if (old)
        ct_tensor_clear(old);
    free(old);
    return CT_OK;
}
