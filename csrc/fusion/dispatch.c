/* Merges a program's axes, has its modes and its grid chosen, and writes the words. */
#include "fusion/dispatch_builder.h"

#include <string.h>

static bool continues(const ct_builder *d, const ct_space *s, int axis) {
    int last = s->rank - 1;
    for (int slot = 0; slot < d->program->size.accesses; slot++)
        if (d->program->accesses[slot].at.strides[axis] !=
            ct_builder_stride(d, slot, s, last) * s->lengths[last])
            return false;
    return true;
}

/* Fill `out`, one of the builder's spaces, from `axes`, which lists the outermost first. */
static void merge(ct_builder *d, const int *axes, int count, ct_space *out) {
    out->rank = 0;
    out->size = 1;
    for (int i = count - 1; i >= 0; i--) {
        int64_t length = d->program->shape[axes[i]];
        out->size *= length;
        if (out->rank && continues(d, out, axes[i])) {
            out->lengths[out->rank - 1] *= length;
        } else {
            out->lengths[out->rank] = length;
            out->axes[out->rank++] = axes[i];
        }
    }
}

/* The program's own order is that of its result, which is the order to walk the outer axes in. */
static void choose_spaces(ct_builder *d) {
    const ct_program *program = d->program;
    int outer[CT_MAX_AXES], count = 0;
    ct_axes inner = ct_program_inner_axes(program);
    for (int axis = 0; axis < program->size.axes; axis++)
        if (!ct_axes_has(inner, axis))
            outer[count++] = axis;
    bool along = program->size.reductions && program->strategy.along;
    merge(d, outer, count, along ? &d->rows : &d->lanes);
    merge(d, program->inner, program->size.inner_axes, along ? &d->lanes : &d->rows);
    if (!d->lanes.rank) {
        d->lanes.rank = 1;
        d->lanes.lengths[0] = 1;
        d->lanes.axes[0] = -1;
    }
    d->out->variant.along = along;
    d->out->variant.form = program->size.reductions ? CT_FORM_ROWS : CT_FORM_MAP;
}

static bool needs_64_bits(const ct_builder *d) {
    /* Dead lanes and steps run somewhat past the end. */
    const int64_t largest = INT32_MAX - (1 << 24);
    const ct_program *program = d->program;
    if (d->lanes.size * d->rows.size >
        (d->out->variant.form == CT_FORM_TILED ? largest / 4 : largest))
        return true;
    for (int slot = 0; slot < program->size.accesses; slot++) {
        const ct_placement *at = &program->accesses[slot].at;
        int64_t lowest = at->offset, highest = at->offset;
        for (int axis = 0; axis < program->size.axes; axis++)
            *(at->strides[axis] < 0 ? &lowest : &highest) +=
                at->strides[axis] * (program->shape[axis] - 1);
        int64_t reach = ct_max(ct_max(highest, -lowest), program->accesses[slot].length);
        if (reach > (d->users[slot]->dtype == CT_COMPLEX128 ? largest / 2 : largest))
            return true;
    }
    return false;
}

/* For every position n, n / length is mul_hi(2 * n, multiplier) >> shift. */
static int64_t *put_axes(int64_t *word, const ct_space *s, bool wide) {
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

static void put_words(const ct_builder *d) {
    const ct_program *program = d->program;
    ct_dispatch *out = d->out;
    int64_t *word = put_axes(out->words + CT_WORD_COUNT, &d->lanes, out->variant.wide);
    word = put_axes(word, &d->rows, out->variant.wide);
    for (int slot = 0; slot < program->size.accesses; slot++) {
        *word++ = program->accesses[slot].length;
        *word++ = program->accesses[slot].at.offset;
        for (int i = 0; i < d->lanes.rank; i++)
            *word++ = ct_builder_stride(d, slot, &d->lanes, i);
        for (int i = 0; i < d->rows.rank; i++)
            *word++ = ct_builder_stride(d, slot, &d->rows, i);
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

_Static_assert(CT_WORD_COUNT + 3 * (CT_MAX_AXES + 1) + CT_MAX_ACCESSES * (CT_MAX_AXES + 3) +
                       4 * CT_MAX_CONSTANTS <=
                   CT_MAX_WORDS,
               "every program's words must fit");

void ct_dispatch_plan(const ct_device_info *device, const ct_program *program, bool generated,
                      ct_dispatch *out) {
    ct_builder d;
    d.device = device;
    d.program = program;
    d.out = out;
    for (int i = 0; i < program->size.instructions; i++)
        if (ct_instruction_accesses(&program->instructions[i]))
            d.users[program->instructions[i].slot] = &program->instructions[i];
    memset(&out->variant, 0, sizeof out->variant);
    memset(out->words, 0, CT_WORD_COUNT * sizeof *out->words);
    out->bytes = 0;

    choose_spaces(&d);
    if (generated && out->variant.form == CT_FORM_MAP)
        ct_builder_choose_tiling(&d);
    ct_builder_choose_modes(&d);
    ct_builder_choose_grid(&d, generated);
    if (generated && !device->cpu_kernels && out->variant.form == CT_FORM_MAP)
        ct_builder_choose_traversal(&d);
    if (!device->cpu_kernels && out->variant.kept_steps)
        ct_builder_stage_short_rows(&d);
    out->variant.wide = needs_64_bits(&d);
    out->variant.in_place = program->in_place;
    out->variant.lane_rank = (uint8_t)d.lanes.rank;
    out->variant.row_rank = (uint8_t)d.rows.rank;
    put_words(&d);
}
