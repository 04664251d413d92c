"""What a row of the table of workloads is."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

#: Takes the data, does what is not to be timed, and returns the call that is.
Contender = Callable[..., Callable[[], Any]]


@dataclass(frozen=True)
class Workload:
    """A task, the libraries that race at it, and how a result is judged."""

    name: str
    data: Callable[[], tuple[Any, ...]]
    contenders: dict[str, Contender]  # "mlcore" and its rivals
    quality_name: str
    quality: Callable[..., float]  # takes the result, then the data
    target: float = 2  # the fastest rival's time over ours


def member(library: str, path: str) -> Any:
    """Import, say, ``neighbors.NearestNeighbors`` from a library with scikit-learn's layout."""
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"{library}.{module}"), name)
