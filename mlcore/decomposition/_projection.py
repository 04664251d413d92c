"""What the linear transformers share: products with rows that may lie far from the origin."""

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mlcore._core.blas import share
from mlcore._core.estimator import Estimator
from mlcore._core.inputs import check_matrix
from mlcore._core.memory import empty_result
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._kernels.linear.predict import linear_scores

FAR = 100  # a mean this many times a component's spread would cost it digits
_FEW_COMPONENTS = 6  # up to which reading X once, on all threads, beats BLAS
_BLOCK_VALUES = 2**17


def project(X: Matrix, mean: np.ndarray, components: np.ndarray, far: bool = True) -> np.ndarray:
    """Return (X - mean) @ components.T. Unless the mean is ``far``, it is subtracted afterwards."""
    if 0 < len(components) <= _FEW_COMPONENTS and not far:
        levels = -(components.astype(np.float64) @ mean)
        return linear_scores(X, components, levels, False, thread_count)[0]
    out = empty_result((X.shape[0], len(components)), np.result_type(X.dtype, components))
    if not isinstance(X, np.ndarray):
        weights = components.T.astype(np.float64, order="C")
        return np.subtract(X @ weights, mean @ weights, out=out)
    step = max(256, _BLOCK_VALUES // X.shape[1])
    if not far and len(X) > step:
        return np.subtract(np.matmul(X, components.T, out=out), components @ mean, out=out)

    def fill(at: int) -> None:
        np.matmul(X[at : at + step] - mean, components.T, out=out[at : at + step])

    if len(X) <= step:
        fill(0)
    else:
        share(fill, range(0, len(X), step), thread_count(None))
    return out


class Projection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A transformer with an output for each row of ``components_``."""

    components_: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _check_codes(self, X: MatrixLike) -> Matrix:
        check_is_fitted(self)
        codes = check_matrix(X)
        if codes.shape[1] != len(self.components_):
            raise ValueError(
                f"X has {codes.shape[1]} columns, but inverse_transform takes one for each of the "
                f"{len(self.components_)} components."
            )
        return codes
