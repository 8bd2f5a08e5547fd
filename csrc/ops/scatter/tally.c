/* The tally primitive, which is `bincount` and `histogram`. Its first input is a vector of keys
 * that is not empty. Its attributes are the number of bins, and whether the next input holds their
 * edges: a dense vector of int64, float32 or float64, to which the keys promote. With no edges the
 * keys are the bins, and those that do not exist are left out.
 *
 * It gives int64 counts; or, if a last input holds a weight of at least 4 bytes for each key, the
 * sums of those. Their gradient is added in Python. */
#include "base/op.h"
#include "ops/scatter/engine.h"
#include "ops/table.h"

#include <inttypes.h>

enum { KEYS, EDGES };
enum { BINS, HAS_EDGES, ATTRIBUTES };

static const ct_array *weights_of(const ct_call *call) {
    int index = EDGES + (call->attributes[HAS_EDGES] != 0);
    return index < call->input_count ? &call->inputs[index] : NULL;
}

static void start(const ct_call *call, ct_scatter *scatter) {
    const ct_array *weights = weights_of(call), *edges = &call->inputs[EDGES];
    ct_scatter_start(scatter, call->device, CT_OP_ADD, call->results->dtype, call->attributes[BINS],
                     &call->inputs[KEYS], weights);
    scatter->label = "tally";
    scatter->clears = true;
    scatter->target = call->results->buffer;
    scatter->keys = call->inputs[KEYS].buffer;
    scatter->values = weights ? weights->buffer : NULL;
    if (call->attributes[HAS_EDGES]) {
        scatter->edges = edges->buffer;
        scatter->edge_dtype = edges->dtype;
        scatter->plan.edges_offset = edges->layout.offset;
    }
}

static ct_status infer(ct_call *call) {
    const ct_array *weights = weights_of(call);
    ct_layout shape = {.ndim = 1, .shape = {call->attributes[BINS]}};
    ct_call_add_result(call, weights ? weights->dtype : CT_INT64, &shape);
    return CT_OK;
}

static ct_status run(const ct_call *call) {
    ct_scatter scatter;
    start(call, &scatter);
    CT_TRY(ct_scatter_prepare(&scatter));
    return ct_scatter_run(&scatter, false);
}

static void estimate(const ct_call *call, ct_job *job) {
    ct_scatter scatter;
    start(call, &scatter);
    ct_scatter_estimate(&scatter, job);
}

static ct_status run_on_host(const ct_call *call) {
    ct_scatter scatter;
    start(call, &scatter);
    return ct_scatter_run(&scatter, true);
}

static void describe(const ct_call *call, ct_text *text) {
    ct_text_printf(text, "of %s in %" PRId64 " bins",
                   ct_shape_text(&call->inputs[KEYS].layout).text, call->attributes[BINS]);
}

const ct_primitive ct_tally_primitive = {
    .name = "tally",
    .attribute_count = ATTRIBUTES,
    .takes_strides = true,
    .infer = infer,
    .run = run,
    .estimate = estimate,
    .run_on_host = run_on_host,
    .describe = describe,
};
