/* The convolution's routes for CPUs: sizing their tiles to the vector registers and the caches. */
#include "ops/conv/route.h"

enum {
    STRIPS = 3,
    TILE_FILTERS = 256,
    WEIGHT_STRIPS = 6,
    WEIGHT_TILE_DEPTH = 288,
    WEIGHT_TILE_VECTORS = 4,
    DEPTHWISE_GROUPS = 16,
    DEPTHWISE_DEPTH = 32,
    GROUPS_PER_CORE = 8, /* so that a core that is held up delays the others little */
    SHORTEST_PIECE = 1024,
    LONGEST_PIECE = 1 << 16, /* a running sum over more would lose digits */
};

static int number_size(const ct_conv *conv) { return conv->dtype == CT_FLOAT64 ? 8 : 4; }

/* The numbers in a vector. */
static int width(const ct_conv *conv) {
    int64_t floats = ct_min(ct_max(conv->device->info.float_lanes, 4), 16);
    return (int)floats * 4 / number_size(conv);
}

/* The vectors in a block of sums: 32 registers come with 512-bit vectors, and 16 otherwise. */
static int block_size(const ct_conv *conv) {
    return conv->device->info.float_lanes >= 16 ? 24 : 12;
}

static int64_t count_groups(const ct_conv *conv, int64_t tasks) {
    return ct_min(tasks, GROUPS_PER_CORE * (int64_t)conv->device->info.compute_units);
}

/* Strips are stored as vectors, cut where a plane ends unless the next one follows it. */
static void set_runs(ct_conv *conv) {
    const conv_geometry *g = &conv->geometry;
    int row = g->groups * g->filters == 1 ? g->piece_stride : g->y.channel;
    conv->run = conv->for_weights ? 1 : width(conv);
    conv->row = row % conv->run ? row : conv->run;
}

static ct_status launch_tasks(const ct_conv *conv, ct_kernel *kernel) {
    int size = ct_dtype_size(conv->dtype);
    int64_t readable[] = {conv->x->size / size, conv->dense->size / size};
    ct_conv_launch launch = {
        kernel, count_groups(conv, conv->geometry.tasks), 1, {CT_ARGUMENT(readable)}, 1};
    return ct_conv_run_kernel(conv, &launch);
}

static int64_t count_pieces(const ct_conv *conv, int64_t tiles) {
    int64_t wanted =
        ct_max(count_groups(conv, INT64_MAX), conv->geometry.pixels / LONGEST_PIECE * tiles);
    return conv->for_weights ? ct_conv_pieces(conv, tiles, wanted, SHORTEST_PIECE) : 1;
}

/* ---- Packed ---- */

static ct_status get_kernel(const ct_conv *conv, const char *name, ct_kernel **out) {
    return ct_conv_kernel(
        conv, out, name, ct_cl_conv_packed,
        "#define WIDTH %d\n#define STRIPS %d\n#define ROWS %d\n#define TILE_FILTERS %d\n",
        width(conv), STRIPS, block_size(conv) / STRIPS, TILE_FILTERS);
}

/* The caller releases `*packed`, also on failure. */
static ct_status pack_weights(const ct_conv *conv, ct_buffer **packed) {
    conv_geometry g = conv->geometry;
    int64_t rows = block_size(conv) / STRIPS;
    g.tasks = g.groups * (int)ct_divide_up(g.filters, rows);
    int64_t bytes = g.tasks * rows * ct_max(g.depth, 1) * number_size(conv);
    ct_kernel *kernel;
    ct_conv plain = *conv;
    plain.epilogue = NULL;
    CT_TRY(get_kernel(&plain, "conv_pack", &kernel));
    CT_TRY(ct_buffer_allocate(conv->device, bytes, packed));
    ct_argument arguments[] = {CT_ARGUMENT(g), CT_ARGUMENT_BUFFER(conv->dense),
                               CT_ARGUMENT_BUFFER(*packed)};
    ct_launch launch = {arguments, CT_COUNT(arguments), .label = "conv: copy", .bytes = 2 * bytes};
    return ct_launch_groups(conv->device, kernel, count_groups(conv, g.tasks), launch);
}

