/* Recording work. Nothing runs, unless what is pending grows too deep; so each function
 * here may unlock. The caller owns the new value. */
#pragma once

#include "graph/value.h"

/* Any kind of recipe but a reduction or a call. */
ct_status ct_graph_record(ct_device *device, const ct_recipe *recipe, ct_value **out);

/* A reduction over `axes`. The recipe's layout gives the source's shape and strides; `result` gets
 * the same axes, with the reduced ones at length 1. */
ct_status ct_graph_reduce(ct_device *device, const ct_recipe *recipe, ct_axes axes,
                          ct_layout *result, ct_value **out);

/* Realize whatever must be, now that the new `value` exists. */
ct_status ct_graph_admit(ct_value *value);
