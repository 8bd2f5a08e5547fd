/* The steps that matmul routes share: cutting a product into tasks, copying an operand that a
 * kernel cannot read in place, launching, and checking a route on a sample. */
#include "ops/matmul/route.h"

#include "ops/launch.h"
#include "runtime/transfer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_GROUPS = 1 << 22, /* kernels loop beyond it, as drivers count items in 32 bits */
    MOST_PIECES = 512,     /* one work-item adds them up */
    SIMPLE_GROUP = 64,
    REPACK_STRIP = 8, /* STRIP in matmul/simple.cl */
};

bool ct_lines_are_pitched(const ct_lines *lines, int64_t k, int64_t alignment) {
    bool deep = ct_lines_run_along_depth(lines);
    int64_t pitch = ct_lines_pitch(lines);
    return (deep ? lines->depth_stride : lines->line_stride) == 1 &&
           pitch >= (deep ? k : lines->count) && lines->batch_stride >= 0 &&
           (lines->offset | pitch | lines->batch_stride) % alignment == 0;
}

const char *ct_matmul_format(ct_dtype dtype) {
    bool is_signed = ct_dtype_is(dtype, CT_KIND_SIGNED);
    return ct_dtype_name(is_signed ? dtype - CT_INT8 + CT_UINT8 : dtype);
}

int ct_matmul_number_size(ct_dtype dtype) {
    int size = ct_dtype_size(dtype);
    return size < 4 ? 2 * size : size;
}

static int64_t count_matrices(const ct_geometry *geometry, const ct_lines *lines) {
    return lines->batch_stride == 0 ? 1 : geometry->batch;
}

static int64_t count_outputs(const ct_geometry *geometry) {
    return geometry->batch * geometry->a.count * geometry->b.count;
}

int64_t ct_matmul_operand_bytes(const ct_matmul *matmul) {
    const ct_geometry *g = &matmul->geometry;
    int64_t lines = count_matrices(g, &g->a) * g->a.count + count_matrices(g, &g->b) * g->b.count;
    return lines * g->k * ct_dtype_size(matmul->dtype);
}

int64_t ct_matmul_count_tiles(const ct_matmul *matmul, int64_t tile_m, int64_t tile_n) {
    const ct_geometry *g = &matmul->geometry;
    return g->batch * ct_divide_up(g->a.count, tile_m) * ct_divide_up(g->b.count, tile_n);
}

void ct_matmul_put_vector_last(ct_matmul *matmul) {
    if (matmul->geometry.b.count == 1)
        return;
    ct_matmul before = *matmul;
    matmul->geometry.a = before.geometry.b;
    matmul->geometry.b = before.geometry.a;
    matmul->a = before.b;
    matmul->b = before.a;
}

void ct_matmul_divide(ct_matmul *matmul, int64_t tile_m, int64_t tile_n, int64_t wanted,
                      int64_t shortest) {
    ct_geometry *g = &matmul->geometry;
    int64_t tiles = ct_matmul_count_tiles(matmul, tile_m, tile_n);
    int64_t piece_bytes = count_outputs(g) * ct_matmul_number_size(matmul->dtype);
    int64_t affordable = ct_min(ct_matmul_operand_bytes(matmul) / piece_bytes, MOST_PIECES);
    int64_t pieces = ct_max(wanted / tiles, ct_fewest_pieces(matmul->device, g->k));
    pieces = ct_max(1, ct_min(ct_min(pieces, g->k / shortest), affordable));
    g->tile_m = tile_m;
    g->tile_n = tile_n;
    g->tiles_m = ct_divide_up(g->a.count, tile_m);
    g->tiles_n = ct_divide_up(g->b.count, tile_n);
    g->span = pieces == 1 ? g->k : ct_round_up(ct_divide_up(g->k, pieces), 64);
    g->pieces = ct_divide_up(g->k, g->span);
    g->tasks = tiles * g->pieces;
}

static void set_groups(ct_launch *launch, int64_t groups, int64_t group_size) {
    launch->global[0] = (size_t)(ct_min(groups, MOST_GROUPS) * group_size);
    launch->local[0] = (size_t)group_size;
}

