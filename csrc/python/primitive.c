/* The one way from Python to every primitive. A wrapper checks the user's arguments first. */
#include "python/binding.h"

#include "ops/table.h"
#include "tensor/call.h"

#define ROW(name) &ct_##name##_primitive,
static const ct_primitive *const primitives[] = {CT_PRIMITIVES(ROW)};
#undef ROW

static ct_status find(PyObject *name, const ct_primitive **out) {
    for (size_t i = 0; i < CT_COUNT(primitives) && PyUnicode_Check(name); i++)
        if (PyUnicode_CompareWithASCIIString(name, (*out = primitives[i])->name) == 0)
            return CT_OK;
    return CT_PY_FAIL(PyExc_ValueError, "there is no primitive %R", name);
}

/* A dtype or an elementwise function stands for its number in the core, and a float for its bits.
 */
static ct_status to_attribute(PyObject *object, const ct_device *device, int64_t *out) {
    ct_op op;
    ct_dtype dtype;
    if (ct_py_is_ufunc(object, &op)) {
        *out = op;
    } else if (PyArray_DescrCheck(object)) {
        CT_TRY(ct_py_to_dtype(object, device, &dtype));
        *out = dtype;
    } else if (PyFloat_Check(object)) {
        memcpy(out, &(double){PyFloat_AsDouble(object)}, sizeof *out);
    } else if ((*out = PyNumber_AsSsize_t(object, PyExc_ValueError)) == -1 && PyErr_Occurred()) {
        return CT_ERR_PYTHON;
    }
    return CT_OK;
}

static PyObject *call(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs) {
    Py_ssize_t count = nargs >= 2 && PyTuple_Check(args[1]) ? PyTuple_Size(args[1]) : 0;
    if (count < 1 || count > CT_MAX_INPUTS)
        return PyErr_Format(PyExc_TypeError, "call takes a name and a tuple of 1 to %d tensors",
                            CT_MAX_INPUTS);
    const ct_primitive *primitive;
    CT_PY_TRY(find(args[0], &primitive));
    if (nargs - 2 != primitive->attribute_count)
        return PyErr_Format(PyExc_TypeError, "%s takes %d attributes", primitive->name,
                            primitive->attribute_count);

    const ct_tensor *inputs[CT_MAX_INPUTS];
    int64_t attributes[CT_MAX_ATTRIBUTES];
    for (int i = 0; i < count; i++)
        CT_PY_TRY(ct_py_expect_tensor(PyTuple_GetItem(args[1], i), &inputs[i]));
    for (int i = 0; i < primitive->attribute_count; i++)
        CT_PY_TRY(to_attribute(args[2 + i], ct_tensor_device(inputs[0]), &attributes[i]));

    ct_tensor results[CT_MAX_RESULTS];
    int result_count;
    CT_PY_TRY(ct_tensor_call(primitive, inputs, (int)count, attributes, results, &result_count));
    return ct_py_wrap_all(results, result_count);
}

static PyMethodDef internal[] = {
    {"call", (PyCFunction)(void (*)(void))call, METH_FASTCALL,
     "call($module, primitive, inputs, /, *attributes)\n--\n\nThe results of a primitive."},
    {0},
};

const ct_py_part ct_py_primitive_part = {.internal = internal};
