"""Computed tomography of a phantom of ellipses, by filtered back-projection of parallel beams.

A step is one angle. The ramp filter is Ramachandran and Lakshminarayanan's, as a convolution.
"""

import math

from numpy.random import default_rng

STEPS = 540
TOLERANCE = 1e-9
QUICK = {"steps": 6, "n": 24}

NOISE = 1e-3
# The density, the two half axes, the centre's x and y, and the tilt in degrees of each.
ELLIPSES = [
    (1.0, 0.69, 0.92, 0.0, 0.0, 0),
    (-0.8, 0.66, 0.87, 0.0, -0.02, 0),
    (-0.2, 0.11, 0.31, 0.22, 0.0, -18),
    (-0.2, 0.16, 0.41, -0.22, 0.0, 18),
    (0.1, 0.21, 0.25, 0.0, 0.35, 0),
    (0.1, 0.05, 0.05, 0.0, -0.1, 0),
    (0.1, 0.05, 0.02, -0.08, -0.6, 0),
]


def project(np, angles, detectors):
    """The phantom's exact sinogram, with a row for each angle."""
    theta = angles[:, None]
    sinogram = np.zeros((len(angles), len(detectors)))
    for density, a, b, x0, y0, tilt in ELLIPSES:
        turned = theta - math.radians(tilt)
        width2 = (a * np.cos(turned)) ** 2 + (b * np.sin(turned)) ** 2
        s = detectors - x0 * np.cos(theta) - y0 * np.sin(theta)
        sinogram += 2 * density * a * b * np.sqrt(np.clip(width2 - s**2, 0, None)) / width2
    return sinogram


def ramp_filter(np, half_length, spacing):
    k = np.arange(-half_length, half_length + 1)
    taps = np.zeros(len(k))
    odd = k % 2 == 1
    taps[odd] = -1 / (np.pi * k[odd]) ** 2
    taps[half_length] = 0.25
    return taps / spacing


def run(np, steps, n=512):
    """The reconstructed image."""
    angles = np.linspace(0, np.pi, steps, endpoint=False)
    detectors, spacing = np.linspace(-1, 1, n, retstep=True)
    sinogram = project(np, angles, detectors)
    sinogram += np.asarray(default_rng(5).normal(0, NOISE, (steps, n)))
    taps = ramp_filter(np, n - 1, spacing)

    pixels = (np.arange(n) + 0.5) * 2 / n - 1
    x, y = np.meshgrid(pixels, pixels[::-1])
    image = np.zeros((n, n))
    for theta, projection in zip(angles, sinogram, strict=True):
        filtered = np.convolve(taps, projection, mode="valid")
        image += np.interp(x * np.cos(theta) + y * np.sin(theta), detectors, filtered, 0, 0)
    image *= np.pi / steps
    image[x**2 + y**2 > 1] = 0
    return (image,)
