"""Entropy, cross-entropy and Kullback-Leibler divergence, from log probabilities."""

import math
from typing import Any

import numpy as np
from scipy import linalg, special

from mlcore._core.parameters import NONE, number
from mlcore._core.threads import thread_count
from mlcore.metrics._metric import Metric
from mlcore.metrics._search import NeighborSearch
from mlcore.stats._discrete import Categorical, Counted
from mlcore.stats._gaussian import Gaussian, MultivariateNormal
from mlcore.stats._model import Model

_NEIGHBOURS = 3


def _in_base(nats: float, base: float | None) -> float:
    (NONE | number(1)).check("an information measure", "base", base)
    return float(nats / math.log(base or math.e))


def _expected(logs: np.ndarray, values: np.ndarray) -> float:
    """Return the mean of the values, to which an impossible outcome adds nothing."""
    possible = logs > -np.inf
    return (
        math.inf if np.isinf(values[possible]).any() else np.exp(logs[possible]) @ values[possible]
    )


def _entropy(p: Any) -> float:
    if isinstance(p, Gaussian):
        return np.log(p._mean_and_root()[1].diagonal() * math.sqrt(2 * math.pi * math.e)).sum()
    logs = p._log_table()[1]
    return _expected(logs, 0 - logs)


def _entropy_of_sample(rows: np.ndarray) -> float:
    """Kozachenko and Leonenko's estimate, from the whitened rows' k-th neighbours."""
    (n, d), (mean, root) = rows.shape, MultivariateNormal().fit(rows)._mean_and_root()
    distinct, places, counts = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    if len(distinct) <= _NEIGHBOURS:
        raise ValueError(
            f"Too few rows for the entropy of measurements: it takes {_NEIGHBOURS + 1} that "
            f"differ, and there are {len(distinct)}."
        )
    white = linalg.solve_triangular(root, (distinct - mean).T, lower=True).T
    white, n_threads = np.ascontiguousarray(white), thread_count(None)
    search = NeighborSearch(white, Metric("euclidean"), None, "auto", n_threads)
    k = min(len(white), 3 * _NEIGHBOURS)
    distances, nearest = search.nearest(white, k, n_threads, white.dtype)
    # Rounded measurements tie. A ball holds the rows inside it, and half of those on its edge.
    radii = distances[:, [_NEIGHBOURS]]
    shares = np.where(np.isclose(distances, radii, atol=0), 0.5, distances < radii)
    inside = (counts[nearest] * shares).sum(axis=1) - 0.5
    ball = d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1) + np.log(root.diagonal()).sum()
    own = d * np.log(radii[:, 0]) - special.digamma(inside)
    return special.digamma(n) + ball + own[places.ravel()].mean()


def _divergence(p: Model, q: Model) -> float:
    if isinstance(p, Counted) and isinstance(q, Counted):
        outcomes, logs = p._log_table()
        with np.errstate(invalid="ignore"):
            return max(0, _expected(logs, logs - q._logs_of(outcomes)))
    if isinstance(p, Gaussian) and isinstance(q, Gaussian):
        (mean, root), (other_mean, other_root) = p._mean_and_root(), q._mean_and_root()
        if isinstance(p, MultivariateNormal) and isinstance(q, MultivariateNormal):
            q._require_names(p._names)
        if len(mean) != len(other_mean):
            raise ValueError(f"p has {len(mean)} columns, and q has {len(other_mean)}.")
        white = linalg.solve_triangular(other_root, np.c_[root, mean - other_mean], lower=True)
        logs, rest = 2 * np.log(white.diagonal()), white - np.eye(*white.shape) * white
        return ((np.expm1(logs) - logs).sum() + np.square(rest).sum()) / 2
    raise ValueError(
        f"p is a {type(p).__name__} and q a {type(q).__name__}: they share no outcomes."
    )


def _require_model(q: Any) -> None:
    if not isinstance(q, Model):
        raise TypeError(
            f"q must be a model of mlcore.stats, and is a {type(q).__name__}. Fit one to data, or "
            "give probabilities to Categorical.from_parameters."
        )


def entropy(p: Any, base: float | None = None) -> float:
    """Return the entropy of a model, or of the observed shares of some labels.

    It is in nats, or in bits with ``base=2``. For a Gaussian model it is the differential entropy.

    Examples
    --------
    >>> from mlcore.stats import Bernoulli, entropy
    >>> entropy(Bernoulli.from_parameters(0.5), base=2), entropy(list("abcd"), base=2)
    (1.0, 2.0)
    """
    if not isinstance(p, Model):
        labels = Categorical()._checked(p)
        if labels.dtype.kind == "f" and (labels != labels.round()).any():
            raise ValueError(
                "entropy takes a model or labels, and these have fractions. For probabilities use "
                "Categorical.from_parameters(p); for measurements, fit a Normal."
            )
        p = Categorical().fit(labels)
    return _in_base(_entropy(p), base)


def cross_entropy(p: Any, q: Model, base: float | None = None) -> float:
    """Return the mean of -log q, under the model p or over the data p."""
    _require_model(q)
    nats = _entropy(p) + _divergence(p, q) if isinstance(p, Model) else -q.score_samples(p).mean()
    return _in_base(nats, base)


def kl_divergence(p: Any, q: Model, base: float | None = None) -> float:
    """Return the mean of log p - log q, under the model p or over the data p.

    Labels stand for their observed shares. The density of measurements is estimated from their
    nearest neighbours, so their divergence is noisy and may be a little below 0.

    Examples
    --------
    >>> from mlcore.stats import Normal, kl_divergence
    >>> kl_divergence(Normal.from_parameters(0, 1), Normal.from_parameters(3, 1))
    4.5
    """
    _require_model(q)
    if isinstance(p, Model):
        return _in_base(_divergence(p, q), base)
    if isinstance(q, Counted):
        return _in_base(_divergence(Categorical().fit(q._checked(p)), q), base)
    return _in_base(cross_entropy(p, q) - _entropy_of_sample(q._checked(p)), base)
