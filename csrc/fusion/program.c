#include "fusion/program.h"

ct_axes ct_program_inner_axes(const ct_program *program) {
    ct_axes axes = 0;
    for (int i = 0; i < program->size.inner_axes; i++)
        axes |= (ct_axes)1 << program->inner[i];
    return axes;
}

int64_t ct_program_points(const ct_program *program) {
    int64_t points = 1;
    for (int axis = 0; axis < program->size.axes; axis++)
        points *= program->shape[axis];
    return points;
}

void ct_program_layout(const ct_program *program, const ct_placement *placement, ct_layout *out) {
    out->ndim = 0;
    out->offset = placement->offset;
    for (int axis = 0; axis < program->size.axes; axis++)
        ct_layout_append(out, program->shape[axis], placement->strides[axis]);
}

int64_t ct_program_traffic(const ct_program *program, const ct_instruction *instruction) {
    if (!ct_instruction_moves_data(instruction))
        return 0;
    const ct_placement *at = &program->accesses[instruction->slot].at;
    int64_t bytes = ct_dtype_size(instruction->dtype);
    for (int axis = 0; axis < program->size.axes; axis++)
        if (at->strides[axis] || ct_instruction_is_indirect(instruction))
            bytes *= program->shape[axis];
    int64_t length = program->accesses[instruction->slot].length;
    return ct_instruction_is_clamped(instruction)
               ? ct_min(bytes, length * ct_dtype_size(instruction->dtype))
               : bytes;
}

const char *ct_instruction_name(const ct_instruction *instruction) {
    switch (instruction->code) {
    case CT_CODE_COUNT: return "arange";
    case CT_CODE_BELOW: return "concat";
    case CT_CODE_GATHER: return "gather";
    case CT_CODE_SCATTER: return "scatter";
    case CT_CODE_CAST: return "astype";
    case CT_CODE_APPLY: return ct_ops[instruction->op].name;
    case CT_CODE_CUSTOM: return "elementwise";
    case CT_CODE_REDUCE:
        switch (instruction->op) {
        case CT_OP_ADD: return "sum";
        case CT_OP_MULTIPLY: return "prod";
        case CT_OP_MAXIMUM: return "max";
        default: return "min";
        }
    default: return NULL;
    }
}
