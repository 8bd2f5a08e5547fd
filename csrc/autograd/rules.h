/* Gradient rules, written as ordinary ops: they fuse, and go on the tape if it is on. */
#pragma once

#include "tensor/tape.h"

/* Add to `into`, the adjoint of link `i`'s history, its share of `adjoint`, the step's own. Link 0
 * of a write uses `adjoint` up, so it comes last. */
ct_status ct_rule_apply(ct_step *step, int i, ct_tensor *adjoint, ct_tensor *into);
