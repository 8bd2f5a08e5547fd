"""Layers of `conv2d` beside PyTorch's, which are cuDNN's on a GPU and oneDNN's on a CPU.

PyTorch may try all of cuDNN's algorithms and keep the fastest, but may not round to tf32.
"""

import math
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import cltensor as ct

from ._harness import Bench, Row, format_seconds, time_calls
from ._libraries import OURS, Library, PyTorch

PEER = "PyTorch"
SHIFT = 4096  # of the gradient in the noise: equal to the input, it would overflow float16
TOLERANCES = {"float16": 2e-3, "float32": 1e-5}


class Layer(NamedTuple):
    """Square images and filters, padded by half of the taps."""

    channels: int
    side: int
    filters: int
    taps: int = 3
    stride: int = 1
    groups: int = 1

    def shapes(self, batch: int) -> list[tuple[int, ...]]:
        """Those of the input, the weight and the result."""
        side = (self.side - 1) // self.stride + 1
        return [
            (batch, self.channels, self.side, self.side),
            (self.filters, self.channels // self.groups, self.taps, self.taps),
            (batch, self.filters, side, side),
        ]


class Case(NamedTuple):
    layer: Layer
    dtype: str
    is_backward: bool = False
    target: float | None = None

    def __str__(self) -> str:
        channels, side, filters, taps, stride, groups = self.layer
        words = [f"{self.dtype} {taps}x{taps}", f"{channels}x{side}x{side} to {filters}"]
        words += [f"stride {stride}"] * (stride > 1) + ["depthwise"] * (groups > 1)
        return ", ".join(words + ["backward"] * self.is_backward)


RESNET = [Layer(64 << i, 56 >> i, 64 << i) for i in range(4)]
OTHERS = [
    Layer(3, 224, 64, taps=7, stride=2),
    Layer(64, 56, 128, stride=2),
    Layer(256, 14, 1024, taps=1),
    Layer(128, 56, 128, groups=128),
]


def list_cases(gpu: bool) -> Iterator[Case]:
    for dtype, limit in (("float16", 1.5), ("float32", 1)) if gpu else (("float32", None),):
        yield from (Case(layer, dtype, target=limit) for layer in RESNET)
        yield from (Case(layer, dtype) for layer in OTHERS)
        yield from (Case(layer, dtype, True) for layer in (RESNET[1], OTHERS[1], OTHERS[3]))


@cache
def noise(size: int) -> NDArray[np.float32]:
    """Multiples of 1/32, which every dtype holds. Each operand is a part of this."""
    return np.random.default_rng(0).integers(-32, 33, size, np.int8).astype(np.float32) / 32


@cache
def resident_noise(library: Library, size: int) -> Any:
    return library.upload(noise(size))


def operands(layer: Layer, batch: int, values: Any) -> list[Any]:
    """The input, the weight and the result's gradient."""
    parts = zip((0, 0, SHIFT), layer.shapes(batch), strict=True)
    return [values[start : start + math.prod(shape)].reshape(shape) for start, shape in parts]


def reference(layer: Layer, x: NDArray[Any], w: NDArray[Any], g: NDArray[Any]) -> list[Any]:
    """Element [-1, -1] of the result, and of the gradients of `x` and `w`."""
    half, reach = layer.taps // 2, (g.shape[-1] - 1) * layer.stride + 1
    around = (0, 0), (half, half), (half, half)
    image = np.pad(x[-1, -w.shape[1] :].astype(float), around)
    planes = np.pad(x[:, -1].astype(float), around)
    filters = slice(-layer.filters // layer.groups, None)
    y, dx, dw = np.zeros(g.shape[2:]), np.zeros(image.shape[1:]), np.zeros(w.shape[2:])
    for i, j in np.ndindex(dw.shape):
        rows, columns = slice(i, i + reach, layer.stride), slice(j, j + reach, layer.stride)
        y += np.tensordot(w[-1, :, i, j], image[:, rows, columns], 1)
        dx[rows, columns] += np.tensordot(w[filters, -1, i, j], g[-1, filters], 1)
        dw[i, j] = (g[:, -1] * planes[:, rows, columns]).sum()
    return [y, dx[half : half + layer.side, half : half + layer.side], dw]


def prepare(library: Library, case: Case, batch: int, size: int) -> Callable[[], Any]:
    """A call that starts the pass, and gives a tuple."""
    layer, xp, is_torch = case.layer, library.xp, isinstance(library, PyTorch)
    if is_torch:
        xp.backends.cudnn.benchmark, xp.backends.cudnn.allow_tf32 = True, False
    dtype = getattr(xp, case.dtype)
    arrays = operands(layer, batch, resident_noise(library, size))
    x, w, g = ((each.to(dtype) if is_torch else each.astype(dtype)).detach() for each in arrays)
    conv2d = (xp.nn.functional if is_torch else xp.nn).conv2d
    convolve = partial(conv2d, x, w, None, layer.stride, layer.taps // 2, 1, layer.groups)
    if not case.is_backward:
        return library.eager(lambda _: (convolve(),))
    x.requires_grad = w.requires_grad = True
    y = convolve()
    if is_torch:
        return partial(xp.autograd.grad, y, (x, w), g, retain_graph=True)
    return library.eager(lambda _: ct.grad(y, (x, w), gradient=g))


def measure(bench: Bench, row: Row, case: Case, batch: int, size: int) -> None:
    expected = reference(case.layer, *operands(case.layer, batch, noise(size)))
    for library in bench.options.libraries(PEER):
        with row.attempt(library.name):
            call = prepare(library, case, batch, size)
            start = time.perf_counter()
            library.wait(results := call())
            first = time.perf_counter() - start
            for result, wanted in zip(results, expected[case.is_backward :], strict=False):
                got = library.download(result[-1, -1])
                row.check(library.name, got, wanted, TOLERANCES[case.dtype])
            row.seconds[library.name] = time_calls(call, library.wait, bench.options.seconds)
            if library.name == OURS:
                with ct.profile() as profile:
                    call()
                busiest = max(profile.launches, key=lambda launch: launch.operations)
                row.notes.append(f"{busiest.label}, first call {format_seconds(first)}")
    if case.target:
        row.time_at_most(PEER, case.target)


def run(bench: Bench) -> None:
    options = bench.options
    batch = max((64 if options.gpu else 16) // options.shrink, 1)
    cases = [case for case in list_cases(options.gpu) if options.wants(str(case))]
    sizes = [math.prod(shape) for case in cases for shape in case.layer.shapes(batch)]
    for case in cases:
        with bench.case(f"{case}, batch {batch}", "convolution") as row:
            measure(bench, row, case, batch, max(sizes) + SHIFT)
    noise.cache_clear()
    resident_noise.cache_clear()
