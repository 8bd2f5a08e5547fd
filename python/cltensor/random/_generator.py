"""Random numbers made on the device, with the names and arguments of NumPy's `Generator`.

Element `i` of a generator's call `n` is a pure function of the seed, `n` and `i`. So a draw is lazy
and fuses like any other op, and a seed gives the same bits on every device. They are not NumPy's.
"""

from __future__ import annotations

import builtins
import functools
import math
import operator
import threading
from collections.abc import Mapping, Sequence
from typing import SupportsIndex, TypeAlias

import numpy as np

from .. import _core
from .._array.offsets import pick
from .._base.dtypes import float32, float64, int64, uint64
from .._base.operands import (
    as_result,
    axis_index,
    delivered,
    is_several,
    operand,
    require_cast,
    require_target,
    written,
)
from .._base.operands import integers as shape_of
from .._base.settings import take_stream
from .._base.typing import ArrayLike, DType, DTypeLike, Shape, ShapeLike
from .._core import Device, Tensor
from .._functions.selection import take_along_axis
from .._functions.sorting import argsort, searchsorted
from ._bit_generator import NAME, Philox4x32
from ._distributions import Distributions
from ._source import (
    count_of,
    device_of,
    float_request,
    holds,
    shape_and_device,
    to_normal,
    to_uniform,
)

_Seed: TypeAlias = "int | Sequence[int] | np.random.SeedSequence | Philox4x32 | None"

_LOW_HALF = 2**32 - 1
_CERTAINTY = 2.0**62  # probabilities become integers on this scale, whose sums are exact
_SPARSE = 64  # from a population this many times the sample, repeats are rare enough to discard

_BATCH = 256  # scalar draws that are made at once
_BITS, _UNIFORM, _NORMAL = range(3)
_NUMBERS = (int, float)
_CHILD = 2**32 - 1  # sets a generator's children apart from those that users spawn from a seed
_STATE_KEY = "random_state"

_stream_lock = threading.Lock()


@functools.lru_cache(16)
def _scalars(key: int, batch: int) -> list[list[float]]:
    """The first draw of each kind, from each of a batch of streams."""
    bits = _core.philox64(0, _core.iota(_BATCH).astype(uint64) + batch * _BATCH, key)
    draws = bits, to_uniform(bits, float64), to_normal(bits, float64)
    return [each.tolist() for each in draws]


def _batches_scalars() -> bool:
    """Whether Python's numbers can stand for the default device's."""
    device = _core.default_device()
    return device._uses_host and device._default_float is float64


