"""Convolutions, with PyTorch's signatures and layouts.

A convolution y = x * w is linear in x and in w. So three primitives, each of which computes one of
those arrays from the other two, are all that its gradients of any order need.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from .. import _core
from .._base.operands import is_inexact, promoted, require_choice
from .._base.typing import ArrayLike, Shape
from .._core import Tensor
from .._tools.custom_gradient import is_tracked, with_gradient
from ._options import Sizes, per_axis

_Padding = Sizes | Literal["same", "valid"]

# For each primitive and each of its inputs: the primitive that gives that input's gradient, and
# whether its first input is the result's gradient or the other input.
_GRADIENTS = {
    "conv": (("conv_transpose", True), ("conv_weights", False)),
    "conv_transpose": (("conv", True), ("conv_weights", True)),
    "conv_weights": (("conv_transpose", False), ("conv", False)),
}


def _computed(primitive: str, a: Tensor, b: Tensor, window: Shape, shape: Shape) -> Tensor:
    if not (a.size and b.size):
        return _core.full(shape, 0, a.dtype, a.device)
    (result,) = _core.call(primitive, (a, b), *window, *(1, 1, *shape[2:])[-3:])
    return result if result.ndim == a.ndim else result.sum(0).astype(a.dtype, copy=False)


def _apply(primitive: str, a: Tensor, b: Tensor, window: Shape, shape: Shape) -> Tensor:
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


def _check_shapes(name: str, axes: int, x: Shape, weight: Shape, groups: int) -> None:
    if len(x) not in (axes + 1, axes + 2):
        raise ValueError(
            f"{name}: the input must have {axes + 1} or {axes + 2} axes, not shape {x}"
        )
    if len(weight) != axes + 2 or 0 in weight[2:]:
        raise ValueError(
            f"{name}: the weight must have {axes + 2} axes and at least one tap, not shape {weight}"
        )
    if groups < 1 or weight[0] % groups:
        raise ValueError(
            f"{name}: groups must be a positive divisor of the first axis of the weight of shape "
            f"{weight}, not {groups}"
        )


def _padding_of(name: str, given: Shape | str, stride: Shape, reach: Shape) -> tuple[Shape, Shape]:
    """What is added before each axis, and at both of its ends together."""
    if not isinstance(given, str):
        return given, tuple(2 * each for each in given)
    require_choice(name, "padding", given, ("same", "valid"))
    if given == "same" and max(stride) > 1:
        raise ValueError(f"{name}: padding 'same' needs a stride of 1, not {stride}")
    added = reach if given == "same" else (0,) * len(reach)
    return tuple(both // 2 for both in added), added


@lru_cache(1024)  # it takes longer than a small layer's kernels
def _plan(
    name: str,
    x: Shape,
    weight: Shape,
    stride: Shape,
    padding: Shape | str,
    dilation: Shape,
    groups: int,
    extra: Shape | None,
) -> tuple[Shape, Shape]:
    """The primitives' attributes that say how the weights slide, and the shape of a batch's result.

    Only a transposed convolution has `extra`, its output padding.
    """
    axes = len(stride)
    _check_shapes(name, axes, x, weight, groups)
    reach = tuple((taps - 1) * step for taps, step in zip(weight[2:], dilation, strict=True))
    before, added = _padding_of(name, padding, stride, reach)
    sizes = x[-axes:]
    if extra is None:
        channels, filters = weight[1] * groups, weight[0]
        lengths = [(sizes[i] + added[i] - reach[i] - 1) // stride[i] + 1 for i in range(axes)]
    elif all(extra[i] < max(stride[i], dilation[i]) for i in range(axes)):
        channels, filters = weight[0], weight[1] * groups
        lengths = [
            (sizes[i] - 1) * stride[i] + 1 + reach[i] - added[i] + extra[i] for i in range(axes)
        ]
    else:
        raise ValueError(
            f"{name}: output_padding {extra} must be less than the stride {stride} "
            f"or the dilation {dilation}"
        )
    if x[-axes - 1] != channels:
        raise ValueError(
            f"{name}: a weight of shape {weight} with groups={groups} takes {channels} channels, "
            f"but the input of shape {x} has {x[-axes - 1]}"
        )
    if min(lengths) < 1:
        raise ValueError(
            f"{name}: an input of shape {x} is too small for a weight of shape {weight} "
            f"with padding {padding!r} and dilation {dilation}"
        )
    ones, zeros = (1,) * (3 - axes), (0,) * (3 - axes)
    window = groups, *ones, *stride, *zeros, *before, *ones, *dilation
    return window, (x[0] if len(x) == len(weight) else 1, filters, *lengths)


def _operands(name: str, *given: ArrayLike) -> Sequence[Tensor]:
    """`given` as tensors of their common real floating dtype."""
    tensors = [x for x in given if isinstance(x, Tensor)]
    is_ready = len(tensors) == len(given) and len({x.dtype for x in tensors}) == 1
    if not is_ready or not is_inexact(tensors[0]):
        tensors = promoted(*given, inexact=True)
    if tensors[0].dtype.kind == "c":
        raise TypeError(f"{name}: the operands must be real, not {tensors[0].dtype}")
    return tensors


def _layer(
    name: str,
    axes: int,
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None,
    stride: Sizes,
    padding: _Padding,
    dilation: Sizes,
    groups: int,
    extra: Shape | None = None,
) -> Tensor:
    """Apply a layer to a batch or to one image."""
    x, weight, *biases = _operands(name, x, weight, *(() if bias is None else (bias,)))
    window, shape = _plan(
        name,
        x.shape,
        weight.shape,
        per_axis(name, "stride", stride, axes, 1),
        padding if isinstance(padding, str) else per_axis(name, "padding", padding, axes, 0),
        per_axis(name, "dilation", dilation, axes, 1),
        operator.index(groups),
        extra,
    )
    batch = x if x.ndim == weight.ndim else x[None]
    result = _apply("conv" if extra is None else "conv_transpose", batch, weight, window, shape)
    if biases:
        if biases[0].shape != shape[1:2]:
            raise ValueError(
                f"{name}: the bias must have shape {shape[1:2]}, not {biases[0].shape}"
            )
        result = result + biases[0].reshape(shape[1:2] + (1,) * axes)
    return result if batch is x else result[0]


def conv1d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: Sizes = 1,
    padding: _Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate `input`, (N, C, L) or (C, L), with `weight`, (K, C / groups, S)."""
    return _layer("conv1d", 1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: Sizes = 1,
    padding: _Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate `input`, (N, C, H, W) or (C, H, W), with `weight`, (K, C / groups, R, S)."""
    return _layer("conv2d", 2, input, weight, bias, stride, padding, dilation, groups)


def conv3d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: Sizes = 1,
    padding: _Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate `input`, (N, C, D, H, W) or one image, with `weight`, (K, C / groups, T, R, S)."""
    return _layer("conv3d", 3, input, weight, bias, stride, padding, dilation, groups)


def conv_transpose2d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """The transpose of `conv2d`, for `input`, (N, C, H, W) or (C, H, W), and (C, K / groups, R, S).

    A strided `conv2d` gives several sizes the same result; `output_padding` chooses among them.
    """
    name = "conv_transpose2d"
    padding = per_axis(name, "padding", padding, 2, 0)
    extra = per_axis(name, "output_padding", output_padding, 2, 0)
    return _layer(name, 2, input, weight, bias, stride, padding, dilation, groups, extra)
