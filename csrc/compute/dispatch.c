#include "compute/dispatch.h"

#include <string.h>

/* A group of the program's axes, sorted and merged, innermost first. */
/* The analyzer cannot know that each access has an instruction, and that no size is zero.
 * NOLINTBEGIN(clang-analyzer-core.*) */

typedef struct {
    int rank;
    int64_t size;
    int64_t lengths[CT_MAX_AXES];
    int axes[CT_MAX_AXES]; /* whose strides each takes, or -1 for none */
} space;

typedef struct {
    const ct_device_info *device;
    const ct_program *program;
    const ct_instruction *users[CT_MAX_ACCESSES];
    space lanes, rows;
    ct_dispatch *out;
} planner;

static int64_t stride_of(const planner *p, int slot, const space *s, int i) {
    return s->axes[i] < 0 ? 0 : p->program->accesses[slot].at.strides[s->axes[i]];
}

static bool continues(const planner *p, const space *s, int axis) {
    int last = s->rank - 1;
    for (int slot = 0; slot < p->program->size.accesses; slot++)
        if (p->program->accesses[slot].at.strides[axis] !=
            stride_of(p, slot, s, last) * s->lengths[last])
            return false;
    return true;
}

/* `axes` lists the outermost first. */
static void merge(const planner *p, const int *axes, int count, space *out) {
    out->rank = 0;
    out->size = 1;
    for (int i = count - 1; i >= 0; i--) {
        int64_t length = p->program->shape[axes[i]];
        out->size *= length;
        if (out->rank && continues(p, out, axes[i])) {
            out->lengths[out->rank - 1] *= length;
        } else {
            out->lengths[out->rank] = length;
            out->axes[out->rank++] = axes[i];
        }
    }
}

/* The program's own order is that of its result, which is the order to walk the outer axes in. */
static void choose_spaces(planner *p) {
    const ct_program *program = p->program;
    int outer[CT_MAX_AXES], count = 0;
    ct_axes inner = ct_program_inner_axes(program);
    for (int axis = 0; axis < program->size.axes; axis++)
        if (!ct_axes_has(inner, axis))
            outer[count++] = axis;
    bool along = program->size.reductions && program->strategy.along;
    merge(p, outer, count, along ? &p->rows : &p->lanes);
    merge(p, program->inner, program->size.inner_axes, along ? &p->lanes : &p->rows);
    if (!p->lanes.rank) {
        p->lanes.rank = 1;
        p->lanes.lengths[0] = 1;
        p->lanes.axes[0] = -1;
    }
    p->out->variant.along = along;
    p->out->variant.form = program->size.reductions ? CT_FORM_ROWS : CT_FORM_MAP;
}

static bool is_transposed(const planner *p, int slot, int axis) {
    return p->users[slot]->code == CT_CODE_LOAD && ct_dtype_size(p->users[slot]->dtype) <= 8 &&
           stride_of(p, slot, &p->lanes, axis) == 1 &&
           ct_abs(stride_of(p, slot, &p->lanes, 0)) >= 16;
}

/* Bring the axis along which some operand is contiguous next to the innermost, and stage as many
 * such operands as local memory holds. */
static void choose_tiling(planner *p) {
    space *s = &p->lanes;
    ct_tile tile = ct_dispatch_tile(p->device);
    int64_t room = ct_min(p->device->local_bytes, 1 << 17);
    int chosen = 0;
    if (s->lengths[0] < 16 || (!p->device->cpu_kernels && ct_kernel_group(p->device) < 256))
        return;
    for (int slot = 0; slot < p->program->size.accesses; slot++)
        for (int axis = 1; axis < s->rank; axis++) {
            int64_t bytes =
                (int64_t)tile.height * tile.pitch * ct_dtype_size(p->users[slot]->dtype);
            if ((!chosen || axis == chosen) && s->lengths[axis] >= 16 && bytes <= room &&
                is_transposed(p, slot, axis)) {
                chosen = axis;
                room -= bytes;
                p->out->variant.modes[slot] = CT_MODE_STAGED;
            }
        }
    if (!chosen)
        return;
    int64_t length = s->lengths[chosen];
    int axis = s->axes[chosen];
    s->lengths[chosen] = s->lengths[1];
    s->axes[chosen] = s->axes[1];
    s->lengths[1] = length;
    s->axes[1] = axis;
    p->out->variant.form = CT_FORM_TILED;
}

