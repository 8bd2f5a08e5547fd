"""Vertical mixing in the columns of an ocean basin, under wind and a daily cycle of sunshine.

The diffusivity follows the Richardson number, after Pacanowski and Philander. Diffusion is
implicit, so every step solves tridiagonal systems by a sweep down and up the last axis, the depth.
"""

import math

STEPS = 12
TOLERANCE = 1e-8
QUICK = {"steps": 2, "n": 6}

LEVELS = 40
DT = 900.0
DAY = 86400.0
GRAVITY = 9.81
RHO0 = 1025.0
HEAT_CAPACITY = 3990.0
ALPHA, BETA = 2e-4, 7.6e-4


def solve_tridiagonal(np, lower, diagonal, upper, rhs):
    """Thomas's algorithm, in every column at once."""
    levels = rhs.shape[-1]
    c, x = np.empty_like(rhs), np.empty_like(rhs)
    c[..., 0] = upper[..., 0] / diagonal[..., 0]
    x[..., 0] = rhs[..., 0] / diagonal[..., 0]
    for k in range(1, levels):
        pivot = diagonal[..., k] - lower[..., k] * c[..., k - 1]
        c[..., k] = upper[..., k] / pivot
        x[..., k] = (rhs[..., k] - lower[..., k] * x[..., k - 1]) / pivot
    for k in range(levels - 2, -1, -1):
        x[..., k] -= c[..., k] * x[..., k + 1]
    return x


def diffuse(np, fields, kappa, dz, dzw):
    """The fields after a step of diffusion, with no flux through the top or the bottom."""
    conductance = np.pad(DT * kappa / dzw, ((0, 0), (0, 0), (1, 1)))
    lower, upper = -conductance[:, :, :-1] / dz, -conductance[:, :, 1:] / dz
    diagonal = 1 - lower - upper
    return [solve_tridiagonal(np, lower, diagonal, upper, field) for field in fields]


def run(np, steps, n=128):
    """The final temperature, salinity and currents, and the mean surface temperature by step."""
    dz = 2.0 * 1.08 ** np.arange(LEVELS)
    faces = np.concatenate([np.zeros(1), np.cumsum(dz)])
    depth = 0.5 * (faces[:-1] + faces[1:])
    dzw = np.diff(depth)

    x, y = np.meshgrid(np.linspace(0, 1, n), np.linspace(0, 1, n), indexing="ij")
    latitude = np.deg2rad(15 + 35 * y)
    bottom = 600 * np.tanh(8 * x) - 700 * np.exp(-((x - 0.6) ** 2 + (y - 0.4) ** 2) / 0.01)
    wet = depth < bottom[:, :, np.newaxis]
    sea = wet[:, :, 0]

    turn = (2 * 7.292e-5 * np.sin(latitude) * DT)[:, :, np.newaxis]
    wind_stress = -0.15 * np.cos(2 * np.pi * y) * sea
    absorbed = -np.diff(0.58 * np.exp(-faces / 0.35) + 0.42 * np.exp(-faces / 23))
    temp = (4 + 24 * np.cos(latitude)[:, :, np.newaxis] * np.exp(-depth / 250)) * wet
    salt = (35 - 0.5 * np.exp(-depth / 100)) * wet
    u, v = np.zeros_like(temp), np.zeros_like(temp)

    sst = []
    for step in range(steps):
        sun = 900 * max(math.sin(2 * math.pi * step * DT / DAY), 0) * np.cos(latitude)
        temp += DT * sun[:, :, np.newaxis] * absorbed / (RHO0 * HEAT_CAPACITY * dz) * wet
        temp[:, :, 0] -= DT * 120 / (RHO0 * HEAT_CAPACITY * dz[0]) * sea
        salt[:, :, 0] *= 1 + DT * 4e-8 / dz[0]
        u[:, :, 0] += DT * wind_stress / (RHO0 * dz[0])
        u, v = u * np.cos(turn) + v * np.sin(turn), v * np.cos(turn) - u * np.sin(turn)

        buoyancy = GRAVITY * (ALPHA * temp - BETA * salt)
        n2 = (buoyancy[:, :, :-1] - buoyancy[:, :, 1:]) / dzw
        shear2 = (np.diff(u, axis=2) ** 2 + np.diff(v, axis=2) ** 2) / dzw**2
        richardson = np.maximum(n2, 0) / (shear2 + 1e-8)
        viscosity = 1e-2 / (1 + 5 * richardson) ** 2 + 1e-4
        diffusivity = viscosity / (1 + 5 * richardson) + 1e-5

        u, v = diffuse(np, (u, v), viscosity * wet[:, :, 1:], dz, dzw)
        temp, salt = diffuse(np, (temp, salt), diffusivity * wet[:, :, 1:], dz, dzw)
        sst.append(float(temp[:, :, 0][sea].mean()))
    return temp, salt, u, v, np.array(sst)
