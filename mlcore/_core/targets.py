"""Checks of y: class labels become integer codes, and regression targets become floats."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_array, column_or_1d

from mlcore._core.inputs import check_matrix
from mlcore._core.typing import MatrixLike


def _as_array(estimator: Any, y: MatrixLike, n_rows: int, several: bool) -> np.ndarray:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    if not (type(y) is np.ndarray and y.dtype.kind in "biuf" and y.ndim in (1, 2) and y.size):
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y", estimator=estimator)
    if len(y) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} and {len(y)}. "
            "Give one target for each row."
        )
    return y if several or y.ndim == 1 else column_or_1d(y, warn=True)


def check_targets(
    estimator: Any, y: MatrixLike, n_rows: int, *, several: bool = False
) -> np.ndarray:
    """Return a finite float copy of y, which may have two dimensions if ``several``."""
    y = _as_array(estimator, y, n_rows, several)
    columns = check_matrix(y.reshape(n_rows, -1), "y", copy=True, estimator=estimator)
    return columns.reshape(y.shape)


def check_labels(
    estimator: Any, y: MatrixLike, n_rows: int, *, several: bool = False
) -> np.ndarray:
    """Return y as an array of class labels, which may have two dimensions if ``several``."""
    y = _as_array(estimator, y, n_rows, several)
    if y.ndim == 2 and y.shape[1] == 1:
        y = column_or_1d(y, warn=True)
    if y.dtype.kind == "O" and len({isinstance(label, str) for label in y.flat}) > 1:
        odd = next(label for label in y.flat if not isinstance(label, str))
        raise ValueError(f"y mixes strings with {odd!r}. Give every row a label of one type.")
    if y.dtype.kind == "f":
        assert_all_finite(y, input_name="y")
    if y.dtype.kind not in "biuU":
        check_classification_targets(y)
    return y


def encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes of one column of labels, and each label's int32 position there."""
    if labels.dtype.kind in "iu" and 0 <= labels.min() <= labels.max() <= len(labels):
        small = labels.astype(np.intp, copy=False)  # counting them needs no sort
        present = np.bincount(small) > 0
        codes = np.cumsum(present, dtype=np.int32) - 1
        return np.flatnonzero(present).astype(labels.dtype), codes[small]
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels).astype(np.int32)
