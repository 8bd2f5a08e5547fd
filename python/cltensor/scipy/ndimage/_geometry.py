"""Geometric transforms. Each says where in the input every element of the output lies."""

import math
import operator
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _core
from ..._array.offsets import along
from ..._base.operands import axis_tuple, beside, integers
from ..._base.typing import ArrayLike, HostArray, Shape, ShapeLike
from ..._core import Tensor
from ._arguments import Output, OutputLike, checked_mode, on_the_host, per_axis, real_image
from ._sampling import is_filter, sampled, shifted
from ._splines import checked_order


def _image(name: str, input: ArrayLike, *others: object) -> Tensor:
    x = beside(input, *others)
    if not x.ndim:
        raise RuntimeError(f"{name}: input must have at least one axis")
    return x


def _options(name: str, order: int, mode: str) -> tuple[int, str]:
    return checked_order(name, order), checked_mode(name, mode)


def _indices(x: Tensor, shape: Shape) -> list[Tensor]:
    """The indices along each axis of `shape`, as floats on the device of `x`."""
    return [
        along(_core.iota(length, x.device).astype(x.device._default_float), axis, len(shape))
        for axis, length in enumerate(shape)
    ]


def _affine(indices: Sequence[Tensor], matrix: HostArray, offsets: Sequence[float]) -> list[Tensor]:
    coordinates = []
    for row, offset in zip(matrix.tolist(), offsets, strict=True):
        total: Any = float(offset)
        for index, factor in zip(indices, row, strict=True):
            total = total + index * factor
        coordinates.append(total)
    return coordinates


