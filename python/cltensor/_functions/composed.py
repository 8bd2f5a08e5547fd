"""Giving a formula what the elementwise functions in C have: `dtype=`, `where=` and the methods."""

import functools
import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any, cast

import numpy as np

from .. import _core
from .._array import ufunc_methods
from .._base.operands import WEAK_TYPES, beside, delivered, require_cast
from .._base.typing import ArrayLike, DTypeLike
from .._core import Tensor, ufunc

_Formula = Callable[..., Tensor]

# These have operands that `dtype=` says nothing of. It applies to so many, from the first.
_CAST_OPERANDS = {"bitwise_count": 0, "ldexp": 1}

_METHODS = ("accumulate", "at", "outer", "reduce", "reduceat")

# By the number of operands. Making one for each function would slow the import.
_SIGNATURES: dict[int, inspect.Signature] = {}


def _computed_as(formula: _Formula, inputs: tuple[ArrayLike, ...], dtype: DTypeLike) -> Tensor:
    name, operands = formula.__name__, list(inputs)
    for index, value in enumerate(inputs[: _CAST_OPERANDS.get(name)]):
        x = beside(value, *inputs)
        if type(value) not in WEAK_TYPES or x.dtype.kind != "i" or np.dtype(dtype).kind != "u":
            require_cast(name, x.dtype, np.dtype(dtype))
        operands[index] = _core.asarray(value, dtype, device=x.device)
    result = formula(*operands)
    if result.dtype != _core.empty(0, dtype, result.device).dtype:
        raise TypeError(f"{name} cannot give {np.dtype(dtype)}")
    return result


def composed(formula: _Formula) -> ufunc:
    """`formula`, which takes one or two operands and then `out`, as an elementwise function."""
    function: Any

    def general(inputs: Any, out: Any, dtype: DTypeLike | None, where: ArrayLike) -> Tensor:
        if where is not True:
            (target,) = out if isinstance(out, tuple) else (out,)
            return ufunc_methods._call_where(function, where, target, dtype, inputs)
        if dtype is None:
            return formula(*inputs, out)
        return delivered(_computed_as(formula, inputs, dtype), out)

    def unary(
        x: ArrayLike,
        /,
        out: Tensor | None = None,
        *,
        dtype: DTypeLike | None = None,
        where: ArrayLike = True,
    ) -> Tensor:
        return general((x,), out, dtype, where)

    def binary(
        x1: ArrayLike,
        x2: ArrayLike,
        /,
        out: Tensor | None = None,
        *,
        dtype: DTypeLike | None = None,
        where: ArrayLike = True,
    ) -> Tensor:
        return general((x1, x2), out, dtype, where)

    nin = formula.__code__.co_posonlyargcount
    function = unary if nin == 1 else binary
    if nin not in _SIGNATURES:
        _SIGNATURES[nin] = inspect.signature(function)
    functools.update_wrapper(function, formula)
    vars(function).update(
        {name: MethodType(getattr(ufunc_methods, name), function) for name in _METHODS},
        nin=nin,
        __signature__=_SIGNATURES[nin],
    )
    return cast(ufunc, function)
