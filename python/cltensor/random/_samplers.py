"""Exact samplers of the gamma, Poisson and binomial distributions.

These fix the bits that a seed gives, so their arithmetic and their slots must never change. They
use only elementwise ops, whose results are the same on every device, and never the C library's.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from .. import _core
from .._array.offsets import pick
from .._base.dtypes import int64
from .._core import Tensor, exp, floor, log, log1p, maximum, minimum, sqrt, where
from ._source import Source, holds

# For each attempt. Gamma takes three, and two gammas can share a source; counts take three.
_SLOTS = 8
# A round makes this many attempts for each element, if that is a small share of the first round's
# work, or little in any case.
_TRIES, _SPARE_SHARE, _SPARE_ATTEMPTS = 4, 8, 512
_SEARCHED = 10  # the mean below which counts are found by search
_STEPS = 12  # of that search, between looks at whether it is over
_TABULATED = 16


def _until_accepted(
    attempt: Callable[..., Tensor], source: Source, slot: int, *parameters: Tensor
) -> Tensor:
    """Each element's first result of `attempt(source, slot, *parameters)` that is not negative.

    Only the rejected elements try again, each time in later slots, for as long as any is left.
    Each round waits for the device, so once they are few they make several attempts in one.
    """
    shape = source.positions.shape
    result = attempt(source, slot, *parameters).reshape(-1).copy()
    _core.realize(result)
    pending, slot = _core.true_positions(result < 0), slot + _SLOTS
    if pending.size:
        flat = [_core.broadcast_to(x, shape).reshape(-1) if x.ndim else x for x in parameters]
    while pending.size:
        is_few = pending.size * _TRIES <= max(result.size // _SPARE_SHARE, _SPARE_ATTEMPTS)
        tries = _TRIES if is_few else 1
        chosen = [pick(x, pending) if x.ndim else x for x in flat]
        rows = attempt(source.retried(pending, tries, _SLOTS), slot, *chosen)
        _core.realize(rows)
        values = rows[tries - 1]
        for earlier in reversed(range(tries - 1)):
            values = where(rows[earlier] < 0, values, rows[earlier])
        _core.realize(values)
        _core.scatter(result, pending, values, "unique")
        pending, slot = pick(pending, _core.true_positions(values < 0)), slot + tries * _SLOTS
    return result.reshape(shape)


def _series(x: Tensor, terms: Sequence[float]) -> Tensor:
    total = x * terms[-1]
    for term in reversed(terms[1:-1]):
        total = (total + term) * x
    return total + terms[0]


def _log1p_less_x(x: Tensor) -> Tensor:
    """`log1p(x) - x`. Near 0 it comes from the series of `2 atanh(s)`, so nothing cancels."""
    s = x / (2 + x)
    square = s * s
    near = s * (square * _series(square, [2 / k for k in range(3, 17, 2)]) - x)
    return where(square < 0.01, near, log1p(x) - x)


# ---- Gamma


def _try_gamma(source: Source, slot: int, d: Tensor) -> Tensor:
    """Marsaglia and Tsang's method for the shape `d + 1/3`, with a test that holds for huge `d`."""
    z = source.normal(slot)
    t = z / (3 * sqrt(d))
    log_chance = d * (3 * _log1p_less_x(t)) + z * z * (1 / 6 - t / 9)
    cube = where(t > -0.25, 1 + t * (3 + t * (3 + t)), (1 + t) * (1 + t) * (1 + t))
    # A NaN is not rejected, so a shape that is NaN or infinite comes through.
    is_rejected = (t <= -1) | (log(1 - source.uniform(slot + 1)) > log_chance)
    return where(is_rejected, -1, d * cube)


def gamma_parts(source: Source, shape: Tensor, slot: int = 0) -> tuple[Tensor, Tensor]:
    """`body` and `decay`, such that `body * exp(-decay / shape)` has the gamma distribution.

    That product underflows for small shapes, so quotients of gamma numbers are made from the parts.
    """
    is_small = shape < 1
    body = _until_accepted(_try_gamma, source, slot, where(is_small, shape + 1, shape) - 1 / 3)
    if holds(~is_small):
        return body, _core.full((), 0, shape.dtype, shape.device)
    return body, where(is_small, source.exponential(slot + 2), 0)


def gamma(source: Source, shape: Tensor, slot: int = 0) -> Tensor:
    """Gamma numbers of scale 1."""
    body, decay = gamma_parts(source, shape, slot)
    return body * exp(-decay / shape)


