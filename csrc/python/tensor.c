/* The Tensor object: its life, and the attributes that describe it. */
#include "python/binding.h"

#include <math.h>
#include <structmember.h>

#include "tensor/storage.h"

/* Every live Tensor is in one ring, in order of age. A storage does not know its objects, so `base`
 * searches the ring, and making a view costs no more for it. */
typedef struct ring_entry {
    ct_py_tensor object;
    struct ring_entry *older, *newer;
} ring_entry;

static ring_entry ring = {.older = &ring, .newer = &ring};

/* A Tensor is too big for Python's small-object allocator, and most die young. */
static ct_py_tensor *free_list[64];
static size_t free_count;

static void enter_ring(ring_entry *entry) {
    entry->older = ring.older;
    entry->newer = &ring;
    ring.older->newer = entry;
    ring.older = entry;
}

static void leave_ring(const ring_entry *entry) {
    entry->older->newer = entry->newer;
    entry->newer->older = entry->older;
}

PyObject *ct_py_wrap(ct_status status, ct_tensor *tensor) {
    CT_PY_TRY(status);
    if (!tensor->storage)
        Py_RETURN_NONE;
    PyObject *device = ct_py_device_object(ct_tensor_device(tensor));
    ct_py_tensor *self = NULL;
    if (device)
        self = free_count ? free_list[--free_count] : PyObject_Malloc(sizeof(ring_entry));
    if (!self) {
        Py_XDECREF(device);
        ct_tensor_clear(tensor);
        return PyErr_NoMemory();
    }
    self->device = device;
    self->weak_references = NULL;
    self->is_scalar = false;
    memcpy(&self->tensor, tensor, offsetof(ct_tensor, layout));
    ct_layout_copy(&self->tensor.layout, &tensor->layout);
    enter_ring((ring_entry *)self);
    return PyObject_Init((PyObject *)self, ct_py.tensor_type);
}

PyObject *ct_py_wrap_result(ct_status status, ct_tensor *tensor) {
    PyObject *result = ct_py_wrap(status, tensor);
    if (result)
        ((ct_py_tensor *)result)->is_scalar = ct_py_unwrap(result)->layout.ndim == 0;
    return result;
}

PyObject *ct_py_wrap_all(ct_tensor *tensors, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; i < count; i++) {
        if (!tuple) {
            ct_tensor_clear(&tensors[i]);
            continue;
        }
        PyObject *item = ct_py_wrap(CT_OK, &tensors[i]);
        PyTuple_SetItem(tuple, i, item);
        if (!item)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static void deallocate(PyObject *object) {
    ct_py_tensor *self = (ct_py_tensor *)object;
    leave_ring((ring_entry *)self);
    if (self->weak_references)
        PyObject_ClearWeakRefs(object);
    ct_tensor_clear(&self->tensor);
    Py_DECREF(self->device);
    if (free_count < CT_COUNT(free_list))
        free_list[free_count++] = self;
    else
        PyObject_Free(self);
    Py_DECREF(ct_py.tensor_type);
    ct_py_free_retired_rules();
}

ct_status ct_py_expect_tensor(PyObject *object, const ct_tensor **out) {
    if (!ct_py_is_tensor(object))
        return CT_PY_FAIL_TYPE("expected a Tensor", object);
    *out = ct_py_unwrap(object);
    return CT_OK;
}

/* The objects are those of `array`, or if that is NULL the items of `tuple`. */
static ct_status expect_all(PyObject *const *array, PyObject *tuple, Py_ssize_t count,
                            const ct_tensor ***out) {
    const ct_tensor **tensors = count <= INT_MAX ? PyMem_New(const ct_tensor *, count) : NULL;
    ct_status status = tensors ? CT_OK : CT_FAIL_HOST_MEMORY();
    for (Py_ssize_t i = 0; status == CT_OK && i < count; i++)
        status = ct_py_expect_tensor(array ? array[i] : PyTuple_GetItem(tuple, i), &tensors[i]);
    if (status == CT_OK)
        *out = tensors;
    else
        PyMem_Free((void *)tensors);
    return status;
}

ct_status ct_py_expect_tensors(PyObject *const *objects, Py_ssize_t count, const ct_tensor ***out) {
    return expect_all(objects, NULL, count, out);
}

ct_status ct_py_expect_tuple(PyObject *tuple, const ct_tensor ***out) {
    return expect_all(NULL, tuple, PyTuple_Size(tuple), out);
}

PyObject *ct_py_tuple(PyObject *const *objects, Py_ssize_t count) {
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; tuple && i < count; i++)
        PyTuple_SetItem(tuple, i, Py_NewRef(objects[i]));
    return tuple;
}

