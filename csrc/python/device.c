/* The Device type, and which device is the current one. */
#include "python/binding.h"

#include <structmember.h>

#include "runtime/clblast.h"

typedef struct {
    PyObject ob_base;
    PyObject *weak_references;
    ct_device *device;
} device_object;

/* None, or the pair of the innermost `with` block's Device and what it hid. */
static ct_py_variable entered;
/* The Device outside every `with` block; NULL until it is first needed. */
static PyObject *outermost;

static ct_device *unwrap(PyObject *self) { return ((device_object *)self)->device; }

PyObject *ct_py_device_object(ct_device *device) {
    if (device->owner)
        return Py_NewRef(device->owner);
    device_object *self = PyObject_New(device_object, ct_py.device_type);
    if (!self)
        return NULL;
    self->weak_references = NULL;
    self->device = ct_device_retain(device);
    device->owner = self;
    return (PyObject *)self;
}

/* Takes over the caller's reference to `*device`. */
static PyObject *wrap(ct_status status, ct_device **device) {
    CT_PY_TRY(status);
    PyObject *self = ct_py_device_object(*device);
    ct_device_release(*device);
    return self;
}

static void deallocate(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    ct_device *device = unwrap(self);
    device->owner = NULL;
    PyObject_ClearWeakRefs(self);
    PyObject_Free(self);
    Py_DECREF(type);
    ct_device_release(device);
}

static ct_status find_current(ct_device **out) {
    PyObject *pair = ct_py_variable_get(&entered);
    if (!pair)
        return CT_ERR_PYTHON;
    PyObject *current = pair == Py_None ? outermost : PyTuple_GetItem(pair, 0);
    if (current) {
        *out = unwrap(current);
        return CT_OK;
    }
    CT_TRY(ct_device_find(NULL, out));
    ct_py_replace(&outermost, ct_py_device_object(*out));
    return outermost ? CT_OK : CT_ERR_PYTHON;
}

ct_status ct_py_to_device(PyObject *object, ct_device **out) {
    if (!object || object == Py_None)
        return find_current(out);
    if (Py_IS_TYPE(object, ct_py.device_type)) {
        *out = unwrap(object);
        return CT_OK;
    }
    if (!PyUnicode_Check(object) && !PyLong_CheckExact(object) &&
        !PyArray_IsScalar(object, Integer))
        return CT_PY_FAIL_TYPE("a device is a Device, an index or a string", object);
    PyObject *text = PyObject_Str(object);
    const char *spec;
    ct_status status =
        text && PyArg_Parse(text, "s", &spec) ? ct_device_find(spec, out) : CT_ERR_PYTHON;
    Py_XDECREF(text);
    return status;
}

static PyObject *find(PyObject *spec) {
    ct_device *device;
    CT_PY_TRY(ct_py_to_device(spec, &device));
    return ct_py_device_object(device);
}

static PyObject *create(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
    static char *names[] = {"spec", NULL};
    PyObject *spec = NULL;
    return PyArg_ParseTupleAndKeywords(args, keywords, "|O:Device", names, &spec) ? find(spec)
                                                                                  : NULL;
}

static PyObject *enter(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    PyObject *hidden = ct_py_variable_get(&entered);
    PyObject *pair = hidden ? PyTuple_Pack(2, self, hidden) : NULL;
    ct_status status = pair ? ct_py_variable_set(&entered, pair) : CT_ERR_PYTHON;
    Py_XDECREF(pair);
    return ct_py_return(status, self);
}

static PyObject *leave(PyObject *self, PyObject *Py_UNUSED(exception)) {
    PyObject *pair = ct_py_variable_get(&entered);
    if (!pair)
        return NULL;
    ct_status status = pair != Py_None && PyTuple_GetItem(pair, 0) == self
                           ? ct_py_variable_set(&entered, PyTuple_GetItem(pair, 1))
                           : CT_FAIL(CT_ERR_RUNTIME, "this is not the device entered last");
    return ct_py_return(status, Py_None);
}

static PyObject *new_queue(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    ct_device *device;
    return wrap(ct_device_new_queue(unwrap(self), &device), &device);
}

static PyObject *adopt_queue(PyObject *Py_UNUSED(module), PyObject *address) {
    void *queue = PyLong_AsVoidPtr(address);
    if (!queue)
        return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_ValueError, "the queue is NULL");
    ct_device *device;
    return wrap(ct_device_from_queue(queue, &device), &device);
}

static PyObject *handles(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    void *context, *queue, *id;
    CT_PY_TRY(ct_device_handles(unwrap(self), &context, &queue, &id));
    return Py_BuildValue("{sNsNsN}", "context", PyLong_FromVoidPtr(context), "queue",
                         PyLong_FromVoidPtr(queue), "device", PyLong_FromVoidPtr(id));
}

static PyObject *represent(PyObject *self) {
    const ct_device *device = unwrap(self);
    ct_device *const *first;
    int count, index = device->info.index;
    CT_PY_TRY(ct_device_list(&first, &count));
    if (index >= 0 && index < count && first[index] == device)
        return PyUnicode_FromFormat("<Device %d: %s>", index, device->info.name);
    return PyUnicode_FromFormat("<Device %d: %s, queue %p>", index, device->info.name, device);
}

/* The handle's, as its object may be made anew. */
static Py_hash_t hash(PyObject *self) { return (Py_hash_t)((uintptr_t)unwrap(self) >> 4); }

static PyObject *get_name(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromFormat("%s", unwrap(self)->info.name);
}

static PyObject *get_kind(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(ct_device_kind_name(unwrap(self)->info.kind));
}

static PyObject *get_memory(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(unwrap(self)->info.memory);
}

