"""Fast classical machine learning with scikit-learn's interface."""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

from mlcore import _kernels
from mlcore._redirect import missing_attribute

if TYPE_CHECKING:
    from mlcore.persistence import load, save
    from mlcore.table import tabular

_SUBMODULES = [part.name for part in iter_modules(__path__) if not part.name.startswith("_")]
_HOMES = {"load": "persistence", "save": "persistence", "tabular": "table"}
__all__ = ["load", "save", "show_config", "tabular", *_SUBMODULES]
if find_spec("dask") is None:  # help() and import * load every listed name
    __all__.remove("distributed")


def show_config() -> None:
    """Print the version, the CPU level in use, the thread count and the main dependencies."""
    from importlib.metadata import version

    from mlcore._core.threads import thread_count
    from mlcore._kernels.common import cpu, parallel

    threads = f"{thread_count(None)} (OpenMP)" if parallel.has_openmp else "1 (no OpenMP: serial)"
    facts = {
        "mlcore": version("mlcore"),
        "CPU level": f"{_kernels.level} (available: {', '.join(_kernels.available_levels())})",
        "threads": threads,
        "compiler": cpu.compiler,
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }
    for name, fact in facts.items():
        print(f"{name:>12}: {fact}")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return globals().setdefault(
            name, getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        )
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    return missing_attribute(__name__)(name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
