/* The matmul routes in plain OpenCL C, shaped for GPUs and for CPUs: sizing their tiles. */
#include "ops/matmul/route.h"

#include "kernels.h"

enum {
    TILED_LOCAL_BYTES = 20 << 10,
    LARGE_TILE_REGISTERS = 256, /* for 64 sums, their factors, and the next slice */
    CHUNK_BYTES = 16,
    FLIGHT = 8,
    LOADS_PER_ITEM = 32,         /* enough to outweigh what a group does before and after */
    SHORT_READ_BYTES = 16 << 20, /* read in about the time that a second launch takes */
    SWEEP_LINES = 2048,
    CPU_STREAMS = 8, /* STREAMS in matmul/cpu.cl */
    PACKED_SLICE = 256,
    PACKED_TILE_BYTES = 4096, /* along either side */
    CPU_TASK_STEPS = 1 << 17, /* multiply-adds that repay handing a task to another core */
    CPU_LONGEST_SUM = 1 << 16,
};

static int fit_tile(int64_t lines) { return lines <= 16 ? 16 : lines <= 32 ? 32 : 64; }

/* Unrolled loops keep a GPU's loads in flight; on a CPU driver they only take long to compile. */
static int unrolling(const ct_matmul *matmul) {
    return matmul->device->info.kind == CT_DEVICE_CPU ? 1 : FLIGHT;
}

static void divide_tiled(ct_matmul *matmul) {
    const ct_geometry *g = &matmul->geometry;
    int64_t units = matmul->device->info.compute_units;
    bool has_registers = matmul->device->info.item_registers >= LARGE_TILE_REGISTERS;
    if (has_registers && ct_matmul_number_size(matmul->dtype) <= 4 &&
        ct_min(g->a.count, g->b.count) >= 128 && g->k >= 64 &&
        ct_matmul_count_tiles(matmul, 128, 128) >= units)
        ct_matmul_divide(matmul, 128, 128, units, 256);
    else if (ct_matmul_is_update(matmul))
        ct_matmul_divide(matmul, 64, 64, 4 * units, 256);
    else
        ct_matmul_divide(matmul, fit_tile(g->a.count), fit_tile(g->b.count), 4 * units, 256);
}

ct_summation ct_summation_tiled(ct_matmul matmul) {
    divide_tiled(&matmul);
    return (ct_summation){matmul.geometry.span, 1, matmul.geometry.span, 1, CT_AS_GIVEN};
}

ct_status ct_route_tiled(ct_matmul matmul) {
    divide_tiled(&matmul);
    const ct_geometry *g = &matmul.geometry;
    int size = ct_matmul_number_size(matmul.dtype), tile_m = (int)g->tile_m,
        tile_n = (int)g->tile_n;
    bool is_update = ct_matmul_is_update(&matmul);
    int depth = g->k <= 32 && !is_update ? 16 : 64;
    while ((tile_m + tile_n + 8) * depth * (int)ct_max(size, 4) > TILED_LOCAL_BYTES)
        depth /= 2;

    ct_matmul_kernel kernel = {.groups = g->tasks, .group_size = CT_MATMUL_GROUP};
    CT_TRY(ct_kernel_get(matmul.device, &kernel.kernel, "matmul_tiled", ct_cl_matmul_tiled,
                         "#define FORMAT_%s\n#define TILE_M %d\n#define TILE_N %d\n"
                         "#define DEPTH %d\n#define UNROLL %d\n#define IS_UPDATE %d\n",
                         ct_matmul_format(matmul.dtype), tile_m, tile_n, depth, unrolling(&matmul),
                         is_update));
    return ct_matmul_launch(&matmul, &kernel);
}

/* The elements that the GPU's vector kernels can load at once. */
static int chunk_width(const ct_matmul *matmul, bool dot) {
    const ct_geometry *g = &matmul->geometry;
    int width = CHUNK_BYTES / ct_dtype_size(matmul->dtype);
    int64_t starts = g->a.offset | g->a.batch_stride | (dot ? g->k : g->a.count);
    if (dot)
        starts |= g->b.offset | g->b.batch_stride | (g->a.count > 1 ? g->a.line_stride : 0);
    else
        starts |= g->a.depth_stride;
    bool dense = dot ? g->a.depth_stride == 1 && g->b.depth_stride == 1 : g->a.line_stride == 1;
    return dense && starts % width == 0 ? width : 1;
}

/* Returns the width of a chunk. */
static int divide_vector(ct_matmul *matmul) {
    ct_matmul_put_vector_last(matmul);
    const ct_geometry *g = &matmul->geometry;
    int64_t units = matmul->device->info.compute_units;
    bool dot = ct_lines_run_along_depth(&g->a);
    int width = chunk_width(matmul, dot);

    /* A line is shared among more items until every compute unit has a group. Across lines and
     * past a short read, cutting k does that better, as it leaves groups long runs of memory. */
    bool is_short = ct_matmul_operand_bytes(matmul) <= SHORT_READ_BYTES;
    int64_t members, tile;
    if (dot) {
        int64_t chunks = g->k / width, most = ct_min(ct_power_of_two_up(chunks), CT_MATMUL_GROUP);
        members = ct_min(ct_max(ct_power_of_two_up(chunks / LOADS_PER_ITEM), 8), most);
        while (members * FLIGHT < chunks && members < most &&
               ct_matmul_count_tiles(matmul, CT_MATMUL_GROUP / members, 1) < 2 * units)
            members *= 2;
        tile = CT_MATMUL_GROUP / members;
    } else {
        int64_t across = ct_min(ct_power_of_two_up(g->a.count / width), 32);
        int64_t narrowest = width > 1 ? 2 : 8;
        while (is_short && across > narrowest &&
               ct_matmul_count_tiles(matmul, across * width, 1) < units)
            across /= 2;
        members = CT_MATMUL_GROUP / across;
        tile = across * width;
    }
    int64_t shortest = members * (dot ? width : 1) * (is_short ? LOADS_PER_ITEM : FLIGHT);
    ct_matmul_divide(matmul, tile, 1, (width > 1 ? 2 : 4) * units, shortest);
    return width;
}

