/* The rules. A pending operand is inlined unless:
 *   - it is a primitive's result, is read as another dtype, or is the source of a gather;
 *   - only a part of it is read, as other parts would then be computed again and again;
 *   - a reshape cuts across its own operands' strides;
 *   - it is broadcast, and costly;
 *   - it is a reduction that neither fits the program's reduced axes nor is short enough to unroll.
 *
 * A program has one set of reduced axes. The first reduction met fixes them: the axes it is
 * broadcast along, which makes a row program, or else new ones, which makes the rest an epilogue.
 */
#include "graph/inline.h"

#include "graph/emit.h"
#include "graph/placement.h"

enum {
    CHEAP_COST = 4,        /* may be repeated under a broadcast */
    SMALL_SPACE = 1 << 15, /* where anything may be, as a launch costs more */
    UNROLLED_OPS = 48,
};

static const ct_visit *visit_next(ct_inliner *in, ct_value *value, ct_dtype dtype);

static int block(ct_inliner *in, ct_value *value, bool lifting) {
    in->blocker = value;
    in->lifting = lifting;
    return CT_EMIT_FAILED;
}

static int64_t points_along(const ct_program *program, ct_axes axes) {
    int64_t points = 1;
    for (int axis = 0; axis < program->size.axes; axis++)
        points *= ct_axes_has(axes, axis) ? program->shape[axis] : 1;
    return points;
}

static bool is_slice(const ct_edge *operand) {
    int64_t seen = 1;
    for (int i = 0; i < operand->reader->ndim; i++)
        seen *= operand->strides[i] ? operand->reader->shape[i] : 1;
    return seen < operand->value->size;
}

/* Work out where `operand` is seen, in the slot that the next visit will take. NULL on failure. */
static ct_placement *locate(ct_inliner *in, const ct_visit *reader, const ct_edge *operand) {
    ct_value *value = operand->value;
    if (in->visit_count == CT_MAX_VISITS)
        return NULL;
    ct_placement *at = &in->visits[in->visit_count].at;
    if (!ct_inliner_is_ready(in, value) && !ct_value_is_free(value) && is_slice(operand))
        block(in, value, false);
    else if (!ct_placement_compose(&in->program, &reader->at, operand, at))
        block(in, reader->value, false);
    else
        return at;
    return NULL;
}

/* Visit the operand just located, and cast it. */
static int read_located(ct_inliner *in, ct_visit *reader, const ct_edge *operand) {
    const ct_visit *visit = visit_next(in, operand->value, operand->dtype);
    if (!visit)
        return CT_EMIT_FAILED;
    reader->reduces |= visit->reduces;
    reader->recomputed |= visit->recomputed;
    reader->cost = (int)ct_min(reader->cost + visit->cost, 1 << 20);
    return ct_emit_cast(&in->program, visit->instruction, operand->cast);
}

static int read_operand(ct_inliner *in, ct_visit *reader, const ct_edge *operand) {
    if (!operand->value)
        return ct_emit_constant(&in->program, operand->cast, operand->scalar);
    return locate(in, reader, operand) ? read_located(in, reader, operand) : CT_EMIT_FAILED;
}

static int inline_op(ct_inliner *in, ct_visit *visit) {
    const ct_value *value = visit->value;
    int operands[CT_MAX_OPERANDS];
    for (int k = 0; k < value->operand_count; k++) {
        operands[k] = read_operand(in, visit, &value->operands[k]);
        if (operands[k] == CT_EMIT_FAILED)
            return CT_EMIT_FAILED;
    }
    bool custom = value->kind == CT_VALUE_CUSTOM;
    visit->cost += custom ? 20 : ct_ops[value->op].cost;
    return ct_emit(&in->program, custom ? CT_CODE_CUSTOM : CT_CODE_APPLY, value->op, value->dtype,
                   operands, value->operand_count);
}

