/* Python's operators, and `matmul`. */
#include "python/binding.h"

#include "ops/matmul/matmul.h"

static PyObject *binary(ct_op op, PyObject *a, PyObject *b, PyObject *target) {
    if (!ct_py_is_operand(ct_py_is_tensor(a) ? b : a))
        Py_RETURN_NOTIMPLEMENTED;
    return ct_py_apply(op, (PyObject *[]){a, b}, target);
}

static PyObject *compute(ct_op op, PyObject *a, PyObject *b) { return binary(op, a, b, NULL); }

static PyObject *update(ct_op op, PyObject *a, PyObject *b) {
    PyObject *target = ct_py_is_scalar(a) ? NULL : a;
    /* Left to NumPy, the update would only rebind the name. */
    bool is_numpys = PyArray_Check(b) || PyArray_IsScalar(b, Generic);
    return target && is_numpys ? ct_py_apply(op, (PyObject *[]){a, b}, target)
                               : binary(op, a, b, target);
}

/* As with NumPy's integer scalars, `[0] * n` repeats the list. */
static bool is_repetition(PyObject *sequence, PyObject *count) {
    return ct_py_is_scalar(count) && ct_dtype_is(ct_py_unwrap(count)->dtype, CT_KINDS_INTEGER) &&
           (PyList_Check(sequence) || PyTuple_Check(sequence));
}

static PyObject *negative(PyObject *a) { return ct_py_apply(CT_OP_NEGATIVE, &a, NULL); }
static PyObject *positive(PyObject *a) { return ct_py_apply(CT_OP_POSITIVE, &a, NULL); }
static PyObject *absolute(PyObject *a) { return ct_py_apply(CT_OP_ABS, &a, NULL); }
static PyObject *invert(PyObject *a) { return ct_py_apply(CT_OP_BITWISE_INVERT, &a, NULL); }

static PyObject *add(PyObject *a, PyObject *b) { return compute(CT_OP_ADD, a, b); }
static PyObject *subtract(PyObject *a, PyObject *b) { return compute(CT_OP_SUBTRACT, a, b); }
static PyObject *multiply(PyObject *a, PyObject *b) {
    if (is_repetition(a, b) || is_repetition(b, a))
        Py_RETURN_NOTIMPLEMENTED;
    return compute(CT_OP_MULTIPLY, a, b);
}
static PyObject *divide(PyObject *a, PyObject *b) { return compute(CT_OP_DIVIDE, a, b); }
static PyObject *floor_divide(PyObject *a, PyObject *b) {
    return compute(CT_OP_FLOOR_DIVIDE, a, b);
}
static PyObject *modulo(PyObject *a, PyObject *b) { return compute(CT_OP_REMAINDER, a, b); }
static PyObject *bit_and(PyObject *a, PyObject *b) { return compute(CT_OP_BITWISE_AND, a, b); }
static PyObject *bit_or(PyObject *a, PyObject *b) { return compute(CT_OP_BITWISE_OR, a, b); }
static PyObject *bit_xor(PyObject *a, PyObject *b) { return compute(CT_OP_BITWISE_XOR, a, b); }
static PyObject *shift_left(PyObject *a, PyObject *b) {
    return compute(CT_OP_BITWISE_LEFT_SHIFT, a, b);
}
static PyObject *shift_right(PyObject *a, PyObject *b) {
    return compute(CT_OP_BITWISE_RIGHT_SHIFT, a, b);
}

static PyObject *add_into(PyObject *a, PyObject *b) { return update(CT_OP_ADD, a, b); }
static PyObject *subtract_into(PyObject *a, PyObject *b) { return update(CT_OP_SUBTRACT, a, b); }
static PyObject *multiply_into(PyObject *a, PyObject *b) { return update(CT_OP_MULTIPLY, a, b); }
static PyObject *divide_into(PyObject *a, PyObject *b) { return update(CT_OP_DIVIDE, a, b); }
static PyObject *floor_divide_into(PyObject *a, PyObject *b) {
    return update(CT_OP_FLOOR_DIVIDE, a, b);
}
static PyObject *modulo_into(PyObject *a, PyObject *b) { return update(CT_OP_REMAINDER, a, b); }
static PyObject *bit_and_into(PyObject *a, PyObject *b) { return update(CT_OP_BITWISE_AND, a, b); }
static PyObject *bit_or_into(PyObject *a, PyObject *b) { return update(CT_OP_BITWISE_OR, a, b); }
static PyObject *bit_xor_into(PyObject *a, PyObject *b) { return update(CT_OP_BITWISE_XOR, a, b); }
static PyObject *shift_left_into(PyObject *a, PyObject *b) {
    return update(CT_OP_BITWISE_LEFT_SHIFT, a, b);
}
static PyObject *shift_right_into(PyObject *a, PyObject *b) {
    return update(CT_OP_BITWISE_RIGHT_SHIFT, a, b);
}

static PyObject *power(PyObject *a, PyObject *b, PyObject *modulus) {
    return modulus == Py_None ? compute(CT_OP_POW, a, b) : Py_NewRef(Py_NotImplemented);
}

