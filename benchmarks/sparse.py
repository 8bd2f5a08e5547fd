"""Sparse products and conjugate gradients, beside `cupyx.scipy` on a GPU and SciPy on a CPU.

The Laplacian is that of a square grid, with five points. The uneven matrix has as many rows, whose
lengths follow a power law from one entry to a sixteenth of all the columns, at random places.
"""

import math
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from ._harness import Bench, Row, format_seconds, sample, time_calls
from ._libraries import OURS, Library, load
from ._workloads import Array

PRODUCT_TIME, CG_TIME = 1.2, 0.7  # at most, as multiples of CuPy's
CPU_TIME = 1.5  # and of SciPy's
GPU_STEPS, CPU_STEPS = 200, 20  # of `cg`
PACKAGES = {OURS: "cltensor.scipy", "CuPy": "cupyx.scipy", "NumPy": "scipy"}

Compressed = tuple[Array, Array, Array]  # data, indices and indptr


def pointers(lengths: Array) -> Array:
    """`indptr` for rows of these lengths."""
    return np.concatenate([[0], lengths.cumsum()]).astype(np.int32)


def laplacian(side: int) -> Compressed:
    """Minus the Laplacian, with zeros beyond the edges, which is positive definite."""
    rows = np.arange(side * side, dtype=np.int32)
    y, x = np.divmod(rows, side)
    inside = np.stack([y > 0, x > 0, x >= 0, x < side - 1, y < side - 1], axis=1)
    columns = rows[:, None] + np.array([-side, -1, 0, 1, side], np.int32)
    data = np.broadcast_to([-1.0, -1, 4, -1, -1], inside.shape)
    return data[inside], columns[inside], pointers(inside.sum(axis=1))


def uneven(side: int) -> Compressed:
    """Each row has one entry in each of as many equal ranges of the columns as it is long."""
    n, rng = side * side, np.random.default_rng(0)
    lengths = np.minimum(rng.pareto(1.2, n) + 1, n // 16 + 1).astype(np.int32)
    indptr = pointers(lengths)
    ranges = np.repeat(n // lengths, lengths)
    ranks = np.arange(indptr[-1], dtype=np.int32) - np.repeat(indptr[:-1], lengths)
    columns = ranks * ranges + (rng.random(ranges.size) * ranges).astype(np.int32)
    return rng.random(ranges.size) - 0.5, columns, indptr


def product(linalg: Any, matrix: Any, x: Array) -> Array:
    """CSR by vector."""
    return matrix @ x


def solve(steps: int, linalg: Any, matrix: Any, x: Array) -> Array:
    """A fixed number of steps, as the tolerance is out of reach."""
    return linalg.cg(matrix, x, rtol=1e-30, maxiter=min(steps, math.isqrt(x.size)))[0]


Case = Callable[[Any, Any, Array], Array]


def cases(steps: int) -> dict[str, tuple[Callable[[int], Compressed], Case, float]]:
    """For each name its matrix, its work, and the most time as a multiple of CuPy's."""
    return {
        "CSR by vector, Laplacian": (laplacian, product, PRODUCT_TIME),
        f"{steps} steps of cg, Laplacian": (laplacian, partial(solve, steps), CG_TIME),
        "CSR by vector, uneven rows": (uneven, product, PRODUCT_TIME),
    }


def prepare(library: Library, case: Case, parts: Compressed, x: Array) -> Callable[[], Array]:
    """The case as a call, on the library's own matrix and vector."""
    package = PACKAGES[library.name]
    sparse, linalg = import_module(f"{package}.sparse"), import_module(f"{package}.sparse.linalg")
    matrix = sparse.csr_matrix(tuple(map(library.upload, parts)), shape=(x.size, x.size))
    call = library.eager(lambda _, vector: case(linalg, matrix, vector))
    return partial(call, library.upload(x))


def measure(bench: Bench, row: Row, peer: Library, case: Case, parts: Compressed) -> None:
    """Check and time one case in each library."""
    x = np.random.default_rng(1).random(parts[2].size - 1).astype(parts[0].dtype) - 0.5
    expected = peer.download(sample(prepare(peer, case, parts, x)())[0])
    tolerance = 1e-9 if x.dtype == "float64" else 1e-5 if case is product else 1e-3
    for library in bench.options.libraries(peer.name):
        name = "SciPy" if library.name == "NumPy" else library.name
        with row.attempt(name):
            call = prepare(library, case, parts, x)
            start = time.perf_counter()
            library.wait(call())
            if name == OURS:
                row.notes.append(f"first call {format_seconds(time.perf_counter() - start)}")
            row.check(name, library.download(sample(library.warm(call))[0]), expected, tolerance)
            row.seconds[name] = time_calls(call, library.wait, bench.options.seconds)
        library.release()


def run(bench: Bench) -> None:
    options = bench.options
    peer = (load("CuPy", options.gpu) if options.gpu else None) or load("NumPy", options.gpu)
    assert peer is not None
    side = max(math.isqrt((2048 if options.gpu else 1024) ** 2 // options.shrink), 4)
    dtypes = [dtype for dtype in options.dtypes if dtype != "float16"]
    for name, (build, case, limit) in cases(GPU_STEPS if options.gpu else CPU_STEPS).items():
        if not options.wants(name):
            continue
        data, indices, indptr = build(side)
        for dtype in dtypes:
            with bench.case(f"{name}, {dtype}") as row:
                measure(bench, row, peer, case, (data.astype(dtype), indices, indptr))
                row.time_at_most("CuPy", limit)
                if not options.gpu:
                    row.time_at_most("SciPy", CPU_TIME)