def gamma_pair(source: Source, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Two gamma numbers, times a common factor that keeps the larger from underflowing."""
    (first, first_decay), (second, second_decay) = gamma_parts(source, a), gamma_parts(source, b, 3)
    least = minimum(minimum(a, b), 1)
    lead = (second_decay * (least / b) - first_decay * (least / a)) / least
    return first * exp(minimum(lead, 0)), second * exp(minimum(-lead, 0))


# ---- Counts. A Poisson count is a binomial one without `trials`, whose chance `p` is 0.


@functools.cache
def _stirling_errors() -> list[float]:
    """`log(k!)` less Stirling's formula, in decimal arithmetic, which is the same everywhere."""
    import decimal

    with decimal.localcontext(decimal.Context(40, decimal.ROUND_HALF_EVEN, traps=[])):
        tau = decimal.Decimal(math.tau)
        return [0.0] + [
            float((math.factorial(k) / (tau * k).sqrt() / k**k).ln() + k)
            for k in range(1, _TABULATED)
        ]


def _log_poisson(count: Tensor, excess: Tensor) -> Tensor:
    """The logarithm of the Poisson chance of `count`, which is `excess` above the mean.

    This is Loader's saddle-point form, in which no large terms cancel.
    """
    k = count.astype(excess.dtype)
    inverse = 1 / k
    series = inverse * _series(inverse * inverse, [1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188])
    table = _core.asarray(_stirling_errors(), k.dtype, device=k.device)
    error = where(k < _TABULATED, pick(table, minimum(maximum(count, 0), _TABULATED - 1)), series)
    return where(k == 0, excess, k * _log1p_less_x(-excess / k) - 0.5 * log(math.tau * k) - error)


def proposal(u: Tensor, mean: Tensor, p: Tensor | float) -> tuple[Tensor, Tensor]:
    """For `u` in (-1/2, 1/2), a point's distance from the mean, and a bound on the chance there.

    This is the hat of Hörmann's transformed rejection (BTRS). It is raised a little, to bound the
    chance itself rather than its ratio to that of the mode.
    """
    b = 1.15 + 2.53 * sqrt(mean * (1 - p))
    a = 0.0248 * b + (0.01 * p - 0.0873)
    edge = 0.5 - abs(u)
    return (2 * a / edge + b) * u, (1.14 + 2.2 / b) / (a / (edge * edge) + b)


def _try_hat(source: Source, slot: int, mean: Tensor, *binomial: Tensor) -> Tensor:
    half_step = 2.0**-25 if mean.itemsize == 4 else 2.0**-54
    u = source.uniform(slot) - 0.5 + half_step
    distance, bound = proposal(u, mean, binomial[1] if binomial else 0.0)
    # The mean's whole part is added as an integer, so that counts past 2^53 can be odd.
    whole = floor(mean)
    fraction = mean - whole
    offset = minimum(maximum(floor(distance + fraction + 0.5), -(2.0**62)), 2.0**62)
    count, excess = whole.astype(int64) + offset.astype(int64), offset - fraction
    log_chance, is_possible = _log_poisson(count, excess), count >= 0
    if binomial:
        trials, _, log_total = binomial
        log_chance = log_chance + _log_poisson(trials - count, -excess) - log_total
        is_possible = is_possible & (count <= trials)
    is_accepted = is_possible & (log((1 - source.uniform(slot + 1)) * bound) < log_chance)
    return where(is_accepted, count, -1)


def _try_search(source: Source, slot: int, term: Tensor, rate: Tensor, *trials: Tensor) -> Tensor:
    """Take the chances of 0, 1, 2 and so on from a uniform number, until it is used up.

    `term` is the chance of 0. If rounding leaves some over when the terms have died out, the
    attempt is rejected.
    """
    rest = source.uniform(slot)
    count, k = _core.full(rest.shape, 0, "int32", rest.device), 0
    while True:
        for _ in range(_STEPS):
            rest = rest - term
            count = count + (rest >= 0)
            term = term * (rate * (trials[0] - k) if trials else rate) * (1 / (k + 1))
            k += 1
        term = where(term > 2.0**-70, term, 0)
        _core.realize(rest, count, term)
        if holds((rest < 0) | (term == 0)):
            return where(rest < 0, count, -1).astype(int64)


def _by_mean(is_small: Tensor, search: Callable[[], Tensor], hat: Callable[[], Tensor]) -> Tensor:
    if holds(is_small):
        return search()
    return hat() if holds(~is_small) else where(is_small, search(), hat())


def poisson(source: Source, mean: Tensor, slot: int = 0) -> Tensor:
    """Poisson counts."""
    is_small = mean < _SEARCHED

    def search() -> Tensor:
        rate = where(is_small, mean, 0)
        return _until_accepted(_try_search, source, slot, exp(-rate), rate)

    def hat() -> Tensor:
        return _until_accepted(_try_hat, source, slot + 1, maximum(mean, _SEARCHED))

    return _by_mean(is_small, search, hat)


def binomial(source: Source, trials: Tensor, p: Tensor) -> Tensor:
    """Binomial counts, for `p` up to 1/2."""
    size = trials.astype(p.dtype)
    is_small = size * p < _SEARCHED

    def search() -> Tensor:
        chance = where(is_small, p, 0)
        first = exp(size * log1p(-chance))
        return _until_accepted(_try_search, source, 0, first, chance / (1 - chance), size)

    def hat() -> Tensor:
        n, chance = where(is_small, 2 * _SEARCHED, trials), where(is_small, 0.5, p)
        log_total = _log_poisson(n, _core.full((), 0, p.dtype, p.device))
        return _until_accepted(
            _try_hat, source, 1, n.astype(p.dtype) * chance, n, chance, log_total
        )

    return _by_mean(is_small, search, hat)
