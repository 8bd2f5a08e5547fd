/* Adjoints: the gradient of a whole storage, gathered from the links that see it.
 *
 * An adjoint is a storage of its own, element for element like a step's result, in the dtype of its
 * gradients. It is NULL until something is added to it. */
#pragma once

#include "tensor/rule.h"

/* A window on `*adjoint`, which is that of `result`, like that result's own. Zeros if it is NULL.
 */
ct_status ct_adjoint_window(ct_storage **adjoint, const ct_link *result, ct_device *device,
                            ct_tensor *out);

/* Add to the adjoint of the result that `link` sees. The gradient may be on any device. */
ct_status ct_adjoint_add(ct_storage **adjoint, const ct_link *link, const ct_gradient *gradient);

void ct_adjoint_clear(ct_storage **adjoint);

/* `tensor`, which has a history, as a link. It borrows the tensor's shape and strides. */
ct_link ct_link_to(const ct_tensor *tensor);

/* The adjoint, which this clears, as a gradient in the step's own dtype. */
ct_status ct_adjoint_round(ct_storage **adjoint, const ct_step *step, ct_tensor *out);

/* Make `gradient`, which this takes over, the step's `.grad`; an empty one forgets that. */
ct_status ct_step_set_gradient(ct_step *step, ct_tensor *gradient);
