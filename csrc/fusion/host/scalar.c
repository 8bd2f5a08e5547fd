#include "fusion/host/scalar.h"

static ct_element cast_real(ct_element element, ct_dtype from, ct_dtype to) {
    ct_element stored;
    ct_loops(ct_dtypes[from].arithmetic)->cast[to](&stored, &element, NULL, NULL, 1);
    return ct_scalar_load(to, &stored);
}

/* The same steps as `ct_emit_cast` puts in a program. */
ct_element ct_scalar_cast(ct_element element, ct_dtype from, ct_dtype to) {
    if (from == to)
        return element;
    ct_element pair[2] = {element};
    if (to == CT_BOOL)
        return ct_scalar_apply(CT_OP_NOT_EQUAL, from, pair);
    ct_dtype part = ct_dtype_real(from);
    if (part != from) {
        pair[0] = ct_scalar_apply(CT_OP_REAL, from, &element);
        pair[1] = ct_scalar_apply(CT_OP_IMAG, from, &element);
    }
    pair[0] = cast_real(pair[0], part, ct_dtype_real(to));
    if (!ct_dtype_is(to, CT_KIND_COMPLEX))
        return pair[0];
    pair[1] = cast_real(pair[1], part, ct_dtype_real(to));
    return ct_scalar_apply(CT_OP_COMPLEX, ct_dtype_real(to), pair);
}

ct_element ct_scalar_apply(ct_op op, ct_dtype dtype, const ct_element *operands) {
    ct_dtype wide = ct_dtypes[dtype].arithmetic, result = ct_op_result(op, dtype);
    ct_element out = {{0, 0}};
    if (op == CT_OP_WHERE)
        return operands[operands[0].int32 ? 1 : 2];
    if (dtype == wide) {
        ct_loops(dtype)->apply[op](&out, operands, operands + 1, operands + 2, 1);
        return result == CT_BOOL ? ct_scalar_load(result, &out) : out;
    }
    ct_loop own = ct_loops(dtype)->apply[op];
    if (!own)
        return ct_scalar_cast(ct_scalar_apply(op, wide, operands), ct_op_result(op, wide), result);
    ct_element stored[2];
    for (int k = 0; k < ct_ops[op].arity; k++)
        ct_scalar_store(dtype, &operands[k], &stored[k]);
    own(&out, &stored[0], &stored[1], NULL, 1);
    return ct_scalar_load(result, &out);
}
