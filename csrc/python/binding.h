/* What the files of the binding share.
 *
 * The GIL is the core's one lock. Helpers return a `ct_status` whether the core or Python failed,
 * so one `CT_TRY` serves both, and an exception is raised only where control returns to Python.
 *
 * Only the stable ABI is used, so one build serves Python 3.11 and every later release. Python
 * without the GIL has no such ABI. */
#pragma once

#include <pyconfig.h>
#ifndef Py_GIL_DISABLED
#define Py_LIMITED_API 0x030B0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>

/* In the headers of 3.12 and 3.13, these return no new reference, whichever ABI is asked for. */
#undef Py_RETURN_NONE
#undef Py_RETURN_NOTIMPLEMENTED
#define Py_RETURN_NONE return Py_NewRef(Py_None)
#define Py_RETURN_NOTIMPLEMENTED return Py_NewRef(Py_NotImplemented)

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL ct_py_numpy_api
#ifndef CT_PY_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <stdlib.h>
#include <string.h>

#include "tensor/elementwise.h"
#include "tensor/view.h"

/* ---- module.c */

/* One per process, like the core's devices and its lock; hence not kept in the module object. */
typedef struct {
    PyTypeObject *tensor_type, *device_type;
    PyArray_Descr *dtypes[CT_DTYPE_COUNT];
    PyObject *axis_error, *device_error, *no_device_error, *out_of_memory_error;
    uint64_t unlocks; /* how often the core has let go of the GIL */
} ct_py_state;

extern ct_py_state ct_py;

/* What one file adds to the module. Any member may be NULL. */
typedef struct {
    PyMethodDef *functions; /* public */
    PyMethodDef *internal;  /* for the package's own modules */
    PyMethodDef *methods;   /* of Tensor, as are the next two */
    PyGetSetDef *attributes;
    const PyType_Slot *slots;
    int (*initialize)(PyObject *module);
} ct_py_part;

extern const ct_py_part ct_py_asarray_part, ct_py_autograd_part, ct_py_device_part,
    ct_py_dlpack_part, ct_py_dtype_part, ct_py_error_part, ct_py_execution_part, ct_py_export_part,
    ct_py_foreign_part, ct_py_index_part, ct_py_operator_part, ct_py_internal_part,
    ct_py_reduce_part, ct_py_settings_part, ct_py_primitive_part, ct_py_custom_gradient_part,
    ct_py_shape_part, ct_py_tensor_part, ct_py_ufunc_part;

/* Add `object` to the module and to its `__all__`. Fails, with -1, if `object` is NULL. */
int ct_py_publish(PyObject *module, const char *name, PyObject *object);

/* A table row for a function that takes (self, args, nargs, kwnames). */
#define CT_PY_FUNCTION(name, function, doc) \
    { name, (PyCFunction)(void (*)(void))(function), METH_FASTCALL | METH_KEYWORDS, doc }

/* Steals `value`, and releases what `*variable` held. Either may be NULL. */
static inline void ct_py_replace(PyObject **variable, PyObject *value) {
    PyObject *old = *variable;
    *variable = value;
    Py_XDECREF(old);
}

/* Borrow the first `count` items of a tuple. */
static inline void ct_py_unpack(PyObject *tuple, Py_ssize_t count, PyObject **items) {
    for (Py_ssize_t i = 0; i < count; i++)
        items[i] = PyTuple_GetItem(tuple, i);
}

/* ---- error.c */

/* Set a Python exception, and yield the status that says so. */
#define CT_PY_FAIL(type, ...) (PyErr_Format(type, __VA_ARGS__), CT_ERR_PYTHON)

/* The same for a TypeError that says "<expected>, not <the type of object>". */
#define CT_PY_FAIL_TYPE(expected, object) (ct_py_raise_type(expected, object), CT_ERR_PYTHON)
void ct_py_raise_type(const char *expected, PyObject *object) __attribute__((cold));

/* Set the exception that the failure `status` stands for. */
void ct_py_raise(ct_status status) __attribute__((cold));

/* Raise, and return NULL from the calling function, if `call` fails. */
#define CT_PY_TRY(call)          \
    do {                         \
        ct_status try_ = (call); \
        if (try_ != CT_OK) {     \
            ct_py_raise(try_);   \
            return NULL;         \
        }                        \
    } while (0)

/* A new reference to `object` on success. */
static inline PyObject *ct_py_return(ct_status status, PyObject *object) {
    CT_PY_TRY(status);
    return Py_NewRef(object);
}

/* 0 on success, or else -1: what a setter returns. */
static inline int ct_py_return_code(ct_status status) {
    if (status != CT_OK)
        ct_py_raise(status);
    return status == CT_OK ? 0 : -1;
}

/* ---- tensor.c */

typedef struct {
    PyObject ob_base;
    PyObject *device; /* held, so that a handle is one object for as long as it has tensors */
    PyObject *weak_references;
    bool is_scalar; /* NumPy would have given a scalar, so `+=` makes a new object */
    ct_tensor tensor;
} ct_py_tensor;

