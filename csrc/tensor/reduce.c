/* The graph has four reductions: sum, product, maximum and minimum. The rest are composed, and
 * fuse. */
#include "tensor/reduce.h"

#include <math.h>

#include "fusion/host/loops.h"
#include "graph/record.h"
#include "tensor/formula.h"
#include "tensor/rule.h"
#include "tensor/storage.h"
#include "tensor/view.h"

#define NAME(constant, name) #name,
static const char *const names[] = {CT_REDUCTIONS(NAME)};
#undef NAME

static int64_t reduced_length(const ct_layout *layout, ct_axes axes) {
    int64_t length = 1;
    for (int i = 0; i < layout->ndim; i++)
        length *= ct_axes_has(axes, i) ? layout->shape[i] : 1;
    return length;
}

static ct_status differentiate_sum(ct_backward *backward) {
    ct_layout layout;
    ct_link_layout(backward->step->links, &layout);
    return ct_tensor_broadcast(backward->g, &layout, &backward->gradients->values);
}

static bool saves_everything(const ct_step *step, int input) {
    (void)step, (void)input;
    return true;
}

/* The elements that tie for a maximum or a minimum share its gradient. */
static ct_status differentiate_extreme(ct_backward *backward) {
    const ct_axes *axes = backward->step->attributes;
    ct_tensor *mask = ct_backward_temporary(backward), *count = ct_backward_temporary(backward);
    ct_input xy[2] = {{0}};
    CT_TRY(ct_backward_input(backward, 0, &xy[0].tensor));
    CT_TRY(ct_backward_result(backward, 0, &xy[1].tensor));
    CT_TRY(ct_formula_evaluate("(x == y) | (x != x)", "xy", xy, mask));
    CT_TRY(ct_tensor_fold(CT_OP_ADD, mask, *axes, ct_dtype_real(backward->g->dtype), count));
    ct_input gmn[] = {ct_input_tensor(backward->g), ct_input_tensor(mask), ct_input_tensor(count)};
    return ct_formula_evaluate("where(m, g / n, 0)", "gmn", gmn, &backward->gradients->values);
}

/* A product's rule is made of scans, and so is written in Python. */
static const ct_gradient_rule sum_rule = {.apply = differentiate_sum};
static const ct_gradient_rule extreme_rule = {.saves = saves_everything,
                                              .apply = differentiate_extreme};

ct_status ct_tensor_fold(ct_op op, const ct_tensor *tensor, ct_axes axes, ct_dtype dtype,
                         ct_tensor *out) {
    ct_device *device = ct_tensor_device(tensor);
    int64_t length = reduced_length(&tensor->layout, axes);
    ct_layout layout;
    out->storage = NULL;
    ct_layout_copy(&layout, &tensor->layout);
    if (length == 1) {
        int order[CT_MAX_AXES];
        ct_layout_order(&layout, &(const int64_t *){layout.strides}, 1, order);
        ct_layout_pack_in_order(&layout, order);
        return ct_tensor_copy_as(tensor, dtype, &layout, out);
    }
    if (ct_layout_size(&layout)) {
        ct_operand source;
        ct_value *value = NULL;
        ct_tensor_operand(tensor, dtype, &layout, &source);
        CT_TRY(ct_graph_reduce(
            device, &(ct_recipe){CT_VALUE_REDUCE, op, dtype, &tensor->layout, &source, 1}, axes,
            &layout, &value));
        CT_TRY(ct_tensor_wrap(value, dtype, &layout, out));
    } else {
        for (int i = 0; i < layout.ndim; i++)
            layout.shape[i] = ct_axes_has(axes, i) ? 1 : layout.shape[i];
        CT_TRY(ct_tensor_constant(device, dtype, &layout, ct_number_integer(op == CT_OP_MULTIPLY),
                                  out));
    }
    ct_input input = ct_input_tensor(tensor);
    const ct_gradient_rule *rule = op == CT_OP_ADD        ? &sum_rule
                                   : op == CT_OP_MULTIPLY ? NULL
                                                          : &extreme_rule;
    return ct_tape_record(&(ct_step_spec){rule, "a reduction", &input, 1, &axes, sizeof axes}, out,
                          1);
}

/* Cast `tensor` in place, unless it has that dtype; clear it on failure. */
static ct_status convert(ct_tensor *tensor, ct_dtype dtype) {
    if (tensor->dtype == dtype)
        return CT_OK;
    ct_tensor cast;
    ct_status status = ct_tensor_copy_as(tensor, dtype, &tensor->layout, &cast);
    ct_tensor_replace(tensor, &cast);
    return status;
}

/* Replace `tensor`, the variable t, with a formula of it and of x; clear it on failure. */
static ct_status rewrite(ct_tensor *tensor, const char *formula, ct_input x) {
    ct_tensor result;
    ct_status status =
        ct_formula_evaluate(formula, "tx", (ct_input[]){ct_input_tensor(tensor), x}, &result);
    ct_tensor_replace(tensor, &result);
    return status;
}

