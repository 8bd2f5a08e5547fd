/* The plumbing of factorisations: their primitives' results, their scratch, and their launches. */
#include "ops/linalg/job.h"

#include "runtime/transfer.h"

#include <inttypes.h>
#include <string.h>

enum {
    GPU_GROUP = 256,
    CPU_GROUP = 16,
    SHARED_GROUP = 64, /* items in all the teams of a group, which wait for each other */
    BANKS = 32,        /* of local memory */
    SMALL_SIDE = 32,
    SMALL_HEIGHT = 128, /* one item sums a column, and would lose digits in a longer one */
    LARGEST_LEAF = 64,
    MOST_LOCAL_BYTES = 48 << 10, /* more would leave room for too few groups */
    LOCAL_OVERHEAD = 256,        /* bytes that a kernel on tiles takes beside its slabs */
    LOCAL_PER_ITEM = 32,         /* bytes that are enough for any other kernel */
    ALIGNED_BYTES = 16,          /* tensor cores read rows in place if they start at multiples */
    MOST_ARGUMENTS = 20,
    LONGEST_SIDE = 1 << 30,
};

/* ---- Primitives ---- */

ct_status ct_linalg_check(const ct_call *call, bool must_be_square) {
    const ct_array *first = call->inputs;
    const int64_t *shape = first->layout.shape;
    for (const ct_array *input = first; input < first + call->input_count; input++) {
        const ct_layout *own = &input->layout;
        if (own->ndim != 3 || !ct_layout_size(own) || own->shape[0] != shape[0] ||
            own->shape[1] != shape[1] || (must_be_square && shape[1] != shape[2]) ||
            input->dtype != first->dtype || input->dtype < CT_FLOAT32)
            return CT_FAIL(CT_ERR_VALUE, "%s cannot take a stack of %s and shape %s",
                           call->primitive->name, ct_dtype_name(input->dtype),
                           ct_shape_text(own).text);
        if (ct_max(own->shape[1], own->shape[2]) > LONGEST_SIDE)
            return CT_FAIL(CT_ERR_VALUE,
                           "linalg.%s: a matrix may have at most 2^30 rows or columns, not %s",
                           call->primitive->name, ct_shape_text(own).text);
    }
    return CT_OK;
}

void ct_linalg_add_matrices(ct_call *call, int64_t rows, int64_t columns) {
    ct_layout shape = {.ndim = 3, .shape = {call->inputs->layout.shape[0], rows, columns}};
    ct_call_add_result(call, call->inputs->dtype, &shape);
}

void ct_linalg_add_rows(ct_call *call, ct_dtype dtype, int64_t length) {
    ct_layout shape = {.ndim = 2, .shape = {call->inputs->layout.shape[0], length}};
    ct_call_add_result(call, dtype, &shape);
}

void ct_linalg_add_failure(ct_call *call) { ct_call_add_result(call, CT_UINT32, &(ct_layout){0}); }

void ct_linalg_describe(const ct_call *call, ct_text *text) {
    ct_stack a = ct_stack_of(call->inputs);
    ct_text_printf(text, "of %" PRId64 " of (%" PRId64 ", %" PRId64 ")", a.count, a.rows,
                   a.columns);
}

ct_linalg ct_linalg_begin(const ct_call *call) {
    const ct_device_info *info = &call->device->info;
    ct_linalg job = {.device = call->device,
                     .count = call->inputs->layout.shape[0],
                     .group = info->cpu_kernels ? CPU_GROUP : GPU_GROUP};
    while (job.group > info->max_group_size || job.group * LOCAL_PER_ITEM > info->local_bytes)
        job.group /= 2;
    const ct_array *last = &call->results[call->result_count - 1];
    if (last->dtype == CT_UINT32) {
        job.failure = last->buffer;
        job.status = ct_buffer_upload(job.failure, 0, &(uint32_t){UINT32_MAX}, sizeof(uint32_t));
    }
    return job;
}

/* ---- Scratch ---- */

ct_stack ct_linalg_allocate(ct_linalg *job, ct_dtype dtype, int64_t rows, int64_t columns) {
    int64_t size = ct_dtype_size(dtype);
    int64_t pitch = columns < 16 ? columns : ct_round_up(columns, ALIGNED_BYTES / size);
    ct_stack a = {.count = job->count,
                  .rows = rows,
                  .columns = columns,
                  .matrix_stride = rows * pitch,
                  .row_stride = pitch,
                  .column_stride = 1,
                  .dtype = dtype};
    if (job->status == CT_OK)
        job->status = ct_buffer_allocate(job->device, a.count * a.matrix_stride * size, &a.buffer);
    return a;
}

