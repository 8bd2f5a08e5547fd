/* The FFT primitive: one transform along the middle axis of an array of three, whose middle axis is
 * not empty. Python arranges the axes, and adds the gradient. */
#include "ops/fft/device.h"
#include "ops/table.h"

#include <inttypes.h>
#include <string.h>

enum { KIND, LENGTH, IS_INVERSE, SCALE, ATTRIBUTE_COUNT };

static ct_fft fft_of(const ct_call *call) {
    ct_fft fft = {.kind = call->attributes[KIND],
                  .length = call->attributes[LENGTH],
                  .is_inverse = call->attributes[IS_INVERSE],
                  .input = call->inputs,
                  .output = call->results,
                  .prologue = call->prologue,
                  .epilogue = call->epilogue};
    memcpy(&fft.scale, &call->attributes[SCALE], sizeof fft.scale);
    return fft;
}

static ct_status infer(ct_call *call) {
    ct_fft fft = fft_of(call);
    ct_dtype dtype = fft.input->dtype, real = ct_dtype_real(dtype);
    bool is_real = dtype == real;
    if ((real != CT_FLOAT32 && real != CT_FLOAT64) || fft.input->layout.ndim != 3 ||
        fft.kind == (is_real ? CT_FFT_TO_REAL : CT_FFT_FROM_REAL))
        return CT_FAIL(CT_ERR_TYPE, "fft: cannot transform %s of shape %s", ct_dtype_name(dtype),
                       ct_shape_text(&fft.input->layout).text);
    if (fft.length < 1 || fft.length > CT_FFT_MAX_LENGTH)
        return CT_FAIL(CT_ERR_VALUE, "fft: the length must be from 1 to 2^40, not %" PRId64,
                       fft.length);

    ct_layout shape;
    ct_layout_copy(&shape, &fft.input->layout);
    shape.shape[1] = fft.kind == CT_FFT_FROM_REAL ? fft.length / 2 + 1 : fft.length;
    bool gives_real = fft.kind == CT_FFT_TO_REAL;
    ct_call_add_result(call, gives_real ? real : ct_dtype_promote(real, CT_COMPLEX64), &shape);
    return CT_OK;
}

static ct_status run(const ct_call *call) {
    ct_fft fft = fft_of(call);
    return ct_fft_run(call->device, &fft);
}

static ct_offer offer(const ct_call *call) {
    (void)call;
    return (ct_offer){CT_ATTACHMENT_LIMIT, CT_ATTACHMENT_LIMIT, .waits = true};
}

static void describe(const ct_call *call, ct_text *text) {
    static const char *const kinds[] = {"", " from real", " to real"};
    ct_fft fft = fft_of(call);
    ct_fft_plan plan;
    ct_fft_plan_make(&call->device->info, &fft, &plan);
    ct_text_printf(text, "of length %" PRId64 "%s along the middle of %s", fft.length,
                   kinds[fft.kind], ct_shape_text(&fft.input->layout).text);
    if (plan.padded_length > plan.signal_length)
        ct_text_printf(text, ", as a convolution of length %" PRId64, plan.padded_length);
    ct_text_printf(text, ", in %d pass%s of", plan.pass_count, plan.pass_count > 1 ? "es" : "");
    for (const ct_fft_pass *pass = plan.passes; pass < plan.passes + plan.pass_count; pass++) {
        ct_text_printf(text, "%s %d", pass > plan.passes ? "," : "", pass->line_length);
        if (pass->line_length < pass->length)
            ct_text_printf(text, " as a convolution of length %d", pass->length);
    }
}

const ct_primitive ct_fft_primitive = {
    .name = "fft",
    .attribute_count = ATTRIBUTE_COUNT,
    .takes_strides = true,
    .infer = infer,
    .run = run,
    .offer = offer,
    .describe = describe,
};