/* Replace `tensor` with its reduction; clear it on failure. */
static ct_status fold_own(ct_op op, ct_tensor *tensor, ct_axes axes) {
    ct_tensor result;
    ct_status status = ct_tensor_fold(op, tensor, axes, tensor->dtype, &result);
    ct_tensor_replace(tensor, &result);
    return status;
}

/* The sum or product of the elements as `dtype`. 16-bit floats accumulate, and stay, in float32. */
static ct_status accumulate(ct_op op, const ct_tensor *tensor, ct_axes axes, ct_dtype dtype,
                            ct_tensor *out) {
    ct_dtype accumulator = ct_dtype_is(dtype, CT_KIND_REAL) ? ct_dtypes[dtype].arithmetic : dtype;
    if (dtype == accumulator || dtype == tensor->dtype)
        return ct_tensor_fold(op, tensor, axes, accumulator, out);
    ct_tensor rounded;
    CT_TRY(ct_tensor_cast(tensor, dtype, CT_ORDER_KEEP, &rounded));
    ct_status status = ct_tensor_fold(op, &rounded, axes, accumulator, out);
    ct_tensor_clear(&rounded);
    return status;
}

static ct_status total(ct_op op, const ct_tensor *tensor, const ct_reduce_options *options,
                       ct_tensor *out) {
    ct_dtype dtype = options->dtype;
    if (dtype == CT_DTYPE_AUTO && ct_dtype_is(tensor->dtype, CT_KINDS_EXACT))
        dtype = ct_dtype_is(tensor->dtype, CT_KIND_UNSIGNED) ? CT_UINT64 : CT_INT64;
    dtype = dtype == CT_DTYPE_AUTO ? tensor->dtype : dtype;
    if (dtype == CT_BOOL && op == CT_OP_ADD && ct_layout_size(&tensor->layout))
        op = CT_OP_MAXIMUM;
    CT_TRY(accumulate(op, tensor, options->axes, dtype, out));
    return convert(out, dtype);
}

static ct_status moments(ct_reduction reduction, const ct_tensor *tensor,
                         const ct_reduce_options *options, ct_tensor *out) {
    ct_dtype dtype = options->dtype == CT_DTYPE_AUTO ? tensor->dtype : options->dtype;
    if (options->dtype == CT_DTYPE_AUTO && ct_dtype_is(dtype, CT_KINDS_EXACT))
        dtype = ct_default_dtype(ct_tensor_device(tensor), CT_KIND_REAL);
    double length = (double)reduced_length(&tensor->layout, options->axes);
    CT_TRY(accumulate(CT_OP_ADD, tensor, options->axes, dtype, out));
    CT_TRY(rewrite(out, "t / x", ct_input_number(ct_number_real(length))));
    if (reduction == CT_REDUCE_MEAN)
        return convert(out, dtype);

    CT_TRY(rewrite(out, "x - t", ct_input_tensor(tensor)));
    bool is_complex = ct_dtype_is(out->dtype, CT_KIND_COMPLEX);
    CT_TRY(rewrite(out, is_complex ? "square(real(t)) + square(imag(t))" : "square(t)",
                   ct_input_tensor(tensor)));
    CT_TRY(fold_own(CT_OP_ADD, out, options->axes));
    /* The root of a variance of 0 gets the gradient 0, as `abs` does. */
    const char *root = ct_tape_tracks(out) ? "v = t / x; sqrt(where(v == 0, 0, v))" : "sqrt(t / x)";
    CT_TRY(rewrite(out, reduction == CT_REDUCE_VAR ? "t / x" : root,
                   ct_input_number(ct_number_real(fmax(length - options->correction, 0)))));
    return convert(out, options->dtype == CT_DTYPE_AUTO ? ct_dtype_real(dtype) : dtype);
}

/* Each element's row-major position among the reduced axes, in as narrow a dtype as will do. */
static ct_status positions(const ct_tensor *tensor, ct_axes axes, ct_tensor *out) {
    ct_layout layout;
    ct_layout_copy(&layout, &tensor->layout);
    for (int i = 0; i < layout.ndim; i++)
        layout.shape[i] = ct_axes_has(axes, i) ? layout.shape[i] : 1;
    ct_layout_pack(&layout);
    CT_TRY(ct_tensor_offsets(ct_tensor_device(tensor), &layout, out));
    return convert(out, ct_layout_size(&layout) <= INT32_MAX ? CT_INT32 : CT_INT64);
}

