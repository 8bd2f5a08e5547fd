"""Einstein summation, as a series of batched matrix products.

Every axis carries a label: a letter, or under `...` a negative number counted from the right.
Terms are contracted two at a time, always the pair with the smallest result.
"""

import collections
import itertools
import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from .. import _core
from .._base.operands import (
    as_result,
    common_dtype,
    dtype_for,
    operands,
    require_cast,
    require_choice,
    written,
)
from .._base.typing import ArrayLike, DTypeLike
from .._core import Tensor
from .products import sum_of_products

__all__ = ["einsum"]

_Label: TypeAlias = str | int

_METHODS = (True, False, None, "greedy", "optimal", "einsum_path")

_SUBSCRIPT = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


class _Term(NamedTuple):
    """A tensor with a distinct label on each axis."""

    tensor: Tensor
    labels: list[_Label]

    def arranged(self, labels: Sequence[_Label]) -> Tensor:
        """A view with the axes in the order of `labels`, and unit axes for those it lacks."""
        order = [self.labels.index(label) for label in labels if label in self.labels]
        key = tuple(slice(None) if label in self.labels else None for label in labels)
        return _core.permute_dims(self.tensor, order)[(*key, ...)]

    def keeping(self, needed: Collection[_Label]) -> "_Term":
        """Summed over the labels that are not `needed`."""
        x = self.tensor
        axes = [axis for axis, label in enumerate(self.labels) if label not in needed]
        if not axes:
            return self
        total = x.any(axes) if x.dtype.kind == "b" else x.sum(axes, x.dtype)
        return _Term(total, [label for label in self.labels if label in needed])


def _labels(subscript: str, ndim: int | None, unnamed: int = 0) -> list[_Label]:
    """The labels of an operand with `ndim` axes, or of a result whose `...` has `unnamed` axes."""
    match = _SUBSCRIPT.fullmatch(subscript)
    if match is None:
        raise ValueError(f"einsum: {subscript!r} is not letters with at most one '...'")
    before, dots, after = match.groups()
    if ndim is not None:
        unnamed = ndim - len(before) - len(after)
    if unnamed < 0 or (unnamed and not dots):
        count = len(before) + len(after) + unnamed
        raise ValueError(f"einsum: {subscript!r} does not fit {count} axes")
    return [*before, *range(-unnamed, 0), *after]


def _result_labels(
    subscript: str | None, inputs: list[list[_Label]], lenient: bool
) -> list[_Label]:
    """If `lenient`, a result may lack the `...` of the operands, whose axes are then summed."""
    counts = collections.Counter(itertools.chain(*inputs))
    if subscript is None:
        once = [label for label, count in counts.items() if isinstance(label, str) and count == 1]
        subscript = "..." + "".join(sorted(once))
    unnamed = sum(isinstance(label, int) for label in counts)
    labels = _labels(subscript, None, 0 if lenient and "..." not in subscript else unnamed)
    if len(set(labels)) < len(labels) or not counts.keys() >= set(labels):
        raise ValueError(f"einsum: the result {subscript!r} repeats a label or has a new one")
    return labels


def _lengths(tensors: list[Tensor], inputs: list[list[_Label]]) -> dict[_Label, int]:
    """The length of each label, with unit axes broadcast."""
    lengths: dict[_Label, int] = {}
    for x, labels in zip(tensors, inputs, strict=True):
        own = dict(zip(labels, x.shape, strict=True))
        for label, length in zip(labels, x.shape, strict=True):
            known = lengths.get(label, 1)
            if length != own[label] or len({known, length} - {1}) > 1:
                name = repr(label) if isinstance(label, str) else "'...'"
                shapes = ", ".join(str(x.shape) for x in tensors)
                raise ValueError(f"einsum: the lengths of {name} differ in the shapes {shapes}")
            lengths[label] = length if known == 1 else known
    return lengths


