"""Modules that stand in for those of SciPy that cltensor lacks altogether."""

import importlib
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

SUBMODULES = (
    "cluster constants datasets differentiate fftpack integrate io odr optimize spatial stats"
).split()


class Finder:
    """The last finder to be asked, so it sees only the modules that have no file."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if not name.startswith("cltensor.scipy.") or "._" in name:
            return None
        original = name.removeprefix("cltensor.")
        try:
            importlib.import_module(original)
        except ModuleNotFoundError as error:
            if error.name == original:
                return None
            raise
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        from .sparse._fallback import forwarding  # any of them may take or give sparse matrices

        original = module.__name__.removeprefix("cltensor.")
        vars(module).update(__getattr__=forwarding(original), __doc__=f"`{original}`, on the host.")
