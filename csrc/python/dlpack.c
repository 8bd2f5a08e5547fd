/* DLPack capsules, in both the versioned form and the older one. `_dlpack.py` has the policy.
 *
 * A capsule describes a host copy, or else the tensor's own `cl_mem`. Whoever takes one renames it,
 * and then owes its deleter one call. */
#include "python/binding.h"

#include "graph/value.h"
#include "tensor/write.h"

enum { DL_CPU = 1, DL_OPENCL = 4 };
enum { DL_COPIED = 2 };

typedef struct {
    void *data;
    int32_t device_type, device_id, ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_versioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

typedef struct dl_legacy {
    dl_tensor tensor;
    void *manager;
    void (*deleter)(struct dl_legacy *self);
} dl_legacy;

static const char VERSIONED[] = "dltensor_versioned", LEGACY[] = "dltensor";

static uint8_t code_of(ct_dtype dtype) {
    static const uint8_t codes[] = {[CT_KIND_SIGNED] = 0,
                                    [CT_KIND_UNSIGNED] = 1,
                                    [CT_KIND_REAL] = 2,
                                    [CT_KIND_COMPLEX] = 5,
                                    [CT_KIND_BOOL] = 6};
    return dtype == CT_BFLOAT16 ? 4 : codes[ct_dtypes[dtype].kind];
}

/* ---- Giving. */

typedef struct {
    dl_versioned versioned;
    dl_legacy legacy;
    ct_layout layout;
    PyObject *owner; /* an ndarray or a Tensor */
    ct_buffer *buffer;
} dl_export;

/* A consumer may call this from any thread, even after Python has ended. */
static void release_export(dl_export *exported) {
    if (!Py_IsInitialized())
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    ct_buffer_release(exported->buffer);
    Py_XDECREF(exported->owner);
    PyMem_Free(exported);
    PyGILState_Release(state);
}

static void delete_versioned(dl_versioned *self) { release_export(self->manager); }
static void delete_legacy(dl_legacy *self) { release_export(self->manager); }

static void destroy_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, VERSIONED))
        delete_versioned(PyCapsule_GetPointer(capsule, VERSIONED));
    else if (PyCapsule_IsValid(capsule, LEGACY))
        delete_legacy(PyCapsule_GetPointer(capsule, LEGACY));
}

static ct_status fill_export(PyObject *object, bool on_host, dl_export *exported) {
    const ct_tensor *tensor = ct_py_unwrap(object);
    int itemsize = ct_dtype_size(tensor->dtype);
    ct_layout_copy(&exported->layout, &tensor->layout);
    dl_tensor *view = &exported->versioned.tensor;
    *view = (dl_tensor){.ndim = tensor->layout.ndim,
                        .code = code_of(tensor->dtype),
                        .bits = 8 * itemsize,
                        .lanes = 1,
                        .shape = exported->layout.shape,
                        .strides = exported->layout.strides};
    if (on_host) {
        exported->owner = ct_py_download(tensor);
        if (!exported->owner)
            return CT_ERR_PYTHON;
        ct_layout_pack(&exported->layout);
        view->device_type = DL_CPU;
        view->data = PyArray_DATA((PyArrayObject *)exported->owner);
        return CT_OK;
    }
    CT_TRY(ct_tensor_share(tensor, &view->data));
    exported->buffer = ct_buffer_retain(tensor->storage->value->buffer);
    exported->owner = Py_NewRef(object);
    view->device_type = DL_OPENCL;
    view->device_id = ct_tensor_device(tensor)->info.index;

    view->byte_offset = tensor->layout.offset * itemsize;
    /* DLPack has no way to name an OpenCL queue, so the consumer could not order its work. */
    return ct_device_wait(ct_tensor_device(tensor));
}

static PyObject *to_capsule(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *object;
    int on_host, copied, versioned;
    if (!PyArg_ParseTuple(args, "O!ppp", ct_py.tensor_type, &object, &on_host, &copied, &versioned))
        return NULL;
    dl_export *exported = PyMem_Calloc(1, sizeof *exported);
    if (!exported)
        return PyErr_NoMemory();
    PyObject *capsule = NULL;
    if (ct_py_return_code(fill_export(object, on_host, exported)) == 0) {
        uint64_t flags = copied ? DL_COPIED : 0;
        exported->versioned =
            (dl_versioned){1, 0, exported, delete_versioned, flags, exported->versioned.tensor};
        exported->legacy = (dl_legacy){exported->versioned.tensor, exported, delete_legacy};
        capsule = versioned ? PyCapsule_New(&exported->versioned, VERSIONED, destroy_capsule)
                            : PyCapsule_New(&exported->legacy, LEGACY, destroy_capsule);
    }
    if (!capsule)
        release_export(exported);
    return capsule;
}

