/* The convolution's routes for NVIDIA's tensor cores: copying their inputs, and sizing their tiles.
 */
#include "ops/conv/route.h"

enum {
    CHUNK = 8, /* channels in 16 bytes */
    COPY_BUNDLE = 16,
    MMA_GROUP = 128,
    HOPPER_GROUP = 384,
    TILE_LINES = 128,
    STAGE_TERMS = 64,
    RING_BYTES = 192 << 10,
    STEPS_PER_COPY = 16, /* multiply-adds that repay copying one part of an element of x */
    SHORTEST_PIECE = 8 * STAGE_TERMS,
};

static int count_parts(const ct_conv *conv) { return conv->dtype == CT_FLOAT32 ? 3 : 1; }

static int64_t padded(int64_t channels) { return ct_round_up(channels, CHUNK); }

static int64_t padded_depth(const conv_geometry *g) {
    return g->depth * padded(g->channels) / g->channels;
}

/* ---- Copies ---- */

static conv_copy plan_copy(const conv_view *from, int groups, int outers, int channels,
                           const int *lengths) {
    conv_copy copy = {.from = *from,
                      .outers = ct_conv_divisor(outers),
                      .chunks = ct_conv_divisor(padded(channels) / CHUNK),
                      .channels = channels,
                      .lines = groups * outers * lengths[0] * lengths[1] * lengths[2]};
    for (int axis = 0; axis < 3; axis++)
        copy.lengths[axis] = ct_conv_divisor(lengths[axis]);
    return copy;
}

static conv_copy plan_copy_of_x(const conv_geometry *g) {
    return plan_copy(&g->x, g->groups, g->batch, g->channels, g->size);
}

static conv_copy plan_copy_of_dense(const ct_conv *conv) {
    const conv_geometry *g = &conv->geometry;
    const conv_divisor *axes = conv->for_weights ? g->places : g->taps;
    int lengths[] = {axes[0].length, axes[1].length, axes[2].length};
    return conv->for_weights ? plan_copy(&g->y, g->groups, g->batch, g->filters, lengths)
                             : plan_copy(&g->w, g->groups, g->filters, g->channels, lengths);
}

/* The elements of each part. */
static int64_t size_of(const conv_copy *copy) {
    return (int64_t)copy->lines * copy->chunks.length * CHUNK;
}

static conv_view view_of(const conv_copy *copy) {
    conv_view view = {.channel = 1};
    int stride = copy->chunks.length * CHUNK;
    for (int axis = 2; axis >= 0; stride *= copy->lengths[axis--].length)
        view.axes[axis] = stride;
    view.outer = stride;
    view.group = stride * copy->outers.length;
    return view;
}

static int64_t count_copying_groups(const conv_copy *copy) {
    return ct_divide_up(ct_round_up(copy->lines, COPY_BUNDLE) * copy->chunks.length, CT_GROUP);
}

/* Point `conv` at copies of its inputs. The caller releases those, also on failure. */
static ct_status copy_inputs(ct_conv *conv, ct_buffer **copies) {
    conv_geometry *g = &conv->geometry;
    conv_copy plans[] = {plan_copy_of_x(g), plan_copy_of_dense(conv)};
    ct_kernel *kernel;
    CT_TRY(ct_kernel_get(conv->device, &kernel, "conv_channels_last", ct_cl_conv_channels_last,
                         "#define FORMAT_%s\n", ct_dtype_name(conv->dtype)));
    for (int i = 0; i < 2; i++) {
        conv->part_strides[i] = size_of(&plans[i]);
        CT_TRY(ct_buffer_allocate(conv->device, size_of(&plans[i]) * 2 * count_parts(conv),
                                  &copies[i]));
    }
    int leading = (int)count_copying_groups(&plans[0]);
    ct_argument arguments[] = {
        CT_ARGUMENT(plans[0]), CT_ARGUMENT_BUFFER(conv->x),     CT_ARGUMENT_BUFFER(copies[0]),
        CT_ARGUMENT(plans[1]), CT_ARGUMENT_BUFFER(conv->dense), CT_ARGUMENT_BUFFER(copies[1]),
        CT_ARGUMENT(leading)};
    ct_launch launch = {arguments, CT_COUNT(arguments), .label = "conv: copy",
                        .bytes = 2 * (copies[0]->size + copies[1]->size)};
    conv->x = copies[0];
    conv->dense = copies[1];
    g->x = view_of(&plans[0]);
    *(conv->for_weights ? &g->y : &g->w) = view_of(&plans[1]);
    return ct_launch_groups(conv->device, kernel, leading + count_copying_groups(&plans[1]),
                            launch);
}

/* ---- Tiles ---- */

static int64_t count_tiles(const ct_conv *conv, int tile_filters) {
    const conv_geometry *g = &conv->geometry;
    return g->groups * ct_divide_up(g->filters, tile_filters) *
           ct_divide_up(conv->for_weights ? padded_depth(g) : g->pixels, TILE_LINES);
}

/* As wide as the filters, since loads are what limits a tile. */
static int fit_tile(const ct_conv *conv) {
    return conv->geometry.filters <= 32 ? 32 : conv->geometry.filters <= 64 ? 64 : 128;
}

/* Whether every four pixels from a multiple of four on are neighbours in y. */
static bool has_runs(const ct_conv *conv) {
    const conv_geometry *g = &conv->geometry;
    return !conv->for_weights && g->pixels / g->batch == g->y.channel && g->y.channel % 4 == 0;
}

