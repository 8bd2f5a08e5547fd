"""The two-stream instability of electrons in one periodic dimension, by particle-in-cell.

Charge is shared linearly between the two nearest nodes, Poisson's equation is solved by Fourier
transform, and the particles leapfrog. Times are in inverse plasma frequencies.
"""

import math

from numpy.random import default_rng

STEPS = 40
TOLERANCE = 1e-8
QUICK = {"steps": 3, "particles": 2000}

CELLS = 512
LENGTH = 20 * math.pi
DRIFT = 2.0
THERMAL_SPEED = 0.3
DT = 0.2


def electric_field(np, x):
    """The field on the grid, and at the particles."""
    dx = LENGTH / CELLS
    left = np.floor(x / dx).astype(int)
    share = x / dx - left
    left %= CELLS
    right = (left + 1) % CELLS

    counts = np.bincount(left, weights=1 - share, minlength=CELLS)
    counts += np.bincount(right, weights=share, minlength=CELLS)
    rho = 1 - counts * CELLS / len(x)

    k = 2 * np.pi * np.fft.rfftfreq(CELLS, dx)
    phi_k = np.fft.rfft(rho)
    phi_k[0] = 0
    phi_k[1:] /= k[1:] ** 2
    phi = np.fft.irfft(phi_k, CELLS)
    E = (np.roll(phi, 1) - np.roll(phi, -1)) / (2 * dx)
    return E, (1 - share) * E[left] + share * E[right]


def run(np, steps, particles=1_000_000):
    """The final field, the distribution of velocities, and both energies at each step."""
    rng = default_rng(1)
    x = np.asarray(rng.uniform(0, LENGTH, particles))
    v = np.asarray(rng.normal(DRIFT, THERMAL_SPEED, particles))
    v[1::2] *= -1
    v += 0.05 * np.sin(2 * np.pi * 3 * x / LENGTH)

    v += 0.5 * DT * electric_field(np, x)[1]
    kinetic, electric = [], []
    for _ in range(steps):
        E, at_particles = electric_field(np, x)
        v -= DT * at_particles
        x += DT * v
        x = np.mod(x, LENGTH)
        kinetic.append(0.5 * np.mean(v**2))
        electric.append(0.5 * np.mean(E**2))

    distribution, _ = np.histogram(v, bins=100, range=(-5, 5))
    return E, distribution, np.array(kinetic), np.array(electric)
