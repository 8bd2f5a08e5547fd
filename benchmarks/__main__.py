"""The command line: choose suites and cases, run them, and write the report."""

import argparse
import importlib
import pkgutil
import sys
import time
from pathlib import Path

import cltensor as ct

from ._harness import Bench, Options, Row
from ._libraries import PEERS
from ._report import write_report
from ._workloads import DTYPES, SHAPES

SUITES = [
    module.name
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if not module.name.startswith("_")
]


def parse_arguments() -> argparse.Namespace:
    """Read the command line, or exit with its usage."""
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Time cltensor's default device beside every installed peer. The exit status "
        "is 1 if a case fails or gives a wrong result; a missed target is only reported.",
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="suite", help=f"any of {', '.join(SUITES)} (default: all)")
    add("--only", nargs="+", default=[], metavar="TEXT", help="workloads with this in their name")
    add("--dtypes", nargs="+", default=DTYPES, choices=DTYPES, help="for the fusion suite")
    add("--shapes", nargs="+", default=SHAPES, choices=SHAPES, help="for the fusion suite")
    add("--peers", nargs="*", default=list(PEERS), choices=list(PEERS), help="none, if left empty")
    add("--seconds", type=float, help="for each timing (default: 0.02 on a GPU, 0.3 on a CPU)")
    add("--shrink", type=int, default=1, metavar="N", help="divide sizes by N and judge no target")
    add("--out", type=Path, default=Path("build/benchmarks"), help="default: %(default)s")
    arguments = parser.parse_args()
    if unknown := [suite for suite in arguments.suites if suite not in SUITES]:
        parser.error(f"there is no suite {unknown[0]!r}: choose from {', '.join(SUITES)}")
    if arguments.shrink < 1:
        parser.error(f"--shrink must be at least 1, not {arguments.shrink}")
    if arguments.seconds is not None and not arguments.seconds > 0:
        parser.error(f"--seconds must be positive, not {arguments.seconds}")
    return arguments


def main() -> int:
    """Run the chosen suites, rewriting the report after each."""
    arguments = parse_arguments()
    device = ct.default_device()
    gpu = device.kind == "gpu"
    options = Options(
        gpu=gpu,
        seconds=arguments.seconds or (0.02 if gpu else 0.3),
        shrink=arguments.shrink,
        only=tuple(arguments.only),
        dtypes=tuple(arguments.dtypes),
        shapes=tuple(arguments.shapes),
        peers=tuple(arguments.peers),
    )
    arguments.out.mkdir(parents=True, exist_ok=True)
    rows: list[Row] = []
    for suite in arguments.suites or SUITES:
        print(f"\n== {suite} on {device.name}", flush=True)
        start = time.perf_counter()
        bench = Bench(suite, options)
        whole = Row("the suite itself")
        with whole.attempt():
            importlib.import_module(f"{__package__}.{suite}").run(bench)
        if whole.failure:
            bench.add(whole)
        rows += bench.rows
        write_report(arguments.out, device.name, options, rows)
        print(f"== {suite} took {time.perf_counter() - start:.0f} s", flush=True)

    targets = [(row, target) for row in rows for target in row.targets]
    failed = [row for row in rows if row.failure]
    print()
    for row, target in targets:
        if not target.met:
            print(f"{row.name}: {target}")
    for row in failed:
        print(f"{row.name}: FAILED")
    print(
        f"{sum(target.met for _, target in targets)} of {len(targets)} targets met; "
        f"{len(failed)} of {len(rows)} cases failed; the report is in {arguments.out}"
    )
    return 1 if failed or not rows else 0


if __name__ == "__main__":
    sys.exit(main())