static ct_status convolve(ct_conv conv) {
    const conv_geometry *g = &conv.geometry;
    int64_t tiles = g->groups * ct_divide_up(g->filters, TILE_FILTERS) *
                    ct_divide_up(g->pixels, STRIPS * (int64_t)width(&conv));
    ct_conv_divide(&conv, tiles, 1);
    ct_kernel *kernel;
    CT_TRY(get_kernel(&conv, "conv_packed", &kernel));

    ct_buffer *packed = NULL;
    ct_status status = pack_weights(&conv, &packed);
    conv.dense = packed;
    if (status == CT_OK)
        status = launch_tasks(&conv, kernel);
    ct_buffer_release(packed);
    return status;
}

static int64_t count_weight_tiles(const ct_conv *conv) {
    const conv_geometry *g = &conv->geometry;
    return g->groups * ct_divide_up(g->filters, WEIGHT_TILE_VECTORS * (int64_t)width(conv)) *
           ct_divide_up(g->depth, WEIGHT_TILE_DEPTH);
}

static ct_status sum_weights(ct_conv conv) {
    ct_conv_divide(&conv, count_weight_tiles(&conv), WEIGHT_STRIPS * (int64_t)width(&conv));
    ct_kernel *kernel;
    CT_TRY(ct_conv_kernel(&conv, &kernel, "conv_packed_weights", ct_cl_conv_packed_weights,
                          "#define WIDTH %d\n#define STRIPS %d\n#define ROWS %d\n"
                          "#define TILE_FILTERS %d\n#define TILE_DEPTH %d\n",
                          width(&conv), WEIGHT_STRIPS, block_size(&conv) / 2,
                          WEIGHT_TILE_VECTORS * width(&conv), WEIGHT_TILE_DEPTH));
    return launch_tasks(&conv, kernel);
}

static bool suits_packed(const ct_conv *conv) { return conv->device->info.cpu_kernels; }

static int64_t count_packed_pieces(const ct_conv *conv) {
    return count_pieces(conv, count_weight_tiles(conv));
}

static ct_status run_packed(ct_conv conv) {
    set_runs(&conv);
    return conv.for_weights ? sum_weights(conv) : convolve(conv);
}

const ct_conv_route ct_conv_packed = {CT_CONV_NAMED("packed"), .suits = suits_packed,
                                      .count_pieces = count_packed_pieces, .run = run_packed};

/* ---- Depthwise ---- */

static bool suits_depthwise(const ct_conv *conv) {
    return suits_packed(conv) && conv->geometry.filters < 4 && conv->geometry.groups > 1;
}

static int64_t count_depthwise_tiles(const ct_conv *conv) {
    const conv_geometry *g = &conv->geometry;
    int64_t tiles = conv->for_weights ? ct_divide_up(g->depth, DEPTHWISE_DEPTH)
                                      : ct_divide_up(g->pixels, STRIPS * (int64_t)width(conv));
    return tiles * g->filters * ct_divide_up(g->groups, DEPTHWISE_GROUPS);
}

static int64_t count_depthwise_pieces(const ct_conv *conv) {
    return count_pieces(conv, count_depthwise_tiles(conv));
}

static ct_status run_depthwise(ct_conv conv) {
    set_runs(&conv);
    ct_conv_divide(&conv, count_depthwise_tiles(&conv), STRIPS * (int64_t)width(&conv));
    ct_kernel *kernel;
    CT_TRY(ct_conv_kernel(&conv, &kernel, "conv_depthwise", ct_cl_conv_depthwise,
                          "#define WIDTH %d\n#define STRIPS %d\n#define TILE_GROUPS %d\n"
                          "#define TILE_DEPTH %d\n",
                          width(&conv), STRIPS, DEPTHWISE_GROUPS, DEPTHWISE_DEPTH));
    return launch_tasks(&conv, kernel);
}

const ct_conv_route ct_conv_depthwise = {CT_CONV_NAMED("depthwise"), .suits = suits_depthwise,
                                         .count_pieces = count_depthwise_pieces,
                                         .run = run_depthwise};
