"""B-splines: the coefficients of the spline through an image, and its basis functions.

The exact prefilter is recursive, and so serial along each line. Its response decays geometrically,
so here it is a symmetric filter that is cut where the rest is below the rounding error.
"""

import functools
import math
import operator
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from ..._base.operands import axis_index, beside
from ..._base.typing import ArrayLike, DType, HostArray
from ..._core import Tensor
from ._arguments import Output, OutputLike, checked_mode
from ._sums import sum_along
from ._windows import Pass, in_passes

_Share = TypeVar("_Share", Tensor, float)

# For each order, the roots within the unit circle of the polynomial of the spline's samples.
_POLES = {
    2: [math.sqrt(8) - 3],
    3: [math.sqrt(3) - 2],
    4: [-0.36134122590022018, -0.013725429297339121],
    5: [-0.43057534709997379, -0.043096288203264654],
}

# How the prefilter extends a line, where it does not mirror it.
_PREFILTER_MODES = {"reflect": "reflect", "nearest": "reflect", "grid-wrap": "wrap"}


def checked_order(name: str, order: int, least: int = 0) -> int:
    """The order of a spline."""
    if not least <= operator.index(order) <= 5:
        raise RuntimeError(f"{name}: the spline's order must be from {least} to 5, not {order}")
    return int(order)


@functools.cache
def _response(order: int, working: DType) -> HostArray:
    poles = _POLES[order]
    radius = math.ceil(math.log(np.finfo(working).eps, -poles[0]))
    distances = np.abs(np.arange(-2 * radius, 2 * radius + 1))
    whole = functools.reduce(np.convolve, [(1 - z) / (1 + z) * z**distances for z in poles])
    return np.asarray(whole[len(whole) // 2 + distances[radius:-radius]])


def coefficients(x: Tensor, order: int, axes: Iterable[int], mode: str, working: DType) -> Tensor:
    """The coefficients of the spline that passes through `x` along `axes`."""
    weights, boundary = _response(order, working), _PREFILTER_MODES.get(mode, "mirror")
    radius = len(weights) // 2
    apply = functools.partial(sum_along, weights=weights, working=working, in_order=False)
    passes = [
        Pass(axis, (radius, radius), boundary, functools.partial(apply, axis=axis))
        for axis in axes
        if x.shape[axis] > 1
    ]
    return in_passes(x, passes, 0, working)


def basis(t: _Share, order: int) -> list[_Share]:
    """The weights of `order + 1` coefficients in a row, at a share `t` of the way between knots."""
    rest = 1 - t
    if order == 1:
        return [rest, 1 - rest]
    if order == 3:
        t2, rest2 = t * t, rest * rest
        second, third = t2 * (t * 0.5 - 1) + 2 / 3, rest2 * (rest * 0.5 - 1) + 2 / 3
        return [rest2 * rest * (1 / 6), second, third, t2 * t * (1 / 6)]
    weights = [rest, t]
    for degree in range(2, order + 1):  # the recurrence of Cox and de Boor
        lower = [weight * (1 / degree) for weight in weights]
        weights = [lower[0] * rest]
        for i in range(1, degree):
            weights.append(lower[i - 1] * (t + (degree - i)) + lower[i] * (rest + i))
        weights.append(lower[-1] * t)
    return weights


def spline_filter1d(
    input: ArrayLike,
    order: int = 3,
    axis: int = -1,
    output: OutputLike = np.float64,
    mode: str = "mirror",
) -> Any:
    """The coefficients of the spline through each line along `axis`."""
    name, x = "spline_filter1d", beside(input, output)
    out, axes = Output(name, output, x), [axis_index(axis, x.ndim)]
    if checked_order(name, order) < 2:
        return out.filled(x.copy())
    return out.filled(coefficients(x, order, axes, checked_mode(name, mode), out.working))


def spline_filter(
    input: ArrayLike, order: int = 3, output: OutputLike = np.float64, mode: str = "mirror"
) -> Any:
    """The coefficients of the spline through an image, to interpolate with `prefilter=False`."""
    name, x = "spline_filter", beside(input, output)
    out, order = Output(name, output, x), checked_order(name, order, 2)
    return out.filled(coefficients(x, order, range(x.ndim), checked_mode(name, mode), out.working))
