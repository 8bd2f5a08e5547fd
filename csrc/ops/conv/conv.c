/* The three primitives of a convolution y = x * w, each of which computes one of those arrays from
 * the other two. Python makes each one's gradients of the others.
 *
 *     conv(x, w)             y
 *     conv_transpose(y, w)   the gradient of x, from that of y
 *     conv_weights(x, y)     the gradient of w, likewise
 *
 * The inputs have PyTorch's layouts, with one to three spatial axes. They fit each other, have one
 * real floating dtype, and are not empty. Attributes come for three axes, of which the last count.
 *
 * Few results of long sums would leave a device idle. Then the result has one more axis in front,
 * for the pieces of each sum, in float32 at least, and Python adds those up. */
#include "ops/conv/route.h"
#include "ops/table.h"

enum {
    GROUPS,
    STRIDE,
    PADDING = STRIDE + 3,
    DILATION = PADDING + 3,
    SHAPE = DILATION + 3,
    ATTRIBUTES = SHAPE + 3
};

/* Kernels count in 32 bits, and need some room beyond the last position. */
static const double MOST_POSITIONS = 0x1p31 - 0x1p22, LONGEST_AXIS = 0x1p30;

static bool is_transposed(const ct_call *call) {
    return call->primitive == &ct_conv_transpose_primitive;
}

static bool is_for_weights(const ct_call *call) {
    return call->primitive == &ct_conv_weights_primitive;
}

/* Of the three spatial axes, those that an array lacks come first. */
static int64_t length_of(const ct_layout *layout, int axis) {
    return axis + layout->ndim < 5 ? 1 : layout->shape[axis + layout->ndim - 3];
}

static int stride_of(const ct_layout *layout, int axis) {
    return length_of(layout, axis) == 1 ? axis == 2 : (int)layout->strides[axis + layout->ndim - 3];
}

/* The result, or one piece of it. */
static void find_result(const ct_call *call, ct_layout *out) {
    const int64_t *first = call->inputs[0].layout.shape, *second = call->inputs[1].layout.shape;
    int64_t groups = call->attributes[GROUPS];
    ct_layout_vector(out, is_for_weights(call) ? second[1] : first[0]);
    ct_layout_append(out,
                     is_for_weights(call)  ? first[1] / groups
                     : is_transposed(call) ? second[1] * groups
                                           : second[0],
                     0);
    for (int axis = 5 - call->inputs->layout.ndim; axis < 3; axis++)
        ct_layout_append(out, call->attributes[SHAPE + axis], 0);
}

/* The groups lie along the axis `grouped`. */
static conv_view view_of(const ct_layout *layout, int grouped, int64_t groups) {
    int64_t group = layout->shape[grouped] / groups * layout->strides[grouped];
    return (conv_view){layout->offset,
                       (int)group,
                       (int)layout->strides[0],
                       (int)layout->strides[1],
                       {stride_of(layout, 0), stride_of(layout, 1), stride_of(layout, 2)}};
}

static ct_conv conv_of(const ct_call *call) {
    ct_layout result;
    find_result(call, &result);
    ct_layout_pack(&result);
    const ct_layout *x = &call->inputs[0].layout, *other = &call->inputs[1].layout;
    const ct_layout *w = is_for_weights(call) ? &result : other;
    const ct_layout *y = is_for_weights(call) ? other : &result;
    int64_t groups = call->attributes[GROUPS];
    conv_geometry g = {.x = view_of(x, 1, groups),
                       .w = view_of(w, 0, groups),
                       .y = view_of(y, 1, groups),
                       .batch = (int)x->shape[0],
                       .groups = (int)groups,
                       .channels = (int)(x->shape[1] / groups),
                       .filters = (int)(y->shape[1] / groups),
                       .pieces = 1,
                       .piece_stride = (int)ct_layout_size(&result)};
    if (is_transposed(call)) {
        g.w.outer = (int)w->strides[1];
        g.w.channel = (int)w->strides[0];
    }
    for (int axis = 0; axis < 3; axis++) {
        g.size[axis] = (int)length_of(x, axis);
        g.start[axis] = (int)-call->attributes[PADDING + axis];
        g.stride[axis] = (int)call->attributes[STRIDE + axis];
        g.dilation[axis] = (int)call->attributes[DILATION + axis];
        g.places[axis] = ct_conv_divisor(length_of(y, axis));
        g.taps[axis] = ct_conv_divisor(length_of(w, axis));
    }
    ct_conv_count(&g);
    return (ct_conv){.device = call->device,
                     .dtype = call->inputs->dtype,
                     .for_weights = is_for_weights(call),
                     .is_transposed = is_transposed(call),
                     .geometry = g,
                     .run = 1,
                     .row = 1,
                     .x = call->inputs[0].buffer,
                     .dense = call->inputs[1].buffer};
}

