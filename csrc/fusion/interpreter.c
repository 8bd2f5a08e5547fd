/* kernels/fusion/interpreter.cl describes the code. Only the results of reductions outlive a
 * section: whatever else a section needs, it computes again. */
#include "fusion/interpreter.h"

#include <string.h>

#include "fusion/source.h"
#include "kernels.h"

enum { REGISTER_COUNT = 24 };
enum { FLAG_ROWS = 1, FLAG_ALONG = 2, FLAG_STRIPED = 4, FLAG_IN_ONE_LINE = 8 };

/* The cases of `evaluate`: the ops, and after them the casts, numbered by their targets. */
static int op_selector(ct_op op, ct_dtype dtype) {
    return (int)op * 16 + (int)ct_source_function_dtype(op, dtype);
}

static int cast_selector(ct_dtype from, ct_dtype to) {
    ct_dtype target = ct_source_cast_dtype(from, to);
    return (CT_OP_COUNT + (int)target) * 16 + (int)ct_dtypes[from].arithmetic;
}

typedef struct {
    const ct_program *program;
    ct_dispatch *dispatch;
    uint32_t reserved; /* the registers that hold the results of reductions */
    uint8_t registers[CT_MAX_INSTRUCTIONS];
    uint8_t uses[CT_MAX_INSTRUCTIONS]; /* that the current section has yet to make */
} encoder;

static int detail_of(const encoder *e, const ct_instruction *instruction) {
    switch (instruction->code) {
    case CT_CODE_CONSTANT: return e->dispatch->constant_words[instruction->slot];
    case CT_CODE_REDUCE: return op_selector(instruction->op, instruction->dtype);
    case CT_CODE_APPLY:
        return op_selector(instruction->op, ct_source_operand_dtype(e->program, instruction));
    case CT_CODE_CAST:
        return cast_selector(ct_source_operand_dtype(e->program, instruction), instruction->dtype);
    default: return instruction->slot | ct_dispatch_mode(e->dispatch, instruction) << 8;
    }
}

/* float16 that is only moved goes as integers, since a trip through float32 would change the bits
 * of a NaN, which a generated kernel keeps. */
static ct_dtype dtype_of(const ct_program *program, int i) {
    const ct_instruction *all = program->instructions;
    int source = ct_instruction_writes(&all[i]) ? all[i].operands[0] : i;
    bool is_read = all[source].code == CT_CODE_LOAD || all[source].code == CT_CODE_GATHER;
    if (all[i].dtype != CT_FLOAT16 || !is_read)
        return all[i].dtype;
    for (int user = source + 1; user < program->size.instructions; user++)
        if (!ct_instruction_writes(&all[user]) &&
            memchr(all[user].operands, source, all[user].count))
            return CT_FLOAT16;
    return CT_UINT16;
}

static bool encode_instruction(encoder *e, int i, uint32_t *busy) {
    const ct_instruction *instruction = &e->program->instructions[i];
    ct_dispatch *dispatch = e->dispatch;
    int64_t places = 0;
    for (int k = 0; k < instruction->count; k++) {
        int operand = instruction->operands[k];
        places |= (int64_t)e->registers[operand] << (8 * (k + 1));
        if (!--e->uses[operand])
            *busy &= ~(1U << e->registers[operand]) | e->reserved;
    }
    if (instruction->code == CT_CODE_REDUCE) {
        places |= e->registers[i] | (int64_t)dispatch->constant_words[instruction->slot] << 16;
    } else if (!ct_instruction_writes(instruction)) {
        e->registers[i] = (uint8_t)__builtin_ctz(~*busy);
        *busy |= 1U << e->registers[i];
        places |= e->registers[i];
    }
    if (*busy >> REGISTER_COUNT ||
        dispatch->word_count + 2 + CT_MAX_REDUCTIONS + 2 > CT_INTERPRETER_WORDS)
        return false;
    dispatch->words[dispatch->word_count++] =
        instruction->code | dtype_of(e->program, i) << 4 | detail_of(e, instruction) << 8;
    dispatch->words[dispatch->word_count++] = places;
    return true;
}

