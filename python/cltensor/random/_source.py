"""What a call asks for, and the random numbers from which its sampler builds that."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.dtypes import float32, float64, int32, int64, uint32, uint64
from .._base.operands import device_among, require_target
from .._base.operands import integers as shape_of
from .._base.typing import ArrayLike, DType, DTypeLike, Shape, ShapeLike
from .._core import Device, Tensor

_POSITION_BITS = 40


class Source(NamedTuple):
    """One stream, which gives each element of a draw as many numbers as it needs.

    An element's number `slot` is at `slot * 2^40 + position` in the stream. So it depends neither
    on what other elements need, nor on which of them are computed together.
    """

    key: int
    stream: int
    positions: Tensor
    dtype: DType

    def bits(self, slot: int) -> Tensor:
        return _core.philox64(self.positions + (slot << _POSITION_BITS), self.stream, self.key)

    def retried(self, positions: Tensor, count: int, slots: int) -> Source:
        """A source with `count` rows for `positions`, each `slots` further on than the last."""
        steps = _core.iota(count, positions.device)[:, None] * (slots << _POSITION_BITS)
        return self._replace(positions=positions + steps)

    def uniform(self, slot: int) -> Tensor:
        return to_uniform(self.bits(slot), self.dtype)

    def normal(self, slot: int) -> Tensor:
        return to_normal(self.bits(slot), self.dtype)

    def signed(self, slot: int) -> Tensor:
        """Floats drawn evenly from [-1, 1]. They are finest near 0, and never 0."""
        return (self.bits(slot).astype(int64) | 1).astype(self.dtype) * 2.0**-63

    def exponential(self, slot: int) -> Tensor:
        """Each half of the distribution is measured from its own end, so both ends are fine."""
        half = self.signed(slot) * 0.5
        return -_core.where(half > 0, _core.log(half), _core.log1p(half))


def to_uniform(bits: Tensor, dtype: DType) -> Tensor:
    """Floats in [0, 1), from as many random bits as `dtype` has."""
    word, unused, unit = (uint32, 8, 2.0**-24) if dtype == float32 else (uint64, 11, 2.0**-53)
    return (bits.astype(word, copy=False) >> unused).astype(dtype) * unit


def to_normal(bits: Tensor, dtype: DType) -> Tensor:
    """Standard normal numbers, from as many random bits as `dtype` has."""
    # A signed tail probability, which is finest where the tails need it, and is never 0.
    word, unit = (int32, 2.0**-31) if dtype == float32 else (int64, 2.0**-63)
    return _core.normal((bits.astype(word) | 1).astype(dtype) * unit)


def count_of(shape: Shape) -> int:
    """The number of elements."""
    if min(shape, default=0) < 0:
        raise ValueError(f"negative dimensions are not allowed: size is {shape}")
    return math.prod(shape)


def device_of(*values: object) -> Device:
    """The device of the first tensor, or else the default one."""
    return Device(device_among(*values))


def shape_and_device(size: ShapeLike | None, *parameters: ArrayLike) -> tuple[Shape, Device]:
    """Those of a draw with these parameters."""
    shapes = [x.shape if isinstance(x, Tensor) else _core.host_array(x).shape for x in parameters]
    shape = np.broadcast_shapes(*shapes) if size is None else shape_of(size)
    if any(shapes) and np.broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"size {shape} does not hold parameters of shapes {shapes}")
    return shape, device_of(*parameters)


def float_request(
    name: str, size: ShapeLike | None, dtype: DTypeLike | None, out: Tensor | None
) -> tuple[Shape, DType, Device]:
    """The shape, dtype and device of a draw that takes `dtype` and `out`."""
    device = device_of(out)
    kind = device._default_float if dtype is None else np.dtype(dtype)
    if kind not in (float32, float64):
        raise TypeError(f"{name}: dtype must be float32 or float64, not {kind}")
    shape = None if size is None else shape_of(size)
    if out is None:
        return shape or (), kind, device
    require_target(name, out)
    if out.dtype != kind:
        raise TypeError(f"{name}: out holds {out.dtype}, but dtype is {kind}")
    if shape not in (None, out.shape):
        raise ValueError(f"{name}: out has shape {out.shape}, but size is {shape}")
    return out.shape, kind, device


def holds(condition: bool | Tensor) -> bool:
    """Parameters that are plain numbers stay so, and are checked without waiting for the device."""
    return condition if isinstance(condition, bool) else bool(condition.all())
