/* An attachment's text and arguments, and the kernels that have one. Instruction `i` becomes the
 * variable `v<i>`, and the access in `slot` the parameters `<name>_<slot>` and `<name>_at_<slot>`.
 */
#include "fusion/attachment.h"

#include <string.h>

#include "fusion/bit_fields.h"
#include "fusion/source.h"
#include "fusion/statement.h"
#include "kernels.h"

/* What is being written. */
typedef struct {
    const ct_attachment_code *code;
    const char *name, *macro; /* "prologue" and "PROLOGUE", or the same of an epilogue */
    ct_text *text;
} writer;

/* A constant comes as the type that its dtype is computed in. */
static ct_dtype dtype_of_bits(const ct_instruction *instruction) {
    return instruction->code == CT_CODE_CONSTANT ? ct_dtypes[instruction->dtype].arithmetic
                                                 : instruction->dtype;
}

/* ---- Parameters. ---- */

enum { CONSTANT = 1, BUFFER = 2, AT = 4, DIVISORS = 8, LENGTH = 16 };

/* The set of parameters that instruction `i` brings. */
static unsigned parameters_of(const ct_attachment_code *code, int i) {
    const ct_instruction *instruction = &code->instructions[i];
    if (instruction->code == CT_CODE_CONSTANT)
        return code->literals[instruction->slot] ? 0 : CONSTANT;
    if (!ct_instruction_accesses(instruction) || code->links[i])
        return 0;
    const ct_run_access *run = &code->accesses[instruction->slot];
    if (run->seek == CT_SEEK_FIXED && !ct_instruction_moves_data(instruction))
        return 0;
    return AT | (ct_instruction_moves_data(instruction) ? BUFFER : 0) |
           (run->rank > 1 && run->leader == instruction->slot ? DIVISORS : 0) |
           (ct_instruction_is_clamped(instruction) ? LENGTH : 0);
}

/* Without `types` they are only named. */
static void write_parameters(const writer *w, bool types) {
    int written = 0;
    for (int i = 0; i < w->code->count; i++) {
        const ct_instruction *instruction = &w->code->instructions[i];
        unsigned parameters = parameters_of(w->code, i);
        int size = ct_dtype_size(dtype_of_bits(instruction)), slot = instruction->slot;
        if (!parameters)
            continue;
        ct_text_append(w->text, written++ ? ", " : "");
        if (parameters & CONSTANT) {
            if (types)
                ct_text_printf(w->text, "words_%d ", size);
            ct_text_printf(w->text, "%s_constant_%d", w->name, i);
            continue;
        }
        if (parameters & BUFFER && types)
            ct_text_printf(w->text, "global %sstored_%d *restrict ",
                           ct_instruction_writes(instruction) ? "" : "const ", size);
        if (parameters & BUFFER)
            ct_text_printf(w->text, "%s_%d, ", w->name, slot);
        ct_text_printf(w->text, "%s%s_at_%d", types ? "int4 " : "", w->name, slot);
        if (parameters & DIVISORS)
            ct_text_printf(w->text, ", %s%s_divisors_%d", types ? "uint4 " : "", w->name, slot);
        if (parameters & LENGTH)
            ct_text_printf(w->text, ", %s%s_length_%d", types ? "int " : "", w->name, slot);
    }
}

int ct_attachment_arguments(const ct_attachment *a, ct_argument *arguments) {
    int count = 0;
    for (int i = 0; a && i < a->code.count; i++) {
        const ct_instruction *instruction = &a->code.instructions[i];
        unsigned parameters = parameters_of(&a->code, i);
        int slot = instruction->slot;
        if (parameters & CONSTANT)
            arguments[count++] = (ct_argument){.data = &a->constants[slot],
                                               .size = ct_dtype_size(dtype_of_bits(instruction))};
        if (parameters & BUFFER)
            arguments[count++] = CT_ARGUMENT_BUFFER(a->accesses[slot].buffer);
        if (parameters & AT)
            arguments[count++] = CT_ARGUMENT(a->accesses[slot].at);
        if (parameters & DIVISORS)
            arguments[count++] = CT_ARGUMENT(a->accesses[slot].divisors);
        if (parameters & LENGTH)
            arguments[count++] = CT_ARGUMENT(a->accesses[slot].length);
    }
    return count;
}

/* ---- Accesses. ---- */

