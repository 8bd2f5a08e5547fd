"""Functions that bring their own backward."""

import functools
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, ParamSpec, TypeGuard

from .. import _core
from .._base.operands import as_result, operand
from .._core import Tensor

__all__ = ["custom_gradient"]

_Parameters = ParamSpec("_Parameters")
Backward = Callable[..., Any]
_Tensors = Sequence[Tensor | None]


def is_tracked(x: object) -> TypeGuard[Tensor]:
    """Whether what is computed from `x` now goes on the tape."""
    return isinstance(x, Tensor) and x.requires_grad and _core.recording.get()


class _Rule:
    """A user's backward as the tape calls it: with its answer checked."""

    def __init__(self, name: str, backward: Backward, inputs: Sequence[Tensor]) -> None:
        self.name, self.backward = name, backward
        self.shapes, self.devices = [x.shape for x in inputs], [x.device for x in inputs]

    def __call__(self, gradients: _Tensors, results: _Tensors) -> _Tensors:
        given = self.backward(*gradients)
        gradients = given if isinstance(given, tuple | list) else (given,)
        if len(gradients) != len(self.shapes):
            raise ValueError(
                f"the backward of {self.name} gave {len(gradients)} gradients "
                f"for {len(self.shapes)} tensor arguments"
            )
        return tuple(map(self._fitted, gradients, self.shapes, self.devices))

    def _fitted(self, given: Any, shape: tuple[int, ...], device: _core.Device) -> Tensor | None:
        if given is None:
            return None
        gradient = operand(given, device)
        lengths = zip(reversed(shape), reversed(gradient.shape), strict=False)
        if gradient.ndim < len(shape) or any(own not in (1, other) for own, other in lengths):
            raise ValueError(
                f"the backward of {self.name} gave a gradient of shape {gradient.shape} "
                f"for an argument of shape {shape}"
            )
        return gradient


class _RuleWithResults(_Rule):
    """The rule of a backward that holds some of the function's results.

    To be differentiated again, those must have this very rule as their history. But the rule holds
    them, so that would be a cycle that nothing frees. They borrow it only while the backward runs.
    """

    def __init__(
        self, name: str, backward: Backward, inputs: Sequence[Tensor], held: _Tensors
    ) -> None:
        super().__init__(name, backward, inputs)
        self.held, self.lock, self.is_lending = held, threading.RLock(), False

    def __call__(self, gradients: _Tensors, results: _Tensors) -> _Tensors:
        with self.lock, ExitStack() as undo:
            if self.is_lending:
                raise RuntimeError(
                    f"the backward of {self.name} differentiates its own result, which calls it "
                    "again: to differentiate the function's body, return a copy as the result"
                )
            self.is_lending = _core.recording.get()
            undo.callback(setattr, self, "is_lending", False)
            for own, result in zip(self.held, results, strict=True):
                if self.is_lending and own is not None and result is not None:
                    lender = _core.as_if_assigned(own, result)
                    _core.swap_histories(own, lender)
                    undo.callback(_core.swap_histories, own, lender)
            return super().__call__(gradients, results)


def with_gradient(
    name: str, results: Sequence[Tensor], inputs: Sequence[Tensor], backward: Backward
) -> tuple[Tensor, ...]:
    """Copies of `results` whose gradients `backward` takes to `inputs`, for the library's own use.

    Unlike `custom_gradient`, this leaves it to the caller to `freeze` what the backward reads.
    """
    return _core.attach_rule(_Rule(name, backward, inputs), tuple(inputs), tuple(results))


def _split(name: str, answer: Any) -> tuple[tuple[Tensor, ...], bool, Backward]:
    """A function's results, whether it gave several, and its backward."""
    if isinstance(answer, tuple) and len(answer) == 2 and callable(answer[1]):
        several = isinstance(answer[0], tuple | list)
        results = tuple(answer[0]) if several else (answer[0],)
        if results and all(isinstance(result, Tensor) for result in results):
            if any(result.device is not results[0].device for result in results):
                raise ValueError(f"the results of {name} must all be on one device")
            return results, several, answer[1]
    raise TypeError(
        f"{name} must return a tensor, or a tuple of them, and then its backward function"
    )


def _read_only(x: Tensor) -> Tensor:
    """`x` frozen, and so read-only, as a write to it would never reach the caller."""
    x = _core.freeze(x)
    return x if x._is_scalar else _core.broadcast_to(x, x.shape)


def _held(results: Sequence[Tensor], arguments: Sequence[object]) -> _Tensors:
    """Each result whose storage something else still shows, unless an argument does; else None."""
    storages = [y._storage_id for y in results]
    given = {x._storage_id for x in arguments if isinstance(x, Tensor)}
    return [
        y if storage not in given and _core.count_views(y) > storages.count(storage) else None
        for y, storage in zip(results, storages, strict=True)
    ]


def custom_gradient(
    function: Callable[_Parameters, tuple[Any, Backward]], /
) -> Callable[_Parameters, Any]:
    """Give a function its own gradient. It returns its result, or a tuple of them, and a backward.

    The backward takes the gradient of each result. It returns one for each positional argument that
    is a tensor, in a tuple if there are several, with None for 0. Those tensors are read-only.
    """
    name = getattr(function, "__name__", "the function")

    @functools.wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> Any:
        given: Any = [_read_only(x) if isinstance(x, Tensor) else x for x in args]
        inputs = tuple(_core.freeze(x) for x in args if isinstance(x, Tensor))
        start = _core.next_serial()
        results, several, backward = _split(name, function(*given, **kwargs))
        if any(is_tracked(y) and _core.has_other_source(y, inputs, start) for y in results):
            raise RuntimeError(
                f"{name} uses a tensor that requires gradients but is not a positional argument, "
                "so its backward could not give it one: pass it, or detach it"
            )
        # This drops the function's own objects, so those that remain are held by the backward.
        results = tuple(y.detach() for y in results)
        held = _held(results, given)
        if holds := any(y is not None for y in held):
            rule: _Rule = _RuleWithResults(name, backward, inputs, held)
        else:
            rule = _Rule(name, backward, inputs)
        copies = [
            as_result(copy) if y._is_scalar else copy
            for y, copy in zip(
                results, _core.attach_rule(rule, inputs, results, holds), strict=True
            )
        ]
        return tuple(copies) if several else copies[0]

    return call
