/* Making a tensor from other data: uploads, `asarray`, casts and moves between devices. */
#include "python/binding.h"

#include "autograd/autograd.h"

ct_status ct_py_check_size(const ct_layout *shape, int itemsize, const ct_device *device) {
    CT_TRY(ct_shape_check(shape, itemsize));
    if (ct_layout_size(shape) * itemsize <= device->info.max_buffer_bytes)
        return CT_OK;
    return CT_FAIL(CT_ERR_OUT_OF_MEMORY,
                   "data of shape %s does not fit on %s: one buffer may hold at most %lld bytes",
                   ct_shape_text(shape).text, device->info.name,
                   (long long)device->info.max_buffer_bytes);
}

/* Fill in the strides. False unless the device could use the array's bytes as they are. */
static bool read_strides(PyArrayObject *array, ct_dtype dtype, ct_layout *layout) {
    if (!PyArray_EquivTypes(PyArray_DESCR(array), ct_py.dtypes[dtype]))
        return false;
    if (PyArray_IS_C_CONTIGUOUS(array)) {
        ct_layout_pack(layout);
        return true;
    }
    for (int i = 0; i < layout->ndim; i++) {
        int64_t stride = PyArray_STRIDE(array, i);
        if (layout->shape[i] > 1 && (stride <= 0 || stride % ct_dtype_size(dtype) != 0))
            return false;
        layout->strides[i] = ct_abs(stride) / ct_dtype_size(dtype);
    }
    return ct_layout_is_dense(layout);
}

ct_status ct_py_upload(PyArrayObject *array, ct_dtype dtype, ct_device *device, ct_tensor *out) {
    out->storage = NULL;
    ct_layout layout = {.ndim = PyArray_NDIM(array)};
    if (layout.ndim > CT_MAX_AXES)
        return CT_FAIL(CT_ERR_VALUE, "a tensor has at most %d axes, not %d", CT_MAX_AXES,
                       layout.ndim);
    for (int i = 0; i < layout.ndim; i++)
        layout.shape[i] = PyArray_DIM(array, i);
    if (read_strides(array, dtype, &layout))
        return ct_tensor_upload(device, dtype, &layout, PyArray_DATA(array), out);

    CT_TRY(ct_py_check_size(&layout, ct_dtype_size(dtype), device));
    PyArray_Descr *descriptor = ct_py_descriptor(dtype);
    PyArrayObject *dense =
        (PyArrayObject *)PyArray_NewLikeArray(array, NPY_KEEPORDER, descriptor, 0);
    ct_status status = dense && PyArray_CopyInto(dense, array) == 0 ? CT_OK : CT_ERR_PYTHON;
    if (status == CT_OK) {
        read_strides(dense, dtype, &layout);
        status = ct_tensor_upload(device, dtype, &layout, PyArray_DATA(dense), out);
    }
    Py_XDECREF((PyObject *)dense);
    return status;
}

/* A copy with any dtype, order and device. */
static ct_status convert(const ct_tensor *tensor, ct_dtype dtype, ct_order order, ct_device *device,
                         ct_tensor *out) {
    if (device == ct_tensor_device(tensor))
        return ct_tensor_cast(tensor, dtype, order, out);
    if (dtype == tensor->dtype && order == CT_ORDER_KEEP)
        return ct_tensor_transfer(tensor, device, out);
    /* Cast on a device that has both dtypes. */
    ct_tensor middle;
    ct_status status;
    if (ct_device_check_dtype(device, tensor->dtype) == CT_OK) {
        CT_TRY(ct_tensor_transfer(tensor, device, &middle));
        status = ct_tensor_cast(&middle, dtype, order, out);
    } else {
        CT_TRY(ct_tensor_cast(tensor, dtype, order, &middle));
        status = ct_tensor_transfer(&middle, device, out);
    }
    ct_tensor_clear(&middle);
    return status;
}

/* What a caller wants of a tensor. */
typedef struct {
    ct_dtype dtype;    /* or CT_DTYPE_AUTO */
    ct_device *device; /* or NULL */
    ct_order order;
    ct_copy_mode copy;
    bool keeps_scalar; /* as `astype` and `copy` do, where `array` makes a 0-d array of it */
} request;

static ct_status to_request(PyObject *object, PyObject *dtype, PyObject *device, request *out) {
    *out = (request){.order = CT_ORDER_KEEP, .copy = CT_COPY_IF_NEEDED};
    ct_device *home;
    if (!device && ct_py_is_tensor(object))
        home = ct_tensor_device(ct_py_unwrap(object));
    else
        CT_TRY(ct_py_to_device(device, &home));
    out->device = device ? home : NULL;
    return ct_py_to_dtype(dtype, home, &out->dtype);
}

