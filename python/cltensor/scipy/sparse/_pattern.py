"""Where the entries of a sparse matrix lie, apart from their values.

A pattern never changes, and its indices are in range: those from users are checked here, before
anything is read through them. So matrices share patterns, and with them all that a pattern caches.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ... import _core
from ..._array.offsets import pick
from ..._base.dtypes import int32, int64
from ..._base.operands import operand
from ..._base.typing import DType
from ..._core import Device, Tensor
from ..._functions.join_split import concat
from ..._functions.segments import reduce_segments
from ..._functions.sorting import argsort, searchsorted
from ._product import Rows, Table, layout_for, rows_of_entries, taken

Size = tuple[int, int]


def index_dtype(*limits: int) -> DType:
    """The narrowest of SciPy's two dtypes that holds indices up to `limits`."""
    return int32 if max(limits) < 2**31 else int64


def index_vector(name: str, value: Any, device: Device) -> Tensor:
    """A private copy of a vector of integers."""
    x = operand(value, device)
    if x.device != device:
        raise ValueError(f"sparse: data is on {device}, but {name} on {x.device}")
    if x.ndim != 1:
        raise ValueError(f"sparse: {name} must be a vector, not of shape {x.shape}")
    if x.size and x.dtype.kind not in "iu":
        raise TypeError(f"sparse: {name} must hold integers, not {x.dtype}")
    return x.astype(int32 if x.dtype == int32 else int64)


def require_in_range(name: str, indices: Tensor, length: int) -> None:
    """Raise ValueError unless `indices` are positions along an axis of `length`."""
    if indices.size:
        lowest, highest = indices.min(), indices.max()
        _core.realize(lowest, highest)
        if int(lowest) < 0 or int(highest) >= length:
            bad = int(lowest if int(lowest) < 0 else highest)
            raise ValueError(f"sparse: {name} holds {bad}, outside an axis of length {length}")


def require_pointers(indptr: Tensor, lines: int, stored: int) -> int:
    """How many of the `stored` entries `indptr` divides among `lines`; or ValueError."""
    if indptr.size != lines + 1:
        raise ValueError(f"sparse: indptr must have {lines + 1} elements, not {indptr.size}")
    if int(indptr[0]):
        raise ValueError(f"sparse: indptr must start with 0, not {int(indptr[0])}")
    if (indptr[1:] < indptr[:-1]).any():
        raise ValueError("sparse: indptr must not decrease")
    if (count := int(indptr[-1])) > stored:
        raise ValueError(f"sparse: indptr ends at {count}, but there are {stored} entries")
    return count


class Pattern:
    """The `major` and `minor` index of each entry. They are its row and column, except in CSC.

    If `indptr` is given, the entries are in the order of their major index.
    """

    def __init__(
        self, shape: Size, major: Tensor | None, minor: Tensor, indptr: Tensor | None = None
    ) -> None:
        self.shape, self.count, self.device = shape, minor.size, minor.device
        self.dtype = index_dtype(*shape, self.count)
        self._major, self.minor, self.indptr = (
            None if major is None else self._own(major),
            self._own(minor),
            None if indptr is None else self._own(indptr),
        )

    def _own(self, indices: Tensor) -> Tensor:
        return indices.astype(self.dtype, "C", copy=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pattern, (self.shape, self._major, self.minor, self.indptr)

    @cached_property
    def major(self) -> Tensor:
        if self._major is not None:
            return self._major
        assert self.indptr is not None
        return self._own(rows_of_entries(self.indptr, self.count))

    def pointers_to(self, major: Tensor) -> Tensor:
        """`indptr` for entries whose sorted major indices are given."""
        return searchsorted(major, self._own(_core.iota(self.shape[0] + 1, self.device)))

    @cached_property
    def swapped(self) -> "Pattern":
        """The same entries, with the two indices exchanged."""
        return Pattern((self.shape[1], self.shape[0]), self.minor, self.major)

    @cached_property
    def is_canonical(self) -> bool:
        """Whether the entries are sorted by both indices, and no two share a place."""
        major, minor = self.major, self.minor
        ties = (major[1:] == major[:-1]) & (minor[1:] > minor[:-1])
        return bool(((major[1:] > major[:-1]) | ties).all())

    @cached_property
    def ordered(self) -> tuple["Pattern", Tensor | None]:
        """The entries sorted by both indices, with `indptr`; and where each came from."""
        if self.is_canonical:
            order = None
        elif math.prod(self.shape) < 2**63:
            order = argsort(self.major.astype(int64) * self.shape[1] + self.minor)
        else:
            order = argsort(self.minor)
            order = pick(order, argsort(pick(self.major, order)))
        major, minor = taken(self.major, order), taken(self.minor, order)
        return Pattern(self.shape, None, minor, self.pointers_to(major)), order

    def merged(self, data: Tensor) -> tuple["Pattern", Tensor]:
        """Canonical entries with `indptr`, in which those that shared a place are added up."""
        if self.indptr is not None and self.is_canonical:
            return self, data
        pattern, order = self.ordered
        data = taken(data, order)
        if order is None or pattern.is_canonical:
            return pattern, data
        major, minor = pattern.major, pattern.minor
        differs = (major[1:] != major[:-1]) | (minor[1:] != minor[:-1])
        starts = _core.true_positions(concat([_core.full(1, True, bool, self.device), differs]))
        return pattern.subset(starts), reduce_segments(_core.add, data, starts, 0, data.dtype)

    def subset(self, positions: Tensor) -> "Pattern":
        """The entries at rising `positions`."""
        minor = pick(self.minor, positions)
        if self.indptr is None:
            return Pattern(self.shape, pick(self.major, positions), minor)
        return Pattern(self.shape, None, minor, searchsorted(self._own(positions), self.indptr))

    @cached_property
    def layout(self) -> Rows | Table:
        """The arrangement for sums over the minor index."""
        pattern, order = (self, None) if self.indptr is not None else self.ordered
        assert pattern.indptr is not None
        return layout_for(pattern.indptr, pattern.minor, order)


def size_of(shape: Any) -> Size:
    """`shape` as that of a matrix; or ValueError."""
    lengths = tuple(np.atleast_1d(shape).tolist())
    if len(lengths) != 2:
        raise ValueError(f"sparse: only two axes are supported, not the shape {shape}")
    if not all(isinstance(n, int) and n >= 0 for n in lengths):
        raise ValueError(f"sparse: a shape must be non-negative integers, not {shape}")
    return lengths[0], lengths[1]
