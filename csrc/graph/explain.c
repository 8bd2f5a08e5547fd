#include "graph/explain.h"

#include <inttypes.h>

#include "fusion/fused.h"
#include "fusion/generator.h"
#include "graph/attach.h"
#include "graph/call.h"

typedef struct {
    ct_driver driver;
    ct_text *text;
    bool with_source;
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
    value->assumed = e->driver.assumed;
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
    /* The pieces of a join. */
    int64_t stored = 0;
    for (int i = 0; i < program->size.instructions; i++)
        if (program->instructions[i].code == CT_CODE_STORE)
            stored += ct_program_traffic(program, &program->instructions[i]);
    for (int i = 0; i < plan->output_count; i++)
        stored -= ct_value_bytes(plan->outputs[i].value);
    if (stored > 0) {
        ct_text_append(e->text, "  writes");
        write_value(e, inliner->root, inliner->root->dtype, stored);
    }
    for (int i = 0; i < plan->output_count; i++)
        write_output(e, plan->outputs[i].value);
}

static ct_status write_kernel(ct_driver *driver, ct_plan *plan, bool *done) {
    explainer *e = (explainer *)driver;
    const ct_value *value = plan->inliner.root;
    const ct_program *program = &plan->inliner.program;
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
    write_accesses(e, plan);
    if (e->with_source) {
        ct_dispatch_plan(&value->device->info, program, true, &dispatch);
        ct_generator_write(&value->device->info, program, &dispatch, e->text);
    }
    *done = true;
    return CT_OK;
}

/* The bytes of an array, counting an element that it repeats once. */
static int64_t distinct_bytes(const ct_array *array) {
    int64_t bytes = ct_dtype_size(array->dtype);
    for (int i = 0; i < array->layout.ndim; i++)
        bytes *= array->layout.strides[i] ? array->layout.shape[i] : 1;
    return bytes;
}

static void write_attached(explainer *e, const char *name, const ct_attached *attached) {
    const ct_attachment *attachment = &attached->attachment;
    ct_text_printf(e->text, "  %s: ", name);
    ct_attachment_describe(attachment, e->text);
    ct_text_append(e->text, "\n");
    for (int i = 0; i < attachment->code.count; i++) {
        const ct_instruction *instruction = &attachment->code.instructions[i];
        if (!ct_attachment_has_buffer(attachment, i))
            continue;
        ct_value *value = attached->accessed[instruction->slot];
        if (ct_instruction_writes(instruction)) {
            write_output(e, value);
        } else {
            ct_text_append(e->text, "  reads ");
            write_value(e, value, instruction->dtype,
                        attachment->accesses[instruction->slot].bytes);
        }
    }
}

static ct_status write_call(ct_driver *driver, ct_value *value, const ct_attached *prologue,
                            const ct_attached *epilogue) {
    explainer *e = (explainer *)driver;
    ct_pending_call *pending = value->detail->pending;
    const ct_call *call = &pending->call;

    /* The values are only borrowed, so this comes before the heading, which may unlock. */
    ct_text *text = e->text, body = {0};
    e->text = &body;
    for (int i = 0; i < call->input_count; i++) {
        if (prologue && prologue->input == i) {
            write_attached(e, "prologue", prologue);
            continue;
        }
        ct_text_append(e->text, "  reads ");
        write_value(e, value->operands[i].value, call->inputs[i].dtype,
                    distinct_bytes(&call->inputs[i]));
    }
    if (epilogue)
        write_attached(e, "epilogue", epilogue);
    for (int i = 0; i < call->result_count && !epilogue; i++)
        if (pending->results[i])
            write_output(e, pending->results[i]);
    e->text = text;

    pending->references++;
    ct_text_printf(text, "kernel %d, %s%s ", ++e->kernels,
                   ct_graph_call_prefers_host(call) ? "on the host, " : "", call->primitive->name);
    call->primitive->describe(call, text);
    ct_pending_call_release(pending);
    ct_status status = ct_text_status(&body);
    ct_text_printf(text, "\n%s", status == CT_OK ? body.data : "");
    ct_text_free(&body);
    return status;
}

ct_status ct_graph_explain(ct_value **values, int count, bool with_source, ct_text *text) {
    explainer e = {
        {ct_value_new_stamp(), write_kernel, write_call}, text, .with_source = with_source};
    for (int i = 0; i < count; i++)
        if (values[i]->origin)
            ct_text_printf(text, "computed already, by NumPy's %s on the host\n",
                           values[i]->origin);
    CT_TRY(ct_drive(&e.driver, values, count));
    ct_text_printf(text, "%d kernel%s, %" PRId64 " bytes moved", e.kernels,
                   e.kernels == 1 ? "" : "s", e.bytes);
    return ct_text_status(text);
}
