/* The convolution's routes in plain OpenCL C for GPUs: sizing their tiles. */
#include "ops/conv/route.h"

enum {
    SLICE = 16, /* SIDE in conv/tiled.cl */
    SHORTEST_PIECE = 128,
    DIRECT_IMAGES = 4,
    DIRECT_TAPS = 9,
};

/* ---- Direct ---- */

static bool suits_direct(const ct_conv *conv) {
    return conv->geometry.filters < 4 || ct_takes_cpu_shape(conv->device);
}

static int64_t count_direct_tiles(const conv_geometry *g) {
    return (int64_t)g->groups * g->filters * ct_divide_up(g->depth, DIRECT_TAPS);
}

static int64_t count_direct_pieces(const ct_conv *conv) {
    if (!conv->for_weights)
        return 1;
    return ct_conv_pieces(conv, count_direct_tiles(&conv->geometry),
                          16 * (int64_t)conv->device->info.compute_units, 8 * (int64_t)CT_GROUP);
}

static ct_status run_direct(ct_conv conv) {
    const conv_geometry *g = &conv.geometry;
    ct_conv_launch launch = {.group_size = ct_group_size(conv.device)};
    CT_TRY(ct_conv_kernel(&conv, &launch.kernel, "conv_direct", ct_cl_conv_direct,
                          "#define GROUP %d\n#define IMAGES %d\n#define TAPS %d\n",
                          (int)launch.group_size, DIRECT_IMAGES, DIRECT_TAPS));
    if (conv.for_weights) {
        ct_conv_divide(&conv, count_direct_tiles(g), launch.group_size);
        launch.groups = g->tasks;
        return ct_conv_run_kernel(&conv, &launch);
    }
    conv_divisor filters = ct_conv_divisor(g->filters);
    conv_divisor planes = ct_conv_divisor((int64_t)g->groups * g->filters);
    int items = (int)ct_divide_up(g->batch, DIRECT_IMAGES) * planes.length * (g->pixels / g->batch);
    launch.groups = ct_divide_up(items, launch.group_size);
    launch.extra[launch.extra_count++] = CT_ARGUMENT(filters);
    launch.extra[launch.extra_count++] = CT_ARGUMENT(planes);
    launch.extra[launch.extra_count++] = CT_ARGUMENT(items);
    return ct_conv_run_kernel(&conv, &launch);
}

const ct_conv_route ct_conv_direct = {CT_CONV_NAMED("direct"), .suits = suits_direct,
                                      .count_pieces = count_direct_pieces, .run = run_direct};

/* ---- Tiled ---- */

static bool suits_anything(const ct_conv *conv) {
    (void)conv;
    return true;
}

static int tile_lines(const ct_conv *conv) {
    bool is_cramped = ct_has_few_registers(&conv->device->info) && conv->geometry.filters > 32;
    return conv->for_weights && conv->geometry.depth <= 32 ? 32 : is_cramped ? 64 : 128;
}

static int64_t count_tiles_of(const ct_conv *conv, int tile_filters) {
    const conv_geometry *g = &conv->geometry;
    return g->groups * ct_divide_up(g->filters, tile_filters) *
           ct_divide_up(conv->for_weights ? g->depth : g->pixels, tile_lines(conv));
}

/* The tallest tile gathers half as much, but takes 64 registers for its sums alone. */
static int tile_filters(const ct_conv *conv) {
    const ct_device_info *info = &conv->device->info;
    int filters = conv->geometry.filters;
    if (filters % 128 == 0 && !ct_has_few_registers(info) && conv->dtype != CT_FLOAT64 &&
        (conv->for_weights || count_tiles_of(conv, 128) >= info->compute_units))
        return 128;
    return filters <= 16 ? 16 : filters <= 32 ? 32 : 64;
}

static int64_t count_tiles(const ct_conv *conv) { return count_tiles_of(conv, tile_filters(conv)); }

/* The pieces of y are as large as y, and pay only where compute units would be idle. */
static int64_t count_tiled_pieces(const ct_conv *conv) {
    int64_t wanted = (conv->for_weights ? 4 : 1) * (int64_t)conv->device->info.compute_units;
    return ct_conv_pieces(conv, count_tiles(conv), wanted, SHORTEST_PIECE);
}

static ct_status run_tiled(ct_conv conv) {
    ct_conv_divide(&conv, count_tiles(&conv), SLICE);
    ct_conv_launch launch = {.groups = conv.geometry.tasks, .group_size = CT_GROUP};
    /* On a CPU's driver, an unrolled loop only takes long to compile. */
    CT_TRY(ct_conv_kernel(&conv, &launch.kernel, "conv_tiled", ct_cl_conv_tiled,
                          "#define TILE_FILTERS %d\n#define TILE_LINES %d\n#define UNROLL %d\n",
                          tile_filters(&conv), tile_lines(&conv),
                          conv.device->info.kind == CT_DEVICE_CPU ? 1 : 8));
    return ct_conv_run_kernel(&conv, &launch);
}

const ct_conv_route ct_conv_tiled = {CT_CONV_NAMED("tiled"), .suits = suits_anything,
                                     .count_pieces = count_tiled_pieces, .run = run_tiled};
