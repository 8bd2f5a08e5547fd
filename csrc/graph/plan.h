/* A plan: one kernel's worth of pending work, and the values that it will store. */
#pragma once

#include "graph/inline.h"

enum { CT_MAX_OUTPUTS = 16 };

/* A write into an existing buffer. `values`, and `offsets` for a scatter, have the same axes. */
typedef struct {
    ct_value *values, *offsets;
    ct_placement at; /* in the target, over those axes, unless there are offsets */
} ct_write;

typedef struct {
    ct_inliner inliner;
    int output_count;
    struct {
        ct_value *value;
        int slot; /* of its access, which has no buffer yet */
    } outputs[CT_MAX_OUTPUTS];
} ct_plan;

bool ct_plan_stores(const ct_plan *plan, const ct_value *value);

/* Plans hold no references, and none of this unlocks. */
typedef enum {
    CT_PLAN_READY,
    CT_PLAN_BLOCKED,   /* the inliner's blockers must be realized first */
    CT_PLAN_TOO_LARGE, /* the work beneath must be cut: see cut.h */
    CT_PLAN_IN_PIECES, /* it is a join, to be assembled with `ct_plan_pieces` */
} ct_plan_outcome;

/* Values are realized, for a plan, if they have buffers; or also if their `assumed` is this. */
#define CT_ASSUME_NOTHING UINT64_MAX

/* Plan the pending `value`, with those of `companions` that fit the same kernel. */
ct_plan_outcome ct_plan_value(ct_plan *plan, ct_value *value, ct_value *const *companions,
                              int count, uint64_t assumed);

/* Plan the pending `value`, which is no reduction and no call, to store nothing else. */
ct_plan_outcome ct_plan_prologue(ct_plan *plan, ct_value *value, uint64_t assumed);

/* Let such a plan also store the intermediates that an ordinary one would. */
void ct_plan_add_intermediates(ct_plan *plan);

/* Finish a plan that has one blocker, to run on each of the blocker's elements as it is made. It is
 * stored too, if anything will need it again. False if the plan has another size. */
bool ct_plan_make_epilogue(ct_plan *plan);

/* Plan storing pieces of `join` in their places in `target`: piece `first`, and as many of the next
 * as have its shape and fit. Sets `*count` to how many. */
ct_plan_outcome ct_plan_pieces(ct_plan *plan, ct_value *join, int first, ct_buffer *target,
                               uint64_t assumed, int *count);

/* Plan a write into the realized `target`. */
ct_plan_outcome ct_plan_write(ct_plan *plan, const ct_write *write, const ct_value *target);
