"""Two-dimensional turbulence in a periodic box: the pseudo-spectral solver of examples/flow.py.

Each Runge-Kutta step takes twenty real transforms of the whole field.
"""

from examples.flow import least_viscosity, random_vorticity, simulate

STEPS = 20
TOLERANCE = 1e-9
QUICK = {"steps": 1, "size": 16}


def run(np, steps, size=512):
    """The final vorticity, and its mean square."""
    vorticity = simulate(np, random_vorticity(np, size, "float64"), steps, least_viscosity(size))
    return vorticity, np.mean(vorticity**2)