static PyObject *power_into(PyObject *a, PyObject *b, PyObject *modulus) {
    return modulus == Py_None ? update(CT_OP_POW, a, b) : Py_NewRef(Py_NotImplemented);
}

static PyObject *divide_with_remainder(PyObject *a, PyObject *b) {
    PyObject *quotient = floor_divide(a, b);
    if (!quotient || quotient == Py_NotImplemented)
        return quotient;
    return Py_BuildValue("NN", quotient, modulo(a, b));
}

static PyObject *compare(PyObject *a, PyObject *b, int comparison) {
    static const ct_op ops[] = {
        [Py_LT] = CT_OP_LESS,      [Py_LE] = CT_OP_LESS_EQUAL, [Py_EQ] = CT_OP_EQUAL,
        [Py_NE] = CT_OP_NOT_EQUAL, [Py_GT] = CT_OP_GREATER,    [Py_GE] = CT_OP_GREATER_EQUAL,
    };
    return compute(ops[comparison], a, b);
}

static PyObject *product(PyObject *a, PyObject *b, PyObject *target) {
    ct_py_operands operands;
    CT_PY_TRY(ct_py_to_operands((PyObject *[]){a, b}, 2, NULL, &operands));
    const ct_tensor *left = operands.inputs[0].tensor, *right = operands.inputs[1].tensor;
    ct_tensor out;
    ct_status status = left && right ? ct_tensor_matmul(left, right, &out)
                                     : CT_FAIL(CT_ERR_VALUE, "matmul: an operand is a scalar");
    ct_py_operands_clear(&operands);
    return ct_py_deliver(status, "matmul", &out, target);
}

static PyObject *matrix_multiply(PyObject *a, PyObject *b) {
    if (!ct_py_is_operand(a) || !ct_py_is_operand(b))
        Py_RETURN_NOTIMPLEMENTED;
    return product(a, b, NULL);
}

static PyObject *matrix_multiply_into(PyObject *a, PyObject *b) {
    return ct_py_is_operand(b) ? product(a, b, a) : Py_NewRef(Py_NotImplemented);
}

static PyObject *matmul(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                        PyObject *kwnames) {
    static ct_py_signature signature = {
        "matmul", 2,
        .parameters = {"x1", "x2", "/", "out", "*", "axes", "dtype", "casting", "order", "subok"}};
    PyObject *a, *b, *out, *axes, *dtype, *casting, *order, *subok;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &a, &b, &out, &axes, &dtype,
                          &casting, &order, &subok));
    CT_PY_TRY(ct_py_to_target(out, &out));
    if (axes || dtype || casting || order)
        return PyObject_CallMethod((PyObject *)ct_py.tensor_type, "_matmul_with", "OOOOOOO", a, b,
                                   ct_py_or_none(out), ct_py_or_none(axes), ct_py_or_none(dtype),
                                   ct_py_or_none(casting), ct_py_or_none(order));
    return product(a, b, out);
}

static PyMethodDef functions[] = {
    CT_PY_FUNCTION("matmul", matmul,
                   "matmul($module, x1, x2, /, out=None, *, axes=None, dtype=None, "
                   "casting='same_kind', order='K', subok=True)\n--\n\n"
                   "The matrix product `x1 @ x2`, with NumPy's rules for vectors and batches."),
    {0},
};

static const PyType_Slot slots[] = {
    {Py_nb_negative, negative},
    {Py_nb_positive, positive},
    {Py_nb_absolute, absolute},
    {Py_nb_invert, invert},
    {Py_nb_add, add},
    {Py_nb_inplace_add, add_into},
    {Py_nb_subtract, subtract},
    {Py_nb_inplace_subtract, subtract_into},
    {Py_nb_multiply, multiply},
    {Py_nb_inplace_multiply, multiply_into},
    {Py_nb_true_divide, divide},
    {Py_nb_inplace_true_divide, divide_into},
    {Py_nb_floor_divide, floor_divide},
    {Py_nb_inplace_floor_divide, floor_divide_into},
    {Py_nb_remainder, modulo},
    {Py_nb_inplace_remainder, modulo_into},
    {Py_nb_and, bit_and},
    {Py_nb_inplace_and, bit_and_into},
    {Py_nb_or, bit_or},
    {Py_nb_inplace_or, bit_or_into},
    {Py_nb_xor, bit_xor},
    {Py_nb_inplace_xor, bit_xor_into},
    {Py_nb_lshift, shift_left},
    {Py_nb_inplace_lshift, shift_left_into},
    {Py_nb_rshift, shift_right},
    {Py_nb_inplace_rshift, shift_right_into},
    {Py_nb_power, power},
    {Py_nb_inplace_power, power_into},
    {Py_nb_matrix_multiply, matrix_multiply},
    {Py_nb_inplace_matrix_multiply, matrix_multiply_into},
    {Py_nb_divmod, divide_with_remainder},
    {Py_tp_richcompare, compare},
    {0},
};

const ct_py_part ct_py_operator_part = {.functions = functions, .slots = slots};
