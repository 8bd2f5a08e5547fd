/* Both attachments are planned as ordinary kernels are, and used if the plan turns out short and
 * elementwise. Otherwise the work gets its own kernel, with the same result. */
#include "graph/attach.h"

#include "graph/call.h"

/* The caller waits for each compile of a primitive, which too few elements would not repay. It
 * takes more where the host can stand in for the separate kernel while that compiles. */
enum { FEWEST_ELEMENTS = 1 << 16, FEWEST_BESIDE_HOST = 1 << 20 };

bool ct_call_takes_attachments(const ct_value *value) {
    const ct_device_info *info = &value->device->info;
    return !value->buffer && value->kind == CT_VALUE_CALL &&
           value->detail->pending->call.primitive->takes_attachments && info->fuses &&
           (info->jit == CT_JIT_ALWAYS ||
            (info->jit == CT_JIT_AUTO &&
             value->size >= (info->uses_host ? FEWEST_BESIDE_HOST : FEWEST_ELEMENTS)));
}

static bool is_realized(const ct_driver *driver, const ct_value *value) {
    return value->buffer || value->assumed == driver->assumed;
}

/* `linked` is the input that the plan stores, or the result that it loads. */
static bool attach(const ct_plan *plan, const ct_value *linked, ct_attached *out) {
    const ct_inliner *inliner = &plan->inliner;
    const ct_program *program = &inliner->program;
    *out = (ct_attached){0};
    if (inliner->visit_count > CT_ATTACHED_VALUES ||
        program->size.accesses > CT_ATTACHMENT_ACCESSES)
        return false;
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
    return ct_attachment_make(program, links, linked->dtype, &out->attachment);
}

/* A prologue stores nothing. So the input must not be needed again, as far as anyone knows. */
static bool may_be_prologue(const ct_value *input, const ct_array *seen) {
    return input->kind < CT_VALUE_REDUCE && input->dtype == seen->dtype &&
           input->size == ct_layout_size(&seen->layout) && input->reader_count == 1 &&
           !input->wanted && !input->computed;
}

/* The outcome stays CT_PLAN_READY if there is nothing to do first. */
static __attribute__((noinline)) bool plan_prologue(ct_driver *driver, ct_value *input,
                                                    ct_attempt *a, ct_attached *out) {
    ct_plan plan;
    a->outcome = ct_plan_value(&plan, input, NULL, 0, driver->assumed);
    if (a->outcome == CT_PLAN_READY)
        return plan.output_count == 1 && attach(&plan, input, out);
    (void)ct_drive_conclude(driver, &plan, a);
    return false;
}

static __attribute__((noinline)) bool plan_epilogue(const ct_driver *driver, const ct_value *call,
                                                    const ct_readers *readers, ct_attached *out) {
    ct_plan plan;
    if (ct_plan_value(&plan, readers->value, readers->companions, readers->count,
                      driver->assumed) != CT_PLAN_BLOCKED ||
        plan.inliner.blocker_count != 1 || plan.inliner.blockers[0] != call)
        return false;
    return ct_plan_make_epilogue(&plan) && attach(&plan, call, out);
}

/* Runs the call unless its input needs work first: then it leaves `a` undone. */
static __attribute__((noinline)) ct_status attempt(ct_driver *driver, ct_value *call,
                                                   const ct_readers *readers, ct_attempt *a) {
    ct_value *input = call->operands[0].value;
    ct_attached prologue, epilogue;
    bool has_prologue = !is_realized(driver, input);
    if (has_prologue && !(may_be_prologue(input, call->detail->pending->call.inputs) &&
                          plan_prologue(driver, input, a, &prologue)))
        return CT_OK;
    bool has_epilogue = readers && plan_epilogue(driver, call, readers, &epilogue);
    a->done = true;
    return driver->run_call(driver, call, has_prologue ? &prologue : NULL,
                            has_epilogue ? &epilogue : NULL);
}

ct_status ct_drive_attached(ct_driver *driver, ct_value *call, const ct_readers *readers) {
    ct_attempt a = {.outcome = CT_PLAN_READY};
    CT_TRY(attempt(driver, call, readers, &a));
    if (a.done)
        return CT_OK;
    ct_value *input = call->operands[0].value;
    return a.outcome == CT_PLAN_BLOCKED ? ct_drive_unblock(driver, input, &a)
                                        : ct_drive(driver, &input, 1);
}

/* ---- Running. That unlocks, so it holds all that it uses. ---- */

typedef struct {
    ct_attachment attachment;
    ct_value *stored[CT_ATTACHMENT_ACCESSES];
} running;

/* The caller ends with `finish`, also after a failure. */
static ct_status start(const ct_attached *attached, running *r) {
    r->attachment = attached->attachment;
    for (int slot = 0; slot < CT_ATTACHMENT_ACCESSES; slot++) {
        ct_value *value = attached->accessed[slot];
        ct_buffer **buffer = &r->attachment.accesses[slot].buffer;
        if (value && value->buffer) {
            *buffer = ct_buffer_retain(value->buffer);
        } else if (value) {
            CT_TRY(ct_buffer_allocate(value->device, ct_value_bytes(value), buffer));
            r->stored[slot] = ct_value_retain(value);
        }
    }
    for (int i = 0; i < attached->inlined_count; i++)
        attached->inlined[i]->computed = !ct_value_is_free(attached->inlined[i]);
    return CT_OK;
}

static void finish(running *r, bool has_run) {
    for (int slot = 0; slot < CT_ATTACHMENT_ACCESSES; slot++) {
        ct_buffer *buffer = r->attachment.accesses[slot].buffer;
        if (has_run && r->stored[slot] && !r->stored[slot]->buffer)
            ct_value_resolve(r->stored[slot], buffer);
        else
            ct_buffer_release(buffer);
        ct_value_release(r->stored[slot]);
    }
}

ct_status ct_graph_run_attached(ct_value *value, const ct_attached *prologue,
                                const ct_attached *epilogue) {
    ct_call call = value->detail->pending->call;
    running before = {0}, after = {0};
    call.prologue = prologue ? &before.attachment : NULL;
    call.epilogue = epilogue ? &after.attachment : NULL;
    ct_value_retain(value);

    ct_status status = prologue ? start(prologue, &before) : CT_OK;
    if (!prologue)
        call.inputs->buffer = ct_buffer_retain(value->operands[0].value->buffer);
    if (status == CT_OK)
        status = epilogue ? start(epilogue, &after)
                          : ct_buffer_allocate(call.device, ct_value_bytes(value),
                                               &call.results->buffer);
    if (status == CT_OK)
        status = ct_graph_launch_call(&call);

    if (status == CT_OK && !epilogue && !value->buffer)
        ct_value_resolve(value, ct_buffer_retain(call.results->buffer));
    finish(&before, status == CT_OK);
    finish(&after, status == CT_OK);
    ct_buffer_release(call.inputs->buffer);
    ct_buffer_release(call.results->buffer);
    ct_value_release(value);
    return status;
}
