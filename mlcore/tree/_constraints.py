"""Monotonic constraints, as trees, forests and boosting all take them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mlcore._core.categories import feature_label
from mlcore._core.parameters import NONE, Rule

MONOTONIC_CST = NONE | Rule(
    lambda value: not isinstance(value, str) and hasattr(value, "__len__"),
    "a list with -1, 0 or 1 for each column, or a dict of these by column name",
)


def by_position(given: Any, names: Iterable[Any]) -> Any:
    """Restate a dict of directions by column name as a list, or as None if it is empty."""
    if not isinstance(given, dict):
        return given
    names = list(names)
    if unknown := [name for name in given if name not in names]:
        raise ValueError(
            f"monotonic_cst names {unknown}, but X has "
            + (f"the columns {names}." if names else "no column names. Give a list.")
        )
    return [given.get(name, 0) for name in names] if given else None


def monotonic_directions(estimator: Any, *, one_score: bool) -> np.ndarray | None:
    """Return -1, 0 or 1 for each feature, or None if none is constrained."""
    if estimator.monotonic_cst is None:
        return None
    if not one_score:
        raise ValueError(
            "Monotonic constraints are not supported with multiclass classification or with "
            "multiple outputs: there is no one prediction to rise or fall. Set monotonic_cst=None."
        )
    given = by_position(estimator.monotonic_cst, getattr(estimator, "feature_names_in_", ()))
    if given is None:
        return None
    directions, n_features = np.asarray(given), estimator.n_features_in_
    if directions.shape != (n_features,) or not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst cannot be {estimator.monotonic_cst!r}: give -1, 0 or 1 for each of "
            f"the {n_features} features of X."
        )
    if estimator.is_categorical_ is not None:
        for j in np.flatnonzero(directions * estimator.is_categorical_).tolist():
            raise ValueError(
                f"{feature_label(estimator, j)} is categorical. Categorical features cannot have "
                "monotonic constraints: give it 0 in monotonic_cst."
            )
    return directions.astype(np.int8) if directions.any() else None
