/* What a matmul route is, and the steps that routes share. Private to this folder.
 *
 * Scratch memory stays within three times the operands: once for the sums of the pieces of k, and
 * twice for a route's own copies. */
#pragma once

#include "fusion/attachment.h"
#include "graph/primitive.h"
#include "ops/matmul/primitive.h"
#include "ops/matmul/update.h"
#include "runtime/kernel.h"

/* A task is one tile of one product, summed over one piece of k that is `span` long. The
 * stride of an operand's axis of length 1 is made to look dense. This goes to kernels as it is. */
typedef struct {
    int64_t batch, k;
    ct_lines a, b;
    int64_t tile_m, tile_n, span;
    int64_t tiles_m, tiles_n, pieces, tasks;
    ct_target out; /* all zeros for a result that is simply row-major */
} ct_geometry;

/* A product on its way to the device. Its pointers are borrowed. */
typedef struct {
    ct_device *device;
    ct_dtype dtype;
    ct_precision precision;
    ct_geometry geometry;
    ct_buffer *a, *b, *out;
    ct_attachment *prologue, *epilogue; /* in place of the larger operand and `out`, or NULL */
    const char *label;
    bool conjugates_a, conjugates_b; /* only in an update */
    bool
        has_pairs; /* of steps of k, which are those of complex numbers, and must stay in one run */
} ct_matmul;

/* An update is one of many products of different shapes, so compiles count for more than the fit of
 * a kernel. It also needs a route that can write to a target. */
static inline bool ct_matmul_is_update(const ct_matmul *matmul) {
    return matmul->geometry.out.pitch != 0;
}

/* Queue the products into `out`, by the first route that suits them. Unlocks. */
ct_status ct_matmul_run(ct_matmul matmul);

/* The name of that route. The buffers may be NULL. Unlocks. */
const char *ct_matmul_route(const ct_matmul *matmul);

/* The elementwise work that this route takes. Never unlocks. */
ct_offer ct_matmul_offer(const ct_matmul *matmul);

/* Which factor is the first in a multiply-add, as that changes the roundings of a complex one. With
 * either of the last two, the route calls `ct_matmul_put_vector_last`. */
typedef enum { CT_AS_GIVEN, CT_MATRIX_FIRST, CT_VECTOR_FIRST } ct_factor_order;

/* The order in which a route adds up the k products of one element, which the host follows to get
 * the same bits. Each piece of k, `span` long, is dealt out in turn to `lanes` sums. A lane chains
 * `run` multiply-adds from zero, and then adds that to its total. The totals of each `chunk`
 * neighbouring lanes are folded by halves, and then the chunks are. */
typedef struct {
    int64_t span, lanes, run, chunk;
    ct_factor_order factors;
} ct_summation;

/* That of the route that the product would take; false if only the hardware knows it. */
bool ct_matmul_summation(const ct_matmul *matmul, ct_summation *out);
ct_summation ct_summation_direct(ct_matmul matmul);
ct_summation ct_summation_vector(ct_matmul matmul);
ct_summation ct_summation_tiled(ct_matmul matmul);
ct_summation ct_summation_cpu_vector(ct_matmul matmul);
ct_summation ct_summation_packed(ct_matmul matmul);
bool ct_summation_real(ct_matmul matmul, ct_summation *out);

/* The real product that the `real` route makes of a complex one. */
ct_matmul ct_matmul_of_parts(ct_matmul matmul);

/* Compute the products on the host. Never unlocks. */
ct_status ct_matmul_run_on_host(ct_matmul matmul);

/* The routes. Each queues its own copy of `matmul`, and unlocks. */
ct_status ct_route_direct(ct_matmul matmul);
ct_status ct_route_narrow(ct_matmul matmul);
ct_status ct_route_vector(ct_matmul matmul);
ct_status ct_route_tiled(ct_matmul matmul);
ct_status ct_route_cpu_vector(ct_matmul matmul);
ct_status ct_route_packed(ct_matmul matmul);
ct_status ct_route_mma(ct_matmul matmul);
ct_status ct_route_skinny(ct_matmul matmul);
ct_status ct_route_wgmma(ct_matmul matmul);
ct_status ct_route_dmma(ct_matmul matmul);
ct_status ct_route_split(ct_matmul matmul);
ct_status ct_route_clblast(ct_matmul matmul);
ct_status ct_route_real(ct_matmul matmul);

/* The work-items in a group of the portable GPU kernels. */
enum { CT_MATMUL_GROUP = 256 };

/* Whether CLBlast can compute `matmul` within its index range and our bound on scratch, and
 * whether it would take its path for large sizes. Both unlock. */
