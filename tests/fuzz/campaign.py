"""Runs many programs in worker processes, so that a crash too is reported with its seed."""

import faulthandler
import functools
import multiprocessing
import multiprocessing.connection
import time
import warnings

import cltensor as ct

from .author import write_program
from .judge import judge, shrink

COUNTS = ("programs", "steps", "programs with generated kernels", "failed")
REPORT_SECONDS = 30


def _work(options, seeds, deadline, counts, current_seed):
    faulthandler.enable()
    warnings.simplefilter("ignore")
    shapes = ["gpu"] if ct.default_device().kind == "gpu" else ["cpu", "gpu"]
    for seed in seeds:
        if time.time() > deadline or counts[-1] >= options.failures:
            return
        current_seed.value = seed
        # Both follow from the seed alone, so that `--seed K --programs 1` repeats program K.
        kernels = options.kernels or shapes[seed.bit_count() % len(shapes)]
        primitives = options.primitives > 0 and seed % options.primitives == 0
        generated = options.generate > 0 and seed % options.generate == 0
        write = functools.partial(
            write_program, seed=seed, small=options.small, primitives=primitives
        )
        verdict = judge(
            write, kernels, ["interpreted", *["generated"] * generated, "host", "mixed"]
        )
        with counts.get_lock():
            for index, count in enumerate((1, len(verdict.steps), generated, verdict.failed)):
                counts[index] += count
        if verdict.failed:
            print(f"# Seed {seed}\n{shrink(verdict)}", flush=True)


def run_campaign(options):
    """Fuzz as the command line's `options` say, and return whether every program passed."""
    context, start = multiprocessing.get_context("spawn"), time.time()
    counts, workers = context.Array("q", len(COUNTS)), {}
    seeds = range(options.seed, options.seed + options.programs)
    for number in range(options.processes):
        current_seed, share = context.Value("q", -1), seeds[number :: options.processes]
        arguments = (options, share, start + options.seconds, counts, current_seed)
        worker = context.Process(target=_work, args=arguments, daemon=True)
        worker.start()
        workers[worker.sentinel] = worker, current_seed

    def report(label):
        numbers = ", ".join(f"{count:,} {name}" for count, name in zip(counts, COUNTS, strict=True))
        print(f"# {label}: {numbers}, in {time.time() - start:.0f} s", flush=True)

    while workers:
        ended = multiprocessing.connection.wait(workers, REPORT_SECONDS)
        if not ended:
            report("So far")
        for worker, current_seed in map(workers.pop, ended):
            worker.join()
            if worker.exitcode:
                print(f"# Seed {current_seed.value} ended its process with {worker.exitcode}")
                with counts.get_lock():
                    counts[-1] += 1
    report(f"Total on {ct.default_device().name}")
    return not counts[-1]
