/* A plan is large, so the functions that hold one are kept apart from those that recurse. */
#include "graph/drive.h"

#include <stdlib.h>
#include <string.h>

#include "graph/attach.h"
#include "graph/direct.h"
#include "graph/pressure.h"

#define NOINLINE __attribute__((noinline))

static bool is_real(const ct_driver *driver) { return driver->assumed == CT_ASSUME_NOTHING; }

static bool is_realized(const ct_driver *driver, const ct_value *value) {
    return value->buffer || value->assumed == driver->assumed;
}

ct_status ct_drive_conclude(ct_driver *driver, ct_plan *plan, ct_attempt *a) {
    a->done = false;
    a->reduces = a->outcome == CT_PLAN_BLOCKED && plan->inliner.program.size.reductions;
    a->blocker_count = a->outcome == CT_PLAN_BLOCKED ? plan->inliner.blocker_count : 0;
    memcpy(a->blockers, plan->inliner.blockers, a->blocker_count * sizeof(ct_value *));
    return a->outcome == CT_PLAN_READY ? driver->run_plan(driver, plan, &a->done) : CT_OK;
}

static NOINLINE ct_status attempt_value(ct_driver *driver, ct_value *value,
                                        ct_value *const *companions, int count, ct_attempt *a) {
    ct_plan plan;
    a->outcome = ct_plan_value(&plan, value, companions, count, driver->assumed);
    return ct_drive_conclude(driver, &plan, a);
}

/* Moves `*next` past the pieces that are done. */
static NOINLINE ct_status attempt_pieces(ct_driver *driver, ct_value *join, ct_buffer *target,
                                         int *next, ct_attempt *a) {
    ct_plan plan;
    int count = 0;
    a->outcome = ct_plan_pieces(&plan, join, *next, target, driver->assumed, &count);
    CT_TRY(ct_drive_conclude(driver, &plan, a));
    *next += a->done ? count : 0;
    return CT_OK;
}

static ct_status assemble(ct_driver *driver, ct_value *join) {
    ct_buffer *target = NULL;
    CT_TRY(is_real(driver) ? ct_buffer_allocate(join->device, ct_value_bytes(join), &target)
                           : CT_OK);
    ct_status status = CT_OK;
    for (int next = 0; status == CT_OK && next < join->operand_count;) {
        ct_attempt a;
        status = attempt_pieces(driver, join, target, &next, &a);
        if (status == CT_OK)
            status = ct_drive_unblock(driver, join, &a);
    }
    /* Meanwhile another thread may have realized it, which leaves it with no operands. */
    if (status != CT_OK || join->buffer)
        ct_buffer_release(target);
    else if (target)
        ct_value_resolve(join, target);
    else
        join->assumed = driver->assumed;
    return status;
}

/* Realize each group in turn, and free them all. */
static ct_status drive_groups(ct_driver *driver, const ct_cuts *cuts) {
    ct_status status = CT_OK;
    for (int first = 0, end = 0; first < cuts->count; first = ++end) {
        while (cuts->values[end])
            end++;
        if (status == CT_OK)
            status = ct_drive(driver, cuts->values + first, end - first);
        for (int i = first; i < end; i++)
            ct_value_release(cuts->values[i]);
    }
    free(cuts->values);
    return status;
}

ct_status ct_drive_cuts(ct_driver *driver, ct_value *value, ct_cut_reason reason) {
    ct_cuts cuts;
    CT_TRY(ct_cuts_find(value, driver->assumed, reason, &cuts));
    return drive_groups(driver, &cuts);
}

/* Taking blockers from the top down would give each step of a loop other kernels. So if a blocked
 * `value` ends a loop, this realizes its steps. */
static ct_status drive_steps(ct_driver *driver, ct_value *value, bool *found) {
    ct_cuts cuts = {0};
    if (ct_value_may_end_loop(value, driver->assumed))
        CT_TRY(ct_cuts_find(value, driver->assumed, CT_CUT_BLOCKED, &cuts));
    *found = cuts.count;
    return drive_groups(driver, &cuts);
}

static ct_status drive_blockers(ct_driver *driver, ct_value *value, const ct_attempt *a) {
    bool found = false;
    CT_TRY(drive_steps(driver, value, &found));
    return found ? CT_OK : ct_drive(driver, a->blockers, a->blocker_count);
}

ct_status ct_drive_unblock(ct_driver *driver, ct_value *value, const ct_attempt *a) {
    switch (a->outcome) {
    case CT_PLAN_BLOCKED: return drive_blockers(driver, value, a);
    case CT_PLAN_TOO_LARGE: return ct_drive_cuts(driver, value, CT_CUT_TOO_LARGE);
    case CT_PLAN_IN_PIECES: return assemble(driver, value);
    default: return CT_OK;
    }
}

