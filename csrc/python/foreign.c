/* Code and memory that are not ours: users' expressions and kernels, other libraries' buffers.
 *
 * The Python modules that call these check the arguments against what the user wrote. */
#include "python/binding.h"

#include "runtime/user_kernel.h"
#include "tensor/write.h"

/* ---- Expressions. */

static const char CUSTOM[] = "cltensor.elementwise";

static PyObject *define_elementwise(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *expression, *names[CT_MAX_OPERANDS];
    PyObject *inputs;
    if (!PyArg_ParseTuple(args, "sO!", &expression, &PyTuple_Type, &inputs))
        return NULL;
    Py_ssize_t count = PyTuple_Size(inputs);
    if (count < 1 || count > CT_MAX_OPERANDS)
        return PyErr_Format(PyExc_ValueError, "an expression has 1 to %d inputs, not %zd",
                            CT_MAX_OPERANDS, count);
    for (Py_ssize_t i = 0; i < count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(inputs, i), "s", &names[i]))
            return NULL;
    const ct_custom *custom;
    CT_PY_TRY(ct_custom_define(expression, names, (int)count, &custom));
    return PyCapsule_New((void *)custom, CUSTOM, NULL);
}

static PyObject *apply_elementwise(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule, *inputs;
    if (!PyArg_ParseTuple(args, "OO!", &capsule, &PyTuple_Type, &inputs))
        return NULL;
    const ct_custom *custom = PyCapsule_GetPointer(capsule, CUSTOM);
    if (!custom)
        return NULL;
    if (PyTuple_Size(inputs) != custom->arity)
        return PyErr_Format(PyExc_TypeError, "'%s' takes %d operands, not %zd", custom->expression,
                            custom->arity, PyTuple_Size(inputs));
    PyObject *objects[CT_MAX_OPERANDS];
    ct_py_operands operands;
    ct_tensor out;
    ct_py_unpack(inputs, custom->arity, objects);
    CT_PY_TRY(ct_py_to_operands(objects, custom->arity, NULL, &operands));
    ct_status status = ct_tensor_apply_custom(custom, operands.inputs, operands.device, &out);
    ct_py_operands_clear(&operands);
    return ct_py_wrap(status, &out);
}

/* ---- Kernels. */

static PyObject *build_kernel(PyObject *Py_UNUSED(module), PyObject *args) {
    static const char *const spaces[] = {[CT_SPACE_PRIVATE] = "private",
                                         [CT_SPACE_GLOBAL] = "global",
                                         [CT_SPACE_CONSTANT] = "constant",
                                         [CT_SPACE_LOCAL] = "local"};
    PyObject *spec;
    const char *source, *name;
    if (!PyArg_ParseTuple(args, "Oss", &spec, &source, &name))
        return NULL;
    ct_device *device;
    ct_user_kernel kernel;
    CT_PY_TRY(ct_py_to_device(spec, &device));
    CT_PY_TRY(ct_user_kernel_build(device, name, source, &kernel));
    PyObject *list = PyList_New(kernel.parameter_count);
    for (int i = 0; list && i < kernel.parameter_count; i++) {
        const ct_parameter *parameter = &kernel.parameters[i];
        PyObject *row =
            Py_BuildValue("sssN", parameter->name, parameter->type, spaces[parameter->space],
                          PyBool_FromLong(parameter->is_const));
        PyList_SetItem(list, i, row);
        if (!row)
            Py_CLEAR(list);
    }
    return list;
}

/* A pointer is given as a Tensor, a value as its bytes, and local memory as its size. */
static ct_status bind(PyObject *value, const ct_parameter *parameter, ct_argument *out) {
    if (parameter->space == CT_SPACE_PRIVATE) {
        Py_ssize_t size = 0;
        bool parsed = PyArg_Parse(value, "y#", &out->data, &size);
        out->size = size;
        return parsed ? CT_OK : CT_ERR_PYTHON;
    }
    if (parameter->space == CT_SPACE_LOCAL) {
        out->size = PyLong_AsSize_t(value);
        return PyErr_Occurred() ? CT_ERR_PYTHON : CT_OK;
    }
    const ct_tensor *tensor;
    CT_TRY(ct_py_expect_tensor(value, &tensor));
    return ct_tensor_buffer(tensor, !parameter->is_const, (ct_buffer **)&out->buffer);
}

/* Binding one tensor may unlock, and another thread may then read or write one that is bound
 * already. So all are bound again, until that has happened with the lock held throughout. */
static ct_status bind_all(const ct_user_kernel *kernel, PyObject *values, ct_argument *arguments) {
    uint64_t unlocks = 0;
    do {
        unlocks = ct_py.unlocks;
        /* A write may move a tensor to another buffer, so those that are only read come second. */
        for (int reading = 0; reading <= 1; reading++)
            for (int i = 0; i < kernel->parameter_count; i++) {
                if (kernel->parameters[i].is_const != reading)
                    continue;
                ct_buffer_release((ct_buffer *)arguments[i].buffer);
                arguments[i].buffer = NULL;
                CT_TRY(bind(PyTuple_GetItem(values, i), &kernel->parameters[i], &arguments[i]));
            }
    } while (unlocks != ct_py.unlocks);
    return CT_OK;
}

/* PoCL aborts the process, where other drivers give an error. */
static ct_status check_local_memory(const ct_device *device, const ct_user_kernel *kernel,
                                    const ct_argument *arguments) {
    size_t room = device->info.local_bytes;
    for (int i = 0; i < kernel->parameter_count; i++) {
        size_t size = kernel->parameters[i].space == CT_SPACE_LOCAL ? arguments[i].size : 0;
        if (size > room)
            return CT_FAIL(
                CT_ERR_VALUE,
                "the parameter '%s' asks for %zu bytes of local memory, but %s has %zu left",
                kernel->parameters[i].name, size, device->info.name, room);
        room -= size;
    }
    return CT_OK;
}

