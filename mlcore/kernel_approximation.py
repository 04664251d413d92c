"""Features whose dot products approximate a kernel, so that linear models can stand in."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy.linalg
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from mlcore._core.blas import blas_for
from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_query, check_training
from mlcore._core.memory import require_memory
from mlcore._core.parameters import N_JOBS, NONE, integer
from mlcore._core.randomness import RANDOM_STATE, RandomState, legacy_generator
from mlcore._core.typing import MatrixLike
from mlcore._redirect import missing_attribute
from mlcore.metrics._kernel_model import KernelModel

__all__ = ["Nystroem"]
__getattr__ = missing_attribute(__name__)


class Nystroem(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelModel):
    """Maps x to k(x, components) K^(-1/2), where K is the kernel matrix of sampled rows.

    Parameters
    ----------
    kernel : str or callable, default="rbf"
        A kernel of ``pairwise_kernels``, "precomputed", or a function of two rows.
    gamma, coef0, degree : float, default=None
        For the named kernels that take them; None is the kernel's default.
    kernel_params : dict, default=None
        More arguments of the kernel.
    n_components : int, default=100
        How many rows to sample, and so how many features to make.
    random_state : int, RandomState or Generator, default=None
        Seeds the sample. A seed picks the rows that scikit-learn would.
    n_jobs : int, default=None
        Threads for kernel values; None is every usable core.

    Attributes
    ----------
    components_, component_indices_
        The sampled rows, and their numbers.
    normalization_ : ndarray of shape (n_components, n_components)
        K^(-1/2), without the directions that are lost to rounding.

    Examples
    --------
    >>> from mlcore.kernel_approximation import Nystroem
    >>> features = Nystroem(gamma=1, n_components=2).fit_transform([[0], [1]])
    >>> (features @ features.T).round(3)
    array([[1.   , 0.368], [0.368, 1.   ]])
    """

    _rules = KernelModel._rules | {
        "coef0": KernelModel._rules["coef0"] | NONE,
        "degree": KernelModel._rules["degree"] | NONE,
        "n_components": integer(1),
        "random_state": RANDOM_STATE,
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        kernel: str | Callable[..., float] = "rbf",
        *,
        gamma: float | None = None,
        coef0: float | None = None,
        degree: float | None = None,
        kernel_params: dict[str, Any] | None = None,
        n_components: int = 100,
        random_state: RandomState = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.coef0 = coef0
        self.degree = degree
        self.kernel_params = kernel_params
        self.n_components = n_components
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @atomic_fit
    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Sample the components."""
        X = check_training(self, X)
        named = isinstance(self.kernel, str) and self.kernel != "precomputed"
        if not named and (self.gamma, self.coef0, self.degree) != (None, None, None):
            raise ValueError(
                "Don't pass gamma, coef0 or degree to Nystroem if using a callable or precomputed "
                "kernel; a callable's arguments go in kernel_params."
            )
        n = min(self.n_components, X.shape[0])
        if n < self.n_components:
            warnings.warn(
                f"n_components={self.n_components} > n_samples={n}, so all rows are components.",
                stacklevel=3,
            )
        require_memory(32.0 * n * n, f"The kernel matrix of {n:,} components", "Use fewer.")
        generator = legacy_generator(self.random_state)
        self.component_indices_ = chosen = generator.permutation(X.shape[0])[:n]
        self.components_, self._n_features_out = X[chosen], n
        if self.kernel == "precomputed":
            matrix = self._kernel_matrix(X)[np.ix_(chosen, chosen)]
        else:
            matrix = self._kernel_matrix(self.components_)
        with blas_for(n):
            values, vectors = scipy.linalg.eigh(matrix, overwrite_a=True, driver="evd")
            kept = np.abs(values) > 1e-14 * np.abs(values).max()
            vectors, values = vectors[:, kept], values[kept]
            self.normalization_ = vectors * (np.sign(values) / np.sqrt(np.abs(values))) @ vectors.T
        return self

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Return ``n_components`` features for each row."""
        X = check_query(self, X)
        return self._kernel_product(
            X, self.components_, self.component_indices_, self.normalization_
        )
