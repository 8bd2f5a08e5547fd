#include "graph/placement.h"

static void operand_layout(const ct_edge *operand, int from, int to, ct_layout *out) {
    out->ndim = 0;
    out->offset = 0;
    for (int i = from; i < to; i++)
        ct_layout_append(out, operand->reader->shape[i], operand->strides[i]);
}

void ct_placement_reduced(const ct_edge *operand, ct_layout *out) {
    operand_layout(operand, operand->reader->kept, operand->reader->ndim, out);
}

/* `runs` is a layout over the axes of the value that is seen `at`. */
static bool compose(const ct_program *program, const ct_box *box, const ct_placement *at,
                    ct_layout *runs, int64_t offset, ct_placement *out) {
    int axes = program->size.axes;
    ct_layout_simplify(runs);
    if (runs->ndim <= 1) {
        int64_t stride = runs->ndim ? runs->strides[0] : 0;
        out->offset = offset + at->offset * stride;
        for (int axis = 0; axis < axes; axis++)
            out->strides[axis] = at->strides[axis] * stride;
        return true;
    }

    /* Write the offset of the box's corner and each stride in the mixed radix of the runs,
     * innermost digit first, and check that no digit leaves its range anywhere in the box. */
    ct_placement rest;
    rest.offset = at->offset;
    out->offset = offset;
    for (int axis = 0; axis < axes; axis++) {
        rest.offset += box ? box->first[axis] * at->strides[axis] : 0;
        rest.strides[axis] = at->strides[axis];
        out->strides[axis] = 0;
    }
    for (int run = runs->ndim - 1; run >= 0; run--) {
        int64_t length = runs->shape[run], lowest = rest.offset % length, highest = lowest;
        out->offset += lowest * runs->strides[run];
        rest.offset /= length;
        for (int axis = 0; axis < axes; axis++) {
            int64_t digit = rest.strides[axis] % length;
            rest.strides[axis] /= length;
            out->strides[axis] += digit * runs->strides[run];
            *(digit < 0 ? &lowest : &highest) += digit * (ct_box_length(program, box, axis) - 1);
        }
        if (lowest < 0 || highest >= length)
            return false;
    }
    for (int axis = 0; box && axis < axes; axis++)
        out->offset -= box->first[axis] * out->strides[axis];
    return true;
}

bool ct_placement_compose(const ct_program *program, const ct_box *box, const ct_placement *at,
                          const ct_edge *operand, ct_placement *out) {
    ct_layout runs;
    operand_layout(operand, 0, operand->reader->kept, &runs);
    return compose(program, box, at, &runs, operand->offset, out);
}

bool ct_placement_of_axis(const ct_program *program, const ct_box *box, const ct_placement *at,
                          const ct_value *value, int axis, ct_placement *out) {
    ct_layout runs;
    runs.ndim = 0;
    for (int i = 0; i < value->kept; i++)
        ct_layout_append(&runs, value->shape[i], i == axis);
    return compose(program, box, at, &runs, 0, out);
}

bool ct_placement_equal(const ct_program *program, const ct_placement *a, const ct_placement *b) {
    for (int axis = 0; axis < program->size.axes; axis++)
        if (a->strides[axis] != b->strides[axis])
            return false;
    return a->offset == b->offset;
}

ct_axes ct_placement_repeats(const ct_program *program, const ct_placement *at) {
    ct_axes axes = 0;
    for (int axis = 0; axis < program->size.axes; axis++)
        axes |= (ct_axes)!at->strides[axis] << axis;
    return axes;
}