static ct_status get_kernel(const ct_matmul *matmul, const ct_attachment *prologue,
                            const ct_attachment *epilogue, const char *name, const char *source,
                            const char *own_defines, ct_kernel **out) {
    char defines[512];
    bool has_pairs = epilogue && matmul->has_pairs;
    snprintf(defines, sizeof defines,
             "#define FORMAT_%s\n#define HAS_PAIRS %d\n#define RUN_WIDTH %d\n%s",
             ct_matmul_format(matmul->dtype), has_pairs,
             epilogue ? epilogue->code.lanes << has_pairs : 1, own_defines);
    return ct_attachment_get_kernel(matmul->device, out, prologue, epilogue, name, source, defines);
}

/* Where k is cut, the epilogue is left for the kernel that adds up the pieces. */
static ct_attachment *own_epilogue(const ct_matmul *matmul) {
    return matmul->geometry.pieces == 1 ? matmul->epilogue : NULL;
}

void ct_matmul_fit_epilogue(const ct_matmul *matmul, int width, int64_t row) {
    if (own_epilogue(matmul))
        ct_attachment_fit(matmul->epilogue, width >> matmul->has_pairs,
                          (row % width ? row : width) >> matmul->has_pairs);
}

void ct_matmul_fit_prologue(const ct_matmul *matmul, int width) {
    if (matmul->prologue) {
        ct_attachment_fit(matmul->prologue, width, width);
        matmul->prologue->code.reads_fields = true;
    }
    ct_matmul_fit_epilogue(matmul, matmul->prologue ? width : 1, 1);
}

ct_status ct_matmul_get_kernel(const ct_matmul *matmul, ct_matmul_kernel *kernel, const char *name,
                               const char *source, const char *format, ...) {
    char defines[384];
    va_list values;
    va_start(values, format);
    vsnprintf(defines, sizeof defines, format, values);
    va_end(values);
    return get_kernel(matmul, matmul->prologue, own_epilogue(matmul), name, source, defines,
                      &kernel->kernel);
}

static ct_status launch_items(const ct_matmul *matmul, ct_kernel *kernel, int64_t items,
                              ct_launch launch) {
    int64_t group_size = ct_min(SIMPLE_GROUP, ct_kernel_max_group_size(kernel));
    set_groups(&launch, ct_divide_up(items, group_size), group_size);
    return ct_kernel_launch(matmul->device, kernel, &launch);
}

ct_status ct_matmul_launch_simple(const ct_matmul *matmul, const char *name, int64_t items,
                                  ct_launch launch) {
    ct_kernel *kernel;
    CT_TRY(get_kernel(matmul, NULL, NULL, name, ct_cl_matmul_simple, "", &kernel));
    return launch_items(matmul, kernel, items, launch);
}

/* Room for PRODUCT_PARAMETERS, and a kernel's own. */
typedef struct {
    ct_argument all[8 + 2 * CT_ATTACHMENT_ARGUMENTS];
    int count;
} argument_list;

static void list_buffer(argument_list *list, const ct_buffer *buffer,
                        const ct_attachment *attachment) {
    list->all[list->count++] = CT_ARGUMENT_BUFFER(buffer);
    list->count += ct_attachment_arguments(attachment, list->all + list->count);
}

/* A launch on PRODUCT_PARAMETERS, that is labelled and costed as the whole product. It writes to
 * `partial`, unless that is NULL. */
static ct_launch describe(const ct_matmul *matmul, const ct_geometry *g, const ct_buffer *partial,
                          argument_list *list) {
    const ct_attachment *prologue = matmul->prologue, *epilogue = partial ? NULL : matmul->epilogue;
    list->all[0] = CT_ARGUMENT(*g);
    list->count = 1;
    list_buffer(list, matmul->a, prologue);
    list_buffer(list, matmul->b, NULL);
    list_buffer(list, partial ? partial : matmul->out, epilogue);

    int64_t outputs = count_outputs(g), size = ct_dtype_size(matmul->dtype);
    int64_t per_step = ct_dtype_is(matmul->dtype, CT_KIND_COMPLEX) ? 8 : 2;
    int64_t bytes = ct_matmul_operand_bytes(matmul) +
                    (prologue ? ct_attachment_bytes(prologue) - prologue->size * size : 0) +
                    (epilogue ? ct_attachment_bytes(epilogue) : outputs * size);
    return (ct_launch){list->all, list->count, .label = matmul->label, .bytes = bytes,
                       .operations = per_step * outputs * g->k};
}