static bool moves_in(const planner *p, int slot, const space *s) {
    for (int i = 0; i < s->rank; i++)
        if (stride_of(p, slot, s, i))
            return true;
    return false;
}

static bool strides_divide(const planner *p, int slot, const space *s, int from, int lanes) {
    for (int i = from; i < s->rank; i++)
        if (stride_of(p, slot, s, i) & (lanes - 1))
            return false;
    return true;
}

static int classify(const planner *p, int slot) {
    const ct_variant *variant = &p->out->variant;
    const ct_access *access = &p->program->accesses[slot];
    const space *s = &p->lanes;
    bool across = variant->form == CT_FORM_ROWS && !variant->along;
    int mode = moves_in(p, slot, across ? &p->rows : s) ? CT_MODE_VARIES : 0;
    if (!moves_in(p, slot, s))
        return mode | CT_MODE_UNIFORM;
    if (stride_of(p, slot, s, 0) != 1)
        return mode | (stride_of(p, slot, s, 0) ? 0 : CT_MODE_SPLAT);

    bool dense = true;
    for (int i = 1; i < s->rank; i++)
        dense &= stride_of(p, slot, s, i) == stride_of(p, slot, s, i - 1) * s->lengths[i - 1];
    int lanes = ct_kernel_lanes(p->device);
    bool whole_vectors = s->lengths[0] % lanes == 0;
    bool aligned = dense && variant->form != CT_FORM_TILED;
    aligned |= whole_vectors && strides_divide(p, slot, s, 1, lanes);
    aligned &= access->at.offset % lanes == 0 && strides_divide(p, slot, &p->rows, 0, lanes);
    aligned &= !(access->buffer && access->buffer->foreign);
    if (across && p->program->strategy.splits > 1 && ct_instruction_writes(p->users[slot]))
        aligned &= s->size % lanes == 0; /* each set of partial results follows the last */
    return mode | CT_MODE_UNIT | (dense ? CT_MODE_DENSE : 0) | (aligned ? CT_MODE_ALIGNED : 0);
}

static void choose_modes(planner *p) {
    ct_variant *variant = &p->out->variant;
    int64_t aligned_bytes = 0, other_bytes = 0;
    for (int slot = 0; slot < p->program->size.accesses; slot++) {
        int mode = variant->modes[slot] | classify(p, slot);
        int64_t bytes = ct_program_traffic(p->program, p->users[slot]);
        p->out->bytes += bytes;
        if (mode & CT_MODE_ALIGNED)
            aligned_bytes += bytes;
        else if (!(mode & (CT_MODE_UNIFORM | CT_MODE_SPLAT | CT_MODE_STAGED)) &&
                 p->users[slot]->code != CT_CODE_GATHER)
            other_bytes += bytes;
        if (p->device->cpu_kernels && mode & CT_MODE_ALIGNED && bytes >= 1 << 24 &&
            ct_instruction_writes(p->users[slot]) && !p->program->in_place)
            mode |= CT_MODE_STREAMED;
        variant->modes[slot] = (uint8_t)mode;
    }
    for (int slot = 0; slot < p->program->size.accesses; slot++)
        other_bytes += p->users[slot]->code == CT_CODE_SCATTER ? aligned_bytes : 0;

    /* Along a reduction the choice is part of the order of summing, and so was made already. */
    if (!p->device->cpu_kernels)
        variant->spread =
            variant->along ? p->program->strategy.spread : 4 * other_bytes > aligned_bytes;
    for (int slot = 0; variant->spread && slot < p->program->size.accesses; slot++)
        variant->modes[slot] &= (uint8_t)~CT_MODE_ALIGNED;
    variant->straight = !variant->spread && (p->lanes.rank == 1 || variant->form == CT_FORM_TILED ||
                                             p->lanes.lengths[0] % ct_kernel_lanes(p->device) == 0);
}

