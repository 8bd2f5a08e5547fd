/* Plans a least-significant-digit radix sort for kernels/sort/cpu.cl and sort/gpu.cl. Short rows
 * take one launch. Long ones are cut into chunks, and each byte of the key takes three steps: count
 * each chunk's digits, scan the counts, and move the elements. */
#include "ops/sort/device.h"

#include "kernels.h"
#include "ops/scan/device.h"
#include "ops/sort/order.h"
#include "runtime/kernel.h"

#include <stdio.h>
#include <string.h>

enum {
    DIGITS = 256, /* which is also the GPU's group size */
    MOST_PER_ITEM = 15,
    TILE_OVERHEAD = 12 << 10, /* bytes of local memory beside the elements and their tags */
    CPU_FEW = 64,             /* elements that are sorted by comparing every pair */
    CPU_CHUNK = 1 << 16,      /* the least that is worth a core */
    CHUNKS_PER_UNIT = 32,
};

/* The kernels' `Plan`. */
typedef struct {
    int64_t rows, length;
    int64_t chunk, chunks;
    int64_t offset;
    Order order;
    int32_t pass, passes;
} plan;

/* Elements, and where they began if that is wanted. */
typedef struct {
    ct_buffer *values, *indices;
} side;

typedef struct {
    ct_device *device;
    const ct_sort *sort;
    plan plan;
    bool is_cpu;
    int per_item;
    side sides[2]; /* the passes alternate between them, and end in the first */
} job;

static plan plan_keys(const ct_sort *sort) {
    int passes = ct_dtype_size(sort->dtype);
    return (plan){.rows = sort->rows,
                  .length = sort->length,
                  .offset = sort->offset,
                  .order = ct_sort_order(sort),
                  .passes = sort->key_bits
                                ? (int32_t)ct_min(passes, ct_divide_up(sort->key_bits, 8))
                                : passes};
}

static ct_status launch(const job *job, const char *name, int64_t groups,
                        const ct_argument *arguments, int count) {
    static const char *const words[] = {[1] = "uchar", [2] = "ushort", [4] = "uint", [8] = "ulong"};
    ct_dtype dtype = job->sort->dtype;
    ct_kernel *kernel;
    CT_TRY(
        ct_kernel_get(job->device, &kernel, name, job->is_cpu ? ct_cl_sort_cpu : ct_cl_sort_gpu,
                      "#define WORD %s\n#define COMPLEX %d\n#define PER_ITEM %d\n#define FEW %d\n",
                      words[ct_dtype_size(ct_dtype_real(dtype))],
                      ct_dtype_is(dtype, CT_KIND_COMPLEX), job->per_item, CPU_FEW));
    char label[32];
    snprintf(label, sizeof label, "sort: %s", name + strlen("sort_"));
    size_t local = job->is_cpu ? 1 : DIGITS;
    int64_t elements = job->plan.rows * job->plan.length;
    return ct_kernel_launch(job->device, kernel,
                            &(ct_launch){.arguments = arguments,
                                         .argument_count = count,
                                         .global = {groups * local},
                                         .local = {local},
                                         .label = label,
                                         .bytes = elements * (2 * ct_dtype_size(dtype) +
                                                              (job->sides[0].indices ? 8 : 0)),
                                         .operations = elements * job->plan.passes});
}

static ct_status sort_rows(const job *job, int64_t groups) {
    ct_argument arguments[] = {
        CT_ARGUMENT_BUFFER(job->sort->input),      CT_ARGUMENT_BUFFER(job->sides[0].values),
        CT_ARGUMENT_BUFFER(job->sides[0].indices), CT_ARGUMENT_BUFFER(job->sides[1].values),
        CT_ARGUMENT_BUFFER(job->sides[1].indices), CT_ARGUMENT(job->plan),
    };
    return launch(job, "sort_rows", groups, arguments, CT_COUNT(arguments));
}

