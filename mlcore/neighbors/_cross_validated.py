"""Neighbours estimators that choose k by cross-validation."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import LeaveOneOut, check_cv

from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_matrix
from mlcore._core.parameters import CV, SCORING, VERBOSE, Rule, is_integer
from mlcore._core.progress import progress
from mlcore._core.selection import fold_standard_error, warn_at_edge
from mlcore._core.typing import Matrix, MatrixLike
from mlcore.neighbors._base import N_NEIGHBORS
from mlcore.neighbors._classifier import KNeighborsClassifier
from mlcore.neighbors._regressor import KNeighborsRegressor
from mlcore.neighbors._scoring import Holdout, jackknife_errors, own_scores, scorer_scores
from mlcore.neighbors._voter import Voter

_CANDIDATES = N_NEIGHBORS | Rule(
    lambda value: (
        isinstance(value, list | tuple | range | np.ndarray)
        and np.ndim(value) == 1
        and len(value) > 0
        and all(map(N_NEIGHBORS.accepts, value))
    ),
    "a list of such integers",
)


class _ChoosesK(Voter):
    _plain: ClassVar[type[Voter]]
    _rules = Voter._rules | {
        "n_neighbors": _CANDIDATES,
        "cv": CV,
        "scoring": SCORING,
        "verbose": VERBOSE,
    }

    def __init__(
        self,
        n_neighbors: int | Iterable[int] = 30,
        *,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
        weights: str | Callable[[np.ndarray], np.ndarray] | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: str | Callable[..., float] = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        super().__init__(
            weights=weights,
            algorithm=algorithm,
            leaf_size=leaf_size,
            p=p,
            metric=metric,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.n_neighbors = n_neighbors
        self.cv = cv
        self.scoring = scoring
        self.verbose = verbose

    def _default_k(self) -> int:
        return self.n_neighbors_

    @atomic_fit
    def fit(self, X: MatrixLike, y: MatrixLike, groups: MatrixLike | None = None) -> Self:
        """Score every candidate and keep the best (smallest if tied). ``cv`` gets ``groups``."""
        self._fit_rows(X)
        rows, y = check_matrix(X), self._fit_targets(y)
        if self.cv is None or isinstance(self.cv, LeaveOneOut):
            if groups is not None:
                raise ValueError("Leave-one-out does not use groups: set cv, to GroupKFold() say.")
            ks, scores, errors, most = self._leave_one_out(rows, y)
            by_fold = {}
        else:
            folds = list(check_cv(self.cv, y, classifier=is_classifier(self)).split(X, y, groups))
            ks, table, errors, most = self._score_folds(rows, y, folds)
            scores = table.mean(axis=0)
            by_fold = {f"split{i}_test_score": line for i, line in enumerate(table)}
        if np.isnan(scores).all():
            raise ValueError(f"scoring={self.scoring!r} gave NaN for every k. Use larger folds.")
        best = np.nanargmax(scores)
        self.n_neighbors_, self.best_score_ = ks[best], float(scores[best])
        self.cv_results_ = {
            "n_neighbors": np.array(ks),
            "mean_test_score": scores,
            "standard_error": errors,
            **by_fold,
        }
        warn_at_edge(self, "n_neighbors", np.array(ks), self.n_neighbors_, (1, most))
        return self

    def _candidates(self, most: int) -> list[int]:
        """Return the values of k to try, when a fold may train on only ``most`` rows."""
        if is_integer(self.n_neighbors):
            ks = list(range(1, max(1, min(self.n_neighbors, most)) + 1))
        else:
            ks = sorted(set(map(int, self.n_neighbors)))
        if ks[-1] > most:
            raise ValueError(
                f"n_neighbors={ks[-1]} cannot be tried: of n_samples={self.n_samples_fit_}, a fold "
                f"trains on {most}. Use smaller candidates, or more rows."
            )
        return ks

    def _scorer(self) -> Callable[..., float] | None:
        """Return None for the model's own score, which needs no scorer."""
        own = "accuracy" if is_classifier(self) else "r2"
        return None if self.scoring in (None, own) else get_scorer(self.scoring)

    def _plain_model(self) -> Voter:
        return self._plain(**{name: getattr(self, name) for name in Voter._rules})

    def _leave_one_out(
        self, rows: Matrix, y: np.ndarray
    ) -> tuple[list[int], np.ndarray, np.ndarray, int]:
        most, scorer = len(y) - 1, self._scorer()
        ks = self._candidates(most)
        model = self._plain_model()
        model.__dict__ = vars(model) | vars(self)
        for k in progress(self, ks[-1:], "search"):
            holdout = Holdout(model, rows, y, *self._nearest(None, k, np.float64))
        if scorer is None:
            return ks, *own_scores(holdout, ks), most
        return ks, scorer_scores(holdout, ks, scorer), jackknife_errors(holdout, ks, scorer), most

    def _score_folds(
        self, rows: Matrix, y: np.ndarray, folds: list[Any]
    ) -> tuple[list[int], np.ndarray, np.ndarray, int]:
        numbers = np.arange(len(y))
        folds = [(numbers[train], numbers[test]) for train, test in folds]
        if not folds:
            raise ValueError("cv gave no folds. A generator can be used only once: pass a list.")
        most, scorer = min(len(train) for train, _ in folds), self._scorer()
        ks = self._candidates(most)
        scores = []
        for train, test in progress(self, folds, "fold"):
            known = rows[:, train] if self.metric == "precomputed" else rows
            model = self._plain_model().set_params(n_neighbors=ks[-1]).fit(known[train], y[train])
            queries = check_matrix(known[test])
            holdout = Holdout(model, queries, y[test], *model._nearest(queries, None, np.float64))
            scores.append(
                scorer_scores(holdout, ks, scorer) if scorer else own_scores(holdout, ks)[0]
            )
        table = np.array(scores)
        test_to_train = float(np.mean([len(test) / len(train) for train, test in folds]))
        return ks, table, fold_standard_error(table, test_to_train), most


