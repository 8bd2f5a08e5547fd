/* The shortest way to realize a value: one loop on the host, with no plan and no program. */
#pragma once

#include "graph/value.h"

/* Compute the pending `value` if it is one op on short arrays that the host has, with no cast and
 * in one order. Otherwise, or without memory, return false. Never unlocks. */
bool ct_graph_try_directly(ct_value *value);
