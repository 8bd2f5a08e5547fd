#include "tensor/elementwise.h"

#include "fusion/host/scalar.h"
#include "tensor/derivative.h"
#include "tensor/formula.h"
#include "tensor/promotion.h"
#include "tensor/storage.h"

/* The inputs of one call, once they are known to go together. */
typedef struct {
    const char *name;
    const ct_input *inputs;
    int count;
    ct_device *device;

    ct_layout layout; /* the broadcast shape, and later the result's strides */
} call;

static ct_status check_inputs(call *c) {
    const ct_tensor *first = NULL;
    for (int i = 0; i < c->count; i++) {
        const ct_tensor *tensor = c->inputs[i].tensor;
        if (!tensor)
            continue;
        first = first ? first : tensor;
        c->device = ct_tensor_device(first);
        CT_TRY(ct_tensor_check_use(c->name, tensor, c->device));
    }
    return CT_OK;
}

/* Find the result's shape. As in NumPy, this comes after the dtypes have been checked. */
static ct_status broadcast_inputs(call *c) {
    c->layout.ndim = 0;
    for (int i = 0; i < c->count; i++) {
        const ct_tensor *tensor = c->inputs[i].tensor;
        if (tensor && !ct_shape_broadcast(&c->layout, &tensor->layout))
            return CT_FAIL(
                CT_ERR_VALUE, "%s: operands could not be broadcast together with shapes %s and %s",
                c->name, ct_shape_text(&c->layout).text, ct_shape_text(&tensor->layout).text);
    }
    return CT_OK;
}

static ct_status scalar_source(const ct_input *input, ct_dtype dtype, ct_operand *out) {
    CT_TRY(input->dtype == CT_DTYPE_AUTO ? ct_number_check(&input->number, dtype) : CT_OK);
    out->value = NULL;
    out->dtype = out->cast = dtype;
    out->scalar = ct_element_from_number(&input->number, dtype);
    return CT_OK;
}

/* Record `recipe`, given all but its layout and sources, on the inputs cast to `dtype`. The result
 * is laid out like them, as in NumPy. */
static ct_status record(call *c, ct_recipe recipe, ct_dtype dtype, ct_tensor *out) {
    ct_operand sources[CT_MAX_OPERANDS];
    const int64_t *strides[CT_MAX_OPERANDS];
    int tensors = 0, order[CT_MAX_AXES];
    bool selects = recipe.kind == CT_VALUE_APPLY && recipe.op == CT_OP_WHERE;
    /* It need not fit in a buffer, as it may never be stored. */
    CT_TRY(ct_device_check_dtype(c->device, recipe.dtype));
    CT_TRY(ct_shape_check(&c->layout, ct_dtype_size(recipe.dtype)));
    for (int i = 0; i < c->count; i++) {
        ct_dtype cast = selects && i == 0 ? CT_BOOL : dtype;
        if (c->inputs[i].tensor) {
            ct_tensor_operand(c->inputs[i].tensor, cast, &c->layout, &sources[i]);
            strides[tensors++] = sources[i].at.strides;
        } else {
            CT_TRY(scalar_source(&c->inputs[i], cast, &sources[i]));
        }
    }
    ct_layout_order(&c->layout, strides, tensors, order);
    ct_layout_pack_in_order(&c->layout, order);
    recipe.layout = &c->layout;
    recipe.sources = sources;
    recipe.source_count = c->count;
    CT_TRY(ct_tensor_record(c->device, &recipe, out));
    ct_elementwise_step step = {recipe.op, dtype};
    const ct_gradient_rule *rule = recipe.kind == CT_VALUE_APPLY ? &ct_elementwise_rule : NULL;
    return ct_tape_record(&(ct_step_spec){rule, c->name, c->inputs, c->count, &step, sizeof step},
                          out, 1);
}

static ct_status record_op(call *c, ct_op op, ct_dtype dtype, ct_tensor *out) {
    c->count = ct_ops[op].arity;
    return record(c,
                  (ct_recipe){.kind = CT_VALUE_APPLY, .op = op, .dtype = ct_op_result(op, dtype)},
                  dtype, out);
}

/* What a comparison gives when input `low` is known to be the smaller. */
static bool compare_known(ct_op op, int low) {
    if (op == CT_OP_EQUAL || op == CT_OP_NOT_EQUAL)
        return op == CT_OP_NOT_EQUAL;
    return (op == CT_OP_LESS || op == CT_OP_LESS_EQUAL) == (low == 0);
}

static ct_kind kind_of(const ct_input *input) {
    return input->tensor ? ct_dtypes[input->tensor->dtype].kind : input->number.kind;
}

