"""What the four models share: a prior, and the sufficient statistics of what has been seen."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from mlcore._core.parameters import integer
from mlcore._core.randomness import RandomState, generator_of
from mlcore._core.weights import check_sample_weight


def one_column(owner: object, x: Any) -> np.ndarray:
    """Return the values of a sequence, or of a table with one column."""
    values = np.array(x, object if isinstance(x, list | tuple) else None, copy=None, ndmin=1)
    if not values.size or values.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"{type(owner).__name__} takes one column with at least one value, and got shape "
            f"{values.shape}."
        )
    return values.reshape(-1)


def is_scipy(prior: Any, name: str) -> bool:
    """Say whether ``prior`` is SciPy's frozen distribution of this name."""
    return getattr(getattr(prior, "dist", None), "name", None) == name


class Model:
    """Its density, samples and information are those at ``map_``: without a prior, the MLE."""

    prior: Any
    _statistics: Any = None
    _fixed: Any = None  # parameters that were given, not estimated

    def _checked(self, x: Any) -> np.ndarray:
        raise NotImplementedError

    def _updated(self, before: Any, values: np.ndarray, weights: np.ndarray) -> Any:
        """Return the statistics of what was seen ``before``, if anything, and of these values."""
        raise NotImplementedError

    def _log_densities(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _draw(self, n: int, predictive: bool, generator: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def __repr__(self) -> str:
        given = {name: value for name, value in vars(self).items() if name[0] != "_"}
        if self._fixed is not None:
            return f"{type(self).__name__}.from_parameters({self._fixed!r})"
        shown = (f"{name}={value!r}" for name, value in given.items() if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"

    def _seen(self) -> Any:
        if self._statistics is None:
            raise NotFittedError(f"This {type(self).__name__} has seen no data. Call fit first.")
        return self._statistics

    def _learn(self, before: Any, x: ArrayLike, sample_weight: ArrayLike | None) -> Self:
        values = self._checked(x)
        weights = check_sample_weight(sample_weight, len(values))
        if weights is None:
            weights = np.ones(len(values))
        else:
            values, weights = values[weights > 0], weights[weights > 0]
        self._statistics, self._fixed = self._updated(before, values, weights), None
        return self

    def fit(self, x: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Start from the prior and see x. A weight is how many times its value was seen."""
        return self._learn(None, x, sample_weight)

    def partial_fit(self, x: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """See more values, with the posterior so far as the prior."""
        return self._learn(self._statistics, x, sample_weight)

    def score_samples(self, x: ArrayLike) -> np.ndarray:
        """Return the log probability, or log density, of each value."""
        return self._log_densities(self._checked(x))

    def log_likelihood(self, x: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the weighted sum of ``score_samples``."""
        logs = self.score_samples(x)
        weights = check_sample_weight(sample_weight, len(logs))
        return float(logs.sum() if weights is None else logs[weights > 0] @ weights[weights > 0])

    def sample(
        self, n_samples: int = 1, random_state: RandomState = None, *, predictive: bool = False
    ) -> np.ndarray:
        """Return drawn values. ``predictive`` ones each carry the doubt about the parameters."""
        integer(0).check("sample", "n_samples", n_samples)
        return self._draw(n_samples, predictive, generator_of(random_state))
