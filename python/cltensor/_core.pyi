"""The C extension. `__all__` is what `cltensor` makes public; the rest are primitives."""

import builtins
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from types import ModuleType, TracebackType
from typing import Any, ClassVar, Final, Literal, Self, SupportsIndex, final

from ._array.download import Download
from ._array.flags import Flags
from ._array.raw_bytes import Ctypes
from ._base.typing import (
    ArrayLike,
    Axes,
    Casting,
    DeviceLike,
    DType,
    DTypeLike,
    HostArray,
    Scalar,
    Shape,
    ShapeLike,
)
from ._functions.insert_delete import Flat

__all__ = [
    "Device",
    "DeviceError",
    "NoDeviceError",
    "OutOfMemoryError",
    "Tensor",
    "abs",
    "acos",
    "acosh",
    "add",
    "all",
    "any",
    "argmax",
    "argmin",
    "asarray",
    "asin",
    "asinh",
    "astype",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "broadcast_to",
    "ceil",
    "conj",
    "copysign",
    "cos",
    "cosh",
    "default_device",
    "devices",
    "divide",
    "empty_cache",
    "equal",
    "erf",
    "exp",
    "explain",
    "expm1",
    "floor",
    "floor_divide",
    "grad",
    "greater",
    "greater_equal",
    "hypot",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "multiply",
    "negative",
    "nextafter",
    "not_equal",
    "permute_dims",
    "positive",
    "pow",
    "prod",
    "realize",
    "reciprocal",
    "remainder",
    "reshape",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "stats",
    "std",
    "subtract",
    "sum",
    "synchronize",
    "tan",
    "tanh",
    "trunc",
    "var",
]

class DeviceError(RuntimeError): ...
class NoDeviceError(DeviceError): ...
class OutOfMemoryError(MemoryError): ...

@final
class Device:
    def __new__(cls, spec: DeviceLike = None) -> Self: ...
    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> Literal["gpu", "cpu", "other"]: ...
    @property
    def memory(self) -> int: ...
    @property
    def max_buffer_bytes(self) -> int: ...
    @property
    def dtypes(self) -> tuple[DType, ...]: ...
    @property
    def _uses_host(self) -> bool: ...
    @property
    def _default_float(self) -> DType: ...
    @property
    def _info(self) -> dict[str, Any]: ...
    def _handles(self) -> dict[str, int]: ...
    def cl_handles(self) -> dict[str, int]: ...
    @staticmethod
    def from_queue(queue: Any) -> Device: ...
    def new_queue(self) -> Device: ...
    def __copy__(self, memo: object = None) -> Self: ...
    def __deepcopy__(self, memo: object = None) -> Self: ...
    def __enter__(self) -> Self: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...

