"""Derive the numbers of kernels/math/coefficients.cl, and check that file against them.

    python tools/coefficients.py

This prints each derived table as C, and fails if the file's does not pass its check.

Reproduced to the last digit:
    The mathematical constants, and the Chebyshev fits `normal_*`. The latter decide the numbers
    that a seed gives, so they must never change.
Derived afresh, and not to the last digit:
    The minimax fits, which are all the other `*_terms`. Many roundings of such a fit are about as
    good, and which one comes out depends on the grid and the method. The check is that the file's
    polynomial and the derived one, which has as many terms, are both within 0.3 ULP of the result
    if evaluated exactly. For `wide_log` that bound is 7 bits less in float and 10 in double.
"""

import itertools
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from mpmath import MPContext  # type: ignore[import-untyped]

Real: TypeAlias = Any  # mpmath's
Function: TypeAlias = Callable[[Real], Real]

SOURCE = Path(__file__).parents[1] / "kernels/math/coefficients.cl"
FLOATS: dict[int, type[np.floating[Any]]] = {32: np.float32, 64: np.float64}
BOUND = 0.3  # ULP

mp = MPContext()
mp.prec = 256


def rounded(x: Real, bits: int) -> float:
    """The nearest float of that width."""
    with mp.workprec(np.finfo(FLOATS[bits]).nmant + 1):
        return float(+x)


# ---- Constants


def as_sum(x: Real, count: int, bits: int) -> list[float]:
    """Floats that add up to `x`, largest first."""
    parts: list[float] = []
    for _ in range(count):
        parts.append(rounded(x - mp.fsum(parts), bits))
    return parts


def constants(bits: int) -> dict[str, Sequence[float]]:
    words = 6 if bits == 32 else 21
    with mp.workprec(64 * words + 64):
        two_over_pi = [int(mp.ldexp(2 / mp.pi, 64 * i)) % 2**64 for i in range(words)]
    return {
        "quarter_pi_bits": [int(mp.nint(mp.ldexp(mp.pi / 4, 64)))],
        "two_over_pi": two_over_pi,
        "ln2": as_sum(mp.ln2, 2, bits),
        "log2e": as_sum(1 / mp.ln2, 2, bits),
        "log10e": as_sum(1 / mp.ln10, 2, bits),
        "half_pi": as_sum(mp.pi / 2, 3, bits),
        "two_thirds": as_sum(mp.mpf(2) / 3, 2, bits),
    }


# ---- Chebyshev fits


def quantile_ratio(w: Real) -> Real:
    """z / (1 - p), where a normal number is beyond +-z with chance p, and w = -log(p (2 - p))."""
    inside = mp.sqrt(-mp.expm1(-w))
    return mp.sqrt(2) * mp.erfinv(inside) / inside


def chebyshev_fits(bits: int) -> dict[str, Sequence[float]]:
    middle, end = (3.5, 4.6) if bits == 32 else (4.5, 6.6)
    counts = (9, 9, 8) if bits == 32 else (21, 24, 26)
    fits: dict[str, tuple[Function, Real, Real]] = {
        "normal_log_terms": (lambda f: mp.log1p(f) / f, mp.sqrt(0.5) - 1, mp.sqrt(2) - 1),
        "normal_centre_terms": (lambda x: quantile_ratio(x + 3.125), -3.125, 3.125),
        "normal_tail_terms": (
            lambda x: quantile_ratio((x + middle) ** 2),
            2.5 - middle,
            end - middle,
        ),
    }
    return {
        name: [rounded(term, bits) for term in mp.chebyfit(function, ends, count, asc=True)]
        for (name, (function, *ends)), count in zip(fits.items(), counts, strict=True)
    }


# ---- Minimax fits


class Sample(NamedTuple):
    """At `x` the polynomial should be `target`, and each unit of error costs `weight` ULP."""

    x: Real
    target: Real
    weight: Real


class Problem(NamedTuple):
    """For t from `low` to `high`, result(t) = start(t) + t ** power * P(t ** degree)."""

    result: Function
    start: Function
    power: int
    degree: int
    low: Real
    high: Real

    def sample(self, t: Real) -> tuple[Real, Real, Real, Real]:
        """P's argument and value, and the result with its slope in P."""
        result, slope = self.result(t), t**self.power
        return t**self.degree, (result - self.start(t)) / slope, result, slope


class Tail(NamedTuple):
    """For t from `low` to `high`, erf(t) = 1 - exp(P(t - 1))."""

    low: Real
    high: Real

    def sample(self, t: Real) -> tuple[Real, Real, Real, Real]:
        rest = mp.erfc(t)
        return t - 1, mp.log(rest), 1 - rest, rest


def minimax_problems(bits: int) -> dict[str, tuple[Problem | Tail, int, float]]:
    """Each with its number of terms, and its bound in ULP."""
    is_float, s = bits == 32, 3 - 2 * mp.sqrt(2)

    def log(t: Real) -> Real:
        return 2 * mp.atanh(t)

    problems: dict[str, tuple[Problem | Tail, int, int]] = {
        "exp": (Problem(mp.exp, lambda t: 1 + t, 2, 1, -mp.ln2 / 2, mp.ln2 / 2), 6, 11),
        "log": (Problem(log, lambda t: 2 * t, 3, 2, 0, s), 3, 7),
        "wide_log": (Problem(log, lambda t: 2 * t + 2 * t**3 / 3, 5, 2, 0, s), 3, 7),
        "sin": (Problem(mp.sin, lambda t: t, 3, 2, 0, mp.pi / 4), 3, 6),
        "cos": (Problem(mp.cos, lambda t: 1, 2, 2, 0, mp.pi / 4), 4, 7),
        "atan": (Problem(mp.atan, lambda t: t, 3, 2, 0, 1), 8, 20),
        "erf": (Problem(mp.erf, lambda t: t, 1, 2, 0, 1), 7, 12),
        "erfc": (Tail(1, 4 if is_float else 6), 7, 18),
    }
    extra_bits = {"wide_log": 7 if is_float else 10}
    return {
        f"{name}_terms": (problem, few if is_float else many, BOUND / 2 ** extra_bits.get(name, 0))
        for name, (problem, few, many) in problems.items()
    }


