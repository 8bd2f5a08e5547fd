/* The routes that are shaped for CPUs: sizing their tiles. */
#include "ops/matmul/route.h"

#include "kernels.h"

enum {
    SWEEP_SUMS = 2048, /* of a tile, for each vector up to two */
    CPU_STREAMS = 8,   /* STREAMS in matmul/cpu_vector.cl */
    PACKED_SLICE = 256,
    PACKED_TILE_BYTES = 4096, /* along either side */
    CPU_TASK_STEPS = 1 << 17, /* multiply-adds that repay handing a task to another core */
    CPU_LONGEST_SUM = 1 << 16,
};

/* A block of sums is two vectors wide, and as tall as the vector registers allow: 32 of them come
 * with 512-bit vectors, and 16 otherwise. */
static int cpu_lanes(const ct_matmul *matmul) {
    int64_t bytes = 4 * ct_min(ct_max(matmul->device->info.float_lanes, 4), 16);
    return (int)ct_min(bytes / ct_matmul_number_size(matmul->dtype), 16);
}
static int cpu_rows(const ct_matmul *matmul) {
    return matmul->device->info.float_lanes >= 16 ? 12 : 6;
}

#define CPU_DEFINES "#define WIDTH %d\n#define PARTS %d\n#define ROWS %d\n"
#define CPU_VALUES(matmul) cpu_lanes(matmul), 2 * cpu_lanes(matmul), cpu_rows(matmul)

static int64_t count_useful_cores(const ct_matmul *matmul) {
    const ct_geometry *g = &matmul->geometry;
    int64_t shares = g->batch * g->a.count * g->b.count / ct_divide_up(CPU_TASK_STEPS, g->k);
    return ct_max(1, ct_min(shares, matmul->device->info.compute_units));
}

static int count_sweep_lines(const ct_matmul *matmul) {
    return SWEEP_SUMS / (int)ct_divide_up(ct_matmul_count_vectors(matmul), 2);
}

static void divide_cpu_vector(ct_matmul *matmul) {
    ct_matmul_put_vector_last(matmul);
    const ct_geometry *g = &matmul->geometry;
    bool dot = ct_lines_run_along_depth(&g->a);
    int64_t cores = count_useful_cores(matmul);
    int64_t tiles = ct_round_up(ct_divide_up(g->a.count, count_sweep_lines(matmul)),
                                ct_divide_up(cores, g->batch));
    int64_t tile = ct_max(ct_round_up(ct_divide_up(g->a.count, tiles), 16), dot ? 16 : 256);

    /* A running sum over all of a very long k would lose digits. */
    int64_t pieces = ct_divide_up(g->k, CPU_LONGEST_SUM);
    int64_t wanted = ct_max(cores, pieces * ct_matmul_count_tiles(matmul, tile, g->b.count));
    ct_matmul_divide(matmul, tile, g->b.count, wanted, 1024);
}

ct_summation ct_summation_cpu_vector(ct_matmul matmul) {
    divide_cpu_vector(&matmul);
    int64_t span = matmul.geometry.span;
    return ct_lines_run_along_depth(&matmul.geometry.a)
               ? (ct_summation){span, cpu_lanes(&matmul), span, 1, CT_MATRIX_FIRST}
               : (ct_summation){span, 1, CPU_STREAMS, 1, CT_VECTOR_FIRST};
}

ct_status ct_route_cpu_vector(ct_matmul matmul) {
    divide_cpu_vector(&matmul);
    const ct_geometry *g = &matmul.geometry;
    bool dot = ct_lines_run_along_depth(&g->a);
    ct_matmul_kernel kernel = {.groups = g->tasks, .group_size = 1};
    int lanes = cpu_lanes(&matmul);
    if (matmul.prologue) {
        int64_t run = dot ? g->k : g->a.count;
        ct_attachment_fit(matmul.prologue, lanes, run % lanes ? run : lanes);
        if (dot)
            ct_attachment_note_lines(matmul.prologue, g->k);
    }
    ct_matmul_fit_epilogue(&matmul, lanes, dot ? 1 : g->a.count);
    CT_TRY(ct_matmul_get_kernel(
        &matmul, &kernel, dot ? "matmul_dot" : "matmul_sweep", ct_cl_matmul_cpu_vector,
        CPU_DEFINES "#define VECTORS %d\n#define SWEEP_LINES %d\n", CPU_VALUES(&matmul),
        ct_matmul_count_vectors(&matmul), count_sweep_lines(&matmul)));
    return ct_matmul_launch(&matmul, &kernel);
}

