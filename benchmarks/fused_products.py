"""Products with elementwise work in their kernels: in the store, and on quantised weights.

PyTorch uses its own operators; by float16 weights it needs a vector of float16 too. The memory's
bandwidth is that of a plain sum over as many float32 numbers as there are weights.
"""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cltensor as ct

from ._harness import Bench, Row, format_seconds, time_calls
from ._libraries import OURS, Library

PEER, BARE = "PyTorch", "bare product"
GROUP = 128  # of 4-bit weights that share a scale

Array = NDArray[Any]


def functions(xp: Any) -> Any:
    return ct.nn if xp is ct else xp.nn.functional


def gelu(y: Array) -> Array:
    return y * (1 + np.array([math.erf(each / math.sqrt(2)) for each in y])) / 2


# For each: what follows `x @ w + b`, the same in NumPy, and the most time over the bare product's.
EPILOGUES: dict[str, tuple[Callable[..., Any], Callable[..., Array], float | None]] = {
    "relu(x @ w + b)": (lambda nn, y, _: nn.relu(y), lambda y, _: y.clip(0), 1.1),
    "gelu(x @ w + b)": (lambda nn, y, _: nn.gelu(y), lambda y, _: gelu(y), None),
    "x @ w + b + residual": (lambda _, y, residual: y + residual, np.add, None),
}


def from_4_bits(xp: Any, packed: Any, scales: Any) -> Any:
    levels = xp.stack([packed & 15, packed >> 4], -1).reshape(*scales.shape, GROUP)
    return ((levels.astype(scales.dtype) - 8) * scales[..., None]).reshape(len(packed), -1)


# For each format: its bits, how it is unpacked, and the least share of the bandwidth.
FORMATS: dict[str, tuple[int, Callable[..., Any], float | None]] = {
    "float16": (16, lambda xp, w, scales: w, None),
    "8-bit": (8, lambda xp, w, scales: w * scales, 0.8),
    "4-bit": (4, from_4_bits, 0.8),
}


def noise(seed: int, *shape: int) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def time_checked(
    bench: Bench, row: Row, library: Library, call: Callable[[], Any], last_row: Array
) -> None:
    start = time.perf_counter()
    library.wait(call())
    first = time.perf_counter() - start
    result = library.download(library.warm(call)[-1, -len(last_row) :])
    row.check(library.name, result, last_row, 1e-3 if result.itemsize == 2 else 1e-5)
    row.seconds[library.name] = time_calls(call, library.wait, bench.options.seconds)
    if library.name == OURS:
        row.notes.append(f"first call {format_seconds(first)}")


def measure_epilogue(bench: Bench, row: Row, name: str, arrays: list[Array]) -> None:
    finish, reference, target = EPILOGUES[name]
    x, w, b, residual = arrays

    def work(xp: Any, x: Any, w: Any, b: Any, residual: Any) -> Any:
        return finish(functions(xp), x @ w + b if xp is ct else xp.addmm(b, x, w), residual)

    expected = reference(x[-1].astype(float) @ w + b, residual[-1])
    for library in bench.options.libraries(PEER):
        with row.attempt(library.name):
            tensors = [library.upload(each) for each in arrays]
            time_checked(bench, row, library, partial(library.eager(work), *tensors), expected)
            if library.name == OURS:
                bare = partial(library.eager(lambda xp, x, w, *_: x @ w), *tensors)
                library.warm(bare)
                row.seconds[BARE] = time_calls(bare, library.wait, bench.options.seconds)
    if target and bench.options.gpu:
        row.time_at_most(BARE, target)


def quantised(bits: int, n: int, k: int) -> tuple[Array, Array]:
    """Weights and their scales."""
    scales = noise(1, n, k // GROUP if bits == 4 else 1)
    if bits == 16:
        return np.tile(noise(2, n, GROUP).astype("float16"), k // GROUP), scales
    raw = np.frombuffer(bytearray(np.random.default_rng(2).bytes(n * k * bits // 8)), "uint8")
    return raw.view("int8" if bits == 8 else "uint8").reshape(n, -1), scales


def measure_bandwidth(bench: Bench, size: int) -> float:
    """The bytes that a plain sum reads in a second."""
    (ours,) = bench.options.libraries()
    call = partial(ours.eager(lambda xp, x: x.sum()), ct.asarray(np.ones(size // 4, "float32")))
    ours.warm(call)
    return size / time_calls(call, ours.wait, bench.options.seconds)


def measure_weights(bench: Bench, row: Row, name: str, n: int, k: int, bandwidth: float) -> None:
    bits, unpack, target = FORMATS[name]
    x, (w, scales) = noise(0, 1, k).astype("float16").astype("float32"), quantised(bits, n, k)
    expected = unpack(np, w[-64:], scales[-64:]).astype(float) @ x[0]
    ours, *peers = bench.options.libraries(PEER)
    product = ours.eager(lambda xp, x, *stored: x @ unpack(xp, *stored).T)
    time_checked(bench, row, ours, partial(product, *map(ct.asarray, (x, w, scales))), expected)
    for library in peers if bits == 16 else ():
        with row.attempt(library.name):
            halves = library.upload(x.astype("float16")), library.upload(w)
            time_checked(
                bench, row, library, partial(functions(library.xp).linear, *halves), expected
            )
    speed = (w.nbytes + scales.nbytes * (bits < 16)) / row.seconds[OURS]
    row.notes.append(f"{speed / 1e9:.0f} of {bandwidth / 1e9:.0f} GB/s")
    if target and bench.options.gpu:
        row.at_least("share of the bandwidth", speed / bandwidth, target)


def run(bench: Bench) -> None:
    options = bench.options

    def shrunk(*sides: int) -> list[int]:
        return [max(side // options.shrink // GROUP, 1) * GROUP for side in sides]

    dtype = "float16" if options.gpu else "float32"
    for shape in [(4096, 4096, 4096), (16384, 1024, 4096)] if options.gpu else [(1024,) * 3]:
        m, k, n = shrunk(*shape)
        for name in filter(options.wants, EPILOGUES):
            shapes = (m, k), (k, n), (n,), (m, n)
            with bench.case(f"{dtype} {name}, {m} x {k} x {n}", "fused products") as row:
                arrays = [noise(seed, *each).astype(dtype) for seed, each in enumerate(shapes)]
                measure_epilogue(bench, row, name, arrays)

    n, k = shrunk(28672, 8192) if options.gpu else shrunk(11008, 4096)
    names = [name for name in FORMATS if options.wants(f"a vector by {name} weights")]
    bandwidth = measure_bandwidth(bench, 4 * n * k) if names else 0
    for name in names:
        with bench.case(f"a vector by {name} weights, {n} x {k}", "fused products") as row:
            measure_weights(bench, row, name, n, k, bandwidth)
