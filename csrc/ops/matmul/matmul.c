#include "ops/matmul/matmul.h"

#include <inttypes.h>

#include "graph/record.h"
#include "tensor/promotion.h"
#include "tensor/storage.h"
#include "tensor/tape.h"

/* A vector as one row, or as one column. */
static void as_matrices(const ct_tensor *tensor, bool row, ct_tensor *out) {
    ct_tensor_alias(tensor, out);
    if (tensor->layout.ndim > 1)
        return;
    out->layout.ndim = 0;
    for (int i = 0; i < 2; i++)
        ct_layout_append(&out->layout, i == row ? tensor->layout.shape[0] : 1,
                         i == row ? tensor->layout.strides[0] : 1);
}

static int64_t length_from_end(const ct_tensor *tensor, int position) {
    return tensor->layout.shape[tensor->layout.ndim - position];
}

static void batch_of(const ct_layout *layout, ct_layout *out) {
    assert(layout->ndim >= 2);
    ct_layout_copy(out, layout);
    out->ndim -= 2;
}

/* False if the batch axes, once broadcast, take more than one stride to walk. */
static bool describe(const ct_tensor *stack, const ct_layout *batch, ct_matrices *out) {
    ct_layout own, walk;
    const int64_t *strides = stack->layout.strides + stack->layout.ndim - 2;
    batch_of(&stack->layout, &own);
    ct_layout_copy(&walk, batch);
    (void)ct_layout_broadcast(&own, batch, walk.strides);
    ct_layout_simplify(&walk);
    *out = (ct_matrices){NULL, stack->layout.offset, walk.ndim ? walk.strides[0] : 0, strides[0],
                         strides[1]};
    return walk.ndim <= 1;
}

/* `stack`, or a copy of it, in `dtype` and with one batch stride. */
static ct_status prepare(const ct_tensor *stack, ct_dtype dtype, const ct_layout *batch,
                         ct_matrices *matrices, ct_tensor *out) {
    if (stack->dtype == dtype)
        ct_tensor_alias(stack, out);
    else
        CT_TRY(ct_tensor_cast(stack, dtype, CT_ORDER_KEEP, out));
    out->detached = true;
    if (describe(out, batch, matrices))
        return CT_OK;
    ct_layout layout;
    ct_tensor copy = {0};
    ct_layout_copy(&layout, batch);
    ct_layout_append(&layout, length_from_end(stack, 2), 0);
    ct_layout_append(&layout, length_from_end(stack, 1), 0);
    ct_status status = ct_tensor_check_new(ct_tensor_device(stack), dtype, &layout);
    ct_layout_pack(&layout);
    if (status == CT_OK)
        status = ct_tensor_copy_as(out, dtype, &layout, &copy);
    ct_tensor_replace(out, &copy);
    if (status == CT_OK)
        (void)describe(out, batch, matrices);
    return status;
}

/* A batch of products with one right-hand matrix is one product with more rows. */
static void fold_batch(ct_matmul_problem *p) {
    if (p->batch == 1 || p->b.batch_stride ||
        (p->m > 1 && p->a.batch_stride != p->m * p->a.row_stride))
        return;
    p->a.row_stride = p->m > 1 ? p->a.row_stride : p->a.batch_stride;
    p->a.batch_stride = 0;
    p->m *= p->batch;
    p->batch = 1;
}

static ct_status record(const ct_tensor *a, const ct_tensor *b, ct_dtype dtype,
                        const ct_layout *layout, ct_tensor *out) {
    ct_layout batch;
    batch_of(layout, &batch);
    ct_matmul_problem product = {.dtype = dtype,
                                 .precision =
                                     ct_hooks.allows_tf32() ? CT_PRECISION_TF32 : CT_PRECISION_FULL,
                                 .batch = ct_layout_size(&batch),
                                 .m = length_from_end(a, 2),
                                 .n = length_from_end(b, 1),
                                 .k = length_from_end(a, 1)};
    if (!product.k || !ct_layout_size(layout))
        return ct_tensor_constant(ct_tensor_device(a), dtype, layout, ct_number_integer(0), out);
    ct_tensor left = {0}, right = {0};
    ct_value *value = NULL;
    ct_status status = prepare(a, dtype, &batch, &product.a, &left);
    if (status == CT_OK)
        status = prepare(b, dtype, &batch, &product.b, &right);
    fold_batch(&product);
    if (status == CT_OK)
        status = ct_graph_matmul(&product, left.storage->value, right.storage->value, &value);
    ct_tensor_clear(&left);
    ct_tensor_clear(&right);
    CT_TRY(status);
    return ct_tensor_wrap(value, dtype, layout, out);
}

/* `given` are the operands as the caller wrote them, for messages. */
static ct_status multiply(const ct_tensor *a, const ct_tensor *b, const ct_tensor *const *given,
                          ct_tensor *out) {
    ct_layout layout, other;
    if (length_from_end(a, 1) != length_from_end(b, 2))
        return CT_FAIL(CT_ERR_VALUE,
                       "matmul: shapes %s and %s do not align: %" PRId64 " != %" PRId64,
                       ct_shape_text(&given[0]->layout).text, ct_shape_text(&given[1]->layout).text,
                       length_from_end(a, 1), length_from_end(b, 2));
    batch_of(&a->layout, &layout);
    batch_of(&b->layout, &other);
    if (!ct_shape_broadcast(&layout, &other))
        return CT_FAIL(
            CT_ERR_VALUE, "matmul: the batches of shapes %s and %s could not be broadcast together",
            ct_shape_text(&given[0]->layout).text, ct_shape_text(&given[1]->layout).text);
    ct_layout_append(&layout, length_from_end(a, 2), 0);
    ct_layout_append(&layout, length_from_end(b, 1), 0);
    ct_input inputs[] = {ct_input_tensor(a), ct_input_tensor(b)};
    ct_dtype dtype = ct_inputs_promote(inputs, 2, ct_tensor_device(a));
    CT_TRY(ct_tensor_check_new(ct_tensor_device(a), dtype, &layout));
    ct_layout_pack(&layout);
    CT_TRY(record(a, b, dtype, &layout, out));
    return ct_tape_record(
        &(ct_step_spec){.kind = CT_STEP_MATMUL, .name = "matmul", .inputs = inputs, .count = 2},
        out);
}

ct_status ct_tensor_matmul(const ct_tensor *a, const ct_tensor *b, ct_tensor *out) {
    out->storage = NULL;
    CT_TRY(ct_tensor_check_use("matmul", a, ct_tensor_device(a)));
    CT_TRY(ct_tensor_check_use("matmul", b, ct_tensor_device(a)));
    if (!a->layout.ndim || !b->layout.ndim)
        return CT_FAIL(CT_ERR_VALUE,
                       "matmul: operands need at least one axis, but the shapes are %s and %s",
                       ct_shape_text(&a->layout).text, ct_shape_text(&b->layout).text);
    ct_tensor left, right;
    as_matrices(a, true, &left);
    as_matrices(b, false, &right);
    ct_status status = multiply(&left, &right, (const ct_tensor *[]){a, b}, out);
    ct_tensor_clear(&left);
    ct_tensor_clear(&right);
    CT_TRY(status);

    /* Drop the axes that vectors were given. */
    ct_layout *layout = &out->layout;
    layout->ndim -= 2;
    int64_t m = layout->shape[layout->ndim], n = layout->shape[layout->ndim + 1];
    if (a->layout.ndim > 1)
        ct_layout_append(layout, m, 0);
    if (b->layout.ndim > 1)
        ct_layout_append(layout, n, 0);
    ct_layout_pack(layout);
    return CT_OK;
}
