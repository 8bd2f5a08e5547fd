"""A layered variational circuit, simulated on the state vector, which has an axis for each qubit.

A step is one layer: a rotation of every qubit, and then a brickwork of two-qubit gates.
"""

import cmath
import math

from numpy.random import default_rng

STEPS = 5
TOLERANCE = 1e-9
QUICK = {"steps": 2, "qubits": 6}


def rotation(np, theta, phi, lam):
    """The general gate on one qubit."""
    c, s = math.cos(theta / 2), math.sin(theta / 2)
    return np.array(
        [
            [c, -cmath.exp(1j * lam) * s],
            [cmath.exp(1j * phi) * s, cmath.exp(1j * (phi + lam)) * c],
        ]
    )


def apply_gate(np, psi, gate, qubit):
    return np.moveaxis(np.tensordot(gate, psi, axes=(1, qubit)), 0, qubit)


def where_bits(psi, bits):
    """The index of the amplitudes in which some qubits have given values."""
    return tuple(bits.get(qubit, slice(None)) for qubit in range(psi.ndim))


def cnot(psi, control, target):
    off, on = where_bits(psi, {control: 1, target: 0}), where_bits(psi, {control: 1, target: 1})
    psi[off], psi[on] = psi[on].copy(), psi[off].copy()


def controlled_phase(psi, control, target, angle):
    psi[where_bits(psi, {control: 1, target: 1})] *= cmath.exp(1j * angle)


def run(np, steps, qubits=20):
    """The final state, the expectation of Z for each qubit, and the entropy after each layer."""
    rng = default_rng(6)
    psi = np.zeros((2,) * qubits, dtype=complex)
    psi[(0,) * qubits] = 1

    entropies = []
    for _ in range(steps):
        for qubit in range(qubits):
            psi = apply_gate(np, psi, rotation(np, *rng.uniform(0, math.pi, 3)), qubit)
        for qubit in range(0, qubits - 1, 2):
            cnot(psi, qubit, qubit + 1)
        for qubit in range(1, qubits - 1, 2):
            controlled_phase(psi, qubit, qubit + 1, rng.uniform(0, math.pi))
        probabilities = np.abs(psi.ravel()) ** 2
        entropies.append(-np.sum(probabilities * np.log2(probabilities + 1e-300)))

    outcomes = np.arange(2**qubits)
    z = [probabilities @ (1 - 2 * ((outcomes >> bit) & 1)) for bit in reversed(range(qubits))]
    return psi.ravel(), np.array(z), np.array(entropies)
