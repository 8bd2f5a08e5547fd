/* Turns a program's instructions into the steps of a script, and gives each its scratch memory. */
#include "fusion/host/script.h"

#include "fusion/host/scalar.h"

enum {
    MOST_TILES = 4 * CT_MAX_INSTRUCTIONS,
    SHORTEST_LINE_BYTES = 512, /* that repays a tile of its own */
};

static ct_script_step steps[CT_MAX_STEPS], fixed_steps[5 * CT_MAX_INSTRUCTIONS];
static _Alignas(64) char tiles[MOST_TILES][CT_TILE_BYTES];
static ct_element single_results[CT_COUNT(fixed_steps)];

/* What is known of an instruction. */
typedef struct {
    ct_extent extent;
    int stage; /* the reductions that must have ended */
    int uses;  /* that the present section has yet to make */
    ct_script_step *step;
    ct_script_step *wide; /* the same, over a whole tile */
} value;

typedef struct {
    ct_script *script;
    const ct_program *program;
    bool keeps;          /* a group is one tile, so its values last from section to section */
    bool loads_in_place; /* no store can change what a later step has yet to read */
    int row_axes[CT_MAX_AXES], row_rank;
    int axes[CT_MAX_AXES];
    ct_script_step *next_step;
    int fixed_count, tile_count, free_count;
    char *free_tiles[MOST_TILES];
    value values[CT_MAX_INSTRUCTIONS];
} writer;

static char *take_tile(writer *w) {
    return w->free_count ? w->free_tiles[--w->free_count] : tiles[w->tile_count++];
}

/* A tile that steps of earlier sections never write, as they run again for the next group. */
static char *take_own_tile(writer *w) { return tiles[w->tile_count++]; }

static void release(writer *w, const ct_script_step *step, ct_extent extent) {
    assert(step);
    if (extent == CT_PER_ELEMENT && !w->keeps)
        w->free_tiles[w->free_count++] = step->scratch;
}

/* A step that is in no section, with its result at `result`. */
static ct_script_step *add_fixed(writer *w, int size, char *result) {
    ct_script_step *step = &fixed_steps[w->fixed_count];
    step->code = CT_STEP_COPY;
    step->size = size;
    step->scratch = step->result = result ? result : (char *)&single_results[w->fixed_count];
    w->fixed_count++;
    return step;
}

static ct_script_step *add(writer *w, ct_extent extent, ct_script_step model) {
    ct_script_step *step =
        extent == CT_PER_PROGRAM ? add_fixed(w, model.size, NULL) : w->next_step++;
    model.scratch = model.code >= CT_STEP_STORE ? NULL
                    : extent == CT_PER_PROGRAM  ? step->scratch
                    : extent == CT_PER_ROW      ? take_own_tile(w)
                                                : take_tile(w);
    for (int k = 1; k < 3 && model.code == CT_STEP_LOOP; k++)
        model.operands[k] = model.operands[k] ? model.operands[k] : model.operands[0];
    *step = model;
    if (extent == CT_PER_PROGRAM)
        ct_script_run_step(w->script, step, &(ct_tile_range){0, 1, 1});
    return step;
}

static ct_script_step *add_cast(writer *w, ct_extent extent, const ct_script_step *operand,
                                ct_dtype from, ct_dtype to) {
    return add(w, extent,
               (ct_script_step){CT_STEP_LOOP, ct_dtype_size(to), ct_loops(from)->cast[to],
                                .operands = {operand}});
}

/* The result of instruction `i`, for a step of `extent`. */
static const ct_script_step *operand_for(writer *w, int i, ct_extent extent) {
    value *v = &w->values[i];
    if (v->extent == extent)
        return v->step;
    if (!v->wide && v->extent == CT_PER_PROGRAM) {
        v->wide = add_fixed(w, v->step->size, take_own_tile(w));
        ct_walk_repeat(v->wide->result, v->step->result, v->step->size, 1, w->script->tile);
    } else if (!v->wide) {
        v->wide = add(w, extent,
                      (ct_script_step){CT_STEP_BROADCAST, v->step->size, .operands = {v->step}});
    }
    return v->wide;
}

static ct_script_step *add_op(writer *w, const ct_instruction *instruction, ct_extent extent,
                              ct_script_step step) {
    ct_dtype dtype = w->program->instructions[instruction->operands[instruction->count - 1]].dtype;
    if (instruction->code == CT_CODE_CAST)
        return add_cast(w, extent, step.operands[0], dtype, instruction->dtype);
    if ((step.loop = ct_loops(dtype)->apply[instruction->op]))
        return add(w, extent, step);

    /* A 16-bit float's op is that of float32, rounded. */
    ct_dtype wide = ct_op_result(instruction->op, CT_FLOAT32);
    for (int k = 0; k < instruction->count; k++)
        step.operands[k] = add_cast(w, extent, step.operands[k], dtype, CT_FLOAT32);
    step.loop = ct_loops(CT_FLOAT32)->apply[instruction->op];
    step.size = ct_dtype_size(wide);
    ct_script_step *result = add(w, extent, step);
    for (int k = 0; k < instruction->count; k++)
        release(w, step.operands[k], extent);
    if (wide == instruction->dtype)
        return result;
    ct_script_step *rounded = add_cast(w, extent, result, wide, instruction->dtype);
    release(w, result, extent);
    return rounded;
}

