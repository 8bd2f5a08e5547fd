"""What stands for each of NumPy's names, decided at its first use.

No table lists our functions: one is used as soon as the cltensor module of the same path has it.
The tables here hold only the names that need another treatment.
"""

import functools
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

from .._core import Tensor
from .._interop.calls import Function, by_name, stand_in, substituted
from .._interop.fallback import (
    forwarded,
    has_foreign_operand,
    named_as,
    on_host,
    preferring,
    uploaded,
)
from . import _types

MODULES = (
    "numpy",
    "numpy.fft",
    "numpy.lib",
    "numpy.lib.stride_tricks",
    "numpy.linalg",
    "numpy.random",
    "numpy.testing",
)

# These give a view of their first operand, or write to it, so an ndarray must stay where it is.
ALIASING = frozenset(
    """
    array_split as_strided atleast_1d atleast_2d atleast_3d broadcast_arrays broadcast_to diag
    diagonal dsplit expand_dims flip fliplr flipud hsplit imag matrix_transpose moveaxis
    permute_dims ravel real real_if_close reshape rollaxis rot90 sliding_window_view split squeeze
    swapaxes transpose unstack vsplit
    copyto fill_diagonal place put put_along_axis putmask
    """.split()
)

# These do so only with `copy=False`.
_ALIASING_ON_REQUEST = ("astype", "nan_to_num")

# These are how an ndarray gets to the device.
_UPLOADING = ("array", "asarray", "asarray_chkfinite", "ascontiguousarray", "asfortranarray")

# NumPy's own read no element of a tensor.
UNCHANGED = ("common_type", "isfortran", "iterable", "may_share_memory", "shares_memory", "test")

# These read only shapes and dtypes.
DESCRIPTIVE = ("diag_indices_from", "einsum_path", "tril_indices_from", "triu_indices_from")

# Ours have other results than NumPy's, and run on the host as well, so no warning is due.
ON_HOST = ("eig", "eigvals", "save", "savez", "savez_compressed")

_SCALARS = frozenset((bool, int, float, complex, *np.sctypeDict.values()))


def _names_other_bytes(value: object) -> bool:
    """Whether `value` is a dtype with a byte order that a tensor would not keep."""
    return (
        value.startswith(">")
        if type(value) is str
        else isinstance(value, np.dtype) and not value.isnative
    )


def _needs_host(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    if has_foreign_operand(args, kwargs) or (kwargs and _names_other_bytes(kwargs.get("dtype"))):
        return True
    return len(args) > 1 and _names_other_bytes(args[-1])


def _trims_host_data(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """`trim_zeros` gives a slice of whatever it is given."""
    return not (args and type(args[0]) is Tensor)


def _asks_for_matrix(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether the subscript of `r_` starts with a directive for which NumPy gives a `matrix`."""
    items = args[0] if isinstance(args[0], tuple) else args
    return bool(items) and isinstance(items[0], str) and items[0] in ("r", "c")


def _aliases_ndarray(
    function: Function, on_request: bool, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> bool:
    if args and type(args[0]) is Tensor:
        return _needs_host(args, kwargs)
    named = by_name(function, (args, kwargs))
    first = args[0] if args else next(iter(named.values()), None)
    is_asked = not (on_request and named.get("copy", True))
    return (is_asked and isinstance(first, np.ndarray)) or _needs_host(args, kwargs)


def _ufunc(ours: Function | None, original: np.ufunc, name: str) -> _types.ufunc:
    general = preferring(ours, original, name)

    def call(*args: Any, **kwargs: Any) -> Any:
        # Numbers give NumPy's scalars, which `json`, `isinstance` and the like accept.
        if not kwargs and _SCALARS.issuperset(map(type, args)):
            return original(*args)
        return general(*args, **kwargs)

    return _types.ufunc(original, name, call, ours)


def _uploading(function: Function, name: str) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return result if kwargs.get("copy") is False else uploaded(result, name, fits=False)

    return named_as(call, function, name)


def _describing(function: Function, name: str) -> Function:
    run = on_host(function, name)

    def call(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = substituted((args, kwargs), stand_in)
        return run(*args, **kwargs)

    return named_as(call, function, name)


def counterpart(path: str, name: str) -> Any:
    """What cltensor has under the name that NumPy's module `path` has, or None."""
    return vars(importlib.import_module(path.replace("numpy", "cltensor", 1))).get(name)


def _served(path: str, name: str) -> Any:
    original = getattr(importlib.import_module(path), name)
    ours, whole = counterpart(path, name), f"{path}.{name}"
    if whole in MODULES:
        return importlib.import_module(f"cltensor.{whole}")
    if whole == "numpy.emath":
        return forwarded(original, whole)
    if name in ("c_", "mgrid", "ogrid", "r_"):
        function = preferring(ours.__getitem__, original.__getitem__, whole, _asks_for_matrix)
        return _types.Indexed(function, original)
    if isinstance(original, type) or not callable(original) or name in UNCHANGED:
        return original
    if isinstance(original, np.ufunc):
        own_name = original.__name__
        if own_name != name and vars(np).get(own_name) is original:
            return getattr(sys.modules[f"cltensor.{path}"], own_name)
        return _ufunc(ours, original, whole)
    if name in ON_HOST:
        return on_host(original, whole, warns=False)
    if name in DESCRIPTIVE and ours is None:
        return _describing(original, whole)
    needs_host: Any = _needs_host
    if name in ALIASING or name in _ALIASING_ON_REQUEST:
        needs_host = functools.partial(_aliases_ndarray, original, name not in ALIASING)
    if name == "trim_zeros":
        needs_host = _trims_host_data
    if name == "as_strided" and ours is not None:
        # What ours refuses as out of bounds, NumPy's would read.
        def call(x: Any, *args: Any, **kwargs: Any) -> Any:
            return (original if isinstance(x, np.ndarray) else ours)(x, *args, **kwargs)

        return named_as(call, original, whole)
    function = preferring(ours, original, whole, needs_host)
    return _uploading(function, whole) if name in _UPLOADING else function


def public_names(path: str) -> list[str]:
    """The public names of NumPy's module `path`."""
    return [name for name in dir(importlib.import_module(path)) if not name.startswith("_")]


def serve(
    path: str, find: Callable[[str, str], Any] = _served
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """The `__getattr__`, `__dir__` and `__all__` of the module that stands for NumPy's `path`."""
    original, names = importlib.import_module(path), vars(sys.modules[f"cltensor.{path}"])

    def __getattr__(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"module 'cltensor.{path}' has no attribute {name!r}")
        # Once it is in the module, a name costs no more to look up than any other.
        return names.setdefault(name, find(path, name))

    def __dir__() -> list[str]:
        return sorted({*public_names(path), *names})

    listed = getattr(original, "__all__", None) or public_names(path)
    return __getattr__, __dir__, [name for name in listed if not name.startswith("_")]


class OtherSubmodules:
    """The finder by which `cltensor.numpy.typing` and the rest import as NumPy's own modules."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        rest = name.removeprefix("cltensor.numpy.")
        if rest == name or name.removeprefix("cltensor.") in MODULES or rest.startswith("_"):
            return None
        loader: Any = self
        exists = importlib.util.find_spec(f"numpy.{rest}") is not None
        return ModuleSpec(name, loader) if exists else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        sys.modules[name] = importlib.import_module(name.removeprefix("cltensor."))
