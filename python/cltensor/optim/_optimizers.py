"""Optimizers. A parameter's update and its running averages fuse into one launch.

The averages of a 16-bit parameter are float32, since its squared gradients would vanish.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from .. import _core
from .._base.operands import widened
from .._base.settings import no_grad
from .._core import Tensor, realize, sqrt

_State = tuple[Tensor, ...]


def _require(name: str, value: float, below: float = math.inf) -> float:
    """`value` as a Python float, which unlike a NumPy scalar never widens a tensor."""
    if not 0 <= value < below:
        raise ValueError(f"{name} must be at least 0 and less than {below}, not {value}")
    return float(value)


class _Optimizer:
    """Walks the parameters. A subclass says how far each one moves."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        if isinstance(parameters, Tensor):
            raise TypeError("parameters must be a list of tensors, not one tensor")
        self._parameters = list(parameters)
        if not self._parameters:
            raise ValueError("there are no parameters to optimize")
        places_in_storage: dict[int, list[int]] = {}
        for place, parameter in enumerate(self._parameters):
            if not isinstance(parameter, Tensor):
                raise TypeError(f"parameter {place} is a {type(parameter).__name__}, not a tensor")
            if not parameter.requires_grad:
                raise ValueError(f"parameter {place} does not have requires_grad set")
            if not parameter._is_leaf:
                raise ValueError(
                    f"parameter {place} is computed from another tensor, and so gets no grad: "
                    "set requires_grad after computing it"
                )
            # Tied weights, as `w` and `w.T`, share one gradient and would be moved by it twice.
            for other in (others := places_in_storage.setdefault(parameter._storage_id, [])):
                if np.shares_memory(self._parameters[other], parameter):
                    raise ValueError(
                        f"parameters {other} and {place} are the same tensor, or views that overlap"
                    )
            others.append(place)
        self._states: list[_State] = [() for _ in self._parameters]
        self._steps = [0 for _ in self._parameters]
        self.lr = lr

    @property
    def lr(self) -> float:
        """The learning rate. Changing it between steps compiles nothing."""
        return self._lr

    @lr.setter
    def lr(self, value: float) -> None:
        self._lr = _require("lr", value)

    def _descent(self, gradient: Tensor, state: _State, step: int) -> tuple[Tensor, _State]:
        """What to subtract from a parameter, and its next state. The first state is empty."""
        raise NotImplementedError

    def step(self) -> None:
        """Update, in place, every parameter that has a gradient."""
        if all(parameter.grad is None for parameter in self._parameters):
            raise RuntimeError("step: no parameter has a gradient; call backward() first")
        with no_grad():
            for place, parameter in enumerate(self._parameters):
                if (gradient := parameter.grad) is None:
                    continue
                self._steps[place] += 1
                descent, self._states[place] = self._descent(
                    widened(gradient), self._states[place], self._steps[place]
                )
                parameter[...] = parameter - descent
                del descent  # While it is held, it could be stored as one more output.
                realize(parameter, *self._states[place])

    def zero_grad(self) -> None:
        """Forget every parameter's gradient."""
        for parameter in self._parameters:
            parameter.zero_grad()


class SGD(_Optimizer):
    """Gradient descent: `velocity = momentum * velocity + gradient`, then `p -= lr * velocity`."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, *, momentum: float = 0.0) -> None:
        super().__init__(parameters, lr)
        self._momentum = _require("momentum", momentum, below=1)

    def _descent(self, gradient: Tensor, state: _State, step: int) -> tuple[Tensor, _State]:
        if not self._momentum:
            return self._lr * gradient, ()
        velocity = self._momentum * state[0] + gradient if state else gradient.copy()
        return self._lr * velocity, (velocity,)


class Adam(_Optimizer):
    """Adam, with bias correction and no weight decay. A complex number counts as two real ones."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        super().__init__(parameters, lr)
        first, second = betas
        self._betas = _require("betas[0]", first, below=1), _require("betas[1]", second, below=1)
        self._eps = _require("eps", eps)

    def _descent(self, gradient: Tensor, state: _State, step: int) -> tuple[Tensor, _State]:
        if gradient.dtype.kind == "c":
            (real, of_real), (imag, of_imag) = (
                self._descent(part(gradient), tuple(map(part, state)), step)
                for part in (_core.real, _core.imag)
            )
            return _core.complex(real, imag), tuple(map(_core.complex, of_real, of_imag))
        first, second = self._betas
        mean = (1 - first) * gradient
        square = (1 - second) * gradient * gradient
        if state:
            mean, square = first * state[0] + mean, second * state[1] + square
        # Both bias corrections are folded into scalars.
        correction = math.sqrt(1 - second**step)
        rate = self._lr * correction / (1 - first**step)
        return rate * mean / (sqrt(square) + self._eps * correction), (mean, square)
