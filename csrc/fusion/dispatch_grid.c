/* How a dispatch shares its work among work-items and groups. Nothing chosen here changes the order
 * in which a reduction combines its elements: that is the program's strategy. The one exception is
 * a kernel whose groups must be smaller than the strategy's team. */
#include "fusion/dispatch_builder.h"

/* Further reads of one buffer, as a stencil makes, mostly come from the cache. A program that is
 * only being explained may lack its buffers. */
static bool is_first_use(const ct_program *program, int slot) {
    const ct_buffer *buffer = program->accesses[slot].buffer;
    for (int earlier = 0; buffer && earlier < slot; earlier++)
        if (program->accesses[earlier].buffer == buffer)
            return false;
    return true;
}

/* A CPU reads a row from its cache and repeats a few additions sooner than it keeps a copy. */
static bool is_costly_to_repeat(const ct_builder *d) {
    enum { CHEAP = 3 };
    bool varies[CT_MAX_INSTRUCTIONS];
    for (int i = 0, left = d->program->size.reductions; left; i++) {
        const ct_instruction *instruction = &d->program->instructions[i];
        int mode = ct_dispatch_mode(d->out, instruction);
        varies[i] = mode & CT_MODE_VARIES;
        for (int k = 0; instruction->code != CT_CODE_REDUCE && k < instruction->count; k++)
            varies[i] |= varies[instruction->operands[k]];
        left -= instruction->code == CT_CODE_REDUCE;
        bool cheap = instruction->code == CT_CODE_APPLY
                         ? ct_ops[instruction->op].cost <= CHEAP
                         : instruction->code == CT_CODE_CAST || mode & CT_MODE_DENSE;
        if (varies[i] && !cheap)
            return true;
    }
    return false;
}

/* Whether the arithmetic of some op is long, or has a loop, as that of a large angle has. */
static bool has_long_ops(const ct_program *program) {
    for (int i = 0; i < program->size.instructions; i++) {
        const ct_instruction *instruction = &program->instructions[i];
        ct_op op = instruction->op;
        if (instruction->code == CT_CODE_APPLY &&
            (op == CT_OP_SIN || op == CT_OP_COS || op == CT_OP_POW || op == CT_OP_FLOOR_DIVIDE ||
             op == CT_OP_REMAINDER || op == CT_OP_HYPOT ||
             (op == CT_OP_ABS && ct_dtype_is(program->instructions[instruction->operands[0]].dtype,
                                             CT_KIND_COMPLEX)) ||
             ct_instruction_is_long(instruction)))
            return true;
    }
    return false;
}

/* Unroll, tile and keep: what a generated kernel does beyond the interpreter. */
static void choose_depth(ct_builder *d, int64_t steps) {
    const ct_program *program = d->program;
    ct_variant *variant = &d->out->variant;
    int phases = program->size.reductions, planes = 0, loaded_bytes = 0;
    bool stores_elements = false;
    for (int slot = 0; slot < program->size.accesses; slot++) {
        if (!(variant->modes[slot] & CT_MODE_VARIES) || !ct_instruction_moves_data(d->users[slot]))
            continue;
        stores_elements |= ct_instruction_writes(d->users[slot]);
        if (d->users[slot]->code == CT_CODE_LOAD) {
            planes += ct_dtype_planes(d->users[slot]->dtype);
            loaded_bytes += is_first_use(program, slot) ? ct_dtype_size(d->users[slot]->dtype) : 0;
        }
    }
    bool revisits = phases + stores_elements > 1;
    if (d->device->cpu_kernels) {
        if (phases && !variant->along && steps >= 64 && d->lanes.size > 16)
            variant->tile = CT_COLUMN_TILE;
        else if (revisits && steps <= 512 && planes <= 8 && is_costly_to_repeat(d))
            variant->kept_steps = 512;
    } else if (!phases) {
        /* A wholly dead vector reads place 0, which another work-item may be writing. */
        variant->unroll = loaded_bytes <= 4 && !program->in_place ? 2 : 1;
    } else if (revisits && steps * ct_max(planes, 1) <= 16 && program->strategy.splits == 1) {
        variant->kept_steps = variant->unroll = (uint8_t)steps;
    } else {
        variant->single_run = steps <= 32;
        variant->unroll = steps == 1 ? 1 : planes > 4 ? 2 : loaded_bytes <= 2 && steps >= 8 ? 8 : 4;
    }
    if (d->device->quirks.spills_at_calls && !variant->kept_steps && has_long_ops(program))
        variant->unroll = 1;
}

