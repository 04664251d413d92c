"""What a lone tree and a forest share: parameters, targets, growth settings and predictions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags

from mlcore._core.categories import CATEGORICAL_FEATURES, check_mixed_query, check_mixed_training
from mlcore._core.estimator import Estimator
from mlcore._core.memory import require_memory
from mlcore._core.parameters import NONE, Rule, instance_of, integer, is_integer, number, one_of
from mlcore._core.randomness import RANDOM_STATE
from mlcore._core.targets import check_labels, check_targets, encode_labels
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._core.weights import CLASS_WEIGHT, check_sample_weight, class_weights
from mlcore._kernels.tree import criteria
from mlcore._kernels.tree.predictor import Output, Predictor
from mlcore._kernels.tree.ranking import Ranking
from mlcore.tree._constraints import MONOTONIC_CST, monotonic_directions
from mlcore.tree._structure import StoredTree, Tree

MAX_ROWS = 2**29  # a tree has up to twice as many nodes, and a link has 30 bits
_SERIAL_ROWS = 16  # too few to share among threads, or to be worth counting the threads for


def fraction(ends: str) -> Rule:
    """Accept floats between 0 and 1, but no integers, which mean counts."""
    rule = number(0, 1, ends)
    return Rule(lambda value: rule.accepts(value) and not is_integer(value), rule.description)


def check_row_limit(X: Matrix) -> None:
    """Refuse more rows than a tree's links can serve."""
    if X.shape[0] > MAX_ROWS:
        raise ValueError(f"X has {X.shape[0]:,} rows; trees take {MAX_ROWS:,}. Use a sample.")


def run_predictor(
    predictor: Predictor, X: Matrix, output: Output, n_jobs: int | None = None
) -> np.ndarray:
    """Predict checked rows on the threads that ``n_jobs`` allows."""
    n_rows = X.shape[0]
    if n_rows < _SERIAL_ROWS:
        return predictor.predict(X, output)
    require_memory(8 * n_rows * predictor.n_results(output), "The result", "Pass rows in batches.")
    return predictor.predict(X, output, thread_count(n_jobs))


@dataclass(frozen=True)
class GrowthSettings:
    """The parameters as the kernels read them. No limit on the leaves is written 0."""

    criterion: Callable[[], criteria.Criterion]
    random: bool
    max_depth: int
    max_leaf_nodes: int
    max_features: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    min_impurity_decrease: float
    is_categorical: np.ndarray | None
    directions: np.ndarray | None
    all_values: bool


class ManyParameters(Estimator):
    """An estimator whose constructor stores its long list of parameters in one step."""

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: arguments[name] for name in arguments if name in self._rules})


class TreeModel(MultiOutputMixin, ManyParameters):
    """A model that averages exact trees. Its ``_predictor`` is built by ``fit``."""

    _rules = {
        "max_depth": NONE | integer(1),
        "min_samples_split": integer(2) | fraction("(]"),
        "min_samples_leaf": integer(1) | fraction("()"),
        "min_weight_fraction_leaf": number(0, 0.5, "[]"),
        "max_features": NONE | integer(1) | fraction("(]") | one_of("sqrt", "log2"),
        "max_leaf_nodes": NONE | integer(2),
        "min_impurity_decrease": number(0, ends="[)"),
        "ccp_alpha": number(0, ends="[)"),
        "random_state": RANDOM_STATE,
        "monotonic_cst": MONOTONIC_CST,
        "categorical_features": CATEGORICAL_FEATURES,
    }
    _class_counts: np.ndarray  # for each output; 1 in regression

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _encode_targets(
        self, y: ArrayLike, n_rows: int, weights: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the targets as the criterion reads them, and the rows' final weights."""
        raise NotImplementedError

    def _criterion(self, targets: np.ndarray, whole: bool) -> Callable[[], criteria.Criterion]:
        """Return a maker of criteria; ``whole`` says that all weights will be integers."""
        raise NotImplementedError

    def _answer(self, X: Matrix, output: Output) -> np.ndarray:
        return run_predictor(self._predictor, X, output)

    def _read_training(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Matrix, np.ndarray, np.ndarray | None]:
        matrix = check_mixed_training(self, X)
        check_row_limit(matrix)
        weights = check_sample_weight(sample_weight, matrix.shape[0])
        targets, weights = self._encode_targets(y, matrix.shape[0], weights)
        self.n_outputs_ = targets.shape[1]
        return matrix, targets, weights

    def _growth_settings(
        self, targets: np.ndarray, n_rows: int, *, random: bool, whole: bool
    ) -> GrowthSettings:
        def count(limit: float, least: int) -> int:
            rows = limit if is_integer(limit) else math.ceil(limit * n_rows)
            return int(max(least, min(rows, MAX_ROWS)))

        directions = monotonic_directions(
            self, one_score=self.n_outputs_ == 1 and self._class_counts[0] <= 2
        )
        return GrowthSettings(
            criterion=self._criterion(targets, whole),
            random=random,
            max_depth=min(self.max_depth or MAX_ROWS, MAX_ROWS),
            max_leaf_nodes=min(self.max_leaf_nodes or 0, MAX_ROWS),
            max_features=_feature_count(self.max_features, self.n_features_in_),
            min_samples_split=count(self.min_samples_split, 2),
            min_samples_leaf=count(self.min_samples_leaf, 1),
            min_weight_fraction_leaf=self.min_weight_fraction_leaf,
            min_impurity_decrease=self.min_impurity_decrease,
            is_categorical=self.is_categorical_,
            directions=directions,
            all_values=directions is not None or self.criterion == "absolute_error",
        )

    def _finished(self, arrays: tuple[np.ndarray, ...]) -> StoredTree:
        """Prune a grown tree; if it has a value for every node, narrow its counts to make room."""
        tree = StoredTree(*arrays)
        if self.ccp_alpha:
            tree = Tree(tree, self.n_features_in_, self._class_counts).pruned(self.ccp_alpha)
        if len(tree.values) == len(tree.nodes) and tree.leaf_weights.max() < 2**16:
            samples, weights = (
                array.astype(np.uint16) if (array == array.astype(np.uint16)).all() else array
                for array in (tree.leaf_samples, tree.leaf_weights)
            )
            tree = tree._replace(leaf_samples=samples, leaf_weights=weights)
        return tree


def ranked(X: Matrix, n_threads: int) -> Ranking:
    """Rank the columns of a checked matrix."""
    if isinstance(X, np.ndarray):
        return Ranking(X, n_threads)
    return Ranking(X.tocsc(), n_threads)


def averaging_predictor(trees: list[StoredTree]) -> Predictor:
    """Return a predictor of the mean of the trees' values."""
    return Predictor(trees, [0.0] * trees[0].values.shape[1], len(trees))


def _feature_count(max_features: Any, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return max(1, int({"sqrt": math.sqrt, "log2": math.log2}[max_features](n_features)))
    if is_integer(max_features):
        return int(min(max_features, n_features))
    return max(1, int(max_features * n_features))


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
