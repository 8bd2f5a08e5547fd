/* Matching a fast call's arguments to parameters, and the small conversions that follow. */
#include "python/binding.h"

static ct_status prepare(ct_py_signature *signature) {
    int count = 0, positional = -1;
    for (const char *const *name = signature->parameters; *name; name++) {
        if (**name == '/')
            signature->positional_only = count;
        else if (**name == '*')
            positional = count;
        else if (!(signature->keywords[count++] = PyUnicode_InternFromString(*name)))
            return CT_ERR_PYTHON;
    }
    signature->positional = positional < 0 ? count : positional;
    signature->count = count;
    return CT_OK;
}

static int find_keyword(const ct_py_signature *signature, PyObject *keyword) {
    for (int i = signature->positional_only; i < signature->count; i++)
        if (signature->keywords[i] == keyword)
            return i;
    /* Only a name that was computed at run time is not interned. */
    for (int i = signature->positional_only; i < signature->count; i++)
        if (PyUnicode_Compare(signature->keywords[i], keyword) == 0)
            return i;
    return -1;
}

static ct_status match_keywords(const ct_py_signature *signature, PyObject *const *args,
                                PyObject *kwnames, PyObject **values) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(kwnames); i++) {
        PyObject *keyword = PyTuple_GetItem(kwnames, i);
        int index = find_keyword(signature, keyword);
        if (index < 0 || values[index])
            return CT_PY_FAIL(PyExc_TypeError, "%s() got %s argument '%U'", signature->name,
                              index < 0 ? "an unexpected keyword" : "multiple values for", keyword);
        values[index] = args[i];
    }
    return CT_OK;
}

ct_status ct_py_parse(ct_py_signature *signature, PyObject *self, PyObject *const *args,
                      Py_ssize_t nargs, PyObject *kwnames, ...) {
    if (signature->count == 0)
        CT_TRY(prepare(signature));
    PyObject *values[CT_PY_MAX_PARAMETERS] = {0};
    int bound = self && ct_py_is_tensor(self);
    if (bound + nargs > signature->positional)
        return CT_FAIL(CT_ERR_TYPE, "%s() takes at most %d positional arguments (%zd given)",
                       signature->name, signature->positional - bound, nargs);
    if (bound)
        values[0] = self;
    for (Py_ssize_t i = 0; i < nargs; i++)
        values[bound + i] = args[i];
    if (kwnames)
        CT_TRY(match_keywords(signature, args + nargs, kwnames, values));
    for (int i = 0; i < signature->required; i++)
        if (!values[i])
            return CT_PY_FAIL(PyExc_TypeError, "%s() missing required argument '%U'",
                              signature->name, signature->keywords[i]);

    va_list outputs;
    va_start(outputs, kwnames);
    for (int i = 0; i < signature->count; i++)
        *va_arg(outputs, PyObject **) =
            i >= signature->required && values[i] == Py_None ? NULL : values[i];
    va_end(outputs);
    return CT_OK;
}

ct_status ct_py_to_flag(PyObject *object, bool *flag) {
    int truth = object ? PyObject_IsTrue(object) : *flag;
    *flag = truth > 0;
    return truth < 0 ? CT_ERR_PYTHON : CT_OK;
}

ct_status ct_py_to_integer(PyObject *object, int64_t *out) {
    if (object && PyBool_Check(object))
        return CT_FAIL(CT_ERR_TYPE, "an integer is required, not a bool");
    *out = object ? PyNumber_AsSsize_t(object, PyExc_ValueError) : 0;
    return *out == -1 && PyErr_Occurred() ? CT_ERR_PYTHON : CT_OK;
}

static bool is_sequence(PyObject *object) {
    if (ct_py_is_tensor(object))
        return ct_py_unwrap(object)->layout.ndim > 0;
    return PySequence_Check(object) && !PyArray_IsZeroDim(object);
}

ct_status ct_py_to_integers(PyObject *object, int64_t *values, int *count) {
    if (!is_sequence(object)) {
        *count = 1;
        return ct_py_to_integer(object, values);
    }
    Py_ssize_t length = PySequence_Size(object);
    if (length < 0)
        return CT_ERR_PYTHON;
    if (length > CT_MAX_AXES)
        return CT_FAIL(CT_ERR_VALUE, "a tensor has at most %d axes, not %zd", CT_MAX_AXES, length);
    for (*count = 0; *count < length; ++*count) {
        PyObject *item = PySequence_GetItem(object, *count);
        ct_status status = item ? ct_py_to_integer(item, &values[*count]) : CT_ERR_PYTHON;
        Py_XDECREF(item);
        CT_TRY(status);
    }
    return CT_OK;
}

ct_status ct_py_to_layout(PyObject *shape, PyObject *strides, PyObject *offset, ct_layout *out) {
    int count;
    CT_TRY(ct_py_to_integers(shape, out->shape, &out->ndim));
    CT_TRY(ct_py_to_integers(strides, out->strides, &count));
    if (count != out->ndim)
        return CT_FAIL(CT_ERR_VALUE, "%d strides do not suit the shape %s", count,
                       ct_shape_text(out).text);
    return ct_py_to_integer(offset, &out->offset);
}

ct_status ct_py_to_choice(PyObject *object, const char *what, const char *const *choices,
                          int *out) {
    for (*out = 0; choices[*out]; ++*out)
        if (!object || (PyUnicode_Check(object) &&
                        PyUnicode_CompareWithASCIIString(object, choices[*out]) == 0))
            return CT_OK;
    ct_text list = {0};
    for (int i = 0; choices[i]; i++)
        ct_text_printf(&list, "%s'%s'", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    ct_status status = ct_text_status(&list);
    if (status == CT_OK)
        status = CT_PY_FAIL(PyExc_ValueError, "%s must be %s, not %R", what, list.data, object);
    ct_text_free(&list);
    return status;
}

ct_status ct_py_to_order(PyObject *object, bool may_keep, ct_order *order) {
    static const char *const names[] = {
        [CT_ORDER_KEEP] = "K", [CT_ORDER_C] = "C", [CT_ORDER_F] = "F", NULL};
    if (!object)
        return CT_OK;
    int first = may_keep ? CT_ORDER_KEEP : CT_ORDER_C, choice;
    static const char *const lower[] = {
        [CT_ORDER_KEEP] = "k", [CT_ORDER_C] = "c", [CT_ORDER_F] = "f", NULL};
    for (int i = first; lower[i] && PyUnicode_Check(object); i++)
        if (PyUnicode_CompareWithASCIIString(object, lower[i]) == 0) {
            *order = i;
            return CT_OK;
        }
    CT_TRY(ct_py_to_choice(object, "order", names + first, &choice));
    *order = first + choice;
    return CT_OK;
}

bool ct_py_is_any_order(PyObject *object) {
    return object && PyUnicode_Check(object) &&
           (PyUnicode_CompareWithASCIIString(object, "A") == 0 ||
            PyUnicode_CompareWithASCIIString(object, "a") == 0);
}

ct_status ct_py_to_copy_mode(PyObject *object, ct_copy_mode *out) {
    bool copy = false;
    CT_TRY(ct_py_to_flag(object, &copy));
    *out = !object ? CT_COPY_IF_NEEDED : copy ? CT_COPY_ALWAYS : CT_COPY_NEVER;
    return CT_OK;
}
