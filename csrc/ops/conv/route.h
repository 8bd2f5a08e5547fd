/* What a convolution's route is, and the steps that routes share. Private to this folder.
 * kernels/conv/geometry.cl defines the terms. */
#pragma once

#include "graph/primitive.h"
#include "ops/launch.h"

#include "conv/geometry.cl"

/* A convolution on its way to the device. Its pointers are borrowed. */
typedef struct {
    ct_device *device;
    ct_dtype dtype;
    bool for_weights; /* it computes w from x and y, and otherwise y from x and w */
    conv_geometry geometry;
    ct_buffer *x, *dense, *out; /* `dense` is the input other than x */
    const char *label;
} ct_conv;

typedef struct {
    const char *name, *label;
    bool (*suits)(const ct_conv *);
    /* Into how many pieces it would cut each sum. `run` follows the geometry's `pieces`. */
    int64_t (*count_pieces)(const ct_conv *);
    ct_status (*run)(ct_conv); /* unlocks */
} ct_conv_route;

#define CT_CONV_NAMED(name) name, "conv: " name

extern const ct_conv_route ct_conv_packed, ct_conv_direct, ct_conv_tiled;

/* The first route that suits. Never unlocks. */
const ct_conv_route *ct_conv_preferred(const ct_conv *conv);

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
    ct_argument extra[3]; /* after the geometry, x, `dense` and OUT_PARAMETERS */
    int extra_count;
} ct_conv_launch;

/* Launch the kernel that computes the result. Never unlocks. */
ct_status ct_conv_run_kernel(const ct_conv *conv, const ct_conv_launch *launch);
