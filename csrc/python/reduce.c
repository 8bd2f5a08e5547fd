/* The reductions, each both a function and a method, with NumPy's positional arguments. */
#include "python/binding.h"

#include "tensor/reduce.h"
#include "tensor/tape.h"

typedef struct {
    PyObject *x, *axis, *dtype, *out, *keepdims, *ddof, *correction, *initial, *where, *mean;
} arguments;

static bool is_statistic(ct_reduction reduction) {
    return reduction == CT_REDUCE_MEAN || reduction == CT_REDUCE_VAR || reduction == CT_REDUCE_STD;
}

static ct_status to_axes(ct_reduction reduction, PyObject *axis, int ndim, ct_axes *out) {
    *out = axis ? 0 : ct_axes_all(ndim);
    if (!axis)
        return CT_OK;
    int64_t axes[CT_MAX_AXES];
    int count = 1;
    bool single = reduction == CT_REDUCE_ARGMIN || reduction == CT_REDUCE_ARGMAX;
    CT_TRY(single ? ct_py_to_integer(axis, axes) : ct_py_to_integers(axis, axes, &count));
    /* NumPy lets most reductions name the one axis that a scalar might have had. */
    if (ndim == 0 && PyIndex_Check(axis) && count == 1 && (axes[0] == 0 || axes[0] == -1) &&
        !is_statistic(reduction))
        return CT_OK;
    for (int i = 0; i < count; i++) {
        int normal;
        CT_TRY(ct_axis_normalize(axes[i], ndim, &normal));
        if (ct_axes_has(*out, normal))
            return CT_FAIL(CT_ERR_VALUE, "axis %d is given twice", normal);
        *out |= (ct_axes)1 << normal;
    }
    return CT_OK;
}

static ct_status to_correction(const arguments *given, double *out) {
    *out = given->ddof ? PyFloat_AsDouble(given->ddof) : 0;
    if (given->correction && *out == 0)
        *out = PyFloat_AsDouble(given->correction);
    else if (given->correction && !PyErr_Occurred())
        return CT_FAIL(CT_ERR_VALUE, "ddof and correction are one thing: give only one of them");
    return *out == -1 && PyErr_Occurred() ? CT_ERR_PYTHON : CT_OK;
}

/* Without `dtype`, NumPy computes in one that `out` has a say in, so a wider `out` averts overflow.
 * Borrowed; NULL for the usual one. */
static PyObject *choose_dtype(ct_reduction reduction, const ct_tensor *tensor,
                              const arguments *given) {
    bool follows = reduction == CT_REDUCE_SUM || reduction == CT_REDUCE_PROD ||
                   (is_statistic(reduction) && ct_dtype_is(tensor->dtype, CT_KINDS_INEXACT));
    if (given->dtype || !given->out || !follows)
        return given->dtype;
    ct_dtype target = ct_py_unwrap(given->out)->dtype;
    ct_dtype common = ct_dtype_promote(tensor->dtype, target);
    bool usable = ct_dtype_casts_within_kind(common, target) &&
                  ct_device_check_dtype(ct_tensor_device(tensor), common) == CT_OK;
    return usable ? (PyObject *)ct_py.dtypes[common] : NULL;
}

static ct_status reduce_tensor(ct_reduction reduction, const ct_tensor *tensor,
                               const arguments *given, ct_tensor *out) {
    ct_reduce_options options = {0};
    CT_TRY(to_axes(reduction, given->axis, tensor->layout.ndim, &options.axes));
    CT_TRY(ct_py_to_flag(given->keepdims, &options.keepdims));
    CT_TRY(ct_py_to_dtype(choose_dtype(reduction, tensor, given), ct_tensor_device(tensor),
                          &options.dtype));
    CT_TRY(to_correction(given, &options.correction));
    return ct_tensor_reduce(reduction, tensor, &options, out);
}

#define TOTAL "x", "/", "axis", "dtype", "out", "keepdims", "initial", "where"
#define MEAN "x", "/", "axis", "dtype", "out", "keepdims", "*", "where"
#define SPREAD \
    "x", "/", "axis", "dtype", "out", "ddof", "keepdims", "*", "where", "mean", "correction"
