/* Scalars that the host knows. They are read when an op is recorded, so that they reach kernels as
 * arguments and keep no buffer alive; an op on nothing else is computed at once. */
#pragma once

#include "graph/value.h"

/* The element at `offset` of `value`, read as `dtype`, if the host has it without running anything.
 */
bool ct_value_peek(const ct_value *value, ct_dtype dtype, int64_t offset, ct_element *out);

/* Whether the host has the value, or all that it needs to compute it in a few short steps. */
bool ct_value_is_at_hand(const ct_value *value);

/* Write that element at once, if the host has the only copy and nothing else can see the value. */
bool ct_value_poke(ct_value *value, ct_dtype dtype, int64_t offset, const ct_element *element);

/* Turn the known ones among a recipe's sources into scalars, and if that leaves no others, turn the
 * recipe into a constant. */
void ct_recipe_fold(const ct_device *device, ct_recipe *recipe);