/* The value, or for one beyond 64 bits a stand-in that is ordered as it is. */
static __int128_t exact_value(const ct_number *number) {
    if (number->huge)
        return (number->real < 0 ? -1 : 1) * ((__int128_t)1 << 65) + number->integer;
    return number->kind == CT_KIND_UNSIGNED ? (__int128_t)(uint64_t)number->integer
                                            : number->integer;
}

static bool compare_numbers(ct_op op, const ct_input *inputs) {
    __int128_t a = exact_value(&inputs[0].number), b = exact_value(&inputs[1].number);
    if (a != b)
        return compare_known(op, b < a);
    return op == CT_OP_EQUAL || op == CT_OP_LESS_EQUAL || op == CT_OP_GREATER_EQUAL;
}

/* Integers compare exactly, even where no dtype holds both. */
static ct_status compare_integers(call *c, ct_op op, ct_dtype dtype, ct_tensor *out) {
    const ct_input *inputs = c->inputs;
    if (!inputs[0].tensor && !inputs[1].tensor)
        return ct_tensor_constant(c->device, CT_BOOL, &c->layout,
                                  ct_number_integer(compare_numbers(op, inputs)), out);
    for (int i = 0; i < 2; i++) {
        const ct_number *number = &inputs[i].number;
        const ct_tensor *other = inputs[1 - i].tensor;
        if (inputs[i].tensor || !other)
            continue;
        dtype = other->dtype == CT_BOOL ? CT_INT64 : other->dtype;
        if (ct_number_fits(number, dtype))
            return record_op(c, op, dtype, out);
        bool negative =
            number->huge ? number->real < 0 : number->kind == CT_KIND_SIGNED && number->integer < 0;
        CT_TRY(ct_tensor_constant(c->device, CT_BOOL, &c->layout,
                                  ct_number_integer(compare_known(op, negative ? i : 1 - i)), out));
        int order[CT_MAX_AXES];
        ct_layout_order(&other->layout, &(const int64_t *){other->layout.strides}, 1, order);
        ct_layout_pack_in_order(&out->layout, order);
        return CT_OK;
    }
    if (ct_dtype_is(dtype, CT_KINDS_EXACT))
        return record_op(c, op, dtype, out);

    int low = kind_of(&inputs[1]) == CT_KIND_SIGNED;
    ct_tensor as_unsigned;
    CT_TRY(record_op(c, op, CT_UINT64, &as_unsigned));
    ct_status status =
        ct_formula_evaluate(compare_known(op, low) ? "r | (s < 0)" : "r & (s >= 0)", "rs",
                            (ct_input[]){ct_input_tensor(&as_unsigned), inputs[low]}, out);
    ct_tensor_clear(&as_unsigned);
    return status;
}

/* A cube rounds once, so narrow floats are widened for it. */
static ct_status cube(const ct_tensor *base, ct_dtype dtype, ct_tensor *out) {
    ct_tensor wide, result = {0};
    CT_TRY(ct_tensor_cast(base, ct_dtypes[dtype].arithmetic, CT_ORDER_KEEP, &wide));
    ct_status status =
        ct_formula_evaluate("square(x) * x", "x", &(ct_input){.tensor = &wide}, &result);
    if (status == CT_OK)
        status = ct_tensor_cast(&result, dtype, CT_ORDER_KEEP, out);
    ct_tensor_clear(&wide);
    ct_tensor_clear(&result);
    return status;
}

/* The usual scalar exponents have ops of their own, as in NumPy. */
static ct_status raise_to_scalar(call *c, ct_dtype dtype, ct_tensor *out) {
    const ct_number *number = &c->inputs[1].number;
    bool integer = number->kind & CT_KINDS_EXACT && !number->huge;
    double exponent = integer ? (double)number->integer : number->real;
    if (number->kind == CT_KIND_COMPLEX || (number->kind == CT_KIND_UNSIGNED && exponent < 0))
        return record_op(c, CT_OP_POW, dtype, out);
    if (ct_dtype_is(dtype, CT_KIND_SIGNED) && exponent < 0 && ct_layout_size(&c->layout))
        return CT_FAIL(CT_ERR_VALUE, "integers to negative integer powers are not allowed: %.0f",
                       exponent);
    if (exponent == 2)
        return record_op(c, CT_OP_SQUARE, dtype, out);
    if (!ct_dtype_is(dtype, CT_KIND_REAL) || !c->inputs[0].tensor)
        return record_op(c, CT_OP_POW, dtype, out);
    if (exponent == 3)
        return cube(c->inputs[0].tensor, dtype, out);
    return record_op(c,
                     exponent == 0.5  ? CT_OP_SQRT
                     : exponent == -1 ? CT_OP_RECIPROCAL
                                      : CT_OP_POW,
                     dtype, out);
}

