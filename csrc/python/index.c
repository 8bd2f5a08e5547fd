/* Subscripts and iteration. */
#include "python/binding.h"

#include "ops/index/index.h"
#include "tensor/write.h"

typedef struct {
    int count, integer_count;
    PyObject *uploads; /* a list of the tensors made from host arrays, or NULL */
    bool has_arrays;
    ct_index items[CT_MAX_INDEX_ITEMS];
} subscript;

/* A 0-d tensor is what stands for NumPy's integer scalars, so `m[i][j] += 1` must reach `m`. */
static bool is_integer(PyObject *object) {
    if (ct_py_is_tensor(object))
        return ct_py_unwrap(object)->layout.ndim == 0 &&
               ct_dtype_is(ct_py_unwrap(object)->dtype, CT_KINDS_INTEGER);
    return PyLong_CheckExact(object) ||
           (PyIndex_Check(object) && !PyBool_Check(object) && !PyArray_IsScalar(object, Bool) &&
            !PySequence_Check(object));
}

static bool is_basic(PyObject *item) {
    return PyLong_CheckExact(item) || PySlice_Check(item) || item == Py_None ||
           item == Py_Ellipsis || is_integer(item);
}

static ct_status parse_basic(PyObject *item, ct_index *out) {
    if (PySlice_Check(item)) {
        Py_ssize_t start, stop, step;
        if (PySlice_Unpack(item, &start, &stop, &step) < 0)
            return CT_ERR_PYTHON;
        *out = (ct_index){CT_INDEX_SLICE, start, stop, step, NULL};
    } else if (item == Py_None || item == Py_Ellipsis) {
        *out = (ct_index){.kind = item == Py_None ? CT_INDEX_NEW_AXIS : CT_INDEX_ELLIPSIS};
    } else {
        *out = (ct_index){CT_INDEX_INTEGER, .start = PyNumber_AsSsize_t(item, PyExc_IndexError)};
        if (out->start == -1 && PyErr_Occurred())
            return CT_ERR_PYTHON;
    }
    return CT_OK;
}

/* Python turns anything but a tensor of integers or bools into one, or says why it cannot. */
static ct_status parse_array(PyObject *self, PyObject *item, subscript *index, ct_index *out) {
    if (!ct_py_is_tensor(item) || !ct_dtype_is(ct_py_unwrap(item)->dtype, CT_KINDS_EXACT)) {
        if (!index->uploads && !(index->uploads = PyList_New(0)))
            return CT_ERR_PYTHON;
        item = PyObject_CallMethod(self, "_index_tensor", "(O)", item);
        int failed = !item || PyList_Append(index->uploads, item);
        Py_XDECREF(item);
        if (failed)
            return CT_ERR_PYTHON;
    }
    out->kind = CT_INDEX_ARRAY;
    return ct_py_expect_tensor(item, &out->array);
}

/* The caller lets go of the uploads, also on failure. Among arrays, a 0-d tensor is one too, so
 * that nothing waits for its value. */
static ct_status parse(PyObject *self, PyObject *key, subscript *out) {
    bool several = PyTuple_Check(key);
    Py_ssize_t count = several ? PyTuple_Size(key) : 1;
    out->uploads = NULL;
    if (count > CT_MAX_INDEX_ITEMS)
        return CT_FAIL(CT_ERR_INDEX, "too many indices: %zd", count);
    PyObject *items[CT_MAX_INDEX_ITEMS];
    for (int i = 0; i < count; i++)
        items[i] = several ? PyTuple_GetItem(key, i) : key;
    out->has_arrays = false;
    out->count = (int)count;
    out->integer_count = 0;
    for (int i = 0; i < count; i++)
        out->has_arrays |= !is_basic(items[i]);
    for (int i = 0; i < count; i++) {
        bool is_array = out->has_arrays && (ct_py_is_tensor(items[i]) || !is_basic(items[i]));
        CT_TRY(is_array ? parse_array(self, items[i], out, &out->items[i])
                        : parse_basic(items[i], &out->items[i]));
        out->integer_count += out->items[i].kind == CT_INDEX_INTEGER;
    }
    return CT_OK;
}

