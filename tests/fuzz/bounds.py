"""How far a step's result may lie from NumPy's, and the conditions under which NumPy is a guide.

A step's `slack` and `requires` are expressions over these functions and the program's arrays.
"""

import ml_dtypes
import numpy as np

from support import DTYPES, kind

__all__ = [
    "attention_slack",
    "castable",
    "drift",
    "has_nan",
    "product_slack",
    "size_of",
    "supported",
    "unless_tame",
]


def wide(x):
    x = np.asarray(x)
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)


def size_of(x):
    """The magnitudes, with any part that is infinite or NaN taken for zero."""
    return np.abs(np.nan_to_num(wide(x), posinf=0, neginf=0))


def drift(x, **options):
    """The epsilons by which NumPy's own sum is off, as it adds down a column one by one."""
    if x.dtype.kind not in "fc":
        return 0
    precise = x.sum(**options, dtype=np.clongdouble)
    return size_of(x.sum(**options) - precise) / float(np.finfo(x.dtype).eps)


def has_nan(x):
    """The sign and payload of a NaN are unspecified, so no step may look at them."""
    return bool(np.isnan(wide(x)).any())


def supported(*xs):
    """Whether the device has the dtype that NumPy computes in."""
    return np.result_type(*xs) in DTYPES


def castable(x, dtype):
    """Whether C defines the cast of every element."""
    if kind(np.asarray(x).dtype) in "biu" or kind(np.dtype(dtype)) not in "iu":
        return True
    info, x = np.iinfo(dtype), wide(x).real
    return bool(((x >= info.min) & (x < info.max)).all())


def unless_tame(*xs):
    """No bound at all if an element is infinite, NaN or huge, where the method shows."""
    return 0 if all((np.abs(wide(x)) < 200).all() for x in xs) else np.inf


def product_slack(x):
    """No bound if some order of multiplying could leave the dtype's range."""
    if kind(x.dtype) in "biu":
        return 0
    logarithms = np.log2(size_of(x)[size_of(x) > 0])
    return unless_tame(x) if np.abs(logarithms).sum() < -ml_dtypes.finfo(x.dtype).minexp else np.inf


def attention_slack(q, k, v, mask=0):
    """A score's error is a weight's relative error. Scores and sums have at least 32 bits."""
    scores = size_of(q).max() * size_of(k).sum(-1).max() + size_of(mask).max()
    inner = 4 * scores + k.shape[2]
    return size_of(v).max() * (8 + inner * (2.0**-13 if q.itemsize == 2 else 1))


def within(actual, expected, ulps, slack):
    """Whether the error is everywhere at most `ulps * abs(expected) + slack` epsilons."""
    if kind(expected.dtype) in "biu":
        return bool((actual == expected).all())
    info = ml_dtypes.finfo(expected.dtype)
    largest, eps = float(info.max), float(info.eps)
    actual, expected = wide(actual), wide(expected)
    if ulps and expected.dtype.kind == "f":  # Rounding decides between the largest and infinity.
        actual, expected = actual.clip(-largest, largest), expected.clip(-largest, largest)
    flushed = max(float(np.finfo(np.float32).tiny), ulps * float(info.smallest_subnormal))
    bound = eps * (ulps * size_of(expected) + slack) + flushed
    excused = (np.isnan(actual) & np.isnan(expected)) | (slack > largest / 2)
    parts = ((actual.real, expected.real), (actual.imag, expected.imag))
    return all((excused | (a == b) | (np.abs(a - b) <= bound)).all() for a, b in parts)