/* The offset of the run's start; or if it is sought by lane, of each lane. */
static void write_offset(const writer *w, int slot) {
    const ct_run_access *run = &w->code->accesses[slot];
    if (run->seek < CT_SEEK_POINT) {
        ct_text_printf(w->text, "%s_at_%d.x", w->name, slot);
        if (run->seek == CT_SEEK_LINEAR)
            ct_text_printf(w->text, " + linear_offset(index + along, ahead, %d)", run->shift);
        return;
    }
    bool by_lane = run->seek == CT_SEEK_BY_LANE;
    ct_text_printf(w->text, "%s(%s_at_%d, ", by_lane ? "lane_offsets" : "offset_of", w->name, slot);
    if (run->rank > 1)
        ct_text_printf(w->text, "%s_divisors_%d", w->name, run->leader);
    ct_text_printf(w->text, "%s, %d, index%s%s)", run->rank > 1 ? "" : "0", run->rank,
                   run->is_per_line ? "" : " + along + ahead", by_lane ? ", count" : "");
}

static void write_count(const writer *w, int slot) {
    const ct_run_access *run = &w->code->accesses[slot];
    if (run->seek != CT_SEEK_FIXED)
        write_offset(w, slot);
    if (run->seek == CT_SEEK_BY_LANE)
        return;
    for (int lane = 0; lane < w->code->lanes; lane++)
        ct_text_printf(w->text, "%s%d", lane ? ", " : " + (i32)(", run->steps[lane]);
    ct_text_append(w->text, ")");
}

static void write_load(const writer *w, const ct_instruction *load) {
    const ct_run_access *run = &w->code->accesses[load->slot];
    int size = ct_dtype_size(load->dtype), slot = load->slot;
    bool by_lane = run->seek == CT_SEEK_BY_LANE, is_clamped = ct_instruction_is_clamped(load);
    if (run->span)
        ct_text_printf(w->text, "*(global const words_%d *)(", run->span * size);
    else
        ct_text_printf(w->text, "load_%s_%d(", by_lane ? "each" : "run", size);
    ct_text_printf(w->text, "%s_%d%s%s(", w->name, slot, by_lane ? ", " : " + ",
                   is_clamped ? "clamp" : "");
    write_offset(w, slot);
    if (is_clamped)
        ct_text_printf(w->text, ", 0, %s_length_%d - %d", w->name, slot, (int)ct_max(run->span, 1));
    ct_text_append(w->text, run->span || by_lane ? "))" : "), count)");
}

/* The bits of each lane, from what instruction `i` has fetched. */
static void write_fetched(const writer *w, int i) {
    const ct_instruction *load = &w->code->instructions[i];
    const ct_run_access *run = &w->code->accesses[load->slot];
    int size = ct_dtype_size(load->dtype);
    if (run->span <= 1) {
        if (run->span)
            ct_text_printf(w->text, "SPREAD_%d", size);
        ct_text_printf(w->text, "(loads.v%d)", i);
        return;
    }
    ct_text_printf(w->text, "GLUE(as_, GLUE(STORED_%d, %d))(loads.v%d).s", size, run->span, i);
    for (int lane = 0; lane < w->code->lanes; lane++)
        ct_text_printf(w->text, "%x", (unsigned)run->steps[lane]);
}

/* The bits that a constant or a load gives. */
static void write_bits(const writer *w, int i) {
    const ct_instruction *instruction = &w->code->instructions[i];
    int size = ct_dtype_size(dtype_of_bits(instruction));
    ct_link_part link = w->code->links[i];
    if (instruction->code == CT_CODE_CONSTANT)
        ct_text_printf(w->text, "SPREAD_%d(%s_constant_%d)", size, w->name, i);
    else if (link == CT_LINK_WHOLE)
        ct_text_printf(w->text, "FROM_RAW_%d(result)", size);
    else if (link)
        ct_text_printf(w->text, "%s_OF_%d(result)", link == CT_LINK_REAL ? "LOW" : "HIGH",
                       2 * size);
    else
        write_fetched(w, i);
}

/* In a variable, as in a generated kernel, float16 stays encoded. */
static const char *encoder_of(const ct_instruction *instruction) {
    return instruction->dtype == CT_FLOAT16 ? "encode_float16" : "";
}

