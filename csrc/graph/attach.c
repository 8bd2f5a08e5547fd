/* Both attachments are planned as ordinary kernels are, and used if the plan turns out short and
 * elementwise. Otherwise the work gets its own kernel, with the same result. */
#include "graph/attach.h"

#include "base/clock.h"
#include "graph/call.h"

enum {
    /* Too few elements would not repay a compile: one in the background, one that the caller waits
     * for, or one that it waits for although the host could stand in for the separate kernel. */
    FEWEST_ELEMENTS = 1 << 12,
    FEWEST_AWAITED = 1 << 16,
    FEWEST_AWAITED_BESIDE_HOST = 1 << 20,
    UNPACKING_COST = 8, /* in additions */
};

static int64_t largest_size(const ct_value *call) {
    int64_t size = call->size;
    for (int i = 0; i < call->operand_count; i++)
        size = ct_max(size, call->operands[i].value->size);
    return size;
}

ct_offer ct_value_offer(const ct_value *value) {
    const ct_device_info *info = &value->device->info;
    if (value->buffer || value->kind != CT_VALUE_CALL || !info->fuses || info->jit == CT_JIT_NEVER)
        return (ct_offer){0};
    const ct_call *call = &value->detail->pending->call;
    int64_t size = info->jit == CT_JIT_ALWAYS ? INT64_MAX : largest_size(value);
    if (!call->primitive->offer || size < (info->uses_host ? FEWEST_ELEMENTS : FEWEST_AWAITED) ||
        ct_graph_call_prefers_host(call))
        return (ct_offer){0};
    ct_offer offer = call->primitive->offer(call);
    return offer.waits && info->uses_host && size < FEWEST_AWAITED_BESIDE_HOST ? (ct_offer){0}
                                                                               : offer;
}

static bool is_realized(const ct_driver *driver, const ct_value *value) {
    return value->buffer || value->assumed == driver->assumed;
}

/* What a separate kernel loses: a launch, and a round trip of `linked` through memory. On a CPU a
 * primitive's compile holds up the kernels for a second, so there it counts for far less. */
static int64_t loss_without(const ct_value *linked) {
    const ct_device_info *info = &linked->device->info;
    if (!info->uses_host || ct_value_is_huge(linked))
        return 0;
    int64_t bytes = 2 * ct_value_bytes(linked);
    return info->kind == CT_DEVICE_CPU ? (15 * CT_MICROSECOND + bytes / 10) / 50
                                       : 5 * CT_MICROSECOND + bytes / 500;
}

/* `linked` is the input that the plan stores, or the result that it loads. */
static bool attach(const ct_plan *plan, const ct_value *linked, int cost_limit, ct_attached *out) {
    const ct_inliner *inliner = &plan->inliner;
    const ct_program *program = &inliner->program;
    if (inliner->visit_count > CT_ATTACHED_VALUES ||
        program->size.accesses > CT_ATTACHMENT_ACCESSES)
        return false;
    *out = (ct_attached){0};
    for (int i = 0; i < inliner->visit_count; i++) {
        const ct_visit *visit = &inliner->visits[i];
        if (visit->inlined)
            out->inlined[out->inlined_count++] = visit->value;
        else
            out->accessed[program->instructions[visit->instruction].slot] = visit->value;
    }
    bool is_prologue = linked->kind != CT_VALUE_CALL;
    uint64_t links = (uint64_t)is_prologue << plan->outputs[0].slot;
    for (int slot = 0; slot < program->size.accesses; slot++)
        if (out->accessed[slot] == linked) {
            links |= (uint64_t)1 << slot;
            out->accessed[slot] = NULL;
        }
    for (int i = 0; i < plan->output_count && !is_prologue; i++)
        out->accessed[plan->outputs[i].slot] = plan->outputs[i].value;
    if (!ct_attachment_make(program, links, linked->dtype, &out->attachment))
        return false;
    out->attachment.loss = loss_without(linked);
    return out->attachment.cost < cost_limit;
}

