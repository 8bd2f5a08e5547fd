#include "graph/plan.h"

#include <string.h>

#include "graph/emit.h"
#include "graph/overlap.h"

enum {
    MOST_COMPANIONS = 2 * CT_MAX_OUTPUTS, /* that are tried */
    /* The work, in additions, that takes as long as storing a value and loading it again. */
    CPU_ROUND_TRIP = 16,
    GPU_ROUND_TRIP = 48,
    LOAD_COST = 3,
    LONG_CHAIN = 16,   /* the depth from which the work beneath a value is too much to do twice */
    NEAR_SIBLING = 64, /* steps from the shared work */
};

bool ct_plan_stores(const ct_plan *plan, const ct_value *value) {
    for (int i = 0; i < plan->output_count; i++)
        if (plan->outputs[i].value == value)
            return true;
    return false;
}

static bool add_store(ct_program *program, const ct_visit *visit, ct_buffer *buffer) {
    return visit && ct_emit_access(program, CT_CODE_STORE, visit->dtype, buffer, &visit->at,
                                   &visit->instruction, 1) != CT_EMIT_FAILED;
}

static bool add_output(ct_plan *plan, const ct_visit *visit) {
    ct_program *program = &plan->inliner.program;
    if (plan->output_count == CT_MAX_OUTPUTS || !add_store(program, visit, NULL))
        return false;
    plan->outputs[plan->output_count].value = visit->value;
    plan->outputs[plan->output_count++].slot = program->size.accesses - 1;
    return true;
}

/* After a failure, whether another attempt may get further, as what it refused is now a blocker. */
static bool should_retry(ct_inliner *inliner) {
    ct_value *refused = inliner->refused;
    return refused && refused != inliner->root && ct_inliner_postpone(inliner, refused);
}

static ct_plan_outcome outcome_of_failure(const ct_inliner *inliner) {
    return inliner->blocker_count ? CT_PLAN_BLOCKED : CT_PLAN_TOO_LARGE;
}

/* ---- Intermediates. ---- */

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
    return !visit->box && ct_layout_size(&layout) == visit->value->size &&
           ct_layout_is_dense(&layout);
}

static bool has_other_reader(const ct_inliner *inliner, const ct_value *value, uint64_t inlined) {
    for (const ct_edge *operand = value->readers; operand; operand = operand->next)
        if (operand->reader->stamp != inlined && operand->reader->assumed != inliner->assumed)
            return true;
    return false;
}

/* An expansion is computed again if that is cheap, or would otherwise take much memory. */
static bool is_better_redone(const ct_visit *visit) {
    const ct_value *value = visit->value;
    return (visit->cost <= 4 || ct_value_bytes(value) > 32 << 20 || ct_value_is_huge(value)) &&
           ct_value_is_expansion(value);
}

/* Whether an intermediate that outlives the kernel should be stored.
 *
 * A reduction is, and costly work that pending work is known to need again. Anything else is when
 * it is computed a second time; otherwise `x = f(x); print(x.sum())` would take a longer kernel at
 * every step. A mask that the tape saved is stored at once, as it is smaller than the floats that
 * it would keep alive. */
static bool is_worth_storing(const ct_visit *visit, bool has_reader) {
    const ct_value *value = visit->value;
    const ct_device_info *device = &value->device->info;
    if (value->kind == CT_VALUE_REDUCE || (value->saved && value->dtype == CT_BOOL))
        return true;
    if ((ct_value_is_huge(value) && !visit->recomputed) || is_better_redone(visit))
        return false;
    int work = visit->cost + LOAD_COST * (visit->loads - 1);
    return (visit->recomputed && ct_value_bytes(value) <= device->max_buffer_bytes) ||
           (has_reader && !value->saved &&
            work > (device->cpu_kernels ? CPU_ROUND_TRIP : GPU_ROUND_TRIP));
}

static void add_intermediates(ct_plan *plan, const ct_value *written, const ct_value *offsets) {
    ct_inliner *inliner = &plan->inliner;
    uint64_t inlined = ct_value_new_stamp();
    for (int i = 0; i < inliner->visit_count; i++)
        inliner->visits[i].value->stamp = inlined;
    for (int i = 0; i < inliner->visit_count; i++) {
        const ct_visit *visit = &inliner->visits[i];
        const ct_value *value = visit->value;
        if (!visit->inlined || value == written || value == offsets)
            continue;
        bool has_reader = has_other_reader(inliner, value, inlined);
        if ((value->wanted ||
             ((has_reader || ct_value_is_held(value)) && is_worth_storing(visit, has_reader))) &&
            !ct_plan_stores(plan, value) && is_seen_whole(&inliner->program, visit))
            (void)add_output(plan, visit);
    }
}

