"""Factorisations, solvers and complex products: beside CuPy on a GPU, and beside NumPy."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cltensor as ct

from ._harness import Bench, Row, format_seconds, time_calls
from ._libraries import OURS, Function, Library
from .matmul import SPIN_SECONDS
from .primitives import GROWTH_ALLOWANCE

Array = NDArray[Any]

REALS = ("float32", "float64")
CPU_TARGET = 1.15
RIGHT_HAND_SIDES = 16  # of one large system; each of a batch has one
CHECKED_MATRICES = 64
NUMPY_MOST_STEPS = 2**33  # beyond which it would take most of a run on a GPU


@dataclass(frozen=True)
class Workload:
    """A call on a matrix and a second operand, and two things that its results make equal.

    `sides` takes those operands, a random vector for each matrix, and the results.
    """

    call: Function
    sides: Callable[..., tuple[Array, Array]]
    is_definite: bool = False


WORKLOADS = {
    "cholesky": Workload(
        lambda xp, a, b: xp.linalg.cholesky(a),
        lambda a, b, z, lower: (lower @ (lower.mT @ z), a @ z),
        is_definite=True,
    ),
    # Scaling by x makes these two backward errors, which the condition number leaves alone.
    "solve": Workload(
        lambda xp, a, b: xp.linalg.solve(a, b),
        lambda a, b, z, x: (a @ x + abs(a) @ abs(x), b + abs(a) @ abs(x)),
    ),
    "inv": Workload(
        lambda xp, a, b: xp.linalg.inv(a),
        lambda a, b, z, x: (a @ (x @ z) + abs(a) @ abs(x @ z), z + abs(a) @ abs(x @ z)),
    ),
    "qr": Workload(
        lambda xp, a, b: tuple(xp.linalg.qr(a)),
        lambda a, b, z, q, r: (q.mT @ (a @ z), np.triu(r) @ z),
    ),
    "eigh": Workload(
        lambda xp, a, b: tuple(xp.linalg.eigh(a)),
        lambda a, b, z, w, v: (v @ (w[..., None] * (v.mT @ z)), a @ z),
        is_definite=True,
    ),
    "svd": Workload(
        lambda xp, a, b: tuple(xp.linalg.svd(a, full_matrices=False)),
        lambda a, b, z, u, s, vh: (u.mT @ (a @ z), s[..., None] * (vh @ z)),
    ),
    "matmul": Workload(lambda xp, a, b: a @ a, lambda a, b, z, c: (c @ z, a @ (a @ z))),
}


@dataclass(frozen=True)
class Case:
    """A workload on matrices of a shape, and the most time as a multiple of CuPy's."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    target: float | None
    grows: bool = False  # whether to time it at ten times the size as well

    @property
    def steps(self) -> int:
        """How the work grows."""
        return math.prod(self.shape) * min(self.shape[-2:])

    def resized(self, factor: float) -> "Case":
        """With that many times the matrices of a batch, the rows of a tall matrix, or the side."""
        first = math.ceil(self.shape[0] * factor)
        is_square = self.shape == self.shape[:1] * 2
        return replace(self, shape=(first, first) if is_square else (first, *self.shape[1:]))

    def __str__(self) -> str:
        *batch, m, n = self.shape
        return f"{self.name} {self.dtype} {''.join(f'{count:,} of ' for count in batch)}{m} x {n}"


def list_cases(gpu: bool) -> Iterator[Case]:
    direct, batched = ("cholesky", "solve", "inv", "qr"), ("solve", "inv", "cholesky", "eigh")
    large, medium, complexes = (4096, 4096), (1024, 1024), ("complex64", "complex128")
    table: list[tuple[Any, ...]] = [
        (list(WORKLOADS)[:-1], REALS, [medium], None),
        (batched, REALS, [(10**5, 3, 3), (1000, 32, 32)], None),
        (["matmul"], complexes, [medium], None),
    ]
    if gpu:
        table = [
            (direct, REALS, [medium], 2),
            (direct, REALS, [large], 1.5),
            (["eigh"], REALS, [medium, large], 3),
            (["svd"], REALS, [medium, large, (100_000, 256)], 1.5),
            (batched, REALS, [(10**6, 3, 3), (10**5, 8, 8), (10**4, 32, 32)], 1.5),
            (["matmul"], complexes, [large], 1.3),
            (["matmul"], ["float64"], [large], 1.05),
            (["matmul"], ["float64"], [medium], 1.4),
        ]
    for names, dtypes, shapes, target in table:
        for shape, dtype, name in itertools.product(shapes, dtypes, names):
            grows = gpu and dtype == "float32" and shape in (medium, (10**4, 32, 32))
            yield Case(name, dtype, shape, target, grows)


