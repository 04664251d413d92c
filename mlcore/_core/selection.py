"""What every cross-validated choice shares."""

import warnings
from typing import Any

import numpy as np


class GridEdgeWarning(UserWarning):
    """The best candidate is at an end of the grid, so a better one may lie beyond it."""


def fold_standard_error(scores: np.ndarray, test_to_train: float) -> np.ndarray:
    """Return the standard error of the mean over folds, which are the first axis of ``scores``.

    Folds share training rows, so their scores are correlated and the plain formula is too small.
    Nadeau and Bengio's correction adds the ratio of test rows to training rows to 1 / folds.
    """
    if len(scores) < 2:
        return np.full(scores.shape[1:], np.nan)
    return np.sqrt(scores.var(axis=0, ddof=1) * (1 / len(scores) + test_to_train))


def warn_at_edge(
    estimator: Any, name: str, grid: np.ndarray, best: float, limits: tuple[float, float]
) -> None:
    """Warn if ``best`` is an end of ``grid``, unless ``limits`` allow nothing beyond that end."""
    low, high = grid.min(), grid.max()
    if low < high and best in (low, high) and limits[0] < best < limits[1]:
        end, beyond = ("smallest", "smaller") if best == low else ("largest", "larger")
        warnings.warn(
            f"{type(estimator).__name__} chose {name}={best:g}, the {end} candidate. "
            f"Add {beyond} ones: they may score better.",
            GridEdgeWarning,
            stacklevel=4,
        )
