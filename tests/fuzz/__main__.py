"""Fuzz from the command line: `python tests/fuzz --programs 1000`. Exits with 1 on a failure."""

import argparse
import faulthandler
import functools
import itertools
import pathlib
import sys
import time
import warnings

sys.path[0] = str(pathlib.Path(__file__).parents[1])

from fuzz.author import write_program
from fuzz.judge import judge, shrink

parser = argparse.ArgumentParser(prog="tests/fuzz", description=__doc__)
parser.add_argument("--programs", type=int, default=100_000, help="stop after this many")
parser.add_argument("--seconds", type=float, default=300, help="or after this long")
parser.add_argument("--seed", type=int, default=0, help="of the first program; each adds one")
parser.add_argument("--failures", type=int, default=1, help="stop after this many failures")
parser.add_argument("--small", action="store_true", help="short programs on tiny arrays")
parser.add_argument(
    "--generate", type=int, default=0, metavar="N", help="run every Nth with generated kernels too"
)
options = parser.parse_args()

faulthandler.enable()
warnings.simplefilter("ignore")
start, programs, failures = time.monotonic(), 0, 0
for seed in itertools.count(options.seed):
    # Both follow from the seed alone, so that `--seed K --programs 1` repeats program K.
    kernels = "gpu" if seed.bit_count() % 2 else "cpu"
    tiers = ["never", "always"] if options.generate and seed % options.generate == 0 else ["never"]
    write = functools.partial(write_program, seed=seed, small=options.small)
    if failure := judge(write, kernels, tiers):
        failures += 1
        print(f"# Seed {seed}\n{shrink(failure)}", flush=True)
    programs, seconds = programs + 1, time.monotonic() - start
    done = programs >= options.programs or seconds > options.seconds or failures >= options.failures
    if done or programs % 1000 == 0:
        print(f"{programs:,} programs, {failures} failed, {seconds:.0f} s", file=sys.stderr)
    if done:
        sys.exit(failures > 0)
