"""What a lone tree and a forest share: parameters, growth settings and the predictor."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin
from sklearn.utils import Tags

from mlcore._core.categories import CATEGORICAL_FEATURES, check_mixed_training
from mlcore._core.estimator import Estimator
from mlcore._core.memory import require_memory
from mlcore._core.parameters import NONE, Rule, integer, is_integer, number, one_of
from mlcore._core.randomness import RANDOM_STATE
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._core.weights import check_sample_weight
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
