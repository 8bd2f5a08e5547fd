#include "fusion/host/host.h"

#include "fusion/host/script.h"
#include "runtime/residency.h"

#include <string.h>

int64_t ct_host_time(const ct_program *program) {
    /* In picoseconds for each byte of an element, or for each element. */
    enum { PER_ADDITION = 16, PER_ACCESS = 32, PER_INDIRECT = 1000, COMPLEX_FUNCTION = 8 };
    int64_t each = 0;
    for (int i = 0; i < program->size.instructions; i++) {
        const ct_instruction *instruction = &program->instructions[i];
        int64_t size = ct_dtype_size(instruction->dtype);
        if (instruction->code == CT_CODE_CUSTOM)
            return -1;
        if (instruction->code == CT_CODE_APPLY) {
            int64_t cost = ct_ops[instruction->op].cost;
            ct_dtype dtype =
                program->instructions[instruction->operands[instruction->count - 1]].dtype;
            bool is_scalar = cost > 2 && !ct_dtype_is(dtype, CT_KIND_REAL);
            size = ct_dtype_size(dtype) == 2 && ct_dtype_is(dtype, CT_KIND_REAL)
                       ? 32
                       : ct_dtype_size(dtype);
            each += PER_ADDITION * size * cost *
                    (is_scalar && ct_dtype_is(dtype, CT_KIND_COMPLEX) ? COMPLEX_FUNCTION : 1);
        } else if (ct_instruction_is_indirect(instruction)) {
            each += PER_INDIRECT;
        } else if (instruction->code != CT_CODE_CONSTANT) {
            each += (ct_instruction_accesses(instruction) ? PER_ACCESS : PER_ADDITION) * size;
        }
    }
    return ct_job_time((double)each * 1e-3 * (double)ct_program_points(program));
}

static void broadcast(const ct_script *script, ct_script_step *step, const ct_tile_range *range) {
    char *rows = step->operands[0]->result;
    int64_t times = range->count / range->rows, bytes = range->rows * step->size;
    step->result = times == 1 ? rows : step->scratch;
    if (times > 1 && (script->along || range->rows == 1))
        ct_walk_repeat(step->result, rows, step->size, range->rows, times);
    else
        for (int64_t i = 0; i < times && times > 1; i++)
            memcpy(step->result + i * bytes, rows, bytes);
}

static inline void run_step(const ct_script *script, ct_script_step *step,
                            const ct_tile_range *range) {
    const ct_script_step *const *operands = step->operands;
    int64_t first = range->first, count = range->count;
    bool may_stay = step->code == CT_STEP_LOAD || (step->code == CT_STEP_LOOP && step->walk);
    char *in_place = may_stay ? ct_walk_find_run(step->walk, first, count) : NULL;
    step->result = in_place ? in_place : step->scratch;
    switch (step->code) {
    case CT_STEP_LOOP:
        step->loop(step->result, operands[0]->result, operands[1]->result, operands[2]->result,
                   count);
        break;
    case CT_STEP_LOAD:
    case CT_STEP_COPY:
        if (!in_place)
            ct_walk_load(step->walk, first, count, step->result);
        break;
    case CT_STEP_COUNT:
        ct_walk_list_offsets(step->walk, first, count, (int64_t *)step->result);
        break;
    case CT_STEP_BELOW: ct_walk_list_signs(step->walk, first, count, step->result); break;
    case CT_STEP_GATHER:
        ct_walk_gather(step->walk, (const int64_t *)operands[0]->result, count, step->result);
        break;
    case CT_STEP_BROADCAST: broadcast(script, step, range); break;
    case CT_STEP_STORE:
        if (operands[0]->result == operands[0]->scratch ||
            operands[0]->result != ct_walk_find_run(step->walk, first, count))
            ct_walk_store(step->walk, first, count, operands[0]->result);
        break;
    case CT_STEP_SCATTER:
        ct_walk_scatter(step->walk, (const int64_t *)operands[1]->result, count,
                        operands[0]->result);
    }
}

void ct_script_run_step(const ct_script *script, ct_script_step *step, const ct_tile_range *range) {
    run_step(script, step, range);
}

static void run_steps(const ct_script *script, const ct_section *section,
                      const ct_tile_range *range) {
    for (ct_script_step *step = section->first; step < section->end; step++)
        run_step(script, step, range);
}

/* A group of rows, and the part of their length that one partial result covers. */
typedef struct {
    int64_t row, rows, start, end;
} block;

/* Several whole rows, whose lanes run along them. */
static void run_short_rows(const ct_script *script, ct_section *section, const block *b) {
    run_steps(script, section,
              &(ct_tile_range){b->row * script->length, b->rows * script->length, b->rows});
    ct_reducer *reducer = &section->reducer;
    for (int64_t row = 0; section->operand && row < b->rows; row++) {
        ct_reducer_begin(reducer, row, b->rows);
        ct_reducer_add(reducer, section->operand->result + row * script->length * reducer->size,
                       script->length);
        ct_reducer_end(reducer);
    }
}

/* One row a piece at a time; or rows that the lanes run across, a few of their elements at a time.
 */
static void run_tiles(const ct_script *script, ct_section *section, const block *b) {
    int64_t most = b->rows == script->rows || script->along ? script->tile / b->rows : 1;
    if (section->operand)
        ct_reducer_begin(&section->reducer, 0, b->rows);
    for (int64_t index = b->start, taken = 0; index < b->end; index += taken) {
        taken = ct_min(most, b->end - index);
        if (script->line)
            taken = ct_min(taken, script->line - index % script->line);
        int64_t first =
            script->along ? b->row * script->length + index : index * script->rows + b->row;
        run_steps(script, section, &(ct_tile_range){first, taken * b->rows, b->rows});
        if (section->operand)
            ct_reducer_add(&section->reducer, section->operand->result, taken * b->rows);
    }
    if (section->operand)
        ct_reducer_end(&section->reducer);
}

static void run_block(ct_script *script, const block *b) {
    for (ct_section *section = script->sections; section < script->sections + script->section_count;
         section++) {
        if (section->extent == CT_PER_ROW)
            run_steps(script, section, &(ct_tile_range){b->row, b->rows, b->rows});
        else if (section->first != section->end || section->operand)
            (script->along && b->rows > 1 ? run_short_rows : run_tiles)(script, section, b);
        if (section->operand)
            ct_reducer_fold(&section->reducer, b->rows, section->results);
    }
}

/* Each set of partial results follows the last. */
static void advance_results(ct_script *script) {
    for (const ct_section *section = script->sections;
         section < script->sections + script->section_count; section++)
        for (const ct_script_step *step = section->first; step < section->end; step++)
            if (section->extent == CT_PER_ROW && step->code == CT_STEP_STORE)
                ((ct_walk *)step->walk)->offset += script->rows;
}

void ct_host_run(const ct_device_info *device, const ct_program *program) {
    ct_script script;
    ct_script_write(&script, device, program);
    int64_t chunk = program->size.reductions ? program->strategy.chunk : script.length;
    for (int64_t start = 0; start < script.length; start += chunk) {
        if (start)
            advance_results(&script);
        for (int64_t row = 0; row < script.rows; row += script.group)
            run_block(&script, &(block){row, ct_min(script.group, script.rows - row), start,
                                        ct_min(start + chunk, script.length)});
    }
}
