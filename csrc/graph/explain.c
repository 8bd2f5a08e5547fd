#include "graph/explain.h"

#include <inttypes.h>

#include "fusion/fused.h"
#include "fusion/generator.h"
#include "graph/call.h"
#include "graph/realize.h"

typedef struct {
    ct_text *text;
    bool with_source;
    uint64_t assumed; /* the mark of what the kernels so far would have stored */
    int kernels;
    int64_t bytes;
} explainer;

static void write_value(explainer *e, const ct_value *value, ct_dtype dtype, int64_t bytes) {
    ct_text_printf(e->text, " %s%s%s, %" PRId64 " bytes", value->label ? value->label : "",
                   value->label ? ": " : "", ct_dtype_name(dtype), bytes);
    if (value->origin)
        ct_text_printf(e->text, ", from NumPy's %s on the host", value->origin);
    ct_text_append(e->text, "\n");
    e->bytes += bytes;
}

static void write_output(explainer *e, ct_value *value) {
    ct_text_append(e->text, "  writes");
    write_value(e, value, value->dtype, ct_value_bytes(value));
    value->assumed = e->assumed;
}

static void write_accesses(explainer *e, const ct_plan *plan) {
    const ct_inliner *inliner = &plan->inliner;
    const ct_program *program = &inliner->program;
    for (int i = 0; i < inliner->visit_count; i++) {
        const ct_visit *visit = &inliner->visits[i];
        bool gathers = visit->inlined && visit->value->kind == CT_VALUE_GATHER;
        if (visit->inlined && !gathers)
            continue;
        ct_text_append(e->text, "  reads ");
        write_value(e, gathers ? visit->value->operands[1].value : visit->value, visit->dtype,
                    ct_program_traffic(program, &program->instructions[visit->instruction]));
    }
    for (int i = 0; i < plan->output_count; i++)
        write_output(e, plan->outputs[i].value);
}

static __attribute__((noinline)) ct_value *write_kernel(explainer *e, ct_value *value,
                                                        ct_value *const *companions, int count) {
    ct_plan plan;
    ct_value *blocker = ct_plan_value(&plan, value, companions, count, e->assumed);
    if (blocker)
        return blocker;
    const ct_program *program = &plan.inliner.program;
    ct_dispatch dispatch;
    ct_layout space;
    static const char *const tiers[] = {[CT_TIER_HOST] = "on the host",
                                        [CT_TIER_INTERPRETER] = "interpreted",
                                        [CT_TIER_GENERATED] = "generated"};
    ct_tier tier = ct_fused_predict(value->device, program);
    ct_program_layout(program, &program->accesses[0].at, &space);
    ct_text_printf(e->text, "kernel %d, %s over %s, ", ++e->kernels, tiers[tier],
                   ct_shape_text(&space).text);
    ct_fused_describe(value->device, program, tier, e->text);
    ct_text_append(e->text, "\n");
    write_accesses(e, &plan);
    if (e->with_source) {
        ct_dispatch_plan(&value->device->info, program, true, &dispatch);
        ct_generator_write(&value->device->info, program, &dispatch, e->text);
    }
    return NULL;
}

/* The bytes of an array, counting an element that it repeats once. */
static int64_t distinct_bytes(const ct_array *array) {
    int64_t bytes = ct_dtype_size(array->dtype);
    for (int i = 0; i < array->layout.ndim; i++)
        bytes *= array->layout.strides[i] ? array->layout.shape[i] : 1;
    return bytes;
}

static void explain_all(explainer *e, ct_value **values, int count);

static void write_call(explainer *e, ct_value *value) {
    ct_pending_call *pending = value->detail->pending;
    const ct_call *call = &pending->call;
    ct_value *operands[CT_MAX_INPUTS], *sorted[CT_MAX_INPUTS];
    pending->references++;
    for (int i = 0; i < call->input_count; i++)
        sorted[i] = operands[i] = ct_value_retain(value->operands[i].value);
    explain_all(e, sorted, call->input_count);

    ct_text_printf(e->text, "kernel %d, %s%s ", ++e->kernels,
                   ct_graph_call_prefers_host(call) ? "on the host, " : "", call->primitive->name);
    call->primitive->describe(call, e->text);
    ct_text_append(e->text, "\n");
    for (int i = 0; i < call->input_count; i++) {
        ct_text_append(e->text, "  reads ");
        write_value(e, operands[i], call->inputs[i].dtype, distinct_bytes(&call->inputs[i]));
        ct_value_release(operands[i]);
    }
    for (int i = 0; i < call->result_count; i++)
        if (pending->results[i])
            write_output(e, pending->results[i]);
    ct_pending_call_release(pending);
}

static void explain(explainer *e, ct_value *value, ct_value *const *companions, int count) {
    while (!value->buffer && value->assumed != e->assumed) {
        ct_value *blocker = NULL;
        if (value->kind == CT_VALUE_CALL)
            write_call(e, value);
        else
            blocker = write_kernel(e, value, companions, count);
        if (blocker) {
            explain(e, ct_value_retain(blocker), NULL, 0);
            ct_value_release(blocker);
        }
    }
}

static void explain_all(explainer *e, ct_value **values, int count) {
    ct_graph_sort(values, count);
    for (int i = 0; i < count; i++)
        values[i]->wanted++;
    for (int i = 0; i < count; i++) {
        explain(e, values[i], values + i + 1, count - i - 1);
        values[i]->wanted--;
    }
}

ct_status ct_graph_explain(ct_value **values, int count, bool with_source, ct_text *text) {
    explainer e = {.text = text, .with_source = with_source, .assumed = ct_value_new_stamp()};
    for (int i = 0; i < count; i++)
        if (values[i]->origin)
            ct_text_printf(text, "computed already, by NumPy's %s on the host\n",
                           values[i]->origin);
    explain_all(&e, values, count);
    ct_text_printf(text, "%d kernel%s, %" PRId64 " bytes moved", e.kernels,
                   e.kernels == 1 ? "" : "s", e.bytes);
    return ct_text_status(text);
}
