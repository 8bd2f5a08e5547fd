"""Einstein summation, as a series of batched matrix products.

Every axis carries a label: a letter, or under `...` a negative number counted from the right.
Terms are contracted two at a time, always the pair with the smallest result. All that depends
only on the subscripts and the shapes, so it is worked out once, as a function of the operands.
"""

import collections
import functools
import itertools
import math
import operator
import re
import string
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _core
from .._array.ufunc_options import finished
from .._base.operands import (
    common_dtype,
    dtype_for,
    operands,
    require_cast,
    require_choice,
    written,
)
from .._base.typing import ArrayLike, Casting, DTypeLike, Shape
from .._core import Tensor
from .stacked_products import sum_of_products

__all__ = ["einsum"]

_Label: TypeAlias = str | int
_Recipe: TypeAlias = Callable[[Sequence[Tensor]], Tensor]

_METHODS = (True, False, None, "greedy", "optimal", "einsum_path")

_SUBSCRIPT = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


class _Term(NamedTuple):
    """How to get a tensor from the operands, and a distinct label for each of its axes."""

    recipe: _Recipe
    labels: list[_Label]

    def arranged(self, labels: list[_Label]) -> _Recipe:
        """A view with the axes in the order of `labels`, and unit axes for those it lacks."""
        if labels == self.labels:
            return self.recipe
        order = [self.labels.index(label) for label in labels if label in self.labels]
        key = (*(slice(None) if label in self.labels else None for label in labels), ...)
        return lambda tensors: _core.permute_dims(self.recipe(tensors), order)[key]

    def keeping(self, needed: Collection[_Label]) -> "_Term":
        """Summed over the labels that are not `needed`."""
        axes = [axis for axis, label in enumerate(self.labels) if label not in needed]

        def total(tensors: Sequence[Tensor]) -> Tensor:
            x = self.recipe(tensors)
            return x.any(axes) if x.dtype.kind == "b" else x.sum(axes, x.dtype)

        return _Term(total, [label for label in self.labels if label in needed]) if axes else self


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


def _lengths(shapes: Sequence[Shape], inputs: list[list[_Label]]) -> dict[_Label, int]:
    """The length of each label, with unit axes broadcast."""
    lengths: dict[_Label, int] = {}
    for shape, labels in zip(shapes, inputs, strict=True):
        own = dict(zip(labels, shape, strict=True))
        for label, length in zip(labels, shape, strict=True):
            known = lengths.get(label, 1)
            if length != own[label] or len({known, length} - {1}) > 1:
                name = repr(label) if isinstance(label, str) else "'...'"
                listed = ", ".join(map(str, shapes))
                raise ValueError(f"einsum: the lengths of {name} differ in the shapes {listed}")
            lengths[label] = length if known == 1 else known
    return lengths


def _term(index: int, shape: Shape, labels: list[_Label], lengths: dict[_Label, int]) -> _Term:
    """An operand along the diagonal of each repeated label, less the axes that broadcast."""
    axes: dict[_Label, list[int]] = {}
    for axis, label in enumerate(labels):
        if shape[axis] == lengths[label]:
            axes.setdefault(label, []).append(axis)

    def view(tensors: Sequence[Tensor]) -> Tensor:
        strides = _core.strides_of(tensors[index])
        steps = [sum(strides[axis] for axis in group) for group in axes.values()]
        return _core.restride(tensors[index], [lengths[label] for label in axes], steps)

    return _Term(view if len(axes) < len(shape) else operator.itemgetter(index), list(axes))


