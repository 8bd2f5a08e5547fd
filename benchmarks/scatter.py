"""Scatters, searches, selections, segments and convolutions, beside CuPy or NumPy.

Keys are spread evenly over their bins, or skewed: the eighth power of an even spread, so that the
first bin of 30 gets two thirds of them, and the first of four million still 15%.
"""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import cltensor as ct

from ._harness import Bench, Row, format_seconds, sample, time_calls
from ._libraries import OURS, Library, load
from ._workloads import Array

MOST_TIME = 1.5  # as a multiple of the peer's
BINS = (30, 4096, 4_000_000)
SPREADS = {"even": 0, "skewed": 3}  # how often an even spread is squared
TAPS = (5, 101)
LONGEST_COMPILE = 60  # seconds


class Data(NamedTuple):
    """What the cases choose their operands from. Every library makes the same."""

    values: Array  # of either sign
    points: Array  # from 0 to 1
    keys: Array  # the bins of the points
    table: Array  # uneven and rising, from 0 to 1
    starts: Array  # of as many segments as there are bins
    bins: int


def uniform(xp: Any, size: int, salt: int) -> Array:
    """Numbers from 0 up to 1, hashed from their positions."""
    bits = xp.arange(salt, salt + size, dtype=xp.int64)
    for _ in range(3):
        bits = (bits * 1540483477) & 0xFFFFFFFF
        bits = bits ^ (bits >> 15)
    return bits.astype(xp.float64) * 2.0**-32


def make_data(xp: Any, size: int, bins: int, squarings: int, dtype: str) -> tuple[Array, ...]:
    """The arrays of `Data`."""
    points, even = uniform(xp, size, 1), xp.arange(bins, dtype=xp.float64) / bins
    cuts = even
    for _ in range(squarings):
        points, cuts = points * points, cuts * cuts
    values = (uniform(xp, size, 1 << 30) - 0.5) * math.e  # which fills every digit
    values, rounded, table = (x.astype(dtype) for x in (values, points, even * (1 + even) / 2))
    return values, rounded, (points * bins).astype(xp.int64), table, (cuts * size).astype(xp.int64)


def at(name: str, xp: Any, d: Data) -> Array:
    """A ufunc's `at`, on a new target."""
    out = xp.zeros(d.bins, dtype=d.values.dtype)
    getattr(xp, name).at(out, d.keys, d.values)
    return out


def assign(xp: Any, d: Data) -> Array:
    """Assignment through indices that repeat."""
    out = xp.zeros(d.bins, dtype=d.values.dtype)
    out[d.keys] = d.values
    return out


def last_values(xp: Any, d: Data) -> Array:
    """What `assign` should give, which on CuPy is any one of each bin's values."""
    last = xp.full(d.bins, -1, dtype=xp.int32)
    xp.maximum.at(last, d.keys, xp.arange(d.keys.size, dtype=xp.int32))
    return xp.where(last < 0, 0, d.values[last])


def highest_values(xp: Any, d: Data) -> Array:
    """What `maximum.at` should give. CuPy's own rounds float64 to float32, so this takes bits."""
    bits = xp.where(d.values > 0, d.values, 0).view(f"u{d.values.itemsize}")
    return at("maximum", xp, d._replace(values=bits)).view(d.values.dtype)


def partition(xp: Any, d: Data) -> Array:
    """The element that a partition puts a third of the way along."""
    kth = d.points.size // 3
    return xp.partition(d.points, kth)[kth : kth + 1]


def argpartition(xp: Any, d: Data) -> Array:
    """The same, through its index."""
    kth = d.points.size // 3
    return d.points[xp.argpartition(d.points, kth)[kth : kth + 1]]


def convolve(taps: int, xp: Any, d: Data) -> Array:
    """A filter with so many taps."""
    return xp.convolve(d.values, d.points[:taps], "same")


