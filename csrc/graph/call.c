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
    ct_buffer *inputs[CT_MAX_INPUTS];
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

ct_status ct_graph_launch_call(const ct_call *call) {
    return ct_kernel_fit_groups(launch_kernels, call);
}

static ct_status run(running *r) {
    const ct_call *call = &r->call;
    ct_decision decision = decide(call, &r->job);
    ct_status status = CT_DEFERRED;
    if (!decision.on_host) {
        CT_TRY(allocate_results(r, false));
        ct_kernel_fallback_loss = decision.fallback_loss;
        status = ct_graph_launch_call(call);
        ct_kernel_fallback_loss = 0;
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

ct_status ct_graph_run_call(ct_value *value) {
    const ct_pending_call *pending = value->detail->pending;
    running r;
    ct_call *call = &r.call;
    copy_call(call, &pending->call);
    r.job = (ct_job){.inputs = r.inputs, .input_count = call->input_count};
    r.job.read_bytes = value->awaited ? ct_value_bytes(value) : 0;
    for (int i = 0; i < call->input_count; i++)
        call->inputs[i].buffer = r.inputs[i] = ct_buffer_retain(value->operands[i].value->buffer);
    for (int i = 0; i < call->result_count; i++)
        r.results[i] = pending->results[i] ? ct_value_retain(pending->results[i]) : NULL;

    ct_status status = run(&r);
    for (int i = 0; i < call->result_count; i++) {
        if (status == CT_OK && r.results[i] && !r.results[i]->buffer)
            ct_value_resolve(r.results[i], ct_buffer_retain(call->results[i].buffer));
        ct_value_release(r.results[i]);
    }
    drop_results(call);
    for (int i = 0; i < call->input_count; i++)
        ct_buffer_release(r.inputs[i]);
    return status;
}
