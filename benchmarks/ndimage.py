"""Image filters and interpolation, beside cupyx.scipy on a GPU or SciPy on a CPU."""

import importlib
import math
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np

from ._harness import Bench, Row, sample, time_calls
from ._libraries import OURS, Library

PACKAGES = {OURS: "cltensor.scipy", "CuPy": "cupyx.scipy", "NumPy": "scipy"}
WEIGHTS = {n: np.random.default_rng(n).random((n, n), np.float32) for n in (3, 5, 9)}

# The most time for each kind of case, as a multiple of CuPy's and of SciPy's.
LIMITS = {"linear": (1, 0.5), "median": (1.5, 1.5), "interpolation": (1.5, 1.5), "other": (0, 1.5)}

# Each takes a library's ndimage and its operands. Weights lie where that library wants them.
CASES: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "correlate 3 x 3": ("linear", lambda nd, a: nd.correlate(a.image, a.weights[3])),
    "convolve 5 x 5": ("linear", lambda nd, a: nd.convolve(a.image, a.weights[5])),
    "convolve 9 x 9": ("linear", lambda nd, a: nd.convolve(a.image, a.weights[9])),
    "gaussian_filter 2": ("linear", lambda nd, a: nd.gaussian_filter(a.image, 2)),
    "gaussian_filter 10": ("linear", lambda nd, a: nd.gaussian_filter(a.image, 10)),
    "uniform_filter 5": ("linear", lambda nd, a: nd.uniform_filter(a.image, 5)),
    "sobel": ("linear", lambda nd, a: nd.sobel(a.image)),
    "laplace": ("linear", lambda nd, a: nd.laplace(a.image)),
    "median_filter 3": ("median", lambda nd, a: nd.median_filter(a.image, 3)),
    "median_filter 5": ("median", lambda nd, a: nd.median_filter(a.image, 5)),
    "median_filter 7": ("median", lambda nd, a: nd.median_filter(a.image, 7)),
    "median_filter 9": ("median", lambda nd, a: nd.median_filter(a.image, 9)),
    "map_coordinates order 1": (
        "interpolation",
        lambda nd, a: nd.map_coordinates(a.image, a.warp, order=1),
    ),
    "map_coordinates order 3": ("interpolation", lambda nd, a: nd.map_coordinates(a.image, a.warp)),
    "shift order 1": ("interpolation", lambda nd, a: nd.shift(a.image, (2.5, -1.25), order=1)),
    "shift order 3": ("interpolation", lambda nd, a: nd.shift(a.image, (2.5, -1.25))),
    "zoom order 1": ("interpolation", lambda nd, a: nd.zoom(a.image, 1.25, order=1, mode="mirror")),
    "zoom order 3": ("interpolation", lambda nd, a: nd.zoom(a.image, 1.25, mode="mirror")),
    "rotate order 1": (
        "interpolation",
        lambda nd, a: nd.rotate(a.image, 30, order=1, mode="mirror"),
    ),
    "rotate order 3": ("interpolation", lambda nd, a: nd.rotate(a.image, 30, mode="mirror")),
    "RegularGridInterpolator": ("interpolation", lambda nd, a: a.interpolator(a.points)),
    "maximum_filter 5": ("other", lambda nd, a: nd.maximum_filter(a.image, 5)),
    "binary_erosion": ("other", lambda nd, a: nd.binary_erosion(a.mask)),
}


def operands(library: Library, side: int) -> SimpleNamespace:
    """A float32 image of noise, a smooth warp of it, and points scattered over it."""
    rng, line = np.random.default_rng(0), np.arange(side, dtype=np.float32)
    image = library.upload(rng.random((side, side), np.float32))
    down, across = line[:, None] + 5 * np.sin(line / 50), line + 5 * np.cos(line / 70)[:, None]
    interpolate = importlib.import_module(f"{PACKAGES[library.name]}.interpolate")
    grid = (library.upload(line),) * 2
    return SimpleNamespace(
        image=image,
        mask=library.eager(lambda xp: image > 0.1)(),
        weights={n: library.upload(w) if library.name == "CuPy" else w for n, w in WEIGHTS.items()},
        warp=library.upload(np.stack([down, across])),
        points=library.upload(rng.random((side * side // 4, 2), np.float32) * (side - 1)),
        interpolator=interpolate.RegularGridInterpolator(grid, image, bounds_error=False),
    )


def measure(bench: Bench, row: Row, function: Any, arrays: dict[Library, Any]) -> None:
    """Time each library. The peer comes first, and its result is the one to match."""
    expected = None
    for library, given in arrays.items():
        module = importlib.import_module(f"{PACKAGES[library.name]}.ndimage")
        call = partial(library.eager(lambda xp, *both: function(*both)), module, given)
        start = time.perf_counter()
        library.wait(result := call())
        seconds = time.perf_counter() - start
        values = library.download(sample(result if library.host_only else library.warm(call))[0])
        if library.name == OURS:
            row.notes.append(f"first call {seconds:.2f} s")
            # CuPy's coordinates are float32, which is a few parts in 10,000 of a pixel here.
            row.check(OURS, values, expected, 1e-3 if bench.options.gpu else 1e-5)
        expected = values
        name = "SciPy" if library.name == "NumPy" else library.name
        row.seconds[name] = time_calls(call, library.wait, bench.options.seconds)


def run(bench: Bench) -> None:
    options = bench.options
    ours, *peers = options.libraries(*(["CuPy"] if options.gpu else []), "NumPy")
    if not peers or (peers[0].name == "NumPy" and not find_spec("scipy")):
        print("needs CuPy or SciPy, to check the results")
        return
    side = max((4096 if options.gpu else 2048) // math.isqrt(options.shrink), 16)
    arrays = {library: operands(library, side) for library in (peers[0], ours)}
    for name, (kind, function) in CASES.items():
        if options.wants(name):
            with bench.case(f"{name}, {side} x {side}", f"ndimage {kind}") as row:
                measure(bench, row, function, arrays)
                over_cupy, over_scipy = LIMITS[kind]
                if not options.gpu:
                    row.time_at_most("SciPy", over_scipy)
                elif over_cupy:
                    row.time_at_most("CuPy", over_cupy)
    for library in arrays:
        library.release()
