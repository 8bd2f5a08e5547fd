"""Getting an error out of a forked worker that cannot use a device.

A `multiprocessing.Pool` loses a task, and waits for it for ever, if its worker raises anywhere but
in the task's function. So unpickling a tensor there must not raise, and nor must its `repr`.
"""

import os
from collections.abc import Callable
from typing import Any, NoReturn

from .._core import DeviceError, Tensor

_IMPORTER = os.getpid()


def is_forked() -> bool:
    """Whether this process was forked after cltensor was imported."""
    return os.getpid() != _IMPORTER


class Unusable:
    """Stands in for what could not be unpickled. Any use raises, but it pickles as the original."""

    def __init__(self, error: DeviceError, restore: Callable[..., Any], *arguments: Any) -> None:
        self._message, self._recipe = str(error), (restore, arguments)

    def __getattribute__(self, name: str) -> Any:
        if name in ("_message", "_recipe", "__reduce_ex__"):
            return super().__getattribute__(name)
        raise DeviceError(self._message)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return self._recipe

    def __repr__(self) -> str:
        return f"<unusable: {self._message}>"


def _refuse(self: Unusable, *args: object, **kwargs: object) -> NoReturn:
    raise DeviceError(self._message)


# Python looks up operators on the type, and not through `__getattribute__`.
_OWN = ("__new__", "__setattr__", "__hash__", *vars(Unusable))
for _name in (*vars(Tensor), "__enter__", "__exit__", "__str__"):
    if _name.startswith("__") and _name not in _OWN:
        setattr(Unusable, _name, _refuse)
