"""Derive the polynomials of cltensor.scipy.special.

    python tools/special_coefficients.py > python/cltensor/scipy/special/_coefficients.py

Each is a function's Chebyshev series, cut where the rest is under a quarter of an epsilon of the
function's least size, and then written in powers of its argument.
"""

import textwrap
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from mpmath import MPContext  # type: ignore[import-untyped]

Real: TypeAlias = Any  # mpmath's

NODES = 40

mp = MPContext()
mp.prec = 160

DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)


class Fit(NamedTuple):
    """`function` from `low` to `high`. Errors count against `size`, or else its least value."""

    meaning: str
    function: Callable[[Real], Real]
    low: Real
    high: Real
    size: float | None = None


def scaled_erfc(t: Real) -> Real:
    x = 3 * (1 + t) / (1 - t)
    return (1 + 2 * x) * mp.erfc(x) * mp.exp(x * x)


def reciprocal_gamma(t: Real) -> Real:
    return (mp.rgamma(t + 1.5) - 1) / (0.25 - t * t)


def stirling(t: Real) -> Real:
    x = 1 / mp.sqrt(t)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def digamma_rest(t: Real) -> Real:
    x, root = 1 / t, DIGAMMA_ROOT + 4
    return (mp.digamma(x) - mp.digamma(root) - mp.log(x / root)) * x / (x - root)


def trigamma_rest(t: Real) -> Real:
    x = 1 / mp.sqrt(t)
    return (mp.psi(1, x) - 1 / x - t / 2) * x**3


def bessel_fits(n: int) -> dict[str, Fit]:
    def near(bessel: Callable[[int, Real], Real]) -> Callable[[Real], Real]:
        return lambda t: (bessel(n, mp.sqrt(t)) * (2 / mp.sqrt(t)) ** n - 1) / t

    def scaled(t: Real) -> Real:
        return mp.besseli(n, 1 / t) * mp.exp(-1 / t) / mp.sqrt(t)

    def wave(t: Real) -> Real:
        x = 1 / mp.sqrt(t)
        return mp.hankel1(n, x) * mp.expj((2 * n + 1) * mp.pi / 4 - x) * mp.sqrt(x / 2)

    lead, far = "x / 2 " * n, mp.mpf(1) / 64
    return {
        f"I{n}_NEAR": Fit(f"i{n}(x) = {lead}(1 + x^2 P(x^2)), to 12", near(mp.besseli), 0, 144),
        f"I{n}_FAR": Fit(
            f"i{n}(x) = exp(x) P(1 / x) / sqrt(x), from 12", scaled, 0, 1 / mp.mpf(12)
        ),
        f"J{n}_NEAR": Fit(f"j{n}(x) = {lead}(1 + x^2 P(x^2)), to 3", near(mp.besselj), 0, 9),
        f"J{n}_MIDDLE": Fit(
            f"j{n}(x) = P(x - 5.5), from 3 to 8", lambda t: mp.besselj(n, t + 5.5), -2.5, 2.5, 0.3
        ),
        f"J{n}_COSINE": Fit(
            f"j{n}(x) = sqrt(2 / x) (P(x^-2) cos(w) - Q(x^-2) sin(w) / x), from 8, "
            f"where w = x - {2 * n + 1} pi / 4",
            lambda t: wave(t).real,
            0,
            far,
        ),
        f"J{n}_SINE": Fit("That Q", lambda t: wave(t).imag / mp.sqrt(t), 0, far, 4),
    }


FITS = {
    "ERFC": Fit("erfc(x) = exp(-x^2) P((x - 3) / (x + 3)) / (1 + 2 x)", scaled_erfc, -0.8, 0.82),
    "GAMMA": Fit(
        "1 / gamma(1 + f) = 1 + f (1 - f) P(f - 1/2), for f from 0 to 1",
        reciprocal_gamma,
        -0.5,
        0.5,
    ),
    "STIRLING": Fit(
        "gammaln(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(x^-2) / x, from 8",
        stirling,
        0,
        1 / 64,
        4,
    ),
    "DIGAMMA": Fit(
        "digamma(x) - digamma(r) = log(x / r) + (x - r) P(1 / x) / x, from 4, where r = root + 4",
        digamma_rest,
        0,
        0.25,
        1,
    ),
    "TRIGAMMA": Fit(
        "trigamma(x) = 1 / x + 1 / (2 x^2) + P(x^-2) / x^3, from 6",
        trigamma_rest,
        0,
        1 / mp.mpf(36),
        1,
    ),
    **bessel_fits(0),
    **bessel_fits(1),
}


def polynomials(fit: Fit) -> Iterator[list[str]]:
    """The terms for float32 and then for float64, lowest power first."""
    middle, radius = (mp.mpf(fit.high) + fit.low) / 2, (mp.mpf(fit.high) - fit.low) / 2
    angles = [(i + 0.5) * mp.pi / NODES for i in range(NODES)]
    values = [fit.function(middle + radius * mp.cos(angle)) for angle in angles]
    series = [
        mp.fdot(values, [mp.cos(k * angle) for angle in angles]) * (2 if k else 1) / NODES
        for k in range(NODES)
    ]
    argument = np.polynomial.Polynomial(np.array([-middle / radius, 1 / radius], object))
    for kind in (np.float32, np.float64):
        bound = (fit.size or min(map(abs, values))) * float(np.finfo(kind).eps) / 4
        count = next(k for k in range(2, NODES) if mp.fsum(series[k:], absolute=True) < bound)
        terms = np.polynomial.chebyshev.chebval(argument, np.array(series[:count], object))
        yield [str(kind(float(term))) for term in terms.coef]


def source() -> str:
    lines = [
        '"""Written by tools/special_coefficients.py.',
        "",
        "Each table has the terms for float32 and then those for float64, lowest power first.",
        '"""',
        "",
        "# fmt: off",
        "# The positive root of digamma, as the nearest float and the rest.",
    ]
    highs = [float(kind(float(DIGAMMA_ROOT))) for kind in (np.float32, np.float64)]
    lines += ["DIGAMMA_ROOT = (", *(f"    ({x}, {float(DIGAMMA_ROOT - x)})," for x in highs), ")"]
    for name, fit in FITS.items():
        lines += ["", *(f"# {line}" for line in textwrap.wrap(fit.meaning, 98)), f"{name} = ("]
        for terms in polynomials(fit):
            rows = [", ".join(terms[i : i + 3]) for i in range(0, len(terms), 3)]
            lines.append("    (" + ",\n     ".join(rows) + "),")
        lines.append(")")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(source(), end="")
