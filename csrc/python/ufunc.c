/* The elementwise functions: one callable object for each row of the op table. */
#include "python/binding.h"

#include <structmember.h>

#include "tensor/promotion.h"
#include "tensor/summary.h"

#define OPTIONS "dtype", "where", "casting", "order", "subok"

/* Python 3.11 has the vectorcall protocol just as the stable ABI has had it since 3.12. Only its
 * headers hide it. */
#ifndef Py_TPFLAGS_HAVE_VECTORCALL
#define Py_TPFLAGS_HAVE_VECTORCALL (1U << 11)
#endif
#define ARGUMENT_COUNT(nargsf) ((Py_ssize_t)((nargsf)&SIZE_MAX >> 1))

static PyObject *ufunc_type;

typedef struct {
    PyObject ob_base;
    PyObject *(*call)(PyObject *, PyObject *const *, size_t, PyObject *);
    ct_op op;
    ct_py_signature signature;
} ufunc_object;

/* NumPy refuses an integer to a negative power. That takes a look at the exponents, and the outcome
 * is kept until they are written, as for indices. */
static ct_status check_exponent(const ct_input *inputs, const ct_device *device) {
    const ct_tensor *exponent = inputs[1].tensor;
    if (!exponent || !ct_dtype_is(exponent->dtype, CT_KIND_SIGNED) ||
        !ct_dtype_is(ct_inputs_promote(inputs, 2, device), CT_KINDS_INTEGER) ||
        (inputs[0].tensor && !ct_layout_size(&inputs[0].tensor->layout)))
        return CT_OK;
    bool within = false;
    CT_TRY(ct_tensor_check_limits(&(ct_limits){exponent, 0, INT64_MAX}, 1, &within));
    return within ? CT_OK
                  : CT_FAIL(CT_ERR_VALUE, "integers to negative integer powers are not allowed");
}

static PyObject *apply_inputs(ct_op op, const ct_input *inputs, ct_device *device,
                              PyObject *target) {
    if (op == CT_OP_POW)
        CT_PY_TRY(check_exponent(inputs, device));
    if (target)
        return ct_py_return(ct_tensor_apply_into(op, inputs, ct_py_unwrap(target)), target);
    ct_tensor out;
    return ct_py_wrap_result(ct_tensor_apply(op, inputs, device, &out), &out);
}

static ct_device *device_of(PyObject *target) {
    return target ? ct_tensor_device(ct_py_unwrap(target)) : NULL;
}

PyObject *ct_py_apply(ct_op op, PyObject *const *objects, PyObject *target) {
    ct_py_operands operands;
    CT_PY_TRY(ct_py_to_operands(objects, ct_ops[op].arity, device_of(target), &operands));
    PyObject *result = apply_inputs(op, operands.inputs, operands.device, target);
    ct_py_operands_clear(&operands);
    return result;
}

static ct_status cast_input(ct_op op, const ct_input *input, ct_dtype dtype, ct_device *device,
                            ct_tensor *out) {
    static const ct_layout no_axes;
    ct_dtype own = input->tensor ? input->tensor->dtype : input->dtype;
    if (own == CT_DTYPE_AUTO) {
        bool integers =
            ct_dtype_is(dtype, CT_KINDS_INTEGER) && input->number.kind & CT_KINDS_INTEGER;
        own = integers ? dtype : ct_default_dtype(device, input->number.kind);
    }
    if (!ct_dtype_casts_within_kind(own, dtype))
        return CT_FAIL(CT_ERR_TYPE, "%s: cannot cast an operand from %s to %s", ct_ops[op].name,
                       ct_dtype_name(own), ct_dtype_name(dtype));
    return input->tensor ? ct_tensor_cast(input->tensor, dtype, CT_ORDER_KEEP, out)
                         : ct_py_fill(input, dtype, &no_axes, device, out);
}

/* `dtype=`: cast the operands first, and insist that the result has that dtype too. */
static ct_status apply_as(ct_op op, const ct_py_operands *operands, PyObject *wanted,
                          ct_tensor *out) {
    ct_dtype dtype;
    CT_TRY(ct_py_to_dtype(wanted, operands->device, &dtype));
    /* It names the result, which says nothing of the operands if it is always bool. */
    if (dtype == CT_BOOL &&
        (ct_op_result(op, CT_INT8) == CT_BOOL || ct_ops[op].rule == CT_RULE_LOGICAL))
        return ct_tensor_apply(op, operands->inputs, operands->device, out);
    ct_py_operands cast = {.device = operands->device};
    ct_status status = CT_OK;
    for (int i = 0; status == CT_OK && i < ct_ops[op].arity; i++) {
        status = cast_input(op, &operands->inputs[i], dtype, cast.device, &cast.uploads[i]);
        cast.inputs[i] = ct_input_tensor(&cast.uploads[cast.upload_count++]);
    }
    if (status == CT_OK && op == CT_OP_POW)
        status = check_exponent(cast.inputs, cast.device);
    if (status == CT_OK)
        status = ct_tensor_apply(op, cast.inputs, cast.device, out);
    ct_py_operands_clear(&cast);
    if (status != CT_OK || out->dtype == dtype)
        return status;
    ct_tensor_clear(out);
    return CT_FAIL(CT_ERR_TYPE, "%s cannot give %s", ct_ops[op].name, ct_dtype_name(dtype));
}

/* Replace `result` with its broadcast to `shape`; clear it on failure. */
static ct_status broadcast_in_place(ct_tensor *result, const ct_layout *shape) {
    ct_tensor narrow = *result;
    ct_status status = ct_tensor_broadcast(&narrow, shape, result);
    ct_tensor_clear(&narrow);
    return status;
}

