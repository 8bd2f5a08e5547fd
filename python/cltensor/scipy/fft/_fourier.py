"""The Fourier transforms of `cltensor.fft`, under SciPy's signatures.

`overwrite_x` and `workers` only permit what a device has no use for, and change no result.
"""

import operator
from collections.abc import Callable
from typing import Any

from ... import _core
from ... import fft as transforms
from ..._base.operands import axis_tuple, integers, widened
from ..._base.typing import ArrayLike, Axes, Shape, ShapeLike
from ..._core import Tensor

Transform = Callable[..., Tensor]


def _operand(name: str, x: ArrayLike, plan: object) -> Tensor:
    if plan is not None:
        raise NotImplementedError(f"{name}: plans are made and cached by the library")
    return widened(_core.asarray(x))


def lengths_and_axes(
    name: str, x: Tensor, s: ShapeLike | None, axes: Axes
) -> tuple[Shape | None, Shape]:
    """SciPy's reading of `s` and `axes`: by default the last axes, and -1 for a whole one."""
    lengths = None if s is None else integers(s)
    if axes is None and lengths is not None:
        axes = range(-len(lengths), 0)
    chosen = axis_tuple(axes, x.ndim)
    if lengths is None:
        return None, chosen
    if len(lengths) != len(chosen):
        raise ValueError(f"{name}: s {lengths} and axes {chosen} differ in length")
    pairs = zip(lengths, chosen, strict=True)
    return tuple(x.shape[axis] if n == -1 else n for n, axis in pairs), chosen


def _named(function: Transform, name: str) -> Transform:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = getattr(transforms, name).__doc__
    return function


def _along_axis(name: str) -> Transform:
    transform: Transform = getattr(transforms, name)

    def function(
        x: ArrayLike,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
    ) -> Tensor:
        return transform(_operand(name, x, plan), n, axis, norm)

    return _named(function, name)


def _along_axes(name: str, default: Any = None) -> Transform:
    transform: Transform = getattr(transforms, name)

    def function(
        x: ArrayLike,
        s: ShapeLike | None = None,
        axes: Axes = default,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
    ) -> Tensor:
        x = _operand(name, x, plan)
        return transform(x, *lengths_and_axes(name, x, s, axes), norm)

    return _named(function, name)


fft, ifft, rfft, irfft = map(_along_axis, ("fft", "ifft", "rfft", "irfft"))
hfft, ihfft = map(_along_axis, ("hfft", "ihfft"))
fftn, ifftn, rfftn, irfftn = map(_along_axes, ("fftn", "ifftn", "rfftn", "irfftn"))
fft2, ifft2, rfft2, irfft2 = (
    _along_axes(name, (-2, -1)) for name in ("fft2", "ifft2", "rfft2", "irfft2")
)


def next_fast_len(target: int, real: bool = False) -> int:
    """The least length from `target` up with no prime factor over 11, or if `real` over 5."""
    target = operator.index(target)
    if target < 0:
        raise ValueError(f"next_fast_len: the target must not be negative, not {target}")
    if not target:
        return 0
    odd = [1]
    for prime in (3, 5) if real else (3, 5, 7, 11):
        for product in odd:  # which goes on through those that it adds
            if product * prime < 2 * target:
                odd.append(product * prime)
    return min(product << ((target - 1) // product).bit_length() for product in odd)
