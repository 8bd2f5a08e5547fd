"""Where among sorted samples a quantile lies, by each of NumPy's methods and with weights."""

from typing import Any, Literal, TypeAlias

from .. import _core
from .._array.offsets import offsets_along
from .._base.typing import HostArray
from .._core import Tensor
from .sorting import argsort

Method: TypeAlias = Literal[
    "linear",
    "lower",
    "higher",
    "midpoint",
    "nearest",
    "inverted_cdf",
    "averaged_inverted_cdf",
    "closest_observation",
    "interpolated_inverted_cdf",
    "hazen",
    "weibull",
    "median_unbiased",
    "normal_unbiased",
]

# Hyndman and Fan's alpha and beta.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}


def ranks_by(method: Method, fractions: Any, last: Any) -> tuple[Any, Method]:
    """The ranks from 0 to `last`, and which of the first five methods reads between whole ones.

    They are worked out where the arguments are, on the host or on the device.
    """
    counts = fractions * (last + 1)
    if method in _PLOTTING_POSITIONS:
        alpha, beta = _PLOTTING_POSITIONS[method]
        return (counts + (alpha + fractions * (1 - alpha - beta)) - 1).clip(0, last), "linear"
    if method == "inverted_cdf":
        return (counts - 1).clip(0, last), "higher"
    if method == "averaged_inverted_cdf":
        return (counts // 1 - (counts % 1 == 0) / 2).clip(0, last), "midpoint"
    if method == "closest_observation":
        return (counts.round() - 1).clip(0, last), "lower"
    return fractions * last, method


def weighted_quantiles(values: Tensor, weights: Tensor, fractions: HostArray) -> Tensor:
    """Along the last axis, the lowest values up to which each of `fractions` of the weight lies.

    The result has the axes of `fractions` first. NaN has no weight.
    """
    dtype, last = values.device._default_float, values.ndim - 1
    weights = weights.detach().astype(dtype)
    is_number = values == values
    totals = weights.sum(-1)
    if not ((weights >= 0).all(-1) & _core.isfinite(totals) & (totals > 0)).all():
        raise ValueError("quantile: weights must be finite, not negative, and not all zero")
    order = argsort(values)
    weights = _core.where(is_number, weights, 0)
    weights = _core.gather(weights, offsets_along(weights, {last: order}))
    running = weights.cumsum(-1)
    shares = running / running[..., -1:]
    levels = _core.asarray(fractions, dtype, device=values.device)
    levels = levels.reshape(levels.shape + (1,) * values.ndim)
    # Rounding may move a running sum where there is no weight, and no such place may be chosen.
    index, counts = _core.iota(values.shape[-1], values.device), weights > 0
    final = _core.where(counts, index, 0).max(-1, keepdims=True)
    ranks = _core.where(counts & (shares >= levels), index, final).min(-1, keepdims=True)
    places = _core.gather(order, offsets_along(order, {last: ranks}))
    return _core.gather(values, offsets_along(values, {last: places}))[..., 0]
