"""The arrays in a key, and the values assigned to it, as the core takes them."""

import numpy as np

from .. import _core
from .._base.operands import operand, operand_like
from .._base.typing import ArrayLike, HostArray, Shape
from .._core import Tensor


def index_array(item: object) -> Tensor | HostArray:
    """`item` as an array of integers or bools, left on the host or the device where it is."""
    array = item if isinstance(item, Tensor) or type(item) is np.ndarray else _core.host_array(item)
    if array.dtype.kind in "biu":
        return array
    if array is not item and not array.size:
        return np.zeros(array.shape, np.int64)  # an empty list is no more float than integer
    given = f"an array of {array.dtype}" if array is item or array.ndim else type(item).__name__
    raise IndexError(
        "only integers, slices, `...`, None and arrays of integers or bools are valid indices, "
        f"not {given}"
    )


def require_broadcast(shapes: list[Shape]) -> None:
    """Raise IndexError, as NumPy does, unless index arrays of these shapes broadcast together."""
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(map(str, shapes))
        raise IndexError(f"index arrays of shapes {listed} do not broadcast together") from None


def index_tensor(x: Tensor, item: object, /) -> Tensor:
    """`item` as a tensor that can index `x`."""
    return operand(index_array(item), x.device)


def assigned_value(value: ArrayLike, x: Tensor) -> Tensor:
    """`value` ready to be written to `x`: in its dtype, and without leading unit axes."""
    tensor = operand_like(value, x)
    while tensor.ndim and tensor.shape[0] == 1:
        tensor = tensor.reshape(tensor.shape[1:])
    return tensor
