/* NumPy's dtypes and Python's numbers as the core's. */
#include "python/binding.h"

ct_status ct_py_dtype_of(PyArray_Descr *descriptor, ct_dtype *out) {
    for (*out = 0; *out < CT_DTYPE_COUNT; ++*out)
        if (ct_py.dtypes[*out]->type_num == descriptor->type_num)
            return CT_OK;
    /* Such as `long long`, which has the size of `long` under another number. */
    for (*out = 0; PyDataType_ISNUMBER(descriptor) && *out < CT_DTYPE_COUNT; ++*out)
        if (ct_py.dtypes[*out]->kind == descriptor->kind &&
            ct_dtype_size(*out) == PyDataType_ELSIZE(descriptor))
            return CT_OK;
    return CT_PY_FAIL(PyExc_TypeError,
                      "dtype %S is not supported: tensors hold bools, integers and floats of up to "
                      "64 bits, and complex numbers",
                      descriptor);
}

ct_status ct_py_to_dtype(PyObject *object, const ct_device *device, ct_dtype *out) {
    if (!object) {
        *out = CT_DTYPE_AUTO;
        return CT_OK;
    }
    bool real = object == (PyObject *)&PyFloat_Type || object == Py_None;
    if (real || object == (PyObject *)&PyComplex_Type) {
        *out = ct_default_dtype(device, real ? CT_KIND_REAL : CT_KIND_COMPLEX);
        return CT_OK;
    }
    PyArray_Descr *descriptor;
    if (!PyArray_DescrConverter(object, &descriptor))
        return CT_ERR_PYTHON;
    ct_status status = ct_py_dtype_of(descriptor, out);
    Py_DECREF(descriptor);
    return status;
}

bool ct_py_is_host_dtype(PyObject *object) {
    PyArray_Descr *descriptor = NULL;
    ct_dtype dtype;
    bool only_numpy =
        PyArray_DescrConverter(object, &descriptor) &&
        (!PyArray_ISNBO(descriptor->byteorder) || ct_py_dtype_of(descriptor, &dtype) != CT_OK);
    Py_XDECREF((PyObject *)descriptor);
    PyErr_Clear();
    return only_numpy;
}

static ct_status integer_to_number(PyObject *integer, ct_number *out) {
    int overflow;
    *out = ct_number_integer(PyLong_AsLongLongAndOverflow(integer, &overflow));
    if (!overflow)
        return CT_OK;
    uint64_t bits = PyLong_AsUnsignedLongLong(integer);
    if (!PyErr_Occurred()) {
        *out = (ct_number){.kind = CT_KIND_UNSIGNED, .integer = (int64_t)bits};
        return CT_OK;
    }
    PyErr_Clear();
    *out = (ct_number){.kind = CT_KIND_SIGNED, .huge = true, .real = PyLong_AsDouble(integer)};
    if (PyErr_Occurred()) {
        PyErr_Clear();
        out->real = overflow * HUGE_VAL;
    }
    return CT_OK;
}

PyObject *ct_py_complex(PyObject *number) {
    return PyObject_CallFunctionObjArgs((PyObject *)&PyComplex_Type, number, NULL);
}

ct_status ct_py_to_number(PyObject *object, ct_kind kind, ct_number *out) {
    if (kind == CT_KIND_REAL) {
        *out = ct_number_real(PyFloat_AsDouble(object));
        return out->real == -1 && PyErr_Occurred() ? CT_ERR_PYTHON : CT_OK;
    }
    if (kind == CT_KIND_COMPLEX) {
        PyObject *value = PyComplex_Check(object) ? Py_NewRef(object) : ct_py_complex(object);
        if (!value)
            return CT_ERR_PYTHON;
        *out = (ct_number){.kind = kind,
                           .real = PyComplex_RealAsDouble(value),
                           .imag = PyComplex_ImagAsDouble(value)};
        Py_DECREF(value);
        return CT_OK;
    }
    if (kind == CT_KIND_BOOL) {
        *out = (ct_number){.kind = kind, .integer = PyObject_IsTrue(object)};
        return out->integer < 0 ? CT_ERR_PYTHON : CT_OK;
    }
    PyObject *integer = PyNumber_Index(object);
    ct_status status = integer ? integer_to_number(integer, out) : CT_ERR_PYTHON;
    Py_XDECREF(integer);
    return status;
}

static int initialize(PyObject *Py_UNUSED(module)) {
    /* Importing it teaches NumPy the name "bfloat16". */
    PyObject *ml_dtypes = PyImport_ImportModule("ml_dtypes");
    if (!ml_dtypes)
        return -1;
    Py_DECREF(ml_dtypes);
    for (ct_dtype dtype = 0; dtype < CT_DTYPE_COUNT; dtype++) {
        PyObject *name = PyUnicode_FromString(ct_dtype_name(dtype));
        bool known = name && PyArray_DescrConverter(name, &ct_py.dtypes[dtype]);
        Py_XDECREF(name);
        if (!known)
            return -1;
    }
    return 0;
}

const ct_py_part ct_py_dtype_part = {.initialize = initialize};