def _term(x: Tensor, labels: list[_Label], lengths: dict[_Label, int]) -> _Term:
    """A view of `x` along the diagonal of each repeated label, less the axes that broadcast."""
    strides: dict[_Label, int] = {}
    for label, length, stride in zip(labels, x.shape, _core.strides_of(x), strict=True):
        if length == lengths[label]:
            strides[label] = strides.get(label, 0) + stride
    if len(strides) < x.ndim:
        x = _core.restride(x, [lengths[label] for label in strides], list(strides.values()))
    return _Term(x, list(strides))


def _contracted(a: _Term, b: _Term, needed: set[_Label], lengths: dict[_Label, int]) -> _Term:
    a, b = a.keeping(needed.union(b.labels)), b.keeping(needed.union(a.labels))
    batch = [label for label in a.labels if label in b.labels and label in needed]
    summed = [label for label in a.labels if label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    labels = batch + rows + columns
    if not summed:
        return _Term(a.arranged(labels) * b.arranged(labels), labels)
    if not rows and not columns:  # dot products, which fuse with the work around them
        axes = tuple(range(-len(summed), 0))
        total = sum_of_products(a.arranged(batch + summed), b.arranged(batch + summed), axes)
        return _Term(total, labels)

    def matrices(term: _Term, down: list[_Label], across: list[_Label]) -> Tensor:
        sides = [math.prod(lengths[label] for label in side) for side in (down, across)]
        return term.arranged(batch + down + across).reshape(
            *map(lengths.__getitem__, batch), *sides
        )

    product = matrices(a, rows, summed) @ matrices(b, summed, columns)
    return _Term(product.reshape([lengths[label] for label in labels]), labels)


def _contract_best_pair(
    terms: list[_Term], result: list[_Label], lengths: dict[_Label, int]
) -> None:
    def needed_after(pair: tuple[int, int]) -> set[_Label]:
        return set(result).union(*(term.labels for i, term in enumerate(terms) if i not in pair))

    def size_of(pair: tuple[int, int]) -> int:
        labels = needed_after(pair).intersection(terms[pair[0]].labels + terms[pair[1]].labels)
        return math.prod(lengths[label] for label in labels)

    first, second = pair = min(itertools.combinations(range(len(terms)), 2), key=size_of)
    terms[first] = _contracted(terms[first], terms[second], needed_after(pair), lengths)
    del terms[second]


def einsum(
    subscripts: str,
    /,
    *arrays: ArrayLike,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    optimize: bool | str | Sequence[object] | None = True,
) -> Tensor:
    """The sum of products that `subscripts`, such as "ij,jk->ik", describes.

    The order of contraction is always the greedy one, which changes no result but for rounding.
    """
    if not isinstance(subscripts, str):
        raise TypeError(f"einsum: subscripts must be a string, not {type(subscripts).__name__}")
    # A sequence is a path from `np.einsum_path`, or a method with a limit on memory.
    method = optimize[0] if isinstance(optimize, list | tuple) and optimize else optimize
    require_choice("einsum", "optimize", method, _METHODS)
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    parts, tensors = left.split(","), operands(arrays)
    if len(parts) != len(tensors):
        raise ValueError(f"einsum: {subscripts!r} names {len(parts)} operands, not {len(tensors)}")
    inputs = [_labels(part, x.ndim) for part, x in zip(parts, tensors, strict=True)]
    result = _result_labels(right if arrow else None, inputs, bool(optimize))
    lengths = _lengths(tensors, inputs)

    dtype = dtype_for(out, dtype, *tensors)
    common = common_dtype(tensors) if dtype is None else np.dtype(dtype)
    for x in tensors:
        require_cast("einsum", x.dtype, common)
    terms = [
        _term(x.astype(common, copy=False), labels, lengths)
        for x, labels in zip(tensors, inputs, strict=True)
    ]
    while len(terms) > 1:
        _contract_best_pair(terms, result, lengths)
    return written("einsum", as_result(terms[0].keeping(result).arranged(result)), out)
