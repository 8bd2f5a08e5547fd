"""Convolutions, with PyTorch's signatures and layouts.

A convolution y = x * w is linear in x and in w. So three primitives, each of which computes one of
those arrays from the other two, are all that its gradients of any order need.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Literal, NamedTuple

from .. import _core
from .._base.operands import integers, promoted, require_choice, require_ndim
from .._base.typing import ArrayLike, Shape
from .._core import Tensor
from .._tools.custom_gradient import is_tracked, with_gradient

_Sizes = int | Sequence[int]
_Padding = _Sizes | Literal["same", "valid"]


class _Window(NamedTuple):
    """How the weights slide over x. `padding` is that before each axis."""

    groups: int
    stride: Shape
    padding: Shape
    dilation: Shape


# For each primitive and each of its inputs: the primitive that gives that input's gradient, and
# whether its first input is the result's gradient or the other input.
_GRADIENTS = {
    "conv": (("conv_transpose", True), ("conv_weights", False)),
    "conv_transpose": (("conv", True), ("conv_weights", True)),
    "conv_weights": (("conv_transpose", False), ("conv", False)),
}


def _computed(primitive: str, a: Tensor, b: Tensor, window: _Window, shape: Shape) -> Tensor:
    if not (a.size and b.size):
        return _core.full(shape, 0, a.dtype, a.device)
    groups, stride, padding, dilation = window
    ones, zeros = (1,) * (5 - a.ndim), (0,) * (5 - a.ndim)
    attributes = ones + stride + zeros + padding + ones + dilation + ones + shape[2:]
    (result,) = _core.call(primitive, (a, b), groups, *attributes)
    return result if result.ndim == a.ndim else result.sum(0).astype(a.dtype, copy=False)


def _apply(primitive: str, a: Tensor, b: Tensor, window: _Window, shape: Shape) -> Tensor:
    """The result of `primitive`, which has `shape`, with its gradient."""
    result = _computed(primitive, a, b, window, shape)
    tracked = is_tracked(a), is_tracked(b)
    if not any(tracked):
        return result
    shapes = a.shape, b.shape
    # Each input's gradient needs the other input.
    others = _core.freeze(b) if tracked[0] else None, _core.freeze(a) if tracked[1] else None

    def backward(g: Tensor) -> list[Tensor | None]:
        gradients: list[Tensor | None] = [None, None]
        for i, (rule, leads) in enumerate(_GRADIENTS[primitive]):
            if (other := others[i]) is not None:
                g = g.astype(other.dtype, copy=False)
                first, second = (g, other) if leads else (other, g)
                gradients[i] = _apply(rule, first, second, window, shapes[i])
        return gradients

    return with_gradient(primitive, [result], [a, b], backward)[0]


def _per_axis(name: str, parameter: str, given: _Sizes, axes: int, least: int) -> Shape:
    """One integer for each spatial axis, from one for all or one for each."""
    if type(given) is int and given >= least:
        return (given,) * axes
    try:
        values = integers(given)
    except TypeError:
        raise TypeError(f"{name}: {parameter} must be of integers, not {given!r}") from None
    if len(values) not in (1, axes):
        raise ValueError(f"{name}: {parameter} must be one integer or {axes}, not {given!r}")
    if min(values) < least:
        raise ValueError(f"{name}: {parameter} must be at least {least}, not {given!r}")
    return values * (axes // len(values))


def _operands(
    name: str, axes: int, x: ArrayLike, weight: ArrayLike, bias: ArrayLike | None, groups: int
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The operands in their common real floating dtype."""
    given = (x, weight) if bias is None else (x, weight, bias)
    x, weight, *rest = promoted(*given, inexact=True)
    if x.dtype.kind == "c":
        raise TypeError(f"{name}: the operands must be real, not {x.dtype}")
    require_ndim(f"{name}'s input", x, axes + 1, axes + 2)
    require_ndim(f"{name}'s weight", weight, axes + 2, axes + 2)
    if operator.index(groups) < 1 or weight.shape[0] % groups:
        raise ValueError(
            f"{name}: groups must be a positive divisor of the first axis of the weight of shape "
            f"{weight.shape}, not {groups}"
        )
    if 0 in weight.shape[2:]:
        raise ValueError(f"{name}: the weight of shape {weight.shape} has no taps")
    return x, weight, rest[0] if rest else None


