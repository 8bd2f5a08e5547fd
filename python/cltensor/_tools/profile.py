"""Timing each launch on the device."""

from typing import NamedTuple, Self

from .. import _core
from .._array.printing import html_row, size_text

__all__ = ["profile"]


class Launch(NamedTuple):
    """One launch: its device time, the bytes that it reads and writes, and its arithmetic."""

    label: str
    seconds: float
    bytes: int
    operations: int


class profile:
    """`with ct.profile() as p:` times the launches on the current device.

    After the block `p.launches` lists them, and `p` prints as a table. Work is lazy: realize inside
    the block whatever it should include.
    """

    def __init__(self) -> None:
        self.launches: list[Launch] = []

    def __enter__(self) -> Self:
        self._device = _core.default_device()
        _core.start_profile(self._device)
        return self

    def __exit__(self, *exception: object) -> None:
        self.launches = [Launch(*entry) for entry in _core.stop_profile(self._device)]

    def _table(self) -> list[tuple[str, ...]]:
        """The headings, a row for each kernel with the slowest first, and the total."""
        groups: dict[str, list[Launch]] = {}
        for launch in self.launches:
            groups.setdefault(launch.label, []).append(launch)
        ranked = sorted(groups.items(), key=lambda group: -sum(x.seconds for x in group[1]))
        rows: list[tuple[str, ...]] = [("kernel", "launches", "time", "moved", "GB/s")]
        for label, launches in [*ranked, ("total", self.launches)]:
            seconds, moved = sum(x.seconds for x in launches), sum(x.bytes for x in launches)
            speed = f"{moved / seconds / 1e9:.1f}" if seconds and moved else ""
            time = f"{seconds * 1e6:,.1f} us"
            rows.append((label, str(len(launches)), time, size_text(moved), speed))
        return rows

    def __repr__(self) -> str:
        rows = self._table()
        first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(
            "  ".join([label.ljust(first), *map(str.rjust, numbers, others)])
            for label, *numbers in rows
        )

    def _repr_html_(self) -> str:
        head, *rows = self._table()
        body = "".join(html_row(row, numbers_from=1) for row in rows)
        return f"<table>{html_row(head, headings=len(head), numbers_from=1)}{body}</table>"
