/* Any array-like argument as an input of the core, and `out=` as its target. */
#include "python/binding.h"

#include "tensor/write.h"

/* Dates, objects and long doubles have arithmetic, but only NumPy's. */
static bool needs_numpy(PyObject *object) {
    if (!PyArray_Check(object))
        return PyArray_IsScalar(object, Datetime) || PyArray_IsScalar(object, Timedelta) ||
               PyArray_IsScalar(object, LongDouble) || PyArray_IsScalar(object, CLongDouble);
    int type = PyArray_TYPE((PyArrayObject *)object);
    return PyTypeNum_ISDATETIME(type) || type == NPY_OBJECT || type == NPY_LONGDOUBLE ||
           type == NPY_CLONGDOUBLE;
}

bool ct_py_is_operand(PyObject *object) {
    if (ct_py_is_tensor(object) || ct_py_is_number(object))
        return true;
    if (needs_numpy(object))
        return false;
    /* A masked array, say, knows more than its elements. */
    if (PyArray_Check(object))
        return PyArray_GetPriority(object, NPY_PRIORITY) <= NPY_PRIORITY;
    if (PyUnicode_Check(object) || PyBytes_Check(object))
        return false;
    return PyList_Check(object) || PyTuple_Check(object) || PyRange_Check(object) ||
           PyLong_Check(object) || PyFloat_Check(object) || PyArray_IsScalar(object, Generic) ||
           (PyObject_CheckBuffer(object) && !PyObject_HasAttrString(object, "__array_ufunc__"));
}

static ct_kind kind_of_number(PyObject *number) {
    return PyFloat_CheckExact(number)  ? CT_KIND_REAL
           : PyLong_CheckExact(number) ? CT_KIND_SIGNED
           : PyBool_Check(number)      ? CT_KIND_BOOL
                                       : CT_KIND_COMPLEX;
}

/* Whether a number of `kind` becomes `dtype` with no loss that NumPy might object to. */
static bool kind_suits(ct_kind kind, ct_dtype dtype) {
    return dtype == CT_DTYPE_AUTO || kind <= ct_dtypes[dtype].kind ||
           (kind == CT_KIND_SIGNED && ct_dtype_is(dtype, CT_KIND_UNSIGNED));
}

static ct_input add_upload(ct_py_operands *operands) {
    return ct_input_tensor(&operands->uploads[operands->upload_count++]);
}

static ct_status join_tensors(PyObject *nest, PyObject *first, ct_dtype dtype, ct_tensor *out) {
    PyObject *descriptor = dtype == CT_DTYPE_AUTO ? Py_None : (PyObject *)ct_py.dtypes[dtype];
    PyObject *joined = PyObject_CallMethod(first, "_join_nested", "(OO)", nest, descriptor);
    const ct_tensor *tensor;
    ct_status status = joined ? ct_py_expect_tensor(joined, &tensor) : CT_ERR_PYTHON;
    if (status == CT_OK)
        ct_tensor_alias(tensor, out);
    Py_XDECREF(joined);
    return status;
}

/* NumPy's reading of `object`. An array keeps its dtype, as it is cast only once its size is known
 * to fit; Python's numbers are parsed as `dtype`, which is what detects overflow. */
static PyArrayObject *parse(PyObject *object, ct_dtype dtype) {
    if (PyArray_Check(object))
        return (PyArrayObject *)Py_NewRef(object);
    /* To NumPy, `bytes` is a string and not a buffer. */
    PyObject *source = PyBytes_Check(object) ? PyMemoryView_FromObject(object) : Py_NewRef(object);
    if (!source)
        return NULL;
    PyArray_Descr *descriptor = dtype == CT_DTYPE_AUTO ? NULL : ct_py.dtypes[dtype];
    Py_XINCREF((PyObject *)descriptor);
    PyObject *array = PyArray_FromAny(source, descriptor, 0, 0, NPY_ARRAY_FORCECAST, NULL);
    Py_DECREF(source);
    return (PyArrayObject *)array;
}

static ct_status infer_dtype(PyObject *object, PyArrayObject *array, const ct_device *device,
                             ct_dtype *dtype) {
    CT_TRY(ct_py_dtype_of(PyArray_DESCR(array), dtype));
    /* Nobody chose the doubles that NumPy makes of a list's floats. */
    if (ct_dtype_is_double(*dtype) && (PyList_Check(object) || PyTuple_Check(object)))
        *dtype = ct_default_dtype(device, ct_dtypes[*dtype].kind);
    return CT_OK;
}

/* The element of a 0-d array, which need not be uploaded. */
static ct_status read_number(PyArrayObject *array, ct_dtype dtype, ct_input *out) {
    PyArray_Descr *descriptor = ct_py_descriptor(dtype);
    PyArrayObject *cast =
        (PyArrayObject *)PyArray_FromArray(array, descriptor, NPY_ARRAY_FORCECAST);
    PyObject *item = cast ? PyArray_GETITEM(cast, PyArray_DATA(cast)) : NULL;
    *out = (ct_input){.dtype = dtype};
    ct_status status =
        item ? ct_py_to_number(item, ct_dtypes[dtype].kind, &out->number) : CT_ERR_PYTHON;
    Py_XDECREF(item);
    Py_XDECREF((PyObject *)cast);
    return status;
}

