"""The paths by which pickles name cltensor's functions and classes.

A public function is pickled under its public name, and a class under a fixed path. Those paths were
the modules of release 0.1, whose pickles name them for everything, so they keep resolving wherever
the code moves. A public class that has no fixed path takes its public name.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any

# Pickles name these modules themselves, so they can never move.
UNMOVED = ("_core", "_pickling")

# Each fixed path, and the modules that now hold its names.
_HOMES = {
    "_binning": "_functions.histograms",
    "_creation": "_functions.creation",
    "_cumulative": "_functions.cumulative _functions.differences",
    "_custom": "_tools.custom_kernels",
    "_dask": "_interop.dask",
    "_dispatch": "_interop.numpy_dispatch",
    "_dlpack": "_interop.dlpack",
    "_download": "_array.download",
    "_dtype_functions": "_functions.data_types",
    "_dtypes": "_base.dtypes",
    "_editing": "_functions.insert_delete",
    "_einsum": "_functions.einsum",
    "_elementwise": "_functions.elementwise",
    "_files": "_interop.files",
    "_global_random": "random._global",
    "_grids": "_functions.grids",
    "_host": "_array.host",
    "_indexing": "_array.indexing",
    "_joining": "_functions.join_split",
    "_lapack": "linalg._factorisations linalg._least_squares linalg._solvers linalg._spectral "
    "linalg._norms",
    "_masking": "_functions.masked_reductions",
    "_matrices": "linalg._matrices linalg._norms",
    "_modes": "_base.settings",
    "_namespace": "_interop.array_api",
    "_nan": "_functions.nan_reductions",
    "_nn": "nn._functions nn._losses nn._normalization",
    "_offsets": "_array.offsets",
    "_opencl": "_interop.opencl",
    "_operands": "_base.operands",
    "_optim": "optim._optimizers",
    "_printing": "_array.printing",
    "_products": "_functions.products _functions.stacked_products",
    "_profile": "_tools.profile",
    "_quantiles": "_functions.quantiles",
    "_random": "random._generator",
    "_rearranging": "_functions.repeat_roll_pad",
    "_selecting": "_functions.selection",
    "_sets": "_functions.sets",
    "_shapes": "_functions.shapes",
    "_sorting": "_functions.sorting",
    "_statistics": "_functions.statistics",
    "_tensor": "_array.members",
    "_triangles": "_functions.triangles",
    "_typing": "_base.typing",
    "_ufunc_methods": "_array.ufunc_methods",
}


def _find(homes: str, name: str) -> Any:
    for home in homes.split() if name not in ("__path__", "__file__") else ():
        module = importlib.import_module(f"cltensor.{home}")
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(name)


class _FixedPaths:
    """The finder and loader of the fixed paths, each of which is a module that only forwards."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        loader: Any = self
        return ModuleSpec(name, loader) if package == "cltensor" and module in _HOMES else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        homes = _HOMES[module.__name__.removeprefix("cltensor.")]
        vars(module)["__getattr__"] = lambda name: _find(homes, name)


def _is_defined_privately(value: object) -> bool:
    if not isinstance(value, type | FunctionType):
        return False
    package, _, path = value.__module__.partition(".")
    return package == "cltensor" and "._" in value.__module__ and path not in _HOMES


def _move(value: type | FunctionType, path: str) -> None:
    """Give `value` the module `path`. Each method of a class is pickled by its own."""
    members = dict(vars(value)) if isinstance(value, type) else {}
    for member in members.values():
        if isinstance(member, FunctionType) and member.__module__ == value.__module__:
            member.__module__ = path
    value.__module__ = path
    if line := members.get("__firstlineno__"):  # which Python 3.13 has just forgotten
        value.__firstlineno__ = line  # type: ignore[union-attr]


def publish(namespace: ModuleType) -> None:
    """Have pickles name the functions and classes of a public module through that module."""
    for name, value in vars(namespace).items():
        is_method = isinstance(value, FunctionType) and value.__module__ == "cltensor"
        if not name.startswith("_") and (is_method or _is_defined_privately(value)):
            has_own_name = vars(namespace).get(value.__name__) is value
            value.__qualname__ = value.__name__ if has_own_name else name
            _move(value, namespace.__name__)


def _fix_paths() -> None:
    """Give a fixed path to each class in the homes that have been imported."""
    for path, homes in _HOMES.items():
        names = [f"cltensor.{home}" for home in homes.split()]
        for home in [sys.modules[name] for name in names if name in sys.modules]:
            for value in vars(home).values():
                if isinstance(value, type) and value.__module__ == home.__name__:
                    fixed = importlib.import_module(f"cltensor.{path}")
                    # `inspect` and `typing` look there for a class's file and its annotations.
                    vars(fixed).update(vars(home) | vars(fixed))
                    _move(value, fixed.__name__)


def settle(*namespaces: str) -> None:
    """As `publish`, for the modules of these names, some of whose classes have fixed paths."""
    _fix_paths()
    for name in namespaces:
        publish(sys.modules[name])


sys.meta_path.append(_FixedPaths())
