/* A look at nested sequences before NumPy parses them.
 *
 * NumPy would download any tensors in them and drop any masks, and it explores a list that contains
 * itself twice for 2^64 steps. The first item at each depth gives the shape, which bounds the walk
 * over the rest. */
#include "python/binding.h"

static bool is_list(PyObject *object) { return PyList_Check(object) || PyTuple_Check(object); }

/* Whether NumPy reads `object` item by item. */
static bool is_sequence(PyObject *object) {
    return is_list(object) ||
           (PySequence_Check(object) && !PyUnicode_Check(object) && !PyObject_CheckBuffer(object) &&
            !PyObject_HasAttrString(object, "__array__") &&
            !PyObject_HasAttrString(object, "__array_interface__"));
}

ct_status ct_py_check_unmasked(PyObject *object) {
    if (PyArray_CheckExact(object) || !PyArray_Check(object))
        return CT_OK;
    /* There can be no masked array before its module is imported. */
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy.ma");
    if (!module)
        return CT_OK;
    PyObject *answer = PyObject_CallMethod(module, "is_masked", "(O)", object);
    int masked = answer ? PyObject_IsTrue(answer) : -1;
    Py_XDECREF(answer);
    if (masked > 0)
        return CT_FAIL(CT_ERR_VALUE, "the array has masked elements, and a tensor has no mask; "
                                     "give them a value first, as with `array.filled(np.nan)`");
    return masked < 0 ? CT_ERR_PYTHON : CT_OK;
}

static ct_status append_axis(ct_layout *shape, int64_t length) {
    if (shape->ndim == CT_MAX_AXES)
        return CT_FAIL(CT_ERR_VALUE, "the data is nested more deeply than a tensor's %d axes",
                       CT_MAX_AXES);
    ct_layout_append(shape, length, 0);
    return CT_OK;
}

static ct_status append_leaf(PyObject *leaf, ct_layout *shape) {
    if (ct_py_is_number(leaf))
        return CT_OK;
    if (ct_py_is_tensor(leaf)) {
        const ct_layout *layout = &ct_py_unwrap(leaf)->layout;
        for (int i = 0; i < layout->ndim; i++)
            CT_TRY(append_axis(shape, layout->shape[i]));
        return CT_OK;
    }
    PyArrayObject *array = (PyArrayObject *)PyArray_FROM_O(leaf);
    ct_status status = array ? CT_OK : CT_ERR_PYTHON;
    for (int i = 0; status == CT_OK && i < PyArray_NDIM(array); i++)
        status = append_axis(shape, PyArray_DIM(array, i));
    Py_XDECREF((PyObject *)array);
    return status;
}

static ct_status append_shape(PyObject *object, ct_layout *shape) {
    if (!is_sequence(object))
        return append_leaf(object, shape);
    Py_ssize_t length = PySequence_Size(object);
    if (length < 0)
        return CT_ERR_PYTHON;
    CT_TRY(append_axis(shape, length));
    if (length == 0)
        return CT_OK;
    PyObject *first = PySequence_GetItem(object, 0);
    ct_status status = first ? append_shape(first, shape) : CT_ERR_PYTHON;
    Py_XDECREF(first);
    return status;
}

/* A sequence that is no list runs Python code, which may change any other: hence the references,
 * and the length read anew for each item. */
static ct_status walk(PyObject *sequence, const ct_layout *shape, int axis, PyObject **tensor) {
    Py_ssize_t length = PySequence_Size(sequence);
    if (length < 0)
        return CT_ERR_PYTHON;
    if (axis == shape->ndim || length != shape->shape[axis])
        return CT_FAIL(CT_ERR_VALUE,
                       "the data is ragged: its first items give the shape %s, but a sequence at "
                       "depth %d has length %zd",
                       ct_shape_text(shape).text, axis, length);
    if (PyRange_Check(sequence))
        return CT_OK;
    PyObject *list = PySequence_Fast(sequence, "the data is not a sequence");
    ct_status status = list ? CT_OK : CT_ERR_PYTHON;
    bool is_list = list && PyList_Check(list);
    for (Py_ssize_t i = 0; status == CT_OK && i < Py_SIZE(list); i++) {
        PyObject *item = is_list ? PyList_GetItem(list, i) : PyTuple_GetItem(list, i);
        if (ct_py_is_number(item))
            continue;
        Py_INCREF(item);
        if (is_sequence(item))
            status = walk(item, shape, axis + 1, tensor);
        else if (!ct_py_is_tensor(item))
            status = ct_py_check_unmasked(item);
        else if (!*tensor)
            *tensor = Py_NewRef(item);
        Py_DECREF(item);
    }
    Py_XDECREF(list);
    return status;
}

ct_status ct_py_survey(PyObject *object, const ct_device *device, PyObject **tensor) {
    *tensor = NULL;
    if (!is_sequence(object))
        return ct_py_check_unmasked(object);
    ct_layout shape = {0};
    CT_TRY(append_shape(object, &shape));
    /* Empty innermost lists hold nothing, yet take as long to walk. */
    ct_layout walked = shape;
    for (int i = 0; i < walked.ndim; i++)
        walked.shape[i] = ct_max(walked.shape[i], 1);
    CT_TRY(ct_py_check_size(&walked, 1, device));
    ct_status status = walk(object, &shape, 0, tensor);
    if (status != CT_OK)
        Py_CLEAR(*tensor);
    return status;
}
