/* The same elements seen another way: reshaped, permuted, broadcast or as another dtype. */
#include "python/binding.h"

static ct_status reverse_axes(const ct_tensor *tensor, ct_tensor *out) {
    int64_t axes[CT_MAX_AXES];
    int ndim = tensor->layout.ndim;
    for (int i = 0; i < ndim; i++)
        axes[i] = ndim - 1 - i;
    return ct_tensor_permute(tensor, axes, ndim, out);
}

/* Column-major order is row-major order with the axes reversed. */
static ct_status reshape_by_columns(const ct_tensor *tensor, const ct_layout *shape,
                                    ct_copy_mode copy, ct_tensor *out) {
    ct_layout reversed = {0};
    for (int i = shape->ndim - 1; i >= 0; i--)
        ct_layout_append(&reversed, shape->shape[i], 0);
    ct_tensor before, after;
    CT_TRY(reverse_axes(tensor, &before));
    ct_status status = ct_tensor_reshape(&before, &reversed, copy, &after);
    ct_tensor_clear(&before);
    CT_TRY(status);
    status = reverse_axes(&after, out);
    ct_tensor_clear(&after);
    return status;
}

static PyObject *reshape_to(PyObject *x, PyObject *lengths, PyObject *order, PyObject *copy) {
    ct_layout shape;
    ct_order walk = CT_ORDER_C;
    ct_copy_mode mode;
    ct_tensor tensor, out;
    CT_PY_TRY(ct_py_to_integers(lengths, shape.shape, &shape.ndim));
    if (ct_py_is_any_order(order))
        walk = ct_py_order_of(x);
    else
        CT_PY_TRY(ct_py_to_order(order, false, &walk));
    CT_PY_TRY(ct_py_to_copy_mode(copy, &mode));
    CT_PY_TRY(ct_py_to_tensor(x, CT_DTYPE_AUTO, NULL, &tensor));
    ct_status status = walk == CT_ORDER_C ? ct_tensor_reshape(&tensor, &shape, mode, &out)
                                          : reshape_by_columns(&tensor, &shape, mode, &out);
    ct_tensor_clear(&tensor);
    return ct_py_wrap_view(x, status, &out);
}

static PyObject *reshape(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                         PyObject *kwnames) {
    static ct_py_signature signature = {"reshape", 2,
                                        .parameters = {"x", "/", "shape", "order", "*", "copy"}};
    PyObject *x, *shape, *order, *copy;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &x, &shape, &order, &copy));
    return reshape_to(x, shape, order, copy);
}

/* The method also takes the lengths one by one. */
static PyObject *reshape_method(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                                PyObject *kwnames) {
    static ct_py_signature signature = {"reshape", 0, .parameters = {"*", "order", "copy"}};
    PyObject *order, *copy;
    CT_PY_TRY(ct_py_parse(&signature, NULL, args + nargs, 0, kwnames, &order, &copy));
    if (nargs == 0)
        return PyErr_Format(PyExc_TypeError, "reshape() needs a shape");
    if (nargs == 1)
        return reshape_to(self, args[0], order, copy);
    PyObject *shape = ct_py_tuple(args, nargs);
    if (!shape)
        return NULL;
    PyObject *result = reshape_to(self, shape, order, copy);
    Py_DECREF(shape);
    return result;
}

static PyObject *permute_dims(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                              PyObject *kwnames) {
    static ct_py_signature signature = {"permute_dims", 1, .parameters = {"x", "/", "axes"}};
    PyObject *x, *axes;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &x, &axes));
    int64_t order[CT_MAX_AXES];
    int count = 0;
    if (axes)
        CT_PY_TRY(ct_py_to_integers(axes, order, &count));
    ct_tensor tensor, out;
    CT_PY_TRY(ct_py_to_tensor(x, CT_DTYPE_AUTO, NULL, &tensor));
    ct_status status =
        axes ? ct_tensor_permute(&tensor, order, count, &out) : reverse_axes(&tensor, &out);
    ct_tensor_clear(&tensor);
    return ct_py_wrap_view(x, status, &out);
}

static PyObject *broadcast_to(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                              PyObject *kwnames) {
    static ct_py_signature signature = {"broadcast_to", 2,
                                        .parameters = {"x", "/", "shape", "subok"}};
    PyObject *x, *lengths, *subok;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &x, &lengths, &subok));
    ct_layout shape;
    ct_tensor tensor, out;
    CT_PY_TRY(ct_py_to_integers(lengths, shape.shape, &shape.ndim));
    CT_PY_TRY(ct_py_to_tensor(x, CT_DTYPE_AUTO, NULL, &tensor));
    ct_status status = ct_tensor_broadcast(&tensor, &shape, &out);
    ct_tensor_clear(&tensor);
    return ct_py_wrap(status, &out);
}

static PyObject *view(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    static ct_py_signature signature = {"view", 1, .parameters = {"self", "/", "dtype", "type"}};
    PyObject *dtype, *type;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &self, &dtype, &type));
    if (type || (dtype && ct_py_is_host_dtype(dtype)))
        return PyObject_CallMethod(self, "_view_on_host", "OO", ct_py_or_none(dtype),
                                   ct_py_or_none(type));
    const ct_tensor *tensor = ct_py_unwrap(self);
    ct_dtype seen_as = tensor->dtype;
    if (dtype)
        CT_PY_TRY(ct_py_to_dtype(dtype, ct_tensor_device(tensor), &seen_as));
    ct_tensor out;
    return ct_py_wrap_view(self, ct_tensor_reinterpret(tensor, seen_as, &out), &out);
}

static PyObject *get_transpose(PyObject *self, void *Py_UNUSED(closure)) {
    ct_tensor out;
    return ct_py_wrap_view(self, reverse_axes(ct_py_unwrap(self), &out), &out);
}

static PyObject *get_matrix_transpose(PyObject *self, void *Py_UNUSED(closure)) {
    ct_tensor out;
    return ct_py_wrap(ct_tensor_transpose_matrices(ct_py_unwrap(self), &out), &out);
}

#define RESHAPE_DOC                                                                \
    "\n--\n\nThe same elements in a new shape, of which one length may be -1.\n\n" \
    "A view where the strides allow one, and otherwise a copy."

static PyMethodDef functions[] = {
    CT_PY_FUNCTION("reshape", reshape,
                   "reshape($module, x, /, shape, order='C', *, copy=None)" RESHAPE_DOC),
    CT_PY_FUNCTION("permute_dims", permute_dims,
                   "permute_dims($module, x, /, axes=None)\n--\n\n"
                   "A view with the axes in this order, by default reversed."),
    CT_PY_FUNCTION("broadcast_to", broadcast_to,
                   "broadcast_to($module, x, /, shape, subok=False)\n--\n\n"
                   "A read-only view that repeats `x` to fill `shape`."),
    {0},
};

static PyMethodDef methods[] = {
    CT_PY_FUNCTION("reshape", reshape_method,
                   "reshape($self, /, *shape, order='C', copy=None)" RESHAPE_DOC),
    CT_PY_FUNCTION("view", view,
                   "view($self, /, dtype=None, type=None)\n--\n\n"
                   "The same bytes as another dtype; the last axis takes up a change of size."),
    {0},
};

static PyGetSetDef attributes[] = {
    {"T", get_transpose, NULL, "A view with the axes reversed.", NULL},
    {"mT", get_matrix_transpose, NULL, "A view with the last two axes swapped.", NULL},
    {0},
};

const ct_py_part ct_py_shape_part = {
    .functions = functions, .methods = methods, .attributes = attributes};
