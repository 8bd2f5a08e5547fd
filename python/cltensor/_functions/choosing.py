"""Reading and writing elements under a mask, and choosing each from one of several tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._array.offsets import offsets_along, pick
from .._base import dtypes as _dtypes
from .._base.operands import (
    as_result,
    beside,
    device_among,
    is_several,
    operand,
    operand_like,
    operands,
    promoted,
    require_choice,
    require_ndim,
    require_target,
    written,
)
from .._base.typing import ArrayLike
from .._core import Tensor
from .selection import MODES, Mode, confined, flatnonzero, take
from .shapes import ndim

__all__ = ["choose", "extract", "piecewise", "place", "putmask"]


def extract(condition: ArrayLike, arr: ArrayLike) -> Tensor:
    """The elements of the flattened `arr` at which the flattened `condition` holds."""
    condition, x = operands((condition, arr))
    return take(x, flatnonzero(condition))


def _mask_and_values(name: str, x: Tensor, mask: ArrayLike, values: ArrayLike) -> list[Tensor]:
    """The mask in the shape of `x`, and the values as a vector of its dtype."""
    require_target(name, x)
    chosen = operand(mask, x.device).astype(_dtypes.bool, copy=False)
    if chosen.size != x.size:
        raise ValueError(f"{name}: a mask of shape {chosen.shape} does not have the size {x.size}")
    return [chosen.reshape(x.shape), operand_like(values, x).reshape(-1)]


def place(arr: Tensor, mask: ArrayLike, vals: ArrayLike) -> None:
    """Write `vals` in turn, repeated if they are too few, at the elements where `mask` holds."""
    chosen, values = _mask_and_values("place", arr, mask, vals)
    if values.size > 1:
        turns = (chosen.cumsum() - 1) % values.size
        arr[...] = _core.where(chosen, pick(values, turns).reshape(arr.shape), arr)
    elif values.size:
        arr[...] = _core.where(chosen, values[0], arr)
    elif chosen.any():
        raise ValueError("place: there are no values to write")


def putmask(a: Tensor, /, mask: ArrayLike, values: ArrayLike) -> None:
    """Where `mask` holds, write the element of `values`, repeated, that has the same flat index."""
    chosen, values = _mask_and_values("putmask", a, mask, values)
    if values.size:
        if values.size not in (1, a.size):
            values = pick(values, _core.iota(a.size, a.device) % values.size)
        a[...] = _core.where(chosen, values.reshape(a.shape if values.size != 1 else ()), a)


def choose(
    a: ArrayLike,
    choices: ArrayLike,
    out: Tensor | None = None,
    mode: Mode = "raise",
) -> Tensor:
    """For each element, that of the choice which `a` names. All of them broadcast.

    Checking `a` waits for the device; the modes "wrap" and "clip" do not.
    """
    require_choice("choose", "mode", mode, MODES)
    is_stacked = isinstance(choices, Tensor | np.ndarray)
    given: Any = [choices] if is_stacked else list(choices)  # type: ignore[arg-type]
    with _core.Device(device_among(a, *given, out)):
        index, options = _core.asarray(a), promoted(*given) if given else []
    if is_stacked:
        require_ndim("choose", options[0], 1)
    if not (count := len(options[0] if is_stacked else options)):
        raise ValueError("choose: there are no choices")
    if index.dtype.kind not in "biu":
        raise TypeError(f"choose: the indices must be integers, not {index.dtype}")
    index = index.astype(_dtypes.int64, copy=False)
    if mode != "raise":
        index = confined(index, count, mode)
    elif not _core.are_within((index, 0, count - 1)):
        span = f"{int(index.min())} to {int(index.max())}"
        raise ValueError(f"choose: indices from {span} do not fit {count} choices")
    if is_stacked:
        (table,) = options
        within = offsets_along(table[0, ...], {})
        chosen = _core.gather(table, within + index * _core.strides_of(table)[0])
    else:
        chosen = options[-1]
        for number, option in enumerate(options[:-1] or options):
            chosen = _core.where(index == number, option, chosen)
    return written("choose", as_result(chosen), out)


def piecewise(
    x: ArrayLike,
    condlist: ArrayLike,
    funclist: Sequence[Callable[..., ArrayLike] | ArrayLike],
    *args: Any,
    **kw: Any,
) -> Tensor:
    """Each function of the elements at which its condition holds; one more serves all the others.

    A number in the place of a function fuses. A function is given only its own elements, and
    counting those waits for the device.
    """
    given: Any = condlist
    if not is_several(given) or (ndim(x) and len(given) and not is_several(given[0])):
        given = [given]
    x = beside(x, *given)
    masks = [operand(mask, x.device).astype(_dtypes.bool, copy=False) for mask in given]
    if len(funclist) == len(masks) + 1:
        rest = _core.full(x.shape, True, _dtypes.bool, x.device)
        for mask in masks:
            rest = rest & ~mask
        masks.append(rest)
    elif len(funclist) != len(masks):
        raise ValueError(f"piecewise: {len(funclist)} functions do not fit {len(masks)} conditions")
    result = _core.full(x.shape, 0, x.dtype, x.device)
    for mask, piece in zip(masks, funclist, strict=True):
        if not callable(piece):
            result[mask] = piece
        elif (own := x[mask]).size:
            result[mask] = piece(own, *args, **kw)
    return result