static ct_status convert_host_data(PyObject *object, ct_dtype dtype, ct_py_operands *operands,
                                   ct_input *out) {
    ct_tensor *upload = &operands->uploads[operands->upload_count];
    PyObject *first;
    CT_TRY(ct_py_survey(object, operands->device, &first));
    if (first) {
        ct_status joined = join_tensors(object, first, dtype, upload);
        Py_DECREF(first);
        CT_TRY(joined);
        *out = add_upload(operands);
        return CT_OK;
    }
    PyArrayObject *array = parse(object, dtype);
    ct_status status = array ? CT_OK : CT_ERR_PYTHON;
    /* An `__array__` method may give a masked array, as netCDF's variables do. */
    if (status == CT_OK && (PyObject *)array != object)
        status = ct_py_check_unmasked((PyObject *)array);
    if (status == CT_OK && dtype == CT_DTYPE_AUTO)
        status = infer_dtype(object, array, operands->device, &dtype);
    if (status == CT_OK && PyArray_NDIM(array) == 0) {
        status = read_number(array, dtype, out);
    } else if (status == CT_OK) {
        status = ct_py_upload(array, dtype, operands->device, upload);
        if (status == CT_OK)
            *out = add_upload(operands);
    }
    Py_XDECREF((PyObject *)array);
    return status;
}

static inline ct_status convert(PyObject *object, ct_dtype dtype, ct_py_operands *operands,
                                ct_input *out) {
    if (ct_py_is_tensor(object)) {
        *out = ct_input_tensor(ct_py_unwrap(object));
        return CT_OK;
    }
    if (ct_py_is_number(object) && kind_suits(kind_of_number(object), dtype)) {
        *out = (ct_input){.dtype = CT_DTYPE_AUTO};
        return ct_py_to_number(object, kind_of_number(object), &out->number);
    }
    return convert_host_data(object, dtype, operands, out);
}

ct_status ct_py_to_operands(PyObject *const *objects, int count, ct_device *device,
                            ct_py_operands *out) {
    for (int i = 0; !device && i < count; i++)
        if (ct_py_is_tensor(objects[i]))
            device = ct_tensor_device(ct_py_unwrap(objects[i]));
    if (!device)
        CT_TRY(ct_py_to_device(NULL, &device));
    out->device = device;
    out->upload_count = 0;
    for (int i = 0; i < count; i++) {
        ct_status status = convert(objects[i], CT_DTYPE_AUTO, out, &out->inputs[i]);
        if (status != CT_OK) {
            ct_py_operands_clear(out);
            return status;
        }
    }
    /* Integers this large may round to the same double. */
    if (count == 2 && out->inputs[0].number.huge && out->inputs[1].number.huge)
        for (int i = 0; i < 2; i++)
            out->inputs[i].number.integer =
                PyObject_RichCompareBool(objects[i], objects[1 - i], Py_GT);
    return CT_OK;
}

ct_status ct_py_to_source(PyObject *object, ct_dtype dtype, ct_device *device,
                          ct_py_operands *out) {
    out->device = device;
    out->upload_count = 0;
    return convert(object, dtype, out, out->inputs);
}

ct_status ct_py_fill(const ct_input *number, ct_dtype dtype, const ct_layout *layout,
                     ct_device *device, ct_tensor *out) {
    ct_dtype own = number->dtype;
    if (own == CT_DTYPE_AUTO)
        own = ct_default_dtype(device, number->number.kind);
    return ct_tensor_full(device, dtype == CT_DTYPE_AUTO ? own : dtype, layout, &number->number,
                          out);
}

ct_status ct_py_to_tensor(PyObject *object, ct_dtype dtype, ct_device *device, ct_tensor *out) {
    static const ct_layout no_axes;
    out->storage = NULL;
    if (ct_py_is_tensor(object)) {
        ct_tensor_alias(ct_py_unwrap(object), out);
        return CT_OK;
    }
    if (!device)
        CT_TRY(ct_py_to_device(NULL, &device));
    ct_py_operands source;
    CT_TRY(ct_py_to_source(object, dtype, device, &source));
    if (source.upload_count == 0)
        return ct_py_fill(source.inputs, dtype, &no_axes, device, out);
    *out = source.uploads[0];
    return CT_OK;
}

ct_status ct_py_to_target(PyObject *object, PyObject **out) {
    if (object && PyTuple_Check(object) && PyTuple_Size(object) == 1)
        object = PyTuple_GetItem(object, 0);
    *out = object == Py_None ? NULL : object;
    if (*out && !ct_py_is_tensor(*out))
        return CT_PY_FAIL_TYPE("out must be a Tensor", *out);
    return CT_OK;
}

static ct_status write_result(const char *name, const ct_tensor *result, const ct_tensor *target) {
    if (!ct_shape_equal(&result->layout, &target->layout))
        return CT_FAIL(CT_ERR_VALUE, "%s: a result of shape %s does not fit an output of shape %s",
                       name, ct_shape_text(&result->layout).text,
                       ct_shape_text(&target->layout).text);
    if (!ct_dtype_casts_within_kind(result->dtype, target->dtype))
        return CT_FAIL(CT_ERR_TYPE, "%s: cannot cast the result from %s to the output's %s", name,
                       ct_dtype_name(result->dtype), ct_dtype_name(target->dtype));
    ct_input source = ct_input_tensor(result);
    return ct_tensor_assign(target, &source);
}

PyObject *ct_py_deliver(ct_status status, const char *name, ct_tensor *result, PyObject *target) {
    if (status != CT_OK || !target)
        return ct_py_wrap_result(status, result);
    status = write_result(name, result, ct_py_unwrap(target));
    ct_tensor_clear(result);
    return ct_py_return(status, target);
}