static bool is_in_order(const ct_layout *layout, ct_order order) {
    if (order != CT_ORDER_F)
        return order == CT_ORDER_KEEP || ct_layout_is_packed(layout);
    ct_layout reversed = {0};
    for (int i = layout->ndim - 1; i >= 0; i--)
        ct_layout_append(&reversed, layout->shape[i], layout->strides[i]);
    return ct_layout_is_packed(&reversed);
}

ct_order ct_py_order_of(PyObject *object) {
    const ct_layout *layout = ct_py_is_tensor(object) ? &ct_py_unwrap(object)->layout : NULL;
    bool by_columns = layout ? is_in_order(layout, CT_ORDER_F) && !is_in_order(layout, CT_ORDER_C)
                             : PyArray_Check(object) && PyArray_ISFORTRAN((PyArrayObject *)object);
    return by_columns ? CT_ORDER_F : CT_ORDER_C;
}

static ct_status to_order_for(PyObject *object, PyObject *order, ct_order *out) {
    if (!ct_py_is_any_order(order))
        return ct_py_to_order(order, true, out);
    *out = ct_py_order_of(object);
    return CT_OK;
}

/* A scalar as a 0-d array, which is written in place and through its views. */
static PyObject *from_scalar(PyObject *scalar) {
    ct_tensor out;
    ct_tensor_alias(ct_py_unwrap(scalar), &out);
    return ct_py_wrap_view(scalar, CT_OK, &out);
}

static PyObject *from_tensor(PyObject *object, const request *wanted) {
    const ct_tensor *tensor = ct_py_unwrap(object);
    ct_dtype dtype = wanted->dtype == CT_DTYPE_AUTO ? tensor->dtype : wanted->dtype;
    ct_device *device = wanted->device ? wanted->device : ct_tensor_device(tensor);
    if (wanted->copy != CT_COPY_ALWAYS && dtype == tensor->dtype &&
        device == ct_tensor_device(tensor) && is_in_order(&tensor->layout, wanted->order)) {
        bool stays = wanted->keeps_scalar || wanted->copy == CT_COPY_NEVER;
        return ct_py_is_scalar(object) && !stays ? from_scalar(object) : Py_NewRef(object);
    }
    if (wanted->copy == CT_COPY_NEVER)
        return PyErr_Format(PyExc_ValueError,
                            "copy=False, but another dtype, order or device needs a copy");
    ct_tensor out;
    ct_status status = convert(tensor, dtype, wanted->order, device, &out);
    return (wanted->keeps_scalar && ct_py_is_scalar(object) ? ct_py_wrap_result
                                                            : ct_py_wrap)(status, &out);
}

static PyObject *from_anything(PyObject *object, request wanted) {
    if (ct_py_is_tensor(object))
        return from_tensor(object, &wanted);
    if (wanted.copy == CT_COPY_NEVER)
        return PyErr_Format(PyExc_ValueError, "copy=False, but host data is always copied");
    ct_tensor out;
    PyObject *made = ct_py_wrap(ct_py_to_tensor(object, wanted.dtype, wanted.device, &out), &out);
    /* Left to do: the order, and the device of a list of tensors. */
    wanted.copy = CT_COPY_IF_NEEDED;
    PyObject *result = made ? from_tensor(made, &wanted) : NULL;
    Py_XDECREF(made);
    return result;
}

static PyObject *create(PyObject *object, request wanted, PyObject *requires_grad) {
    bool required = false;
    CT_PY_TRY(ct_py_to_flag(requires_grad, &required));
    /* The caller's own tensor does not become a leaf as a side effect. */
    if (required && ct_py_is_tensor(object) && wanted.copy == CT_COPY_IF_NEEDED &&
        !ct_autograd_is_required(ct_py_unwrap(object)))
        wanted.copy = CT_COPY_ALWAYS;
    PyObject *result = from_anything(object, wanted);
    if (result && required && !ct_autograd_is_required(ct_py_unwrap(result)) &&
        ct_py_return_code(ct_autograd_require(ct_py_unwrap(result), true)) < 0)
        Py_CLEAR(result);
    return result;
}

PyObject *ct_py_tensor_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
    static char *names[] = {"data", "dtype", "device", "requires_grad", NULL};
    PyObject *data, *dtype = Py_None, *device = Py_None, *requires_grad = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|OO$O:Tensor", names, &data, &dtype, &device,
                                     &requires_grad))
        return NULL;
    request wanted;
    CT_PY_TRY(to_request(data, dtype == Py_None ? NULL : dtype, device == Py_None ? NULL : device,
                         &wanted));
    wanted.copy = CT_COPY_ALWAYS;
    return create(data, wanted, requires_grad);
}

