"""Giving a formula what the elementwise functions in C have: their keywords and their methods."""

import functools
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, cast

from .._array import ufunc_methods, ufunc_options
from .._base.operands import require_target
from .._base.typing import ArrayLike, Casting, DTypeLike
from .._core import Tensor, ufunc

_PairFunction = Callable[..., tuple[Tensor, Tensor]]


def _outputs(name: str, count: int, by_position: Sequence[Any], out: Any) -> list[Tensor | None]:
    """One output or None for each of `count` results, given after the operands or as `out`."""
    if out is None:
        outputs = [*by_position, *[None] * (count - len(by_position))]
    elif by_position:
        raise TypeError(f"{name}: the outputs are given both by position and as out")
    else:
        outputs = list(out) if isinstance(out, tuple) else [out]
    if len(outputs) != count:
        raise TypeError(f"{name}: out must be a tuple of {count}, one for each result")
    for output in outputs:
        if output is not None:
            require_target(name, output)
    return outputs


def _elementwise(formula: Callable[..., Any], nout: int, methods: Sequence[str]) -> Any:
    name, nin = formula.__name__, formula.__code__.co_argcount

    @functools.wraps(formula)
    def function(
        *args: Any,
        out: Any = None,
        dtype: DTypeLike | None = None,
        where: ArrayLike = True,
        casting: Casting = "same_kind",
        order: str | None = "K",
        subok: bool = True,
    ) -> Any:
        is_plain = out is dtype is None and where is True and (casting, order) == ("same_kind", "K")
        if is_plain and len(args) == nin:
            return formula(*args)
        if not nin <= len(args) <= nin + nout:
            raise TypeError(f"{name} takes {nin} to {nin + nout} positional arguments")
        inputs, outputs = args[:nin], _outputs(name, nout, args[nin:], out)
        results = ufunc_options.apply(name, formula, inputs, outputs, dtype, where, casting, order)
        return results if nout > 1 else results[0]

    vars(function).update(
        {method: MethodType(getattr(ufunc_methods, method), function) for method in methods},
        nin=nin,
        __signature__=ufunc_options.signature_for(nin, nout),
    )
    return function


def composed(formula: Callable[..., Tensor]) -> ufunc:
    """`formula`, of one or two operands, as an elementwise function."""
    return cast(
        ufunc, _elementwise(formula, 1, ("accumulate", "at", "outer", "reduce", "reduceat"))
    )


def composed_pair(formula: _PairFunction) -> _PairFunction:
    """As `composed`, for a formula with two results."""
    return cast(_PairFunction, _elementwise(formula, 2, ("outer",)))
