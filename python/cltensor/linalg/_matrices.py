"""The functions of `linalg` that are made of products and views: chains, powers and traces."""

import math
import operator
from collections.abc import Iterable
from typing import SupportsIndex

import numpy as np

from .. import _core
from .._base.operands import operands, require_ndim, written
from .._base.typing import ArrayLike, DTypeLike
from .._core import Tensor
from .._functions import products as _products
from .._functions import shapes as _shapes
from .._functions import triangles as _triangles
from ._solvers import inv


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Tensor:
    """A read-only view of a diagonal of each matrix in the last two axes."""
    return _shapes.diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    """The sum along a diagonal of each matrix in the last two axes."""
    return _triangles.trace(x, offset, -2, -1, dtype)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The outer product of two vectors."""
    vectors = operands((x1, x2))
    for vector in vectors:
        require_ndim("linalg.outer", vector, 1, 1)
    return _products.outer(*vectors)


def matrix_power(x: ArrayLike, /, n: SupportsIndex) -> Tensor:
    """Each matrix to an integer power, by squaring. A negative power inverts it."""
    x, n = _core.asarray(x), operator.index(n)
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise np.linalg.LinAlgError(f"linalg.matrix_power: shape {x.shape} is not square")
    if n == 0:
        unit = _triangles.identity(x.shape[-1], x.dtype, device=x.device)
        return _core.broadcast_to(unit, x.shape).copy()
    power = base = x.copy() if n > 0 else inv(x)
    for bit in f"{abs(n):b}"[1:]:
        power = power @ power
        if bit == "1":
            power = power @ base
    return power


def _cheapest_cuts(sides: list[int]) -> dict[tuple[int, int], int]:
    """Where to cut each run of a chain, in which matrix `i` is `sides[i]` by `sides[i + 1]`."""
    costs, cuts = {(i, i + 1): 0 for i in range(len(sides) - 1)}, {}
    for length in range(2, len(sides)):
        for first, end in enumerate(range(length, len(sides))):
            costs[first, end], cuts[first, end] = min(
                (costs[first, cut] + costs[cut, end] + sides[first] * sides[cut] * sides[end], cut)
                for cut in range(first + 1, end)
            )
    return cuts


def multi_dot(arrays: Iterable[ArrayLike], /, *, out: Tensor | None = None) -> Tensor:
    """The product of a chain of matrices, in the cheapest order. Its ends may be vectors."""
    chain = operands(arrays)
    if len(chain) < 2:
        raise ValueError(f"linalg.multi_dot: needs at least two arrays, not {len(chain)}")
    if len(chain) == 2:
        return written("linalg.multi_dot", _products.dot(*chain), out)
    if any(x.ndim != 2 for x in chain[1:-1]) or {chain[0].ndim, chain[-1].ndim} - {1, 2}:
        shapes = ", ".join(str(x.shape) for x in chain)
        raise np.linalg.LinAlgError(f"linalg.multi_dot: {shapes} is not a chain of matrices")
    inner = [len(x) for x in chain[1:]]
    cuts = _cheapest_cuts([math.prod(chain[0].shape[:-1]), *inner, math.prod(chain[-1].shape[1:])])

    def product(first: int, end: int) -> Tensor:
        if end == first + 1:
            return chain[first]
        return product(first, cuts[first, end]) @ product(cuts[first, end], end)

    return written("linalg.multi_dot", product(0, len(chain)), out)