static inline bool ct_py_is_tensor(PyObject *object) {
    return Py_IS_TYPE(object, ct_py.tensor_type);
}

/* Borrow the tensor of an object that is known to be a Tensor. */
static inline ct_tensor *ct_py_unwrap(PyObject *object) {
    return &((ct_py_tensor *)object)->tensor;
}

/* The same for any object: a TypeError unless it is a Tensor. */
ct_status ct_py_expect_tensor(PyObject *object, const ct_tensor **out);

/* Borrow the tensors of `count` Tensors, in an array that the caller gives to `PyMem_Free`. */
ct_status ct_py_expect_tensors(PyObject *const *objects, Py_ssize_t count, const ct_tensor ***out);

/* The same for the items of a tuple. */
ct_status ct_py_expect_tuple(PyObject *tuple, const ct_tensor ***out);

/* On success, a Tensor that takes over `tensor`, or None if that is empty. */
PyObject *ct_py_wrap(ct_status status, ct_tensor *tensor);

/* The same for a computed result, which stands for a scalar if it has no axes. */
PyObject *ct_py_wrap_result(ct_status status, ct_tensor *tensor);

static inline bool ct_py_is_scalar(PyObject *object) {
    return ct_py_is_tensor(object) && ((ct_py_tensor *)object)->is_scalar;
}

/* `ct_py_wrap` for a view of `base`. That of a scalar is a copy, so no write to it gets through. */
static inline PyObject *ct_py_wrap_view(PyObject *base, ct_status status, ct_tensor *view) {
    return ct_py_wrap(status == CT_OK && ct_py_is_scalar(base) ? ct_tensor_separate(view) : status,
                      view);
}

/* A tuple that takes over `count` tensors in the same way, even if it fails. */
PyObject *ct_py_wrap_all(ct_tensor *tensors, int count);

/* A tuple of new references to `count` objects. */
PyObject *ct_py_tuple(PyObject *const *objects, Py_ssize_t count);

/* A tuple of `count` integers, each multiplied by `scale`. */
PyObject *ct_py_integers(const int64_t *values, int count, int64_t scale);

/* ---- arguments.c. An argument of NULL is an absent one, and gives the default. */

enum { CT_PY_MAX_PARAMETERS = 12 };

typedef struct {
    const char *name;
    int required;
    int count, positional_only, positional; /* filled in at the first call, as are the keywords */
    PyObject *keywords[CT_PY_MAX_PARAMETERS];
    const char *parameters[CT_PY_MAX_PARAMETERS]; /* with "/" and "*", as Python has them */
} ct_py_signature;

/* Borrow each parameter's argument through one `PyObject **`; an optional None counts as absent.
 * A `self` that is a Tensor is the first argument, so one function is also the method. */
ct_status ct_py_parse(ct_py_signature *signature, PyObject *self, PyObject *const *args,
                      Py_ssize_t nargs, PyObject *kwnames, ...);

/* Leaves `*flag` alone if `object` is absent. */
ct_status ct_py_to_flag(PyObject *object, bool *flag);
ct_status ct_py_to_integer(PyObject *object, int64_t *out);

/* An integer, or a sequence of at most CT_MAX_AXES of them. */
ct_status ct_py_to_integers(PyObject *object, int64_t *values, int *count);

/* Unchecked, but for the number of strides. */
ct_status ct_py_to_layout(PyObject *shape, PyObject *strides, PyObject *offset, ct_layout *out);

/* The position of the string `object` in the NULL-terminated `choices`; 0 if absent. */
ct_status ct_py_to_choice(PyObject *object, const char *what, const char *const *choices, int *out);

/* Whether `object` names a dtype that NumPy has and no tensor does, if only by its byte order. */
bool ct_py_is_host_dtype(PyObject *object);

/* An absent argument as None, to hand on to Python. */
static inline PyObject *ct_py_or_none(PyObject *object) { return object ? object : Py_None; }

/* Leaves `*order` alone if `object` is absent. Either case will do; "K" only if `may_keep`. */
ct_status ct_py_to_order(PyObject *object, bool may_keep, ct_order *order);

/* Whether `object` is NumPy's order "A", which stands for `ct_py_order_of` the operand. */
bool ct_py_is_any_order(PyObject *object);

/* Column-major for a tensor or ndarray that lies so and is not row-major too; else row-major. */
ct_order ct_py_order_of(PyObject *object);

/* True, False or None. */
ct_status ct_py_to_copy_mode(PyObject *object, ct_copy_mode *out);

/* ---- dtype.c */

/* CT_DTYPE_AUTO if absent. Python's `float` and `complex` mean the defaults of `device`. */
ct_status ct_py_to_dtype(PyObject *object, const ct_device *device, ct_dtype *out);

/* A new reference, as NumPy's constructors steal one. */
static inline PyArray_Descr *ct_py_descriptor(ct_dtype dtype) {
    return (PyArray_Descr *)Py_NewRef((PyObject *)ct_py.dtypes[dtype]);
}

