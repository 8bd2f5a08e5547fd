"""Compare random programs with NumPy, and print each failure as a short program to run."""

import argparse
import sys

from .campaign import run_campaign

parser = argparse.ArgumentParser(prog="./run fuzz", description=__doc__)
add = parser.add_argument
add("--programs", type=int, default=100_000, help="stop after this many (default: 100,000)")
add("--seconds", type=float, default=300, help="or after this long (default: 300)")
add("--failures", type=int, default=1, help="or after this many have failed (default: 1)")
add("--seed", type=int, default=0, help="of the first program; each later one adds one")
add("--processes", type=int, default=1, help="share the programs among this many")
add("--kernels", choices=["cpu", "gpu"], help="the kernel shape (default: both, on a CPU)")
add("--generate", type=int, default=0, metavar="N", help="give every Nth generated kernels too")
add("--primitives", type=int, default=0, metavar="N", help="make every Nth of primitives alone")
add("--small", action="store_true", help="short programs on small arrays")
sys.exit(not run_campaign(parser.parse_args()))
