"""The host fallback for functions that take or give sparse matrices."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

from ..._base.settings import require_constant
from ..._interop import fallback
from ..._interop.numpy_dispatch import warn_of_fallback
from ._formats import uploaded
from ._matrix import Sparse, is_scipys
from ._operators import LinearOperator


def _mapped(value: Any, convert: Callable[[Any], Any]) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_mapped(item, convert) for item in value)
    return convert(value)


def _host_operator(operator: LinearOperator) -> Any:
    return importlib.import_module("scipy.sparse.linalg").LinearOperator(
        operator.shape,
        lambda x: operator.matvec(x).numpy(),
        lambda x: operator.rmatvec(x).numpy(),
        dtype=operator.dtype,
    )


def converting(function: Callable[..., Any], name: str, *, keeps_format: bool = False) -> Any:
    """`function`, run on the host with SciPy's matrices and operators in the place of ours.

    Its matrices are uploaded, but for LIL and DOK, whose purpose is to be edited on the host. DIA
    and BSR become CSR, or with `keeps_format` stay SciPy's too.
    """
    formats = ("csr", "csc", "coo") if keeps_format else ("csr", "csc", "coo", "dia", "bsr")

    def upload(value: Any) -> Any:
        # The solvers that `splu` and `factorized` give are compiled, and take only ndarrays.
        if type(value).__name__ == "SuperLU":
            return fallback.StandIn(value, "scipy.sparse.linalg.SuperLU", value)
        if type(getattr(value, "__self__", None)).__name__ == "SuperLU":
            return upload(value.__self__).solve
        is_ours = is_scipys(value) and value.ndim == 2 and value.format in formats
        return uploaded(value) if is_ours else value

    def call(*args: Any, **kwargs: Any) -> Any:
        downloaded = []

        def download(x: Any) -> Any:
            if not isinstance(x, Sparse | LinearOperator):
                return x
            downloaded.append(x)
            if isinstance(x, LinearOperator):
                return _host_operator(x)
            require_constant(name, x._data)
            return x.get()

        given = _mapped(args, download), {k: _mapped(v, download) for k, v in kwargs.items()}
        result = fallback.run_on_host(function, name, given, warns=not downloaded)
        if downloaded:
            warn_of_fallback(name)
        return _mapped(result, upload)

    return call


def forwarding(module: str) -> Callable[[str], Any]:
    """As `fallback.forwarding`, but sparse matrices and operators are converted too."""
    find = fallback.forwarding(module)

    @functools.cache
    def find_converting(name: str) -> Any:
        value, path = find(name), f"{module}.{name}"
        if inspect.ismodule(value) and path in sys.modules:
            return importlib.import_module(f"cltensor.{path}")
        if not inspect.isfunction(value):
            return value
        original = getattr(importlib.import_module(module), name)
        return fallback.named_as(converting(original, path), original, path)

    return find_converting
