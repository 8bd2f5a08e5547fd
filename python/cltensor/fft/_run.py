"""Running a plan, on the device or in NumPy, and its gradient.

A step is linear, so its gradient is another step, and can be differentiated to any order.
"""

import functools

import numpy as np

from .. import _core
from .._base import dtypes as _dtypes
from .._base.host_routes import host_result, takes_host_route
from .._base.operands import real_dtype, sliced
from .._base.typing import DType, HostArray, Shape
from .._core import Tensor
from .._functions.repeat_roll_pad import pad
from .._functions.shapes import permute_inv
from .._tools.custom_gradient import is_tracked, with_gradient
from ._plans import (
    FFT,
    FROM_REAL,
    HFFT,
    IFFT,
    IHFFT,
    IRFFT,
    RFFT,
    TO_REAL,
    Norm,
    Plan,
    Step,
    plan_for_axis,
)

# Up to this many elements, NumPy takes about as long as a few launches, and needs no compile.
SMALL = 4096

_INVERSES = {FFT: IFFT, IFFT: FFT, RFFT: IRFFT, IRFFT: RFFT, HFFT: IHFFT, IHFFT: HFFT}
_OPPOSITE_NORMS: dict[Norm, Norm] = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def run(plan: Plan, x: Tensor) -> Tensor:
    """The result of a plan for the shape and strides of `x`."""
    if not plan.steps:
        return x.copy()
    given, device, first_kind = x.dtype, x.device, plan.steps[0].function.kind
    if first_kind == FROM_REAL and given.kind == "c":
        raise TypeError(f"{plan.name}: the input must be real, not {given}")
    dtype = _input_dtype(given, device._default_float, first_kind)

    if not x.size:
        result = _core.full(plan.shape, 0, _result_dtype(plan, dtype), device)
    elif takes_host_route(device, is_small=plan.largest <= SMALL):
        result = _on_host(plan, x, dtype)
    else:
        result = _on_device(plan, x if given == dtype else x.astype(dtype))

    if first_kind == TO_REAL and given == _dtypes.float16:
        result = result.astype(given)  # as in NumPy
    if is_tracked(x):
        backward = functools.partial(_gradient, plan, given.kind == "c")
        (result,) = with_gradient(plan.name, [result], [x], backward)
    return result


@functools.cache
def _input_dtype(given: DType, default_float: DType, kind: int) -> DType:
    dtype = (
        default_float if given.kind in "biu" else _dtypes.float32 if given.itemsize == 2 else given
    )
    return np.result_type(dtype, 1j) if kind == TO_REAL else dtype


def _result_dtype(plan: Plan, dtype: DType) -> DType:
    real = np.finfo(dtype).dtype
    return real if plan.steps[-1].function.kind == TO_REAL else np.result_type(real, 1j)


def _stored_shape(plan: Plan) -> Shape:
    """The result's shape, in the order of memory."""
    return tuple(plan.shape[axis] for axis in plan.order) if plan.order else plan.shape


def _in_numpy(step: Step, norm: Norm, array: HostArray, out: HostArray | None = None) -> HostArray:
    result: HostArray = getattr(np.fft, step.function.name)(
        array, step.length, step.axis, norm, out
    )
    if out is not None and result is not out:
        out[...] = result  # NumPy's hfft ignores `out`
    return result


@np.errstate(all="ignore")
def _on_host(plan: Plan, x: Tensor, dtype: DType) -> Tensor:
    """The last step of a large transform writes to the tensor's own memory, if the host can."""
    array = np.asarray(x).astype(dtype, copy=False)
    for step in plan.steps[:-1]:
        array = _in_numpy(step, plan.norm, array)
    shared = plan.largest > SMALL and _core.empty_on_host(
        _stored_shape(plan), _result_dtype(plan, dtype), x.device
    )
    if not shared:
        array = _in_numpy(plan.steps[-1], plan.norm, array)
        if not plan.order:
            return host_result(plan.name, array, x.device)
        stored = np.ascontiguousarray(array.transpose(plan.order))
        return permute_inv(host_result(plan.name, stored, x.device), plan.order)
    result, out = shared
    if plan.order:
        result, out = permute_inv(result, plan.order), out.transpose(np.argsort(plan.order))
    _in_numpy(plan.steps[-1], plan.norm, array, out)
    _core.note_origin(result, plan.name)
    return result


def _on_device(plan: Plan, x: Tensor) -> Tensor:
    if plan.order:
        x = _core.permute_dims(x, plan.order)
    for (_, kind, is_inverse), length, _, scale, _, lines in plan.steps:
        (x,) = _core.call("fft", (x.reshape(lines),), kind, length, is_inverse, scale)
    x = x.reshape(_stored_shape(plan))
    return permute_inv(x, plan.order) if plan.order else x


def _gradient(plan: Plan, is_complex: bool, g: Tensor) -> Tensor:
    for step in reversed(plan.steps):
        g = _adjoint(step, plan.norm, g)
    return g if is_complex else _core.real(g)


def _adjoint(step: Step, norm: Norm, g: Tensor) -> Tensor:
    """The gradient of a step's input, from that of its result."""
    function, length, axis = step.function, step.length, step.axis
    if function.kind == FROM_REAL:
        g = g * (1 / _multiplicities(g, length, axis))
    inverse, opposite = _INVERSES[function], _OPPOSITE_NORMS[norm]
    g = run(plan_for_axis(inverse, g.shape, g.strides, length, axis, opposite), g)
    if function.kind == TO_REAL:
        g = g * _multiplicities(g, length, axis)
    missing = step.shape[axis] - g.shape[axis]
    if missing <= 0:
        return sliced(g, axis, None, step.shape[axis])
    return pad(g, [(0, missing * (each == axis)) for each in range(g.ndim)])


def _multiplicities(half: Tensor, length: int, axis: int) -> Tensor:
    """How many bins of a real signal's whole spectrum each bin of its `half` stands for."""
    bins = _core.iota(half.shape[axis], half.device).reshape((-1,) + (1,) * (half.ndim - axis - 1))
    return _core.where((bins == 0) | (2 * bins == length), 1, 2).astype(real_dtype(half))