/* ---- Values. ---- */

static bool is_partial(const ct_value *value) {
    return value->kind == CT_VALUE_REDUCE && value->detail->strategy.splits > 1;
}

/* Pieces of one shape can be computed side by side, with no work wasted. */
static bool is_stack(const ct_value *value) {
    if (value->kind != CT_VALUE_JOIN)
        return false;
    for (int i = 0; i < value->operand_count; i++)
        if (ct_piece_end(&value->operands[i]) != (i + 1) * ct_piece_end(value->operands))
            return false;
    return true;
}

static bool can_accompany(const ct_plan *plan, const ct_value *root, const ct_value *other) {
    return !ct_inliner_is_ready(&plan->inliner, other) && other->device == root->device &&
           other->kind != CT_VALUE_CALL && is_partial(root) == is_partial(other) &&
           other->kept == root->kept && !ct_plan_stores(plan, other) && !is_stack(other) &&
           !memcmp(other->shape, root->shape, (size_t)root->kept * sizeof *root->shape);
}

/* If it `may_block`, its blockers join the others, so that values which advance together keep in
 * step. But no call runs early for its sake, as the result would only take up memory for longer. */
static void try_companion(ct_plan *plan, ct_value *value, bool may_block) {
    ct_inliner *inliner = &plan->inliner;
    ct_inliner_mark mark = ct_inliner_mark_of(inliner);
    const ct_visit *visit = ct_inliner_add(inliner, value, NULL);
    for (int i = mark.blockers; i < inliner->blocker_count; i++)
        visit = may_block && inliner->blockers[i]->kind != CT_VALUE_CALL ? visit : NULL;
    if (!add_output(plan, visit))
        ct_inliner_rewind(inliner, mark);
}

/* The value that nothing reads yet, at the end of a short chain of first readers from `value`. */
static ct_value *find_end(ct_value *value) {
    for (int steps = 0; value->readers && steps < NEAR_SIBLING; steps++)
        value = value->readers->reader;
    return value->readers || value->saved ? NULL : value;
}

/* When one variable of a loop is read, the others are a few steps from the same long chain. Left
 * pending, they would need all of it again. */
static void add_siblings(ct_plan *plan, const ct_value *root) {
    ct_inliner *inliner = &plan->inliner;
    uint64_t seen = ct_value_new_stamp();
    int count = inliner->visit_count;
    for (int i = 0; i < count; i++)
        inliner->visits[i].value->stamp = seen;
    for (int i = 0; i < count; i++) {
        const ct_value *shared = inliner->visits[i].value;
        if (!inliner->visits[i].inlined || shared == root || shared->depth < LONG_CHAIN)
            continue;
        for (const ct_edge *edge = shared->readers; edge; edge = edge->next) {
            ct_value *sibling = edge->reader->stamp == seen ? NULL : find_end(edge->reader);
            if (!sibling || sibling->stamp == seen || !can_accompany(plan, root, sibling))
                continue;
            sibling->stamp = seen;
            try_companion(plan, sibling, false);
        }
    }
}

ct_plan_outcome ct_plan_value(ct_plan *plan, ct_value *value, ct_value *const *companions,
                              int count, uint64_t assumed) {
    ct_inliner *inliner = &plan->inliner;
    if (is_stack(value))
        return CT_PLAN_IN_PIECES;
    ct_inliner_start(inliner, assumed);
    for (plan->output_count = 0; !plan->output_count;) {
        ct_inliner_start_program(inliner, value->shape, value->kept);
        if (add_output(plan, ct_inliner_add(inliner, value, NULL)) || should_retry(inliner))
            continue;
        return value->kind == CT_VALUE_JOIN ? CT_PLAN_IN_PIECES : outcome_of_failure(inliner);
    }
    for (int i = 0; i < ct_min(count, MOST_COMPANIONS) && value->device->info.fuses; i++)
        if (can_accompany(plan, value, companions[i]))
            try_companion(plan, companions[i], true);
    if (inliner->blocker_count)
        return CT_PLAN_BLOCKED;
    if (value->awaited && value->depth > LONG_CHAIN)
        add_siblings(plan, value);
    add_intermediates(plan, NULL, NULL);
    return CT_PLAN_READY;
}

/* ---- Prologues. ---- */

