"""NumPy's own functions, called on tensors: ours run where there is one, and else NumPy's."""

import contextlib
import functools
import importlib
import inspect
import operator
import sys
import warnings
from collections import UserList, deque
from collections.abc import Callable, Collection
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._base.operands import ChoiceError, kind_of
from .._base.settings import is_recording, no_gradient_on_host
from .._core import Tensor

__all__ = ["HostFallbackWarning"]

_Function = Callable[..., Any]
_Call = tuple[tuple[Any, ...], dict[str, Any]]

_NAMESPACES = {
    "numpy": "cltensor",
    "numpy.fft": "cltensor.fft",
    "numpy.lib.stride_tricks": "cltensor",
    "numpy.linalg": "cltensor.linalg",
}

# These read no element, so a stand-in with the shape and dtype will do.
_DESCRIPTIVE = (np.can_cast, np.common_type, np.result_type)

# Snapshots would mislead these: those of a lazy copy may overlap, and those of views may not.
_ALIASING = (np.may_share_memory, np.shares_memory)

# Only recent releases of NumPy give a ufunc a signature. The other defaults are None.
_UFUNC_DEFAULTS = {"casting": "same_kind", "order": "K", "subok": True, "where": True}

_ATOMS = frozenset((bool, int, float, complex, str))

# An ndarray's. Dask compares these to choose whose `tensordot` to call.
PRIORITY = 0.0


class HostFallbackWarning(UserWarning):
    """A NumPy function ran on the host, on downloaded copies of its tensors."""


def _counterpart(function: _Function, module: str) -> _Function | None:
    """Our function of the same name, provided that `function` is NumPy's."""
    name = function.__name__
    if module not in _NAMESPACES or getattr(sys.modules[module], name, None) is not function:
        return None
    ours = _NAMESPACES[module]
    return getattr(sys.modules.get(ours) or importlib.import_module(ours), name, None)


@functools.cache
def _signature(function: _Function) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:  # some of NumPy's C functions have none
        return None


@functools.lru_cache(1024)
def _has_parameters(function: _Function, count: int, *names: str) -> bool:
    try:
        if signature := _signature(function):
            signature.bind(*range(count), **dict.fromkeys(names))
    except TypeError:
        return False
    return True


