/* What both shapes of a scatter share, and the plan for the CPU's: see kernels/scatter/walk.cl. */
#include "ops/scatter/engine.h"

#include "base/op.h"
#include "ops/launch.h"

#include <stdio.h>
#include <string.h>

enum {
    CPU_CHUNK = 1 << 16,         /* elements that are worth a core */
    CPU_CACHED_PLACES = 1 << 16, /* that a core's own cache holds */
    ELEMENTS_PER_TOTAL = 32,     /* at the least, so that the rows of totals stay small */
    CACHE_LINE = 64,
    GPU_CACHE_BYTES = 31 << 10,
};

static bool sums_floats(const ct_scatter *scatter) {
    return ct_dtype_is(scatter->format, CT_KIND_REAL);
}

void ct_scatter_start(ct_scatter *scatter, ct_device *device, int op, ct_dtype dtype,
                      int64_t places, const ct_array *keys, const ct_array *values) {
    static const ct_dtype words[] = {
        [1] = CT_UINT8, [2] = CT_UINT16, [4] = CT_UINT32, [8] = CT_UINT64, [16] = CT_UINT64};
    bool adds = op == CT_OP_ADD && dtype != CT_BOOL;
    ct_dtype part = ct_dtype_real(dtype);
    ct_dtype format = adds && ct_dtype_is(part, CT_KIND_REAL) ? part : words[ct_dtype_size(dtype)];
    int64_t pitch = ct_dtype_size(dtype) / ct_dtype_size(format);
    strided source = values ? ct_strided(values) : (strided){0};
    *scatter = (ct_scatter){.device = device,
                            .label = "scatter",
                            .mode = adds                ? SCATTER_ADD
                                    : op == CT_OP_COUNT ? SCATTER_LAST
                                                        : SCATTER_EXTREME,
                            .format = format,
                            .edge_dtype = CT_INT64,
                            .is_cpu = ct_takes_cpu_shape(device),
                            .plan = {.keys = ct_strided(keys),
                                     .places = places,
                                     .pitch = pitch,
                                     .values_offset = source.offset * pitch,
                                     .values_stride = source.stride * pitch,
                                     .order = ct_ranking(part, op == CT_OP_MINIMUM)}};
}

void ct_scatter_estimate(const ct_scatter *scatter, ct_job *job) {
    const scatter_plan *plan = &scatter->plan;
    bool is_cpu = scatter->is_cpu;
    int64_t each = plan->places > 16 * CPU_CACHED_PLACES ? 8 : 1;
    each *= !is_cpu && sums_floats(scatter) ? 8 : 1;
    each += scatter->edge_dtype != CT_INT64 ? 4 : 0;
    job->host_time = (plan->keys.count * each + scatter->clears * plan->places) * plan->pitch;
    job->launches = (int)plan->pitch * (is_cpu ? 2 : sums_floats(scatter) ? 5 : 3);
    job->rounds_alike = ct_device_rounds_like_host(scatter->device, scatter->format) &&
                        ct_device_rounds_like_host(scatter->device, scatter->edge_dtype);
}

static ct_status get_kernels(ct_scatter *scatter) {
    const ct_device_info *info = &scatter->device->info;
    bool is_cpu = scatter->is_cpu;
    const char *names[CT_SCATTER_KERNELS] = {"scatter"};
    if (!is_cpu)
        ct_scatter_list_gpu_kernels(scatter, names);
    int cache_bytes = (int)ct_min(info->local_bytes * 31 / 32, GPU_CACHE_BYTES);
    for (int i = 0; i < CT_SCATTER_KERNELS; i++)
        if (names[i])
            CT_TRY(ct_kernel_get(
                scatter->device, &scatter->kernels[i], names[i],
                is_cpu ? ct_cl_scatter_cpu : ct_cl_scatter_gpu,
                CT_TYPE_DEFINES "#define HAS_EDGES %d\n#define MODE %d\n#define SIZE %d\n"
                                "#define IS_REAL %d\n#define IS_BFLOAT %d\n#define BATCH %d\n"
                                "#define BLOCK %d\n#define GROUP %d\n#define CACHE_WORDS %d\n"
                                "#define LONG_ATOMICS %d\n",
                CT_TYPE_VALUES(scatter->edge_dtype), scatter->edges != NULL, scatter->mode,
                ct_dtype_size(scatter->format), sums_floats(scatter),
                scatter->format == CT_BFLOAT16, is_cpu ? CPU_BATCH : GPU_BATCH, CT_SCATTER_BLOCK,
                CT_GROUP, cache_bytes / 4, info->has_long_atomics));
    return CT_OK;
}

/* A scatter works in place and cannot be repeated, so its groups must be known to fit at once. */
ct_status ct_scatter_prepare(ct_scatter *scatter) {
    CT_TRY(get_kernels(scatter));
    for (int i = 0; i < CT_SCATTER_KERNELS && !scatter->is_cpu; i++)
        if (scatter->kernels[i] && ct_kernel_max_group_size(scatter->kernels[i]) < CT_GROUP) {
            scatter->is_cpu = true;
            return get_kernels(scatter);
        }
    return CT_OK;
}

int64_t ct_scatter_input_bytes(const ct_scatter *scatter) {
    const scatter_plan *plan = &scatter->plan;
    return plan->keys.count *
           (plan->keys.size + (plan->values_stride ? ct_dtype_size(scatter->format) : 0));
}

