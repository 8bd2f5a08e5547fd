/* The settings of `no_grad` and `matmul_precision`. They are context variables, so that each thread
 * and each asyncio task has its own. */
#include "python/binding.h"

static PyObject *recording, *precision;

/* Reading a variable that has a default cannot fail. Its context keeps the value alive. */
static PyObject *borrow(PyObject *variable) {
    PyObject *value = NULL;
    PyContextVar_Get(variable, NULL, &value);
    Py_DECREF(value);
    return value;
}

bool ct_py_is_recording(void) { return borrow(recording) == Py_True; }

bool ct_py_allows_tf32(void) {
    return PyUnicode_CompareWithASCIIString(borrow(precision), "tf32") == 0;
}

ct_status ct_py_set_recording(bool enabled) {
    PyObject *token = PyContextVar_Set(recording, enabled ? Py_True : Py_False);
    Py_XDECREF(token);
    return token ? CT_OK : CT_ERR_PYTHON;
}

static int initialize(PyObject *module) {
    PyObject *full = PyUnicode_FromString("full");
    recording = PyContextVar_New("cltensor.recording", Py_True);
    precision = full ? PyContextVar_New("cltensor.precision", full) : NULL;
    Py_XDECREF(full);
    if (PyModule_AddObjectRef(module, "recording", recording) < 0)
        return -1;
    return PyModule_AddObjectRef(module, "precision", precision);
}

const ct_py_part ct_py_settings_part = {.initialize = initialize};
