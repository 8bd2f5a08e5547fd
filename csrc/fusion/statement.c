/* A statement only names functions from kernels/: all arithmetic is written there. */
#include "fusion/statement.h"

#include "fusion/source.h"

/* float16 stays as it is stored: a GPU has arithmetic for that, in half the registers. */
static bool is_packed(const ct_schedule *s, int i) {
    return ct_schedule_at(s, i)->dtype == CT_FLOAT16;
}

const char *ct_statement_type(const ct_schedule *s, int i) {
    return is_packed(s, i) ? "bytes_2" : ct_source_type(ct_schedule_at(s, i)->dtype);
}

static void write_name(const ct_schedule *s, int i, ct_text *text) {
    const ct_lifetime *lifetime = &s->of[i];
    ct_text_printf(text, "%sv%d",
                   !lifetime->varies     ? "row->"
                   : lifetime->in_struct ? "element->"
                                         : "",
                   i);
}

void ct_statement_write_value(const ct_schedule *s, int i, ct_text *text) {
    ct_text_append(text, is_packed(s, i) ? "decode_float16(" : "");
    write_name(s, i, text);
    ct_text_append(text, is_packed(s, i) ? ")" : "");
}

void ct_statement_write_constant(const ct_schedule *s, const ct_instruction *instruction,
                                 ct_text *text) {
    ct_text_printf(text, "unpack_%s(constant_at(PASS, %d, %d))", ct_source_type(instruction->dtype),
                   s->dispatch->constant_words[instruction->slot],
                   ct_dtype_planes(instruction->dtype));
}

static bool has_packed_function(const ct_schedule *s, int i) {
    ct_op op = ct_schedule_at(s, i)->op;
    return is_packed(s, i) && ct_schedule_at(s, i)->code == CT_CODE_APPLY &&
           (op == CT_OP_ADD || op == CT_OP_SUBTRACT || op == CT_OP_MULTIPLY || op == CT_OP_SQUARE);
}

static void write_call(const ct_schedule *s, int i, ct_text *text) {
    const ct_instruction *instruction = ct_schedule_at(s, i);
    ct_dtype from = ct_source_operand_dtype(s->program, instruction);
    bool packed = has_packed_function(s, i), by_lane = ct_instruction_is_long(instruction);
    if (by_lane)
        ct_text_printf(text, "BY_LANE(%s, ", ct_source_type(from));
    if (packed)
        ct_text_printf(text, "%s_packed", ct_ops[instruction->op].name);
    else if (instruction->code == CT_CODE_CAST)
        ct_source_cast_function(from, instruction->dtype, text);
    else if (instruction->code == CT_CODE_APPLY)
        ct_source_op_function(instruction->op, from, text);
    else
        ct_text_printf(text, "custom_%d", i);
    for (int k = 0; k < instruction->count; k++) {
        ct_text_append(text, k ? ", " : "(");
        if (by_lane)
            ct_text_printf(text, "THIS_LANE(%s, ", ct_source_type(from));
        (packed ? write_name : ct_statement_write_value)(s, instruction->operands[k], text);
        ct_text_append(text, by_lane ? ")" : "");
    }
    ct_text_append(text, by_lane ? "))" : ")");
}

static void write_expression(const ct_schedule *s, int i, ct_text *text) {
    const ct_instruction *instruction = ct_schedule_at(s, i);
    int size = ct_dtype_size(instruction->dtype), slot = instruction->slot,
        mode = ct_schedule_mode(s, i);
    switch (instruction->code) {
    case CT_CODE_CONSTANT: ct_statement_write_constant(s, instruction, text); break;
    case CT_CODE_COUNT: ct_text_printf(text, "count(PASS, c, %d, %d)", slot, mode); break;
    case CT_CODE_BELOW: ct_text_printf(text, "below(PASS, c, %d, %d)", slot, mode); break;
    case CT_CODE_LOAD:
        if (mode & CT_MODE_STAGED)
            ct_text_printf(text, "load_staged_%d(staged->t%d, first)", size, slot);
        else
            ct_text_printf(text, "load_%d(PASS, c, %d, %d)", size, slot, mode);
        break;
    case CT_CODE_GATHER:
        ct_text_printf(text, "gather_%d(PASS, %d, ", size, slot);
        write_name(s, instruction->operands[0], text);
        ct_text_append(text, ")");
        break;
    case CT_CODE_REDUCE: ct_text_append(text, "total"); break;
    default: write_call(s, i, text);
    }
}

