/* The attention routes for NVIDIA's tensor cores: sizing their tiles and rings, and copying the
 * operands that they cannot read. */
#include "ops/attention/route.h"

enum {
    WARPGROUP = 128,
    MAPS_BYTES = 4 * 128, /* of each group's tensor maps */
    CHUNK = 8,            /* elements of 16 bits: what lines must be aligned to */
    MMA_TILE = 4096,      /* elements, so that two stages fit in 48 KiB */
    MMA_GROUPS = 3,       /* that a multiprocessor holds */
    SHORTEST_PIECE = 256, /* of the keys */
    COPYING_GROUPS = 16,  /* for each multiprocessor */
};

/* See attention/feed.cl. */
typedef struct {
    int consumers, tile, own_stages, other_stages;
} tiling;

static int padded_width(const ct_attention *attention) {
    return (int)ct_max(ct_power_of_two_up(ct_attention_widest(attention)), 64);
}

static tiling choose_tiling(const ct_attention *attention, int side) {
    /* By width and side. */
    static const tiling for_16_bits[][3] = {
        {{2, 128, 2, 4}, {2, 128, 2, 3}, {2, 128, 2, 3}},
        {{2, 128, 2, 2}, {2, 64, 1, 4}, {2, 64, 1, 4}},
        {{2, 64, 1, 2}},
    };
    static const tiling for_float32[][3] = {
        {{2, 64, 2, 2}, {2, 64, 1, 2}, {2, 64, 1, 2}},
        {{2, 64, 1, 1}, {1, 32, 1, 2}, {1, 32, 1, 2}},
    };
    int row = padded_width(attention) / 128;
    tiling chosen =
        attention->dtype == CT_FLOAT32 ? for_float32[row][side] : for_16_bits[row][side];
    if (side == KEYS && (attention->plan.mask_kind || attention->plan.drops))
        chosen.tile = (int)ct_min(chosen.tile, 64); /* they take registers */
    return chosen;
}

/* Whether peaks are kept in bits: see attention/warp.cl. That rounds too coarsely for float32. */
static bool is_in_bits(const ct_attention *attention) {
    bool scale_is_positive = (int32_t)attention->plan.scale > 0;
    return attention->dtype != CT_FLOAT32 && !attention->plan.mask_kind && scale_is_positive;
}

int ct_attention_variant(const ct_attention *attention) {
    return padded_width(attention) | attention->plan.mask_kind << 3 | attention->plan.drops << 2 |
           is_in_bits(attention) << 1 | attention->is_backward;
}

/* How many groups of `own` lines could work at once: see `find_job` in attention/warp.cl. */
static int64_t count_places(const attention_plan *p, int side, int64_t own) {
    int64_t tiles = ct_divide_up(side == KEYS ? p->keys : p->queries, own);
    int64_t heads = (int64_t)p->batches * p->heads / (side == KEYS ? p->sharing : 1);
    return heads * ct_divide_up(tiles, p->is_causal ? 2 : 1);
}

#define WARP_DEFINES                                                                               \
    "#define FORMAT_%s\n#define WIDTH %d\n#define MASK %d\n#define DROPS %d\n#define IN_BITS %d\n" \
    "#define SIDE %d\n#define TILE_N %d\n"
#define WARP_VALUES(a, side, tile)                                                    \
    ct_dtype_name((a)->dtype), padded_width(a), (a)->plan.mask_kind, (a)->plan.drops, \
        is_in_bits(a), side, tile

/* The keys are cut until the device is full. Where a few queries fill it already, they are cut into
 * enough rounds that a last, partial one matters little. */
static int64_t count_pieces(const ct_attention *attention, int64_t places) {
    const attention_plan *p = &attention->plan;
    int64_t round = MMA_GROUPS * (int64_t)attention->device->info.compute_units;
    int64_t wanted = places > round && p->queries <= 16 ? 4 * round : round;
    return p->is_causal ? 1 : ct_max(ct_min(wanted / places, p->keys / SHORTEST_PIECE), 1);
}

static ct_status launch_mma(const ct_attention *attention, int side, const ct_buffer *records) {
    int64_t places = count_places(&attention->plan, side, 64);
    ct_attention_kernel kernel = {.groups = places,
                                  .group_size = WARPGROUP,
                                  .products = 2 + side,
                                  .extra = {CT_ARGUMENT_BUFFER(records)},
                                  .extra_count = 1};
    CT_TRY(ct_kernel_get(attention->device, &kernel.kernel, "attention_mma", ct_cl_attention_mma,
                         WARP_DEFINES,
                         WARP_VALUES(attention, side, MMA_TILE / padded_width(attention))));
    if (side != FORWARD)
        return ct_attention_launch(attention, &kernel);

    ct_attention cut = *attention;
    attention_plan *p = &cut.plan;
    int64_t pieces = count_pieces(attention, places);
    p->span = (int)ct_round_up(ct_divide_up(p->keys, pieces), 64);
    p->pieces = (int)ct_divide_up(p->keys, p->span);
    kernel.groups *= p->pieces;
    return ct_attention_launch_pieces(cut, kernel);
}

