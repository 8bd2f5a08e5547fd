"""What every suite shares: one way to time, to check a result, and to judge a target."""

import math
import statistics
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import cltensor as ct

from ._libraries import OURS, Library, load

BATCHES = 5
SAMPLES = 4096


@dataclass(frozen=True)
class Options:
    """What the command line chose."""

    gpu: bool
    seconds: float
    shrink: int
    only: tuple[str, ...]
    dtypes: tuple[str, ...]
    shapes: tuple[str, ...]
    peers: tuple[str, ...]

    def wants(self, name: str) -> bool:
        """Whether `--only` lets this workload run."""
        return not self.only or any(text in name for text in self.only)

    def libraries(self, *peers: str) -> list[Library]:
        """cltensor, and then those of `peers` that are chosen and installed."""
        names = [OURS, *(name for name in peers if name in self.peers)]
        return [library for name in names if (library := load(name, self.gpu))]


@dataclass(frozen=True)
class Target:
    """A measured value, and the limit that it should keep to."""

    what: str
    value: float
    limit: float
    at_most: bool

    @property
    def met(self) -> bool:
        """Whether it does."""
        return self.value <= self.limit if self.at_most else self.value >= self.limit

    def __str__(self) -> str:
        verdict = "met" if self.met else "MISSED"
        bound = "at most" if self.at_most else "at least"
        return f"{verdict}: {self.what} {self.value:.3f} ({bound} {self.limit:.3g})"


@dataclass
class Row:
    """The outcome of one case.

    Rows with the same `chart` share a panel: as curves if they have a `size`, else as dots.
    """

    name: str
    chart: str = ""
    size: int = 0
    suite: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    targets: list[Target] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failure: str = ""

    @contextmanager
    def attempt(self, library: str = OURS) -> Iterator[None]:
        """Record an exception instead of raising it. A peer's is a note; ours fails the case."""
        try:
            yield
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            text = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            self._complain(library, f"{text} (in {place.name}, line {place.lineno})")

    def check(self, library: str, result: ArrayLike, expected: ArrayLike, tolerance: float) -> None:
        """Complain unless the error's norm is within `tolerance` of the expected values' norm."""
        got, want = np.asarray(result, np.float64), np.asarray(expected, np.float64)
        if got.shape != want.shape:
            self._complain(library, f"wrong result: shape {got.shape}, not {want.shape}")
            return
        error = math.sqrt(np.square(got - want).sum() / (np.square(want).sum() or 1))
        if not error <= tolerance:
            self._complain(library, f"wrong result: error {error:.1e}, over {tolerance:.0e}")

    def _complain(self, library: str, text: str) -> None:
        if library == OURS:
            self.failure = self.failure or text
        else:
            self.notes.append(f"{library}: {text}")

    def speedup(self, peer: str) -> float | None:
        """Our speed over `peer`'s, if both were timed and our result was right."""
        if self.failure or not {OURS, peer} <= self.seconds.keys():
            return None
        return self.seconds[peer] / self.seconds[OURS]

    def at_most(self, what: str, value: float, limit: float) -> None:
        """Judge a value that should be small."""
        self.targets.append(Target(what, value, limit, at_most=True))

    def at_least(self, what: str, value: float, limit: float) -> None:
        """Judge a value that should be large."""
        self.targets.append(Target(what, value, limit, at_most=False))

    def time_at_most(self, peer: str, limit: float) -> None:
        """Judge our time as a multiple of `peer`'s, if it ran."""
        if speedup := self.speedup(peer):
            self.at_most(f"time / {peer}'s", 1 / speedup, limit)

    def speed_at_least(self, peer: str, limit: float) -> None:
        """Judge our speed as a multiple of `peer`'s, if it ran."""
        if speedup := self.speedup(peer):
            self.at_least(f"speed / {peer}'s", speedup, limit)

    def remarks(self) -> list[str]:
        """Everything but the times, as text."""
        failure = [f"FAILED: {self.failure}"] if self.failure else []
        return [*failure, *map(str, self.targets), *self.notes]


@dataclass
class Bench:
    """One suite's options, and its rows so far."""

    suite: str
    options: Options
    rows: list[Row] = field(default_factory=list)

    def add(self, row: Row) -> None:
        """Keep and print a finished row."""
        row.suite = self.suite
        if self.options.shrink > 1:
            row.notes += [f"{target.what} {target.value:.3f}" for target in row.targets]
            row.targets.clear()
        self.rows.append(row)
        times = [f"{name} {format_seconds(seconds)}" for name, seconds in row.seconds.items()]
        print(f"{row.name}: {' | '.join([*times, *row.remarks()])}", flush=True)

    @contextmanager
    def case(self, name: str, chart: str = "") -> Iterator[Row]:
        """Yield a row to fill in. An exception fails this case alone."""
        row = Row(name, chart)
        with row.attempt():
            yield row
        self.add(row)


def time_calls(call: Callable[[], Any], wait: Callable[[Any], object], seconds: float) -> float:
    """The time of one `call`: the median over batches of calls, each followed by one `wait`.

    The caller has warmed `call` up, in getting the result to check. The batches take about
    `seconds` in all; slow calls get fewer batches, to stay near ten times that.
    """

    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            result = call()
        wait(result)
        return time.perf_counter() - start

    count, share = 1, seconds / BATCHES
    times: list[float] = []
    # Two batches at least, since a late compile may make the first look slow.
    while len(times) < 2 or (len(times) < BATCHES and sum(times) < 10 * seconds):
        compiles = ct.stats()["compiles"]
        times.append(batch(count))
        if ct.stats()["compiles"] > compiles:  # which the batch before this one waited for
            times.clear()
        elif times[-1] < share / 2:
            count = min(16 * count, math.ceil(count * share / times[-1]))
            times.clear()
    return statistics.median_low(times) / count


def sample(result: Any) -> tuple[Any, ...]:
    """A few thousand elements of each array in `result`, from every column and up to the last."""
    samples = []
    for array in result if isinstance(result, tuple) else (result,):
        flat = array.reshape(-1)
        size = flat.shape[0]
        step = size // SAMPLES + 1
        while math.gcd(step, size) != 1:
            step += 1
        samples.append(flat[(size - 1) % step :: step])
    return tuple(samples)


def format_seconds(seconds: float) -> str:
    """A time in the unit that suits it."""
    if seconds >= 1e-2:
        return f"{seconds * 1e3:.1f} ms"
    return f"{seconds * 1e6:.{1 if seconds >= 1e-5 else 2}f} µs"
