"""NumPy's older functions for random numbers, which draw from one generator for the process."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from .._base.typing import ArrayLike, DTypeLike, ShapeLike
from .._core import Tensor
from ._generator import Generator


@functools.cache
def _generator() -> Generator:
    """Made at its first use, since importing `numpy.random` is slow."""
    return Generator()


def seed(seed: int | Sequence[int] | None = None) -> None:
    """Make this module's functions draw what `default_rng(seed)` would."""
    vars(_generator()).update(vars(Generator(seed)))


def random(size: ShapeLike | None = None) -> Tensor:
    """Floats drawn evenly from [0, 1)."""
    return _generator().random(size)


def rand(*shape: int) -> Tensor:
    """`random`, with the lengths given singly."""
    return random(shape)


def standard_normal(size: ShapeLike | None = None) -> Tensor:
    """Normal numbers of mean 0 and deviation 1."""
    return _generator().standard_normal(size)


def randn(*shape: int) -> Tensor:
    """`standard_normal`, with the lengths given singly."""
    return standard_normal(shape)


def uniform(low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: ShapeLike | None = None) -> Tensor:
    """Floats drawn evenly from `low` up to `high`."""
    return _generator().uniform(low, high, size)


def normal(loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: ShapeLike | None = None) -> Tensor:
    """Normal numbers of mean `loc` and standard deviation `scale`."""
    return _generator().normal(loc, scale, size)


def randint(
    low: ArrayLike,
    high: ArrayLike | None = None,
    size: ShapeLike | None = None,
    dtype: DTypeLike = int,
) -> Tensor:
    """Integers from `low` up to `high`, or from 0 up to `low`."""
    return _generator().integers(low, high, size, dtype)


def choice(
    a: ArrayLike, size: ShapeLike | None = None, replace: bool = True, p: ArrayLike | None = None
) -> Tensor:
    """A sample of `a`, or of the integers below `a`, with probabilities `p`."""
    return _generator().choice(a, size, replace, p)


def permutation(x: ArrayLike) -> Tensor:
    """A copy of `x` shuffled along its first axis, or the integers below `x` in a random order."""
    return _generator().permutation(x)


def shuffle(x: Tensor) -> None:
    """Shuffle `x` in place along its first axis."""
    _generator().shuffle(x)
