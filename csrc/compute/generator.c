/* Instruction `i` becomes the variable `v<i>`. One that is the same for a whole row is computed
 * once, between two phases, and lives in `row`. Any other is computed in each phase that needs it;
 * it lives in `element` if it is a load or is kept for a later phase, and is a local otherwise. */
#include "compute/generator.h"

#include "compute/source.h"
#include "kernels.h"

typedef struct {
    bool varies; /* from element to element */
    bool in_struct;
    int level;       /* the reductions that must have finished */
    unsigned phases; /* bit `p` if phase `p` computes it */
} schedule;

typedef struct {
    const ct_program *program;
    const ct_dispatch *dispatch;
    ct_text *text;
    int phase_count;
    int held; /* the store that goes through local memory, or 0 */
    int reductions[CT_MAX_REDUCTIONS];
    schedule of[CT_MAX_INSTRUCTIONS];
} generator;

static const ct_instruction *instruction_at(const generator *g, int i) {
    return &g->program->instructions[i];
}

static int mode_of(const generator *g, int i) {
    const ct_instruction *instruction = instruction_at(g, i);
    return ct_instruction_accesses(instruction) ? g->dispatch->variant.modes[instruction->slot] : 0;
}

static void require(generator *g, int i, int phase) {
    schedule *s = &g->of[i];
    if (!s->varies || s->phases >> phase & 1)
        return;
    if (s->phases && g->dispatch->variant.kept_steps) {
        s->in_struct = true;
        return;
    }
    s->phases |= 1U << phase;
    for (int k = 0; k < instruction_at(g, i)->count; k++)
        require(g, instruction_at(g, i)->operands[k], phase);
}

static void make_schedule(generator *g) {
    int count = g->program->size.instructions, last = 0;
    for (int i = 0; i < count; i++) {
        const ct_instruction *instruction = instruction_at(g, i);
        schedule s = {.varies = mode_of(g, i) & CT_MODE_VARIES};
        for (int k = 0; k < instruction->count; k++) {
            s.varies |= g->of[instruction->operands[k]].varies;
            s.level = (int)ct_max(s.level, g->of[instruction->operands[k]].level);
        }
        if (instruction->code == CT_CODE_REDUCE) {
            g->reductions[last++] = i;
            s = (schedule){.level = last};
        } else if (ct_instruction_writes(instruction)) {
            s.varies |= !g->program->size.reductions;
            s.level = g->program->size.reductions;
            g->held = mode_of(g, i) & CT_MODE_STAGED ? i : g->held;
        }
        s.in_struct = !s.varies || instruction->code == CT_CODE_LOAD;
        g->of[i] = s;
    }
    g->phase_count = last;
    for (int phase = 0; phase < last; phase++)
        require(g, instruction_at(g, g->reductions[phase])->operands[0], phase);
    /* A store joins the first phase that has its value anyway, or else one more at the end. */
    for (int i = 0; i < count; i++) {
        const ct_instruction *instruction = instruction_at(g, i);
        if (!ct_instruction_writes(instruction) || !g->of[i].varies)
            continue;
        unsigned phases = instruction->count == 1 ? g->of[instruction->operands[0]].phases : 0;
        int phase = __builtin_ctz(phases | 1U << last);
        g->phase_count = (int)ct_max(g->phase_count, phase + 1);
        require(g, i, phase);
    }
}

/* float16 stays as it is stored, since a GPU has arithmetic for that and needs half the registers.
 */
static bool is_packed(const generator *g, int i) {
    return instruction_at(g, i)->dtype == CT_FLOAT16;
}

static const char *variable_type(const generator *g, int i) {
    return is_packed(g, i) ? "bytes_2" : ct_source_type(instruction_at(g, i)->dtype);
}

static void write_name(const generator *g, int i) {
    const schedule *s = &g->of[i];
    ct_text_printf(g->text, "%sv%d", !s->varies ? "row->" : s->in_struct ? "element->" : "", i);
}

/* The variable, as its arithmetic type. */
static void write_value(const generator *g, int i) {
    ct_text_append(g->text, is_packed(g, i) ? "decode_float16(" : "");
    write_name(g, i);
    ct_text_append(g->text, is_packed(g, i) ? ")" : "");
}

