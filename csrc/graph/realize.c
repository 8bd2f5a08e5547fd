#include "graph/realize.h"

#include <stdlib.h>

#include "fusion/fused.h"
#include "graph/call.h"
#include "graph/direct.h"
#include "graph/pressure.h"

ct_status ct_graph_launch(ct_device *device, ct_plan *plan, bool *launched) {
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
        value->computed = !ct_value_is_free(value);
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

/* The operands are realized together, so that they may share a kernel. */
static ct_status run_call(ct_value *value) {
    ct_value *operands[CT_MAX_INPUTS];
    for (int i = 0; i < value->operand_count; i++)
        operands[i] = value->operands[i].value;
    CT_TRY(ct_graph_realize(operands, value->operand_count));
    return value->buffer ? CT_OK : ct_graph_run_call(value);
}

/* Take one step towards realizing `value`, or name a value that must come first. Kept apart from
 * its recursive caller, as a plan is large. */
static __attribute__((noinline)) ct_status advance(ct_value *value, ct_value *const *companions,
                                                   int count, ct_value **blocker) {

    ct_plan plan;
    bool launched = false;
    *blocker = ct_plan_value(&plan, value, companions, count, CT_ASSUME_NOTHING);
    return *blocker ? CT_OK : ct_graph_launch(value->device, &plan, &launched);
}

static ct_status force(ct_value *value, ct_value *const *companions, int count) {
    bool relieved = false;
    if (!value->buffer && !count)
        ct_graph_try_directly(value);
    while (!value->buffer) {
        ct_value *blocker = NULL;
        ct_status status = value->kind == CT_VALUE_CALL
                               ? run_call(value)
                               : advance(value, companions, count, &blocker);
        if (status == CT_ERR_OUT_OF_MEMORY && !relieved) {
            relieved = true;
            status = ct_pressure_relieve(value->device);
        } else if (blocker) {
            status = force(ct_value_retain(blocker), NULL, 0);
            ct_value_release(blocker);
        }
        CT_TRY(status);
    }
    return CT_OK;
}

static int compare_serials(const void *a, const void *b) {
    uint64_t first = (*(ct_value *const *)a)->serial, second = (*(ct_value *const *)b)->serial;
    return (first < second) - (first > second);
}

void ct_graph_sort(ct_value **values, int count) {
    if (count > 1)
        qsort(values, (size_t)count, sizeof(ct_value *), compare_serials);
}

ct_status ct_graph_realize(ct_value *const *values, int count) {
    ct_value *few[CT_MAX_OUTPUTS];
    ct_value **pending = count <= CT_MAX_OUTPUTS ? few : malloc((size_t)count * sizeof(ct_value *));
    if (!pending)
        return CT_FAIL_HOST_MEMORY();
    int total = 0;
    for (int i = 0; i < count; i++)
        if (!values[i]->buffer) {
            pending[total++] = ct_value_retain(values[i]);
            values[i]->wanted++;
        }
    ct_graph_sort(pending, total);

    ct_status status = CT_OK;
    for (int i = 0; i < total; i++) {
        ct_device *device = pending[i]->device;
        if (status == CT_OK)
            status = force(pending[i], pending + i + 1, total - i - 1);
        if (status == CT_OK)
            status = ct_pressure_check(device);
        if (status == CT_OK)
            status = ct_device_throttle(device);
        pending[i]->wanted--;
        ct_value_release(pending[i]);
    }
    if (pending != few)
        free(pending);
    ct_kernel_report_failure();
    return status;
}

ct_status ct_graph_allocate(ct_device *device, ct_dtype dtype, int64_t size, ct_value **out) {
    ct_buffer *buffer = NULL;
    CT_TRY(ct_pressure_check(device));
    ct_status status = ct_buffer_allocate(device, size * ct_dtype_size(dtype), &buffer);
    if (status == CT_ERR_OUT_OF_MEMORY) {
        CT_TRY(ct_pressure_relieve(device));
        status = ct_buffer_allocate(device, size * ct_dtype_size(dtype), &buffer);
    }
    CT_TRY(status);
    return ct_value_wrap(buffer, dtype, out);
}
