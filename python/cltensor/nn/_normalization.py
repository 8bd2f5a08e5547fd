"""Normalisations. They share one backward, which keeps only the input and two statistics alive,
and reads the input twice: for the sums, and for its own gradient.
"""

from __future__ import annotations

import functools
import math
import operator
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeGuard, cast

import numpy as np

from .. import _core
from .._array.offsets import along
from .._base.dtypes import float32
from .._base.operands import (
    beside,
    integers,
    is_inexact,
    operand,
    require_ndim,
    require_target,
    widened,
)
from .._base.settings import is_recording, no_grad
from .._base.typing import ArrayLike, Axes, Shape, ShapeLike
from .._core import Tensor, sqrt
from .._tools.checkpoint import is_recomputing
from .._tools.custom_gradient import Backward, is_tracked, with_gradient
from ._functions import _real
from ._options import number

# From this size on, the elements of one sample and channel are summed on their own first. That
# gives a device many short rows, where the channels alone would give it few long ones.
_SMALLEST_PLANE = 16

_Inputs = tuple[Tensor, Tensor | None, Tensor | None]  # with the weight and the bias


class _Moments(NamedTuple):
    """Sums, and not yet means, as the forward's kernel stores the reductions that are held."""

    total: Tensor | None  # None leaves the input uncentred
    squares: Tensor  # about the mean
    terms: int


# Gives its argument less the mean, and its moments.
_Measure = Callable[[Tensor], tuple[Tensor, _Moments]]


def _measure(x: Tensor, axes: Axes) -> tuple[Tensor, _Moments]:
    total = x.sum(axes, keepdims=True)
    terms = x.size // (total.size or 1)
    centred = x - total / terms
    return centred, _Moments(total, (centred * centred).sum(axes, keepdims=True), terms)


def _plane_axes(x: Tensor, first: int) -> Shape:
    """The axes from `first` on, if they are worth summing on their own."""
    return tuple(range(first, x.ndim)) if math.prod(x.shape[first:]) >= _SMALLEST_PLANE else ()


def _measure_channels(x: Tensor) -> tuple[Tensor, _Moments]:
    """A channel's moments come from those of its planes, so that `x` is read only once."""
    if not (plane := _plane_axes(x, 2)):
        return _measure(x, (0, *range(2, x.ndim)))
    totals, squares, size = _measure(x, plane)[1]
    total, between, samples = _measure(cast(Tensor, totals), 0)[1]
    # The planner starts with what was recorded last, whose kernel then gives both plane sums.
    squares = (between + (squares * size).sum(0, keepdims=True)) / size
    return x - cast(Tensor, total) / (size * samples), _Moments(total, squares, size * samples)


def _affine(x: Tensor, weight: ArrayLike | None, bias: ArrayLike | None) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _backward(
    inputs: _Inputs, moments: _Moments, measure: _Measure, eps: float, plane: Shape
) -> Backward:
    x = _core.freeze(inputs[0])
    weight = None if inputs[1] is None else _core.freeze(inputs[1])
    has_bias = inputs[2] is not None
    axes = tuple(axis for axis, length in enumerate(moments.squares.shape) if length == 1)
    share = 1 / (moments.terms or 1)

    def weighted_mean(terms: Tensor) -> Tensor:
        return _affine(terms, weight, None).sum(axes, keepdims=True) * share

    def backward(gradient: Tensor) -> list[Tensor]:
        wide, gradient = widened(x), widened(gradient)
        # To be differentiated in turn, the moments must be on the tape.
        total, squares, _ = measure(wide)[1] if is_recording() else moments
        scale = 1 / sqrt(squares * share + eps)
        centred = wide if total is None else wide - total * share
        of_bias, of_weight = gradient, gradient * centred
        if plane:
            of_bias, of_weight = (each.sum(plane, keepdims=True) for each in (of_bias, of_weight))
            _core.realize(of_bias, of_weight)  # together, which takes one pass
        of_weight = of_weight * scale
        of_x = _affine(gradient, weight, None) - centred * (weighted_mean(of_weight) * scale)
        if total is not None:
            of_x = of_x - weighted_mean(of_bias)
        return [of_x * scale, *[of_weight] * (weight is not None), *[of_bias] * has_bias]

    return backward


