"""Functions whose intermediates are computed again for the backward pass, instead of being kept."""

import contextvars
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec, TypeVar

from .. import _core
from .._base.operands import as_result
from .._base.settings import _setting, is_recording, take_stream
from .._core import Tensor
from .._interop.calls import substituted
from .custom_gradient import is_tracked, with_gradient

__all__ = ["checkpoint"]

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_recomputing = contextvars.ContextVar("cltensor.recomputing", default=False)


def is_recomputing() -> bool:
    """Whether the caller runs for a second time, and so should not repeat its side effects."""
    return _recomputing.get()


def _tracked_in(answer: object) -> list[Tensor]:
    found: list[Tensor] = []
    substituted(answer, found.append)
    return list(filter(is_tracked, found))


def _joined(results: Sequence[Tensor], gradients: Sequence[Tensor] = ()) -> Tensor:
    """One number, whose backward hands `results` these gradients."""
    zero = _core.full((), 0, "float32", results[0].device)
    return with_gradient("checkpoint", [zero], results, lambda _: gradients)[0]


class _Call:
    """A call, and what it takes to repeat it: its arguments, settings and random draws."""

    def __init__(self, function: Callable[..., object], arguments: tuple[Any, Any]) -> None:
        self.function, self.arguments = function, substituted(arguments, _core.freeze)
        self.context, self.start = contextvars.copy_context(), _core.next_serial()
        self.take_stream = take_stream.get()
        self.streams: list[tuple[int, int]] = []
        self.sources: tuple[Tensor, ...] = ()
        self.outline: object = None

    def record_stream(self, generator: object) -> tuple[int, int]:
        self.streams.append(self.take_stream(generator))
        return self.streams[-1]

    def describe(self, results: Sequence[Tensor], sources: Sequence[Tensor]) -> object:
        """What every run must agree on. A leaf that the function makes is new each time."""
        serials = {serial for serial in map(_core.serial_of, sources) if serial < self.start}
        return [(y.shape, y.dtype) for y in results], serials

    def changed(self) -> RuntimeError:
        name = getattr(self.function, "__name__", "the function")
        return RuntimeError(
            f"checkpoint: {name} did other work when it ran again for the backward pass. A "
            "variable that it closes over may have changed since: pass that as an argument"
        )

    def repeat(self, gradients: Sequence[Tensor]) -> Tensor:
        """Run the function again, and join its results."""
        streams: Iterator[tuple[int, int]] = iter(self.streams)

        def replay_stream(generator: object) -> tuple[int, int]:
            if (stream := next(streams, None)) is None:
                raise self.changed()
            return stream

        take_stream.set(replay_stream)
        _recomputing.set(True)
        args, kwargs = substituted(self.arguments, _core.freeze)
        if not (results := _tracked_in(self.function(*args, **kwargs))):
            raise self.changed()
        joined = _joined(results, gradients)
        outline = self.describe(results, _core.find_sources(joined, self.start))
        if outline != self.outline or next(streams, None):
            raise self.changed()
        return joined

    def backward(self, *gradients: Tensor) -> tuple[Tensor, ...]:
        return _core.grad_of_sources(self.context.copy().run(self.repeat, gradients), self.sources)


def checkpoint(
    function: Callable[_Parameters, _Result],
    /,
    *args: _Parameters.args,
    **kwargs: _Parameters.kwargs,
) -> _Result:
    """`function(*args, **kwargs)`, keeping only its arguments for the backward pass.

    That pass calls it again, with the same random draws. Gradients also reach the tensors that it
    closes over, which must not change meanwhile. Tensors may lie in tuples, lists and dicts.
    """
    if not is_recording():
        return function(*args, **kwargs)
    call = _Call(function, (args, kwargs))
    with _setting(take_stream, call.record_stream):
        answer = function(*args, **kwargs)
    if not (results := _tracked_in(answer)):
        return answer
    call.sources = _core.find_sources(_joined(results), call.start)
    call.outline = call.describe(results, call.sources)
    copies = iter(with_gradient("checkpoint", results, call.sources, call.backward))

    def replace(y: Tensor) -> Tensor:
        if not is_tracked(y):
            return y
        return as_result(next(copies)) if y._is_scalar else next(copies)

    replaced: _Result = substituted(answer, replace)
    return replaced