ct_status ct_scatter_launch(const ct_scatter *scatter, int index, const char *step, int64_t groups,
                            ct_buffer *scratch, int64_t bytes) {
    char label[48];
    snprintf(label, sizeof label, "%s: %s", scatter->label, step);
    ct_argument arguments[] = {
        CT_ARGUMENT_BUFFER(scatter->target), CT_ARGUMENT_BUFFER(scratch),
        CT_ARGUMENT_BUFFER(scatter->keys),   CT_ARGUMENT_BUFFER(scatter->edges),
        CT_ARGUMENT_BUFFER(scatter->values), CT_ARGUMENT(scatter->plan),
    };
    size_t group = scatter->is_cpu ? 1 : CT_GROUP;
    return ct_kernel_launch(scatter->device, scatter->kernels[index],
                            &(ct_launch){.arguments = arguments,
                                         .argument_count = CT_COUNT(arguments),
                                         .global = {groups * group},
                                         .local = {group},
                                         .label = label,
                                         .bytes = bytes,
                                         .hidden_operations = scatter->atomics_cost});
}

static ct_status cpu_step(ct_scatter *scatter, int step, int64_t workers, ct_buffer *rows,
                          bool on_host) {
    static const char *const names[] = {"clear", "in place", "gather", "settle"};
    scatter->plan.step = step;
    if (on_host) {
        CT_SIMD_CHOOSE(ct_scatter_formats)[scatter->format].work(scatter, ct_host_argument(rows));
        return CT_OK;
    }
    int64_t bytes = step == CPU_CLEAR    ? scatter->target->size
                    : step == CPU_SETTLE ? rows->size
                                         : ct_scatter_input_bytes(scatter);
    return ct_scatter_launch(scatter, 0, names[step], workers, rows, bytes);
}

/* The elements that share a row of totals; 0 to go in place. A sum of floats depends on this, so
 * the number of cores has no say there, and 16-bit floats always get float32 totals. */
static int64_t cpu_chunk(const ct_scatter *scatter, bool on_host) {
    int64_t count = scatter->plan.keys.count, places = scatter->plan.places;
    int64_t chunk = ct_max(CPU_CHUNK, ELEMENTS_PER_TOTAL * places);
    if (sums_floats(scatter) && ct_dtype_size(scatter->format) == 2)
        return chunk;
    if (count < 2 * chunk || places > CPU_CACHED_PLACES)
        return 0;
    if (sums_floats(scatter))
        return chunk;
    int64_t share = ct_divide_up(count, scatter->device->info.compute_units);
    return on_host || scatter->mode == SCATTER_LAST ? 0 : ct_max(chunk, share);
}

ct_status ct_scatter_run_on_cpu(ct_scatter scatter, bool on_host) {
    scatter_plan *plan = &scatter.plan;
    int64_t cores = scatter.device->info.compute_units;
    /* Workers that share the places each read every element, which pays once they miss the cache.
     */
    int64_t sharers = ct_min(cores, ct_divide_up(plan->places, CPU_CACHED_PLACES));
    if (scatter.clears)
        CT_TRY(cpu_step(&scatter, CPU_CLEAR, sharers, NULL, on_host));
    plan->chunk = cpu_chunk(&scatter, on_host);
    if (!plan->chunk)
        return cpu_step(&scatter, CPU_IN_PLACE, sharers, NULL, on_host);

    plan->chunks = ct_divide_up(plan->keys.count, plan->chunk);
    plan->row = plan->places + 2 * CACHE_LINE;
    ct_dtype number = sums_floats(&scatter) ? ct_dtypes[scatter.format].arithmetic : scatter.format;
    ct_buffer *rows;
    CT_TRY(ct_buffer_allocate(scatter.device, plan->chunks * plan->row * ct_dtype_size(number),
                              &rows));
    ct_status status = on_host ? ct_buffer_start_on_host(rows) : CT_OK;
    if (status == CT_OK)
        status = cpu_step(&scatter, CPU_GATHER, ct_min(plan->chunks, 8 * cores), rows, on_host);
    if (status == CT_OK)
        status = cpu_step(&scatter, CPU_SETTLE, sharers, rows, on_host);
    ct_buffer_release(rows);
    return status;
}

/* Only sums of floats depend on the shape, so the host takes the CPU's way with the rest. */
static ct_status run_piece(const ct_scatter *scatter, bool on_host) {
    if (scatter->is_cpu || (on_host && !sums_floats(scatter)))
        return ct_scatter_run_on_cpu(*scatter, on_host);
    if (!on_host)
        return ct_scatter_run_on_gpu(*scatter);
    if (scatter->clears)
        memset(scatter->target->data, 0, scatter->target->size);
    return CT_SIMD_CHOOSE(ct_scatter_formats)[scatter->format].add_in_fixed_point(scatter)
               ? CT_OK
               : CT_FAIL_HOST_MEMORY();
}

ct_status ct_scatter_run(const ct_scatter *scatter, bool on_host) {
    const scatter_plan *whole = &scatter->plan;
    int64_t count = whole->keys.count;
    int64_t most = scatter->is_cpu ? count : ct_scatter_gpu_limit(scatter->device);
    ct_scatter piece = *scatter;
    for (int64_t first = 0; first < count; first += most) {
        piece.plan.keys.offset = whole->keys.offset + first * whole->keys.stride;
        piece.plan.keys.count = ct_min(most, count - first);
        for (int64_t part = 0; part < whole->pitch; part++, piece.clears = false) {
            piece.plan.part = part;
            piece.plan.values_offset = whole->values_offset + first * whole->values_stride + part;
            CT_TRY(run_piece(&piece, on_host));
        }
    }
    return CT_OK;
}