/* In either byte order. */
ct_status ct_py_dtype_of(PyArray_Descr *descriptor, ct_dtype *out);

/* Python's own four, which are weak; their subclasses are not. */
static inline bool ct_py_is_number(PyObject *object) {
    return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object) ||
           PyComplex_CheckExact(object);
}

/* `complex(number)` */
PyObject *ct_py_complex(PyObject *number);

/* The value of a Python or NumPy scalar of this `kind`. */
ct_status ct_py_to_number(PyObject *object, ct_kind kind, ct_number *out);

/* ---- device.c */

/* A new reference to the one object that stands for `device`. */
PyObject *ct_py_device_object(ct_device *device);

/* Borrow the device that a Device or a spec names; the current one if absent. */
ct_status ct_py_to_device(PyObject *object, ct_device **out);

/* ---- settings.c */

/* A `contextvars.ContextVar`, and its method `get`. */
typedef struct {
    PyObject *object, *get;
} ct_py_variable;

/* 0, or -1 on failure. */
int ct_py_variable_create(const char *name, PyObject *initial, ct_py_variable *out);

/* Borrow the value, which its context keeps alive. NULL on failure. */
PyObject *ct_py_variable_get(const ct_py_variable *variable);
ct_status ct_py_variable_set(const ct_py_variable *variable, PyObject *value);

bool ct_py_is_recording(void);
bool ct_py_allows_tf32(void);
ct_status ct_py_set_recording(bool enabled);

/* ---- operand.c */

/* Arguments as the core's inputs, with host arrays uploaded. */
typedef struct {
    ct_device *device; /* the first tensor's, or else the current one */
    int upload_count;
    ct_input inputs[CT_MAX_OPERANDS];
    ct_tensor uploads[CT_MAX_OPERANDS];
} ct_py_operands;

/* Whether an operator takes `object`, or leaves the operation to it. */
bool ct_py_is_operand(PyObject *object);

/* `device` may be NULL. The caller clears `out` on success. */
ct_status ct_py_to_operands(PyObject *const *objects, int count, ct_device *device,
                            ct_py_operands *out);

/* One operand that is to be written to `dtype` elements. Host data is converted by NumPy, so it
 * gets NumPy's errors and may be of a dtype that the device lacks. */
ct_status ct_py_to_source(PyObject *object, ct_dtype dtype, ct_device *device, ct_py_operands *out);

static inline void ct_py_operands_clear(ct_py_operands *operands) {
    for (int i = 0; i < operands->upload_count; i++)
        ct_tensor_clear(&operands->uploads[i]);
}

/* A tensor full of an input that is a number, as `dtype` or else as its own. */
ct_status ct_py_fill(const ct_input *number, ct_dtype dtype, const ct_layout *layout,
                     ct_device *device, ct_tensor *out);

/* An alias of a Tensor, or else host data as `dtype` on `device`, which may be NULL. */
ct_status ct_py_to_tensor(PyObject *object, ct_dtype dtype, ct_device *device, ct_tensor *out);

/* Borrow the Tensor that `out=` names, alone or in a tuple; NULL if there is none. */
ct_status ct_py_to_target(PyObject *object, PyObject **out);

/* As `ct_py_wrap_result` if `target` is NULL. Else write `result` to that Tensor and return it. */
PyObject *ct_py_deliver(ct_status status, const char *name, ct_tensor *result, PyObject *target);

/* ---- nested.c */

/* Refuse a NumPy masked array that has masked elements. Any other object passes. */
ct_status ct_py_check_unmasked(PyObject *object);

/* Refuse at once host data that is masked, or a nest of sequences that is ragged, endless or too
 * big for `device`. On success, `*tensor` is a new reference to the first Tensor in it, or NULL. */
ct_status ct_py_survey(PyObject *object, const ct_device *device, PyObject **tensor);

/* ---- asarray.c */

/* Refuse what one buffer cannot hold, before the host spends time or memory on it. */
ct_status ct_py_check_size(const ct_layout *shape, int itemsize, const ct_device *device);

/* A copy of `array` as `dtype`, with its order in memory. */
ct_status ct_py_upload(PyArrayObject *array, ct_dtype dtype, ct_device *device, ct_tensor *out);

/* `Tensor(...)` */
PyObject *ct_py_tensor_new(PyTypeObject *type, PyObject *args, PyObject *keywords);

/* ---- export.c */

/* A new row-major ndarray of the elements. */
PyObject *ct_py_download(const ct_tensor *tensor);

/* ---- ufunc.c */

/* `op` on as many `objects` as it takes, into the Tensor `target` unless that is NULL. */
PyObject *ct_py_apply(ct_op op, PyObject *const *objects, PyObject *target);

/* Whether `object` is one of our elementwise functions, and if so which. */
bool ct_py_is_ufunc(PyObject *object, ct_op *op);

/* ---- custom_gradient.c */

/* Free the Python rules of the steps that have been freed. May run any code. */
void ct_py_free_retired_rules(void);