static ct_script_step *add_write(writer *w, const ct_instruction *instruction, ct_extent extent,
                                 ct_script_step step) {
    ct_script_step *source = (ct_script_step *)step.operands[0];
    assert(source);
    /* Other libraries' bools may be any byte, and a kernel stores only 0 and 1. */
    if (instruction->dtype == CT_BOOL && source->code != CT_STEP_LOOP)
        step.operands[0] = source = add_cast(w, extent, source, CT_BOOL, CT_BOOL);
    step.code = instruction->code == CT_CODE_STORE ? CT_STEP_STORE : CT_STEP_SCATTER;
    bool is_latest = source + 1 == w->next_step;
    if (step.code == CT_STEP_STORE && source->code == CT_STEP_LOOP && extent != CT_PER_PROGRAM &&
        (!w->program->in_place || is_latest))
        source->walk = step.walk;
    return add(w, extent, step);
}

static void add_instruction(writer *w, int i) {
    const ct_instruction *instruction = &w->program->instructions[i];
    value *v = &w->values[i];
    ct_script_step step = {CT_STEP_LOOP, .size = ct_dtype_size(instruction->dtype)};
    for (int k = 0; k < instruction->count; k++)
        step.operands[k] = operand_for(w, instruction->operands[k], v->extent);
    if (ct_instruction_accesses(instruction))
        step.walk = &w->script->walks[instruction->slot];

    switch (instruction->code) {
    case CT_CODE_CONSTANT:
        v->step = add_fixed(w, step.size, NULL);
        ct_scalar_store(instruction->dtype, &w->program->constants[instruction->slot],
                        v->step->result);
        return;
    case CT_CODE_CAST:
    case CT_CODE_APPLY: v->step = add_op(w, instruction, v->extent, step); return;
    case CT_CODE_STORE:
    case CT_CODE_SCATTER: v->step = add_write(w, instruction, v->extent, step); return;
    case CT_CODE_COUNT: step.code = CT_STEP_COUNT; break;
    case CT_CODE_BELOW: step.code = CT_STEP_BELOW; break;
    case CT_CODE_GATHER: step.code = CT_STEP_GATHER; break;
    default: step.code = w->loads_in_place ? CT_STEP_LOAD : CT_STEP_COPY;
    }
    v->step = add(w, v->extent, step);
}

static ct_section *begin_section(writer *w, ct_extent extent) {
    ct_section *section = &w->script->sections[w->script->section_count++];
    section->first = section->end = w->next_step;
    section->extent = extent;
    section->operand = NULL;
    return section;
}

static void write_row_section(writer *w, int stage) {
    ct_section *section = begin_section(w, CT_PER_ROW);
    for (int i = 0; i < w->program->size.instructions; i++)
        if (w->values[i].extent == CT_PER_ROW && w->values[i].stage == stage &&
            w->program->instructions[i].code != CT_CODE_REDUCE)
            add_instruction(w, i);
    section->end = w->next_step;
}

/* The section for the instruction `reduction`; or if that is -1, for the stores of elements. */
static void write_element_section(writer *w, const ct_device_info *device, int reduction) {
    const ct_instruction *instructions = w->program->instructions;
    int count = w->program->size.instructions;
    bool needed[CT_MAX_INSTRUCTIONS];
    for (int i = 0; i < count; i++) {
        value *v = &w->values[i];
        v->uses = 0;
        if (!w->keeps && v->extent != CT_PER_PROGRAM)
            *(v->extent == CT_PER_ROW ? &v->wide : &v->step) = NULL;
    }
    for (int i = count - 1; i >= 0; i--) {
        const value *v = &w->values[i];
        bool is_root = ct_instruction_writes(&instructions[i]) && reduction < 0;
        needed[i] = v->extent == CT_PER_ELEMENT && !v->step && (is_root || v->uses);
        for (int k = 0; (needed[i] || i == reduction) && k < instructions[i].count; k++)
            w->values[instructions[i].operands[k]].uses++;
    }

    ct_section *section = begin_section(w, CT_PER_ELEMENT);
    for (int i = 0; i < count; i++) {
        if (!needed[i])
            continue;
        add_instruction(w, i);
        for (int k = 0; k < instructions[i].count; k++) {
            value *operand = &w->values[instructions[i].operands[k]];
            if (!--operand->uses && operand->extent != CT_PER_PROGRAM)
                release(w, operand->extent == CT_PER_ROW ? operand->wide : operand->step,
                        CT_PER_ELEMENT);
        }
    }
    if (reduction >= 0) {
        const ct_instruction *instruction = &instructions[reduction];
        section->operand = operand_for(w, instruction->operands[0], CT_PER_ELEMENT);
        section->results = take_own_tile(w);
        w->values[reduction].step =
            add_fixed(w, ct_dtype_size(instruction->dtype), section->results);
        ct_reducer_prepare(&section->reducer, device, w->program, instruction,
                           w->program->strategy.chunk);
    }
    section->end = w->next_step;
}

