/* Pooling over the last two axes of float32 or float64, and its gradient.
 *
 * `pool` gives each window's sum or maximum. With POOL_ARGMAX a second result has the maximum's
 * index in its plane, as an integer of the same width, or -1 if the window is all padding.
 *
 * `spread` takes a share for each window, and for a maximum those indices. Each place sums the
 * shares that are its own, so nothing is scattered and the bits never vary.
 *
 * The attributes are the kind, the height and width of the result, and the window down and across.
 * Composed from reductions of a view instead, a pool with its gradient takes ten times as long on a
 * CPU, since vectors do not fit the short axes of a window. */
#include "ops/launch.h"
#include "ops/pool/host.h"
#include "ops/table.h"

enum { KIND, HEIGHT, WIDTH, DOWN, ACROSS = DOWN + 4, ATTRIBUTES = ACROSS + 4 };
enum {
    CPU_TASK_TAPS = 1 << 15, /* that repay handing a task to another core */
    MOST_GROUPS = 1 << 22,
};

static bool spreads(const ct_call *call) { return call->primitive == &ct_spread_primitive; }

static pool_window window_of(const int64_t *numbers) {
    return (pool_window){(int)numbers[0], (int)numbers[1], (int)numbers[2], (int)numbers[3]};
}

static pool_planes planes_of(const ct_array *array) {
    const ct_layout *layout = &array->layout;
    int64_t height = layout->shape[layout->ndim - 2], width = layout->shape[layout->ndim - 1];
    return (pool_planes){layout->offset, ct_layout_size(layout) / (height * width), height, width};
}

static ct_pooling pooling_of(const ct_call *call) {
    return (ct_pooling){
        .kind = (int)call->attributes[KIND],
        .spreads = spreads(call),
        .down = window_of(call->attributes + DOWN),
        .across = window_of(call->attributes + ACROSS),
        .plan = {.source = planes_of(call->inputs),
                 .result = planes_of(call->results),
                 .indices_offset = call->inputs[call->input_count - 1].layout.offset}};
}

static ct_buffer *indices_of(const ct_call *call) {
    if (call->attributes[KIND] != POOL_ARGMAX)
        return NULL;
    return (spreads(call) ? call->inputs : call->results)[1].buffer;
}

/* The loads that one element of the result takes along an axis. */
static double taps_along(pool_window window, bool is_spreading) {
    int64_t extent = (int64_t)(window.size - 1) * window.dilation + 1;
    return (double)(is_spreading ? ct_divide_up(extent, window.stride) : window.size);
}

static double taps_of_line(const ct_pooling *job) {
    return taps_along(job->down, job->spreads) * taps_along(job->across, job->spreads) *
           (double)job->plan.result.width;
}

static double taps_of(const ct_pooling *job) {
    return taps_of_line(job) * (double)(job->plan.result.planes * job->plan.result.height);
}

static ct_status infer(ct_call *call) {
    ct_dtype dtype = call->inputs->dtype;
    ct_layout shape;
    ct_layout_copy(&shape, &call->inputs->layout);
    shape.shape[shape.ndim - 2] = call->attributes[HEIGHT];
    shape.shape[shape.ndim - 1] = call->attributes[WIDTH];
    ct_call_add_result(call, dtype, &shape);
    if (!spreads(call) && call->attributes[KIND] == POOL_ARGMAX)
        ct_call_add_result(call, dtype == CT_FLOAT32 ? CT_INT32 : CT_INT64, &shape);
    return CT_OK;
}

static ct_status get_kernel(const ct_call *call, const ct_pooling *job, ct_kernel **out) {
    ct_dtype dtype = call->inputs->dtype;
    pool_window down = job->down, across = job->across;
    return ct_kernel_get(call->device, out, "pool",
                         ct_takes_cpu_shape(call->device) ? ct_cl_pool_cpu : ct_cl_pool_gpu,
                         CT_TYPE_DEFINES "#define WORD %s\n#define POOL %d\n#define SPREADS %d\n"
                                         "#define DOWN (pool_window){%d, %d, %d, %d}\n"
                                         "#define ACROSS (pool_window){%d, %d, %d, %d}\n",
                         CT_TYPE_VALUES(dtype), dtype == CT_FLOAT32 ? "int" : "long", job->kind,
                         job->spreads, down.size, down.stride, down.padding, down.dilation,
                         across.size, across.stride, across.padding, across.dilation);
}

static int64_t bytes_of(const ct_call *call) {
    return call->input_count * ct_array_bytes(call->inputs) +
           call->result_count * ct_array_bytes(call->results);
}

static ct_status run(const ct_call *call) {
    ct_pooling job = pooling_of(call);
    ct_kernel *kernel;
    CT_TRY(get_kernel(call, &job, &kernel));
    pool_planes result = job.plan.result;
    int64_t lines = result.planes * result.height;
    int64_t items = result.planes * ct_divide_up(result.height, POOL_STRIP) * result.width;
    job.plan.lines =
        ct_max((int64_t)(CPU_TASK_TAPS / taps_of_line(&job)), ct_divide_up(lines, MOST_GROUPS));
    int64_t groups = ct_takes_cpu_shape(call->device)
                         ? ct_divide_up(lines, job.plan.lines)
                         : ct_min(ct_divide_up(items, CT_GROUP), MOST_GROUPS);
    ct_argument arguments[] = {
        CT_ARGUMENT_BUFFER(call->inputs->buffer),
        CT_ARGUMENT_BUFFER(indices_of(call)),
        CT_ARGUMENT_BUFFER(call->results->buffer),
        CT_ARGUMENT(job.plan),
    };
    return ct_launch_groups(call->device, kernel, groups,
                            (ct_launch){.arguments = arguments,
                                        .argument_count = CT_COUNT(arguments),
                                        .label = call->primitive->name,
                                        .bytes = bytes_of(call),
                                        .operations = ct_job_time(taps_of(&job))});
}

static void estimate(const ct_call *call, ct_job *job) {
    ct_pooling pooling = pooling_of(call);
    job->host_time =
        ct_job_time(3 * taps_of(&pooling)) + 4 * ct_layout_size(&call->results->layout);
    job->launches = 1;
    job->rounds_alike = ct_device_rounds_like_host(call->device, call->inputs->dtype);
}

static ct_status run_on_host(const ct_call *call) {
    ct_pooling job = pooling_of(call);
    ct_pool_on_host(&job, call->inputs->dtype, call->inputs->buffer->data,
                    ct_host_argument(indices_of(call)), call->results->buffer->data);
    return CT_OK;
}

static void describe(const ct_call *call, ct_text *text) {
    ct_pooling job = pooling_of(call);
    ct_text_printf(text, "of %s over %d x %d windows, for their %s",
                   ct_shape_text(&call->inputs->layout).text, job.down.size, job.across.size,
                   job.kind == POOL_SUM ? "sums" : "maxima");
}

const ct_primitive ct_pool_primitive = {
    .name = "pool",
    .attribute_count = ATTRIBUTES,
    .infer = infer,
    .run = run,
    .estimate = estimate,
    .run_on_host = run_on_host,
    .describe = describe,
};

const ct_primitive ct_spread_primitive = {
    .name = "spread",
    .attribute_count = ATTRIBUTES,
    .infer = infer,
    .run = run,
    .estimate = estimate,
    .run_on_host = run_on_host,
    .describe = describe,
};
