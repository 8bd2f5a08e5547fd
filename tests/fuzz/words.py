"""What a fuzzed program may call beside `xp`, which is NumPy or cltensor. Each word serves both."""

import contextlib
import functools
import pickle

import numpy as np

import cltensor as ct
from support import BFLOAT16, DEFAULT_FLOAT, pair, sample

from .layers import attend, avg_pool, conv, conv_transpose, max_pool

__all__ = [
    "attend",
    "avg_pool",
    "conv",
    "conv_transpose",
    "data",
    "exchange",
    "export",
    "leaf",
    "mapped",
    "max_pool",
    "np",
    "realize",
    "sample",
    "transfer",
    "unaliased",
    "windows",
]


_sample = functools.lru_cache(maxsize=64)(sample)  # Each run of a program asks for the same.


def data(xp, shape, dtype, seed, special=False, layout="contiguous"):
    values = _sample(shape, dtype, seed, special=special)
    if layout == "contiguous":
        return xp.asarray(values, copy=True)
    return pair(values, layout)[xp is ct]


def leaf(xp, shape, seed):
    """The tensor to differentiate by."""
    values = sample(shape, DEFAULT_FLOAT, seed)
    return ct.asarray(values, requires_grad=True) if xp is ct else values


def export(x):
    """A snapshot, which later writes must leave alone."""
    return np.asarray(x) if isinstance(x, ct.Tensor) else x.copy()


def exchange(x):
    """A snapshot through DLPack, which has no bfloat16 in NumPy."""
    if isinstance(x, ct.Tensor) and x.dtype != BFLOAT16:
        return np.from_dlpack(x, device="cpu")
    return export(x)


def mapped(x):
    return x.mapped() if isinstance(x, ct.Tensor) else contextlib.nullcontext(x)


def realize(*xs):
    if isinstance(xs[0], ct.Tensor):
        ct.realize(*xs)


def transfer(x):
    return pickle.loads(pickle.dumps(x, protocol=5)).copy()


def unaliased(x):
    """NumPy's assignment misses overlap through a mask, and between steps along one axis."""
    return x.copy() if isinstance(x, np.ndarray) else x


def windows(xp, x, length, axis):
    module = ct if xp is ct else np.lib.stride_tricks
    return module.sliding_window_view(x, length, axis)