int64_t ct_linalg_local_room(const ct_linalg *job, ct_dtype dtype) {
    int64_t bytes = ct_min(job->device->info.local_bytes, MOST_LOCAL_BYTES) - LOCAL_OVERHEAD;
    return bytes / ct_dtype_size(dtype);
}

bool ct_linalg_is_small(const ct_linalg *job, ct_stack a, int64_t slab) {
    return ct_stack_steps(a) <= SMALL_SIDE && a.rows <= SMALL_HEIGHT &&
           slab <= ct_linalg_local_room(job, a.dtype);
}

int64_t ct_linalg_leaf(const ct_linalg *job, ct_dtype dtype) {
    int64_t leaf = LARGEST_LEAF;
    while (leaf > 1 && ct_tile_size(leaf, leaf + leaf / 4 + 2) > ct_linalg_local_room(job, dtype))
        leaf /= 2;
    return leaf;
}

/* ---- Launches ---- */

ct_linalg_kernel ct_linalg_compile(ct_linalg *job, ct_linalg_kernel kernel) {
    kernel.group = kernel.group ? kernel.group : job->group;
    while (job->status == CT_OK && !kernel.compiled) {
        job->status = ct_kernel_get(
            job->device, &kernel.compiled, kernel.name, kernel.source,
            "#define KIND %d\n#define BITS %d\n#define GROUP %d\n"
            "#define HEIGHT %d\n#define WIDTH %d\n#define IS_CPU %d\n",
            ct_dtypes[kernel.dtype].kind, ct_dtype_is_double(kernel.dtype) ? 64 : 32, kernel.group,
            kernel.height, kernel.width, job->device->info.kind == CT_DEVICE_CPU);
        if (job->status == CT_OK && kernel.group > ct_kernel_max_group_size(kernel.compiled)) {
            kernel.group /= 2;
            kernel.compiled = NULL;
        }
    }
    return kernel;
}

/* Many matrices share a group, as far as their slabs fit. A few get more items, to load faster.
 * Returns the size of a slab, padded so that neighbouring teams start in neighbouring banks. */
static int32_t form_teams(const ct_linalg *job, ct_linalg_kernel kernel, ct_launch *launch) {
    int64_t team = ct_min(ct_power_of_two_up(kernel.items), kernel.group);
    int64_t slab = kernel.slab + ((team - kernel.slab) & (BANKS - 1));
    int64_t teams = ct_max(1, ct_min(ct_min(SHARED_GROUP, kernel.group) / team,
                                     ct_linalg_local_room(job, kernel.dtype) / slab));
    if (job->count < job->device->info.compute_units) {
        team = kernel.group;
        teams = 1;
    }
    launch->local[0] = team;
    launch->local[1] = teams;
    launch->global[0] = team * ct_max(kernel.strips, 1);
    launch->global[1] = ct_round_up(job->count, teams);
    return (int32_t)(teams > 1 ? slab : kernel.slab);
}

void ct_linalg_launch(ct_linalg *job, ct_linalg_kernel kernel, const ct_argument *arguments,
                      int count) {
    kernel = ct_linalg_compile(job, kernel);
    if (job->status != CT_OK)
        return;
    ct_argument all[MOST_ARGUMENTS];
    memcpy(all, arguments, count * sizeof *all);
    ct_launch launch = {.arguments = all,
                        .argument_count = count,
                        .global = {ct_round_up(ct_max(kernel.items, 1), kernel.group), job->count},
                        .local = {kernel.group, 1},
                        .label = kernel.label,
                        .operations = job->count * kernel.work};
    int32_t slab = kernel.slab ? form_teams(job, kernel, &launch) : 0;
    if (slab) {
        size_t bytes = launch.local[1] * slab * ct_dtype_size(kernel.dtype);
        all[launch.argument_count++] = (ct_argument){.size = bytes};
        all[launch.argument_count++] = CT_ARGUMENT(slab);
    }
    job->status = ct_kernel_launch(job->device, kernel.compiled, &launch);
}
