/* Following a view through a pending value to the operands beneath it.
 *
 * A kernel sees a value at a placement: an offset into the value for each point of the iteration
 * space. The value, in turn, sees an operand through strides over its own axes. Inlining needs the
 * two maps as one set of strides, which exists unless stepping along some axis of the iteration
 * space carries from one of the value's axes into another that the operand does not continue. */
#pragma once

#include "graph/value.h"

/* The part of the iteration space where a piece of a join is used. Elsewhere the piece is computed
 * too, from whatever lies there, and the result is dropped. NULL stands for the whole space. */
typedef struct {
    int id;
    int64_t first[CT_MAX_AXES], shape[CT_MAX_AXES];
} ct_box;

static inline int64_t ct_box_length(const ct_program *program, const ct_box *box, int axis) {
    return box ? box->shape[axis] : program->shape[axis];
}

/* Where `operand` is seen when its reader is seen `at`, counting only the reader's kept axes.
 * False if no strides say it throughout the box. */
bool ct_placement_compose(const ct_program *program, const ct_box *box, const ct_placement *at,
                          const ct_edge *operand, ct_placement *out);

/* Likewise, the index along `axis` of a value that is seen `at`. */
bool ct_placement_of_axis(const ct_program *program, const ct_box *box, const ct_placement *at,
                          const ct_value *value, int axis, ct_placement *out);

/* The operand of a reduction, as a layout over the reduced axes alone, at offset 0. */
void ct_placement_reduced(const ct_edge *operand, ct_layout *out);

bool ct_placement_equal(const ct_program *program, const ct_placement *a, const ct_placement *b);

/* The axes along which it stays on one element. */
ct_axes ct_placement_repeats(const ct_program *program, const ct_placement *at);
