/* Subscripts and iteration. An index that holds arrays or bools is handed to Python. */
#include "python/binding.h"

#include "tensor/write.h"

typedef struct {
    bool basic;
    int count, integer_count;
    /* Room to drop every axis and add as many, around an ellipsis. */
    ct_index items[2 * CT_MAX_AXES + 1];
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
    return PySlice_Check(item) || item == Py_None || item == Py_Ellipsis || is_integer(item);
}

static ct_status parse_item(PyObject *item, ct_index *out) {
    if (PySlice_Check(item)) {
        Py_ssize_t start, stop, step;
        if (PySlice_Unpack(item, &start, &stop, &step) < 0)
            return CT_ERR_PYTHON;
        *out = (ct_index){CT_INDEX_SLICE, start, stop, step};
    } else if (item == Py_None || item == Py_Ellipsis) {
        *out = (ct_index){.kind = item == Py_None ? CT_INDEX_NEW_AXIS : CT_INDEX_ELLIPSIS};
    } else {
        *out = (ct_index){CT_INDEX_INTEGER, .start = PyNumber_AsSsize_t(item, PyExc_IndexError)};
        if (out->start == -1 && PyErr_Occurred())
            return CT_ERR_PYTHON;
    }
    return CT_OK;
}

static ct_status parse(PyObject *key, subscript *out) {
    bool several = PyTuple_Check(key);
    Py_ssize_t count = several ? PyTuple_GET_SIZE(key) : 1;
    PyObject *const *items = several ? PySequence_Fast_ITEMS(key) : &key;
    if (count > (Py_ssize_t)CT_COUNT(out->items))
        return CT_FAIL(CT_ERR_INDEX, "too many indices: %zd", count);
    out->basic = true;
    out->count = (int)count;
    out->integer_count = 0;
    for (int i = 0; i < count; i++)
        out->basic &= is_basic(items[i]);
    for (int i = 0; out->basic && i < count; i++) {
        CT_TRY(parse_item(items[i], &out->items[i]));
        out->integer_count += out->items[i].kind == CT_INDEX_INTEGER;
    }
    return CT_OK;
}

static PyObject *read_basic(PyObject *self, const ct_index *items, int count, bool only_integers) {
    ct_tensor view, element;
    CT_PY_TRY(ct_tensor_index(ct_py_unwrap(self), items, count, &view));
    if (!only_integers || view.layout.ndim > 0)
        return ct_py_wrap_view(self, CT_OK, &view);
    /* NumPy gives a scalar here, and `a[0], a[1] = a[1], a[0]` depends on its being a copy. */
    ct_status status = ct_tensor_cast(&view, view.dtype, CT_ORDER_KEEP, &element);
    ct_tensor_clear(&view);
    return ct_py_wrap_result(status, &element);
}

static PyObject *get_item(PyObject *self, PyObject *key) {
    subscript index;
    CT_PY_TRY(parse(key, &index));
    if (!index.basic)
        return PyObject_CallMethod(self, "_get_advanced", "(O)", key);
    return read_basic(self, index.items, index.count, index.integer_count == index.count);
}

static ct_status assign(const ct_tensor *target, PyObject *value) {
    ct_py_operands source;
    CT_TRY(ct_py_to_source(value, target->dtype, ct_tensor_device(target), &source));
    ct_status status = ct_tensor_assign(target, source.inputs);
    ct_py_operands_clear(&source);
    return status;
}

static ct_status write_item(PyObject *self, PyObject *key, PyObject *value) {
    if (!value)
        return CT_FAIL(CT_ERR_VALUE, "cannot delete the elements of a tensor");
    subscript index;
    CT_TRY(parse(key, &index));
    if (!index.basic) {
        PyObject *none = PyObject_CallMethod(self, "_set_advanced", "(OO)", key, value);
        Py_XDECREF(none);
        return none ? CT_OK : CT_ERR_PYTHON;
    }
    ct_tensor view;
    CT_TRY(ct_tensor_index(ct_py_unwrap(self), index.items, index.count, &view));
    ct_status status = assign(&view, value);
    ct_tensor_clear(&view);
    return status;
}

static int set_item(PyObject *self, PyObject *key, PyObject *value) {
    return ct_py_return_code(write_item(self, key, value));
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

const ct_py_part ct_py_index_part = {.slots = slots};
