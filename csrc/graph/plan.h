/* A plan: one kernel's worth of pending work, and the values that it will store. */
#pragma once

#include "graph/inline.h"

enum { CT_MAX_OUTPUTS = 8 };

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

/* Values are realized, for a plan, if they have buffers; or also if their `assumed` is this. */
#define CT_ASSUME_NOTHING UINT64_MAX

/* Plan the pending `value`, with those of `companions` that fit the same kernel. Returns NULL, or
 * else a borrowed value that must be realized first. Plans hold no references. */
ct_value *ct_plan_value(ct_plan *plan, ct_value *value, ct_value *const *companions, int count,
                        uint64_t assumed);

/* Likewise, plan a write into the realized `target`. */
ct_value *ct_plan_write(ct_plan *plan, const ct_write *write, const ct_value *target);

/* The pending operand with the most work beneath it; NULL if all are realized or free. */
ct_value *ct_graph_heaviest_operand(const ct_value *value);
