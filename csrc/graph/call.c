#include "graph/call.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "graph/record.h"
#include "runtime/kernel.h"
#include "runtime/profile.h"

static void copy_array(ct_array *to, const ct_array *from) {
    to->buffer = NULL;
    to->dtype = from->dtype;
    ct_layout_copy(&to->layout, &from->layout);
}

/* Cheaper than assignment, as most of a call is unused. */
static void copy_call(ct_call *to, const ct_call *from) {
    memcpy(to, from, offsetof(ct_call, inputs));
    to->prologue = to->epilogue = NULL;
    for (int i = 0; i < from->input_count; i++)
        copy_array(&to->inputs[i], &from->inputs[i]);
    for (int i = 0; i < from->result_count; i++)
        copy_array(&to->results[i], &from->results[i]);
}

ct_status ct_graph_call(const ct_call *call, ct_value *const *inputs, ct_value **results) {
    ct_pending_call *pending = malloc(sizeof *pending);
    if (!pending)
        return CT_FAIL_HOST_MEMORY();
    pending->references = 1;
    copy_call(&pending->call, call);

    ct_operand operands[CT_MAX_INPUTS];
    for (int i = 0; i < call->input_count; i++) {
        operands[i].value = inputs[i];
        operands[i].dtype = operands[i].cast = call->inputs[i].dtype;
        operands[i].at.offset = 0;
    }

    ct_status status = CT_OK;
    for (int i = 0; i < call->result_count; i++) {
        const ct_array *result = &call->results[i];
        ct_recipe recipe = {CT_VALUE_CALL, i, result->dtype, NULL, operands, call->input_count};
        results[i] = NULL;
        if (status == CT_OK && ct_layout_size(&result->layout))
            status = ct_value_create(call->device, &recipe, NULL, 0, &results[i]);
        pending->results[i] = results[i];
        if (results[i]) {
            results[i]->size = ct_layout_size(&result->layout);
            results[i]->detail->pending = pending;
            pending->references++;
        }
    }
    for (int i = 0; i < call->result_count && status == CT_OK; i++)
        status = results[i] && !results[i]->buffer ? ct_graph_admit(results[i]) : CT_OK;
    for (int i = 0; i < call->result_count && status != CT_OK; i++) {
        ct_value_release(results[i]);
        results[i] = NULL;
    }
    ct_pending_call_release(pending);
    return status;
}

/* A call that is being run. That unlocks, and another thread may run the same call meanwhile. So
 * this is a copy, which holds all that it uses. */
typedef struct {
    ct_call call;
    ct_value *results[CT_MAX_RESULTS];
    ct_buffer *inputs[CT_MAX_INPUTS + 2 * CT_ATTACHMENT_ACCESSES];
    ct_job job;
} running;

static void drop_results(ct_call *call) {
    for (int i = 0; i < call->result_count; i++) {
        ct_buffer_release(call->results[i].buffer);
        call->results[i].buffer = NULL;
    }
}

static ct_status allocate_results(running *r, bool on_host) {
    ct_call *call = &r->call;
    drop_results(call);
    for (int i = 0; i < call->result_count; i++) {
        ct_array *result = &call->results[i];
        if (!r->results[i] && call->primitive->optional_results >> i & 1)
            continue;
        CT_TRY(ct_buffer_allocate(call->device, ct_array_bytes(result), &result->buffer));
        CT_TRY(on_host ? ct_buffer_start_on_host(result->buffer) : CT_OK);
    }
    return CT_OK;
}

static ct_status run_on_host(running *r) {
    const ct_call *call = &r->call;
    while (!ct_residency_is_on_host(&r->job))
        CT_TRY(ct_residency_fetch(&r->job));
    CT_TRY(allocate_results(r, true));
    call->device->stats.host_runs++;
    if (!ct_profile_is_active(call->device))
        return call->primitive->run_on_host(call);

    int64_t start = ct_clock_now(), bytes = 0;
    CT_TRY(call->primitive->run_on_host(call));
    for (int i = 0; i < call->input_count; i++)
        bytes += ct_array_bytes(&call->inputs[i]);
    for (int i = 0; i < call->result_count; i++)
        bytes += call->results[i].buffer ? call->results[i].buffer->size : 0;
    ct_profile_add_host_run(call->device, call->primitive->name, bytes, 0, ct_clock_now() - start);
    return CT_OK;
}

static ct_decision decide(const ct_call *call, ct_job *job) {
    job->host_time = -1;
    if (call->primitive->estimate && call->device->info.uses_host)
        call->primitive->estimate(call, job);
    return ct_residency_decide(call->device, job);
}

bool ct_graph_call_prefers_host(const ct_call *call) { return decide(call, &(ct_job){0}).on_host; }

static ct_status launch_kernels(const void *subject) {
    const ct_call *call = subject;
    return call->primitive->run(call);
}

/* CT_DEFERRED if a kernel is not ready, and the host may stand in. */
static ct_status run_on_device(const ct_call *call, const ct_decision *decision) {
    ct_kernel_fallback_loss = decision->fallback_loss;
    ct_status status = ct_kernel_fit_groups(launch_kernels, call);
    ct_kernel_fallback_loss = 0;
    return status;
}

