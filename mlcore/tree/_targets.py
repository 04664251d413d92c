"""Classes and numbers as the targets of trees: their codes, criteria and predictions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from mlcore._core.categories import check_mixed_query
from mlcore._core.parameters import instance_of, one_of
from mlcore._core.targets import check_labels, check_targets, encode_labels
from mlcore._core.typing import MatrixLike
from mlcore._core.weights import CLASS_WEIGHT, class_weights
from mlcore._kernels.tree import criteria
from mlcore._kernels.tree.predictor import Output
from mlcore.tree._model import TreeModel


class TreeClassifier(ClassifierMixin, TreeModel):
    """Leaves hold the shares of the classes; each output has a block of equal width."""

    _rules = TreeModel._rules | {
        "criterion": one_of("gini", "entropy", "log_loss"),
        "class_weight": CLASS_WEIGHT | instance_of(list, "a list with a dict for each output"),
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _class_weight(self) -> Any:
        return self.class_weight

    def _encode_targets(
        self, y: ArrayLike, n_rows: int, weights: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        if getattr(y, "shape", ())[1:] == (1,) and not sp.issparse(y):
            y = np.asarray(y)[:, 0]
        labels = check_labels(self, y, n_rows, several=True).reshape(n_rows, -1)
        classes, codes = zip(*map(encode_labels, labels.T), strict=True)
        self._class_counts = np.array([len(names) for names in classes], np.intp)
        self.classes_: Any = classes[0] if len(classes) == 1 else list(classes)
        self.n_classes_ = len(classes[0]) if len(classes) == 1 else self._class_counts
        if (given := self._class_weight()) is not None:
            weights = _with_class_weights(given, classes, codes, weights)
        offsets = np.arange(len(classes), dtype=np.int32) * int(self._class_counts.max())
        return np.column_stack(codes) + offsets, weights

    def _criterion(self, targets: np.ndarray, whole: bool) -> Callable[[], criteria.Criterion]:
        entropy = self.criterion != "gini"
        counts = np.arange(len(targets) + 1.0 if entropy and whole else 0)
        width = self.n_outputs_ * int(self._class_counts.max())
        table = counts * np.log2(np.maximum(counts, 1))
        return partial(criteria.ClassCriterion, targets, width, entropy, table)

    def _by_output(self, shares: np.ndarray) -> list[np.ndarray]:
        blocks = shares.reshape(len(shares), self.n_outputs_, -1)
        return [blocks[:, k, :n] for k, n in enumerate(self._class_counts)]

    def _labels_from(self, shares: np.ndarray) -> np.ndarray:
        if self.n_outputs_ == 1:
            return self.classes_.take(shares.argmax(axis=1))
        parts = zip(self.classes_, self._by_output(shares), strict=True)
        return np.column_stack([classes.take(part.argmax(axis=1)) for classes, part in parts])

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the most probable class of each row; a tie goes to the first."""
        X = check_mixed_query(self, X)
        if self.n_outputs_ == 1:
            return self.classes_.take(self._answer(X, Output.CLASS))
        return self._labels_from(self._answer(X, Output.SUMS))

    def predict_proba(self, X: MatrixLike) -> np.ndarray | list[np.ndarray]:
        """Return the shares of ``classes_`` in each row's leaves; a list, for several outputs."""
        X = check_mixed_query(self, X)
        shares = self._answer(X, Output.SUMS).astype(X.dtype, copy=False)
        return shares if self.n_outputs_ == 1 else self._by_output(shares)

    def predict_log_proba(self, X: MatrixLike) -> np.ndarray | list[np.ndarray]:
        """Return the logarithm of ``predict_proba``."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return list(map(np.log, shares)) if isinstance(shares, list) else np.log(shares)


def _with_class_weights(
    given: Any,
    classes: tuple[np.ndarray, ...],
    codes: tuple[np.ndarray, ...],
    weights: np.ndarray | None,
) -> np.ndarray:
    tables = (
        given
        if isinstance(given, list)
        else [given] * (1 if isinstance(given, dict) else len(codes))
    )
    if len(tables) != len(codes) or (
        isinstance(given, list) and not all(isinstance(table, dict) for table in tables)
    ):
        raise ValueError(
            f"class_weight cannot be {given!r}: for multi-output y, give a list with a dict for "
            f"each of the {len(codes)} outputs, or 'balanced'."
        )
    product = np.ones(len(codes[0])) if weights is None else weights.copy()
    for table, names, column in zip(tables, classes, codes, strict=True):
        product *= class_weights(table, names, column, weights)[column]
    if not product.any():
        raise ValueError(f"class_weight={given} gives every row a weight of zero.")
    return product


def check_counts(y: np.ndarray, weights: np.ndarray | None) -> None:
    """Refuse targets that the Poisson deviance cannot take."""
    counted = y if weights is None else y[weights > 0]
    if counted.min() < 0 or not counted.any(axis=0).all():
        raise ValueError(
            "Poisson regression needs non-negative y with a positive sum, but y runs from "
            f"{counted.min():g} to {counted.max():g}. Use 'squared_error' for such targets."
        )


class TreeRegressor(RegressorMixin, TreeModel):
    """Leaves hold the mean of each output, or its median under absolute error."""

    _CRITERIA = {
        "squared_error": criteria.SquaredError,
        "absolute_error": criteria.AbsoluteError,
        "poisson": criteria.Poisson,
    }
    _rules = TreeModel._rules | {"criterion": one_of(*_CRITERIA)}

    def _encode_targets(
        self, y: ArrayLike, n_rows: int, weights: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        targets = check_targets(self, y, n_rows, several=True).reshape(n_rows, -1)
        if self.criterion == "poisson":
            check_counts(targets, weights)
        self._class_counts = np.ones(targets.shape[1], np.intp)
        self._single = targets.dtype == np.float32
        return targets.astype(np.float64, copy=False), weights

    def _criterion(self, targets: np.ndarray, whole: bool) -> Callable[[], criteria.Criterion]:
        return partial(self._CRITERIA[self.criterion], targets)

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return each row's prediction: float32 if both X and the training targets are."""
        X = check_mixed_query(self, X)
        values = self._answer(X, Output.SUMS)
        if self._single:
            values = values.astype(X.dtype, copy=False)
        return values.ravel() if self.n_outputs_ == 1 else values
