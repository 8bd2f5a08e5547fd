/* A reduction is inlined if it fits the program's reduced axes, or is short enough to unroll.
 *
 * A program has one set of reduced axes. The first reduction met fixes them: the axes it is
 * broadcast along, which makes a row program, or else new ones, which makes the rest an epilogue.
 */
#include "graph/emit.h"
#include "graph/inline.h"

enum {
    UNROLLED_VISITS = 48,
    /* A GPU runs a reduction to few results on as few of its units. Past this much work for each,
     * in additions, its operand is better computed first, by all of them. */
    FEW_RESULTS = 8,
    MOST_UNIT_WORK = 1 << 19,
};

static int64_t points_along(const ct_program *program, ct_axes axes) {
    int64_t points = 1;
    for (int axis = 0; axis < program->size.axes; axis++)
        points *= ct_axes_has(axes, axis) ? program->shape[axis] : 1;
    return points;
}

/* The same steps in the same order as the templates take, so the bits are the same. The first step
 * shows whether that is too much: then this undoes it, and returns false. */
static bool unroll(ct_inliner *in, ct_visit *visit, const ct_layout *reduced, int *out) {
    const ct_value *value = visit->value;
    ct_inliner_mark mark = ct_inliner_mark_of(in);
    int64_t length = ct_layout_size(reduced);
    int pair[] = {
        ct_emit_constant(&in->program, value->dtype, ct_op_identity(value->op, value->dtype)), 0};
    for (int64_t i = 0; i < length && pair[0] != CT_EMIT_FAILED; i++) {
        ct_placement *at = ct_inliner_locate(in, visit, &value->operands[0]);
        for (int64_t axis = reduced->ndim - 1, rest = i; at && axis >= 0;
             rest /= reduced->shape[axis--])
            at->offset += rest % reduced->shape[axis] * reduced->strides[axis];
        pair[1] = at ? ct_inliner_read_located(in, visit, &value->operands[0]) : CT_EMIT_FAILED;
        pair[0] = ct_emit(&in->program, CT_CODE_APPLY, value->op, value->dtype, pair, 2);
        visit->cost++;
        int inlined = 1;
        for (int k = mark.visits; !i && k < in->visit_count; k++)
            inlined += in->visits[k].inlined;
        if (inlined * length > UNROLLED_VISITS) {
            ct_inliner_rewind(in, mark);
            ct_inliner_refuse(in, NULL, false);
            visit->cost = visit->loads = 0;
            return false;
        }
    }
    *out = pair[0];
    return true;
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

/* Whether the reduction can be one of the program's; the first one fixes the reduced axes. Partial
 * results can only be stored. */
static bool join_reductions(ct_inliner *in, const ct_visit *visit, const ct_layout *reduced) {
    ct_program *program = &in->program;
    const ct_strategy *strategy = &visit->value->detail->strategy;
    ct_axes repeats = ct_placement_repeats(program, &visit->at);
    bool fits = points_along(program, repeats) == ct_layout_size(reduced);
    if (!in->may_reduce || in->box || (strategy->splits > 1 && visit->value != in->root))
        return false;
    if (program->size.inner_axes)
        return fits && repeats == ct_program_inner_axes(program) &&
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

static bool starves_gpu(const ct_inliner *in, const ct_visit *visit, int64_t length) {
    const ct_value *value = visit->value, *operand = value->operands[0].value;
    return value->device->info.kind == CT_DEVICE_GPU && value->size <= FEW_RESULTS && operand &&
           length >= 8192 && operand->size <= length * value->size &&
           length * (visit->cost - 2) > MOST_UNIT_WORK && !visit->reduces &&
           !ct_inliner_is_ready(in, operand) && value->detail->strategy.splits == 1;
}

int ct_inline_reduction(ct_inliner *inliner, ct_visit *visit) {
    ct_program *program = &inliner->program;
    ct_value *value = visit->value;
    ct_layout reduced, inner;
    int result = CT_EMIT_FAILED;
    ct_placement_reduced(&value->operands[0], &reduced);
    if (ct_layout_size(&reduced) <= CT_SEQUENTIAL_LENGTH &&
        !ct_placement_repeats(program, &visit->at) && unroll(inliner, visit, &reduced, &result))
        return result;
    if (!join_reductions(inliner, visit, &reduced))
        return ct_inliner_refuse(inliner, value, true);

    inner.ndim = 0;
    for (int i = 0; i < program->size.inner_axes; i++)
        ct_layout_append(&inner, program->shape[program->inner[i]], 0);
    if (!ct_layout_reshape(&reduced, &inner))
        return ct_inliner_refuse(inliner, value, true);
    ct_placement *at = ct_inliner_locate(inliner, visit, &value->operands[0]);
    if (!at)
        return CT_EMIT_FAILED;
    for (int i = 0; i < inner.ndim; i++)
        at->strides[program->inner[i]] = inner.strides[i];
    int operand = ct_inliner_read_located(inliner, visit, &value->operands[0]);
    if (operand != CT_EMIT_FAILED && starves_gpu(inliner, visit, ct_layout_size(&reduced)))
        return ct_inliner_refuse(inliner, value->operands[0].value, false);
    visit->reduces = true;
    return operand == CT_EMIT_FAILED ? operand
                                     : ct_emit_reduce(program, value->op, value->dtype, operand);
}
