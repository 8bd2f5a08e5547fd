"""Flow past a cylinder in a channel, by the D2Q9 lattice Boltzmann method with BGK collisions."""

STEPS = 200
TOLERANCE = 1e-9
QUICK = {"steps": 3, "ny": 16}

REYNOLDS = 100
INFLOW = 0.06

CX = [0, 1, 0, -1, 0, 1, -1, -1, 1]
CY = [0, 0, 1, 0, -1, 1, 1, -1, -1]
WEIGHTS = [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4
OPPOSITE = [0, 3, 4, 1, 2, 7, 8, 5, 6]
WESTWARD = [3, 6, 7]


def equilibrium(np, rho, ux, uy):
    feq = np.empty((9, *rho.shape))
    speed2 = ux**2 + uy**2
    for i in range(9):
        cu = CX[i] * ux + CY[i] * uy
        feq[i] = WEIGHTS[i] * rho * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * speed2)
    return feq


def run(np, steps, ny=128):
    """The density, the vorticity, and the drag on the cylinder at each step."""
    nx, radius = 4 * ny, ny / 9
    tau = 0.5 + 3 * INFLOW * 2 * radius / REYNOLDS
    cx, cy = np.array(CX), np.array(CY)

    x, y = np.meshgrid(np.arange(nx), np.arange(ny), indexing="ij")
    cylinder = (x - nx / 5) ** 2 + (y - 0.52 * ny) ** 2 < radius**2
    solid = cylinder.copy()
    solid[:, 0] = solid[:, -1] = True

    ux = 4 * INFLOW * y * (ny - 1 - y) / (ny - 1) ** 2
    ux[solid] = 0
    f = equilibrium(np, np.ones((nx, ny)), ux, np.zeros((nx, ny)))
    inlet = f[:, 0].copy()

    drag = []
    for _ in range(steps):
        for i in range(9):
            f[i] = np.roll(f[i], (CX[i], CY[i]), axis=(0, 1))
        f[:, 0] = inlet
        f[WESTWARD, -1] = f[WESTWARD, -2]

        rho = f.sum(axis=0)
        ux = np.sum(f * cx[:, None, None], axis=0) / rho
        uy = np.sum(f * cy[:, None, None], axis=0) / rho
        drag.append(2 * np.sum(rho[cylinder] * ux[cylinder]))

        bounced = f[:, solid][OPPOSITE]
        f += (equilibrium(np, rho, ux, uy) - f) / tau
        f[:, solid] = bounced

    ux[solid] = 0
    uy[solid] = 0
    return rho, np.gradient(uy, axis=0) - np.gradient(ux, axis=1), np.array(drag)
