"""The Kelvin-Helmholtz instability of an ideal gas in a periodic box, by finite volumes.

The primitive variables are reconstructed with the monotonised central limiter, the fluxes come from
the HLL Riemann solver, and time advances by Heun's method.
"""

STEPS = 25
TOLERANCE = 1e-9
QUICK = {"steps": 2, "n": 16}

GAMMA = 1.4
COURANT = 0.4


def primitives(U):
    rho, mx, my, energy = U
    u, v = mx / rho, my / rho
    return rho, u, v, (GAMMA - 1) * (energy - 0.5 * rho * (u**2 + v**2))


def conserved(np, rho, u, v, p):
    return np.stack([rho, rho * u, rho * v, p / (GAMMA - 1) + 0.5 * rho * (u**2 + v**2)])


def reconstruct(np, q, axis):
    """The values on the left and on the right of each cell's upper face."""
    back = q - np.roll(q, 1, axis)
    ahead = np.roll(q, -1, axis) - q
    steepest = np.minimum(2 * np.minimum(np.abs(back), np.abs(ahead)), 0.5 * np.abs(back + ahead))
    slope = np.where(back * ahead > 0, np.sign(back) * steepest, 0.0)
    return q + 0.5 * slope, np.roll(q - 0.5 * slope, -1, axis)


def face_state(np, rho, u, v, p, axis):
    """The conserved variables, their flux, the normal velocity and the speed of sound."""
    normal = u if axis == 0 else v
    U = conserved(np, rho, u, v, p)
    F = U * normal
    F[1 + axis] += p
    F[3] += p * normal
    return U, F, normal, np.sqrt(GAMMA * p / rho)


def hll_flux(np, left, right, axis):
    UL, FL, uL, cL = face_state(np, *left, axis)
    UR, FR, uR, cR = face_state(np, *right, axis)
    sL = np.minimum(np.minimum(uL - cL, uR - cR), 0)
    sR = np.maximum(np.maximum(uL + cL, uR + cR), 0)
    return (sR * FL - sL * FR + sL * sR * (UR - UL)) / (sR - sL)


def rate_of_change(np, U, dx):
    W = primitives(U)
    dUdt = np.zeros_like(U)
    for axis in (0, 1):
        left, right = zip(*[reconstruct(np, q, axis) for q in W], strict=True)
        flux = hll_flux(np, left, right, axis)
        dUdt -= (flux - np.roll(flux, 1, axis + 1)) / dx
    return dUdt


def run(np, steps, n=256):
    """The final state, and the kinetic energy across the shear layers at each step."""
    dx = 1 / n
    centres = (np.arange(n) + 0.5) * dx
    x, y = np.meshgrid(centres, centres, indexing="ij")
    band = 0.5 * (np.tanh((y - 0.25) / 0.02) - np.tanh((y - 0.75) / 0.02))
    U = conserved(np, 1 + band, band - 0.5, 0.05 * np.sin(4 * np.pi * x), np.full((n, n), 2.5))

    t, growth = 0.0, []
    for step in range(steps):
        rho, u, v, p = primitives(U)
        dt = COURANT * dx / np.max(np.sqrt(GAMMA * p / rho) + np.hypot(u, v))
        predicted = U + dt * rate_of_change(np, U, dx)
        U = 0.5 * (U + predicted + dt * rate_of_change(np, predicted, dx))
        t += dt
        growth.append(0.5 * np.mean(rho * v**2))
        if step % 10 == 0:
            print(f"step {step}: t = {t:.4f}, mass = {U[0].sum() * dx**2:.12f}")
    return U, np.array(growth)
