"""Functions that bring their own backward."""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeGuard

from .. import _core
from .._base.operands import as_result, operand
from .._core import Tensor

__all__ = ["custom_gradient"]

_Parameters = ParamSpec("_Parameters")
Backward = Callable[..., Any]


def is_tracked(x: object) -> TypeGuard[Tensor]:
    """Whether what is computed from `x` now goes on the tape."""
    return isinstance(x, Tensor) and x.requires_grad and _core.recording.get()


class _Rule:
    """A user's backward as the tape calls it: with its answer checked."""

    def __init__(self, name: str, backward: Backward, inputs: Sequence[Tensor]) -> None:
        self.name, self.backward = name, backward
        self.shapes, self.devices = [x.shape for x in inputs], [x.device for x in inputs]
        # If the backward holds on to any of the function's results: those, and the inputs.
        self.results: list[Tensor | None] = []
        self.inputs: tuple[Tensor, ...] = ()

    def __call__(self, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        if not self.results or not _core.recording.get():
            return self._checked(self.backward(*gradients))
        # To be differentiated again, the results that it holds must have this rule too.
        stand_ins = [
            own
            if own is not None
            else _core.full((), False, None, self.devices[0])
            if g is None
            else g
            for own, g in zip(self.results, gradients, strict=True)
        ]
        twins = _core.attach_rule(self, self.inputs, tuple(stand_ins))
        pairs = [(a, b) for a, b in zip(self.results, twins, strict=True) if a is not None]
        for pair in pairs:
            _core.swap_histories(*pair)
        try:
            return self._checked(self.backward(*gradients))
        finally:
            for pair in reversed(pairs):
                _core.swap_histories(*pair)

    def _checked(self, given: Any) -> tuple[Tensor | None, ...]:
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
            return results, several, answer[1]
    raise TypeError(
        f"{name} must return a tensor, or a tuple of them, and then its backward function"
    )


def custom_gradient(
    function: Callable[_Parameters, tuple[Any, Backward]], /
) -> Callable[_Parameters, Any]:
    """Give a function its own gradient. It returns its result, or a tuple of them, and a backward.

    The backward takes the gradient of each result. It returns one for each positional argument that
    is a tensor, in a tuple if there are several, with None for 0.
    """
    name = getattr(function, "__name__", "the function")

    @functools.wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> Any:
        given: Any = [_core.freeze(x) if isinstance(x, Tensor) else x for x in args]
        inputs = tuple(_core.freeze(x) for x in given if isinstance(x, Tensor))
        results, several, backward = _split(name, function(*given, **kwargs))
        if any(is_tracked(y) and _core.has_other_leaf(y, inputs) for y in results):
            raise RuntimeError(
                f"{name} uses a tensor that requires gradients but is not a positional argument, "
                "so its backward could not give it one: pass it, or detach it"
            )
        rule = _Rule(name, backward, inputs)
        copies = [
            as_result(copy) if own._is_scalar else copy
            for own, copy in zip(results, _core.attach_rule(rule, inputs, results), strict=True)
        ]

        # The results that outlive this frame's references are those that the backward holds.
        arguments = {x._storage_id for x in given if isinstance(x, Tensor)}
        watched = [weakref.ref(y) if y._storage_id not in arguments else None for y in results]
        del results
        held = [reference() if reference else None for reference in watched]
        if any(y is not None for y in held):
            rule.results, rule.inputs = held, inputs
        return tuple(copies) if several else copies[0]

    return call
