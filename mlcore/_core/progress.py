"""The progress bar that ``verbose=True`` shows."""

from collections.abc import Iterable
from typing import Any


def progress[Step](estimator: Any, steps: Iterable[Step], unit: str) -> Iterable[Step]:
    """Return ``steps``, with a bar on standard error if the estimator is verbose."""
    if not estimator.verbose:
        return steps
    from tqdm import tqdm

    return tqdm(steps, desc=type(estimator).__name__, unit=unit)
