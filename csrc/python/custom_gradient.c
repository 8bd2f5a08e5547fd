/* Gradient rules that are Python functions. `custom_gradient` and `checkpoint` have the policy. */
#include "python/binding.h"

#include "autograd/autograd.h"
#include "tensor/rule.h"
#include "tensor/storage.h"
#include "tensor/write.h"

/* The attributes of a step that has such a rule. */
typedef struct {
    PyObject *function;
    bool saves_results;
} python_step;

/* Freeing a function can run any code, which the core cannot allow wherever it frees a step. So the
 * functions wait here. That also keeps a long chain of them from recursing. */
static PyObject *retired;

void ct_py_free_retired_rules(void) {
    static bool freeing;
    if (freeing || !Py_SIZE(retired))
        return;
    freeing = true;
    for (Py_ssize_t count; (count = Py_SIZE(retired));)
        PyList_SetSlice(retired, count - 1, count, NULL);
    freeing = false;
}

static void retain(void *attributes) { Py_INCREF(((python_step *)attributes)->function); }

static void release(void *attributes) {
    PyObject *function = ((python_step *)attributes)->function;
    if (PyList_Append(retired, function) == 0)
        Py_DECREF(function);
    else
        PyErr_Clear();
}

static bool saves(const ct_step *step, int input) {
    return input == CT_RESULTS && ((const python_step *)step->attributes)->saves_results;
}

static ct_status get_gradient(ct_backward *backward, int i, ct_tensor *out) {
    return ct_tensor_cast(&backward->g[i], backward->step->results[i].dtype, CT_ORDER_KEEP, out);
}

static ct_status get_result(ct_backward *backward, int i, ct_tensor *out) {
    const ct_tensor *result;
    if (!backward->step->results[i].value)
        return CT_OK;
    CT_TRY(ct_backward_result(backward, i, &result));
    /* There may be more results than there is room for temporaries. */
    ct_tensor_replace(out, &backward->temporaries[--backward->used]);
    return CT_OK;
}

