"""The keywords that NumPy's ufuncs share: `out`, `dtype`, `where`, `casting` and `order`.

The functions in C take a plain call themselves, and leave the rarer keywords to this module.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base.dtypes import bfloat16, float16
from .._base.operands import (
    WEAK_TYPES,
    as_result,
    delivered,
    device_among,
    fitted,
    mask_for,
    memory_order,
    operand,
    promote,
    require_cast,
)
from .._base.typing import ArrayLike, Casting, DType, DTypeLike
from .._core import Device, Tensor, ufunc
from .._tools.custom_gradient import is_tracked

DEFAULTS = {"dtype": None, "where": True, "casting": "same_kind", "order": "K", "subok": True}


@functools.cache
def signature_for(nin: int, nout: int = 1) -> inspect.Signature:
    """That of an elementwise function with so many operands and results."""
    Parameter = inspect.Parameter
    inputs = {1: ["x"], 2: ["x1", "x2"], 3: ["condition", "x1", "x2"]}[nin]
    outputs = ["out1", "out2"] if nout == 2 else []
    kind = Parameter.KEYWORD_ONLY if outputs else Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Signature(
        [
            *(Parameter(name, Parameter.POSITIONAL_ONLY) for name in inputs),
            *(Parameter(name, Parameter.POSITIONAL_ONLY, default=None) for name in outputs),
            Parameter("out", kind, default=None),
            *(Parameter(k, Parameter.KEYWORD_ONLY, default=v) for k, v in DEFAULTS.items()),
        ]
    )


class Signature:
    """Gives `inspect.signature` the parameters of each ufunc, and leaves the class itself alone."""

    def __get__(self, function: ufunc | None, owner: type) -> inspect.Signature | None:
        return None if function is None else signature_for(function.nin)


def _working_dtypes(name: str, inputs: Sequence[Any], dtype: DType | None) -> list[DType]:
    """The dtype in which NumPy's ufunc `name` takes each input, to give `dtype` if that is named.

    For a name that NumPy lacks, a function of floats stands in. So does float16 for bfloat16.
    """
    model: Any = getattr(np, name, None)
    if not isinstance(model, np.ufunc):
        model = np.exp if len(inputs) == 1 else np.logaddexp
    given = [np.dtype(bool) if type(x) is bool else getattr(x, "dtype", type(x)) for x in inputs]
    half: Any = next((each for each in (dtype, *given) if each in (bfloat16, float16)), float16)
    *kinds, result = (float16 if each == bfloat16 else each for each in (*given, dtype))
    signature = (None,) * model.nin + (result,) * model.nout
    try:
        loop = model.resolve_dtypes(
            (*kinds, *[None] * model.nout), signature=signature, casting="unsafe"
        )
    except TypeError:
        raise TypeError(
            f"{name} cannot give {'a result' if dtype is None else dtype} for these operands"
        ) from None
    return [half if each == float16 else each for each in loop[: model.nin]]


def cast_inputs(
    name: str, inputs: Sequence[Any], dtype: DTypeLike | None, casting: Casting
) -> Sequence[Any]:
    """Tensors and Python numbers as the ufunc `name` takes them, if `casting` allows that."""
    if dtype is None and casting not in ("no", "equiv"):
        return inputs  # promotion is always safe
    if name.startswith("logical") and (dtype is None or np.dtype(dtype) == bool):
        return inputs  # any number is true or false as it stands
    device = Device(device_among(*inputs))
    wanted = None if dtype is None else _core.full((), False, dtype, device).dtype
    cast = []
    for x, working in zip(inputs, _working_dtypes(name, inputs, wanted), strict=True):
        target = fitted(working, device)
        is_number = type(x) in WEAK_TYPES
        require_cast(name, promote([target], [x]) if is_number else x.dtype, target, casting)
        cast.append(_core.asarray(x, target, device=device))
    return cast


def finished(
    name: str,
    result: Tensor,
    inputs: Sequence[Any],
    out: Tensor | None,
    casting: Casting,
    order: str | None,
) -> Tensor:
    """`result` cast for `out` if `casting` allows that, or without one, laid out in `order`."""
    if out is None and casting == "same_kind" and order in (None, "K"):
        return as_result(result)
    letter = memory_order(name, order, "KCFA")
    require_cast(name, result.dtype, result.dtype if out is None else out.dtype, casting)
    if out is not None:
        return result.astype(out.dtype, copy=False)
    if letter == "A":
        letter = "F" if all(x.flags.f_contiguous for x in inputs if isinstance(x, Tensor)) else "C"
    return as_result(_core.asarray(result, None, letter))


def _guarded(name: str, inputs: Sequence[Any], mask: Tensor) -> list[Any]:
    """The elements left out must pass no NaN to a gradient, and cannot be negative powers."""
    inputs = [_core.where(mask, x, x.detach()) if is_tracked(x) else x for x in inputs]
    if name == "pow" and isinstance(inputs[1], Tensor):
        inputs[1] = _core.where(mask, inputs[1], False)
    return inputs


def apply(
    name: str,
    formula: Callable[..., Any],
    given: Sequence[ArrayLike],
    outputs: Sequence[Tensor | None],
    dtype: DTypeLike | None,
    where: ArrayLike,
    casting: Casting,
    order: str | None,
) -> tuple[Tensor, ...]:
    """The results of `formula`, one for each of `outputs`.

    Outside `where`, an output keeps its elements, and a new result has zeros.
    """
    with Device(device_among(*given, *outputs, where)) as device:
        uploaded = [x if type(x) in WEAK_TYPES else operand(x, device) for x in given]
        inputs = cast_inputs(name, uploaded, dtype, casting)
        mask = None if where is True else mask_for(name, where, device)
        found = formula(*(inputs if mask is None else _guarded(name, inputs, mask)))
    results = []
    for result, out in zip(found if len(outputs) > 1 else [found], outputs, strict=True):
        if mask is not None and out is None:
            result = _core.where(mask, result, False)
        results.append(finished(name, result, uploaded, out, casting, order))
    return tuple(
        delivered(result, out)
        if mask is None or out is None
        else _core.where(mask, result, out, out=out)
        for result, out in zip(results, outputs, strict=True)
    )


def _call_with(
    function: ufunc,
    inputs: tuple[ArrayLike, ...],
    out: Tensor | None,
    dtype: DTypeLike | None,
    where: ArrayLike,
    casting: Casting | None,
    order: str | None,
) -> Tensor:
    """What a function in C calls when it is given `where`, `casting` or `order`."""
    name, rule = function.__name__, casting or "same_kind"
    return apply(name, function, inputs, [out], dtype, where, rule, order)[0]
