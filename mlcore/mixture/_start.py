"""The hard clusters that a mixture starts from, and the variance floors that follow from them."""

import numpy as np

from mlcore.cluster._kmeans import lloyd
from mlcore.cluster._points import DensePoints
from mlcore.cluster._seeding import plus_plus
from mlcore.linear_model._design import Design
from mlcore.mixture._components import Moments, moments_of

_FLOOR_SHARE = 1e-6
_LLOYD_TOL, _LLOYD_ROUNDS = 1e-4, 300  # KMeans's defaults


def first_moments(
    design: Design,
    kind: str,
    k: int,
    method: str,
    centres: np.ndarray | None,
    generator: np.random.Generator,
) -> Moments:
    """Return the moments of the clusters around ``centres``, or else of those of the method."""
    points, n = DensePoints(design.X, None, design.n_threads), design.n_rows
    if centres is not None:
        labels = points.nearest(centres)[0]
    elif method == "random" or k == 1:
        centres, labels = np.tile(design.centre, (k, 1)), np.arange(n, dtype=np.int32) % k
        generator.shuffle(labels[: n if k > 1 else 0])
    else:
        drawn = method == "random_from_data"
        centres = points.rows(
            generator.choice(n, k, False) if drawn else plus_plus(points, k, generator)
        )
        if method == "kmeans":
            least_shift = _LLOYD_TOL * design.moments()[1].mean() / n
            _, centres, labels, _ = lloyd(points, centres, least_shift, range(_LLOYD_ROUNDS))
        else:
            labels = points.nearest(centres)[0]
    return moments_of(design.rows, kind, centres - design.centre, labels)


def variance_floors(moments: Moments) -> np.ndarray:
    """Take each column's variance within the clusters; failing that between them, or else 1."""
    shares, within = moments.totals / moments.totals.sum(), moments.within_variances()
    means = moments.means - moments.means[shares.argmax()]
    between = shares @ (means - shares @ means) ** 2
    return _FLOOR_SHARE * np.where(within > 1e-20 * between, within, between + (between == 0))
