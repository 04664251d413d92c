"""Kernel support vector classification."""

from collections.abc import Callable
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from mlcore._core.estimator import atomic_fit
from mlcore._core.memory import empty_result, require_memory
from mlcore._core.parameters import BOOLEAN, one_of
from mlcore._core.randomness import RANDOM_STATE, RandomState
from mlcore._core.targets import check_labels, encode_labels
from mlcore._core.typing import MatrixLike
from mlcore._core.weights import CLASS_WEIGHT, check_sample_weight, class_weights
from mlcore._kernels.svm.decisions import class_scores
from mlcore.svm._base import KernelMachine
from mlcore.svm._solver import Problem
from mlcore.svm._sources import length


class SVC(ClassifierMixin, KernelMachine):
    """Minimises |w|^2 / 2 + C sum(hinge loss) in a kernel's feature space, for each class pair.

    For probabilities, wrap it in scikit-learn's ``CalibratedClassifierCV``.

    Parameters
    ----------
    C : float, default=1.0
        The price of a margin violation. Lower is smoother.
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable, default="rbf"
        A callable takes two sets of rows, which need not be numbers, and returns their matrix.
    degree : int, default=3
        Of "poly", which is (gamma x . y + coef0)^degree.
    gamma : {"scale", "auto"} or float, default="scale"
        "auto" is 1 / columns. "scale" divides that by the variance of X's values, or by their
        variance about the columns' means if the means make up over 99% of it.
    coef0 : float, default=0.0
        Of "poly" and "sigmoid".
    shrinking : bool, default=True
        Set aside rows that have settled. It changes the speed alone.
    tol : float, default=1e-3
        The largest violation of the optimality conditions that may remain.
    cache_size : float, default=200
        Megabytes for kernel values, shared by all threads.
    class_weight : dict or "balanced", default=None
        Multiplies C for a class's rows. A class left without weight is left out of the model.
    verbose : bool, default=False
        Show a progress bar.
    max_iter : int, default=-1
        A limit on the steps for each pair. At -1 the solver still stops, with a warning, once its
        progress shows that it would not finish.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        With over two classes, a column per class or per pair.
    break_ties : bool, default=False
        Break tied votes by the decisions' sizes, and not by the order of the classes.
    random_state : int, default=None
        Has no effect: the solver is deterministic.

    Attributes
    ----------
    classes_, class_weight_
        The sorted labels, and what multiplies C for each.
    support_, support_vectors_, n_support_
        The support vectors' row numbers and values, grouped by class, and the groups' sizes.
    dual_coef_ : array of shape (classes - 1, support vectors)
        Row j holds each support vector's weight against the j-th of the other classes.
    intercept_, n_iter_, coef_
        For each pair: the constant, the steps taken and, with a linear kernel, the weights.
    fit_status_ : int
        0 if ``tol`` was reached, else 1.
    shape_fit_, n_features_in_, feature_names_in_
        The shape of X, and its columns.

    Examples
    --------
    >>> from mlcore.svm import SVC
    >>> model = SVC(C=10).fit([[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "odd", "odd"])
    >>> model.predict([[0.9, 0.1]]).tolist()
    ['odd']
    """

    _rules = KernelMachine._rules | {
        "class_weight": CLASS_WEIGHT,
        "decision_function_shape": one_of("ovr", "ovo"),
        "break_ties": BOOLEAN,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[..., Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: str | dict[Any, float] | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    @atomic_fit
    def fit(self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the labels y. A row's weight multiplies its C."""
        X = self._check_rows(X)
        members, weights = self._encode(y, sample_weight)
        k = len(members)
        require_memory(300.0 * k * k, f"A model for each pair of {k:,} classes", "Use LinearSVC.")
        pairs = list(combinations(range(k), 2))

        def make_problem(pair: tuple[int, int]) -> Problem:
            # A decision is positive for a pair's first class, but for the second of only two.
            ones, others = (members[c] for c in pair[:: 1 if k > 2 else -1])
            rows, n = np.concatenate((ones, others)), len(ones)
            targets, bounds = np.ones(len(rows)), self.C * weights[rows]
            targets[n:] = -1
            low = -bounds
            low[:n], bounds[n:] = 0, 0
            return Problem(rows, targets, low, bounds)

        solved = self._solve(self._source(X, np.flatnonzero(weights)), make_problem, pairs)
        used, places = np.zeros(len(weights), bool), np.empty(len(weights), np.intp)
        used[np.concatenate([rows for rows, _ in solved])] = True
        groups = [rows[used[rows]] for rows in members]
        support = np.concatenate(groups)
        places[support] = np.arange(len(support))
        coef = np.zeros((k - 1, len(support)))
        for (i, j), (rows, found) in zip(pairs, solved, strict=True):
            coef[np.where(found.multipliers > 0, j - 1, i), places[rows]] = found.multipliers
        self.n_iter_ = np.array([found.n_steps for _, found in solved], np.int32)
        intercept = np.array([found.intercept for _, found in solved])
        self._store(X, support, list(map(len, groups)), coef, intercept)
        return self

    def _encode(
        self, y: MatrixLike, sample_weight: ArrayLike | None
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Set the classes; return each one's rows that have weight, and every row's weight."""
        classes, codes = encode_labels(check_labels(self, y, self.shape_fit_[0]))
        given = check_sample_weight(sample_weight, len(codes))
        by_class = class_weights(self.class_weight, classes, codes, given)
        weights = by_class[codes] * (1 if given is None else given)
        live = np.flatnonzero(weights)
        counts = np.bincount(codes[live], minlength=len(classes))
        self.classes_, self.class_weight_ = classes[counts > 0], by_class[counts > 0]
        if len(self.classes_) < 2:
            raise ValueError(
                f"The number of classes has to be greater than one; got {len(self.classes_)} "
                f"class with any weight: {self.classes_.tolist()}."
            )
        by_code = live[codes[live].argsort(kind="stable")]
        return np.split(by_code, counts[counts > 0].cumsum()[:-1]), weights

    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Return a score for the second of two classes, or see ``decision_function_shape``.

        A class's score is its votes, plus less than 1/3 for the size of its decisions.
        """
        X, dtype = self._check_queries(X)
        k = len(self.classes_)
        by_class = k > 2 and self.decision_function_shape == "ovr"
        scores, at = empty_result((length(X), k if by_class else len(self.intercept_)), dtype), 0
        for part in self._decisions(X):
            scores[at : at + len(part)] = class_scores(part, k, True) if by_class else part
            at += len(part)
        return scores[:, 0] if k == 2 else scores

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the class that wins the most pairs."""
        X, _ = self._check_queries(X)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        k = len(self.classes_)
        winners = [
            part[:, 0] > 0 if k == 2 else class_scores(part, k, self.break_ties).argmax(axis=1)
            for part in self._decisions(X)
        ]
        return self.classes_.take(np.concatenate(winners))
