"""The plain array code that the fusion suite times, and the data that it runs on."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = Any
Shape = tuple[int, ...]

DTYPES = ["float32", "float64", "float16"]
SHAPES = ["main", "awkward", "tall3", "tall64", "sweep"]
PERIOD = 65521
HEAT_STEPS = 10


class Input(NamedTuple):
    """An array of shuffled values, spread evenly from `low` to `high`.

    It repeats with a prime period, so every library can build the same one on its own device.
    The default mean is small enough for a float16 sum, yet keeps the sum from cancelling.
    """

    shape: Shape
    low: float = -2.0
    high: float = 2.001

    def period(self, seed: int, dtype: str) -> NDArray[Any]:
        """The values that repeat."""
        values = np.linspace(self.low, self.high, PERIOD)
        return np.random.default_rng(seed).permutation(values).astype(dtype)

    def spread(self, xp: Any, period: Array) -> Array:
        """The whole array, from its period."""
        size = math.prod(self.shape)
        repeated = xp.broadcast_to(period, (size // PERIOD + 2, PERIOD)).reshape(-1)
        return repeated[:size].reshape(self.shape)


def add(xp: Any, x: Array, y: Array) -> Array:
    return x + y


def gelu(xp: Any, x: Array) -> Array:
    return 0.5 * x * (1 + xp.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def total(xp: Any, x: Array) -> Array:
    return x.sum()


def column_sum(xp: Any, x: Array) -> Array:
    return x.sum(axis=0)


def squared_error(xp: Any, x: Array, y: Array) -> Array:
    return ((x - y) ** 2).mean()


def softmax(xp: Any, x: Array) -> Array:
    e = xp.exp(x - xp.max(x, axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def layer_norm(xp: Any, x: Array) -> Array:
    centred = x - x.mean(axis=1, keepdims=True)
    return centred / xp.sqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-5)


def stencil(xp: Any, x: Array) -> Array:
    return 0.25 * (x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:])


def transpose(xp: Any, x: Array) -> Array:
    return xp.ascontiguousarray(x.T)


def row_argmax(xp: Any, x: Array) -> Array:
    return x.argmax(axis=1)


def normal_cdf(xp: Any, d: Array) -> Array:
    """Abramowitz and Stegun's formula 26.2.17, since NumPy has no erf."""
    k = 1 / (1 + 0.2316419 * xp.abs(d))
    series = -0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))
    tail = 0.3989422804014327 * xp.exp(-0.5 * d * d) * k * (0.31938153 + k * series)
    return xp.where(d > 0, 1 - tail, tail)


def black_scholes(xp: Any, price: Array, strike: Array, years: Array) -> tuple[Array, Array]:
    rate, volatility = 0.02, 0.3
    spread = volatility * xp.sqrt(years)
    d1 = (xp.log(price / strike) + (rate + 0.5 * volatility**2) * years) / spread
    discounted = strike * xp.exp(-rate * years)
    call = price * normal_cdf(xp, d1) - discounted * normal_cdf(xp, d1 - spread)
    return call, call - price + discounted


def heat(xp: Any, start: Array) -> Array:
    u = 20 + 5 * start
    for _ in range(HEAT_STEPS):
        inner = 0.6 * u[1:-1, 1:-1] + 0.1 * (
            u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        )
        if hasattr(u, "at"):  # JAX spells slice assignment its own way.
            u = u.at[1:-1, 1:-1].set(inner)
        else:
            u[1:-1, 1:-1] = inner
    return u


def n_body(xp: Any, position: Array, velocity: Array, mass: Array) -> tuple[Array, Array]:
    offset = position[None, :, :] - position[:, None, :]
    squared = (offset * offset).sum(axis=2) + 0.1
    pull = mass / (squared * xp.sqrt(squared))
    velocity = velocity + 0.01 * (offset * pull[:, :, None]).sum(axis=1)
    return position + 0.01 * velocity, velocity


def one(shape: Shape) -> list[Input]:
    return [Input(shape)]


def two(shape: Shape) -> list[Input]:
    return [Input(shape), Input(shape)]


def options_market(shape: Shape) -> list[Input]:
    return [Input(shape, 10, 50), Input(shape, 10, 50), Input(shape, 0.25, 5)]


def bodies(shape: Shape) -> list[Input]:
    """As many bodies as give their pairwise offsets the size of `shape`."""
    count = math.isqrt(math.prod(shape) // 3)
    return [Input((count, 3)), Input((count, 3)), Input((count,), 0.5, 1.5)]


@dataclass(frozen=True)
class Workload:
    """A function, and the inputs that it takes at a nominal shape."""

    name: str
    function: Callable[..., Any]
    inputs: Callable[[Shape], list[Input]]
    elementwise: bool = True  # Whether it has any arithmetic for numexpr to do.


def matrix_and_row(shape: Shape) -> list[Input]:
    return [Input(shape), Input(shape[1:])]


EIGHT = [
    Workload("add", add, two),
    Workload("gelu", gelu, one),
    Workload("sum", total, one, elementwise=False),
    Workload("column-sum", column_sum, one, elementwise=False),
    Workload("squared-error", squared_error, two),
    Workload("softmax", softmax, one),
    Workload("layer-norm", layer_norm, one),
    Workload("stencil", stencil, one),
]
EXPRESSIONS = [
    *EIGHT,
    Workload("bias", add, matrix_and_row),
    Workload("transpose", transpose, one, elementwise=False),
    Workload("argmax", row_argmax, one, elementwise=False),
]
PROGRAMS = [
    Workload("black-scholes", black_scholes, options_market),
    Workload("heat", heat, one),
    Workload("n-body", n_body, bodies),
]
SWEPT = EIGHT[:3]


def matrix_shape(name: str, gpu: bool, shrink: int) -> Shape:
    """The shape of this name: 64M elements on a GPU and 16M on a CPU, the awkward one aside."""
    size = 2**26 if gpu else 2**24
    rows, columns = {
        "main": (size // 4096, 4096),
        "awkward": (10007, 3001),
        "tall3": (size // 3, 3),
        "tall64": (size // 64, 64),
    }[name]
    return max(rows // shrink, 3), columns
