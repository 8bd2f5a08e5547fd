#include "autograd/adjoint.h"

#include <stdlib.h>

#include "tensor/gather.h"
#include "tensor/storage.h"
#include "tensor/write.h"

ct_status ct_adjoint_ensure(ct_tensor *adjoint, const ct_step *step) {
    ct_layout flat = {.ndim = 1, .shape = {step->size}};
    return adjoint->storage ? CT_OK
                            : ct_tensor_constant(step->device, step->result.dtype, &flat,
                                                 ct_number_integer(0), adjoint);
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

static ct_status add_whole(ct_tensor *adjoint, const ct_step *step, const ct_layout *window,
                           const ct_tensor *gradient) {
    ct_tensor sum = {0}, result = {0};
    ct_status status = CT_OK;
    if (adjoint->storage) {
        ct_layout_copy(&adjoint->layout, window);
        status = ct_tensor_apply(CT_OP_ADD,
                                 (ct_input[]){ct_input_tensor(adjoint), ct_input_tensor(gradient)},
                                 NULL, &sum);
    }
    if (status == CT_OK)
        status =
            ct_tensor_copy_as(sum.storage ? &sum : gradient, step->result.dtype, window, &result);
    ct_tensor_clear(&sum);
    ct_tensor_replace(adjoint, &result);
    return status;
}

static ct_status add_part(ct_tensor *adjoint, const ct_step *step, const ct_layout *window,
                          const ct_tensor *gradient) {
    ct_tensor part;
    ct_status status = CT_OK;
    CT_TRY(ct_adjoint_ensure(adjoint, step));
    if (ct_layout_may_repeat(window)) {
        CT_TRY(ct_tensor_offsets(step->device, window, &part));
        status = ct_tensor_scatter(adjoint, &part, gradient, CT_SCATTER_COMBINE, CT_OP_ADD);
    } else {
        ct_tensor_window(adjoint, window, &part);
        status = ct_tensor_apply_into(
            CT_OP_ADD, (ct_input[]){ct_input_tensor(&part), ct_input_tensor(gradient)}, &part);
    }
    ct_tensor_clear(&part);
    return status;
}

ct_status ct_adjoint_add(ct_tensor *adjoint, const ct_step *step, const ct_layout *layout,
                         const ct_tensor *gradient) {
    if (!ct_layout_size(&gradient->layout))
        return CT_OK;
    ct_layout window;
    ct_tensor summed, moved = {0};
    ct_layout_copy(&window, layout);
    CT_TRY(undo_broadcast(gradient, &window, &summed));
    ct_status status = CT_OK;
    if (ct_tensor_device(&summed) != step->device) {
        status = ct_tensor_transfer(&summed, step->device, &moved);
        ct_tensor_replace(&summed, &moved);
    }
    bool whole = ct_layout_size(&window) == step->size && ct_layout_is_dense(&window);
    if (status == CT_OK)
        status = (whole ? add_whole : add_part)(adjoint, step, &window, &summed);
    ct_tensor_clear(&summed);
    return status;
}

ct_status ct_step_set_gradient(ct_step *step, ct_tensor *adjoint) {
    ct_tensor *kept = adjoint->storage ? malloc(sizeof *kept) : NULL, *old = step->gradient;
    if (adjoint->storage && !kept) {
        ct_tensor_clear(adjoint);
        return CT_FAIL_HOST_MEMORY();
    }
    if (kept) {
        *kept = *adjoint;
        ct_link_layout(&step->result, &kept->layout);
    }
    step->gradient = kept;
    if (old)
        ct_tensor_clear(old);
    free(old);
    return CT_OK;
}