/* A scalar, found at once in one pass, if the host has the elements in a row and they are few. */
static bool locate_on_host(ct_op op, const ct_tensor *tensor, ct_element *out) {
    enum { MOST_BYTES = 1 << 20 };
    const ct_buffer *buffer = tensor->storage->value->buffer;
    int64_t count = ct_layout_size(&tensor->layout), size = ct_dtype_size(tensor->dtype);
    if (!buffer || !buffer->data || count * size > MOST_BYTES || !ct_loops(tensor->dtype)->locate ||
        !ct_layout_is_packed(&tensor->layout) ||
        !ct_device_rounds_like_host(buffer->device, tensor->dtype))
        return false;
    buffer->device->stats.host_runs++;
    *out = (ct_element){.int64 = ct_loops(tensor->dtype)
                                     ->locate(op == CT_OP_MAXIMUM,
                                              buffer->data + tensor->layout.offset * size, count)};
    return true;
}

/* The first position that holds the extreme, or a NaN, which is then the extreme. */
static ct_status locate(ct_op op, const ct_tensor *tensor, ct_axes axes, ct_tensor *out) {
    ct_element place;
    if (axes == ct_axes_all(tensor->layout.ndim) && locate_on_host(op, tensor, &place)) {
        CT_TRY(ct_tensor_scalar(ct_tensor_device(tensor), CT_INT64, place, out));
        while (out->layout.ndim < tensor->layout.ndim)
            ct_layout_append(&out->layout, 1, 1);
        return CT_OK;
    }
    ct_tensor constant, extreme = {0}, position = {0};
    ct_tensor_alias(tensor, &constant);
    ct_tensor_detach(&constant);
    ct_status status = ct_tensor_fold(op, &constant, axes, constant.dtype, &extreme);
    if (status == CT_OK)
        status = positions(tensor, axes, &position);
    ct_input values[] = {ct_input_tensor(&constant), ct_input_tensor(&extreme),
                         ct_input_tensor(&position),
                         ct_input_number(ct_number_integer(reduced_length(&tensor->layout, axes)))};
    if (status == CT_OK)
        status = ct_formula_evaluate("where((x == m) | (x != x), i, n)", "xmin", values, out);
    ct_tensor_clear(&constant);
    ct_tensor_clear(&extreme);
    ct_tensor_clear(&position);
    CT_TRY(status);
    CT_TRY(fold_own(CT_OP_MINIMUM, out, axes));
    return convert(out, CT_INT64);
}

static ct_status reduce_keeping_axes(ct_reduction reduction, const ct_tensor *tensor,
                                     const ct_reduce_options *options, ct_tensor *out) {
    ct_axes axes = options->axes;
    bool highest = reduction == CT_REDUCE_MAX || reduction == CT_REDUCE_ARGMAX;
    switch (reduction) {
    case CT_REDUCE_SUM: return total(CT_OP_ADD, tensor, options, out);
    case CT_REDUCE_PROD: return total(CT_OP_MULTIPLY, tensor, options, out);
    case CT_REDUCE_ANY:
        return total(CT_OP_ADD, tensor, &(ct_reduce_options){axes, .dtype = CT_BOOL}, out);
    case CT_REDUCE_ALL:
        return total(CT_OP_MULTIPLY, tensor, &(ct_reduce_options){axes, .dtype = CT_BOOL}, out);
    case CT_REDUCE_MEAN:
    case CT_REDUCE_VAR:
    case CT_REDUCE_STD: return moments(reduction, tensor, options, out);
    default: break;
    }
    if (!reduced_length(&tensor->layout, axes))
        return CT_FAIL(CT_ERR_VALUE, "%s: a zero-size reduction has no identity; the shape is %s",
                       names[reduction], ct_shape_text(&tensor->layout).text);
    ct_op op = highest ? CT_OP_MAXIMUM : CT_OP_MINIMUM;
    if (reduction == CT_REDUCE_MAX || reduction == CT_REDUCE_MIN)
        return ct_tensor_fold(op, tensor, axes, tensor->dtype, out);
    return locate(op, tensor, axes, out);
}

ct_status ct_tensor_reduce(ct_reduction reduction, const ct_tensor *tensor,
                           const ct_reduce_options *options, ct_tensor *out) {
    ct_device *device = ct_tensor_device(tensor);
    out->storage = NULL;
    CT_TRY(ct_tensor_check_use(names[reduction], tensor, device));
    CT_TRY(options->dtype == CT_DTYPE_AUTO ? CT_OK : ct_device_check_dtype(device, options->dtype));
    CT_TRY(reduce_keeping_axes(reduction, tensor, options, out));
    ct_layout *layout = &out->layout;
    layout->ndim = 0;
    for (int i = 0; i < tensor->layout.ndim; i++)
        if (options->keepdims || !ct_axes_has(options->axes, i))
            ct_layout_append(layout, layout->shape[i], layout->strides[i]);
    ct_status status = ct_tensor_check_new(device, out->dtype, layout);
    if (status != CT_OK)
        ct_tensor_clear(out);
    return status;
}
