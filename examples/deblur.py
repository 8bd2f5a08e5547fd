"""Deblur a photo by Richardson-Lucy deconvolution, with cltensor.scipy.ndimage.

python examples/deblur.py [photo] [--sigma 1.5] [--steps 50] [--output deblurred.png]

Your own photo is taken to be out of focus by about `sigma` pixels. The default photo, or yours with
--simulate, is blurred first, so that the result can be judged against the original.
"""

import argparse
import math
import sys
import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from photos import read_photo
from PIL import Image
from tqdm import tqdm

import cltensor as ct
from cltensor.scipy import ndimage

Array = Any


def restore(
    xp: Any, filters: Any, photo: Array, sigma: float, steps: int, label: str | None = None
) -> Array:
    """The photo without a Gaussian blur. `filters` is cltensor's ndimage, or SciPy's."""

    def blur(image: Array) -> Array:
        return filters.gaussian_filter(image, sigma, axes=(1, 2))

    # One plane for each colour, lifted so that black divides safely.
    seen = xp.asarray(photo).transpose(2, 0, 1).astype(xp.float32, order="C") + 1
    estimate = seen
    for _ in tqdm(range(steps), desc=label, disable=label is None):
        estimate = estimate * blur(seen / blur(estimate))
    return np.asarray(xp.clip(estimate - 0.5, 0, 255).astype(xp.uint8)).transpose(1, 2, 0)


def psnr(image: Array, original: Array) -> float:
    """The peak signal-to-noise ratio, in decibels: higher is closer."""
    error = np.mean((image.astype(float) - original) ** 2)
    return 10 * math.log10(255**2 / error) if error else math.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photo", nargs="?", type=Path, help="default: one from scikit-learn")
    parser.add_argument("--sigma", type=float, default=1.5, help="in pixels (default: 1.5)")
    parser.add_argument("--steps", type=int, default=50, help="default: 50")
    parser.add_argument("--simulate", action="store_true", help="blur the photo first")
    parser.add_argument("--output", type=Path, default=Path("deblurred.png"))
    options = parser.parse_args()
    if not 0 < options.sigma <= 50:
        parser.error(f"--sigma must be above 0 and at most 50, not {options.sigma}")
    if options.steps < 0:
        parser.error(f"--steps must be at least 0, not {options.steps}")
    photo = read_photo(options.photo)
    if options.photo and options.output.exists() and options.output.samefile(options.photo):
        sys.exit(f"The output would replace {options.photo}: choose another with --output")

    blurred, simulates = photo, options.simulate or not options.photo
    if simulates:
        smooth = ndimage.gaussian_filter(photo, options.sigma, output=ct.float32, axes=(0, 1))
        blurred = smooth.round().astype(ct.uint8).numpy()
    height, width, _ = photo.shape
    print(f"{width} x {height} pixels, {options.steps} steps on {ct.default_device().name}")

    def timed(xp: Any, filters: Any, label: str | None = None) -> tuple[Array, float]:
        began = time.perf_counter()
        result = restore(xp, filters, blurred, options.sigma, options.steps, label)
        return result, time.perf_counter() - began

    _, warm_up = timed(ct, ndimage, "warm-up ")
    ct.synchronize()
    result, seconds = timed(ct, ndimage, "cltensor")
    if find_spec("scipy"):
        expected, scipy_seconds = timed(np, import_module("scipy.ndimage"), "SciPy   ")
        if (gap := np.abs(result.astype(int) - expected).max()) > 1:
            sys.exit(f"cltensor and SciPy disagree by up to {gap} levels")
        print(f"SciPy     {scipy_seconds:7.3f} s, and agrees to within one level")
    print(f"cltensor  {seconds:7.3f} s, after a warm-up of {warm_up:.1f} s that builds kernels")

    panels = {"blurred": blurred, "restored": result} | ({"original": photo} if simulates else {})
    try:
        Image.fromarray(np.hstack(list(panels.values()))).save(options.output)
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot write {options.output}: {error}")
    if simulates:
        print(f"PSNR went from {psnr(blurred, photo):.1f} to {psnr(result, photo):.1f} dB")
    print(f"From left to right, {', '.join(panels)}: {options.output}")


if __name__ == "__main__":
    main()
