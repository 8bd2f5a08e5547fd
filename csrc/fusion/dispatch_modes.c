/* How each access of a dispatch reaches memory. A mode is a promise about every vector of the
 * access, on which kernels/fusion/memory_sized.cl relies without looking. */
#include "fusion/dispatch_builder.h"

static bool is_transposed(const ct_builder *d, int slot, int axis) {
    return d->users[slot]->code == CT_CODE_LOAD && !ct_instruction_is_clamped(d->users[slot]) &&
           ct_dtype_size(d->users[slot]->dtype) <= 8 &&
           ct_builder_stride(d, slot, &d->lanes, axis) == 1 &&
           ct_abs(ct_builder_stride(d, slot, &d->lanes, 0)) >= 16;
}

/* The axis along which some operand is contiguous is brought next to the innermost. */
void ct_builder_choose_tiling(ct_builder *d) {
    ct_space *s = &d->lanes;
    ct_tile tile = ct_dispatch_tile(d->device);
    int64_t room = ct_min(d->device->local_bytes, 1 << 17);
    int chosen = 0;
    if (s->lengths[0] < 16 || (!d->device->cpu_kernels && ct_kernel_group(d->device) < 256))
        return;
    for (int slot = 0; slot < d->program->size.accesses; slot++)
        for (int axis = 1; axis < s->rank; axis++) {
            int64_t bytes =
                (int64_t)tile.height * tile.pitch * ct_dtype_size(d->users[slot]->dtype);
            if ((!chosen || axis == chosen) && s->lengths[axis] >= 16 && bytes <= room &&
                is_transposed(d, slot, axis)) {
                chosen = axis;
                room -= bytes;
                d->out->variant.modes[slot] = CT_MODE_STAGED;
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
    d->out->variant.form = CT_FORM_TILED;
}

static bool moves_in(const ct_builder *d, int slot, const ct_space *s) {
    for (int i = 0; i < s->rank; i++)
        if (ct_builder_stride(d, slot, s, i))
            return true;
    return false;
}

static bool strides_divide(const ct_builder *d, int slot, const ct_space *s, int from, int lanes) {
    for (int i = from; i < s->rank; i++)
        if (ct_builder_stride(d, slot, s, i) & (lanes - 1))
            return false;
    return true;
}

static int classify(const ct_builder *d, int slot) {
    const ct_variant *variant = &d->out->variant;
    const ct_access *access = &d->program->accesses[slot];
    const ct_space *s = &d->lanes;
    bool across = variant->form == CT_FORM_ROWS && !variant->along;
    int mode = moves_in(d, slot, across ? &d->rows : s) ? CT_MODE_VARIES : 0;
    if (!moves_in(d, slot, s))
        return mode | CT_MODE_UNIFORM;
    if (ct_builder_stride(d, slot, s, 0) != 1)
        return mode | (ct_builder_stride(d, slot, s, 0) ? 0 : CT_MODE_SPLAT);

    bool dense = true;
    for (int i = 1; i < s->rank; i++)
        dense &= ct_builder_stride(d, slot, s, i) ==
                 ct_builder_stride(d, slot, s, i - 1) * s->lengths[i - 1];
    int lanes = ct_kernel_lanes(d->device);
    bool whole_vectors = s->lengths[0] % lanes == 0;
    bool aligned = dense && variant->form != CT_FORM_TILED;
    aligned |= whole_vectors && strides_divide(d, slot, s, 1, lanes);
    aligned &= access->at.offset % lanes == 0 && strides_divide(d, slot, &d->rows, 0, lanes);
    aligned &= !(access->buffer && access->buffer->foreign);
    if (across && d->program->strategy.splits > 1 && ct_instruction_writes(d->users[slot]))
        aligned &= s->size % lanes == 0; /* each set of partial results follows the last */
    return mode | CT_MODE_UNIT | (dense ? CT_MODE_DENSE : 0) | (aligned ? CT_MODE_ALIGNED : 0);
}

void ct_builder_choose_modes(ct_builder *d) {
    ct_variant *variant = &d->out->variant;
    int64_t aligned_bytes = 0, other_bytes = 0;
    for (int slot = 0; slot < d->program->size.accesses; slot++) {
        int mode = variant->modes[slot] | classify(d, slot);
        int64_t bytes = ct_program_traffic(d->program, d->users[slot]);
        d->out->bytes += bytes;
        if (mode & CT_MODE_ALIGNED)
            aligned_bytes += bytes;
        else if (!(mode & (CT_MODE_UNIFORM | CT_MODE_SPLAT | CT_MODE_STAGED)) &&
                 d->users[slot]->code != CT_CODE_GATHER)
            other_bytes += bytes;
        if (d->device->cpu_kernels && mode & CT_MODE_ALIGNED && bytes >= 1 << 24 &&
            ct_instruction_writes(d->users[slot]) && !d->program->in_place)
            mode |= CT_MODE_STREAMED;
        variant->modes[slot] = (uint8_t)mode;
    }
    for (int slot = 0; slot < d->program->size.accesses; slot++)
        other_bytes += d->users[slot]->code == CT_CODE_SCATTER ? aligned_bytes : 0;

    /* Along a reduction the choice is part of the order of summing, and so was made already. */
    if (!d->device->cpu_kernels)
        variant->striped =
            variant->along ? d->program->strategy.striped : 4 * other_bytes > aligned_bytes;
    for (int slot = 0; variant->striped && slot < d->program->size.accesses; slot++)
        variant->modes[slot] &= (uint8_t)~CT_MODE_ALIGNED;
    variant->in_one_line =
        !variant->striped && (d->lanes.rank == 1 || variant->form == CT_FORM_TILED ||
                              d->lanes.lengths[0] % ct_kernel_lanes(d->device) == 0);
}

/* A work-item that has whole short rows would store them a piece of each sector at a time. So one
 * such store goes through local memory, and leaves it in order. A driver may keep a few bytes of
 * that memory for itself. */
void ct_builder_stage_short_rows(ct_builder *d) {
    ct_variant *variant = &d->out->variant;
    if (variant->along || variant->team_shift || !variant->striped || d->lanes.rank > 1 ||
        d->rows.rank != 1)
        return;
    int64_t elements =
        (int64_t)ct_kernel_group(d->device) * ct_kernel_lanes(d->device) * variant->kept_steps;
    for (int slot = 0; slot < d->program->size.accesses; slot++) {
        int planes = ct_dtype_planes(d->users[slot]->dtype);
        if (d->users[slot]->code == CT_CODE_STORE && ct_builder_stride(d, slot, &d->rows, 0) == 1 &&
            ct_builder_stride(d, slot, &d->lanes, 0) == variant->kept_steps && planes <= 2 &&
            4 * elements * planes < d->device->local_bytes) {
            variant->modes[slot] |= CT_MODE_STAGED;
            return;
        }
    }
}
