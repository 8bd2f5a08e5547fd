"""Linear filters: correlation with any weights, and the smoothing and derivative filters."""

import functools
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.polynomial import hermite_e

from ... import _core
from ..._base.operands import axis_index, axis_tuple, beside, kind_of
from ..._base.typing import ArrayLike, Axes, HostArray
from ..._core import Tensor
from ._arguments import (
    Integers,
    Modes,
    Output,
    OutputLike,
    on_the_host,
    per_axis,
    placed,
    reach,
    truncated,
)
from ._sums import sum_along, sum_over
from ._windows import Pass, combined_runs, extended, filter_mode, in_passes

_LEAST_SIGMA = 1e-15


def _weights(value: ArrayLike, *, convolves: bool) -> Any:
    """The weights to multiply by, in the order of the image's elements.

    They come to the host, and reach kernels as arguments, unless they need a gradient.
    """
    if isinstance(value, Tensor) and value.requires_grad:
        weights: Any = value
    else:
        weights = on_the_host(value)
        weights = weights.astype(complex if weights.dtype.kind == "c" else float)
    if convolves:
        return weights[(..., *(slice(None, None, -1),) * weights.ndim)]
    return weights.conj() if weights.dtype.kind == "c" else weights


def _weighted(
    name: str, out: Output, weights: Any, axis: int, mode: object, margins: Any = None
) -> Pass:
    in_order = kind_of(out.dtype) in "biu"
    apply = functools.partial(
        sum_along, weights=weights, axis=axis, working=out.working, in_order=in_order
    )
    return Pass(axis, margins or reach(name, len(weights), 0), filter_mode(name, mode), apply)


def _along_one_axis(
    name: str,
    input: ArrayLike,
    weights: ArrayLike,
    axis: int,
    output: OutputLike,
    mode: str,
    cval: complex,
    origin: int,
) -> Any:
    x, convolves = beside(input, weights, output), name == "convolve1d"
    taps = _weights(weights, convolves=convolves)
    if taps.ndim != 1 or not taps.size:
        raise RuntimeError(f"{name}: weights must be a nonempty vector, not of shape {taps.shape}")
    out = Output(name, output, x, is_complex=taps.dtype.kind == "c")
    margins = reach(name, taps.size, origin)[:: -1 if convolves else 1]
    only = _weighted(name, out, taps, axis_index(axis, x.ndim), mode, margins)
    return out.filled(in_passes(x, [only], cval, out.dtype))


def correlate1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    output: OutputLike = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Any:
    """The correlation of each line along `axis` with the vector `weights`."""
    return _along_one_axis("correlate1d", input, weights, axis, output, mode, cval, origin)


def convolve1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    output: OutputLike = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Any:
    """The convolution of each line along `axis` with the vector `weights`."""
    return _along_one_axis("convolve1d", input, weights, axis, output, mode, cval, origin)


def _along_axes(
    name: str,
    input: ArrayLike,
    weights: ArrayLike,
    output: OutputLike,
    mode: str,
    cval: complex,
    origin: Integers,
    axes: Axes,
) -> Any:
    x, convolves = beside(input, weights, output), name == "convolve"
    taps, reaches = placed(name, _weights(weights, convolves=convolves), origin, axes, x.ndim)
    out = Output(name, output, x, is_complex=taps.dtype.kind == "c")
    if convolves:
        reaches = [(after, before) for before, after in reaches]
    padded = extended(x, reaches, filter_mode(name, mode), cval, out.dtype)
    return out.filled(sum_over(padded, taps, x.shape, out.working))


