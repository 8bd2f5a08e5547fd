/* The attention routes in plain OpenCL C, shaped for GPUs and for CPUs: cutting their work. */
#include "ops/attention/route.h"

#include <string.h>

enum {
    MOST_GROUPS = 1 << 22, /* kernels loop beyond it, as drivers count items in 32 bits */
    TILE_LINES = 64,       /* OWN in attention/tiled.cl */
    BAND_COLUMNS = 64,
    CHUNK_BYTES = 16,
};

static int64_t count_heads(const attention_plan *p) { return (int64_t)p->batches * p->heads; }

static int number_size(const ct_attention *attention) {
    return ct_dtype_size(ct_attention_number(attention));
}

ct_status ct_attention_launch(const ct_attention *attention, const ct_attention_kernel *kernel) {
    const attention_plan *p = &attention->plan;
    ct_argument arguments[1 + CT_ATTENTION_BUFFERS + CT_COUNT(kernel->extra)] = {CT_ARGUMENT(*p)};
    int count = 1;
    for (int i = 0; i < (attention->is_backward ? CT_ATTENTION_BUFFERS : CT_ATTENTION_D_OUT); i++)
        arguments[count++] = CT_ARGUMENT_BUFFER(attention->buffers[i]);
    memcpy(arguments + count, kernel->extra, sizeof kernel->extra);

    int64_t widths = (int64_t)p->key_width + p->value_width, keys = p->keys;
    int64_t lines = count_heads(p) * p->queries + count_heads(p) / p->sharing * keys;
    int64_t seen = p->is_causal ? ct_min(keys, p->queries / 2 + 1) : keys;
    ct_launch launch = {
        .arguments = arguments,
        .argument_count = count + kernel->extra_count,
        .global = {(size_t)(ct_min(kernel->groups, MOST_GROUPS) * kernel->group_size)},
        .local = {(size_t)kernel->group_size},
        .label = attention->label,
        .bytes = lines * widths * ct_dtype_size(attention->dtype),
        .operations = count_heads(p) * p->queries * seen * widths * kernel->products,
    };
    return ct_kernel_launch(attention->device, kernel->kernel, &launch);
}

/* ---- GPUs ---- */

#define GPU_DEFINES "#define FORMAT_%s\n#define UNROLLS %d\n"
#define GPU_VALUES(a) ct_dtype_name((a)->dtype), (a)->device->info.kind != CT_DEVICE_CPU

/* The elements that `load_chunk` can take at once from both arrays, if their lines are `whole`. */
static int chunk_width(const ct_attention *attention, const attention_view *x,
                       const attention_view *y, bool whole) {
    int width = CHUNK_BYTES / ct_dtype_size(attention->dtype);
    bool are_aligned = ct_attention_is_aligned(x, width) && ct_attention_is_aligned(y, width);
    return whole && are_aligned ? width : 1;
}

ct_status ct_attention_make_records(const ct_attention *attention, bool folds,
                                    ct_buffer **records) {
    const attention_plan *p = &attention->plan;
    int64_t count = count_heads(p) * ct_round_up(p->queries, RECORD_ROUNDING);
    ct_attention_kernel kernel = {.groups = count * RECORD_TEAM / GROUP_ITEMS,
                                  .group_size = GROUP_ITEMS};
    CT_TRY(ct_kernel_get(attention->device, &kernel.kernel, "attention_records",
                         ct_cl_attention_records, GPU_DEFINES "#define WIDTH %d\n",
                         GPU_VALUES(attention),
                         chunk_width(attention, &p->out, &p->d_out, p->value_width % 8 == 0)));
    CT_TRY(ct_buffer_allocate(attention->device, count * 4 * number_size(attention), records));
    int flag = folds;
    kernel.extra[kernel.extra_count++] = CT_ARGUMENT_BUFFER(*records);
    kernel.extra[kernel.extra_count++] = CT_ARGUMENT(flag);
    ct_attention step = *attention;
    step.label = "attention: records";
    return ct_attention_launch(&step, &kernel);
}