#define EXTREME "x", "/", "axis", "out", "keepdims", "initial", "where"
#define TRUTH "x", "/", "axis", "out", "keepdims", "*", "where"
#define POSITION "x", "/", "axis", "out", "*", "keepdims"

static ct_py_signature signatures[CT_REDUCTION_COUNT] = {
    [CT_REDUCE_SUM] = {"sum", 1, .parameters = {TOTAL}},
    [CT_REDUCE_PROD] = {"prod", 1, .parameters = {TOTAL}},
    [CT_REDUCE_MEAN] = {"mean", 1, .parameters = {MEAN}},
    [CT_REDUCE_VAR] = {"var", 1, .parameters = {SPREAD}},
    [CT_REDUCE_STD] = {"std", 1, .parameters = {SPREAD}},
    [CT_REDUCE_MIN] = {"min", 1, .parameters = {EXTREME}},
    [CT_REDUCE_MAX] = {"max", 1, .parameters = {EXTREME}},
    [CT_REDUCE_ALL] = {"all", 1, .parameters = {TRUTH}},
    [CT_REDUCE_ANY] = {"any", 1, .parameters = {TRUTH}},
    [CT_REDUCE_ARGMIN] = {"argmin", 1, .parameters = {POSITION}},
    [CT_REDUCE_ARGMAX] = {"argmax", 1, .parameters = {POSITION}},
};

static ct_status parse(ct_reduction reduction, PyObject *self, PyObject *const *args,
                       Py_ssize_t nargs, PyObject *kwnames, arguments *out) {
    ct_py_signature *signature = &signatures[reduction];
    switch (reduction) {
    case CT_REDUCE_SUM:
    case CT_REDUCE_PROD:
        return ct_py_parse(signature, self, args, nargs, kwnames, &out->x, &out->axis, &out->dtype,
                           &out->out, &out->keepdims, &out->initial, &out->where);
    case CT_REDUCE_MEAN:
        return ct_py_parse(signature, self, args, nargs, kwnames, &out->x, &out->axis, &out->dtype,
                           &out->out, &out->keepdims, &out->where);
    case CT_REDUCE_VAR:
    case CT_REDUCE_STD:
        return ct_py_parse(signature, self, args, nargs, kwnames, &out->x, &out->axis, &out->dtype,
                           &out->out, &out->ddof, &out->keepdims, &out->where, &out->mean,
                           &out->correction);
    case CT_REDUCE_MIN:
    case CT_REDUCE_MAX:
        return ct_py_parse(signature, self, args, nargs, kwnames, &out->x, &out->axis, &out->out,
                           &out->keepdims, &out->initial, &out->where);
    default: /* argmin and argmax stop short of `where` */
        return ct_py_parse(signature, self, args, nargs, kwnames, &out->x, &out->axis, &out->out,
                           &out->keepdims, &out->where);
    }
}

/* With `initial`, `where` or `mean`, or for a product's gradient. Steals `x`, which may be NULL. */
static PyObject *reduce_in_python(ct_reduction reduction, PyObject *x, const arguments *given) {
    double correction;
    if (!x || ct_py_return_code(to_correction(given, &correction)) < 0) {
        Py_XDECREF(x);
        return NULL;
    }
    PyObject *result = PyObject_CallMethod(
        x, "_reduce_masked", "sOOOOdOOO", signatures[reduction].name, ct_py_or_none(given->axis),
        ct_py_or_none(choose_dtype(reduction, ct_py_unwrap(x), given)), ct_py_or_none(given->out),
        given->keepdims ? given->keepdims : Py_False, correction, ct_py_or_none(given->initial),
        given->where ? given->where : Py_True, ct_py_or_none(given->mean));
    Py_DECREF(x);
    return result;
}

