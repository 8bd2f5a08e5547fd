#include "graph/overlap.h"

#include "graph/placement.h"
#include "graph/value.h"

/* The bytes from `*lowest` up to `*highest` that an access may touch. */
static void byte_extent(const ct_program *program, const ct_instruction *instruction,
                        int64_t *lowest, int64_t *highest) {
    const ct_access *access = &program->accesses[instruction->slot];
    ct_layout layout;
    ct_program_layout(program, &access->at, &layout);
    ct_layout_extent(&layout, lowest, highest);
    *lowest *= ct_dtype_size(instruction->dtype);
    *highest = (ct_instruction_is_indirect(instruction) ? access->length : *highest + 1) *
               ct_dtype_size(instruction->dtype);
}

/* Whether two places of `layout` may lie `distance` apart, by steps along the axes in `order`,
 * which lists the largest stride first. Only the two nearest counts of steps along each can lead
 * there, as the axes after it reach less far than one of its steps. */
static bool has_distance(const ct_layout *layout, const int *order, int count, int64_t distance,
                         int64_t reach) {
    distance = ct_abs(distance);
    if (!count || distance > reach)
        return !distance;
    int64_t stride = ct_abs(layout->strides[*order]), most = layout->shape[*order] - 1;
    for (int64_t steps = distance / stride; steps <= ct_min(distance / stride + 1, most); steps++)
        if (has_distance(layout, order + 1, count - 1, distance - steps * stride,
                         reach - most * stride))
            return true;
    return false;
}

/* As the columns of a matrix are, or the red and the black squares of a grid. */
static bool are_interleaved(const ct_program *program, const ct_placement *read,
                            const ct_placement *write) {
    ct_layout layout;
    int order[CT_MAX_AXES];
    int64_t lowest = 0, highest = 0;
    ct_program_layout(program, write, &layout);
    for (int axis = 0; axis < layout.ndim; axis++)
        if (read->strides[axis] != write->strides[axis])
            return false;
    ct_layout_extent(&layout, &lowest, &highest);
    return !ct_layout_may_repeat(&layout) &&
           !has_distance(&layout, order, ct_value_order_axes(&layout, ~(ct_axes)0, order),
                         read->offset - write->offset, highest - lowest);
}

bool ct_accesses_race(const ct_program *program, const ct_instruction *read,
                      const ct_instruction *write) {
    int64_t read_from = 0, read_to = 0, write_from = 0, write_to = 0;
    byte_extent(program, read, &read_from, &read_to);
    byte_extent(program, write, &write_from, &write_to);
    if (read_to <= write_from || write_to <= read_from)
        return false;
    if (program->size.reductions || read->code != CT_CODE_LOAD || write->code != CT_CODE_STORE ||
        ct_dtype_size(read->dtype) != ct_dtype_size(write->dtype))
        return true;
    const ct_placement *from = &program->accesses[read->slot].at,
                       *to = &program->accesses[write->slot].at;
    return !ct_placement_equal(program, from, to) && !are_interleaved(program, from, to);
}