static void write_constant(const generator *g, const ct_instruction *instruction) {
    ct_text_printf(
        g->text, "unpack_%s(constant_at(PASS, %d, %d))", ct_source_type(instruction->dtype),
        g->dispatch->constant_words[instruction->slot], ct_dtype_planes(instruction->dtype));
}

static bool has_packed_function(const generator *g, int i) {
    ct_op op = instruction_at(g, i)->op;
    return is_packed(g, i) && instruction_at(g, i)->code == CT_CODE_APPLY &&
           (op == CT_OP_ADD || op == CT_OP_SUBTRACT || op == CT_OP_MULTIPLY || op == CT_OP_SQUARE);
}

static void write_call(const generator *g, int i) {
    const ct_instruction *instruction = instruction_at(g, i);
    ct_dtype from = ct_source_operand_dtype(g->program, instruction);
    bool packed = has_packed_function(g, i);
    if (packed)
        ct_text_printf(g->text, "%s_packed", ct_ops[instruction->op].name);
    else if (instruction->code == CT_CODE_CAST)
        ct_source_cast_function(from, instruction->dtype, g->text);
    else if (instruction->code == CT_CODE_APPLY)
        ct_source_op_function(instruction->op, from, g->text);
    else
        ct_text_printf(g->text, "custom_%d", i);
    for (int k = 0; k < instruction->count; k++) {
        ct_text_append(g->text, k ? ", " : "(");
        (packed ? write_name : write_value)(g, instruction->operands[k]);
    }
    ct_text_append(g->text, ")");
}

static void write_expression(const generator *g, int i) {
    const ct_instruction *instruction = instruction_at(g, i);
    int size = ct_dtype_size(instruction->dtype), slot = instruction->slot, mode = mode_of(g, i);
    switch (instruction->code) {
    case CT_CODE_CONSTANT: write_constant(g, instruction); break;
    case CT_CODE_COUNT: ct_text_printf(g->text, "count(PASS, c, %d, %d)", slot, mode); break;
    case CT_CODE_LOAD:
        if (mode & CT_MODE_STAGED)
            ct_text_printf(g->text, "load_staged_%d(staged->t%d, first)", size, slot);
        else
            ct_text_printf(g->text, "load_%d(PASS, c, %d, %d)", size, slot, mode);
        break;
    case CT_CODE_GATHER:
        ct_text_printf(g->text, "gather_%d(PASS, %d, ", size, slot);
        write_name(g, instruction->operands[0]);
        ct_text_append(g->text, ")");
        break;
    case CT_CODE_REDUCE: ct_text_append(g->text, "total"); break;
    default: write_call(g, i);
    }
}

/* Which of the functions in kernels/storage.cl turns the expression into the variable, if any. */
static const char *conversion_of(const generator *g, int i) {
    const ct_instruction *instruction = instruction_at(g, i);
    if (instruction->code == CT_CODE_LOAD || instruction->code == CT_CODE_GATHER)
        return is_packed(g, i) ? NULL : "decode";
    if (is_packed(g, i))
        return has_packed_function(g, i) ? NULL : "encode";
    bool is_narrow = ct_dtype_size(instruction->dtype) < 4;
    return is_narrow && instruction->code != CT_CODE_CONSTANT ? "narrow" : NULL;
}

static void write_definition(const generator *g, int i) {
    const char *conversion = conversion_of(g, i);
    if (!g->of[i].in_struct)
        ct_text_printf(g->text, "%s ", variable_type(g, i));
    write_name(g, i);
    ct_text_append(g->text, " = ");
    if (conversion)
        ct_text_printf(g->text, "%s_%s(", conversion, ct_dtype_name(instruction_at(g, i)->dtype));
    write_expression(g, i);
    ct_text_append(g->text, conversion ? ")" : "");
    if (g->dispatch->variant.along && !g->of[i].varies &&
        !ct_dtype_is(instruction_at(g, i)->dtype, CT_KIND_COMPLEX))
        ct_text_append(g->text, " ALL_ALIKE");
}

