/* The core's other operations, from which the Python modules compose the array language.
 *
 * Strides and offsets count elements. None of these is public. */
#include "python/binding.h"

#include "graph/value.h"
#include "ops/compress/compress.h"
#include "ops/scatter/scatter.h"
#include "tensor/join.h"
#include "tensor/summary.h"

typedef struct {
    ct_device *device;
    ct_dtype dtype;
    ct_layout layout;
} description;

static ct_status to_description(PyObject *shape, PyObject *dtype, PyObject *device, PyObject *order,
                                description *out) {
    ct_layout *layout = &out->layout;
    ct_order walk = CT_ORDER_C;
    CT_TRY(ct_py_to_integers(shape, layout->shape, &layout->ndim));
    CT_TRY(ct_shape_check(layout, 1));
    CT_TRY(ct_py_to_order(order, false, &walk));
    int axes[CT_MAX_AXES];
    for (int i = 0; i < layout->ndim; i++)
        axes[i] = walk == CT_ORDER_C ? i : layout->ndim - 1 - i;
    ct_layout_pack_in_order(layout, axes);
    CT_TRY(ct_py_to_device(device, &out->device));
    return ct_py_to_dtype(dtype, out->device, &out->dtype);
}

static PyObject *empty(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    static ct_py_signature signature = {"empty", 1,
                                        .parameters = {"shape", "dtype", "device", "order"}};
    PyObject *shape, *dtype, *device, *order;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &shape, &dtype, &device, &order));
    description wanted;
    CT_PY_TRY(to_description(shape, dtype ? dtype : Py_None, device, order, &wanted));
    ct_tensor out;
    return ct_py_wrap(ct_tensor_empty(wanted.device, wanted.dtype, &wanted.layout, &out), &out);
}

static PyObject *full(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    static ct_py_signature signature = {
        "full", 2, .parameters = {"shape", "value", "dtype", "device", "order"}};
    PyObject *shape, *value, *dtype, *device, *order;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &shape, &value, &dtype, &device,
                          &order));
    description wanted;
    ct_py_operands source;
    CT_PY_TRY(to_description(shape, dtype, device, order, &wanted));
    CT_PY_TRY(ct_py_to_source(value, wanted.dtype, wanted.device, &source));
    ct_tensor out;
    ct_status status =
        source.inputs[0].tensor
            ? CT_FAIL(CT_ERR_TYPE, "full: the value must be a scalar")
            : ct_py_fill(source.inputs, wanted.dtype, &wanted.layout, wanted.device, &out);
    ct_py_operands_clear(&source);
    return ct_py_wrap(status, &out);
}

static PyObject *iota(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    static ct_py_signature signature = {"iota", 1, .parameters = {"length", "device"}};
    PyObject *length, *device;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &length, &device));
    int64_t count;
    ct_device *home;
    CT_PY_TRY(ct_py_to_integer(length, &count));
    CT_PY_TRY(ct_py_to_device(device, &home));
    ct_tensor out;
    return ct_py_wrap(ct_tensor_iota(home, count, &out), &out);
}

static PyObject *strides_of(PyObject *Py_UNUSED(module), PyObject *x) {
    const ct_tensor *tensor;
    CT_PY_TRY(ct_py_expect_tensor(x, &tensor));
    return ct_py_integers(tensor->layout.strides, tensor->layout.ndim, 1);
}

static PyObject *holds_tensors(PyObject *Py_UNUSED(module), PyObject *data) {
    ct_device *device;
    PyObject *first_tensor;
    CT_PY_TRY(ct_py_to_device(Py_None, &device));
    CT_PY_TRY(ct_py_survey(data, device, &first_tensor));
    bool found = first_tensor != NULL;
    Py_XDECREF(first_tensor);
    return PyBool_FromLong(found);
}

static PyObject *host_array(PyObject *module, PyObject *data) {
    PyObject *surveyed = holds_tensors(module, data);
    if (!surveyed)
        return NULL;
    Py_DECREF(surveyed);
    return PyArray_FROM_OF(data, NPY_ARRAY_ENSUREARRAY);
}

static PyObject *restride(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                          PyObject *kwnames) {
    static ct_py_signature signature = {"restride", 3,
                                        .parameters = {"x", "shape", "strides", "offset"}};
    PyObject *x, *shape, *strides, *offset;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &x, &shape, &strides, &offset));
    const ct_tensor *tensor;
    ct_layout layout;
    CT_PY_TRY(ct_py_expect_tensor(x, &tensor));
    CT_PY_TRY(ct_py_to_layout(shape, strides, offset, &layout));
    ct_tensor out;
    return ct_py_wrap(ct_tensor_restride(tensor, &layout, &out), &out);
}

static PyObject *gather(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                        PyObject *kwnames) {
    static ct_py_signature signature = {"gather", 2, .parameters = {"x", "offsets"}};
    PyObject *x, *offsets;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &x, &offsets));
    const ct_tensor *tensor, *places;
    CT_PY_TRY(ct_py_expect_tensor(x, &tensor));
    CT_PY_TRY(ct_py_expect_tensor(offsets, &places));
    ct_tensor out;
    return ct_py_wrap(ct_tensor_gather(tensor, places, &out), &out);
}

