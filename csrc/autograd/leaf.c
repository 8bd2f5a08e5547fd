/* Making leaves, and their `.grad`. */
#include "autograd/adjoint.h"
#include "autograd/autograd.h"
#include "tensor/storage.h"

bool ct_autograd_is_required(const ct_tensor *tensor) { return ct_tensor_has_history(tensor); }

bool ct_autograd_is_leaf(const ct_tensor *tensor) {
    return ct_tensor_has_history(tensor) && ct_step_is_leaf(tensor->storage->history);
}

static ct_status release_leaf(ct_tensor *tensor) {
    if (!ct_autograd_is_leaf(tensor))
        return CT_FAIL(CT_ERR_RUNTIME,
                       "requires_grad can be turned off only for a leaf; use detach()");
    ct_storage_set_history(tensor->storage, NULL);
    return CT_OK;
}

ct_status ct_autograd_require(ct_tensor *tensor, bool required) {
    if (required == ct_tensor_has_history(tensor))
        return CT_OK;
    if (!required)
        return release_leaf(tensor);
    if (!ct_dtype_is(tensor->dtype, CT_KINDS_INEXACT))
        return CT_FAIL(CT_ERR_TYPE, "only floating-point tensors can require gradients, not %s",
                       ct_dtype_name(tensor->dtype));
    /* A history belongs to a storage, so a leaf must have one to itself. */
    if (tensor->storage->history || !ct_tensor_is_whole(tensor)) {
        ct_tensor constant, own;
        ct_tensor_alias(tensor, &constant);
        ct_tensor_detach(&constant);
        ct_status status = ct_tensor_cast(&constant, tensor->dtype, CT_ORDER_KEEP, &own);
        ct_tensor_clear(&constant);
        CT_TRY(status);
        ct_tensor_replace(tensor, &own);
    }
    tensor->storage->attached += tensor->detached;
    tensor->detached = false;
    return ct_step_create(&(ct_step_spec){.name = "a leaf"}, tensor, 1, &tensor->storage->history);
}

ct_status ct_autograd_get(const ct_tensor *tensor, ct_tensor *out) {
    const ct_step *step = ct_tensor_has_history(tensor) ? tensor->storage->history : NULL;
    out->storage = NULL;
    if (step && step->gradient && ct_step_allows_view(step, tensor->dtype)) {
        ct_tensor_window(step->gradient, &tensor->layout, out);
        out->dtype = tensor->dtype;
        out->writable = tensor->writable;
        tensor->storage->lent_gradient = true;
    }
    return CT_OK;
}

ct_status ct_autograd_set(const ct_tensor *tensor, const ct_tensor *gradient) {
    if (!ct_tensor_has_history(tensor) ||
        !ct_step_allows_view(tensor->storage->history, tensor->dtype))
        return gradient ? CT_FAIL(CT_ERR_RUNTIME,
                                  "cannot set the grad of a tensor that does not require gradients")
                        : CT_OK;
    if (gradient && !ct_shape_equal(&gradient->layout, &tensor->layout))
        return CT_FAIL(CT_ERR_VALUE, "a grad of shape %s does not fit a tensor of shape %s",
                       ct_shape_text(&gradient->layout).text, ct_shape_text(&tensor->layout).text);
    CT_TRY(gradient ? ct_tensor_check_use("grad", gradient, ct_tensor_device(tensor)) : CT_OK);
    ct_link link = ct_link_to(tensor);
    ct_step *step = ct_step_retain(link.history);
    ct_tensor whole = {0};
    ct_status status = CT_OK;
    if (gradient) {
        ct_storage *adjoint = NULL;
        ct_gradient given = {0};
        ct_tensor_alias(gradient, &given.values);
        ct_tensor_detach(&given.values);
        status = ct_adjoint_add(&adjoint, &link, &given);
        ct_tensor_clear(&given.values);
        if (status == CT_OK)
            status = ct_adjoint_round(&adjoint, step, &whole);
        ct_adjoint_clear(&adjoint);
    }
    if (status == CT_OK)
        status = ct_step_set_gradient(step, &whole);
    ct_step_release(step);
    return status;
}
