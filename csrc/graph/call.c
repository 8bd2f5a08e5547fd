#include "graph/call.h"

#include <stdlib.h>
#include <string.h>

#include "graph/record.h"

static void copy_array(ct_array *to, const ct_array *from) {
    to->buffer = NULL;
    to->dtype = from->dtype;
    ct_layout_copy(&to->layout, &from->layout);
}

/* Cheaper than assignment, as most of a call is unused. */
static void copy_call(ct_call *to, const ct_call *from) {
    memcpy(to, from, offsetof(ct_call, inputs));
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

ct_status ct_graph_run_call(ct_value *value) {
    /* Running unlocks, and another thread may run the same call meanwhile. So this works on a copy,
     * and holds all that it uses. */
    const ct_pending_call *pending = value->detail->pending;
    ct_value *results[CT_MAX_RESULTS];
    ct_call call;
    copy_call(&call, &pending->call);
    for (int i = 0; i < call.input_count; i++)
        call.inputs[i].buffer = ct_buffer_retain(value->operands[i].value->buffer);

    ct_status status = CT_OK;
    for (int i = 0; i < call.result_count; i++) {
        results[i] = pending->results[i] ? ct_value_retain(pending->results[i]) : NULL;
        if (status == CT_OK && (results[i] || !(call.primitive->optional_results >> i & 1)))
            status = ct_buffer_allocate(call.device, ct_array_bytes(&call.results[i]),
                                        &call.results[i].buffer);
    }
    if (status == CT_OK)
        status = call.primitive->run(&call);

    for (int i = 0; i < call.input_count; i++)
        ct_buffer_release(call.inputs[i].buffer);
    for (int i = 0; i < call.result_count; i++) {
        if (status == CT_OK && results[i] && !results[i]->buffer)
            ct_value_resolve(results[i], call.results[i].buffer);
        else
            ct_buffer_release(call.results[i].buffer);
        ct_value_release(results[i]);
    }
    return status;
}
