/* What a convolution's route is, and the steps that routes share. Private to this folder.
 * kernels/conv/geometry.cl defines the terms. */
#pragma once

#include "fusion/attachment.h"
#include "graph/primitive.h"
#include "ops/launch.h"

#include "conv/geometry.cl"

/* A convolution on its way to the device. Its pointers are borrowed. */
typedef struct {
    ct_device *device;
    ct_dtype dtype;
    bool for_weights; /* it computes w from x and y, and otherwise y from x and w */
    /* Its result is y all the same, but its geometry has the start, the stride and the dilation
     * that lead from x to y, until it is cut into phases. */
    bool is_transposed;
    conv_geometry geometry;
    ct_buffer *x, *dense, *out; /* `dense` is the input other than x */
    const char *label;
    ct_attachment *epilogue; /* in place of `out`, or NULL */

    /* Set by routes. */

    /* The kernel stores runs of `run` neighbours, each within a `row`: see `ct_attachment_fit`. */
    int run, row;
    int64_t part_strides[2]; /* of `x` and `dense`, once they are copied for tensor cores */
} ct_conv;

/* Into how many pieces its sums are to be cut. Never unlocks. */
int64_t ct_conv_count_pieces(const ct_conv *conv);

/* Queue it, by the first route that suits it. Unlocks. */
ct_status ct_conv_run(ct_conv conv);

/* The name of that route. The buffers may be NULL. Unlocks. */
const char *ct_conv_route_name(const ct_conv *conv);

/* The first two functions see a typical phase, and no buffers. */
typedef struct {
    const char *name, *label;
    bool (*suits)(const ct_conv *);
    /* The pieces that it would like. It may have to take another route's. */
    int64_t (*count_pieces)(const ct_conv *);
    ct_status (*run)(ct_conv); /* unlocks */
    bool takes_phases;         /* all at once; if not, `run` gets each in turn */
    bool needs_check;          /* it rests on more than OpenCL promises */
} ct_conv_route;

#define CT_CONV_NAMED(text) .name = (text), .label = "conv: " text

extern const ct_conv_route ct_conv_depthwise, ct_conv_packed, ct_conv_direct, ct_conv_wgmma,
    ct_conv_mma, ct_conv_tiled;

/* Set `*exact` to whether `route` gets a sample of the same kind as `conv` right. Unlocks. */
ct_status ct_conv_self_check(const ct_conv *conv, const ct_conv_route *route, bool *exact);

/* `conv` with the pixels and the depth of an average phase. */
ct_conv ct_conv_typical_phase(const ct_conv *conv);

/* Call `run` on each phase, of which a convolution that is not transposed has one. */
ct_status ct_conv_run_phases(const ct_conv *conv, ct_status (*run)(ct_conv));

/* Set `pixels` and `depth` from the other sizes. */
void ct_conv_count(conv_geometry *g);

conv_divisor ct_conv_divisor(int64_t length);

/* How many terms each result is the sum of. */
static inline int64_t ct_conv_terms(const ct_conv *conv) {
    return conv->for_weights ? conv->geometry.pixels : conv->geometry.depth;
}

/* The pieces, of at least `shortest` terms, that make about `wanted` tasks of so many tiles. */
int64_t ct_conv_pieces(const ct_conv *conv, int64_t tiles, int64_t wanted, int64_t shortest);

/* Make a task of each piece of each tile, with pieces that are multiples of `unit` terms. */
void ct_conv_divide(ct_conv *conv, int64_t tiles, int64_t unit);

/* The kernel `name` of `source`, for the dtype, the direction and the result of `conv`, after the
 * `#define` lines that `format` prints. Unlocks. */
ct_status ct_conv_kernel(const ct_conv *conv, ct_kernel **out, const char *name, const char *source,
                         const char *format, ...) __attribute__((format(printf, 5, 6)));

typedef struct {
    ct_kernel *kernel;
    int64_t groups, group_size;
    ct_argument extra[3]; /* after the geometry, x, `dense` and OUTPUT_PARAMETERS */
    int extra_count;
} ct_conv_launch;

/* Launch the kernel that computes the result. Never unlocks. */
ct_status ct_conv_run_kernel(const ct_conv *conv, const ct_conv_launch *launch);
