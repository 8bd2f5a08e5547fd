"""Scan, gather, masks, random numbers and sort: beside a peer, and at ten times the size."""

import math
from functools import partial
from typing import Any

import cltensor as ct

from ._harness import Bench, Row, sample, time_calls
from ._libraries import OURS, Function, Library, load
from ._workloads import Array

# How far time may exceed the growth of n, or of n log n, since caches hold less of a larger array.
GROWTH_ALLOWANCE = 1.3


def fresh(array: Array) -> Array:
    """As new indices or a new mask would be: a tensor remembers what a check or a count found.

    Its copy remembers nothing, and moves no data. The peers remember nothing anyway.
    """
    return array.copy() if isinstance(array, ct.Tensor) else array


# Each primitive, and the most time that it may take as a multiple of CuPy's.
PRIMITIVES: dict[str, tuple[Function, float]] = {
    "cumsum": (lambda xp, x, indices, mask: xp.cumsum(x), 1.5),
    "take": (lambda xp, x, indices, mask: xp.take(x, fresh(indices)), 1.5),
    "mask": (lambda xp, x, indices, mask: x[fresh(mask)], 1.5),
    "standard_normal": (lambda xp, rng, size: rng.standard_normal(size, dtype=xp.float32), 1.5),
    "sort": (lambda xp, x, indices, mask: xp.sort(x), 3),
}


def scrambled(xp: Any, size: int) -> tuple[Array, Array, Array]:
    """Values, indices and a half-true mask, hashed from positions so that all libraries agree."""
    bits = xp.arange(size, dtype=xp.int64)
    for _ in range(2):
        bits = (bits * 1540483477) & 0xFFFFFFFF
        bits = bits ^ (bits >> 15)
    return bits.astype(xp.float32) * 2.0**-32, bits % size, (bits & 1) == 1


def measure(bench: Bench, row: Row, name: str, inputs: dict[Library, Any], peer: Library) -> None:
    function = PRIMITIVES[name][0]
    x, indices, mask = inputs[peer]
    if name != "standard_normal":
        (expected,) = sample(function(peer.xp, x.astype(peer.xp.float64), indices, mask))
    for library in bench.options.libraries(peer.name):
        with row.attempt(library.name):
            if name == "standard_normal":
                call = partial(library.eager(function), library.xp.random.default_rng(0), len(x))
                drawn = library.download(sample(library.warm(call))[0])
                row.check(library.name, [drawn.mean(), drawn.std()], [0, 1], 0.1)
            else:
                call = partial(library.eager(function), *inputs[library])
                result = library.download(sample(library.warm(call))[0])
                row.check(library.name, result, peer.download(expected), 1e-4 * (name == "cumsum"))
            row.seconds[library.name] = time_calls(call, library.wait, bench.options.seconds)
        library.release()


def run(bench: Bench) -> None:
    gpu = bench.options.gpu
    peer = (load("CuPy", gpu) if gpu else None) or load("NumPy", gpu)
    assert peer is not None
    base = (2**26 if gpu else 2**21) // bench.options.shrink
    names = list(filter(bench.options.wants, PRIMITIVES))
    smaller: dict[str, Row] = {}
    for size in (base, 10 * base) if names else ():
        inputs = {each: each.eager(scrambled)(size) for each in (peer, *bench.options.libraries())}
        for name in names:
            with bench.case(f"{name} of {size:,}", "primitives" if size == base else "") as row:
                measure(bench, row, name, inputs, peer)
                if size == base:
                    smaller[name] = row
                    row.time_at_most("CuPy", PRIMITIVES[name][1])
                elif not row.failure and OURS in smaller[name].seconds:
                    growth = 10 * (math.log(size, base) if name == "sort" else 1)
                    ratio = row.seconds[OURS] / smaller[name].seconds[OURS]
                    row.at_most("time / a tenth's", ratio, GROWTH_ALLOWANCE * growth)
        del inputs
    for library in (peer, *bench.options.libraries()):
        library.release()
