/* Reading a tensor on the host: ndarrays, the buffer protocol and Python's numbers. */
#include "python/binding.h"

#include "fusion/host/scalar.h"

_Static_assert(sizeof(npy_intp) == sizeof(int64_t), "shapes are handed to NumPy as they are");

PyObject *ct_py_download(const ct_tensor *tensor) {
    PyArray_Descr *descriptor = ct_py_descriptor(tensor->dtype);
    PyObject *array =
        PyArray_Empty(tensor->layout.ndim, (const npy_intp *)tensor->layout.shape, descriptor, 0);
    if (array &&
        ct_py_return_code(ct_tensor_download(tensor, PyArray_DATA((PyArrayObject *)array))) < 0)
        Py_CLEAR(array);
    return array;
}

/* ---- The buffer protocol: a read-only snapshot. */

typedef struct {
    ct_snapshot snapshot;
    Py_ssize_t shape[CT_MAX_AXES], strides[CT_MAX_AXES];
} buffer_export;

/* The codes that NumPy gives. The `struct` module has none for bfloat16. */
enum { IS_LP64 = NPY_BITSOF_LONG == 64 };
static const char *const formats[CT_DTYPE_COUNT] = {
    [CT_BOOL] = "?",
    [CT_INT8] = "b",
    [CT_INT16] = "h",
    [CT_INT32] = "i",
    [CT_INT64] = IS_LP64 ? "l" : "q",
    [CT_UINT8] = "B",
    [CT_UINT16] = "H",
    [CT_UINT32] = "I",
    [CT_UINT64] = IS_LP64 ? "L" : "Q",
    [CT_FLOAT16] = "e",
    [CT_FLOAT32] = "f",
    [CT_FLOAT64] = "d",
    [CT_COMPLEX64] = "Zf",
    [CT_COMPLEX128] = "Zd",
};

/* NumPy discards the exception of a buffer request and then calls `__array__`. A failure would
 * simply happen again there, but Ctrl-C would be lost, so its exception is kept for that call. */
static _Thread_local PyObject *interruption;

static void remember_interruption(void) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    ct_py_replace(&interruption, Py_XNewRef(value));
    PyErr_Restore(type, value, traceback);
}

static ct_status resume_interruption(void) {
    if (!interruption)
        return CT_OK;
    /* An exception that reached Python code has a traceback, and has been dealt with. */
    PyObject *traceback = PyException_GetTraceback(interruption);
    if (!traceback)
        PyErr_SetObject((PyObject *)Py_TYPE(interruption), interruption);
    Py_XDECREF(traceback);
    Py_CLEAR(interruption);
    return traceback ? CT_OK : CT_ERR_PYTHON;
}

static bool has_flags(int flags, int wanted) { return (flags & wanted) == wanted; }

/* As a snapshot is a copy in effect, it can have whatever order the consumer needs. */
static ct_status take_snapshot(const ct_tensor *tensor, int flags, ct_snapshot *out) {
    if (has_flags(flags, PyBUF_WRITABLE))
        return CT_FAIL(CT_ERR_BUFFER, "a tensor's buffer is a read-only snapshot; to write to the "
                                      "tensor from the host, use `with tensor.mapped() as array:`");
    if (has_flags(flags, PyBUF_FORMAT) && !formats[tensor->dtype])
        return CT_FAIL(CT_ERR_BUFFER, "a buffer cannot hold %s", ct_dtype_name(tensor->dtype));
    bool fortran = has_flags(flags, PyBUF_F_CONTIGUOUS);
    if (has_flags(flags, PyBUF_STRIDES) && !fortran && !has_flags(flags, PyBUF_C_CONTIGUOUS) &&
        !has_flags(flags, PyBUF_ANY_CONTIGUOUS))
        return ct_snapshot_take(tensor, out);
    ct_tensor packed;
    CT_TRY(ct_tensor_cast(tensor, tensor->dtype, fortran ? CT_ORDER_F : CT_ORDER_C, &packed));
    ct_status status = ct_snapshot_take(&packed, out);
    ct_tensor_clear(&packed);
    return status;
}

