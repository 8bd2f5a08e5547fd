"""NumPy's rules for the number of a histogram's bins. Only a few statistics reach the host."""

import math
from collections.abc import Callable

from .._base.operands import floating, require_choice
from .._core import Tensor
from .quantiles import percentile

# Each rule gives the width of a bin, for samples whose extremes are `spread` apart.


def _sturges(x: Tensor, spread: float) -> float:
    return spread / (math.log2(x.size) + 1)


def _square_root(x: Tensor, spread: float) -> float:
    return spread / math.sqrt(x.size)


def _freedman_diaconis(x: Tensor, spread: float) -> float:
    low, high = percentile(x, [25, 75]).tolist()
    return float(2 * (high - low) * x.size ** (-1 / 3))


def _doane(x: Tensor, spread: float) -> float:
    n, deviation = x.size, float(x.std())
    if n <= 2 or not deviation:
        return 0
    skew = float((((x - x.mean()) / deviation) ** 3).mean())
    expected = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    return spread / (1 + math.log2(n) + math.log2(1 + abs(skew) / expected))


def _automatic(x: Tensor, spread: float) -> float:
    return min(max(_freedman_diaconis(x, spread), _square_root(x, spread) / 2), _sturges(x, spread))


_RULES: dict[str, Callable[[Tensor, float], float]] = {
    "auto": _automatic,
    "doane": _doane,
    "fd": _freedman_diaconis,
    "rice": lambda x, spread: spread / (2 * x.size ** (1 / 3)),
    "scott": lambda x, spread: (24 * math.sqrt(math.pi) / x.size) ** (1 / 3) * float(x.std()),
    "sqrt": _square_root,
    "sturges": _sturges,
}


def bin_count(x: Tensor, rule: str, span: tuple[float, float] | None) -> int:
    """How many bins `rule` gives the vector `x` over `span`, or between its extremes."""
    require_choice("histogram", "a name for bins", rule, _RULES)
    if span is not None:
        x = x[(x >= span[0]) & (x <= span[1])]
    spread = x.max().item() - x.min().item() if x.size else 0
    extent = spread if span is None else float(span[1]) - float(span[0])
    # With no finite extent, making the edges reports the error.
    width = _RULES[rule](floating(x), spread) if spread and math.isfinite(extent) else 0
    if not width:
        return 1
    return math.ceil(extent / (max(width, 1) if x.dtype.kind in "iu" else width))
