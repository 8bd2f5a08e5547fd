/* Adjoints: the gradient of a step's whole storage, gathered from the links that see it.
 *
 * An adjoint is a tensor with a storage of its own, element for element like the step's. Its shape
 * is that of whichever window last filled it; it is empty until something flows. */
#pragma once

#include "tensor/tape.h"

/* Zeros, if nothing has flowed. */
ct_status ct_adjoint_ensure(ct_tensor *adjoint, const ct_step *step);

/* Add `gradient`, which has the shape of the window `layout` or a broadcast of it, in any real
 * dtype and on any device. */
ct_status ct_adjoint_add(ct_tensor *adjoint, const ct_step *step, const ct_layout *layout,
                         const ct_tensor *gradient);

/* Make `adjoint`, which this takes over, the step's accumulated gradient; an empty one forgets it.
 */
ct_status ct_step_set_gradient(ct_step *step, ct_tensor *adjoint);
