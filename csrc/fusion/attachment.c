#include "fusion/attachment.h"

#include <string.h>

#include "fusion/source.h"
#include "fusion/statement.h"
#include "kernels.h"

enum { MOST_COST = 64 }; /* in additions */

static bool is_short_and_elementwise(const ct_program *program) {
    const ct_program_size *size = &program->size;
    if (size->instructions > CT_ATTACHMENT_INSTRUCTIONS ||
        size->accesses > CT_ATTACHMENT_ACCESSES || size->constants > CT_ATTACHMENT_CONSTANTS ||
        size->reductions || size->inner_axes || ct_program_points(program) > INT32_MAX)
        return false;
    int cost = 0;
    for (int i = 0; i < size->instructions; i++) {
        const ct_instruction *instruction = &program->instructions[i];
        bool applies = instruction->code == CT_CODE_APPLY;
        if (ct_instruction_is_indirect(instruction) || instruction->code == CT_CODE_CUSTOM ||
            (applies && instruction->op > CT_OP_COMPLEX))
            return false;
        cost += applies ? ct_ops[instruction->op].cost : 0;
    }
    return cost <= MOST_COST;
}

/* Whether every access walks `axis` and the next with one stride. */
static bool continues(const ct_program *program, int axis) {
    for (int slot = 0; slot < program->size.accesses; slot++) {
        const int64_t *strides = program->accesses[slot].at.strides;
        if (strides[axis] != strides[axis + 1] * program->shape[axis + 1])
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

/* Join the axes that can be, and keep them innermost first. False if too many are left. */
static bool place_accesses(const ct_program *program, ct_attachment *out) {
    int64_t lengths[CT_ATTACHMENT_AXES] = {1, 1, 1};
    int rank = 0;
    for (int axis = program->size.axes - 1; axis >= 0; axis--) {
        if (!rank || !continues(program, axis)) {
            if (rank++ == CT_ATTACHMENT_AXES)
                return false;
            for (int slot = 0; slot < program->size.accesses; slot++)
                out->accesses[slot].at[rank] = (int32_t)program->accesses[slot].at.strides[axis];
        }
        lengths[rank - 1] *= program->shape[axis];
    }
    out->code.rank = (uint8_t)rank;
    for (int i = 0; i < 2; i++) {
        out->divisors[i] = (uint32_t)lengths[i];
        out->divisors[2 + i] = reciprocal(lengths[i]);
    }
    return true;
}

/* What an access of `seen` elements at `layout` takes of each element of an array of `dtype`, if it
 * goes through them all in order. */
static ct_link link_of(ct_layout *layout, ct_dtype seen, ct_dtype dtype) {
    if (seen == dtype)
        return ct_layout_is_packed(layout) && !layout->offset ? CT_LINK_WHOLE : CT_LINK_NONE;
    ct_layout_append(layout, 2, 1);
    if (seen != ct_dtype_real(dtype) || !ct_layout_is_packed(layout) || layout->offset > 1)
        return CT_LINK_NONE;
    return layout->offset ? CT_LINK_IMAG : CT_LINK_REAL;
}

bool ct_attachment_make(const ct_program *program, uint64_t links, ct_dtype dtype,
                        ct_attachment *out) {
    *out = (ct_attachment){.code = {.count = program->size.instructions, .dtype = dtype}};
    if (!is_short_and_elementwise(program) || !place_accesses(program, out))
        return false;
    memcpy(out->code.instructions, program->instructions, out->code.count * sizeof(ct_instruction));
    memcpy(out->constants, program->constants, program->size.constants * sizeof(ct_element));

    for (int i = 0; i < out->code.count; i++) {
        const ct_instruction *instruction = &program->instructions[i];
        if (!ct_instruction_accesses(instruction))
            continue;
        const ct_access *access = &program->accesses[instruction->slot];
        ct_layout layout;
        int64_t lowest = 0, highest = 0;
        ct_program_layout(program, &access->at, &layout);
        ct_layout_extent(&layout, &lowest, &highest);
        if (links >> instruction->slot & 1) {
            if (!(out->code.links[i] = link_of(&layout, instruction->dtype, dtype)))
                return false;
            continue;
        }
        if (ct_max(highest, access->length) - ct_min(lowest, 0) > INT32_MAX ||
            (ct_instruction_moves_data(instruction) && is_transposed(&layout)))
            return false;
        out->code.dense |= ct_layout_is_packed(&layout) << instruction->slot;
        out->accesses[instruction->slot].at[0] = (int32_t)layout.offset;
        out->accesses[instruction->slot].length = (int32_t)access->length;
        out->accesses[instruction->slot].bytes = ct_program_traffic(program, instruction);
    }
    return true;
}

/* ---- Text. ---- */

/* A constant comes as the type that its dtype is computed in. */
static ct_dtype dtype_of_bits(const ct_instruction *instruction) {
    return instruction->code == CT_CODE_CONSTANT ? ct_dtypes[instruction->dtype].arithmetic
                                                 : instruction->dtype;
}

/* In the order of `ct_attachment_arguments`. Without `types` they are only named. */
static void write_parameters(const ct_attachment *a, const char *name, bool types, ct_text *text) {
    ct_text_printf(text, "%s%s_divisors", types ? "uint4 " : "", name);
    for (int i = 0; i < a->code.count; i++) {
        const ct_instruction *instruction = &a->code.instructions[i];
        bool is_constant = instruction->code == CT_CODE_CONSTANT;
        int size = ct_dtype_size(dtype_of_bits(instruction));
        if (is_constant || ct_attachment_has_buffer(a, i)) {
            ct_text_append(text, ", ");
            if (types && is_constant)
                ct_text_printf(text, "raw_%d ", size);
            else if (types)
                ct_text_printf(text, "global %sraw_%d *restrict ",
                               ct_instruction_writes(instruction) ? "" : "const ", size);
            ct_text_printf(text, "%s_%d", name, i);
        }
        if (ct_instruction_accesses(instruction) && !a->code.links[i])
            ct_text_printf(text, ", %s%s_at_%d", types ? "int4 " : "", name, i);
        if (ct_instruction_is_clamped(instruction))
            ct_text_printf(text, ", %s%s_length_%d", types ? "int " : "", name, i);
    }
}

int ct_attachment_arguments(const ct_attachment *a, ct_argument *arguments) {
    int count = 0;
    arguments[count++] = CT_ARGUMENT(a->divisors);
    for (int i = 0; i < a->code.count; i++) {
        const ct_instruction *instruction = &a->code.instructions[i];
        int slot = instruction->slot;
        if (instruction->code == CT_CODE_CONSTANT)
            arguments[count++] = (ct_argument){.data = &a->constants[slot],
                                               .size = ct_dtype_size(dtype_of_bits(instruction))};
        if (ct_attachment_has_buffer(a, i))
            arguments[count++] = CT_ARGUMENT_BUFFER(a->accesses[slot].buffer);
        if (ct_instruction_accesses(instruction) && !a->code.links[i])
            arguments[count++] = CT_ARGUMENT(a->accesses[slot].at);
        if (ct_instruction_is_clamped(instruction))
            arguments[count++] = CT_ARGUMENT(a->accesses[slot].length);
    }
    return count;
}

static void write_offset(const ct_attachment *a, const char *name, int i, ct_text *text) {
    const ct_instruction *instruction = &a->code.instructions[i];
    bool is_clamped = ct_instruction_is_clamped(instruction);
    ct_text_append(text, is_clamped ? "clamp(" : "");
    if (a->code.dense >> instruction->slot & 1)
        ct_text_printf(text, "%s_at_%d.x + index", name, i);
    else
        ct_text_printf(text, "offset_at(%s_at_%d, point)", name, i);
    if (is_clamped)
        ct_text_printf(text, ", 0, %s_length_%d - 1)", name, i);
}

/* The bits that an instruction loads or stores. */
static void write_bits(const ct_attachment *a, const char *name, int i, ct_text *text) {
    if (a->code.links[i]) {
        static const char *const parts[] = {[CT_LINK_REAL] = "LOW", [CT_LINK_IMAG] = "HIGH"};
        if (a->code.links[i] == CT_LINK_WHOLE)
            ct_text_append(text, "result");
        else
            ct_text_printf(text, "%s_OF_%d(result)", parts[a->code.links[i]],
                           ct_dtype_size(a->code.dtype));
        return;
    }
    ct_text_printf(text, "%s_%d", name, i);
    if (ct_attachment_has_buffer(a, i)) {
        ct_text_append(text, "[");
        write_offset(a, name, i, text);
        ct_text_append(text, "]");
    }
}

/* Any but arithmetic, which is written as in a generated kernel. There float16 stays encoded. */
static void write_access(const ct_attachment *a, const char *name, const ct_schedule *s, int i,
                         ct_text *text) {
    const ct_instruction *instruction = &a->code.instructions[i];
    ct_dtype held = dtype_of_bits(instruction);
    int size = ct_dtype_size(held);
    bool is_coded = held != CT_FLOAT16;
    const char *dtype = is_coded ? ct_dtype_name(held) : "";
    if (instruction->code == CT_CODE_STORE) {
        write_bits(a, name, i, text);
        ct_text_printf(text, " = TO_RAW_%d(%s%s(v%d))", size, is_coded ? "encode_" : "", dtype,
                       instruction->operands[0]);
        return;
    }
    ct_text_printf(text, "%s v%d = ", ct_statement_type(s, i), i);
    if (instruction->code == CT_CODE_COUNT || instruction->code == CT_CODE_BELOW) {
        write_offset(a, name, i, text);
        ct_text_append(text, instruction->code == CT_CODE_BELOW ? " < 0" : "");
        return;
    }
    ct_text_printf(text, "%s(%s%s(FROM_RAW_%d(",
                   instruction->dtype == CT_FLOAT16 && is_coded ? "encode_float16" : "",
                   is_coded ? "decode_" : "", dtype, size);
    write_bits(a, name, i, text);
    ct_text_append(text, ")))");
}

static void write_body(const ct_attachment *a, const char *name, ct_text *text) {
    static const ct_dispatch plain;
    ct_program program;
    memcpy(program.instructions, a->code.instructions, sizeof a->code.instructions);
    ct_schedule schedule = {.program = &program, .dispatch = &plain};
    ct_text_printf(text, "    int4 point = point_of(index, %s_divisors, %d);\n", name,
                   a->code.rank);
    for (int i = 0; i < a->code.count; i++) {
        ct_code code = a->code.instructions[i].code;
        schedule.of[i].varies = true;
        if (code == CT_CODE_APPLY || code == CT_CODE_CAST) {
            ct_statement_write(&schedule, i, text);
            continue;
        }
        ct_text_append(text, "    ");
        write_access(a, name, &schedule, i, text);
        ct_text_append(text, ";\n");
    }
}

static void write_function(const ct_attachment *a, bool is_prologue, ct_text *text) {
    const char *name = is_prologue ? "prologue" : "epilogue";
    const char *macro = is_prologue ? "PROLOGUE" : "EPILOGUE";
    int size = ct_dtype_size(a->code.dtype);
    ct_text_printf(text, "#define %s_PARAMETERS ", macro);
    write_parameters(a, name, true, text);
    ct_text_printf(text, "\n#define %s_ARGUMENTS ", macro);
    write_parameters(a, name, false, text);
    if (is_prologue)
        ct_text_printf(
            text,
            "\nINLINE raw_%d prologue(PROLOGUE_PARAMETERS, int index) {\n    raw_%d result;\n",
            size, size);
    else
        ct_text_printf(text,
                       "\nINLINE void epilogue(EPILOGUE_PARAMETERS, int index, raw_%d result) {\n",
                       size);
    write_body(a, name, text);
    ct_text_append(text, is_prologue ? "    return result;\n}\n" : "}\n");
}

static unsigned dtypes_of(const ct_attachment *a) {
    unsigned dtypes = 0;
    for (int i = 0; a && i < a->code.count; i++)
        dtypes |= 1U << a->code.instructions[i].dtype;
    return dtypes;
}

void ct_attachment_write(const ct_attachment *prologue, const ct_attachment *epilogue,
                         ct_text *text) {
    ct_text_append(text, "#define LANES 1\n");
    ct_source_arithmetic(dtypes_of(prologue) | dtypes_of(epilogue), text);
    ct_text_append(text, ct_cl_fusion_attachment);
    if (prologue)
        write_function(prologue, true, text);
    if (epilogue)
        write_function(epilogue, false, text);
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