@final
class Tensor:
    __hash__: ClassVar[None]  # type: ignore[assignment]
    label: str | None
    requires_grad: bool
    grad: Tensor | None
    __array_priority__: ClassVar[float]
    def __new__(
        cls,
        data: object,
        dtype: DTypeLike | None = None,
        device: DeviceLike = None,
        *,
        requires_grad: bool = False,
    ) -> Self: ...
    @property
    def shape(self) -> Shape: ...
    @shape.setter
    def shape(self, value: ShapeLike) -> None: ...
    @property
    def base(self) -> Tensor | None: ...
    @property
    def flags(self) -> Flags: ...
    @property
    def __array_interface__(self) -> dict[str, Any]: ...
    @property
    def strides(self) -> Shape: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def itemsize(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def dtype(self) -> DType: ...
    @property
    def device(self) -> Device: ...
    @property
    def T(self) -> Tensor: ...
    @property
    def mT(self) -> Tensor: ...
    @property
    def _offset(self) -> int: ...
    @property
    def _storage_id(self) -> int: ...
    @property
    def _writable(self) -> bool: ...
    @_writable.setter
    def _writable(self, value: bool) -> None: ...
    @property
    def _is_scalar(self) -> bool: ...
    @property
    def _is_leaf(self) -> bool: ...
    def astype(
        self,
        /,
        dtype: DTypeLike,
        order: Literal["K", "A", "C", "F"] = "K",
        casting: Casting | Literal["same_value"] = "unsafe",
        subok: bool = True,
        copy: bool = True,
        *,
        device: DeviceLike = None,
    ) -> Tensor: ...
    def copy(self, /, order: Literal["K", "A", "C", "F"] = "C") -> Tensor: ...
    def reshape(
        self, /, *shape: ShapeLike, order: Literal["C", "F", "A"] = "C", copy: bool | None = None
    ) -> Tensor: ...
    def view(
        self, /, dtype: DTypeLike | None = None, type: builtins.type | None = None
    ) -> Tensor: ...
    def to_device(self, device: DeviceLike, /, *, stream: None = None) -> Tensor: ...
    def numpy(self) -> HostArray: ...
    def item(self, /, *index: Any) -> Any: ...
    def tolist(self) -> Any: ...
    def backward(
        self,
        /,
        gradient: ArrayLike | None = None,
        inputs: Tensor | Sequence[Tensor] | None = None,
        *,
        retain_graph: bool = True,
    ) -> None: ...
    def zero_grad(self) -> None: ...
    def detach(self) -> Tensor: ...
    def all(
        self,
        /,
        axis: Axes = None,
        out: Tensor | None = None,
        keepdims: bool = False,
        *,
        where: ArrayLike = True,
    ) -> Tensor: ...
    def any(
        self,
        /,
        axis: Axes = None,
        out: Tensor | None = None,
        keepdims: bool = False,
        *,
        where: ArrayLike = True,
    ) -> Tensor: ...
    def argmax(
        self,
        /,
        axis: SupportsIndex | None = None,
        out: Tensor | None = None,
        *,
        keepdims: bool = False,
    ) -> Tensor: ...
    def argmin(
        self,
        /,
        axis: SupportsIndex | None = None,
        out: Tensor | None = None,
        *,
        keepdims: bool = False,
    ) -> Tensor: ...
    def max(
        self,
        /,
        axis: Axes = None,
        out: Tensor | None = None,
        keepdims: bool = False,
        initial: ArrayLike | None = None,
        where: ArrayLike = True,
    ) -> Tensor: ...
    def mean(
        self,
        /,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
        keepdims: bool = False,
        *,
        where: ArrayLike = True,
    ) -> Tensor: ...
    def min(
        self,
        /,
        axis: Axes = None,
        out: Tensor | None = None,
        keepdims: bool = False,
        initial: ArrayLike | None = None,
        where: ArrayLike = True,
    ) -> Tensor: ...
    def prod(
        self,
        /,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
        keepdims: bool = False,
        initial: ArrayLike | None = None,
        where: ArrayLike = True,
    ) -> Tensor: ...
    def std(
        self,
        /,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: ArrayLike = True,
        mean: ArrayLike | None = None,
        correction: float | None = None,
    ) -> Tensor: ...
    def sum(
        self,
        /,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
        keepdims: bool = False,
        initial: ArrayLike | None = None,
        where: ArrayLike = True,
    ) -> Tensor: ...
    def var(
        self,
        /,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: ArrayLike = True,
        mean: ArrayLike | None = None,
        correction: float | None = None,
    ) -> Tensor: ...
    def __array__(
        self, /, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> HostArray: ...
    def __getitem__(self, key: Any, /) -> Tensor: ...
    def __setitem__(self, key: Any, value: ArrayLike, /) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Tensor]: ...
    if sys.version_info >= (3, 12):
        def __buffer__(self, flags: int, /) -> memoryview: ...
        def __release_buffer__(self, buffer: memoryview, /) -> None: ...
    def __bool__(self) -> bool: ...
    def __int__(self) -> int: ...
    def __index__(self) -> int: ...
    def __float__(self) -> float: ...
    def __complex__(self) -> builtins.complex: ...
    def __add__(self, other: ArrayLike, /) -> Tensor: ...
    def __radd__(self, other: ArrayLike, /) -> Tensor: ...
    def __iadd__(self, other: ArrayLike, /) -> Self: ...
    def __sub__(self, other: ArrayLike, /) -> Tensor: ...
    def __rsub__(self, other: ArrayLike, /) -> Tensor: ...
    def __isub__(self, other: ArrayLike, /) -> Self: ...
    def __mul__(self, other: ArrayLike, /) -> Tensor: ...
    def __rmul__(self, other: ArrayLike, /) -> Tensor: ...
    def __imul__(self, other: ArrayLike, /) -> Self: ...
    def __truediv__(self, other: ArrayLike, /) -> Tensor: ...
    def __rtruediv__(self, other: ArrayLike, /) -> Tensor: ...
    def __itruediv__(self, other: ArrayLike, /) -> Self: ...
    def __floordiv__(self, other: ArrayLike, /) -> Tensor: ...
    def __rfloordiv__(self, other: ArrayLike, /) -> Tensor: ...
    def __ifloordiv__(self, other: ArrayLike, /) -> Self: ...
    def __mod__(self, other: ArrayLike, /) -> Tensor: ...
    def __rmod__(self, other: ArrayLike, /) -> Tensor: ...
    def __imod__(self, other: ArrayLike, /) -> Self: ...
    def __matmul__(self, other: ArrayLike, /) -> Tensor: ...
    def __rmatmul__(self, other: ArrayLike, /) -> Tensor: ...
    def __imatmul__(self, other: ArrayLike, /) -> Self: ...
    def __and__(self, other: ArrayLike, /) -> Tensor: ...
    def __rand__(self, other: ArrayLike, /) -> Tensor: ...
    def __iand__(self, other: ArrayLike, /) -> Self: ...
    def __or__(self, other: ArrayLike, /) -> Tensor: ...
    def __ror__(self, other: ArrayLike, /) -> Tensor: ...
    def __ior__(self, other: ArrayLike, /) -> Self: ...
    def __xor__(self, other: ArrayLike, /) -> Tensor: ...
    def __rxor__(self, other: ArrayLike, /) -> Tensor: ...
    def __ixor__(self, other: ArrayLike, /) -> Self: ...
    def __lshift__(self, other: ArrayLike, /) -> Tensor: ...
    def __rlshift__(self, other: ArrayLike, /) -> Tensor: ...
    def __ilshift__(self, other: ArrayLike, /) -> Self: ...
    def __rshift__(self, other: ArrayLike, /) -> Tensor: ...
    def __rrshift__(self, other: ArrayLike, /) -> Tensor: ...
    def __irshift__(self, other: ArrayLike, /) -> Self: ...
    def __pow__(self, other: ArrayLike, mod: None = None, /) -> Tensor: ...
    def __rpow__(self, other: ArrayLike, mod: None = None, /) -> Tensor: ...
    def __ipow__(self, other: ArrayLike, /) -> Self: ...  # type: ignore[misc]
    def __divmod__(self, other: ArrayLike, /) -> tuple[Tensor, Tensor]: ...
    def __rdivmod__(self, other: ArrayLike, /) -> tuple[Tensor, Tensor]: ...
    def __lt__(self, other: ArrayLike, /) -> Tensor: ...
    def __le__(self, other: ArrayLike, /) -> Tensor: ...
    def __gt__(self, other: ArrayLike, /) -> Tensor: ...
    def __ge__(self, other: ArrayLike, /) -> Tensor: ...
    def __eq__(self, other: object, /) -> Tensor: ...  # type: ignore[override]
    def __ne__(self, other: object, /) -> Tensor: ...  # type: ignore[override]
    def __neg__(self, /) -> Tensor: ...
    def __pos__(self, /) -> Tensor: ...
    def __abs__(self, /) -> Tensor: ...
    def __invert__(self, /) -> Tensor: ...

    # Written in Python, and attached with `_methods.method`.
    @property
    def real(self) -> Tensor: ...
    @real.setter
    def real(self, value: ArrayLike) -> None: ...
    @property
    def imag(self) -> Tensor: ...
    @imag.setter
    def imag(self, value: ArrayLike) -> None: ...
    @property
    def data(self) -> memoryview: ...
    @property
    def ctypes(self) -> Ctypes: ...
    def byteswap(self, inplace: bool = False) -> Tensor: ...
    def getfield(self, dtype: DTypeLike, offset: SupportsIndex = 0) -> Tensor: ...
    def setfield(self, val: ArrayLike, /, dtype: DTypeLike, offset: SupportsIndex = 0) -> None: ...
    def resize(self, /, *new_shape: Any, refcheck: bool = True) -> None: ...
    def is_integer(self, /) -> bool: ...
    def dump(self, file: Any) -> None: ...
    def dumps(self) -> bytes: ...
    def cl_buffer(self) -> tuple[int, int]: ...
    def clip(
        self,
        /,
        min: ArrayLike | None = None,
        max: ArrayLike | None = None,
        out: Tensor | None = None,
        *,
        a_min: ArrayLike | None = None,
        a_max: ArrayLike | None = None,
        **options: Any,
    ) -> Tensor: ...
    def fill(self, value: ArrayLike, /) -> None: ...
    def mapped(self) -> AbstractContextManager[HostArray]: ...
    def numpy_async(self) -> Download: ...
    def to_pyopencl(self) -> Any: ...
    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Collection[type],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        /,
    ) -> Any: ...
    def __array_ufunc__(self, ufunc: Any, method: str, /, *inputs: Any, **kwargs: Any) -> Any: ...
    def __contains__(self, value: object, /) -> bool: ...
    def __copy__(self) -> Tensor: ...
    def __deepcopy__(self, memo: object) -> Tensor: ...
    def __dlpack__(
        self,
        /,
        *,
        stream: None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[Any, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType: ...
    def __round__(self, ndigits: SupportsIndex | None = None, /) -> Tensor | int: ...
    def choose(self, choices: Any, out: Tensor | None = None, mode: Any = "raise") -> Any: ...
    def compress(
        self, condition: Any, axis: SupportsIndex | None = None, out: Tensor | None = None
    ) -> Any: ...
    def get(
        self,
        stream: None = None,
        order: Literal["C", "F", "A"] = "C",
        out: HostArray | None = None,
        blocking: bool = True,
    ) -> HostArray: ...
    def setflags(
        self, write: bool | None = None, align: bool | None = None, uic: bool | None = None
    ) -> None: ...
    def tofile(self, fid: Any, /, sep: str = "", format: str = "%s") -> None: ...
    def argpartition(
        x,
        /,
        kth: ShapeLike,
        axis: SupportsIndex | None = -1,
        kind: Literal["introselect"] = "introselect",
    ) -> Tensor: ...
    def partition(
        x, /, kth: ShapeLike, axis: SupportsIndex = -1, kind: Literal["introselect"] = "introselect"
    ) -> None: ...
    def put(
        x, /, ind: ArrayLike, v: ArrayLike, mode: Literal["raise", "wrap", "clip"] = "raise"
    ) -> None: ...
    def tobytes(self, order: Literal["C", "F", "A"] = "C") -> bytes: ...
    def __trunc__(x, /) -> int: ...
    @property
    def flat(self) -> Flat: ...
    @flat.setter
    def flat(self, values: ArrayLike) -> None: ...
    def argsort(
        self,
        /,
        axis: SupportsIndex | None = -1,
        kind: str | None = None,
        *,
        descending: bool = False,
        stable: bool | None = True,
    ) -> Tensor: ...
    def conj(self, /) -> Tensor: ...
    def conjugate(self, /) -> Tensor: ...
    def cumprod(
        self,
        /,
        axis: SupportsIndex | None = None,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
    ) -> Tensor: ...
    def cumsum(
        self,
        /,
        axis: SupportsIndex | None = None,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
    ) -> Tensor: ...
    def diagonal(
        self, /, offset: SupportsIndex = 0, axis1: SupportsIndex = 0, axis2: SupportsIndex = 1
    ) -> Tensor: ...
    def dot(self, b: ArrayLike, /, out: Tensor | None = None) -> Tensor: ...
    def flatten(self, /, order: Literal["K", "A", "C", "F"] = "C") -> Tensor: ...
    def nonzero(self, /) -> tuple[Tensor, ...]: ...
    def ravel(self, /, order: Literal["K", "A", "C", "F"] = "C") -> Tensor: ...
    def repeat(self, /, repeats: ArrayLike, axis: SupportsIndex | None = None) -> Tensor: ...
    def round(self, /, decimals: SupportsIndex = 0, out: Tensor | None = None) -> Tensor: ...
    def searchsorted(
        self,
        v: ArrayLike,
        /,
        side: Literal["left", "right"] = "left",
        sorter: ArrayLike | None = None,
    ) -> Tensor: ...
    def sort(
        self, /, axis: SupportsIndex = -1, kind: str | None = None, *, stable: bool | None = True
    ) -> None: ...
    def squeeze(self, /, axis: Axes = None) -> Tensor: ...
    def swapaxes(self, /, axis1: SupportsIndex, axis2: SupportsIndex) -> Tensor: ...
    def take(
        self,
        /,
        indices: ArrayLike,
        axis: SupportsIndex | None = None,
        out: Tensor | None = None,
        mode: Literal["raise", "wrap", "clip"] = "raise",
    ) -> Tensor: ...
    def trace(
        self,
        /,
        offset: SupportsIndex = 0,
        axis1: SupportsIndex = 0,
        axis2: SupportsIndex = 1,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
    ) -> Tensor: ...
    def transpose(self, /, *axes: Any) -> Tensor: ...

@final
class ufunc:
    __signature__: Any
    @property
    def __name__(self) -> str: ...
    @property
    def nin(self) -> int: ...
    def __call__(
        self,
        /,
        *inputs: ArrayLike,
        out: Tensor | tuple[Tensor] | None = None,
        dtype: DTypeLike | None = None,
        where: ArrayLike = True,
        casting: Casting = "same_kind",
        order: Literal["K", "A", "C", "F"] = "K",
        subok: bool = True,
    ) -> Tensor: ...

    # Written in Python, and attached with `_methods.method`.
    def accumulate(
        function,
        /,
        array: ArrayLike,
        axis: SupportsIndex = 0,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
    ) -> Tensor: ...
    def reduceat(
        function,
        /,
        array: ArrayLike,
        indices: ArrayLike,
        axis: SupportsIndex = 0,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
    ) -> Tensor: ...
    def at(function, a: Tensor, indices: object, b: ArrayLike | None = None, /) -> None: ...
    def outer(function, a: ArrayLike, b: ArrayLike, /, **options: Any) -> Tensor: ...
    def reduce(
        function,
        /,
        array: ArrayLike,
        axis: Axes = 0,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
        keepdims: bool = False,
        initial: ArrayLike | None = None,
        where: ArrayLike = True,
    ) -> Tensor: ...

def devices() -> list[Device]: ...
def default_device() -> Device: ...
def realize(*tensors: Tensor) -> None: ...
def synchronize() -> None: ...
def stats() -> dict[str, int]: ...
def empty_cache() -> None: ...
def explain(*tensors: Tensor, source: bool = False) -> str: ...
def grad(
    output: Tensor,
    inputs: Tensor | Sequence[Tensor],
    create_graph: bool = False,
    *,
    gradient: ArrayLike | None = None,
) -> tuple[Tensor, ...]: ...
def asarray(
    obj: object,
    /,
    dtype: DTypeLike | None = None,
    order: Literal["K", "A", "C", "F"] | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
    like: Tensor | None = None,
    requires_grad: bool = False,
) -> Tensor: ...
def astype(
    x: ArrayLike,
    /,
    dtype: DTypeLike,
    order: Literal["K", "A", "C", "F"] = "K",
    casting: Casting | Literal["same_value"] = "unsafe",
    subok: bool = True,
    copy: bool = True,
    *,
    device: DeviceLike = None,
) -> Tensor: ...
def reshape(
    x: ArrayLike,
    /,
    shape: ShapeLike,
    order: Literal["C", "F", "A"] = "C",
    *,
    copy: bool | None = None,
) -> Tensor: ...
def permute_dims(x: ArrayLike, /, axes: Sequence[SupportsIndex] | None = None) -> Tensor: ...
def broadcast_to(x: ArrayLike, /, shape: ShapeLike, subok: bool = False) -> Tensor: ...
def matmul(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    out: Tensor | None = None,
    *,
    axes: Sequence[ShapeLike] | None = None,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
    order: Literal["K", "A", "C", "F"] = "K",
    subok: bool = True,
) -> Tensor: ...
def all(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Tensor: ...
def any(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Tensor: ...
def argmax(
    x: ArrayLike,
    /,
    axis: SupportsIndex | None = None,
    out: Tensor | None = None,
    *,
    keepdims: bool = False,
) -> Tensor: ...
def argmin(
    x: ArrayLike,
    /,
    axis: SupportsIndex | None = None,
    out: Tensor | None = None,
    *,
    keepdims: bool = False,
) -> Tensor: ...
def max(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Tensor: ...
def mean(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Tensor: ...
def min(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Tensor: ...
def prod(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Tensor: ...
def std(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
    correction: float | None = None,
) -> Tensor: ...
def sum(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Tensor: ...
def var(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
    correction: float | None = None,
) -> Tensor: ...

abs: Final[ufunc]
acos: Final[ufunc]
acosh: Final[ufunc]
add: Final[ufunc]
asin: Final[ufunc]
asinh: Final[ufunc]
atan: Final[ufunc]
atan2: Final[ufunc]
atanh: Final[ufunc]
bitwise_and: Final[ufunc]
bitwise_invert: Final[ufunc]
bitwise_left_shift: Final[ufunc]
bitwise_or: Final[ufunc]
bitwise_right_shift: Final[ufunc]
bitwise_xor: Final[ufunc]
ceil: Final[ufunc]
conj: Final[ufunc]
copysign: Final[ufunc]
cos: Final[ufunc]
cosh: Final[ufunc]
divide: Final[ufunc]
equal: Final[ufunc]
erf: Final[ufunc]
exp: Final[ufunc]
expm1: Final[ufunc]
floor: Final[ufunc]
floor_divide: Final[ufunc]
greater: Final[ufunc]
greater_equal: Final[ufunc]
hypot: Final[ufunc]
imag: Final[ufunc]
isfinite: Final[ufunc]
isinf: Final[ufunc]
isnan: Final[ufunc]
less: Final[ufunc]
less_equal: Final[ufunc]
log: Final[ufunc]
log10: Final[ufunc]
log1p: Final[ufunc]
log2: Final[ufunc]
logaddexp: Final[ufunc]
logical_and: Final[ufunc]
logical_not: Final[ufunc]
logical_or: Final[ufunc]
logical_xor: Final[ufunc]
maximum: Final[ufunc]
minimum: Final[ufunc]
multiply: Final[ufunc]
negative: Final[ufunc]
nextafter: Final[ufunc]
not_equal: Final[ufunc]
positive: Final[ufunc]
pow: Final[ufunc]
real: Final[ufunc]
reciprocal: Final[ufunc]
remainder: Final[ufunc]
round: Final[ufunc]
sign: Final[ufunc]
signbit: Final[ufunc]
sin: Final[ufunc]
sinh: Final[ufunc]
sqrt: Final[ufunc]
square: Final[ufunc]
subtract: Final[ufunc]
tan: Final[ufunc]
tanh: Final[ufunc]
trunc: Final[ufunc]
where: Final[ufunc]

# Primitives. Strides and offsets count elements, and a dtype of None is the default one.
NOWHERE: Final[int]
complex: Final[ufunc]
normal: Final[ufunc]
philox32: Final[ufunc]
philox64: Final[ufunc]

def empty(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    order: Literal["C", "F"] = "C",
) -> Tensor: ...
def full(
    shape: ShapeLike,
    value: Scalar,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    order: Literal["C", "F"] = "C",
) -> Tensor: ...
def iota(length: SupportsIndex, device: DeviceLike = None) -> Tensor: ...
def holds_tensors(data: object, /) -> bool: ...
def host_array(data: object, /) -> HostArray: ...
def strides_of(x: Tensor, /) -> Shape: ...
def restride(
    x: Tensor, shape: ShapeLike, strides: Sequence[SupportsIndex], offset: SupportsIndex = 0
) -> Tensor: ...
def gather(x: Tensor, offsets: Tensor) -> Tensor: ...
def are_within(*checks: tuple[Tensor, int, int]) -> bool: ...
def empty_on_host(
    shape: Shape, dtype: DType, device: Device, /
) -> tuple[Tensor, HostArray] | None: ...
def note_origin(x: Tensor, function: str, /) -> None: ...
def join(
    pieces: tuple[Tensor, ...],
    axis: SupportsIndex,
    dtype: DTypeLike | None = None,
    order: str = "C",
) -> Tensor: ...
def true_positions(mask: Tensor, /) -> Tensor: ...
def locate(x: Tensor, key: object, /) -> tuple[Tensor, Tensor]: ...
def scatter(
    x: Tensor,
    offsets: Tensor,
    values: ArrayLike,
    mode: Literal["unique", "last", "add", "multiply", "maximum", "minimum"],
) -> None: ...
def call(
    primitive: str, inputs: tuple[Tensor, ...], /, *attributes: object
) -> tuple[Tensor, ...]: ...
def attach_rule(
    rule: Callable[..., object],
    inputs: tuple[Tensor, ...],
    results: tuple[Tensor, ...],
    saves_results: bool = False,
    /,
) -> tuple[Tensor, ...]: ...
def rebind(x: Tensor, source: Tensor, /) -> None: ...
def peek(x: Tensor, /) -> float | None: ...
def freeze(x: Tensor, /) -> Tensor: ...
def swap_histories(a: Tensor, b: Tensor, /) -> None: ...
def as_if_assigned(target: Tensor, source: Tensor, /) -> Tensor: ...
def count_views(x: Tensor, /) -> int: ...
def next_serial() -> int: ...
def has_other_source(output: Tensor, inputs: tuple[Tensor, ...], serial: int, /) -> bool: ...
def find_sources(output: Tensor, serial: int, /) -> tuple[Tensor, ...]: ...
def grad_of_sources(output: Tensor, sources: tuple[Tensor, ...], /) -> tuple[Tensor, ...]: ...
def serial_of(x: Tensor, /) -> int: ...

recording: ContextVar[bool]
precision: ContextVar[str]

def set_mapped(x: Tensor, mapped: bool, /) -> None: ...
def set_default_device(device: DeviceLike, /) -> None: ...
def adopt_queue(address: int, /) -> Device: ...
def advice() -> str | None: ...
def has_clblast() -> bool: ...
def start_profile(device: DeviceLike, /) -> None: ...
def stop_profile(device: DeviceLike, /) -> list[tuple[str, float, int, int]]: ...
def to_capsule(x: Tensor, on_host: bool, copied: bool, versioned: bool, /) -> object: ...
def from_capsule(capsule: object, device: DeviceLike, /) -> Tensor: ...
def define_elementwise(expression: str, inputs: tuple[str, ...], /) -> object: ...
def apply_elementwise(token: object, operands: tuple[ArrayLike, ...], /) -> Tensor: ...
def build_kernel(
    device: DeviceLike, source: str, name: str, /
) -> list[tuple[str, str, str, bool]]: ...
def launch_kernel(
    device: DeviceLike,
    source: str,
    name: str,
    global_size: Shape,
    local_size: Shape,
    values: tuple[Tensor | bytes | int, ...],
    /,
) -> None: ...
def share(x: Tensor, /) -> int: ...
def adopt(
    device: DeviceLike,
    address: int,
    dtype: DTypeLike,
    shape: Shape,
    strides: Sequence[int],
    offset: int,
    /,
) -> Tensor: ...
