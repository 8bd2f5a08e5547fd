"""What the compilers made of the kernels: a table, and the faults that fail the run."""

from collections.abc import Sequence

from .targets import Program

# Their kernels index small arrays at run time, or are too rarely the bottleneck to be tuned for
# each GPU. Any other family must keep all its values in registers.
MAY_USE_SCRATCH = {"cholesky", "lu", "qr", "eigh", "svd", "small matrices"}
# Mesa's compiler for Adreno spills in most large kernels, so it only has to build them.
SPILLING_TARGET = "adreno"
# So does its compiler for AMD, in one kernel for which clang needs no scratch.
SPILLING_CASE = ("radeonsi", "functions", "complex128")

Built = dict[str, list[Program]]


def most_scratch(programs: Sequence[Program]) -> int:
    return max((size for program in programs for size in program.scratch.values()), default=0)


def cell(programs: Sequence[Program]) -> str:
    if any(program.error for program in programs):
        return "error"
    slowest = max((program.seconds for program in programs), default=0)
    return f"{len(programs):3} {slowest:5.1f} s {most_scratch(programs):5} B" if programs else ""


def table(built: Built) -> str:
    families = dict.fromkeys(program.family for programs in built.values() for program in programs)
    rows = [["", *built]]
    for family in families:
        columns = ([x for x in programs if x.family == family] for programs in built.values())
        rows.append([family, *map(cell, columns)])
    rows.append(["all", *map(cell, built.values())])
    rows.append(["in all", *(f"{sum(x.seconds for x in each):.0f} s" for each in built.values())])
    lines = (f"{name:20}" + "".join(f"{text:>22}" for text in cells) for name, *cells in rows)
    return "\n".join(["The programs, the slowest compile, and the most scratch memory:", *lines])


def may_use_scratch(target: str, program: Program) -> bool:
    is_known = (target, program.family, program.dtype) == SPILLING_CASE
    return is_known or target == SPILLING_TARGET or program.family in MAY_USE_SCRATCH


def faults(built: Built) -> list[str]:
    found = [f"{target}: nothing was built" for target, programs in built.items() if not programs]
    for target, programs in built.items():
        for program in programs:
            place = f"{target}: {program.family} of {program.dtype}"
            if program.error:
                found.append(f"{place} failed: {program.source or ''}\n{program.error}")
            for kernel, size in program.scratch.items():
                if size and not may_use_scratch(target, program):
                    found.append(f"{place}: {kernel} has {size} B of scratch: {program.source}")
    return found
