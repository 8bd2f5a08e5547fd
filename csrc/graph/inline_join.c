/* A join is inlined by computing, at every point, each piece that the program sees anywhere, and
 * choosing among them. That suits a few cheap pieces, or one large one among slivers. Any other
 * join is assembled: see plan.h. */
#include "graph/emit.h"
#include "graph/inline.h"

enum {
    MOST_PIECES = 6,
    /* The additions, for each point, that may be spent on pieces that are not chosen. */
    CPU_WASTE = 16,
    GPU_WASTE = 32,
    /* A CPU loads a vector that runs backwards lane by lane, at the price of so many additions. */
    BACKWARD_COST = 24,
    CPU_LANES = 16,
    FEW_POINTS = 1 << 15, /* where another launch would cost more than that */
};

static const ct_edge *find_piece(const ct_value *join, int64_t index) {
    int low = 0, high = join->operand_count;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        *(join->operands[middle].start <= index ? &low : &high) = middle;
    }
    return &join->operands[low];
}

/* Emit the test `index along axis < bound`. It is written on the flat index of that axis and the
 * dense ones inside it, so that the dispatch can still merge them all into one. */
static int emit_is_before(ct_program *program, const ct_placement *seen, int axis, int64_t bound) {
    ct_placement at;
    int last = axis;
    while (last + 1 < program->size.axes && seen->strides[last + 1] &&
           seen->strides[last] == seen->strides[last + 1] * program->shape[last + 1])
        last++;
    int64_t stride = 1;
    for (int i = program->size.axes - 1; i >= 0; i--) {
        at.strides[i] = i >= axis && i <= last ? stride : 0;
        stride *= i > axis && i <= last ? program->shape[i] : 1;
    }
    at.offset = -bound * stride;
    return ct_emit_below(program, &at);
}

/* What the loads from the access `first` on cost beyond their number, as in a mirrored margin. */
static int price_backward_loads(const ct_program *program, const ct_device_info *device,
                                int first) {
    if (!device->cpu_kernels || ct_program_points(program) <= FEW_POINTS)
        return 0;
    int cost = 0;
    for (int slot = first; slot < program->size.accesses; slot++) {
        int64_t line = 1;
        for (int axis = program->size.axes - 1; axis >= 0 && line < CPU_LANES; axis--) {
            cost += program->accesses[slot].at.strides[axis] < 0 ? BACKWARD_COST : 0;
            line *= program->shape[axis];
        }
    }
    return cost;
}

/* The join's index is `index + step * i` at the i-th place of the box along `axis`. */
static int choose_among_pieces(ct_inliner *in, ct_visit *visit, int axis, int64_t index,
                               int64_t step) {
    ct_program *program = &in->program;
    const ct_box *outer = in->box;
    ct_box box;
    for (int i = 0; i < program->size.axes; i++) {
        box.first[i] = outer ? outer->first[i] : 0;
        box.shape[i] = ct_box_length(program, outer, i);
    }
    int64_t length = box.shape[axis], left = length;
    const ct_device_info *device = &visit->value->device->info;
    int result = CT_EMIT_FAILED, allowed = device->cpu_kernels ? CPU_WASTE : GPU_WASTE;
    double waste = 0;
    for (int pieces = 0; left; pieces++) {
        const ct_edge *piece = find_piece(visit->value, index);
        int64_t within = step > 0 ? ct_piece_end(piece) - index : index - piece->start + 1;
        box.shape[axis] = ct_min(ct_divide_up(within, ct_abs(step)), left);
        if (box.shape[axis] == length)
            return ct_inliner_read(in, visit, piece);
        if (pieces == MOST_PIECES)
            return ct_inliner_refuse(in, visit->value, false);

        int before = visit->cost + visit->loads++, first_access = program->size.accesses;
        box.id = ++in->box_count;
        in->box = &box;
        int own = ct_inliner_read(in, visit, piece);
        in->box = outer;
        int work = visit->cost + visit->loads - before +
                   price_backward_loads(program, device, first_access);
        waste += work * (1 - (double)box.shape[axis] / (double)length);
        if (own == CT_EMIT_FAILED && in->refused)
            return own;
        if (own == CT_EMIT_FAILED || waste > allowed)
            return ct_inliner_refuse(in, visit->value, false);
        int choice[] = {pieces ? emit_is_before(program, &visit->at, axis, box.first[axis]) : 0,
                        result, own};
        result =
            pieces ? ct_emit(program, CT_CODE_APPLY, CT_OP_WHERE, visit->dtype, choice, 3) : own;
        box.first[axis] += box.shape[axis];
        left -= box.shape[axis];
        index += box.shape[axis] * step;
    }
    return result;
}

int ct_inline_join(ct_inliner *inliner, ct_visit *visit) {
    const ct_program *program = &inliner->program;
    const ct_box *box = inliner->box;
    ct_value *join = visit->value;
    ct_placement index;
    if (!ct_placement_of_axis(program, box, &visit->at, join, (int)join->op, &index))
        return ct_inliner_refuse(inliner, join, false);
    int moving = -1;
    for (int axis = 0; axis < program->size.axes; axis++) {
        index.offset += box ? box->first[axis] * index.strides[axis] : 0;
        if (!index.strides[axis] || ct_box_length(program, box, axis) == 1)
            continue;
        if (moving >= 0)
            return ct_inliner_refuse(inliner, join, false);
        moving = axis;
    }
    if (moving < 0)
        return ct_inliner_read(inliner, visit, find_piece(join, index.offset));
    return choose_among_pieces(inliner, visit, moving, index.offset, index.strides[moving]);
}
