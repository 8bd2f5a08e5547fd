/* Cutting pending work that has outgrown one kernel.
 *
 * A cut is a moment in the order of recording. It realizes the values from before that moment which
 * are needed after it. Cuts fall where those take the fewest bytes, and ties are broken by what was
 * being recorded then. So they depend on the work alone, and a loop is cut at the same point of its
 * body every time, which gives the same kernels. */
#pragma once

#include "graph/value.h"

/* Groups of retained values, oldest first, each ended by NULL. The caller frees the array. */
typedef struct {
    ct_value **values;
    int count;
} ct_cuts;

/* Cut the older part of the work beneath `root`, and bring its depths up to date. If `is_too_large`
 * there is at least one cut; otherwise only if it is deep. Never unlocks. */
ct_status ct_cuts_find(ct_value *root, uint64_t assumed, bool is_too_large, ct_cuts *out);

/* The depth of a pending value, from those of its operands. */
int ct_value_depth(const ct_value *value);
