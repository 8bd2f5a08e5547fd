/* Gradient rules, written as ordinary ops: they fuse, and go on the tape if it is on. */
#pragma once

#include "tensor/tape.h"

/* Add to `into`, the flow of link `i`'s history, its share of `flow`, the step's own. Link 0 of a
 * write uses `flow` up, so it comes last. */
ct_status ct_rule_apply(ct_step *step, int i, ct_tensor *flow, ct_tensor *into);
