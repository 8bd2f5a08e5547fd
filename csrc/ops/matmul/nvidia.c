/* The matmul routes for NVIDIA's tensor cores: sizing their tiles and rings. */
#include "ops/matmul/route.h"

#include "kernels.h"

enum {
    CHUNK_BYTES = 16,     /* the unit of both kinds of asynchronous copy */
    SHORTEST_PIECE = 512, /* of k: a shorter one does not repay the launch that adds pieces up */
    SKINNY_TILE = 32,
    HOPPER_GROUP = 384,
    DMMA_GROUP = 256,
    HOPPER_TILE_M = 128,
    HOPPER_RING_BYTES = 192 << 10,
    TENSOR_MAP_BYTES = 128,
};

static bool is_deep(const ct_lines *lines) { return ct_lines_run_along_depth(lines); }

/* What a kernel asks of an operand's runs, beyond being dense. */
typedef enum {
    ANY_RUNS,
    ALIGNED_RUNS,
    ALIGNED_DEEP_RUNS,
    WHOLE_CHUNKS, /* aligned, and if deep, ending with a chunk; a copy is padded with zeros */
} demand;

static ct_status conform(ct_matmul *matmul, ct_lines *lines, ct_buffer **buffer, demand demand,
                         ct_buffer **copy) {
    int64_t k = matmul->geometry.k, chunk = CHUNK_BYTES / ct_dtype_size(matmul->dtype);
    bool deep = demand == ALIGNED_DEEP_RUNS || is_deep(lines);
    bool dense = (deep ? lines->depth_stride : lines->line_stride) == 1;
    bool aligned = demand == ANY_RUNS || ct_lines_are_pitched(lines, k, chunk);
    bool whole = demand != WHOLE_CHUNKS || !deep || k % chunk == 0;
    if (dense && aligned && whole)
        return CT_OK;
    return ct_matmul_repack(matmul, lines, buffer, deep, chunk, copy);
}

/* Run `launch` on the operands where they meet `demand`, and on copies where they do not. */
static ct_status run_conformed(ct_matmul matmul, demand demand, ct_status (*launch)(ct_matmul *)) {
    ct_geometry *g = &matmul.geometry;
    ct_buffer *copy_a = NULL, *copy_b = NULL;
    ct_status status = conform(&matmul, &g->a, &matmul.a, demand, &copy_a);
    if (status == CT_OK)
        status = conform(&matmul, &g->b, &matmul.b, demand, &copy_b);
    if (status == CT_OK)
        status = launch(&matmul);
    ct_buffer_release(copy_a);
    ct_buffer_release(copy_b);
    return status;
}

/* A lane stores pairs of sums, or eights of 16-bit ones: see matmul/fragments.cl. */
static void fit_epilogue(const ct_matmul *matmul) {
    ct_matmul_fit_epilogue(matmul, ct_dtype_size(matmul->dtype) == 2 ? 8 : 2,
                           matmul->geometry.b.count);
}

static ct_status launch_mma(ct_matmul *matmul) {
    const ct_geometry *g = &matmul->geometry;
    const ct_device_info *info = &matmul->device->info;
    /* Only on Hopper is a kernel known to get more than 48 KiB of local memory. */
    bool roomy = info->compute_capability == 90, doubles = matmul->dtype == CT_FLOAT64;
    bool large = ct_min(g->a.count, g->b.count) >= 128 && (roomy || !doubles) &&
                 ct_matmul_count_tiles(matmul, 128, 128) >= info->compute_units;
    int tile = large ? 128 : 64, stages = roomy || !(large || doubles) ? 4 : 2;
    int group = large && doubles ? 256 : 128; /* sums then fill half of the registers */
    int depth = doubles ? 16 : 64 / ct_dtype_size(matmul->dtype);
    ct_matmul_divide(matmul, tile, tile, (large ? 1 : 2) * (int64_t)info->compute_units,
                     SHORTEST_PIECE);

    ct_matmul_kernel kernel = {.groups = g->tasks, .group_size = group};
    fit_epilogue(matmul);
    CT_TRY(ct_matmul_get_kernel(matmul, &kernel, "matmul_mma", ct_cl_matmul_mma,
                                "#define A_DEEP %d\n#define B_DEEP %d\n"
                                "#define GROUP %d\n"
                                "#define TILE %d\n#define DEPTH %d\n#define STAGES %d\n",
                                is_deep(&g->a), is_deep(&g->b), group, tile, depth, stages));
    return ct_matmul_launch(matmul, &kernel);
}