/* The section that ends with the reduction `reduction`; or, if that is -1, the one with the
 * stores that do or do not vary. */
static bool encode_section(encoder *e, int reduction, bool varying) {
    const ct_program *program = e->program;
    int count = reduction < 0 ? program->size.instructions : reduction + 1;
    bool needed[CT_MAX_INSTRUCTIONS];
    memset(e->uses, 0, (size_t)count);
    for (int i = count - 1; i >= 0; i--) {
        const ct_instruction *instruction = &program->instructions[i];
        if (ct_instruction_writes(instruction))
            needed[i] =
                reduction < 0 &&
                (!program->size.reductions ||
                 varying == !!(e->dispatch->variant.modes[instruction->slot] & CT_MODE_VARIES));
        else
            needed[i] = instruction->code == CT_CODE_REDUCE ? i == reduction : e->uses[i] > 0;
        for (int k = 0; needed[i] && k < instruction->count; k++)
            e->uses[instruction->operands[k]]++;
    }
    int start = e->dispatch->word_count++;
    uint32_t busy = e->reserved;
    for (int i = 0; i < count; i++)
        if (needed[i] && !encode_instruction(e, i, &busy))
            return false;
    e->dispatch->words[start] = (e->dispatch->word_count - start) / 2;
    return true;
}

bool ct_interpreter_encode(const ct_program *program, ct_dispatch *dispatch) {
    const ct_variant *v = &dispatch->variant;
    if (v->wide || program->size.accesses > CT_INTERPRETER_BUFFERS)
        return false;
    encoder e;
    e.program = program;
    e.dispatch = dispatch;
    e.reserved = (1U << program->size.reductions) - 1;
    dispatch->words[CT_WORD_FLAGS] = (v->form == CT_FORM_ROWS) * FLAG_ROWS | v->along * FLAG_ALONG |
                                     v->striped * FLAG_STRIPED | v->in_one_line * FLAG_IN_ONE_LINE;
    dispatch->words[CT_WORD_LANE_RANK] = v->lane_rank;
    dispatch->words[CT_WORD_ROW_RANK] = v->row_rank;
    dispatch->words[CT_WORD_REDUCTIONS] = program->size.reductions;
    dispatch->words[CT_WORD_CODE] = dispatch->word_count;
    for (int i = 0; i < program->size.instructions; i++)
        if (program->instructions[i].code == CT_CODE_CUSTOM)
            return false;
    uint8_t next = 0;
    for (int i = 0; i < program->size.instructions; i++)
        if (program->instructions[i].code == CT_CODE_REDUCE) {
            e.registers[i] = next++;
            if (!encode_section(&e, i, false))
                return false;
        }
    return (!program->size.reductions || encode_section(&e, -1, false)) &&
           encode_section(&e, -1, true);
}

ct_edition ct_interpreter_edition(const ct_program *program) {
    for (int i = 0; i < program->size.instructions; i++)
        if (ct_dtype_is(program->instructions[i].dtype, CT_KIND_COMPLEX))
            return CT_EDITION_COMPLEX;
    return CT_EDITION_REAL;
}

static bool has_dtype(const ct_device_info *device, ct_edition edition, ct_dtype dtype) {
    if (ct_dtype_is_double(dtype) && !device->has_double)
        return false;
    return edition == CT_EDITION_COMPLEX || !ct_dtype_is(dtype, CT_KIND_COMPLEX);
}

static void write_op_case(ct_op op, ct_dtype dtype, ct_text *text) {
    ct_text_printf(text, "    case %d: return pack_%s(", op_selector(op, dtype),
                   ct_source_type(ct_op_result(op, dtype)));
    ct_source_op_function(op, dtype, text);
    for (int k = 0; k < ct_ops[op].arity; k++)
        ct_text_printf(text, "%sunpack_%s(%c)", k ? ", " : "(",
                       ct_source_type(op == CT_OP_WHERE && !k ? CT_BOOL : dtype), 'a' + k);
    ct_text_append(text, "));\n");
}