def map_coordinates(
    input: ArrayLike,
    coordinates: ArrayLike,
    output: OutputLike = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> Any:
    """The image interpolated at `coordinates`, which has one row for each of its axes."""
    name = "map_coordinates"
    rows = coordinates if isinstance(coordinates, list | tuple) else [coordinates]
    x = _image(name, input, *rows, output)
    points = real_image(name, coordinates, x)
    if points.ndim < 2 or len(points) != x.ndim:
        raise RuntimeError(
            f"{name}: coordinates must have shape ({x.ndim}, n, ...), not {points.shape}"
        )
    out = Output(name, output, x, points.shape[1:])
    places = {axis: points[axis].astype(x.device._default_float) for axis in range(x.ndim)}
    return sampled(x, places, out, *_options(name, order, mode), cval, prefilter)


def affine_transform(
    input: ArrayLike,
    matrix: ArrayLike,
    offset: float | Sequence[float] = 0.0,
    output_shape: ShapeLike | None = None,
    output: OutputLike = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> Any:
    """The image interpolated at `matrix @ index + offset`, for each index of the output.

    `matrix` may also be a diagonal, or have the offset as one more column.
    """
    name = "affine_transform"
    x, factors = _image(name, input, matrix, output), on_the_host(matrix).astype(float)
    if output_shape is None:
        output_shape = output.shape if isinstance(output, Tensor | np.ndarray) else x.shape
    shape, ndim = integers(output_shape), x.ndim
    if not shape or min(shape) < 0:
        raise (ValueError if shape else RuntimeError)(f"{name}: output_shape cannot be {shape}")
    if factors.shape in ((ndim, ndim + 1), (ndim + 1, ndim + 1)):
        if len(factors) > ndim and factors[ndim].tolist() != [0] * ndim + [1]:
            raise ValueError(f"{name}: a homogeneous matrix cannot end in the row {factors[ndim]}")
        factors, offset = factors[:ndim, :ndim], factors[:ndim, ndim].tolist()
    if factors.shape != (ndim, len(shape)) and not factors.shape == (ndim,) == (len(shape),):
        raise RuntimeError(
            f"{name}: a matrix of shape {factors.shape} does not map {len(shape)} axes to {ndim}"
        )
    out, offsets = Output(name, output, x, shape), per_axis(name, "offset", offset, ndim)
    indices = _indices(x, shape)
    if factors.ndim == 2:
        places = _affine(indices, factors, offsets)
    else:  # SciPy shifts before it scales, and the rounding decides what lies just outside.
        places = [
            (index + float(start) / factor) * factor if factor else index * 0 + float(start)
            for index, factor, start in zip(indices, factors.tolist(), offsets, strict=True)
        ]
    return sampled(x, dict(enumerate(places)), out, *_options(name, order, mode), cval, prefilter)


def shift(
    input: ArrayLike,
    shift: float | Sequence[float],
    output: OutputLike = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> Any:
    """The image moved by `shift` elements, which need not be whole."""
    x, (order, mode) = _image("shift", input, output), _options("shift", order, mode)
    distances = [float(distance) for distance in per_axis("shift", "shift", shift, x.ndim)]
    out = Output("shift", output, x)
    if is_filter(x, distances, out, order, mode):
        return shifted(x, distances, out, order, mode, cval, prefilter)
    places = {axis: index - distances[axis] for axis, index in enumerate(_indices(x, x.shape))}
    return sampled(x, places, out, order, mode, cval, prefilter)


def zoom(
    input: ArrayLike,
    zoom: float | Sequence[float],
    output: OutputLike = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Any:
    """The image scaled by `zoom`: between its outer pixels' centres, or edges with `grid_mode`."""
    x, (order, mode) = _image("zoom", input, output), _options("zoom", order, mode)
    factors = [float(factor) for factor in per_axis("zoom", "zoom", zoom, x.ndim)]
    shape = tuple(round(n * factor) for n, factor in zip(x.shape, factors, strict=True))
    if min(shape) < 0:
        raise ValueError(f"zoom: factors cannot be negative, but are {factors}")
    out = Output("zoom", output, x, shape)
    if prefilter and set(factors) == {1}:
        return out.filled(x.copy())
    if grid_mode and mode in ("constant", "wrap"):
        warnings.warn(f"with grid_mode, mode grid-{mode} is recommended over {mode}", stacklevel=2)
    places = {}
    for axis, index in enumerate(_indices(x, shape)):
        old, new = x.shape[axis], shape[axis]
        if grid_mode:
            places[axis] = (index + 0.5) * (old / max(new, 1)) - 0.5
        else:  # Rounding must not put the last sample outside.
            places[axis] = _core.minimum(index * ((old - 1) / max(new - 1, 1)), old - 1)
    return sampled(x, places, out, order, mode, cval, prefilter)


def _cosine_and_sine(degrees: float) -> tuple[float, float]:
    """Exact at right angles, where an error would put a whole edge outside the image.

    An odd multiple of 45 degrees is reduced away from 0, as in SciPy: its last bit decides ties.
    """
    quarters = int(degrees / 90 + math.copysign(0.5, degrees))
    rest = degrees - 90 * quarters
    c, s = math.cos(math.radians(rest)), math.sin(math.radians(rest))
    if abs(rest) == 45:  # Windows rounds this sine the other way
        s = math.copysign(math.nextafter(c, 0), rest)
    return [(c, s), (-s, c), (-c, -s), (s, -c)][quarters % 4]


def rotate(
    input: ArrayLike,
    angle: float,
    axes: Sequence[int] = (1, 0),
    reshape: bool = True,
    output: OutputLike = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> Any:
    """The image turned by `angle` degrees in the plane of `axes`; with `reshape`, all of it."""
    x = beside(input, output)
    if x.ndim < 2 or len(axes) != 2:
        raise ValueError(f"rotate: axes {tuple(axes)} are no plane of an image of shape {x.shape}")
    plane = sorted(axis_tuple(axes, x.ndim))
    c, s = _cosine_and_sine(float(angle))
    matrix = np.array([[c, s], [-s, c]])
    old = np.array([x.shape[axis] for axis in plane])
    new = (np.abs(matrix) @ old + 0.5).astype(int) if reshape else old
    lengths = dict(zip(plane, map(operator.index, new), strict=True))
    shape = tuple(lengths.get(axis, length) for axis, length in enumerate(x.shape))
    offsets = (old - 1) / 2 - matrix @ ((new - 1) / 2)
    indices = _indices(x, shape)
    places = dict(zip(plane, _affine([indices[i] for i in plane], matrix, offsets), strict=True))
    out = Output("rotate", output, x, shape)
    return sampled(x, places, out, *_options("rotate", order, mode), cval, prefilter)
