"""Two-dimensional turbulence in a periodic box, by a pseudo-spectral method, saved as a picture.

python examples/flow.py [--size 256] [--time 6] [--output flow.png] [--numpy]

The solver is plain NumPy code, which takes the array namespace as `xp`.
"""

import argparse
import math
import time
from typing import Any, NamedTuple

import numpy as np

import cltensor as ct

Array = Any


class Grid(NamedTuple):
    """What the solver multiplies the vorticity's spectrum by, bin by bin."""

    d_dx: Array
    d_dy: Array
    inverse_laplacian: Array  # gives the stream function
    unaliased: Array  # 1 at the wavenumbers that no product can fold back to, and 0 elsewhere
    damping: Array  # by viscosity, in half a step


def time_step(size: int) -> float:
    """Short enough for a flow whose speed is about 1."""
    return 1.5 / size


def least_viscosity(size: int) -> float:
    """Enough to smooth what is finer than the grid."""
    return 40 / size**2


def make_grid(xp: Any, size: int, viscosity: float, dtype: Any) -> Grid:
    """For a box of side 2 pi, in which wavenumbers are whole."""
    ky = xp.fft.fftfreq(size, 1 / size).astype(dtype)[:, None]
    kx = xp.fft.rfftfreq(size, 1 / size).astype(dtype)[None, :]
    k2 = kx**2 + ky**2
    return Grid(
        d_dx=1j * kx,
        d_dy=1j * ky,
        inverse_laplacian=-1 / xp.maximum(k2, 1),
        unaliased=((abs(kx) < size / 3) & (abs(ky) < size / 3)).astype(dtype),
        damping=xp.exp(-viscosity * k2 * (time_step(size) / 2)),
    )


def advection(xp: Any, grid: Grid, spectrum: Array) -> Array:
    """How fast the flow changes its own vorticity. Derivatives are spectral, and products not."""
    stream = grid.inverse_laplacian * spectrum
    u, v = xp.fft.irfft2(-grid.d_dy * stream), xp.fft.irfft2(grid.d_dx * stream)
    slope_x, slope_y = xp.fft.irfft2(grid.d_dx * spectrum), xp.fft.irfft2(grid.d_dy * spectrum)
    return -grid.unaliased * xp.fft.rfft2(u * slope_x + v * slope_y)


def step(xp: Any, grid: Grid, spectrum: Array) -> Array:
    """One Runge-Kutta step of the fourth order, with viscosity as an exact integrating factor."""
    dt, half = time_step(len(spectrum)), grid.damping
    a = advection(xp, grid, spectrum)
    b = advection(xp, grid, half * (spectrum + dt / 2 * a))
    c = advection(xp, grid, half * spectrum + dt / 2 * b)
    d = advection(xp, grid, half * (half * spectrum + dt * c))
    return half * (half * (spectrum + dt / 6 * a) + dt / 3 * (b + c)) + dt / 6 * d


def simulate(xp: Any, vorticity: Array, steps: int, viscosity: float) -> Array:
    """The square field `vorticity`, of even size, after so many steps."""
    grid = make_grid(xp, len(vorticity), viscosity, vorticity.dtype)
    spectrum = xp.fft.rfft2(vorticity)
    for _ in range(steps):
        spectrum = step(xp, grid, spectrum)
    return xp.fft.irfft2(spectrum)


def random_vorticity(xp: Any, size: int, dtype: Any = np.float32) -> Array:
    """Eddies about a sixth of the box across."""
    noise = xp.asarray(np.random.default_rng(0).standard_normal((size, size), dtype))
    k = xp.hypot(xp.fft.fftfreq(size, 1 / size)[:, None], xp.fft.rfftfreq(size, 1 / size))
    field = xp.fft.irfft2(xp.fft.rfft2(noise) * (k**2 * xp.exp(-((k / 5) ** 2))).astype(dtype))
    return 4 * field / field.std()


def save_picture(path: str, fields: dict[str, Array]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 5.4), layout="constrained")
    for axes, (title, field) in zip(figure.subplots(1, len(fields)), fields.items(), strict=True):
        axes.imshow(field, cmap="RdBu_r", vmin=-10, vmax=10, origin="lower")
        axes.set(title=title, xticks=[], yticks=[])
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=256, help="points along each side")
    parser.add_argument("--time", type=float, default=6, help="how long the flow runs")
    parser.add_argument("--output", default="flow.png")
    parser.add_argument("--numpy", action="store_true", help="run the same code on NumPy")
    arguments = parser.parse_args()
    size = arguments.size
    if size < 8 or size % 2:
        parser.error(f"--size must be even and at least 8, not {size}")
    if not 0 <= arguments.time < math.inf:
        parser.error(f"--time must be finite and not negative, not {arguments.time}")

    xp, where = (np, "NumPy") if arguments.numpy else (ct, ct.default_device().name)
    steps = round(arguments.time / time_step(size))
    first = random_vorticity(np, size)
    start = time.perf_counter()
    last = np.asarray(simulate(xp, xp.asarray(first), steps, least_viscosity(size)))
    print(f"{steps} steps of {size} x {size} took {time.perf_counter() - start:.1f} s on {where}")
    save_picture(
        arguments.output, {"Vorticity at first": first, f"At time {arguments.time:g}": last}
    )
    print(f"Saved {arguments.output}")


if __name__ == "__main__":
    main()
