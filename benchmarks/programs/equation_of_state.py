"""Density, stability and the speed of sound in a warming ocean, from the polynomials of EOS-80.

The formulas are those of Fofonoff and Millard, UNESCO Technical Papers in Marine Science 44.
Salinity S is practical, temperature T is in Celsius, and pressure p is in decibars. A step is one
month.
"""

import math

from numpy.random import default_rng

STEPS = 4
TOLERANCE = 1e-9
QUICK = {"steps": 2, "n": 6}

LEVELS = 32
GRAVITY = 9.81


def density(np, S, T, p):
    P = p / 10
    S15 = S * np.sqrt(S)
    water = (
        999.842594
        + 6.793952e-2 * T
        - 9.095290e-3 * T**2
        + 1.001685e-4 * T**3
        - 1.120083e-6 * T**4
        + 6.536332e-9 * T**5
    )
    at_surface = (
        water
        + S * (0.824493 + T * (-4.0899e-3 + T * (7.6438e-5 + T * (-8.2467e-7 + T * 5.3875e-9))))
        + S15 * (-5.72466e-3 + T * (1.0227e-4 - T * 1.6546e-6))
        + 4.8314e-4 * S**2
    )
    K0 = (
        19652.21
        + T * (148.4206 + T * (-2.327105 + T * (1.360477e-2 - T * 5.155288e-5)))
        + S * (54.6746 + T * (-0.603459 + T * (1.09987e-2 - T * 6.1670e-5)))
        + S15 * (7.944e-2 + T * (1.6483e-2 - T * 5.3009e-4))
    )
    A = (
        3.239908
        + T * (1.43713e-3 + T * (1.16092e-4 - T * 5.77905e-7))
        + S * (2.2838e-3 + T * (-1.0981e-5 - T * 1.6078e-6))
        + 1.91075e-4 * S15
    )
    B = (
        8.50935e-5
        + T * (-6.12293e-6 + T * 5.2787e-8)
        + S * (-9.9348e-7 + T * (2.0816e-8 + T * 9.1697e-10))
    )
    return at_surface / (1 - P / (K0 + P * (A + P * B)))


def sound_speed(np, S, T, p):
    P = p / 10
    C0 = ((((3.1464e-9 * T - 1.478e-6) * T + 3.342e-4) * T - 5.80852e-2) * T + 5.03711) * T
    C1 = (((-6.1185e-10 * T + 1.3621e-7) * T - 8.1788e-6) * T + 6.8982e-4) * T + 0.153563
    C2 = (((1.0405e-12 * T - 2.5335e-10) * T + 2.5974e-8) * T - 1.7107e-6) * T + 3.126e-5
    C3 = (-2.3643e-12 * T + 3.8504e-10) * T - 9.7729e-9
    A0 = (((-3.21e-8 * T + 2.006e-6) * T + 7.164e-5) * T - 1.262e-2) * T + 1.389
    A1 = (((-2.0122e-10 * T + 1.0507e-8) * T - 6.4885e-8) * T - 1.258e-5) * T + 9.4742e-5
    A2 = ((7.988e-12 * T - 1.6002e-10) * T + 9.1041e-9) * T - 3.9064e-7
    A3 = (-3.389e-13 * T + 6.649e-12) * T + 1.1e-10
    A = ((A3 * P + A2) * P + A1) * P + A0
    B = -1.922e-2 - 4.42e-5 * T + (7.3637e-5 + 1.7945e-7 * T) * P
    C = ((C3 * P + C2) * P + C1) * P + C0 + 1402.388
    D = 1.727e-3 - 7.9836e-6 * P
    return C + (A + B * np.sqrt(S) + D * S) * S


def lapse_rate(S, T, p):
    """The adiabatic warming for each decibar."""
    return (
        3.5803e-5
        + T * (8.5258e-6 + T * (-6.836e-8 + T * 6.6228e-10))
        + (S - 35) * (1.8932e-6 - 4.2393e-8 * T)
        + p * (1.8741e-8 + T * (-6.7795e-10 + T * (8.733e-12 - T * 5.4481e-14)))
        + p * (S - 35) * (-1.1351e-10 + 2.7759e-12 * T)
        + p**2 * (-4.6206e-13 + T * (1.8676e-14 - T * 2.1687e-16))
    )


def potential_temperature(S, T, p, reference):
    """The temperature of water moved to the reference pressure, by one Runge-Kutta step."""
    h = reference - p
    k1 = lapse_rate(S, T, p)
    k2 = lapse_rate(S, T + 0.5 * h * k1, p + 0.5 * h)
    k3 = lapse_rate(S, T + 0.5 * h * k2, p + 0.5 * h)
    k4 = lapse_rate(S, T + h * k3, reference)
    return T + h * (k1 + 2 * k2 + 2 * k3 + k4) / 6


def run(np, steps, n=128):
    """The last month's buoyancy frequency squared and sound speed, and the steric rise by month."""
    p = (5000 * np.linspace(0, 1, LEVELS) ** 2)[:, None, None]
    dz = np.diff(p, axis=0)  # a decibar is about a metre
    latitude = np.radians(np.linspace(-70, 70, n))[:, None]
    eddies = np.asarray(default_rng(7).standard_normal((2, n, 2 * n)))
    climate = 1.5 + (26 * np.cos(latitude) ** 2 + 0.3 * eddies[0]) * np.exp(-p / 700)
    S = 34.7 + (0.8 * np.cos(2 * latitude) + 0.05 * eddies[1]) * np.exp(-p / 500)
    rho0 = density(np, S, climate, p)

    rise = []
    for month in range(1, steps + 1):
        season = 3 * math.sin(2 * math.pi * month / 12) * np.sin(latitude)
        T = climate + season * np.exp(-p / 60) + 0.01 * month * np.exp(-p / 1000)
        rho = density(np, S, T, p)
        speed = sound_speed(np, S, T, p)

        lowered = potential_temperature(S[:-1], T[:-1], p[:-1], p[1:])
        n2 = GRAVITY * (1 - density(np, S[:-1], lowered, p[1:]) / rho[1:]) / dz
        expansion = 1 - rho / rho0
        rise.append(np.sum(0.5 * (expansion[:-1] + expansion[1:]) * dz, axis=0).mean())
    return n2, speed, np.array(rise)