ct_status ct_route_mma(ct_matmul matmul) { return run_conformed(matmul, WHOLE_CHUNKS, launch_mma); }

static ct_status launch_skinny(ct_matmul *matmul) {
    const ct_geometry *g = &matmul->geometry;
    int64_t units = matmul->device->info.compute_units;
    int blocks =
        is_deep(&g->a) ? (int)ct_min(ct_power_of_two_up(ct_divide_up(g->a.count, 8)), 4) : 4;
    ct_matmul_divide(matmul, SKINNY_TILE, SKINNY_TILE, units, 2 * (int64_t)SHORTEST_PIECE);
    ct_matmul_fit_prologue(matmul, is_deep(&g->b) ? 8 : 4);

    /* With groups to spare, two smaller ones on a multiprocessor hide each other's ends. */
    int group = g->tasks > units ? 256 : 512;
    ct_matmul_kernel kernel = {.groups = g->tasks, .group_size = group};
    CT_TRY(ct_matmul_get_kernel(matmul, &kernel, "matmul_skinny", ct_cl_matmul_skinny,
                                "#define A_DEEP %d\n#define B_DEEP %d\n#define GROUP %d\n"
                                "#define ROW_BLOCKS %d\n",
                                is_deep(&g->a), is_deep(&g->b), group, blocks));
    return ct_matmul_launch(matmul, &kernel);
}

/* B is in whole chunks already, and the few rows of A are quickly copied if they are not. */
ct_status ct_route_skinny(ct_matmul matmul) {
    ct_geometry *g = &matmul.geometry;
    ct_buffer *copy = NULL;
    ct_status status = ct_lines_are_in_chunks(&g->a, g->k, 8)
                           ? CT_OK
                           : ct_matmul_repack(&matmul, &g->a, &matmul.a, true, 8, &copy);
    if (status == CT_OK)
        status = launch_skinny(&matmul);
    ct_buffer_release(copy);
    return status;
}

/* The width with which the busiest multiprocessor loads the least, as loads are what limits it. */
static int choose_tile_n(const ct_matmul *matmul) {
    int best = 0;
    int64_t least = INT64_MAX;
    for (int tile_n = 256; tile_n >= 64; tile_n /= 2) {
        int64_t tiles = ct_matmul_count_tiles(matmul, HOPPER_TILE_M, tile_n);
        int64_t rounds = ct_divide_up(tiles, matmul->device->info.compute_units);
        if (rounds * (HOPPER_TILE_M + tile_n) < least) {
            least = rounds * (HOPPER_TILE_M + tile_n);
            best = tile_n;
        }
    }
    return best;
}

/* For a kernel that describes its operands to the bulk copy engine. */
static ct_status launch_with_maps(const ct_matmul *matmul, ct_matmul_kernel *kernel) {
    ct_buffer *maps;
    CT_TRY(ct_buffer_allocate(matmul->device, kernel->groups * 2 * TENSOR_MAP_BYTES, &maps));
    kernel->extra[kernel->extra_count++] = CT_ARGUMENT_BUFFER(maps);
    ct_status status = ct_matmul_launch(matmul, kernel);
    ct_buffer_release(maps);
    return status;
}

/* How many runs of one tile's results a lane stores at each stage of the next tile, so that it ends
 * in time; or 0 if they are to be stored at once. An epilogue would not fit in the time of a
 * stage. See matmul/wgmma.cl. */
static int count_runs_per_stage(const ct_matmul *matmul) {
    const ct_geometry *g = &matmul->geometry;
    int64_t runs = g->tile_n / 16, stages = ct_divide_up(g->k, 64);
    if (matmul->epilogue || matmul->dtype == CT_FLOAT32 || g->pieces > 1 || g->b.count % 8 ||
        g->tasks <= matmul->device->info.compute_units || runs > 2 * stages)
        return 0;
    return (int)ct_divide_up(runs, stages);
}