/* Axes, as the numbers of elements inside each of them: 1 first, and each a multiple of the last.
 */
typedef struct {
    int64_t sizes[CT_MAX_AXES + 1];
    int count;
} axis_sizes;

static void add_axis(axis_sizes *axes, int64_t size) {
    int place = 1;
    while (axes->sizes[place] < size)
        place++;
    if (axes->sizes[place] == size || axes->sizes[place] % size || size % axes->sizes[place - 1] ||
        axes->count > CT_MAX_AXES)
        return;
    memmove(axes->sizes + place + 1, axes->sizes + place,
            (size_t)(axes->count++ - place) * sizeof(int64_t));
    axes->sizes[place] = size;
}

/* Add the axes of `value`, and of the pending values beneath that it reads in their own order. */
static void add_axes(axis_sizes *axes, const ct_value *value, int *budget) {
    int64_t sizes[CT_MAX_AXES], size = 1;
    for (int axis = value->ndim - 1; axis >= 0; axis--) {
        sizes[axis] = size;
        add_axis(axes, size *= value->shape[axis]);
    }
    for (const ct_edge *edge = value->operands; edge < value->operands + value->operand_count;
         edge++)
        if (edge->value && !edge->value->buffer && edge->value->kind < CT_VALUE_REDUCE &&
            edge->value->size == value->size &&
            !memcmp(edge->strides, sizes, (size_t)value->ndim * sizeof *sizes) && --*budget > 0)
            add_axes(axes, edge->value, budget);
}

/* Packed weights are unpacked along one short axis, and then reshaped to be scaled along another.
 * Only a program that has the axes of both can inline them. */
ct_plan_outcome ct_plan_prologue(ct_plan *plan, ct_value *value, uint64_t assumed) {
    axis_sizes axes = {{1, value->size}, 1 + (value->size > 1)};
    add_axes(&axes, value, &(int){NEAR_SIBLING});
    int64_t shape[CT_MAX_AXES];
    ct_placement in_order = {0};
    int ndim = axes.count - 1;
    for (int axis = 0; axis < ndim; axis++) {
        in_order.strides[axis] = axes.sizes[ndim - axis - 1];
        shape[axis] = axes.sizes[ndim - axis] / in_order.strides[axis];
    }

    ct_inliner *inliner = &plan->inliner;
    ct_inliner_start(inliner, assumed);
    plan->output_count = 0;
    do
        ct_inliner_start_program(inliner, shape, ndim);
    while (!add_output(plan, ct_inliner_add(inliner, value, &in_order)) && should_retry(inliner));
    return plan->output_count && !inliner->blocker_count ? CT_PLAN_READY
                                                         : outcome_of_failure(inliner);
}

void ct_plan_add_intermediates(ct_plan *plan) { add_intermediates(plan, NULL, NULL); }

/* ---- Epilogues. ---- */

/* Whether something would still need `value` after the plan has run. Only values that the plan
 * inlines, and nothing else refers to, go away with it. Those are stamped `gone` once known. */
static bool outlives(const ct_plan *plan, ct_value *value, uint64_t inlined, uint64_t gone) {
    if (ct_value_is_held(value))
        return true;
    for (const ct_edge *operand = value->readers; operand; operand = operand->next) {
        ct_value *reader = operand->reader;
        if (reader->assumed == plan->inliner.assumed || ct_plan_stores(plan, reader) ||
            reader->stamp == gone)
            continue;
        if (reader->stamp != inlined || outlives(plan, reader, inlined, gone))
            return true;
        reader->stamp = gone;
    }
    return false;
}

bool ct_plan_make_epilogue(ct_plan *plan) {
    ct_inliner *inliner = &plan->inliner;
    ct_value *source = inliner->blockers[0];
    if (ct_program_points(&inliner->program) != source->size || inliner->program.size.inner_axes)
        return false;
    add_intermediates(plan, NULL, NULL);

    uint64_t inlined = ct_value_new_stamp();
    for (int i = 0; i < inliner->visit_count; i++)
        inliner->visits[i].value->stamp = inlined;
    const ct_placement *in_order = &inliner->program.accesses[plan->outputs[0].slot].at;
    return !outlives(plan, source, inlined, ct_value_new_stamp()) ||
           add_output(plan, ct_inliner_add(inliner, source, in_order));
}

/* ---- Pieces of a join. ---- */

static int64_t piece_length(const ct_edge *piece) { return ct_piece_end(piece) - piece->start; }

