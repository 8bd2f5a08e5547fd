"""Turning what users pass into tensors, dtypes and axes, for the functions written in Python."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .. import _core
from .._core import Device, Tensor
from . import dtypes as _dtypes
from .typing import ArrayLike, Axes, Casting, DeviceLike, DType, DTypeLike, Shape, ShapeLike

# Exactly these types take their width from the other operands; NumPy's scalars keep their own.
WEAK_TYPES = (bool, int, float, complex)

_SINGLE = {_dtypes.float64: _dtypes.float32, _dtypes.complex128: _dtypes.complex64}


def kind_of(dtype: DType) -> str:
    """NumPy's letter for the kind of `dtype`, with bfloat16 among the floats."""
    return "f" if dtype == _dtypes.bfloat16 else dtype.kind


def is_inexact(x: Tensor) -> bool:
    """Whether `x` holds floats, real or complex."""
    return x.dtype.kind not in "biu"


def real_dtype(x: Tensor) -> DType:
    """The dtype of each part of complex `x`, and otherwise its own."""
    return np.finfo(x.dtype).dtype if x.dtype.kind == "c" else x.dtype


def casts_within_kind(source: DType, target: DType) -> bool:
    """NumPy's rule "same_kind": a cast may lose bits, but not a sign, a fraction or a part."""
    return "buifc".index(kind_of(source)) <= "buifc".index(kind_of(target))


def fitted(dtype: DType, device: Device | None) -> DType:
    """`dtype`, or its single-precision form if `device` has no float64."""
    if dtype in _SINGLE and device is not None and device._default_float != _dtypes.float64:
        return _SINGLE[dtype]
    return dtype


def promote(dtypes: Iterable[DType], scalars: Iterable[complex] = ()) -> DType:
    """NumPy's common dtype of `dtypes` and Python scalars, extended to bfloat16."""
    distinct = set(dtypes)
    if _dtypes.bfloat16 not in distinct:
        return np.result_type(*distinct, *scalars)
    # bfloat16 promotes as float16 does, except that neither holds the other.
    stand_in = _dtypes.float32 if _dtypes.float16 in distinct else _dtypes.float16
    common = np.result_type(stand_in, *distinct - {_dtypes.bfloat16}, *scalars)
    return _dtypes.bfloat16 if common == _dtypes.float16 else common


def casts(source: DType, target: DType, casting: Casting) -> bool:
    """NumPy's `can_cast`, extended to bfloat16."""
    if casting == "same_kind" and _dtypes.bfloat16 in (source, target):
        return casts_within_kind(source, target)
    if casting == "safe" and _dtypes.bfloat16 in (source, target):
        return promote((source, target)) == target.newbyteorder("=")
    return np.can_cast(source, target, casting)


def common_dtype(tensors: Sequence[Tensor], scalars: Sequence[complex] = ()) -> DType:
    """The dtype in which `tensors` and Python scalars meet on the tensors' device."""
    dtypes = {x.dtype for x in tensors}
    if len(dtypes) == 1 and not scalars:
        return dtypes.pop()
    return fitted(promote(dtypes, scalars), tensors[0].device)


def operand(value: object, device: Device | None) -> Tensor:
    """`value`, uploaded to `device` unless it is a tensor, which is never moved."""
    return value if isinstance(value, Tensor) else _core.asarray(value, device=device)


def device_among(*values: object) -> Device | None:
    """The device of the first of `values` that is a tensor, if any is."""
    for value in values:
        if isinstance(value, Tensor):
            return value.device
    return None


def device_like(name: str, like: Tensor | None, device: DeviceLike) -> DeviceLike:
    """`device`, or by default that of NumPy's argument `like`."""
    if like is not None and not isinstance(like, Tensor):
        raise TypeError(f"{name}: like must be a tensor, not {type(like).__name__}")
    return like.device if device is None and like is not None else device


