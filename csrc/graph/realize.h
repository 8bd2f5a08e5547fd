/* Running pending work. A failure leaves every value as it was, or realized. All of it unlocks. */
#pragma once

#include "graph/plan.h"

/* Queue whatever gives these values buffers, fusing across them. */
ct_status ct_graph_realize(ct_value *const *values, int count);

/* A value with a new buffer of `size` unset elements. */
ct_status ct_graph_allocate(ct_device *device, ct_dtype dtype, int64_t size, ct_value **out);

/* Launch a plan and resolve its outputs. If that had to unlock first, the plan may be
 * stale: then nothing is launched and `launched` is false. */
ct_status ct_graph_launch(ct_device *device, ct_plan *plan, bool *launched);

/* Put `values` in the order to realize them in: readers before what they read. */
void ct_graph_sort(ct_value **values, int count);
