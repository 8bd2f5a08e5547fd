"""Plain array code on cltensor and on every peer, over dtypes, shapes and sizes."""

import math
import statistics
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from numpy.typing import NDArray

import cltensor as ct

from ._harness import Bench, Options, Row, sample, time_calls
from ._libraries import PEERS, Function, Library, load
from ._workers import run_jobs
from ._workloads import EIGHT, EXPRESSIONS, PROGRAMS, SWEPT, Shape, Workload, matrix_shape

TOLERANCE = {"float64": 1e-10, "float32": 1e-4, "float16": 2e-2}
SWEEP = [10**3, 10**4, 10**5, 10**6, 10**7, 2**26, 2**28]


@dataclass(frozen=True)
class Case:
    """One workload at one dtype and shape."""

    workload: Workload
    dtype: str
    shape: Shape
    options: Options
    headline: bool = False

    @property
    def swept(self) -> bool:
        return len(self.shape) == 1

    @property
    def name(self) -> str:
        shape = self.workload.inputs(self.shape)[0].shape
        return f"{self.workload.name} {self.dtype} {'x'.join(map(str, shape))}"

    def libraries(self) -> Iterator[Library]:
        """Those that take part. Beside a GPU, the host's peers skip the bulk of the large cases."""
        brief = self.headline or (self.swept and self.shape[0] <= 10**7)
        for library in self.options.libraries(*PEERS):
            if library.name == "numexpr" and (
                self.dtype == "float16" or not self.workload.elementwise
            ):
                continue
            if brief or not (library.host_only and self.options.gpu):
                yield library

    def periods(self, library: Library, dtype: str) -> tuple[Any, ...]:
        """What the inputs repeat, rounded to the case's dtype and then held as `dtype`."""
        return tuple(
            library.upload(spec.period(seed, self.dtype).astype(dtype))
            for seed, spec in enumerate(self.workload.inputs(self.shape))
        )

    def expected(self) -> list[NDArray[Any]]:
        """Samples of the result in float64, by an eager peer on the device if there is one."""
        names = ["PyTorch", "CuPy", "NumPy"] if self.options.gpu else ["NumPy"]
        library = next(found for name in names if (found := load(name, self.options.gpu)))
        spread, work, pick = stages(self, library)
        result = work(*spread(*self.periods(library, "float64")))
        samples = [library.download(part).copy() for part in pick(*as_tuple(result))]
        del result
        library.release()
        return samples

    def rehearse(self) -> None:
        for library in self.libraries():
            if not library.host_only:
                with suppress(Exception):  # `measure` meets it again, and reports it.
                    library.rehearse(stages(self, library), self.periods(library, self.dtype))
                    library.release()

    def measure(self) -> Row:
        row = Row(self.name)
        with row.attempt():
            expected = self.expected()
            for library in self.libraries():
                with row.attempt(library.name):
                    self.measure_library(library, expected, row)
                    library.release()
        return row

    def measure_library(self, library: Library, expected: list[NDArray[Any]], row: Row) -> None:
        spread, work, pick = stages(self, library)
        call = partial(work, *spread(*self.periods(library, self.dtype)))
        for part, want in zip(pick(*as_tuple(library.warm(call))), expected, strict=True):
            tolerance = TOLERANCE[self.dtype] if want.dtype.kind == "f" else 0
            row.check(library.name, library.download(part), want, tolerance)
        row.seconds[library.name] = time_calls(call, library.wait, self.options.seconds)


def as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


@cache
def stages(case: Case, library: Library) -> tuple[Function, Function, Function]:
    """The calls that build the inputs, do the work, and sample its results."""
    specs = case.workload.inputs(case.shape)

    def spread(xp: Any, *periods: Any) -> tuple[Any, ...]:
        return tuple(spec.spread(xp, period) for spec, period in zip(specs, periods, strict=True))

    return (
        library.eager(spread),
        library.compile(case.workload.function),
        library.eager(lambda xp, *results: sample(results)),
    )


def plan(options: Options) -> list[list[Case]]:
    """The chosen cases, as a job for each workload and one for each sweep."""
    device = ct.default_device()
    dtypes = [dtype for dtype in options.dtypes if dtype in map(str, device.dtypes)]
    jobs = [
        [
            Case(
                workload,
                dtype,
                matrix_shape(shape, options.gpu, options.shrink),
                options,
                headline=(dtype, shape) == ("float32", "main"),
            )
            for dtype in dtypes
            for shape in options.shapes
            if shape == "main" or (shape != "sweep" and workload in EXPRESSIONS)
        ]
        for workload in EXPRESSIONS + PROGRAMS
    ]
    if "sweep" in options.shapes:
        # The reference holds several float64 temporaries at once.
        sizes = [
            size for size in SWEEP if size <= min(device.memory // 64, 2**28 // options.shrink)
        ]
        jobs += [[Case(each, "float32", (size,), options) for size in sizes] for each in SWEPT]
    return [job for job in jobs if job and options.wants(job[0].workload.name)]


def judge(case: Case, row: Row) -> Row:
    """The row, with its targets and its place in the chart."""
    if case.swept:
        return replace(row, chart=f"{case.workload.name}, float32", size=case.shape[0])
    if case.options.gpu and case.workload in EXPRESSIONS:
        row.time_at_most("torch.compile", 1.05 if case.headline else 1.3)
    if case.headline and not case.options.gpu:
        row.speed_at_least("NumPy", 3 if case.workload.name == "gelu" else 1)
    return replace(row, chart="plain array code, float32" if case.headline else "")


def summarize(bench: Bench, results: dict[Case, Row]) -> None:
    """Add the geometric means, and for each sweep the size below which NumPy is faster."""
    headline = {case.workload: row for case, row in results.items() if case.headline}
    means = (
        [("the eight", EIGHT, "CuPy", 3.7), ("the programs", PROGRAMS, "CuPy", 3)]
        if bench.options.gpu
        else [("all workloads", EXPRESSIONS + PROGRAMS, "NumPy", 3.5)]
    )
    for name, workloads, peer, limit in means:
        speedups = [s for w in workloads if w in headline and (s := headline[w].speedup(peer))]
        if len(speedups) == len(workloads):
            with bench.case(f"geometric mean of {name}") as row:
                row.at_least(f"speed / {peer}'s", statistics.geometric_mean(speedups), limit)
    for workload in SWEPT:
        curve = [
            (row.size, speedup)
            for case, row in results.items()
            if case.swept and case.workload == workload and (speedup := row.speedup("NumPy"))
        ]
        if curve:
            with bench.case(f"{workload.name} beside NumPy") as row:
                row.notes.append(describe_crossover(curve))


def describe_crossover(curve: list[tuple[int, float]]) -> str:
    """Where (size, speed-up) points last rise through 1, interpolating on logarithmic axes."""
    behind = [index for index, (_, speedup) in enumerate(curve) if speedup < 1]
    if not behind:
        return f"cltensor is faster at every size from {curve[0][0]:,}"
    if behind[-1] == len(curve) - 1:
        return f"NumPy is faster at {curve[-1][0]:,} elements, the largest size that it ran"
    (small, slower), (large, faster) = curve[behind[-1] : behind[-1] + 2]
    size = small * (large / small) ** math.log(1 / slower, faster / slower)
    return f"NumPy is faster below about {float(f'{size:.2g}'):,.0f} elements"


def run(bench: Bench) -> None:
    jobs = plan(bench.options)
    results = {}
    for case, row in zip((case for job in jobs for case in job), run_jobs(jobs), strict=True):
        results[case] = judge(case, row)
        bench.add(results[case])
    summarize(bench, results)
