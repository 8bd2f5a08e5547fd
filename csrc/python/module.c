/* `cltensor._core`: put together from the parts that the other files define. */
#define CT_PY_DEFINE_NUMPY_API
#include "python/binding.h"

#include "base/hooks.h"

ct_py_state ct_py;

static const ct_py_part *const parts[] = {
    &ct_py_error_part,    &ct_py_dtype_part,     &ct_py_device_part,          &ct_py_tensor_part,
    &ct_py_asarray_part,  &ct_py_export_part,    &ct_py_index_part,           &ct_py_shape_part,
    &ct_py_ufunc_part,    &ct_py_operator_part,  &ct_py_reduce_part,          &ct_py_autograd_part,
    &ct_py_internal_part, &ct_py_execution_part, &ct_py_dlpack_part,          &ct_py_foreign_part,
    &ct_py_settings_part, &ct_py_primitive_part, &ct_py_custom_gradient_part,
};

static void *release_gil(void) {
    ct_py.unlocks++;
    return PyEval_SaveThread();
}
static void acquire_gil(void *thread) { PyEval_RestoreThread(thread); }
static bool handle_signals(void) { return PyErr_CheckSignals() < 0; }

static void warn(const char *message) {
    /* The core goes on after a warning, so one that a filter makes an error cannot propagate. */
    if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%s", message) < 0)
        PyErr_WriteUnraisable(NULL);
}

static int list_as_public(PyObject *module, const char *name) {
    PyObject *names = PyObject_GetAttrString(module, "__all__");
    PyObject *none = names ? PyObject_CallMethod(names, "append", "s", name) : NULL;
    Py_XDECREF(names);
    Py_XDECREF(none);
    return none ? 0 : -1;
}

int ct_py_publish(PyObject *module, const char *name, PyObject *object) {
    return PyModule_AddObjectRef(module, name, object) < 0 ? -1 : list_as_public(module, name);
}

/* Steals `value`, which may be NULL after a failure. */
static int set_attribute(void *object, const char *name, PyObject *value) {
    int code = value ? PyObject_SetAttrString(object, name, value) : -1;
    Py_XDECREF(value);
    return code;
}

static PyTypeObject *make_tensor_type(PyObject *module) {
    /* Slot numbers are distinct, and stay far below this. */
    PyType_Slot slots[128] = {0};
    int count = 0;
    for (size_t i = 0; i < CT_COUNT(parts); i++)
        for (const PyType_Slot *slot = parts[i]->slots; slot && slot->slot; slot++)
            slots[count++] = *slot;
    PyType_Spec spec = {"cltensor.Tensor", sizeof(ct_py_tensor), 0, Py_TPFLAGS_DEFAULT, slots};
    return (PyTypeObject *)PyType_FromModuleAndSpec(module, &spec, NULL);
}

static int add_part(PyObject *module, const ct_py_part *part) {
    PyTypeObject *type = ct_py.tensor_type;
    if (part->internal && PyModule_AddFunctions(module, part->internal) < 0)
        return -1;
    if (part->functions && PyModule_AddFunctions(module, part->functions) < 0)
        return -1;
    for (PyMethodDef *function = part->functions; function && function->ml_name; function++)
        if (list_as_public(module, function->ml_name) < 0)
            return -1;
    for (PyMethodDef *method = part->methods; method && method->ml_name; method++)
        if (set_attribute(type, method->ml_name, PyDescr_NewMethod(type, method)) < 0)
            return -1;
    for (PyGetSetDef *attribute = part->attributes; attribute && attribute->name; attribute++)
        if (set_attribute(type, attribute->name, PyDescr_NewGetSet(type, attribute)) < 0)
            return -1;
    return part->initialize ? part->initialize(module) : 0;
}

static int execute(PyObject *module) {
    if (ct_py.tensor_type) {
        PyErr_SetString(PyExc_ImportError, "cltensor can be loaded only once in a process");
        return -1;
    }
    if (PyArray_ImportNumPyAPI() < 0 || set_attribute(module, "__all__", PyList_New(0)) < 0)
        return -1;
    ct_py.tensor_type = make_tensor_type(module);
    if (ct_py_publish(module, "Tensor", (PyObject *)ct_py.tensor_type) < 0)
        return -1;
    for (size_t i = 0; i < CT_COUNT(parts); i++)
        if (add_part(module, parts[i]) < 0)
            return -1;
    ct_hooks = (ct_hook_table){release_gil, acquire_gil,        handle_signals,
                               warn,        ct_py_is_recording, ct_py_allows_tf32};
    /* This fails only if Python's few slots are taken, which is no reason to refuse the import. */
    (void)Py_AtExit(ct_device_prepare_exit);
    return 0;
}

static PyModuleDef_Slot module_slots[] = {{Py_mod_exec, execute}, {0}};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "cltensor._core",
    .m_doc = "The tensor type, and the primitives that the rest of cltensor is composed from.",
    .m_slots = module_slots,
};

PyMODINIT_FUNC PyInit__core(void) { return PyModuleDef_Init(&definition); }