/* The kernel is queued, so every tensor is noted even if one fails. */
static ct_status note_writes(const ct_user_kernel *kernel, PyObject *values) {
    ct_status status = CT_OK;
    for (int i = 0; i < kernel->parameter_count; i++) {
        PyObject *value = PyTuple_GetItem(values, i);
        if (kernel->parameters[i].is_const || !ct_py_is_tensor(value))
            continue;
        ct_status noted = ct_tensor_note_written(ct_py_unwrap(value));
        status = status == CT_OK ? noted : status;
    }
    return status;
}

static ct_status launch_with(ct_device *device, const ct_user_kernel *kernel, PyObject *values,
                             ct_launch *launch) {
    int count = kernel->parameter_count;
    ct_argument *arguments = PyMem_Calloc(count, sizeof *arguments);
    if (!arguments)
        return CT_FAIL_HOST_MEMORY();
    ct_status status = bind_all(kernel, values, arguments);
    if (status == CT_OK)
        status = check_local_memory(device, kernel, arguments);
    launch->arguments = arguments;
    launch->argument_count = count;
    if (status == CT_OK)
        status = ct_kernel_launch(device, kernel->kernel, launch);
    for (int i = 0; i < count; i++) {
        ct_buffer *buffer = (ct_buffer *)arguments[i].buffer;
        if (status == CT_OK && buffer && buffer->on_device && !kernel->parameters[i].is_const)
            ct_buffer_note_device_write(buffer);
        ct_buffer_release(buffer);
    }
    PyMem_Free(arguments);
    CT_TRY(status);
    CT_TRY(note_writes(kernel, values));
    return ct_device_throttle(device);
}

static PyObject *launch_kernel(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *spec, *values;
    const char *source;
    ct_launch launch = {0};
    Py_ssize_t global[3], local[3];
    if (!PyArg_ParseTuple(args, "Oss(nnn)(nnn)O!", &spec, &source, &launch.label, &global[0],
                          &global[1], &global[2], &local[0], &local[1], &local[2], &PyTuple_Type,
                          &values))
        return NULL;
    for (int i = 0; i < 3; i++) {
        launch.global[i] = global[i];
        launch.local[i] = local[i];
    }
    ct_device *device;
    ct_user_kernel kernel;
    CT_PY_TRY(ct_py_to_device(spec, &device));
    CT_PY_TRY(ct_user_kernel_build(device, launch.label, source, &kernel));
    if (PyTuple_Size(values) != kernel.parameter_count)
        return PyErr_Format(PyExc_TypeError, "the kernel takes %d arguments",
                            kernel.parameter_count);
    return ct_py_return(launch_with(device, &kernel, values, &launch), Py_None);
}

/* ---- Buffers. */

static PyObject *share(PyObject *Py_UNUSED(module), PyObject *x) {
    const ct_tensor *tensor;
    void *memory;
    CT_PY_TRY(ct_py_expect_tensor(x, &tensor));
    CT_PY_TRY(ct_tensor_share(tensor, &memory));
    return PyLong_FromVoidPtr(memory);
}

static PyObject *adopt(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *spec, *dtype, *shape, *strides, *offset, *address;
    if (!PyArg_ParseTuple(args, "OOOOOO", &spec, &address, &dtype, &shape, &strides, &offset))
        return NULL;
    void *memory = PyLong_AsVoidPtr(address);
    if (PyErr_Occurred())
        return NULL;
    ct_device *device;
    ct_dtype element;
    ct_layout layout;
    ct_buffer *buffer;
    ct_tensor out;
    CT_PY_TRY(ct_py_to_device(spec, &device));
    CT_PY_TRY(ct_py_to_dtype(dtype, device, &element));
    CT_PY_TRY(ct_py_to_layout(shape, strides, offset, &layout));
    CT_PY_TRY(ct_buffer_adopt(device, memory, &buffer));
    ct_status status = ct_tensor_adopt(buffer, element, &layout, &out);
    ct_buffer_release(buffer);
    return ct_py_wrap(status, &out);
}

static PyMethodDef internal[] = {
    {"define_elementwise", define_elementwise, METH_VARARGS,
     "define_elementwise($module, expression, inputs, /)\n--\n\nA token for `apply_elementwise`."},
    {"apply_elementwise", apply_elementwise, METH_VARARGS,
     "apply_elementwise($module, token, operands, /)\n--\n\nRecord a user's expression."},
    {"build_kernel", build_kernel, METH_VARARGS,
     "build_kernel($module, device, source, name, /)\n--\n\n"
     "The name, type, address space and constness of each parameter of a user's kernel."},
    {"launch_kernel", launch_kernel, METH_VARARGS,
     "launch_kernel($module, device, source, name, global_size, local_size, values, /)\n--\n\n"
     "Queue a user's kernel. Each size is three integers, of which trailing zeros are unused."},
    {"share", share, METH_O,
     "share($module, x, /)\n--\n\nThe `cl_mem` that `x`'s storage keeps from now on."},
    {"adopt", adopt, METH_VARARGS,
     "adopt($module, device, address, dtype, shape, strides, offset, /)\n--\n\n"
     "A tensor on another library's `cl_mem`."},
    {0},
};

const ct_py_part ct_py_foreign_part = {.internal = internal};