def correlate(
    input: ArrayLike,
    weights: ArrayLike,
    output: OutputLike = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """The correlation with `weights`, which has an axis for each of `axes`."""
    return _along_axes("correlate", input, weights, output, mode, cval, origin, axes)


def convolve(
    input: ArrayLike,
    weights: ArrayLike,
    output: OutputLike = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """The convolution with `weights`, which has an axis for each of `axes`."""
    return _along_axes("convolve", input, weights, output, mode, cval, origin, axes)


def _bell(name: str, sigma: float, order: int, truncate: float, radius: int | None) -> HostArray:
    """The weights to correlate with for a Gaussian, or for its derivative of some order."""
    sigma = float(sigma)
    radius = int(truncate * sigma + 0.5) if radius is None else radius
    if not isinstance(radius, numbers.Integral) or radius < 0:
        raise ValueError(f"{name}: the radius must be a nonnegative integer, not {radius}")
    if order < 0:
        raise ValueError(f"{name}: order cannot be negative, but is {order}")
    places = np.arange(-radius, radius + 1)
    bell: HostArray = np.exp(-0.5 / (sigma * sigma) * places**2)
    bell /= bell.sum()
    if order:  # A Gaussian's derivatives are itself times Hermite's polynomials.
        bell *= hermite_e.hermeval(places / sigma, [0] * order + [sigma**-order])
    return bell


def gaussian_filter1d(
    input: ArrayLike,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: OutputLike = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Any:
    """A Gaussian blur along `axis`, or its derivative of some `order`."""
    name = "gaussian_filter1d"
    weights = _bell(name, sigma, order, truncate, radius)
    return _along_one_axis(name, input, weights, axis, output, mode, cval, 0)


def _blurred(
    name: str,
    x: Tensor,
    out: Output,
    axes: Sequence[int],
    sigma: Any,
    order: Any,
    mode: Modes,
    cval: complex,
    truncate: float = 4.0,
    radius: Any = None,
) -> Tensor:
    given = dict(sigma=sigma, order=order, mode=mode, radius=radius)
    columns = [per_axis(name, key, value, len(axes)) for key, value in given.items()]
    passes = [
        _weighted(name, out, _bell(name, spread, degree, truncate, extent), axis, boundary)
        for axis, spread, degree, boundary, extent in zip(axes, *columns, strict=True)
        if spread > _LEAST_SIGMA
    ]
    return in_passes(x, passes, cval, out.dtype)


def gaussian_filter(
    input: ArrayLike,
    sigma: float | Sequence[float],
    order: Integers = 0,
    output: OutputLike = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: Integers | None = None,
    axes: Axes = None,
) -> Any:
    """A Gaussian blur, or its derivative of some `order` along each axis."""
    name, x = "gaussian_filter", beside(input, output)
    out, chosen = Output(name, output, x), axis_tuple(axes, x.ndim)
    return out.filled(_blurred(name, x, out, chosen, sigma, order, mode, cval, truncate, radius))


def _gaussian_derivatives(
    name: str,
    x: Tensor,
    out: Output,
    order: int,
    sigma: Any,
    mode: Modes,
    cval: complex,
    axes: Axes,
    options: dict[str, Any],
) -> list[Tensor]:
    """The blurred derivative along each of `axes`. Its axis chooses the mode of all its passes."""
    if unknown := options.keys() - {"truncate", "radius"}:
        raise TypeError(f"{name}: unexpected keyword argument {min(unknown)!r}")
    chosen = axis_tuple(axes, x.ndim)
    return [
        _blurred(name, x, out, chosen, sigma, orders, boundary, cval, **options)
        for axis, boundary in zip(chosen, per_axis(name, "mode", mode, len(chosen)), strict=True)
        for orders in [[order if other == axis else 0 for other in chosen]]
    ]


def gaussian_laplace(
    input: ArrayLike,
    sigma: float | Sequence[float],
    output: OutputLike = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Any:
    """The Laplacian of a Gaussian blur. `truncate` and `radius` are as in `gaussian_filter`."""
    name, x = "gaussian_laplace", beside(input, output)
    out = Output(name, output, x)
    terms = _gaussian_derivatives(name, x, out, 2, sigma, mode, cval, axes, kwargs)
    return out.filled(functools.reduce(_core.add, terms) if terms else x.copy())


def gaussian_gradient_magnitude(
    input: ArrayLike,
    sigma: float | Sequence[float],
    output: OutputLike = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Any:
    """The length of the gradient of a Gaussian blur, which takes `truncate` and `radius`."""
    name, x = "gaussian_gradient_magnitude", beside(input, output)
    out = Output(name, output, x)
    slopes = _gaussian_derivatives(name, x, out, 1, sigma, mode, cval, axes, kwargs)
    if not slopes:
        return out.filled(x.copy())
    return out.filled(_core.sqrt(functools.reduce(_core.add, (each * each for each in slopes))))


def laplace(
    input: ArrayLike,
    output: OutputLike = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
) -> Any:
    """The sum of the second differences along `axes`."""
    x = beside(input, output)
    out, chosen = Output("laplace", output, x), axis_tuple(axes, x.ndim)
    second = np.array([1.0, -2.0, 1.0])
    terms = [
        in_passes(x, [_weighted("laplace", out, second, axis, boundary)], cval, out.dtype)
        for axis, boundary in zip(
            chosen, per_axis("laplace", "mode", mode, len(chosen)), strict=True
        )
    ]
    return out.filled(functools.reduce(_core.add, terms) if terms else x.copy())


def _edges(
    name: str,
    smoothing: list[float],
    input: ArrayLike,
    axis: int,
    output: OutputLike,
    mode: Modes,
    cval: complex,
) -> Any:
    x = beside(input, output)
    out, axis = Output(name, output, x), axis_index(axis, x.ndim)
    modes = per_axis(name, "mode", mode, x.ndim)
    weights = {axis: [-1.0, 0.0, 1.0]} | {i: smoothing for i in range(x.ndim) if i != axis}
    passes = [_weighted(name, out, np.array(taps), i, modes[i]) for i, taps in weights.items()]
    return out.filled(in_passes(x, passes, cval, out.dtype))


def sobel(
    input: ArrayLike,
    axis: int = -1,
    output: OutputLike = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
) -> Any:
    """The central difference along `axis`, smoothed by (1, 2, 1) along the others."""
    return _edges("sobel", [1.0, 2.0, 1.0], input, axis, output, mode, cval)


def prewitt(
    input: ArrayLike,
    axis: int = -1,
    output: OutputLike = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
) -> Any:
    """The central difference along `axis`, smoothed by (1, 1, 1) along the others."""
    return _edges("prewitt", [1.0, 1.0, 1.0], input, axis, output, mode, cval)


def _averaging(name: str, out: Output, axis: int, size: int, mode: object, origin: int) -> Pass:
    def add(a: Tensor, b: Tensor) -> Tensor:
        return a.astype(out.working, copy=False) + b.astype(out.working, copy=False)

    def apply(padded: Tensor) -> Tensor:
        return truncated(combined_runs(add, padded, axis, size), out.working) / size

    return Pass(axis, reach(name, size, origin), filter_mode(name, mode), apply)


def uniform_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: OutputLike = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Any:
    """The mean of `size` neighbours along `axis`."""
    name, x = "uniform_filter1d", beside(input, output)
    out = Output(name, output, x)
    only = _averaging(name, out, axis_index(axis, x.ndim), int(size), mode, origin)
    return out.filled(in_passes(x, [only], cval, out.dtype))


def uniform_filter(
    input: ArrayLike,
    size: Integers = 3,
    output: OutputLike = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """The mean over a box of `size`."""
    name, x = "uniform_filter", beside(input, output)
    out, chosen = Output(name, output, x), axis_tuple(axes, x.ndim)
    given = dict(size=size, mode=mode, origin=origin)
    columns = [per_axis(name, key, value, len(chosen)) for key, value in given.items()]
    passes = [
        _averaging(name, out, axis, int(length), boundary, offset)
        for axis, length, boundary, offset in zip(chosen, *columns, strict=True)
        if length > 1
    ]
    return out.filled(in_passes(x, passes, cval, out.dtype))
