/* Brings two tensors to what the matmul primitive takes: stacks of matrices of one dtype, whose
 * batch axes one stride can walk. */
#include "ops/matmul/matmul.h"

#include <inttypes.h>

#include "base/hooks.h"
#include "ops/matmul/primitive.h"
#include "ops/table.h"
#include "tensor/call.h"
#include "tensor/promotion.h"
#include "tensor/storage.h"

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

/* `stack`, or a copy of it, in `dtype` and with one stride for the batch of `result`. */
static ct_status prepare(const ct_tensor *stack, ct_dtype dtype, const ct_layout *result,
                         ct_tensor *out) {
    int64_t batch_stride = 0;
    if (ct_matmul_batch_stride(&stack->layout, result, &batch_stride) && stack->dtype == dtype) {
        ct_tensor_alias(stack, out);
        return CT_OK;
    }
    CT_TRY(ct_tensor_cast(stack, dtype, CT_ORDER_KEEP, out));
    if (ct_matmul_batch_stride(&out->layout, result, &batch_stride))
        return CT_OK;
    ct_tensor_clear(out);

    ct_layout layout;
    ct_matmul_batch(result, &layout);
    ct_layout_append(&layout, length_from_end(stack, 2), 0);
    ct_layout_append(&layout, length_from_end(stack, 1), 0);
    CT_TRY(ct_tensor_check_new(ct_tensor_device(stack), dtype, &layout));
    ct_layout_pack(&layout);
    return ct_tensor_copy_as(stack, dtype, &layout, out);
}

static ct_status record(const ct_tensor *a, const ct_tensor *b, ct_dtype dtype,
                        const ct_layout *result, ct_tensor *out) {
    ct_tensor left, right;
    int64_t precision = ct_hooks.allows_tf32() ? CT_PRECISION_TF32 : CT_PRECISION_FULL;
    CT_TRY(prepare(a, dtype, result, &left));
    ct_status status = prepare(b, dtype, result, &right);
    if (status == CT_OK) {
        status = ct_tensor_call(&ct_matmul_primitive, (const ct_tensor *[]){&left, &right}, 2,
                                &precision, out, NULL);
        ct_tensor_clear(&right);
    }
    ct_tensor_clear(&left);
    return status;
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
    ct_matmul_batch(&a->layout, &layout);
    ct_matmul_batch(&b->layout, &other);
    if (!ct_shape_broadcast(&layout, &other))
        return CT_FAIL(
            CT_ERR_VALUE, "matmul: the batches of shapes %s and %s could not be broadcast together",
            ct_shape_text(&given[0]->layout).text, ct_shape_text(&given[1]->layout).text);
    ct_layout_append(&layout, length_from_end(a, 2), 0);
    ct_layout_append(&layout, length_from_end(b, 1), 0);
    ct_input inputs[] = {ct_input_tensor(a), ct_input_tensor(b)};
    ct_dtype dtype = ct_inputs_promote(inputs, 2, ct_tensor_device(a));
    CT_TRY(ct_tensor_check_new(ct_tensor_device(a), dtype, &layout));
    return record(a, b, dtype, &layout, out);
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
