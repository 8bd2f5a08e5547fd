"""Runs a primitive on the host and in kernels, in the CPU's shape and the GPU's.

The host takes small work only. Each dtype costs a CPU driver a long compile, so there the kernels
get a chosen few, and on a GPU they get all.
"""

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


def each_side(kinds, chosen):
    """Parametrize `side` and `dtype`: all of `kinds` on the host, and the `chosen` in kernels."""
    cases = [
        pytest.param(
            lambda where=where, shape=shape: where(shape),
            dtype,
            id=f"{where.__name__}-{shape}-{dtype.name}",
            marks=[pytest.mark.quick] if where is on_host else [],
        )
        for where in (on_host, in_kernels)
        for shape in SHAPES
        for dtype in support.dtypes(kinds)
        if where is on_host or COMPILES_FAST or dtype.name in chosen.split()
    ]
    return pytest.mark.parametrize(("side", "dtype"), cases)


each_shape = pytest.mark.parametrize("shape", SHAPES)


def widened(array):
    """`array` in a dtype that all of NumPy's functions know."""
    return array.astype(np.float32) if array.dtype == support.BFLOAT16 else array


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
