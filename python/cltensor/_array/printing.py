"""Tensors and devices as text and as HTML. NumPy does the formatting, of only what is shown."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import _core
from .._base.typing import HostArray
from .._core import Device, DeviceError, Tensor
from .._interop.forking import is_forked

_EVIDENT_DTYPES = ("bool", "int64", "float64", "complex128")


def _corners(x: Tensor, edge: int) -> HostArray:
    """`x` with each long axis cut to its two ends, and one element between them to be elided."""
    offsets = np.zeros((), np.int64)
    for length, stride in zip(x.shape, _core.strides_of(x), strict=True):
        kept = np.r_[: edge + 1, length - edge : length] if length > 2 * edge else np.arange(length)
        offsets = offsets[..., None] + kept * stride
    return _core.gather(x, _core.asarray(offsets, device=x.device)).numpy()


def _is_summarized(x: Tensor) -> bool:
    return x.size > np.get_printoptions()["threshold"]


def _values(x: Tensor, **style: Any) -> str:
    summarized = _is_summarized(x)
    shown = _corners(x.detach(), np.get_printoptions()["edgeitems"]) if summarized else x.numpy()
    if shown.dtype.name == "bfloat16":
        # NumPy aligns only its own floats. Four digits tell any two bfloat16 numbers apart.
        shown = np.vectorize(lambda value: float(f"{value:.4g}"), [float])(shown.astype(float))
    return np.array2string(shown, threshold=0 if summarized else sys.maxsize, **style)


def __str__(self: Tensor) -> str:
    return _values(self) if self.ndim else str(self.numpy())


def __repr__(self: Tensor) -> str:
    extras = []
    if _is_summarized(self) or (self.size == 0 and self.ndim > 1):
        extras.append(f"shape={self.shape}")
    if self.dtype.name not in _EVIDENT_DTYPES or self.size == 0:
        extras.append(f"dtype={self.dtype.name}")
    if self.requires_grad:
        extras.append("requires_grad=True")
    prefix = "Tensor("
    try:
        text = prefix + _values(self, separator=", ", prefix=prefix, suffix=",")
    except DeviceError as error:
        if not is_forked():
            raise
        # A pool's worker takes the `repr` of a result that it cannot send, and must survive that.
        return f"<Tensor of shape {self.shape}, unreadable: {error}>"
    if not extras:
        return text + ")"
    tail = ", ".join(extras) + ")"
    fits = len(text.rpartition("\n")[2]) + 2 + len(tail) <= np.get_printoptions()["linewidth"]
    return text + (", " if fits else ",\n" + " " * len(prefix)) + tail


def __format__(self: Tensor, spec: str, /) -> str:
    """A format such as ".3f" applies to each element."""
    if not spec:
        return str(self)
    if not self.ndim:
        return format(self.item(), spec)
    return _values(self, formatter={"all": lambda value: format(value.item(), spec)})


def size_text(count: float) -> str:
    """A number of bytes, as people read it."""
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.4g} {unit}"
        count /= 1024
    return f"{count:.4g} TiB"


def html_row(cells: Iterable[object], *, headings: int = 0, numbers_from: int = sys.maxsize) -> str:
    """A table row of escaped text, whose first `headings` cells are headings."""
    from html import escape  # its table of entities is slow to import

    return "<tr>{}</tr>".format(
        "".join(
            '<{0} style="text-align: {1}">{2}</{0}>'.format(
                "th" if i < headings else "td",
                "right" if i >= numbers_from else "left",
                escape(str(cell)),
            )
            for i, cell in enumerate(cells)
        )
    )


def _facts(facts: dict[str, object]) -> str:
    return f"<table>{''.join(html_row(pair, headings=1) for pair in facts.items())}</table>"


def _repr_html_(self: Tensor) -> str:
    from html import escape

    title = "Tensor" if self.label is None else self.label
    facts = [str(self.shape), self.dtype.name, size_text(self.nbytes), self.device.name]
    facts += ["requires_grad"] * self.requires_grad
    return (
        f'<div><b>{escape(title)}</b> <span style="opacity: 0.7">{escape(" · ".join(facts))}</span>'
        f'<pre style="margin: 0.3em 0">{escape(str(self))}</pre></div>'
    )


def describe(device: Device) -> dict[str, object]:
    """What `device` is and can do."""
    info = device._info
    return {
        "kind": f"{device.kind}, {info['compute_units']} compute units",
        "platform": f"{info['platform']}, driver {info['driver']}",
        "memory": f"{size_text(device.memory)}, {size_text(device.max_buffer_bytes)} in one tensor",
        "dtypes": ", ".join(dtype.name for dtype in device.dtypes),
    }


def _device_html(self: Device) -> str:
    return _facts({"device": self.name, **describe(self)})
