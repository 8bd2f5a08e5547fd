/* When a generated kernel computes each instruction, and where it holds the result.
 *
 * Instruction `i` becomes the variable `v<i>`. One that is the same for a whole row is computed
 * once, between two phases, and lives in `row`. Any other is computed in each phase that needs it;
 * it lives in `element` if it is a load or is kept for a later phase, and is a local otherwise. */
#pragma once

#include "fusion/dispatch.h"

typedef struct {
    bool varies;     /* from element to element */
    bool in_struct;  /* `row` or `element` */
    int level;       /* the reductions that must have finished */
    unsigned phases; /* bit `p` if phase `p` computes it */
} ct_lifetime;

typedef struct {
    const ct_program *program;   /* borrowed */
    const ct_dispatch *dispatch; /* borrowed */
    int phase_count;
    int staged_store;                  /* the store that goes through local memory, or 0 */
    int reductions[CT_MAX_REDUCTIONS]; /* the instruction that ends each phase */
    ct_lifetime of[CT_MAX_INSTRUCTIONS];
} ct_schedule;

/* Schedule `program` for a dispatch that was planned for a generated kernel. */
void ct_schedule_make(const ct_program *program, const ct_dispatch *dispatch, ct_schedule *out);

static inline const ct_instruction *ct_schedule_at(const ct_schedule *s, int i) {
    return &s->program->instructions[i];
}

/* The mode of the instruction's access, or 0 if it makes none. */
static inline int ct_schedule_mode(const ct_schedule *s, int i) {
    return ct_dispatch_mode(s->dispatch, ct_schedule_at(s, i));
}
