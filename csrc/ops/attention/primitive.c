/* The rows of attention's two primitives, which nn/_attention.py joins into a function with a
 * gradient. Their arrays have the axes (batch, head, line, depth).
 *
 *   attention            q, k, v, [mask], [seeds]                           -> out, statistics
 *   attention_backward   q, k, v, out, statistics, d_out, [mask], [seeds]   -> dq, dk, dv
 *
 * Seeds come with dropout. They and the statistics are row-major. */
#include "ops/attention/route.h"
#include "ops/table.h"

#include <math.h>
#include <string.h>

enum { SCALE, IS_CAUSAL, DROPOUT, ATTRIBUTES };
enum { Q, K, V, OUT, STATISTICS, D_OUT };
enum { BATCH, HEAD, LINE, DEPTH };

enum { LONGEST = 1 << 30 }; /* kernels count along an axis in 32 bits */

static double real_attribute(const ct_call *call, int attribute) {
    double value;
    memcpy(&value, &call->attributes[attribute], sizeof value);
    return value;
}

/* Add a result that lies in memory as `model` does: with its heads inside its lines, or outside.
 * So the heads of a transformer are joined again without a copy. */
static void add_result_like(ct_call *call, const ct_layout *model, int64_t width) {
    ct_layout shape;
    ct_layout_copy(&shape, model);
    shape.shape[DEPTH] = width;
    ct_call_add_result(call, call->inputs->dtype, &shape);
    if (model->strides[HEAD] && ct_abs(model->strides[HEAD]) < ct_abs(model->strides[LINE]))
        ct_layout_pack_in_order(&call->results[call->result_count - 1].layout,
                                (const int[]){BATCH, LINE, HEAD, DEPTH});
}

static ct_status infer_forward(ct_call *call) {
    for (int i = Q; i <= V; i++) {
        const ct_layout *layout = &call->inputs[i].layout;
        for (int axis = BATCH; axis <= DEPTH; axis++)
            if (layout->shape[axis] > LONGEST)
                return CT_FAIL(CT_ERR_VALUE, "attention: shape %s has an axis longer than 2**30",
                               ct_shape_text(layout).text);
    }
    ct_layout pairs;
    ct_layout_copy(&pairs, &call->inputs[Q].layout);
    pairs.shape[DEPTH] = 2;
    add_result_like(call, &call->inputs[Q].layout, call->inputs[V].layout.shape[DEPTH]);
    ct_call_add_result(call, ct_dtypes[call->inputs->dtype].arithmetic, &pairs);
    return CT_OK;
}

static ct_status infer_backward(ct_call *call) {
    for (int i = Q; i <= V; i++)
        add_result_like(call, &call->inputs[i].layout, call->inputs[i].layout.shape[DEPTH]);
    return CT_OK;
}

/* An axis of length 1 gets the stride 0, which broadcasts a mask and never spoils an alignment. */
static attention_view view_of(const ct_array *array) {
    int64_t strides[4];
    for (int axis = BATCH; axis <= DEPTH; axis++)
        strides[axis] = array->layout.shape[axis] > 1 ? array->layout.strides[axis] : 0;
    return (attention_view){array->layout.offset, strides[BATCH], strides[HEAD], strides[LINE],
                            strides[DEPTH]};
}

static void place(ct_attention *attention, ct_attention_buffer which, attention_view *view,
                  const ct_array *array) {
    attention->buffers[which] = array->buffer;
    *view = view_of(array);
}

/* Make the heads that share keys the queries of one head, which then reads those keys once. */
static void fold_heads(attention_plan *p) {
    attention_view *views[] = {&p->q, &p->mask, &p->out};
    for (size_t i = 0; i < CT_COUNT(views); i++) {
        views[i]->line = views[i]->head;
        views[i]->head *= p->sharing;
    }
    p->queries = p->sharing;
    p->heads /= p->sharing;
    p->sharing = 1;
}

static ct_attention attention_of(const ct_call *call) {
    const ct_array *inputs = call->inputs, *results = call->results;
    const int64_t *q = inputs[Q].layout.shape, *v = inputs[V].layout.shape;
    double dropout = real_attribute(call, DROPOUT);
    ct_attention a = {call->device, inputs->dtype,
                      .is_backward = call->primitive == &ct_attention_backward_primitive};
    attention_plan *p = &a.plan;
    *p = (attention_plan){
        .batches = (int)q[BATCH],
        .heads = (int)q[HEAD],
        .queries = (int)q[LINE],
        .keys = (int)v[LINE],
        .key_width = (int)q[DEPTH],
        .value_width = (int)v[DEPTH],
        .sharing = (int)(q[HEAD] / v[HEAD]),
        .is_causal = call->attributes[IS_CAUSAL] != 0,
        .drops = dropout > 0,
        .drop_below = (uint32_t)fmin(ceil(dropout * 0x1p32), UINT32_MAX),
        .scale = ct_attention_bits(&a, real_attribute(call, SCALE)),
        .boost = ct_attention_bits(&a, dropout < 1 ? 1 / (1 - dropout) : 0),
    };
    place(&a, CT_ATTENTION_Q, &p->q, &inputs[Q]);
    place(&a, CT_ATTENTION_K, &p->k, &inputs[K]);
    place(&a, CT_ATTENTION_V, &p->v, &inputs[V]);
    place(&a, CT_ATTENTION_OUT, &p->out, a.is_backward ? &inputs[OUT] : &results[0]);
    a.buffers[CT_ATTENTION_STATISTICS] = (a.is_backward ? inputs[STATISTICS] : results[1]).buffer;

    int count = call->input_count;
    if (p->drops)
        a.buffers[CT_ATTENTION_SEEDS] = inputs[--count].buffer;
    if (count - 1 > (a.is_backward ? D_OUT : V)) {
        const ct_array *mask = &inputs[count - 1];
        place(&a, CT_ATTENTION_MASK, &p->mask, mask);
        p->mask_kind = mask->dtype == CT_BOOL   ? MASK_BOOL
                       : mask->dtype == a.dtype ? MASK_ELEMENT
                                                : MASK_NUMBER;
    }

    if (a.is_backward) {
        place(&a, CT_ATTENTION_D_OUT, &p->d_out, &inputs[D_OUT]);
        place(&a, CT_ATTENTION_DQ, &p->dq, &results[Q]);
        place(&a, CT_ATTENTION_DK, &p->dk, &results[K]);
        place(&a, CT_ATTENTION_DV, &p->dv, &results[V]);
    } else if (p->is_causal) {
        p->keys = (int)ct_min(p->keys, p->queries);
    } else if (p->queries == 1) {
        fold_heads(p);
    }
    return a;
}

static ct_status run(const ct_call *call) { return ct_attention_run(attention_of(call)); }

static void describe(const ct_call *call, ct_text *text) {
    ct_attention attention = attention_of(call);
    ct_text_printf(text, "by route %s: queries %s", ct_attention_route(&attention),
                   ct_shape_text(&call->inputs[Q].layout).text);
    ct_text_printf(text, ", values %s", ct_shape_text(&call->inputs[V].layout).text);
}

const ct_primitive ct_attention_primitive = {
    .name = "attention",
    .attribute_count = ATTRIBUTES,
    .takes_strides = true,
    .optional_results = 1 << 1,
    .infer = infer_forward,
    .run = run,
    .describe = describe,
};

const ct_primitive ct_attention_backward_primitive = {
    .name = "attention_backward",
    .attribute_count = ATTRIBUTES,
    .takes_strides = true,
    .infer = infer_backward,
    .run = run,
    .describe = describe,
};