static ct_status launch_tiled(const ct_attention *attention, int side, const ct_buffer *records) {
    const attention_plan *p = &attention->plan;
    int64_t width = side == FORWARD   ? p->value_width
                    : side == QUERIES ? p->key_width
                                      : ct_attention_widest(attention);
    bool is_cramped = ct_has_few_registers(&attention->device->info);
    bool is_roomy = !is_cramped && number_size(attention) == 4;
    int bands = width > BAND_COLUMNS && is_roomy ? 2 : 1;
    /* The side of the keys has two sets of sums, which leave no registers for unrolling. */
    int steps = is_roomy && side != KEYS ? 4 : 1;
    int64_t tiles = side == KEYS ? count_heads(p) / p->sharing * ct_divide_up(p->keys, TILE_LINES)
                                 : count_heads(p) * ct_divide_up(p->queries, TILE_LINES);
    int64_t strips = ct_divide_up(width, (int64_t)bands * BAND_COLUMNS);
    ct_attention_kernel kernel = {.groups = tiles * strips,
                                  .group_size = GROUP_ITEMS,
                                  .products = 2 + side,
                                  .extra = {CT_ARGUMENT_BUFFER(records)},
                                  .extra_count = side != FORWARD};
    for (int pass = 0; pass < 1 + (is_cramped && side == KEYS); pass++) {
        CT_TRY(ct_kernel_get(
            attention->device, &kernel.kernel, "attention_tiled", ct_cl_attention_tiled,
            GPU_DEFINES "#define SIDE %d\n#define BANDS %d\n#define OTHER %d\n#define STEPS %d\n"
                        "#define IS_CRAMPED %d\n#define PASS %d\n",
            GPU_VALUES(attention), side, bands, is_roomy ? 64 : 32, steps, is_cramped, pass));
        CT_TRY(ct_attention_launch(attention, &kernel));
    }
    return CT_OK;
}

ct_status ct_attention_by_tiles(ct_attention attention) {
    if (!attention.is_backward)
        return launch_tiled(&attention, FORWARD, NULL);
    ct_buffer *records = NULL;
    ct_status status = ct_attention_make_records(&attention, false, &records);
    for (int side = QUERIES; side <= KEYS && status == CT_OK; side++)
        status = launch_tiled(&attention, side, records);
    ct_buffer_release(records);
    return status;
}

ct_status ct_attention_launch_pieces(ct_attention attention, ct_attention_kernel kernel) {
    const attention_plan *p = &attention.plan;
    kernel.extra_count = 1;

    /* It is built even while one piece will do, so that a growing cache never waits for it. */
    ct_attention_kernel merge = {
        .groups = count_heads(p) * p->queries, .group_size = GROUP_ITEMS, .extra_count = 1};
    CT_TRY(ct_kernel_get(attention.device, &merge.kernel, "attention_merge", ct_cl_attention_merge,
                         GPU_DEFINES, GPU_VALUES(&attention)));
    if (p->pieces == 1)
        return ct_attention_launch(&attention, &kernel);

    ct_buffer *partial;
    int64_t bytes = merge.groups * p->pieces * (p->value_width + 2) * number_size(&attention);
    CT_TRY(ct_buffer_allocate(attention.device, bytes, &partial));
    kernel.extra[0] = merge.extra[0] = CT_ARGUMENT_BUFFER(partial);
    ct_status status = ct_attention_launch(&attention, &kernel);
    attention.label = "attention: merge";
    if (status == CT_OK)
        status = ct_attention_launch(&attention, &merge);
    ct_buffer_release(partial);
    return status;
}

ct_status ct_attention_by_vector(ct_attention attention) {
    attention_plan *p = &attention.plan;
    int rows = p->queries == 1 ? 1 : 4;
    int64_t tiles = count_heads(p) * ct_divide_up(p->queries, rows);

    /* Keys are cut finer until the device is full, unless a second launch would take longer. */
    int64_t span = VECTOR_WEIGHT_BYTES / rows / number_size(&attention);
    int64_t wanted = 4 * (int64_t)attention.device->info.compute_units;
    while (span > GROUP_ITEMS && p->keys > 2 * GROUP_ITEMS &&
           tiles * ct_divide_up(p->keys, span) < wanted)
        span /= 2;
    p->span = (int)span;
    p->pieces = (int)ct_divide_up(p->keys, span);

    bool whole =
        (p->key_width | p->value_width) % (CHUNK_BYTES / ct_dtype_size(attention.dtype)) == 0;
    ct_attention_kernel kernel = {
        .groups = tiles * p->pieces, .group_size = GROUP_ITEMS, .products = 2};
    CT_TRY(ct_kernel_get(attention.device, &kernel.kernel, "attention_vector",
                         ct_cl_attention_vector,
                         GPU_DEFINES "#define ROWS %d\n#define WIDTH %d\n#define FLIGHT %d\n",
                         GPU_VALUES(&attention), rows, chunk_width(&attention, &p->k, &p->v, whole),
                         attention.device->info.kind == CT_DEVICE_CPU ? 1 : 8));
    return ct_attention_launch_pieces(attention, kernel);
}

