"""NumPy's older functions for random numbers, which draw from one generator for the process."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Concatenate, ParamSpec, TypeVar

from .._base.typing import ArrayLike, DTypeLike, ShapeLike
from .._core import Tensor
from ._random_state import RandomState

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


@functools.cache
def _generator() -> RandomState:
    """Made at its first use, since importing `numpy.random` is slow."""
    return RandomState()


def seed(seed: int | Sequence[int] | None = None) -> None:
    """Make this module's functions draw what `default_rng(seed)` would."""
    _generator().seed(seed)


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


def _shared(
    method: Callable[Concatenate[RandomState, _Parameters], _Result],
) -> Callable[_Parameters, _Result]:
    """`method`, as a function that calls it on the process's generator."""

    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        return method(_generator(), *args, **kwargs)

    # `inspect` takes the signature from the wrapped, which lacks `self` if it is bound to anything.
    functools.update_wrapper(call, MethodType(method, RandomState))
    call.__module__ = __name__
    return call


beta = _shared(RandomState.beta)
binomial = _shared(RandomState.binomial)
bytes = _shared(RandomState.bytes)
chisquare = _shared(RandomState.chisquare)
dirichlet = _shared(RandomState.dirichlet)
exponential = _shared(RandomState.exponential)
f = _shared(RandomState.f)
gamma = _shared(RandomState.gamma)
geometric = _shared(RandomState.geometric)
get_state = _shared(RandomState.get_state)
gumbel = _shared(RandomState.gumbel)
hypergeometric = _shared(RandomState.hypergeometric)
laplace = _shared(RandomState.laplace)
load_state_dict = _shared(RandomState.load_state_dict)
logistic = _shared(RandomState.logistic)
lognormal = _shared(RandomState.lognormal)
logseries = _shared(RandomState.logseries)
multinomial = _shared(RandomState.multinomial)
multivariate_normal = _shared(RandomState.multivariate_normal)
negative_binomial = _shared(RandomState.negative_binomial)
noncentral_chisquare = _shared(RandomState.noncentral_chisquare)
noncentral_f = _shared(RandomState.noncentral_f)
pareto = _shared(RandomState.pareto)
poisson = _shared(RandomState.poisson)
power = _shared(RandomState.power)
random_integers = _shared(RandomState.random_integers)
random_sample = _shared(RandomState.random_sample)
rayleigh = _shared(RandomState.rayleigh)
set_state = _shared(RandomState.set_state)
standard_cauchy = _shared(RandomState.standard_cauchy)
standard_exponential = _shared(RandomState.standard_exponential)
standard_gamma = _shared(RandomState.standard_gamma)
standard_t = _shared(RandomState.standard_t)
state_dict = _shared(RandomState.state_dict)
triangular = _shared(RandomState.triangular)
vonmises = _shared(RandomState.vonmises)
wald = _shared(RandomState.wald)
weibull = _shared(RandomState.weibull)
zipf = _shared(RandomState.zipf)
ranf = sample = random_sample
