"""Joining tensors, which fuses, and splitting them into views."""

import contextlib
import itertools
from collections.abc import Iterable, Sequence
from typing import SupportsIndex

import numpy as np

from .. import _core
from .._base.dtypes import int64
from .._base.operands import (
    WEAK_TYPES,
    axis_index,
    common_dtype,
    integers,
    is_several,
    operands,
    promoted,
    require_cast,
    require_ndim,
    written,
)
from .._base.typing import ArrayLike, Casting, DTypeLike, ShapeLike
from .._core import Tensor
from .shapes import atleast_3d, moveaxis, with_ndim

__all__ = [
    "append",
    "array_split",
    "column_stack",
    "concat",
    "concatenate",
    "dsplit",
    "dstack",
    "hsplit",
    "hstack",
    "pack",
    "split",
    "stack",
    "unpack",
    "unstack",
    "vsplit",
    "vstack",
]


def _parts(name: str, arrays: Iterable[ArrayLike]) -> list[Tensor]:
    parts = operands(arrays)
    if not parts:
        raise ValueError(f"{name}: there is nothing to join")
    return parts


def _joined(
    name: str,
    parts: list[Tensor],
    axis: SupportsIndex,
    out: Tensor | None,
    dtype: DTypeLike | None,
    casting: Casting,
) -> Tensor:
    if dtype is None and casting == "same_kind":
        return written(name, _core.join(tuple(parts), axis, common_dtype(parts)), out)
    if dtype is None:
        dtype = common_dtype(parts) if out is None else out.dtype
    for part in parts:
        require_cast(name, part.dtype, np.dtype(dtype), casting)
    return written(name, _core.join(tuple(parts), axis, dtype), out)