static void write_store(const generator *g, int i) {
    const ct_instruction *instruction = instruction_at(g, i);
    int size = ct_dtype_size(instruction->dtype), slot = instruction->slot;
    const char *cursor = g->of[i].varies ? "c" : "result";
    if (instruction->code == CT_CODE_SCATTER) {
        ct_text_printf(g->text, "scatter_%d(PASS, %s, %d, ", size, cursor, slot);
        write_name(g, instruction->operands[1]);
    } else if (i == g->held) {
        ct_text_printf(g->text, "hold_%d(c, row->scratch", size);
    } else {
        ct_text_printf(g->text, "store_%d(PASS, %s, %d, %d", size, cursor, slot, mode_of(g, i));
    }
    if (is_packed(g, i))
        ct_text_append(g->text, ", (");
    else
        ct_text_printf(g->text, ", encode_%s(", ct_dtype_name(instruction->dtype));
    write_name(g, instruction->operands[0]);
    ct_text_append(g->text, "))");
}

static void write_statement(const generator *g, int i) {
    ct_text_append(g->text, "    ");
    (ct_instruction_writes(instruction_at(g, i)) ? write_store : write_definition)(g, i);
    ct_text_append(g->text, ";\n");
}

static void write_struct(const generator *g, bool varies, const char *name) {
    ct_text_printf(g->text, "typedef struct {\n    %s;\n",
                   g->held && !varies ? "local uint *scratch" : "char unused");
    for (int i = 0; i < g->program->size.instructions; i++)
        if (g->of[i].varies == varies && g->of[i].in_struct &&
            !ct_instruction_writes(instruction_at(g, i)))
            ct_text_printf(g->text, "    %s v%d;\n", variable_type(g, i), i);
    ct_text_printf(g->text, "} %s;\n", name);
}

/* The body of the function that runs once `level` reductions have finished. */
static void write_level(const generator *g, int level) {
    for (int i = 0; i < g->program->size.instructions; i++)
        if (!g->of[i].varies && g->of[i].level == level)
            write_statement(g, i);
    ct_text_append(g->text, "}\n");
}

static void write_steps(const generator *g, int phase, bool loads) {
    for (int i = 0; i < g->program->size.instructions; i++)
        if (g->of[i].phases >> phase & 1 && (instruction_at(g, i)->code == CT_CODE_LOAD) == loads &&
            !(loads && mode_of(g, i) & CT_MODE_STAGED))
            write_statement(g, i);
}

/* A CPU's own prefetcher loses the thread while a row is revisited, and at each row of a tile. */
static void write_prefetches(const generator *g, int phase) {
    const ct_variant *v = &g->dispatch->variant;
    bool pauses = v->along ? phase == 1 : v->tile > 1 && phase == 0;
    for (int i = 0; i < g->program->size.instructions && pauses && v->row_rank; i++)
        if (instruction_at(g, i)->code == CT_CODE_LOAD && g->of[i].varies &&
            mode_of(g, i) & CT_MODE_DENSE)
            ct_text_printf(g->text, "    look_ahead(PASS, c, %d, %d, %d);\n",
                           instruction_at(g, i)->slot, mode_of(g, i),
                           ct_dtype_size(instruction_at(g, i)->dtype));
}

static void write_phase(const generator *g, int phase) {
    bool reduces = phase < g->program->size.reductions;
    const ct_instruction *reduction = reduces ? instruction_at(g, g->reductions[phase]) : NULL;
    const char *type = reduces ? ct_source_type(reduction->dtype) : "void";
    ct_text_printf(g->text, "INLINE void fetch_%d(FRAME, cursor c, element_values *element) {\n",
                   phase);
    write_prefetches(g, phase);
    write_steps(g, phase, true);
    ct_text_printf(
        g->text,
        "}\nINLINE %s step_%d(FRAME, cursor c, row_values *row, element_values *element) {\n", type,
        phase);
    write_steps(g, phase, false);
    if (reduces) {
        ct_text_append(g->text, "    return ");
        write_value(g, reduction->operands[0]);
        ct_text_printf(g->text,
                       ";\n}\nINLINE void finish_%d(FRAME, cursor c, cursor result, row_values "
                       "*row, %s total) {\n",
                       phase, type);
        write_level(g, phase + 1);
        ct_text_printf(g->text,
                       "#define A %s\n#define PLANES %d\n#define COMBINE %s_%s\n#define IDENTITY ",
                       type, ct_dtype_planes(reduction->dtype), ct_ops[reduction->op].name, type);
        write_constant(g, reduction);
    } else {
        ct_text_append(g->text, "}");
    }
    ct_text_printf(g->text, "\n#define PHASE %d\n", phase);
    if (g->dispatch->variant.form == CT_FORM_ROWS)
        ct_text_append(g->text, ct_source_phase);
}

