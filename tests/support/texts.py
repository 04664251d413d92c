"""Small corpora whose structure is known."""

import numpy as np


def topics(n_texts=200, length=40, seed=0):
    """Each text draws on one of two vocabularies, a0-a5 or b0-b5."""
    rng = np.random.default_rng(seed)
    return [[f"{'ab'[i % 2]}{j}" for j in rng.integers(0, 6, length)] for i in range(n_texts)]


def chain(n_texts=300, length=20, seed=0):
    """Word i is followed by word i + 1 or i + 2, of ten."""
    steps = np.random.default_rng(seed).integers(1, 3, (n_texts, length))
    return [[f"w{word}" for word in text] for text in steps.cumsum(axis=1) % 10]