bool ct_clblast_can_run(const ct_matmul *matmul);
bool ct_clblast_is_large(const ct_matmul *matmul);

/* Whether neighbours in memory lie along k, rather than across lines. */
static inline bool ct_lines_run_along_depth(const ct_lines *lines) {
    int64_t along = ct_abs(lines->depth_stride), across = ct_abs(lines->line_stride);
    return along == 1 || (across != 1 && along <= across);
}

/* The stride between the runs of neighbours. */
static inline int64_t ct_lines_pitch(const ct_lines *lines) {
    return ct_lines_run_along_depth(lines) ? lines->line_stride : lines->depth_stride;
}

/* Whether `lines` is made of dense runs that follow each other in memory without overlap, and that
 * start at multiples of `alignment` elements. */
bool ct_lines_are_pitched(const ct_lines *lines, int64_t k, int64_t alignment);

/* Whether those runs are also whole chunks of so many elements. */
static inline bool ct_lines_are_in_chunks(const ct_lines *lines, int64_t k, int64_t chunk) {
    return ct_lines_are_pitched(lines, k, chunk) &&
           (ct_lines_run_along_depth(lines) ? k : lines->count) % chunk == 0;
}

/* The name that selects `dtype` in matmul/common.cl, and the bytes of a sum there. */
const char *ct_matmul_format(ct_dtype dtype);
int ct_matmul_number_size(ct_dtype dtype);

/* The bytes of both operands, counting a matrix that is repeated over the batch once. */
int64_t ct_matmul_operand_bytes(const ct_matmul *matmul);

int64_t ct_matmul_count_tiles(const ct_matmul *matmul, int64_t tile_m, int64_t tile_n);

/* Make the vectors of a product of a matrix and a few vectors its `b`. The kernels that ask for
 * this put the result where it belonged before. */
void ct_matmul_put_vector_last(ct_matmul *matmul);

/* After that, how many vectors the kernel is made for. */
static inline int ct_matmul_count_vectors(const ct_matmul *matmul) {
    return (int)ct_power_of_two_up(matmul->geometry.b.count);
}

/* Unrolled loops keep a GPU's loads in flight; on a CPU driver they only take long to compile. */
static inline bool ct_matmul_unrolls(const ct_matmul *matmul) {
    return matmul->device->info.kind != CT_DEVICE_CPU;
}

/* Cut the product into tiles and, while there are fewer than `wanted` tasks, k into pieces that are
 * multiples of 64 and at least `shortest` long. */
void ct_matmul_divide(ct_matmul *matmul, int64_t tile_m, int64_t tile_n, int64_t wanted,
                      int64_t shortest);

typedef struct {
    ct_kernel *kernel;
    int64_t groups, group_size;
    ct_argument extra[3]; /* after PRODUCT_PARAMETERS */
    int extra_count;
} ct_matmul_kernel;

/* Fit the epilogue, if any, to a kernel that stores runs of `width` sums from rows of `row`. */
void ct_matmul_fit_epilogue(const ct_matmul *matmul, int width, int64_t row);

/* Fit the prologue, if any, to a GPU's kernel that loads whole runs of `width`; and the epilogue to
 * its storing one sum at a time. */
void ct_matmul_fit_prologue(const ct_matmul *matmul, int width);

/* Set `kernel->kernel`, as `ct_kernel_get` would, for a divided product: with its format defined,
 * and with its attachments. Unlocks. */
ct_status ct_matmul_get_kernel(const ct_matmul *matmul, ct_matmul_kernel *kernel, const char *name,
                               const char *source, const char *format, ...)
    __attribute__((format(printf, 5, 6)));

/* Launch a divided product, and add up its pieces. Unlocks. */
ct_status ct_matmul_launch(const ct_matmul *matmul, const ct_matmul_kernel *kernel);

/* Launch the kernel `name` of matmul/simple.cl over `items`. Unlocks. */
ct_status ct_matmul_launch_simple(const ct_matmul *matmul, const char *name, int64_t items,
                                  ct_launch launch);

/* Copy an operand to pitched runs along k or across lines, and point `lines` and `buffer` at the
 * copy. The caller releases `*copy`, also on failure. Unlocks. */
ct_status ct_matmul_repack(const ct_matmul *matmul, ct_lines *lines, ct_buffer **buffer,
                           bool along_depth, int64_t alignment, ct_buffer **copy);

/* Set `*exact` to whether `route` agrees with the direct kernel, on operands of `sample`'s geometry
 * whose product is exact in every dtype. Unlocks. */
ct_status ct_matmul_self_check(ct_matmul sample, ct_status (*route)(ct_matmul), bool *exact);
