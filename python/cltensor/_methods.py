"""Giving the C types the methods that are written in Python.

Type checkers learn of such a method from its line in `_core.pyi`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, overload

from ._core import Tensor

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Member = TypeVar("_Member")


@overload
def method(target: str | None = None, /, *, of: type = ...) -> Callable[[_Member], _Member]: ...
@overload
def method(target: _Function, /) -> _Function: ...
def method(target: Callable[..., Any] | str | None = None, /, *, of: type = Tensor) -> Any:
    """Make a function a method as well: `@method`, `@method("name")` or `@method(of=Device)`."""

    def attach(member: Any) -> Any:
        setattr(of, target if isinstance(target, str) else member.__name__, member)
        return member

    return attach(target) if callable(target) else attach
