/* The product of a CSR matrix with a dense vector or matrix. Its attribute is the number of steps
 * in a chunk (see sparse/plan.cl), and its inputs are:
 *   - for each chunk and for the end, the rows that have ended before it, as int64;
 *   - `indptr` and `indices`, both int32 or both int64, which Python has checked;
 *   - the values, of which there are some, and the dense operand, in one dtype that kernels compute
 *     in. Python adds their gradients. */
#include "ops/launch.h"
#include "ops/sparse/host.h"
#include "ops/table.h"

#include <inttypes.h>

enum { FIRST_ROWS, INDPTR, INDICES, VALUES, DENSE, INPUTS };
enum { CPU_GROUPS_PER_UNIT = 16, MOST_GROUPS = 1 << 20 };

static int64_t count_rows(const ct_call *call) { return call->inputs[INDPTR].layout.shape[0] - 1; }
static int64_t count_entries(const ct_call *call) { return call->inputs[VALUES].layout.shape[0]; }

static sparse_plan plan_of(const ct_call *call) {
    const ct_array *inputs = call->inputs;
    const ct_layout *dense = &inputs[DENSE].layout;
    return (sparse_plan){.first_rows_offset = inputs[FIRST_ROWS].layout.offset,
                         .indptr_offset = inputs[INDPTR].layout.offset,
                         .indices_offset = inputs[INDICES].layout.offset,
                         .values_offset = inputs[VALUES].layout.offset,
                         .dense_offset = dense->offset,
                         .steps = count_rows(call) + count_entries(call),
                         .chunk_steps = call->attributes[0],
                         .chunks = inputs[FIRST_ROWS].layout.shape[0] - 1,
                         .width = dense->ndim > 1 ? dense->shape[1] : 1};
}

static ct_status infer(ct_call *call) {
    if (call->attributes[0] < 1 || call->attributes[0] > LONGEST_CHUNK)
        return CT_FAIL(CT_ERR_VALUE, "sparse_product: a chunk has from 1 to %d steps, not %" PRId64,
                       LONGEST_CHUNK, call->attributes[0]);
    ct_layout shape;
    ct_layout_copy(&shape, &call->inputs[DENSE].layout);
    shape.shape[0] = count_rows(call);
    ct_call_add_result(call, call->inputs[VALUES].dtype, &shape);
    return CT_OK;
}

static ct_status allocate_carries(const ct_call *call, ct_buffer **out) {
    sparse_plan plan = plan_of(call);
    return ct_buffer_allocate(call->device,
                              plan.chunks * plan.width * ct_dtype_size(call->results->dtype), out);
}

static int strip_of(const ct_device *device) { return ct_takes_cpu_shape(device) ? CPU_STRIP : 1; }

static ct_status get_kernel(const ct_call *call, const char *name, ct_kernel **out) {
    return ct_kernel_get(call->device, out, name, ct_cl_sparse_product,
                         CT_TYPE_DEFINES "#define INDEX %s\n#define GROUP %d\n#define STRIP %d\n",
                         CT_TYPE_VALUES(call->results->dtype),
                         call->inputs[INDICES].dtype == CT_INT32 ? "int" : "long",
                         ct_group_size(call->device), strip_of(call->device));
}

/* Queue `tasks`, of which a group runs `at_once`. `launch` gives what a profile shows. */
static ct_status queue(const ct_call *call, ct_kernel *kernel, ct_buffer *carries, int64_t tasks,
                       int at_once, ct_launch launch) {
    ct_device *device = call->device;
    int64_t groups =
        ct_takes_cpu_shape(device) ? CPU_GROUPS_PER_UNIT * device->info.compute_units : MOST_GROUPS;
    sparse_plan plan = plan_of(call);
    plan.tasks = tasks;
    plan.span = ct_round_up(ct_divide_up(tasks, groups), at_once);
    ct_argument arguments[] = {
        [INPUTS] = CT_ARGUMENT_BUFFER(carries),
        CT_ARGUMENT_BUFFER(call->results->buffer),
        CT_ARGUMENT(plan),
    };
    for (int i = 0; i < INPUTS; i++)
        arguments[i] = CT_ARGUMENT_BUFFER(call->inputs[i].buffer);
    launch.arguments = arguments;
    launch.argument_count = CT_COUNT(arguments);
    return ct_launch_groups(device, kernel, ct_divide_up(tasks, plan.span), launch);
}

static ct_status run(const ct_call *call) {
    sparse_plan plan = plan_of(call);
    bool by_strips = plan.width >= LEAST_STRIP;
    ct_kernel *multiply, *add_carries;
    CT_TRY(get_kernel(call, by_strips ? "by_strips" : "by_columns", &multiply));
    CT_TRY(get_kernel(call, "add_carries", &add_carries));
    ct_buffer *carries;
    CT_TRY(allocate_carries(call, &carries));

    ct_launch launch = {.label = "sparse_product",
                        .bytes = ct_array_bytes(call->results),
                        .operations = 2 * count_entries(call) * plan.width};
    for (int i = 0; i < INPUTS; i++)
        launch.bytes += ct_array_bytes(&call->inputs[i]);
    int group = ct_group_size(call->device);
    int64_t strips = by_strips ? ct_divide_up(plan.width, strip_of(call->device)) : 1;
    ct_status status =
        queue(call, multiply, carries, plan.chunks * strips, by_strips ? group : 1, launch);
    if (status == CT_OK)
        status = queue(call, add_carries, carries, plan.chunks * plan.width, group,
                       (ct_launch){.label = "sparse_product: carries", .bytes = carries->size});
    ct_buffer_release(carries);
    return status;
}

static void estimate(const ct_call *call, ct_job *job) {
    if (call->inputs[INDICES].dtype != CT_INT32)
        return;
    sparse_plan plan = plan_of(call);
    double step_time =
        plan.width < LEAST_STRIP ? 1.5 * (double)plan.width : 4 + (double)plan.width / 4;
    job->host_time = ct_job_time(step_time * (double)plan.steps);
    job->launches = 2;
    job->rounds_alike = ct_device_rounds_like_host(call->device, call->results->dtype);
}

static ct_status run_on_host(const ct_call *call) {
    const ct_array *inputs = call->inputs;
    ct_buffer *carries;
    CT_TRY(allocate_carries(call, &carries));
    ct_status status = ct_buffer_start_on_host(carries);
    ct_sparse_loop multiply = CT_SIMD_CHOOSE(ct_sparse_loops)[call->results->dtype];
    if (status == CT_OK)
        multiply(ct_host_argument(inputs[FIRST_ROWS].buffer),
                 ct_host_argument(inputs[INDPTR].buffer), ct_host_argument(inputs[INDICES].buffer),
                 inputs[VALUES].buffer->data, inputs[DENSE].buffer->data, carries->data,
                 call->results->buffer->data, plan_of(call));
    ct_buffer_release(carries);
    return status;
}

static void describe(const ct_call *call, ct_text *text) {
    ct_text_printf(text, "of %" PRId64 " entries in %" PRId64 " rows with %s", count_entries(call),
                   count_rows(call), ct_shape_text(&call->inputs[DENSE].layout).text);
}

const ct_primitive ct_sparse_product_primitive = {
    .name = "sparse_product",
    .attribute_count = 1,
    .infer = infer,
    .run = run,
    .estimate = estimate,
    .run_on_host = run_on_host,
    .describe = describe,
};