static int inline_gather(ct_inliner *in, ct_visit *visit) {
    ct_value *source = visit->value->operands[1].value;
    if (!ct_inliner_is_ready(in, source))
        return block(in, source, false);
    int offsets = read_operand(in, visit, &visit->value->operands[0]);
    visit->cost += 2;
    return ct_emit_indirect(&in->program, CT_CODE_GATHER, visit->dtype, source->buffer,
                            ct_value_bytes(source), &offsets, 1);
}

/* The same steps in the same order as the templates take, so the bits are the same. */
static int unroll_reduction(ct_inliner *in, ct_visit *visit, const ct_layout *reduced) {
    const ct_value *value = visit->value;
    int pair[] = {
        ct_emit_constant(&in->program, value->dtype, ct_op_identity(value->op, value->dtype)), 0};
    for (int64_t i = 0; i < ct_layout_size(reduced) && pair[0] != CT_EMIT_FAILED; i++) {
        ct_placement *at = locate(in, visit, &value->operands[0]);
        if (!at)
            return CT_EMIT_FAILED;
        for (int64_t axis = reduced->ndim - 1, rest = i; axis >= 0; rest /= reduced->shape[axis--])
            at->offset += rest % reduced->shape[axis] * reduced->strides[axis];
        pair[1] = read_located(in, visit, &value->operands[0]);
        pair[0] = ct_emit(&in->program, CT_CODE_APPLY, value->op, value->dtype, pair, 2);
        visit->cost++;
    }
    return pair[0];
}

static void append_axis(ct_inliner *in, int64_t length) {
    ct_program *program = &in->program;
    int axis = program->size.axes++;
    program->shape[axis] = length;
    for (int i = 0; i < in->visit_count; i++)
        in->visits[i].at.strides[axis] = 0;
    for (int slot = 0; slot < program->size.accesses; slot++)
        program->accesses[slot].at.strides[axis] = 0;
    program->inner[program->size.inner_axes++] = axis;
}

/* Whether the reduction can be one of the program's; the first one fixes the reduced axes. */
static bool join_reductions(ct_inliner *in, const ct_visit *visit, const ct_layout *reduced) {
    ct_program *program = &in->program;
    const ct_strategy *strategy = &visit->value->detail->strategy;
    ct_axes repeats = ct_placement_repeats(program, &visit->at);
    bool fits = points_along(program, repeats) == ct_layout_size(reduced);
    if (!in->may_reduce || (strategy->splits > 1 && visit->value != in->root))
        return false;
    if (program->size.inner_axes)
        return fits && repeats == ct_program_inner_axes(program) && strategy->splits == 1 &&
               ct_strategy_equal(strategy, &program->strategy);
    if (repeats ? !fits : program->size.axes + reduced->ndim > CT_MAX_AXES)
        return false;
    program->strategy = *strategy;
    for (int axis = 0; repeats && axis < program->size.axes; axis++)
        if (ct_axes_has(repeats, axis))
            program->inner[program->size.inner_axes++] = axis;
    for (int i = 0; !repeats && i < reduced->ndim; i++)
        append_axis(in, reduced->shape[i]);
    return true;
}

static int inline_reduction(ct_inliner *in, ct_visit *visit) {
    ct_program *program = &in->program;
    ct_value *value = visit->value;
    ct_layout reduced, inner;
    ct_placement_reduced(&value->operands[0], &reduced);
    int64_t length = ct_layout_size(&reduced);
    if (length <= CT_SEQUENTIAL_LENGTH && length * value->ops <= UNROLLED_OPS &&
        !ct_placement_repeats(program, &visit->at))
        return unroll_reduction(in, visit, &reduced);
    if (!join_reductions(in, visit, &reduced))
        return block(in, value, true);

    inner.ndim = 0;
    for (int i = 0; i < program->size.inner_axes; i++)
        ct_layout_append(&inner, program->shape[program->inner[i]], 0);
    if (!ct_layout_reshape(&reduced, &inner))
        return block(in, value, true);
    ct_placement *at = locate(in, visit, &value->operands[0]);
    if (!at)
        return CT_EMIT_FAILED;
    for (int i = 0; i < inner.ndim; i++)
        at->strides[program->inner[i]] = inner.strides[i];
    int operand = read_located(in, visit, &value->operands[0]);
    visit->reduces = true;
    return operand == CT_EMIT_FAILED ? operand
                                     : ct_emit_reduce(program, value->op, value->dtype, operand);
}

