"""The names of a drop-in module: ours where that takes the call, and else the original's.

The original runs on the host, on copies of the tensors. What it writes to a copy is written back to
the tensor, and its numeric arrays become tensors, but for views of the caller's own host memory.
"""

import contextlib
import functools
import importlib
import inspect
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

import numpy as np

from .. import _core
from .._base.host_routes import host_result
from .._base.operands import device_among, fitted
from .._base.typing import HostArray
from .._core import Device, Tensor
from .calls import Call, Function, by_name, is_foreign, substituted, translated, writes_to_host
from .numpy_dispatch import announce

# How our functions refuse a dtype, an argument or an option that the original may have.
_REFUSALS = (TypeError, ValueError, OverflowError, NotImplementedError)

_UFUNC_METHODS = ("accumulate", "at", "outer", "reduce", "reduceat")


# ---- One call on the host


def _bits(array: HostArray) -> HostArray:
    """The elements as integers, so that a NaN equals itself and the two zeros differ."""
    return array[..., None].view(f"u{min(array.itemsize, 8)}")


class _Loan:
    """A tensor, and the copy of it that a host function may read and write.

    The copy has the tensor's strides, so each view of the one has a counterpart in the other.
    """

    def __init__(self, x: Tensor) -> None:
        self.tensor, self.snapshot = x, np.asarray(x)
        strides = x.strides if x.size and not x.flags.c_contiguous else None
        reaches = [(n - 1) * step for n, step in zip(x.shape, x.strides, strict=True) if x.size]
        self.start = -sum(reach for reach in reaches if reach < 0)
        self.memory = np.zeros(sum(map(abs, reaches)) + x.itemsize, np.uint8)
        self.array: HostArray = np.ndarray(x.shape, x.dtype, self.memory, self.start, strides)
        self.array[...] = self.snapshot
        self.array.flags.writeable = x._writable

    def is_written(self) -> bool:
        return not np.array_equal(_bits(self.array), _bits(self.snapshot))

    def counterpart(self, view: HostArray) -> Tensor | None:
        """The view of the tensor that `view` is of the copy, if there is one."""
        x = self.tensor
        if view is self.array:
            return x
        if view.dtype != x.dtype or not np.may_share_memory(view, self.memory):
            return None
        offset = view.ctypes.data - self.memory.ctypes.data - self.start
        if any(step % x.itemsize for step in (offset, *view.strides)):
            return None
        strides = [stride // x.itemsize for stride in view.strides]
        result = _core.restride(x, view.shape, strides, offset // x.itemsize)
        result._writable &= view.flags.writeable
        return result


def _is_view_among(array: HostArray, values: Iterable[object]) -> bool:
    """Whether `array` lies in one of `values`: an ndarray, or a writable buffer."""
    root: Any = array
    while isinstance(root, np.ndarray) and root.base is not None:
        root = root.base
    lender = root.obj if isinstance(root, memoryview) else root
    return any(
        value is array or np.may_share_memory(array, value)
        if isinstance(value, np.ndarray)
        else value is lender and array.flags.writeable
        for value in values
    )


def _names_double(value: object) -> bool:
    """Whether `value` is a dtype of double precision, in so many words."""
    if isinstance(value, str):
        return value in ("float64", "complex128", "double", "cdouble", "f8", "c16", "d", "D")
    is_dtype = isinstance(value, np.dtype) or value is np.float64 or value is np.complex128
    return is_dtype and value in (np.float64, np.complex128)


def uploaded(array: Any, origin: str, device: Device | None = None, *, fits: bool = True) -> Any:
    """`array` as a tensor, if it is a plain ndarray that the device can hold.

    With `fits`, a device without float64 takes it in single precision.
    """
    if type(array) is not np.ndarray or array.ndim > 32 or array.dtype.names:
        return array
    device = Device(device)
    dtype = fitted(array.dtype, device) if fits else array.dtype
    if dtype not in device.dtypes:
        return array
    return host_result(origin, array.astype(dtype, copy=False), device)


def _is_record(result: object) -> bool:
    """Whether `result` is a container that must stay whole, as SciPy's `OptimizeResult` must."""
    has_attributes = isinstance(result, tuple | list) and bool(getattr(result, "__dict__", None))
    return has_attributes or isinstance(result, dict)


def run_on_host(function: Function, name: str, call: Call, *, warns: bool = True) -> Any:
    """The result of `function` on copies of the tensors in `call`, with tensors for its arrays."""
    loans: dict[int, _Loan] = {}

    def lend(x: Tensor) -> HostArray:
        if id(x) not in loans:
            loans[id(x)] = _Loan(x)
        return loans[id(x)].array

    args, kwargs = substituted(call, lend)
    tensors = [loan.tensor for loan in loans.values()]
    device = device_among(*tensors)
    for x in tensors:
        if x.device != device:
            raise ValueError(f"{name}: operands are on different devices: {device} and {x.device}")

    result = function(*args, **kwargs)

    written = [loan for loan in loans.values() if loan.is_written()]
    # Whoever asks for the result in an ndarray knows where it goes.
    if loans and not writes_to_host(by_name(function, call)):
        announce(name, tensors, [result, *(loan.array for loan in written)], warns=warns)
    for loan in written:
        loan.tensor[...] = loan.array

    given = [*call[0], *call[1].values()]
    given += [item for value in given if type(value) is tuple for item in value]
    fits = not any(map(_names_double, given))

    def adopt(array: HostArray) -> Any:
        for loan in loans.values() if type(array) is np.ndarray else ():
            if (view := loan.counterpart(array)) is not None:
                return view
        return array if _is_view_among(array, given) else uploaded(array, name, device, fits=fits)

    return result if _is_record(result) else substituted(result, adopt, np.ndarray)


# ---- Functions


def named_as(call: Function, original: Function, name: str) -> Function:
    """`call`, with the docs and signature of `original`, and pickled as cltensor's `name`."""
    functools.update_wrapper(call, original, ("__doc__",), ())
    module, _, call.__name__ = name.rpartition(".")
    call.__module__, call.__qualname__ = f"cltensor.{module}", call.__name__
    return call


def on_host(function: Function, name: str, *, warns: bool = True) -> Function:
    """`function`, run on copies of the tensors that it is given, with tensors as results."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return run_on_host(function, name, (args, kwargs), warns=warns)

    return named_as(call, function, name)


@functools.lru_cache(1024)
def _has_own_rules(kind: type) -> bool:
    """Whether NumPy keeps operands of `kind` as they are: masked arrays, pandas' and Dask's."""
    return kind is not np.ndarray and (issubclass(kind, np.ndarray) or is_foreign(kind))


def has_foreign_operand(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether an operand is an array whose type a tensor as the result would lose."""
    for value in (*args, *kwargs.values()) if kwargs else args:
        kind: type = type(value)
        if kind is not Tensor and _has_own_rules(kind):
            return True
    return False


def numpy_scalar(x: Tensor) -> Any:
    """The only element of `x`, in its dtype."""
    return x.numpy()[()]


def settled(
    result: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    number: Callable[[Tensor], Any] = numpy_scalar,
) -> Any:
    """`result`, read as a `number` if it is a scalar made from no tensor, as `prod(shape)` is."""
    if (args and type(args[0]) is Tensor) or type(result) is not Tensor or not result._is_scalar:
        return result
    given = (*args, *kwargs.values())
    has_tensor = Tensor in map(type, given) or any(map(_core.holds_tensors, given))
    return result if has_tensor or result.requires_grad else number(result)


def preferring(
    ours: Function | None,
    original: Function,
    name: str,
    needs_host: Callable[[tuple[Any, ...], dict[str, Any]], bool] = has_foreign_operand,
    number: Callable[[Tensor], Any] = numpy_scalar,
) -> Function:
    """A function that runs `ours`, or `original` if that refuses or the call `needs_host`."""
    if ours is None:
        return on_host(original, name)

    def call(*args: Any, **kwargs: Any) -> Any:
        if not needs_host(args, kwargs):
            try:
                return settled(ours(*args, **kwargs), args, kwargs, number)
            except np.linalg.LinAlgError:
                raise
            except _REFUSALS:
                pass  # The original has the last word, on errors too.
            with contextlib.suppress(*_REFUSALS):
                plain = translated(original, ours, (args, kwargs))
                if plain and len(plain[1]) < len(kwargs):
                    return settled(ours(*plain[0], **plain[1]), args, kwargs, number)
        return run_on_host(original, name, (args, kwargs))

    return named_as(call, original, name)


# ---- Other objects, and modules


class StandIn:
    """A callable object, such as a ufunc, whose methods are served as functions are."""

    def __init__(self, original: Any, name: str, call: Function, ours: object = None) -> None:
        self._original, self._name, self._call, self._ours = original, name, call, ours
        self.__doc__ = original.__doc__
        self.__module__ = f"cltensor.{name.rpartition('.')[0]}"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name not in ("__name__", "__qualname__", "__signature__"):
            raise AttributeError(name)
        value = getattr(self._original, name)
        if inspect.isroutine(value):
            ours = getattr(self._ours, name, None) if name in _UFUNC_METHODS else None
            value = vars(self)[name] = preferring(ours, value, f"{self._name}.{name}")
        return value

    def __dir__(self) -> list[str]:
        return dir(self._original)

    def __reduce__(self) -> str:
        return self._name.rpartition(".")[2]

    def __repr__(self) -> str:
        return repr(self._original)


def forwarded(value: Any, name: str) -> Any:
    """What stands for `value`, which is another library's `name`.

    A class stays itself, so that `isinstance`, `except` and subclasses work.
    """
    if isinstance(value, ModuleType):
        module = ModuleType(f"cltensor.{name}", value.__doc__)
        vars(module).update(__getattr__=forwarding(value.__name__), __dir__=lambda: dir(value))
        return module
    if isinstance(value, type) or not callable(value):
        return value
    call = on_host(value, name)
    return call if inspect.isroutine(value) else StandIn(value, name, call)


def forwarding(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, which takes what that module lacks from the one named."""

    @functools.cache
    def find(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"module 'cltensor.{module}' has no attribute {name!r}")
        return forwarded(getattr(importlib.import_module(module), name), f"{module}.{name}")

    return find
