"""Losses. The 16-bit floats are computed in float32 and rounded once."""

from __future__ import annotations

import operator
from typing import Literal

from .. import _core
from .._array.offsets import pick
from .._base.dtypes import float32, int64
from .._base.operands import as_result, beside, operand, require_choice, widened
from .._base.typing import ArrayLike
from .._core import Tensor, where
from .._tools.custom_gradient import is_tracked, with_gradient
from ._functions import _log_softmax, _real, _widen, softmax
from ._lookup import checked_indices, integer_array
from ._options import share

# Beyond this many, pending logits are stored at once. Otherwise the backward would store them, and
# hold them beside both what they came from and their gradient.
_MANY_LOGITS = 1 << 18


def mse_loss(prediction: ArrayLike, target: ArrayLike, /) -> Tensor:
    """The mean squared difference, in `prediction`'s dtype. The shapes must be equal."""
    prediction, dtype = _widen("mse_loss", beside(prediction, target))
    target = operand(target, prediction.device)
    if prediction.shape != target.shape:
        raise ValueError(f"mse_loss: shapes {prediction.shape} and {target.shape} differ")
    error = prediction - _real("mse_loss", target).astype(prediction.dtype, copy=False)
    return (error * error).mean().astype(dtype, copy=False)


def _losses_of_rows(
    logits: Tensor, labels: Tensor, weight: Tensor | None, smoothing: float
) -> Tensor:
    """The backward keeps only the logits alive, and reads them once."""
    classes = logits.shape[-1]

    def chosen(labels: Tensor) -> Tensor:
        """Selecting by comparison, unlike indexing, fuses."""
        return _core.iota(classes, labels.device) == labels[..., None]

    if is_tracked(logits) and logits.size > _MANY_LOGITS:
        _core.realize(logits)
    surprises = -_log_softmax(widened(logits if is_tracked(weight) else logits.detach()), -1)
    surprises = surprises if weight is None else surprises * weight
    losses = where(chosen(labels), surprises, 0).sum(-1)
    if smoothing:
        losses = (1 - smoothing) * losses + smoothing * surprises.mean(-1)
    if is_tracked(weight) or not is_tracked(logits):
        return losses
    logits, labels = _core.freeze(logits), _core.freeze(labels)
    weight = None if weight is None else _core.freeze(weight)

    def backward(gradient: Tensor) -> Tensor:
        chances = softmax(widened(logits))
        targets = chosen(labels).astype(chances.dtype)
        if smoothing:
            targets = (1 - smoothing) * targets + smoothing / (classes or 1)
        if weight is not None:
            targets = targets * weight
            chances = chances * targets.sum(-1, keepdims=True)
        return (chances - targets) * gradient[..., None]

    return with_gradient("cross_entropy", [losses], [logits], backward)[0]


def cross_entropy(
    logits: ArrayLike,
    labels: ArrayLike,
    /,
    weight: ArrayLike | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Literal["mean", "sum", "none"] = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The mean of `-log_softmax(logits)` at the integer `labels`. Classes lie along the last axis.

    `weight` weighs each class, also in the mean's divisor. A label equal to `ignore_index` counts
    for nothing. `label_smoothing` is the share of each label that is spread over all classes.

    Any other label that is no class raises IndexError. Checking a new tensor of labels waits for
    the device, and checking a NumPy array does not.
    """
    name = "cross_entropy"
    logits = _real(name, beside(logits, labels, weight))
    wide = logits.dtype if logits.itemsize > 2 else float32
    require_choice(name, "reduction", reduction, ("mean", "sum", "none"))
    smoothing = share(name, "label_smoothing", label_smoothing)
    given = integer_array(name, "labels", labels)
    if logits.ndim == 0 or given.shape != logits.shape[:-1]:
        raise ValueError(
            f"{name}: logits of shape {logits.shape} need a label for each row, "
            f"not labels of shape {given.shape}"
        )
    classes, counts = logits.shape[-1], None
    if ignore_index is not None:
        counts = given != operator.index(ignore_index)
        given = given * counts
    given = checked_indices(name, "labels", given, "classes", classes, logits.device)

    if weight is not None:
        weight = _real(name, operand(weight, logits.device)).astype(wide, copy=False)
        if weight.shape != (classes,):
            raise ValueError(f"{name}: weight must have the shape {(classes,)}, not {weight.shape}")

    losses = _losses_of_rows(logits, given, weight, smoothing)
    shares = None if weight is None else pick(weight, given.astype(int64, copy=False))
    if counts is not None:
        counts = operand(counts, logits.device)
        losses = where(counts, losses, 0)
        shares = counts.astype(wide) if shares is None else where(counts, shares, 0)

    if reduction == "sum":
        losses = losses.sum()
    elif reduction == "mean":
        losses = losses.mean() if shares is None else losses.sum() / shares.sum()
    return as_result(losses.astype(logits.dtype, copy=False))