static PyObject *read_basic(PyObject *self, const ct_index *items, int count, bool only_integers) {
    ct_tensor view, copy;
    CT_PY_TRY(ct_tensor_index(ct_py_unwrap(self), items, count, &view));
    if (!only_integers || view.layout.ndim > 0)
        return ct_py_wrap_view(self, CT_OK, &view);
    /* NumPy gives a scalar here, and `a[0], a[1] = a[1], a[0]` depends on its being a copy. */
    ct_element element;
    ct_status status = !view.storage->history && ct_tensor_peek(&view, view.dtype, &element)
                           ? ct_tensor_scalar(ct_tensor_device(&view), view.dtype, element, &copy)
                           : ct_tensor_cast(&view, view.dtype, CT_ORDER_KEEP, &copy);
    ct_tensor_clear(&view);
    return ct_py_wrap_result(status, &copy);
}

static PyObject *get_item(PyObject *self, PyObject *key) {
    subscript index;
    ct_tensor out;
    ct_status status = parse(self, key, &index);
    if (status == CT_OK && !index.has_arrays)
        return read_basic(self, index.items, index.count, index.integer_count == index.count);
    if (status == CT_OK)
        status = ct_tensor_select(ct_py_unwrap(self), index.items, index.count, &out);
    Py_XDECREF(index.uploads);
    return ct_py_wrap(status, &out);
}

static ct_status write_basic(const ct_tensor *tensor, const subscript *index, PyObject *value) {
    ct_tensor view;
    ct_py_operands source;
    CT_TRY(ct_tensor_index(tensor, index->items, index->count, &view));
    ct_status status = ct_py_to_source(value, view.dtype, ct_tensor_device(&view), &source);
    if (status == CT_OK) {
        status = ct_tensor_assign(&view, source.inputs);
        ct_py_operands_clear(&source);
    }
    ct_tensor_clear(&view);
    return status;
}

static ct_status write_selected(const ct_tensor *tensor, const subscript *index, PyObject *value) {
    ct_tensor values;
    CT_TRY(ct_py_to_tensor(value, tensor->dtype, ct_tensor_device(tensor), &values));
    ct_status status = ct_tensor_assign_selected(tensor, index->items, index->count, &values);
    ct_tensor_clear(&values);
    return status;
}

static int set_item(PyObject *self, PyObject *key, PyObject *value) {
    if (!value)
        return ct_py_return_code(CT_FAIL(CT_ERR_VALUE, "cannot delete the elements of a tensor"));
    subscript index;
    ct_status status = parse(self, key, &index);
    if (status == CT_OK)
        status =
            (index.has_arrays ? write_selected : write_basic)(ct_py_unwrap(self), &index, value);
    Py_XDECREF(index.uploads);
    return ct_py_return_code(status);
}

static PyObject *locate(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensor, *key;
    if (!PyArg_ParseTuple(args, "O!O", ct_py.tensor_type, &tensor, &key))
        return NULL;
    subscript index;
    ct_tensor pair[2];
    ct_status status = parse(tensor, key, &index);
    if (status == CT_OK)
        status = ct_tensor_locate_selected(ct_py_unwrap(tensor), index.items, index.count, pair,
                                           pair + 1);
    Py_XDECREF(index.uploads);
    CT_PY_TRY(status);
    return ct_py_wrap_all(pair, 2);
}

static Py_ssize_t length(PyObject *self) {
    const ct_layout *layout = &ct_py_unwrap(self)->layout;
    if (layout->ndim == 0)
        return ct_py_return_code(CT_FAIL(CT_ERR_TYPE, "a 0-d tensor has no length"));
    return layout->shape[0];
}

static PyObject *get_row(PyObject *self, Py_ssize_t position) {
    ct_index item = {CT_INDEX_INTEGER, .start = position};
    return read_basic(self, &item, 1, true);
}

static PyObject *iterate(PyObject *self) {
    if (ct_py_unwrap(self)->layout.ndim == 0)
        return PyErr_Format(PyExc_TypeError, "cannot iterate over a 0-d tensor");
    if (ct_py_unwrap(self)->layout.ndim == 1)
        CT_PY_TRY(ct_tensor_prefetch(ct_py_unwrap(self)));
    return PySeqIter_New(self);
}

static const PyType_Slot slots[] = {
    {Py_mp_subscript, get_item},
    {Py_mp_ass_subscript, set_item},
    {Py_mp_length, length},
    {Py_sq_length, length},
    {Py_sq_item, get_row},
    {Py_tp_iter, iterate},
    {0},
};

static PyMethodDef internal[] = {
    {"locate", locate, METH_VARARGS,
     "locate($module, x, key, /)\n--\n\nA view of `x`, and the offset in it of each element of "
     "`x[key]`."},
    {0},
};

const ct_py_part ct_py_index_part = {.internal = internal, .slots = slots};
