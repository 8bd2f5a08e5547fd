"""Matrices that are built from diagonals, or from two others."""

import operator
from typing import Any

import numpy as np

from ... import _core
from ..._base.dtypes import int64
from ..._base.operands import device_among, floating, integers, is_several, operands
from ..._base.typing import DTypeLike
from ..._core import Device, Tensor
from ..._functions.join_split import concat
from ._formats import coo_array, issparse, isspmatrix
from ._matrix import CLASSES, Sparse
from ._pattern import Pattern, size_of

_FLOATS: Any = object()  # SciPy's default dtype: that of the diagonals, but integers become floats


def _finished(pattern: Pattern, data: Tensor, format: str | None, is_matrix: bool) -> Any:
    """Where SciPy would choose DIA or BSR, the result is CSR."""
    kind = CLASSES["coo", is_matrix]
    return kind.__new__(kind)._set(pattern, data).asformat(format or "csr")


def _from_diagonals(
    diagonals: Any, offsets: Any, shape: Any, format: str | None, dtype: Any, is_matrix: bool
) -> Any:
    if not is_several(offsets):
        if is_several(diagonals) and len(diagonals) and is_several(diagonals[0]):
            raise ValueError("diags: several diagonals need as many offsets")
        diagonals = [diagonals]
    vectors, steps = [x if x.ndim else x[None] for x in operands(diagonals)], integers(offsets)
    if len(vectors) != len(steps) or not steps or any(x.ndim != 1 for x in vectors):
        raise ValueError(f"diags: there must be one vector for each of the offsets {steps}")
    if len(set(steps)) < len(steps):
        raise ValueError(f"diags: the offsets {steps} repeat")
    shape = (vectors[0].size + abs(steps[0]),) * 2 if shape is None else size_of(shape)

    rows, columns, values = [], [], []
    for vector, step in zip(vectors, steps, strict=True):
        length = min(shape[0] + step, shape[1] - step, *shape)
        if length < 0:
            raise ValueError(f"diags: offset {step} lies outside the shape {shape}")
        if vector.size < length and vector.size != 1:
            raise ValueError(f"diags: offset {step} needs {length} values, not {vector.size}")
        places = _core.iota(length, vector.device)
        rows.append(places + max(-step, 0))
        columns.append(places + max(step, 0))
        values.append(_core.broadcast_to(vector[:length], length))
    data = concat(values)
    data = floating(data) if dtype is _FLOATS else data.astype(dtype or data.dtype)
    result = _finished(Pattern(shape, concat(rows), concat(columns)), data, "coo", is_matrix)
    result.eliminate_zeros()
    return result.asformat(format or "csr")


def diags_array(
    diagonals: Any,
    /,
    *,
    offsets: Any = 0,
    shape: Any = None,
    format: str | None = None,
    dtype: DTypeLike | None = _FLOATS,
) -> Any:
    """A sparse array with `diagonals` at `offsets` above the main one. A number fills its own."""
    return _from_diagonals(diagonals, offsets, shape, format, dtype, False)


def diags(
    diagonals: Any,
    offsets: Any = 0,
    shape: Any = None,
    format: str | None = None,
    dtype: DTypeLike | None = _FLOATS,
) -> Any:
    """As `diags_array`, for a `_matrix`."""
    return _from_diagonals(diagonals, offsets, shape, format, dtype, True)


def _eye(m: int, n: int | None, k: int, dtype: Any, format: str | None, is_matrix: bool) -> Any:
    shape, k = size_of((m, m if n is None else n)), operator.index(k)
    places = _core.iota(max(min(shape[0] + k, shape[1] - k, *shape), 0))
    ones = _core.full(places.size, 1, Device(None)._default_float if dtype is float else dtype)
    pattern = Pattern(shape, places + max(-k, 0), places + max(k, 0))
    return _finished(pattern, ones, format, is_matrix)


def eye_array(
    m: int, n: int | None = None, *, k: int = 0, dtype: Any = float, format: str | None = None
) -> Any:
    """A sparse array with ones on the diagonal that is `k` above the main one."""
    return _eye(m, n, k, dtype, format, False)


def eye(
    m: int, n: int | None = None, k: int = 0, dtype: Any = float, format: str | None = None
) -> Any:
    """As `eye_array`, for a `_matrix`."""
    return _eye(m, n, k, dtype, format, True)


def identity(n: int, dtype: Any = float, format: str | None = None) -> Any:
    """The identity, as a `_matrix`."""
    return _eye(n, n, 0, dtype, format, True)


def kron(A: Any, B: Any, format: str | None = None) -> Any:
    """The Kronecker product. It is an array if either operand is a sparse array."""
    is_matrix = not any(issparse(x) and not isspmatrix(x) for x in (A, B))
    with Device(device_among(*(x._data if isinstance(x, Sparse) else x for x in (A, B)))):
        a, b = coo_array(A), coo_array(B)
    rows, columns = (
        (outer.astype(int64)[:, None] * length + inner).reshape(-1)
        for outer, inner, length in zip(a.coords, b.coords, b.shape, strict=True)
    )
    shape = size_of(np.multiply(a.shape, b.shape, dtype=object))
    data = (a._data[:, None] * b._data).reshape(-1)
    return _finished(Pattern(shape, rows, columns), data, format, is_matrix)