static bool needs_64_bits(const planner *p) {
    /* Dead lanes and steps run somewhat past the end. */
    const int64_t largest = INT32_MAX - (1 << 24);
    const ct_program *program = p->program;
    if (p->lanes.size * p->rows.size >
        (p->out->variant.form == CT_FORM_TILED ? largest / 4 : largest))
        return true;
    for (int slot = 0; slot < program->size.accesses; slot++) {
        const ct_placement *at = &program->accesses[slot].at;
        int64_t reach = at->offset;
        for (int axis = 0; axis < program->size.axes; axis++)
            reach += ct_max(at->strides[axis], 0) * (program->shape[axis] - 1);
        if (reach > (p->users[slot]->dtype == CT_COMPLEX128 ? largest / 2 : largest))
            return true;
    }
    return false;
}

/* Further reads of one buffer, as a stencil makes, mostly come from the cache. */
static bool is_first_use(const ct_program *program, int slot) {
    for (int earlier = 0; earlier < slot; earlier++)
        if (program->accesses[earlier].buffer == program->accesses[slot].buffer)
            return false;
    return true;
}

/* Unroll, tile and keep: what a generated kernel does beyond the interpreter. */
static void choose_depth(planner *p, int64_t steps) {
    const ct_program *program = p->program;
    ct_variant *variant = &p->out->variant;
    int phases = program->size.reductions, planes = 0, loaded_bytes = 0;
    bool stores_elements = false;
    for (int slot = 0; slot < program->size.accesses; slot++) {
        if (!(variant->modes[slot] & CT_MODE_VARIES) || p->users[slot]->code == CT_CODE_COUNT)
            continue;
        stores_elements |= ct_instruction_writes(p->users[slot]);
        if (p->users[slot]->code == CT_CODE_LOAD) {
            planes += ct_dtype_planes(p->users[slot]->dtype);
            loaded_bytes += is_first_use(program, slot) ? ct_dtype_size(p->users[slot]->dtype) : 0;
        }
    }
    bool revisits = phases + stores_elements > 1;
    if (p->device->cpu_kernels) {
        if (phases && !variant->along && steps >= 64 && p->lanes.size > 16)
            variant->tile = CT_COLUMN_TILE;
        else if (revisits && steps <= 512 && planes <= 8)
            variant->kept_steps = 512;
    } else if (!phases) {
        /* A wholly dead vector reads place 0, which another work-item may be writing. */
        variant->unroll = loaded_bytes <= 4 && !program->in_place ? 2 : 1;
    } else if (revisits && steps * ct_max(planes, 1) <= 16 && program->strategy.splits == 1) {
        variant->kept_steps = variant->unroll = (uint8_t)steps;
    } else {
        variant->brief = steps <= 32;
        variant->unroll = steps == 1 ? 1 : planes > 4 ? 2 : loaded_bytes <= 2 && steps >= 8 ? 8 : 4;
    }
}

/* How many of `units`, each of `work` elements, one CPU work-item takes: enough to repay handing
 * it out, in several times as many pieces as there are cores. */
static int64_t cpu_batch(const planner *p, int64_t units, int64_t work) {
    return ct_max(ct_divide_up(4096, work),
                  ct_divide_up(units, (int64_t)32 * p->device->compute_units));
}

