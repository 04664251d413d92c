"""Gradients by finite differences."""

import numpy as np


def slopes(loss, values, step=1e-6):
    """Central differences of loss(), which reads the array."""
    found = np.zeros_like(values)
    for at in np.ndindex(values.shape):
        for sign in (1, -1):
            values[at] += sign * step
            found[at] += sign * loss() / (2 * step)
            values[at] -= sign * step
    return found
