#include "graph/realize.h"

#include "fusion/fused.h"
#include "graph/attach.h"
#include "graph/call.h"
#include "graph/pressure.h"

ct_status ct_graph_launch(ct_plan *plan, bool *launched) {
    ct_device *device = plan->inliner.root->device;
    ct_program *program = &plan->inliner.program;
    ct_fused fused;
    bool ready = false;
    int64_t read_bytes = 0;
    for (int i = 0; i < plan->output_count; i++)
        read_bytes += plan->outputs[i].value->awaited ? ct_value_bytes(plan->outputs[i].value) : 0;
    *launched = false;
    CT_TRY(ct_fused_prepare(device, program, read_bytes, &fused, &ready));
    if (!ready)
        return CT_OK;

    ct_status status = CT_OK;
    for (int i = 0; i < plan->output_count && status == CT_OK; i++)
        status = ct_buffer_allocate(device, ct_value_bytes(plan->outputs[i].value),
                                    &program->accesses[plan->outputs[i].slot].buffer);
    if (status == CT_OK)
        status = ct_fused_run(device, program, &fused);
    if (status != CT_OK) {
        for (int i = 0; i < plan->output_count; i++)
            ct_buffer_release(program->accesses[plan->outputs[i].slot].buffer);
        return status;
    }

    for (int i = 0; i < plan->inliner.visit_count; i++) {
        ct_value *value = plan->inliner.visits[i].value;
        value->computed = !ct_value_is_free(value) && value != plan->inliner.root;
    }
    /* Resolving one output may drop the last reference to another. */
    for (int i = 0; i < plan->output_count; i++)
        ct_value_retain(plan->outputs[i].value);
    for (int i = 0; i < plan->output_count; i++)
        ct_value_resolve(plan->outputs[i].value, program->accesses[plan->outputs[i].slot].buffer);
    for (int i = 0; i < plan->output_count; i++)
        ct_value_release(plan->outputs[i].value);
    *launched = true;
    return CT_OK;
}

static ct_status run_plan(ct_driver *driver, ct_plan *plan, bool *done) {
    (void)driver;
    return ct_graph_launch(plan, done);
}

static ct_status run_call(ct_driver *driver, ct_value *value, const ct_attached *prologue,
                          const ct_attached *epilogue) {
    (void)driver;
    return prologue || epilogue ? ct_graph_run_attached(value, prologue, epilogue)
                                : ct_graph_run_call(value);
}

ct_driver ct_graph_runner = {CT_ASSUME_NOTHING, run_plan, run_call};

ct_status ct_graph_realize(ct_value *const *values, int count) {
    ct_status status = ct_drive(&ct_graph_runner, values, count);
    ct_kernel_report_failure();
    return status;
}

ct_status ct_graph_cut(ct_value *value) {
    return ct_drive_cuts(&ct_graph_runner, value, CT_CUT_DEEP);
}

ct_status ct_graph_allocate(ct_device *device, ct_dtype dtype, int64_t size, ct_value **out) {
    ct_buffer *buffer = NULL;
    CT_TRY(ct_pressure_check(device));
    ct_status status = ct_buffer_allocate(device, size * ct_dtype_size(dtype), &buffer);
    if (status == CT_ERR_OUT_OF_MEMORY) {
        CT_TRY(ct_pressure_relieve(device, true));
        status = ct_buffer_allocate(device, size * ct_dtype_size(dtype), &buffer);
    }
    CT_TRY(status);
    return ct_value_wrap(buffer, dtype, out);
}
