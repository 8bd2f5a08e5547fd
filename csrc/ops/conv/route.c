/* The steps that the routes of a convolution share. */
#include "ops/conv/route.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_GROUPS = 1 << 22,    /* kernels loop beyond it, as drivers count items in 32 bits */
    MOST_PARTIALS = 16 << 20, /* sums of pieces, in all */
};

void ct_conv_count(conv_geometry *g) {
    g->pixels = g->batch;
    g->depth = g->channels;
    for (int axis = 0; axis < 3; axis++) {
        g->pixels *= g->places[axis].length;
        g->depth *= g->taps[axis].length;
    }
}

conv_divisor ct_conv_divisor(int64_t length) {
    int shift = ct_log2_up(length);
    uint64_t excess = ((uint64_t)1 << shift) - length;
    return (conv_divisor){(int)length, length ? (excess << 32) / length + 1 : 0, shift};
}

int64_t ct_conv_pieces(const ct_conv *conv, int64_t tiles, int64_t wanted, int64_t shortest) {
    int64_t affordable = MOST_PARTIALS / conv->geometry.piece_stride;
    int64_t terms = ct_conv_terms(conv);
    int64_t pieces = ct_max(wanted / tiles, ct_fewest_pieces(conv->device, terms));
    return ct_max(1, ct_min(ct_min(pieces, terms / shortest), affordable));
}

void ct_conv_divide(ct_conv *conv, int64_t tiles, int64_t unit) {
    conv_geometry *g = &conv->geometry;
    g->span = (int)ct_round_up(ct_divide_up(ct_conv_terms(conv), g->pieces), unit);
    g->tasks = (int)(tiles * g->pieces);
}

ct_status ct_conv_kernel(const ct_conv *conv, ct_kernel **out, const char *name, const char *source,
                         const char *format, ...) {
    char defines[512];
    bool widens = conv->geometry.pieces > 1 && ct_dtype_size(conv->dtype) < 4;
    int length = snprintf(
        defines, sizeof defines,
        "#define FORMAT_%s\n#define FOR_WEIGHTS %d\n#define IN_PIECES %d\n#define RUN %d\n",
        ct_dtype_name(conv->dtype), conv->for_weights, widens, conv->run);
    va_list values;
    va_start(values, format);
    vsnprintf(defines + length, sizeof defines - length, format, values);
    va_end(values);
    if (conv->epilogue)
        ct_attachment_fit(conv->epilogue, conv->run, conv->row);
    return ct_attachment_get_kernel(conv->device, out, NULL, conv->epilogue, name, source, defines);
}

ct_status ct_conv_run_kernel(const ct_conv *conv, const ct_conv_launch *launch) {
    const conv_geometry *g = &conv->geometry;
    ct_argument arguments[4 + CT_ATTACHMENT_ARGUMENTS + CT_COUNT(launch->extra)] = {
        CT_ARGUMENT(*g), CT_ARGUMENT_BUFFER(conv->x), CT_ARGUMENT_BUFFER(conv->dense),
        CT_ARGUMENT_BUFFER(conv->out)};
    int count = 4 + ct_attachment_arguments(conv->epilogue, arguments + 4);
    memcpy(arguments + count, launch->extra, sizeof launch->extra);

    int64_t filters = (int64_t)g->groups * g->filters;
    int64_t images =
        (int64_t)g->batch * g->groups * g->channels * g->size[0] * g->size[1] * g->size[2];
    int64_t groups = g->tasks ? ct_min(launch->groups, MOST_GROUPS) : launch->groups;
    return ct_kernel_launch(conv->device, launch->kernel,
                            &(ct_launch){
                                .arguments = arguments,
                                .argument_count = count + launch->extra_count,
                                .global = {groups * launch->group_size},
                                .local = {launch->group_size},
                                .label = conv->label,
                                .bytes = (images + filters * g->pixels + filters * g->depth) *
                                         ct_dtype_size(conv->dtype),
                                .operations = 2 * filters * g->pixels * g->depth,
                            });
}
