#include "graph/plan.h"

#include <string.h>

#include "graph/emit.h"
#include "graph/placement.h"

static ct_value *heaviest_operand(const ct_value *value, uint64_t assumed) {
    ct_value *heaviest = NULL;
    for (int i = 0; i < value->operand_count; i++) {
        ct_value *operand = value->operands[i].value;
        if (operand && operand->assumed != assumed && operand->ops > (heaviest ? heaviest->ops : 0))
            heaviest = operand;
    }
    return heaviest;
}

ct_value *ct_graph_heaviest_operand(const ct_value *value) {
    return heaviest_operand(value, CT_ASSUME_NOTHING);
}

static bool is_output(const ct_plan *plan, const ct_value *value) {
    for (int i = 0; i < plan->output_count; i++)
        if (plan->outputs[i].value == value)
            return true;
    return false;
}

static bool add_output(ct_plan *plan, const ct_visit *visit) {
    ct_program *program = &plan->inliner.program;
    if (!visit || plan->output_count == CT_MAX_OUTPUTS ||
        ct_emit_access(program, CT_CODE_STORE, visit->dtype, NULL, &visit->at, &visit->instruction,
                       1) == CT_EMIT_FAILED)
        return false;
    plan->outputs[plan->output_count].value = visit->value;
    plan->outputs[plan->output_count++].slot = program->size.accesses - 1;
    return true;
}

static bool is_partial(const ct_value *value) {
    return value->kind == CT_VALUE_REDUCE && value->detail->strategy.splits > 1;
}

static bool can_accompany(const ct_plan *plan, const ct_value *root, const ct_value *other) {
    return !ct_inliner_is_ready(&plan->inliner, other) && other->device == root->device &&
           other->kind != CT_VALUE_CALL && !is_partial(root) && !is_partial(other) &&
           other->kept == root->kept && !is_output(plan, other) &&
           !memcmp(other->shape, root->shape, (size_t)root->kept * sizeof *root->shape);
}

static void try_companion(ct_plan *plan, ct_value *value) {
    ct_inliner *inliner = &plan->inliner;
    ct_program_size size = inliner->program.size;
    int visits = inliner->visit_count;
    if (!add_output(plan, ct_inliner_add(inliner, value))) {
        inliner->program.size = size;
        inliner->visit_count = visits;
    }
}

/* Whether the kernel computes each of the value's elements exactly once. */
static bool is_seen_whole(const ct_program *program, const ct_visit *visit) {
    ct_layout layout;
    ct_program_layout(program, &visit->at, &layout);
    ct_axes inner = ct_program_inner_axes(program);
    if (inner && ct_placement_repeats(program, &visit->at) == inner) {
        if (program->strategy.splits > 1)
            return false;
        for (int i = 0; i < program->size.inner_axes; i++)
            layout.shape[program->inner[i]] = 1;
    }
    return ct_layout_size(&layout) == visit->value->size && ct_layout_is_dense(&layout);
}

static bool is_held_elsewhere(const ct_value *value, uint64_t inlined) {
    for (const ct_edge *operand = value->readers; operand; operand = operand->next)
        if (operand->reader->stamp != inlined)
            return true;
    return value->references > value->reader_count;
}

/* Far larger than the buffers it is made from, as pairwise differences are: cheaper to redo. */
static bool is_expansion(const ct_visit *visit) {
    const ct_value *value = visit->value;
    for (int i = 0; i < value->operand_count; i++) {
        const ct_value *operand = value->operands[i].value;
        if (operand && (!operand->buffer || operand->size > value->size / 16))
            return false;
    }
    return visit->cost <= 1;
}

/* An intermediate is stored too if it is asked for; or if it will outlive the kernel and is either
 * a reduction or being computed a second time. Otherwise `x = f(x); print(x.sum())` would take a
 * longer kernel at every step. A mask that the tape saved is stored at once, as it is smaller than
 * the floats that it would keep alive. */
static void add_intermediates(ct_plan *plan, const ct_write *write) {
    ct_inliner *inliner = &plan->inliner;
    uint64_t inlined = ct_value_new_stamp();
    for (int i = 0; i < inliner->visit_count; i++)
        inliner->visits[i].value->stamp = inlined;
    for (int i = 0; i < inliner->visit_count; i++) {
        const ct_visit *visit = &inliner->visits[i];
        const ct_value *value = visit->value;
        if (!visit->inlined || (write && (value == write->values || value == write->offsets)))
            continue;
        bool keep = value->kind == CT_VALUE_REDUCE || (value->saved && value->dtype == CT_BOOL) ||
                    (visit->recomputed && !is_expansion(visit));
        if ((value->wanted || (keep && is_held_elsewhere(value, inlined))) &&
            !is_output(plan, value) && is_seen_whole(&inliner->program, visit))
            (void)add_output(plan, visit);
    }
}