ct_summation ct_summation_vector(ct_matmul matmul) {
    int64_t width = divide_vector(&matmul);
    const ct_geometry *g = &matmul.geometry;
    int64_t lanes = CT_MATMUL_GROUP * width / g->tile_m;
    return ct_lines_run_along_depth(&g->a)
               ? (ct_summation){g->span, lanes, unrolling(&matmul), width, CT_MATRIX_FIRST}
               : (ct_summation){g->span, lanes, g->span, 1, CT_MATRIX_FIRST};
}

ct_status ct_route_vector(ct_matmul matmul) {
    int width = divide_vector(&matmul);
    const ct_geometry *g = &matmul.geometry;
    bool dot = ct_lines_run_along_depth(&g->a);
    ct_matmul_kernel kernel = {.groups = g->tasks, .group_size = CT_MATMUL_GROUP};
    CT_TRY(ct_kernel_get(matmul.device, &kernel.kernel, dot ? "matmul_dot" : "matmul_sweep",
                         ct_cl_matmul_vector,
                         "#define FORMAT_%s\n#define GROUP %d\n#define WIDTH %d\n#define CHUNK %s\n"
                         "#define FLIGHT %d\n",
                         ct_matmul_format(matmul.dtype), CT_MATMUL_GROUP, width,
                         width > 1 ? "uint4" : "ELEMENT", unrolling(&matmul)));
    return ct_matmul_launch(&matmul, &kernel);
}

/* A block of sums is two vectors wide, and as tall as the vector registers allow: 32 of them come
 * with 512-bit vectors, and 16 otherwise. */
static int cpu_lanes(const ct_matmul *matmul) {
    int64_t bytes = 4 * ct_min(ct_max(matmul->device->info.float_lanes, 4), 16);
    return (int)ct_min(bytes / ct_matmul_number_size(matmul->dtype), 16);
}
static int cpu_rows(const ct_matmul *matmul) {
    return matmul->device->info.float_lanes >= 16 ? 12 : 6;
}

static ct_status get_cpu_kernel(const ct_matmul *matmul, const char *name, ct_kernel **out) {
    return ct_kernel_get(matmul->device, out, name, ct_cl_matmul_cpu,
                         "#define FORMAT_%s\n#define WIDTH %d\n#define PARTS %d\n#define ROWS %d\n"
                         "#define SWEEP_LINES %d\n",
                         ct_matmul_format(matmul->dtype), cpu_lanes(matmul), 2 * cpu_lanes(matmul),
                         cpu_rows(matmul), SWEEP_LINES);
}

static int64_t count_useful_cores(const ct_matmul *matmul) {
    const ct_geometry *g = &matmul->geometry;
    int64_t shares = g->batch * g->a.count * g->b.count / ct_divide_up(CPU_TASK_STEPS, g->k);
    return ct_max(1, ct_min(shares, matmul->device->info.compute_units));
}

static void divide_cpu_vector(ct_matmul *matmul) {
    ct_matmul_put_vector_last(matmul);
    const ct_geometry *g = &matmul->geometry;
    bool dot = ct_lines_run_along_depth(&g->a);
    int64_t cores = count_useful_cores(matmul);
    int64_t tiles =
        ct_round_up(ct_divide_up(g->a.count, SWEEP_LINES), ct_divide_up(cores, g->batch));
    int64_t tile = ct_max(ct_round_up(ct_divide_up(g->a.count, tiles), 16), dot ? 16 : 256);

    /* A running sum over all of a very long k would lose digits. */
    int64_t pieces = ct_divide_up(g->k, CPU_LONGEST_SUM);
    int64_t wanted = ct_max(cores, pieces * ct_matmul_count_tiles(matmul, tile, 1));
    ct_matmul_divide(matmul, tile, 1, wanted, 1024);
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
    CT_TRY(get_cpu_kernel(&matmul, dot ? "matmul_dot" : "matmul_sweep", &kernel.kernel));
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
    CT_TRY(get_cpu_kernel(&matmul, "matmul_packed", &kernel.kernel));
    CT_TRY(ct_buffer_allocate(matmul.device, kernel.groups * slab * size, &workspace));
    kernel.extra[kernel.extra_count++] = CT_ARGUMENT_BUFFER(workspace);
    kernel.extra[kernel.extra_count++] = CT_ARGUMENT(slab);
    kernel.extra[kernel.extra_count++] = CT_ARGUMENT(slice);
    ct_status status = ct_matmul_launch(&matmul, &kernel);
    ct_buffer_release(workspace);
    return status;
}
