/* Transposed convolutions. Their results that are a stride apart along each axis meet the same
 * taps. Those are a *phase*: an ordinary convolution of stride 1, with those taps reversed. So
 * nothing is multiplied by the zeros that would lie between the inputs. */
#include "ops/conv/route.h"

static int64_t count_phases_along(const conv_geometry *g, int axis) {
    return ct_min(g->stride[axis], g->places[axis].length);
}

static int64_t count_phases(const conv_geometry *g) {
    return count_phases_along(g, 0) * count_phases_along(g, 1) * count_phases_along(g, 2);
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    return b ? greatest_common_divisor(b, a % b) : a;
}

/* Tap `t` takes input `i` to result `start + i * stride + t * dilation`. */
static void keep_phase_along(conv_geometry *g, int axis, int64_t phase) {
    int64_t stride = g->stride[axis], dilation = g->dilation[axis], ahead = phase - g->start[axis];
    int64_t step = stride / greatest_common_divisor(stride, dilation),
            last = g->taps[axis].length - 1;
    while (last >= 0 && (ahead - last * dilation) % stride != 0)
        last--;
    g->taps[axis] = ct_conv_divisor(last < 0 ? 0 : last / step + 1);
    g->w.offset += ct_max(last, 0) * g->w.axes[axis];
    g->w.axes[axis] *= last < step ? 0 : (int)-step;
    g->places[axis] = ct_conv_divisor(ct_divide_up(g->places[axis].length - phase, stride));
    g->y.offset += phase * g->y.axes[axis];
    g->y.axes[axis] *= g->places[axis].length > 1 ? (int)stride : 1;
    g->start[axis] = (int)((ahead - last * dilation) / stride);
    g->stride[axis] = 1;
    g->dilation[axis] = (int)(step * dilation / stride);
}

static ct_conv phase_of(ct_conv conv, int64_t phase) {
    for (int axis = 2; axis >= 0; axis--) {
        int64_t count = count_phases_along(&conv.geometry, axis);
        keep_phase_along(&conv.geometry, axis, phase % count);
        phase /= count;
    }
    ct_conv_count(&conv.geometry);
    conv.is_transposed = false;
    return conv;
}

ct_conv ct_conv_typical_phase(const ct_conv *conv) {
    ct_conv typical = *conv;
    int64_t phases = conv->is_transposed ? count_phases(&conv->geometry) : 1;
    typical.geometry.pixels = (int)ct_divide_up(conv->geometry.pixels, phases);
    typical.geometry.depth = (int)ct_divide_up(conv->geometry.depth, phases);
    return typical;
}

ct_status ct_conv_run_phases(const ct_conv *conv, ct_status (*run)(ct_conv)) {
    if (!conv->is_transposed)
        return run(*conv);
    for (int64_t phase = 0; phase < count_phases(&conv->geometry); phase++)
        CT_TRY(run(phase_of(*conv, phase)));
    return CT_OK;
}
