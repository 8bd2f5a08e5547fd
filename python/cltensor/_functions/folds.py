"""Reductions, scans, segments and scatters by a function that has no kernel for them.

Some are those of another function in disguise. Of the rest, an associative function takes a number
of steps that grows with the logarithm of the length, and any other takes one for each element.
"""

import math
from collections.abc import Callable
from typing import Any

from .. import _core
from .._array.offsets import along, pick, sorted_with_order
from .._base import dtypes as _dtypes
from .._base.operands import WEAK_TYPES, operand_like, promoted, replaced, require_cast, sliced
from .._base.typing import ArrayLike, DTypeLike, Shape
from .._core import Tensor, ufunc
from .cumulative import accumulated
from .join_split import concat, stack
from .masked_reductions import farthest, folded
from .segments import reduce_segments
from .shapes import moveaxis

# The functions that may combine elements in any order, each with NumPy's identity for it.
_ASSOCIATIVE: dict[str, float | None] = {
    **dict.fromkeys(("bitwise_and", "logical_and"), -1),
    **dict.fromkeys(("bitwise_or", "bitwise_xor", "logical_or", "logical_xor", "gcd", "hypot"), 0),
    **dict.fromkeys(("logaddexp", "logaddexp2"), -math.inf),
    **dict.fromkeys(("fmax", "fmin", "lcm")),
}

_ON_BOOLS = {
    **dict.fromkeys(("bitwise_and", "logical_and"), _core.minimum),
    **dict.fromkeys(("bitwise_or", "logical_or"), _core.maximum),
}
_SKIPPING_NAN = {"fmax": _core.maximum, "fmin": _core.minimum}
_REDUCTIONS = {_core.add: "sum", _core.maximum: "max", _core.minimum: "min"}


def foldable(function: ufunc, x: Tensor, dtype: DTypeLike | None) -> Tensor:
    """`x` in the dtype that `function` both takes and gives."""
    x = _core.asarray(x, dtype)
    nothing = _core.empty(0, x.dtype, x.device)
    given, name = function(nothing, nothing).dtype, function.__name__
    compares = given.kind == "b" and not name.startswith("logical")
    if given != x.dtype and (compares or name == "ldexp"):
        raise TypeError(f"{name} cannot be repeated on {x.dtype}, for which it gives {given}")
    return x.astype(given, copy=False)


def _by_a_kernel(name: str, x: Tensor, run: Callable[[ufunc, Tensor], Tensor]) -> Tensor | None:
    """The fold by `name`, if `run` can give it from those by `add`, `maximum` and `minimum`."""
    if x.dtype.kind == "b" and name in _ON_BOOLS:
        return run(_ON_BOOLS[name], x)
    if x.dtype.kind == "b" and name in ("bitwise_xor", "logical_xor", "not_equal"):
        return run(_core.add, x.astype(_dtypes.uint32)) & 1 == 1
    if name not in _SKIPPING_NAN or x.dtype.kind == "c":
        return None
    extreme = _SKIPPING_NAN[name]
    if x.dtype.kind in "biu":
        return run(extreme, x)
    numbers = _core.where(x == x, x, farthest(_REDUCTIONS[extreme], x))
    return _core.where(run(_core.maximum, x == x), run(extreme, numbers), math.nan)


def _by_halves(function: ufunc, x: Tensor) -> Tensor:
    """Combine along the first axis, which has some elements."""
    while len(x) > 1:
        half = len(x) // 2
        pairs = function(x[:half], x[half : 2 * half])
        x = concat((pairs, x[-1:])) if len(x) % 2 else pairs
    return x[0].copy()


def _step(function: ufunc, total: Tensor, x: Tensor, mask: Tensor | None) -> Tensor:
    if mask is None:
        return function(total, x)
    return _core.where(mask, function(total, x, where=mask), total)


def reduced(
    function: ufunc, x: Tensor, axes: Shape, initial: ArrayLike | None, mask: Tensor | None
) -> Tensor:
    """`initial` combined with the elements along `axes` that `mask` chooses."""
    name = function.__name__
    if len(axes) > 1 and name not in _ASSOCIATIVE:
        raise ValueError(f"{name}.reduce depends on the order, so it takes one axis, not {axes}")
    kept = tuple(n for axis, n in enumerate(x.shape) if axis not in axes)
    length, identity = math.prod(x.shape[axis] for axis in axes), _ASSOCIATIVE.get(name)
    neutral = None if identity is None else _core.full((), identity, None, x.device).astype(x.dtype)
    start = neutral if initial is None else operand_like(initial, x)
    if start is None and (mask is not None or not length):
        cause = "`where`" if length else "an empty axis"
        raise ValueError(f"{name}.reduce has no identity, so {cause} needs `initial`")
    if start is not None and not length:
        return _core.broadcast_to(start, kept).copy()

    def in_rows(y: Tensor) -> Tensor:
        y = moveaxis(_core.broadcast_to(y, x.shape), axes, range(len(axes)))
        return y.reshape((length, *kept))

    if name in _ASSOCIATIVE:
        if mask is not None and start is not None:
            # Those without an identity give the same however often they meet `initial`.
            x = _core.where(mask, x, start if neutral is None else neutral)
        total = _by_a_kernel(
            name, x, lambda op, y: folded(_REDUCTIONS[op], y, axes, y.dtype, False, None, True)
        )
        total = _by_halves(function, in_rows(x)) if total is None else total
        return total if start is None else function(start, total)
    rows = in_rows(x)
    if start is None:
        start, rows = rows[0].copy(), rows[1:]
    if function is _core.subtract:
        return start - rows.sum(0, x.dtype, where=True if mask is None else in_rows(mask))
    masks = [None] * len(rows) if mask is None else in_rows(mask)
    for row, chosen in zip(rows, masks, strict=True):
        start = _step(function, start, row, chosen)
    return start


