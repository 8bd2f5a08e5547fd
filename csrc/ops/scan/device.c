/* Plans a scan for kernels/scan/scan.cl: one launch if each line is one chunk, and otherwise the
 * chunks' totals, the scan of those, and the result. Nothing waits on another group, so this needs
 * no promise about how groups are scheduled, and rounds the same way on every run. */
#include "ops/scan/device.h"

#include "ops/launch.h"
#include "ops/scan/host.h"

enum {
    CPU_CHUNK = 1 << 15, /* elements that are worth a core */
    SHORTEST_CHUNK = 64,
    ITEMS_PER_UNIT = 2048, /* that keep a GPU busy */
};

/* One level of a scan. */
typedef struct {
    ct_device *device;
    const ct_scan *scan;
    scan_plan plan;
    bool is_cpu, is_tiled;
    size_t global;
} job;

static void cut(scan_plan *plan, int64_t chunk) {
    plan->chunk = chunk;
    plan->chunks = ct_divide_up(plan->length, chunk);
}

/* Choose the kernel, the chunks and the grid. The host follows, where the grouping matters. */
static void prepare(job *job) {
    const ct_device_info *info = &job->device->info;
    const ct_scan *scan = job->scan;
    scan_plan *plan = &job->plan;
    int per_item = ITEM_BYTES / ct_dtype_size(scan->dtype);
    cut(plan, scan->length);
    if (scan->on_host && ct_op_is_exact(scan->op, scan->dtype))
        return;
    job->is_cpu = info->cpu_kernels || ct_kernel_group_limit(info) < GROUP;
    job->is_tiled =
        !job->is_cpu && scan->inner == 1 && !scan->segments && scan->length > per_item / 2;

    if (job->is_tiled) {
        int64_t tile = (int64_t)GROUP * per_item;
        cut(plan, ct_min(ct_power_of_two_up(scan->length), tile));
        job->global = GROUP * ct_divide_up(scan->outer * plan->chunks, tile / plan->chunk);
    } else if (job->is_cpu) {
        /* Chunks are read twice, which pays only if whole lines would leave cores idle. */
        int64_t strips = scan->outer * ct_divide_up(scan->inner, CPU_STRIP);
        int64_t chunk = CPU_CHUNK / ct_min(scan->inner, CPU_STRIP);
        cut(plan, strips < info->compute_units ? chunk : scan->length);
        job->global = ct_min(strips * plan->chunks, 16 * (int64_t)info->compute_units);
    } else {
        int64_t lines = scan->outer * scan->inner;
        int64_t busy = (int64_t)ITEMS_PER_UNIT * info->compute_units;
        int64_t even_share = ct_divide_up(scan->length, ct_divide_up(busy, lines));
        cut(plan, ct_max(even_share, SHORTEST_CHUNK));
        job->global = ct_round_up(ct_min(lines * plan->chunks, 16 * busy), GROUP);
    }
}

static ct_status launch(const job *job, ct_buffer *carries, ct_buffer *out, ct_buffer *totals,
                        ct_buffer *heads) {
    const ct_scan *scan = job->scan;
    ct_element identity = ct_op_neutral(scan->op, scan->dtype);
    if (scan->on_host) {
        CT_SIMD_CHOOSE(ct_scan_loops)
        [scan->dtype](&(ct_host_scan){scan->input->data, ct_host_argument(scan->segments),
                                      ct_host_argument(carries), ct_host_argument(out),
                                      ct_host_argument(totals), ct_host_argument(heads), &identity,
                                      &job->plan, job->is_tiled});
        return CT_OK;
    }

    ct_kernel *kernel;
    CT_TRY(ct_kernel_get(job->device, &kernel, job->is_tiled ? "scan_tiles" : "scan_lines",
                         ct_cl_scan_scan,
                         "#define KIND %d\n#define BITS %d\n#define ADD %d\n#define MULTIPLY %d\n"
                         "#define MAXIMUM %d\n#define STRIP %d\n",
                         ct_dtypes[scan->dtype].kind, 8 * ct_dtype_size(ct_dtype_real(scan->dtype)),
                         CT_OP_ADD, CT_OP_MULTIPLY, CT_OP_MAXIMUM, job->is_cpu ? CPU_STRIP : 1));
    int size = ct_dtype_size(scan->dtype);
    int64_t count = scan->outer * scan->length * scan->inner;
    ct_argument arguments[] = {
        CT_ARGUMENT_BUFFER(scan->input),   CT_ARGUMENT_BUFFER(scan->segments),
        CT_ARGUMENT_BUFFER(carries),       CT_ARGUMENT_BUFFER(out),
        CT_ARGUMENT_BUFFER(totals),        CT_ARGUMENT_BUFFER(heads),
        {.data = &identity, .size = size}, CT_ARGUMENT(job->plan),
    };
    return ct_kernel_launch(
        job->device, kernel,
        &(ct_launch){
            .arguments = arguments,
            .argument_count = CT_COUNT(arguments),
            .global = {job->global},
            .local = {job->is_cpu ? 1 : GROUP},
            .label = out ? "scan" : "scan: totals",
            .bytes = count * (ct_dtype_size(scan->input_dtype) + (out ? size : 0)),
            .operations = count,
        });
}

static ct_status allocate(const job *job, int64_t bytes, ct_buffer **out) {
    CT_TRY(ct_buffer_allocate(job->device, bytes, out));
    return job->scan->on_host ? ct_buffer_start_on_host(*out) : CT_OK;
}

/* Each level is at least SHORTEST_CHUNK times shorter than the last, which bounds the recursion. */
static ct_status run_level(ct_device *device, const ct_scan *scan, bool are_heads, ct_buffer *out) {
    job job = {
        .device = device,
        .scan = scan,
        .plan = {.outer = scan->outer,
                 .length = scan->length,
                 .inner = scan->inner,
                 .offset = scan->offset,
                 .op = scan->op,
                 .reads_bools = scan->input_dtype == CT_BOOL,
                 .are_heads = are_heads},
    };
    prepare(&job);
    if (job.plan.chunks == 1)
        return launch(&job, NULL, out, NULL, NULL);

    ct_scan totals = {.op = scan->op,
                      .dtype = scan->dtype,
                      .input_dtype = scan->dtype,
                      .outer = scan->outer,
                      .length = job.plan.chunks,
                      .inner = scan->inner,
                      .on_host = scan->on_host};
    int64_t bytes = totals.outer * totals.length * totals.inner * ct_dtype_size(scan->dtype);
    ct_buffer *carries = NULL;
    ct_status status = allocate(&job, bytes, &totals.input);
    if (status == CT_OK)
        status = allocate(&job, bytes, &carries);
    if (status == CT_OK && scan->segments)
        status = allocate(&job, totals.length * 8, &totals.segments);
    if (status == CT_OK)
        status = launch(&job, NULL, NULL, totals.input, totals.segments);
    if (status == CT_OK)
        status = run_level(device, &totals, true, carries);
    if (status == CT_OK)
        status = launch(&job, carries, out, NULL, NULL);
    ct_buffer_release(totals.input);
    ct_buffer_release(totals.segments);
    ct_buffer_release(carries);
    return status;
}

ct_status ct_scan_run(ct_device *device, const ct_scan *scan, ct_buffer *out) {
    return run_level(device, scan, false, out);
}