/* ---- The rows ---- */

/* Whether 32 bits count the elements of `layout`, and reach from any to any other, even with each
 * spatial axis longer by its `margins`. */
static bool is_in_reach(const ct_layout *layout, const double *margins) {
    double size = 1, extent = 0;
    for (int i = 0; i < layout->ndim; i++) {
        double length = (double)layout->shape[i] + (i < 2 ? 0 : margins[i + 3 - layout->ndim]);
        size *= (double)layout->shape[i];
        extent += (length - 1) * (layout->shape[i] > 1 ? (double)ct_abs(layout->strides[i]) : 1);
        if (length > LONGEST_AXIS)
            return false;
    }
    return size <= MOST_POSITIONS && extent <= MOST_POSITIONS;
}

static ct_status check_reach(const ct_call *call, const ct_layout *result) {
    const ct_layout *w = is_for_weights(call) ? result : &call->inputs[1].layout;
    double margins[3], none[3] = {0};
    for (int axis = 0; axis < 3; axis++) {
        const int64_t *along = call->attributes + axis;
        margins[axis] = 2 * (double)along[PADDING] + (double)along[STRIDE] - 1 +
                        (double)along[DILATION] * (double)length_of(w, axis) - 1;
    }
    if (is_in_reach(&call->inputs[0].layout, margins) &&
        is_in_reach(&call->inputs[1].layout, none) && is_in_reach(result, none))
        return CT_OK;
    return CT_FAIL(CT_ERR_VALUE,
                   "%s: operands of shapes %s and %s are too large: with its padding, each array "
                   "must lie within 2^31 elements, and each axis within 2^30. Split the batch",
                   call->primitive->name, ct_shape_text(&call->inputs[0].layout).text,
                   ct_shape_text(&call->inputs[1].layout).text);
}

static ct_status infer(ct_call *call) {
    ct_layout piece, all;
    find_result(call, &piece);
    CT_TRY(ct_shape_check(&piece, ct_dtype_size(call->inputs->dtype)));
    ct_layout_pack(&piece);
    CT_TRY(check_reach(call, &piece));

    ct_conv conv = conv_of(call);
    ct_layout_vector(&all, ct_conv_count_pieces(&conv));
    for (int i = 0; i < piece.ndim; i++)
        ct_layout_append(&all, piece.shape[i], 0);
    bool is_whole = all.shape[0] == 1;
    ct_call_add_result(call, is_whole ? conv.dtype : ct_dtypes[conv.dtype].arithmetic,
                       is_whole ? &piece : &all);
    return CT_OK;
}

static ct_status run(const ct_call *call) {
    ct_conv conv = conv_of(call);
    conv_geometry *g = &conv.geometry;
    g->pieces = (int)(ct_layout_size(&call->results->layout) / g->piece_stride);
    conv.out = call->results->buffer;
    conv.epilogue = call->epilogue;
    return ct_conv_run(conv);
}

/* Pieces are not the result yet. A CPU would take a vector for each result of a phase. */
static ct_offer offer(const ct_call *call) {
    const int64_t *stride = call->attributes + STRIDE;
    bool has_gaps = is_transposed(call) && (stride[0] | stride[1] | stride[2]) > 1;
    bool takes = !is_for_weights(call) && call->results->layout.ndim == call->inputs->layout.ndim &&
                 !(has_gaps && call->device->info.cpu_kernels);
    return (ct_offer){.epilogue_limit = takes ? CT_ATTACHMENT_LIMIT : 0};
}

static void describe(const ct_call *call, ct_text *text) {
    ct_conv conv = conv_of(call);
    ct_text_printf(text, "by route %s: %s with %s", ct_conv_route_name(&conv),
                   ct_shape_text(&call->inputs[0].layout).text,
                   ct_shape_text(&call->inputs[1].layout).text);
}

#define ROW(primitive)                                                                             \
    {                                                                                              \
        .name = (primitive), .attribute_count = ATTRIBUTES, .takes_strides = true, .infer = infer, \
        .run = run, .offer = offer, .describe = describe                                           \
    }

const ct_primitive ct_conv_primitive = ROW("conv");
const ct_primitive ct_conv_transpose_primitive = ROW("conv_transpose");
const ct_primitive ct_conv_weights_primitive = ROW("conv_weights");
