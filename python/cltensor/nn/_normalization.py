"""Normalisations. They share one backward, which keeps only the input and two statistics alive,
and reads the input twice: for the sums, and for its own gradient.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple, TypeGuard

import numpy as np

from .. import _core
from .._array.offsets import along
from .._base.dtypes import float32
from .._base.operands import (
    axis_tuple,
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
from .._tools.custom_gradient import is_tracked, with_gradient
from ._functions import _real

# From this size on, the elements of one sample and channel are summed on their own first. That
# gives a device many short rows, where the channels alone would give it few long ones.
_SMALLEST_PLANE = 16


class _Moments(NamedTuple):
    """Sums, and not yet means, as the forward's kernel stores the reductions that are held."""

    total: Tensor | None  # None leaves the input uncentred
    squares: Tensor  # about the mean
    terms: int

    def variance(self) -> Tensor:
        return self.squares / self.terms

    def centre(self, x: Tensor) -> Tensor:
        return x if self.total is None else x - self.total / self.terms


def _moments(x: Tensor, axes: Axes, centres: bool = True) -> _Moments:
    terms = math.prod(x.shape[axis] for axis in axis_tuple(axes, x.ndim))
    total = x.sum(axes, keepdims=True) if centres else None
    centred = x if total is None else x - total / terms
    return _Moments(total, (centred * centred).sum(axes, keepdims=True), terms)


def _plane_axes(x: Tensor, first: int) -> Shape:
    """The axes from `first` on, if they are worth summing on their own."""
    return tuple(range(first, x.ndim)) if math.prod(x.shape[first:]) >= _SMALLEST_PLANE else ()


def _batch_moments(x: Tensor) -> _Moments:
    """Those of each channel, from those of its planes, so that `x` is read only once."""
    if not (plane := _plane_axes(x, 2)):
        return _moments(x, (0, *range(2, x.ndim)))
    within = _moments(x, plane)
    assert within.total is not None
    between = _moments(within.total, 0)
    # The planner starts with what was recorded last, whose kernel then gives both plane sums.
    squares = (
        between.squares + (within.squares * within.terms).sum(0, keepdims=True)
    ) / within.terms
    return _Moments(between.total, squares, within.terms * between.terms)


def _affine(x: Tensor, weight: ArrayLike | None, bias: ArrayLike | None) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _with_backward(
    name: str,
    result: Tensor,
    inputs: tuple[Tensor, Tensor | None, Tensor | None],
    moments: _Moments,
    moments_of: Callable[[Tensor], _Moments],
    eps: float,
    plane: Shape = (),
) -> Tensor:
    """`result`, which is `x` standardized, times a weight, plus a bias; with their gradients.

    The `moments` are `moments_of(x)`. The weight and the bias are constant along the axes `plane`.
    """
    given = [each for each in inputs if each is not None]
    if not any(map(is_tracked, given)):
        return result
    x = _core.freeze(inputs[0])
    weight = None if inputs[1] is None else _core.freeze(inputs[1])
    has_bias = inputs[2] is not None
    axes = tuple(axis for axis, length in enumerate(moments.squares.shape) if length == 1)
    share = 1 / (moments.terms or 1)

    def backward(gradient: Tensor) -> list[Tensor]:
        wide, gradient = widened(x), widened(gradient)
        # To be differentiated in turn, the moments must be on the tape.
        own = moments_of(wide) if is_recording() else moments
        scale = 1 / sqrt(own.squares * share + eps)
        centred = wide if own.total is None else wide - own.total * share
        of_bias, of_weight = gradient, gradient * centred
        if plane:
            of_bias, of_weight = (each.sum(plane, keepdims=True) for each in (of_bias, of_weight))
            _core.realize(of_bias, of_weight)  # together, which takes one pass
        of_weight = of_weight * scale

        def weighted_mean(terms: Tensor) -> Tensor:
            return _affine(terms, weight, None).sum(axes, keepdims=True) * share

        of_x = _affine(gradient, weight, None) - centred * (weighted_mean(of_weight) * scale)
        if own.total is not None:
            of_x = of_x - weighted_mean(of_bias)
        return [of_x * scale, *[of_weight] * (weight is not None), *[of_bias] * has_bias]

    return with_gradient(name, [result], given, backward)[0]