/* A call's operands are realized together, so that they may share a kernel. */
ct_status ct_drive_call(ct_driver *driver, ct_value *value) {
    ct_value *operands[CT_MAX_INPUTS];
    for (int i = 0; i < value->operand_count; i++)
        operands[i] = value->operands[i].value;
    CT_TRY(ct_drive(driver, operands, value->operand_count));
    return is_realized(driver, value) ? CT_OK : driver->run_call(driver, value, NULL, NULL);
}

static ct_status advance_call(ct_driver *driver, ct_value *call) {
    ct_value *inputs[CT_MAX_INPUTS];
    ct_offer offer = {0};
    if (ct_list_unattachable(driver, call, offer, inputs))
        offer = ct_value_offer(call);
    if (!offer.prologue_limit)
        return ct_drive_call(driver, call);
    int count = ct_list_unattachable(driver, call, offer, inputs);
    return count ? ct_drive(driver, inputs, count) : ct_drive_attached(driver, call, offer, NULL);
}

/* Take the latest call that `value` could be the epilogue of out of its blockers. NULL if none. */
static ct_value *take_attachable(const ct_value *value, ct_attempt *a, ct_offer *offer) {
    ct_value **latest = NULL;
    for (ct_value **blocker = a->blockers; blocker < a->blockers + a->blocker_count; blocker++) {
        if (a->reduces || (*blocker)->size != value->size ||
            (latest && (*blocker)->serial < (*latest)->serial))
            continue;
        ct_offer own = ct_value_offer(*blocker);
        if (own.epilogue_limit) {
            latest = blocker;
            *offer = own;
        }
    }
    if (!latest)
        return NULL;
    ct_value *call = *latest;
    *latest = a->blockers[--a->blocker_count];
    return call;
}

/* The call's inputs come before the other blockers. In a residual network those are earlier calls,
 * which on the way to the inputs get epilogues of their own. */
static ct_status advance_to_epilogue(ct_driver *driver, ct_value *call, ct_offer offer,
                                     const ct_readers *readers, const ct_attempt *a) {
    ct_value *inputs[CT_MAX_INPUTS];
    bool found = false;
    CT_TRY(drive_steps(driver, readers->value, &found));
    if (found)
        return CT_OK;
    int count = ct_list_unattachable(driver, call, offer, inputs);
    if (count)
        return ct_drive(driver, inputs, count);
    return a->blocker_count ? ct_drive(driver, a->blockers, a->blocker_count)
                            : ct_drive_attached(driver, call, offer, readers);
}

static ct_status advance(ct_driver *driver, ct_value *value, ct_value *const *companions,
                         int count) {
    if (value->kind == CT_VALUE_CALL)
        return advance_call(driver, value);
    if (is_real(driver) && !count && ct_graph_try_directly(value))
        return CT_OK;
    ct_attempt a;
    ct_offer offer;
    CT_TRY(attempt_value(driver, value, companions, count, &a));
    ct_value *call = take_attachable(value, &a, &offer);
    return call ? advance_to_epilogue(driver, call, offer, &(ct_readers){value, companions, count},
                                      &a)
                : ct_drive_unblock(driver, value, &a);
}

static ct_status force(ct_driver *driver, ct_value *value, ct_value *const *companions, int count) {
    for (bool relieved = false; !is_realized(driver, value);) {
        ct_status status = advance(driver, value, companions, count);
        if (status == CT_ERR_OUT_OF_MEMORY && !relieved) {
            relieved = true;
            status = ct_pressure_relieve(value->device, true);
        }
        CT_TRY(status);
    }
    if (!is_real(driver))
        return CT_OK;
    CT_TRY(ct_pressure_check(value->device));
    return ct_device_throttle(value->device);
}

/* Readers come before what they read, which they may then store on the way. */
static int compare_serials(const void *a, const void *b) {
    uint64_t first = (*(ct_value *const *)a)->serial, second = (*(ct_value *const *)b)->serial;
    return (first < second) - (first > second);
}

ct_status ct_drive(ct_driver *driver, ct_value *const *values, int count) {
    ct_value *few[CT_MAX_BLOCKERS];
    ct_value **pending =
        count <= CT_MAX_BLOCKERS ? few : malloc((size_t)count * sizeof(ct_value *));
    if (!pending)
        return CT_FAIL_HOST_MEMORY();
    int total = 0;
    for (int i = 0; i < count; i++)
        if (!is_realized(driver, values[i])) {
            pending[total++] = ct_value_retain(values[i]);
            values[i]->wanted++;
        }
    if (total > 1)
        qsort(pending, (size_t)total, sizeof(ct_value *), compare_serials);

    ct_status status = CT_OK;
    for (int i = 0; i < total; i++) {
        if (status == CT_OK)
            status = force(driver, pending[i], pending + i + 1, total - i - 1);
        pending[i]->wanted--;
        ct_value_release(pending[i]);
    }
    if (pending != few)
        free(pending);
    return status;
}