def beside(value: object, *others: object) -> Tensor:
    """`value` as a tensor, with host data sent to the device of the first tensor in `others`."""
    return value if isinstance(value, Tensor) else operand(value, device_among(*others))


def operands(values: Iterable[object]) -> list[Tensor]:
    """`values` as tensors, with host data sent to the device of the first that is one."""
    listed: list[Any] = list(values)
    for value in listed:
        if not isinstance(value, Tensor):
            device = device_among(*listed)
            return [operand(value, device) for value in listed]
    return listed


def operand_like(value: object, like: Tensor) -> Tensor:
    """`value` in the dtype of `like`, as an assignment to it would cast it."""
    if isinstance(value, Tensor):
        return value.astype(like.dtype, copy=False)
    return _core.asarray(value, like.dtype, device=like.device)


def _strong(value: object, device: Device | None) -> Tensor:
    """`operand`, but one number on the host fits the device, as in an elementwise function."""
    if isinstance(value, np.generic | np.ndarray | float) and not np.ndim(value):
        array = np.asanyarray(value)
        return _core.asarray(array, fitted(array.dtype, Device(device)), device=device)
    return operand(value, device)


def promoted(*values: Any, inexact: bool = False) -> list[Tensor]:
    """`values` as tensors of their common dtype, which is a float if `inexact`."""
    if all(type(value) in WEAK_TYPES for value in values):
        values = tuple(operands(values))
    device = device_among(*values)
    strong = [_strong(value, device) for value in values if type(value) not in WEAK_TYPES]
    scalars = [value for value in values if type(value) in WEAK_TYPES]
    dtype = common_dtype(strong, [*scalars, 1.0] if inexact else scalars)
    device, remaining = strong[0].device, iter(strong)
    return [
        _core.full((), value, dtype, device)
        if type(value) in WEAK_TYPES
        else next(remaining).astype(dtype, copy=False)
        for value in values
    ]


def mask_for(name: str, where: ArrayLike, device: Device) -> Tensor:
    """The argument `where`. As in NumPy, Python's numbers count as bools, but an array's do not."""
    if not isinstance(where, Tensor | np.ndarray):
        return _core.asarray(where, bool, device=device)
    if where.dtype.kind != "b":
        raise TypeError(f"{name}: where must hold bools, not {where.dtype}")
    return operand(where, device)


def floating(value: ArrayLike) -> Tensor:
    """`value` as a tensor of floats: integers become the default float, as in a mean."""
    x = _core.asarray(value)
    return x if is_inexact(x) else x.astype(x.device._default_float)


def widened(x: Tensor) -> Tensor:
    """`x`, with 16-bit floats as float32, so that the steps of a formula do not overflow."""
    return x.astype(_dtypes.float32) if x.itemsize == 2 and is_inexact(x) else x


def conjugated(x: Tensor) -> Tensor:
    """The complex conjugate, and `x` itself for any other dtype."""
    return _core.conj(x) if x.dtype.kind == "c" else x


def squared_magnitude(x: Tensor) -> Tensor:
    """`abs(x) ** 2`, without the root that a complex `abs` takes."""
    return _core.real(conjugated(x) * x) if x.dtype.kind == "c" else x * x


def delivered(result: Tensor, out: Tensor | tuple[Tensor] | None) -> Tensor:
    """`result`, or `out` after `result` is written to it under the rules of a ufunc."""
    return result if out is None else _core.where(True, result, result, out=out)


def written(name: str, result: Tensor, out: Tensor | None) -> Tensor:
    """As `delivered`, for a function that is no ufunc, and so does not broadcast to `out`."""
    if isinstance(out, Tensor) and out.shape != result.shape:
        raise ValueError(
            f"{name}: a result of shape {result.shape} does not fit an output of shape {out.shape}"
        )
    return delivered(result, out)


def dtype_for(out: object, dtype: DTypeLike | None, *inputs: Tensor) -> DTypeLike | None:
    """`dtype`, or by default one as precise as an `out` of floats, in which NumPy then computes."""
    if dtype is None and isinstance(out, Tensor) and is_inexact(out):
        return common_dtype([*inputs, out])
    return dtype


