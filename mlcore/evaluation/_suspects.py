"""Find the rows whose targets look wrong."""

import numpy as np
from scipy.special import bdtrc

_USUAL_NOISE = 0.02  # a rate of confident errors that overlapping classes may cause
_LEVEL = 0.01
_OUTLYING = 6  # robust standard deviations


def doubtful_labels(shares: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the suspects and the rate of wrong labels.

    Overlapping classes cause errors where models are unsure; wrong labels cause them everywhere.
    """
    order = np.argsort(-shares.max(axis=1), kind="stable")
    disputed = (shares.argmax(axis=1) != codes)[order]
    half = max(1, len(order) // 2)
    n_disputed = int(disputed[:half].sum())
    if n_disputed and bdtrc(n_disputed - 1, half, _USUAL_NOISE) < _LEVEL:
        noise = n_disputed / half
        # Go on down the list while wrong labels would explain at least half of the disputes.
        end = np.argmax(2 * noise * np.arange(1, len(order) + 1) - disputed.cumsum()) + 1
        return order[:end][disputed[:end]], noise
    suspects = order[:half][disputed[:half]]
    return suspects[shares[suspects, codes[suspects]] < 5 * _LEVEL / len(order)], 0.0


def outliers(residuals: np.ndarray) -> np.ndarray:
    """Return the rows whose residuals are far beyond the others', the furthest first."""
    sizes = np.abs(residuals - np.median(residuals))
    order = np.argsort(-sizes, kind="stable")
    return order[sizes[order] > _OUTLYING * max(1.4826 * np.median(sizes), 1e-9 * sizes.max())]