PyObject *ct_py_integers(const int64_t *values, int count, int64_t scale) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        /* The stride of a unit axis can be anything, so the product may wrap. */
        PyObject *item = PyLong_FromLongLong((int64_t)((uint64_t)values[i] * (uint64_t)scale));
        PyTuple_SetItem(tuple, i, item);
        if (!item)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(closure)) {
    const ct_layout *layout = &ct_py_unwrap(self)->layout;
    return ct_py_integers(layout->shape, layout->ndim, 1);
}

static int set_shape(PyObject *self, PyObject *value, void *Py_UNUSED(closure)) {
    if (!value || ct_py_is_scalar(self)) {
        PyErr_SetString(PyExc_AttributeError,
                        value ? "a scalar's shape cannot be set" : "a shape cannot be deleted");
        return -1;
    }
    ct_tensor *tensor = ct_py_unwrap(self), view;
    ct_layout shape;
    if (ct_py_return_code(ct_py_to_integers(value, shape.shape, &shape.ndim)) < 0 ||
        ct_py_return_code(ct_tensor_reshape(tensor, &shape, CT_COPY_IF_NEEDED, &view)) < 0)
        return -1;
    bool is_view = view.storage == tensor->storage;
    if (is_view)
        ct_layout_copy(&tensor->layout, &view.layout);
    ct_tensor_clear(&view);
    if (!is_view)
        PyErr_Format(PyExc_AttributeError, "shape %R needs a copy of these strides: use reshape()",
                     value);
    return is_view ? 0 : -1;
}

static bool covers_storage(const ct_tensor *tensor) {
    return ct_layout_size(&tensor->layout) == ct_tensor_capacity(tensor) &&
           !ct_layout_may_repeat(&tensor->layout);
}

/* The oldest object that covers the whole storage counts as its owner. */
static PyObject *get_base(PyObject *self, void *Py_UNUSED(closure)) {
    const ct_tensor *tensor = ct_py_unwrap(self);
    if (ct_py_is_scalar(self) || (tensor->storage->references == 1 && covers_storage(tensor)))
        Py_RETURN_NONE;
    for (ring_entry *entry = ring.newer; entry != &ring; entry = entry->newer) {
        PyObject *other = (PyObject *)&entry->object;
        const ct_tensor *window = &entry->object.tensor;
        if (window->storage == tensor->storage && covers_storage(window))
            return Py_NewRef(other == self ? Py_None : other);
    }
    ct_layout all = {.offset = -tensor->layout.offset};
    ct_layout_append(&all, ct_tensor_capacity(tensor), 1);
    ct_tensor out;
    return ct_py_wrap(ct_tensor_restride(tensor, &all, &out), &out);
}

static PyObject *get_strides(PyObject *self, void *Py_UNUSED(closure)) {
    const ct_tensor *tensor = ct_py_unwrap(self);
    return ct_py_integers(tensor->layout.strides, tensor->layout.ndim,
                          ct_dtype_size(tensor->dtype));
}

static PyObject *get_ndim(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(ct_py_unwrap(self)->layout.ndim);
}

static PyObject *get_size(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(ct_layout_size(&ct_py_unwrap(self)->layout));
}

static PyObject *get_itemsize(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(ct_dtype_size(ct_py_unwrap(self)->dtype));
}

static PyObject *get_nbytes(PyObject *self, void *Py_UNUSED(closure)) {
    const ct_tensor *tensor = ct_py_unwrap(self);
    return PyLong_FromLongLong(ct_layout_size(&tensor->layout) * ct_dtype_size(tensor->dtype));
}

static PyObject *get_dtype(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_NewRef((PyObject *)ct_py.dtypes[ct_py_unwrap(self)->dtype]);
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_NewRef(((ct_py_tensor *)self)->device);
}