ct_plan_outcome ct_plan_pieces(ct_plan *plan, ct_value *join, int first, ct_buffer *target,
                               uint64_t assumed, int *count) {
    ct_inliner *inliner = &plan->inliner;
    const ct_edge *pieces = join->operands + first;
    int64_t shape[CT_MAX_AXES], stride = ct_value_bytes(join) / ct_dtype_size(join->dtype),
                                pitch = 0;
    ct_placement at;
    int ndim = 0;
    for (int axis = 0; axis < join->ndim; axis++) {
        at.strides[ndim] = stride /= join->shape[axis];
        pitch = axis == (int)join->op ? stride : pitch;
        shape[ndim] = axis == (int)join->op ? piece_length(pieces) : join->shape[axis];
        ndim += shape[ndim] > 1;
    }

    plan->output_count = 0;
    ct_inliner_start(inliner, assumed);
    ct_inliner_start_program(inliner, shape, ndim);
    for (*count = 0; first + *count < join->operand_count &&
                     piece_length(&pieces[*count]) == piece_length(pieces);) {
        ct_inliner_mark mark = ct_inliner_mark_of(inliner);
        at.offset = pieces[*count].start * pitch;
        for (int axis = ndim; axis < inliner->program.size.axes; axis++)
            at.strides[axis] = 0;
        if (add_store(&inliner->program, ct_inliner_add(inliner, join, &at), target)) {
            ++*count;
            continue;
        }
        ct_value *refused = inliner->refused;
        ct_plan_outcome outcome = outcome_of_failure(inliner);
        if (!*count && !refused)
            return outcome;
        ct_inliner_rewind(inliner, mark);
        if (!refused || !ct_inliner_postpone(inliner, refused))
            break;
    }
    if (inliner->blocker_count)
        return CT_PLAN_BLOCKED;
    inliner->program.target = target;
    add_intermediates(plan, join, NULL);
    return CT_PLAN_READY;
}

/* ---- Writes. ---- */

static bool emit_write(ct_inliner *inliner, const ct_write *write, const ct_value *target) {
    ct_program *program = &inliner->program;
    ct_inliner_start_program(inliner, write->values->shape, write->values->kept);
    inliner->may_reduce = !write->offsets;
    program->target = target->buffer;
    const ct_visit *values = ct_inliner_add(inliner, write->values, NULL);
    const ct_visit *offsets =
        values && write->offsets ? ct_inliner_add(inliner, write->offsets, NULL) : values;
    if (!offsets)
        return false;
    int operands[] = {values->instruction, offsets->instruction};
    if (write->offsets)
        return ct_emit_indirect(program, CT_CODE_SCATTER, values->dtype, target->buffer,
                                ct_value_bytes(target), operands, 2) != CT_EMIT_FAILED;
    ct_placement at;
    at.offset = write->at.offset;
    for (int axis = 0; axis < program->size.axes; axis++)
        at.strides[axis] = axis < write->values->kept ? write->at.strides[axis] : 0;
    return ct_emit_access(program, CT_CODE_STORE, values->dtype, target->buffer, &at, operands,
                          1) != CT_EMIT_FAILED;
}

/* When a write cannot be fused, its operands go through buffers of their own. */
static ct_plan_outcome need_temporary(ct_inliner *inliner, const ct_write *write) {
    ct_inliner_start(inliner, CT_ASSUME_NOTHING);
    (void)ct_inliner_postpone(inliner, write->values->buffer ? write->offsets : write->values);
    return CT_PLAN_BLOCKED;
}

ct_plan_outcome ct_plan_write(ct_plan *plan, const ct_write *write, const ct_value *target) {
    ct_inliner *inliner = &plan->inliner;
    ct_program *program = &inliner->program;
    plan->output_count = 0;
    ct_inliner_start(inliner, CT_ASSUME_NOTHING);
    while (!emit_write(inliner, write, target))
        if (!should_retry(inliner))
            return write->offsets && !inliner->blocker_count ? need_temporary(inliner, write)
                                                             : outcome_of_failure(inliner);
    if (inliner->blocker_count)
        return CT_PLAN_BLOCKED;

    const ct_instruction *store = &program->instructions[program->size.instructions - 1];
    for (const ct_instruction *read = program->instructions; read < store; read++) {
        if (!ct_instruction_accesses(read) ||
            program->accesses[read->slot].buffer != target->buffer)
            continue;
        if (ct_accesses_race(program, read, store))
            return need_temporary(inliner, write);
        program->in_place = true;
    }
    add_intermediates(plan, write->values, write->offsets);
    return CT_PLAN_READY;
}