static void choose_grid(planner *p, bool generated) {
    ct_variant *variant = &p->out->variant;
    const ct_strategy *strategy = &p->program->strategy;
    int64_t *words = p->out->words, lanes = ct_kernel_lanes(p->device);
    int64_t group = ct_kernel_group(p->device), steps = 1, units = 0, work = 0;
    words[CT_WORD_ROWS] = (variant->along ? &p->rows : &p->lanes)->size;
    words[CT_WORD_LENGTH] = (variant->along ? &p->lanes : &p->rows)->size;
    p->out->groups[1] = 1;
    if (variant->form == CT_FORM_ROWS) {
        words[CT_WORD_CHUNK] = strategy->chunk;
        words[CT_WORD_TEAM_SHIFT] = strategy->team_shift;
        variant->team_shift = (uint8_t)strategy->team_shift;
        variant->whole = group > 1 && variant->along && p->rows.rank && p->lanes.size % lanes == 0;
        steps = ct_divide_up(strategy->chunk, (variant->along ? lanes : 1) << strategy->team_shift);
        p->out->groups[1] = strategy->splits;
    }
    variant->unroll = variant->tile = 1;
    if (generated && variant->form != CT_FORM_TILED)
        choose_depth(p, steps);

    if (variant->form == CT_FORM_TILED) {
        ct_tile tile = ct_dispatch_tile(p->device);
        const int64_t *lengths = p->lanes.lengths;
        work = (int64_t)tile.width * tile.height;
        units = p->lanes.size / (lengths[0] * lengths[1]) * ct_divide_up(lengths[0], tile.width) *
                ct_divide_up(lengths[1], tile.height);
    } else {
        int64_t width =
            variant->form == CT_FORM_MAP ? group * variant->unroll : group >> strategy->team_shift;
        width *= variant->along ? 1 : lanes * variant->tile;
        work = width * words[CT_WORD_LENGTH] / p->out->groups[1];
        units = ct_divide_up(words[CT_WORD_ROWS], width);
    }
    int64_t batch = group == 1 ? cpu_batch(p, units, work) : 1;
    words[CT_WORD_UNITS] = units;
    words[CT_WORD_BATCH] = variant->form == CT_FORM_MAP ? batch * lanes : batch;
    p->out->groups[0] = ct_divide_up(units, batch);
}

/* An operand that is contiguous along a short outermost axis, as pixels are when they are parted
 * into planes, would be fetched again for each line of that axis; and a stencil's for each line
 * that it reaches. */
static void choose_order(planner *p) {
    const space *s = &p->lanes;
    ct_dispatch *out = p->out;
    int64_t lines = s->lengths[s->rank - 1], line = s->lengths[0];
    bool is_parted = false, is_stencil = false;
    for (int slot = 0; slot < p->program->size.accesses && s->rank > 1; slot++) {
        if (p->users[slot]->code != CT_CODE_LOAD)
            continue;
        is_parted |=
            stride_of(p, slot, s, s->rank - 1) == 1 && ct_abs(stride_of(p, slot, s, 0)) > 1;
        is_stencil |= !is_first_use(p->program, slot);
    }
    int64_t group = ct_kernel_group(p->device), warp = ct_min(group, 32);
    int64_t run = warp * ct_kernel_lanes(p->device) * out->variant.unroll;
    if (is_parted && lines < 16) {
        out->variant.order = CT_ORDER_INTERLEAVED;
        out->words[CT_WORD_BATCH] = lines;
        out->words[CT_WORD_UNITS] = ct_divide_up(out->groups[0], lines);
        out->groups[0] = out->words[CT_WORD_UNITS] * lines;
    } else if (is_stencil && line >= 2 * run && line <= 1 << 20) {
        out->variant.order = CT_ORDER_BANDED;
        out->words[CT_WORD_UNITS] = (line + run / 2) / run;
        out->groups[1] = ct_divide_up(out->groups[0], out->words[CT_WORD_UNITS]);
        out->groups[0] = out->words[CT_WORD_UNITS];
    }
}

/* A work-item that has whole short rows would store them a piece of each sector at a time. So one
 * such store goes through local memory, and leaves it in order. A driver may keep a few bytes of
 * that memory for itself. */
static void stage_short_rows(planner *p) {
    ct_variant *variant = &p->out->variant;
    if (variant->along || variant->team_shift || !variant->spread || p->lanes.rank > 1 ||
        p->rows.rank != 1)
        return;
    int64_t elements =
        (int64_t)ct_kernel_group(p->device) * ct_kernel_lanes(p->device) * variant->kept_steps;
    for (int slot = 0; slot < p->program->size.accesses; slot++) {
        int planes = ct_dtype_planes(p->users[slot]->dtype);
        if (p->users[slot]->code == CT_CODE_STORE && stride_of(p, slot, &p->rows, 0) == 1 &&
            stride_of(p, slot, &p->lanes, 0) == variant->kept_steps && planes <= 2 &&
            4 * elements * planes < p->device->local_bytes) {
            variant->modes[slot] |= CT_MODE_STAGED;
            return;
        }
    }
}