static bool may_be_prologue(const ct_value *call, ct_offer offer) {
    const ct_value *input = call->operands[offer.input].value;
    const ct_array *seen = &call->detail->pending->call.inputs[offer.input];
    return offer.prologue_limit && !input->buffer && input->kind < CT_VALUE_REDUCE &&
           input->dtype == seen->dtype && input->size == ct_layout_size(&seen->layout) &&
           !input->wanted;
}

/* A prologue stores nothing. So its work must not be needed again, as far as anyone knows, unless
 * it only unpacks smaller data: that is quicker done again than read back. */
static bool is_worth_attaching(ct_plan *plan, const ct_value *input, const ct_attachment *made) {
    if (made->cost <= UNPACKING_COST && ct_attachment_bytes(made) < ct_value_bytes(input))
        return true;
    ct_plan_add_intermediates(plan);
    return input->reader_count == 1 && !input->computed && plan->output_count == 1;
}

/* The outcome is CT_PLAN_BLOCKED if there is something to do first. */
static __attribute__((noinline)) bool
plan_prologue(ct_driver *driver, ct_value *input, ct_offer offer, ct_attempt *a, ct_attached *out) {
    ct_plan plan;
    a->outcome = ct_plan_prologue(&plan, input, driver->assumed);
    if (a->outcome == CT_PLAN_BLOCKED)
        (void)ct_drive_conclude(driver, &plan, a);
    if (a->outcome != CT_PLAN_READY || !attach(&plan, input, offer.prologue_limit, out))
        return false;
    out->input = offer.input;
    return is_worth_attaching(&plan, input, &out->attachment);
}

static __attribute__((noinline)) bool plan_epilogue(const ct_driver *driver, const ct_value *call,
                                                    ct_offer offer, const ct_readers *readers,
                                                    ct_attached *out) {
    ct_plan plan;
    if (ct_plan_value(&plan, readers->value, readers->companions, readers->count,
                      driver->assumed) != CT_PLAN_BLOCKED ||
        plan.inliner.blocker_count != 1 || plan.inliner.blockers[0] != call)
        return false;
    return ct_plan_make_epilogue(&plan) && attach(&plan, call, offer.epilogue_limit, out);
}

/* Runs the call unless its input needs work first: then it leaves `a` undone. */
static __attribute__((noinline)) ct_status attempt(ct_driver *driver, ct_value *call,
                                                   ct_offer offer, const ct_readers *readers,
                                                   ct_attempt *a) {
    ct_value *input = call->operands[offer.input].value;
    ct_attached prologue, epilogue;
    bool has_prologue = !is_realized(driver, input);
    if (has_prologue && !plan_prologue(driver, input, offer, a, &prologue))
        return CT_OK;
    bool has_epilogue = readers && plan_epilogue(driver, call, offer, readers, &epilogue);
    a->done = true;
    ct_value_retain(call);
    ct_status status = driver->run_call(driver, call, has_prologue ? &prologue : NULL,
                                        has_epilogue ? &epilogue : NULL);
    if (status == CT_DEFERRED)
        status = ct_drive_call(driver, call);
    ct_value_release(call);
    return status;
}

int ct_list_unattachable(const ct_driver *driver, const ct_value *call, ct_offer offer,
                         ct_value **inputs) {
    int count = 0;
    for (int i = 0; i < call->operand_count; i++)
        if (!is_realized(driver, call->operands[i].value) &&
            !(i == offer.input && may_be_prologue(call, offer)))
            inputs[count++] = call->operands[i].value;
    return count;
}

ct_status ct_drive_attached(ct_driver *driver, ct_value *call, ct_offer offer,
                            const ct_readers *readers) {
    ct_attempt a = {.outcome = CT_PLAN_READY};
    CT_TRY(attempt(driver, call, offer, readers, &a));
    if (a.done)
        return CT_OK;
    ct_value *input = call->operands[offer.input].value;
    return a.outcome == CT_PLAN_BLOCKED ? ct_drive_unblock(driver, input, &a)
                                        : ct_drive(driver, &input, 1);
}
