"""Sample weights and class weights. None stands for a weight of one on every row."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array

from mlcore._core.parameters import DICT, NONE, one_of

CLASS_WEIGHT = NONE | DICT | one_of("balanced")


def check_sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray | None:
    """Return a float64 copy with one weight for each row: finite, none negative, not all zero."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}; give one weight for each row: ({n_rows},)."
        )
    if weights.min() < 0:
        raise ValueError(
            f"Negative values in sample_weight, such as {weights.min():g}, have no meaning. "
            "Use weights of zero or more."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. Give at least one row a non-zero weight.")
    return weights


def class_weights(
    class_weight: str | dict[Any, float] | None,
    classes: np.ndarray,
    codes: np.ndarray,
    sample_weight: np.ndarray | None = None,
) -> np.ndarray:
    """Return a weight for each class. "balanced" gives the classes that occur equal totals."""
    if isinstance(class_weight, str):
        totals = np.bincount(codes, sample_weight, len(classes))
        share = totals.sum() / np.count_nonzero(totals)
        return np.divide(share, totals, out=np.zeros(len(classes)), where=totals > 0)
    given, labels = class_weight or {}, classes.tolist()
    # A fold may lack a class, so a strange key is a mistake only if some class has no key.
    missing = [label for label in labels if label not in given]
    if missing and len(labels) - len(missing) < len(given):
        raise ValueError(
            f"The classes, {missing}, are not in class_weight, whose keys are {list(given)}. "
            "Use the labels of y as its keys."
        )
    weights = np.array([given.get(label, 1) for label in labels], np.float64)
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise ValueError(f"class_weight is {class_weight}; use finite weights of zero or more.")
    return weights


def with_class_weights(
    class_weight: str | dict[Any, float] | None,
    classes: np.ndarray,
    codes: np.ndarray,
    sample_weight: np.ndarray | None,
) -> np.ndarray | None:
    """Return each row's sample weight times the weight of its class."""
    if class_weight is None:
        return sample_weight
    weights = class_weights(class_weight, classes, codes, sample_weight)[codes]
    if sample_weight is not None:
        weights *= sample_weight
    if not weights.any():
        raise ValueError(f"class_weight={class_weight} gives every row a weight of zero.")
    return weights
