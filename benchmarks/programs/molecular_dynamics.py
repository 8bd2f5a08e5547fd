"""Lennard-Jones argon, melting from a face-centred cubic crystal in a periodic box.

The forces are summed atom by atom over the later atoms, and time advances by velocity Verlet.
"""

from itertools import product

from numpy.random import default_rng

STEPS = 20
TOLERANCE = 1e-9
QUICK = {"steps": 1, "cells": 2}

DENSITY = 0.8442
TEMPERATURE = 1.44
DT = 0.005
BASIS = [[0, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]]


def forces_and_energy(np, positions, box):
    cutoff = min(2.5, 0.45 * box)
    shift = 4 * (cutoff**-12 - cutoff**-6)
    forces = np.zeros_like(positions)
    energy = 0.0
    for i in range(len(positions) - 1):
        rij = positions[i] - positions[i + 1 :]
        rij -= box * np.rint(rij / box)
        r2 = np.sum(rij**2, axis=1)
        inv_r2 = np.where(r2 < cutoff**2, 1 / r2, 0.0)
        inv_r6 = inv_r2**3
        fij = (24 * inv_r6 * (2 * inv_r6 - 1) * inv_r2)[:, np.newaxis] * rij
        forces[i] += fij.sum(axis=0)
        forces[i + 1 :] -= fij
        energy += np.sum(4 * inv_r6 * (inv_r6 - 1)) - shift * np.count_nonzero(inv_r2)
    return forces, energy


def run(np, steps, cells=6):
    """The final positions and velocities, and both energies of an atom at each step."""
    atoms = 4 * cells**3
    box = (atoms / DENSITY) ** (1 / 3)
    corners = np.array(list(product(range(cells), repeat=3)))
    positions = (corners[:, None] + np.array(BASIS) + 0.25).reshape(-1, 3) * box / cells
    velocities = np.asarray(default_rng(2).standard_normal((atoms, 3)))
    velocities -= velocities.mean(axis=0)
    velocities *= np.sqrt(TEMPERATURE / np.mean(velocities**2))

    forces, potential = forces_and_energy(np, positions, box)
    energies = np.zeros((steps, 2))
    for step in range(steps):
        velocities += 0.5 * DT * forces
        positions = (positions + DT * velocities) % box
        forces, potential = forces_and_energy(np, positions, box)
        velocities += 0.5 * DT * forces

        kinetic = 0.5 * np.sum(velocities**2)
        energies[step, 0] = kinetic / atoms
        energies[step, 1] = potential / atoms
        if step % 5 == 0:
            print(f"{step:4d}  T = {2 * kinetic / (3 * atoms):.4f}  E = {energies[step].sum():.6f}")
    return positions, velocities, energies
