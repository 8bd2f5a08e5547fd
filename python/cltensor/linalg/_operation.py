"""What the factorisations and solvers share: their operands, their two routes, and the tape."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.linalg import LinAlgError

from .. import _core
from .._base.dtypes import float32
from .._base.host_routes import host_result, takes_host_route
from .._base.operands import as_result, beside, common_dtype, conjugated, floating, operand
from .._base.settings import is_recording, no_grad
from .._base.typing import ArrayLike
from .._core import Tensor
from .._tools.custom_gradient import with_gradient

Results = tuple[Tensor, ...]

# LAPACK does this many multiply-adds in the time that the kernels take to start and be waited for.
# Each matrix of a stack costs it about as much as this many more.
_SMALL_WORK = 1 << 22
_WORK_PER_MATRIX = 1 << 12

_NO_FAILURE = 2**32 - 1


def floats(name: str, a: ArrayLike, b: ArrayLike) -> tuple[Tensor, Tensor]:
    """`a` and `b` as tensors of one inexact dtype on one device."""
    a = floating(beside(a, b))
    b = floating(operand(b, a.device))
    if a.device != b.device:
        raise ValueError(f"linalg.{name}: operands are on {a.device} and {b.device}")
    if a.dtype == b.dtype:
        return a, b
    dtype = common_dtype((a, b))
    return a.astype(dtype, copy=False), b.astype(dtype, copy=False)


def matrices(name: str, value: ArrayLike, *, square: bool = False) -> Tensor:
    """`value` as a stack of matrices of floats. Raises LinAlgError for another shape, as NumPy."""
    x = floating(value)
    if x.ndim < 2:
        raise LinAlgError(f"linalg.{name}: a {x.ndim}-dimensional array is not a matrix")
    if square and x.shape[-1] != x.shape[-2]:
        raise LinAlgError(f"linalg.{name}: the matrices of shape {x.shape} must be square")
    return x


def adjoint(x: Tensor) -> Tensor:
    """The conjugate transpose of each matrix."""
    return conjugated(x.mT)


def primitive(name: str, inputs: Results, *attributes: int, failure: str | None = None) -> Results:
    """The results of a primitive of csrc/ops/linalg, on stacks that have one batch shape.

    If a `failure` is given, this waits, and raises it for the first matrix that has no answer.
    """
    batch = inputs[0].shape[:-2]
    results = _core.call(name, tuple(x.reshape(-1, *x.shape[-2:]) for x in inputs), *attributes)
    if failure and (first := results[-1].item()) != _NO_FAILURE:
        place = tuple(map(int, np.unravel_index(first, batch)))
        raise LinAlgError(f"{failure}, at index {place} of the stack" if batch else failure)
    return tuple(y.reshape(batch + y.shape[1:]) for y in results if y.ndim)


@dataclasses.dataclass(frozen=True, slots=True)
class Operation:
    """A function of one or two stacks of matrices, of one inexact dtype.

    Calling it takes the route that suits their sizes, and puts the results on the tape. Keyword
    arguments go to both routes, and to the gradient.
    """

    name: str
    on_host: Callable[..., Any]  # takes ndarrays, and returns one or a tuple
    on_device: Callable[..., Results]  # takes tensors that are not empty
    # Takes the inputs, the results and the results' gradients. Returns the inputs' gradients.
    gradient: Callable[..., Any] | None = None
    # Where NumPy has no routine of its own, the host takes less than it could.
    host_takes: Literal["all", "small", "nothing"] = "all"

    def __call__(self, *inputs: Tensor, **options: Any) -> Results:
        first, last = inputs[0], inputs[-1]
        if first.itemsize == 2:  # LAPACK has no 16-bit floats
            wide = self(*(x.astype(float32) for x in inputs), **options)
            return tuple(y.astype(first.dtype) if y.dtype == float32 else y for y in wide)
        if (first.requires_grad or last.requires_grad) and is_recording():
            return self._on_tape(tuple(map(_core.freeze, inputs)), options)
        if not self._suits_host(first, last):
            return tuple(map(as_result, self.on_device(*inputs, **options)))

        arrays = self.on_host(*map(np.asarray, inputs), **options)
        origin, device = "linalg." + self.name, first.device
        if not isinstance(arrays, tuple):
            return (as_result(host_result(origin, np.asarray(arrays), device)),)
        return tuple([as_result(host_result(origin, np.asarray(y), device)) for y in arrays])

    def _suits_host(self, first: Tensor, last: Tensor) -> bool:
        if not (first.size and last.size):
            return True
        rows, columns = first.shape[-2:]
        count = first.size // (rows * columns)
        work = max(first.size, last.size) * min(rows, columns) + count * _WORK_PER_MATRIX
        is_small = work <= _SMALL_WORK
        is_able = self.host_takes == "all" or (self.host_takes == "small" and is_small)
        return is_able and takes_host_route(first.device, is_small=is_small)

    def _on_tape(self, inputs: Results, options: dict[str, Any]) -> Results:
        gradient = self.gradient
        assert gradient, "the caller differentiates in another way"
        with no_grad():
            results = self(*inputs, **options)

        def backward(*gradients: Tensor) -> Any:
            # To be differentiated again, the results that the rule reads must be on the tape too.
            own = self(*inputs, **options) if is_recording() else results
            return gradient(*inputs, *own, *gradients, **options)

        return tuple(map(as_result, with_gradient(self.name, results, inputs, backward)))
