/* The primitives that look values up in a sorted table. Their first input is the table: a vector,
 * not empty, of a dtype that kernels compute in. The second holds the values, in a dtype that
 * promotes to that one and is neither bool nor a 16-bit float.
 *
 * `search` gives their int64 places; its attribute says whether those are after equal entries.
 * `interp` takes a level for each entry as well, and gets its gradient in Python. */
#include "ops/launch.h"
#include "ops/search/host.h"
#include "ops/table.h"

enum { TABLE, VALUES, LEVELS };
enum { CPU_SPAN = 1 << 13, GPU_SPAN = 4 * GPU_BATCH * CT_GROUP, MOST_GROUPS = 1 << 20 };

strided ct_strided(const ct_array *array) {
    const ct_layout *layout = &array->layout;
    strided vector = {layout->offset, 0, ct_layout_size(layout), ct_dtypes[array->dtype].kind,
                      ct_dtype_size(array->dtype)};
    for (int axis = 0; axis < layout->ndim; axis++)
        vector.stride = layout->shape[axis] > 1 ? layout->strides[axis] : vector.stride;
    return vector;
}

static bool interpolates(const ct_call *call) { return call->input_count > LEVELS; }

static ct_buffer *levels_of(const ct_call *call) {
    return interpolates(call) ? call->inputs[LEVELS].buffer : NULL;
}

static search_plan plan_of(const ct_call *call) {
    const ct_array *inputs = call->inputs;
    return (search_plan){.values = ct_strided(&inputs[VALUES]),
                         .table_offset = inputs[TABLE].layout.offset,
                         .levels_offset = interpolates(call) ? inputs[LEVELS].layout.offset : 0,
                         .length = inputs[TABLE].layout.shape[0],
                         .is_right = interpolates(call) || call->attributes[0]};
}

static ct_status infer(ct_call *call) {
    ct_call_add_result(call, interpolates(call) ? call->inputs[TABLE].dtype : CT_INT64,
                       &call->inputs[VALUES].layout);
    return CT_OK;
}

static ct_status run(const ct_call *call) {
    ct_device *device = call->device;
    bool is_cpu = ct_takes_cpu_shape(device);
    ct_kernel *kernel;
    CT_TRY(ct_kernel_get(device, &kernel, "search", ct_cl_search_search,
                         CT_TYPE_DEFINES "#define GROUP %d\n#define BATCH %d\n",
                         CT_TYPE_VALUES(call->inputs[TABLE].dtype), ct_group_size(device),
                         is_cpu ? CPU_BATCH : GPU_BATCH));
    search_plan plan = plan_of(call);
    int64_t count = plan.values.count, unit = is_cpu ? CPU_SPAN : GPU_SPAN;
    plan.span = ct_round_up(ct_divide_up(count, MOST_GROUPS), unit);
    ct_argument arguments[] = {
        CT_ARGUMENT_BUFFER(call->inputs[TABLE].buffer),
        CT_ARGUMENT_BUFFER(levels_of(call)),
        CT_ARGUMENT_BUFFER(call->inputs[VALUES].buffer),
        CT_ARGUMENT_BUFFER(call->results->buffer),
        CT_ARGUMENT(plan),
    };
    return ct_launch_groups(
        device, kernel, ct_divide_up(count, plan.span),
        (ct_launch){.arguments = arguments,
                    .argument_count = CT_COUNT(arguments),
                    .label = call->primitive->name,
                    .bytes = ct_array_bytes(&call->inputs[VALUES]) + ct_array_bytes(call->results),
                    .operations = count * ct_log2_up(plan.length)});
}

static void estimate(const ct_call *call, ct_job *job) {
    int steps = 3 + ct_log2_up(call->inputs[TABLE].layout.shape[0]);
    job->host_time = ct_job_time((double)ct_layout_size(&call->results->layout) * steps);
    job->launches = 1;
    job->rounds_alike = ct_device_rounds_like_host(call->device, call->inputs[TABLE].dtype);
}

static ct_status run_on_host(const ct_call *call) {
    search_plan plan = plan_of(call);
    ct_search_loop search = CT_SIMD_CHOOSE(ct_search_loops)[call->inputs[TABLE].dtype];
    search(call->inputs[TABLE].buffer->data, ct_host_argument(levels_of(call)),
           call->inputs[VALUES].buffer->data, call->results->buffer->data, &plan);
    return CT_OK;
}

static void describe(const ct_call *call, ct_text *text) {
    ct_text_printf(text, "of %s in a table of %s", ct_shape_text(&call->inputs[VALUES].layout).text,
                   ct_shape_text(&call->inputs[TABLE].layout).text);
}

const ct_primitive ct_search_primitive = {
    .name = "search",
    .attribute_count = 1,
    .infer = infer,
    .run = run,
    .estimate = estimate,
    .run_on_host = run_on_host,
    .describe = describe,
};

const ct_primitive ct_interp_primitive = {
    .name = "interp",
    .infer = infer,
    .run = run,
    .estimate = estimate,
    .run_on_host = run_on_host,
    .describe = describe,
};