static ct_status run(running *r) {
    const ct_call *call = &r->call;
    ct_decision decision = decide(call, &r->job);
    ct_status status = CT_DEFERRED;
    if (!decision.on_host) {
        CT_TRY(allocate_results(r, false));
        status = run_on_device(call, &decision);
    }
    bool on_host = status == CT_DEFERRED;
    CT_TRY(on_host ? run_on_host(r) : status);
    for (int i = 0; i < call->input_count; i++)
        ct_residency_charge(&decision, on_host, r->inputs[i]);
    for (int i = 0; i < call->result_count; i++)
        if (call->results[i].buffer)
            ct_residency_charge(&decision, on_host, call->results[i].buffer);
    return CT_OK;
}

static ct_buffer *hold_input(running *r, const ct_value *value) {
    return r->inputs[r->job.input_count++] = ct_buffer_retain(value->buffer);
}

/* Only the input that a prologue stands in for has no buffer. */
static void start(running *r, const ct_value *value) {
    const ct_pending_call *pending = value->detail->pending;
    ct_call *call = &r->call;
    copy_call(call, &pending->call);
    r->job = (ct_job){.inputs = r->inputs, .read_bytes = value->awaited * ct_value_bytes(value)};
    for (int i = 0; i < call->input_count; i++)
        if (value->operands[i].value->buffer)
            call->inputs[i].buffer = hold_input(r, value->operands[i].value);
    for (int i = 0; i < call->result_count; i++)
        r->results[i] = pending->results[i] ? ct_value_retain(pending->results[i]) : NULL;
}

static void finish(running *r, bool has_run) {
    ct_call *call = &r->call;
    for (int i = 0; i < call->result_count; i++) {
        if (has_run && call->results[i].buffer && r->results[i] && !r->results[i]->buffer)
            ct_value_resolve(r->results[i], ct_buffer_retain(call->results[i].buffer));
        ct_value_release(r->results[i]);
    }
    drop_results(call);
    for (int i = 0; i < r->job.input_count; i++)
        ct_buffer_release(r->inputs[i]);
}

ct_status ct_graph_run_call(ct_value *value) {
    running r;
    start(&r, value);
    ct_status status = run(&r);
    finish(&r, status == CT_OK);
    return status;
}

/* ---- With attachments. ---- */

/* An attachment that is being run. It holds the values that it computes. */
typedef struct {
    ct_attached copy;
    ct_value *stored[CT_ATTACHMENT_ACCESSES];
} held;

static ct_attachment *hold(running *r, const ct_attached *attached, held *h) {
    if (!attached)
        return NULL;
    h->copy = *attached;
    for (int slot = 0; slot < CT_ATTACHMENT_ACCESSES; slot++) {
        ct_value *value = attached->accessed[slot];
        h->stored[slot] = value && !value->buffer ? ct_value_retain(value) : NULL;
        if (value && value->buffer)
            h->copy.attachment.accesses[slot].buffer = hold_input(r, value);
    }
    for (int i = 0; i < attached->inlined_count; i++)
        ct_value_retain(attached->inlined[i]);
    return &h->copy.attachment;
}

static void let_go(held *h, bool has_run) {
    for (int slot = 0; slot < CT_ATTACHMENT_ACCESSES; slot++) {
        ct_value *value = h->stored[slot];
        ct_buffer *buffer = value ? h->copy.attachment.accesses[slot].buffer : NULL;
        if (has_run && value && !value->buffer)
            ct_value_resolve(value, buffer);
        else
            ct_buffer_release(buffer);
        ct_value_release(value);
    }
    for (int i = 0; i < h->copy.inlined_count; i++) {
        ct_value *value = h->copy.inlined[i];
        value->computed |= has_run && !ct_value_is_free(value);
        ct_value_release(value);
    }
}

/* `after` is the epilogue's, or NULL. */
static ct_status run_attached(running *r, held *after) {
    ct_call *call = &r->call;
    ct_decision decision = decide(call, &r->job);
    if (decision.on_host)
        return CT_DEFERRED;
    CT_TRY(after ? CT_OK : allocate_results(r, false));
    for (int slot = 0; after && slot < CT_ATTACHMENT_ACCESSES; slot++)
        if (after->stored[slot])
            CT_TRY(ct_buffer_allocate(call->device, ct_value_bytes(after->stored[slot]),
                                      &after->copy.attachment.accesses[slot].buffer));
    CT_TRY(run_on_device(call, &decision));
    for (int i = 0; i < r->job.input_count; i++)
        ct_residency_charge(&decision, false, r->inputs[i]);
    return CT_OK;
}

ct_status ct_graph_run_attached(ct_value *value, const ct_attached *prologue,
                                const ct_attached *epilogue) {
    running r;
    held before, after;
    start(&r, value);
    r.call.prologue = hold(&r, prologue, &before);
    r.call.epilogue = hold(&r, epilogue, &after);
    ct_status status = run_attached(&r, epilogue ? &after : NULL);
    if (prologue)
        let_go(&before, status == CT_OK);
    if (epilogue)
        let_go(&after, status == CT_OK);
    finish(&r, status == CT_OK);
    return status;
}
