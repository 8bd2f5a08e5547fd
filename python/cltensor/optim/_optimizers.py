"""Optimizers. A parameter's update and its running averages fuse into one launch.

The averages of a 16-bit parameter are float32, since its squared gradients would vanish.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._base.operands import widened
from .._base.settings import no_grad
from .._core import Tensor, realize, sqrt
from ._parameters import as_list, require_parameters

_State = tuple[Tensor, ...]
_Options = dict[str, Any]
_Parameters = Iterable[Tensor] | Iterable[Mapping[str, Any]]

_SETTINGS_KEY = "optimizer.settings"


def _require(name: str, value: float, below: float = math.inf) -> float:
    """`value` as a Python float, which unlike a NumPy scalar never widens a tensor."""
    try:
        is_within = 0 <= value < below
    except TypeError:
        raise TypeError(f"{name} must be a number, not {value!r}") from None
    if not is_within:
        raise ValueError(f"{name} must be at least 0 and less than {below}, not {value}")
    return float(value)


def _checked(name: str, value: Any) -> Any:
    """The value of the option `name`."""
    if name == "betas":
        try:
            first, second = value
        except (TypeError, ValueError) as error:
            raise type(error)(f"betas must be a pair of numbers, not {value!r}") from None
        return _require("betas[0]", first, below=1), _require("betas[1]", second, below=1)
    return _require(name, value, below=1 if name == "momentum" else math.inf)


def _read_settings(state_dict: Mapping[str, Tensor]) -> dict[str, Any]:
    """What an optimizer's state holds besides its running averages."""
    import json

    if _SETTINGS_KEY not in state_dict:
        raise ValueError(f"load_state_dict: there is no key {_SETTINGS_KEY!r}")
    try:
        saved = json.loads(state_dict[_SETTINGS_KEY].tobytes())
        return {name: saved[name] for name in ("rule", "shapes", "steps", "averaged", "options")}
    except (ValueError, KeyError, TypeError):
        raise ValueError(
            f"load_state_dict: {_SETTINGS_KEY!r} is not the bytes that state_dict gave"
        ) from None


class _Optimizer:
    """Walks the parameters. A subclass says where each one moves."""

    _RULE: ClassVar[str]
    _STATE_NAMES: ClassVar[tuple[str, ...]]

    def __init__(self, parameters: _Parameters, **defaults: Any) -> None:
        if isinstance(parameters, Tensor):
            raise TypeError("parameters must be a list of tensors, not one tensor")
        given: list[Any] = as_list(parameters)  # type: ignore[arg-type]
        self._defaults = {name: _checked(name, value) for name, value in defaults.items()}
        self._groups: list[_Options] = []
        self._states: list[_State] = []
        self._steps: list[int] = []
        for group in given if given and isinstance(given[0], Mapping) else [{"params": given}]:
            self.add_param_group(group)
        if not self._states:
            raise ValueError("there are no parameters to optimize")

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_groups" not in state:  # Release 0.1 had an attribute for each option, and no decay.
            names = [name for name in ("lr", "momentum", "betas", "eps") if f"_{name}" in state]
            defaults = {name: state.pop(f"_{name}") for name in names} | {"weight_decay": 0.0}
            state |= {"_defaults": defaults}
            state |= {"_groups": [{"params": tuple(state.pop("_parameters"))} | defaults]}
        vars(self).update(state)

    @property
    def param_groups(self) -> list[_Options]:
        """A dict for each group, of its "params" and its options. The options can be changed."""
        return list(self._groups)

    @property
    def lr(self) -> float:
        """The first group's learning rate. Setting it sets every group's, and compiles nothing."""
        return float(self._groups[0]["lr"])

    @lr.setter
    def lr(self, value: float) -> None:
        self._defaults["lr"] = _require("lr", value)
        for group in self._groups:
            group["lr"] = self._defaults["lr"]

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Take on the tensors under the key "params", with any options that the dict also has."""
        if not isinstance(param_group, Mapping) or "params" not in param_group:
            raise TypeError("a group of parameters must be a dict with the key 'params'")
        group = {**self._defaults, **param_group, "params": tuple(as_list(param_group["params"]))}
        group |= self._options_of(group)
        require_parameters([*self._all_parameters(), *group["params"]], len(self._states))
        self._groups.append(group)
        self._states += [()] * len(group["params"])
        self._steps += [0] * len(group["params"])

    def _all_parameters(self) -> list[Tensor]:
        return [parameter for group in self._groups for parameter in group["params"]]

    def _options_of(self, group: Mapping[str, Any]) -> _Options:
        return {name: _checked(name, group[name]) for name in self._defaults}

    def _decayed(self, value: Tensor, gradient: Tensor, options: _Options) -> tuple[Tensor, Tensor]:
        """A parameter's value and its gradient, after weight decay."""
        return value, gradient + options["weight_decay"] * value

    def _descent(
        self, gradient: Tensor, state: _State, step: int, options: _Options
    ) -> tuple[Tensor, _State]:
        """What to subtract from a parameter, and its next state. The first state is empty."""
        raise NotImplementedError

    def _update(self, place: int, parameter: Tensor, gradient: Tensor, options: _Options) -> None:
        """Record one parameter's step. What this holds could be stored, so the caller realizes."""
        value, gradient = widened(parameter), widened(gradient)
        if options["weight_decay"]:
            value, gradient = self._decayed(value, gradient, options)
        self._steps[place] += 1
        descent, self._states[place] = self._descent(
            gradient, self._states[place], self._steps[place], options
        )
        parameter[...] = value - descent

    def step(self) -> None:
        """Update, in place, every parameter that has a gradient."""
        if all(parameter.grad is None for parameter in self._all_parameters()):
            raise RuntimeError("step: no parameter has a gradient; call backward() first")
        work = [
            (parameter, options)
            for group in self._groups
            for options in [self._options_of(group)]
            for parameter in group["params"]
        ]
        with no_grad():
            for place, (parameter, options) in enumerate(work):
                if (gradient := parameter.grad) is not None:
                    self._update(place, parameter, gradient, options)
                    realize(parameter, *self._states[place])

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget every parameter's gradient; or without `set_to_none`, fill it with zeros."""
        for parameter in self._all_parameters():
            if set_to_none:
                parameter.zero_grad()
            elif (gradient := parameter.grad) is not None:
                with no_grad():
                    gradient[...] = 0

    def _outline(self) -> dict[str, Any]:
        """What a saved state must have in common with this optimizer."""
        shapes = [[list(each.shape) for each in group["params"]] for group in self._groups]
        return {"rule": self._RULE, "shapes": shapes}

    def state_dict(self) -> dict[str, Tensor]:
        """A copy of the running averages, step counts and options, as a dict that `save` takes.

        The counts and options are JSON text in a tensor of bytes, which keeps a float's every bit
        on any device.
        """
        import json

        options = [self._options_of(group) for group in self._groups]
        progress = {"steps": self._steps, "averaged": list(map(bool, self._states))}
        text = json.dumps(self._outline() | progress | {"options": options})
        device = self._all_parameters()[0].device
        saved = {
            _SETTINGS_KEY: _core.asarray(np.frombuffer(text.encode(), np.uint8), device=device)
        }
        for place, state in enumerate(self._states):
            for name, average in zip(self._STATE_NAMES, state, strict=False):
                saved[f"optimizer.{place}.{name}"] = average.copy("K")
        return saved

    def load_state_dict(self, state_dict: Mapping[str, Tensor]) -> None:
        """Go on from what `state_dict` gave, for parameters of the same shapes, in the same order.

        Other keys are ignored. After an error nothing has changed.
        """
        saved = _read_settings(state_dict)
        for name, own in self._outline().items():
            if saved[name] != own:
                raise ValueError(
                    f"load_state_dict: the state has the {name} {saved[name]}, not {own}"
                )
        options = [self._options_of(each) for each in saved["options"]]
        self._states = [
            self._loaded(state_dict, place, parameter, averaged)
            for place, (parameter, averaged) in enumerate(
                zip(self._all_parameters(), saved["averaged"], strict=True)
            )
        ]
        self._steps = saved["steps"]
        for group, own in zip(self._groups, options, strict=True):
            group.update(own)

    def _loaded(
        self, state_dict: Mapping[str, Tensor], place: int, parameter: Tensor, averaged: bool
    ) -> _State:
        dtype, state = widened(parameter.detach()).dtype, []
        for key in (f"optimizer.{place}.{name}" for name in self._STATE_NAMES if averaged):
            if key not in state_dict or state_dict[key].shape != parameter.shape:
                raise ValueError(f"load_state_dict: there is no {key!r} of shape {parameter.shape}")
            average = _core.asarray(state_dict[key], dtype, device=parameter.device, copy=True)
            state.append(average.detach())
        return tuple(state)


