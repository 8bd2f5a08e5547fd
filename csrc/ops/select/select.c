/* The primitives that find elements by their rank along the last axis, without a sort. That axis is
 * shorter than 2^31, and the dtype is not complex. NaN ranks last, and -0 below 0.
 *
 * `select` gives the elements of the int64 ranks along the last axis of its second input, which has
 * them for every row or once for all. `partition` has a rank as its attribute. It gives the rows
 * with the lower elements first and the higher ones last, each in the order they came, and the
 * int64 indices that they came from. */
#include "ops/launch.h"
#include "ops/select/host.h"
#include "ops/table.h"

#include <inttypes.h>
#include <stdlib.h>

enum { ROWS, RANKS };
enum { KEPT, HISTOGRAMS, PIVOTS, COUNTS, SCRATCH_BUFFERS };
enum {
    CACHE_LINE = 64,
    MOST_COPIES = 3, /* of the rows that a CPU's scratch may hold, however many ranks they have */
    GPU_TILE = 7 * CT_GROUP, /* TILE in select/gpu.cl */
    SHORTEST_CHUNK = 8 * GPU_TILE,
    GROUPS_PER_UNIT = 8,
    SHORTEST_CPU_CHUNK = 1 << 16,
};

static bool partitions(const ct_call *call) { return call->input_count == 1; }
static int size_of(const ct_call *call) { return ct_dtype_size(call->inputs[ROWS].dtype); }

static ct_buffer *ranks_of(const ct_call *call) {
    return partitions(call) ? NULL : call->inputs[RANKS].buffer;
}

static ct_buffer *indices_of(const ct_call *call) {
    return partitions(call) ? call->results[1].buffer : NULL;
}

static select_plan plan_of(const ct_call *call) {
    const ct_layout *rows = &call->inputs[ROWS].layout, *ranks = &call->inputs[RANKS].layout;
    int64_t length = rows->shape[rows->ndim - 1];
    select_plan plan = {.rows = ct_layout_size(rows) / length,
                        .length = length,
                        .offset = rows->offset,
                        .count = 1,
                        .order = ct_ranking(call->inputs[ROWS].dtype, false)};
    if (partitions(call)) {
        plan.kth = call->attributes[0];
    } else {
        plan.count = ranks->shape[ranks->ndim - 1];
        plan.ranks_offset = ranks->offset;
        plan.ranks_stride = ct_layout_size(ranks) > plan.count ? plan.count : 0;
    }
    return plan;
}

static ct_status launch(const ct_call *call, const char *name, const char *label, int64_t groups,
                        const ct_argument *arguments, int count) {
    ct_device *device = call->device;
    ct_kernel *kernel;
    CT_TRY(ct_kernel_get(device, &kernel, name,
                         ct_takes_cpu_shape(device) ? ct_cl_select_cpu : ct_cl_select_gpu,
                         "#define WORD %s\n", ct_word_name(size_of(call))));
    return ct_launch_groups(device, kernel, groups,
                            (ct_launch){.arguments = arguments,
                                        .argument_count = count,
                                        .label = label,
                                        .bytes = ct_array_bytes(call->inputs),
                                        .operations = ct_layout_size(&call->inputs->layout)});
}

/* The cores that each rank gets; 1 unless there are some to spare, and the rows are long. */
static int64_t count_sharers(const ct_call *call, const select_plan *plan) {
    const ct_device_info *info = &call->device->info;
    int64_t tasks = plan->rows * plan->count;
    if (plan->count > MOST_COPIES || tasks * plan->length * size_of(call) > info->max_buffer_bytes)
        return 1;
    return ct_max(ct_min(info->compute_units / tasks, plan->length / SHORTEST_CPU_CHUNK), 1);
}

