"""Settings that hold for one thread or task, inside a `with` block or a decorated function."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Literal

from .. import _core

__all__ = ["matmul_precision", "no_grad"]


@contextlib.contextmanager
def _setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    # A token would not do: a generator may leave the block in another context than it entered.
    previous = variable.get()
    variable.set(value)
    try:
        yield
    finally:
        variable.set(previous)


@contextlib.contextmanager
def no_grad() -> Iterator[None]:
    """Keep operations off the tape: `with ct.no_grad():`, or `@ct.no_grad()` on a function.

    A generator or a coroutine runs after its call has returned, so put the block inside it.
    """
    with _setting(_core.recording, False):
        yield


@contextlib.contextmanager
def matmul_precision(precision: Literal["full", "tf32"]) -> Iterator[None]:
    """Choose how the float32 products written inside the block are computed.

    "full", the default, keeps float32's accuracy. "tf32" lets a device with tensor cores round the
    operands to 10 bits of fraction, which is several times faster.
    """
    if precision not in ("full", "tf32"):
        raise ValueError(f"precision must be 'full' or 'tf32', not {precision!r}")
    with _setting(_core.precision, precision):
        yield


def is_recording() -> bool:
    """Whether the caller is outside every `no_grad` block."""
    return _core.recording.get()


def no_gradient_on_host(name: str) -> RuntimeError:
    """The error for a function that would take its operands off the tape."""
    return RuntimeError(
        f"{name} runs on the host and has no gradient: detach its input, or call it under `no_grad`"
    )


def require_constant(name: str, *values: Any) -> None:
    """Raise if a gradient should flow to one of `values`, which the caller reads on the host."""
    for value in values:
        if isinstance(value, list | tuple) or _core.holds_tensors(value):
            require_constant(name, *value)
        elif isinstance(value, _core.Tensor) and value.requires_grad and is_recording():
            raise no_gradient_on_host(name)


# How a generator's draw gets its key and stream. `checkpoint` replaces it, to replay draws.
take_stream: ContextVar[Callable[[Any], tuple[int, int]]] = ContextVar(
    "cltensor.take_stream", default=lambda generator: generator._advance()
)
