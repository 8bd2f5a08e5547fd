"""Matrix products beside cuBLAS (through PyTorch) or OpenBLAS (through NumPy), and CLBlast."""

import ctypes
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cltensor as ct

from ._harness import Bench, Row, time_calls
from ._libraries import OURS, Library

CLBLAST = "CLBlast"
FORMS = ("A @ B", "A @ B.T", "A.T @ B")
TOLERANCES = {"float16": 5e-4, "bfloat16": 4e-3, "tf32": 1e-3, "float32": 5e-6, "float64": 1e-14}

# OpenBLAS's threads spin for a while after a call, and would take the cores from the next library.
SPIN_SECONDS = 0.2


@dataclass(frozen=True)
class Case:
    """`batch` products of m x k by k x n, and the least speed as a multiple of the peer's."""

    kind: str
    shape: tuple[int, int, int, int]
    form: str
    target: float | None

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of the operands."""
        return np.dtype("float32" if self.kind == "tf32" else self.kind)

    @property
    def transposed(self) -> tuple[bool, bool]:
        """Whether each operand is the transpose of what is stored."""
        return "A.T" in self.form, "B.T" in self.form

    def __str__(self) -> str:
        batch, m, k, n = self.shape
        return f"{self.kind} {f'{batch} of ' * (batch > 1)}{m} x {k} x {n}, {self.form}"


def list_cases(gpu: bool) -> Iterator[Case]:
    def cube(n: int) -> tuple[int, int, int, int]:
        return 1, n, n, n

    halves, reals = ("float16", "bfloat16"), ("float32", "float64")
    awkward = [cube(1024), (1, 4001, 3001, 2003), (96, 512, 64, 512)]
    table: list[tuple[Any, ...]] = [(reals, [cube(1024), cube(2048)], FORMS, 0.85)]
    if gpu:
        table = [
            (halves, [cube(4096), cube(8192)], FORMS, 0.75),
            (["float32"], [cube(4096)], FORMS, 0.9),
            (["tf32"], [cube(4096)], FORMS, None),
            (["float64"], [cube(4096)], FORMS, 0.7),
            (halves + reals, awkward, FORMS, 0.5),
            (halves + reals, [(1, 32, 4096, 4096)], FORMS, 0.9),
            (halves + reals, [(1, 16384, 4096, 1), (1, 1, 16384, 4096)], FORMS[:1], 0.9),
        ]
    for kinds, shapes, forms, target in table:
        yield from (Case(kind, s, form, target) for kind in kinds for s in shapes for form in forms)


@cache
def noise(dtype: np.dtype[Any], size: int, seed: int) -> NDArray[Any]:
    return np.random.default_rng(seed).standard_normal(size, np.float32).astype(dtype)


@cache
def resident_noise(library: Library, dtype: np.dtype[Any], size: int, seed: int) -> Any:
    values = noise(dtype, size, seed)
    if library.package == "torch" and dtype == ct.bfloat16:
        return library.upload(values.view(np.int16)).view(library.xp.bfloat16)
    return library.upload(values)


def operands(case: Case, draw: Callable[[int], Any]) -> Iterator[Any]:
    """Both operands, as views of the start of what `draw(seed)` gives."""
    batch, m, k, n = case.shape
    for seed, shape in enumerate([(m, k), (k, n)]):
        stored = shape[::-1] if case.transposed[seed] else shape
        stack = draw(seed)[: batch * shape[0] * shape[1]].reshape((batch,) * (batch > 1) + stored)
        yield stack.mT if case.transposed[seed] else stack


def pick(length: int) -> slice:
    """About 64 evenly spread lines, among them the last."""
    step = length // 64 | 1
    return slice((length - 1) % step, None, step)


def fetch_sample(library: Library, product: Any) -> NDArray[np.float64]:
    picked = product[..., pick(product.shape[-2]), pick(product.shape[-1])]
    return library.download(picked.double() if library.package == "torch" else picked).astype(float)


def prepare_clblast(case: Case, a: ct.Tensor, b: ct.Tensor) -> Callable[[], ct.Tensor]:
    """A call of whichever of CLBlast's own routines suits the shape."""
    batch, m, k, n = case.shape
    single = case.kind == "float32"
    scalar, size = ctypes.c_float if single else ctypes.c_double, ctypes.c_size_t
    out = ct.zeros((*a.shape[:-1], n), dtype=case.dtype)
    row_major, as_is, transposed = 101, 111, 112

    def operand(tensor: ct.Tensor, *strides: int) -> list[Any]:
        return [ctypes.c_void_p(tensor.cl_buffer()[0]), size(0), *map(size, strides)]

    if min(m, n) == 1:
        matrix, vector, order = (a, b, as_is) if n == 1 else (b, a, transposed)
        name, head = "gemv", [order, *map(size, matrix.shape)]
        x, y, z, tail = operand(matrix, matrix.shape[1]), operand(vector, 1), operand(out, 1), []
    else:
        name = "gemm" if batch == 1 else "gemmStridedBatched"
        head = [*(transposed if each else as_is for each in case.transposed), *map(size, (m, n, k))]
        x = operand(a, m if case.transposed[0] else k, *[m * k] * (batch > 1))
        y = operand(b, k if case.transposed[1] else n, *[k * n] * (batch > 1))
        z, tail = operand(out, n, *[m * n] * (batch > 1)), [size(batch)] * (batch > 1)
    routine = getattr(ctypes.CDLL("libclblast.so.1"), f"CLBlast{'S' if single else 'D'}{name}")
    queue = ctypes.byref(ctypes.c_void_p(a.device.cl_handles()["queue"]))

    def call() -> ct.Tensor:
        if status := routine(
            row_major, *head, scalar(1), *x, *y, scalar(0), *z, *tail, queue, None
        ):
            raise RuntimeError(f"{name} gave the status {status}")
        return out

    return call


