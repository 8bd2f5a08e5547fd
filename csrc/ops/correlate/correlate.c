/* The correlation of two vectors, by direct sums. Its inputs are a dense signal and taps of any
 * stride, neither empty, of one dtype that kernels compute in. Its attributes say how far ahead of
 * the signal the taps start, and how many outputs there are.
 *
 * Few outputs of many taps would leave a device idle. So the result has a row for each piece of the
 * taps, and Python adds those up, as it also adds the gradient. */
#include "ops/correlate/host.h"
#include "ops/launch.h"
#include "ops/table.h"

#include <inttypes.h>

enum { SIGNAL, TAPS };
enum { BEFORE, OUTPUTS, ATTRIBUTES };
enum {
    SHORTEST_PIECE = 16 * RUN,
    MOST_PIECES = 8, /* for a watchdog's sake, as each takes as much memory as the result */
    CPU_TASK_STEPS = 1 << 17, /* multiply-adds that repay handing a task to another core */
    GPU_ITEM_BYTES = 64,
};

static correlate_plan plan_of(const ct_call *call) {
    const ct_layout *signal = &call->inputs[SIGNAL].layout, *taps = &call->inputs[TAPS].layout;
    int64_t outputs = call->attributes[OUTPUTS], count = taps->shape[0];
    int64_t pieces = ct_min(ct_fewest_pieces(call->device, count), MOST_PIECES);
    int64_t piece = pieces > 1 ? ct_min(outputs, ct_divide_up(count, pieces)) : outputs;
    return (correlate_plan){.signal_offset = signal->offset,
                            .length = signal->shape[0],
                            .before = call->attributes[BEFORE],
                            .taps_offset = taps->offset,
                            .taps_stride = taps->strides[0],
                            .taps = count,
                            .outputs = outputs,
                            .piece = ct_max(piece, SHORTEST_PIECE),
                            .span = outputs,
                            .spans = 1};
}

static double steps(const correlate_plan *plan) {
    return (double)plan->outputs * (double)ct_min(plan->taps, plan->length);
}

static ct_status infer(ct_call *call) {
    correlate_plan plan = plan_of(call);
    ct_layout shape = {.ndim = 2, .shape = {ct_divide_up(plan.taps, plan.piece), plan.outputs}};
    ct_call_add_result(call, call->inputs[SIGNAL].dtype, &shape);
    return CT_OK;
}

static ct_status run(const ct_call *call) {
    ct_device *device = call->device;
    const ct_array *result = call->results;
    bool is_cpu = ct_takes_cpu_shape(device);
    int per_item = GPU_ITEM_BYTES / ct_dtype_size(result->dtype) - 1;
    ct_kernel *kernel;
    CT_TRY(ct_kernel_get(device, &kernel, "correlate",
                         is_cpu ? ct_cl_correlate_cpu : ct_cl_correlate_gpu,
                         CT_TYPE_DEFINES "#define GROUP %d\n#define PER_ITEM %d\n",
                         CT_TYPE_VALUES(result->dtype), CT_GROUP, per_item));
    correlate_plan plan = plan_of(call);
    plan.span = is_cpu ? ct_round_up(ct_divide_up(CPU_TASK_STEPS, plan.taps), CPU_TILE_BYTES)
                       : CT_GROUP * per_item;
    plan.spans = ct_divide_up(plan.outputs, plan.span);
    ct_argument arguments[] = {
        CT_ARGUMENT_BUFFER(call->inputs[SIGNAL].buffer),
        CT_ARGUMENT_BUFFER(call->inputs[TAPS].buffer),
        CT_ARGUMENT_BUFFER(result->buffer),
        CT_ARGUMENT(plan),
    };
    return ct_launch_groups(device, kernel, result->layout.shape[0] * plan.spans,
                            (ct_launch){.arguments = arguments,
                                        .argument_count = CT_COUNT(arguments),
                                        .label = "correlate",
                                        .bytes = ct_array_bytes(&call->inputs[SIGNAL]) +
                                                 ct_array_bytes(&call->inputs[TAPS]) +
                                                 ct_array_bytes(result),
                                        .operations = ct_job_time(2 * steps(&plan))});
}

static void estimate(const ct_call *call, ct_job *job) {
    correlate_plan plan = plan_of(call);
    ct_dtype dtype = call->results->dtype;
    double step_time = ct_dtype_size(dtype) / (ct_dtype_is(dtype, CT_KIND_REAL) ? 64.0 : 16.0);
    job->host_time =
        ct_job_time((ct_simd_fuses() ? 1 : 50) * step_time * steps(&plan)) + plan.outputs;
    job->launches = 1;
    job->rounds_alike = ct_device_rounds_like_host(call->device, dtype);
}

static ct_status run_on_host(const ct_call *call) {
    correlate_plan plan = plan_of(call);
    ct_correlate_loop correlate = CT_SIMD_CHOOSE(ct_correlate_loops)[call->results->dtype];
    for (int64_t row = 0; row < call->results->layout.shape[0]; row++)
        correlate(call->inputs[SIGNAL].buffer->data, call->inputs[TAPS].buffer->data,
                  call->results->buffer->data, &plan, row);
    return CT_OK;
}

static void describe(const ct_call *call, ct_text *text) {
    ct_text_printf(text, "of %s with %" PRId64 " taps",
                   ct_shape_text(&call->inputs[SIGNAL].layout).text,
                   call->inputs[TAPS].layout.shape[0]);
}

const ct_primitive ct_correlate_primitive = {
    .name = "correlate",
    .attribute_count = ATTRIBUTES,
    .takes_strides = true,
    .infer = infer,
    .run = run,
    .estimate = estimate,
    .run_on_host = run_on_host,
    .describe = describe,
};
