"""What the special functions share: SciPy's dtypes, polynomials, and derivatives by formula.

A function computes every range's formula and then selects. Differentiating that would be slow and
would meet the NaNs of the unused formulas, so each function states its derivative instead.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from ... import _core
from ..._base.dtypes import float32
from ..._base.operands import as_result, is_inexact
from ..._base.typing import ArrayLike, DType
from ..._core import Tensor, ufunc
from ..._functions.composed import composed
from ..._interop.fallback import forwarding, has_foreign_operand, settled
from ..._tools.custom_gradient import is_tracked, with_gradient

Formula = Callable[[Tensor], Tensor]
Table = Sequence[Sequence[float]]

scipy_function = forwarding("scipy.special")


def special_function(formula: Callable[..., Tensor]) -> ufunc:
    """`formula` as an elementwise function, which leaves to SciPy what a tensor would spoil.

    That is an ndarray as `out`, and operands that keep their type, as pandas' and masked arrays do.
    """
    ours = composed(formula)

    @functools.wraps(ours)
    def function(*args: Any, **kwargs: Any) -> Any:
        outputs = *args[ours.nin :], kwargs.get("out")
        if has_foreign_operand(args, kwargs) or np.ndarray in map(type, outputs):
            return scipy_function(formula.__name__)(*args, **kwargs)
        return settled(ours(*args, **kwargs), args, kwargs)

    return cast(ufunc, function)


def polynomial(x: Tensor, table: Table) -> Tensor:
    """By Horner's rule, with the terms that `table` has for the dtype of `x`."""
    first, *middle, last = table[x.dtype != float32]
    total = x * last
    for term in reversed(middle):
        total = (total + term) * x
    return total + first


def working_dtype(x: Tensor) -> DType:
    """The dtype in which SciPy's ufuncs compute `x`."""
    return x.dtype if is_inexact(x) and x.itemsize > 2 else x.device._default_float


def evaluate(name: str, value: ArrayLike, formula: Formula, derivative: Formula) -> Tensor:
    """`formula` of `value`. If `derivative` can be differentiated, so can the result again."""
    x = _core.asarray(value)
    if x.dtype.kind == "c":
        return of_complex(name, x)
    x = x.astype(working_dtype(x), copy=False)
    result = formula(x.detach())
    if is_tracked(x):
        saved = _core.freeze(x)
        (result,) = with_gradient(name, [result], [saved], lambda g: g * derivative(saved))
    return as_result(result)


def of_complex(name: str, x: Tensor) -> Tensor:
    """SciPy's own result, for the functions that it defines on complex numbers."""
    if name not in ("digamma", "erf", "erfc", "gamma", "ndtr"):
        raise TypeError(f"{name}: the input must be real, not {x.dtype}")
    if is_tracked(x):
        raise TypeError(f"{name}: a complex input has no gradient; detach it")
    result: Any = scipy_function(name)(x.detach())
    return _core.asarray(result, device=x.device)
