/* Gathers a program's statements into the functions that the templates in kernels/ call. The text
 * depends only on the device, the instructions and the variant, which are a kernel's key. */
#include "fusion/generator.h"

#include "fusion/source.h"
#include "fusion/statement.h"
#include "kernels.h"

static void write_struct(const ct_schedule *s, bool varies, const char *name, ct_text *text) {
    ct_text_append(text, "typedef struct {\n    char unused;\n");
    if (s->staged_store && varies)
        ct_text_printf(text, "    bytes_%d staged;\n",
                       ct_dtype_size(ct_schedule_at(s, s->staged_store)->dtype));
    for (int i = 0; i < s->program->size.instructions; i++)
        if (s->of[i].varies == varies && s->of[i].in_struct &&
            !ct_instruction_writes(ct_schedule_at(s, i)))
            ct_text_printf(text, "    %s v%d;\n", ct_statement_type(s, i), i);
    ct_text_printf(text, "} %s;\n", name);
}

/* The body of the function that runs once `level` reductions have finished. */
static void write_level(const ct_schedule *s, int level, ct_text *text) {
    for (int i = 0; i < s->program->size.instructions; i++)
        if (!s->of[i].varies && s->of[i].level == level)
            ct_statement_write(s, i, text);
    ct_text_append(text, "}\n");
}

static void write_steps(const ct_schedule *s, int phase, bool loads, ct_text *text) {
    for (int i = 0; i < s->program->size.instructions; i++)
        if (s->of[i].phases >> phase & 1 && (ct_schedule_at(s, i)->code == CT_CODE_LOAD) == loads &&
            !(loads && ct_schedule_mode(s, i) & CT_MODE_STAGED))
            ct_statement_write(s, i, text);
}

/* A CPU's own prefetcher loses the thread while a row is revisited, and at each row of a tile. A
 * last phase that stores has traffic enough, so it takes a share only after a lone reduction. */
static void write_prefetches(const ct_schedule *s, int phase, ct_text *text) {
    const ct_variant *v = &s->dispatch->variant;
    int passes = v->along ? (int)ct_max(s->program->size.reductions, 2) : 1;
    bool pauses = phase < passes && (v->along ? s->phase_count > 1 : v->tile > 1);
    for (int i = 0; i < s->program->size.instructions && pauses && v->row_rank; i++)
        if (ct_schedule_at(s, i)->code == CT_CODE_LOAD && s->of[i].varies &&
            ct_schedule_mode(s, i) & CT_MODE_DENSE)
            ct_text_printf(text, "    prefetch_next_row(PASS, c, %d, %d, %d, %d);\n",
                           ct_schedule_at(s, i)->slot, ct_dtype_size(ct_schedule_at(s, i)->dtype),
                           phase, passes);
}

static void write_phase(const ct_schedule *s, int phase, ct_text *text) {
    bool reduces = phase < s->program->size.reductions;
    const ct_instruction *reduction = reduces ? ct_schedule_at(s, s->reductions[phase]) : NULL;
    const char *type = reduces ? ct_source_type(reduction->dtype) : "void";
    ct_text_printf(text, "INLINE void fetch_%d(FRAME, cursor c, element_values *element) {\n",
                   phase);
    write_prefetches(s, phase, text);
    write_steps(s, phase, true, text);
    ct_text_printf(
        text, "}\nINLINE %s step_%d(FRAME, cursor c, row_values *row, element_values *element) {\n",
        type, phase);
    write_steps(s, phase, false, text);
    if (reduces) {
        ct_text_append(text, "    return ");
        ct_statement_write_value(s, reduction->operands[0], text);
        ct_text_printf(text,
                       ";\n}\nINLINE void finish_%d(FRAME, cursor c, cursor result, row_values "
                       "*row, %s total) {\n",
                       phase, type);
        write_level(s, phase + 1, text);
        ct_text_printf(text,
                       "#define A %s\n#define PLANES %d\n#define COMBINE %s_%s\n#define IDENTITY ",
                       type, ct_dtype_planes(reduction->dtype), ct_ops[reduction->op].name, type);
        ct_statement_write_constant(s, reduction, text);
    } else {
        ct_text_append(text, "}");
    }
    ct_text_printf(text, "\n#define PHASE %d\n", phase);
    if (s->dispatch->variant.form == CT_FORM_ROWS)
        ct_text_append(text, ct_cl_fusion_phase);
}

static void write_run(const ct_schedule *s, ct_text *text) {
    ct_text_append(text, "INLINE void run_phases(FRAME, share s, row_values *rows, "
                         "element_values *kept, local uint *scratch) {\n");
    for (int phase = 0; phase < s->phase_count; phase++)
        ct_text_printf(text, "    phase_%d(PASS, s, rows, kept, scratch);\n", phase);
    if (s->staged_store) {
        const ct_instruction *store = ct_schedule_at(s, s->staged_store);
        int size = ct_dtype_size(store->dtype);
        for (int step = 0; step < s->dispatch->variant.kept_steps; step++)
            ct_text_printf(text, "    stage_store_%d(%d, scratch, kept[%d].staged);\n", size, step,
                           step);
        ct_text_printf(text, "    flush_store_%d(PASS, %d, scratch);\n", size, store->slot);
    }
    ct_text_append(text, "}\n");
}