static int inline_recipe(ct_inliner *in, ct_visit *visit) {
    ct_value *value = visit->value;
    bool fuses = value->device->info.fuses || value == in->root || ct_value_is_free(value);
    if (!fuses || visit->dtype != value->dtype)
        return block(in, value, false);
    switch (value->kind) {
    case CT_VALUE_IOTA:
        return ct_emit_access(&in->program, CT_CODE_COUNT, CT_INT64, NULL, &visit->at, NULL, 0);
    case CT_VALUE_COPY: return read_operand(in, visit, &value->operands[0]);
    case CT_VALUE_APPLY:
    case CT_VALUE_CUSTOM: return inline_op(in, visit);
    case CT_VALUE_GATHER: return inline_gather(in, visit);
    case CT_VALUE_REDUCE: return inline_reduction(in, visit);
    default: return block(in, value, false);
    }
}

/* What is the same along the reduced axes is computed once for each row, so they do not count. */
static bool repeats_costly_work(const ct_inliner *in, const ct_visit *visit) {
    const ct_program *program = &in->program;
    if (visit->cost <= CHEAP_COST || visit->reduces)
        return false;
    ct_axes repeats = ct_placement_repeats(program, &visit->at),
            inner = ct_program_inner_axes(program);
    return ((repeats & inner) == inner ? repeats & ~inner : repeats) &&
           ct_program_points(program) > SMALL_SPACE;
}

/* Visit `value` at the placement in the next slot. */
static const ct_visit *visit_next(ct_inliner *in, ct_value *value, ct_dtype dtype) {
    ct_visit *visit = &in->visits[in->visit_count];
    for (const ct_visit *known = in->visits; known < visit; known++)
        if (known->value == value && known->dtype == dtype &&
            ct_placement_equal(&in->program, &known->at, &visit->at))
            return known;
    in->visit_count++;
    visit->value = value;
    visit->dtype = dtype;
    visit->inlined = !ct_inliner_is_ready(in, value);
    visit->recomputed = visit->inlined && value->computed;
    visit->reduces = false;
    visit->cost = 0;
    if (!visit->inlined)
        visit->instruction =
            ct_emit_access(&in->program, CT_CODE_LOAD, dtype, value->buffer, &visit->at, NULL, 0);
    else
        visit->instruction = inline_recipe(in, visit);

    if (visit->instruction != CT_EMIT_FAILED) {
        if (!repeats_costly_work(in, visit))
            return visit;
        block(in, value, true);
    } else if (in->lifting && in->blocker != value) {
        in->lifting =
            value != in->root && value->kind != CT_VALUE_REDUCE && value->size == in->blocker->size;
        in->blocker = in->lifting ? value : in->blocker;
    }
    return NULL;
}

void ct_inliner_start(ct_inliner *inliner, const ct_value *value, uint64_t assumed) {
    ct_program *program = &inliner->program;
    program->size = (ct_program_size){.axes = value->kept};
    program->target = NULL;
    program->in_place = false;
    for (int axis = 0; axis < value->kept; axis++)
        program->shape[axis] = value->shape[axis];
    inliner->assumed = assumed;
    inliner->may_reduce = true;
    inliner->visit_count = 0;
}

const ct_visit *ct_inliner_add(ct_inliner *inliner, ct_value *value) {
    inliner->root = value;
    block(inliner, NULL, false);
    if (inliner->visit_count == CT_MAX_VISITS)
        return NULL;
    ct_placement *at = &inliner->visits[inliner->visit_count].at;
    int64_t stride = 1;
    at->offset = 0;
    for (int axis = inliner->program.size.axes - 1; axis >= 0; axis--) {
        at->strides[axis] = axis < value->kept ? stride : 0;
        stride *= axis < value->kept ? value->shape[axis] : 1;
    }
    return visit_next(inliner, value, value->dtype);
}