static PyObject *call(PyObject *callable, PyObject *const *args, size_t nargsf, PyObject *kwnames) {
    ufunc_object *self = (ufunc_object *)callable;
    const ct_op_info *info = &ct_ops[self->op];
    Py_ssize_t nargs = ARGUMENT_COUNT(nargsf);
    if (nargs == info->arity && !kwnames)
        return ct_py_apply(self->op, args, NULL);

    PyObject *values[9], *target; /* the operands, `out` and the OPTIONS */
    CT_PY_TRY(ct_py_parse(&self->signature, NULL, args, nargs, kwnames, &values[0], &values[1],
                          &values[2], &values[3], &values[4], &values[5], &values[6], &values[7],
                          &values[8]));
    PyObject **options = values + info->arity + 1;
    PyObject *dtype = options[0], *mask = options[1], *casting = options[2], *order = options[3];
    CT_PY_TRY(ct_py_to_target(values[info->arity], &target));
    if ((mask && mask != Py_True) || casting || order)
        return PyObject_CallMethod(callable, "_call_with", "NOOOOO",
                                   ct_py_tuple(values, info->arity), ct_py_or_none(target),
                                   ct_py_or_none(dtype), mask ? mask : Py_True,
                                   ct_py_or_none(casting), ct_py_or_none(order));
    if (!dtype)
        return ct_py_apply(self->op, values, target);
    ct_py_operands operands;
    ct_tensor result;
    CT_PY_TRY(ct_py_to_operands(values, info->arity, device_of(target), &operands));
    ct_status status = apply_as(self->op, &operands, dtype, &result);
    ct_py_operands_clear(&operands);
    if (status == CT_OK && target)
        status = broadcast_in_place(&result, &ct_py_unwrap(target)->layout);
    return ct_py_deliver(status, info->name, &result, target);
}

bool ct_py_is_ufunc(PyObject *object, ct_op *op) {
    if (!Py_IS_TYPE(object, (PyTypeObject *)ufunc_type))
        return false;
    *op = ((ufunc_object *)object)->op;
    return true;
}

static const ct_op_info *info_of(PyObject *self) { return &ct_ops[((ufunc_object *)self)->op]; }

static PyObject *represent(PyObject *self) {
    return PyUnicode_FromFormat("<cltensor ufunc '%s'>", info_of(self)->name);
}

static PyObject *get_name(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(info_of(self)->name);
}

static PyObject *get_arity(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(info_of(self)->arity);
}

static PyObject *get_doc(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromFormat(
        "`%s` of each element, with NumPy's broadcasting and promotion.\n\n"
        "The result is computed as `dtype`, and written to the tensor `out` where the mask\n"
        "`where` holds, if those are given.",
        info_of(self)->name);
}

/* To `pickle`, a string is the name of a global. */
static PyObject *reduce(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    return get_name(self, NULL);
}

static PyGetSetDef attributes[] = {
    {"__name__", get_name, NULL, NULL, NULL},
    {"__doc__", get_doc, NULL, NULL, NULL},
    {"nin", get_arity, NULL, "The number of operands.", NULL},
    {0},
};

static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, NULL}, {0}};

static PyMemberDef members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(ufunc_object, call), READONLY, NULL},
    {0},
};

/* `PyObject_Call` prefers the vectorcall, so it does not come back to this slot. */
static PyType_Slot slots[] = {
    {Py_tp_call, PyObject_Call}, {Py_tp_repr, represent},  {Py_tp_getset, attributes},
    {Py_tp_methods, methods},    {Py_tp_members, members}, {0},
};

/* NumPy's functions of these four names are more than ufuncs, so Python wraps ours. */
static bool is_public(ct_op op) {
    return op < CT_OP_FIRST_PRIVATE && op != CT_OP_IMAG && op != CT_OP_REAL && op != CT_OP_ROUND &&
           op != CT_OP_WHERE;
}

static int add_ufunc(PyObject *module, ct_op op) {
    static const ct_py_signature by_arity[] = {
        [1] = {.required = 1, .parameters = {"x", "/", "out", "*", OPTIONS}},
        [2] = {.required = 2, .parameters = {"x1", "x2", "/", "out", "*", OPTIONS}},
        [3] = {.required = 3, .parameters = {"x1", "x2", "x3", "/", "out", "*", OPTIONS}},
    };
    ufunc_object *self = PyObject_New(ufunc_object, (PyTypeObject *)ufunc_type);
    if (!self)
        return -1;
    self->call = call;
    self->op = op;
    self->signature = by_arity[ct_ops[op].arity];
    self->signature.name = ct_ops[op].name;
    int code = is_public(op) ? ct_py_publish(module, ct_ops[op].name, (PyObject *)self)
                             : PyModule_AddObjectRef(module, ct_ops[op].name, (PyObject *)self);
    Py_DECREF(self);
    return code;
}

static int initialize(PyObject *module) {
    PyType_Spec spec = {
        "cltensor._core.ufunc", sizeof(ufunc_object), 0,
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    ufunc_type = PyType_FromModuleAndSpec(module, &spec, NULL);
    int code = PyModule_AddObjectRef(module, "ufunc", ufunc_type);
    for (ct_op op = 0; code == 0 && op < CT_OP_COUNT; op++)
        code = add_ufunc(module, op);
    return code;
}

const ct_py_part ct_py_ufunc_part = {.initialize = initialize};