static ct_status run_pass(const job *job, side from, side to, ct_buffer *histograms,
                          ct_buffer *ends) {
    int64_t groups = job->plan.rows * job->plan.chunks;
    ct_argument counting[] = {CT_ARGUMENT_BUFFER(from.values), CT_ARGUMENT_BUFFER(histograms),
                              CT_ARGUMENT(job->plan)};
    CT_TRY(launch(job, "sort_count", groups, counting, CT_COUNT(counting)));
    ct_scan scan = {.op = CT_OP_ADD,
                    .dtype = CT_INT64,
                    .input_dtype = CT_INT64,
                    .outer = 1,
                    .length = groups * DIGITS,
                    .inner = 1,
                    .input = histograms};
    CT_TRY(ct_scan_run(job->device, &scan, ends));
    ct_argument moving[] = {
        CT_ARGUMENT_BUFFER(from.values), CT_ARGUMENT_BUFFER(from.indices),
        CT_ARGUMENT_BUFFER(to.values),   CT_ARGUMENT_BUFFER(to.indices),
        CT_ARGUMENT_BUFFER(ends),        CT_ARGUMENT(job->plan),
    };
    return launch(job, "sort_move", groups, moving, CT_COUNT(moving));
}

/* Chunks are multiples of `unit`. */
static ct_status sort_chunks(job *job, int64_t unit) {
    plan *plan = &job->plan;
    int64_t wanted = (int64_t)CHUNKS_PER_UNIT * job->device->info.compute_units;
    int64_t share = ct_divide_up(plan->length, ct_divide_up(wanted, plan->rows));
    plan->chunk = ct_round_up(ct_min(share, INT32_MAX), unit);
    plan->chunks = ct_divide_up(plan->length, plan->chunk);

    int64_t bytes = plan->rows * plan->chunks * DIGITS * 8;
    ct_buffer *histograms = NULL, *ends = NULL;
    ct_status status = ct_buffer_allocate(job->device, bytes, &histograms);
    if (status == CT_OK)
        status = ct_buffer_allocate(job->device, bytes, &ends);
    side from = {.values = job->sort->input};
    for (; status == CT_OK && plan->pass < plan->passes; plan->pass++) {
        side to = job->sides[(plan->passes - 1 - plan->pass) % 2];
        status = run_pass(job, from, to, histograms, ends);
        from = to;
        plan->offset = 0;
    }
    ct_buffer_release(histograms);
    ct_buffer_release(ends);
    return status;
}

static ct_status allocate_and_sort(job *job) {
    const ct_sort *sort = job->sort;
    int64_t tile = (int64_t)DIGITS * job->per_item, units = job->device->info.compute_units;
    int64_t count = sort->rows * sort->length, bytes = count * ct_dtype_size(sort->dtype);
    if (!job->sides[0].values)
        CT_TRY(ct_buffer_allocate(job->device, bytes, &job->sides[0].values));
    if (job->plan.passes > 1 && sort->length > (job->is_cpu ? CPU_FEW : tile)) {
        CT_TRY(ct_buffer_allocate(job->device, bytes, &job->sides[1].values));
        if (job->sides[0].indices)
            CT_TRY(ct_buffer_allocate(job->device, count * 8, &job->sides[1].indices));
    }

    if (!job->is_cpu)
        return sort->length <= tile ? sort_rows(job, ct_divide_up(sort->rows, tile / sort->length))
                                    : sort_chunks(job, tile);
    if (sort->length <= CPU_CHUNK || sort->rows >= 4 * units)
        return sort_rows(job, ct_min(sort->rows, CHUNKS_PER_UNIT * units));
    return sort_chunks(job, CPU_CHUNK);
}

ct_status ct_sort_run(ct_device *device, const ct_sort *sort, ct_buffer *values,
                      ct_buffer *indices) {
    const ct_device_info *info = &device->info;
    int64_t slots = (info->local_bytes - TILE_OVERHEAD) / (ct_dtype_size(sort->dtype) + 4);
    job job = {
        .device = device,
        .sort = sort,
        .plan = plan_keys(sort),
        .is_cpu = info->cpu_kernels || ct_kernel_group_limit(info) < DIGITS || slots < DIGITS,
        .per_item = (int)(ct_min(slots / DIGITS, MOST_PER_ITEM) - 1) | 1,
        .sides = {{values ? ct_buffer_retain(values) : NULL, indices}},
    };
    ct_status status = allocate_and_sort(&job);
    ct_buffer_release(job.sides[0].values);
    ct_buffer_release(job.sides[1].values);
    ct_buffer_release(job.sides[1].indices);
    return status;
}
