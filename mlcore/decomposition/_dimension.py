"""How many components the data supports, by Minka's Laplace approximation (2000)."""

import numpy as np
from scipy.special import gammaln

_EMPTY = 1e-15  # as a share of the largest variance


@np.errstate(divide="ignore", invalid="ignore")
def likeliest_dimension(variances: np.ndarray, n_rows: int) -> int:
    """Return the rank, below the number of variances, at which probabilistic PCA is likeliest."""
    d, variances = len(variances), variances / (variances[0] or 1)
    ranks = np.arange(1, min(d, int(np.sum(variances > _EMPTY)) + 1))
    if not len(ranks):
        return 0
    noises = np.maximum(variances[::-1].cumsum()[::-1][ranks] / (d - ranks), _EMPTY)
    halves, inverses, kept = (d - ranks + 1) / 2, 1 / variances, ranks - 1
    prior = np.cumsum(gammaln(halves) - halves * np.log(np.pi) - np.log(2))
    fit = -n_rows / 2 * (np.log(variances[kept]).cumsum() + (d - ranks) * np.log(noises))
    n_angles = d * ranks - ranks * (ranks + 1) / 2
    # The Hessian has a factor for each kept axis with each later one.
    gaps = np.cumsum([np.log(variances[i] - variances[i + 1 :]).sum() for i in kept])
    among = np.cumsum([np.log(inverses[j] - inverses[:j]).sum() for j in kept])
    across = [
        np.log(1 / noise - inverses[:r]).sum() for r, noise in zip(ranks, noises, strict=True)
    ]
    volume = (n_angles + ranks) * np.log(2 * np.pi / n_rows) - gaps - among - (d - ranks) * across
    return int(ranks[np.nan_to_num(prior + fit + volume / 2, nan=-np.inf).argmax()])