/* False, with nothing written, unless the instruction gives floats that are all bit fields. */
static bool write_fields(const writer *w, const ct_schedule *s, int i) {
    const ct_instruction *instruction = &w->code->instructions[i];
    bool are_fields =
        w->code->reads_fields && ct_dtypes[instruction->dtype].arithmetic == CT_FLOAT32;
    for (int lane = 0; lane < w->code->lanes && are_fields; lane++)
        are_fields = ct_bit_field_of(w->code, i, lane).width;
    if (!are_fields)
        return false;
    ct_text_printf(w->text, "    %s v%d = %s((f32)(", ct_statement_type(s, i), i,
                   encoder_of(instruction));
    for (int lane = 0; lane < w->code->lanes; lane++) {
        ct_bit_field field = ct_bit_field_of(w->code, i, lane);
        const ct_instruction *load = &w->code->instructions[field.load];
        ct_text_printf(w->text, "%sfield_value(loads.v%d", lane ? ", " : "", field.load);
        if (w->code->accesses[load->slot].span * ct_dtype_size(load->dtype) > 4)
            ct_text_printf(w->text, ".s%d", field.position / 32);
        ct_text_printf(w->text, ", %d, %d, %d, %d)", field.position % 32, field.width,
                       field.is_signed, field.zero);
    }
    ct_text_append(w->text, "));\n");
    return true;
}

static void write_input(const writer *w, const ct_schedule *s, int i) {
    const ct_instruction *instruction = &w->code->instructions[i];
    ct_text_printf(w->text, "    %s v%d = ", ct_statement_type(s, i), i);
    if (instruction->code == CT_CODE_COUNT || instruction->code == CT_CODE_BELOW) {
        ct_text_append(w->text, instruction->code == CT_CODE_COUNT ? "AS_COUNT(" : "IS_BELOW(");
        if (parameters_of(w->code, i))
            ct_text_printf(w->text, "loads.v%d", i);
        else
            write_count(w, instruction->slot);
        ct_text_append(w->text, ");\n");
        return;
    }
    if (instruction->code == CT_CODE_CONSTANT && w->code->literals[instruction->slot]) {
        ct_text_printf(w->text, "%s((%s)%d);\n", encoder_of(instruction),
                       ct_source_type(instruction->dtype), w->code->literals[instruction->slot]);
        return;
    }
    ct_dtype held = dtype_of_bits(instruction);
    bool is_coded = held != CT_FLOAT16;
    ct_text_printf(w->text, "%s(%s%s(", is_coded ? encoder_of(instruction) : "",
                   is_coded ? "decode_" : "", is_coded ? ct_dtype_name(held) : "");
    write_bits(w, i);
    ct_text_append(w->text, "));\n");
}

static void write_store(const writer *w, int i) {
    const ct_instruction *store = &w->code->instructions[i];
    int size = ct_dtype_size(store->dtype), slot = store->slot;
    bool is_coded = store->dtype != CT_FLOAT16;
    if (w->code->links[i])
        ct_text_printf(w->text, "    return TO_RAW_%d(", size);
    else
        ct_text_printf(w->text, "    store_run_%d(%s_%d + (%s_at_%d.x + index), count, %d, ", size,
                       w->name, slot, w->name, slot,
                       w->code->accesses[slot].span == w->code->lanes);
    ct_text_printf(w->text, "%s%s(v%d));\n", is_coded ? "encode_" : "",
                   is_coded ? ct_dtype_name(store->dtype) : "", store->operands[0]);
}

/* ---- Functions. ---- */

static bool is_fetched(const ct_attachment_code *code, int i) {
    return parameters_of(code, i) & AT && !ct_instruction_writes(&code->instructions[i]);
}

/* Loads are held as whole words, which a compiler would otherwise take apart as they arrive. */
static void write_loads_type(const writer *w) {
    int fields = 0;
    ct_text_append(w->text, "typedef struct UNPADDED {");
    for (int i = 0; i < w->code->count; i++) {
        const ct_instruction *instruction = &w->code->instructions[i];
        if (!is_fetched(w->code, i))
            continue;
        int size = ct_dtype_size(instruction->dtype);
        int span = w->code->accesses[instruction->slot].span;
        fields++;
        if (instruction->code != CT_CODE_LOAD)
            ct_text_printf(w->text, " i32 v%d;", i);
        else
            ct_text_printf(w->text, " %s_%d v%d;", span ? "words" : "bytes",
                           span ? span * size : size, i);
    }
    ct_text_printf(w->text, "%s } %s_loads;\n", fields ? "" : " int none;", w->name);
}

static void write_fetch(const writer *w) {
    ct_text_printf(w->text,
                   "INLINE %s_loads %s_fetch_along(%s_PARAMETERS, int index, int along, int ahead, "
                   "int count) {\n"
                   "    %s_loads loads = {0};\n",
                   w->name, w->name, w->macro, w->name);
    ct_text_append(w->text, w->code->is_whole ? "    count = LANES;\n" : "");
    for (int i = 0; i < w->code->count; i++) {
        const ct_instruction *instruction = &w->code->instructions[i];
        if (!is_fetched(w->code, i))
            continue;
        ct_text_printf(w->text, "    loads.v%d = ", i);
        if (instruction->code == CT_CODE_LOAD)
            write_load(w, instruction);
        else
            write_count(w, instruction->slot);
        ct_text_append(w->text, ";\n");
    }
    ct_text_append(w->text, "    return loads;\n}\n");
}

