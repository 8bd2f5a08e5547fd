"""Names for the kinds of argument that the library's functions take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypeAlias

import numpy as np

from .._core import Device, Tensor

if TYPE_CHECKING:
    from numpy.typing import DTypeLike as DTypeLike
else:
    DTypeLike = Any  # importing numpy.typing would slow `import cltensor`

DType: TypeAlias = np.dtype[Any]
HostArray: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Scalar: TypeAlias = bool | int | float | complex | np.generic
ArrayLike: TypeAlias = Tensor | Scalar | HostArray | Sequence[Any]
Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Axes: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | None
Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]
DeviceLike: TypeAlias = Device | str | int | None