def _contracted(a: _Term, b: _Term, needed: set[_Label], lengths: dict[_Label, int]) -> _Term:
    a, b = a.keeping(needed.union(b.labels)), b.keeping(needed.union(a.labels))
    batch = [label for label in a.labels if label in b.labels and label in needed]
    summed = [label for label in a.labels if label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    labels = batch + rows + columns
    if not summed:
        left, right = a.arranged(labels), b.arranged(labels)
        return _Term(lambda tensors: left(tensors) * right(tensors), labels)
    if not rows and not columns:  # dot products, which fuse with the work around them
        axes = tuple(range(-len(summed), 0))
        left, right = a.arranged(batch + summed), b.arranged(batch + summed)
        return _Term(lambda tensors: sum_of_products(left(tensors), right(tensors), axes), labels)

    def matrices(term: _Term, down: list[_Label], across: list[_Label]) -> _Recipe:
        sides = [math.prod(lengths[label] for label in side) for side in (down, across)]
        stack = [*map(lengths.__getitem__, batch), *sides]
        view = term.arranged(batch + down + across)
        return lambda tensors: view(tensors).reshape(stack)

    left, right = matrices(a, rows, summed), matrices(b, summed, columns)
    shape = [lengths[label] for label in labels]
    return _Term(lambda tensors: (left(tensors) @ right(tensors)).reshape(shape), labels)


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


@functools.lru_cache(256)
def _plan(subscripts: str, lenient: bool, *shapes: Shape) -> _Recipe:
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    parts = left.split(",")
    if len(parts) != len(shapes):
        raise ValueError(f"einsum: {subscripts!r} names {len(parts)} operands, not {len(shapes)}")
    inputs = [_labels(part, len(shape)) for part, shape in zip(parts, shapes, strict=True)]
    result = _result_labels(right if arrow else None, inputs, lenient)
    lengths = _lengths(shapes, inputs)
    terms = [_term(i, shapes[i], labels, lengths) for i, labels in enumerate(inputs)]
    while len(terms) > 1:
        _contract_best_pair(terms, result, lengths)
    return terms[0].keeping(result).arranged(result)


def _spelled(labels: Any) -> str:
    """A list of integers from 0 to 51 and `...` as the letters that stand for them."""
    if not isinstance(labels, list | tuple):
        raise TypeError(
            f"einsum: subscripts must be a string or lists, not {type(labels).__name__}"
        )
    if not all(label is ... or 0 <= operator.index(label) < 52 for label in labels):
        raise ValueError(f"einsum: the subscripts {labels} are not all from 0 to 51")
    letters = string.ascii_uppercase + string.ascii_lowercase
    return "".join("..." if label is ... else letters[label] for label in labels)


def einsum(
    subscripts: str | ArrayLike,
    /,
    *arrays: ArrayLike,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    casting: Casting = "same_kind",
    optimize: bool | str | Sequence[object] | None = True,
) -> Tensor:
    """The sum of products that `subscripts`, such as "ij,jk->ik", describes.

    Instead, a list of integers may follow each operand, and one for the result come last.
    The order of contraction is always the greedy one, which changes no result but for rounding.
    """
    if not isinstance(subscripts, str):
        if not arrays:
            raise TypeError(f"einsum: subscripts must be a string, not {type(subscripts).__name__}")
        result = "" if len(arrays) % 2 else "->" + _spelled(arrays[-1])
        terms = ",".join(map(_spelled, arrays[::2]))
        subscripts, arrays = terms + result, (subscripts, *arrays[1:-1:2])
    # A sequence is a path from `np.einsum_path`, or a method with a limit on memory.
    method = optimize[0] if isinstance(optimize, list | tuple) and optimize else optimize
    require_choice("einsum", "optimize", method, _METHODS)
    tensors = operands(arrays)
    recipe = _plan(subscripts, bool(optimize), *(x.shape for x in tensors))
    dtype = dtype_for(out, dtype, *tensors)
    common = common_dtype(tensors) if dtype is None else np.dtype(dtype)
    for i, x in enumerate(tensors):
        if x.dtype != common:
            require_cast("einsum", x.dtype, common, casting)
            tensors[i] = x.astype(common)
    total = finished("einsum", recipe(tensors)[...], tensors, out, casting, order)
    return written("einsum", total, out)
