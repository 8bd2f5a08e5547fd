"""The everyday members of Tensor that are a line or two of its others."""

from typing import Any, SupportsIndex

import numpy as np

from .. import _core
from .._base.operands import WEAK_TYPES, as_target, beside, is_several, promoted, real_dtype
from .._base.typing import ArrayLike
from .._core import Tensor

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


def resize(self: Tensor, /, *new_shape: Any, refcheck: bool = True) -> None:
    """Change the shape in place, keeping the elements in their order in memory. New ones are 0.

    A change of size is refused for a view, and with `refcheck` for a tensor that has views.
    """
    lengths = new_shape[0] if len(new_shape) == 1 else new_shape
    if not new_shape or lengths is None:
        return
    order: Any = "F" if self.flags.fnc else "C"
    resized = _core.full(lengths, False, self.dtype, self.device, order)
    if not self.flags.forc or self._is_scalar:
        raise ValueError("resize: only a contiguous tensor can be resized in place")
    if resized.size == self.size:
        _core.rebind(self, self.reshape(resized.shape, order=order))
        return
    if self.base is not None or (refcheck and _core.count_views(self) > 1):
        raise ValueError("resize: cannot change the size of a view, or of a tensor that has views")
    if self.requires_grad and self._is_leaf:
        raise ValueError("resize: cannot change the size of a leaf that requires gradients")
    kept = min(self.size, resized.size)
    resized.ravel(order)[:kept] = self.ravel(order)[:kept]
    resized.label, resized._writable = self.label, self._writable
    _core.rebind(self, resized)


def is_integer(self: Tensor, /) -> bool:
    """Whether the only element is a whole number, as for NumPy's scalars."""
    return self.item() % 1 == 0  # type: ignore[no-any-return]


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
    **options: Any,
) -> Tensor:
    """Limit each element to the range from `min` to `max`, either of which may be None.

    `a_min` and `a_max` are NumPy's older names for the bounds. The `options` are a ufunc's.
    """
    if (min is not None and a_min is not None) or (max is not None and a_max is not None):
        raise ValueError("clip: a bound is given under both of its names")
    min, max = a_min if min is None else min, a_max if max is None else max
    x = beside(x, min, max, out)
    min, max = _within_range(min, x, upper=False), _within_range(max, x, upper=True)
    if max is None:
        return _core.maximum(x, x if min is None else min, out=out, **options)
    if min is None:
        return _core.minimum(x, max, out=out, **options)
    if type(min) is not type(max) or type(min) not in WEAK_TYPES:
        x, min, max = promoted(x, min, max)  # In pairs, they could meet in other dtypes.
    return _core.minimum(_core.maximum(x, min), max, out=out, **options)