@lru_cache(maxsize=3)
def noise(shape: tuple[int, ...], dtype: str, is_definite: bool = False) -> Array:
    if is_definite:
        plain, n = noise(shape, dtype), shape[-1]
        return plain + plain.mT + np.eye(n, dtype=dtype) * (12 + 3 * math.sqrt(n))
    parts = 2 if "complex" in dtype else 1
    drawn = np.random.default_rng(0).standard_normal(parts * math.prod(shape), np.float32)
    return drawn.astype(np.finfo(dtype).dtype).view(dtype).reshape(shape)


def check(row: Row, library: Library, case: Case, operands: list[Array], results: Any) -> None:
    """Some of a batch, or the whole of one matrix, at a cost that grows as its elements do."""
    picked = slice(None, None, case.shape[0] // CHECKED_MATRICES + 1 if case.shape[2:] else 1)
    results = results if isinstance(results, tuple) else (results,)
    a, b = (x[picked] for x in operands)
    z = np.random.default_rng(1).standard_normal((*a.shape[:-2], a.shape[-1], 1)).astype(a.dtype)
    sides = WORKLOADS[case.name].sides(a, b, z, *(library.download(x[picked]) for x in results))
    got, expected = (np.stack([side.real, side.imag]) for side in sides)
    row.check(library.name, got, expected, 1000 * float(np.finfo(a.dtype).eps))


def measure(bench: Bench, row: Row, case: Case, peers: list[str]) -> None:
    workload, options = WORKLOADS[case.name], bench.options
    a = noise(case.shape, case.dtype, workload.is_definite)
    operands = [a, a[..., ::-1, : 1 if a.ndim > 2 else RIGHT_HAND_SIDES] + 1]
    for library in options.libraries(*peers):
        with row.attempt(library.name):
            call = partial(library.eager(workload.call), *map(library.upload, operands))
            compiles, start = ct.stats()["compiles"], time.perf_counter()
            library.wait(results := call())
            if library.name == OURS and (compiled := ct.stats()["compiles"] - compiles):
                cold = format_seconds(time.perf_counter() - start)
                row.notes.append(f"first call {cold}, with {compiled} compiles")
            check(row, library, case, operands, results)
            time.sleep(0 if options.gpu else SPIN_SECONDS)
            row.seconds[library.name] = time_calls(call, library.wait, options.seconds)


def run(bench: Bench) -> None:
    options = bench.options
    for listed in list_cases(options.gpu):
        case = listed.resized(1 / options.shrink)
        if not options.wants(f"linalg {listed}") or case.dtype not in ct.default_device().dtypes:
            continue
        with bench.case(str(case), "linalg") as row:
            measure(bench, row, case, ["CuPy"] + ["NumPy"] * (case.steps <= NUMPY_MOST_STEPS))
            row.time_at_most(*(("CuPy", case.target) if case.target else ("NumPy", CPU_TARGET)))
        larger = case.resized(10)
        if case.grows and not row.failure and options.wants(f"linalg {listed.resized(10)}"):
            with bench.case(str(larger)) as grown:
                measure(bench, grown, larger, [])
                ratio = grown.seconds[OURS] / row.seconds[OURS]
                limit = GROWTH_ALLOWANCE * larger.steps / case.steps
                grown.at_most("time / a tenth's", ratio, limit)
    noise.cache_clear()
    for library in options.libraries("CuPy"):
        library.release()