static PyObject *reduce(ct_reduction reduction, PyObject *self, PyObject *const *args,
                        Py_ssize_t nargs, PyObject *kwnames) {
    arguments given = {0};
    ct_tensor tensor, result;
    CT_PY_TRY(parse(reduction, self, args, nargs, kwnames, &given));
    CT_PY_TRY(ct_py_to_target(given.out, &given.out));
    CT_PY_TRY(ct_py_to_tensor(given.x, CT_DTYPE_AUTO, NULL, &tensor));
    if (given.initial || given.mean || (given.where && given.where != Py_True) ||
        (reduction == CT_REDUCE_PROD && ct_tape_tracks(&tensor)))
        return reduce_in_python(reduction, ct_py_wrap(CT_OK, &tensor), &given);
    ct_status status = reduce_tensor(reduction, &tensor, &given, &result);
    ct_tensor_clear(&tensor);
    return ct_py_deliver(status, signatures[reduction].name, &result, given.out);
}

static PyObject *sum(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    return reduce(CT_REDUCE_SUM, self, args, nargs, kwnames);
}

static PyObject *prod(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    return reduce(CT_REDUCE_PROD, self, args, nargs, kwnames);
}

static PyObject *mean(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    return reduce(CT_REDUCE_MEAN, self, args, nargs, kwnames);
}

static PyObject *var(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    return reduce(CT_REDUCE_VAR, self, args, nargs, kwnames);
}

static PyObject *std(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    return reduce(CT_REDUCE_STD, self, args, nargs, kwnames);
}

static PyObject *min(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    return reduce(CT_REDUCE_MIN, self, args, nargs, kwnames);
}

static PyObject *max(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    return reduce(CT_REDUCE_MAX, self, args, nargs, kwnames);
}

static PyObject *all(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    return reduce(CT_REDUCE_ALL, self, args, nargs, kwnames);
}

static PyObject *any(PyObject *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames) {
    return reduce(CT_REDUCE_ANY, self, args, nargs, kwnames);
}

static PyObject *argmin(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                        PyObject *kwnames) {
    return reduce(CT_REDUCE_ARGMIN, self, args, nargs, kwnames);
}

static PyObject *argmax(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                        PyObject *kwnames) {
    return reduce(CT_REDUCE_ARGMAX, self, args, nargs, kwnames);
}

#define TOTAL_TEXT "dtype=None, out=None, keepdims=False, initial=None, where=True"
#define MEAN_TEXT "dtype=None, out=None, keepdims=False, *, where=True"
#define SPREAD_TEXT \
    "dtype=None, out=None, ddof=0, keepdims=False, *, where=True, mean=None, correction=None"
#define EXTREME_TEXT "out=None, keepdims=False, initial=None, where=True"
#define TRUTH_TEXT "out=None, keepdims=False, *, where=True"
#define POSITION_TEXT "out=None, *, keepdims=False"
#define ROW(name, first, rest, doc) \
    CT_PY_FUNCTION(#name, name, #name "(" first ", /, axis=None, " rest ")\n--\n\n" doc),
#define ROWS(first)                                                                               \
    ROW(sum, first, TOTAL_TEXT, "The sum over `axis`, added as a tree.")                          \
    ROW(prod, first, TOTAL_TEXT, "The product over `axis`.")                                      \
    ROW(mean, first, MEAN_TEXT, "The mean over `axis`.")                                          \
    ROW(var, first, SPREAD_TEXT,                                                                  \
        "The variance over `axis`: the summed squared deviations over `n - ddof`.")               \
    ROW(std, first, SPREAD_TEXT, "The standard deviation over `axis`: the square root of `var`.") \
    ROW(min, first, EXTREME_TEXT, "The least element over `axis`, or NaN if there is one.")       \
    ROW(max, first, EXTREME_TEXT, "The greatest element over `axis`, or NaN if there is one.")    \
    ROW(all, first, TRUTH_TEXT, "Whether every element over `axis` is true.")                     \
    ROW(any, first, TRUTH_TEXT, "Whether some element over `axis` is true.")                      \
    ROW(argmin, first, POSITION_TEXT,                                                             \
        "The first place of the least element along `axis`, or of them all.")                     \
    ROW(argmax, first, POSITION_TEXT,                                                             \
        "The first place of the greatest element along `axis`, or of them all.")

static PyMethodDef functions[CT_REDUCTION_COUNT + 1] = {ROWS("$module, x")};
static PyMethodDef methods[CT_REDUCTION_COUNT + 1] = {ROWS("$self")};

const ct_py_part ct_py_reduce_part = {.functions = functions, .methods = methods};