def _normalize(
    name: str, inputs: _Inputs, measure: _Measure, eps: float, plane: Shape = ()
) -> tuple[Tensor, _Moments]:
    """The input standardized, times the weight, plus the bias; and its moments.

    The weight and the bias are constant along the axes `plane`.
    """
    x, weight, bias = inputs
    if tracked := is_tracked(x) or is_tracked(weight) or is_tracked(bias):
        x = x.detach()
        weight, bias = (None if each is None else each.detach() for each in (weight, bias))
    centred, moments = measure(widened(x))
    deviation = sqrt(moments.squares / moments.terms + eps)
    if plane:  # One division serves all of a plane.
        result = _affine(centred, (1 if weight is None else weight) / deviation, bias)
    else:
        result = _affine(centred / deviation, weight, bias)
    result = result.astype(x.dtype, copy=False)
    if tracked:
        given = [each for each in inputs if each is not None]
        backward = _backward(inputs, moments, measure, eps, plane)
        (result,) = with_gradient(name, [result], given, backward)
    return result, moments


def _parameter(
    name: str, parameter: str, value: ArrayLike | None, shape: Shape, x: Tensor
) -> Tensor | None:
    """`value`, which must have `shape`, in the dtype that `x` is computed in."""
    if value is None:
        return None
    given = _real(name, operand(value, x.device))
    if given.shape != shape:
        raise ValueError(
            f"{name}: for an input of shape {x.shape}, {parameter} must have the shape {shape}, "
            f"not {given.shape}"
        )
    return given.astype(x.dtype if x.itemsize > 2 else float32, copy=False)


def _for_channels(name: str, x: Tensor, **values: ArrayLike | None) -> list[Tensor | None]:
    """Each of `values` as a vector that broadcasts along the second axis of `x`."""
    require_ndim(name, x, 2)
    vectors = (_parameter(name, key, value, x.shape[1:2], x) for key, value in values.items())
    return [None if each is None else along(each, 1, x.ndim) for each in vectors]


def _is_parameter(value: object, x: Tensor) -> TypeGuard[Tensor | None]:
    """Whether `value` is of the usual kind, which changes neither the dtype nor the shape."""
    return value is None or (
        isinstance(value, Tensor)
        and value.dtype in (x.dtype, float32)
        and value.shape == x.shape[-value.ndim :]
    )


def _is_shape_of_last_axes(value: tuple[object, ...], x: Tensor) -> bool:
    return all(type(each) is int for each in value) and value == x.shape[-len(value) :]


def layer_norm(
    x: ArrayLike,
    /,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    axis: Axes = -1,
    eps: float = 1e-5,
) -> Tensor:
    """`x` with mean 0 and variance 1 along `axis`, times `weight`, plus `bias`, in `x`'s dtype."""
    x = _real("layer_norm", beside(x, weight, bias))
    if isinstance(weight, tuple) and _is_shape_of_last_axes(weight, x):
        warnings.warn(
            f"layer_norm: the second argument is the weight, but {weight} looks like PyTorch's "
            "normalized_shape: leave that out, and name several axes with `axis`",
            stacklevel=2,
        )
    measure = functools.partial(_measure, axes=axis)
    if _is_parameter(weight, x) and _is_parameter(bias, x):
        return _normalize("layer_norm", (x, weight, bias), measure, eps)[0]
    standard = _normalize("layer_norm", (widened(x), None, None), measure, eps)[0]
    return _affine(standard, weight, bias).astype(x.dtype, copy=False)


