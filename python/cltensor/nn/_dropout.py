"""Dropout, whose mask is drawn in the kernel that uses it."""

from __future__ import annotations

from .._base.operands import require_target, widened
from .._base.typing import ArrayLike
from .._core import Tensor
from ..random import Generator
from ..random._global import _generator
from ._functions import _real
from ._options import require_generator, share


def dropout(
    x: ArrayLike,
    /,
    p: float = 0.5,
    training: bool = True,
    inplace: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """In `training`, `x` with each element times 0 by the chance `p`, and the rest over `1 - p`.

    The draw is from `generator`, or else from the one that `ct.random.seed` seeds.
    """
    p = share("dropout", "p", p)
    require_generator("dropout", generator)
    given = _real("dropout", x)
    if inplace:
        require_target("dropout", x)
        if given is not x:
            raise TypeError("dropout: only floats can be scaled in place")
    if not training or not p:
        return given
    bits = (generator or _generator())._bits(32, given.shape, given.device)
    kept = bits >= round(p * 2**32)
    result = (widened(given) * kept * (1 / (1 - p) if p < 1 else 0)).astype(given.dtype, copy=False)
    if not inplace:
        return result
    given[...] = result
    return given
