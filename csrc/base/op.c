#include "base/op.h"

#include <math.h>

#define ROW(constant, name, arity, rule, computes, cost) \
    {#name, arity, CT_RULE_##rule, computes, cost},
const ct_op_info ct_ops[CT_OP_COUNT] = {CT_OPS(ROW)};
#undef ROW

ct_dtype ct_op_result(ct_op op, ct_dtype dtype) {
    switch (ct_ops[op].rule) {
    case CT_RULE_COMPARE:
    case CT_RULE_PREDICATE: return CT_BOOL;
    case CT_RULE_PART: return ct_dtype_real(dtype);
    case CT_RULE_PAIR: return dtype == CT_FLOAT64 ? CT_COMPLEX128 : CT_COMPLEX64;
    default: return dtype;
    }
}

ct_element ct_op_identity(ct_op op, ct_dtype dtype) {
    ct_number number = ct_number_integer(op == CT_OP_MULTIPLY);
    if (op == CT_OP_MAXIMUM || op == CT_OP_MINIMUM) {
        bool top = op == CT_OP_MINIMUM;
        if (ct_dtype_is(dtype, CT_KINDS_INEXACT)) {
            double bound = top ? INFINITY : -INFINITY;
            number = (ct_number){.kind = CT_KIND_COMPLEX, .real = bound, .imag = bound};
        } else if (ct_dtype_is(dtype, CT_KIND_SIGNED)) {
            int64_t highest = INT64_MAX >> (64 - 8 * ct_dtype_size(dtype));
            number.integer = top ? highest : -highest - 1;
        } else {
            number.integer = top ? -1 : 0;
        }
    }
    return ct_element_from_number(&number, dtype);
}

ct_element ct_op_neutral(ct_op op, ct_dtype dtype) {
    static const ct_number zero = {.kind = CT_KIND_COMPLEX, .real = -0.0, .imag = -0.0};
    if (op == CT_OP_ADD && ct_dtype_is(dtype, CT_KINDS_INEXACT))
        return ct_element_from_number(&zero, dtype);
    return ct_op_identity(op, dtype);
}
