"""Fast classical machine learning with scikit-learn's interface."""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from typing import Any
lazy from importlib import metadata

from mlcore import _kernels
from mlcore._redirect import missing_attribute
lazy from mlcore._core.threads import thread_count
lazy from mlcore._kernels.common import cpu, parallel
lazy from mlcore.persistence import load, save
lazy from mlcore.table import tabular

_SUBMODULES = [part.name for part in iter_modules(__path__) if not part.name.startswith("_")]
__all__ = ["load", "save", "show_config", "tabular", *_SUBMODULES]
if find_spec("dask") is None:  # help() and import * load every listed name
    __all__.remove("distributed")


def show_config() -> None:
    """Print the version, the CPU level in use, the thread count and the main dependencies."""
    threads = f"{thread_count(None)} (OpenMP)" if parallel.has_openmp else "1 (no OpenMP: serial)"
    facts = {
        "mlcore": metadata.version("mlcore"),
        "CPU level": f"{_kernels.level} (available: {', '.join(_kernels.available_levels())})",
        "threads": threads,
        "compiler": cpu.compiler,
        **{name: metadata.version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }
    for name, fact in facts.items():
        print(f"{name:>12}: {fact}")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name == "__version__":
        return metadata.version(__name__)
    return missing_attribute(__name__)(name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