def scanned(function: ufunc, x: Tensor, axis: int) -> Tensor:
    """The running combination along `axis`."""
    name, length = function.__name__, x.shape[axis]
    if length < 2:
        return x.copy()
    if function is _core.subtract:
        terms = concat((sliced(x, axis, None, 1), -sliced(x, axis, 1, None)), axis)
        return accumulated("add", terms, axis, x.dtype)
    totals = _by_a_kernel(name, x, lambda op, y: accumulated(op.__name__, y, axis, y.dtype))
    if totals is not None:
        return totals
    if name in _ASSOCIATIVE:
        # Each round doubles the number of elements that every total holds.
        for distance in (1 << power for power in range((length - 1).bit_length())):
            later = function(sliced(x, axis, None, -distance), sliced(x, axis, distance, None))
            x = concat((sliced(x, axis, None, distance), later), axis)
        return x
    first, *rest = moveaxis(x, axis, 0)
    running = [first]
    for row in rest:
        running.append(function(running[-1], row))
    return stack(running, axis)


def segmented(function: ufunc, x: Tensor, starts: Tensor, axis: int) -> Tensor:
    """Combine along `axis` from each of the int64 `starts` up to the next."""
    name, length = function.__name__, x.shape[axis]
    if not starts.size:
        return _core.empty(replaced(x.shape, axis, 0), x.dtype, x.device)
    totals = _by_a_kernel(name, x, lambda op, y: reduce_segments(op, y, starts, axis, y.dtype))
    if totals is not None:
        return totals
    # Every segment has its first element. These are the place and the number of its others.
    places = starts + 1
    counts = _core.maximum(concat((starts[1:], [length])) - places, 0)
    totals, most = pick(x, starts, axis), int(counts.max())

    def joined(totals: Tensor, table: Tensor, places: Tensor, chosen: Tensor) -> Tensor:
        further = pick(table, _core.where(chosen, places, 0), axis)
        return _step(function, totals, further, along(chosen, axis, x.ndim))

    if name not in _ASSOCIATIVE:
        for index in range(most):
            totals = joined(totals, x, places + index, index < counts)
        return totals
    # In each round `x` holds the totals of all runs of `width`, one for each bit of the counts.
    for width in (1 << power for power in range(most.bit_length())):
        if width > 1:
            x = function(sliced(x, axis, None, -width // 2), sliced(x, axis, width // 2, None))
        totals = joined(totals, x, places + (counts & width - 1), counts & width != 0)
    return totals


def scattered(function: ufunc, x: Tensor, offsets: Tensor, *values: Any) -> None:
    """Update `x` at each of `offsets` in turn. `values` is a second operand, if there is one."""
    name = function.__name__

    def update(places: Tensor, *others: Any) -> None:
        results = function(_core.gather(x, places), *others)
        require_cast(f"{name}.at", results.dtype, x.dtype)
        _core.scatter(x, places, results.astype(x.dtype, copy=False), "unique")

    if not offsets.size:
        return
    if name in _ASSOCIATIVE and type(values[0]) in WEAK_TYPES:
        values = (promoted(x, values[0])[1],)
    shape = offsets.shape
    places, order = sorted_with_order(offsets.reshape(-1))
    values = tuple(
        v if type(v) in WEAK_TYPES else pick(_core.broadcast_to(v, shape).reshape(-1), order)
        for v in values
    )
    starts = _core.true_positions(concat(([True], places[1:] != places[:-1])))
    if name in _ASSOCIATIVE:
        (terms,) = values
        dtype = function(_core.gather(x, places[:0]), terms[:0]).dtype
        update(pick(places, starts), segmented(function, terms.astype(dtype), starts, 0))
        return
    # Each round takes the next occurrence of every offset that has one left.
    ends = concat((starts[1:], [places.size]))
    while starts.size:
        others = (v if type(v) in WEAK_TYPES else pick(v, starts) for v in values)
        update(pick(places, starts), *others)
        left = _core.true_positions(starts + 1 < ends)
        starts, ends = pick(starts, left) + 1, pick(ends, left)
