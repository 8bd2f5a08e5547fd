/* When work runs, and what it costs: realizing, waiting, counters, plans and profiles. */
#include "python/binding.h"

#include "runtime/profile.h"

static PyObject *realize(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs) {
    /* The usual call, which needs no array. */
    if (nargs == 1) {
        const ct_tensor *tensor;
        CT_PY_TRY(ct_py_expect_tensor(args[0], &tensor));
        return ct_py_return(ct_tensor_realize(&tensor, 1), Py_None);
    }
    const ct_tensor **tensors;
    CT_PY_TRY(ct_py_expect_tensors(args, nargs, &tensors));
    ct_status status = ct_tensor_realize(tensors, (int)nargs);
    PyMem_Free((void *)tensors);
    return ct_py_return(status, Py_None);
}

static PyObject *explain(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs,
                         PyObject *kwnames) {
    static ct_py_signature signature = {"explain", 0, .parameters = {"*", "source"}};
    PyObject *source;
    bool with_source = false;
    const ct_tensor **tensors;
    CT_PY_TRY(ct_py_parse(&signature, NULL, args + nargs, 0, kwnames, &source));
    CT_PY_TRY(ct_py_to_flag(source, &with_source));
    CT_PY_TRY(ct_py_expect_tensors(args, nargs, &tensors));
    ct_text text = {0};
    ct_status status = ct_tensor_explain(tensors, (int)nargs, with_source, &text);
    PyMem_Free((void *)tensors);
    PyObject *result = NULL;
    if (ct_py_return_code(status == CT_OK ? ct_text_status(&text) : status) == 0)
        result = PyUnicode_DecodeUTF8(text.data, (Py_ssize_t)text.length, "replace");
    ct_text_free(&text);
    return result;
}

static PyObject *synchronize(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    ct_device *device;
    CT_PY_TRY(ct_py_to_device(NULL, &device));
    CT_PY_TRY(ct_device_finish_compiles(device));
    return ct_py_return(ct_device_wait(device), Py_None);
}

static PyObject *empty_cache(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    ct_device *device;
    CT_PY_TRY(ct_py_to_device(NULL, &device));
    ct_buffer_empty_pool(device);
    Py_RETURN_NONE;
}

#define COUNTER(name) #name, (long long)device->stats.name

static PyObject *stats(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    ct_device *device;
    CT_PY_TRY(ct_py_to_device(NULL, &device));
    return Py_BuildValue("{sL sL sL sL sL sL sL sL sL}", COUNTER(launches), COUNTER(host_runs),
                         COUNTER(waits), COUNTER(compiles), COUNTER(bytes_to_device),
                         COUNTER(bytes_to_host), COUNTER(live_bytes), COUNTER(pooled_bytes),
                         COUNTER(peak_bytes));
}

static PyObject *start_profile(PyObject *Py_UNUSED(module), PyObject *spec) {
    ct_device *device;
    CT_PY_TRY(ct_py_to_device(spec, &device));
    return ct_py_return(ct_profile_start(device), Py_None);
}

static PyObject *stop_profile(PyObject *Py_UNUSED(module), PyObject *spec) {
    ct_device *device;
    ct_profile_entry *entries;
    int64_t count;
    CT_PY_TRY(ct_py_to_device(spec, &device));
    CT_PY_TRY(ct_profile_stop(device, &entries, &count));
    PyObject *list = PyList_New(count);
    for (int64_t i = 0; list && i < count; i++) {
        const ct_profile_entry *entry = &entries[i];
        /* A label may have been cut in the middle of a character. */
        PyObject *row =
            Py_BuildValue("NdLL", PyUnicode_FromFormat("%s", entry->label), entry->seconds,
                          (long long)entry->bytes, (long long)entry->operations);
        PyList_SetItem(list, i, row);
        if (!row)
            Py_CLEAR(list);
    }
    free(entries);
    return list;
}

static PyMethodDef functions[] = {
    {"realize", (PyCFunction)(void (*)(void))realize, METH_FASTCALL,
     "realize($module, /, *tensors)\n--\n\n"
     "Queue the pending work of these tensors, fused together, without waiting for it."},
    CT_PY_FUNCTION(
        "explain", explain,
        "explain($module, /, *tensors, source=False)\n--\n\n"
        "Describe the kernels that `realize(*tensors)` would run, without running them."),
    {"synchronize", synchronize, METH_NOARGS,
     "synchronize($module, /)\n--\n\nWait for the work queued on the current device,\n"
     "and for the kernels that are being compiled for it."},
    {"empty_cache", empty_cache, METH_NOARGS,
     "empty_cache($module, /)\n--\n\nGive the current device's pooled buffers back to the driver."},
    {"stats", stats, METH_NOARGS,
     "stats($module, /)\n--\n\n"
     "The current device's counts of launches, host runs, waits, compiles and bytes."},
    {0},
};

static PyMethodDef internal[] = {
    {"start_profile", start_profile, METH_O,
     "start_profile($module, device, /)\n--\n\nStart timing launches."},
    {"stop_profile", stop_profile, METH_O,
     "stop_profile($module, device, /)\n--\n\nEach launch's label, seconds, bytes and operations."},
    {0},
};

const ct_py_part ct_py_execution_part = {.functions = functions, .internal = internal};