class KNeighborsClassifierCV(_ChoosesK, KNeighborsClassifier):
    """A ``KNeighborsClassifier`` that scores every candidate k from one search per fold.

    Parameters
    ----------
    n_neighbors : int or list of int, default=30
        The candidates. An integer means every k up to it that the folds have rows for.
    cv : int, splitter or iterable, default=None
        None is leave-one-out, which takes a single search. An integer is that many folds,
        stratified for a classifier and not shuffled, as in ``GridSearchCV``.
    scoring : str or callable, default=None
        A scikit-learn scorer; None is the estimator's ``score``. With leave-one-out it scores all
        rows' predictions together.
    weights, algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in ``KNeighborsClassifier``.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    n_neighbors_ : int
        The best candidate, which ``predict`` uses. At the edge of the candidates it warns.
    best_score_ : float
        Its mean score.
    cv_results_ : dict of ndarray
        "n_neighbors", "mean_test_score", "standard_error" and, for each fold i,
        "split{i}_test_score". Over folds the error is corrected for their overlapping training
        rows (Nadeau and Bengio); with leave-one-out it is over the rows.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mlcore.neighbors import KNeighborsClassifierCV
    >>> model = KNeighborsClassifierCV().fit(*load_iris(return_X_y=True))
    >>> round(model.best_score_, 2), len(model.cv_results_["standard_error"])
    (0.98, 30)
    """

    _plain = KNeighborsClassifier


class KNeighborsRegressorCV(_ChoosesK, KNeighborsRegressor):
    """A ``KNeighborsRegressor`` that chooses k, by R^2 unless ``scoring`` says otherwise.

    Parameters and attributes are those of ``KNeighborsClassifierCV``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from mlcore.neighbors import KNeighborsRegressorCV
    >>> round(KNeighborsRegressorCV().fit(*load_diabetes(return_X_y=True)).best_score_, 1)
    0.5
    """

    _plain = KNeighborsRegressor
