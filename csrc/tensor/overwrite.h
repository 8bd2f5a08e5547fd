/* What assignment and scatter share: the checks, the tape's step, and the write itself. */
#pragma once

#include "graph/plan.h"
#include "tensor/tape.h"

/* Check that `source`, which may be NULL, can be written to `target`. */
ct_status ct_overwrite_check(const ct_tensor *target, const ct_tensor *source);

/* The step, or NULL if none is called for, that `spec` makes of a write to `target`. Its first
 * input is filled in here, with the storage as it is; the second is what is written. */
ct_status ct_overwrite_step(const ct_tensor *target, ct_step_spec spec, const ct_input *rest,
                            ct_step **out);

/* Make `step` the storage's history if the write succeeded; in any case take over the reference. */
ct_status ct_overwrite_finish(const ct_tensor *target, ct_step *step, ct_status status);

/* A pending copy of `source`, cast and broadcast over `shape`, in the order of its strides. */
ct_status ct_overwrite_operand(const ct_tensor *source, ct_dtype dtype, const ct_layout *shape,
                               ct_value **out);
