"""Reading and rewriting the arguments of a call that is meant for another library's function."""

import contextlib
import functools
import inspect
import operator
from collections import UserList, deque
from collections.abc import Callable
from typing import Any

import numpy as np

from .._array.ufunc_options import DEFAULTS
from .._core import Tensor

Function = Callable[..., Any]
Call = tuple[tuple[Any, ...], dict[str, Any]]

_ATOMS = frozenset((bool, int, float, complex, str))


@functools.cache
def _signature(function: Function) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:  # some of NumPy's C functions have none
        return None


@functools.lru_cache(1024)
def _has_parameters(function: Function, count: int, *names: str) -> bool:
    try:
        if signature := _signature(function):
            signature.bind(*range(count), **dict.fromkeys(names))
    except TypeError:
        return False
    return True


def accepts(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether the arguments fit the parameters of `function`, as far as its signature tells."""
    return _has_parameters(function, len(args), *kwargs)


def translated(numpys: Function, ours: Function, call: Call) -> Call | None:
    """The call as `ours` takes it, or None if it uses an argument that we lack."""
    args, kwargs = call
    if isinstance(numpys, np.ufunc):
        # Only recent releases of NumPy give a ufunc a signature.
        kwargs = {key: each for key, each in kwargs.items() if each is not DEFAULTS.get(key)}
    elif signature := kwargs and _signature(numpys):
        # Libraries often spell out a default, or name what the standard makes positional.
        defaults = {name: each.default for name, each in signature.parameters.items()}
        kwargs = {
            key: value for key, value in kwargs.items() if value is not defaults.get(key, ...)
        }
        if not accepts(ours, args, kwargs):
            bound = signature.bind(*args, **kwargs)
            args, kwargs = bound.args, bound.kwargs
    return (args, kwargs) if accepts(ours, args, kwargs) else None


def by_name(function: Function, call: Call) -> dict[str, Any]:
    """The arguments of a call under their names, as far as the function's signature tells them."""
    with contextlib.suppress(TypeError):
        if signature := _signature(function):
            return signature.bind(*call[0], **call[1]).arguments | call[1]
    return call[1]


def substituted(value: Any, replace: Callable[[Any], Any], kind: type = Tensor) -> Any:
    """`value` with each tensor, or other `kind`, in its containers replaced.

    A container in which nothing changes is not copied, so that a function can write to it.
    """
    if isinstance(value, kind):
        return replace(value)
    if not isinstance(value, dict | list | tuple | deque | UserList):
        return value
    before = list(value.values() if isinstance(value, dict) else value)
    items = [item if type(item) in _ATOMS else substituted(item, replace, kind) for item in before]
    if all(map(operator.is_, items, before)):
        return value
    if isinstance(value, dict):
        return dict(zip(value, items, strict=True))
    return getattr(value, "_make", tuple)(items) if isinstance(value, tuple) else items


def stand_in(x: Tensor) -> Any:
    """An ndarray with the shape and dtype of `x`, for a function that reads no element."""
    return np.broadcast_to(np.zeros((), x.dtype), x.shape)


def outputs(kwargs: dict[str, Any]) -> tuple[Any, ...]:
    """What is given as `out`: one item for each result."""
    out = kwargs.get("out")
    return out if isinstance(out, tuple) else (out,)


def writes_to_host(kwargs: dict[str, Any]) -> bool:
    """Whether an `out` is an ndarray."""
    return any(isinstance(out, np.ndarray) for out in outputs(kwargs))


def is_foreign(kind: type) -> bool:
    """Whether `kind` has its own meaning for NumPy's functions, as Dask's arrays do."""
    harmless = (None, np.ndarray.__array_ufunc__)
    return kind is not Tensor and getattr(kind, "__array_ufunc__", None) not in harmless