static ct_status share_rows(const ct_call *call, select_plan plan, ct_buffer **scratch) {
    int64_t tasks = plan.rows * plan.count;
    plan.chunks = count_sharers(call, &plan);
    plan.chunk = ct_divide_up(plan.length, plan.chunks);
    CT_TRY(ct_buffer_allocate(call->device, tasks * plan.length * size_of(call), &scratch[KEPT]));
    CT_TRY(ct_buffer_allocate(call->device, tasks * (2 * plan.chunks + 1) * 8, &scratch[COUNTS]));
    ct_argument arguments[] = {
        CT_ARGUMENT_BUFFER(call->inputs[ROWS].buffer),
        CT_ARGUMENT_BUFFER(ranks_of(call)),
        CT_ARGUMENT_BUFFER(scratch[KEPT]),
        CT_ARGUMENT_BUFFER(call->results[0].buffer),
        CT_ARGUMENT_BUFFER(indices_of(call)),
        CT_ARGUMENT(plan),
        CT_ARGUMENT_BUFFER(scratch[COUNTS]),
    };
    int last = partitions(call) ? SHARED_MOVE : SHARED_FIND;
    for (plan.pass = SHARED_SIFT; plan.pass <= last; plan.pass++)
        CT_TRY(launch(call, "select_shared", call->primitive->name,
                      tasks * (plan.pass == SHARED_FIND ? 1 : plan.chunks), arguments,
                      CT_COUNT(arguments)));
    return CT_OK;
}

/* Each worker narrows its rows down in a chunk of scratch. */
static ct_status run_on_cpu(const ct_call *call, select_plan plan, ct_buffer **scratch) {
    if (count_sharers(call, &plan) > 1)
        return share_rows(call, plan, scratch);
    int64_t workers = ct_min(plan.rows * plan.count, call->device->info.compute_units);
    plan.chunk = plan.length + CACHE_LINE;
    workers = ct_min(workers, MOST_COPIES * plan.rows);
    workers = ct_min(workers, call->device->info.max_buffer_bytes / size_of(call) / plan.chunk);
    workers = ct_max(workers, 1);
    CT_TRY(ct_buffer_allocate(call->device, (workers * plan.chunk - CACHE_LINE) * size_of(call),
                              &scratch[KEPT]));
    ct_argument arguments[] = {
        CT_ARGUMENT_BUFFER(call->inputs[ROWS].buffer),
        CT_ARGUMENT_BUFFER(ranks_of(call)),
        CT_ARGUMENT_BUFFER(scratch[KEPT]),
        CT_ARGUMENT_BUFFER(call->results[0].buffer),
        CT_ARGUMENT_BUFFER(indices_of(call)),
        CT_ARGUMENT(plan),
    };
    return launch(call, "select_rows", call->primitive->name, workers, arguments,
                  CT_COUNT(arguments));
}

static ct_status select_on_gpu(const ct_call *call, select_plan plan, ct_buffer **histograms,
                               ct_buffer *out) {
    int64_t tasks = plan.rows * plan.count, passes = size_of(call);
    if (plan.chunks > 1) {
        CT_TRY(ct_buffer_allocate(call->device, tasks * passes * CT_GROUP * 4, histograms));
        CT_TRY(launch(call, "select_clear", "select: clear", tasks * passes,
                      &CT_ARGUMENT_BUFFER(*histograms), 1));
    }
    ct_argument arguments[] = {
        CT_ARGUMENT_BUFFER(call->inputs[ROWS].buffer),
        CT_ARGUMENT_BUFFER(ranks_of(call)),
        CT_ARGUMENT_BUFFER(*histograms),
        CT_ARGUMENT_BUFFER(out),
        CT_ARGUMENT(plan),
    };
    for (plan.pass = plan.chunks > 1 ? 0 : passes; plan.pass <= passes; plan.pass++)
        CT_TRY(launch(call, "select_pass", "select", tasks * (plan.pass < passes ? plan.chunks : 1),
                      arguments, CT_COUNT(arguments)));
    return CT_OK;
}