/* The commonest ops of a loop over elements: floats or integers of one dtype that the host knows,
 * with Python's numbers. Recording would fold them too, but takes twice as long. */
static bool peek_scalars(ct_op op, const ct_input *inputs, ct_device **device, ct_dtype *dtype,
                         ct_element *operands) {
    int count = ct_ops[op].arity;
    const ct_tensor *first = inputs[0].tensor ? inputs[0].tensor : inputs[count - 1].tensor;
    if (first && first->layout.ndim)
        return false;
    *device = first ? ct_tensor_device(first) : *device;
    *dtype = first ? first->dtype : ct_default_dtype(*device, inputs->number.kind);
    ct_kind kind = ct_dtypes[*dtype].kind;
    ct_dtype_rule rule = ct_ops[op].rule;
    bool keeps_dtype = rule == CT_RULE_SAME || rule == CT_RULE_NUMBER || rule == CT_RULE_COMPARE ||
                       rule == CT_RULE_PART ||
                       (kind == CT_KIND_REAL && (rule == CT_RULE_FLOAT || rule == CT_RULE_DIVIDE));
    if (!keeps_dtype || op == CT_OP_POW || !(kind & ct_ops[op].computes & CT_KINDS_REAL_NUMBER) ||
        !(*device)->info.uses_host || !ct_device_rounds_like_host(*device, *dtype))
        return false;
    ct_kind widest = first && kind == CT_KIND_UNSIGNED ? CT_KIND_SIGNED : kind;
    for (const ct_input *input = inputs; input < inputs + count; input++, operands++) {
        const ct_tensor *tensor = input->tensor;
        if (tensor ? tensor->layout.ndim || tensor->dtype != *dtype || tensor->storage->history ||
                         ct_tensor_device(tensor) != *device ||
                         !ct_tensor_peek(tensor, *dtype, operands)
                   : input->dtype != CT_DTYPE_AUTO || input->number.kind > widest ||
                         input->number.huge || !ct_number_fits(&input->number, *dtype))
            return false;
        if (!tensor)
            *operands = ct_element_from_number(&input->number, *dtype);
    }
    return true;
}

static ct_status apply(ct_op op, const ct_input *inputs, ct_device *device, ct_tensor *out) {
    call c;
    c.name = ct_ops[op].name;
    c.inputs = inputs;
    c.count = ct_ops[op].arity;
    c.device = device;

    ct_dtype dtype = CT_BOOL;
    out->storage = NULL;
    CT_TRY(check_inputs(&c));
    CT_TRY(ct_inputs_resolve(op, inputs, c.device, &dtype));
    CT_TRY(broadcast_inputs(&c));
    ct_dtype_rule rule = ct_ops[op].rule;
    if (rule == CT_RULE_COMPARE && kind_of(&inputs[0]) & CT_KINDS_EXACT &&
        kind_of(&inputs[1]) & CT_KINDS_EXACT)
        return compare_integers(&c, op, dtype, out);
    if (op == CT_OP_POW && !inputs[1].tensor)
        return raise_to_scalar(&c, dtype, out);
    if (rule == CT_RULE_ROUND && ct_dtype_is(dtype, CT_KINDS_EXACT))
        op = CT_OP_REAL; /* which changes nothing, in any dtype */
    if (op == CT_OP_BITWISE_INVERT && dtype == CT_BOOL)
        op = CT_OP_LOGICAL_NOT;
    return record_op(&c, op, dtype, out);
}

ct_status ct_tensor_apply(ct_op op, const ct_input *inputs, ct_device *device, ct_tensor *out) {
    ct_element operands[3];
    ct_dtype dtype;
    if (ct_ops[op].arity < 3 && peek_scalars(op, inputs, &device, &dtype, operands))
        return ct_tensor_scalar(device, ct_op_result(op, dtype),
                                ct_scalar_apply(op, dtype, operands), out);
    return apply(op, inputs, device, out);
}

ct_status ct_tensor_apply_custom(const ct_custom *custom, const ct_input *inputs, ct_device *device,
                                 ct_tensor *out) {
    call c = {.name = "elementwise", .inputs = inputs, .count = custom->arity, .device = device};
    out->storage = NULL;
    CT_TRY(check_inputs(&c));
    ct_dtype dtype = ct_inputs_promote(inputs, c.count, c.device);
    if (ct_dtype_is(dtype, CT_KIND_COMPLEX))
        return CT_FAIL(CT_ERR_TYPE, "elementwise is not supported for %s operands",
                       ct_dtype_name(dtype));
    CT_TRY(broadcast_inputs(&c));
    return record(&c,
                  (ct_recipe){.kind = CT_VALUE_CUSTOM, .op = (uint32_t)custom->id, .dtype = dtype},
                  dtype, out);
}
