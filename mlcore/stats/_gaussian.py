"""Models of measurements: one at a time, or a row of them."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, stats

from mlcore._core.frames import column_names
from mlcore._core.inputs import check_matrix
from mlcore._core.parameters import NONE, Rule, instance_of, number
from mlcore.stats._distributions import (
    NormalInverseGamma,
    NormalInverseWishart,
    StudentT,
    checked_shape,
    lower_root,
    tails,
)
from mlcore.stats._model import Model, is_scipy, one_column
from mlcore.stats._sufficient import Moments, moments_of

_FLAT = (
    "the data has no spread in some direction. It needs more rows than columns, and no column that "
    "is constant or a combination of others; or give a prior."
)


class MeanAndVariance(NamedTuple):
    mean: Any
    variance: Any


class MeanAndCovariance(NamedTuple):
    mean: np.ndarray
    covariance: np.ndarray


class Gaussian(Model):
    """The statistics are ``Moments``; a prior counts as the moments of earlier rows."""

    def _wishart_prior(self) -> NormalInverseWishart | None:
        raise NotImplementedError

    def _point(self) -> MeanAndCovariance:
        """Return the parameters at which the model stands."""
        raise NotImplementedError

    def _updated(self, before: Any, values: np.ndarray, weights: np.ndarray) -> Moments:
        for known in (self._wishart_prior(), before):
            if known is not None:
                _require_width(values, known.mean)
        with np.errstate(all="ignore"):
            found = moments_of(values, weights)
        if not np.isfinite(found.scatter).all():
            raise ValueError("The values are so large that their squares overflow. Divide them.")
        return found if before is None else before.merged(found)

    def _mle(self) -> MeanAndCovariance:
        total, mean, scatter = self._seen()
        return MeanAndCovariance(mean.copy(), scatter / total)

    def _wishart_posterior(self) -> NormalInverseWishart:
        prior = self._wishart_prior()
        if prior is None:
            total, mean, scatter = self._seen()
            if total <= len(mean):
                raise ValueError(
                    f"Too few rows for a posterior or an interval: without a prior it takes more "
                    f"than {len(mean)}, and there are {total:g}."
                )
            lower_root(scatter, f"The posterior is improper: {_FLAT}")
            return NormalInverseWishart(mean, total, total - 1, scatter)
        if (seen := self._statistics) is None:
            return prior
        total, mean, scatter = Moments(prior.count, prior.mean, prior.scale).merged(seen)
        return NormalInverseWishart(mean, total, prior.df + seen.total, scatter)

    def _mode(self) -> MeanAndCovariance:
        if self.prior is None:
            return self._mle()
        belief = self._wishart_posterior()
        return MeanAndCovariance(belief.mean, belief.scale / (belief.df + len(belief.mean) + 2))

    def _mean_and_root(self) -> tuple[np.ndarray, np.ndarray]:
        mean, covariance = self._point()
        return mean, lower_root(covariance, f"The model has no density: {_FLAT}")

    def _log_densities(self, values: np.ndarray) -> np.ndarray:
        mean, root = self._mean_and_root()
        _require_width(values, mean)
        white = linalg.solve_triangular(root, (values - mean).T, lower=True)
        return -np.log(root.diagonal() * math.sqrt(2 * math.pi)).sum() - (white**2).sum(axis=0) / 2

    def _draw(self, n: int, predictive: bool, generator: np.random.Generator) -> np.ndarray:
        mean, root = self._mean_and_root()
        return mean + generator.normal(size=(n, len(mean))) @ root.T


def _require_width(values: np.ndarray, mean: np.ndarray) -> None:
    if values.shape[1] != len(mean):
        raise ValueError(f"x has {values.shape[1]} columns, and the model has {len(mean)}.")


class Normal(Gaussian):
    """The mean and the variance of a measurement.

    Parameters
    ----------
    prior : NormalInverseGamma, a frozen ``scipy.stats.norm`` or None, default=None
        The second is a prior on the mean, for a known ``variance``. Without one ``map_`` is the
        MLE, and the posterior is that of a prior flat in the mean and the log variance: its
        intervals are the classical ones.
    variance : float, default=None
        The variance, if it is known.

    Attributes
    ----------
    mle_, map_ : (mean, variance)
    posterior_ : NormalInverseGamma, or SciPy's frozen ``norm`` of the mean if the variance is known
    predictive_ : SciPy's frozen ``t`` or ``norm`` of the next value

    Examples
    --------
    >>> from mlcore.stats import Normal
    >>> model = Normal().fit([9.0, 10.0, 11.0, 14.0])
    >>> print(model.mle_, model.interval(0.9).mean.round(2))
    MeanAndVariance(mean=11.0, variance=3.5) [ 8.46 13.54]
    """

    def __init__(self, prior: Any = None, *, variance: float | None = None) -> None:
        self.prior = prior
        self.variance = variance

    @classmethod
    def from_parameters(cls, mean: float, variance: float) -> Self:
        """Return the model whose mean and variance are known."""
        number().check("Normal", "mean", mean)
        number(0).check("Normal", "variance", variance)
        model = cls()
        model._fixed = MeanAndVariance(mean, variance)
        return model

    def _checked(self, x: ArrayLike) -> np.ndarray:
        return check_matrix(one_column(self, x)[:, None], "x").astype(np.float64, copy=False)

    def _wishart_prior(self) -> NormalInverseWishart | None:
        (NONE | number(0)).check("Normal", "variance", self.variance)
        rule = instance_of(NormalInverseGamma, "a NormalInverseGamma, unless variance is given")
        if self.variance is not None:
            rule = Rule(lambda v: is_scipy(v, "norm") and v.std() > 0, "a scipy.stats.norm")
        (NONE | rule).check("Normal", "prior", self.prior)
        return self.prior.as_wishart() if isinstance(self.prior, NormalInverseGamma) else None

    def _point(self) -> MeanAndCovariance:
        mean, variance = self.map_
        return MeanAndCovariance(np.array([mean], float), np.array([[variance]], float))

    def _draw(self, n: int, predictive: bool, generator: np.random.Generator) -> np.ndarray:
        if predictive:
            return self.predictive_.rvs(n, generator)
        return super()._draw(n, predictive, generator)[:, 0]

    @property
    def mle_(self) -> MeanAndVariance:
        mean, variance = self._mle()
        return MeanAndVariance(mean.item(), self.variance or variance.item())

    @property
    def map_(self) -> MeanAndVariance:
        if self._fixed is not None:
            return self._fixed
        if self.variance is not None:
            return MeanAndVariance(float(self.posterior_.mean()), self.variance)
        return MeanAndVariance(*(part.item() for part in self._mode()))

    @property
    def posterior_(self) -> Any:
        if self.variance is None:
            belief = self._wishart_posterior()
            parts = belief.mean.item(), belief.count, belief.df / 2, belief.scale.item() / 2
            return NormalInverseGamma(*map(float, parts))
        self._wishart_prior()
        if self.prior is None:
            found = self._seen()
        else:
            found = Moments(
                self.variance / self.prior.var(), np.full(1, self.prior.mean()), np.zeros((1, 1))
            )
            found = found if self._statistics is None else found.merged(self._statistics)
        return stats.norm(found.mean.item(), math.sqrt(self.variance / found.total))

    @property
    def predictive_(self) -> Any:
        belief = self.posterior_
        if self.variance is None:
            return belief.of_new_value()
        return stats.norm(belief.mean(), math.sqrt(belief.var() + self.variance))

    def interval(self, level: float = 0.95) -> MeanAndVariance:
        """Return the ends of the central credible intervals of the mean, and of the variance."""
        belief, ends = self.posterior_, tails(level)
        if self.variance is None:
            return MeanAndVariance(belief.of_mean().ppf(ends), belief.of_variance().ppf(ends))
        return MeanAndVariance(belief.ppf(ends), np.full(2, self.variance))


class MultivariateNormal(Gaussian):
    """The mean and the covariance of rows of measurements.

    Parameters
    ----------
    prior : NormalInverseWishart or None, default=None
        Without one ``map_`` is the MLE, and the posterior is that of Jeffreys's prior.

    Attributes
    ----------
    mle_, map_ : (mean, covariance)
    posterior_ : NormalInverseWishart
    predictive_
        The Student t of the next row, with ``logpdf``, ``rvs`` and ``interval``.

    Examples
    --------
    >>> from mlcore.stats import MultivariateNormal
    >>> MultivariateNormal().fit([[0, 0], [2, 2], [2, 0], [4, 2]]).mle_.covariance.tolist()
    [[2.0, 1.0], [1.0, 1.0]]
    """

    _names: list[Any] | None = None

    def __init__(self, prior: NormalInverseWishart | None = None) -> None:
        self.prior = prior

    @classmethod
    def from_parameters(cls, mean: ArrayLike, covariance: ArrayLike) -> Self:
        """Return the model whose mean and covariance are known."""
        model = cls()
        model._fixed = MeanAndCovariance(*checked_shape("MultivariateNormal", mean, covariance))
        return model

    def _require_names(self, names: list[Any] | None) -> None:
        if self._names and names and names != self._names:
            raise ValueError(f"The columns are {names}, but the model's are {self._names}.")

    def _checked(self, x: ArrayLike) -> np.ndarray:
        return check_matrix(x, "x", sparse=False).astype(np.float64, copy=False)

    def _learn(self, before: Any, x: ArrayLike, sample_weight: ArrayLike | None) -> Self:
        self._require_names(None if before is None else column_names(x))
        super()._learn(before, x, sample_weight)
        self._names = column_names(x) if before is None else self._names
        return self

    def score_samples(self, x: ArrayLike) -> np.ndarray:
        """Return the log density of each row."""
        self._require_names(column_names(x))
        return super().score_samples(x)

    def _wishart_prior(self) -> NormalInverseWishart | None:
        rule = NONE | instance_of(NormalInverseWishart, "a NormalInverseWishart")
        rule.check("MultivariateNormal", "prior", self.prior)
        return self.prior

    def _point(self) -> MeanAndCovariance:
        return self.map_

    def _draw(self, n: int, predictive: bool, generator: np.random.Generator) -> np.ndarray:
        return (
            self.predictive_.rvs(n, generator) if predictive else super()._draw(n, False, generator)
        )

    @property
    def mle_(self) -> MeanAndCovariance:
        return self._mle()

    @property
    def map_(self) -> MeanAndCovariance:
        return self._fixed or self._mode()

    @property
    def posterior_(self) -> NormalInverseWishart:
        return self._wishart_posterior()

    @property
    def predictive_(self) -> StudentT:
        return self.posterior_.of_new_row()

    def interval(self, level: float = 0.95) -> MeanAndVariance:
        """Return the central credible intervals of each column's mean and variance, as rows."""
        belief = self.posterior_
        shape, scales = belief.of_mean().df / 2, belief.scale.diagonal()[:, None] / 2
        variances = stats.invgamma.ppf(tails(level), shape, scale=scales)
        return MeanAndVariance(belief.of_mean().interval(level), variances)
