"""NumPy's older class for random numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._base.typing import ArrayLike, DTypeLike, ShapeLike
from .._core import Tensor
from ._bit_generator import NAME
from ._generator import Generator


class RandomState(Generator):
    """A generator that has NumPy's older spellings too. It draws what `default_rng(seed)` would."""

    def __repr__(self) -> str:
        return f"RandomState({NAME})"

    def seed(self, seed: int | Sequence[int] | None = None) -> None:
        """Start again, as `RandomState(seed)` would."""
        vars(self).update(vars(Generator(seed)), _spawned=0)

    def get_state(self, legacy: bool = True) -> tuple[str, int, int] | dict[str, Any]:
        """The generator's place, for `set_state`: a tuple if `legacy`, and otherwise a dict."""
        return (NAME, self._key, self._stream) if legacy else self.bit_generator.state

    def set_state(self, state: Sequence[Any] | dict[str, Any]) -> None:
        """Go back to a place that `get_state` gave."""
        match state:
            case (name, key, stream):
                state = {"bit_generator": name, "state": {"key": key, "stream": stream}}
        self.bit_generator.state = state  # type: ignore[assignment]

    def random_sample(self, size: ShapeLike | None = None) -> Tensor:
        """Floats drawn evenly from [0, 1)."""
        return self.random(size)

    def rand(self, *shape: int) -> Tensor:
        """`random`, with the lengths given singly."""
        return self.random(shape)

    def randn(self, *shape: int) -> Tensor:
        """`standard_normal`, with the lengths given singly."""
        return self.standard_normal(shape)

    def randint(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: ShapeLike | None = None,
        dtype: DTypeLike = int,
    ) -> Tensor:
        """Integers from `low` up to `high`, or from 0 up to `low`."""
        return self.integers(low, high, size, dtype)

    def random_integers(
        self, low: ArrayLike, high: ArrayLike | None = None, size: ShapeLike | None = None
    ) -> Tensor:
        """Integers from `low` to `high`, or from 1 to `low`, with both ends included."""
        first, last = (1, low) if high is None else (low, high)
        return self.integers(first, last, size, endpoint=True)

    def tomaxint(self, size: ShapeLike | None = None) -> Tensor:
        """Integers from 0 to the largest int64."""
        return self.integers(2**63, size=size)