static ct_status run_on_gpu(const ct_call *call, select_plan plan, ct_buffer **scratch) {
    int64_t wanted = (int64_t)GROUPS_PER_UNIT * call->device->info.compute_units;
    int64_t share = ct_divide_up(plan.length, ct_max(wanted / (plan.rows * plan.count), 1));
    plan.chunk = ct_round_up(ct_max(share, SHORTEST_CHUNK), GPU_TILE);
    plan.chunks = ct_divide_up(plan.length, plan.chunk);
    if (!partitions(call))
        return select_on_gpu(call, plan, &scratch[HISTOGRAMS], call->results->buffer);

    int64_t groups = plan.rows * plan.chunks;
    CT_TRY(ct_buffer_allocate(call->device, plan.rows * size_of(call), &scratch[PIVOTS]));
    CT_TRY(ct_buffer_allocate(call->device, groups * 8, &scratch[COUNTS]));
    CT_TRY(select_on_gpu(call, plan, &scratch[HISTOGRAMS], scratch[PIVOTS]));
    ct_argument counting[] = {CT_ARGUMENT_BUFFER(call->inputs[ROWS].buffer),
                              CT_ARGUMENT_BUFFER(scratch[PIVOTS]),
                              CT_ARGUMENT_BUFFER(scratch[COUNTS]), CT_ARGUMENT(plan)};
    CT_TRY(
        launch(call, "partition_count", "partition: count", groups, counting, CT_COUNT(counting)));
    ct_argument moving[] = {
        counting[0],
        counting[1],
        counting[2],
        CT_ARGUMENT_BUFFER(call->results[0].buffer),
        CT_ARGUMENT_BUFFER(call->results[1].buffer),
        CT_ARGUMENT(plan),
    };
    return launch(call, "partition_move", "partition: move", groups, moving, CT_COUNT(moving));
}

static ct_status infer(ct_call *call) {
    const ct_array *rows = &call->inputs[ROWS], *ranks = &call->inputs[RANKS];
    ct_layout shape;
    ct_layout_copy(&shape, &rows->layout);
    if (!partitions(call))
        shape.shape[shape.ndim - 1] = ranks->layout.shape[ranks->layout.ndim - 1];
    ct_call_add_result(call, rows->dtype, &shape);
    if (partitions(call))
        ct_call_add_result(call, CT_INT64, &shape);
    return CT_OK;
}

static ct_status run(const ct_call *call) {
    ct_buffer *scratch[SCRATCH_BUFFERS] = {NULL};
    ct_status status =
        (ct_takes_cpu_shape(call->device) ? run_on_cpu : run_on_gpu)(call, plan_of(call), scratch);
    for (int i = 0; i < SCRATCH_BUFFERS; i++)
        ct_buffer_release(scratch[i]);
    return status;
}

static void estimate(const ct_call *call, ct_job *job) {
    select_plan plan = plan_of(call);
    job->host_time = plan.rows * (plan.length + 50) * 2 * (plan.count + partitions(call));
    job->launches = 1;
    if (!ct_takes_cpu_shape(call->device))
        job->launches += 2 * partitions(call) + (plan.length > SHORTEST_CHUNK) * size_of(call);
    job->rounds_alike = true;
}

static ct_status run_on_host(const ct_call *call) {
    select_plan plan = plan_of(call);
    void *scratch = malloc(plan.length * size_of(call));
    if (!scratch)
        return CT_FAIL_HOST_MEMORY();
    CT_SIMD_CHOOSE(ct_select_rows)
    (size_of(call), call->inputs[ROWS].buffer->data, ct_host_argument(ranks_of(call)), scratch,
     ct_host_argument(call->results[0].buffer), ct_host_argument(indices_of(call)), &plan);
    free(scratch);
    return CT_OK;
}

static void describe(const ct_call *call, ct_text *text) {
    if (!partitions(call))
        ct_text_printf(text, "of %" PRId64 " ranks ", (int64_t)plan_of(call).count);
    ct_text_printf(text, "along the last axis of %s", ct_shape_text(&call->inputs->layout).text);
}

const ct_primitive ct_select_primitive = {
    .name = "select",
    .infer = infer,
    .run = run,
    .estimate = estimate,
    .run_on_host = run_on_host,
    .describe = describe,
};

const ct_primitive ct_partition_primitive = {
    .name = "partition",
    .attribute_count = 1,
    .optional_results = 1 << 0 | 1 << 1,
    .infer = infer,
    .run = run,
    .estimate = estimate,
    .run_on_host = run_on_host,
    .describe = describe,
};
