/* A dispatch while it is being worked out: what dispatch.c shares with the files of its steps. */
#pragma once

#include "fusion/dispatch.h"

/* A group of the program's axes, sorted and merged, innermost first. */
typedef struct {
    int rank;
    int64_t size;
    int64_t lengths[CT_MAX_AXES];
    int axes[CT_MAX_AXES]; /* whose strides each takes, or -1 for none */
} ct_space;

/* All pointers are borrowed. */
typedef struct {
    const ct_device_info *device;
    const ct_program *program;
    const ct_instruction *users[CT_MAX_ACCESSES]; /* the instruction that makes each access */
    ct_space lanes, rows;                         /* see kernels/fusion/cursor.cl */
    ct_dispatch *out;
} ct_builder;

/* The stride of the access `slot` along axis `i` of `s`. */
static inline int64_t ct_builder_stride(const ct_builder *d, int slot, const ct_space *s, int i) {
    return s->axes[i] < 0 ? 0 : d->program->accesses[slot].at.strides[s->axes[i]];
}

/* The steps, in the order in which they are taken. */

/* Make a map tiled if it reads transposed operands, and stage as many as local memory holds. */
void ct_builder_choose_tiling(ct_builder *d);

/* Give each access its mode, and choose whether lanes are striped. */
void ct_builder_choose_modes(ct_builder *d);

/* Choose what one work-item takes, and from that the number of groups. */
void ct_builder_choose_grid(ct_builder *d, bool generated);

/* Choose the order of a GPU's warps over a generated map. */
void ct_builder_choose_traversal(ct_builder *d);

/* Stage a store of a GPU's row program, if each work-item has whole rows. */
void ct_builder_stage_short_rows(ct_builder *d);
