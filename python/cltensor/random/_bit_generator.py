"""`Generator.bit_generator`: the raw bits of a generator, and its place among them."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from .. import _core
from .._base.operands import as_result, integers
from .._base.typing import ShapeLike
from .._core import Tensor

if TYPE_CHECKING:
    from ._generator import Generator

NAME = "Philox4x32"


class Philox4x32:
    """The source of one generator, which `Generator(bits)` and `default_rng(bits)` then share."""

    def __init__(self, generator: Generator) -> None:
        self._generator = generator

    @property
    def state(self) -> dict[str, Any]:
        """The generator's place, as plain data. Assign it to go back there."""
        key, stream = self._generator._key, self._generator._stream
        return {"bit_generator": NAME, "state": {"key": key, "stream": stream}}

    @state.setter
    def state(self, value: dict[str, Any]) -> None:
        match value:
            case {"bit_generator": name, "state": {"key": key, "stream": stream}} if (
                name == NAME and all(0 <= operator.index(n) < 2**64 for n in (key, stream))
            ):
                self._generator._key, self._generator._stream = int(key), int(stream)
            case _:
                raise ValueError(f"the state must be that of a {NAME}, from `state` or `get_state`")

    def random_raw(self, size: ShapeLike | None = None) -> Tensor:
        """Random uint64s."""
        shape = () if size is None else integers(size)
        return as_result(self._generator._bits(64, shape, _core.default_device()))

    def spawn(self, n_children: int) -> list[Philox4x32]:
        """The sources of the generators that `Generator.spawn` would give."""
        return [child.bit_generator for child in self._generator.spawn(n_children)]
