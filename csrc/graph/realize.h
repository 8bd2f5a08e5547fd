/* Running pending work. A failure leaves every value as it was, or realized. All of it unlocks. */
#pragma once

#include "graph/drive.h"

extern ct_driver ct_graph_runner;

/* Queue whatever gives these values buffers, fusing across them. */
ct_status ct_graph_realize(ct_value *const *values, int count);

/* A value with a new buffer of `size` unset elements. */
ct_status ct_graph_allocate(ct_device *device, ct_dtype dtype, int64_t size, ct_value **out);

/* Launch a plan and resolve its outputs. If that had to unlock first, the plan may be
 * stale: then nothing is launched and `launched` is false. */
ct_status ct_graph_launch(ct_plan *plan, bool *launched);

/* Realize the older part of the work beneath `value`, if that is deep. */
ct_status ct_graph_cut(ct_value *value);
