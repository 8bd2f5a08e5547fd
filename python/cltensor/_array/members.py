"""The everyday members of Tensor that are a line or two of its others."""

import inspect
from typing import Any, SupportsIndex

import numpy as np

from .. import _core
from .._base.operands import WEAK_TYPES, as_target, beside, is_several, promoted, real_dtype
from .._base.typing import ArrayLike
from .._core import Tensor, ufunc

__all__ = ["clip"]


def _part(x: Tensor, which: int) -> Tensor:
    return x[..., None].view(real_dtype(x))[..., which]


def _get_real(x: Tensor) -> Tensor:
    """A view of the real parts."""
    return _part(x, 0) if x.dtype.kind == "c" else x


def _get_imag(x: Tensor) -> Tensor:
    """A view of the imaginary parts; read-only zeros unless the dtype is complex."""
    if x.dtype.kind == "c":
        return _part(x, 1)
    return _core.broadcast_to(_core.full((), False, x.dtype, x.device), x.shape)


def _set_real(x: Tensor, value: ArrayLike) -> None:
    as_target(x).real[...] = value


def _set_imag(x: Tensor, value: ArrayLike) -> None:
    if x.dtype.kind != "c":
        raise TypeError(f"a {x.dtype} tensor has no imaginary part to set")
    as_target(x).imag[...] = value


real = property(_get_real, _set_real)
imag = property(_get_imag, _set_imag)


def fill(self: Tensor, value: ArrayLike, /) -> None:
    """Set every element to the scalar `value`."""
    if is_several(value):
        raise ValueError("fill needs a scalar; to broadcast an array, write `x[...] = array`")
    self[...] = value


def choose(self: Tensor, choices: Any, out: Tensor | None = None, mode: Any = "raise") -> Any:
    """For each index in this tensor, the element at the same place in that one of `choices`."""
    return np.choose(self, choices, out, mode)  # type: ignore[arg-type]


def compress(
    self: Tensor, condition: Any, axis: SupportsIndex | None = None, out: Tensor | None = None
) -> Any:
    """The slices along `axis` where `condition` is true."""
    return np.compress(condition, self, axis, out=out)  # type: ignore[arg-type]


def __contains__(self: Tensor, value: object, /) -> bool:
    found = self == value
    return isinstance(found, Tensor) and bool(found.any())


def __sizeof__(self: Tensor) -> int:
    """The elements count, as an ndarray's do: schedulers such as Dask's go by this."""
    return object.__sizeof__(self) + self.nbytes


def _within_range(bound: ArrayLike | None, x: Tensor, upper: bool) -> ArrayLike | None:
    """None for a Python integer that no element of `x` can pass, and so need not fit its dtype."""
    if type(bound) is not int or x.dtype.kind not in "iu":
        return bound
    limits = np.iinfo(x.dtype)
    return None if (bound >= limits.max if upper else bound <= limits.min) else bound


def clip(
    x: ArrayLike,
    /,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
    out: Tensor | None = None,
    *,
    a_min: ArrayLike | None = None,
    a_max: ArrayLike | None = None,
) -> Tensor:
    """Limit each element to the range from `min` to `max`, either of which may be None.

    `a_min` and `a_max` are NumPy's older names for the bounds.
    """
    if (min is not None and a_min is not None) or (max is not None and a_max is not None):
        raise ValueError("clip: a bound is given under both of its names")
    min, max = a_min if min is None else min, a_max if max is None else max
    x = beside(x, min, max, out)
    min, max = _within_range(min, x, upper=False), _within_range(max, x, upper=True)
    if max is None:
        return _core.maximum(x, x if min is None else min, out=out)
    if min is None:
        return _core.minimum(x, max, out=out)
    if type(min) is not type(max) or type(min) not in WEAK_TYPES:
        x, min, max = promoted(x, min, max)  # In pairs, they could meet in other dtypes.
    return _core.minimum(_core.maximum(x, min), max, out=out)


class _Signature:
    """Gives `inspect.signature` the parameters of each ufunc, and leaves the class itself alone."""

    def __get__(self, function: ufunc | None, owner: type) -> inspect.Signature | None:
        if function is None:
            return None
        names = {1: ["x"], 2: ["x1", "x2"], 3: ["condition", "x1", "x2"]}[function.nin]
        Parameter = inspect.Parameter
        return inspect.Signature(
            [
                *(Parameter(name, Parameter.POSITIONAL_ONLY) for name in names),
                Parameter("out", Parameter.POSITIONAL_OR_KEYWORD, default=None),
                Parameter("dtype", Parameter.KEYWORD_ONLY, default=None),
                Parameter("where", Parameter.KEYWORD_ONLY, default=True),
            ]
        )


signature = _Signature()
