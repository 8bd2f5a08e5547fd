/* Following a view through a pending value to the operands beneath it.
 *
 * A kernel sees a value at a placement: an offset into the value for each point of the iteration
 * space. The value, in turn, sees an operand through strides over its own axes. Inlining needs the
 * two maps as one set of strides, which exists unless stepping along some axis of the iteration
 * space carries from one of the value's axes into another that the operand does not continue. */
#pragma once

#include "graph/value.h"

/* Where `operand` is seen when its reader is seen `at`, counting only the reader's kept axes.
 * False if no strides say it. */
bool ct_placement_compose(const ct_program *program, const ct_placement *at, const ct_edge *operand,
                          ct_placement *out);

/* The operand of a reduction, as a layout over the reduced axes alone, at offset 0. */
void ct_placement_reduced(const ct_edge *operand, ct_layout *out);

bool ct_placement_equal(const ct_program *program, const ct_placement *a, const ct_placement *b);

/* The axes along which it stays on one element. */
ct_axes ct_placement_repeats(const ct_program *program, const ct_placement *at);