static PyObject *join(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    static ct_py_signature signature = {"join", 2,
                                        .parameters = {"pieces", "axis", "dtype", "order"}};
    PyObject *pieces, *axis, *dtype, *order;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &pieces, &axis, &dtype, &order));
    if (!PyTuple_Check(pieces) || !PyTuple_Size(pieces))
        return PyErr_Format(PyExc_TypeError, "join takes a tuple of tensors");
    int64_t along;
    ct_order walk = CT_ORDER_C;
    ct_dtype kind;
    const ct_tensor **tensors;
    ct_tensor out;
    CT_PY_TRY(ct_py_to_integer(axis, &along));
    CT_PY_TRY(ct_py_to_order(order, true, &walk));
    CT_PY_TRY(ct_py_expect_tuple(pieces, &tensors));
    ct_status status = ct_py_to_dtype(dtype, ct_tensor_device(tensors[0]), &kind);
    if (status == CT_OK)
        status = ct_tensor_join(tensors, (int)PyTuple_Size(pieces), along,
                                kind == CT_DTYPE_AUTO ? tensors[0]->dtype : kind, walk, &out);
    PyMem_Free((void *)tensors);
    return ct_py_wrap(status, &out);
}

static PyObject *are_within(PyObject *Py_UNUSED(module), PyObject *checks) {
    ct_limits limits[CT_MAX_AXES];
    int count = (int)ct_min(PyTuple_Size(checks), CT_MAX_AXES + 1);
    if (count > CT_MAX_AXES)
        return PyErr_Format(PyExc_ValueError, "at most %d arrays can index a tensor", CT_MAX_AXES);
    for (int i = 0; i < count; i++) {
        PyObject *x;
        if (!PyArg_Parse(PyTuple_GetItem(checks, i), "(O!LL)", ct_py.tensor_type, &x,
                         &limits[i].lowest, &limits[i].highest))
            return NULL;
        limits[i].integers = ct_py_unwrap(x);
    }
    bool within;
    CT_PY_TRY(ct_tensor_check_limits(limits, count, &within));
    return PyBool_FromLong(within);
}

static PyObject *true_positions(PyObject *Py_UNUSED(module), PyObject *x) {
    const ct_tensor *mask;
    ct_tensor out;
    CT_PY_TRY(ct_py_expect_tensor(x, &mask));
    return ct_py_wrap(ct_tensor_compress(mask, NULL, &out), &out);
}

/* The array is writable, so only the caller may see the tensor until it has dropped the array. */
static PyObject *empty_on_host(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *shape, *dtype_object, *device_object;
    if (!PyArg_ParseTuple(args, "OOO", &shape, &dtype_object, &device_object))
        return NULL;
    description spec;
    CT_PY_TRY(to_description(shape, dtype_object, device_object, NULL, &spec));
    if (!spec.device->info.is_coherent || !ct_layout_size(&spec.layout))
        Py_RETURN_NONE;
    ct_tensor out;
    CT_PY_TRY(ct_tensor_empty(spec.device, spec.dtype, &spec.layout, &out));
    ct_buffer *buffer = out.storage->value->buffer;
    PyObject *tensor = ct_py_wrap(ct_buffer_start_on_host(buffer), &out);
    PyObject *array = tensor ? PyArray_NewFromDescr(&PyArray_Type, ct_py_descriptor(spec.dtype),
                                                    spec.layout.ndim, (npy_intp *)spec.layout.shape,
                                                    NULL, buffer->data, NPY_ARRAY_WRITEABLE, NULL)
                             : NULL;
    PyObject *both = array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(tensor)) == 0
                         ? PyTuple_Pack(2, tensor, array)
                         : NULL;
    Py_XDECREF(array);
    Py_XDECREF(tensor);
    return both;
}

static PyObject *note_origin(PyObject *Py_UNUSED(module), PyObject *args) {
    static ct_map names;
    PyObject *x;
    const char *name;
    if (!PyArg_ParseTuple(args, "O!s", ct_py.tensor_type, &x, &name))
        return NULL;
    char *kept = ct_map_insert(&names, name, strlen(name), strlen(name) + 1);
    if (!kept)
        return PyErr_NoMemory();
    ct_storage *storage = ct_py_unwrap(x)->storage;
    storage->value->origin = memcpy(kept, name, strlen(name) + 1);
    storage->device->stats.host_runs++;
    Py_RETURN_NONE;
}

/* The modes of a scatter: those of `ct_scatter_mode`, with the last spelled out by its op. */
static const char *const modes[] = {"unique",  "last",    "add", "multiply",
                                    "maximum", "minimum", NULL};
static const ct_op combiners[] = {CT_OP_ADD, CT_OP_MULTIPLY, CT_OP_MAXIMUM, CT_OP_MINIMUM};

