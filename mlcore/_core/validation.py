"""Choose the rows that early stopping watches."""

import math

import numpy as np

from mlcore._core.parameters import is_integer


def validation_mask(
    n_rows: int, size: float, generator: np.random.Generator, strata: np.ndarray | None = None
) -> np.ndarray:
    """Mark a share, or a whole number, of the rows, at even steps through each shuffled stratum.

    Strata are numbered from 0, and each keeps a row to train on.
    """
    n_held = int(size) if is_integer(size) else math.ceil(size * n_rows)
    order = generator.permutation(n_rows)
    if strata is not None:
        codes = strata.astype(np.min_scalar_type(int(strata.max())))[order]  # narrow sorts faster
        order = order[np.argsort(codes, kind="stable")]
        counts = np.bincount(codes)
        order = np.delete(order, (np.cumsum(counts) - 1)[counts > 0])
    if not 0 < n_held <= min(len(order), n_rows - 1):
        raise ValueError(
            f"validation_fraction={size} holds out {n_held} of {n_rows} rows (n_samples={n_rows}), "
            f"which leaves too few to {'train' if n_held else 'validate'} on. Change it, or set "
            "early_stopping=False."
        )
    held = np.zeros(n_rows, bool)
    held[order[(np.arange(n_held) * 2 + 1) * len(order) // (2 * n_held)]] = True
    return held
