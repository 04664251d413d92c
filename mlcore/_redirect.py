"""Errors that say where to import a name that scikit-learn has and mlcore does not."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import NoReturn


def _advice(module: str, name: str) -> str | None:
    twin = "sklearn" + module.removeprefix("mlcore")
    if "._" in f"{module}.{name}" or not find_spec(twin):
        return None
    if name not in getattr(import_module(twin), "__all__", dir(import_module(twin))):
        return None
    return f"{module} has no {name!r}; use scikit-learn's: `from {twin} import {name}`."


def missing_attribute(module: str) -> Callable[[str], NoReturn]:
    """Return a ``__getattr__`` for a public module."""

    def __getattr__(name: str) -> NoReturn:
        raise AttributeError(
            _advice(module, name) or f"module {module!r} has no attribute {name!r}"
        )

    return __getattr__


class _AdvisingFinder:
    """``from package import name`` drops an AttributeError's text, then looks for a submodule."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        module, _, last = name.rpartition(".")
        if name.startswith("mlcore.") and (advice := _advice(module, last)):
            raise ModuleNotFoundError(advice)


sys.meta_path.append(_AdvisingFinder)
