"""Build every kernel family, in every dtype, for GPUs that this machine need not have.

Prints each family's compile time and scratch memory, which is what a kernel spills or otherwise
cannot keep in registers. Fails on a build error, and on scratch in a family that must have none.
"""

import argparse
import functools
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cltensor._tools.families import FAMILIES

from . import packages, report, targets
from .targets import CLANG_PROCESSORS, DRIVERS, Program

TARGETS = (*DRIVERS, *CLANG_PROCESSORS)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./run compilers", description=__doc__)
    add = parser.add_argument
    add("targets", nargs="*", default=TARGETS, help=f"any of {', '.join(TARGETS)}; by default all")
    add("--family", action="append", default=[], choices=[family.name for family in FAMILIES])
    add("--dtype", action="append", default=[], help="such as float32; both may be repeated")
    add("--folder", type=Path, default=Path("build/compilers"), help="for compilers and sources")
    add("--mirror", help="the address of a Debian archive; by default this system's")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    return arguments


def build_layer(folder: Path) -> Path:
    source, layer = Path(__file__).with_name("layer.c"), folder / "layer.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-Wall", source, "-o", layer], check=True)
    return layer


def build(arguments: argparse.Namespace) -> dict[str, list[Program]]:
    """The programs that each target built."""
    folder: Path = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    unpack = functools.partial(packages.unpack, mirror=arguments.mirror, folder=folder)
    processors = [name for name in CLANG_PROCESSORS if name in arguments.targets]
    wanted = {*arguments.targets, *(["radeonsi"] if processors else [])}
    roots = {name: unpack(driver.bundle) for name, driver in DRIVERS.items() if name in wanted}
    if wanted & {"radeonsi", "adreno"}:
        targets.relocate_mesa(unpack(targets.MESA))
    layer, choices = build_layer(folder), [",".join(arguments.family), ",".join(arguments.dtype)]

    def build_with_driver(name: str) -> list[Program]:
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir()
        return DRIVERS[name].build(roots[name], folder / name, layer, choices)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        built = dict(zip(roots, pool.map(build_with_driver, roots), strict=True))
        for name in processors:
            clang = functools.partial(targets.build_with_clang, unpack(targets.CLANG), name)
            built[name] = list(pool.map(clang, [x for x in built["radeonsi"] if x.source]))
    return {name: built[name] for name in TARGETS if name in arguments.targets}


def main() -> int:
    built = build(parse_arguments())
    print(report.table(built))
    faults = report.faults(built)
    print("", *faults, sep="\n")
    return 1 if faults else 0


sys.exit(main())