/* The geometry as kernels take it: with its target spelt out, which is row-major unless an update
 * gave one and the kernel writes `to_result`. */
static ct_geometry aimed(const ct_matmul *matmul, bool to_result) {
    ct_geometry g = matmul->geometry;
    if (!to_result || !ct_matmul_is_update(matmul))
        g.out = (ct_target){.batch_stride = g.a.count * g.b.count, .pitch = g.b.count};
    return g;
}

ct_status ct_route_direct(ct_matmul matmul) {
    ct_geometry geometry = aimed(&matmul, true);
    ct_kernel *kernel;
    argument_list list;
    CT_TRY(get_kernel(&matmul, NULL, matmul.epilogue, "matmul_direct", ct_cl_matmul_simple, "",
                      &kernel));
    return launch_items(&matmul, kernel, count_outputs(&geometry),
                        describe(&matmul, &geometry, NULL, &list));
}

ct_summation ct_summation_direct(ct_matmul matmul) {
    return (ct_summation){matmul.geometry.k, 1, matmul.geometry.k, 1, CT_AS_GIVEN};
}

static ct_status launch_into(const ct_matmul *matmul, const ct_matmul_kernel *kernel,
                             const ct_buffer *partial) {
    ct_geometry geometry = aimed(matmul, !partial);
    argument_list list;
    ct_launch launch = describe(matmul, &geometry, partial, &list);
    memcpy(list.all + list.count, kernel->extra, sizeof kernel->extra);
    launch.argument_count += kernel->extra_count;
    set_groups(&launch, kernel->groups, kernel->group_size);
    return ct_kernel_launch(matmul->device, kernel->kernel, &launch);
}

/* The product whose pieces are added up: for an epilogue, the complex one that has these parts. */
static ct_matmul as_summed(ct_matmul matmul) {
    if (matmul.epilogue && matmul.has_pairs) {
        matmul.dtype = matmul.epilogue->code.dtype;
        matmul.geometry.b.count /= 2;
        matmul.has_pairs = false;
    }
    return matmul;
}

ct_status ct_matmul_launch(const ct_matmul *matmul, const ct_matmul_kernel *kernel) {
    if (matmul->geometry.pieces == 1)
        return launch_into(matmul, kernel, NULL);

    ct_matmul summed = as_summed(*matmul);
    ct_geometry geometry = aimed(&summed, true);
    int64_t outputs = count_outputs(&geometry);
    int64_t bytes = geometry.pieces * outputs * ct_matmul_number_size(summed.dtype);
    ct_kernel *sum;
    ct_buffer *partial;
    CT_TRY(get_kernel(&summed, NULL, summed.epilogue, "matmul_sum", ct_cl_matmul_simple, "", &sum));
    CT_TRY(ct_buffer_allocate(matmul->device, bytes, &partial));
    argument_list list = {{CT_ARGUMENT(geometry), CT_ARGUMENT_BUFFER(partial)}, 2};
    list_buffer(&list, matmul->out, matmul->epilogue);
    ct_status status = launch_into(matmul, kernel, partial);
    if (status == CT_OK)
        status =
            launch_items(matmul, sum, outputs,
                         (ct_launch){list.all, list.count, .label = "matmul: sum", .bytes = bytes});
    ct_buffer_release(partial);
    return status;
}