/* A tuple of what `get` gives for each result, with None for those that are not floats. */
static PyObject *for_each_result(ct_backward *backward,
                                 ct_status (*get)(ct_backward *, int, ct_tensor *)) {
    const ct_step *step = backward->step;
    PyObject *tuple = PyTuple_New(step->result_count);
    for (int i = 0; tuple && i < step->result_count; i++) {
        ct_tensor tensor = {0};
        bool is_float = ct_dtype_is(step->results[i].dtype, CT_KINDS_INEXACT);
        PyObject *item = ct_py_wrap(is_float ? get(backward, i, &tensor) : CT_OK, &tensor);
        PyTuple_SetItem(tuple, i, item);
        if (!item)
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* The function returns a tuple with a checked Tensor, or None, for each input. */
static ct_status apply(ct_backward *backward) {
    const ct_step *step = backward->step;
    PyObject *function = ((const python_step *)step->attributes)->function;
    PyObject *gradients = for_each_result(backward, get_gradient);
    PyObject *results = gradients ? for_each_result(backward, get_result) : NULL;
    PyObject *given =
        results ? PyObject_CallFunctionObjArgs(function, gradients, results, NULL) : NULL;
    Py_XDECREF(gradients);
    Py_XDECREF(results);
    if (!given)
        return CT_ERR_PYTHON;
    bool fits = PyTuple_Check(given) && PyTuple_Size(given) == step->count;
    for (int i = 0; fits && i < step->count; i++)
        if (ct_py_is_tensor(PyTuple_GetItem(given, i)))
            ct_tensor_alias(ct_py_unwrap(PyTuple_GetItem(given, i)),
                            &backward->gradients[i].values);
    Py_DECREF(given);
    return fits ? CT_OK : CT_FAIL(CT_ERR_TYPE, "a rule must give %d gradients", step->count);
}

static const ct_gradient_rule python_rule = {
    .saves = saves, .apply = apply, .retain = retain, .release = release};

/* A copy that has a whole storage to itself, and no history. */
static ct_status fresh_copy(const ct_tensor *tensor, ct_tensor *out) {
    ct_tensor constant;
    ct_tensor_alias(tensor, &constant);
    ct_tensor_detach(&constant);
    ct_status status = ct_tensor_is_whole(tensor)
                           ? ct_tensor_copy_as(&constant, tensor->dtype, &tensor->layout, out)
                           : ct_tensor_cast(&constant, tensor->dtype, CT_ORDER_KEEP, out);
    ct_tensor_clear(&constant);
    return status;
}

static PyObject *record(python_step step, const ct_input *inputs, int count, PyObject *results) {
    int result_count = (int)PyTuple_Size(results);
    ct_tensor *copies = PyMem_Calloc(result_count, sizeof *copies);
    ct_status status = copies ? CT_OK : CT_FAIL_HOST_MEMORY();
    for (int i = 0; i < result_count && status == CT_OK; i++) {
        const ct_tensor *result;
        status = ct_py_expect_tensor(PyTuple_GetItem(results, i), &result);
        if (status == CT_OK)
            status = fresh_copy(result, &copies[i]);
    }
    ct_step_spec spec = {&python_rule, "custom_gradient", inputs, count, &step, sizeof step};
    if (status == CT_OK)
        status = ct_tape_record(&spec, copies, result_count);
    for (int i = 0; copies && i < result_count && status != CT_OK; i++)
        ct_tensor_clear(&copies[i]);
    PyObject *tuple = ct_py_return_code(status) == 0 ? ct_py_wrap_all(copies, result_count) : NULL;
    PyMem_Free(copies);
    return tuple;
}

static PyObject *attach_rule(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *function, *inputs, *results;
    int saves_results = false;
    if (!PyArg_ParseTuple(args, "OO!O!|p", &function, &PyTuple_Type, &inputs, &PyTuple_Type,
                          &results, &saves_results))
        return NULL;
    int count = (int)PyTuple_Size(inputs);
    ct_input *links = PyMem_Calloc(count, sizeof *links);
    ct_status status = links ? CT_OK : CT_FAIL_HOST_MEMORY();
    for (int i = 0; i < count && status == CT_OK; i++)
        status = ct_py_expect_tensor(PyTuple_GetItem(inputs, i), &links[i].tensor);
    python_step step = {function, saves_results};
    PyObject *tuple = ct_py_return_code(status) == 0 ? record(step, links, count, results) : NULL;
    PyMem_Free(links);
    return tuple;
}

/* The same window on a new storage, which has the same elements and no history. Unlike
 * `ct_tensor_separate`, this copies a buffer that is lent out. */
static ct_status isolate(const ct_tensor *tensor, ct_tensor *out) {
    ct_layout whole = {.ndim = 1, .shape = {ct_tensor_capacity(tensor)}, .strides = {1}};
    ct_tensor all;
    out->storage = NULL;
    CT_TRY(ct_tensor_check_use("custom_gradient", tensor, ct_tensor_device(tensor)));
    ct_tensor_window(tensor, &whole, &all);
    ct_status status = fresh_copy(&all, out);
    ct_tensor_clear(&all);
    ct_layout_copy(&out->layout, &tensor->layout);
    return status;
}

static PyObject *freeze(PyObject *Py_UNUSED(module), PyObject *x) {
    const ct_tensor *tensor;
    ct_tensor out;
    CT_PY_TRY(ct_py_expect_tensor(x, &tensor));
    CT_PY_TRY(isolate(tensor, &out));
    out.writable = tensor->writable;
    if (ct_tensor_has_history(tensor))
        out.storage->history = ct_step_retain(tensor->storage->history);
    return (ct_py_is_scalar(x) ? ct_py_wrap_result : ct_py_wrap)(CT_OK, &out);
}

static PyObject *as_if_assigned(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *a, *b;
    if (!PyArg_ParseTuple(args, "O!O!", ct_py.tensor_type, &a, ct_py.tensor_type, &b))
        return NULL;
    const ct_tensor *target = ct_py_unwrap(a);
    ct_input source = ct_input_tensor(ct_py_unwrap(b));
    ct_tensor out;
    CT_PY_TRY(isolate(target, &out));
    if (!ct_tensor_is_whole(target))
        out.storage->history = ct_step_retain(target->storage->history);
    ct_status status = ct_layout_may_repeat(&out.layout) ? CT_OK : ct_tensor_assign(&out, &source);
    if (status != CT_OK)
        ct_tensor_clear(&out);
    return ct_py_wrap(status, &out);
}

static PyObject *swap_histories(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *a, *b;
    if (!PyArg_ParseTuple(args, "O!O!", ct_py.tensor_type, &a, ct_py.tensor_type, &b))
        return NULL;
    ct_storage *first = ct_py_unwrap(a)->storage, *second = ct_py_unwrap(b)->storage;
    ct_step *history = first->history;
    first->history = second->history;
    second->history = history;
    Py_RETURN_NONE;
}

static PyObject *count_views(PyObject *Py_UNUSED(module), PyObject *x) {
    const ct_tensor *tensor;
    CT_PY_TRY(ct_py_expect_tensor(x, &tensor));
    return PyLong_FromLongLong(tensor->storage->references);
}

static PyObject *next_serial(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return PyLong_FromUnsignedLongLong(ct_value_new_stamp());
}

static PyObject *has_other_source(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *output, *given;
    unsigned long long serial;
    if (!PyArg_ParseTuple(args, "O!O!K", ct_py.tensor_type, &output, &PyTuple_Type, &given,
                          &serial))
        return NULL;
    const ct_tensor **inputs;
    bool found = false;
    int count = (int)PyTuple_Size(given);
    CT_PY_TRY(ct_py_expect_tuple(given, &inputs));
    ct_status status =
        ct_autograd_find_other_source(ct_py_unwrap(output), inputs, count, serial, &found);
    PyMem_Free((void *)inputs);
    return ct_py_return(status, found ? Py_True : Py_False);
}

static PyObject *find_sources(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *output;
    unsigned long long serial;
    if (!PyArg_ParseTuple(args, "O!K", ct_py.tensor_type, &output, &serial))
        return NULL;
    ct_tensor *sources;
    int count;
    ct_status status = ct_autograd_find_sources(ct_py_unwrap(output), serial, &sources, &count);
    PyObject *tuple = ct_py_return_code(status) == 0 ? ct_py_wrap_all(sources, count) : NULL;
    free(sources);
    return tuple;
}

static PyObject *grad_of_sources(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *output, *given;
    if (!PyArg_ParseTuple(args, "O!O!", ct_py.tensor_type, &output, &PyTuple_Type, &given))
        return NULL;
    const ct_tensor **sources;
    int count = (int)PyTuple_Size(given);
    CT_PY_TRY(ct_py_expect_tuple(given, &sources));
    ct_tensor *gradients = PyMem_New(ct_tensor, count);
    ct_status status =
        gradients ? ct_autograd_grad_of_sources(ct_py_unwrap(output), sources, count, gradients)
                  : CT_FAIL_HOST_MEMORY();
    PyObject *tuple = ct_py_return_code(status) == 0 ? ct_py_wrap_all(gradients, count) : NULL;
    PyMem_Free(gradients);
    PyMem_Free((void *)sources);
    return tuple;
}

static PyObject *serial_of(PyObject *Py_UNUSED(module), PyObject *x) {
    const ct_tensor *tensor;
    CT_PY_TRY(ct_py_expect_tensor(x, &tensor));
    const ct_step *step = tensor->storage->history;
    return PyLong_FromUnsignedLongLong(step ? step->serial : 0);
}

static int initialize(PyObject *Py_UNUSED(module)) { return (retired = PyList_New(0)) ? 0 : -1; }

static PyMethodDef internal[] = {
    {"attach_rule", attach_rule, METH_VARARGS,
     "attach_rule($module, rule, inputs, results, saves_results=False, /)\n--\n\n"
     "Copies of `results`, for which `rule(gradients, saved_results)` gives those of `inputs`."},
    {"freeze", freeze, METH_O,
     "freeze($module, x, /)\n--\n\n`x` with its history, out of the reach of later writes."},
    {"as_if_assigned", as_if_assigned, METH_VARARGS,
     "as_if_assigned($module, target, source, /)\n--\n\n"
     "`target` on a new storage, with the history that assigning `source` would give its own."},
    {"swap_histories", swap_histories, METH_VARARGS,
     "swap_histories($module, a, b, /)\n--\n\nExchange those of two storages of one size."},
    {"count_views", count_views, METH_O,
     "count_views($module, x, /)\n--\n\nHow many tensors share the storage of `x`, with `x`."},
    {"next_serial", next_serial, METH_NOARGS,
     "next_serial($module, /)\n--\n\nA number between the serials of past steps and future ones."},
    {"has_other_source", has_other_source, METH_VARARGS,
     "has_other_source($module, output, inputs, serial, /)\n--\n\n"
     "Whether `output` depends on a step older than `serial` other than through `inputs`."},
    {"find_sources", find_sources, METH_VARARGS,
     "find_sources($module, output, serial, /)\n--\n\n"
     "Stand-ins for the leaves, and the steps older than `serial`, that `output` reaches first."},
    {"grad_of_sources", grad_of_sources, METH_VARARGS,
     "grad_of_sources($module, output, sources, /)\n--\n\n"
     "The gradients of what `find_sources` gave, with none flowing on from one to another."},
    {"serial_of", serial_of, METH_O,
     "serial_of($module, x, /)\n--\n\nThat of the step that made the storage of `x`, or 0."},
    {0},
};

const ct_py_part ct_py_custom_gradient_part = {.internal = internal, .initialize = initialize};
