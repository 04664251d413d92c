"""Growing a forest, and what it can say about itself."""

import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from mlcore._core.categories import check_mixed_query
from mlcore._core.estimator import atomic_fit
from mlcore._core.parameters import (
    BOOLEAN,
    CALLABLE,
    N_JOBS,
    NONE,
    VERBOSE,
    integer,
    is_integer,
    number,
    one_of,
)
from mlcore._core.progress import progress
from mlcore._core.randomness import generator_of
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix, MatrixLike, Sparse
from mlcore._kernels.tree.growth import Growth, bootstrap_counts
from mlcore._kernels.tree.predictor import Output, Predictor
from mlcore.ensemble._warm_start import keeping_columns
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor
from mlcore.tree._model import TreeModel, averaging_predictor, ranked, run_predictor
from mlcore.tree._targets import TreeClassifier, TreeRegressor

_FOREST_RULES = {
    "n_estimators": integer(1),
    "bootstrap": BOOLEAN,
    "oob_score": BOOLEAN | CALLABLE,
    "max_samples": NONE | integer(1) | number(0),
    "n_jobs": N_JOBS,
    "verbose": VERBOSE,
    "warm_start": BOOLEAN,
}
# The fitted state that a forest's trees share with it.
_SHARED = (
    "n_features_in_",
    "n_outputs_",
    "is_categorical_",
    "categories_",
    "classes_",
    "n_classes_",
    "_class_counts",
    "_single",
)
_MAX_DRAWS = 2**31 - 1


class Sampling(NamedTuple):
    """How a tree's rows are drawn. With no draws, it has them all."""

    n_rows: int
    n_draws: int
    cumulative_weights: np.ndarray | None


def _row_counts(tree: Any) -> np.ndarray:
    if not hasattr(tree, "_sampling"):
        raise AttributeError("The rows that a tree drew are not known after a distributed fit.")
    n_rows, n_draws, cumulative = tree._sampling
    if not n_draws:
        return np.ones(n_rows, np.intp)
    return bootstrap_counts(tree.random_state, n_draws, cumulative, n_rows).astype(np.intp)


