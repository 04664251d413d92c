"""The public boosting estimators: their targets, starting scores and predictions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin

from mlcore._core.parameters import NONE, number, one_of
from mlcore._core.randomness import RandomState
from mlcore._core.targets import check_labels, check_targets, encode_labels
from mlcore._core.typing import MatrixLike
from mlcore._core.weights import CLASS_WEIGHT, with_class_weights
from mlcore._kernels.tree.boosting import quantile_of
from mlcore._kernels.tree.predictor import Output
from mlcore.ensemble._boosting import Boosting
from mlcore.ensemble._rounds import Part, Units
from mlcore.tree._targets import check_counts

_RAREST = 1e-15  # the starting share of a class that has no weight, so that its score is finite


class HistGradientBoostingClassifier(ClassifierMixin, Boosting):
    """Newton boosting of the log loss, with trees grown leaf by leaf on binned columns.

    Parameters
    ----------
    loss : "log_loss"
    learning_rate : float
        Multiplies every leaf's value.
    max_iter : int
        The most rounds. A round grows one tree, or one for each of three or more classes.
    max_leaf_nodes, max_depth, min_samples_leaf : int
        Limits on each tree; the first two may be None.
    l2_regularization : float
        Added to each leaf's sum of Hessians.
    max_features : float
        The share of the columns that each node draws.
    max_bins : int
        The most bins, or categories, in a column; up to 255. Missing values have their own.
    categorical_features, monotonic_cst
        As for `mlcore.tree.DecisionTreeClassifier`.
    interaction_cst : "pairwise", "no_interactions" or list of lists, optional
        Groups of column positions that may share a path. The unlisted columns form one more.
    warm_start : bool
        Whether ``fit`` keeps its trees, and adds rounds up to ``max_iter``.
    early_stopping : "auto" or bool
        Whether to stop once ``n_iter_no_change`` rounds have not gained ``tol``. "auto" does so
        above 10,000 rows, or when ``fit`` is given ``X_val``.
    scoring : "loss", str, callable or None
        What early stopping watches: the loss, a scorer, or the estimator's ``score``.
    validation_fraction : float, int or None
        The share or number of rows held out for that; None watches the training rows.
    class_weight : dict or "balanced", optional
    verbose : bool
        Whether to show a progress bar.
    random_state : int, RandomState or Generator, optional
        Seeds the held-out rows, the sample that sets the bins, and the drawn columns.

    Attributes
    ----------
    n_iter_, n_trees_per_iteration_, do_early_stopping_
    train_score_, validation_score_ : arrays
        With early stopping, the score before the first round and after each.
    classes_, is_categorical_, categories_
        As for a tree.

    Examples
    --------
    >>> from mlcore.ensemble import HistGradientBoostingClassifier
    >>> X, y = [[x] for x in range(100)], [0] * 50 + [1] * 50
    >>> HistGradientBoostingClassifier().fit(X, y).predict([[10], [90]]).tolist()
    [0, 1]
    """

    _rules = Boosting._rules | {"loss": one_of("log_loss"), "class_weight": CLASS_WEIGHT}

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: RandomState = None,
        class_weight: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _encode_targets(
        self, y: ArrayLike, n_rows: int, weights: np.ndarray | None, *, training: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        classes, codes = encode_labels(check_labels(self, y, n_rows))
        if training:
            self.classes_ = classes
            self.n_trees_per_iteration_ = len(classes) if len(classes) > 2 else 1
        elif unknown := [name for name in classes.tolist() if name not in self.classes_.tolist()]:
            raise ValueError(f"y_val has the labels {unknown}, which are not in y.")
        else:
            codes = self.classes_.searchsorted(classes)[codes]
        return codes, with_class_weights(self.class_weight, self.classes_, codes, weights)

    def _decoded(self, targets: np.ndarray) -> np.ndarray:
        return self.classes_[targets]

    def _start(self, part: Part) -> tuple[np.ndarray, Units]:
        totals = np.bincount(part.y, part.weights, max(2, len(self.classes_)))
        logs = np.log(np.maximum(totals / totals.sum(), _RAREST))
        return np.diff(logs) if len(logs) == 2 else logs - logs.mean(), Units(1, 1, 1)

    def _shares(self, raw: np.ndarray) -> np.ndarray:
        shares = softmax(raw, axis=1) if raw.shape[1] > 1 else expit(raw * [-1, 1])
        return shares[:, : len(self.classes_)]

    def _from_scores(self, raw: np.ndarray, output: Output) -> np.ndarray:
        if output == Output.CLASS:
            return raw.argmax(axis=1) if raw.shape[1] > 1 else (raw[:, 0] > 0).astype(np.intp)
        return raw if output == Output.SUMS else self._shares(raw)

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the most probable class of each row."""
        best = self._answer(X, Output.CLASS)
        return self.classes_.take(best)

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the probabilities of ``classes_``."""
        shares = self._answer(X, Output.PROBABILITIES)
        return shares if len(self.classes_) > 1 else np.ones_like(shares[:, :1])

    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Return each class's raw score; for two classes, the log odds of the second."""
        raw = self._answer(X, Output.SUMS)
        return raw.ravel() if raw.shape[1] == 1 else raw

    def staged_predict(self, X: MatrixLike) -> Iterator[np.ndarray]:
        """Yield ``predict`` after each round."""
        return (self.classes_.take(best) for best in self._stages(X, Output.CLASS))

    def staged_predict_proba(self, X: MatrixLike) -> Iterator[np.ndarray]:
        """Yield ``predict_proba`` after each round."""
        return self._stages(X, Output.PROBABILITIES)

    def staged_decision_function(self, X: MatrixLike) -> Iterator[np.ndarray]:
        """Yield ``decision_function`` after each round."""
        return (raw.ravel() if raw.shape[1] == 1 else raw for raw in self._stages(X, Output.SUMS))


