"""Training and inference in float32, beside PyTorch: time, cold time and peak memory.

PyTorch uses its own fused operators and optimizers, with cuDNN's search for algorithms and without
tf32. Each library has a new process for each network. The cold time runs from building the network
to its first checked results, with cltensor's kernel caches empty; for training, that is four steps.
Beside a GPU those first stages all overlap, but the steady steps have the machine to themselves.
"""

import math
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import cltensor as ct

from . import _networks
from ._harness import Bench, Options, Row, format_seconds, time_calls
from ._libraries import OURS, Library, PyTorch, load
from ._workloads import Array
from .whole_programs import ask, new_process

# A small kernel is compiled only once the host has often stood in for it.
QUIET_STEPS, QUIET_SECONDS = 200, 3

# In a library's process: the library, and its network's step.
running: list[Any] = []


@dataclass(frozen=True)
class Case:
    """A network, and the most time and memory that it may take as multiples of eager PyTorch's."""

    name: str
    build: Callable[[Library], _networks.Network]
    time_limit: float | None
    peak_limit: float | None
    peers: tuple[str, ...] = ("PyTorch",)
    tolerance: float = 5e-3


def count_compiles(library: Library) -> int:
    return ct.stats()["compiles"] if library.name == OURS else 0


def settle(library: Library, step: Callable[[], Any]) -> None:
    """Take steps until many of them, or on a CPU a few seconds, have passed without a compile."""
    count, since, compiles = 0, time.perf_counter(), count_compiles(library)
    patience = math.inf if library.gpu else QUIET_SECONDS
    while count < QUIET_STEPS and (count < 3 or time.perf_counter() < since + patience):
        library.wait(step())
        count += 1
        if count_compiles(library) != compiles:
            count, since, compiles = 0, time.perf_counter(), count_compiles(library)


def start(case: Case, name: str, gpu: bool) -> tuple[float, Array] | None:
    """Build and warm up. Returns the cold time and the evidence, if the library is there."""
    if not (library := load(name, gpu)):
        return None
    if isinstance(library, PyTorch):
        backends = library.torch.backends
        backends.cuda.matmul.allow_tf32 = backends.cudnn.allow_tf32 = False
        backends.cudnn.benchmark = True
    began = time.perf_counter()
    step, evidence = case.build(library)
    values = evidence()
    warmed = time.perf_counter()
    settle(library, step)
    running[:] = library, step
    return warmed - began, values


def peak_on_cpu(case: Case, library: PyTorch) -> int:
    """PyTorch counts its allocations on a CPU only for the profiler, so this builds anew."""
    with library.torch.profiler.profile(profile_memory=True) as profile:
        step, _ = case.build(library)
        step(), step()
    events = [
        each for each in profile.profiler.kineto_results.events() if each.name() == "[memory]"
    ]
    return max(accumulate(each.nbytes() for each in sorted(events, key=lambda e: e.start_ns())))


def measure(case: Case, seconds: float) -> tuple[float, int]:
    """The time of a step, and the most bytes that tensors held."""
    library, step = running
    is_torch = isinstance(library, PyTorch)
    if is_torch and library.gpu:
        library.torch.cuda.reset_peak_memory_stats()  # which cuDNN's search has raised
    taken = time_calls(step, library.wait, seconds)
    if not is_torch:
        return taken, ct.stats()["peak_bytes"]
    if library.gpu:
        return taken, library.torch.cuda.max_memory_allocated()
    return taken, peak_on_cpu(case, library)


class Trial:
    """One library's process for one case."""

    def __init__(self, case: Case, row: Row, name: str, options: Options) -> None:
        self.case, self.row, self.name, self.options = case, row, name, options
        self.resources = ExitStack()
        self.started: tuple[float, Array] | None = None
        self.peak = 0

    def start(self) -> None:
        with self.row.attempt(self.name):
            caches = self.resources.enter_context(tempfile.TemporaryDirectory())
            self.process = new_process(caches if self.name == OURS else None)
            self.resources.enter_context(self.process)
            self.started = ask(self.process, start, self.case, self.name, self.options.gpu)

    def finish(self) -> None:
        with self.row.attempt(self.name):
            if self.started:
                taken, self.peak = ask(self.process, measure, self.case, 10 * self.options.seconds)
                self.row.seconds[self.name] = taken
                cold, peak = format_seconds(self.started[0]), self.peak / 2**20
                self.row.notes.append(f"{self.name}: cold {cold}, peak {peak:.1f} MiB")


def judge(case: Case, row: Row, ours: Trial, peers: list[Trial]) -> None:
    finished = {peer.name: peer for peer in peers if peer.name in row.seconds}
    if OURS not in row.seconds or "PyTorch" not in finished:
        row.notes.append("not checked: that takes results from both libraries")
        return
    eager = finished.pop("PyTorch")
    for trial in ours, *finished.values():
        row.check(trial.name, trial.started[1], eager.started[1], case.tolerance)
    if case.time_limit:
        row.time_at_most("PyTorch", case.time_limit)
    if case.peak_limit:
        row.at_most("peak / PyTorch's", ours.peak / eager.peak, case.peak_limit)


def cases(options: Options) -> list[Case]:
    gpu, shrink = options.gpu, options.shrink

    def size(on_gpu: int, on_cpu: int, least: int = 2) -> int:
        return max((on_gpu if gpu else on_cpu) // shrink, least)

    def faster(times: float) -> tuple[float | None, float | None]:
        return (1 / times, 1.25) if gpu else (None, None)

    wide, images, small, texts = size(4096, 1024, 16), size(64, 64), size(256, 64), size(32, 4, 1)
    widths = (wide // 4, wide, wide, 10)
    context = _networks.CONTEXT
    config = _networks.DISTILGPT2 | {"vocab_size": size(50257, 50257, context)}
    limits = (1, None) if gpu else (1.5, 1)
    return [
        Case(f"resnet18 inference, batch {images}", partial(_networks.resnet, images), *limits),
        Case(f"cnn step, batch {small}", partial(_networks.cnn, small), *limits),
        Case(f"transformer step, batch {texts}", partial(_networks.transformer, texts), *limits),
        Case(
            f"mlp step, batch {wide}, {'-'.join(map(str, widths))}",
            partial(_networks.perceptron, wide, widths),
            *faster(0.9),
        ),
        Case(
            "digits step, batch 64, 64-128-10",
            partial(_networks.perceptron, 64, (64, 128, 10)),
            *faster(1.5),
        ),
        Case(
            f"gpt2 token after {context}",
            partial(_networks.gpt2, config, 32),
            *faster(1.5),
            peers=("PyTorch", "torch.compile"),
        ),
        Case(
            f"gpt2 token after {context}, our weights in 8 bits",
            partial(_networks.gpt2, config, 8),
            None,
            None,
            tolerance=3e-2,
        ),
    ]


def run(bench: Bench) -> None:
    options = bench.options
    chosen = [case for case in cases(options) if options.wants(case.name)]
    for group in [chosen] if options.gpu else [[case] for case in chosen]:
        rows = [Row(case.name, "models") for case in group]
        trials = [
            Trial(case, row, name, options)
            for case, row in zip(group, rows, strict=True)
            for name in (OURS, *(peer for peer in case.peers if peer in options.peers))
        ]
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            list((threads.map if options.gpu else map)(Trial.start, trials))
            for trial in trials:
                trial.finish()
            list(threads.map(lambda trial: trial.resources.close(), trials))
        for case, row in zip(group, rows, strict=True):
            ours, *peers = (trial for trial in trials if trial.row is row)
            judge(case, row, ours, peers)
            bench.add(row)
