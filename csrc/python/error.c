/* The core's statuses as Python exceptions. */
#include "python/binding.h"

static PyObject *exception_type(ct_status status) {
    switch (status) {
    case CT_ERR_VALUE: return PyExc_ValueError;
    case CT_ERR_TYPE: return PyExc_TypeError;
    case CT_ERR_INDEX: return PyExc_IndexError;
    case CT_ERR_AXIS: return ct_py.axis_error;
    case CT_ERR_OVERFLOW: return PyExc_OverflowError;
    case CT_ERR_BUFFER: return PyExc_BufferError;
    case CT_ERR_RUNTIME: return PyExc_RuntimeError;
    case CT_ERR_HOST_MEMORY: return PyExc_MemoryError;
    case CT_ERR_DEVICE: return ct_py.device_error;
    case CT_ERR_NO_DEVICE: return ct_py.no_device_error;
    case CT_ERR_OUT_OF_MEMORY: return ct_py.out_of_memory_error;
    case CT_DEFERRED:
    case CT_ERR_INTERRUPTED:
    case CT_ERR_PYTHON:
    case CT_OK: break;
    }
    return PyExc_SystemError;
}

void ct_py_raise_type(const char *expected, PyObject *object) {
    PyObject *name = PyType_GetName(Py_TYPE(object));
    if (name)
        PyErr_Format(PyExc_TypeError, "%s, not %U", expected, name);
    Py_XDECREF(name);
}

void ct_py_raise(ct_status status) {
    /* "%s" replaces invalid UTF-8, which a driver's log may hold. */
    if (status != CT_ERR_PYTHON && status != CT_ERR_INTERRUPTED)
        PyErr_Format(exception_type(status), "%s", ct_error_message());
}

static int define(PyObject *module, const char *name, PyObject *base, const char *doc,
                  PyObject **out) {
    *out = PyErr_NewExceptionWithDoc(name, doc, base, NULL);
    return ct_py_publish(module, strchr(name, '.') + 1, *out);
}

static int initialize(PyObject *module) {
    PyObject *exceptions = PyImport_ImportModule("numpy.exceptions");
    ct_py.axis_error = exceptions ? PyObject_GetAttrString(exceptions, "AxisError") : NULL;
    Py_XDECREF(exceptions);
    if (!ct_py.axis_error ||
        define(module, "cltensor.DeviceError", PyExc_RuntimeError,
               "The OpenCL driver failed, or refused a kernel.", &ct_py.device_error) < 0 ||
        define(module, "cltensor.NoDeviceError", ct_py.device_error,
               "There is no OpenCL device, or none that fits the request.",
               &ct_py.no_device_error) < 0)
        return -1;
    return define(module, "cltensor.OutOfMemoryError", PyExc_MemoryError,
                  "The device cannot hold a tensor.", &ct_py.out_of_memory_error);
}

const ct_py_part ct_py_error_part = {.initialize = initialize};
