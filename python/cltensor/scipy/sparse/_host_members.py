"""The members of SciPy's sparse matrices that ours lack, which run on a copy on the host."""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

# These change the matrix, which then takes the entries of its copy.
_IN_PLACE = ("__setitem__", "prune", "resize", "setdiag")


def _run(matrix: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    from ._fallback import converting  # which needs the classes that are built on this module

    whole = f"scipy.sparse.{type(matrix).__name__}.{name}"

    def call(copy: Any, *args: Any, **kwargs: Any) -> Any:
        member = getattr(copy, name)
        result = member(*args, **kwargs) if callable(member) else member
        if name in _IN_PLACE:
            changed = type(matrix)(copy)
            matrix._set(changed._pattern, changed._data)
        return result

    with matrix.device:
        return converting(call, whole, keeps_format=True)(matrix, *args, **kwargs)


def _operator(name: str) -> Callable[..., Any]:
    def method(self: Any, *args: Any) -> Any:
        return _run(self, name, *args)

    return method


def _comparison(name: str) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        is_operand = isinstance(other, int | float | complex | list | tuple) or hasattr(
            other, "shape"
        )
        return _run(self, name, other) if is_operand else NotImplemented

    return method


class HostMembers:
    """The base of `Sparse`: indexing, comparisons, and any other name of SciPy's class."""

    __getitem__, __setitem__ = _operator("__getitem__"), _operator("__setitem__")
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = (
        _comparison(f"__{name}__") for name in ("eq", "ne", "lt", "le", "gt", "ge")
    )

    def __iter__(self) -> Any:
        from ._fallback import converting

        return iter(converting(list, "iterating over a sparse matrix")(self))

    def __getattr__(self, name: str) -> Any:
        kind, member = type(self).__name__, None
        if not name.startswith("_") and importlib.util.find_spec("scipy"):
            member = getattr(
                getattr(importlib.import_module("scipy.sparse"), kind, None), name, None
            )
        if member is None:
            raise AttributeError(f"{kind!r} object has no attribute {name!r}")
        return functools.partial(_run, self, name) if callable(member) else _run(self, name)
