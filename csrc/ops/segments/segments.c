/* The segmented reduction, which is `ufunc.reduceat`. Its inputs are the elements, in a dtype that
 * kernels compute in, and a vector of the int64 starts of the segments, all within the axis. Its
 * attributes are the op and that axis. */
#include "base/op.h"
#include "ops/launch.h"
#include "ops/segments/host.h"
#include "ops/table.h"

#include <inttypes.h>

enum { ELEMENTS, STARTS };
enum { OP, AXIS, ATTRIBUTES };
enum { CPU_TASKS_PER_UNIT = 16, MOST_GROUPS = 1 << 20 };

static segments_plan plan_of(const ct_call *call) {
    const ct_layout *layout = &call->inputs[ELEMENTS].layout;
    int64_t axis = call->attributes[AXIS];
    segments_plan plan = {.outer = 1,
                          .length = layout->shape[axis],
                          .inner = 1,
                          .offset = layout->offset,
                          .starts_offset = call->inputs[STARTS].layout.offset,
                          .op = (int)call->attributes[OP]};
    for (int i = 0; i < layout->ndim; i++)
        *(i < axis ? &plan.outer : &plan.inner) *= i == axis ? 1 : layout->shape[i];
    for (int64_t length = plan.length; length >= 2 * FAN; plan.levels++)
        plan.pitch += length /= FAN;
    return plan;
}

/* Make a level of the pyramid; or, given `starts`, the result. With no `kernel`, on the host. */
static ct_status step(const ct_call *call, ct_kernel *kernel, segments_plan plan, ct_buffer *starts,
                      ct_buffer *pyramid) {
    ct_device *device = call->device;
    ct_dtype dtype = call->results->dtype;
    ct_element identity = ct_op_neutral(plan.op, dtype);
    ct_buffer *input = call->inputs[ELEMENTS].buffer, *out = call->results->buffer;
    bool is_cpu = !kernel || ct_takes_cpu_shape(device);
    int64_t tasks = plan.outer * plan.count * ct_divide_up(plan.inner, is_cpu ? CPU_STRIP : 1);
    if (!kernel) {
        plan.span = tasks;
        ct_segments_loop reduce = CT_SIMD_CHOOSE(ct_segments_loops)[dtype];
        reduce(input->data, ct_host_argument(starts), pyramid->data, out->data, &identity, &plan);
        return CT_OK;
    }

    int64_t groups = is_cpu ? CPU_TASKS_PER_UNIT * device->info.compute_units : MOST_GROUPS;
    plan.span = ct_round_up(ct_divide_up(tasks, groups), ct_group_size(device));
    int64_t elements = plan.outer * plan.inner * (starts ? plan.length : plan.count * FAN);
    ct_argument arguments[] = {
        CT_ARGUMENT_BUFFER(input),
        CT_ARGUMENT_BUFFER(starts),
        CT_ARGUMENT_BUFFER(pyramid),
        CT_ARGUMENT_BUFFER(out),
        {.data = &identity, .size = ct_dtype_size(dtype)},
        CT_ARGUMENT(plan),
    };
    return ct_launch_groups(device, kernel, ct_divide_up(tasks, plan.span),
                            (ct_launch){.arguments = arguments,
                                        .argument_count = CT_COUNT(arguments),
                                        .label = starts ? "segments" : "segments: level",
                                        .bytes = elements * ct_dtype_size(dtype),
                                        .operations = elements});
}

static ct_status reduce(const ct_call *call, ct_kernel *kernel) {
    segments_plan plan = plan_of(call);
    ct_buffer *pyramid;
    int64_t size = ct_dtype_size(call->results->dtype);
    CT_TRY(ct_buffer_allocate(call->device, plan.outer * ct_max(plan.pitch, 1) * plan.inner * size,
                              &pyramid));
    ct_status status = kernel ? CT_OK : ct_buffer_start_on_host(pyramid);
    plan.from = -1;
    for (int level = 1; level <= plan.levels && status == CT_OK; level++) {
        plan.count = plan.length >> level * FAN_BITS;
        status = step(call, kernel, plan, NULL, pyramid);
        plan.from = plan.to;
        plan.to += plan.count;
    }
    plan.count = call->inputs[STARTS].layout.shape[0];
    if (status == CT_OK)
        status = step(call, kernel, plan, call->inputs[STARTS].buffer, pyramid);
    ct_buffer_release(pyramid);
    return status;
}

static ct_status infer(ct_call *call) {
    ct_layout shape;
    ct_layout_copy(&shape, &call->inputs[ELEMENTS].layout);
    shape.shape[call->attributes[AXIS]] = call->inputs[STARTS].layout.shape[0];
    ct_call_add_result(call, call->inputs[ELEMENTS].dtype, &shape);
    return CT_OK;
}

static ct_status run(const ct_call *call) {
    ct_device *device = call->device;
    ct_kernel *kernel;
    CT_TRY(ct_kernel_get(device, &kernel, "reduce_segments", ct_cl_segments_segments,
                         CT_TYPE_DEFINES "#define ADD %d\n#define MULTIPLY %d\n#define MAXIMUM %d\n"
                                         "#define GROUP %d\n#define STRIP %d\n",
                         CT_TYPE_VALUES(call->results->dtype), CT_OP_ADD, CT_OP_MULTIPLY,
                         CT_OP_MAXIMUM, ct_group_size(device),
                         ct_takes_cpu_shape(device) ? CPU_STRIP : 1));
    return reduce(call, kernel);
}

static void estimate(const ct_call *call, ct_job *job) {
    job->host_time =
        ct_layout_size(&call->inputs[ELEMENTS].layout) + 8 * ct_layout_size(&call->results->layout);
    job->launches = plan_of(call).levels + 1;
    job->rounds_alike = ct_device_rounds_like_host(call->device, call->results->dtype);
}

static ct_status run_on_host(const ct_call *call) { return reduce(call, NULL); }

static void describe(const ct_call *call, ct_text *text) {
    ct_text_printf(text, "by %s, %" PRId64 " along axis %" PRId64 " of %s",
                   ct_ops[call->attributes[OP]].name, call->inputs[STARTS].layout.shape[0],
                   call->attributes[AXIS], ct_shape_text(&call->inputs[ELEMENTS].layout).text);
}

const ct_primitive ct_segments_primitive = {
    .name = "segments",
    .attribute_count = ATTRIBUTES,
    .infer = infer,
    .run = run,
    .estimate = estimate,
    .run_on_host = run_on_host,
    .describe = describe,
};
