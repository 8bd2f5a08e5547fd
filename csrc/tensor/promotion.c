#include "tensor/promotion.h"

static ct_dtype within_device(ct_dtype dtype, const ct_device *device) {
    return ct_dtype_is_double(dtype) ? ct_default_dtype(device, ct_dtypes[dtype].kind) : dtype;
}

/* Signed and unsigned integers are one category to a weak scalar. */
static int category(ct_kind kind) { return kind == CT_KIND_UNSIGNED ? CT_KIND_SIGNED : (int)kind; }

ct_dtype ct_inputs_promote(const ct_input *inputs, int count, const ct_device *device) {
    ct_dtype strong = CT_BOOL;
    int weak = CT_KIND_BOOL;
    for (const ct_input *input = inputs; input < inputs + count; input++) {
        ct_dtype dtype = input->tensor ? input->tensor->dtype : input->dtype;
        if (dtype == CT_DTYPE_AUTO)
            weak = (int)ct_max(weak, category(input->number.kind));
        else
            strong = ct_dtype_promote(strong, dtype);
    }
    if (weak <= category(ct_dtypes[strong].kind))
        return within_device(strong, device);
    if (ct_dtype_is(strong, CT_KIND_REAL))
        return within_device(ct_dtype_promote(strong, CT_COMPLEX64), device);
    return ct_default_dtype(device, (ct_kind)weak);
}

/* The smallest float that holds each input, which for two integers may not hold their promotion. */
static ct_dtype smallest_float(const ct_input *inputs, int count, ct_dtype common) {
    ct_dtype dtype = CT_FLOAT16;
    for (const ct_input *input = inputs; input < inputs + count; input++) {
        ct_dtype own = input->tensor ? input->tensor->dtype : input->dtype;
        dtype = ct_dtype_promote(dtype, own == CT_DTYPE_AUTO ? common : own);
    }
    return dtype;
}

ct_status ct_inputs_resolve(ct_op op, const ct_input *inputs, const ct_device *device,
                            ct_dtype *out) {
    const ct_op_info *info = &ct_ops[op];
    int skipped = info->rule == CT_RULE_SELECT;
    ct_dtype common = ct_inputs_promote(inputs + skipped, info->arity - skipped, device);
    bool exact = ct_dtype_is(common, CT_KINDS_EXACT);
    *out = common;
    switch (info->rule) {
    case CT_RULE_NUMBER: *out = common == CT_BOOL ? CT_INT8 : common; break;
    case CT_RULE_FLOAT:
    case CT_RULE_PREDICATE:
        *out = exact ? within_device(smallest_float(inputs, info->arity, common), device) : common;
        break;
    case CT_RULE_DIVIDE: *out = exact ? ct_default_dtype(device, CT_KIND_REAL) : common; break;
    case CT_RULE_LOGICAL: *out = CT_BOOL; break;
    case CT_RULE_PAIR: *out = within_device(ct_dtype_promote(common, CT_FLOAT32), device); break;
    case CT_RULE_BITS: *out = CT_UINT64; break;
    default: break;
    }
    if (ct_dtype_is(*out, info->computes) || (info->rule == CT_RULE_ROUND && exact))
        return CT_OK;
    return CT_FAIL(CT_ERR_TYPE, "%s is not supported for %s operands", info->name,
                   ct_dtype_name(common));
}
