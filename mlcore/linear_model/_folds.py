"""Cross-validation folds over the rows that have weight."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from mlcore._core.parameters import is_integer
from mlcore._core.typing import MatrixLike
from mlcore.linear_model._design import Design


def folds_of(
    cv: Any, design: Design, X: MatrixLike, y: np.ndarray, groups: ArrayLike | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each fold's training and test rows, numbered as in the design."""
    if cv is None or is_integer(cv):
        return list(check_cv(cv).split(np.empty((design.n_rows, 0))))
    places = np.full(len(y), -1)
    places[design.live] = np.arange(design.n_rows)
    folds = []
    for parts in check_cv(cv).split(X, y, groups):
        train, test = (rows[rows >= 0] for rows in (places[np.asarray(part)] for part in parts))
        if len(train) and len(test):
            folds.append((train, test))
    if not folds:
        raise ValueError(f"cv={cv!r} gives no fold with weighted rows to train and to test on.")
    return folds
