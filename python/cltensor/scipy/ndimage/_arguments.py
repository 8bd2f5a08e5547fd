"""The arguments that ndimage's functions share: images, outputs, axes and boundary modes.

Errors have SciPy's types, many of which are RuntimeError.
"""

import operator
import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ... import _core
from ..._base.dtypes import complex64, float32, float64, int64, uint64
from ..._base.operands import WEAK_TYPES, axis_tuple, beside, fitted, is_several, kind_of, promote
from ..._base.typing import ArrayLike, Axes, DType, HostArray, Shape
from ..._core import Tensor

# A dtype, or a tensor or ndarray to fill. The result is that array, or else a new tensor.
OutputLike: TypeAlias = Any
Modes: TypeAlias = str | Sequence[str]
Integers: TypeAlias = int | Sequence[int]

MODES = (
    *("reflect", "constant", "nearest", "mirror", "wrap"),
    *("grid-mirror", "grid-constant", "grid-wrap"),
)


def checked_mode(name: str, mode: object) -> str:
    """One boundary mode, with "grid-mirror" under its other name."""
    if not isinstance(mode, str) or mode not in MODES:
        listed = ", ".join(map(repr, MODES))
        raise RuntimeError(f"{name}: the boundary mode must be one of {listed}, not {mode!r}")
    return "reflect" if mode == "grid-mirror" else mode


def per_axis(name: str, parameter: str, value: Any, count: int) -> list[Any]:
    """One value for each of `count` axes, from as many or from one for all."""
    if isinstance(value, Tensor):
        value = value.tolist()
    if isinstance(value, str) or not is_several(value):
        return [value] * count
    if len(value) != count:
        raise RuntimeError(f"{name}: {parameter} has {len(value)} values for {count} axes")
    return list(value)


def on_the_host(value: ArrayLike) -> HostArray:
    """Weights, a footprint or a matrix, whose values decide which operations are recorded."""
    return value.detach().numpy() if isinstance(value, Tensor) else np.asarray(value)


def as_number(cval: Any) -> Any:
    """`cval` as one of Python's numbers, even if it is a tensor such as `image.mean()`."""
    return cval if type(cval) in WEAK_TYPES else on_the_host(cval).item()


def real_image(name: str, value: ArrayLike, *others: object) -> Tensor:
    """`value` as a tensor beside `others`, for a function that orders its elements."""
    x = beside(value, *others)
    if x.dtype.kind == "c":
        raise TypeError(f"{name}: complex values are not supported")
    return x


def reach(name: str, size: int, origin: int) -> tuple[int, int]:
    """How far a window extends before and after the element that it is placed on."""
    if operator.index(size) < 1:
        raise RuntimeError(f"{name}: a filter's size must be at least 1, not {size}")
    before = int(size) // 2 + operator.index(origin)
    if not 0 <= before < size:
        raise ValueError(
            f"{name}: origin must be from {-(size // 2)} to {(size - 1) // 2} for a filter of "
            f"size {size}"
        )
    return before, int(size) - 1 - before


def placed(
    name: str, window: Any, origin: Integers, axes: Axes, ndim: int
) -> tuple[Any, list[tuple[int, int]]]:
    """A window over `axes` with unit axes for the others, and its reach along every axis.

    As in SciPy, the window's axes keep the image's order, whatever the order of `axes`.
    """
    chosen = axis_tuple(axes, ndim)
    if window.ndim != len(chosen) or not window.size:
        raise RuntimeError(
            f"{name}: a filter of shape {window.shape} does not fit {len(chosen)} axes"
        )
    listed = per_axis(name, "origin", origin, len(chosen))
    origins = dict(zip(chosen if len(chosen) < ndim else range(ndim), listed, strict=True))
    lengths = iter(window.shape)
    shape = [next(lengths) if axis in chosen else 1 for axis in range(ndim)]
    return window.reshape(shape), [reach(name, n, origins.get(i, 0)) for i, n in enumerate(shape)]


def truncated(x: Tensor, dtype: DType) -> Tensor:
    """`x` as a filter stores it: an integer loses its fraction, and wraps if it is too large."""
    if kind_of(dtype) in "fc" or kind_of(x.dtype) != "f":
        return x.astype(dtype, copy=False)
    whole = x.astype(int64).astype(dtype, copy=False)
    return _core.where(x < 0, whole, x.astype(dtype)) if dtype == uint64 else whole


def as_element(cval: Any, dtype: DType) -> Any:
    """`cval` as an image of `dtype` would store it, which is how some functions take it."""
    if kind_of(dtype) in "fc":
        return cval
    with np.errstate(invalid="ignore"):
        return on_the_host(cval).astype(int64).astype(dtype).item()


class Output:
    """Where a result goes, its `dtype`, and the `working` dtype in which sums are formed."""

    def __init__(
        self,
        name: str,
        output: OutputLike,
        x: Tensor,
        shape: Shape | None = None,
        *,
        is_complex: bool = False,
    ) -> None:
        is_complex = is_complex or x.dtype.kind == "c"
        shape = x.shape if shape is None else shape
        self.array: Any = output if isinstance(output, Tensor | np.ndarray) else None
        if self.array is None:
            dtype = x.dtype if output is None else np.dtype(output)
        elif output.shape == shape:
            dtype = output.dtype
        else:
            raise RuntimeError(f"{name}: output has shape {output.shape}, but must have {shape}")
        if is_complex and dtype.kind != "c":
            if self.array is not None or isinstance(output, str):
                raise RuntimeError(f"{name}: output must be complex, not {dtype}")
            if output is not None:
                warnings.warn("promoting specified output dtype to complex", stacklevel=3)
            dtype = promote([dtype, complex64])
        self.dtype: DType = fitted(dtype.newbyteorder("="), x.device)

        # Integers need SciPy's float64, since the last bit of a sum can decide how it is rounded.
        least = float32 if kind_of(self.dtype) in "fc" else float64
        self.working: DType = fitted(promote([x.dtype, self.dtype, least]), x.device)

    def filled(self, result: Tensor) -> Any:
        """What the function returns for `result`, which must not be a view of its input."""
        result = truncated(result, self.dtype)
        if self.array is None:
            return result
        self.array[...] = result if isinstance(self.array, Tensor) else result.numpy()
        return self.array