static int get_buffer(PyObject *self, Py_buffer *view, int flags) {
    const ct_tensor *tensor = ct_py_unwrap(self);
    buffer_export *held = PyMem_Malloc(sizeof *held);
    ct_status status = held ? take_snapshot(tensor, flags, &held->snapshot) : CT_FAIL_HOST_MEMORY();
    if (status != CT_OK) {
        if (status == CT_ERR_INTERRUPTED)
            remember_interruption();
        PyMem_Free(held);
        view->obj = NULL;
        return ct_py_return_code(status);
    }
    const ct_layout *layout = &held->snapshot.layout;
    int itemsize = ct_dtype_size(tensor->dtype);
    for (int i = 0; i < layout->ndim; i++) {
        held->shape[i] = layout->shape[i];
        held->strides[i] = (layout->shape[i] > 1 ? layout->strides[i] : 1) * itemsize;
    }
    int64_t size = ct_layout_size(layout);
    *view = (Py_buffer){
        /* Consumers take NULL for "allocate", even when there are no elements. */
        .buf = size ? (void *)held->snapshot.data : held,
        .obj = Py_NewRef(self),
        .len = size * itemsize,
        .itemsize = itemsize,
        .readonly = true,
        .ndim = has_flags(flags, PyBUF_ND) ? layout->ndim : 1,
        .format = has_flags(flags, PyBUF_FORMAT) ? (char *)formats[tensor->dtype] : NULL,
        .shape = has_flags(flags, PyBUF_ND) && layout->ndim ? held->shape : NULL,
        .strides = has_flags(flags, PyBUF_STRIDES) && layout->ndim ? held->strides : NULL,
        .internal = held,
    };
    return 0;
}

static void release_buffer(PyObject *Py_UNUSED(self), Py_buffer *view) {
    buffer_export *held = view->internal;
    ct_snapshot_release(&held->snapshot);
    PyMem_Free(held);
}

/* ---- Arrays and lists. */

static PyObject *to_numpy(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    return ct_py_download(ct_py_unwrap(self));
}

static PyObject *to_array(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                          PyObject *kwnames) {
    static ct_py_signature signature = {"__array__", 1,
                                        .parameters = {"self", "/", "dtype", "copy"}};
    PyObject *dtype, *copy;
    ct_copy_mode mode;
    CT_PY_TRY(resume_interruption());
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &self, &dtype, &copy));
    CT_PY_TRY(ct_py_to_copy_mode(copy, &mode));
    if (mode == CT_COPY_NEVER)
        return PyErr_Format(PyExc_ValueError, "copy=False, but a tensor never shares host memory");
    PyObject *array = ct_py_download(ct_py_unwrap(self));
    if (array && dtype)
        ct_py_replace(&array, PyObject_CallMethod(array, "astype", "OssOO", dtype, "K", "unsafe",
                                                  Py_True, Py_False));
    /* Whoever did not ask for a copy might expect a write to reach the tensor. */
    else if (array && mode == CT_COPY_IF_NEEDED)
        PyArray_CLEARFLAGS((PyArrayObject *)array, NPY_ARRAY_WRITEABLE);
    return array;
}

static PyObject *to_list(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    PyObject *array = ct_py_download(ct_py_unwrap(self));
    PyObject *list = array ? PyArray_ToList((PyArrayObject *)array) : NULL;
    Py_XDECREF(array);
    return list;
}

/* ---- Numbers. */

static PyObject *to_number(const ct_element *element, ct_dtype dtype) {
    switch (ct_dtypes[dtype].arithmetic) {
    case CT_INT32: return (dtype == CT_BOOL ? PyBool_FromLong : PyLong_FromLong)(element->int32);
    case CT_INT64: return PyLong_FromLongLong(element->int64);
    case CT_UINT32: return PyLong_FromUnsignedLong((uint32_t)element->int32);
    case CT_UINT64: return PyLong_FromUnsignedLongLong((uint64_t)element->int64);
    case CT_FLOAT32: return PyFloat_FromDouble(element->float32[0]);
    case CT_FLOAT64: return PyFloat_FromDouble(element->float64[0]);
    case CT_COMPLEX64: return PyComplex_FromDoubles(element->float32[0], element->float32[1]);
    default: return PyComplex_FromDoubles(element->float64[0], element->float64[1]);
    }
}

/* The only element, passed through `convert` unless that is NULL. */
static PyObject *only_element(PyObject *self, PyObject *(*convert)(PyObject *)) {
    const ct_tensor *tensor = ct_py_unwrap(self);
    if (ct_layout_size(&tensor->layout) != 1)
        return PyErr_Format(PyExc_ValueError, "a tensor of shape %s is not a single number",
                            ct_shape_text(&tensor->layout).text);
    ct_element element;
    if (!ct_tensor_peek(tensor, tensor->dtype, &element)) {
        CT_PY_TRY(ct_tensor_download(tensor, &element));
        element = ct_scalar_load(tensor->dtype, &element);
    }
    PyObject *number = to_number(&element, tensor->dtype);
    if (number && convert)
        ct_py_replace(&number, convert(number));
    return number;
}

