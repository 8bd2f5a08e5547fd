/* Cutting long pending work into pieces that repeat.
 *
 * A cut is a moment in the order of recording. It realizes the values from before that moment which
 * are needed after it. The best moment is the one at which those take the fewest bytes. Cuts fall
 * there, and wherever else the same ops had just been recorded. So a loop is cut at the same point
 * of its body every time, and settles on the kernels of one step, or of a few short steps fused. */
#pragma once

#include "graph/value.h"

typedef enum {
    CT_CUT_DEEP,      /* the value being recorded seems too deep: if it is, there is a cut */
    CT_CUT_TOO_LARGE, /* its program does not fit one kernel: there is a cut */
    CT_CUT_BLOCKED,   /* it needs several kernels: there are cuts only if it ends a loop */
} ct_cut_reason;

/* Groups of retained values, oldest first, each ended by NULL. The caller frees the array. */
typedef struct {
    ct_value **values;
    int count;
} ct_cuts;

/* Cut the work that `root` is a part of, and bring its depths up to date. Never unlocks. */
ct_status ct_cuts_find(ct_value *root, uint64_t assumed, ct_cut_reason reason, ct_cuts *out);

/* Whether a blocked value is worth that search. */
static inline bool ct_value_may_end_loop(const ct_value *value, uint64_t assumed) {
    return value->searched != assumed && value->depth >= 8;
}

/* The depth of a pending value, from those of its operands. */
int ct_value_depth(const ct_value *value);