static PyObject *scatter(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                         PyObject *kwnames) {
    static ct_py_signature signature = {"scatter", 4,
                                        .parameters = {"x", "offsets", "values", "mode"}};
    PyObject *x, *offsets, *values, *mode;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &x, &offsets, &values, &mode));
    const ct_tensor *target, *places;
    int choice;
    ct_tensor source;
    CT_PY_TRY(ct_py_expect_tensor(x, &target));
    CT_PY_TRY(ct_py_expect_tensor(offsets, &places));
    CT_PY_TRY(ct_py_to_choice(mode, "mode", modes, &choice));
    CT_PY_TRY(ct_py_to_tensor(values, target->dtype, ct_tensor_device(target), &source));
    ct_status status =
        ct_tensor_scatter(target, places, &source, ct_min(choice, CT_SCATTER_COMBINE),
                          combiners[ct_max(choice - CT_SCATTER_COMBINE, 0)]);
    ct_tensor_clear(&source);
    return ct_py_return(status, Py_None);
}

static int initialize(PyObject *module) {
    PyObject *nowhere = PyLong_FromLongLong(CT_OFFSET_NOWHERE);
    int code = PyModule_AddObjectRef(module, "NOWHERE", nowhere);
    Py_XDECREF(nowhere);
    return code;
}

static PyObject *peek(PyObject *Py_UNUSED(module), PyObject *x) {
    const ct_tensor *tensor;
    ct_element element;
    bool found = false;
    CT_PY_TRY(ct_py_expect_tensor(x, &tensor));
    CT_PY_TRY(ct_tensor_peek_soon(tensor, CT_FLOAT64, &element, &found));
    return found ? PyFloat_FromDouble(element.float64[0]) : Py_NewRef(Py_None);
}

static PyObject *rebind(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *x, *source;
    if (!PyArg_ParseTuple(args, "O!O!", ct_py.tensor_type, &x, ct_py.tensor_type, &source))
        return NULL;
    ct_tensor old = *ct_py_unwrap(x);
    ct_tensor_alias(ct_py_unwrap(source), ct_py_unwrap(x));
    ct_tensor_clear(&old);
    Py_RETURN_NONE;
}

static PyMethodDef internal[] = {
    {"rebind", rebind, METH_VARARGS,
     "rebind($module, x, source, /)\n--\n\nMake `x` a view of `source`, which has its device."},
    {"peek", peek, METH_O,
     "peek($module, x, /)\n--\n\nThe first element as a float, or None if that would take a wait."},
    CT_PY_FUNCTION("empty", empty,
                   "empty($module, /, shape, dtype=None, device=None, order='C')\n--\n\n"
                   "A tensor whose elements are not set."),
    CT_PY_FUNCTION("full", full,
                   "full($module, /, shape, value, dtype=None, device=None, order='C')\n--\n\n"
                   "A tensor of one scalar, which takes no memory until it must."),
    CT_PY_FUNCTION("iota", iota,
                   "iota($module, /, length, device=None)\n--\n\n"
                   "0, 1, 2, ... as int64, which takes no memory until it must."),
    {"strides_of", strides_of, METH_O, "strides_of($module, x, /)\n--\n\nThe strides in elements."},
    {"holds_tensors", holds_tensors, METH_O,
     "holds_tensors($module, data, /)\n--\n\nWhether `data` is a nest of sequences with a tensor "
     "in it."},
    {"host_array", host_array, METH_O,
     "host_array($module, data, /)\n--\n\n"
     "`numpy.asarray`, but an endless nest of lists is refused at once."},
    CT_PY_FUNCTION("restride", restride,
                   "restride($module, /, x, shape, strides, offset=0)\n--\n\n"
                   "Any view of `x`'s storage; `offset` counts from `x`'s first element."),
    CT_PY_FUNCTION("gather", gather,
                   "gather($module, /, x, offsets)\n--\n\n"
                   "The elements at these offsets from `x`'s first; 0 for NOWHERE."),
    CT_PY_FUNCTION("join", join,
                   "join($module, /, pieces, axis, dtype=None, order='C')\n--\n\n"
                   "A tuple of tensors end to end, by default in the dtype of the first."),
    {"are_within", are_within, METH_VARARGS,
     "are_within($module, /, *checks)\n--\n\n"
     "Whether each tensor of integers lies from its lowest to its highest limit. One wait at "
     "most."},
    {"empty_on_host", empty_on_host, METH_VARARGS,
     "empty_on_host($module, shape, dtype, device, /)\n--\n\nA new tensor and an ndarray that "
     "fills it, or None unless the device shares the host's memory."},
    {"note_origin", note_origin, METH_VARARGS,
     "note_origin($module, x, function, /)\n--\n\nTell `explain` and `stats` that NumPy computed "
     "`x`."},
    {"true_positions", true_positions, METH_O,
     "true_positions($module, mask, /)\n--\n\nWhere `mask` is true, in row-major order."},
    CT_PY_FUNCTION("scatter", scatter,
                   "scatter($module, /, x, offsets, values, mode)\n--\n\n"
                   "Write `values` at these offsets; `mode` says what a repeated one gets."),
    {0},
};

const ct_py_part ct_py_internal_part = {.internal = internal, .initialize = initialize};