def multiply(xp: Any, a: Any, b: Any) -> Any:
    return a @ b


@contextmanager
def peer_precision(library: Library, case: Case) -> Iterator[None]:
    """Let PyTorch use tf32 for a case that does."""
    if case.kind != "tf32":
        yield
        return
    library.xp.backends.cuda.matmul.allow_tf32 = True
    try:
        yield
    finally:
        library.xp.backends.cuda.matmul.allow_tf32 = False


def measure(bench: Bench, row: Row, case: Case, size: int) -> None:
    options = bench.options
    peer = "PyTorch" if options.gpu else "NumPy"
    batch, m, k, n = case.shape
    a, b = operands(case, partial(noise, case.dtype, size))
    expected = a[..., pick(m), :].astype(float) @ b[..., pick(n)].astype(float)
    errors = {}

    def time_product(name: str, library: Library, call: Callable[[], Any]) -> None:
        result = fetch_sample(library, library.warm(call))
        row.check(name, result, expected, TOLERANCES[case.kind])
        errors[name] = np.linalg.norm(result - expected)
        time.sleep(0 if options.gpu else SPIN_SECONDS)
        row.seconds[name] = time_calls(call, library.wait, options.seconds)

    ours, *others = options.libraries(peer)
    resident = partial(resident_noise, ours, case.dtype, size)
    x, y = operands(case, resident)
    route = re.findall(r"route \w+", ct.explain(x @ y))[0]
    time_product(OURS, ours, partial(ours.eager(multiply), x, y))
    for library in others:
        with row.attempt(peer), peer_precision(library, case):
            x, y = operands(case, partial(resident_noise, library, case.dtype, size))
            time_product(peer, library, partial(library.eager(multiply), x, y))
    if options.peers and ct._core.has_clblast() and case.kind in ("float32", "float64"):
        with row.attempt(CLBLAST):
            # Copies, as sharing a buffer would change how later cases are run.
            x, y = operands(case, lambda seed: resident(seed).copy())
            time_product(CLBLAST, ours, prepare_clblast(case, x, y))

    if case.target:
        row.speed_at_least(peer, case.target)
    row.speed_at_least(CLBLAST, 1)
    if options.gpu and case.kind == "float32" and peer in errors:
        row.at_most(f"error / {peer}'s", errors[OURS] / errors[peer], 2)
    row.notes.append(f"{route}, {2e-12 * batch * m * k * n / row.seconds[OURS]:.3g} TFLOP/s")


def run(bench: Bench) -> None:
    options = bench.options
    size = (2**26 if options.gpu else 2**22) // options.shrink
    for case in list_cases(options.gpu):
        if options.wants(f"matmul {case}") and case.dtype in ct.default_device().dtypes:
            batch, *sides = case.shape
            m, k, n = (-(-side // options.shrink) for side in sides)
            shrunk = Case(case.kind, (batch, m, k, n), case.form, case.target)
            precision = ct.matmul_precision("tf32" if case.kind == "tf32" else "full")
            with bench.case(str(shrunk), "matmul") as row, precision:
                measure(bench, row, shrunk, size)
    noise.cache_clear()
    resident_noise.cache_clear()