static PyObject *to_scalar(PyObject *self, PyObject *(*convert)(PyObject *)) {
    const ct_layout *layout = &ct_py_unwrap(self)->layout;
    if (layout->ndim > 0)
        return PyErr_Format(PyExc_TypeError,
                            "only a 0-d tensor converts to a Python scalar, not one of shape %s",
                            ct_shape_text(layout).text);
    return only_element(self, convert);
}

static PyObject *to_int(PyObject *self) { return to_scalar(self, PyNumber_Long); }
static PyObject *to_float(PyObject *self) { return to_scalar(self, PyNumber_Float); }

static PyObject *to_complex(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    return to_scalar(self, ct_py_complex);
}

static PyObject *to_index(PyObject *self) {
    ct_dtype dtype = ct_py_unwrap(self)->dtype;
    if (!ct_dtype_is(dtype, CT_KINDS_INTEGER))
        return PyErr_Format(PyExc_TypeError, "a %s tensor is not an integer", ct_dtype_name(dtype));
    return to_int(self);
}

static int to_bool(PyObject *self) {
    const ct_layout *layout = &ct_py_unwrap(self)->layout;
    if (ct_layout_size(layout) != 1)
        return ct_py_return_code(
            CT_FAIL(CT_ERR_VALUE,
                    "the truth value of a tensor of shape %s is ambiguous: use any() or all()",
                    ct_shape_text(layout).text));
    PyObject *number = only_element(self, NULL);
    int truth = number ? PyObject_IsTrue(number) : -1;
    Py_XDECREF(number);
    return truth;
}

static PyObject *item(PyObject *self, PyObject *index) {
    if (PyTuple_Size(index) == 0)
        return only_element(self, NULL);
    /* One integer counts through all the elements; a tuple has one for each axis. */
    PyObject *key = PyTuple_Size(index) == 1 ? PyTuple_GetItem(index, 0) : index;
    PyObject *source =
        PyTuple_Check(key) ? Py_NewRef(self) : PyObject_CallMethod(self, "reshape", "i", -1);
    PyObject *element = source ? PyObject_GetItem(source, key) : NULL;
    PyObject *number = element ? only_element(element, NULL) : NULL;
    Py_XDECREF(element);
    Py_XDECREF(source);
    return number;
}

static PyObject *set_mapped(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensor;
    int mapped;
    if (!PyArg_ParseTuple(args, "O!p", ct_py.tensor_type, &tensor, &mapped))
        return NULL;
    ct_storage *storage = ct_py_unwrap(tensor)->storage;
    if (mapped && storage->mapped)
        return PyErr_Format(PyExc_BufferError, "the tensor is mapped already");
    storage->mapped = mapped;
    Py_RETURN_NONE;
}

static PyMethodDef internal[] = {
    {"set_mapped", set_mapped, METH_VARARGS,
     "set_mapped($module, x, mapped, /)\n--\n\nBar device work on `x`'s storage, or allow it "
     "again."},
    {0},
};

static PyMethodDef methods[] = {
    {"numpy", to_numpy, METH_NOARGS, "numpy($self, /)\n--\n\nA writable copy, as an ndarray."},
    {"tolist", to_list, METH_NOARGS,
     "tolist($self, /)\n--\n\nThe elements as nested lists of Python numbers."},
    {"item", item, METH_VARARGS,
     "item($self, /, *index)\n--\n\nThe only element, or the one at `index`, as a Python number."},
    {"__complex__", to_complex, METH_NOARGS, "__complex__($self, /)\n--\n\ncomplex(self)"},
    CT_PY_FUNCTION("__array__", to_array,
                   "__array__($self, /, dtype=None, copy=None)\n--\n\nThe elements, for NumPy."),
    {0},
};

static const PyType_Slot slots[] = {
    {Py_bf_getbuffer, get_buffer},
    {Py_bf_releasebuffer, release_buffer},
    {Py_nb_int, to_int},
    {Py_nb_float, to_float},
    {Py_nb_index, to_index},
    {Py_nb_bool, to_bool},
    {0},
};

const ct_py_part ct_py_export_part = {.internal = internal, .methods = methods, .slots = slots};