class Forest(TreeModel):
    """Trees that differ by their seeds. A tree's seed depends only on its place in the list."""

    _splitter = "best"
    _tree_class: type

    @atomic_fit
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the trees. X may be sparse and have missing values, and y may have many columns."""
        kept = list(getattr(self, "estimators_", ())) if self.warm_start else []
        if len(kept) > self.n_estimators:
            raise ValueError(
                f"n_estimators={self.n_estimators} must be at least the {len(kept)} trees that "
                "warm_start keeps. Raise it, or set warm_start=False."
            )
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise ValueError("oob_score and max_samples are only available if bootstrap=True.")
        with keeping_columns(self, bool(kept)):
            X, targets, weights = self._read_training(X, y, sample_weight)
        if len(kept) == self.n_estimators:
            message = "Warm-start fitting without increasing n_estimators does not fit new trees."
            warnings.warn(message, stacklevel=3)
        for name in ("oob_score_", "oob_prediction_", "oob_decision_function_"):
            self.__dict__.pop(name, None)
        self.estimators_ = kept + list(self._grow(X, targets, weights, len(kept)))
        if self.oob_score:
            self._score_out_of_bag(X, targets, weights)
        self._cache  # noqa: B018 (built now, so that predicting changes nothing)
        return self

    @property
    def estimator(self) -> Any:
        """An unfitted tree of this forest's kind; ``estimator_`` also has its parameters."""
        return self._tree_class(splitter=self._splitter)

    def _balances_samples(self) -> bool:
        return False

    def _n_draws(self, n_rows: int, weights: np.ndarray | None) -> int:
        if self.max_samples is None:
            return n_rows * self.bootstrap
        total = n_rows if weights is None else weights.sum()
        n_draws = self.max_samples * (1 if is_integer(self.max_samples) else total)
        if n_draws > _MAX_DRAWS:
            raise ValueError(
                f"max_samples={self.max_samples} asks for {n_draws:,.0f} draws; the most is "
                f"{_MAX_DRAWS:,}. A float multiplies the total weight, so give an integer."
            )
        if not is_integer(self.max_samples) and n_draws < max(10, n_rows ** (1 / 3)):
            warnings.warn(
                f"max_samples={self.max_samples} of a total weight of {total:g} gives a low number "
                f"({max(1, int(n_draws))}) of bootstrap samples. Give an integer instead.",
                stacklevel=5,
            )
        return max(1, int(n_draws))

    def _grow(
        self, X: Matrix, targets: np.ndarray, weights: np.ndarray | None, n_kept: int
    ) -> Iterator[Any]:
        n_rows = len(targets) if weights is None else int(np.count_nonzero(weights))
        n_draws, balanced = self._n_draws(n_rows, weights), self._balances_samples()
        settings = self._growth_settings(
            targets,
            n_rows,
            random=self._splitter == "random",
            whole=not balanced and (self.bootstrap or weights is None),
        )
        if n_draws and weights is not None:
            weights = np.cumsum(weights)
        shared = {name: value for name, value in vars(self).items() if name in _SHARED}
        self.estimator_ = self.estimator
        for name in vars(self.estimator_).keys() & vars(self).keys() - {"class_weight"}:
            setattr(self.estimator_, name, getattr(self, name))
        shared |= vars(self.estimator_) | {
            "max_features_": settings.max_features,
            "_sampling": Sampling(len(targets), n_draws, weights if n_draws else None),
        }
        generator = generator_of(self.random_state)
        seeds = generator.integers(2**32, size=int(self.n_estimators))[n_kept:].tolist()
        n_threads = thread_count(self.n_jobs)
        growth = Growth(
            ranked(X, n_threads), settings, weights, n_threads, len(seeds), n_draws, balanced
        )
        # Threads wait for each other after a batch, so there is one unless someone needs more.
        size = 4 * n_threads if self.verbose or self.ccp_alpha else self.n_estimators
        batches = (growth.forest(seeds[at : at + size]) for at in range(0, len(seeds), size))
        grown = (arrays for batch in batches for arrays in batch)
        for seed in progress(self, seeds, "tree"):
            tree: Any = object.__new__(self._tree_class)
            vars(tree).update(shared, random_state=seed, _stored=self._finished(next(grown)))
            yield tree

    def _score_out_of_bag(self, X: Matrix, targets: np.ndarray, weights: np.ndarray | None) -> None:
        n_rows = len(targets)
        sums = np.zeros((n_rows, self.estimators_[0]._stored.values.shape[1]))
        votes = np.zeros((n_rows, 1))
        for tree in self.estimators_:
            if tree._sampling.n_rows != n_rows or not tree._sampling.n_draws:
                raise ValueError(
                    "oob_score needs every tree to have drawn from these rows, but warm_start "
                    "kept trees that did not. Set oob_score=False or warm_start=False."
                )
            unseen = (_row_counts(tree) == 0)[:, None]
            predictor = averaging_predictor([tree._stored])
            sums += unseen * run_predictor(predictor, X, Output.SUMS, self.n_jobs)
            votes += unseen
        scored = votes[:, 0] > 0
        if not scored.all():
            warnings.warn(
                f"Some inputs do not have OOB scores: every tree drew {n_rows - scored.sum()} of "
                "the rows, which oob_score_ leaves out. Use more trees.",
                stacklevel=4,
            )
        means = np.divide(sums, votes, out=np.full_like(sums, np.nan), where=votes > 0)
        if weights is not None:
            scored &= weights > 0
        truth, guesses, metric = self._keep_out_of_bag(targets, means)
        metric = self.oob_score if callable(self.oob_score) else metric
        self.oob_score_ = metric(truth[scored], guesses[scored]) if scored.any() else np.nan

    def _keep_out_of_bag(
        self, targets: np.ndarray, means: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Any]:
        """Store the out-of-bag values; return the truth, the predictions and the usual metric."""
        raise NotImplementedError

    @cached_property
    def _cache(self) -> tuple[list[Any], Predictor]:
        trees = list(self.estimators_)
        if not trees or any(
            tree.n_features_in_ != self.n_features_in_
            or tree._stored.values.shape[1] != self.n_outputs_ * self._class_counts.max()
            for tree in trees
        ):
            raise ValueError("estimators_ must hold trees with the forest's features and classes.")
        return trees, averaging_predictor([tree._stored for tree in trees])

    def _answer(self, X: Matrix, output: Output) -> np.ndarray:
        trees, predictor = self._cache
        if trees != self.estimators_:  # users merge and trim forests by editing the list
            self.__dict__.pop("_cache", None)
            predictor = self._cache[1]
        return run_predictor(predictor, X, output, self.n_jobs)

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each tree drew, in ascending order and with repeats."""
        counts = map(_row_counts, self.estimators_)
        return [np.repeat(np.arange(len(count), dtype=np.int32), count) for count in counts]

    @property
    def feature_importances_(self) -> np.ndarray:
        """The mean of the trees' importances."""
        check_is_fitted(self)
        totals = np.zeros(self.n_features_in_)
        for tree in self.estimators_:
            totals += tree.feature_importances_
        return totals / (totals.sum() or 1)

    def apply(self, X: MatrixLike) -> np.ndarray:
        """Return the node number of each row's leaf in each tree."""
        return self._answer(check_mixed_query(self, X), Output.LEAVES)

    def decision_path(self, X: MatrixLike) -> tuple[Sparse, np.ndarray]:
        """Return the trees' decision paths side by side, and the column at which each starts."""
        pairs = zip(self.apply(X).T, self.estimators_, strict=True)
        paths = [tree._passing_tree().paths_to(leaves) for leaves, tree in pairs]
        return sp.hstack(paths, "csr"), np.cumsum([0] + [path.shape[1] for path in paths])


