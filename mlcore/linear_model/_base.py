"""What fitted linear models share: prediction from ``coef_`` and ``intercept_``."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mlcore._core.estimator import Estimator
from mlcore._core.inputs import check_matrix, check_query, check_training
from mlcore._core.targets import check_labels, check_targets, encode_labels
from mlcore._core.threads import thread_count
from mlcore._core.typing import MatrixLike, Sparse
from mlcore._core.weights import check_sample_weight
from mlcore._kernels.common.arrays import all_finite
from mlcore._kernels.linear import passes
from mlcore._kernels.linear.predict import linear_scores
from mlcore._kernels.linear.rows import Rows
from mlcore.linear_model._design import Design, dense


def _repays_transposing(X: Sparse, coef: np.ndarray) -> bool:
    return coef.shape[1:] == X.shape[1:] and len(coef) > 3 and X.nnz > 2 * X.shape[1]


def _scores_by_column(X: Sparse, coef: np.ndarray, intercept: Any, classify: bool) -> np.ndarray:
    """Score a large sparse X, with each column's coefficients for all outputs side by side."""
    if not all_finite(X.data, thread_count(None)):
        check_matrix(X)
    theta = np.empty((X.shape[1] + 1, len(coef)))
    theta[:-1], theta[-1] = coef.T, intercept
    rows = Rows(X.astype(np.float64, copy=False), theta[:0], True, None, thread_count(None))
    scores = passes.scores(rows, theta)
    if classify:
        return scores.argmax(axis=0)
    return scores.T.astype(np.result_type(X.dtype, coef.dtype), order="C")


class LinearModel(Estimator):
    """A model whose scores are ``X @ coef_.T + intercept_``. Both may be set by hand."""

    coef_: Any
    intercept_: Any
    fit_intercept: bool

    def _scores(self, X: MatrixLike, classify: bool = False) -> np.ndarray:
        if "n_features_in_" in self.__dict__ or "coef_" not in self.__dict__:
            X = check_query(self, X, finite=False, ordered=False, fortran=True)
        else:
            X = check_matrix(X, finite=False, estimator=self)
        coef = self.coef_ if type(self.coef_) is np.ndarray else dense(self.coef_)
        if type(X) is not np.ndarray and _repays_transposing(X, coef):
            return _scores_by_column(X, coef, self.intercept_, classify)
        scores, finite = linear_scores(X, coef, self.intercept_, classify, thread_count)
        if not finite:
            check_matrix(X, estimator=self)
        return scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearRegressor(RegressorMixin, LinearModel):
    """A linear model of one or several targets."""

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the predicted target, or targets, of each row."""
        return self._scores(X)

    def _training_data(
        self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None, several: bool = True
    ) -> tuple[Design, np.ndarray, np.ndarray]:
        """Return the design, its targets with a row for each output, and the checked y."""
        X = check_training(self, X, finite=False)
        y = check_targets(self, y, X.shape[0], several=several)
        weights = check_sample_weight(sample_weight, X.shape[0])
        design = Design(X, weights, self.fit_intercept, getattr(self, "n_jobs", None))
        return design, y.reshape(len(y), -1)[design.live].T, y

    def _store(self, design: Design, theta: np.ndarray, flat_coef: bool, flat_y: bool) -> None:
        coef, intercept = design.from_theta(theta)
        self.coef_ = coef[0] if flat_coef else coef
        self.intercept_ = (intercept[0] if flat_y else intercept) if design.intercept else 0.0


class SparseCoefficients:
    """Lets ``coef_`` be stored as a sparse matrix."""

    coef_: Any

    def sparsify(self) -> Self:
        """Store ``coef_`` as a CSR matrix, which is smaller if most of it is zero."""
        check_is_fitted(self, msg="%(name)s must be fitted before sparsifying.")
        self.coef_ = sp.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Store ``coef_`` as an array again."""
        check_is_fitted(self, msg="%(name)s must be fitted before densifying.")
        self.coef_ = dense(self.coef_)
        return self


class LinearClassifier(ClassifierMixin, SparseCoefficients, LinearModel):
    """A linear score for each class, or one score that is positive for the second of two."""

    classes_: np.ndarray

    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Return each class's score for each row; with two classes, only the second one's."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1:] == (1,) else scores

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the class with the highest score for each row."""
        best = self._scores(X, True)
        return self.classes_.take(best)

    def _encode(self, y: MatrixLike, n_rows: int) -> np.ndarray:
        """Set ``classes_``, and return each label's place in it."""
        self.classes_, codes = encode_labels(check_labels(self, y, n_rows))
        self._require_two_classes(self.classes_)
        return codes

    def _require_two_classes(self, classes: np.ndarray) -> None:
        if len(classes) < 2:
            raise ValueError(
                f"{type(self).__name__} needs rows of at least 2 classes, but only one class has "
                f"any weight: {classes.tolist()}."
            )