/* Launch a kernel that includes conv/tensor_tiles.cl, in at most `launch.groups` groups. */
static ct_status launch_tiles(ct_conv conv, const char *name, const char *source, int tile,
                              int stages, ct_conv_launch launch) {
    conv_geometry *g = &conv.geometry;
    int64_t tiles = count_tiles(&conv, tile);
    conv_divisor channels = ct_conv_divisor(padded(g->channels));
    g->depth = (int)padded_depth(g);
    ct_conv_divide(&conv, tiles, STAGE_TERMS);
    conv.run = conv.row = has_runs(&conv) ? 4 : 1;
    CT_TRY(ct_conv_kernel(&conv, &launch.kernel, name, source,
                          "#define TILE_N %d\n#define PARTS %d\n#define STAGES %d\n", tile,
                          count_parts(&conv), stages));
    launch.groups = ct_min(launch.groups, g->tasks);
    launch.extra[launch.extra_count++] = CT_ARGUMENT(channels);
    launch.extra[launch.extra_count++] = CT_ARGUMENT(conv.part_strides);
    return ct_conv_run_kernel(&conv, &launch);
}

static ct_status run_on_copies(ct_conv conv, ct_status (*launch)(ct_conv)) {
    ct_buffer *copies[2] = {NULL, NULL};
    ct_status status = copy_inputs(&conv, copies);
    if (status == CT_OK)
        status = ct_conv_run_phases(&conv, launch);
    ct_buffer_release(copies[0]);
    ct_buffer_release(copies[1]);
    return status;
}

static double count_steps(const conv_geometry *g) {
    return (double)g->groups * g->filters * g->pixels * g->depth;
}

/* The work must repay the copies, and few channels would leave their chunks nearly empty. */
static bool suits_tensor_cores(const ct_conv *conv) {
    const conv_geometry *g = &conv->geometry;
    const ct_device_info *info = &conv->device->info;
    int parts = count_parts(conv);
    if (info->compute_capability < 80 || info->matmul != CT_MATMUL_AUTO ||
        conv->dtype == CT_FLOAT64 || g->filters < 16 || g->depth < 32 ||
        g->channels < (parts == 1 ? 3 : CHUNK))
        return false;
    conv_copy x = plan_copy_of_x(g), dense = plan_copy_of_dense(conv);
    int64_t largest = ct_max(size_of(&x), size_of(&dense));
    return largest <= 1 << 30 && largest * 2 * parts <= info->max_buffer_bytes &&
           count_steps(g) >= (double)ct_max(1 << 22, size_of(&x) * parts * STEPS_PER_COPY);
}

/* ---- wgmma ---- */

/* It takes longer to start than `mma`. */
static bool suits_wgmma(const ct_conv *conv) {
    return conv->device->info.compute_capability == 90 && suits_tensor_cores(conv) &&
           count_steps(&conv->geometry) >= (conv->dtype == CT_FLOAT32 ? 0x1p24 : 0x1p26);
}

/* 16-bit sums leave registers for a wider tile, if the busiest multiprocessor then loads less. */
static int choose_wgmma_tile(const ct_conv *conv) {
    int units = conv->device->info.compute_units;
    int64_t wide = ct_divide_up(count_tiles(conv, 256), units) * (TILE_LINES + 256);
    int64_t narrow = ct_divide_up(count_tiles(conv, 128), units) * (TILE_LINES + 128);
    return count_parts(conv) == 1 && wide < narrow ? 256 : fit_tile(conv);
}

static int64_t count_wgmma_pieces(const ct_conv *conv) {
    return ct_conv_pieces(conv, count_tiles(conv, choose_wgmma_tile(conv)),
                          conv->device->info.compute_units, SHORTEST_PIECE);
}

static ct_status launch_wgmma(ct_conv conv) {
    int tile = choose_wgmma_tile(&conv);
    int64_t runs = TILE_LINES + (conv.for_weights ? ct_max(tile, 64) : tile);
    int stages = (int)(RING_BYTES / (runs * count_parts(&conv) * STAGE_TERMS * 2));
    ct_conv_launch launch = {.groups = conv.device->info.compute_units, .group_size = HOPPER_GROUP};
    return launch_tiles(conv, "conv_wgmma", ct_cl_conv_wgmma, tile, stages, launch);
}

static ct_status run_wgmma(ct_conv conv) { return run_on_copies(conv, launch_wgmma); }

const ct_conv_route ct_conv_wgmma = {
    CT_CONV_NAMED("wgmma"), .suits = suits_wgmma, .count_pieces = count_wgmma_pieces,
    .run = run_wgmma,       .takes_phases = true, .needs_check = true,
};

/* ---- mma ---- */

/* Six products for float32 pay only on Hopper. */
static bool suits_mma(const ct_conv *conv) {
    return conv->dtype != CT_FLOAT32 && suits_tensor_cores(conv);
}

static int64_t count_mma_pieces(const ct_conv *conv) {
    return ct_conv_pieces(conv, count_tiles(conv, fit_tile(conv)),
                          2 * (int64_t)conv->device->info.compute_units, SHORTEST_PIECE);
}

static ct_status launch_mma(ct_conv conv) {
    ct_conv_launch launch = {.groups = INT64_MAX, .group_size = MMA_GROUP};
    return launch_tiles(conv, "conv_mma", ct_cl_conv_mma, fit_tile(&conv), 1, launch);
}

static ct_status run_mma(ct_conv conv) { return run_on_copies(conv, launch_mma); }

const ct_conv_route ct_conv_mma = {
    CT_CONV_NAMED("mma"), .suits = suits_mma,   .count_pieces = count_mma_pieces,
    .run = run_mma,       .takes_phases = true, .needs_check = true,
};