/* ---- CPUs ---- */

static int cpu_lanes(const ct_attention *attention) {
    int64_t bytes = 4 * ct_min(ct_max(attention->device->info.float_lanes, 4), 16);
    return (int)bytes / number_size(attention);
}

/* A block of sums is two vectors wide, and fills half of the vector registers. */
static ct_status get_cpu_kernel(const ct_attention *attention, const char *name, const char *source,
                                ct_kernel **out) {
    return ct_kernel_get(attention->device, out, name, source,
                         "#define FORMAT_%s\n#define WIDTH %d\n#define ROWS %d\n",
                         ct_dtype_name(attention->dtype), cpu_lanes(attention),
                         attention->device->info.float_lanes >= 16 ? 8 : 4);
}

ct_status ct_attention_by_cpu_vector(ct_attention attention) {
    ct_attention_kernel kernel = {
        .groups = count_heads(&attention.plan), .group_size = 1, .products = 2};
    CT_TRY(
        get_cpu_kernel(&attention, "attention_vector", ct_cl_attention_cpu_vector, &kernel.kernel));
    return ct_attention_launch(&attention, &kernel);
}

/* The fewest pieces of a head, up to `most`, that keep the cores `percent` busy. */
static int count_pieces(int64_t heads, int64_t cores, int64_t most, int percent) {
    int pieces = 1;
    while (pieces < most && 100 * heads * pieces < percent * ct_round_up(heads * pieces, cores))
        pieces++;
    return pieces;
}

/* The numbers that one worker takes from its slab, in attention/cpu.cl. */
static int64_t count_slab(const ct_attention *attention, int64_t panel) {
    const attention_plan *p = &attention->plan;
    int64_t keys = ct_round_up(p->key_width, panel), values = ct_round_up(p->value_width, panel);
    int64_t block = CPU_BLOCK * (keys + values), scores = CPU_BLOCK * panel;
    if (!attention->is_backward)
        return block + scores + panel * (keys + values) + CPU_TILE * (keys + values + 2);
    int64_t own_blocks = ct_divide_up(ct_divide_up(p->keys, CPU_BLOCK), p->pieces);
    return (1 + own_blocks) * block + 2 * (scores + panel * values) +
           CPU_TILE * (3 * keys + 2 * values + 3);
}

ct_status ct_attention_by_panels(ct_attention attention) {
    attention_plan *p = &attention.plan;
    bool is_backward = attention.is_backward;
    int64_t cores = attention.device->info.compute_units, lanes = cpu_lanes(&attention);
    int64_t heads = count_heads(p) / (is_backward ? p->sharing : 1);
    int64_t panels = ct_divide_up(p->queries, 2 * lanes);
    /* Pieces of the backward pass take seven products where a whole head takes five. */
    p->pieces = is_backward ? count_pieces(heads, cores, ct_max(panels, p->keys / CPU_BLOCK), 70)
                            : count_pieces(heads, cores, panels, 90);

    ct_attention_kernel kernel = {.groups = ct_min(cores, heads * p->pieces),
                                  .group_size = 1,
                                  .products = is_backward ? 5 : 2};
    CT_TRY(get_cpu_kernel(&attention, is_backward ? "attention_backward" : "attention_forward",
                          ct_cl_attention_cpu, &kernel.kernel));
    ct_buffer *slabs;
    int64_t slab = count_slab(&attention, 2 * lanes), vectors = slab / lanes;
    CT_TRY(ct_buffer_allocate(attention.device, kernel.groups * slab * number_size(&attention),
                              &slabs));
    kernel.extra[kernel.extra_count++] = CT_ARGUMENT_BUFFER(slabs);
    kernel.extra[kernel.extra_count++] = CT_ARGUMENT(vectors);
    ct_status status = ct_attention_launch(&attention, &kernel);
    ct_buffer_release(slabs);
    return status;
}
