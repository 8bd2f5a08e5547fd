/* The matmul primitive's row: its result, its way to a route, and its gradient. */
#include "ops/matmul/primitive.h"

#include <inttypes.h>

#include "base/simd.h"
#include "ops/matmul/matmul.h"
#include "ops/matmul/route.h"
#include "ops/table.h"
#include "tensor/elementwise.h"
#include "tensor/rule.h"
#include "tensor/view.h"

bool ct_matmul_batch_stride(const ct_layout *stack, const ct_layout *result, int64_t *stride) {
    ct_layout own, walk;
    ct_matmul_batch(stack, &own);
    ct_matmul_batch(result, &walk);
    (void)ct_layout_broadcast(&own, &walk, walk.strides);
    ct_layout_simplify(&walk);
    *stride = walk.ndim ? walk.strides[0] : 0;
    return walk.ndim <= 1;
}

static ct_status infer(ct_call *call) {
    const ct_layout *a = &call->inputs[0].layout, *b = &call->inputs[1].layout;
    ct_layout shape, other;
    ct_matmul_batch(a, &shape);
    ct_matmul_batch(b, &other);
    (void)ct_shape_broadcast(&shape, &other);
    ct_layout_append(&shape, a->shape[a->ndim - 2], 0);
    ct_layout_append(&shape, b->shape[b->ndim - 1], 0);
    ct_call_add_result(call, call->inputs->dtype, &shape);
    return CT_OK;
}

/* The rows of input 0, or the columns of input 1. */
static ct_lines lines_of(const ct_call *call, int input) {
    const ct_layout *layout = &call->inputs[input].layout;
    int line = layout->ndim - 2 + input, depth = layout->ndim - 1 - input;
    ct_lines lines = {layout->shape[line], layout->offset, 0, layout->strides[line],
                      layout->strides[depth]};
    (void)ct_matmul_batch_stride(layout, &call->results->layout, &lines.batch_stride);
    return lines;
}

static void make_unit_axes_dense(ct_lines *lines, int64_t k) {
    if (k == 1)
        lines->depth_stride = lines->count == 1 ? 1 : lines->count * ct_abs(lines->line_stride);
    if (lines->count == 1)
        lines->line_stride = k * ct_abs(lines->depth_stride);
}

static ct_matmul matmul_of(const ct_call *call) {
    const ct_layout *a = &call->inputs[0].layout;
    ct_geometry g = {.k = a->shape[a->ndim - 1], .a = lines_of(call, 0), .b = lines_of(call, 1)};
    g.batch = ct_layout_size(&call->results->layout) / (g.a.count * g.b.count);
    /* A batch of products with one right-hand matrix is one product with more rows. */
    if (g.batch > 1 && !g.b.batch_stride &&
        (g.a.count == 1 || g.a.batch_stride == g.a.count * g.a.line_stride)) {
        g.a.line_stride = g.a.count > 1 ? g.a.line_stride : g.a.batch_stride;
        g.a.batch_stride = 0;
        g.a.count *= g.batch;
        g.batch = 1;
    }
    make_unit_axes_dense(&g.a, g.k);
    make_unit_axes_dense(&g.b, g.k);
    return (ct_matmul){.device = call->device,
                       .dtype = call->results->dtype,
                       .precision = call->attributes[0],
                       .geometry = g,
                       .a = call->inputs[0].buffer,
                       .b = call->inputs[1].buffer,
                       .out = call->results->buffer,
                       .prologue = call->prologue,
                       .epilogue = call->epilogue};
}

ct_status ct_matmul_update(ct_device *device, const ct_update *update) {
    ct_geometry g = {update->batch, update->k, update->a.lines, update->b.lines,
                     .out = update->target};
    if (g.batch == 1)
        g.a.batch_stride = g.b.batch_stride = g.out.batch_stride = 0;
    make_unit_axes_dense(&g.a, g.k);
    make_unit_axes_dense(&g.b, g.k);
    return ct_matmul_run((ct_matmul){.device = device,
                                     .dtype = update->dtype,
                                     .geometry = g,
                                     .a = update->a.buffer,
                                     .b = update->b.buffer,
                                     .out = update->out,
                                     .conjugates_a = update->a.is_conjugated,
                                     .conjugates_b = update->b.is_conjugated});
}

static ct_status run(const ct_call *call) { return ct_matmul_run(matmul_of(call)); }