static PyObject *asarray(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                         PyObject *kwnames) {
    static ct_py_signature signature = {"asarray", 1,
                                        .parameters = {"obj", "/", "dtype", "order", "*", "device",
                                                       "copy", "like", "requires_grad"}};
    if (nargs == 1 && !kwnames && ct_py_is_tensor(args[0]))
        return ct_py_is_scalar(args[0]) ? from_scalar(args[0]) : Py_NewRef(args[0]);
    PyObject *object, *dtype, *order, *device, *copy, *like, *requires_grad;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &object, &dtype, &order, &device,
                          &copy, &like, &requires_grad));
    const ct_tensor *model;
    if (like) {
        CT_PY_TRY(ct_py_expect_tensor(like, &model));
        device = device ? device : ((ct_py_tensor *)like)->device;
    }
    request wanted;
    CT_PY_TRY(to_request(object, dtype, device, &wanted));
    CT_PY_TRY(ct_py_to_copy_mode(copy, &wanted.copy));
    /* Here "A" is no reason to copy. */
    if (wanted.copy == CT_COPY_ALWAYS || !ct_py_is_any_order(order))
        CT_PY_TRY(to_order_for(object, order, &wanted.order));
    return create(object, wanted, requires_grad);
}

static PyObject *astype(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                        PyObject *kwnames) {
    static ct_py_signature signature = {
        "astype", 2,
        .parameters = {"x", "/", "dtype", "order", "casting", "subok", "copy", "*", "device"}};
    PyObject *x, *dtype, *order, *casting, *subok, *copy, *device;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &x, &dtype, &order, &casting,
                          &subok, &copy, &device));
    if (x == self && ct_py_is_host_dtype(dtype))
        return PyObject_CallMethod(x, "_astype_on_host", "OOO", dtype, ct_py_or_none(order),
                                   ct_py_or_none(casting));
    if (casting) {
        PyObject *checked = PyObject_CallMethod((PyObject *)ct_py.tensor_type, "_require_casting",
                                                "OOO", x, dtype, casting);
        if (!checked)
            return NULL;
        Py_DECREF(checked);
    }
    request wanted;
    bool always = true;
    CT_PY_TRY(to_request(x, dtype, device, &wanted));
    CT_PY_TRY(to_order_for(x, order, &wanted.order));
    CT_PY_TRY(ct_py_to_flag(copy, &always));
    wanted.keeps_scalar = true;
    wanted.copy = always ? CT_COPY_ALWAYS : CT_COPY_IF_NEEDED;
    return from_anything(x, wanted);
}

static PyObject *copy(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    static ct_py_signature signature = {"copy", 1, .parameters = {"self", "/", "order"}};
    PyObject *order;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &self, &order));
    request wanted = {CT_DTYPE_AUTO, NULL, CT_ORDER_C, CT_COPY_ALWAYS, .keeps_scalar = true};
    CT_PY_TRY(to_order_for(self, order, &wanted.order));
    return from_tensor(self, &wanted);
}

static PyObject *to_device(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                           PyObject *kwnames) {
    static ct_py_signature signature = {"to_device", 2,
                                        .parameters = {"self", "device", "/", "*", "stream"}};
    PyObject *device, *stream;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &self, &device, &stream));
    if (stream)
        return PyErr_Format(PyExc_ValueError, "stream must be None: a Device names its queue");
    request wanted;
    CT_PY_TRY(to_request(self, NULL, device, &wanted));
    wanted.keeps_scalar = true;
    return from_tensor(self, &wanted);
}

#define ASTYPE(first)                                                                         \
    CT_PY_FUNCTION(                                                                           \
        "astype", astype,                                                                     \
        "astype(" first ", /, dtype, order='K', casting='unsafe', subok=True, copy=True, *, " \
        "device=None)\n--\n\n"                                                                \
        "The elements cast to `dtype`. With copy=False, the tensor itself if it will do.")

static PyMethodDef functions[] = {
    CT_PY_FUNCTION(
        "asarray", asarray,
        "asarray($module, obj, /, dtype=None, order=None, *, device=None, copy=None, "
        "like=None, requires_grad=False)\n--\n\n"
        "A tensor from a tensor, a scalar, nested sequences, an ndarray or any buffer.\n\n"
        "Host data is always copied. A tensor that needs no change is returned as it is."),
    ASTYPE("$module, x"),
    {0},
};

static PyMethodDef methods[] = {
    ASTYPE("$self"),
    CT_PY_FUNCTION("copy", copy,
                   "copy($self, /, order='C')\n--\n\n"
                   "A copy, which takes no memory until either tensor is written."),
    CT_PY_FUNCTION("to_device", to_device,
                   "to_device($self, device, /, *, stream=None)\n--\n\n"
                   "A copy on another device or queue; the tensor itself if it is there already."),
    {0},
};

const ct_py_part ct_py_asarray_part = {.functions = functions, .methods = methods};