static ct_status launch_wgmma(ct_matmul *matmul) {
    const ct_geometry *g = &matmul->geometry;
    int64_t units = matmul->device->info.compute_units;
    int tile_n = choose_tile_n(matmul);
    ct_matmul_divide(matmul, HOPPER_TILE_M, tile_n, units, 2 * (int64_t)SHORTEST_PIECE);

    ct_matmul_kernel kernel = {.groups = ct_min(g->tasks, units), .group_size = HOPPER_GROUP};
    fit_epilogue(matmul);
    CT_TRY(ct_matmul_get_kernel(
        matmul, &kernel, "matmul_wgmma", ct_cl_matmul_wgmma,
        "#define A_DEEP %d\n#define B_DEEP %d\n"
        "#define TILE_N %d\n#define STAGES %d\n#define RUNS_PER_STAGE %d\n%s",
        is_deep(&g->a), is_deep(&g->b), tile_n,
        HOPPER_RING_BYTES / (128 * (HOPPER_TILE_M + tile_n)), count_runs_per_stage(matmul),
        matmul->dtype == CT_FLOAT32 ? "#define TF32\n" : ""));
    return launch_with_maps(matmul, &kernel);
}

/* `wgmma` transposes only 16-bit operands. */
ct_status ct_route_wgmma(ct_matmul matmul) {
    demand demand = matmul.dtype == CT_FLOAT32 ? ALIGNED_DEEP_RUNS : ALIGNED_RUNS;
    return run_conformed(matmul, demand, launch_wgmma);
}

static ct_status launch_dmma(ct_matmul *matmul) {
    const ct_geometry *g = &matmul->geometry;
    int64_t units = matmul->device->info.compute_units;
    /* A round of narrow tiles takes a little over half as long as one of wide tiles. */
    int64_t wide = ct_divide_up(ct_matmul_count_tiles(matmul, HOPPER_TILE_M, 128), units);
    int64_t narrow = ct_divide_up(ct_matmul_count_tiles(matmul, HOPPER_TILE_M, 64), units);
    int tile_n = 5 * narrow < 9 * wide ? 64 : 128;
    ct_matmul_divide(matmul, HOPPER_TILE_M, tile_n, units, SHORTEST_PIECE / 2);

    ct_matmul_kernel kernel = {.groups = ct_min(g->tasks, units), .group_size = DMMA_GROUP};
    fit_epilogue(matmul);
    CT_TRY(ct_matmul_get_kernel(matmul, &kernel, "matmul_dmma", ct_cl_matmul_dmma,
                                "#define A_DEEP %d\n#define B_DEEP %d\n"
                                "#define TILE_N %d\n#define STAGES %d\n",
                                is_deep(&g->a), is_deep(&g->b), tile_n,
                                HOPPER_RING_BYTES / (128 * (HOPPER_TILE_M + tile_n))));
    return launch_with_maps(matmul, &kernel);
}

ct_status ct_route_dmma(ct_matmul matmul) {
    return run_conformed(matmul, ALIGNED_RUNS, launch_dmma);
}

static bool is_in_fours(const ct_lines *lines, int64_t k) {
    int64_t length = is_deep(lines) ? k : lines->count;
    return (lines->offset | lines->batch_stride | ct_lines_pitch(lines) | length) % 4 == 0;
}

static ct_status launch_split(ct_matmul *matmul) {
    const ct_geometry *g = &matmul->geometry;
    int64_t units = matmul->device->info.compute_units;
    ct_matmul_divide(matmul, HOPPER_TILE_M, 128, units, SHORTEST_PIECE / 4);
    int rows = ct_matmul_is_update(matmul) || g->a.count > 64 ? HOPPER_TILE_M
               : g->a.count > 32                              ? 64
                                                              : 32;

    ct_matmul_kernel kernel = {.groups = ct_min(g->tasks, units), .group_size = HOPPER_GROUP};
    fit_epilogue(matmul);
    CT_TRY(ct_matmul_get_kernel(matmul, &kernel, "matmul_split", ct_cl_matmul_split,
                                "#define A_DEEP %d\n#define B_DEEP %d\n"
                                "#define ALIGNED %d\n#define ROWS %d\n",
                                is_deep(&g->a), is_deep(&g->b),
                                is_in_fours(&g->a, g->k) && is_in_fours(&g->b, g->k), rows));
    return ct_matmul_launch(matmul, &kernel);
}

ct_status ct_route_split(ct_matmul matmul) { return run_conformed(matmul, ANY_RUNS, launch_split); }
