"""Runs plain array code through numexpr, which otherwise takes only strings."""

from collections.abc import Callable
from functools import partial, partialmethod
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np

numexpr = import_module("numexpr")


class Formula:
    """Elementwise work as numexpr's text. Anything else evaluates it and goes to NumPy."""

    def __init__(self, text: str, operands: dict[str, Any], dtype: np.dtype[Any]) -> None:
        self.text, self.operands, self.dtype = text, operands, dtype

    @classmethod
    def of(cls, array: Any) -> "Formula":
        """The formula that is just this array."""
        return cls(name := f"a{id(array)}_", {name: array}, array.dtype)

    def value(self) -> Any:
        """Evaluate, and from now on stand for the result."""
        if self.text not in self.operands:
            # Names that are the same at every call let numexpr reuse its compiled program.
            text, operands = self.text, {}
            for index, (name, operand) in enumerate(self.operands.items()):
                text = text.replace(name, f"x{index}")
                operands[f"x{index}"] = operand
            vars(self).update(vars(Formula.of(numexpr.evaluate(text, operands))))
        return self.operands[self.text]

    def combine(self, pattern: str, *others: Any) -> "Formula":
        """`pattern`, filled in with this formula and `others`."""
        # A literal would be a double to numexpr, and would widen float32 work.
        terms = [x if isinstance(x, Formula) else Formula.of(self.dtype.type(x)) for x in others]
        operands = {name: x for term in (self, *terms) for name, x in term.operands.items()}
        return Formula(pattern.format(self.text, *(t.text for t in terms)), operands, self.dtype)

    def through_numpy(self, method: str, *arguments: Any, **keywords: Any) -> "Formula":
        """The result of one of `ndarray`'s methods."""
        return Formula.of(getattr(self.value(), method)(*arguments, **keywords))

    def __setitem__(self, key: Any, source: "Formula") -> None:
        self.value()[key] = source.value()

    def __pow__(self, exponent: int) -> "Formula":
        return self.combine(f"({{0}} ** {exponent})")

    __add__ = __radd__ = partialmethod(combine, "({0} + {1})")
    __mul__ = __rmul__ = partialmethod(combine, "({0} * {1})")
    __sub__ = partialmethod(combine, "({0} - {1})")
    __rsub__ = partialmethod(combine, "({1} - {0})")
    __truediv__ = partialmethod(combine, "({0} / {1})")
    __rtruediv__ = partialmethod(combine, "({1} / {0})")
    __gt__ = partialmethod(combine, "({0} > {1})")
    __getitem__ = partialmethod(through_numpy, "__getitem__")
    sum = partialmethod(through_numpy, "sum")
    mean = partialmethod(through_numpy, "mean")


def _call(name: str, first: Formula, *others: Any) -> Formula:
    return first.combine(f"{name}({', '.join(['{}'] * (1 + len(others)))})", *others)


XP = SimpleNamespace(
    max=lambda x, **keywords: x.through_numpy("max", **keywords),
    **{name: partial(_call, name) for name in ("abs", "exp", "log", "sqrt", "tanh", "where")},
)


def evaluate(function: Callable[..., Any], *arrays: Any) -> Any:
    """`function(xp, *arrays)`, with its elementwise runs done by numexpr."""
    result = function(XP, *map(Formula.of, arrays))
    return tuple(part.value() for part in result) if isinstance(result, tuple) else result.value()
