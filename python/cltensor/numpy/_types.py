"""The few of NumPy's classes that must know about tensors, and two functions that return one."""

import sys
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from .._core import Tensor
from .._functions.creation import empty
from .._interop.fallback import StandIn, preferring, run_on_host, uploaded


class _Inclusive(type):
    """The type of a class that counts the instances of its `_members` as its own."""

    def __instancecheck__(cls, instance: object) -> bool:
        return cls.__subclasscheck__(type(instance))

    def __subclasscheck__(cls, kind: type) -> bool:
        # A subclass does not inherit the members.
        return issubclass(kind, vars(cls).get("_members", ())) or super().__subclasscheck__(kind)


def _allocate(shape: Any, dtype: Any = float, *, order: Any = "C") -> Tensor:
    return empty(shape, dtype, order)


_new_array = preferring(_allocate, np.ndarray, "numpy.ndarray")


class ndarray(np.ndarray[Any, Any], metaclass=_Inclusive):
    """Tensors and NumPy's arrays are both its instances. Calling it allocates a tensor.

    With a `buffer` the result is NumPy's array on that buffer, and a subclass is one of NumPy's.
    """

    __module__ = "cltensor.numpy"
    _members: ClassVar = (Tensor, np.ndarray)

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is ndarray:
            return _new_array(*args, **kwargs)
        return super().__new__(cls, *args, **kwargs)


class ufunc(StandIn, metaclass=_Inclusive):
    """An elementwise function with all of NumPy's methods. NumPy's own are instances too."""

    __module__ = "cltensor.numpy"
    _members: ClassVar = (np.ufunc,)


class vectorize(np.vectorize):
    """NumPy's `vectorize`, which calls a Python function for each element, on the host."""

    __module__ = "cltensor.numpy"  # type: ignore[assignment]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return run_on_host(super().__call__, "numpy.vectorize", (args, kwargs))


class Indexed:
    """An object such as `r_` or `mgrid`, whose argument is an index."""

    def __init__(self, function: Callable[[Any], Any], original: object) -> None:
        self._function, self.__doc__ = function, original.__doc__

    def __getitem__(self, key: Any) -> Any:
        return self._function(key)


class _Archive(np.lib.npyio.NpzFile):
    """An open .npz file, whose numeric arrays are read as tensors."""

    def __getitem__(self, key: str) -> Any:
        return uploaded(super().__getitem__(key), "numpy.load")


def load(file: Any, *args: Any, **kwargs: Any) -> Any:
    """NumPy's `load`, with tensors for the numeric arrays that are not mapped from the file."""
    result = np.load(file, *args, **kwargs)
    if type(result) is np.lib.npyio.NpzFile:
        result.__class__ = _Archive
    return uploaded(result, "numpy.load")


def bmat(obj: Any, ldict: Any = None, gdict: Any = None) -> Any:
    """NumPy's `bmat`: a `matrix` of blocks, which a string may name by the caller's variables."""
    if not isinstance(obj, str):
        return run_on_host(np.bmat, "numpy.bmat", ((obj,), {}))
    if gdict is None:
        ldict, gdict = sys._getframe(1).f_locals, sys._getframe(1).f_globals
    return np.bmat(obj, ldict, gdict)


bmat.__module__ = load.__module__ = "cltensor.numpy"