def _normalize(
    name: str,
    inputs: tuple[Tensor, Tensor | None, Tensor | None],
    moments_of: Callable[[Tensor], _Moments],
    eps: float,
    plane: Shape = (),
) -> Tensor:
    x, weight, bias = (None if each is None else each.detach() for each in inputs)
    assert x is not None
    wide = widened(x)
    moments = moments_of(wide)
    standard = moments.centre(wide) / sqrt(moments.variance() + eps)
    result = _affine(standard, weight, bias).astype(x.dtype, copy=False)
    return _with_backward(name, result, inputs, moments, moments_of, eps, plane)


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
    moments_of = functools.partial(_moments, axes=axis)
    if _is_parameter(weight, x) and _is_parameter(bias, x):
        return _normalize("layer_norm", (x, weight, bias), moments_of, eps)
    standard = _normalize("layer_norm", (widened(x), None, None), moments_of, eps)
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
    axes = tuple(range(-len(shape), 0))
    return _normalize(
        "rms_norm",
        (x, _parameter("rms_norm", "weight", weight, shape, x), None),
        lambda x: _moments(x, axes, centres=False),
        float(np.finfo(f"f{max(x.itemsize, 4)}").eps if eps is None else eps),
    )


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
    if num_groups < 1 or channels % num_groups:
        raise ValueError(f"group_norm: {channels} channels do not part into {num_groups} groups")
    groups = num_groups, channels // num_groups
    grouped = x.reshape(samples, *groups, *rest)
    weight, bias = (None if v is None else v.reshape(*groups, *v.shape[1:]) for v in vectors)
    axes = tuple(range(2, grouped.ndim))
    return _normalize(
        "group_norm",
        (grouped, weight, bias),
        lambda x: _moments(x, axes),
        float(eps),
        _plane_axes(grouped, 3),
    ).reshape(x.shape)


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
    name, eps = "batch_norm", float(eps)
    x = _real(name, beside(x, running_mean, running_var, weight, bias))
    mean, variance, weight, bias = _for_channels(
        name, x, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias
    )
    if (mean is None) != (variance is None) or (mean is None and not training):
        raise ValueError(
            f"{name}: running_mean and running_var are both needed, or in training neither"
        )
    if mean is not None and variance is not None and not training:
        scale = _affine(1 / sqrt(variance + eps), weight, None)
        return _affine(widened(x) - mean, scale, bias).astype(x.dtype, copy=False)

    count = x.shape[0] * math.prod(x.shape[2:])
    if count == 1:
        raise ValueError(f"{name}: training needs several values in a channel, not shape {x.shape}")
    wide = widened(x.detach())
    moments = _batch_moments(wide)
    assert moments.total is not None
    batch_mean, batch_variance = moments.total / count, moments.variance()
    if mean is not None and count and not is_recomputing():
        running = _running(running_mean), _running(running_var)
        # The last update is computed now, so that this one can be lazy and no chain of them grows.
        _core.realize(*running)
        latest = batch_mean, batch_variance * (count / (count - 1))
        with no_grad():
            for own, new in zip(running, latest, strict=True):
                own[...] = (1 - float(momentum)) * widened(own) + float(momentum) * new.reshape(-1)
    with no_grad():
        scale = _affine(1 / sqrt(batch_variance + eps), weight, None)
        result = _affine(wide - batch_mean, scale, bias).astype(x.dtype, copy=False)
    inputs = x, weight, bias
    return _with_backward(name, result, inputs, moments, _batch_moments, eps, _plane_axes(x, 2))


def _running(statistic: object) -> Tensor:
    require_target("batch_norm", statistic)
    assert isinstance(statistic, Tensor)
    if not is_inexact(statistic):
        raise TypeError(f"batch_norm: running statistics must be floats, not {statistic.dtype}")
    return statistic
