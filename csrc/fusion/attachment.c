/* Making an attachment from a program, and working out how its accesses move a run. */
#include "fusion/attachment.h"

#include <string.h>

enum {
    /* Two attachments must leave room among the 1024 bytes of arguments that any device takes. */
    MOST_ARGUMENT_BYTES = 384,
    /* How many neighbours may share an element, as a group of weights shares a scale, for that
     * number to be written into the text. */
    MOST_SHARERS = 128,
};

static bool is_short_and_elementwise(const ct_program *program) {
    const ct_program_size *size = &program->size;
    if (size->instructions > CT_ATTACHMENT_INSTRUCTIONS ||
        size->accesses > CT_ATTACHMENT_ACCESSES || size->constants > CT_ATTACHMENT_CONSTANTS ||
        size->reductions || size->inner_axes || ct_program_points(program) > INT32_MAX)
        return false;
    for (int i = 0; i < size->instructions; i++) {
        const ct_instruction *instruction = &program->instructions[i];
        if (ct_instruction_is_indirect(instruction) || instruction->code == CT_CODE_CUSTOM ||
            (instruction->code == CT_CODE_APPLY && instruction->op > CT_OP_COMPLEX))
            return false;
    }
    return true;
}

/* A transposed operand needs the tiles of a kernel of its own. */
static bool is_transposed(const ct_layout *layout) {
    for (int axis = 0; axis < layout->ndim - 1; axis++)
        if (layout->strides[axis] &&
            ct_abs(layout->strides[axis]) < ct_abs(layout->strides[layout->ndim - 1]))
            return true;
    return false;
}

/* What `divide_index` in kernels/fusion/attachment.cl multiplies by. */
static uint32_t reciprocal(int64_t length) {
    return length < 2 ? 0 : (uint32_t)ct_divide_up((int64_t)1 << (31 + ct_log2_up(length)), length);
}

/* What an access of `seen` elements at `layout` takes of each element of an array of `dtype`, if it
 * goes through them all in order. */
static ct_link_part link_of(ct_layout *layout, ct_dtype seen, ct_dtype dtype) {
    if (seen == dtype)
        return ct_layout_is_packed(layout) && !layout->offset ? CT_LINK_WHOLE : CT_LINK_NONE;
    ct_layout_append(layout, 2, 1);
    if (seen != ct_dtype_real(dtype) || !ct_layout_is_packed(layout) || layout->offset > 1)
        return CT_LINK_NONE;
    return layout->offset ? CT_LINK_IMAG : CT_LINK_REAL;
}

static bool place_access(const ct_program *program, const ct_instruction *instruction,
                         ct_layout *layout, ct_attachment_access *out) {
    int64_t lowest = 0, highest = 0, length = program->accesses[instruction->slot].length;
    ct_layout_extent(layout, &lowest, &highest);
    ct_layout_simplify(layout);
    if (layout->ndim > CT_ATTACHMENT_AXES ||
        ct_max(highest, length) - ct_min(lowest, 0) > INT32_MAX ||
        (ct_instruction_moves_data(instruction) && is_transposed(layout)) ||
        (ct_instruction_writes(instruction) && !ct_layout_is_packed(layout)))
        return false;
    *out =
        (ct_attachment_access){.at = {(int32_t)layout->offset, ct_instruction_writes(instruction)},
                               .rank = layout->ndim,
                               .length = (int32_t)length,
                               .bytes = ct_program_traffic(program, instruction)};
    for (int axis = 0, own = layout->ndim - 1; own >= 0; axis++, own--) {
        out->at[1 + axis] = (int32_t)layout->strides[own];
        if (own) {
            out->divisors[axis] = (uint32_t)layout->shape[own];
            out->divisors[2 + axis] = reciprocal(layout->shape[own]);
        }
    }
    return true;
}

/* A small mask or shift; or, in a program that loads integers, a power of two that is subtracted,
 * as the zero point of quantised weights is. 0 for any other constant. */
static int literal_of(const ct_attachment *a, const ct_instruction *user, bool loads_integers) {
    const ct_instruction *operand = &a->code.instructions[user->operands[1]];
    if (operand->code != CT_CODE_CONSTANT)
        return 0;
    const ct_element *constant = &a->constants[operand->slot];
    if (user->op >= CT_OP_BITWISE_AND && user->op <= CT_OP_BITWISE_XOR)
        return constant->bits[0] <= UINT8_MAX ? (int)constant->bits[0] : 0;
    bool is_float = ct_dtypes[operand->dtype].arithmetic == CT_FLOAT32;
    bool is_integer = ct_dtype_is(operand->dtype, CT_KINDS_INTEGER);
    for (int zero = 2; loads_integers && user->op == CT_OP_SUBTRACT && zero <= 128; zero *= 2)
        if (is_float ? constant->float32[0] == (float)zero
                     : is_integer && constant->bits[0] == (uint64_t)zero)
            return zero;
    return 0;
}

