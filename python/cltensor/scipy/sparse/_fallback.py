"""The host fallback for functions that take or give sparse matrices."""

import functools
import importlib
import inspect
import sys
import warnings
from collections.abc import Callable
from typing import Any

from ..._core import Tensor
from ..._interop import fallback
from ..._interop.numpy_dispatch import HostFallbackWarning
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


def _upload(value: Any) -> Any:
    """LIL and DOK stay SciPy's, since their purpose is to be edited on the host."""
    is_ours = is_scipys(value) and value.ndim == 2 and value.format not in ("lil", "dok")
    return uploaded(value) if is_ours else value


def _converting(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """`function`, which already takes tensors, and warns if it gets any."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        seen = []

        def download(x: Any) -> Any:
            seen.append(x)
            if isinstance(x, LinearOperator):
                return _host_operator(x)
            return x.get() if isinstance(x, Sparse) else x

        args = _mapped(args, download)
        kwargs = {key: _mapped(value, download) for key, value in kwargs.items()}
        has_matrices = any(isinstance(x, Sparse | LinearOperator) for x in seen)
        if has_matrices and not any(isinstance(x, Tensor) for x in seen):
            warnings.warn(f"{name} ran on the host", HostFallbackWarning, stacklevel=2)
        return _mapped(function(*args, **kwargs), _upload)

    return call


def forwarding(module: str) -> Callable[[str], Any]:
    """As `fallback.forwarding`, but sparse matrices and operators are converted too."""
    find = fallback.forwarding(module)

    @functools.cache
    def find_converting(name: str) -> Any:
        value, path = find(name), f"{module}.{name}"
        if inspect.ismodule(value) and path in sys.modules:
            return importlib.import_module(f"cltensor.{path}")
        return _converting(value, path) if inspect.isfunction(value) else value

    return find_converting