ct_status ct_matmul_repack(const ct_matmul *matmul, ct_lines *lines, ct_buffer **buffer,
                           bool along_depth, int64_t alignment, ct_buffer **copy) {
    int64_t k = matmul->geometry.k, matrices = count_matrices(&matmul->geometry, lines);
    int64_t rows = along_depth ? lines->count : k, columns = along_depth ? k : lines->count;
    int64_t pitch = ct_round_up(columns, alignment);
    int64_t bytes = matrices * rows * pitch * ct_dtype_size(matmul->dtype);
    CT_TRY(ct_buffer_allocate(matmul->device, bytes, copy));

    int64_t source[4] = {lines->offset, lines->batch_stride,
                         along_depth ? lines->line_stride : lines->depth_stride,
                         along_depth ? lines->depth_stride : lines->line_stride};
    ct_argument arguments[] = {CT_ARGUMENT(matrices),    CT_ARGUMENT(rows),
                               CT_ARGUMENT(columns),     CT_ARGUMENT(pitch),
                               CT_ARGUMENT(source),      CT_ARGUMENT_BUFFER(*buffer),
                               CT_ARGUMENT_BUFFER(*copy)};
    ct_launch launch = {arguments, CT_COUNT(arguments), .label = "matmul: copy",
                        .bytes = 2 * bytes};
    *buffer = *copy;
    *lines = (ct_lines){.count = lines->count,
                        .batch_stride = matrices == 1 ? 0 : rows * pitch,
                        .line_stride = along_depth ? pitch : 1,
                        .depth_stride = along_depth ? 1 : pitch};
    int64_t items = matrices * ct_divide_up(rows, REPACK_STRIP) * pitch;
    return ct_matmul_launch_simple(matmul, "matmul_repack", items, launch);
}

static ct_status make_sample(const ct_matmul *matmul, int64_t count, uint32_t seed,
                             ct_buffer **out) {
    CT_TRY(ct_buffer_allocate(matmul->device, count * ct_dtype_size(matmul->dtype), out));
    ct_argument arguments[] = {CT_ARGUMENT(count), CT_ARGUMENT(seed), CT_ARGUMENT_BUFFER(*out)};
    ct_launch launch = {arguments, CT_COUNT(arguments), .label = matmul->label};
    return ct_matmul_launch_simple(matmul, "matmul_sample", count, launch);
}

static int64_t count_reached(const ct_geometry *g, const ct_lines *lines) {
    return lines->offset + (g->batch - 1) * lines->batch_stride +
           (lines->count - 1) * lines->line_stride + (g->k - 1) * lines->depth_stride + 1;
}

/* The result starts as noise: a recycled buffer might hold the right answer already. */
static ct_status fetch_result(ct_matmul sample, ct_status (*route)(ct_matmul), char *result) {
    sample.out = NULL;
    ct_status status = make_sample(&sample, count_outputs(&sample.geometry), 0, &sample.out);
    if (status == CT_OK)
        status = route(sample);
    if (status == CT_OK)
        status = ct_buffer_download(sample.out, 0, result, sample.out->size);
    ct_buffer_release(sample.out);
    return status;
}

/* Whether `some` is every `step`-th row of the result `all`. */
static bool rows_agree(const ct_matmul *sample, const char *all, const char *some, int64_t step) {
    const ct_geometry *g = &sample->geometry;
    int64_t bytes = g->b.count * ct_dtype_size(sample->dtype);
    for (int64_t matrix = 0; matrix < g->batch; matrix++)
        for (int64_t row = 0; row < g->a.count; row += step, some += bytes)
            if (memcmp(all + (matrix * g->a.count + row) * bytes, some, bytes) != 0)
                return false;
    return true;
}

ct_status ct_matmul_self_check(ct_matmul sample, ct_status (*route)(ct_matmul), bool *exact) {
    const ct_geometry *g = &sample.geometry;
    size_t bytes = (size_t)(count_outputs(g) * ct_dtype_size(sample.dtype));
    char *results = malloc(2 * bytes);
    if (!results)
        return CT_FAIL_HOST_MEMORY();
    sample.a = sample.b = NULL;
    ct_status status = make_sample(&sample, count_reached(g, &g->a), 1U << 30, &sample.a);
    if (status == CT_OK)
        status = make_sample(&sample, count_reached(g, &g->b), 1U << 31, &sample.b);

    /* The direct kernel is slow on a large sample. An odd step still meets every row of a tile. */
    int64_t step = g->a.count / 256 * 2 + 1;
    ct_matmul thinned = sample;
    thinned.geometry.a.count = ct_divide_up(g->a.count, step);
    thinned.geometry.a.line_stride *= step;
    if (status == CT_OK)
        status = fetch_result(thinned, ct_route_direct, results + bytes);
    if (status == CT_OK)
        status = fetch_result(sample, route, results);
    *exact = status == CT_OK && rows_agree(&sample, results, results + bytes, step);
    ct_buffer_release(sample.a);
    ct_buffer_release(sample.b);
    free(results);
    return status;
}
