/* Gradients: the attributes and calls that reach the tape. */
#include "python/binding.h"

#include "autograd/autograd.h"

/* What is differentiated, and with respect to what. Starts zeroed. */
typedef struct {
    const ct_tensor *output;
    ct_tensor seed;    /* empty if none was given */
    PyObject *objects; /* a tuple that keeps the inputs alive; NULL for "every leaf" */
    const ct_tensor **inputs;
    int count;
} request;

static void request_clear(request *asked) {
    ct_tensor_clear(&asked->seed);
    PyMem_Free((void *)asked->inputs);
    Py_XDECREF(asked->objects);
}

static const ct_tensor *seed_of(const request *asked) {
    return asked->seed.storage ? &asked->seed : NULL;
}

/* The caller clears `out` whatever happens. */
static ct_status to_request(PyObject *output, PyObject *seed, PyObject *inputs, request *out) {
    CT_TRY(ct_py_expect_tensor(output, &out->output));
    if (seed)
        CT_TRY(
            ct_py_to_tensor(seed, out->output->dtype, ct_tensor_device(out->output), &out->seed));
    if (!inputs)
        return CT_OK;
    out->objects = ct_py_is_tensor(inputs) ? PyTuple_Pack(1, inputs) : PySequence_Tuple(inputs);
    if (!out->objects)
        return CT_ERR_PYTHON;
    Py_ssize_t count = PyTuple_Size(out->objects);
    CT_TRY(ct_py_expect_tuple(out->objects, &out->inputs));
    out->count = (int)count;
    return CT_OK;
}

/* Go back to the setting that a backward pass replaced, and keep the pass's own failure. */
static ct_status resume_recording(ct_status status, bool was_recording) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    ct_status resumed = ct_py_set_recording(was_recording);
    if (status == CT_OK)
        return resumed;
    PyErr_Restore(type, value, traceback);
    return status;
}

static PyObject *backward(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                          PyObject *kwnames) {
    static ct_py_signature signature = {
        "backward", 1, .parameters = {"self", "/", "gradient", "inputs", "*", "retain_graph"}};
    PyObject *seed, *inputs, *retain_graph;
    bool retains = true;
    CT_PY_TRY(
        ct_py_parse(&signature, self, args, nargs, kwnames, &self, &seed, &inputs, &retain_graph));
    CT_PY_TRY(ct_py_to_flag(retain_graph, &retains));
    request asked = {0};
    bool was_recording = ct_py_is_recording();
    ct_status status = to_request(self, seed, inputs, &asked);
    if (status == CT_OK)
        status = ct_py_set_recording(false);
    if (status == CT_OK)
        status =
            ct_autograd_backward(asked.output, seed_of(&asked), asked.inputs, asked.count, retains);
    status = resume_recording(status, was_recording);
    if (status == CT_OK)
        ct_py_free_retired_rules();
    request_clear(&asked);
    return ct_py_return(status, Py_None);
}

static PyObject *grad(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    static ct_py_signature signature = {
        "grad", 2, .parameters = {"output", "inputs", "create_graph", "*", "gradient"}};
    PyObject *output, *inputs, *create_graph, *seed;
    bool recorded = false;
    CT_PY_TRY(ct_py_parse(&signature, self, args, nargs, kwnames, &output, &inputs, &create_graph,
                          &seed));
    CT_PY_TRY(ct_py_to_flag(create_graph, &recorded));
    request asked = {0};
    ct_tensor *gradients = NULL;
    bool was_recording = ct_py_is_recording();
    ct_status status = to_request(output, seed, inputs, &asked);
    if (status == CT_OK)
        status = ct_py_set_recording(recorded);
    if (status == CT_OK) {
        gradients = PyMem_New(ct_tensor, asked.count);
        status = gradients ? ct_autograd_grad(asked.output, seed_of(&asked), asked.inputs,
                                              asked.count, gradients)
                           : CT_FAIL_HOST_MEMORY();
    }
    PyObject *result =
        ct_py_return_code(status) == 0 ? ct_py_wrap_all(gradients, asked.count) : NULL;
    PyMem_Free(gradients);
    request_clear(&asked);
    if (resume_recording(result ? CT_OK : CT_ERR_PYTHON, was_recording) != CT_OK)
        Py_CLEAR(result);
    return result;
}

static PyObject *zero_grad(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    return ct_py_return(ct_autograd_set(ct_py_unwrap(self), NULL), Py_None);
}

static PyObject *detach(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    ct_tensor out;
    ct_tensor_alias(ct_py_unwrap(self), &out);
    ct_tensor_detach(&out);
    return (ct_py_is_scalar(self) ? ct_py_wrap_result : ct_py_wrap)(CT_OK, &out);
}

static PyObject *get_requires_grad(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(ct_autograd_is_required(ct_py_unwrap(self)));
}

static PyObject *get_is_leaf(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(ct_autograd_is_leaf(ct_py_unwrap(self)));
}

static int set_requires_grad(PyObject *self, PyObject *value, void *Py_UNUSED(closure)) {
    bool required = false;
    ct_status status = ct_py_to_flag(value, &required);
    if (status == CT_OK)
        status = ct_autograd_require(ct_py_unwrap(self), required);
    /* A parameter is updated in place, whatever made it. */
    ((ct_py_tensor *)self)->is_scalar &= !required || status != CT_OK;
    return ct_py_return_code(status);
}

static PyObject *get_grad(PyObject *self, void *Py_UNUSED(closure)) {
    ct_tensor out;
    return ct_py_wrap(ct_autograd_get(ct_py_unwrap(self), &out), &out);
}

static int set_grad(PyObject *self, PyObject *value, void *Py_UNUSED(closure)) {
    const ct_tensor *gradient = NULL;
    ct_status status = value && value != Py_None ? ct_py_expect_tensor(value, &gradient) : CT_OK;
    if (status == CT_OK)
        status = ct_autograd_set(ct_py_unwrap(self), gradient);
    return ct_py_return_code(status);
}

static PyMethodDef functions[] = {
    CT_PY_FUNCTION("grad", grad,
                   "grad($module, /, output, inputs, create_graph=False, *, gradient=None)\n--\n\n"
                   "A tuple of the gradients of `output` with respect to `inputs`.\n\n"
                   "No `.grad` changes. With `create_graph` the results can be differentiated in\n"
                   "turn. `gradient` weighs the elements of an output that has several."),
    {0},
};

static PyMethodDef methods[] = {
    CT_PY_FUNCTION(
        "backward", backward,
        "backward($self, /, gradient=None, inputs=None, *, retain_graph=True)\n--\n\n"
        "Add this tensor's gradient to the `.grad` of `inputs`, or else of every leaf.\n\n"
        "`gradient` weighs the elements of a tensor that has several. Without `retain_graph`,\n"
        "the values that the graph keeps are freed as the pass goes, and it cannot run again."),
    {"zero_grad", zero_grad, METH_NOARGS, "zero_grad($self, /)\n--\n\nSet `.grad` to None."},
    {"detach", detach, METH_NOARGS,
     "detach($self, /)\n--\n\nA view through which no gradient flows."},
    {0},
};

static PyGetSetDef attributes[] = {
    {"requires_grad", get_requires_grad, set_requires_grad,
     "Whether gradients flow to or through this tensor. Set it to make a leaf.", NULL},
    {"grad", get_grad, set_grad, "The gradient that `backward` has accumulated, or None.", NULL},
    {"_is_leaf", get_is_leaf, NULL, NULL, NULL},
    {0},
};

const ct_py_part ct_py_autograd_part = {
    .functions = functions, .methods = methods, .attributes = attributes};
