"""From a metric's name and parameters to what the kernels compute."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from mlcore._core.parameters import CALLABLE, InvalidParameterError, number, one_of
from mlcore._core.typing import Matrix

_ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
}
_BY_POWER = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_NAMES = (*_BY_POWER.values(), "sqeuclidean", "minkowski", "cosine", "hamming", "precomputed")

METRIC = one_of(*_NAMES, *_ALIASES) | CALLABLE
POWER = number(0, math.inf, "(]")


class Metric(NamedTuple):
    """A checked metric. ``name`` is one that the kernels know, or "callable"."""

    name: str
    p: float = 2
    factors: np.ndarray | None = None  # column weights, as what to multiply each column by
    function: Callable[[Any, Any], float] | None = None

    def origin_of(self, rows: Matrix) -> np.ndarray | None:
        """Return what ``weigh`` should measure dense rows from, so that no offset is rounded."""
        return None if self.factors is None or sp.issparse(rows) else rows[0].astype(np.float64)

    def weigh(self, rows: Matrix, origin: np.ndarray | None) -> Matrix:
        """Return rows whose plain distances are the weighted distances of ``rows``."""
        if self.factors is None:
            return rows
        if origin is not None:
            return ((rows - origin) * self.factors).astype(rows.dtype, copy=False)
        weighed = sp.csr_array(rows, copy=True)
        weighed.data *= self.factors[weighed.indices]
        return weighed


def resolve_metric(metric: Any, parameters: dict[str, Any], n_columns: int) -> Metric:
    """Check the parameters of a metric that has passed ``METRIC``."""
    if callable(metric):
        return Metric("callable", function=lambda a, b: metric(a, b, **parameters))
    name = _ALIASES.get(metric, metric)
    known = {"minkowski": ["p", "w"], "euclidean": ["squared"]}.get(name, [])
    if unknown := sorted(set(parameters) - set(known)):
        raise InvalidParameterError(
            f"The {metric!r} metric takes no parameter {unknown[0]!r}; it takes {known or 'none'}."
        )
    if name != "minkowski":
        return Metric("sqeuclidean" if parameters.get("squared") else name)
    p, weights = parameters.get("p", 2), parameters.get("w")
    POWER.check("the minkowski metric", "p", p)
    factors = None if weights is None else _factors(weights, p, n_columns)
    return Metric(_BY_POWER.get(p, name), float(p), factors)


def _factors(weights: Any, p: float, n_columns: int) -> np.ndarray:
    weights = np.asarray(weights, np.float64)
    if weights.shape != (n_columns,) or not ((weights >= 0) & np.isfinite(weights)).all():
        raise InvalidParameterError(
            f"The minkowski metric's w must hold one finite weight >= 0 for each of the "
            f"{n_columns} columns, and it is {weights}."
        )
    return (weights > 0) * weights ** (1 / p)
