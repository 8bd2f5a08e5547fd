/* The rules. A pending operand is inlined unless:
 *   - it is a primitive's result, is read as another dtype, or is the source of a gather;
 *   - only a part of it is read, and other parts might then be computed again and again;
 *   - a reshape cuts across its own operands' strides;
 *   - it is broadcast, and costly;
 *   - it is a reduction or a join that does not fit: see inline_reduction.c and inline_join.c. */
#include "graph/inline.h"

#include "graph/emit.h"

enum {
    CHEAP_COST = 4,        /* may be repeated under a broadcast */
    SMALL_SPACE = 1 << 15, /* where anything may be, as a launch costs more */
    /* A temporary is computed anew for each of a few slices, if it is this little work. */
    MOST_SLICES = 3,
    SLICED_DEPTH = 3,
    SLICED_COST = 20,
};

static const ct_visit *visit_next(ct_inliner *in, ct_value *value, ct_dtype dtype);

int ct_inliner_refuse(ct_inliner *inliner, ct_value *value, bool refuses_readers) {
    inliner->refused = value;
    inliner->refuses_readers = refuses_readers;
    return CT_EMIT_FAILED;
}

bool ct_inliner_postpone(ct_inliner *inliner, ct_value *value) {
    if (ct_inliner_is_ready(inliner, value))
        return true;
    if (inliner->blocker_count == CT_MAX_BLOCKERS)
        return false;
    value->postponed = inliner->postponed;
    inliner->blockers[inliner->blocker_count++] = value;
    return true;
}

/* What is left of `budget` after computing `value` from buffers, within `depth` steps. */
static int spend(const ct_inliner *in, const ct_value *value, int depth, int budget) {
    if (!value || value->buffer || value->assumed == in->assumed || ct_value_is_free(value))
        return budget;
    bool is_plain = value->kind == CT_VALUE_APPLY || value->kind == CT_VALUE_COPY ||
                    value->kind == CT_VALUE_JOIN;
    if (!depth || !is_plain)
        return -1;
    budget -= value->kind == CT_VALUE_APPLY ? ct_ops[value->op].cost : value->operand_count;
    for (int i = 0; i < value->operand_count && budget >= 0; i++)
        budget = spend(in, value->operands[i].value, depth - 1, budget);
    return budget;
}

static bool can_inline(const ct_inliner *in, const ct_edge *operand) {
    const ct_value *value = operand->value;
    if (operand->dtype != value->dtype || value->kind == CT_VALUE_CALL)
        return false;
    if (ct_value_is_free(value))
        return true;
    return value->device->info.fuses &&
           (!ct_edge_is_slice(operand) ||
            (!ct_value_is_held(value) && !value->computed && value->reader_count <= MOST_SLICES &&
             spend(in, value, SLICED_DEPTH, SLICED_COST) >= 0));
}

ct_placement *ct_inliner_locate(ct_inliner *inliner, const ct_visit *reader,
                                const ct_edge *operand) {
    if (inliner->visit_count == CT_MAX_VISITS)
        return NULL;
    if (!ct_inliner_is_ready(inliner, operand->value) && !can_inline(inliner, operand) &&
        !ct_inliner_postpone(inliner, operand->value))
        return NULL;
    ct_placement *at = &inliner->visits[inliner->visit_count].at;
    if (ct_placement_compose(&inliner->program, inliner->box, &reader->at, operand, at))
        return at;
    ct_inliner_refuse(inliner, reader->value, false);
    return NULL;
}

int ct_inliner_read_located(ct_inliner *inliner, ct_visit *reader, const ct_edge *operand) {
    const ct_visit *visit = visit_next(inliner, operand->value, operand->dtype);
    if (!visit)
        return CT_EMIT_FAILED;
    reader->reduces |= visit->reduces;
    reader->recomputed |= visit->recomputed;
    reader->cost = (int)ct_min(reader->cost + visit->cost, 1 << 20);
    reader->loads = (int)ct_min(reader->loads + visit->loads, 1 << 20);
    return ct_emit_cast(&inliner->program, visit->instruction, operand->cast);
}

int ct_inliner_read(ct_inliner *inliner, ct_visit *reader, const ct_edge *operand) {
    if (!operand->value)
        return ct_emit_constant(&inliner->program, operand->cast, operand->scalar);
    return ct_inliner_locate(inliner, reader, operand)
               ? ct_inliner_read_located(inliner, reader, operand)
               : CT_EMIT_FAILED;
}

