"""The transforms, with NumPy's signatures."""

from collections.abc import Sequence
from operator import index
from typing import SupportsIndex, TypeAlias

from .._base.operands import beside, written
from .._base.typing import ArrayLike
from .._core import Tensor
from ._plans import (
    FFT,
    HFFT,
    IFFT,
    IHFFT,
    IRFFT,
    RFFT,
    Function,
    Norm,
    plan_for_axes,
    plan_for_axis,
)
from ._run import run

Integers: TypeAlias = Sequence[SupportsIndex] | None


def along_axis(
    function: Function,
    a: ArrayLike,
    n: SupportsIndex | None,
    axis: SupportsIndex,
    norm: Norm | None,
    out: Tensor | None,
) -> Tensor:
    """`fft` and its kin."""
    x, length = beside(a, out), None if n is None else index(n)
    result = run(plan_for_axis(function, x.shape, x.strides, length, index(axis), norm), x)
    return result if out is None else written(function.name, result, out)


def along_axes(
    name: str,
    last: Function,
    a: ArrayLike,
    s: Integers,
    axes: Integers,
    norm: Norm | None,
    out: Tensor | None,
) -> Tensor:
    """`fftn` and its kin. `last` is for the last of `axes`."""
    x = beside(a, out)
    lengths = None if s is None else tuple(None if n is None else index(n) for n in s)
    indices = None if axes is None else tuple(map(index, axes))
    result = run(plan_for_axes(name, last, x.shape, x.strides, lengths, indices, norm), x)
    return result if out is None else written(name, result, out)


def fft(
    a: ArrayLike,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: Norm | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The Fourier transform along `axis`, which is first cut or padded with zeros to `n`."""
    return along_axis(FFT, a, n, axis, norm, out)


def ifft(
    a: ArrayLike,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: Norm | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of `fft`."""
    return along_axis(IFFT, a, n, axis, norm, out)


def rfft(
    a: ArrayLike,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: Norm | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The first `n // 2 + 1` bins of a real signal's transform; the rest are their conjugates."""
    return along_axis(RFFT, a, n, axis, norm, out)


def irfft(
    a: ArrayLike,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: Norm | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of `rfft`: a real signal of length `n`, which by default is even."""
    return along_axis(IRFFT, a, n, axis, norm, out)


def hfft(
    a: ArrayLike,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: Norm | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The real transform, of length `n`, of a Hermitian signal of which `a` is the first half."""
    return along_axis(HFFT, a, n, axis, norm, out)


def ihfft(
    a: ArrayLike,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: Norm | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of `hfft`."""
    return along_axis(IHFFT, a, n, axis, norm, out)


def fftn(
    a: ArrayLike,
    s: Integers = None,
    axes: Integers = None,
    norm: Norm | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The Fourier transform along each of `axes`, which are first cut or padded to `s`."""
    return along_axes("fftn", FFT, a, s, axes, norm, out)


def ifftn(
    a: ArrayLike,
    s: Integers = None,
    axes: Integers = None,
    norm: Norm | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of `fftn`."""
    return along_axes("ifftn", IFFT, a, s, axes, norm, out)


def rfftn(
    a: ArrayLike,
    s: Integers = None,
    axes: Integers = None,
    norm: Norm | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`rfft` along the last of `axes`, and `fft` along the others."""
    return along_axes("rfftn", RFFT, a, s, axes, norm, out)


def irfftn(
    a: ArrayLike,
    s: Integers = None,
    axes: Integers = None,
    norm: Norm | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of `rfftn`: a real signal whose `axes` have the lengths `s`."""
    return along_axes("irfftn", IRFFT, a, s, axes, norm, out)


def fft2(
    a: ArrayLike,
    s: Integers = None,
    axes: Integers = (-2, -1),
    norm: Norm | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`fftn`, by default over the last two axes."""
    return along_axes("fft2", FFT, a, s, axes, norm, out)


def ifft2(
    a: ArrayLike,
    s: Integers = None,
    axes: Integers = (-2, -1),
    norm: Norm | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`ifftn`, by default over the last two axes."""
    return along_axes("ifft2", IFFT, a, s, axes, norm, out)


def rfft2(
    a: ArrayLike,
    s: Integers = None,
    axes: Integers = (-2, -1),
    norm: Norm | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`rfftn`, by default over the last two axes."""
    return along_axes("rfft2", RFFT, a, s, axes, norm, out)


def irfft2(
    a: ArrayLike,
    s: Integers = None,
    axes: Integers = (-2, -1),
    norm: Norm | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`irfftn`, by default over the last two axes."""
    return along_axes("irfft2", IRFFT, a, s, axes, norm, out)