/* With these, n / length is mul_hi(2 * n, multiplier) >> shift for every n that a position holds.
 */
static int64_t *put_axes(int64_t *word, const space *s, bool wide) {
    for (int i = 0; i < s->rank; i++) {
        uint64_t length = (uint64_t)s->lengths[i];
        int shift = ct_log2_up(s->lengths[i]);
        *word++ = (int64_t)length;
        if (i + 1 == s->rank) /* nothing is divided by the outermost */
            *word++ = 0;
        else if (wide)
            *word++ = (int64_t)(uint64_t)((((__uint128_t)1 << (63 + shift)) + length - 1) / length);
        else
            *word++ = (int64_t)((((uint64_t)1 << (31 + shift)) + length - 1) / length);
        *word++ = shift;
    }
    return word;
}

static void put_words(const planner *p) {
    const ct_program *program = p->program;
    ct_dispatch *out = p->out;
    int64_t *word = put_axes(out->words + CT_WORD_COUNT, &p->lanes, out->variant.wide);
    word = put_axes(word, &p->rows, out->variant.wide);
    for (int slot = 0; slot < program->size.accesses; slot++) {
        *word++ = program->accesses[slot].at.offset;
        for (int i = 0; i < p->lanes.rank; i++)
            *word++ = stride_of(p, slot, &p->lanes, i);
        for (int i = 0; i < p->rows.rank; i++)
            *word++ = stride_of(p, slot, &p->rows, i);
    }
    for (int i = 0; i < program->size.instructions; i++) {
        const ct_instruction *instruction = &program->instructions[i];
        if (instruction->code != CT_CODE_CONSTANT && instruction->code != CT_CODE_REDUCE)
            continue;
        uint32_t planes[4];
        memcpy(planes, &program->constants[instruction->slot], sizeof planes);
        out->constant_words[instruction->slot] = (int)(word - out->words);
        for (int plane = 0; plane < ct_dtype_planes(instruction->dtype); plane++)
            *word++ = planes[plane];
    }
    out->word_count = (int)(word - out->words);
}

_Static_assert(CT_WORD_COUNT + 3 * (CT_MAX_AXES + 1) + CT_MAX_ACCESSES * (CT_MAX_AXES + 2) +
                       4 * CT_MAX_CONSTANTS <=
                   CT_MAX_WORDS,
               "every program's words must fit");

void ct_dispatch_plan(const ct_device_info *device, const ct_program *program, bool generated,
                      ct_dispatch *out) {
    planner p;
    p.device = device;
    p.program = program;
    p.out = out;
    for (int i = 0; i < program->size.instructions; i++)
        if (ct_instruction_accesses(&program->instructions[i]))
            p.users[program->instructions[i].slot] = &program->instructions[i];
    memset(&out->variant, 0, sizeof out->variant);
    memset(out->words, 0, CT_WORD_COUNT * sizeof *out->words);
    out->bytes = 0;

    choose_spaces(&p);
    if (generated && out->variant.form == CT_FORM_MAP)
        choose_tiling(&p);
    choose_modes(&p);
    choose_grid(&p, generated);
    if (generated && !device->cpu_kernels && out->variant.form == CT_FORM_MAP)
        choose_order(&p);
    if (!device->cpu_kernels && out->variant.kept_steps)
        stage_short_rows(&p);
    out->variant.wide = needs_64_bits(&p);
    out->variant.in_place = program->in_place;
    out->variant.lane_rank = (uint8_t)p.lanes.rank;
    out->variant.row_rank = (uint8_t)p.rows.rank;
    put_words(&p);
}

/* NOLINTEND(clang-analyzer-core.*) */
