"""Each float function's worst error in units in the last place (ULP), against higher precision."""

from collections.abc import Callable
from typing import Any

import numpy as np

import cltensor as ct

from ._harness import Bench

Array = np.ndarray[Any, np.dtype[Any]]

SAMPLES = 2**18

# What docs/accuracy.md promises for real and for complex operands; None if there are none.
LIMITS: dict[str, tuple[float, float | None]] = {
    "abs": (0, 2),
    "sqrt": (0.5, 3),
    "hypot": (1.5, None),
    "exp": (1.5, 6),
    "expm1": (2, 6),
    "log": (1.5, 6),
    "log1p": (1.5, 6),
    "log2": (0.6, 6),
    "log10": (0.6, 6),
    "pow": (3.5, None),
    "sin": (2, 6),
    "cos": (2, 6),
    "tan": (4, 8),
    "asin": (2.5, 6),
    "acos": (2.5, 6),
    "atan": (2, 6),
    "atan2": (2, None),
    "sinh": (2.5, 6),
    "cosh": (2, 6),
    "tanh": (3, 8),
    "asinh": (2.5, 6),
    "acosh": (2.5, 6),
    "atanh": (2.5, 6),
    "erf": (1.5, None),
}
WIDER = {"float32": "d", "float64": "g", "complex64": "D", "complex128": "G"}


def precise_erf(a: Array) -> Array:
    """By the series whose terms are all positive, as NumPy has no erf."""
    x = np.clip(a, -6.5, 6.5)
    total = np.ones_like(x)
    for n in range(160, 0, -1):
        total = 1 + total * 2 * x * x / (2 * n + 1)
    return np.asarray(total * x * np.exp(-x * x) / np.sqrt(np.arctan(x.dtype.type(1))))


def precise_log1p(z: Array) -> Array:
    """NumPy's complex log1p adds the 1 first, and so loses a small real part."""
    if z.dtype.kind != "c":
        return np.asarray(np.log1p(z))
    result = np.asarray(np.log(1 + z))
    result.real = np.where(abs(z) < 0.5, np.log1p(2 * z.real + abs(z) ** 2) / 2, result.real)
    return result


def operands(dtype: np.dtype[Any], count: int, rng: np.random.Generator) -> Array:
    """Equal shares of small, moderate and large numbers, halves, and numbers of every exponent."""
    if dtype.kind == "c":
        parts = operands(np.finfo(dtype).dtype, 2 * count, rng)
        return parts.view(dtype)
    info, share = np.finfo(dtype), -(-count // 6)
    values = [
        rng.uniform(-1, 1, share),
        1 + rng.uniform(-1, 1, share) ** 5,
        rng.normal(0, 4, share),
        rng.uniform(-1, 1, share) * np.log(info.max),
        rng.integers(-12, 13, share) / 2,
        rng.choice([-1, 1], share) * 2 ** rng.uniform(info.minexp, info.maxexp - 0.01, share),
    ]
    return rng.permutation(np.concatenate(values))[:count].astype(dtype)


@np.errstate(all="ignore")
def worst_error(name: str, dtype: str, count: int) -> float:
    """Over `count` seeded operands. A complex error is in ULP of the result's larger part."""
    rng, function, info = np.random.default_rng(0), getattr(ct, name), np.finfo(dtype)
    inputs = [operands(np.dtype(dtype), count, rng) for _ in range(function.nin)]
    special: dict[str, Callable[..., Array]] = {"erf": precise_erf, "log1p": precise_log1p}
    exact = (special.get(name) or getattr(np, name))(*(x.astype(WIDER[dtype]) for x in inputs))
    result = function(*map(ct.asarray, inputs)).numpy()
    difference = result - exact
    for part in (np.real, np.imag)[: 2 * (result.dtype.kind == "c")]:  # One alone may be flushed.
        part(difference)[(part(result) == 0) & (abs(part(exact)) < info.tiny)] = 0

    size = np.maximum(abs(exact.real), abs(exact.imag))
    errors = np.maximum(abs(difference.real), abs(difference.imag))
    errors /= np.spacing(size.astype(info.dtype))
    # Overflow and NaN are a matter for the tests, and a device may flush subnormals.
    in_range = (size >= info.tiny) & (size < info.max)
    return float(np.nan_to_num(errors[in_range], nan=np.inf).max())


def measurable_dtypes() -> list[str]:
    """Those of the default device for which this host has a more precise reference."""
    return [
        dtype
        for dtype, wider in WIDER.items()
        if np.dtype(dtype) in ct.default_device().dtypes
        and np.finfo(wider).eps < np.finfo(dtype).eps
    ]


def run(bench: Bench) -> None:
    dtypes = measurable_dtypes()
    table = [f"| Function | {' | '.join(dtypes)} |", "|---|" + "---:|" * len(dtypes)]
    for name in filter(bench.options.wants, LIMITS):
        cells = dict.fromkeys(dtypes, "")
        with bench.case(f"ULP of {name}") as row:
            for dtype in dtypes:
                if (limit := LIMITS[name][np.dtype(dtype).kind == "c"]) is not None:
                    error = worst_error(name, dtype, SAMPLES // bench.options.shrink)
                    row.at_most(dtype, error, limit)
                    cells[dtype] = f"{error:.1f}"
        table.append(f"| `{name}` | {' | '.join(cells.values())} |")
    print("", *table, sep="\n")