def samples_of(problem: Problem | Tail, count: int, bits: int, smooth: bool) -> list[Sample]:
    """At Chebyshev's nodes. If `smooth`, a ULP is taken as the least that it is for its size."""
    samples = []
    for i in range(count):
        share = (1 - mp.cospi((i + 0.5) / mp.mpf(count))) / 2
        x, target, result, slope = problem.sample(
            problem.low + (problem.high - problem.low) * share
        )
        size = result / 2 if smooth else mp.ldexp(0.5, mp.frexp(result)[1])
        samples.append(Sample(x, target, slope / size / float(np.finfo(FLOATS[bits]).eps)))
    return samples


def errors(terms: Sequence[Real], samples: Sequence[Sample]) -> list[Real]:
    return [(mp.polyval(terms, x, asc=True) - target) * weight for x, target, weight in samples]


def remez(samples: Sequence[Sample], count: int) -> list[Real]:
    """The `count` terms whose largest error at `samples` is least, by Remez's exchange."""
    chosen = [(2 * i + 1) * len(samples) // (2 * count + 2) for i in range(count + 1)]
    for _ in range(50):
        points = [samples[i] for i in chosen]
        rows = [
            [*(weight * x**power for power in range(count)), (-1) ** k]
            for k, (x, _, weight) in enumerate(points)
        ]
        *terms, level = mp.lu_solve(rows, [weight * target for _, target, weight in points])
        found = errors(terms, samples)
        sizes = [abs(error) for error in found]
        if max(sizes) <= 1.001 * abs(level):
            return list(terms)
        # The new points are the peaks of the error, which must alternate in sign.
        high = [i for i, size in enumerate(sizes) if size >= 0.999 * abs(level)]
        runs = itertools.groupby(high, key=[error > 0 for error in found].__getitem__)
        chosen = [max(run, key=sizes.__getitem__) for _, run in runs]
        while len(chosen) > count + 1:
            chosen.pop(0 if sizes[chosen[0]] < sizes[chosen[-1]] else -1)
    raise ArithmeticError("the exchange does not converge")


def minimax_fit(samples: Sequence[Sample], count: int, bits: int) -> list[float]:
    """Each term is rounded in turn, and the later ones make up for that by least squares."""
    terms = remez(samples, count)
    moments = [mp.fsum(weight**2 * x**n for x, _, weight in samples) for n in range(2 * count)]
    for power in range(count - 1):
        lost, later = terms[power] - rounded(terms[power], bits), range(power + 1, count)
        gram = [[moments[i + j] for j in later] for i in later]
        shares = mp.lu_solve(gram, [moments[i + power] for i in later])
        for i, share in zip(later, shares, strict=True):
            terms[i] += lost * share
    return [rounded(term, bits) for term in terms]


# ---- The file


def read_tables(text: str, bits: int) -> dict[str, Sequence[float]]:
    """The tables that the file's `text` has for floats of that width."""
    common, single, double = re.split(r"(?m)^#(?:if BITS == 32|else)$", text)
    tables = re.findall(r"FN\((\w+)\)\[] = \{([^}]*)}", common + (single if bits == 32 else double))
    return {
        name: [
            int(number, 16) if "0x" in number else rounded(mp.mpf(number.strip("f \n")), bits)
            for number in numbers.split(",")
        ]
        for name, numbers in tables
    }


def declaration(name: str, numbers: Sequence[float], bits: int) -> str:
    if isinstance(numbers[0], int):
        kind, texts = "ulong", [f"{number:#018x}" for number in numbers]
    else:
        kind, texts = "S", [str(FLOATS[bits](number)) + "f" * (bits == 32) for number in numbers]
    return f"static constant {kind} FN({name})[] = {{{', '.join(texts)}}};"


class Verdict(NamedTuple):
    name: str
    derived: Sequence[float]
    passes: bool
    remark: str


def check(text: str, bits: int) -> Iterator[Verdict]:
    """Derive each table for floats of that width, and judge the one in the file's `text`."""
    tables = read_tables(text, bits)
    for name, derived in (constants(bits) | chebyshev_fits(bits)).items():
        is_same = tables.pop(name) == derived
        yield Verdict(name, derived, is_same, "the file has " + ("these" if is_same else "others"))
    for name, (problem, count, bound) in minimax_problems(bits).items():
        derived = minimax_fit(samples_of(problem, 16 * count, bits, smooth=True), count, bits)
        samples, given = samples_of(problem, 600, bits, smooth=False), tables.pop(name)
        own, other = (float(max(map(abs, errors(terms, samples)))) for terms in (derived, given))
        remark = f"{own:.2g} ULP; the file's {other:.2g}; the bound {bound:.2g}"
        yield Verdict(name, derived, len(given) == count and max(own, other) <= bound, remark)
    for name, given in tables.items():
        yield Verdict(name, given, False, "nothing derives this")


def main() -> None:
    failed = []
    for bits in FLOATS:
        for name, derived, passes, remark in check(SOURCE.read_text("utf-8"), bits):
            print(f"/* float{bits}: {remark} */\n{declaration(name, derived, bits)}")
            failed += [f"{name} in float{bits}"] * (not passes)
    if failed:
        sys.exit(f"{SOURCE.name} fails the check of {', '.join(failed)}")


if __name__ == "__main__":
    main()