def as_result(x: Tensor) -> Tensor:
    """`x`, acting as a scalar if it has no axes, as most of NumPy's results then do."""
    return x if x.ndim else x[()]


def as_target(x: Tensor) -> Tensor:
    """`x`, such that a write to a view of it gets through: a scalar's own views are copies."""
    return _core.restride(x, (), ()) if x._is_scalar else x


def is_several(values: object) -> bool:
    """Whether `values` is a sequence or an array with an axis, rather than one number."""
    if isinstance(values, int):
        return False
    return isinstance(values, Sequence) or (
        isinstance(values, Tensor | np.ndarray) and values.ndim > 0
    )


def integers(values: ShapeLike) -> Shape:
    """One integer or several, as a tuple."""
    if type(values) is int:
        return (values,)
    items: Any = values if is_several(values) else (values,)
    return tuple(map(operator.index, items))


def axis_index(axis: SupportsIndex, ndim: int) -> int:
    """`axis` counted from the front. Raises NumPy's AxisError."""
    return normalize_axis_index(operator.index(axis), ndim)


def axis_tuple(axes: Axes, ndim: int) -> Shape:
    """Distinct `axes` counted from the front; None stands for them all."""
    if type(axes) is int:
        return (normalize_axis_index(axes, ndim),)
    return tuple(range(ndim)) if axes is None else normalize_axis_tuple(integers(axes), ndim)


def with_axis(value: ArrayLike, axis: SupportsIndex | None) -> tuple[Tensor, int]:
    """A tensor and one of its axes, flattened first if `axis` is None or it has none."""
    x = _core.asarray(value)
    if axis is None or not x.ndim:
        x = x.reshape(-1)
    return x, 0 if axis is None else axis_index(axis, x.ndim)


def replaced(shape: Shape, axis: int, *lengths: int) -> Shape:
    """`shape` with `lengths` in the place of `axis`."""
    return shape[:axis] + lengths + shape[axis + 1 :]


def sliced(x: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
    """The view `start:stop` along `axis`."""
    return x[(slice(None),) * axis + (slice(start, stop),)]


def require_ndim(name: str, x: Tensor, least: int, most: int | None = None) -> None:
    """Raise ValueError unless `x` has from `least` to `most` axes."""
    if x.ndim < least or (most is not None and x.ndim > most):
        span = {None: f"at least {least}", least: least}.get(most, f"{least} to {most}")
        raise ValueError(f"{name}: the number of axes must be {span}, but the shape is {x.shape}")


class ChoiceError(ValueError):
    """An option that cltensor does not have, though NumPy may."""


def require_choice(name: str, parameter: str, value: object, choices: Iterable[object]) -> None:
    """Raise ValueError unless `value` is one of `choices`."""
    if value not in (choices := tuple(choices)):
        listed = ", ".join(map(repr, choices))
        raise ChoiceError(f"{name}: {parameter} must be one of {listed}, not {value!r}")


def memory_order(name: str, order: str | None, choices: str) -> Any:
    """`order`, in either case, as one of the letters `choices`; None stands for the first."""
    letter = order.upper() if isinstance(order, str) else choices[0] if order is None else order
    require_choice(name, "order", letter, choices)
    return letter


def require_cast(name: str, source: DType, target: DType, casting: Casting = "same_kind") -> None:
    """Raise TypeError unless `source` casts to `target` under NumPy's rule `casting`."""
    if not casts(source, target, casting):
        raise TypeError(f"{name}: cannot cast {source} to {target} by the rule {casting!r}")


def require_target(name: str, x: object) -> None:
    """Raise TypeError unless `x` is a tensor: a write to an uploaded copy would be lost."""
    if not isinstance(x, Tensor):
        raise TypeError(f"{name}: can only write to a tensor, not to {type(x).__name__}")
