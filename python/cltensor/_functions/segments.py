"""The segmented reduction under `reduceat`, and the gradient of its sums."""

from .. import _core
from .._array.offsets import pick
from .._base.dtypes import int64
from .._base.typing import DType
from .._core import Tensor, ufunc
from .._tools.custom_gradient import is_tracked, with_gradient
from .scans import ARITHMETIC
from .sorting import searchsorted


def reduce_segments(op: ufunc, x: Tensor, starts: Tensor, axis: int, dtype: DType) -> Tensor:
    """`x` as `dtype`, combined along `axis` from each of the int64 `starts` up to the next."""
    x = x.astype(dtype, copy=False).astype(ARITHMETIC.get(dtype, dtype), copy=False)
    if dtype.kind == "b" and op is _core.add:
        op = _core.maximum
    (totals,) = _core.call("segments", (x, starts), op, axis)
    if is_tracked(x):
        name, frozen, length = f"{op.__name__}.reduceat", _core.freeze(starts), x.shape[axis]

        def backward(g: Tensor) -> Tensor:
            if op is not _core.add:
                raise RuntimeError(f"{name} has no gradient rule")
            return _spread(g, frozen, axis, length)

        (totals,) = with_gradient(name, [totals], [x], backward)
    return totals.astype(dtype, copy=False)


def _spread(g: Tensor, starts: Tensor, axis: int, length: int) -> Tensor:
    """For each of `length` elements, the sum of `g` over the segments that hold it."""
    ends = _core.full(starts.shape, length, int64, g.device)
    ends[:-1] = starts[1:]
    ends = _core.maximum(ends, starts + 1)
    # Segments may overlap, so list their elements end to end, and add up those that repeat.
    limits = (ends - starts).cumsum()
    listed = _core.iota(int(limits[-1]) if starts.size else 0, g.device)
    owners = searchsorted(limits, listed, "right")
    gradient = _core.full((*g.shape[:axis], length, *g.shape[axis + 1 :]), 0, g.dtype, g.device)
    places = listed + pick(ends - limits, owners)
    _core.add.at(gradient, (*[slice(None)] * axis, places), pick(g, owners, axis))
    return gradient
