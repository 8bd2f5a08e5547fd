"""NumPy's own functions, called on tensors: ours run where there is one, and else NumPy's."""

import contextlib
import functools
import importlib
import sys
import warnings
from collections.abc import Collection
from types import FrameType, SimpleNamespace
from typing import Any

import numpy as np

from .._base.operands import ChoiceError, kind_of
from .._base.settings import is_recording, no_gradient_on_host
from .._core import Tensor
from .calls import (
    Call,
    Function,
    accepts,
    by_name,
    is_foreign,
    outputs,
    stand_in,
    substituted,
    translated,
    writes_to_host,
)

__all__ = ["HostFallbackWarning"]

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

# An ndarray's. Dask compares these to choose whose `tensordot` to call.
PRIORITY = 0.0


class HostFallbackWarning(UserWarning):
    """A NumPy function ran on the host, on downloaded copies of its tensors."""


def _counterpart(function: Function, module: str) -> Function | None:
    """Our function of the same name, provided that `function` is NumPy's."""
    name = function.__name__
    if module not in _NAMESPACES or getattr(sys.modules[module], name, None) is not function:
        return None
    ours = _NAMESPACES[module]
    return getattr(sys.modules.get(ours) or importlib.import_module(ours), name, None)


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


def _overlap(function: Function, a: object, b: object, /, *args: Any, **kwargs: Any) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor) and a._storage_id == b._storage_id:
        return bool(function(_footprint(a), _footprint(b), *args, **kwargs))
    return False


def _holds_floats(result: Any) -> bool:
    if isinstance(result, list | tuple):
        return any(map(_holds_floats, result))
    if isinstance(result, np.ndarray | np.generic):
        return kind_of(result.dtype) in "fc"
    return isinstance(result, float | complex)


def is_ours(frame: FrameType) -> bool:
    """Whether `frame` runs cltensor's own code."""
    return bool(frame.f_globals.get("__name__", "").partition(".")[0] == "cltensor")


def warn_of_fallback(name: str) -> None:
    """Blame the nearest caller outside cltensor."""
    level, frame = 1, sys._getframe()
    while frame.f_back and is_ours(frame):
        level, frame = level + 1, frame.f_back
    message = f"{name} ran on the host: cltensor lacks it, or an argument that it was given"
    warnings.warn(message, HostFallbackWarning, stacklevel=level)


def announce(name: str, tensors: Collection[Tensor], result: Any, *, warns: bool = True) -> None:
    """Say that `result` came from downloads of `tensors`, or raise if that cut a gradient."""
    if any(x.requires_grad for x in tensors) and is_recording() and _holds_floats(result):
        raise no_gradient_on_host(name)
    if warns:
        warn_of_fallback(name)


def _on_host(function: Function, name: str, call: Call) -> Any:
    """Run NumPy's `function` on read-only snapshots, but write back to a tensor given as `out`."""
    named = by_name(function, call)
    copies = {id(out): (out, out.numpy()) for out in outputs(named) if isinstance(out, Tensor)}
    tensors = []

    def download(x: Tensor) -> Any:
        tensors.append(x)
        if id(x) in copies:
            return copies[id(x)][1]
        return x.numpy() if named.get("overwrite_input") else np.asarray(x)

    args, kwargs = substituted(call, download)
    result = function(*args, **kwargs)
    # Whoever asks for the result in an ndarray knows where it goes.
    if not writes_to_host(named):
        announce(name, tensors, result)
    for tensor, array in copies.values():
        tensor[...] = array
    written = {id(array): tensor for tensor, array in copies.values()}
    return substituted(result, lambda array: written.get(id(array), array), np.ndarray)


def _is_masked(kind: type) -> bool:
    masked = sys.modules.get("numpy.ma")
    return masked is not None and issubclass(kind, masked.MaskedArray)


def _needs_numpy(value: object) -> bool:
    """Whether `value` holds dates, objects or long doubles, whose arithmetic is only NumPy's."""
    return isinstance(value, np.ndarray | np.generic) and value.dtype.char in "MmOgG"


@functools.lru_cache(1024)
def _counterpart_for(ufunc: np.ufunc, *kinds: type) -> Function | None:
    """Our function for a call with only operands, which is what a loop's `scalar * t` makes."""
    is_plain = not any(is_foreign(kind) or _is_masked(kind) for kind in kinds)
    return _counterpart(ufunc, "numpy") if is_plain else None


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
    kinds = {type(value) for value in (*inputs, *outputs(kwargs))}
    if any(map(is_foreign, kinds)):
        return NotImplemented
    ours, name = _counterpart(ufunc, "numpy"), ufunc.__name__
    if method != "__call__":
        ours, name = getattr(ours, method, None), f"{name}.{method}"
    on_host = writes_to_host(kwargs) or (method == "at" and not isinstance(inputs[0], Tensor))
    on_host = on_host or any(map(_is_masked, kinds)) or any(map(_needs_numpy, inputs))
    if ours and not on_host and (not kwargs or accepts(ours, inputs, kwargs)):
        return ours(*inputs, **kwargs)
    if method == "at" and isinstance(inputs[0], Tensor):
        # NumPy's `at` writes even to a read-only array.
        raise TypeError(f"cltensor lacks {name}: use it on the array of `with x.mapped() as array`")
    return _on_host(getattr(ufunc, method), name, (inputs, kwargs))


def __array_function__(
    self: Tensor,
    function: Function,
    types: Collection[type],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    /,
) -> Any:
    """What `np.sum(t)` and `np.concatenate([t, u])` call."""
    if not all(issubclass(kind, Tensor | np.ndarray) for kind in types):
        return NotImplemented
    if function in _DESCRIPTIVE:
        args, kwargs = substituted((args, kwargs), stand_in)
        return function(*args, **kwargs)
    if function in _ALIASING:
        return _overlap(function, *args, **kwargs)
    ours = _counterpart(function, function.__module__)
    on_host = writes_to_host(kwargs) or any(map(_is_masked, types))
    name = f"{function.__module__}.{function.__name__}"
    if ours and not on_host and (call := translated(function, ours, (args, kwargs))):
        try:
            with self.device:
                return ours(*call[0], **call[1])
        except (TypeError, ChoiceError):
            # NumPy may take this kind of argument, or this option. If not, our error stands.
            with contextlib.suppress(TypeError, ValueError):
                return _on_host(function, name, (args, kwargs))
            raise
    return _on_host(function, name, (args, kwargs))
