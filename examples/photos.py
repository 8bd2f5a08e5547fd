"""How the examples read a photo."""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

LONGEST_SIDE = 2048  # NumPy and SciPy, which run for comparison, take minutes on more.


def read_photo(path: Path | None) -> NDArray[np.uint8]:
    """The photo as upright 8-bit RGB, over white where it is transparent; or else exit.

    Without a path it is one from scikit-learn.
    """
    if path is None:
        from sklearn.datasets import load_sample_image

        return load_sample_image("china.jpg")
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        sys.exit(f"Cannot read {path} as a picture: {error}")
    if image.mode.startswith("I"):  # Converting 16-bit grey would clip it instead of scaling it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if max(image.size) > LONGEST_SIDE:
        print(f"Scaling {image.width} x {image.height} down to at most {LONGEST_SIDE} a side")
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return np.asarray(image.convert("RGB"))