static ct_extent extent_of_access(const writer *w, const ct_instruction *instruction) {
    const ct_program *program = w->program;
    const ct_placement *at = &program->accesses[instruction->slot].at;
    ct_extent extent = ct_instruction_writes(instruction) ? CT_PER_ROW : CT_PER_PROGRAM;
    for (int axis = 0; axis < program->size.axes; axis++)
        extent = at->strides[axis] ? CT_PER_ROW : extent;
    for (int i = 0; i < program->size.inner_axes; i++)
        extent = at->strides[program->inner[i]] ? CT_PER_ELEMENT : extent;
    return extent == CT_PER_ROW && !program->size.reductions ? CT_PER_ELEMENT : extent;
}

/* Find each instruction's extent and stage, and start its walk. Returns the widest element. */
static int survey(writer *w) {
    const ct_program *program = w->program;
    ct_script *script = w->script;
    int widest = 1, stages = 0, stores = 0;
    script->line = 0;
    for (int i = 0; i < program->size.instructions; i++) {
        const ct_instruction *instruction = &program->instructions[i];
        bool accesses = ct_instruction_accesses(instruction);
        value v = {.extent = accesses ? extent_of_access(w, instruction) : CT_PER_PROGRAM};
        for (int k = 0; k < instruction->count; k++) {
            const value *operand = &w->values[instruction->operands[k]];
            v.extent = ct_max(v.extent, operand->extent);
            v.stage = (int)ct_max(v.stage, operand->stage);
        }
        if (instruction->code == CT_CODE_REDUCE)
            v = (value){CT_PER_ROW, .stage = ++stages};
        w->values[i] = v;
        stores += ct_instruction_writes(instruction);
        int least = ct_dtype_is(instruction->dtype, CT_KIND_REAL) ? (int)sizeof(float) : 1;
        widest = (int)ct_max(widest, ct_max(ct_dtype_size(instruction->dtype), least));
        if (!accesses)
            continue;

        ct_walk *walk = &script->walks[instruction->slot];
        bool per_row = v.extent == CT_PER_ROW;
        ct_walk_start(walk, program, instruction, per_row ? w->row_axes : w->axes,
                      per_row ? w->row_rank : program->size.axes);
        if (walk->rank > 1 && walk->strides[0] == 1 && instruction->code != CT_CODE_BELOW &&
            (!script->line || walk->lengths[0] < script->line))
            script->line = walk->lengths[0];
    }
    w->loads_in_place = !program->in_place || stores == 1;
    return widest;
}

static void order_axes(writer *w) {
    const ct_program *program = w->program;
    ct_script *script = w->script;
    ct_axes inner = ct_program_inner_axes(program);
    int inner_rank = program->size.inner_axes;
    script->along = !program->size.reductions || program->strategy.along;
    script->rows = script->length = 1;
    w->row_rank = 0;
    for (int axis = 0; axis < program->size.axes; axis++) {
        bool is_row = !ct_axes_has(inner, axis);
        *(is_row && program->size.reductions ? &script->rows : &script->length) *=
            program->shape[axis];
        if (is_row) {
            w->axes[w->row_rank + (script->along ? 0 : inner_rank)] = axis;
            w->row_axes[w->row_rank++] = axis;
        }
    }
    for (int i = 0; i < inner_rank; i++)
        w->axes[i + (script->along ? w->row_rank : 0)] = program->inner[i];
}

void ct_script_write(ct_script *script, const ct_device_info *device, const ct_program *program) {
    static writer w; /* too large to clear each time; the core's lock guards it */
    w.script = script;
    w.program = program;
    w.next_step = steps;
    w.fixed_count = w.tile_count = w.free_count = 0;
    order_axes(&w);
    int widest = survey(&w);

    int64_t points = script->rows * script->length, most = CT_TILE_BYTES / widest;
    bool is_split = program->size.reductions && program->strategy.splits > 1;
    script->tile = ct_min(points, most);
    script->group = !script->along ? ct_min(script->rows, most)
                    : is_split     ? 1
                                   : ct_max(script->tile / script->length, 1);
    if (program->size.reductions || script->line * widest < SHORTEST_LINE_BYTES)
        script->line = 0;
    w.keeps = program->size.reductions && script->group * script->length <= script->tile;

    script->section_count = 0;
    for (int i = 0; i < program->size.instructions; i++)
        if (w.values[i].extent == CT_PER_PROGRAM)
            add_instruction(&w, i);
    for (int i = 0, stage = 0; stage < program->size.reductions; i++)
        if (program->instructions[i].code == CT_CODE_REDUCE) {
            write_row_section(&w, stage++);
            write_element_section(&w, device, i);
        }
    if (program->size.reductions)
        write_row_section(&w, program->size.reductions);
    write_element_section(&w, device, -1);
}
