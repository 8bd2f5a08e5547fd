/* The scan primitive. Its attributes are the op, the axis and the dtype of the result. A second
 * input, if there is one, holds the keys of segments. Gradients are added in Python. */
#include "ops/scan/device.h"
#include "ops/table.h"

#include <inttypes.h>

static ct_scan scan_of(const ct_call *call) {
    const ct_array *input = call->inputs;
    ct_scan scan = {.op = call->attributes[CT_SCAN_OP],
                    .dtype = call->attributes[CT_SCAN_DTYPE],
                    .input_dtype = input->dtype,
                    .outer = 1,
                    .inner = 1,
                    .input = input->buffer,
                    .offset = input->layout.offset,
                    .segments = call->input_count > 1 ? call->inputs[1].buffer : NULL};
    int64_t axis = call->attributes[CT_SCAN_AXIS];
    scan.length = input->layout.shape[axis];
    for (int i = 0; i < input->layout.ndim; i++)
        *(i < axis ? &scan.outer : &scan.inner) *= i == axis ? 1 : input->layout.shape[i];
    return scan;
}

static ct_status infer(ct_call *call) {
    const ct_array *input = call->inputs;
    int axis = 0;
    CT_TRY(ct_axis_normalize(call->attributes[CT_SCAN_AXIS], input->layout.ndim, &axis));
    call->attributes[CT_SCAN_AXIS] = axis;
    ct_call_add_result(call, call->attributes[CT_SCAN_DTYPE], &input->layout);
    return CT_OK;
}

static ct_status run(const ct_call *call) {
    ct_scan scan = scan_of(call);
    return ct_scan_run(call->device, &scan, call->results->buffer);
}

static void estimate(const ct_call *call, ct_job *job) {
    job->host_time = ct_layout_size(&call->inputs->layout) * 3 / 2;
    job->launches = 3;
    job->rounds_alike = ct_device_rounds_like_host(call->device, call->results->dtype);
}

static ct_status run_on_host(const ct_call *call) {
    ct_scan scan = scan_of(call);
    scan.on_host = true;
    return ct_scan_run(call->device, &scan, call->results->buffer);
}

static void describe(const ct_call *call, ct_text *text) {
    ct_text_printf(text, "by %s along axis %" PRId64 " of %s",
                   ct_ops[call->attributes[CT_SCAN_OP]].name, call->attributes[CT_SCAN_AXIS],
                   ct_shape_text(&call->inputs->layout).text);
}

const ct_primitive ct_scan_primitive = {
    .name = "scan",
    .attribute_count = CT_SCAN_ATTRIBUTES,
    .infer = infer,
    .run = run,
    .estimate = estimate,
    .run_on_host = run_on_host,
    .describe = describe,
};
