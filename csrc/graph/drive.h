/* The order in which pending work is taken, kernel by kernel. Realizing and `explain` both follow
 * it: one runs each kernel, and the other describes it and assumes that it has run. All of it
 * unlocks. */
#pragma once

#include "graph/cut.h"
#include "graph/plan.h"

typedef struct ct_attached ct_attached;
typedef struct ct_driver ct_driver;
struct ct_driver {
    /* The mark of what counts as realized; CT_ASSUME_NOTHING if work really runs. */
    uint64_t assumed;
    /* Each of these may leave its work undone, if it had to unlock first. */
    ct_status (*run_plan)(ct_driver *driver, ct_plan *plan, bool *done);
    /* The call's operands are realized, but for that of a prologue. With an attachment it may give
     * CT_DEFERRED: see attach.h. */
    ct_status (*run_call)(ct_driver *driver, ct_value *value, const ct_attached *prologue,
                          const ct_attached *epilogue);
};

/* Realize these values, fusing across them. */
ct_status ct_drive(ct_driver *driver, ct_value *const *values, int count);

/* Realize the operands of the pending result of a call, and run it with nothing attached. */
ct_status ct_drive_call(ct_driver *driver, ct_value *value);

/* What came of trying to plan one kernel. */
typedef struct {
    ct_plan_outcome outcome;
    bool done;
    bool reduces; /* set only if it is blocked */
    int blocker_count;
    ct_value *blockers[CT_MAX_BLOCKERS];
} ct_attempt;

/* Given the outcome, run the plan if it is ready, and fill in the rest. */
ct_status ct_drive_conclude(ct_driver *driver, ct_plan *plan, ct_attempt *a);

/* Do what an attempt at `value` has shown to be needed first, if anything. */
ct_status ct_drive_unblock(ct_driver *driver, ct_value *value, const ct_attempt *a);

/* Realize the older part of the work that `value` belongs to: see cut.h. */
ct_status ct_drive_cuts(ct_driver *driver, ct_value *value, ct_cut_reason reason);