static ct_status launch_tiling(const ct_attention *attention, int side, tiling t,
                               const ct_buffer *records) {
    int64_t places = count_places(&attention->plan, side, 64 * (int64_t)t.consumers);
    ct_attention_kernel kernel = {.groups = ct_min(places, attention->device->info.compute_units),
                                  .group_size = (1 + (int64_t)t.consumers) * WARPGROUP,
                                  .products = 2 + side,
                                  .extra_count = side == FORWARD ? 1 : 2};
    CT_TRY(ct_kernel_get(
        attention->device, &kernel.kernel, "attention_wgmma", ct_cl_attention_wgmma,
        WARP_DEFINES "#define CONSUMERS %d\n#define OWN_STAGES %d\n#define OTHER_STAGES %d\n",
        WARP_VALUES(attention, side, t.tile), t.consumers, t.own_stages, t.other_stages));
    ct_buffer *maps;
    CT_TRY(ct_buffer_allocate(attention->device, kernel.groups * MAPS_BYTES, &maps));
    kernel.extra[0] = CT_ARGUMENT_BUFFER(maps);
    kernel.extra[1] = CT_ARGUMENT_BUFFER(records);
    ct_status status = ct_attention_launch(attention, &kernel);
    ct_buffer_release(maps);
    return status;
}

static ct_status launch_wgmma(const ct_attention *attention, int side, const ct_buffer *records) {
    return launch_tiling(attention, side, choose_tiling(attention, side), records);
}

static ct_status launch_tall_wgmma(const ct_attention *attention, int side,
                                   const ct_buffer *records) {
    return launch_tiling(attention, side, (tiling){3, 128, 2, 4}, records);
}

static bool is_readable(const attention_view *x, int64_t lines) {
    return ct_attention_is_aligned(x, CHUNK) && (x->batch | x->head | x->line) >= 0 &&
           (x->line || lines == 1);
}

/* Point `attention` at copies of the operands that need them. The caller releases `*copies`, also
 * on failure. */
static ct_status conform(ct_attention *attention, ct_buffer **copies) {
    const ct_attention given = *attention;
    attention_plan *p = &attention->plan;
    const struct {
        ct_attention_buffer buffer;
        attention_view *view;
        int64_t heads, lines, width;
    } operands[] = {
        {CT_ATTENTION_Q, &p->q, p->heads, p->queries, p->key_width},
        {CT_ATTENTION_K, &p->k, p->heads / p->sharing, p->keys, p->key_width},
        {CT_ATTENTION_V, &p->v, p->heads / p->sharing, p->keys, p->value_width},
        {CT_ATTENTION_D_OUT, &p->d_out, p->heads, p->queries, p->value_width},
    };
    int64_t parts = given.dtype == CT_FLOAT32 ? 3 : 1, size = 0;
    int wanted = 0;
    for (int i = 0; i < 3 + given.is_backward; i++) {
        if (parts == 1 && is_readable(operands[i].view, operands[i].lines))
            continue;
        int64_t head = operands[i].lines * operands[i].width;
        int64_t batch = operands[i].heads * parts * head;
        *operands[i].view = (attention_view){size, batch, head, operands[i].width, 1};
        size += p->batches * batch;
        wanted |= 1 << i;
    }
    if (!wanted)
        return CT_OK;

    ct_kernel *kernel;
    CT_TRY(ct_kernel_get(given.device, &kernel, "attention_parts", ct_cl_attention_parts,
                         "#define FORMAT_%s\n", ct_dtype_name(given.dtype)));
    CT_TRY(ct_buffer_allocate(given.device, 2 * size, copies));
    ct_argument arguments[] = {CT_ARGUMENT(given.plan), [5] = CT_ARGUMENT(*p),
                               CT_ARGUMENT_BUFFER(*copies), CT_ARGUMENT(wanted)};
    for (size_t i = 0; i < CT_COUNT(operands); i++) {
        arguments[1 + i] = CT_ARGUMENT_BUFFER(given.buffers[operands[i].buffer]);
        if (wanted >> i & 1)
            attention->buffers[operands[i].buffer] = *copies;
    }
    int64_t groups = ct_min(ct_divide_up(size / parts, (int64_t)CHUNK * GROUP_ITEMS),
                            COPYING_GROUPS * (int64_t)given.device->info.compute_units);
    ct_launch launch = {.arguments = arguments,
                        .argument_count = CT_COUNT(arguments),
                        .global = {(size_t)groups * GROUP_ITEMS},
                        .local = {GROUP_ITEMS},
                        .label = "attention: copy",
                        .bytes = 2 * size + size / parts * ct_dtype_size(given.dtype)};
    return ct_kernel_launch(given.device, kernel, &launch);
}

static ct_status run_conformed(ct_attention attention,
                               ct_status (*launch)(const ct_attention *, int, const ct_buffer *)) {
    ct_buffer *records = NULL, *copies = NULL;
    ct_status status = CT_OK;
    if (attention.is_backward)
        status = ct_attention_make_records(&attention, is_in_bits(&attention), &records);
    if (status == CT_OK)
        status = conform(&attention, &copies);
    if (status == CT_OK)
        status = launch(&attention, attention.is_backward ? QUERIES : FORWARD, records);
    if (status == CT_OK && attention.is_backward)
        status = launch(&attention, KEYS, records);
    ct_buffer_release(records);
    ct_buffer_release(copies);
    return status;
}

ct_status ct_attention_by_mma(ct_attention attention) {
    return run_conformed(attention, launch_mma);
}

ct_status ct_attention_by_wgmma(ct_attention attention) {
    return run_conformed(attention, launch_wgmma);
}

ct_status ct_attention_by_tall_wgmma(ct_attention attention) {
    return run_conformed(attention, launch_tall_wgmma);
}
