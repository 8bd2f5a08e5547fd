"""Runs a primitive on the host and in kernels, in the CPU's shape and the GPU's.

The host takes small work only. Each dtype costs a CPU driver a long compile, so there the kernels
get a chosen few, and on a GPU they get all.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import cltensor as ct
import support

SHAPES = ("cpu", "gpu")
COMPILES_FAST = ct.default_device().kind == "gpu"


def on_host(shape="gpu"):
    """A device whose host stands in for kernels of this shape."""
    return support.shared_device(kernels=shape, host="auto")


def in_kernels(shape):
    """A device that leaves nothing to the host."""
    return support.shared_device(kernels=shape, host="never")


class Side(NamedTuple):
    """Where a test runs: `with side():`."""

    where: Callable
    shape: str

    def __call__(self):
        return self.where(self.shape)

    def sizes(self, small, large):
        """The `small` cases, and the `large` ones unless they are more than the host would take."""
        return small if self.where is on_host else small + large


def compiled(chosen, kinds="biufc"):
    """The dtypes of these kinds that kernels get: all, or else those that `chosen` names."""
    return [each for each in support.dtypes(kinds) if COMPILES_FAST or each.name in chosen.split()]


def each_side(kinds, chosen):
    """Parametrize `side` and `dtype`: all of `kinds` on the host, and the `chosen` in kernels."""
    cases = [
        pytest.param(
            Side(where, shape), dtype, id=f"{where.__name__}-{shape}-{dtype.name}", marks=marks
        )
        for where, dtypes, marks in [
            (on_host, support.dtypes(kinds), [pytest.mark.quick]),
            (in_kernels, compiled(chosen, kinds), []),
        ]
        for shape in SHAPES
        for dtype in dtypes
    ]
    return pytest.mark.parametrize(("side", "dtype"), cases)


each_shape = pytest.mark.parametrize("shape", SHAPES)


def widened(array):
    """`array` in a dtype that all of NumPy's functions know."""
    return array.astype(np.float32) if array.dtype == support.BFLOAT16 else array


def whole(shape, dtype, seed=0):
    """Values whose sums and products are exact in any order. Those of integers wrap."""
    if support.kind(dtype) in "biu":
        return support.sample(shape, dtype, seed, special=True)
    real, imag = np.random.default_rng(seed).integers(-1, 2, (2, *np.atleast_1d(shape)))
    return (real + 1j * imag if support.kind(dtype) == "c" else real).astype(dtype)


def assert_sides_agree(shape, function, *arrays):
    """The host alone gives the very bits that kernels give. Returns those."""
    results = []
    for where in (on_host, in_kernels):
        with where(shape):
            tensors = [ct.asarray(array) for array in arrays]
            with support.counting() as change:
                results.append(function(*tensors).numpy())
        assert (change.launches == 0) == (where is on_host)
    support.assert_same_bits(*results)
    return results[0]


def labels_of(function):
    """The labels of the launches that computing `function()` takes."""
    with ct.profile() as profile:
        ct.realize(function())
    return [launch.label for launch in profile.launches]
