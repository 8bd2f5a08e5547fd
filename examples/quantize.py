"""Reduce a photo to a few colours by k-means, with the same code on NumPy and on cltensor.

python examples/quantize.py [photo] [--colours 16] [--output quantized.png]
"""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from photos import read_photo
from PIL import Image
from tqdm import tqdm

import cltensor as ct

Array = Any


def nearest(xp: Any, pixels: Array, palette: Array) -> Array:
    """The index of the closest colour to each pixel. Both arrays have a row for each channel."""
    red, green, blue = (pixels[c, :, None] - palette[c] for c in range(3))
    return xp.argmin(red * red + green * green + blue * blue, axis=1)


def refine(xp: Any, pixels: Array, palette: Array) -> Array:
    """Move each colour to the mean of the pixels closest to it."""
    member = nearest(xp, pixels, palette) == xp.arange(palette.shape[1])[:, None]
    counts = member.sum(axis=1)
    sums = (member * pixels[:, None, :]).sum(axis=2)
    means = (sums + counts // 2) // xp.maximum(counts, 1)
    return xp.where(counts > 0, means.astype(xp.int32), palette)


def quantize(xp: Any, photo: Array, start: Array, steps: int, label: str | None) -> Array:
    """The photo in as many colours as `start` has. All sums are of integers, and so are exact."""
    pixels = xp.asarray(photo).reshape(-1, 3).T.astype(xp.int32, order="C")
    palette = xp.asarray(start).T.astype(xp.int32, order="C")
    for _ in tqdm(range(steps), desc=label, disable=label is None):
        palette, previous = refine(xp, pixels, palette), palette
        if (palette == previous).all():
            break
    colours = palette.T.astype(xp.uint8)
    return np.asarray(colours[nearest(xp, pixels, palette)]).reshape(photo.shape)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photo", nargs="?", type=Path, help="default: one from scikit-learn")
    parser.add_argument("--colours", type=int, default=16, help="1 to 64 (default: 16)")
    parser.add_argument("--steps", type=int, default=20, help="at most (default: 20)")
    parser.add_argument("--output", type=Path, default=Path("quantized.png"))
    options = parser.parse_args()
    if not 1 <= options.colours <= 64:
        parser.error(f"--colours must be from 1 to 64, not {options.colours}")
    if options.steps < 0:
        parser.error(f"--steps must be at least 0, not {options.steps}")
    photo = read_photo(options.photo)
    if options.photo and options.output.exists() and options.output.samefile(options.photo):
        sys.exit(f"The output would replace {options.photo}: choose another with --output")

    height, width, _ = photo.shape
    some = np.random.default_rng(0).choice(photo.reshape(-1, 3), 10_000)
    start = np.array(list(dict.fromkeys(map(tuple, some)))[: options.colours])
    print(f"{width} x {height} pixels to {len(start)} colours on {ct.default_device().name}")

    def timed(xp: Any, steps: int, label: str | None = None) -> tuple[Array, float]:
        began = time.perf_counter()
        return quantize(xp, photo, start, steps, label), time.perf_counter() - began

    began = time.perf_counter()
    quantize(ct, photo, start, 1, None)
    ct.synchronize()  # for the kernels that compile in the background
    warm_up = time.perf_counter() - began
    result, our_seconds = timed(ct, options.steps, "cltensor")
    expected, numpy_seconds = timed(np, options.steps, "NumPy   ")
    if differing := (result != expected).any(axis=2).sum():
        sys.exit(f"cltensor and NumPy disagree on {differing} pixels")

    try:
        Image.fromarray(np.hstack([photo, result])).save(options.output)
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot write {options.output}: {error}")
    print(f"NumPy     {numpy_seconds:7.3f} s")
    print(f"cltensor  {our_seconds:7.3f} s, after a warm-up of {warm_up:.1f} s that builds kernels")
    print(f"Both agree on every pixel. Before and after: {options.output}")


if __name__ == "__main__":
    main()