static void estimate(const ct_call *call, ct_job *job) {
    ct_matmul matmul = matmul_of(call);
    const ct_geometry *g = &matmul.geometry;
    ct_summation summation;
    bool is_known = ct_matmul_summation(&matmul, &summation);
    job->launches = 1;
    job->rounds_alike =
        ct_dtype_is(matmul.dtype, CT_KINDS_EXACT) ||
        (is_known && ct_device_rounds_like_host(call->device, matmul.dtype) && ct_simd_fuses());

    /* In picoseconds for each byte of an element.  */
    enum { PER_STEP = 6, PER_ACCESS = 24 };
    int64_t weight = ct_dtype_is(matmul.dtype, CT_KIND_REAL) ? 1 : 3;
    double outputs = (double)g->batch * (double)g->a.count * (double)g->b.count;
    double time = outputs * ((double)g->k * (double)weight * PER_STEP + PER_ACCESS) *
                      (double)ct_max(ct_dtype_size(matmul.dtype), 4) +
                  (double)ct_matmul_operand_bytes(&matmul) * PER_ACCESS + (double)g->batch * 30e3;
    job->host_time = ct_job_time(time * 1e-3);
}

static ct_status run_on_host(const ct_call *call) { return ct_matmul_run_on_host(matmul_of(call)); }

static ct_offer offer(const ct_call *call) {
    ct_matmul matmul = matmul_of(call);
    return ct_matmul_offer(&matmul);
}

static void describe(const ct_call *call, ct_text *text) {
    ct_matmul matmul = matmul_of(call);
    const ct_geometry *g = &matmul.geometry;
    ct_text_printf(
        text, "by route %s: %" PRId64 " of (%" PRId64 ", %" PRId64 ") @ (%" PRId64 ", %" PRId64 ")",
        ct_matmul_route(&matmul), g->batch, g->a.count, g->k, g->k, g->b.count);
}

/* ---- The gradient. Each input's is a product of the result's with the other input. ---- */

static bool saves(const ct_step *step, int input) {
    return input != CT_RESULTS && step->links[1 - input].history;
}

static ct_status transpose(ct_backward *backward, const ct_tensor **stack) {
    const ct_tensor *given = *stack;
    ct_tensor *view = ct_backward_temporary(backward);
    *stack = view;
    return ct_tensor_transpose_matrices(given, view);
}

static ct_status join_batch_to_rows(ct_backward *backward, const ct_tensor **stack) {
    const ct_tensor *given = *stack;
    const ct_layout *layout = &given->layout;
    ct_layout shape = {.ndim = 2, .shape = {1, layout->shape[layout->ndim - 1]}};
    for (int i = 0; i < layout->ndim - 1; i++)
        shape.shape[0] *= layout->shape[i];
    ct_tensor *matrix = ct_backward_temporary(backward);
    *stack = matrix;
    return ct_tensor_reshape(given, &shape, CT_COPY_IF_NEEDED, matrix);
}

static ct_status differentiate_input(ct_backward *backward, const ct_tensor *g, int input) {
    const ct_link *link = &backward->step->links[input];
    ct_tensor *gradient = &backward->gradients[input].values;
    const ct_tensor *other = NULL;
    CT_TRY(ct_backward_input(backward, 1 - input, &other));
    if (ct_dtype_is(other->dtype, CT_KIND_COMPLEX)) {
        ct_tensor *conjugate = ct_backward_temporary(backward);
        CT_TRY(ct_tensor_apply(CT_OP_CONJ, &(ct_input){.tensor = other}, NULL, conjugate));
        other = conjugate;
    }
    /* One matrix applied to a whole batch gets its sum over the batch from the product itself. */
    if (input == 1 && link->ndim == 2 && g->layout.ndim > 2) {
        CT_TRY(join_batch_to_rows(backward, &other));
        CT_TRY(join_batch_to_rows(backward, &g));
    }
    if (link->strides[link->ndim - 2] != 1 || link->strides[link->ndim - 1] <= 1) {
        CT_TRY(transpose(backward, &other));
        return ct_tensor_matmul(input ? other : g, input ? g : other, gradient);
    }
    /* The input was a transpose, as in `x @ w.T`. Made in its order, the gradient needs no copy. */
    ct_tensor *transposed = ct_backward_temporary(backward);
    CT_TRY(transpose(backward, &g));
    CT_TRY(ct_tensor_matmul(input ? g : other, input ? other : g, transposed));
    return ct_tensor_transpose_matrices(transposed, gradient);
}

static ct_status differentiate(ct_backward *backward) {
    /* The products keep to a 16-bit dtype, for its tensor cores. They sum in float32 anyway. */
    const ct_tensor *g = backward->g;
    CT_TRY(ct_backward_cast(backward, &g, backward->step->results->dtype));
    for (int input = 1; input >= 0; input--)
        if (backward->gradients[input].wanted)
            CT_TRY(differentiate_input(backward, g, input));
    return CT_OK;
}

const ct_primitive ct_matmul_primitive = {
    .name = "matmul",
    .attribute_count = 1,
    .takes_strides = true,
    .infer = infer,
    .run = run,
    .estimate = estimate,
    .run_on_host = run_on_host,
    .offer = offer,
    .describe = describe,
    .rule = &(const ct_gradient_rule){.saves = saves, .apply = differentiate},
};
