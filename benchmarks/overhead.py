"""What a call costs when there is next to nothing to compute, and what a transfer costs."""

from functools import partial
from typing import Any

import numpy as np

import cltensor as ct

from ._harness import Bench, Row, sample, time_calls
from ._libraries import OURS, Function, Library
from ._workloads import Array, add

CHART = "small calls"


def ten_ops(xp: Any, x: Array, y: Array) -> Array:
    return (((x + y) * x - y) * 0.5 + x) * y - (x * 3 + 1) / y


def loop_body(library: Library, function: Function, x: Array, y: Array) -> Function:
    """What a user's loop would do. `Library.eager` adds too much to so short a call."""
    xp, realize = library.xp, ct.realize
    if library.name == OURS:
        return lambda: realize(function(xp, x, y))
    return lambda: function(xp, x, y)


def small_call(bench: Bench, row: Row, function: Function) -> None:
    arrays = np.random.default_rng(0).uniform(1, 2, (2, 1024)).astype(np.float32)
    for library in bench.options.libraries("NumPy", "CuPy", "PyTorch"):
        with row.attempt(library.name):
            xp, (x, y) = library.xp, map(library.upload, arrays)
            row.check(
                library.name, library.download(function(xp, x, y)), function(np, *arrays), 1e-6
            )
            call = loop_body(library, function, x, y)
            row.seconds[library.name] = time_calls(call, library.wait, 5 * bench.options.seconds)


def recording(bench: Bench, row: Row) -> None:
    """An add that is never realized, beside NumPy's whole add."""
    host = np.arange(8, dtype=np.float32)
    for library in bench.options.libraries("NumPy"):
        x = library.upload(host)
        call = partial(add, library.xp, x, x)
        row.check(library.name, library.download(call()), 2 * host, 0)
        launches = ct.stats()["launches"]
        row.seconds[library.name] = time_calls(call, library.wait, 5 * bench.options.seconds)
        if ct.stats()["launches"] != launches:
            raise RuntimeError("recording an op launched a kernel")
    row.time_at_most("NumPy", 1)


def transfer(bench: Bench, row: Row, upward: bool) -> None:
    """Each call makes a new array, and the host's side is in ordinary pageable memory."""
    host = np.arange(2**26 // bench.options.shrink, dtype=np.int32)

    def measure(library: Library) -> None:
        resident = library.upload(host)
        row.check(library.name, sample(library.download(resident))[0], sample(host)[0], 0)
        call = partial(library.upload, host) if upward else partial(library.download, resident)
        row.seconds[library.name] = time_calls(call, library.wait, 2 * bench.options.seconds)

    for library in bench.options.libraries(*["CuPy", "PyTorch"] * bench.options.gpu):
        with row.attempt(library.name):
            measure(library)
            library.release()
    if OURS in row.seconds:
        row.notes.append(f"{host.nbytes / row.seconds[OURS] / 1e9:.1f} GB/s")
    row.speed_at_least("PyTorch", 1)


def run(bench: Bench) -> None:
    for name, function, limit in [("add", add, 0.85), ("ten ops", ten_ops, 0.25)]:
        if bench.options.wants(name):
            with bench.case(f"{name} on 1,024 elements, realized", CHART) as row:
                small_call(bench, row, function)
                if bench.options.gpu:
                    row.time_at_most("PyTorch", limit)
    if bench.options.wants("recording"):
        with bench.case("recording an add on 8 elements", CHART) as row:
            recording(bench, row)
    for name in filter(bench.options.wants, ["upload", "download"]):
        with bench.case(f"{name} of {256 / bench.options.shrink:.3g} MiB") as row:
            transfer(bench, row, upward=name == "upload")
