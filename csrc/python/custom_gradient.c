/* Gradient rules that are Python functions. `custom_gradient` has the policy. */
#include "python/binding.h"

#include "autograd/autograd.h"
#include "tensor/rule.h"
#include "tensor/storage.h"

/* Freeing a function can run any code, which the core cannot allow wherever it frees a step. So the
 * functions wait here. That also keeps a long chain of them from recursing. */
static PyObject *retired;

void ct_py_free_retired_rules(void) {
    static bool freeing;
    if (freeing || !PyList_GET_SIZE(retired))
        return;
    freeing = true;
    for (Py_ssize_t count; (count = PyList_GET_SIZE(retired));) {
        PyObject *last = PyList_GET_ITEM(retired, count - 1);
        Py_SET_SIZE(retired, count - 1);
        Py_DECREF(last);
    }
    freeing = false;
}

static void retain(void *attributes) { Py_INCREF(*(PyObject **)attributes); }

static void release(void *attributes) {
    PyObject *function = *(PyObject **)attributes;
    if (PyList_Append(retired, function) == 0)
        Py_DECREF(function);
    else
        PyErr_Clear();
}

/* The gradient of each result in that result's dtype, and None for those that are not floats. */
static PyObject *result_gradients(const ct_backward *backward) {
    const ct_step *step = backward->step;
    PyObject *tuple = PyTuple_New(step->result_count);
    for (int i = 0; tuple && i < step->result_count; i++) {
        ct_tensor g = {0};
        ct_dtype dtype = step->results[i].dtype;
        ct_status status = ct_dtype_is(dtype, CT_KINDS_INEXACT)
                               ? ct_tensor_cast(&backward->g[i], dtype, CT_ORDER_KEEP, &g)
                               : CT_OK;
        PyObject *item = ct_py_wrap(status, &g);
        PyTuple_SET_ITEM(tuple, i, item);
        if (!item)
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* The function returns a tuple with a checked Tensor, or None, for each input. */
static ct_status apply(ct_backward *backward) {
    const ct_step *step = backward->step;
    PyObject *arguments = result_gradients(backward);
    PyObject *given =
        arguments ? PyObject_CallObject(*(PyObject **)step->attributes, arguments) : NULL;
    Py_XDECREF(arguments);
    if (!given)
        return CT_ERR_PYTHON;
    bool fits = PyTuple_Check(given) && PyTuple_GET_SIZE(given) == step->count;
    for (int i = 0; fits && i < step->count; i++)
        if (ct_py_is_tensor(PyTuple_GET_ITEM(given, i)))
            ct_tensor_alias(ct_py_unwrap(PyTuple_GET_ITEM(given, i)),
                            &backward->gradients[i].values);
    Py_DECREF(given);
    return fits ? CT_OK : CT_FAIL(CT_ERR_TYPE, "a rule must give %d gradients", step->count);
}

static const ct_gradient_rule python_rule = {.apply = apply, .retain = retain, .release = release};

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

static PyObject *record(PyObject *function, const ct_input *inputs, int count, PyObject *results) {
    int result_count = (int)PyTuple_GET_SIZE(results);
    ct_tensor *copies = PyMem_Calloc(result_count, sizeof *copies);
    ct_status status = copies ? CT_OK : CT_FAIL_HOST_MEMORY();
    for (int i = 0; i < result_count && status == CT_OK; i++) {
        const ct_tensor *result;
        status = ct_py_expect_tensor(PyTuple_GET_ITEM(results, i), &result);
        if (status == CT_OK)
            status = fresh_copy(result, &copies[i]);
    }
    ct_step_spec spec = {&python_rule, "custom_gradient", inputs,
                         count,        &function,         sizeof(PyObject *)};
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
    if (!PyArg_ParseTuple(args, "OO!O!", &function, &PyTuple_Type, &inputs, &PyTuple_Type,
                          &results))
        return NULL;
    int count = (int)PyTuple_GET_SIZE(inputs);
    ct_input *links = PyMem_Calloc(count, sizeof *links);
    ct_status status = links ? CT_OK : CT_FAIL_HOST_MEMORY();
    for (int i = 0; i < count && status == CT_OK; i++)
        status = ct_py_expect_tensor(PyTuple_GET_ITEM(inputs, i), &links[i].tensor);
    PyObject *tuple =
        ct_py_return_code(status) == 0 ? record(function, links, count, results) : NULL;
    PyMem_Free(links);
    return tuple;
}

static PyObject *freeze(PyObject *Py_UNUSED(module), PyObject *x) {
    const ct_tensor *tensor;
    ct_tensor out;
    CT_PY_TRY(ct_py_expect_tensor(x, &tensor));
    ct_tensor_alias(tensor, &out);
    return (ct_py_is_scalar(x) ? ct_py_wrap_result : ct_py_wrap)(ct_tensor_separate(&out), &out);
}

static PyObject *swap_histories(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *a, *b;
    if (!PyArg_ParseTuple(args, "O!O!", ct_py.tensor_type, &a, ct_py.tensor_type, &b))
        return NULL;
    const ct_tensor *first = ct_py_unwrap(a), *second = ct_py_unwrap(b);
    if (ct_tensor_is_whole(first) && ct_tensor_is_whole(second) && !first->detached) {
        ct_step *history = first->storage->history;
        first->storage->history = second->storage->history;
        second->storage->history = history;
    }
    Py_RETURN_NONE;
}

static PyObject *has_other_leaf(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *output, *given;
    if (!PyArg_ParseTuple(args, "O!O!", ct_py.tensor_type, &output, &PyTuple_Type, &given))
        return NULL;
    const ct_tensor **inputs;
    bool found = false;
    int count = (int)PyTuple_GET_SIZE(given);
    CT_PY_TRY(ct_py_expect_tensors(PySequence_Fast_ITEMS(given), count, &inputs));
    ct_status status = ct_autograd_find_other_leaf(ct_py_unwrap(output), inputs, count, &found);
    PyMem_Free((void *)inputs);
    return ct_py_return(status, found ? Py_True : Py_False);
}

static int initialize(PyObject *Py_UNUSED(module)) { return (retired = PyList_New(0)) ? 0 : -1; }

static PyMethodDef internal[] = {
    {"attach_rule", attach_rule, METH_VARARGS,
     "attach_rule($module, rule, inputs, results, /)\n--\n\n"
     "Copies of `results`, from whose gradients `rule` makes those of `inputs`."},
    {"freeze", freeze, METH_O,
     "freeze($module, x, /)\n--\n\n`x` with its history, out of the reach of later writes."},
    {"swap_histories", swap_histories, METH_VARARGS,
     "swap_histories($module, a, b, /)\n--\n\nExchange them, if each shows a whole storage."},
    {"has_other_leaf", has_other_leaf, METH_VARARGS,
     "has_other_leaf($module, output, inputs, /)\n--\n\n"
     "Whether `output` depends on a leaf other than through `inputs`."},
    {0},
};

const ct_py_part ct_py_custom_gradient_part = {.internal = internal, .initialize = initialize};
