"""The programs in `programs/`, written for NumPy and run with only the import changed.

Each defines `run(np, steps)`, which sets up, runs, and returns arrays to compare with NumPy's, and:

- `STEPS`, its usual number of steps;
- `TOLERANCE`, for the norm of each array's error over the norm of NumPy's array;
- `QUICK`, keyword arguments that make `run` brief, which any `--shrink` uses.

Without these it runs one step, to a tolerance of 1e-9.

A time spans a whole call of `run`, until its results are on the host. It leaves out the import, but
not the search for devices. cltensor is timed in a new process with empty caches; in a second one,
with the caches that the first left; and there again, steady, once it has stopped compiling.

Beside a GPU, every three cores prepare one program at a time: cltensor's first and second processes
and CuPy's warm-up then overlap with those of other programs. NumPy's runs, and the steady ones of
cltensor and CuPy, always have the machine to themselves. On a CPU device nothing overlaps.
"""

import importlib
import io
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cltensor as ct

from ._harness import Bench, Options, Row
from ._libraries import OURS, Function, load

NAMES = sorted(path.stem for path in (Path(__file__).parent / "programs").glob("*.py"))
CACHES = ("CLTENSOR_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")
COLD, SECOND = f"{OURS}, empty caches", f"{OURS}, second process"
MOST_RUNS = 8
PATIENCE = 1.0  # Steady runs end after this many seconds, even if their times still differ.

Timing = tuple[float, list[NDArray[Any]]]


class Program:
    """A program and its arguments. The methods run in the process of the library that they time."""

    def __init__(self, name: str, options: Options) -> None:
        module = importlib.import_module(f"{__package__}.programs.{name}")
        self.run, self.gpu = module.run, options.gpu
        self.tolerance = getattr(module, "TOLERANCE", 1e-9)
        self.quick = getattr(module, "QUICK", {"steps": 1})
        self.arguments = (
            self.quick if options.shrink > 1 else {"steps": getattr(module, "STEPS", 1)}
        )

    def once(self, name: str, **changes: int) -> Timing:
        """One run on the library of this name."""
        library = load(name, self.gpu)
        with redirect_stdout(io.StringIO()):
            start = time.perf_counter()
            result = self.run(library.xp, **self.arguments | changes)
            arrays = result if isinstance(result, tuple) else (result,)
            arrays = [library.download(array) for array in arrays]
            return time.perf_counter() - start, arrays

    def warm_up(self, name: str) -> None:
        """A few steps at the full size, which call every kernel of an eager library."""
        self.once(name, steps=self.quick["steps"])

    def compiles_again(self) -> bool:
        """Run cltensor once more, and say whether it compiled anything."""
        before = finish_compiles()
        self.once(OURS)
        return finish_compiles() > before

    def steady(self, name: str) -> Timing:
        """The best time, once two runs in a row agree to 5%, and the last run's results."""
        times: list[float] = []
        for _ in range(MOST_RUNS):
            before = finish_compiles() if name == OURS else 0
            seconds, arrays = self.once(name)
            times.append(seconds)
            if name == OURS and finish_compiles() > before:
                continue
            if sum(times) > PATIENCE or (len(times) > 1 and abs(seconds / times[-2] - 1) < 0.05):
                break
        return min(times), arrays


def finish_compiles() -> int:
    """Wait for those in the background, and count all so far."""
    ct.synchronize()
    return count_compiles(os.environ["CLTENSOR_CACHE_DIR"])


def device_name() -> str:
    return ct.default_device().name


def count_compiles(caches: str) -> int:
    """The kernel cache's entries. `ct.stats` would miss a compile until its kernel first ran."""
    return len(list(Path(caches).glob("kernels/*")))


def use_caches(folder: str) -> None:
    os.environ.update(dict.fromkeys(CACHES, folder))


def new_process(caches: str | None = None) -> ProcessPoolExecutor:
    """A new interpreter, which keeps its state from one call to the next."""
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, context, use_caches if caches else None, (caches,))


def ask(process: ProcessPoolExecutor, function: Function, *arguments: Any) -> Any:
    """Call `function` there. A failure prints its traceback, which shows the program's line."""
    future = process.submit(function, *arguments)
    if (error := future.exception()) and error.__cause__:
        print(error.__cause__, file=sys.stderr)
    return future.result()