/* Unpacking bits takes far fewer instructions if the compiler knows which. Formats are few, so
 * these do not multiply kernels as other constants would. */
static void choose_literals(ct_attachment *a) {
    bool loads_integers = false;
    for (int i = 0; i < a->code.count; i++) {
        const ct_instruction *own = &a->code.instructions[i];
        loads_integers |= own->code == CT_CODE_LOAD && ct_dtype_is(own->dtype, CT_KINDS_INTEGER);
        int literal =
            own->code == CT_CODE_APPLY && own->count == 2 ? literal_of(a, own, loads_integers) : 0;
        if (literal)
            a->code.literals[a->code.instructions[own->operands[1]].slot] = (uint8_t)literal;
    }
}

/* The most that its parameters take, however it is fitted. */
static int count_argument_bytes(const ct_attachment *a) {
    int bytes = 0;
    for (int i = 0; i < a->code.count; i++) {
        const ct_instruction *instruction = &a->code.instructions[i];
        if (instruction->code == CT_CODE_CONSTANT)
            bytes += (int)ct_max(ct_dtype_size(instruction->dtype), 4);
        else if (ct_instruction_accesses(instruction) && !a->code.links[i])
            bytes += 32 + (a->code.accesses[instruction->slot].leader == instruction->slot) *
                              (a->accesses[instruction->slot].rank > 1) * 16;
    }
    return bytes;
}

bool ct_attachment_make(const ct_program *program, uint64_t links, ct_dtype dtype,
                        ct_attachment *out) {
    if (!is_short_and_elementwise(program))
        return false;
    *out = (ct_attachment){.code = {.count = program->size.instructions, .dtype = dtype},
                           .size = ct_program_points(program)};
    memcpy(out->code.instructions, program->instructions, out->code.count * sizeof(ct_instruction));
    memcpy(out->constants, program->constants, program->size.constants * sizeof(ct_element));

    for (int i = 0; i < out->code.count; i++) {
        const ct_instruction *instruction = &program->instructions[i];
        out->cost += instruction->code == CT_CODE_APPLY ? ct_ops[instruction->op].cost : 0;
        if (!ct_instruction_accesses(instruction))
            continue;
        ct_layout layout;
        ct_program_layout(program, &program->accesses[instruction->slot].at, &layout);
        if (links >> instruction->slot & 1) {
            if (!(out->code.links[i] = link_of(&layout, instruction->dtype, dtype)))
                return false;
        } else if (!place_access(program, instruction, &layout,
                                 &out->accesses[instruction->slot])) {
            return false;
        }
    }
    choose_literals(out);
    ct_attachment_fit(out, 1, 1);
    return count_argument_bytes(out) <= MOST_ARGUMENT_BYTES;
}

/* ---- Runs. ---- */

static int64_t length_of(const ct_attachment_access *access, int axis) {
    return axis + 1 < access->rank ? (int64_t)access->divisors[axis] : INT64_MAX;
}

/* The offset of element `index` from that of the first. */
static int64_t step_to(const ct_attachment_access *access, int64_t index) {
    int64_t step = 0;
    for (int axis = 0; index && axis < CT_ATTACHMENT_AXES; index /= length_of(access, axis++))
        step += index % length_of(access, axis) * access->at[1 + axis];
    return step;
}

/* How many axes a row reaches into, if all rows cut across the access's axes alike; or else 0. */
static int count_axes_in_row(const ct_attachment_access *access, int64_t row) {
    int axis = 0;
    for (; axis + 1 < access->rank && length_of(access, axis) % row; axis++) {
        if (row % length_of(access, axis))
            return 0;
        row /= length_of(access, axis);
    }
    return axis + 1;
}

/* The elements of the aligned vector that holds each run, given the steps; 0 if none does. */
static int find_span(const ct_attachment_access *access, const ct_run_access *run, int lanes,
                     int axes, bool is_whole) {
    int span = 1;
    for (int lane = 0; lane < lanes; lane++) {
        if (run->steps[lane] < 0)
            return 0;
        span = (int)ct_max(span, run->steps[lane] + 1);
    }
    int64_t starts = access->at[0] | access->length | step_to(access, lanes);
    for (int axis = axes; axis < access->rank; axis++)
        starts |= access->at[1 + axis];
    bool is_aligned = is_whole && span <= lanes && !(span & (span - 1)) && starts % span == 0;
    return span == 1 || is_aligned ? span : 0;
}

