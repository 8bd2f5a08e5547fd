"""Every transform is a series of steps along one axis each. This checks NumPy's arguments and lists
the steps. Plans are remembered, as making one takes longer than a small transform does.
"""

import functools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from .._base.operands import axis_index, replaced, require_choice
from .._base.typing import Shape

Norm: TypeAlias = Literal["backward", "ortho", "forward"]

# The primitive's kinds.
COMPLEX, FROM_REAL, TO_REAL = range(3)


class Function(NamedTuple):
    """One of NumPy's transforms along one axis."""

    name: str
    kind: int
    is_inverse: bool  # the exponent is positive, and the norm "backward" divides by the length


FFT, IFFT = Function("fft", COMPLEX, False), Function("ifft", COMPLEX, True)
RFFT, IRFFT = Function("rfft", FROM_REAL, False), Function("irfft", TO_REAL, True)
HFFT, IHFFT = Function("hfft", TO_REAL, False), Function("ihfft", FROM_REAL, True)


class Step(NamedTuple):
    """A transform along one axis."""

    function: Function
    length: int  # of the signal
    axis: int
    scale: float
    shape: Shape  # of the input
    lines: Shape  # the same, in the order of memory, as (before the axis, the axis, after it)


class Plan(NamedTuple):
    """What one call does."""

    name: str
    norm: Norm
    steps: tuple[Step, ...]
    shape: Shape  # of the result
    largest: int  # the most elements that a step reads or writes
    order: Shape | None  # of the axes in memory, which the result keeps; None if row-major


def _plan(
    name: str,
    requests: Sequence[tuple[Function, int | None, int]],
    shape: Shape,
    strides: Shape,
    norm: Norm | None,
) -> Plan:
    """Each request is a function, its `n` and its axis."""
    require_choice(name, "norm", norm, (None, "backward", "ortho", "forward"))
    norm = norm or "backward"
    order = tuple(sorted(range(len(shape)), key=lambda axis: -abs(strides[axis])))
    steps, given, largest = [], shape, math.prod(shape)
    for function, length, axis in requests:
        if length is None:
            length = 2 * (given[axis] - 1) if function.kind == TO_REAL else given[axis]
        if length < 1:
            raise ValueError(f"{name}: the number of points must be at least 1, not {length}")
        divides = norm == ("backward" if function.is_inverse else "forward")
        scale = length**-0.5 if norm == "ortho" else 1 / length if divides else 1.0
        stored, place = [shape[each] for each in order], order.index(axis)
        lines = math.prod(stored[:place]), shape[axis], math.prod(stored[place + 1 :])
        steps.append(Step(function, length, axis, scale, shape, lines))
        shape = replaced(shape, axis, length // 2 + 1 if function.kind == FROM_REAL else length)
        largest = max(largest, math.prod(shape))
    is_row_major = order == tuple(range(len(shape)))
    return Plan(name, norm, tuple(steps), shape, largest, None if is_row_major else order)


@functools.lru_cache(256)
def plan_for_axis(
    function: Function, shape: Shape, strides: Shape, n: int | None, axis: int, norm: Norm | None
) -> Plan:
    """For `fft` and its kin."""
    request = function, n, axis_index(axis, len(shape))
    return _plan(function.name, [request], shape, strides, norm)


@functools.lru_cache(256)
def plan_for_axes(
    name: str,
    last: Function,
    shape: Shape,
    strides: Shape,
    s: tuple[int | None, ...] | None,
    axes: Shape | None,
    norm: Norm | None,
) -> Plan:
    """For `fftn` and its kin. `last` is for the last of `axes`; the others' are complex."""
    if axes is None:
        axes = tuple(range(-len(shape if s is None else s), 0))
    if s is None:
        s = (None,) * len(axes)
    if len(s) != len(axes):
        raise ValueError(f"{name}: s has {len(s)} lengths, for {len(axes)} axes")
    if not axes and last.kind != COMPLEX:
        raise IndexError(f"{name}: a real transform needs an axis")

    axes = tuple(axis_index(axis, len(shape)) for axis in axes)
    functions = [IFFT if last.is_inverse else FFT] * (len(axes) - 1) + [last]
    requests = [
        (function, shape[axis] if n == -1 else n, axis)
        for function, n, axis in zip(functions, s, axes, strict=False)
    ]
    return _plan(name, requests if last.kind == TO_REAL else requests[::-1], shape, strides, norm)
