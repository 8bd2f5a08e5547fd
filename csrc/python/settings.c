/* The settings of `no_grad` and `matmul_precision`. They are context variables, so that each thread
 * and each asyncio task has its own. */
#include "python/binding.h"

int ct_py_variable_create(const char *name, PyObject *initial, ct_py_variable *out) {
    PyObject *module = PyImport_ImportModule("contextvars");
    PyObject *type = module ? PyObject_GetAttrString(module, "ContextVar") : NULL;
    PyObject *args = type ? Py_BuildValue("(s)", name) : NULL;
    PyObject *keywords = args ? Py_BuildValue("{sO}", "default", initial) : NULL;
    out->object = keywords ? PyObject_Call(type, args, keywords) : NULL;
    out->get = out->object ? PyObject_GetAttrString(out->object, "get") : NULL;
    Py_XDECREF(module);
    Py_XDECREF(type);
    Py_XDECREF(args);
    Py_XDECREF(keywords);
    return out->get ? 0 : -1;
}

PyObject *ct_py_variable_get(const ct_py_variable *variable) {
    PyObject *value = PyObject_CallNoArgs(variable->get);
    Py_XDECREF(value);
    return value;
}

ct_status ct_py_variable_set(const ct_py_variable *variable, PyObject *value) {
    PyObject *token = PyObject_CallMethod(variable->object, "set", "(O)", value);
    Py_XDECREF(token);
    return token ? CT_OK : CT_ERR_PYTHON;
}

static ct_py_variable recording, precision;

/* A read fails only at the recursion limit. The defaults then stand in, as they lose nothing. */
static PyObject *read_setting(const ct_py_variable *setting) {
    PyObject *value = ct_py_variable_get(setting);
    if (!value)
        PyErr_Clear();
    return value;
}

bool ct_py_is_recording(void) { return read_setting(&recording) != Py_False; }

bool ct_py_allows_tf32(void) {
    PyObject *value = read_setting(&precision);
    return value && PyUnicode_CompareWithASCIIString(value, "tf32") == 0;
}

ct_status ct_py_set_recording(bool enabled) {
    return ct_py_variable_set(&recording, enabled ? Py_True : Py_False);
}

static int initialize(PyObject *module) {
    PyObject *full = PyUnicode_FromString("full");
    int code = full ? ct_py_variable_create("cltensor.precision", full, &precision) : -1;
    Py_XDECREF(full);
    if (code < 0 || ct_py_variable_create("cltensor.recording", Py_True, &recording) < 0 ||
        PyModule_AddObjectRef(module, "recording", recording.object) < 0)
        return -1;
    return PyModule_AddObjectRef(module, "precision", precision.object);
}

const ct_py_part ct_py_settings_part = {.initialize = initialize};