static void write_staging(const ct_schedule *s, ct_text *text) {
    static const char *const raw[] = {[1] = "uchar", [2] = "ushort", [4] = "uint", [8] = "ulong"};
    ct_text members = {0}, calls = {0};
    ct_text_append(text, "typedef struct tiles tiles;\n");
    for (int i = 0; i < s->program->size.instructions; i++) {
        int size = ct_dtype_size(ct_schedule_at(s, i)->dtype), slot = ct_schedule_at(s, i)->slot;
        if (ct_schedule_mode(s, i) & CT_MODE_STAGED) {
            ct_text_printf(&members, "    %s t%d[TILE_HEIGHT * TILE_PITCH];\n", raw[size], slot);
            ct_text_printf(&calls, "    stage_%d(PASS, t, %d, staged->t%d);\n", size, slot, slot);
        }
    }
    text->failed |= members.failed || calls.failed;
    ct_text_printf(
        text,
        "struct tiles {\n%s};\nINLINE void stage(FRAME, tile t, local tiles *staged) {\n%s}\n"
        "INLINE void unstage(local const tiles *staged, int first, element_values *element) {\n",
        members.data, calls.data);
    ct_text_free(&members);
    ct_text_free(&calls);
    for (int i = 0; i < s->program->size.instructions; i++)
        if (ct_schedule_mode(s, i) & CT_MODE_STAGED)
            ct_statement_write(s, i, text);
    ct_text_append(text, "}\n");
}

static void write_customs(const ct_schedule *s, void (*write)(const ct_schedule *, int, ct_text *),
                          ct_text *text) {
    for (int i = 0; i < s->program->size.instructions; i++)
        if (ct_schedule_at(s, i)->code == CT_CODE_CUSTOM)
            write(s, i, text);
}

static void write_prelude(const ct_schedule *s, const ct_device_info *device, ct_text *text) {
    const ct_variant *v = &s->dispatch->variant;
    bool spilled = ct_generator_spills(device, s->program, s->dispatch);
    ct_source_needs needs = {.wide = v->wide,
                             .restricted = !v->in_place,
                             .buffers = s->program->size.accesses,
                             .block_words = s->dispatch->word_count};
    int scratch_planes =
        s->staged_store ? ct_dtype_planes(ct_schedule_at(s, s->staged_store)->dtype) * v->kept_steps
                        : 0;
    for (int i = 0; i < s->program->size.instructions; i++) {
        const ct_instruction *instruction = ct_schedule_at(s, i);
        needs.dtypes |= 1U << instruction->dtype;
        needs.random |=
            instruction->code == CT_CODE_APPLY && ct_ops[instruction->op].rule == CT_RULE_BITS;
        needs.outputs |= (uint64_t)ct_instruction_writes(instruction) << (instruction->slot & 63);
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
        {"STRIPED", v->striped},
        {"IN_ONE_LINE", v->in_one_line},
        {"WHOLE", v->whole},
        {"TEAM_SHIFT", v->team_shift},
        {"LANE_RANK", v->lane_rank},
        {"ROW_RANK", v->row_rank},
        {"UNROLL", v->unroll},
        {"TILE", v->tile},
        {"KEPT_STEPS", v->kept_steps},
        {"SINGLE_RUN", v->single_run},
        {"TRAVERSAL", v->traversal},
        {"SPILLED", spilled},
        {"UNTYPED_PLANES", 4},
        {"SCRATCH_PLANES", scratch_planes},
    };
    for (size_t i = 0; i < CT_COUNT(settings); i++)
        ct_text_printf(text, "#define %s %d\n", settings[i].name, settings[i].value);
    ct_text_printf(text,
                   "#define WORD_SPACE %s\n#define BUFFER_SPACE\n"
                   "#define SHORT_LOOP _Pragma(\"unroll\")\n",
                   spilled ? "global" : "");
    if (v->form == CT_FORM_TILED) {
        ct_tile tile = ct_dispatch_tile(device);
        ct_text_printf(text,
                       "#define TILE_WIDTH %d\n#define TILE_HEIGHT %d\n#define TILE_PITCH %d\n",
                       tile.width, tile.height, tile.pitch);
    }
    ct_source_prelude(device, &needs, text);
}

bool ct_generator_spills(const ct_device_info *device, const ct_program *program,
                         const ct_dispatch *dispatch) {
    int bytes =
        8 * program->size.accesses + dispatch->word_count * (dispatch->variant.wide ? 8 : 4);
    return bytes > device->argument_bytes;
}

void ct_generator_write(const ct_device_info *device, const ct_program *program,
                        const ct_dispatch *dispatch, ct_text *text) {
    ct_schedule schedule;
    ct_schedule_make(program, dispatch, &schedule);
    const ct_schedule *s = &schedule;
    write_customs(s, ct_statement_write_custom_scalar, text);
    write_prelude(s, device, text);
    write_customs(s, ct_statement_write_custom_vector, text);
    write_struct(s, false, "row_values", text);
    write_struct(s, true, "element_values", text);
    ct_text_append(text, "INLINE void begin(FRAME, cursor c, row_values *row) {\n");
    write_level(s, 0, text);
    for (int phase = 0; phase < s->phase_count; phase++)
        write_phase(s, phase, text);

    if (dispatch->variant.form == CT_FORM_MAP) {
        ct_text_append(text, ct_cl_fusion_map);
    } else if (dispatch->variant.form == CT_FORM_TILED) {
        write_staging(s, text);
        ct_text_append(text, ct_cl_fusion_tiled);
    } else {
        write_run(s, text);
        ct_text_append(text, ct_cl_fusion_rows);
    }
    ct_text_append(text, ct_cl_fusion_generated);
}
