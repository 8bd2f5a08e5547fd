"""Compiles, launches and peak memory: what is counted instead of timed."""

import itertools
import multiprocessing
import operator
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import Any

import numpy as np

import cltensor as ct
from cltensor._tools.families import without_host

from ._harness import Bench, Row
from ._libraries import OURS
from ._workloads import EXPRESSIONS, Array, Workload, matrix_shape

STEPS = 200


def small_expressions(xp: Any, x: Array) -> list[float]:
    unary = [xp.exp, xp.sin, xp.sqrt, xp.tanh, xp.log1p]
    binary = [operator.add, operator.sub, operator.mul, xp.maximum]
    x = x[:1000]
    return [float(join(f(x), g(x)).sum()) for f, join, g in itertools.product(unary, binary, unary)]


def changing_scalars(xp: Any, x: Array) -> list[float]:
    return [float((x * (step / 7) + step).mean()) for step in range(STEPS)]


def changing_lengths(xp: Any, x: Array) -> list[float]:
    return [float((x[step:] * x[: len(x) - step]).mean()) for step in range(STEPS)]


def running_value(xp: Any, x: Array) -> list[float]:
    values = []
    for _ in range(STEPS):
        x = 0.99 * x + 0.02
        values.append(float(x.mean()))
    return values


PROGRAMS: dict[str, Callable[[Any, Array], list[float]]] = {
    "100 small expressions": small_expressions,
    "200 steps with changing scalars": changing_scalars,
    "200 steps with changing lengths": changing_lengths,
    "200 steps that read a running value": running_value,
}


def data(size: int) -> Array:
    return np.random.default_rng(0).random(size, np.float32)


def count_compiles(name: str, size: int, folder: str) -> tuple[int, list[float]]:
    """A program's compiles and results, in a process that has not yet used the device."""
    os.environ["CLTENSOR_CACHE_DIR"] = os.path.join(folder, name)
    values = PROGRAMS[name](ct, ct.asarray(data(size)))
    return ct.stats()["compiles"], values


def compiles(bench: Bench) -> None:
    """Run each program in a new process with an empty cache, and then in a second process."""
    size = max(2**21 // bench.options.shrink, 1000)
    names = list(filter(bench.options.wants, PROGRAMS))
    spawn = multiprocessing.get_context("spawn")
    expected = cache(lambda name: PROGRAMS[name](np, data(size)))
    with tempfile.TemporaryDirectory() as folder:
        for when, limit in [("empty cache", 5), ("second process", 0)]:
            with ProcessPoolExecutor(len(PROGRAMS), spawn, max_tasks_per_child=1) as pool:
                futures = {name: pool.submit(count_compiles, name, size, folder) for name in names}
                for name, future in futures.items():
                    with bench.case(f"{name}, {when}") as row:
                        want = expected(name)
                        count, values = future.result()
                        row.check(OURS, values, want, 1e-4)
                        row.at_most("compiles", count, limit)


def memory(bench: Bench, row: Row, workload: Workload) -> None:
    """Only counts: the fusion suite checks these workloads' results."""
    specs = workload.inputs(matrix_shape("main", bench.options.gpu, bench.options.shrink))
    with without_host(ct.default_device()):  # Its counters start from zero.
        inputs = [ct.asarray(np.zeros(spec.shape, np.float32)) for spec in specs]
        output = workload.function(ct, *inputs)
        ct.realize(output)
        stats = ct.stats()
    needed = sum(tensor.nbytes for tensor in (*inputs, output))
    row.at_most("peak / inputs and outputs", stats["peak_bytes"] / needed, 1.01)
    row.at_least("launches", stats["launches"], 1)


def run(bench: Bench) -> None:
    compiles(bench)
    for workload in EXPRESSIONS:
        if bench.options.wants(workload.name):
            with bench.case(f"memory of {workload.name}") as row:
                memory(bench, row, workload)
