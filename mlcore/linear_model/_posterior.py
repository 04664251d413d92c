"""What the Bayesian linear models share: a Gaussian or Student-t belief about their scores.

About the weighted mean of the rows the intercept and the coefficients are uncorrelated. So the
belief is that mean, the scale of the score there, and a root of the coefficients' scale matrix.
"""

from typing import Any

import numpy as np
from scipy import linalg, special
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mlcore._core.inputs import check_query
from mlcore._core.parameters import integer
from mlcore._core.randomness import RandomState, generator_of
from mlcore._core.tables import Table
from mlcore._core.typing import MatrixLike
from mlcore.linear_model._algebra import Cholesky
from mlcore.linear_model._base import LinearModel
from mlcore.linear_model._design import Design, Gram
from mlcore.linear_model._spectrum import Spectrum, triangular_factor
from mlcore.stats._distributions import tails

_ACCURATE = 1e-6  # a reciprocal condition number at which a Gram matrix's inverse keeps 10 digits
_BLOCK_VALUES = 2**17


class BayesianLinearModel(LinearModel):
    """``dof_`` is infinite where the belief is Gaussian."""

    dof_: float

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def _names(self) -> list[str]:
        default = [f"x{j}" for j in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", default))

    def _inverse_root(self, design: Design, gram: Gram, penalty: float, remedy: str) -> np.ndarray:
        """Return W such that W W' inverts the Gram matrix plus the penalty, or raise."""
        factor, d = Cholesky(gram.matrix, penalty), design.n_columns
        if factor.scale.all() and factor.reciprocal_condition() > _ACCURATE:
            return linalg.solve_triangular(factor.upper, np.eye(d)) / factor.scale[:, None]
        root = np.vstack((triangular_factor(design, gram.means), np.sqrt(penalty) * np.eye(d)))
        root[:-d, gram.matrix.diagonal() == 0] = 0
        if not penalty and (rank := len(Spectrum(design, gram).lengths)) < d:
            null = linalg.svd(root / np.where(factor.scale > 0, factor.scale, 1))[2][rank:]
            names = np.array(self._names())[np.linalg.norm(null, axis=0) > 1e-4].tolist()
            raise ValueError(
                f"The posterior is improper: the columns {names} are constant or collinear, so the "
                f"data cannot tell their coefficients apart. Drop some, or {remedy}."
            )
        return linalg.solve_triangular(linalg.qr(root, mode="r")[0][:d], np.eye(d))

    def _believe(
        self,
        design: Design,
        means: np.ndarray,
        coef: np.ndarray,
        level: float,
        root: np.ndarray,
        scale: float,
    ) -> None:
        """``level`` is the score at ``means``, and ``scale`` that of a row of weight 1."""
        self._mean, self._coef, self._root = design.centre + means, coef, scale * root
        self._level = level + ((self._mean - design.centre) - means) @ coef  # the mean was rounded
        self._level_scale = scale / np.sqrt(design.total) * design.intercept

    def _beliefs(self, X: MatrixLike) -> tuple[np.ndarray, np.ndarray, np.dtype]:
        """Return each row's score and its scale, and the dtype of results."""
        X = check_query(self, X, sparse=False)
        (scores, squares), step = np.empty((2, len(X))), max(64, _BLOCK_VALUES // X.shape[1])
        for at in range(0, len(X), step):
            gaps = X[at : at + step] - self._mean
            white = gaps @ self._root
            scores[at : at + step], squares[at : at + step] = (
                gaps @ self._coef,
                np.vecdot(white, white),
            )
        dtype = np.result_type(X, self.coef_)
        return scores + self._level, np.sqrt(squares + self._level_scale**2), dtype

    def _ends(self, centres: np.ndarray, scales: np.ndarray, level: float) -> np.ndarray:
        ends = tails(level, type(self).__name__)
        quantiles = special.ndtri(ends) if self.dof_ == np.inf else special.stdtrit(self.dof_, ends)
        return centres[:, None] + scales[:, None] * quantiles

    def _parameters(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the intercept and the coefficients, and a root of their scale matrix."""
        check_is_fitted(self)
        root = linalg.block_diag(self._level_scale, self._root)
        root[0, 1:] = -self._mean @ self._root
        return np.append(self._level - self._mean @ self._coef, self._coef), root

    @property
    def covariance_(self) -> np.ndarray:
        """The scale matrix of the intercept and then the coefficients."""
        root = self._parameters()[1]
        return root @ root.T

    def summary(self, level: float = 0.95) -> Table:
        """Return a table of "term", "coef", "std_error", and the interval's "lower" and "upper"."""
        values, root = (part[0 if self._has_intercept else 1 :] for part in self._parameters())
        errors = np.linalg.norm(root, axis=1)
        lower, upper = self._ends(values, errors, level).T
        shape = (
            "Gaussian" if self.dof_ == np.inf else f"Student t, {self.dof_:g} degrees of freedom"
        )
        terms = ["intercept"] * self._has_intercept + self._names()
        return Table(
            f"{100 * level:g}% credible intervals ({shape})",
            {"term": terms, "coef": values, "std_error": errors, "lower": lower, "upper": upper},
        )

    def sample_posterior(
        self, n_samples: int = 1, random_state: RandomState = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return drawn coefficients, a row for each draw, and their intercepts."""
        integer(0).check("sample_posterior", "n_samples", n_samples)
        (values, root), generator = self._parameters(), generator_of(random_state)
        noise: Any = generator.normal(size=(n_samples, len(values))) @ root.T
        if self.dof_ < np.inf:
            noise /= np.sqrt(generator.chisquare(self.dof_, (n_samples, 1)) / self.dof_)
        return values[1:] + noise[:, 1:], values[0] + noise[:, 0]
