"""Hard debiasing (Bolukbasi, Chang, Zou, Saligrama and Kalai), on rows of length 1."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from mlcore.embeddings._evaluation import unit


def bias_direction(matrix: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return the first principal axis of the pairs' differences, pointing to their first words."""
    differences = (unit(matrix[pairs[:, 0]]) - unit(matrix[pairs[:, 1]])).astype(np.float64)
    if not differences.any():
        raise ValueError("The words of each pair have one direction, so they define no bias.")
    axis = np.linalg.svd(differences, full_matrices=False)[2][0]
    return (axis * np.copysign(1, (differences @ axis).sum())).astype(np.float32)


def debiased(
    matrix: np.ndarray, direction: np.ndarray, pairs: np.ndarray, keep: np.ndarray
) -> np.ndarray:
    """Neutralise every row but those in ``keep``, and make each pair differ only in direction.

    Pairs that share a word are equalised as one set, since one after another would undo each other.
    """
    rows = unit(matrix)
    along = rows @ direction
    rest = rows - np.outer(along, direction)
    result = unit(rest)
    result[keep] = rows[keep]
    members, links = np.unique(pairs, return_inverse=True)
    ends = tuple(links.reshape(-1, 2).T)
    graph = sp.coo_array((np.ones(len(pairs)), ends), shape=(len(members),) * 2)
    n_sets, labels = connected_components(graph, directed=False)
    for chosen in (members[labels == label] for label in range(n_sets)):
        shared = rest[chosen].mean(axis=0)
        sides = np.sign(along[chosen] - along[chosen].mean())
        result[chosen] = shared + np.outer(sides * np.sqrt(max(0, 1 - shared @ shared)), direction)
    return result