def rms_norm(
    x: ArrayLike,
    /,
    normalized_shape: ShapeLike,
    weight: ArrayLike | None = None,
    eps: float | None = None,
) -> Tensor:
    """`x` over its root mean square in the last axes, of `normalized_shape`, times `weight`.

    `eps` is by default the epsilon of float32, or of float64 for that dtype.
    """
    x, shape = _real("rms_norm", beside(x, weight)), integers(normalized_shape)
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError(f"rms_norm: normalized_shape {shape} is not the end of shape {x.shape}")
    weight = _parameter("rms_norm", "weight", weight, shape, x)
    eps = float(np.finfo(f"f{max(x.itemsize, 4)}").eps) if eps is None else eps
    eps = number("rms_norm", "eps", eps)

    def measure(x: Tensor) -> tuple[Tensor, _Moments]:
        squares = (x * x).sum(tuple(range(-len(shape), 0)), keepdims=True)
        return x, _Moments(None, squares, math.prod(shape))

    return _normalize("rms_norm", (x, weight, None), measure, eps)[0]


def group_norm(
    x: ArrayLike,
    /,
    num_groups: int,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """`x` with mean 0 and variance 1 in each sample's groups of channels, which lie along axis 1.

    `weight` and `bias` have an element for each channel.
    """
    x = _real("group_norm", beside(x, weight, bias))
    vectors = _for_channels("group_norm", x, weight=weight, bias=bias)
    samples, channels, *rest = x.shape
    if (num_groups := operator.index(num_groups)) < 1 or channels % num_groups:
        raise ValueError(f"group_norm: {channels} channels do not part into {num_groups} groups")
    groups = num_groups, channels // num_groups
    grouped = x.reshape(samples, *groups, *rest)
    weight, bias = (None if v is None else v.reshape(*groups, *v.shape[1:]) for v in vectors)
    measure = functools.partial(_measure, axes=tuple(range(2, grouped.ndim)))
    inputs, plane = (grouped, weight, bias), _plane_axes(grouped, 3)
    eps = number("group_norm", "eps", eps)
    return _normalize("group_norm", inputs, measure, eps, plane)[0].reshape(x.shape)


def _move_towards(running: Sequence[object], moments: _Moments, momentum: float) -> None:
    """Update the running mean and the running variance."""
    total, squares, terms = moments
    tensors = [cast(Tensor, each) for each in running]
    for each in tensors:
        require_target("batch_norm", each)
        if not is_inexact(each):
            raise TypeError(f"batch_norm: running statistics must be floats, not {each.dtype}")
    # The last update is computed now, so that this one can be lazy and no chain of them grows.
    _core.realize(*tensors)
    latest = cast(Tensor, total) * (momentum / terms), squares * (momentum / (terms - 1))
    with no_grad():
        for own, new in zip(tensors, latest, strict=True):
            own[...] = (1 - momentum) * widened(own) + new.reshape(-1)


def batch_norm(
    x: ArrayLike,
    /,
    running_mean: ArrayLike | None,
    running_var: ArrayLike | None,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """`x` standardized in each channel along axis 1, times `weight`, plus `bias`.

    In `training` the mean and variance are the batch's, and the running ones, unless they are None,
    move towards them in place by `momentum`. Otherwise the running ones are used.
    """
    name, eps = "batch_norm", number("batch_norm", "eps", eps)
    x = _real(name, beside(x, running_mean, running_var, weight, bias))
    mean, variance, weight, bias = _for_channels(
        name, x, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias
    )
    if (mean is None) != (variance is None) or (mean is None and not training):
        raise ValueError(
            f"{name}: running_mean and running_var are both needed, or in training neither"
        )
    if mean is not None and variance is not None and not training:
        scale = (1 if weight is None else weight) / sqrt(variance + eps)
        return _affine(widened(x) - mean, scale, bias).astype(x.dtype, copy=False)

    if x.shape[0] * math.prod(x.shape[2:]) == 1:
        raise ValueError(f"{name}: training needs several values in a channel, not shape {x.shape}")
    result, moments = _normalize(name, (x, weight, bias), _measure_channels, eps, _plane_axes(x, 2))
    if mean is not None and x.size and not is_recomputing():
        _move_towards((running_mean, running_var), moments, number(name, "momentum", momentum))
    return result
