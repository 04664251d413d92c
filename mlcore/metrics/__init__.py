"""Distances and kernels between rows. Scores such as accuracy stay in ``sklearn.metrics``."""

from mlcore._redirect import missing_attribute
from mlcore.metrics import pairwise
from mlcore.metrics.pairwise import (
    euclidean_distances,
    pairwise_distances,
    pairwise_distances_argmin,
    pairwise_distances_argmin_min,
    pairwise_kernels,
)

__all__ = [
    "euclidean_distances",
    "pairwise",
    "pairwise_distances",
    "pairwise_distances_argmin",
    "pairwise_distances_argmin_min",
    "pairwise_kernels",
]
__getattr__ = missing_attribute(__name__)
