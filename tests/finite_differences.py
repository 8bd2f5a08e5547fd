"""Checks the tape's derivatives against central differences that NumPy takes in float64.

A case is a function `f(xp, *arrays)` that runs on either library. NumPy alone gives the expected
values, so they do not depend on the code under test, nor on the device's having float64.
The gradient of a complex input is that of its real part plus i times that of its imaginary part.
"""

import numpy as np

import cltensor as ct
from support import DEFAULT_FLOAT, HAS_DOUBLE, on_device

STEP = 1e-4
TOLERANCE = 1e-5 if HAS_DOUBLE else 1e-3


def spaced(shape, low=-2.0, high=2.0, seed=0):
    """Shuffled values that keep clear of one another, and of the steps of `floor` and its kin."""
    rng, size = np.random.default_rng(seed), int(np.prod(shape))
    places = (rng.permutation(size) + rng.uniform(0.2, 0.8, size)) / size
    return (low + (high - low) * places).reshape(shape).astype(np.float32).astype(np.float64)


def spaced_complex(shape, low=-2.0, high=2.0, seed=0):
    return spaced(shape, low, high, seed) + 1j * spaced(shape, low, high, seed + 100)


def spaced_like(array, low, high, seed):
    return (spaced_complex if np.iscomplexobj(array) else spaced)(array.shape, low, high, seed)


def uploaded(array):
    return ct.asarray(array, on_device(array.dtype))


def leaf(values, dtype=DEFAULT_FLOAT):
    return ct.asarray(values, dtype, requires_grad=True)


def differences(scalar, arrays):
    """The gradient of `scalar(arrays)` with respect to each array."""
    gradients = [np.zeros_like(array) for array in arrays]
    for place, gradient in enumerate(gradients):
        for index in np.ndindex(gradient.shape):
            for sign in (1, -1, 1j, -1j) if np.iscomplexobj(gradient) else (1, -1):
                moved = [array.copy() for array in arrays]
                moved[place][index] += sign * STEP
                gradient[index] += sign * scalar(moved) / (2 * STEP)
    return gradients


def assert_gradients(actual, expected):
    for place, (tensor, array) in enumerate(zip(actual, expected, strict=True)):
        assert (tensor.shape, tensor.dtype) == (array.shape, on_device(array.dtype))
        np.testing.assert_allclose(
            tensor.numpy(),
            array,
            rtol=TOLERANCE,
            atol=TOLERANCE * np.abs(array).max(initial=1),
            err_msg=f"the gradient of input {place}",
        )


def check_gradients(function, *arrays):
    """Check the value of `function`, its gradient, and its Hessian times a vector."""
    arrays = [np.asarray(array, complex if np.iscomplexobj(array) else float) for array in arrays]
    value = np.asarray(function(np, *(array.copy() for array in arrays)))
    weights = np.asarray(spaced_like(value, 0.5, 1.5, seed=7))
    leaves = [leaf(array, on_device(array.dtype)) for array in arrays]

    result = function(ct, *leaves)
    gradients = ct.grad((result * uploaded(weights)).sum().real, leaves)
    np.testing.assert_allclose(result.numpy(), value, rtol=TOLERANCE, atol=TOLERANCE)
    expected = differences(lambda xs: (function(np, *xs) * weights).sum().real, arrays)
    assert_gradients(gradients, expected)

    # The square makes even a linear function's rule be differentiated, and the cubes give every
    # input a second derivative to compare.
    def curved(xp, inputs):
        cubes = sum((x * x * x).sum() for x in inputs)
        result = function(xp, *inputs)
        return (cubes + (result * result * xp.asarray(weights, dtype=result.dtype)).sum()).real

    def gradient_at(distance):
        moved = [x + distance * way for x, way in zip(arrays, directions, strict=True)]
        return differences(lambda xs: curved(np, xs), [np.asarray(x) for x in moved])

    directions = [np.asarray(spaced_like(array, -1, 1, seed=8)) for array in arrays]
    gradients = ct.grad(curved(ct, leaves), leaves, create_graph=True)
    slope = sum(
        (gradient * uploaded(way).conj()).sum().real
        for gradient, way in zip(gradients, directions, strict=True)
    )
    ahead, behind = gradient_at(STEP), gradient_at(-STEP)
    expected = [(a - b) / (2 * STEP) for a, b in zip(ahead, behind, strict=True)]
    assert_gradients(ct.grad(slope, leaves), expected)