static void write_statements(const writer *w) {
    static const ct_dispatch plain;
    ct_program program;
    memcpy(program.instructions, w->code->instructions, sizeof w->code->instructions);
    ct_schedule schedule = {.program = &program, .dispatch = &plain};
    ct_text_append(w->text, w->code->is_whole ? "    count = LANES;\n" : "");
    for (int i = 0; i < w->code->count; i++) {
        ct_code code = w->code->instructions[i].code;
        schedule.of[i].varies = true;
        if (write_fields(w, &schedule, i))
            continue;
        if (code == CT_CODE_APPLY || code == CT_CODE_CAST)
            ct_statement_write(&schedule, i, w->text);
        else if (code == CT_CODE_STORE)
            write_store(w, i);
        else
            write_input(w, &schedule, i);
    }
}

static void write_functions(const writer *w) {
    ct_text_printf(w->text, "#define HAS_%s 1\n#define %s_BYTES %d\n#define %s_PARAMETERS ",
                   w->macro, w->macro, ct_dtype_size(w->code->dtype), w->macro);
    write_parameters(w, true);
    ct_text_printf(w->text, "\n#define %s_ARGUMENTS ", w->macro);
    write_parameters(w, false);
    ct_text_append(w->text, "\n");
    write_loads_type(w);
    write_fetch(w);
    ct_text_printf(w->text, "%s_APPLY {\n", w->macro);
    write_statements(w);
    ct_text_printf(w->text, "}\n%s_IN_ONE_STEP\n", w->macro);
}

static unsigned dtypes_of(const ct_attachment *a) {
    unsigned dtypes = 0;
    for (int i = 0; a && i < a->code.count; i++)
        dtypes |= 1U << a->code.instructions[i].dtype;
    return dtypes;
}

void ct_attachment_write(const ct_attachment *prologue, const ct_attachment *epilogue,
                         ct_text *text) {
    if (!prologue && !epilogue)
        return;
    ct_text_printf(text, "#define LANES %d\n", (prologue ? prologue : epilogue)->code.lanes);
    ct_source_arithmetic(dtypes_of(prologue) | dtypes_of(epilogue), text);
    ct_text_append(text, ct_cl_fusion_attachment);
    if (prologue)
        write_functions(&(writer){&prologue->code, "prologue", "PROLOGUE", text});
    if (epilogue)
        write_functions(&(writer){&epilogue->code, "epilogue", "EPILOGUE", text});
}

/* ---- Kernels. ---- */

/* An embedded source and a literal name never move, so their addresses stand for their text. */
typedef struct {
    const char *source, *name;
    ct_attachment_code prologue, epilogue;
    char defines[1024];
} kernel_key;

typedef struct {
    const ct_attachment *prologue, *epilogue;
    kernel_key key;
} subject;

static void write_kernel(const void *data, ct_text *text) {
    const subject *of = data;
    ct_attachment_write(of->prologue, of->epilogue, text);
    ct_text_printf(text, "%s\n%s", of->key.defines, of->key.source);
}

ct_status ct_attachment_get_kernel(ct_device *device, ct_kernel **out,
                                   const ct_attachment *prologue, const ct_attachment *epilogue,
                                   const char *name, const char *source, const char *defines) {
    if (!prologue && !epilogue)
        return ct_kernel_get(device, out, name, source, "%s", defines);
    subject of = {prologue, epilogue, {.source = source, .name = name}};
    size_t length = strlen(defines);
    if (length >= sizeof of.key.defines)
        return CT_FAIL(CT_ERR_RUNTIME, "the defines of the kernel '%s' are too long", name);
    memcpy(of.key.defines, defines, length + 1);
    if (prologue)
        of.key.prologue = prologue->code;
    if (epilogue)
        of.key.epilogue = epilogue->code;

    ct_kernel_entry *entry =
        ct_kernel_find(device, &of.key, offsetof(kernel_key, defines) + length);
    if (!entry)
        return CT_FAIL_HOST_MEMORY();
    return ct_kernel_obtain(device, entry, &(ct_kernel_recipe){name, write_kernel, .subject = &of},
                            (prologue ? prologue : epilogue)->loss, out);
}
