"""What the embeddings share: they are made from the neighbours of their training rows."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from mlcore._core.estimator import Estimator
from mlcore._core.parameters import DICT, N_JOBS, NONE
from mlcore._core.typing import MatrixLike
from mlcore.metrics._metric import METRIC


class Embedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """``fit`` sets ``embedding_``, the coordinates of the training rows."""

    metric: Any
    embedding_: np.ndarray

    _rules = {"metric": METRIC, "metric_params": NONE | DICT, "n_jobs": N_JOBS}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]

    def fit_transform(self, X: MatrixLike, y: object = None) -> np.ndarray:
        """Fit, and return a copy of ``embedding_``."""
        return self.fit(X).embedding_.copy()