def rotate(xp: Any, d: Data) -> Array:
    """Points in space times a matrix."""
    return d.values[: d.values.size // 3 * 3].reshape(-1, 3) @ d.points[:9].reshape(3, 3)


Case = Callable[[Any, Data], Array]

WITH_BINS: dict[str, Case] = {
    "bincount": lambda xp, d: xp.bincount(d.keys),
    "weighted bincount": lambda xp, d: xp.bincount(d.keys, d.values),
    "histogram": lambda xp, d: xp.histogram(d.points, d.bins, (0, 1))[0],
    "add.at": partial(at, "add"),
    "maximum.at": partial(at, "maximum"),
    "assignment": assign,
    "searchsorted": lambda xp, d: xp.searchsorted(d.table, d.points),
    "interp": lambda xp, d: xp.interp(d.points, d.table, d.values[: d.bins]),
    "add.reduceat": lambda xp, d: xp.add.reduceat(d.values, d.starts),
}
WITH_SPREAD: dict[str, Case] = {
    "partition": partition,
    "argpartition": argpartition,
    "median": lambda xp, d: xp.median(d.points),
}
PLAIN: dict[str, Case] = {
    **{f"convolve with {taps} taps": partial(convolve, taps) for taps in TAPS},
    "(n, 3) @ (3, 3)": rotate,
}

REFERENCES: dict[str, Case] = {"assignment": last_values, "maximum.at": highest_values}
# Sums are checked against the peer's in float64, as its own in float32 lose most of their digits.
SUMS = ("add.at", "add.reduceat")


def cases(bins: int, spread: str) -> Iterator[tuple[str, str, Case]]:
    """The name, the details and the function of each case on such data."""
    yield from ((name, f", {bins:,} bins, {spread}", case) for name, case in WITH_BINS.items())
    if bins == BINS[0]:
        yield from ((name, f", {spread}", case) for name, case in WITH_SPREAD.items())
    if bins == BINS[0] and spread == "even":
        yield from ((name, "", case) for name, case in PLAIN.items())


def wait_for_kernels(call: Callable[[], Array]) -> Array:
    """Call until the host no longer stands in for a kernel that is compiling. Gives the result."""
    deadline = time.perf_counter() + LONGEST_COMPILE
    while time.perf_counter() < deadline:
        with ct.profile() as profile:
            result = call()
        on_host = sum(each.seconds for each in profile.launches if each.label.startswith("host"))
        if on_host < 0.1 * sum(each.seconds for each in profile.launches):
            return result
    raise TimeoutError("the host is still doing the work")


def measure(bench: Bench, row: Row, name: str, case: Case, inputs: dict[Library, Data]) -> None:
    """Check and time one case in each library. The first of `inputs` is the peer's."""
    peer, data = next(iter(inputs.items()))
    if name in SUMS:
        data = data._replace(values=data.values.astype("float64"))
    expected = peer.download(sample(REFERENCES.get(name, case)(peer.xp, data))[0])
    tolerance = 1e-5 if inputs[peer].values.dtype == "float32" else 1e-9
    for library in bench.options.libraries(peer.name):
        with row.attempt(library.name):
            call = partial(library.eager(case), inputs[library])
            start = time.perf_counter()
            library.wait(result := call())
            if library.name == OURS:
                row.notes.append(f"first call {format_seconds(time.perf_counter() - start)}")
                if bench.options.shrink == 1:
                    result = wait_for_kernels(call)
            row.check(library.name, library.download(sample(result)[0]), expected, tolerance)
            row.seconds[library.name] = time_calls(call, library.wait, bench.options.seconds)
    row.time_at_most(peer.name, MOST_TIME)


def run(bench: Bench) -> None:
    options = bench.options
    peer = (load("CuPy", options.gpu) if options.gpu else None) or load("NumPy", options.gpu)
    assert peer is not None
    size = (2**26 if options.gpu else 10**7) // options.shrink
    dtypes = [dtype for dtype in options.dtypes if dtype != "float16"]
    for dtype, bins, spread in product(dtypes, BINS, SPREADS):
        wanted = [each for each in cases(bins, spread) if options.wants(each[0] + each[1])]
        count = max(bins // options.shrink, BINS[0])
        inputs = {
            library: Data(*library.eager(make_data)(size, count, SPREADS[spread], dtype), count)
            for library in ((peer, *options.libraries()) if wanted else ())
        }
        for name, details, case in wanted:
            with bench.case(f"{name}{details}, {dtype}") as row:
                measure(bench, row, name, case, inputs)
        for library in inputs:
            library.release()