class Trial:
    """One program's row, and the processes that wait between its two stages."""

    def __init__(self, name: str, options: Options) -> None:
        self.name, self.options = name, options
        self.row = Row(name, "whole programs")
        self.resources = ExitStack()
        self.waiting: dict[str, ProcessPoolExecutor] = {}
        self.first_compiles = 0

    def time_numpy(self) -> None:
        with self.row.attempt():
            self.program = Program(self.name, self.options)
            with new_process() as process:
                timing = ask(process, self.program.steady, "NumPy")
            self.row.seconds["NumPy"], self.expected = timing

    def prepare(self) -> None:
        """The runs before the steady ones of cltensor and CuPy."""
        if "NumPy" not in self.row.seconds:
            return
        with self.row.attempt():
            self.prepare_ours()
        if self.options.libraries("CuPy")[1:]:
            with self.row.attempt("CuPy"):
                process = self.resources.enter_context(new_process())
                ask(process, self.program.warm_up, "CuPy")
                self.waiting["CuPy"] = process

    def prepare_ours(self) -> None:
        caches = self.resources.enter_context(tempfile.TemporaryDirectory())
        with new_process(caches) as process:
            self.record(OURS, COLD, ask(process, self.program.once, OURS))
        self.first_compiles = count_compiles(caches)
        process = self.resources.enter_context(new_process(caches))
        self.record(OURS, SECOND, ask(process, self.program.once, OURS))
        if (device := ask(process, device_name)) != device_name():
            raise RuntimeError(f"a new process chose {device}, not {device_name()}")
        if all(ask(process, self.program.compiles_again) for _ in range(MOST_RUNS)):
            self.row.notes.append(f"still compiling after {MOST_RUNS} more runs")
        self.waiting[OURS] = process

    def record(self, library: str, column: str, timing: Timing) -> None:
        self.row.seconds[column], arrays = timing
        for got, want in zip(arrays, self.expected, strict=True):
            self.row.check(library, as_real(got), as_real(want), self.program.tolerance)

    def finish(self) -> Row:
        """Time the steady runs, end the processes, and judge."""
        row = self.row
        with self.resources:
            for library, process in self.waiting.items():
                with row.attempt(library):
                    timing = ask(process, self.program.steady, library)
                    self.record(library, library, timing)
                    if library == OURS:
                        total = ask(process, finish_compiles)
                        row.notes.append(f"{total} compiles, {self.first_compiles} in the cold run")
        if not row.failure:
            excess = row.seconds[COLD] - row.seconds["NumPy"]
            row.at_most("seconds over NumPy's, from empty caches", excess, 3)
            row.speed_at_least("NumPy", 0.5)
        return row


def as_real(array: NDArray[Any]) -> NDArray[Any]:
    return np.stack([array.real, array.imag]) if np.iscomplexobj(array) else array


def summarize(bench: Bench) -> None:
    """Add the geometric means. They are judged only if every program has a speed."""
    limits = {"NumPy": 20, "CuPy": 4} if bench.options.gpu else {"NumPy": 2}
    rows = list(bench.rows)
    for peer, limit in limits.items():
        if speedups := [speedup for row in rows if (speedup := row.speedup(peer))]:
            mean = statistics.geometric_mean(speedups)
            with bench.case(f"geometric mean of {len(speedups)} of {len(NAMES)} programs") as row:
                if len(speedups) == len(NAMES):
                    row.at_least(f"speed / {peer}'s", mean, limit)
                else:
                    row.notes.append(f"speed / {peer}'s {mean:.3f}")


def run(bench: Bench) -> None:
    options = bench.options
    trials = [Trial(name, options) for name in NAMES if options.wants(name)]
    width = max((os.cpu_count() or 1) // 3, 1) if options.gpu else 1
    # Where nothing overlaps, each row is printed as soon as it is known.
    for group in [trials] if width > 1 else [[trial] for trial in trials]:
        for trial in group:
            trial.time_numpy()
        with ThreadPoolExecutor(width) as threads:
            list(threads.map(Trial.prepare, group))
        for trial in group:
            bench.add(trial.finish())
    summarize(bench)