static PyObject *get_max_buffer_bytes(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(unwrap(self)->info.max_buffer_bytes);
}

static PyObject *get_dtypes(PyObject *self, void *Py_UNUSED(closure)) {
    PyObject *list = PyList_New(0);
    for (ct_dtype dtype = 0; list && dtype < CT_DTYPE_COUNT; dtype++)
        if (ct_device_check_dtype(unwrap(self), dtype) == CT_OK &&
            PyList_Append(list, (PyObject *)ct_py.dtypes[dtype]) < 0)
            Py_CLEAR(list);
    PyObject *tuple = list ? PyList_AsTuple(list) : NULL;
    Py_XDECREF(list);
    return tuple;
}

static PyObject *get_default_float(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_NewRef((PyObject *)ct_py.dtypes[ct_default_dtype(unwrap(self), CT_KIND_REAL)]);
}

static PyObject *get_uses_host(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(unwrap(self)->info.uses_host);
}

static PyObject *get_info(PyObject *self, void *Py_UNUSED(closure)) {
    const ct_device_info *info = &unwrap(self)->info;
    return Py_BuildValue(
        "{si ss ss si si si sN sL}", "index", info->index, "platform", info->platform, "driver",
        info->driver, "compute_units", info->compute_units, "subgroup_width", info->subgroup_width,
        "max_group_size", info->max_group_size, "rounds_exactly",
        PyBool_FromLong(info->rounds_exactly), "memory_limit", (long long)info->memory_limit);
}

static PyObject *devices(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    ct_device *const *first;
    int count;
    CT_PY_TRY(ct_device_list(&first, &count));
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        PyObject *device = ct_py_device_object(first[i]);
        PyList_SetItem(list, i, device);
        if (!device)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *default_device(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return find(NULL);
}

static PyObject *set_default_device(PyObject *Py_UNUSED(module), PyObject *spec) {
    PyObject *device = find(spec);
    if (!device)
        return NULL;
    /* The old one is not released: another thread may be using it, borrowed. */
    outermost = device;
    Py_RETURN_NONE;
}

static PyObject *advice(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return Py_BuildValue("z", ct_device_advice());
}

static PyObject *has_clblast(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return PyBool_FromLong(ct_clblast_is_available());
}

static PyMethodDef methods[] = {
    {"new_queue", new_queue, METH_NOARGS,
     "new_queue($self, /)\n--\n\nAnother handle to this device, with its own in-order queue."},
    {"__enter__", enter, METH_NOARGS,
     "__enter__($self, /)\n--\n\nMake this the current device of this thread or task."},
    {"__exit__", leave, METH_VARARGS,
     "__exit__($self, kind, error, traceback, /)\n--\n\nGo back to the previous device."},
    {"_handles", handles, METH_NOARGS, NULL},

    {0},
};

static PyGetSetDef attributes[] = {
    {"name", get_name, NULL, "The name that the driver gives it.", NULL},
    {"kind", get_kind, NULL, "'gpu', 'cpu' or 'other'.", NULL},
    {"memory", get_memory, NULL, "The bytes of memory that it has.", NULL},
    {"max_buffer_bytes", get_max_buffer_bytes, NULL, "The most bytes in one tensor.", NULL},
    {"dtypes", get_dtypes, NULL, "The dtypes that it can hold.", NULL},
    {"_default_float", get_default_float, NULL, NULL, NULL},
    {"_uses_host", get_uses_host, NULL, NULL, NULL},
    {"_info", get_info, NULL, NULL, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(device_object, weak_references), READONLY, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Device(spec=None)\n--\n\n"
                "An OpenCL device and a queue on it.\n\n"
                "`spec` is an index into `devices()`, 'gpu', 'cpu', 'gpu:1' or part of a name.\n"
                "Inside `with device:`, new tensors are made on it."},
    {Py_tp_new, create},
    {Py_tp_dealloc, deallocate},
    {Py_tp_repr, represent},
    {Py_tp_hash, hash},
    {Py_tp_methods, methods},
    {Py_tp_getset, attributes},
    {Py_tp_members, members},
    {0},
};

static int initialize(PyObject *module) {
    PyType_Spec spec = {"cltensor.Device", sizeof(device_object), 0, Py_TPFLAGS_DEFAULT, slots};
    if (ct_py_variable_create("cltensor.device", Py_None, &entered) < 0)
        return -1;
    ct_py.device_type = (PyTypeObject *)PyType_FromModuleAndSpec(module, &spec, NULL);
    return ct_py_publish(module, "Device", (PyObject *)ct_py.device_type);
}

static PyMethodDef functions[] = {
    {"devices", devices, METH_NOARGS, "devices($module, /)\n--\n\nEvery OpenCL device."},
    {"default_device", default_device, METH_NOARGS,
     "default_device($module, /)\n--\n\n"
     "Where new tensors go: the innermost `with device:`, or else CLTENSOR_DEVICE, or else the\n"
     "best GPU, or else the CPU."},
    {0},
};

static PyMethodDef internal[] = {
    {"adopt_queue", adopt_queue, METH_O,
     "adopt_queue($module, address, /)\n--\n\nA new Device on this `cl_command_queue`."},
    {"advice", advice, METH_NOARGS,
     "advice($module, /)\n--\n\nAfter `devices()`: what to install or register, if anything."},
    {"has_clblast", has_clblast, METH_NOARGS,
     "has_clblast($module, /)\n--\n\nWhether CLBlast loads."},
    {"set_default_device", set_default_device, METH_O,
     "set_default_device($module, device, /)\n--\n\nChoose the device of the whole process."},
    {0},
};

const ct_py_part ct_py_device_part = {
    .functions = functions, .internal = internal, .initialize = initialize};
