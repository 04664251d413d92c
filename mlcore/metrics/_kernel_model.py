"""The base of estimators that take any kernel of ``pairwise_kernels``."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import Tags

from mlcore._core.blas import share
from mlcore._core.estimator import Estimator
from mlcore._core.memory import empty_result
from mlcore._core.parameters import DICT, NONE, number
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix
from mlcore._kernels.common.arrays import all_finite
from mlcore.metrics.pairwise._similarities import RULES, pairwise_kernels

_PART_ROWS = 2048  # so that with few components their values stay in the cache
_PART_VALUES = 2**21  # kernel values held at once


class KernelModel(Estimator):
    """Kernel values are float64, since the weights that multiply them can be large and cancel."""

    kernel: Any
    gamma: float | None
    degree: float | None
    coef0: float | None
    kernel_params: dict[str, Any] | None

    _rules = {
        "kernel": RULES["metric"],
        "gamma": RULES["gamma"],
        "degree": number(0, math.inf, "[)"),
        "coef0": RULES["coef0"],
        "kernel_params": DICT | NONE,
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _kernel_matrix(self, A: Matrix, B: Matrix | None = None) -> np.ndarray:
        """Return a new dense matrix."""
        parameters = dict(self.kernel_params or {})
        if not callable(self.kernel):
            own = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
            parameters |= {name: value for name, value in own.items() if value is not None}
        matrix = pairwise_kernels(
            A.astype(np.float64, copy=self.kernel == "precomputed"),
            B,
            self.kernel,
            filter_params=True,
            n_jobs=getattr(self, "n_jobs", None),
            **parameters,
        )
        matrix = _dense(matrix)
        if B is None and not all_finite(matrix):
            raise ValueError(
                "The kernel's values are not finite. Scale X, or lower gamma or degree."
            )
        return matrix

    def _kernel_product(
        self, X: Matrix, rows: Matrix, numbers: Any, weights: np.ndarray
    ) -> np.ndarray:
        """Return k(X, rows) @ weights, in parts. If precomputed, X has the rows at ``numbers``."""
        out = empty_result((X.shape[0], weights.shape[1]), X.dtype)
        step = max(1, min(_PART_ROWS, _PART_VALUES // len(weights)))
        if self.kernel != "precomputed":
            rows = rows.astype(np.float64, copy=False)

        def fill(at: int) -> None:
            part = X[at : at + step]
            given = self.kernel == "precomputed"
            values = _dense(part[:, numbers]) if given else self._kernel_matrix(part, rows)
            np.matmul(values, weights, out=out[at : at + step], casting="same_kind")

        n_threads = 1 if callable(self.kernel) else thread_count(getattr(self, "n_jobs", None))
        share(fill, range(0, len(out), step), n_threads)
        return out


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sp.issparse(matrix) else matrix
