"""Tests of differences, and the correction for making many."""

import numpy as np
from scipy.special import stdtr

from mlcore.evaluation._tasks import Folds


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust so that the chance of any false finding is at most the level (Holm, 1979)."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def paired_p_values(differences: np.ndarray, folds: Folds) -> np.ndarray:
    """Return the corrected resampled t-test's two-sided p of each column's mean over the folds."""
    means, errors = np.abs(differences.mean(axis=0)), folds.standard_error(differences)
    sizes = np.divide(means, errors, out=np.where(means > 0, np.inf, 0), where=errors > 0)
    return 2 * stdtr(len(folds) - 1, -sizes)
