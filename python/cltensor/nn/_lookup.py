"""Embeddings, and the checks of the integers that name a row or a class."""

from __future__ import annotations

import operator

from .. import _core
from .._array.offsets import pick
from .._base.dtypes import int64
from .._base.operands import beside, operand, require_ndim, require_target, widened
from .._base.settings import no_grad
from .._base.typing import ArrayLike, HostArray
from .._core import Device, Tensor, where
from .._functions.histograms import bincount
from .._tools.custom_gradient import is_tracked, with_gradient
from ..linalg import vector_norm


def integer_array(name: str, parameter: str, value: ArrayLike) -> Tensor | HostArray:
    """`value`, left on the host if it is there, where checking it costs no wait."""
    given = value if isinstance(value, Tensor) else _core.host_array(value)
    if given.dtype.kind not in "iu":
        raise TypeError(f"{name}: {parameter} must be integers, not {given.dtype}")
    return given


def checked_indices(
    name: str, parameter: str, given: Tensor | HostArray, things: str, count: int, device: Device
) -> Tensor:
    """`given` as a tensor, if each names one of `count` things; otherwise IndexError."""
    if isinstance(given, Tensor):
        within = _core.are_within((given, 0, count - 1))
    else:
        within = not given.size or 0 <= int(given.min()) <= int(given.max()) < count
    if not within:
        raise IndexError(
            f"{name}: {parameter} run from {int(given.min())} to {int(given.max())}, "
            f"but the {things} from 0 to {count - 1}"
        )
    return operand(given, device)


def embedding(
    indices: ArrayLike,
    /,
    weight: ArrayLike,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of the matrix `weight` at `indices`. A negative index raises IndexError.

    The row `padding_idx` gets no gradient. The rows that are read are first scaled down, in place,
    to `max_norm`. `scale_grad_by_freq` divides a row's gradient by how often it is read. That
    gradient is dense, so `sparse` must be false.
    """
    name, table = "embedding", beside(weight, indices)
    require_ndim(name, table, 2, 2)
    if sparse:
        raise NotImplementedError(f"{name}: gradients are dense, so sparse must be False")
    count = len(table)
    if padding_idx is not None and not -count <= operator.index(padding_idx) < count:
        raise IndexError(f"{name}: padding_idx {padding_idx} is none of the {count} rows")
    given = integer_array(name, "indices", indices)
    places = checked_indices(name, "indices", given, "rows", count, table.device).astype(int64)

    if max_norm is not None:
        require_target(name, weight)
        with no_grad():
            rows = widened(pick(table, places))
            norms = vector_norm(rows, axis=-1, keepdims=True, ord=norm_type)
            table[places] = where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows)
    rows = pick(table, places)
    if not is_tracked(rows) or (padding_idx is None and not scale_grad_by_freq):
        return rows

    def backward(gradient: Tensor) -> Tensor:
        if scale_grad_by_freq:
            reads = pick(bincount(places.reshape(-1), minlength=count), places)
            gradient = widened(gradient)
            gradient = gradient / reads.astype(gradient.dtype)[..., None]
        if padding_idx is not None:
            gradient = where((places == padding_idx % count)[..., None], 0, gradient)
        return gradient

    return with_gradient(name, [rows], [rows], backward)[0]
