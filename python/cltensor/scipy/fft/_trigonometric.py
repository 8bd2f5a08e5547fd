"""Cosine and sine transforms of types 1 to 4, each from one Fourier transform.

Type 1 transforms the signal's symmetric extension. The others take a transform of the signal's own
length, with its even samples followed by its odd ones backwards (Makhoul's order), between twiddle
factors. Their sine transforms are cosine transforms with one side reversed, and alternating signs
on the other.
"""

import math
from collections.abc import Callable

from ... import _core
from ..._array.offsets import pick
from ..._base.operands import axis_index, floating, require_choice, widened
from ..._base.typing import ArrayLike, Axes, ShapeLike
from ..._core import Tensor
from ..._functions.join_split import concat
from ..._functions.repeat_roll_pad import pad
from ..._functions.shapes import moveaxis
from ...fft import fft, rfft
from ._fourier import lengths_and_axes

_ROOT_2 = math.sqrt(2)


def _places(x: Tensor) -> Tensor:
    return _core.iota(x.shape[-1], x.device)


def _angles(x: Tensor, step: float, first: float = 0) -> Tensor:
    """`first + step * k` half turns at each place `k`, over the length."""
    return (_places(x).astype(x.real.dtype) * step + first) * (math.pi / x.shape[-1])


def _turned(x: Tensor, angles: Tensor) -> Tensor:
    """Real `x` times `exp(-1j * angles)`."""
    return x * _core.cos(angles) - 1j * (x * _core.sin(angles))


def _turned_real_part(z: Tensor, angles: Tensor) -> Tensor:
    return z.real * _core.cos(angles) + z.imag * _core.sin(angles)


def _scaled_at(x: Tensor, factor: float, *, both_ends: bool = False) -> Tensor:
    """`x` with its first sample scaled, and perhaps its last."""
    places = _places(x)
    is_end = (places == 0) | (places == x.shape[-1] - 1) if both_ends else places == 0
    return _core.where(is_end, x * factor, x)


def _alternated(x: Tensor) -> Tensor:
    return _core.where(_places(x) & 1 == 0, x, -x)


def _cosine(x: Tensor, type: int, orthogonalize: bool) -> Tensor:
    """Without normalisation, along the last axis of real `x`."""
    if type == 1:
        x = _scaled_at(x, _ROOT_2, both_ends=True) if orthogonalize else x
        y = rfft(concat([x, x[..., -2:0:-1]], -1)).real
        return _scaled_at(y, 1 / _ROOT_2, both_ends=True) if orthogonalize else y
    if type == 3:
        x = _scaled_at(x, 1 / _ROOT_2 if orthogonalize else 0.5)
        y, places = fft(_turned(x, _angles(x, 0.5))).real, _places(x)
        order = _core.where(places & 1 == 0, places >> 1, x.shape[-1] - 1 - (places >> 1))
        return 2 * pick(y, order, x.ndim - 1)
    even, odd = x[..., ::2], x[..., 1::2][..., ::-1]
    if type == 4:
        spectrum = fft(_turned(concat([even, -odd], -1), _angles(x, 1)))
        return 2 * _turned_real_part(spectrum, _angles(x, 0.5, 0.25))
    y = 2 * _turned_real_part(fft(concat([even, odd], -1)), _angles(x, 0.5))
    return _scaled_at(y, 1 / _ROOT_2) if orthogonalize else y


def _sine(x: Tensor, type: int, orthogonalize: bool) -> Tensor:
    if type == 1:
        zero = _core.full((*x.shape[:-1], 1), 0, x.dtype, x.device)
        return -rfft(concat([zero, x, zero, -x[..., ::-1]], -1)).imag[..., 1:-1]
    if type == 2:
        return _cosine(_alternated(x), type, orthogonalize)[..., ::-1]
    return _alternated(_cosine(x[..., ::-1], type, orthogonalize))


def _transform(
    name: str,
    x: Tensor,
    type: int,
    n: int | None,
    axis: int,
    norm: str | None,
    orthogonalize: bool | None,
) -> Tensor:
    require_choice(name, "type", type, (1, 2, 3, 4))
    require_choice(name, "norm", norm, (None, "backward", "ortho", "forward"))
    if x.dtype.kind == "c":
        real, imaginary = (
            _transform(name, part, type, n, axis, norm, orthogonalize) for part in (x.real, x.imag)
        )
        return real + 1j * imaginary
    is_inverse, is_cosine = name.startswith("i"), "dct" in name
    x = moveaxis(x, axis_index(axis, x.ndim), -1)
    n = x.shape[-1] if n is None else n
    period = 2 * (n if type > 1 else n - 1 if is_cosine else n + 1)
    if n < 1 or not period:
        raise ValueError(f"{name}: a length of {n} is too short for type {type}")
    if n > x.shape[-1]:
        x = pad(x, [(0, 0)] * (x.ndim - 1) + [(0, n - x.shape[-1])])

    type = 5 - type if is_inverse and type in (2, 3) else type
    orthogonalize = norm == "ortho" if orthogonalize is None else orthogonalize
    y = (_cosine if is_cosine else _sine)(x[..., :n], type, orthogonalize)
    power = 0.5 if norm == "ortho" else float(is_inverse != (norm == "forward"))
    return moveaxis(y * period**-power, -1, axis)


def _along_axis(name: str, doc: str) -> Callable[..., Tensor]:
    def function(
        x: ArrayLike,
        type: int = 2,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
    ) -> Tensor:
        return _transform(name, widened(floating(x)), type, n, axis, norm, orthogonalize)

    function.__name__, function.__doc__ = name, doc
    return function


def _along_axes(name: str) -> Callable[..., Tensor]:
    def function(
        x: ArrayLike,
        type: int = 2,
        s: ShapeLike | None = None,
        axes: Axes = None,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
    ) -> Tensor:
        y = widened(floating(x))
        lengths, chosen = lengths_and_axes(name, y, s, axes)
        for n, axis in zip(lengths or [None] * len(chosen), chosen, strict=True):
            y = _transform(name, y, type, n, axis, norm, orthogonalize)
        return y if chosen else y.copy()

    function.__name__, function.__doc__ = name, f"`{name[:-1]}` along each of `axes`."
    return function


dct = _along_axis("dct", "The cosine transform along `axis`, which is first cut or padded to `n`.")
dst = _along_axis("dst", "The sine transform along `axis`, which is first cut or padded to `n`.")
idct = _along_axis("idct", "The inverse of `dct`.")
idst = _along_axis("idst", "The inverse of `dst`.")
dctn, dstn, idctn, idstn = map(_along_axes, ("dctn", "dstn", "idctn", "idstn"))