/* How many of `units`, each of `work` elements, one CPU work-item takes: enough to repay handing
 * it out, in several times as many pieces as there are cores. */
static int64_t cpu_batch(const ct_builder *d, int64_t units, int64_t work) {
    return ct_max(ct_divide_up(4096, work),
                  ct_divide_up(units, (int64_t)32 * d->device->compute_units));
}

void ct_builder_choose_grid(ct_builder *d, bool generated) {
    ct_variant *variant = &d->out->variant;
    const ct_strategy *strategy = &d->program->strategy;
    int64_t *words = d->out->words, lanes = ct_kernel_lanes(d->device);
    int64_t group = ct_kernel_group(d->device), steps = 1, units = 0, work = 0;
    words[CT_WORD_ROWS] = (variant->along ? &d->rows : &d->lanes)->size;
    words[CT_WORD_LENGTH] = (variant->along ? &d->lanes : &d->rows)->size;
    d->out->group_size = (int)group;
    d->out->groups[1] = 1;
    if (variant->form == CT_FORM_ROWS) {
        words[CT_WORD_CHUNK] = strategy->chunk;
        variant->team_shift = (uint8_t)ct_min(strategy->team_shift, ct_log2_up(group));
        words[CT_WORD_TEAM_SHIFT] = variant->team_shift;
        variant->whole = group > 1 && variant->along && d->rows.rank && d->lanes.size % lanes == 0;
        steps = ct_divide_up(strategy->chunk, (variant->along ? lanes : 1) << variant->team_shift);
        d->out->groups[1] = strategy->splits;
    }
    variant->unroll = variant->tile = 1;
    if (generated && variant->form != CT_FORM_TILED)
        choose_depth(d, steps);

    if (variant->form == CT_FORM_TILED) {
        ct_tile tile = ct_dispatch_tile(d->device);
        const int64_t *lengths = d->lanes.lengths;
        work = (int64_t)tile.width * tile.height;
        units = d->lanes.size / (lengths[0] * lengths[1]) * ct_divide_up(lengths[0], tile.width) *
                ct_divide_up(lengths[1], tile.height);
    } else {
        int64_t width =
            variant->form == CT_FORM_MAP ? group * variant->unroll : group >> variant->team_shift;
        width *= variant->along ? 1 : lanes * variant->tile;
        work = width * words[CT_WORD_LENGTH] / d->out->groups[1];
        units = ct_divide_up(words[CT_WORD_ROWS], width);
    }
    int64_t batch = group == 1 ? cpu_batch(d, units, work) : 1;
    words[CT_WORD_UNITS] = units;
    words[CT_WORD_BATCH] = variant->form == CT_FORM_MAP ? batch * lanes : batch;
    d->out->groups[0] = ct_divide_up(units, batch);
}

/* An operand that is contiguous along a short outermost axis, as pixels are when they are parted
 * into planes, would be fetched again for each line of that axis; and a stencil's for each line
 * that it reaches. */
void ct_builder_choose_traversal(ct_builder *d) {
    const ct_space *s = &d->lanes;
    ct_dispatch *out = d->out;
    int64_t lines = s->lengths[s->rank - 1], line = s->lengths[0];
    bool is_parted = false, is_stencil = false;
    for (int slot = 0; slot < d->program->size.accesses && s->rank > 1; slot++) {
        if (d->users[slot]->code != CT_CODE_LOAD)
            continue;
        is_parted |= ct_builder_stride(d, slot, s, s->rank - 1) == 1 &&
                     ct_abs(ct_builder_stride(d, slot, s, 0)) > 1;
        is_stencil |= !is_first_use(d->program, slot);
    }
    int run = ct_kernel_warp(d->device) * ct_kernel_lanes(d->device) * out->variant.unroll;
    if (is_parted && lines < 16) {
        out->variant.traversal = CT_TRAVERSAL_INTERLEAVED;
        out->words[CT_WORD_LINES] = lines;
        out->words[CT_WORD_PITCH] = ct_divide_up(out->groups[0], lines);
        out->groups[0] = out->words[CT_WORD_PITCH] * lines;
    } else if (is_stencil && line / 2 >= run && line <= 1 << 20) {
        out->variant.traversal = CT_TRAVERSAL_BANDED;
        out->words[CT_WORD_PITCH] = (line + run / 2) / run;
        out->groups[1] = ct_divide_up(out->groups[0], out->words[CT_WORD_PITCH]);
        out->groups[0] = out->words[CT_WORD_PITCH];
    }
}
