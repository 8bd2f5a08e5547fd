"""What `import cltensor` costs, beside importing the two packages that it needs."""

import os
import statistics
import subprocess
import sys
from pathlib import Path

import cltensor as ct

from ._harness import Bench
from ._libraries import OURS

PEER = "NumPy and ml_dtypes"
ROUNDS = 9


def import_seconds(modules: str) -> float:
    """Timed inside a new interpreter, so that Python's own start does not flatter the ratio."""
    code = f"from time import perf_counter as now; t = now(); import {modules}; print(now() - t)"
    environment = os.environ | {"PYTHONPATH": str(Path(ct.__file__).parents[1])}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    return float(subprocess.check_output([sys.executable, "-c", code], env=environment))


def run(bench: Bench) -> None:
    if bench.options.wants("import"):
        with bench.case("import") as row:
            imports = {OURS: "cltensor", PEER: "numpy, ml_dtypes"}
            rounds = [list(map(import_seconds, imports.values())) for _ in range(ROUNDS)]
            row.seconds |= zip(
                imports, map(statistics.median, zip(*rounds, strict=True)), strict=True
            )
            row.time_at_most(PEER, 1.5)
