"""The conjugate distributions that SciPy lacks, or refuses for columns in very different units."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, special, stats

from mlcore._core.parameters import number
from mlcore._core.randomness import RandomState, generator_of

LEVEL = number(0, 1)
_LEAST_PIVOT = 3e-7  # of a column's spread: less is what rounding leaves of a dependent column


def tails(level: float, owner: str = "interval") -> np.ndarray:
    """Return the probabilities at the ends of a central interval."""
    LEVEL.check(owner, "level", level)
    return np.array([(1 - level) / 2, (1 + level) / 2])


def lower_root(matrix: np.ndarray, problem: str) -> np.ndarray:
    """Return the Cholesky factor, or raise ``problem`` if the matrix is singular to rounding."""
    root, failed = linalg.lapack.dpotrf(matrix, lower=True)
    if failed or not (root.diagonal() > _LEAST_PIVOT * np.sqrt(matrix.diagonal())).all():
        raise ValueError(problem)
    return root


def checked_shape(owner: str, mean: ArrayLike, matrix: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return float64 copies of a vector and of a symmetric positive definite matrix to match."""
    mean, matrix = np.array(mean, float, ndmin=1), np.array(matrix, float, ndmin=2)
    problem = f"{owner} needs a finite mean, and a symmetric positive definite matrix of its size."
    fits = mean.ndim == 1 and matrix.shape == 2 * mean.shape and np.isfinite(mean).all()
    if not (fits and np.allclose(matrix, matrix.T, atol=0)):
        raise ValueError(problem)
    lower_root(matrix, problem)
    return mean, matrix


@dataclass(frozen=True, eq=False)
class StudentT:
    """A multivariate t whose scale matrix is root @ root.T, for a lower triangular root."""

    loc: np.ndarray
    root: np.ndarray
    df: float

    def logpdf(self, x: ArrayLike) -> np.ndarray:
        d, df = len(self.loc), self.df
        white = linalg.solve_triangular(self.root, (x - self.loc).T, lower=True)
        squares = np.square(white).sum(axis=0)
        level = special.gammaln(d / 2) - special.betaln(d / 2, df / 2)
        level -= d / 2 * math.log(df * math.pi)
        return level - np.log(self.root.diagonal()).sum() - (df + d) / 2 * np.log1p(squares / df)

    def rvs(self, size: int = 1, random_state: RandomState = None) -> np.ndarray:
        generator = generator_of(random_state)
        noise = generator.normal(size=(size, len(self.loc))) @ self.root.T
        return self.loc + noise / np.sqrt(generator.chisquare(self.df, (size, 1)) / self.df)

    def interval(self, level: float = 0.95) -> np.ndarray:
        """Return each coordinate's own interval, as a row."""
        scales = np.linalg.norm(self.root, axis=1, keepdims=True)
        return self.loc[:, None] + scales * stats.t.ppf(tails(level), self.df)


@dataclass(frozen=True, eq=False)
class NormalInverseWishart:
    """Belief about a mean and a covariance: the prior and posterior of ``MultivariateNormal``.

    The covariance is inverse Wishart with ``df`` and ``scale``. Given it, the mean is normal about
    ``mean`` with that covariance over ``count``, as if from ``count`` earlier rows.
    """

    mean: np.ndarray
    count: float
    df: float
    scale: np.ndarray

    def __post_init__(self) -> None:
        name = type(self).__name__
        mean, scale = checked_shape(name, self.mean, self.scale)
        vars(self).update(mean=mean, scale=scale)  # frozen against assignment
        number(0).check(name, "count", self.count)
        number(len(self.mean) - 1).check(name, "df", self.df)

    def _student(self, factor: float) -> StudentT:
        df = self.df - len(self.mean) + 1
        return StudentT(self.mean, np.linalg.cholesky(self.scale * (factor / df)), df)

    def of_mean(self) -> StudentT:
        """Return the marginal distribution of the mean."""
        return self._student(1 / self.count)

    def of_covariance(self) -> Any:
        """Return the marginal distribution of the covariance."""
        return stats.invwishart(self.df, self.scale)

    def of_new_row(self) -> StudentT:
        """Return the predictive distribution."""
        return self._student(1 + 1 / self.count)

    def rvs(self, size: int = 1, random_state: RandomState = None) -> tuple[np.ndarray, np.ndarray]:
        """Return drawn means, and their covariances."""
        generator, d = generator_of(random_state), len(self.mean)
        covariances = self.of_covariance().rvs(size, generator).reshape(size, d, d)
        noise = np.linalg.cholesky(covariances) @ generator.normal(size=(size, d, 1))
        return self.mean + noise[:, :, 0] / math.sqrt(self.count), covariances


@dataclass(frozen=True)
class NormalInverseGamma:
    """Belief about a mean and a variance: the prior, and the posterior, of ``Normal``.

    The variance is inverse gamma with ``shape`` and ``scale``. Given it, the mean is normal about
    ``mean`` with that variance over ``count``, as if from ``count`` earlier values.
    """

    mean: float
    count: float
    shape: float
    scale: float

    def __post_init__(self) -> None:
        for field, value in vars(self).items():
            (number() if field == "mean" else number(0)).check(type(self).__name__, field, value)

    def as_wishart(self) -> NormalInverseWishart:
        """Return the same belief about a vector of one value."""
        mean, scale = np.array([self.mean]), np.array([[2 * self.scale]])
        return NormalInverseWishart(mean, self.count, 2 * self.shape, scale)

    def _student(self, factor: float) -> Any:
        return stats.t(2 * self.shape, self.mean, math.sqrt(factor * self.scale / self.shape))

    def of_mean(self) -> Any:
        """Return the marginal distribution of the mean."""
        return self._student(1 / self.count)

    def of_variance(self) -> Any:
        """Return the marginal distribution of the variance."""
        return stats.invgamma(self.shape, scale=self.scale)

    def of_new_value(self) -> Any:
        """Return the predictive distribution."""
        return self._student(1 + 1 / self.count)

    def rvs(self, size: int = 1, random_state: RandomState = None) -> tuple[np.ndarray, np.ndarray]:
        """Return drawn means, and their variances."""
        means, variances = self.as_wishart().rvs(size, random_state)
        return means.ravel(), variances.ravel()