static PyObject *get_writable(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(ct_py_unwrap(self)->writable);
}

static int set_writable(PyObject *self, PyObject *value, void *Py_UNUSED(closure)) {
    ct_tensor *tensor = ct_py_unwrap(self);
    bool writable = value == Py_True;
    if (writable && ct_layout_may_repeat(&tensor->layout))
        return ct_py_return_code(
            CT_FAIL(CT_ERR_VALUE, "a view in which elements repeat cannot be made writable"));
    tensor->writable = writable;
    return 0;
}

static PyObject *get_is_scalar(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(ct_py_is_scalar(self));
}

static PyObject *get_offset(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(ct_py_unwrap(self)->layout.offset);
}

static PyObject *get_storage_id(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromVoidPtr(ct_py_unwrap(self)->storage);
}

static PyObject *get_label(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_BuildValue("z", ct_py_unwrap(self)->storage->label);
}

static int set_label(PyObject *self, PyObject *value, void *Py_UNUSED(closure)) {
    const char *label = NULL;
    if (value && !PyArg_Parse(value, "z;a label is a string or None", &label))
        return -1;
    return ct_py_return_code(ct_tensor_set_label(ct_py_unwrap(self), label));
}

static PyGetSetDef attributes[] = {
    {"shape", get_shape, set_shape, "The length of each axis. Set it to reshape in place.", NULL},
    {"base", get_base, NULL, "The tensor of which this is a view, or None.", NULL},
    {"strides", get_strides, NULL, "The bytes from one element to the next along each axis.", NULL},
    {"ndim", get_ndim, NULL, "The number of axes.", NULL},
    {"size", get_size, NULL, "The number of elements.", NULL},
    {"itemsize", get_itemsize, NULL, "The bytes in one element.", NULL},
    {"nbytes", get_nbytes, NULL, "The bytes in all the elements.", NULL},
    {"dtype", get_dtype, NULL, "The type of the elements, as a `numpy.dtype`.", NULL},
    {"device", get_device, NULL, "The device that holds the elements.", NULL},
    {"label", get_label, set_label, "A name for `explain` and notebooks; views share it.", NULL},
    {"_is_scalar", get_is_scalar, NULL, NULL, NULL},
    {"_offset", get_offset, NULL, NULL, NULL},
    {"_storage_id", get_storage_id, NULL, NULL, NULL},
    {"_writable", get_writable, set_writable, NULL, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(ct_py_tensor, weak_references), READONLY, NULL},
    {0},
};

/* A scalar hashes as the number that it equals. No NaN equals another, so any constant will do. */
static Py_hash_t hash(PyObject *self) {
    if (!ct_py_is_scalar(self))
        return PyObject_HashNotImplemented(self);
    PyObject *number = PyObject_CallMethod(self, "item", NULL);
    if (!number)
        return -1;
    bool is_nan = isnan(PyComplex_RealAsDouble(number)) || isnan(PyComplex_ImagAsDouble(number));
    Py_hash_t result = is_nan ? 0 : PyObject_Hash(number);
    Py_DECREF(number);
    return result;
}

/* Libraries tell arrays from labels by `collections.abc.Hashable`, which reads this attribute.
 * Writing to the type's dict leaves the slot in place for scalars. */
static int initialize(PyObject *Py_UNUSED(module)) {
    PyObject *dict = PyObject_GenericGetDict((PyObject *)ct_py.tensor_type, NULL);
    int code = dict ? PyDict_SetItemString(dict, "__hash__", Py_None) : -1;
    Py_XDECREF(dict);
    PyType_Modified(ct_py.tensor_type);
    return code;
}

static const PyType_Slot slots[] = {
    {Py_tp_doc, "Tensor(data, dtype=None, device=None, *, requires_grad=False)\n--\n\n"
                "An array on an OpenCL device, made from a copy of `data`.\n\n"
                "It behaves as a NumPy array does. Operations are recorded, and run fused into\n"
                "few kernels when a result is needed."},
    {Py_tp_new, ct_py_tensor_new},
    {Py_tp_dealloc, deallocate},
    {Py_tp_hash, hash},
    {Py_tp_members, members},
    {0},
};

const ct_py_part ct_py_tensor_part = {
    .attributes = attributes, .slots = slots, .initialize = initialize};
