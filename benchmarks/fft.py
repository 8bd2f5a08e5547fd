"""Fourier transforms beside cuFFT (through CuPy) on a GPU, or NumPy's own on a CPU."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

import cltensor as ct

from ._harness import Bench, Row, sample, time_calls
from ._libraries import OURS, Function, Library, load
from ._workloads import Array

CPU_TARGET = 1.15
ERROR_LENGTHS = (37, 1009, 1024, 2**20, 1_000_003)
PERIOD = 2**20 + 7  # of the data, which is made on the device
TOLERANCES = {"float32": 1e-6, "float64": 3e-15}

# How far time may exceed the growth of n log n, since caches hold less of a larger array.
GROWTH_ALLOWANCE = 1.3


def filtered(xp: Any, x: Array, k: Array) -> Array:
    return xp.fft.irfft2(xp.fft.rfft2(x * x) * k) + x


@dataclass(frozen=True)
class Case:
    """A function of `fft`, or "filter", and the most time it may take as a multiple of CuPy's."""

    name: str
    precision: str
    shape: tuple[int, ...]  # of the signal
    target: float | None

    @property
    def function(self) -> Function:
        """What is timed."""
        return filtered if self.name == "filter" else lambda xp, x: getattr(xp.fft, self.name)(x)

    def operands(self, library: Library) -> tuple[Array, ...]:
        """Its arguments. None is a view, which CuPy would copy at every call."""
        return tuple(view.copy() for view in self.views(library))

    def views(self, library: Library) -> tuple[Array, ...]:
        """The spectra are those of real signals, as cuFFT needs."""
        size, xp = math.prod(self.shape), library.xp
        half = (*self.shape[:-1], self.shape[-1] // 2 + 1)
        numbers = xp.tile(library.upload(noise(self.precision)), 2 * size // PERIOD + 1)
        real = numbers[:size].reshape(self.shape)
        if self.name == "filter":
            weights = numbers[-math.prod(half) :].reshape(half)
            return real, weights + xp.roll(weights[::-1], 1, 0)
        if self.name.startswith("irfft"):
            return (getattr(xp.fft, self.name[1:])(real),)
        if self.name.startswith("rfft"):
            return (real,)
        return (numbers[: 2 * size].view(np.result_type(self.precision, 1j)).reshape(self.shape),)

    def __str__(self) -> str:
        return f"{self.name} {self.precision} {' x '.join(map(str, self.shape))}"


def list_cases(gpu: bool, shrink: int) -> Iterator[Case]:
    """The batches of rows all have the same bytes."""
    for precision in TOLERANCES:
        size = max((2**25 if gpu else 2**21) // shrink // (1 if precision == "float32" else 2), 8)
        smooth = (8, 64, 100, 243, 256, 1000, 1024, 2401, 3125, 4096) if gpu else (64, 1000, 4096)
        primes = (17, 127, 1009, 4093, 65537) if gpu else (1009,)
        for lengths, target in [(smooth, 1.2), (primes, 1.5)]:
            yield from (Case("fft", precision, (max(size // n, 1), n), target) for n in lengths)

        line = max((2**24 if gpu else 2**18) // shrink, 64)
        square, cube = (2 * round(line**power / 2) for power in (1 / 2, 1 / 3))
        if shrink == 1:
            yield Case("fft", precision, (1_000_003,), 1.5)
        for shape, suffix in [((line,), ""), ((square,) * 2, "2"), ((cube,) * 3, "n")]:
            for name in ("fft", "rfft", "irfft"):
                yield Case(name + suffix, precision, shape, 1.5)
        yield Case("filter", precision, (square,) * 2, 0.8)


@cache
def noise(precision: str) -> Array:
    return np.random.default_rng(0).standard_normal(PERIOD, precision)


def sampled_parts(library: Library, result: Array) -> Any:
    values = library.download(sample(result)[0])
    return [values.real, values.imag]


def measure(bench: Bench, row: Row, case: Case, peer: Library) -> None:
    wide = [x.astype(np.result_type(x.dtype, np.float64)) for x in case.operands(peer)]
    expected = sampled_parts(peer, case.function(peer.xp, *wide))
    del wide
    for library in bench.options.libraries(peer.name):
        with row.attempt(library.name):
            operands = library.eager(lambda xp, library=library: case.operands(library))()
            call = partial(library.eager(case.function), *operands)
            library.wait(operands)
            compiles, start = ct.stats()["compiles"], time.perf_counter()
            result = call()
            library.wait(result)
            if library.name == OURS:
                seconds, compiles = time.perf_counter() - start, ct.stats()["compiles"] - compiles
                row.notes.append(f"first call {seconds:.2f} s, with {compiles} compiles")
            row.check(
                library.name, sampled_parts(library, result), expected, TOLERANCES[case.precision]
            )
            row.seconds[library.name] = time_calls(call, library.wait, bench.options.seconds)


def measure_error(row: Row, precision: str, n: int) -> None:
    """Against long double. With any norm but this, NumPy may compute float32 in float64."""
    parts = np.random.default_rng(0).standard_normal((2**16 // n + 1, 2 * n), precision)
    x = parts.view(np.result_type(precision, 1j))
    exact = np.fft.fft(x.astype(np.clongdouble), norm="ortho")
    ours, numpys = (
        float(
            np.linalg.norm(np.asarray(xp.fft.fft(x, norm="ortho")) - exact) / np.linalg.norm(exact)
        )
        for xp in (ct, np)
    )
    row.notes.append(f"error {ours:.2e}, and NumPy's {numpys:.2e}")
    row.at_most("error / NumPy's", ours / numpys, 2)


def run(bench: Bench) -> None:
    options = bench.options
    peer = (load("CuPy", True) if options.gpu else None) or load("NumPy", options.gpu)
    assert peer is not None
    device = ct.default_device()
    for case in list_cases(options.gpu, options.shrink):
        if options.wants(str(case)) and case.precision in device.dtypes:
            with bench.case(str(case), f"fft {case.precision}") as row:
                measure(bench, row, case, peer)
                row.time_at_most(*(("CuPy", case.target) if options.gpu else ("NumPy", CPU_TARGET)))

    if options.gpu and options.wants("fft growth"):  # on a CPU, the growth is NumPy's
        base = max(2**23 // options.shrink, 2)
        with bench.case(f"fft growth from {base:,} to ten times that") as row:
            smaller = Row("a tenth")
            measure(bench, smaller, Case("fft", "float32", (base,), None), peer)
            measure(bench, row, Case("fft", "float32", (10 * base,), None), peer)
            row.failure = row.failure or smaller.failure
            growth = 10 * math.log(10 * base, base)
            ratio = row.seconds[OURS] / smaller.seconds[OURS]
            row.at_most("time / a tenth's", ratio, GROWTH_ALLOWANCE * growth)

    runs_kernels = options.gpu or not device._uses_host
    for precision, n in product(TOLERANCES, ERROR_LENGTHS if runs_kernels else ()):
        if options.wants(name := f"error at {n:,} in {precision}") and precision in device.dtypes:
            with bench.case(name) as row:
                measure_error(row, precision, n)

    for library in (peer, *options.libraries()):
        library.release()
