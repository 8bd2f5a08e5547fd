"""`python -m cltensor --report`: each kernel family checked and timed, as text for a bug report.

The work is done in a child process, which is started again after a failure. So a driver that
crashes, hangs or loses its GPU costs one row, and whatever it prints passes through `anonymous`.
"""

import collections
import json
import os
import platform
import re
import subprocess
import sys
import textwrap
import threading
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

import cltensor as ct

from .._array.printing import describe
from .families import FAMILIES, Family, without_host

_PATIENCE = 600  # seconds for one row, after which the driver is taken to hang
_TIMED_SECONDS = 0.05
_MARK = "cltensor row: "
_ROW = "{:<18}{:<11}{:<7}{:>7}{:>9}{:>10}{:>8}{:>9}"

# Every family runs in float32, or else complex64. These run in other kinds of dtype too.
_OTHER_DTYPES = ("int8", "int64", "float16", "bfloat16", "float64", "complex64", "complex128")
_IN_OTHER_DTYPES = ("map", "functions", "total", "matmul")

Case = tuple[str, str]  # the names of a family and of a dtype


class Outcome(NamedTuple):
    """What became of a case. It passed if there is no `problem`."""

    problem: str = ""
    error: float = 0  # in epsilons
    first_seconds: float = 0  # with the compiles
    seconds: float = 0
    bytes: int = 0  # of the operands and results


def anonymous(text: str) -> str:
    """`text` without paths, or the names of the user and the machine."""
    home = os.path.expanduser("~")
    if len(home) > 1:
        text = text.replace(home, "/")
    # A path may have spaces, so it is taken to run past a line's last separator, to punctuation.
    text = re.sub(r"""[^\s'"(=]*[/\\](.*[/\\])?[^\n'":)]*""", "<path>", text)
    names = [os.environ.get(name, "") for name in ("USER", "LOGNAME", "USERNAME")]
    names += [os.path.basename(home), platform.node(), platform.node().partition(".")[0]]
    for name in sorted(filter(None, names), key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "<name>", text, flags=re.I)
    return text


# ---- In the child


def _seconds_each(family: Family, tensors: Sequence[ct.Tensor], runs: int) -> float:
    start = time.perf_counter()
    for _ in range(runs):
        family.run(*tensors)
    ct.synchronize()
    return (time.perf_counter() - start) / runs


def _measure(family: Family, dtype: str, size: int) -> Outcome:
    operands = family.operands(np.dtype(dtype), size)
    tensors = [ct.asarray(x) for x in operands]
    before, start = ct.stats(), time.perf_counter()
    results = family.run(*tensors)
    ct.synchronize()
    first_seconds, after = time.perf_counter() - start, ct.stats()
    if after["host_runs"] > before["host_runs"] or after["launches"] == before["launches"]:
        return Outcome("it did not run on the device")
    error = family.error(operands, results)
    if error > family.epsilons:
        return Outcome(f"wrong values: {error:.3g} epsilons from NumPy's, of {family.epsilons}")
    moved = sum(x.nbytes for x in (*tensors, *results))
    del results
    once = _seconds_each(family, tensors, 1)
    seconds = min(once, _seconds_each(family, tensors, 1 + int(_TIMED_SECONDS / once)))
    return Outcome("", error, first_seconds, seconds, moved)


def _work() -> None:
    """Print the outcome of each case on the command line, up to the first that raises."""
    size, cases = json.loads(sys.argv[1])
    families = {family.name: family for family in FAMILIES}
    with without_host(ct.default_device()):
        for name, dtype in cases:
            try:
                outcome = _measure(families[name], dtype, size)
            except Exception as error:
                print(_MARK + json.dumps([f"{type(error).__name__}: {error}"]), flush=True)
                return
            print(_MARK + json.dumps(outcome), flush=True)


# ---- In the parent