static void write_run(const generator *g) {
    ct_text_append(g->text, "INLINE void run_phases(FRAME, seat s, row_values *rows, "
                            "element_values *kept, local uint *scratch) {\n");
    ct_text_append(g->text, g->held ? "    rows->scratch = scratch;\n" : "");
    for (int phase = 0; phase < g->phase_count; phase++)
        ct_text_printf(g->text, "    phase_%d(PASS, s, rows, kept, scratch);\n", phase);
    if (g->held)
        ct_text_printf(g->text, "    release_%d(PASS, %d, scratch);\n",
                       ct_dtype_size(instruction_at(g, g->held)->dtype),
                       instruction_at(g, g->held)->slot);
    ct_text_append(g->text, "}\n");
}

static void write_staging(const generator *g) {
    static const char *const raw[] = {[1] = "uchar", [2] = "ushort", [4] = "uint", [8] = "ulong"};
    ct_text members = {0}, calls = {0};
    ct_text_append(g->text, "typedef struct tiles tiles;\n");
    for (int i = 0; i < g->program->size.instructions; i++) {
        int size = ct_dtype_size(instruction_at(g, i)->dtype), slot = instruction_at(g, i)->slot;
        if (mode_of(g, i) & CT_MODE_STAGED) {
            ct_text_printf(&members, "    %s t%d[TILE_HEIGHT * TILE_PITCH];\n", raw[size], slot);
            ct_text_printf(&calls, "    stage_%d(PASS, t, %d, staged->t%d);\n", size, slot, slot);
        }
    }
    g->text->failed |= members.failed || calls.failed;
    ct_text_printf(
        g->text,
        "struct tiles {\n%s};\nINLINE void stage(FRAME, tile t, local tiles *staged) {\n%s}\n"
        "INLINE void unstage(local const tiles *staged, int first, element_values *element) {\n",
        members.data, calls.data);
    ct_text_free(&members);
    ct_text_free(&calls);
    for (int i = 0; i < g->program->size.instructions; i++)
        if (mode_of(g, i) & CT_MODE_STAGED)
            write_statement(g, i);
    ct_text_append(g->text, "}\n");
}

/* The user's expression comes before all our macros, so that any names are free for it to use. */
static void write_custom_scalar(const generator *g, int i) {
    const ct_custom *custom = ct_custom_find((int)instruction_at(g, i)->op);
    const char *scalar = ct_source_scalar(instruction_at(g, i)->dtype);
    ct_text_printf(g->text, "static inline %s custom_lane_%d", scalar, i);
    for (int k = 0; k < custom->arity; k++)
        ct_text_printf(g->text, "%s%s %s", k ? ", " : "(", scalar, custom->parameters[k]);
    ct_text_printf(g->text, ") { return (\n#line 1 \"elementwise\"\n%s\n); }\n",
                   custom->expression);
}

static void write_custom_vector(const generator *g, int i) {
    const ct_instruction *instruction = instruction_at(g, i);
    const char *type = ct_source_type(instruction->dtype);
    ct_text_printf(g->text, "INLINE %s custom_%d", type, i);
    for (int k = 0; k < instruction->count; k++)
        ct_text_printf(g->text, "%s%s a%d", k ? ", " : "(", type, k);
    ct_text_printf(g->text, ") {\n    LANEWISE(%s) out", ct_source_scalar(instruction->dtype));
    for (int k = 0; k < instruction->count; k++)
        ct_text_printf(g->text, ", x%d = {a%d}", k, k);
    ct_text_printf(g->text, ";\n    EACH_LANE(l) out.lane[l] = custom_lane_%d", i);
    for (int k = 0; k < instruction->count; k++)
        ct_text_printf(g->text, "%sx%d.lane[l]", k ? ", " : "(", k);
    ct_text_append(g->text, ");\n    return out.all;\n}\n");
}

