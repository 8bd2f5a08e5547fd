"""The feedback of a recursive filter, for all samples at once.

A pair of poles is a linear recurrence on two states. The signal is cut into blocks, in which the
response to the block's own samples is a matrix product. The states at the blocks' ends obey a
recurrence of the same kind, with a power of the transition matrix, which is solved in the same way.
"""

import functools
import math
from typing import Any

import numpy as np

from ... import _core
from ..._base.typing import DType, HostArray
from ..._core import Tensor
from ..._functions.repeat_roll_pad import pad

BLOCK = 32

Poles = tuple[Any, Any]  # the sum and the product of a pair


@functools.lru_cache(256)
@np.errstate(all="ignore")
def _responses(poles: Poles, level: int, dtype: DType) -> tuple[HostArray, HostArray, HostArray]:
    """The matrices from a block's inputs to its outputs and last state, and from its first state.

    At level 0 inputs and outputs are samples, and above they are states, `BLOCK**level` samples
    apart. The transition is a normal matrix up to a scaling of its states, so that, unlike the
    companion matrix, it loses no digits in its powers when the two poles are close.
    """
    wide = np.clongdouble if dtype.kind == "c" else np.longdouble
    mean, product = wide(poles[0]) / 2, wide(poles[1])
    transition = np.array([[mean, 1], [mean * mean - product, mean]], wide)
    step, identity = np.linalg.matrix_power(transition, BLOCK**level), np.eye(2, dtype=wide)
    feed, read = (identity, identity) if level else (transition[:, 1:], identity[:1])
    powers = np.array([np.linalg.matrix_power(step, k) for k in range(BLOCK + 1)])

    lags = np.arange(BLOCK) - np.arange(BLOCK)[:, None]
    within = np.where((lags >= 0)[..., None, None], (read @ powers @ feed)[lags], 0)
    width = BLOCK * len(read)
    return (
        within.transpose(0, 3, 1, 2).reshape(width, width).astype(dtype),
        (powers[BLOCK - 1 :: -1] @ feed).transpose(0, 2, 1).reshape(width, 2).astype(dtype),
        (read @ powers[1:]).transpose(2, 0, 1).reshape(2, width).astype(dtype),
    )


def _solve(inputs: Tensor, poles: Poles, level: int) -> Tensor:
    """The outputs for `inputs` of shape (signals, steps, 1 or 2)."""
    signals, steps, width = inputs.shape
    count = -(-steps // BLOCK)
    within, to_state, from_state = (
        _core.asarray(each, device=inputs.device) for each in _responses(poles, level, inputs.dtype)
    )
    # In a matrix product, a NaN or an infinity would reach the outputs before it too.
    is_finite, times = _core.isfinite(inputs), _core.iota(steps, inputs.device)[:, None]
    first_bad = _core.where(is_finite, steps, times).min((1, 2), keepdims=True)
    blocks = pad(_core.where(is_finite, inputs, 0), [(0, 0), (0, count * BLOCK - steps), (0, 0)])
    blocks = blocks.reshape(signals * count, BLOCK * width)

    outputs = blocks @ within
    if count > 1:
        ends = _solve((blocks @ to_state).reshape(signals, count, 2), poles, level + 1)
        starts = pad(ends[:, :-1], [(0, 0), (1, 0), (0, 0)]).reshape(-1, 2)
        carried = starts[:, :1] * from_state[0] + starts[:, 1:] * from_state[1]
        outputs = outputs + carried
    outputs = outputs.reshape(signals, count * BLOCK, width)[:, :steps]
    return _core.where(times < first_bad, outputs, math.nan)


def _pairs(a: HostArray) -> list[Poles]:
    """The roots of `a` in pairs, which for real `a` have real sums and products.

    Each pair is the farthest from those before it (Leja's order), so that no part of the cascade
    amplifies much more than the whole.
    """
    if a.size <= 3:
        return [(-a[1].item(), a[2].item() if a.size == 3 else 0.0)]
    roots, is_real = np.roots(a), a.dtype.kind != "c"
    single = [*roots[roots.imag == 0], 0] if is_real else [*roots, 0]
    left = [(z, z.conjugate()) for z in roots[roots.imag > 0]] if is_real else []
    left += zip(single[::2], single[1::2], strict=False)
    chosen: list[tuple[Any, Any]] = []
    while left:
        distances = [np.prod(abs(np.ravel(chosen) - z)) * abs(z) for z, _ in left]
        chosen.append(left.pop(int(np.argmax(distances))))
    return [((y + z).real, (y * z).real) if is_real else (y + z, y * z) for y, z in chosen]


def feed_back(x: Tensor, a: HostArray) -> Tensor:
    """The rows `y` whose convolution with `a`, which starts with 1, begins with the rows `x`."""
    a = np.trim_zeros(a, "b")
    y = x[..., None]
    for poles in _pairs(a) if a.size > 1 else ():
        y = _solve(y, poles, 0)
    return y[..., 0]