class ForestClassifier(TreeClassifier, Forest):
    """A forest of classification trees."""

    _tree_class = DecisionTreeClassifier
    _rules = TreeClassifier._rules | _FOREST_RULES
    _rules["class_weight"] |= one_of("balanced_subsample")

    def _balances_samples(self) -> bool:
        return self.bootstrap and self.class_weight == "balanced_subsample"

    def _class_weight(self) -> Any:
        if self.class_weight == "balanced_subsample":
            return None if self.bootstrap else "balanced"
        return self.class_weight

    def _keep_out_of_bag(
        self, targets: np.ndarray, means: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Any]:
        width = self._class_counts.max()
        blocks = means.reshape(len(means), self.n_outputs_, width).transpose(0, 2, 1)
        truth, guesses = targets % width, blocks.argmax(axis=1)
        if self.n_outputs_ == 1:
            self.oob_decision_function_ = means
            return self.classes_[truth[:, 0]], self.classes_[guesses[:, 0]], accuracy_score
        if width > 2 and not callable(self.oob_score):
            raise ValueError(
                "The type of target cannot be used to compute OOB estimates: accuracy is not "
                "defined for multiclass-multioutput y. Give oob_score a callable."
            )
        self.oob_decision_function_ = blocks
        return truth, guesses, accuracy_score


class ForestRegressor(TreeRegressor, Forest):
    """A forest of regression trees."""

    _tree_class = DecisionTreeRegressor
    _rules = TreeRegressor._rules | _FOREST_RULES

    def _keep_out_of_bag(
        self, targets: np.ndarray, means: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Any]:
        self.oob_prediction_ = means[:, 0] if self.n_outputs_ == 1 else means
        return targets.reshape(self.oob_prediction_.shape), self.oob_prediction_, r2_score
