#include "graph/emit.h"

#include "graph/placement.h"

#include <string.h>

static int add(ct_program *program, ct_instruction instruction, const int *operands, int count) {
    int latest = count ? 0 : program->size.instructions;
    instruction.count = (uint8_t)count;
    for (int k = 0; k < count; k++) {
        if (operands[k] == CT_EMIT_FAILED)
            return CT_EMIT_FAILED;
        instruction.operands[k] = (uint8_t)operands[k];
        latest = (int)ct_max(latest, operands[k]);
    }
    for (int i = latest + 1; i < program->size.instructions; i++)
        if (!memcmp(&program->instructions[i], &instruction, sizeof instruction))
            return i;
    if (program->size.instructions == CT_MAX_INSTRUCTIONS)
        return CT_EMIT_FAILED;
    program->instructions[program->size.instructions] = instruction;
    return program->size.instructions++;
}

int ct_emit(ct_program *program, ct_code code, uint32_t op, ct_dtype dtype, const int *operands,
            int count) {
    return add(program, (ct_instruction){.code = code, .op = op, .dtype = dtype}, operands, count);
}

static int add_with_constant(ct_program *program, ct_instruction instruction, ct_element element,
                             const int *operands, int count) {
    if (program->size.constants == CT_MAX_CONSTANTS)
        return CT_EMIT_FAILED;
    instruction.slot = (uint8_t)program->size.constants;
    program->constants[program->size.constants++] = element;
    return add(program, instruction, operands, count);
}

/* Equal constants stay apart, or a kernel's identity would depend on their values. */
int ct_emit_constant(ct_program *program, ct_dtype dtype, ct_element element) {
    return add_with_constant(program, (ct_instruction){.code = CT_CODE_CONSTANT, .dtype = dtype},
                             element, NULL, 0);
}

int ct_emit_reduce(ct_program *program, ct_op op, ct_dtype dtype, int operand) {
    for (int i = 0; i < program->size.instructions; i++) {
        const ct_instruction *known = &program->instructions[i];
        if (known->code == CT_CODE_REDUCE && known->op == op && known->operands[0] == operand)
            return i;
    }
    if (program->size.reductions == CT_MAX_REDUCTIONS)
        return CT_EMIT_FAILED;
    program->size.reductions++;
    return add_with_constant(program,
                             (ct_instruction){.code = CT_CODE_REDUCE, .op = op, .dtype = dtype},
                             ct_op_identity(op, dtype), &operand, 1);
}

static int emit_part(ct_program *program, ct_op part, int operand, ct_dtype to) {
    ct_dtype from = program->instructions[operand].dtype;
    if (!ct_dtype_is(from, CT_KIND_COMPLEX))
        return part == CT_OP_REAL ? ct_emit_cast(program, operand, to)
                                  : ct_emit_constant(program, to, (ct_element){{0, 0}});
    return ct_emit_cast(
        program, ct_emit(program, CT_CODE_APPLY, part, ct_dtype_real(from), &operand, 1), to);
}

/* Kernels cast only between integers and reals; the rest is put together from ops. */
int ct_emit_cast(ct_program *program, int operand, ct_dtype to) {
    if (operand == CT_EMIT_FAILED || program->instructions[operand].dtype == to)
        return operand;
    ct_dtype from = program->instructions[operand].dtype;
    if (to == CT_BOOL) {
        int pair[] = {operand, ct_emit_constant(program, from, (ct_element){{0, 0}})};
        return ct_emit(program, CT_CODE_APPLY, CT_OP_NOT_EQUAL, to, pair, 2);
    }
    if (ct_dtype_is(to, CT_KIND_COMPLEX)) {
        int parts[2];
        parts[0] = emit_part(program, CT_OP_REAL, operand, ct_dtype_real(to));
        parts[1] = emit_part(program, CT_OP_IMAG, operand, ct_dtype_real(to));
        return ct_emit(program, CT_CODE_APPLY, CT_OP_COMPLEX, to, parts, 2);
    }
    if (ct_dtype_is(from, CT_KIND_COMPLEX))
        return emit_part(program, CT_OP_REAL, operand, to);
    return ct_emit(program, CT_CODE_CAST, 0, to, &operand, 1);
}

int ct_emit_access(ct_program *program, ct_code code, ct_dtype dtype, ct_buffer *buffer,
                   const ct_placement *at, const int *operands, int count) {
    int slot = program->size.accesses;
    if (slot == CT_MAX_ACCESSES)
        return CT_EMIT_FAILED;
    int index = add(program, (ct_instruction){.code = code, .dtype = dtype, .slot = (uint8_t)slot},
                    operands, count);
    if (index == CT_EMIT_FAILED)
        return index;
    ct_access *access = &program->accesses[program->size.accesses++];
    access->buffer = buffer;
    access->length = 0;
    access->at.offset = at->offset;
    for (int axis = 0; axis < program->size.axes; axis++)
        access->at.strides[axis] = at->strides[axis];
    return index;
}

int ct_emit_load(ct_program *program, ct_dtype dtype, ct_buffer *buffer, int64_t bytes,
                 const ct_placement *at, bool may_stray) {
    int index = ct_emit_access(program, CT_CODE_LOAD, dtype, buffer, at, NULL, 0);
    if (index == CT_EMIT_FAILED || !may_stray)
        return index;
    ct_layout layout;
    int64_t lowest = 0, highest = 0, length = bytes / ct_dtype_size(dtype);
    ct_program_layout(program, at, &layout);
    ct_layout_extent(&layout, &lowest, &highest);
    if (lowest < 0 || highest >= length) {
        program->instructions[index].op = CT_LOAD_CLAMPED;
        program->accesses[program->size.accesses - 1].length = length;
    }
    return index;
}

int ct_emit_below(ct_program *program, const ct_placement *at) {
    for (int i = 0; i < program->size.instructions; i++)
        if (program->instructions[i].code == CT_CODE_BELOW &&
            ct_placement_equal(program, &program->accesses[program->instructions[i].slot].at, at))
            return i;
    return ct_emit_access(program, CT_CODE_BELOW, CT_BOOL, NULL, at, NULL, 0);
}

int ct_emit_indirect(ct_program *program, ct_code code, ct_dtype dtype, ct_buffer *buffer,
                     int64_t bytes, const int *operands, int count) {
    static const ct_placement nowhere;
    int index = ct_emit_access(program, code, dtype, buffer, &nowhere, operands, count);
    if (index != CT_EMIT_FAILED)
        program->accesses[program->size.accesses - 1].length = bytes / ct_dtype_size(dtype);
    return index;
}
