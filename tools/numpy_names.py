"""Write docs/numpy-names.md, which says where each name of `cltensor.numpy` runs.

    python tools/numpy_names.py

The names are those of the NumPy that is installed.
"""

import importlib
import inspect
import re
from pathlib import Path
from typing import Any

import numpy as np

import cltensor as ct
from cltensor.numpy import _names

PAGE = Path(__file__).parents[1] / "docs" / "numpy-names.md"

DEVICE, HOST, NEITHER = "Device", "Host", "No arithmetic"

OWNERS = (
    "numpy",
    "numpy.linalg",
    "numpy.fft",
    "numpy.random",
    "numpy.random.Generator",
    "numpy.random.RandomState",
    "numpy.lib.stride_tricks",
)

# Ours, or ours to extend, but about dtypes, settings or state and not elements.
_DESCRIPTIVE = """
    can_cast isdtype iscomplexobj isrealobj isscalar issubdtype ndim promote_types result_type shape
    size broadcast_shapes printoptions set_printoptions
    default_rng get_state seed set_state spawn get_bit_generator set_bit_generator
    get_include get_printoptions getbufsize geterr geterrcall info mintypecode setbufsize seterr
    seterrcall show_config show_runtime typename datetime_data
""".split()

# Ours, but they only seed NumPy's.
_DRAWN_BY_NUMPY = """
    hypergeometric logseries multivariate_hypergeometric noncentral_chisquare noncentral_f
    triangular vonmises wald zipf
""".split()

_INTRODUCTION = f"""\
# Where each NumPy name runs

Every public name of NumPy {np.__version__}, as [`cltensor.numpy`](numpy.md) has it.
`python tools/numpy_names.py` writes this page.

| Where | Meaning |
|---|---|
| {DEVICE} | cltensor's function. A dtype or an argument [that it lacks](differences.md) \
sends that call to the host. So do [its own routes](numpy.md#what-runs-on-the-host). |
| {HOST} | NumPy's function, with tensors as its numeric results. |
| {NEITHER} | A constant, a class, a module, or a function about shapes, dtypes or settings. A \
class of NumPy's that is given a tensor reads a snapshot of it. |
"""


def _owners(path: str) -> tuple[Any, Any]:
    """NumPy's module or class `path`, and cltensor's if it has one."""
    module, _, name = path.rpartition(".")
    if name[0].isupper():
        return getattr(importlib.import_module(module), name), getattr(ct.random, name, None)
    return importlib.import_module(path), importlib.import_module("cltensor" + path[5:])


def _place(name: str, original: object, ours: object) -> str:
    if name in ("c_", "mgrid", "ogrid", "r_", "ndarray"):
        return DEVICE
    if name in (*_names.ON_HOST, *_DRAWN_BY_NUMPY, "load", "vectorize"):
        return HOST
    is_function = callable(original) and not inspect.isclass(original)
    if not is_function or name in (*_DESCRIPTIVE, *_names.UNCHANGED):
        return NEITHER
    return HOST if ours is None else DEVICE


def places() -> dict[str, str]:
    """Where each name runs, by its whole path."""
    found = {}
    for path in OWNERS:
        original, ours = _owners(path)
        for name in dir(original):
            if not name.startswith("_"):
                counterpart = getattr(ours, name, None)
                found[f"{path}.{name}"] = _place(name, getattr(original, name), counterpart)
    return found


def listed(page: str) -> dict[str, str]:
    """What `page` says, in the form of `places`."""
    return {
        f"{path}.{name}": place
        for path, table in re.findall(r"^## `(.+)`\n((?:\n|\|.*)*)", page, re.MULTILINE)
        for place, names in re.findall(r"^\| ([\w ]+) \| \d+ \| (.*) \|$", table, re.MULTILINE)
        for name in re.findall(r"`(\w+)`", names)
    }


def page() -> str:
    """The text of the page."""
    rows: dict[tuple[str, str], list[str]] = {}
    for whole, place in places().items():
        path, _, name = whole.rpartition(".")
        rows.setdefault((path, place), []).append(f"`{name}`")
    text = _INTRODUCTION
    for path in OWNERS:
        text += f"\n## `{path}`\n\n| Where | Count | Names |\n|---|---|---|\n"
        for place in DEVICE, HOST, NEITHER:
            if names := rows.get((path, place)):
                text += f"| {place} | {len(names)} | {' '.join(names)} |\n"
    return text


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