def _outcomes_of_a_child(cases: Sequence[Case], size: int) -> Iterator[tuple[Outcome, str]]:
    """At least one outcome, each with the last that was printed meanwhile, such as a warning."""
    command = [
        sys.executable,
        "-c",
        f"import {__name__} as x; x._work()",
        json.dumps([size, cases]),
    ]
    said: collections.deque[str] = collections.deque(maxlen=4)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as child:
        assert child.stdout
        count = 0
        while count < len(cases):
            timer = threading.Timer(_PATIENCE, child.kill)
            timer.start()
            try:
                line = child.stdout.readline()
            finally:
                timer.cancel()
            _, mark, row = line.partition(_MARK)
            if line and not mark:
                said.append(line)
                continue
            ended = [] if line else [f"the process crashed or hung, with status {child.wait()}"]
            outcome = Outcome(*(ended or json.loads(row)))
            yield outcome, "".join(said)
            said.clear()
            count = len(cases) if outcome.problem else count + 1
        child.kill()


def _outcomes(cases: Sequence[Case], size: int) -> Iterator[tuple[Case, Outcome, str]]:
    done = 0
    while done < len(cases):
        for outcome, said in _outcomes_of_a_child(cases[done:], size):
            yield cases[done], outcome, said
            done += 1


def _cases(device: ct.Device) -> list[Case]:
    cases = []
    for family in FAMILIES:
        others = _OTHER_DTYPES if family.name in _IN_OTHER_DTYPES else ()
        wanted = ("float32" if "f" in family.kinds else "complex64", *others)
        names = [dtype.name for dtype in family.dtypes(device)]
        cases += [(family.name, name) for name in wanted if name in names]
    return cases


def _print_facts(device: ct.Device) -> None:
    prefixes = ("CLTENSOR_", "RUSTICL_", "POCL_")
    settings = [f"{key}={value}" for key, value in os.environ.items() if key.startswith(prefixes)]
    facts = {
        "system": anonymous(f"{platform.system()} {platform.release()}, {platform.machine()}"),
        "device": device.name,
        **describe(device),
        "others": "; ".join(other.name for other in ct.devices() if other is not device),
        "settings": " ".join(map(anonymous, sorted(settings))),
    }
    for key, value in facts.items():
        if value:
            print(textwrap.fill(f"{key:<10}{value}", 100, subsequent_indent=" " * 10))


def report(device: ct.Device, size: int = 0) -> bool:
    """Print the report on the default `device`, and return whether every family passed."""
    size = size or min(1 << 24 if device.kind == "gpu" else 1 << 22, device.max_buffer_bytes // 64)
    _print_facts(device)
    print(f"\nAbout {size:,} elements each. Errors are in epsilons; the first run compiles.")
    print(_ROW.format("family", "dtype", "result", "error", "first s", "ms", "GB/s", "share"))
    cases, failures, bandwidth = _cases(device), 0, 0.0
    for (name, dtype), outcome, said in _outcomes(cases, size):
        if outcome.problem:
            failures += 1
            cells = ["FAILED", *[""] * 5]
        else:
            speed = outcome.bytes / outcome.seconds / 1e9
            bandwidth = speed if name == "bandwidth" else bandwidth
            cells = ["ok", f"{outcome.error:.1f}", f"{outcome.first_seconds:.1f}"]
            cells += [f"{outcome.seconds * 1e3:.3f}", f"{speed:.1f}"]
            cells.append(f"{speed / bandwidth:.0%}" if bandwidth else "")
        print(_ROW.format(name, dtype, *cells).rstrip(), flush=True)
        for line in anonymous(f"{outcome.problem}\n{said}").strip().splitlines()[:12]:
            # A redirected stream on Windows cannot hold every letter that a driver may print.
            print("   ", line[:200].encode("ascii", "backslashreplace").decode(), flush=True)
    print(f"\n{failures} of {len(cases)} FAILED" if failures else f"\nAll {len(cases)} passed")
    return not failures