/* ---- Taking. */

static ct_status read_description(const dl_tensor *view, ct_dtype *dtype, ct_layout *layout) {
    for (*dtype = 0; *dtype < CT_DTYPE_COUNT; ++*dtype)
        if (view->code == code_of(*dtype) && view->bits == 8 * ct_dtype_size(*dtype))
            break;
    if (*dtype == CT_DTYPE_COUNT || view->lanes != 1)
        return CT_FAIL(CT_ERR_BUFFER, "no dtype is DLPack's type %d of %d bits and %d lanes",
                       view->code, view->bits, view->lanes);
    if (view->ndim < 0 || view->ndim > CT_MAX_AXES)
        return CT_FAIL(CT_ERR_VALUE, "a tensor has at most %d axes, not %d", CT_MAX_AXES,
                       view->ndim);
    *layout = (ct_layout){0};
    for (int i = 0; i < view->ndim; i++)
        ct_layout_append(layout, view->shape[i], view->strides ? view->strides[i] : 0);
    CT_TRY(ct_shape_check(layout, ct_dtype_size(*dtype)));
    if (!view->strides)
        ct_layout_pack(layout);
    return CT_OK;
}

static ct_status copy_from_host(const dl_tensor *view, ct_device *device, ct_tensor *out) {
    if (view->device_type != DL_CPU)
        return CT_FAIL(CT_ERR_BUFFER, "cannot read memory of DLPack's device type %d",
                       view->device_type);
    ct_dtype dtype;
    ct_layout layout;
    CT_TRY(read_description(view, &dtype, &layout));
    npy_intp strides[CT_MAX_AXES];
    for (int i = 0; i < layout.ndim; i++)
        strides[i] = layout.strides[i] * ct_dtype_size(dtype);
    PyObject *array = PyArray_NewFromDescr(
        &PyArray_Type, ct_py_descriptor(dtype), layout.ndim, (npy_intp *)layout.shape, strides,
        view->data ? (char *)view->data + view->byte_offset : NULL, 0, NULL);
    ct_status status =
        array ? ct_py_upload((PyArrayObject *)array, dtype, device, out) : CT_ERR_PYTHON;
    Py_XDECREF(array);
    return status;
}

static ct_status take(const dl_tensor *view, const dl_export *ours, PyObject *spec,
                      ct_tensor *out) {
    if (ours && ct_py_is_tensor(ours->owner)) {
        ct_tensor_alias(ct_py_unwrap(ours->owner), out);
        return CT_OK;
    }
    ct_device *device;
    CT_TRY(ct_py_to_device(spec, &device));
    return copy_from_host(view, device, out);
}

/* A capsule that fails here keeps its name, so its own destructor still frees it. */
static PyObject *from_capsule(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule, *device;
    ct_tensor out;
    if (!PyArg_ParseTuple(args, "OO", &capsule, &device))
        return NULL;
    if (PyCapsule_IsValid(capsule, VERSIONED)) {
        dl_versioned *given = PyCapsule_GetPointer(capsule, VERSIONED);
        if (given->major != 1)
            return PyErr_Format(PyExc_BufferError, "DLPack %u is not supported", given->major);
        CT_PY_TRY(take(&given->tensor, given->deleter == delete_versioned ? given->manager : NULL,
                       device, &out));
        PyCapsule_SetName(capsule, "used_dltensor_versioned");
        if (given->deleter)
            given->deleter(given);
    } else if (PyCapsule_IsValid(capsule, LEGACY)) {
        dl_legacy *given = PyCapsule_GetPointer(capsule, LEGACY);
        CT_PY_TRY(take(&given->tensor, given->deleter == delete_legacy ? given->manager : NULL,
                       device, &out));
        PyCapsule_SetName(capsule, "used_dltensor");
        if (given->deleter)
            given->deleter(given);
    } else {
        return PyErr_Format(PyExc_BufferError, "%R is not an unused DLPack capsule", capsule);
    }
    return ct_py_wrap(CT_OK, &out);
}

static PyMethodDef internal[] = {
    {"to_capsule", to_capsule, METH_VARARGS,
     "to_capsule($module, x, on_host, copied, versioned, /)\n--\n\nA DLPack capsule of `x`."},
    {"from_capsule", from_capsule, METH_VARARGS,
     "from_capsule($module, capsule, device, /)\n--\n\n"
     "A view of the tensor that a capsule holds, or a copy of its host memory on `device`."},
    {0},
};

const ct_py_part ct_py_dlpack_part = {.internal = internal};