/* The numbers that one worker of the packed kernel needs; whole cache lines of them. */
static int64_t slab_size(const ct_geometry *g, int64_t slice) {
    int64_t earlier_sums = g->span > slice ? g->tile_m * g->tile_n : 0;
    return ct_round_up((g->tile_m + g->tile_n) * slice + earlier_sums, 64);
}

/* Returns the length of a slice, and sets how many workers there are. */
static int64_t divide_packed(ct_matmul *matmul, int64_t *worker_count) {
    const ct_geometry *g = &matmul->geometry;
    int64_t size = ct_matmul_number_size(matmul->dtype), cores = count_useful_cores(matmul);
    int64_t rows = cpu_rows(matmul), columns = 2 * (int64_t)cpu_lanes(matmul);
    int64_t budget = 2 * ct_matmul_operand_bytes(matmul) / size;

    /* Every tile packs its own operands, so tiles are as large and square as the caches, an even
     * share for each core and the bound on scratch allow. */
    int64_t down = ct_divide_up(g->a.count * size, PACKED_TILE_BYTES);
    int64_t across = ct_divide_up(g->b.count * size, PACKED_TILE_BYTES);
    int64_t slice, workers;
    for (;;) {
        int64_t tile_m = ct_round_up(ct_divide_up(g->a.count, down), rows);
        int64_t tile_n = ct_round_up(ct_divide_up(g->b.count, across), columns);
        ct_matmul_divide(matmul, tile_m, tile_n, ct_max(tile_m, tile_n) <= 64 ? cores : 1, 1024);
        slice = ct_divide_up(g->span, ct_divide_up(g->span, PACKED_SLICE));
        workers = ct_min(cores, g->tasks);
        while (slice > 64 && workers * slab_size(g, slice) > budget)
            slice = ct_divide_up(slice, 2);
        bool even = 8 * g->tasks >= 7 * ct_round_up(g->tasks, cores);
        bool fits = workers * slab_size(g, slice) <= budget;
        if ((even && fits) || (tile_m == rows && tile_n == columns))
            break;
        if (tile_n == columns || (tile_m > rows && tile_m >= tile_n))
            down += 1 + down / 8;
        else
            across += 1 + across / 8;
    }
    slice += matmul->has_pairs && slice % 2;
    *worker_count = ct_max(1, ct_min(workers, budget / slab_size(g, slice)));
    return slice;
}

ct_summation ct_summation_packed(ct_matmul matmul) {
    int64_t workers, slice = divide_packed(&matmul, &workers);
    return (ct_summation){matmul.geometry.span, 1, slice, 1, CT_AS_GIVEN};
}

ct_status ct_route_packed(ct_matmul matmul) {
    ct_matmul_kernel kernel = {.group_size = 1};
    int64_t slice = divide_packed(&matmul, &kernel.groups),
            size = ct_matmul_number_size(matmul.dtype);
    int64_t slab = slab_size(&matmul.geometry, slice);
    ct_buffer *workspace;
    ct_matmul_fit_epilogue(&matmul, cpu_lanes(&matmul), matmul.geometry.b.count);
    CT_TRY(ct_matmul_get_kernel(&matmul, &kernel, "matmul_packed", ct_cl_matmul_packed, CPU_DEFINES,
                                CPU_VALUES(&matmul)));
    CT_TRY(ct_buffer_allocate(matmul.device, kernel.groups * slab * size, &workspace));
    kernel.extra[kernel.extra_count++] = CT_ARGUMENT_BUFFER(workspace);
    kernel.extra[kernel.extra_count++] = CT_ARGUMENT(slab);
    kernel.extra[kernel.extra_count++] = CT_ARGUMENT(slice);
    ct_status status = ct_matmul_launch(&matmul, &kernel);
    ct_buffer_release(workspace);
    return status;
}
