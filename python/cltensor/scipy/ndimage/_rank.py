"""Filters that pick one neighbour by its rank: the least, the greatest, the median or any other."""

import functools
import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import _core
from ..._base.operands import axis_index, axis_tuple
from ..._base.typing import ArrayLike, Axes
from ._arguments import (
    Integers,
    Modes,
    Output,
    OutputLike,
    as_element,
    on_the_host,
    per_axis,
    placed,
    reach,
    real_image,
)
from ._selection import selected
from ._windows import Combine, Pass, combined_runs, extended, filter_mode, in_passes


def _extreme(name: str, combine: Combine, axis: int, size: int, mode: object, origin: int) -> Pass:
    apply = functools.partial(combined_runs, combine, axis=axis, size=size)
    return Pass(axis, reach(name, size, origin), filter_mode(name, mode), apply)


def _ranked(
    name: str,
    input: ArrayLike,
    choose: Callable[[int], int],
    size: Integers | None,
    footprint: ArrayLike | None,
    output: OutputLike,
    mode: Modes,
    cval: float,
    origin: Integers,
    axes: Axes,
) -> Any:
    """The neighbour whose rank `choose` gives for the number of neighbours."""
    x = real_image(name, input, footprint, output)
    out, chosen = Output(name, output, x), axis_tuple(axes, x.ndim)
    if footprint is not None:
        if size is not None:
            warnings.warn("ignoring size because footprint is set", stacklevel=3)
        window = on_the_host(footprint).astype(bool)
    elif size is not None:
        window = np.ones([int(n) for n in per_axis(name, "size", size, len(chosen))], bool)
    else:
        raise RuntimeError(f"{name}: give a size or a footprint")
    count = int(np.count_nonzero(window))
    if not count:
        raise ValueError(f"{name}: the footprint has no true element")
    rank = choose(count)
    if not -count <= rank < count:
        raise RuntimeError(f"{name}: there is no rank {rank} among {count} neighbours")
    rank %= count

    if rank in (0, count - 1) and count == window.size:  # A box's extreme is found axis by axis.
        combine = _core.maximum if rank else _core.minimum
        given = dict(size=window.shape, mode=mode, origin=origin)
        columns = [per_axis(name, key, value, len(chosen)) for key, value in given.items()]
        passes = [
            _extreme(name, combine, axis, length, boundary, offset)
            for axis, length, boundary, offset in zip(chosen, *columns, strict=True)
            if length > 1
        ]
        return out.filled(in_passes(x, passes, cval, out.dtype))
    window, reaches = placed(name, window, origin, axes, x.ndim)
    padded = extended(x, reaches, filter_mode(name, mode), as_element(cval, x.dtype), x.dtype)
    return out.filled(selected(padded, window, rank, x.shape))


def minimum_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: OutputLike = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    """The least of `size` neighbours along `axis`."""
    name = "minimum_filter1d"
    x = real_image(name, input, output)
    out = Output(name, output, x)
    only = _extreme(name, _core.minimum, axis_index(axis, x.ndim), size, mode, origin)
    return out.filled(in_passes(x, [only], cval, out.dtype).copy())


def maximum_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: OutputLike = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    """The greatest of `size` neighbours along `axis`."""
    name = "maximum_filter1d"
    x = real_image(name, input, output)
    out = Output(name, output, x)
    only = _extreme(name, _core.maximum, axis_index(axis, x.ndim), size, mode, origin)
    return out.filled(in_passes(x, [only], cval, out.dtype).copy())


def minimum_filter(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: ArrayLike | None = None,
    output: OutputLike = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """The least neighbour in a box of `size`, or under `footprint`."""
    return _ranked(
        "minimum_filter", input, lambda _: 0, size, footprint, output, mode, cval, origin, axes
    )


def maximum_filter(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: ArrayLike | None = None,
    output: OutputLike = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """The greatest neighbour in a box of `size`, or under `footprint`."""
    return _ranked(
        "maximum_filter", input, lambda _: -1, size, footprint, output, mode, cval, origin, axes
    )


def median_filter(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: ArrayLike | None = None,
    output: OutputLike = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """The median neighbour; of an even number, the greater of the middle two."""
    return _ranked(
        "median_filter",
        input,
        lambda count: count // 2,
        size,
        footprint,
        output,
        mode,
        cval,
        origin,
        axes,
    )


def rank_filter(
    input: ArrayLike,
    rank: int,
    size: Integers | None = None,
    footprint: ArrayLike | None = None,
    output: OutputLike = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """The neighbour of some `rank`, which counts from the greatest if it is negative."""
    rank = operator.index(rank)
    return _ranked(
        "rank_filter", input, lambda _: rank, size, footprint, output, mode, cval, origin, axes
    )


def percentile_filter(
    input: ArrayLike,
    percentile: float,
    size: Integers | None = None,
    footprint: ArrayLike | None = None,
    output: OutputLike = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """The neighbour at some `percentile`, which counts down from 100 if it is negative."""
    if not -100 <= percentile <= 100:
        raise RuntimeError(f"percentile_filter: {percentile} is not from -100 to 100")
    share = percentile + 100 if percentile < 0 else percentile

    def choose(count: int) -> int:
        return min(int(count * share / 100), count - 1)

    return _ranked(
        "percentile_filter", input, choose, size, footprint, output, mode, cval, origin, axes
    )