static void write_cast_case(ct_dtype from, ct_dtype to, ct_text *text) {
    ct_text_printf(text, "    case %d: return pack_%s(", cast_selector(from, to),
                   ct_source_type(to));
    ct_source_cast_function(from, to, text);
    ct_text_printf(text, "(unpack_%s(a)));\n", ct_source_type(from));
}

static void write_evaluate(unsigned dtypes, ct_text *text) {
    bool written[(CT_OP_COUNT + CT_DTYPE_COUNT) * 16] = {false};
    ct_text_append(text, "INLINE untyped evaluate(int selector, untyped a, untyped b, untyped c) "
                         "{\n    switch (selector) {\n");
    for (ct_dtype dtype = 0; dtype < CT_DTYPE_COUNT; dtype++) {
        if (!(dtypes >> dtype & 1))
            continue;
        for (ct_op op = 0; op < CT_OP_COUNT; op++)
            if (ct_dtype_is(dtype, ct_ops[op].computes) && dtypes >> ct_op_result(op, dtype) & 1 &&
                (ct_ops[op].rule != CT_RULE_BITS || dtype == CT_UINT64) &&
                !written[op_selector(op, dtype)]) {
                written[op_selector(op, dtype)] = true;
                write_op_case(op, dtype, text);
            }
        for (ct_dtype to = 0; to < CT_COMPLEX64 && dtype < CT_COMPLEX64; to++)
            if (dtypes >> to & 1 && !written[cast_selector(dtype, to)]) {
                written[cast_selector(dtype, to)] = true;
                write_cast_case(dtype, to, text);
            }
    }
    ct_text_append(text, "    }\n    return a;\n}\n");
}

void ct_interpreter_write(const ct_device_info *device, ct_edition edition, ct_text *text) {
    ct_source_needs needs = {.random = true,
                             .buffers = CT_INTERPRETER_BUFFERS,
                             .outputs = UINT32_MAX,
                             .block_words = CT_INTERPRETER_BLOCK_WORDS};
    uint64_t size_shifts = 0;
    for (ct_dtype dtype = 0; dtype < CT_DTYPE_COUNT; dtype++) {
        needs.dtypes |= (unsigned)has_dtype(device, edition, dtype) << dtype;
        size_shifts |= (uint64_t)ct_log2_up(ct_dtype_size(dtype)) << (4 * dtype);
    }
#define DTYPE(name, ...) ct_text_printf(text, "#define DTYPE_" #name " %d\n", CT_##name);
#define CODE(name) ct_text_printf(text, "#define CODE_" #name " %d\n", CT_CODE_##name);
    CT_DTYPES(DTYPE)
    CT_CODES(CODE)
#undef DTYPE
#undef CODE
    ct_text_printf(text,
                   "#define DTYPE_SIZE(dtype) (1 << (int)(%#llxUL >> 4 * (dtype) & 15))\n"
                   "#define FLAG_ROWS %d\n#define FLAG_ALONG %d\n#define FLAG_STRIPED %d\n"
                   "#define FLAG_IN_ONE_LINE %d\n"
                   "#define UNTYPED_PLANES %d\n#define REGISTER_COUNT %d\n"
                   "#define BLOCK_WORDS %d\n",
                   (unsigned long long)size_shifts, FLAG_ROWS, FLAG_ALONG, FLAG_STRIPED,
                   FLAG_IN_ONE_LINE, needs.dtypes >> CT_COMPLEX128 & 1 ? 4 : 2, REGISTER_COUNT,
                   CT_INTERPRETER_BLOCK_WORDS);
    /* With every op inlined, the interpreter would take minutes to compile. */
    if (device->quirks.spills_at_calls)
        ct_text_append(text, "#undef SPILLS_AT_CALLS\n");
    ct_text_append(text, ct_cl_fusion_interpreter_settings);
    ct_source_prelude(device, &needs, text);
    write_evaluate(needs.dtypes, text);
    ct_text_append(text, ct_cl_fusion_interpreter);
}