/* Which of the functions in kernels/math/storage.cl turns the expression into the variable, if any.
 */
static const char *conversion_of(const ct_schedule *s, int i) {
    const ct_instruction *instruction = ct_schedule_at(s, i);
    if (instruction->code == CT_CODE_LOAD || instruction->code == CT_CODE_GATHER)
        return is_packed(s, i) ? NULL : "decode";
    if (is_packed(s, i))
        return has_packed_function(s, i) ? NULL : "encode";
    bool is_narrow = ct_dtype_size(instruction->dtype) < 4;
    return is_narrow && instruction->code != CT_CODE_CONSTANT ? "narrow" : NULL;
}

static void write_definition(const ct_schedule *s, int i, ct_text *text) {
    const char *conversion = conversion_of(s, i);
    if (!s->of[i].in_struct)
        ct_text_printf(text, "%s ", ct_statement_type(s, i));
    write_name(s, i, text);
    ct_text_append(text, " = ");
    if (conversion)
        ct_text_printf(text, "%s_%s(", conversion, ct_dtype_name(ct_schedule_at(s, i)->dtype));
    write_expression(s, i, text);
    ct_text_append(text, conversion ? ")" : "");
    if (s->dispatch->variant.along && !s->of[i].varies &&
        !ct_dtype_is(ct_schedule_at(s, i)->dtype, CT_KIND_COMPLEX))
        ct_text_append(text, " ALL_ALIKE");
}

static void write_store(const ct_schedule *s, int i, ct_text *text) {
    const ct_instruction *instruction = ct_schedule_at(s, i);
    int size = ct_dtype_size(instruction->dtype), slot = instruction->slot;
    const char *cursor = s->of[i].varies ? "c" : "result";
    if (instruction->code == CT_CODE_SCATTER) {
        ct_text_printf(text, "scatter_%d(PASS, %s, %d, ", size, cursor, slot);
        write_name(s, instruction->operands[1], text);
        ct_text_append(text, ", ");
    } else if (i == s->staged_store) {
        ct_text_append(text, "element->staged = (");
    } else {
        ct_text_printf(text, "store_%d(PASS, %s, %d, %d, ", size, cursor, slot,
                       ct_schedule_mode(s, i));
    }
    if (!is_packed(s, i))
        ct_text_printf(text, "encode_%s", ct_dtype_name(instruction->dtype));
    ct_text_append(text, "(");
    write_name(s, instruction->operands[0], text);
    ct_text_append(text, "))");
}

void ct_statement_write(const ct_schedule *s, int i, ct_text *text) {
    ct_text_append(text, "    ");
    (ct_instruction_writes(ct_schedule_at(s, i)) ? write_store : write_definition)(s, i, text);
    ct_text_append(text, ";\n");
}

void ct_statement_write_custom_scalar(const ct_schedule *s, int i, ct_text *text) {
    const ct_custom *custom = ct_custom_find((int)ct_schedule_at(s, i)->op);
    const char *scalar = ct_source_scalar(ct_schedule_at(s, i)->dtype);
    ct_text_printf(text, "static inline %s custom_lane_%d", scalar, i);
    for (int k = 0; k < custom->arity; k++)
        ct_text_printf(text, "%s%s %s", k ? ", " : "(", scalar, custom->parameters[k]);
    ct_text_printf(text, ") { return (\n#line 1 \"elementwise\"\n%s\n); }\n", custom->expression);
}

void ct_statement_write_custom_vector(const ct_schedule *s, int i, ct_text *text) {
    const ct_instruction *instruction = ct_schedule_at(s, i);
    const char *type = ct_source_type(instruction->dtype);
    ct_text_printf(text, "INLINE %s custom_%d", type, i);
    for (int k = 0; k < instruction->count; k++)
        ct_text_printf(text, "%s%s a%d", k ? ", " : "(", type, k);
    ct_text_printf(text, ") {\n    LANEWISE(%s) out", ct_source_scalar(instruction->dtype));
    for (int k = 0; k < instruction->count; k++)
        ct_text_printf(text, ", x%d = {a%d}", k, k);
    ct_text_printf(text, ";\n    EACH_LANE(l) LANE(out, l) = custom_lane_%d", i);
    for (int k = 0; k < instruction->count; k++)
        ct_text_printf(text, "%sLANE(x%d, l)", k ? ", " : "(", k);
    ct_text_append(text, ");\n    return out.all;\n}\n");
}
