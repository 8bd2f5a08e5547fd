"""Draws from the named distributions, beside CuPy on a GPU and NumPy on a CPU."""

import math
import time
from typing import Any

import numpy as np

from ._harness import Bench, Row, format_seconds, sample, time_calls
from ._libraries import OURS, Library, load

COVARIANCE = [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]

# A method of Generator, its parameters, and the mean and variance of an element of its result.
CASES: list[tuple[str, tuple[Any, ...], float, float]] = [
    ("exponential", (2.0,), 2, 4),
    ("lognormal", (0.0, 0.5), math.exp(1 / 8), math.exp(1 / 2) - math.exp(1 / 4)),
    ("laplace", (1.0, 2.0), 1, 8),
    ("geometric", (0.25,), 4, 12),
    ("gamma", (2.0,), 2, 2),
    ("gamma", (0.5,), 0.5, 0.5),
    ("chisquare", (5.0,), 5, 10),
    ("beta", (2.0, 3.0), 0.4, 0.04),
    ("standard_t", (10.0,), 0, 1.25),
    ("poisson", (3.0,), 3, 3),
    ("poisson", (100.0,), 100, 100),
    ("binomial", (10, 0.3), 3, 2.1),
    ("binomial", (1000, 0.3), 300, 210),
    ("dirichlet", ([2.0] * 3,), 1 / 3, 2 / 63),
    ("multinomial", (30, [1 / 3] * 3), 10, 20 / 3),
    ("multivariate_normal", ([0, 0, 0], COVARIANCE), 0, 1),
]


def prepare(library: Library, name: str, parameters: tuple[Any, ...], count: int) -> Any:
    """A call that draws about `count` numbers. CuPy has some methods only as functions."""
    random = library.xp.random
    method = getattr(random.default_rng(0), name, None) or getattr(random, name)
    size = count // 3 if isinstance(parameters[-1], list) else count
    if library.name == "CuPy":
        parameters = tuple(library.upload(x) if isinstance(x, list) else x for x in parameters)
    return library.eager(lambda xp: method(*parameters, size=size))


def measure(bench: Bench, row: Row, library: Library, call: Any, moments: list[float]) -> None:
    """Check the mean and the variance of a sample, and time the call."""
    start = time.perf_counter()
    library.wait(call())
    if library.name == OURS:
        row.notes.append(f"first call {format_seconds(time.perf_counter() - start)}")
    drawn = library.download(sample(library.warm(call))[0])
    scores = (drawn - moments[0]) / np.sqrt(moments[1])
    row.check(library.name, [scores.mean(), scores.std()], [0, 1], 8 / math.sqrt(scores.size))
    row.seconds[library.name] = time_calls(call, library.wait, bench.options.seconds)


def run(bench: Bench) -> None:
    options = bench.options
    peer = (load("CuPy", options.gpu) if options.gpu else None) or load("NumPy", options.gpu)
    assert peer is not None
    count = max((2**24 if options.gpu else 2**22) // options.shrink, 300)
    for name, parameters, *moments in CASES:
        label = f"{name}({', '.join(str(x) for x in parameters if not isinstance(x, list))})"
        if options.wants(label):
            with bench.case(f"{label} of {count:,}", "distributions") as row:
                for library in options.libraries(peer.name):
                    with row.attempt(library.name):
                        call = prepare(library, name, parameters, count)
                        measure(bench, row, library, call, moments)
                    library.release()
