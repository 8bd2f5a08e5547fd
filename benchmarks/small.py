"""Small work beside NumPy: first calls, loops over single elements, and short arrays.

Every case is a statement, run as it stands with `xp` as each library, and its result is read.
"""

import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from typing import Any

import numpy as np

import cltensor as ct

from ._harness import BATCHES, Bench, Row
from ._libraries import OURS

FIRST_CALLS = """
x = xp.asarray([3.0, 1.0, 2.0])
z = x + 1j * x[::-1]
m = xp.arange(9.0).reshape(3, 3)
rng = xp.random.default_rng(0)
print(x * 2 + 1, xp.sin(x), x.sum(), x.std(), x.argmax(), xp.exp(z), abs(z), z @ z, xp.sort(x))
print(xp.argsort(x), x.cumsum(), x[x > 1], xp.where(x > 1, x, 0), m @ m, m @ x, m.max(axis=0))
print(rng.random(3), rng.normal(size=3), xp.histogram(x, 2), xp.unique(x))
"""

# The host cannot stand in for a user's own function, so this waits for the first compile.
INTERRUPTED_COMPILE = """
import signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
y = xp.elementwise("sin(a) * tgamma(a)", ("a",))(xp.ones(3, "float32"))
start = time.perf_counter() + 0.05
threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
try:
    y.tolist()
    raise SystemExit("the compile ended before the interrupt")
except KeyboardInterrupt:
    pass
"""

ELEMENT_LOOPS = {
    "read, compute, compare and assign": """
for i in range(1, 200):
    if v[i] > v[i - 1] * 0.5:
        v[i] = (v[i] + v[i - 1]) / 2
result = v[:200]
""",
    "a[i, j] -= a[i, :j] @ a[:j, j]": """
a = m[:24, :24] / 24
for i in range(24):
    for j in range(i):
        a[i, j] -= a[i, :j] @ a[:j, j]
result = a
""",
    "a scalar function": """
result = 0
for i in range(200):
    if abs(xp.sin(0.1 * i)) > 0.5:
        result += 1
""",
    "a scalar random draw": """
result = 0
for i in range(200):
    if rng.random() < 1 and rng.normal() < 99:
        result += 1
""",
}

SINGLE_OPS = {
    "x + y": "f8 f4 f2 c16 i8 u1",
    "x * 3": "f8 c8 i4",
    "x / y": "f8 c16",
    "x > y": "f8 i8",
    "xp.exp(x)": "f8 f4 c16",
    "xp.sin(x)": "f8 f4",
    "xp.sqrt(x)": "f8",
    "x.sum()": "f8 f4 c16 i8 ?",
    "x.max()": "f8 i4",
    "x.mean()": "f8",
    "x.argmax()": "f8",
    "m.sum(0)": "f8",
    "m.sum(1)": "f8",
    "x.cumsum()": "f8",
    "x[x > 1.5]": "f8",
    "x[order]": "f8",
    "x @ y": "f8 f4",
    "m @ m[0]": "f8",
    "m @ m": "f8 f4 c16 i8",
}

CHAINS = {
    "five ops": "(x * y + 2) * x - y / 3",
    "stencil": "(m[2:, 1:-1] + m[:-2, 1:-1] + m[1:-1, 2:] + m[1:-1, :-2]) / 4",
}


def operands(xp: Any, size: int, dtype: str = "f8") -> dict[str, Any]:
    rng, side = np.random.default_rng(0), round(size**0.5)
    x, y, m = rng.uniform(1, 2, size), rng.uniform(1, 2, size), rng.uniform(1, 2, (side, side))
    arrays = {"x": x.astype(dtype), "y": y.astype(dtype), "m": m.astype(dtype)}
    arrays["order"] = rng.permutation(size)
    return {"xp": xp, "asarray": np.asarray} | {name: xp.asarray(a) for name, a in arrays.items()}