def _accepts(function: _Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return _has_parameters(function, len(args), *kwargs)


def _translated(numpys: _Function, ours: _Function, call: _Call) -> _Call | None:
    """The call as `ours` takes it, or None if it uses an argument that we lack."""
    args, kwargs = call
    if isinstance(numpys, np.ufunc):
        kwargs = {key: each for key, each in kwargs.items() if each is not _UFUNC_DEFAULTS.get(key)}
    elif signature := kwargs and _signature(numpys):
        # Libraries often spell out a default, or name what the standard makes positional.
        defaults = {name: each.default for name, each in signature.parameters.items()}
        kwargs = {
            key: value for key, value in kwargs.items() if value is not defaults.get(key, ...)
        }
        if not _accepts(ours, args, kwargs):
            bound = signature.bind(*args, **kwargs)
            args, kwargs = bound.args, bound.kwargs
    return (args, kwargs) if _accepts(ours, args, kwargs) else None


def _replaced(value: Any, replace: Callable[[Any], Any], kind: type = Tensor) -> Any:
    """`value` with each tensor, or other `kind`, in its containers replaced.

    A container in which nothing changes is not copied, so that a function can write to it.
    """
    if isinstance(value, kind):
        return replace(value)
    if not isinstance(value, dict | list | tuple | deque | UserList):
        return value
    before = list(value.values() if isinstance(value, dict) else value)
    items = [item if type(item) in _ATOMS else _replaced(item, replace, kind) for item in before]
    if all(map(operator.is_, items, before)):
        return value
    if isinstance(value, dict):
        return dict(zip(value, items, strict=True))
    return getattr(value, "_make", tuple)(items) if isinstance(value, tuple) else items


def _stand_in(x: Tensor) -> Any:
    return np.broadcast_to(np.zeros((), x.dtype), x.shape)


def _footprint(x: Tensor) -> Any:
    """An ndarray that lies in the address space as `x` does in its storage. It must not be read."""
    interface = {
        "data": (x._storage_id + x._offset * x.itemsize, True),
        "shape": x.shape,
        "strides": x.strides,
        "typestr": f"|V{x.itemsize}",
        "version": 3,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def _overlap(function: _Function, a: object, b: object, /, *args: Any, **kwargs: Any) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor) and a._storage_id == b._storage_id:
        return bool(function(_footprint(a), _footprint(b), *args, **kwargs))
    return False


def _outputs(kwargs: dict[str, Any]) -> tuple[Any, ...]:
    out = kwargs.get("out")
    return out if isinstance(out, tuple) else (out,)


def _writes_to_host(kwargs: dict[str, Any]) -> bool:
    return any(isinstance(out, np.ndarray) for out in _outputs(kwargs))


def _holds_floats(result: Any) -> bool:
    if isinstance(result, list | tuple):
        return any(map(_holds_floats, result))
    if isinstance(result, np.ndarray | np.generic):
        return kind_of(result.dtype) in "fc"
    return isinstance(result, float | complex)


def _by_name(function: _Function, call: _Call) -> dict[str, Any]:
    """The arguments of a call under their names, as far as the function's signature tells them."""
    with contextlib.suppress(TypeError):
        if signature := _signature(function):
            return signature.bind(*call[0], **call[1]).arguments | call[1]
    return call[1]


def _warn(name: str) -> None:
    """Blame the nearest caller outside cltensor."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "cltensor":
        level, frame = level + 1, frame.f_back
    message = f"{name} ran on the host: cltensor lacks it, or an argument that it was given"
    warnings.warn(message, HostFallbackWarning, stacklevel=level)


def _announce(name: str, tensors: Collection[Tensor], result: Any, *, warns: bool = True) -> None:
    """Say that `result` came from downloads of `tensors`, or raise if that cut a gradient."""
    if any(x.requires_grad for x in tensors) and is_recording() and _holds_floats(result):
        raise no_gradient_on_host(name)
    if warns:
        _warn(name)


def _on_host(function: _Function, name: str, call: _Call) -> Any:
    """Run NumPy's `function` on read-only snapshots, but write back to a tensor given as `out`."""
    named = _by_name(function, call)
    copies = {id(out): (out, out.numpy()) for out in _outputs(named) if isinstance(out, Tensor)}
    tensors = []

    def download(x: Tensor) -> Any:
        tensors.append(x)
        if id(x) in copies:
            return copies[id(x)][1]
        return x.numpy() if named.get("overwrite_input") else np.asarray(x)

    args, kwargs = _replaced(call, download)
    result = function(*args, **kwargs)
    # Whoever asks for the result in an ndarray knows where it goes.
    if not _writes_to_host(named):
        _announce(name, tensors, result)
    for tensor, array in copies.values():
        tensor[...] = array
    written = {id(array): tensor for tensor, array in copies.values()}
    return _replaced(result, lambda array: written.get(id(array), array), np.ndarray)


def _is_foreign(kind: type) -> bool:
    """Whether `kind` has its own meaning for NumPy's functions, as Dask's arrays do."""
    harmless = (None, np.ndarray.__array_ufunc__)
    return kind is not Tensor and getattr(kind, "__array_ufunc__", None) not in harmless


def _is_masked(kind: type) -> bool:
    masked = sys.modules.get("numpy.ma")
    return masked is not None and issubclass(kind, masked.MaskedArray)


def _needs_numpy(value: object) -> bool:
    """Whether `value` holds dates, objects or long doubles, whose arithmetic is only NumPy's."""
    return isinstance(value, np.ndarray | np.generic) and value.dtype.char in "MmOgG"


@functools.lru_cache(1024)
def _counterpart_for(ufunc: np.ufunc, *kinds: type) -> _Function | None:
    """Our function for a call with only operands, which is what a loop's `scalar * t` makes."""
    is_ours = not any(_is_foreign(kind) or _is_masked(kind) for kind in kinds)
    return _counterpart(ufunc, "numpy") if is_ours else None


def __array_ufunc__(
    self: Tensor, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any
) -> Any:
    """What `np.exp(t)` and `ndarray + t` call."""
    ours = _counterpart_for(ufunc, *map(type, inputs))
    if ours and method == "__call__" and not kwargs:
        try:
            return ours(*inputs)
        except TypeError:
            if not any(map(_needs_numpy, inputs)):
                raise
    kinds = {type(value) for value in (*inputs, *_outputs(kwargs))}
    if any(map(_is_foreign, kinds)):
        return NotImplemented
    ours, name = _counterpart(ufunc, "numpy"), ufunc.__name__
    if method != "__call__":
        ours, name = getattr(ours, method, None), f"{name}.{method}"
    on_host = _writes_to_host(kwargs) or (method == "at" and not isinstance(inputs[0], Tensor))
    on_host = on_host or any(map(_is_masked, kinds)) or any(map(_needs_numpy, inputs))
    if ours and not on_host and (not kwargs or _accepts(ours, inputs, kwargs)):
        return ours(*inputs, **kwargs)
    if method == "at" and isinstance(inputs[0], Tensor):
        # NumPy's `at` writes even to a read-only array.
        raise TypeError(f"cltensor lacks {name}: use it on the array of `with x.mapped() as array`")
    return _on_host(getattr(ufunc, method), name, (inputs, kwargs))


def __array_function__(
    self: Tensor,
    function: _Function,
    types: Collection[type],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    /,
) -> Any:
    """What `np.sum(t)` and `np.concatenate([t, u])` call."""
    if not all(issubclass(kind, Tensor | np.ndarray) for kind in types):
        return NotImplemented
    if function in _DESCRIPTIVE:
        args, kwargs = _replaced((args, kwargs), _stand_in)
        return function(*args, **kwargs)
    if function in _ALIASING:
        return _overlap(function, *args, **kwargs)
    ours = _counterpart(function, function.__module__)
    on_host = _writes_to_host(kwargs) or any(map(_is_masked, types))
    name = f"{function.__module__}.{function.__name__}"
    if ours and not on_host and (call := _translated(function, ours, (args, kwargs))):
        try:
            with self.device:
                return ours(*call[0], **call[1])
        except (TypeError, ChoiceError):
            # NumPy may take this kind of argument, or this option. If not, our error stands.
            with contextlib.suppress(TypeError, ValueError):
                return _on_host(function, name, (args, kwargs))
            raise
    return _on_host(function, name, (args, kwargs))
