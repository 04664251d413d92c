"""Models of outcomes that are counted: two, or any number."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from mlcore._core.parameters import InvalidParameterError, number
from mlcore._core.targets import encode_labels
from mlcore.stats._distributions import tails
from mlcore.stats._model import Model, is_scipy, one_column
from mlcore.stats._sufficient import log_shares


def _is_missing(value: Any) -> bool:
    return value is None or str(value == value) != "True"  # pandas's NA has no truth value


class Counted(Model):
    """The statistics are a count for each outcome; the prior is a Dirichlet distribution."""

    def _counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the outcomes, their counts, and the prior's concentrations."""
        raise NotImplementedError

    def _concentrations(self) -> np.ndarray:
        outcomes, counts, prior = self._counts()
        if not (found := counts + prior).all():
            raise ValueError(
                f"The posterior is improper: {outcomes[found == 0].tolist()} have no weight in the "
                "prior and were never seen. Use a prior above 0."
            )
        return found

    def _mle(self) -> np.ndarray:
        self._seen()
        counts = self._counts()[1]
        return counts / counts.sum()

    def _modal_weights(self) -> np.ndarray:
        """Where a concentration is below 1 the density is unbounded, at a probability of 0."""
        _, counts, prior = self._counts()
        if self.prior is None:
            self._seen()
        if not (weights := np.maximum(counts + (prior - 1), 0)).any():
            raise ValueError(
                "The posterior has no single mode. Fit more data, or use a firmer prior."
            )
        return weights

    def _log_table(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the outcomes and their log probabilities."""
        return self._counts()[0], log_shares(self._modal_weights())

    def _logs_of(self, outcomes: np.ndarray) -> np.ndarray:
        table = dict(zip(*(part.tolist() for part in self._log_table()), strict=True))
        return np.array([table.get(outcome, -np.inf) for outcome in outcomes.tolist()])

    def _log_densities(self, values: np.ndarray) -> np.ndarray:
        outcomes, codes = encode_labels(values)
        return self._logs_of(outcomes)[codes]

    def _predictive(self) -> np.ndarray:
        return np.exp(log_shares(self._concentrations()))

    def _draw(self, n: int, predictive: bool, generator: np.random.Generator) -> np.ndarray:
        if predictive:
            outcomes, shares = self._counts()[0], self._predictive()
        else:
            outcomes, logs = self._log_table()
            shares = np.exp(logs)
        return outcomes[generator.choice(len(shares), n, p=shares)]

    def _intervals(self, level: float) -> np.ndarray:
        own = self._concentrations()[:, None]
        if len(own) == 1:
            return np.ones((1, 2))
        return stats.beta.ppf(tails(level), own, own.sum() - own)


class Bernoulli(Counted):
    """The probability that a trial gives 1 rather than 0.

    Parameters
    ----------
    prior : (a, b), a frozen ``scipy.stats.beta`` or None, default=None
        Beta(a, b). Without one ``map_`` is the MLE, and the posterior is that of Beta(1, 1).

    Attributes
    ----------
    mle_, map_ : float
    posterior_, predictive_
        SciPy's frozen ``beta`` of the probability, and ``bernoulli`` of the next trial.

    Examples
    --------
    >>> from mlcore.stats import Bernoulli
    >>> batter = Bernoulli(prior=(81, 219)).fit([1, 0], sample_weight=[100, 200])
    >>> print(batter.posterior_.mean() == 181 / 600, batter.interval(0.95).round(3))
    True [0.266 0.339]
    """

    def __init__(self, prior: Any = None) -> None:
        self.prior = prior

    @classmethod
    def from_parameters(cls, p: float) -> Self:
        """Return the model whose probability is known."""
        number(0, 1, "[]").check("Bernoulli", "p", p)
        model = cls()
        model._fixed = p
        return model

    def _prior_counts(self) -> np.ndarray:
        prior: Any = (1, 1) if self.prior is None else self.prior
        if is_scipy(prior, "beta") and prior.support() == (0, 1):
            given = dict(zip("ab", prior.args, strict=False)) | prior.kwds
            prior = given["a"], given["b"]
        if np.shape(prior) != (2,) or not all(map(number(0, ends="[)").accepts, prior)):
            raise InvalidParameterError(
                f"The 'prior' parameter of Bernoulli cannot be {prior!r}: use (a, b), both at "
                "least 0, or scipy.stats.beta(a, b)."
            )
        return np.array(prior, float)[::-1]

    def _checked(self, x: ArrayLike) -> np.ndarray:
        values = one_column(self, x)
        if values.dtype.kind not in "biuf" or not np.isin(values, (0, 1)).all():
            for value in dict.fromkeys(values.tolist()):
                if _is_missing(value) or value not in (0, 1):
                    raise ValueError(
                        f"Bernoulli takes 0 and 1, or False and True, and got {value!r}. For "
                        "totals, use fit([1, 0], sample_weight=[successes, failures])."
                    )
        return values.astype(np.intp)

    def _updated(self, before: Any, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        self._prior_counts()
        return np.bincount(values, weights, 2) + (0 if before is None else before)

    def _counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        unseen = self._statistics is None and self.prior is not None
        return np.arange(2), np.zeros(2) if unseen else self._seen(), self._prior_counts()

    def _log_table(self) -> tuple[np.ndarray, np.ndarray]:
        p = self.map_
        with np.errstate(divide="ignore"):
            return np.arange(2), np.array([np.log1p(-p), np.log(p)])

    @property
    def mle_(self) -> float:
        return float(self._mle()[1])

    @property
    def map_(self) -> float:
        if self._fixed is not None:
            return float(self._fixed)
        weights = self._modal_weights()
        return float(weights[1] / weights.sum())

    @property
    def posterior_(self) -> Any:
        return stats.beta(*self._concentrations()[::-1])

    @property
    def predictive_(self) -> Any:
        return stats.bernoulli(self.posterior_.mean())

    def interval(self, level: float = 0.95) -> np.ndarray:
        """Return the ends of the probability's central credible interval."""
        return self._intervals(level)[1]


class Categorical(Counted):
    """The probabilities of labels, which may be numbers or strings.

    Parameters
    ----------
    prior : float, dict, array, a frozen ``scipy.stats.dirichlet`` or None, default=None
        Dirichlet concentrations: one for all, by category, or in the order of ``categories``.
        Without one ``map_`` is the MLE, and the posterior is that of a concentration of 1.
    categories : sequence, default=None
        All possible labels. None is a dict prior's keys, or else those seen, sorted.

    Attributes
    ----------
    categories_ : ndarray
    mle_, map_, predictive_ : ndarray
        A probability for each category; the last is that of the next label.
    posterior_ : SciPy's frozen ``dirichlet``

    Examples
    --------
    >>> from mlcore.stats import Categorical
    >>> model = Categorical(prior=1, categories=["ash", "elm", "oak"]).fit(["ash", "ash"])
    >>> print(model.mle_, model.predictive_)
    [1. 0. 0.] [0.6 0.2 0.2]
    """

    def __init__(self, prior: Any = None, categories: ArrayLike | None = None) -> None:
        self.prior = prior
        self.categories = categories

    @classmethod
    def from_parameters(cls, probabilities: Any) -> Self:
        """Return the model of known probabilities: a dict by category, or a list for 0, 1, 2..."""
        table = dict(
            probabilities if isinstance(probabilities, Mapping) else enumerate(probabilities)
        )
        valid = all(map(number(0, 1, "[]").accepts, table.values()))
        if not valid or abs(sum(table.values()) - 1) > 1e-6:
            raise ValueError(f"Probabilities must be from 0 to 1 and sum to 1, unlike {table}.")
        model = cls()
        model._fixed = table
        return model

    def _checked(self, x: ArrayLike) -> np.ndarray:
        values = one_column(self, x)
        distinct = set(values.tolist())
        if any(map(_is_missing, distinct)) or len({isinstance(v, str) for v in distinct}) > 1:
            raise ValueError(
                "Categorical takes labels that are all strings or all numbers, with none missing, "
                f"and got {list(distinct)[:8]}."
            )
        return np.array(values.tolist()) if values.dtype == object else values

    def _declared(self) -> list[Any] | None:
        given: Any = self.categories
        if given is None and isinstance(self.prior, Mapping):
            given = list(self.prior)
        if given is not None and len(set(given := self._checked(given).tolist())) < len(given):
            raise ValueError(f"categories has a label twice: {given}.")
        return given

    def _updated(self, before: Any, values: np.ndarray, weights: np.ndarray) -> dict[Any, float]:
        outcomes, codes = encode_labels(values)
        counts, declared = dict(before or {}), self._declared()
        for outcome, count in zip(outcomes.tolist(), np.bincount(codes, weights), strict=True):
            counts[outcome] = counts.get(outcome, 0) + count
        if declared is not None and (unknown := set(counts) - set(declared)):
            raise ValueError(f"{sorted(unknown)} are not among the categories, {declared}.")
        self._prior_counts(self._checked(declared or list(counts)).tolist())
        return counts

    def _prior_counts(self, outcomes: list[Any]) -> np.ndarray:
        prior = 1 if self.prior is None else getattr(self.prior, "alpha", self.prior)
        given: Any = [prior.get(o) for o in outcomes] if isinstance(prior, Mapping) else prior
        valid = all(map(number(0, ends="[)").accepts, np.ravel(given).tolist()))
        if not valid or np.shape(given) not in ((), (len(outcomes),)):
            raise InvalidParameterError(
                f"The 'prior' parameter of Categorical cannot be {prior!r}: use a concentration of "
                f"at least 0, or one for each of the categories {outcomes}."
            )
        return np.full(len(outcomes), given, float)

    def _counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        declared = self._declared()
        seen = (self._statistics or {}) if declared and self.prior is not None else self._seen()
        outcomes = declared or sorted(seen)
        counts = np.array([seen.get(outcome, 0) for outcome in outcomes], float)
        return np.array(outcomes), counts, self._prior_counts(outcomes)

    def _log_table(self) -> tuple[np.ndarray, np.ndarray]:
        if self._fixed is None:
            return super()._log_table()
        return self.categories_, log_shares(self.map_)

    @property
    def categories_(self) -> np.ndarray:
        return self._counts()[0] if self._fixed is None else self._checked(list(self._fixed))

    @property
    def mle_(self) -> np.ndarray:
        return self._mle()

    @property
    def map_(self) -> np.ndarray:
        weights = (
            self._modal_weights() if self._fixed is None else np.array([*self._fixed.values()])
        )
        return weights / weights.sum()

    @property
    def posterior_(self) -> Any:
        return stats.dirichlet(self._concentrations())

    @property
    def predictive_(self) -> np.ndarray:
        return self._predictive()

    def interval(self, level: float = 0.95) -> np.ndarray:
        """Return each probability's central credible interval, as a row."""
        return self._intervals(level)
