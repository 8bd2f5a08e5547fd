"""Binary morphology: erosion, dilation and what is made of them."""

import functools
import operator
from typing import Any

import numpy as np

from ... import _core
from ..._base.operands import axis_tuple, operand
from ..._base.typing import ArrayLike, Axes, HostArray
from ..._core import Tensor
from ._arguments import Integers, Output, OutputLike, on_the_host, placed, real_image
from ._windows import extended, neighbours

# Asking whether a step changed anything waits for the device, so it is not asked at every step.
_STEPS_PER_CHECK = 8


def _connected(rank: int, connectivity: int) -> HostArray:
    distances = np.abs(np.indices((3,) * max(rank, 0)) - 1).sum(axis=0)
    return np.asarray(distances <= max(connectivity, 1))


def generate_binary_structure(rank: int, connectivity: int) -> Tensor:
    """A centre, and its neighbours that differ from it along at most `connectivity` axes."""
    return _core.asarray(_connected(rank, connectivity))


def _morphed(
    name: str,
    dilations: tuple[bool, ...],
    input: ArrayLike,
    structure: ArrayLike | None,
    iterations: int,
    mask: ArrayLike | None,
    output: OutputLike,
    border_value: int,
    origin: Integers,
    axes: Axes,
) -> Any:
    """`input` after `iterations` dilations or erosions for each of `dilations`."""
    x, iterations = real_image(name, input, structure, mask, output), operator.index(iterations)
    out = Output(name, output if isinstance(output, Tensor | np.ndarray) else bool, x)
    if out.dtype.kind == "c":
        raise TypeError(f"{name}: a complex output is not supported")
    if structure is None:
        structure = _connected(len(axis_tuple(axes, x.ndim)), 1)
    window, reaches = placed(name, on_the_host(structure).astype(bool), origin, axes, x.ndim)
    changeable = None if mask is None else operand(mask, x.device).astype(bool, copy=False)
    if changeable is not None and changeable.shape != x.shape:
        raise RuntimeError(f"{name}: mask has shape {changeable.shape}, but input has {x.shape}")

    def step(image: Tensor, dilates: bool) -> Tensor:
        margins = [(after, before) for before, after in reaches] if dilates else reaches
        padded = extended(image, margins, "constant", bool(border_value), image.dtype)
        result: Tensor = functools.reduce(
            _core.logical_or if dilates else _core.logical_and,
            neighbours(padded, np.flip(window) if dilates else window, x.shape),
            _core.full(x.shape, not dilates, np.dtype(bool), x.device),
        )
        return result if changeable is None else _core.where(changeable, result, image)

    x = x.astype(bool, copy=False)
    for dilates in dilations:
        done = 0
        while iterations < 1 or done < iterations:
            x, previous, done = step(x, dilates), x, done + 1
            if done % _STEPS_PER_CHECK == 0 and done != iterations and (x == previous).all():
                break
    return out.filled(x)


def binary_erosion(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    mask: ArrayLike | None = None,
    output: OutputLike = None,
    border_value: int = 0,
    origin: Integers = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """True where `structure` fits on true elements. With `iterations` below 1, until stable."""
    return _morphed(
        "binary_erosion",
        (False,),
        input,
        structure,
        iterations,
        mask,
        output,
        border_value,
        origin,
        axes,
    )


def binary_dilation(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    mask: ArrayLike | None = None,
    output: OutputLike = None,
    border_value: int = 0,
    origin: Integers = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """`structure` stamped on every true element. With `iterations` below 1, until stable."""
    return _morphed(
        "binary_dilation",
        (True,),
        input,
        structure,
        iterations,
        mask,
        output,
        border_value,
        origin,
        axes,
    )


def binary_opening(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    output: OutputLike = None,
    origin: Integers = 0,
    mask: ArrayLike | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """An erosion and then a dilation, which removes what is smaller than `structure`."""
    return _morphed(
        "binary_opening",
        (False, True),
        input,
        structure,
        iterations,
        mask,
        output,
        border_value,
        origin,
        axes,
    )


def binary_closing(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    output: OutputLike = None,
    origin: Integers = 0,
    mask: ArrayLike | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """A dilation and then an erosion, which fills gaps smaller than `structure`."""
    return _morphed(
        "binary_closing",
        (True, False),
        input,
        structure,
        iterations,
        mask,
        output,
        border_value,
        origin,
        axes,
    )


def binary_propagation(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    output: OutputLike = None,
    border_value: int = 0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """`input` dilated within `mask` until nothing changes."""
    return _morphed(
        "binary_propagation", (True,), input, structure, 0, mask, output, border_value, origin, axes
    )


def binary_fill_holes(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    output: OutputLike = None,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """`input`, with true wherever the background cannot be reached from the border."""
    name = "binary_fill_holes"
    x = real_image(name, input, structure, output)
    out = Output(name, output if isinstance(output, Tensor | np.ndarray) else bool, x)
    nothing = _core.full(x.shape, False, np.dtype(bool), x.device)
    return out.filled(
        ~_morphed(name, (True,), nothing, structure, 0, x == 0, None, 1, origin, axes)
    )
