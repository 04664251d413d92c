"""Clustering by k-means, exact or by minibatches."""

from mlcore._redirect import missing_attribute
from mlcore.cluster._kmeans import KMeans
from mlcore.cluster._mini_batch import MiniBatchKMeans

__all__ = ["KMeans", "MiniBatchKMeans"]
__getattr__ = missing_attribute(__name__)
