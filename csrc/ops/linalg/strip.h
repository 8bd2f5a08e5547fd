/* Panels that are factored by strips: see kernels/linalg/strip.cl. Private to this folder. */
#pragma once

#include "ops/linalg/job.h"

/* The most columns that a panel should have, if it is as tall as `a` and `kernel` is to factor it.
 * 0 if strips do not suit it. */
int64_t ct_strips_widest_panel(ct_linalg *job, ct_linalg_kernel kernel, ct_stack a);

/* `kernel`, compiled for such a column-major `panel`, and the `copies` that it takes, which hold
 * the first strip. The caller releases them. */
ct_linalg_kernel ct_strips_begin(ct_linalg *job, ct_linalg_kernel kernel, ct_stack panel,
                                 ct_stack *copies);
