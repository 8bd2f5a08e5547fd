#include "graph/explain.h"

#include <inttypes.h>

#include "fusion/fused.h"
#include "fusion/generator.h"
#include "graph/realize.h"

typedef struct {
    ct_text *text;
    bool with_source;
    uint64_t assumed; /* the mark of what the kernels so far would have stored */
    int kernels;
    int64_t bytes;
} explainer;

static void write_value(explainer *e, const ct_value *value, ct_dtype dtype, int64_t bytes) {
    ct_text_printf(e->text, " %s%s%s, %" PRId64 " bytes\n", value->label ? value->label : "",
                   value->label ? ": " : "", ct_dtype_name(dtype), bytes);
    e->bytes += bytes;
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
    for (int i = 0; i < plan->output_count; i++) {
        ct_value *value = plan->outputs[i].value;
        ct_text_append(e->text, "  writes");
        write_value(e, value, value->dtype, ct_value_bytes(value));
        value->assumed = e->assumed;
    }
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
    bool generated = ct_fused_would_generate(value->device, program);
    ct_dispatch_plan(&value->device->info, program, generated, &dispatch);
    ct_program_layout(program, &program->accesses[0].at, &space);
    ct_text_printf(e->text, "kernel %d, %s over %s, ", ++e->kernels,
                   generated ? "generated" : "interpreted", ct_shape_text(&space).text);
    ct_fused_describe(program, &dispatch, e->text);
    ct_text_append(e->text, "\n");
    write_accesses(e, &plan);
    if (e->with_source) {
        ct_dispatch_plan(&value->device->info, program, true, &dispatch);
        ct_generator_write(&value->device->info, program, &dispatch, e->text);
    }
    return NULL;
}

static void write_product(explainer *e, ct_value *value) {
    ct_matmul_problem product = value->detail->product;
    const char *route = ct_matmul_route(value->device, &product);
    ct_text_printf(e->text,
                   "kernel %d, matmul by route %s: %" PRId64 " of (%" PRId64 ", %" PRId64
                   ") @ (%" PRId64 ", %" PRId64 ")\n",
                   ++e->kernels, route, product.batch, product.m, product.k, product.k, product.n);
    for (int i = 0; i < value->operand_count; i++) {
        int64_t batch = (i ? product.b : product.a).batch_stride ? product.batch : 1;
        ct_text_append(e->text, "  reads ");
        write_value(e, value->operands[i].value, value->dtype,
                    batch * (i ? product.n : product.m) * product.k * ct_dtype_size(value->dtype));
    }
    ct_text_append(e->text, "  writes");
    write_value(e, value, value->dtype, ct_value_bytes(value));
    value->assumed = e->assumed;
}

static void explain(explainer *e, ct_value *value, ct_value *const *companions, int count) {
    while (!value->buffer && value->assumed != e->assumed) {
        ct_value *blocker = NULL;
        if (value->kind == CT_VALUE_MATMUL)
            write_product(e, value);
        else
            blocker = write_kernel(e, value, companions, count);
        if (blocker) {
            explain(e, ct_value_retain(blocker), NULL, 0);
            ct_value_release(blocker);
        }
    }
}

ct_status ct_graph_explain(ct_value **values, int count, bool with_source, ct_text *text) {
    explainer e = {.text = text, .with_source = with_source, .assumed = ct_value_new_stamp()};
    ct_graph_sort(values, count);
    for (int i = 0; i < count; i++)
        values[i]->wanted++;
    for (int i = 0; i < count; i++) {
        explain(&e, values[i], values + i + 1, count - i - 1);
        values[i]->wanted--;
    }
    ct_text_printf(text, "%d kernel%s, %" PRId64 " bytes moved", e.kernels,
                   e.kernels == 1 ? "" : "s", e.bytes);
    return ct_text_status(text);
}