static int inline_op(ct_inliner *in, ct_visit *visit) {
    const ct_value *value = visit->value;
    int operands[CT_MAX_OPERANDS];
    for (int k = 0; k < value->operand_count; k++) {
        operands[k] = ct_inliner_read(in, visit, &value->operands[k]);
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
    if (!ct_inliner_postpone(in, source))
        return CT_EMIT_FAILED;
    int offsets = ct_inliner_read(in, visit, &visit->value->operands[0]);
    visit->cost += 2;
    visit->loads++;
    return ct_emit_indirect(&in->program, CT_CODE_GATHER, visit->dtype, source->buffer,
                            ct_value_bytes(source), &offsets, 1);
}

static int inline_recipe(ct_inliner *in, ct_visit *visit) {
    ct_value *value = visit->value;
    switch (value->kind) {
    case CT_VALUE_IOTA:
        return ct_emit_access(&in->program, CT_CODE_COUNT, CT_INT64, NULL, &visit->at, NULL, 0);
    case CT_VALUE_COPY: return ct_inliner_read(in, visit, &value->operands[0]);
    case CT_VALUE_GATHER: return inline_gather(in, visit);
    case CT_VALUE_JOIN: return ct_inline_join(in, visit);
    case CT_VALUE_REDUCE: return ct_inline_reduction(in, visit);
    default: return inline_op(in, visit);
    }
}

/* What is the same along the reduced axes is computed once for each row, so they do not count. */
static bool repeats_costly_work(const ct_inliner *in, const ct_visit *visit) {
    const ct_program *program = &in->program;
    if (visit->cost <= CHEAP_COST || visit->reduces)
        return false;
    ct_axes repeats = ct_placement_repeats(program, &visit->at),
            inner = ct_program_inner_axes(program);
    for (int axis = 0; in->box && axis < program->size.axes; axis++)
        repeats &= ~((ct_axes)(in->box->shape[axis] == 1) << axis);
    return ((repeats & inner) == inner ? repeats & ~inner : repeats) &&
           ct_program_points(program) > SMALL_SPACE;
}

static int last_visit(const ct_inliner *in, const ct_value *value) {
    bool is_current = value->index >= 0 && value->index < in->visit_count &&
                      in->visits[value->index].value == value;
    return is_current ? value->index : -1;
}

/* Visit `value` at the placement in the next slot. */
static const ct_visit *visit_next(ct_inliner *in, ct_value *value, ct_dtype dtype) {
    ct_visit *visit = &in->visits[in->visit_count];
    visit->inlined = !ct_inliner_is_ready(in, value);
    visit->box = in->box && visit->inlined ? in->box->id : 0;
    visit->previous = last_visit(in, value);
    for (int i = visit->previous; i >= 0; i = in->visits[i].previous) {
        const ct_visit *known = &in->visits[i];
        if (known->dtype == dtype && (!known->box || known->box == visit->box) &&
            ct_placement_equal(&in->program, &known->at, &visit->at))
            return known;
    }
    value->index = in->visit_count++;
    visit->value = value;
    visit->dtype = dtype;
    visit->recomputed = visit->inlined && value->computed;
    visit->reduces = false;
    visit->cost = 0;
    visit->loads = !visit->inlined;
    visit->instruction = visit->inlined ? inline_recipe(in, visit)
                                        : ct_emit_load(&in->program, dtype, value->buffer,
                                                       ct_value_bytes(value), &visit->at, in->box);

    if (visit->instruction != CT_EMIT_FAILED) {
        if (value == in->root || !repeats_costly_work(in, visit))
            return visit;
        ct_inliner_refuse(in, value, true);
    } else if (in->refuses_readers && in->refused != value) {
        in->refuses_readers =
            value != in->root && value->kind != CT_VALUE_REDUCE && value->size == in->refused->size;
        in->refused = in->refuses_readers ? value : in->refused;
    }
    return NULL;
}

void ct_inliner_start(ct_inliner *inliner, uint64_t assumed) {
    inliner->assumed = assumed;
    inliner->postponed = ct_value_new_stamp();
    inliner->blocker_count = 0;
}

void ct_inliner_start_program(ct_inliner *inliner, const int64_t *shape, int ndim) {
    ct_program *program = &inliner->program;
    program->size = (ct_program_size){.axes = ndim};
    program->target = NULL;
    program->in_place = false;
    for (int axis = 0; axis < ndim; axis++)
        program->shape[axis] = shape[axis];
    inliner->may_reduce = true;
    inliner->box_count = inliner->visit_count = 0;
}

void ct_inliner_rewind(ct_inliner *inliner, ct_inliner_mark mark) {
    inliner->program.size = mark.size;
    while (inliner->visit_count > mark.visits) {
        const ct_visit *visit = &inliner->visits[--inliner->visit_count];
        visit->value->index = visit->previous;
    }
    while (inliner->blocker_count > mark.blockers)
        inliner->blockers[--inliner->blocker_count]->postponed = 0;
}

const ct_visit *ct_inliner_add(ct_inliner *inliner, ct_value *value, const ct_placement *at) {
    inliner->root = value;
    inliner->box = NULL;
    ct_inliner_refuse(inliner, NULL, false);
    if (inliner->visit_count == CT_MAX_VISITS)
        return NULL;
    ct_placement *own = &inliner->visits[inliner->visit_count].at;
    int64_t stride = 1;
    own->offset = at ? at->offset : 0;
    for (int axis = inliner->program.size.axes - 1; axis >= 0; axis--) {
        own->strides[axis] = at ? at->strides[axis] : axis < value->kept ? stride : 0;
        stride *= axis < value->kept ? value->shape[axis] : 1;
    }
    return visit_next(inliner, value, value->dtype);
}
