"""Questions about dtypes: their limits, their kinds, and how they promote."""

from types import SimpleNamespace
from typing import Any, Literal

import ml_dtypes
import numpy as np

from .. import _core
from .._base import dtypes as _dtypes
from .._base.operands import (
    WEAK_TYPES,
    casts,
    device_among,
    fitted,
    kind_of,
    promote,
    require_cast,
    require_choice,
)
from .._base.typing import ArrayLike, Casting, DType, DTypeLike
from .._core import Tensor

__all__ = [
    "can_cast",
    "finfo",
    "iinfo",
    "iscomplexobj",
    "isdtype",
    "isrealobj",
    "isscalar",
    "issubdtype",
    "promote_types",
    "result_type",
]

# The standard's kinds, as NumPy's letters.
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


class FloatInfo(SimpleNamespace):
    """The limits of a float dtype, as Python numbers."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    smallest_subnormal: float
    tiny: float
    epsneg: float
    resolution: float
    precision: int
    nmant: int
    nexp: int
    iexp: int
    minexp: int
    maxexp: int
    machep: int
    negep: int
    dtype: DType


class IntegerInfo(SimpleNamespace):
    """The limits of an integer dtype."""

    bits: int
    max: int
    min: int
    kind: str
    dtype: DType


def _dtype_of(value: Any) -> DType:
    dtype: DType = (
        value.dtype if isinstance(value, Tensor | np.ndarray | np.generic) else np.dtype(value)
    )
    return dtype


def finfo(type: Tensor | DTypeLike, /) -> FloatInfo:
    """The limits of a float dtype, or of each part of a complex one."""
    info = ml_dtypes.finfo(_dtype_of(type))  # type: ignore[no-untyped-call]
    numbers = {name: kind for name, kind in FloatInfo.__annotations__.items() if name != "dtype"}
    limits = {name: kind(getattr(info, name)) for name, kind in numbers.items()}
    return FloatInfo(**limits, dtype=info.dtype)


def iinfo(type: Tensor | DTypeLike, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    info = np.iinfo(_dtype_of(type))
    return IntegerInfo(bits=info.bits, max=info.max, min=info.min, kind=info.kind, dtype=info.dtype)


def isdtype(dtype: DTypeLike, kind: DTypeLike | tuple[DTypeLike, ...]) -> bool:
    """Whether `dtype` is of `kind`: a dtype, a name such as "real floating", or any of a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if isinstance(kind, str):
        require_choice("isdtype", "kind", kind, _KINDS)
        return kind_of(np.dtype(dtype)) in _KINDS[kind]
    return np.dtype(dtype) == np.dtype(kind)


def issubdtype(dtype: DTypeLike, kind: DTypeLike, /) -> bool:
    """Whether `dtype` is `kind`, or is under it in NumPy's hierarchy, as with `floating`."""
    if dtype == _dtypes.bfloat16 and any(kind is k for k in (np.floating, np.inexact, np.number)):
        return True
    return np.issubdtype(dtype, kind)


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype that these tensors, dtypes and Python scalars promote to."""
    scalars = [value for value in arrays_and_dtypes if type(value) in WEAK_TYPES]
    dtypes = [_dtype_of(value) for value in arrays_and_dtypes if type(value) not in WEAK_TYPES]
    return fitted(promote(dtypes, scalars), device_among(*arrays_and_dtypes))


def promote_types(type1: DTypeLike, type2: DTypeLike, /) -> DType:
    """The smallest dtype that both cast to safely."""
    return promote((np.dtype(type1), np.dtype(type2)))


def iscomplexobj(x: Any, /) -> bool:
    """Whether `x` has a complex dtype, whatever its values."""
    return x.dtype.kind == "c" if isinstance(x, Tensor) else np.iscomplexobj(x)


def isrealobj(x: Any, /) -> bool:
    """Whether `x` has any dtype but a complex one."""
    return not iscomplexobj(x)


def isscalar(x: object, /) -> bool:
    """Whether `x` is a number, or a 0-d tensor where NumPy would have given one."""
    return x._is_scalar if isinstance(x, Tensor) else np.isscalar(x)


def can_cast(from_: Tensor | DTypeLike, to: DTypeLike, /, casting: Casting = "safe") -> bool:
    """Whether `from_` casts to `to` under the rule `casting`: by default, whether it promotes."""
    return casts(_dtype_of(from_), np.dtype(to), casting)


def _require_casting(
    value: ArrayLike, dtype: DTypeLike, casting: Casting | Literal["same_value"]
) -> None:
    """What `astype` calls when it is given `casting`."""
    x = _core.asarray(value)
    target = _core.full((), False, dtype, x.device).dtype
    if casting != "same_value":
        require_cast("astype", x.dtype, target, casting)
        return
    # Comparing alone would round a large integer as the cast does, and the way back may wrap again.
    cast = x.astype(target)
    if not (((cast == x) & (cast.astype(x.dtype) == x)) | ((x != x) & (cast != cast))).all():
        raise ValueError(f"astype: casting to {target} changes a value, which 'same_value' forbids")