class SGD(_Optimizer):
    """Gradient descent: `velocity = momentum * velocity + gradient`, then `p -= lr * velocity`.

    `weight_decay * p` is first added to the gradient.
    """

    _RULE, _STATE_NAMES = "SGD", ("momentum_buffer",)

    def __init__(
        self,
        parameters: _Parameters,
        lr: float,
        *,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(parameters, lr=lr, momentum=momentum, weight_decay=weight_decay)

    def _descent(
        self, gradient: Tensor, state: _State, step: int, options: _Options
    ) -> tuple[Tensor, _State]:
        if not options["momentum"]:
            return options["lr"] * gradient, state
        velocity = options["momentum"] * state[0] + gradient if state else gradient.copy()
        return options["lr"] * velocity, (velocity,)


class Adam(_Optimizer):
    """Adam, with bias correction. A complex number counts as two real ones.

    `weight_decay * p` is first added to the gradient.
    """

    _RULE, _STATE_NAMES = "Adam", ("exp_avg", "exp_avg_sq")

    def __init__(
        self,
        parameters: _Parameters,
        lr: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(parameters, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)

    def _descent(
        self, gradient: Tensor, state: _State, step: int, options: _Options
    ) -> tuple[Tensor, _State]:
        if gradient.dtype.kind == "c":
            (real, of_real), (imag, of_imag) = (
                self._descent(part(gradient), tuple(map(part, state)), step, options)
                for part in (_core.real, _core.imag)
            )
            return _core.complex(real, imag), tuple(map(_core.complex, of_real, of_imag))
        first, second = options["betas"]
        mean = (1 - first) * gradient
        square = (1 - second) * gradient * gradient
        if state:
            mean, square = first * state[0] + mean, second * state[1] + square
        # Both bias corrections are folded into scalars.
        correction = math.sqrt(1 - second**step)
        rate = options["lr"] * correction / (1 - first**step)
        return rate * mean / (sqrt(square) + options["eps"] * correction), (mean, square)


class AdamW(Adam):
    """Adam whose weight decay stays out of the averages: each step has `p *= 1 - lr * decay`."""

    _RULE = "AdamW"

    def __init__(
        self,
        parameters: _Parameters,
        lr: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
    ) -> None:
        super().__init__(parameters, lr, betas=betas, eps=eps, weight_decay=weight_decay)

    def _decayed(self, value: Tensor, gradient: Tensor, options: _Options) -> tuple[Tensor, Tensor]:
        return value * (1 - options["lr"] * options["weight_decay"]), gradient