class HistGradientBoostingRegressor(RegressorMixin, Boosting):
    """Gradient boosting for regression, with trees grown leaf by leaf on binned columns.

    Parameters
    ----------
    loss : "squared_error", "absolute_error", "quantile", "poisson" or "gamma"
        The last two model the logarithm of the mean.
    quantile : float, optional
        Which quantile to predict, under that loss.
    tol : float or "auto"
        The least gain that early stopping counts. "auto" is 1e-7 in units of the targets' spread.

    The other parameters and the attributes are those of `HistGradientBoostingClassifier`.

    Examples
    --------
    >>> from mlcore.ensemble import HistGradientBoostingRegressor
    >>> X, y = [[x] for x in range(100)], [2] * 50 + [7] * 50
    >>> HistGradientBoostingRegressor().fit(X, y).predict([[10], [90]]).round(2).tolist()
    [2.0, 7.0]
    """

    _rules = Boosting._rules | {
        "loss": one_of("squared_error", "absolute_error", "quantile", "poisson", "gamma"),
        "quantile": NONE | number(0, 1),
    }

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float | str = "auto",
        verbose: int = 0,
        random_state: RandomState = None,
    ) -> None:
        self._keep_parameters(locals())

    def _encode_targets(
        self, y: ArrayLike, n_rows: int, weights: np.ndarray | None, *, training: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        targets = check_targets(self, y, n_rows)
        if self.loss == "poisson":
            check_counts(targets, weights)
        least = (targets if weights is None else targets[weights > 0]).min()
        if self.loss == "gamma" and least <= 0:
            raise ValueError(f"loss='gamma' requires strictly positive y, but y has {least:g}.")
        if training:
            logarithmic = self.loss in ("poisson", "gamma")
            if self._trees and logarithmic != self._logarithmic:
                raise ValueError(
                    f"warm_start cannot go on with loss={self.loss!r}: the trees so far are on "
                    "another scale. Set warm_start=False to start again."
                )
            self._logarithmic: bool = logarithmic
            self._single, self.n_trees_per_iteration_ = targets.dtype == np.float32, 1
        return targets.astype(np.float64, copy=False), weights

    def _quantile(self) -> float:
        if self.loss == "quantile" and self.quantile is None:
            raise ValueError("loss='quantile' needs a quantile between 0 and 1, not None.")
        return {"quantile": self.quantile, "absolute_error": 0.5}.get(self.loss, 0.0)

    def _start(self, part: Part) -> tuple[np.ndarray, Units]:
        if quantile := self._quantile():
            centre = quantile_of(part.y, part.weights, quantile)
        else:
            centre = part.y[0] + np.average(part.y - part.y[0], weights=part.weights)
        if self._logarithmic:
            check_counts(part.y, None)
            size = centre if self.loss == "poisson" else 1
            return np.log([centre]), Units(size, size, size)
        spread = np.average(np.abs(part.y - centre), weights=part.weights) or 1
        return np.array([centre]), Units(1, 1, spread) if quantile else Units(spread, 1, spread**2)

    def _from_scores(self, raw: np.ndarray, output: Output) -> np.ndarray:
        return np.exp(raw) if output == Output.EXPONENTIAL else raw

    def _output(self) -> Output:
        return Output.EXPONENTIAL if self.__dict__.get("_logarithmic") else Output.SUMS

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return each row's prediction: float32 if both X and the training targets are."""
        return self._answer(X, self._output()).ravel()

    def staged_predict(self, X: MatrixLike) -> Iterator[np.ndarray]:
        """Yield ``predict`` after each round."""
        return (values.ravel() for values in self._stages(X, self._output()))