def compare(bench: Bench, row: Row, code: str, scopes: dict[str, dict[str, Any]]) -> None:
    """Check `result`, and time the libraries in turns, each by its best batch."""
    results = []
    for scope in scopes.values():
        exec(code, scope)
        results.append(np.asarray(scope["result"]).astype(complex).reshape(-1).view(float))
    row.check(OURS, results[0], results[1], 1e-3)
    timers = {name: timeit.Timer(code, globals=scope) for name, scope in scopes.items()}
    count = int(bench.options.seconds / BATCHES / timers["NumPy"].timeit(2)) + 1
    for _ in range(3):  # A kernel is asked for only once the host has lost some time.
        timers[OURS].timeit(count)
        ct.synchronize()
    for _ in range(2 * BATCHES):
        for name, timer in timers.items():
            row.seconds[name] = min(row.seconds.get(name, np.inf), timer.timeit(count) / count)


def expression(bench: Bench, row: Row, text: str, size: int, dtype: str = "f8") -> None:
    scopes = {OURS: operands(ct, size, dtype), "NumPy": operands(np, size, dtype)}
    read = "float" if text.startswith(("x.", "x @")) and "cum" not in text else "asarray"
    compare(
        bench,
        row,
        f"result = {'complex' if read == 'float' and 'c' in dtype else read}({text})",
        scopes,
    )


def element_loop(bench: Bench, row: Row, code: str, size: int) -> None:
    scopes = {}
    for name, xp in [(OURS, ct), ("NumPy", np)]:
        scopes[name] = scope = operands(xp, size)
        scope["rng"] = xp.random.default_rng(0)
        for _ in range(3):  # The larger size is the device's work, once its kernels are ready.
            scope |= {"v": xp.sqrt(scope["x"]), "m": xp.sqrt(scope["m"])}
            ct.realize(*(array for array in scope.values() if isinstance(array, ct.Tensor)))
            ct.synchronize()
    compare(bench, row, code, scopes)


def cold_seconds(module: str, work: str) -> float:
    """From `start` to the end of `work`, in a new process with empty caches and listed devices."""
    code = f"""import time, {module} as xp
getattr(xp, "devices", list)()
start = time.perf_counter()
{work}
print(time.perf_counter() - start)"""
    with tempfile.TemporaryDirectory() as folder:
        caches = dict.fromkeys(["CLTENSOR_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"], folder)
        environment = os.environ | caches | {"PYTHONPATH": str(Path(ct.__file__).parents[1])}
        return float(
            subprocess.check_output([sys.executable, "-c", code], env=environment).split()[-1]
        )


def run(bench: Bench) -> None:
    wants, shrink = bench.options.wants, bench.options.shrink
    if wants("first calls"):
        with bench.case("20 first calls, from empty caches") as row:
            row.seconds = {
                name: cold_seconds(name.lower(), FIRST_CALLS) for name in (OURS, "NumPy")
            }
            row.at_most("seconds", row.seconds[OURS], 0.3)
    if wants("Ctrl-C"):
        with bench.case("Ctrl-C during a compile") as row:
            row.seconds[OURS] = cold_seconds("cltensor", INTERRUPTED_COMPILE)
            row.at_most("seconds", row.seconds[OURS], 0.2)
    for name in filter(wants, ELEMENT_LOOPS):
        for size in (1000, max(2**22 // shrink, 1000))[: 1 if "scalar" in name else 2]:
            with bench.case(f"{name}, in {size:,} elements") as row:
                element_loop(bench, row, ELEMENT_LOOPS[name], size)
                row.time_at_most("NumPy", 3)
    for text in filter(wants, SINGLE_OPS):
        for dtype in SINGLE_OPS[text].split():
            for size in (100, 1000, 10_000, 100_000):
                with bench.case(f"{text} on {size:,} {np.dtype(dtype)}") as row:
                    expression(bench, row, text, size, dtype)
                    row.time_at_most("NumPy", 1.5 if size >= 1000 else 3)
    for name in filter(wants, CHAINS):
        for size in (4**power for power in range(5, 13) if 4**power <= max(2**24 // shrink, 1024)):
            with bench.case(f"{name} on {size:,} float64", name) as row:
                row.size = size
                expression(bench, row, CHAINS[name], size)
                row.time_at_most("NumPy", 1)
