"""The potential of some charges in an earthed square: Poisson's equation by geometric multigrid.

A step is one V-cycle, with red-black Gauss-Seidel, full weighting and bilinear interpolation.
"""

STEPS = 12
TOLERANCE = 1e-9
QUICK = {"steps": 2, "n": 16}

SWEEPS = 3
# The position and the size of each.
CHARGES = [(0.3, 0.3, 1.0), (0.7, 0.4, -1.5), (0.45, 0.8, 0.7)]


def smooth(u, f, h):
    for _ in range(SWEEPS):
        for i, j in [(1, 1), (2, 2), (1, 2), (2, 1)]:
            u[i:-1:2, j:-1:2] = 0.25 * (
                u[i - 1 : -2 : 2, j:-1:2]
                + u[i + 1 :: 2, j:-1:2]
                + u[i:-1:2, j - 1 : -2 : 2]
                + u[i:-1:2, j + 1 :: 2]
                + h**2 * f[i:-1:2, j:-1:2]
            )


def residual(np, u, f, h):
    r = np.zeros_like(u)
    neighbours = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    r[1:-1, 1:-1] = f[1:-1, 1:-1] + (neighbours - 4 * u[1:-1, 1:-1]) / h**2
    return r


def restrict(np, r):
    centre = r[2:-2:2, 2:-2:2]
    edges = r[1:-3:2, 2:-2:2] + r[3:-1:2, 2:-2:2] + r[2:-2:2, 1:-3:2] + r[2:-2:2, 3:-1:2]
    corners = r[1:-3:2, 1:-3:2] + r[1:-3:2, 3:-1:2] + r[3:-1:2, 1:-3:2] + r[3:-1:2, 3:-1:2]
    return np.pad((4 * centre + 2 * edges + corners) / 16, 1)


def prolong(np, coarse):
    size = 2 * len(coarse) - 1
    fine = np.zeros((size, size))
    fine[::2, ::2] = coarse
    fine[1::2, ::2] = 0.5 * (coarse[:-1] + coarse[1:])
    fine[:, 1::2] = 0.5 * (fine[:, :-1:2] + fine[:, 2::2])
    return fine


def v_cycle(np, u, f, h):
    if len(u) == 3:
        u[1, 1] = 0.25 * h**2 * f[1, 1]
        return u
    smooth(u, f, h)
    coarse = restrict(np, residual(np, u, f, h))
    u += prolong(np, v_cycle(np, np.zeros_like(coarse), coarse, 2 * h))
    smooth(u, f, h)
    return u


def run(np, steps, n=1024):
    """The potential, and the residual's norm after each cycle."""
    x = np.linspace(0, 1, n + 1)
    f = np.zeros((n + 1, n + 1))
    for x0, y0, charge in CHARGES:
        f += charge * np.exp(-((x[:, None] - x0) ** 2 + (x - y0) ** 2) / 0.005) / (0.005 * np.pi)

    u, norms = np.zeros_like(f), []
    for cycle in range(steps):
        u = v_cycle(np, u, f, 1 / n)
        norms.append(np.linalg.norm(residual(np, u, f, 1 / n)) / np.linalg.norm(f))
        print(f"cycle {cycle + 1}: residual {norms[-1]:.2e}")
    return u, np.array(norms)
