"""Tensors assembled from blocks, from repeats of another, or from the powers of a vector."""

import math
import operator
from typing import Any, SupportsIndex

from .. import _core
from .._array.offsets import pick
from .._base.dtypes import int64
from .._base.operands import device_among, fitted, integers, operand, promote, require_ndim
from .._base.typing import ArrayLike, ShapeLike
from .._core import Tensor
from .join_split import concat
from .shapes import ndim, with_ndim
from .triangles import diag

__all__ = ["block", "diagflat", "resize", "vander"]


def _leaves(nest: Any, depth: int) -> list[tuple[Any, int]]:
    """The blocks in nested lists, each with its depth."""
    if isinstance(nest, tuple):
        raise TypeError("block: only lists arrange blocks, and a tuple is not taken as one")
    if not isinstance(nest, list):
        return [(nest, depth)]
    if not nest:
        raise ValueError("block: a list of blocks cannot be empty")
    return [leaf for item in nest for leaf in _leaves(item, depth + 1)]


def block(arrays: Any) -> Tensor:
    """Join nested lists of blocks: the innermost along the last axis, and so on outwards."""
    blocks, depths = zip(*_leaves(arrays, 0), strict=True)
    if len(set(depths)) > 1:
        raise ValueError(f"block: the lists are nested to different depths, {sorted(set(depths))}")
    device, rank = device_among(*blocks), max(depths[0], *map(ndim, blocks))

    def joined(nest: Any, axis: int) -> Tensor:
        if not axis:
            return with_ndim(operand(nest, device), rank)
        return concat([joined(item, axis + 1) for item in nest], axis)

    return joined(arrays, -depths[0]) if depths[0] else _core.asarray(arrays, copy=True)


def resize(a: ArrayLike, new_shape: ShapeLike) -> Tensor:
    """The flattened elements, repeated or cut to fill `new_shape`; zeros if there are none."""
    flat, shape = _core.reshape(a, -1), integers(new_shape)
    if any(length < 0 for length in shape):
        raise ValueError(f"resize: no length may be negative, but the shape is {shape}")
    size = math.prod(shape)
    if not flat.size:
        return _core.full(shape, 0, flat.dtype, flat.device)
    if size <= flat.size:
        return flat[:size].copy().reshape(shape)
    return pick(flat, _core.iota(size, flat.device) % flat.size).reshape(shape)


def diagflat(v: ArrayLike, k: int = 0) -> Tensor:
    """A matrix with the flattened `v` on diagonal `k`."""
    return diag(_core.reshape(v, -1), k)


def vander(x: ArrayLike, N: SupportsIndex | None = None, increasing: bool = False) -> Tensor:
    """A row of the first `N` powers of each element, by default the highest first."""
    x = _core.asarray(x)
    require_ndim("vander", x, 1, 1)
    count = x.size if N is None else operator.index(N)
    if count < 0:
        raise ValueError(f"vander: N must not be negative, but is {count}")
    square = x.astype(fitted(promote((x.dtype, int64)), x.device))[:, None]
    exponents = _core.iota(count, x.device)
    exponents = exponents if increasing else count - 1 - exponents
    # Repeated squaring keeps whole numbers exact, which `pow` need not.
    powers = _core.full((x.size, count), 1, square.dtype, x.device)
    for bit in range(max(count - 1, 0).bit_length()):
        powers = _core.where(exponents >> bit & 1 == 1, powers * square, powers)
        square = square * square
    return powers
