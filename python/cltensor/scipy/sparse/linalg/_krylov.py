"""Conjugate gradients and restarted GMRES, which stop where SciPy's do."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .... import _core
from ...._base.operands import (
    conjugated,
    fitted,
    floating,
    operand,
    promote,
    require_choice,
    squared_magnitude,
    widened,
)
from ...._base.settings import no_grad
from ...._base.typing import ArrayLike, HostArray
from ...._core import Tensor
from ...._functions.join_split import concat
from .._matrix import Sparse
from .._operators import aslinearoperator

Product = Callable[[Tensor], Tensor]

# `cg` waits to see whether it has converged after each eighth of the steps so far, or this many.
MOST_STEPS_UNSEEN = 16


class System(NamedTuple):
    """A checked problem, in one dtype and on one device."""

    multiply: Product
    precondition: Product | None
    b: Tensor
    x: Tensor
    b_norm: float
    tolerance: float  # for the residual's norm

    def preconditioned(self, r: Tensor) -> Tensor:
        return self.precondition(r) if self.precondition else r


def _square(x: Tensor) -> Tensor:
    return squared_magnitude(x).sum()


def _norm(x: Tensor) -> float:
    return math.sqrt(float(_square(x)))


def _system(name: str, A: Any, b: Any, x0: Any, M: Any, rtol: float, atol: float) -> System:
    if atol is None or not atol >= 0:
        raise ValueError(f"{name}: atol must be a number that is not negative, not {atol!r}")
    b = widened(floating(operand(b, A.device if isinstance(A, Sparse | Tensor) else None)))
    with b.device:
        operators = [aslinearoperator(each) for each in ([A] if M is None else [A, M])]
    n = operators[0].shape[0]
    if any(each.shape != (n, n) for each in operators):
        shapes = " and ".join(str(each.shape) for each in operators)
        raise ValueError(f"{name}: A and M must be square and of one shape, not {shapes}")
    known = [] if operators[0].dtype is None else [operators[0].dtype]
    dtype = fitted(promote([b.dtype, *known]), b.device)

    def vector(label: str, x: Tensor) -> Tensor:
        if x.shape not in ((n,), (n, 1)):
            raise ValueError(f"{name}: {label} of shape {x.shape} does not fit A of shape {n, n}")
        return x.reshape(n).astype(dtype)

    def product(matvec: Product) -> Product:
        return lambda x: matvec(x).astype(dtype, copy=False)

    b, precondition = vector("b", b), None if M is None else product(operators[1].matvec)
    if isinstance(x0, str):
        require_choice(name, "x0", x0, ["Mb"])
        x = precondition(b.copy()) if precondition else b.copy()
    elif x0 is None:
        x = _core.full(n, 0, dtype, b.device)
    else:
        x = vector("x0", operand(x0, b.device))
    b_norm = _norm(b)
    tolerance = max(float(atol), float(rtol) * b_norm)
    return System(product(operators[0].matvec), precondition, b, x, b_norm, tolerance)


def cg(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Tensor], object] | None = None,
) -> tuple[Tensor, int]:
    """Solve `A @ x == b` for a Hermitian positive-definite `A`, by conjugate gradients.

    `M` approximates the inverse of `A`. Gives `x`, and 0 or else `maxiter` if the residual's norm
    never fell below `max(rtol * norm(b), atol)`.
    """
    with no_grad():
        system = _system("cg", A, b, x0, M, rtol, atol)
        if not system.b_norm:
            return system.b, 0
        steps = 10 * system.b.size if maxiter is None else maxiter
        return _conjugate_gradients(system, system.b if x0 is None else None, steps, callback)


def _conjugate_gradients(
    system: System, r: Tensor | None, steps: int, callback: Callable[[Tensor], object] | None
) -> tuple[Tensor, int]:
    """Every scalar stays on the device, and a step after convergence leaves `x` and `r` alone.

    So the host need not wait in each step, and the result is the same as if it had.
    """
    x = system.x
    r = system.b - system.multiply(x) if r is None else r
    square, next_look = _square(r), 0
    p = previous = None
    for step in range(steps):
        is_done = (_core.sqrt(square) < system.tolerance) | (square == 0)
        if step >= next_look:
            if is_done:
                return x, 0
            next_look = step + (1 if callback else min(1 + step // 8, MOST_STEPS_UNSEEN))
        z = system.preconditioned(r)
        rho = (conjugated(r) * z).sum() if system.precondition else square
        p = z if p is None or previous is None else _core.where(is_done, p, z + rho / previous * p)
        _core.realize(p)
        q = system.multiply(p)
        curvature = (conjugated(p) * q).sum()
        _core.realize(q, curvature)
        alpha = rho / curvature
        x, r = _core.where(is_done, x, x + alpha * p), _core.where(is_done, r, r - alpha * q)
        square, previous = _square(r), rho
        _core.realize(x, r, square)
        if callback:
            callback(x)
    return x, 0 if steps > 0 and is_done else steps


class _LeastSquares:
    """GMRES's small problem, on the host: Givens rotations keep its matrix triangular."""

    def __init__(self, norm: float) -> None:
        self.columns: list[list[Any]] = []
        self.rotations: list[tuple[Any, Any]] = []
        self.target: list[Any] = [norm]

    def add(self, column: list[Any]) -> float:
        """Take a column of the Hessenberg matrix, and give the residual's norm."""
        for i, (cosine, sine) in enumerate(self.rotations):
            upper, lower = column[i : i + 2]
            column[i] = cosine.conjugate() * upper + sine.conjugate() * lower
            column[i + 1] = cosine * lower - sine * upper
        length = math.hypot(abs(column[-2]), abs(column[-1]))
        cosine, sine = (column[-2] / length, column[-1] / length) if length else (1.0, 0.0)
        self.rotations.append((cosine, sine))
        self.columns.append([*column[:-2], length])
        last = self.target.pop()
        self.target += [cosine.conjugate() * last, -sine * last]
        return float(abs(self.target[-1]))

    def solution(self) -> HostArray:
        """The weight of each basis vector; 0 where the triangle is singular."""
        weights = self.target[:-1]
        for i, column in reversed(list(enumerate(self.columns))):
            weights[i] = weights[i] / column[i] if column[i] else 0.0
            for j in range(i):
                weights[j] -= weights[i] * column[j]
        return np.array(weights)


