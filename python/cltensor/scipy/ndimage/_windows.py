"""Neighbourhoods: an image is extended past its edges once, and then read through shifted views.

Arithmetic on the views fuses into one kernel, whose loads mostly hit the cache.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._base.dtypes import float64
from ..._base.operands import fitted, kind_of, promote, sliced
from ..._base.typing import DType, HostArray, Shape
from ..._core import Tensor
from ..._functions.repeat_roll_pad import pad
from ._arguments import as_number, checked_mode, truncated

Combine = Callable[[Tensor, Tensor], Tensor]

# The most neighbours that one kernel combines in a run; a longer run is made of shorter ones.
_LONGEST_RUN = 32

_PAD_MODES: dict[str, Any] = {
    "reflect": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "constant": "constant",
}


def filter_mode(name: str, mode: object) -> str:
    """A boundary mode for a filter, to which the grid modes are the same as the plain ones."""
    return checked_mode(name, mode).removeprefix("grid-")


def _holds(dtype: DType, value: Any, stored: DType) -> bool:
    """Whether `value` is safe in `dtype`. A float may round as a result of `stored` will."""
    if kind_of(dtype) in "fc":
        if kind_of(stored) in "fc" and stored.itemsize <= dtype.itemsize:
            return True
        with np.errstate(over="ignore"):
            return bool(np.asarray(value).astype(dtype).item() == value)
    limits = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return bool(limits[0] <= value <= limits[1] and value == int(value))


def extended(
    x: Tensor, reaches: Sequence[tuple[int, int]], mode: str, cval: Any, stored: DType
) -> Tensor:
    """`x` with margins by a filter's `mode`, for a result of the dtype `stored`.

    It becomes double precision if it cannot hold `cval`.
    """
    if not any(map(any, reaches)):
        return x
    if mode != "constant":
        return pad(x, reaches, _PAD_MODES[mode] if x.size else "constant")
    cval = as_number(cval)
    if isinstance(cval, complex) and x.dtype.kind != "c":
        raise ValueError(f"cval is {cval}, but the image is real")
    if not _holds(x.dtype, cval, stored):
        x = x.astype(fitted(promote([x.dtype, float64]), x.device), copy=False)
    return pad(x, reaches, constant_values=cval)


def neighbours(padded: Tensor, footprint: HostArray, shape: Shape) -> list[Tensor]:
    """A view of this shape for each true element of `footprint`, in C order."""
    slices = [
        [slice(start, start + length) for start in range(side)]
        for side, length in zip(footprint.shape, shape, strict=True)
    ]
    keys = itertools.compress(itertools.product(*slices), footprint.ravel().tolist())
    return [padded[key] for key in keys]


def combined_runs(combine: Combine, x: Tensor, axis: int, size: int, step: int = 1) -> Tensor:
    """`size` elements that lie `step` apart along `axis`, combined at every place that they fit.

    The work for each element grows with the logarithm of `size`.
    """
    length = x.shape[axis] - (size - 1) * step
    if size <= _LONGEST_RUN:
        views = (sliced(x, axis, i * step, i * step + length) for i in range(size))
        return functools.reduce(combine, views)
    block = _LONGEST_RUN // 2
    blocks, rest = divmod(size, block)
    runs = combined_runs(combine, x, axis, block, step)
    total = sliced(combined_runs(combine, runs, axis, blocks, block * step), axis, 0, length)
    if not rest:
        return total
    tail = sliced(x, axis, blocks * block * step, None)
    return combine(total, combined_runs(combine, tail, axis, rest, step))


class Pass(NamedTuple):
    """A filter along one axis. `apply` takes an image that is longer by `reach` there."""

    axis: int
    reach: tuple[int, int]
    mode: str
    apply: Callable[[Tensor], Tensor]


def in_passes(x: Tensor, passes: Sequence[Pass], cval: Any, dtype: DType) -> Tensor:
    """A new image: `x` after each pass in turn, each of which stores `dtype`, as SciPy's do."""
    if not passes:
        return truncated(x.copy(), dtype)

    def with_margins(x: Tensor, some: Sequence[Pass]) -> Tensor:
        reaches = {each.axis: each.reach for each in some}
        margins = [reaches.get(axis, (0, 0)) for axis in range(x.ndim)]
        return extended(x, margins, some[0].mode, cval, dtype)

    # One copy makes the margins of all passes, unless a pass would change those of the next.
    modes = {each.mode for each in passes}
    at_once = len(modes) == 1 and (modes != {"constant"} or cval == 0)
    if at_once:
        x = with_margins(x, passes)
    for each in passes:
        x = truncated(each.apply(x if at_once else with_margins(x, [each])), dtype)
    return x