ct_value *ct_plan_value(ct_plan *plan, ct_value *value, ct_value *const *companions, int count,
                        uint64_t assumed) {
    ct_inliner *inliner = &plan->inliner;
    plan->output_count = 0;
    ct_inliner_start(inliner, value, assumed);
    if (!add_output(plan, ct_inliner_add(inliner, value)))
        return inliner->blocker ? inliner->blocker : heaviest_operand(value, assumed);
    for (int i = 0; i < ct_min(count, (int64_t)2 * CT_MAX_OUTPUTS) && value->device->info.fuses;
         i++)
        if (can_accompany(plan, value, companions[i]))
            try_companion(plan, companions[i]);
    add_intermediates(plan, NULL);
    return NULL;
}

/* The bytes from `*lowest` up to `*highest` that an access may touch. */
static void byte_extent(const ct_program *program, const ct_instruction *instruction,
                        int64_t *lowest, int64_t *highest) {
    ct_layout layout;
    ct_program_layout(program, &program->accesses[instruction->slot].at, &layout);
    ct_layout_extent(&layout, lowest, highest);
    *lowest =
        ct_instruction_is_indirect(instruction) ? 0 : *lowest * ct_dtype_size(instruction->dtype);
    *highest = (*highest + 1) * ct_dtype_size(instruction->dtype);
}

/* Whether one work-item may read what another writes. */
static bool races(const ct_program *program, const ct_instruction *read,
                  const ct_instruction *write) {
    int64_t read_from = 0, read_to = 0, write_from = 0, write_to = 0;
    byte_extent(program, read, &read_from, &read_to);
    byte_extent(program, write, &write_from, &write_to);
    if (read_to <= write_from || write_to <= read_from)
        return false;
    return program->size.reductions || read->code != CT_CODE_LOAD || write->code != CT_CODE_STORE ||
           ct_dtype_size(read->dtype) != ct_dtype_size(write->dtype) ||
           !ct_placement_equal(program, &program->accesses[read->slot].at,
                               &program->accesses[write->slot].at);
}

static bool emit_write(ct_inliner *inliner, const ct_write *write, const ct_value *target) {
    ct_program *program = &inliner->program;
    const ct_visit *values = ct_inliner_add(inliner, write->values);
    const ct_visit *offsets =
        values && write->offsets ? ct_inliner_add(inliner, write->offsets) : values;
    if (!offsets)
        return false;
    int operands[] = {values->instruction, offsets->instruction};
    if (write->offsets)
        return ct_emit_indirect(program, CT_CODE_SCATTER, values->dtype, target->buffer,
                                ct_value_bytes(target), operands, 2) != CT_EMIT_FAILED;
    ct_placement at = {.offset = write->at.offset};
    memcpy(at.strides, write->at.strides, (size_t)write->values->kept * sizeof *at.strides);
    return ct_emit_access(program, CT_CODE_STORE, values->dtype, target->buffer, &at, operands,
                          1) != CT_EMIT_FAILED;
}

ct_value *ct_plan_write(ct_plan *plan, const ct_write *write, const ct_value *target) {
    ct_inliner *inliner = &plan->inliner;
    ct_program *program = &inliner->program;
    plan->output_count = 0;
    ct_inliner_start(inliner, write->values, CT_ASSUME_NOTHING);
    inliner->may_reduce = !write->offsets;
    program->target = target->buffer;
    /* When the write cannot be fused, its operands go through buffers of their own. */
    ct_value *temporary = write->values->buffer ? write->offsets : write->values;
    if (!emit_write(inliner, write, target))
        return inliner->blocker ? inliner->blocker : temporary;
    const ct_instruction *store = &program->instructions[program->size.instructions - 1];
    for (const ct_instruction *read = program->instructions; read < store; read++) {
        if (!ct_instruction_accesses(read) ||
            program->accesses[read->slot].buffer != target->buffer)
            continue;
        if (races(program, read, store))
            return temporary;
        program->in_place = true;
    }
    add_intermediates(plan, write);
    return NULL;
}
