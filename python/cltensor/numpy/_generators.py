"""NumPy's generators, each with two sources from one seed: cltensor's, and NumPy's for the rest.

They are subclasses of NumPy's, so other libraries take them as a `random_state`. A state that is
saved holds both sources. One made from a chosen bit generator has only that, and gives its bits.
"""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .. import random as _device_random
from .._core import Tensor
from .._interop.calls import Function, substituted
from .._interop.fallback import named_as, numpy_scalar, preferring
from ..random import _global

_Counters = dict[str, int]


def _counters(source: _device_random.Generator) -> _Counters:
    return {"key": source._key, "stream": source._stream}


def _restore(source: _device_random.Generator, state: Any, host: Callable[[], object]) -> None:
    """Set `source` to the counters saved in `state`, or else to what the `host` state seeds."""
    saved = state.get("cltensor") if isinstance(state, dict) else getattr(state, "counters", None)
    if saved is None:
        words = substituted(host(), np.ndarray.tolist, np.ndarray)
        saved = _counters(_device_random.Generator(list(repr(words).encode())))
    source._key, source._stream = saved["key"], saved["stream"]


def _plain(seed: Any) -> Any:
    return substituted(seed, Tensor.tolist)


def _shuffles_host_data(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return not isinstance(args[0] if args else kwargs.get("x"), Tensor)


def draw(ours: Function | None, original: Function, name: str) -> Function:
    """One distribution: ours if that takes the call, and else NumPy's."""
    # One draw is a Python number, which takes the dtype of an array, but for NumPy's own scalars.
    is_typed = name.endswith(("choice", ".integers"))
    general = preferring(ours, original, name, number=numpy_scalar if is_typed else Tensor.item)
    if not name.endswith(".shuffle"):
        return general

    def call(*args: Any, **kwargs: Any) -> Any:
        # A list of tensors must be shuffled itself, and its tensors need no download.
        return (original if _shuffles_host_data(args, kwargs) else general)(*args, **kwargs)

    return named_as(call, original, name)


def _with_draws(owner: type) -> Any:
    """Give `owner` each method of its base class that it does not define, as a `draw`."""
    base = owner.__mro__[1]

    def method_for(name: str) -> Function:
        def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            if name not in self._draws:
                whole = f"numpy.random.{base.__name__}.{name}"
                ours = getattr(self._device, name, None)
                self._draws[name] = draw(ours, getattr(self._host, name), whole)
            return self._draws[name](*args, **kwargs)

        functools.update_wrapper(method, getattr(base, name), ("__name__", "__doc__"), ())
        method.__module__, method.__qualname__ = owner.__module__, f"{owner.__name__}.{name}"
        return method

    for name, member in vars(base).items():
        if not name.startswith("_") and name not in vars(owner) and inspect.isroutine(member):
            setattr(owner, name, method_for(name))
    return owner


# ---- Generator


class PCG64(np.random.PCG64):
    """What `default_rng` draws from. NumPy checks a state against the name of this class."""

    def __init__(self, seed: Any = None) -> None:
        super().__init__(seed)
        sequence: Any = self.seed_seq
        self.device = _device_random.Generator(sequence)

    @property
    def state(self) -> Any:
        """NumPy's state, and the device's counters under the key "cltensor"."""
        return {**super().state, "cltensor": _counters(self.device)}

    @state.setter
    def state(self, value: Any) -> None:
        inherited = vars(np.random.PCG64)["state"]
        inherited.__set__(self, value)
        _restore(self.device, value, lambda: inherited.__get__(self))

    def _reseeded(self) -> Self:
        """The device's source cannot follow a jump, so it starts anew from where that led."""
        self.state = super().state
        return self

    def advance(self, delta: int) -> Self:
        """Skip `delta` of NumPy's draws."""
        super().advance(delta)
        return self._reseeded()

    def jumped(self, jumps: int = 1) -> "PCG64":
        """A copy whose draws, on the host and on the device, do not overlap with this one's."""
        twin = PCG64(0)
        twin.state = super().jumped(jumps).state
        return twin._reseeded()


@_with_draws
class Generator(np.random.Generator):
    """NumPy's `Generator`, with tensors as results. That of `default_rng` draws on the device."""

    __module__ = "cltensor.numpy.random"

    def __init__(self, bit_generator: np.random.BitGenerator) -> None:
        super().__init__(bit_generator)
        # NumPy's methods call one another, and must then get ndarrays.
        self._host = np.random.Generator(bit_generator)
        self._device = bit_generator.device if isinstance(bit_generator, PCG64) else None
        self._draws: dict[str, Function] = {}

    def spawn(self, n_children: int) -> list[Any]:
        """Generators that are independent of this one and of one another."""
        return [Generator(bits) for bits in self.bit_generator.spawn(operator.index(n_children))]

    def __reduce__(self) -> tuple[Any, ...]:
        return Generator, (self.bit_generator,)


def default_rng(seed: Any = None) -> Generator:
    """A generator that draws what `cltensor.random.default_rng(seed)` does, and all else too."""
    if isinstance(seed, Generator):
        return seed
    if isinstance(seed, np.random.Generator | np.random.BitGenerator | np.random.RandomState):
        return Generator(np.random.default_rng(seed).bit_generator)
    if isinstance(seed, _device_random.Generator):
        bits = PCG64(list(_counters(seed).values()))
        bits.device = seed
        return Generator(bits)
    return Generator(PCG64(_plain(seed)))


default_rng.__module__ = "cltensor.numpy.random"


# ---- The older interface


class _State(tuple[Any, ...]):
    """NumPy's legacy state, with the device's counters beside its five items."""

    counters: _Counters


def _saved(state: Any, source: _device_random.Generator) -> Any:
    if isinstance(state, dict):
        return {**state, "cltensor": _counters(source)}
    state = _State(state)
    state.counters = _counters(source)
    return state


def seed(seed: Any = None) -> None:
    """Seed the functions of this module, and so those of `numpy.random` and `cltensor.random`."""
    np.random.seed(seed := _plain(seed))
    _device_random.seed(seed)


def get_state(legacy: bool = True) -> Any:
    """NumPy's global state, which also carries the device's."""
    return _saved(np.random.get_state(legacy), _global._generator())  # type: ignore[call-overload]


def set_state(state: Any) -> None:
    """Go back to what `get_state` gave. A state of NumPy's own seeds the device's source."""
    np.random.set_state(state)
    _restore(_global._generator(), state, np.random.get_state)


for _function in seed, get_state, set_state:
    _function.__module__ = "cltensor.numpy.random"


@_with_draws
class RandomState(np.random.RandomState):
    """NumPy's `RandomState`, with tensors as results."""

    __module__ = "cltensor.numpy.random"

    def __init__(self, seed: Any = None) -> None:
        self._host = np.random.RandomState(seed := _plain(seed))
        super().__init__(self._host._bit_generator)
        kind = type(_global._generator())
        self._device = None if isinstance(seed, np.random.BitGenerator) else kind(seed)
        self._draws: dict[str, Function] = {}

    def seed(self, seed: Any = None) -> None:
        """Start both sources again from `seed`."""
        self._host.seed(seed := _plain(seed))
        if self._device is not None:
            vars(self._device).update(vars(_device_random.Generator(seed)))

    def get_state(self, legacy: bool = True) -> Any:
        """NumPy's state, which also carries the device's."""
        state = self._host.get_state(legacy)  # type: ignore[call-overload]
        return state if self._device is None else _saved(state, self._device)

    def set_state(self, state: Any) -> None:
        """Go back to what `get_state` gave. A state of NumPy's own seeds the device's source."""
        self._host.set_state(state)
        if self._device is not None:
            _restore(self._device, state, self._host.get_state)

    def __reduce__(self) -> tuple[Any, ...]:
        bits = self._host._bit_generator if self._device is None else 0
        return RandomState, (bits,), self.get_state(legacy=False)
