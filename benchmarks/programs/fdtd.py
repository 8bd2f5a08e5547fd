"""A pulse from a dipole, scattered by a lossy dielectric sphere: Maxwell's equations on Yee's grid.

The cell's side and the speed of light are 1. The six faces absorb by Mur's first-order condition.
"""

import math

STEPS = 120
TOLERANCE = 1e-9
QUICK = {"steps": 4, "n": 12}

DT = 0.99 / math.sqrt(3)
MUR = (DT - 1) / (DT + 1)


def absorb(E, before, axis):
    """Update the two faces across `axis`, given the two layers at each from the step before."""
    E = E.swapaxes(0, axis)
    low, high = before
    E[0] = low[1] + MUR * (E[1] - low[0])
    E[-1] = high[0] + MUR * (E[-2] - high[1])


def outer_layers(E, axis):
    E = E.swapaxes(0, axis)
    return E[:2].copy(), E[-2:].copy()


def run(np, steps, n=80):
    """Ez and Hy in the middle plane, Ez at a probe at each step, and the energy now and then."""
    Ex, Hx = np.zeros((n, n + 1, n + 1)), np.zeros((n + 1, n, n))
    Ey, Hy = np.zeros((n + 1, n, n + 1)), np.zeros((n, n + 1, n))
    Ez, Hz = np.zeros((n + 1, n + 1, n)), np.zeros((n, n, n + 1))

    x, y, z = np.ogrid[:n, :n, :n]
    sphere = (x - 0.6 * n) ** 2 + (y - 0.5 * n) ** 2 + (z - 0.5 * n) ** 2 < (n / 6) ** 2
    eps, sigma = np.ones((n, n, n)), np.zeros((n, n, n))
    eps[sphere], sigma[sphere] = 4.0, 0.02
    loss = sigma * DT / (2 * eps)
    ca, cb = (1 - loss) / (1 + loss), DT / eps / (1 + loss)

    mid = n // 2
    faces = [(Ex, 1), (Ex, 2), (Ey, 0), (Ey, 2), (Ez, 0), (Ez, 1)]
    probe, energy = np.zeros(steps), []
    for step in range(steps):
        Hx -= DT * (np.diff(Ez, axis=1) - np.diff(Ey, axis=2))
        Hy -= DT * (np.diff(Ex, axis=2) - np.diff(Ez, axis=0))
        Hz -= DT * (np.diff(Ey, axis=0) - np.diff(Ex, axis=1))

        before = [outer_layers(E, axis) for E, axis in faces]
        Ex[:, 1:-1, 1:-1] = ca[:, 1:, 1:] * Ex[:, 1:-1, 1:-1] + cb[:, 1:, 1:] * (
            (Hz[:, 1:, 1:-1] - Hz[:, :-1, 1:-1]) - (Hy[:, 1:-1, 1:] - Hy[:, 1:-1, :-1])
        )
        Ey[1:-1, :, 1:-1] = ca[1:, :, 1:] * Ey[1:-1, :, 1:-1] + cb[1:, :, 1:] * (
            (Hx[1:-1, :, 1:] - Hx[1:-1, :, :-1]) - (Hz[1:, :, 1:-1] - Hz[:-1, :, 1:-1])
        )
        Ez[1:-1, 1:-1, :] = ca[1:, 1:, :] * Ez[1:-1, 1:-1, :] + cb[1:, 1:, :] * (
            (Hy[1:, 1:-1, :] - Hy[:-1, 1:-1, :]) - (Hx[1:-1, 1:, :] - Hx[1:-1, :-1, :])
        )
        for (E, axis), layers in zip(faces, before, strict=True):
            absorb(E, layers, axis)

        phase = (step - 30) / 10
        Ez[n // 3, mid, mid] -= phase * math.exp(-(phase**2))
        probe[step] = Ez[mid, mid, mid]
        if step % 20 == 0:
            energy.append(0.5 * sum(np.sum(field**2) for field in (Ex, Ey, Ez, Hx, Hy, Hz)))
    return Ez[:, :, mid], Hy[:, :, mid], probe, np.array(energy)