class Generator(Distributions):
    """A source of random tensors, based on Philox4x32-10. `default_rng` makes one.

    A draw goes to the device of its tensor arguments, or else the default one. Without a `size`
    it has the shape of its parameters, and is 0-d where NumPy would give a scalar.
    """

    _spawned = 0  # children so far

    def __init__(self, seed: _Seed = None) -> None:
        if isinstance(seed, Philox4x32):
            self.__dict__ = vars(seed._generator)  # so that a draw from either moves both on
            return
        if not isinstance(seed, np.random.SeedSequence):
            seed = np.random.SeedSequence(seed)
        self._key, self._stream = map(int, seed.generate_state(2, np.uint64))

    def __repr__(self) -> str:
        return f"Generator({NAME})"

    @property
    def bit_generator(self) -> Philox4x32:
        """The source of the bits, whose `state` can be saved and restored."""
        return Philox4x32(self)

    def spawn(self, n_children: int) -> list[Generator]:
        """New generators, independent of this one, of each other, and of its earlier children."""
        if (count := operator.index(n_children)) < 0:
            raise ValueError(f"spawn: n_children must not be negative, but it is {count}")
        with _stream_lock:
            first = self._spawned
            self._spawned = first + count
        return [
            Generator(np.random.SeedSequence(self._key, spawn_key=(_CHILD, first + i)))
            for i in range(count)
        ]

    def state_dict(self) -> dict[str, Tensor]:
        """The generator's place, as a dict that `save` takes."""
        return {_STATE_KEY: _core.asarray([self._key, self._stream, self._spawned], uint64)}

    def load_state_dict(self, state_dict: Mapping[str, Tensor]) -> None:
        """Go back to the place that `state_dict` gave. Other keys are ignored."""
        state = state_dict.get(_STATE_KEY)
        if state is None or (state.shape, state.dtype) != ((3,), uint64):
            raise ValueError(f"load_state_dict: {_STATE_KEY!r} must be there, as three uint64s")
        self._key, self._stream, self._spawned = state.tolist()

    def bytes(self, length: int) -> builtins.bytes:
        """Random bytes."""
        count = count_of((operator.index(length),))
        words = self._bits(64, (-(-count // 8),), _core.default_device())
        return words.numpy().astype("<u8").tobytes()[:count]

    def random(
        self,
        size: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
    ) -> Tensor:
        """Floats drawn evenly from [0, 1): float32, float64, or by default the device's float."""
        if size is dtype is out is None and _batches_scalars():
            return _core.positive(self._next_scalar(_UNIFORM))
        return delivered(self._uniform(*float_request("random", size, dtype, out)), out)

    def standard_normal(
        self,
        size: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
    ) -> Tensor:
        """Normal numbers of mean 0 and deviation 1, in the same dtypes as `random`."""
        if size is dtype is out is None and _batches_scalars():
            return _core.positive(self._next_scalar(_NORMAL))
        request = float_request("standard_normal", size, dtype, out)
        return delivered(self._normal(*request), out)

    def uniform(
        self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: ShapeLike | None = None
    ) -> Tensor:
        """Floats drawn evenly from `low` up to `high`, which rounding may reach."""
        if isinstance(low, _NUMBERS) and isinstance(high, _NUMBERS) and 0 <= high - low < 1e38:
            return self.random(size) * (float(high) - float(low)) + float(low)
        shape, device = shape_and_device(size, low, high)
        start, stop = _real("uniform", low, device), _real("uniform", high, device)
        width, largest = stop - start, float(np.finfo(device._default_float).max)
        if not holds((width <= largest) & (width >= -largest)):
            raise OverflowError(f"uniform: the range from {low} to {high} is not finite")
        if not holds(stop >= start):
            raise ValueError(f"uniform: high must not be below low, but {high} is below {low}")
        return self._uniform(shape, device._default_float, device) * width + start

    def normal(
        self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: ShapeLike | None = None
    ) -> Tensor:
        """Normal numbers of mean `loc` and standard deviation `scale`."""
        if isinstance(loc, _NUMBERS) and isinstance(scale, _NUMBERS) and scale >= 0:
            return self.standard_normal(size) * float(scale) + float(loc)
        shape, device = shape_and_device(size, loc, scale)
        mean, deviation = _real("normal", loc, device), _real("normal", scale, device)
        if not holds((deviation >= 0) | (deviation != deviation)):
            raise ValueError(f"normal: scale must not be negative, but it is {scale}")
        return self._normal(shape, device._default_float, device) * deviation + mean

    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: ShapeLike | None = None,
        dtype: DTypeLike = int64,
        endpoint: bool = False,
    ) -> Tensor:
        """Integers from `low` up to `high`, or from 0 up to `low`; `endpoint` includes the end."""
        if high is None:
            low, high = 0, low
        kind = np.dtype(dtype)
        if size is None and kind is int64 and type(low) is int and type(high) is int:
            count = high + endpoint - low
            if 0 < count <= 2**32 and abs(low) < 2**62 and _batches_scalars():
                return _core.positive(low + (int(self._next_scalar(_BITS)) * count >> 64))
        if kind.kind not in "biu":
            raise TypeError(f"integers: dtype must be an integer or bool, not {kind}")
        shape, device = shape_and_device(size, low, high)
        if 0 in shape:
            return _core.empty(shape, kind, device)
        first, last = (
            _bound("low", low, 0, kind, device),
            _bound("high", high, not endpoint, kind, device),
        )
        if not holds(last >= first):
            raise ValueError(f"integers: there are no integers from low {low} up to high {high}")
        if isinstance(first, int) and isinstance(last, int):
            return (self._below(last - first + 1, shape, device) + first % 2**64).astype(kind)
        start, end = _unsigned(first, device), _unsigned(last, device)
        return (self._below(end - start + 1, shape, device) + start).astype(kind)

    def permutation(self, x: ArrayLike, axis: SupportsIndex = 0) -> Tensor:
        """A copy of `x` shuffled along `axis`, or the integers below `x` in a random order."""
        items = _core.asarray(x)
        if not items.ndim and items.dtype.kind in "iu":
            count = x if isinstance(x, int) else int(items)
            return self._order(max(count, 0), items.device)
        axis = axis_index(axis, items.ndim)
        return pick(items, self._order(items.shape[axis], items.device), axis)

    def permuted(
        self, x: ArrayLike, *, axis: SupportsIndex | None = None, out: Tensor | None = None
    ) -> Tensor:
        """`x` with each line along `axis` shuffled on its own, or all its elements if None."""
        items = operand(x, device_of(x, out))
        if out is not None:
            require_target("permuted", out)
        lines, axis = (
            (items.reshape(-1), 0) if axis is None else (items, axis_index(axis, items.ndim))
        )
        order = argsort(self._bits(64, lines.shape, lines.device), axis=axis)
        return written("permuted", take_along_axis(lines, order, axis).reshape(items.shape), out)

    def shuffle(self, x: Tensor, axis: SupportsIndex = 0) -> None:
        """Shuffle `x` in place along `axis`."""
        require_target("shuffle", x)
        x[...] = self.permutation(x, axis_index(axis, x.ndim))

    def choice(
        self,
        a: ArrayLike,
        size: ShapeLike | None = None,
        replace: bool = True,
        p: ArrayLike | None = None,
        axis: SupportsIndex = 0,
        shuffle: bool = True,
    ) -> Tensor:
        """A sample of `a` along `axis`, or of the integers below `a`, with probabilities `p`.

        `shuffle=False` permits any order, and a random one costs no more here.
        """
        shape, device = () if size is None else shape_of(size), device_of(a, p)
        items = operand(a, device) if is_several(a) else None
        if items is None:
            population = _population(a)
        else:
            axis = axis_index(axis, items.ndim)
            population = items.shape[axis]
        count = count_of(shape)
        if count and population < (1 if replace else count):
            manner = "" if replace else " without replacement"
            raise ValueError(f"choice: cannot take {count} of {population} items{manner}")

        weights = None if p is None else _weights(p, population, device)
        if not count:
            chosen = _core.empty(0, int64, device)
        elif weights is None and replace:
            chosen = self._below(population, (count,), device).astype(int64)
        elif weights is None:
            chosen = self._distinct(population, count, device)
        elif replace:
            ends = weights.cumsum()
            points = self._below(int(ends[-1]), (count,), device).astype(int64)
            chosen = searchsorted(ends, points, "right")
        else:
            chosen = self._race(weights, count)
        chosen = chosen.reshape(shape)
        return chosen if items is None else as_result(pick(items, chosen, operator.index(axis)))

    def _advance(self) -> tuple[int, int]:
        with _stream_lock:
            stream = self._stream
            self._stream = (stream + 1) % 2**64
        return self._key, stream

    def _next_stream(self) -> tuple[int, int]:
        """The key and the stream of a new draw."""
        return take_stream.get()(self)

    def _next_scalar(self, kind: int) -> float:
        key, stream = self._next_stream()
        return _scalars(key, stream // _BATCH)[kind][stream % _BATCH]

    def _bits(self, width: int, shape: Shape, device: Device) -> Tensor:
        """32 or 64 bits in each uint64, from a stream that is fixed now and never used again."""
        positions = _core.iota(count_of(shape), device).reshape(shape)
        philox = _core.philox32 if width == 32 else _core.philox64
        key, stream = self._next_stream()
        return philox(positions, stream, key)

    def _uniform(self, shape: Shape, dtype: DType, device: Device) -> Tensor:
        return to_uniform(self._bits(8 * dtype.itemsize, shape, device), dtype)

    def _normal(self, shape: Shape, dtype: DType, device: Device) -> Tensor:
        return to_normal(self._bits(8 * dtype.itemsize, shape, device), dtype)

    def _below(self, limit: int | Tensor, shape: Shape, device: Device) -> Tensor:
        """uint64s below `limit`, where 0 means 2^64: the whole part of `limit` times a fraction.

        The fraction has at least 32 bits more than `limit`, so the bias is under 2^-32.
        """
        bits = self._bits(64, shape, device)
        if isinstance(limit, int) and limit <= 2**32:
            return ((bits >> 32) * limit + ((bits & _LOW_HALF) * limit >> 32)) >> 32
        limit = _unsigned(limit, device)
        fraction = bits * limit
        carry = fraction + _high_product(self._bits(64, shape, device), limit) < fraction
        return _core.where(limit == 0, bits, _high_product(bits, limit) + carry)

    def _order(self, length: int, device: Device) -> Tensor:
        return argsort(self._bits(64, (length,), device))

    def _distinct(self, population: int, count: int, device: Device) -> Tensor:
        if population < _SPARSE * count:
            return self._order(population, device)[:count].copy()
        while True:
            draws = self._below(population, (2 * count,), device).astype(int64)
            order = argsort(draws)
            ranked = pick(draws, order, 0)
            is_new = _core.full(draws.shape, True, bool, device)
            _core.scatter(is_new, order[1:], ranked[1:] != ranked[:-1], "unique")
            if len(distinct := draws[is_new]) >= count:
                return distinct[:count].copy()

    def _race(self, weights: Tensor, count: int) -> Tensor:
        """The first to finish, when each item waits an exponential time at the rate of its weight.

        That is the law of successive draws without replacement (Efraimidis and Spirakis).
        """
        if (possible := int((weights > 0).sum())) < count:
            raise ValueError(f"choice: cannot take {count} items when only {possible} have p > 0")
        bits = self._bits(64, weights.shape, weights.device).astype(float32)
        waits = -_core.log1p(bits * (2.0**-88 - 2.0**-64))
        return argsort(waits / weights.astype(float32))[:count].copy()


# Pickles name an inherited method through the public class, so that it is free to move.
for _name, _method in vars(Distributions).items():
    if not _name.startswith("_"):
        _method.__module__, _method.__qualname__ = "cltensor.random", f"Generator.{_name}"


def default_rng(seed: _Seed | Generator = None) -> Generator:
    """A generator from non-negative integers, or fresh entropy if None; a generator is kept."""
    return seed if isinstance(seed, Generator) else Generator(seed)


def _real(name: str, value: ArrayLike, device: Device) -> float | Tensor:
    if isinstance(value, int | float | np.integer | np.floating):
        return float(value)
    x = operand(value, device)
    require_cast(name, x.dtype, device._default_float)
    return x.astype(device._default_float, copy=False)


def _bound(name: str, value: ArrayLike, less: int, dtype: DType, device: Device) -> int | Tensor:
    """`value - less`, which `dtype` must hold. Floats are truncated, as NumPy truncates them."""
    bound: int | Tensor
    if isinstance(value, int | float | np.integer | np.floating):
        least = most = bound = int(value) - less
    else:
        x = operand(value, device)
        least, most = int(x.min()) - less, int(x.max()) - less
        wide = uint64 if x.dtype.kind == "u" else int64
        bound = (x.astype(wide) - less).astype(dtype)
    lowest, highest = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if least < lowest or most > highest:
        raise ValueError(f"integers: {name} {value} is out of bounds for {dtype}")
    return bound


def _unsigned(value: int | Tensor, device: Device) -> Tensor:
    if isinstance(value, int):
        return _core.full((), value % 2**64, uint64, device)
    return value.astype(uint64, copy=False)


def _high_product(a: Tensor, b: Tensor) -> Tensor:
    """The upper 64 bits of the product of two uint64s."""
    a_low, a_high, b_low, b_high = a & _LOW_HALF, a >> 32, b & _LOW_HALF, b >> 32
    middle = a_high * b_low + (a_low * b_low >> 32)
    return a_high * b_high + (middle >> 32) + ((a_low * b_high + (middle & _LOW_HALF)) >> 32)


def _population(a: object) -> int:
    try:
        population = operator.index(a)  # type: ignore[arg-type]
    except TypeError:
        raise ValueError(f"choice: a must be a sequence or an integer, not {a!r}") from None
    if population > 2**63:
        raise OverflowError(f"choice: the integers below {population} do not fit in int64")
    return population


def _weights(p: ArrayLike, population: int, device: Device) -> Tensor:
    """Probabilities as integers, so that no device's way of summing them changes a draw."""
    chances = p.detach() if isinstance(p, Tensor) else _core.host_array(p)
    if chances.shape != (population,):
        raise ValueError(f"choice: p must have shape {(population,)}, not {chances.shape}")
    require_cast("choice", chances.dtype, float64)
    tolerance = math.sqrt(np.finfo(f"f{max(chances.itemsize, 2)}").eps)
    chances = chances.astype(float32 if chances.itemsize <= 4 else chances.dtype)
    if not (chances >= 0).all():
        raise ValueError(f"choice: p must not be negative or NaN, but holds {float(chances.min())}")
    if abs((total := float(chances.sum())) - 1) > tolerance:
        raise ValueError(f"choice: p must sum to 1, not {total}")
    weights = (chances * _CERTAINTY).astype(int64)
    return operand(weights + ((weights == 0) & (chances > 0)), device)