def _extend(system: System, basis: Tensor, count: int) -> tuple[list[Any], bool]:
    """Add a vector to `count` orthonormal ones, by classical Gram-Schmidt done twice.

    Gives the Hessenberg column, and whether the space has stopped growing.
    """
    w = system.preconditioned(system.multiply(basis[count - 1].copy()))
    _core.realize(w)
    known, before = basis[:count], _core.sqrt(_square(w))
    first = (conjugated(known) * w).sum(1)
    w = w - (first[:, None] * known).sum(0)
    _core.realize(w)
    second = (conjugated(known) * w).sum(1)
    w = w - (second[:, None] * known).sum(0)
    after = _core.sqrt(_square(w))
    numbers = concat([first + second, after[None], before[None]])
    _core.realize(w, after, numbers)
    basis[count] = w / after
    *column, scale = numbers.tolist()
    is_exhausted = abs(column[-1]) <= float(np.finfo(w.dtype).eps) * abs(scale)
    return ([*column[:-1], 0.0] if is_exhausted else column), is_exhausted


def gmres(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
    callback_type: str | None = None,
) -> tuple[Tensor, int]:
    """Solve `A @ x == b` by GMRES, in up to `maxiter` cycles of `restart` steps.

    The result is as for `cg`. `callback` gets `x` after each cycle if `callback_type` is "x", and
    else the relative preconditioned residual after each step. Unless the type is "x" or "pr_norm",
    a callback makes `maxiter` count steps.
    """
    require_choice("gmres", "callback_type", callback_type, (None, "x", "pr_norm", "legacy"))
    for name, count in ("restart", restart), ("maxiter", maxiter):
        if count is not None and count < 1:
            raise ValueError(f"gmres: {name} must be at least 1, not {count}")
    with no_grad():
        system = _system("gmres", A, b, x0, M, rtol, atol)
        if not system.b_norm:
            return system.b, 0
        n = system.b.size
        kind = (callback_type or "legacy") if callback else None
        return _gmres(system, min(restart or 20, n), maxiter or 10 * n, callback, kind)


def _gmres(
    system: System, restart: int, maxiter: int, callback: Any, kind: str | None
) -> tuple[Tensor, int]:
    x, b, tolerance = system.x, system.b, system.tolerance
    r = b - system.multiply(x)
    if (norm := _norm(r)) < tolerance or not norm:
        return x, 0
    # A cycle sees only the preconditioned residual. Its goal for that adapts to the true one.
    goal = _norm(system.preconditioned(b)) * min(1, tolerance / system.b_norm)
    caution, steps = 1.0, 0
    basis = _core.empty((restart + 1, b.size), b.dtype, b.device)
    for _ in range(maxiter):
        z = system.preconditioned(r)
        problem = _LeastSquares(length := _norm(z))
        basis[0] = z / length
        for count in range(1, restart + 1):
            column, is_last = _extend(system, basis, count)
            estimate, steps = problem.add(column), steps + 1
            if kind in ("legacy", "pr_norm"):
                callback(estimate / system.b_norm)
            is_last = is_last or (kind == "legacy" and steps == maxiter)
            if estimate <= goal or is_last:
                break
        weights = _core.asarray(problem.solution(), b.dtype, device=b.device)
        x = x + (weights[:, None] * basis[:count]).sum(0)
        r = b - system.multiply(x)
        _core.realize(x, r)
        norm = _norm(r)
        if kind == "x":
            callback(x)
        if norm <= tolerance or is_last or math.isnan(norm):
            break
        epsilon = float(np.finfo(b.dtype).eps)
        caution = max(epsilon, caution / 4) if estimate <= goal else min(1, caution * 1.5)
        goal = estimate * min(caution, tolerance / norm)
    return x, 0 if norm <= tolerance else maxiter