/* Choose the cheapest way to the start of a run that reaches into `axes`. */
static void choose_seek(const ct_attachment_access *access, int axes, int64_t row,
                        ct_run_access *run) {
    int64_t sharers = access->rank > 1 ? length_of(access, 0) : 1;
    int32_t inner = access->at[1], outer = access->at[2];
    bool is_shared = access->rank == 2 && !inner && outer == 1 && sharers <= MOST_SHARERS &&
                     !(sharers & (sharers - 1));
    if (access->rank < 2 ? !inner : access->rank == 2 && !outer && (axes == 2 || sharers == row)) {
        run->seek = CT_SEEK_FIXED;
    } else if (is_shared || (access->rank < 2 && inner == 1)) {
        run->seek = CT_SEEK_LINEAR;
        run->shift = (uint8_t)ct_log2_up(sharers);
    } else {
        run->seek = CT_SEEK_POINT;
    }
}

static ct_run_access fit_access(const ct_attachment_access *access,
                                const ct_instruction *instruction, int lanes, int64_t row) {
    const ct_run_access by_lane = {.seek = CT_SEEK_BY_LANE};
    ct_run_access run = {0};
    bool is_whole = row == lanes, is_dense = true;
    int axes = count_axes_in_row(access, row);
    if (!axes || (axes > 1 && !is_whole))
        return by_lane;
    choose_seek(access, axes, is_whole ? row : 0, &run);

    bool is_count = !ct_instruction_moves_data(instruction);
    int64_t first = is_count && run.seek == CT_SEEK_FIXED ? access->at[0] : 0;
    for (int lane = 0; lane < lanes; lane++) {
        int64_t step = is_whole ? step_to(access, lane) : (row > 1) * lane * (int64_t)access->at[1];
        if (ct_abs(first + step) > INT8_MAX)
            return by_lane;
        run.steps[lane] = (int8_t)(first + step);
        is_dense &= step == lane;
    }
    if (is_count)
        return run;
    /* No vector has elements of 16 bytes. */
    if (ct_dtype_size(instruction->dtype) == 16 && lanes > 1)
        return by_lane;
    run.span = (uint8_t)find_span(access, &run, lanes, axes, is_whole);
    return run.span || (is_dense && !ct_instruction_is_clamped(instruction)) ? run : by_lane;
}

void ct_attachment_fit(ct_attachment *a, int lanes, int64_t row) {
    a->code.lanes = (uint8_t)lanes;
    a->code.is_whole = row == lanes;
    for (int i = 0; i < a->code.count; i++) {
        const ct_instruction *instruction = &a->code.instructions[i];
        if (!ct_instruction_accesses(instruction) || a->code.links[i])
            continue;
        const ct_attachment_access *access = &a->accesses[instruction->slot];
        ct_run_access *run = &a->code.accesses[instruction->slot];
        *run = fit_access(access, instruction, lanes, row);
        if (run->seek < CT_SEEK_POINT)
            continue;
        run->rank = (uint8_t)ct_max(access->rank, 1);
        while (a->code.accesses[run->leader].rank != run->rank ||
               memcmp(a->accesses[run->leader].divisors, access->divisors,
                      sizeof access->divisors) != 0)
            run->leader++;
    }
}

void ct_attachment_note_lines(ct_attachment *a, int64_t length) {
    for (int slot = 0; slot < CT_ATTACHMENT_ACCESSES; slot++) {
        const ct_attachment_access *access = &a->accesses[slot];
        ct_run_access *run = &a->code.accesses[slot];
        run->is_per_line = run->seek == CT_SEEK_POINT && access->rank > 1 && !access->at[1] &&
                           length_of(access, 0) % length == 0;
    }
}

int64_t ct_attachment_bytes(const ct_attachment *attachment) {
    int64_t bytes = 0;
    for (int slot = 0; slot < CT_ATTACHMENT_ACCESSES; slot++)
        bytes += attachment->accesses[slot].bytes;
    return bytes;
}

void ct_attachment_describe(const ct_attachment *attachment, ct_text *text) {
    int named = 0;
    for (int i = 0; i < attachment->code.count; i++) {
        const char *name = ct_instruction_name(&attachment->code.instructions[i]);
        if (name)
            ct_text_printf(text, "%s%s", named++ ? ", " : "", name);
    }
    ct_text_append(text, named ? "" : "copy");
}