static void write_customs(const generator *g, void (*write)(const generator *, int)) {
    for (int i = 0; i < g->program->size.instructions; i++)
        if (instruction_at(g, i)->code == CT_CODE_CUSTOM)
            write(g, i);
}

static void write_prelude(const generator *g, const ct_device_info *device) {
    const ct_variant *v = &g->dispatch->variant;
    bool spilled = ct_generator_spills(device, g->program, g->dispatch);
    ct_source_needs needs = {.wide = v->wide,
                             .restricted = !v->in_place,
                             .buffers = g->program->size.accesses,
                             .block_words = g->dispatch->word_count};
    int scratch_planes =
        g->held ? ct_dtype_planes(instruction_at(g, g->held)->dtype) * v->kept_steps : 0;
    for (int i = 0; i < g->program->size.instructions; i++) {
        const ct_instruction *instruction = instruction_at(g, i);
        needs.dtypes |= 1U << instruction->dtype;
        needs.random |=
            instruction->code == CT_CODE_APPLY && ct_ops[instruction->op].rule == CT_RULE_BITS;
        needs.outputs |= (uint32_t)ct_instruction_writes(instruction) << (instruction->slot & 31);
        if (instruction->code == CT_CODE_REDUCE && v->team_shift)
            scratch_planes = (int)ct_max(scratch_planes, ct_dtype_planes(instruction->dtype));
    }
    const struct {
        const char *name;
        int value;
    } settings[] = {
        {"GENERATED", true},
        {"FORM", v->form},
        {"ALONG", v->along},
        {"SPREAD", v->spread},
        {"STRAIGHT", v->straight},
        {"WHOLE", v->whole},
        {"TEAM_SHIFT", v->team_shift},
        {"LANE_RANK", v->lane_rank},
        {"ROW_RANK", v->row_rank},
        {"UNROLL", v->unroll},
        {"TILE", v->tile},
        {"KEPT_STEPS", v->kept_steps},
        {"BRIEF", v->brief},
        {"ORDER", v->order},
        {"SPILLED", spilled},
        {"CELL_PLANES", 4},
        {"SCRATCH_PLANES", scratch_planes},
    };
    for (size_t i = 0; i < CT_COUNT(settings); i++)
        ct_text_printf(g->text, "#define %s %d\n", settings[i].name, settings[i].value);
    ct_text_printf(g->text,
                   "#define WORD_SPACE %s\n#define BUFFER_SPACE\n#define "
                   "SHORT_LOOP _Pragma(\"unroll\")\n",
                   spilled ? "global" : "");
    if (v->form == CT_FORM_TILED) {
        ct_tile tile = ct_dispatch_tile(device);
        ct_text_printf(g->text,
                       "#define TILE_WIDTH %d\n#define TILE_HEIGHT %d\n#define TILE_PITCH %d\n",
                       tile.width, tile.height, tile.pitch);
    }
    ct_source_prelude(device, &needs, g->text);
}

bool ct_generator_spills(const ct_device_info *device, const ct_program *program,
                         const ct_dispatch *dispatch) {
    int bytes =
        8 * program->size.accesses + dispatch->word_count * (dispatch->variant.wide ? 8 : 4);
    return bytes > device->argument_bytes;
}

void ct_generator_write(const ct_device_info *device, const ct_program *program,
                        const ct_dispatch *dispatch, ct_text *text) {
    generator g = {.program = program, .dispatch = dispatch, .text = text};
    make_schedule(&g);
    write_customs(&g, write_custom_scalar);
    write_prelude(&g, device);
    write_customs(&g, write_custom_vector);
    write_struct(&g, false, "row_values");
    write_struct(&g, true, "element_values");
    ct_text_append(text, "INLINE void begin(FRAME, cursor c, row_values *row) {\n");
    write_level(&g, 0);
    for (int phase = 0; phase < g.phase_count; phase++)
        write_phase(&g, phase);

    if (dispatch->variant.form == CT_FORM_MAP) {
        ct_text_append(text, ct_source_map);
    } else if (dispatch->variant.form == CT_FORM_TILED) {
        write_staging(&g);
        ct_text_append(text, ct_source_tiled);
    } else {
        write_run(&g);
        ct_text_append(text, ct_source_rows);
    }
    ct_text_append(text, ct_source_generated);
}
