"""Jobs in processes of their own, which compile side by side and then are timed one at a time.

The peers' compilers take a second or so for each case, far longer than the timings do. A process
for each job also keeps a crash, or memory that a peer never frees, from the other jobs.
"""

import atexit
import multiprocessing
import os
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Protocol

import cltensor as ct

from ._harness import Row


class Case(Protocol):
    """A picklable measurement."""

    @property
    def name(self) -> str:
        """The name of its row."""

    def rehearse(self) -> None:
        """Compile what `measure` needs, while other processes use the device."""

    def measure(self) -> Row:
        """Check and time, with the machine otherwise idle."""


def _serve(job: Sequence[Case], device: str, pipe: Connection) -> None:
    if ct.default_device().name != device:
        raise RuntimeError(f"a worker found {ct.devices()}, and so cannot time {device}")
    for case in job:
        case.rehearse()
    pipe.send(None)
    pipe.recv()
    for case in job:
        pipe.send(case.measure())
    # Unloading the peers in good order would take longer than the timings did.
    atexit.register(os._exit, 0)


def run_jobs(jobs: Sequence[Sequence[Case]]) -> Iterator[Row]:
    """A row for every case of every job, in order."""
    context = multiprocessing.get_context("spawn")
    width = 2 * (os.cpu_count() or 1)
    for start in range(0, len(jobs), width):
        workers = []
        for job in jobs[start : start + width]:
            pipe, far_end = context.Pipe()
            arguments = (job, ct.default_device().name, far_end)
            process = context.Process(target=_serve, args=arguments, daemon=True)
            process.start()
            far_end.close()
            workers.append((job, process, pipe))
        print(f"compiling in {len(workers)} processes", flush=True)
        for _, _, pipe in workers:
            pipe.poll(None)
        for job, process, pipe in workers:
            done = 0
            try:
                pipe.send(pipe.recv())
                for done in range(len(job)):  # noqa: B007
                    yield pipe.recv()
            except (EOFError, ConnectionError):
                process.join()
                for case in job[done:]:
                    yield Row(case.name, failure=f"its process ended with code {process.exitcode}")
            process.join(5)
            process.kill()