def concat(
    arrays: Iterable[ArrayLike],
    /,
    axis: SupportsIndex | None = 0,
    out: Tensor | None = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Tensor:
    """Join tensors along an existing axis, or flattened if `axis` is None."""
    if axis is None and dtype is None:
        arrays = list(arrays)
        if any(type(part) in WEAK_TYPES for part in arrays):
            with contextlib.suppress(OverflowError):  # then the number keeps its own dtype
                arrays = promoted(*arrays)
    parts = _parts("concat", arrays)
    if axis is None:
        parts, axis = [part.reshape(-1) for part in parts], 0
    return _joined("concat", parts, axis, out, dtype, casting)


concatenate = concat


def stack(
    arrays: Iterable[ArrayLike],
    /,
    axis: SupportsIndex = 0,
    out: Tensor | None = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Tensor:
    """Join tensors of one shape along a new axis."""
    parts = _parts("stack", arrays)
    shape = parts[0].shape
    for part in parts:
        if part.shape != shape:
            raise ValueError(f"stack: shapes {shape} and {part.shape} differ")
    axis = axis_index(axis, len(shape) + 1)
    key = (*(slice(None),) * axis, None)
    return _joined("stack", [part[key] for part in parts], axis, out, dtype, casting)


def hstack(
    arrays: Iterable[ArrayLike],
    /,
    *,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Tensor:
    """Join vectors end to end, and anything larger along its second axis."""
    parts = [with_ndim(part, 1) for part in _parts("hstack", arrays)]
    return concat(parts, 0 if parts[0].ndim == 1 else 1, dtype=dtype, casting=casting)


def vstack(
    arrays: Iterable[ArrayLike],
    /,
    *,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Tensor:
    """Join along the first axis, with vectors as rows."""
    return concat(
        [with_ndim(part, 2) for part in _parts("vstack", arrays)], dtype=dtype, casting=casting
    )


def dstack(arrays: Iterable[ArrayLike], /) -> Tensor:
    """Join along the third axis, with matrices as planes."""
    return concat(map(atleast_3d, _parts("dstack", arrays)), 2)


def column_stack(arrays: Iterable[ArrayLike], /) -> Tensor:
    """Join along the second axis, with vectors as columns."""
    parts = _parts("column_stack", arrays)
    return concat([part if part.ndim > 1 else part.reshape(-1, 1) for part in parts], 1)


def append(x: ArrayLike, /, values: ArrayLike, axis: SupportsIndex | None = None) -> Tensor:
    """A copy of `x` followed by `values`, both flattened if `axis` is None."""
    return concat(operands((x, values)), axis)


def _cut(x: Tensor, edges: Sequence[int | None], axis: int) -> list[Tensor]:
    leading = (slice(None),) * axis
    return [x[(*leading, slice(start, stop))] for start, stop in itertools.pairwise(edges)]


def _split(name: str, x: Tensor, cuts: ShapeLike, axis: SupportsIndex, even: bool) -> list[Tensor]:
    axis = axis_index(axis, x.ndim)
    if is_several(cuts):
        return _cut(x, (0, *integers(cuts), None), axis)
    (count,), length = integers(cuts), x.shape[axis]
    if count <= 0 or (even and length % count):
        raise ValueError(f"{name}: cannot split axis {axis} of {x.shape} into {count} equal parts")
    each, longer = divmod(length, count)
    return _cut(x, [index * each + min(index, longer) for index in range(count + 1)], axis)


def split(x: ArrayLike, /, indices_or_sections: ShapeLike, axis: SupportsIndex = 0) -> list[Tensor]:
    """Views of a number of equal parts along `axis`, or of the parts between given indices."""
    return _split("split", _core.asarray(x), indices_or_sections, axis, True)


def array_split(
    x: ArrayLike, /, indices_or_sections: ShapeLike, axis: SupportsIndex = 0
) -> list[Tensor]:
    """As `split`, but the first parts are one longer if the length does not divide."""
    return _split("array_split", _core.asarray(x), indices_or_sections, axis, False)


def hsplit(x: ArrayLike, /, indices_or_sections: ShapeLike) -> list[Tensor]:
    """`split` a vector, or anything larger along its second axis."""
    x = _core.asarray(x)
    return split(x, indices_or_sections, 0 if x.ndim == 1 else 1)


def vsplit(x: ArrayLike, /, indices_or_sections: ShapeLike) -> list[Tensor]:
    """`split` along the first of at least two axes."""
    x = _core.asarray(x)
    require_ndim("vsplit", x, 2)
    return split(x, indices_or_sections, 0)


def dsplit(x: ArrayLike, /, indices_or_sections: ShapeLike) -> list[Tensor]:
    """`split` along the third axis."""
    return split(x, indices_or_sections, 2)


def unstack(x: ArrayLike, /, *, axis: SupportsIndex = 0) -> tuple[Tensor, ...]:
    """The slices along `axis`, without that axis."""
    return tuple(moveaxis(x, axis, 0))


def pack(tensors: Iterable[ArrayLike], /) -> tuple[Tensor, Tensor]:
    """Join tensors of different lengths along axis 0, and return `(packed, offsets)`.

    Tensor `i` is `packed[offsets[i]:offsets[i + 1]]`; the offsets are int64, and start with 0.
    """
    parts = _parts("pack", tensors)
    packed = concat(parts)
    offsets = np.cumsum([0, *map(len, parts)], dtype=int64)
    return packed, _core.asarray(offsets, device=packed.device)


def unpack(packed: ArrayLike, offsets: ArrayLike, /) -> list[Tensor]:
    """Views of the tensors that `pack` joined."""
    packed, edges = _core.asarray(packed), _core.host_array(offsets)
    require_ndim("unpack", packed, 1)
    if edges.dtype.kind not in "iu" or edges.ndim != 1 or not edges.size:
        raise ValueError(f"unpack: offsets must be a vector of integers, not {edges!r}")
    if edges[0] != 0 or edges[-1] != len(packed) or (edges[1:] < edges[:-1]).any():
        raise ValueError(f"unpack: offsets must rise from 0 to {len(packed)}, but are {edges}")
    return _cut(packed, edges.tolist(), 0)