def _layer(
    name: str,
    primitive: str,
    operands: tuple[Tensor, Tensor, Tensor | None],
    window: _Window,
    channels: tuple[int, int],
    lengths: Shape,
) -> Tensor:
    """Apply a layer that takes and gives so many `channels`, to a batch or to one image."""
    x, weight, bias = operands
    given = x.shape[-len(lengths) - 1]
    if given != channels[0]:
        raise ValueError(
            f"{name}: a weight of shape {weight.shape} with groups={window.groups} takes "
            f"{channels[0]} channels, but the input of shape {x.shape} has {given}"
        )
    if bias is not None and bias.shape != channels[1:]:
        raise ValueError(f"{name}: the bias must have shape {channels[1:]}, not {bias.shape}")
    if min(lengths) < 1:
        raise ValueError(
            f"{name}: an input of shape {x.shape} is too small for a weight of shape "
            f"{weight.shape} with padding {window.padding} and dilation {window.dilation}"
        )
    batch = x if x.ndim == weight.ndim else x[None]
    result = _apply(primitive, batch, weight, window, (len(batch), channels[1], *lengths))
    if bias is not None:
        result = result + bias.reshape(channels[1:] + (1,) * len(lengths))
    return result if batch is x else result[0]


def _convolve(
    axes: int,
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None,
    stride: _Sizes,
    padding: _Padding,
    dilation: _Sizes,
    groups: int,
) -> Tensor:
    name = f"conv{axes}d"
    x, weight, _ = operands = _operands(name, axes, x, weight, bias, groups)
    stride = _per_axis(name, "stride", stride, axes, 1)
    dilation = _per_axis(name, "dilation", dilation, axes, 1)
    filters, channels, *taps = weight.shape
    reaches = [(count - 1) * step for count, step in zip(taps, dilation, strict=True)]
    if isinstance(padding, str):
        require_choice(name, "padding", padding, ("same", "valid"))
        if padding == "same" and max(stride) > 1:
            raise ValueError(f"{name}: padding 'same' needs a stride of 1, not {stride}")
        added = reaches if padding == "same" else [0] * axes
        padding = tuple(both // 2 for both in added)
    else:
        padding = _per_axis(name, "padding", padding, axes, 0)
        added = [2 * each for each in padding]
    sizes = x.shape[-axes:]
    lengths = tuple([(sizes[i] + added[i] - reaches[i] - 1) // stride[i] + 1 for i in range(axes)])
    window = _Window(groups, stride, padding, dilation)
    return _layer(name, "conv", operands, window, (channels * groups, filters), lengths)


def conv1d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: _Sizes = 1,
    padding: _Padding = 0,
    dilation: _Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate `input`, (N, C, L) or (C, L), with `weight`, (K, C / groups, S)."""
    return _convolve(1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: _Sizes = 1,
    padding: _Padding = 0,
    dilation: _Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate `input`, (N, C, H, W) or (C, H, W), with `weight`, (K, C / groups, R, S)."""
    return _convolve(2, input, weight, bias, stride, padding, dilation, groups)


def conv3d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: _Sizes = 1,
    padding: _Padding = 0,
    dilation: _Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate `input`, (N, C, D, H, W) or one image, with `weight`, (K, C / groups, T, R, S)."""
    return _convolve(3, input, weight, bias, stride, padding, dilation, groups)


def conv_transpose2d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: _Sizes = 1,
    padding: _Sizes = 0,
    output_padding: _Sizes = 0,
    groups: int = 1,
    dilation: _Sizes = 1,
) -> Tensor:
    """The transpose of `conv2d`, for `input`, (N, C, H, W) or (C, H, W), and (C, K / groups, R, S).

    A strided `conv2d` gives several sizes the same result; `output_padding` chooses among them.
    """
    name = "conv_transpose2d"
    x, weight, _ = operands = _operands(name, 2, input, weight, bias, groups)
    stride = _per_axis(name, "stride", stride, 2, 1)
    padding = _per_axis(name, "padding", padding, 2, 0)
    dilation = _per_axis(name, "dilation", dilation, 2, 1)
    extra = _per_axis(name, "output_padding", output_padding, 2, 0)
    if any(extra[i] >= max(stride[i], dilation[i]) for i in range(2)):
        raise ValueError(
            f"{name}: output_padding {extra} must be less than the stride {stride} "
            f"or the dilation {dilation}"
        )
    channels, filters, *taps = weight.shape
    sizes = x.shape[-2:]
    lengths = tuple(
        (sizes[i] - 1) * stride[i] - 2 * padding[i] + (taps[i] - 1) * dilation[i] + extra[i] + 1
        for i in range(2)
    )
    window = _Window(groups, stride, padding, dilation)
    return _layer(name, "conv_transpose", operands, window, (channels, filters * groups), lengths)
