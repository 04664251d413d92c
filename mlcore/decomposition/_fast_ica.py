"""Independent components, by Hyvarinen's fixed-point iteration (1999)."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from mlcore._core.blas import summed
from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_matrix, check_query, check_training
from mlcore._core.parameters import ARRAY, CALLABLE, DICT, NONE, Rule, integer, number, one_of
from mlcore._core.randomness import RANDOM_STATE, RandomState, legacy_generator
from mlcore._core.threads import thread_count
from mlcore._core.typing import MatrixLike
from mlcore.decomposition._pca import PCA
from mlcore.decomposition._projection import FAR, Projection, project

#: Takes a row of values for each source; returns the contrast's slopes, and each row's mean bend.
Contrast = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_BLOCK_VALUES = 2**15  # of sources, which stay in the cache through the contrast
_TASK_BLOCKS = 4  # that a thread takes at a time


def _mean_products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.vecdot(a, b) / a.shape[-1]


def _logcosh(x: np.ndarray, alpha: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    slopes = np.tanh(x if alpha == 1 else alpha * x, out=x)
    return slopes, alpha * (1 - _mean_products(slopes, slopes))


def _exp(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    bell = np.exp(-0.5 * x * x)
    slopes = x * bell
    return slopes, bell.mean(axis=-1) - _mean_products(x, slopes)


def _cube(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return x * x * x, 3 * _mean_products(x, x)


_CONTRASTS: dict[str, Any] = {"logcosh": _logcosh, "exp": _exp, "cube": _cube}


def _newton_step(W: np.ndarray, Z: np.ndarray, contrast: Contrast, step: int) -> np.ndarray:
    """Return E[g(Wz) z'] - E[g'(Wz)] W, for one row of W or for several."""
    rounded, starts = W.astype(Z.dtype), range(0, len(Z), step)

    def sums(first: int) -> np.ndarray:
        total = np.zeros_like(W)
        for at in starts[first : first + _TASK_BLOCKS]:
            block = Z[at : at + step]
            slopes, bends = contrast(rounded @ block.T)
            total += slopes @ block - len(block) * np.asarray(bends)[..., None] * W
        return total

    tasks = range(0, len(starts), _TASK_BLOCKS)
    total = sums(0) if len(tasks) == 1 else summed(sums, tasks, thread_count(None))
    return total / len(Z)


def _nearest_rotation(W: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(W)
    return left @ right


def _unit_across(found: np.ndarray, w: np.ndarray) -> np.ndarray:
    w = w - (found @ w) @ found
    return w / np.linalg.norm(w)


class FastICA(Projection):
    """Unmixes the columns into sources that are independent, by making them far from Gaussian.

    Parameters
    ----------
    n_components : int, default=None
        How many sources; None is as many as the directions in which X varies.
    algorithm : {"parallel", "deflation"}, default="parallel"
        Find the sources together, or one by one.
    whiten : {"unit-variance", "arbitrary-variance"} or False, default="unit-variance"
        The sources' scale: a variance of 1, or a sum of squares of 1. False takes X as white.
    fun : {"logcosh", "exp", "cube"} or callable, default="logcosh"
        The contrast. A callable returns its derivative, and the mean of its second derivative along
        the last axis.
    fun_args : dict, default=None
        Arguments of ``fun``; "logcosh" takes an ``alpha`` from 1 to 2.
    max_iter : int, default=200
    tol : float, default=1e-4
        Stop when no direction's cosine with the last one is further than this from 1.
    w_init : array of shape (n_components, n_components), default=None
        The first unmixing of the whitened rows; None draws one.
    whiten_solver : {"svd", "eigh"}, default="svd"
        A hint with no effect: whitening is by ``PCA``, which chooses by conditioning.
    random_state : int, RandomState or Generator, default=None

    Attributes
    ----------
    components_, mixing_
        The matrices from centred rows to sources, and back.
    mean_, whitening_, n_iter_

    Examples
    --------
    >>> import numpy as np
    >>> from mlcore.decomposition import FastICA
    >>> sources = np.random.default_rng(0).uniform(size=(2000, 2))
    >>> found = FastICA(random_state=0).fit_transform(sources @ [[1, 1], [1, 2]])
    >>> abs(np.corrcoef(found.T, sources.T)[:2, 2:]).max(axis=0).round(2).tolist()
    [1.0, 1.0]
    """

    _rules = {
        "n_components": NONE | integer(1),
        "algorithm": one_of("parallel", "deflation"),
        "whiten": one_of("unit-variance", "arbitrary-variance")
        | Rule(lambda value: value is False, "False"),
        "fun": one_of(*_CONTRASTS) | CALLABLE,
        "fun_args": NONE | DICT,
        "max_iter": integer(1),
        "tol": number(0, math.inf, "[)"),
        "w_init": NONE | ARRAY,
        "whiten_solver": one_of("svd", "eigh"),
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        algorithm: str = "parallel",
        whiten: str | bool = "unit-variance",
        fun: str | Callable[..., tuple[np.ndarray, np.ndarray]] = "logcosh",
        fun_args: dict[str, Any] | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        w_init: ArrayLike | None = None,
        whiten_solver: str = "svd",
        random_state: RandomState = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.whiten = whiten
        self.fun = fun
        self.fun_args = fun_args
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.whiten_solver = whiten_solver
        self.random_state = random_state

    @atomic_fit
    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Find the unmixing."""
        X = check_training(self, X, sparse=False)
        if not self.whiten:
            if self.n_components is not None:
                warnings.warn("Ignoring n_components with whiten=False.", stacklevel=3)
            for name in ("mean_", "whitening_"):
                self.__dict__.pop(name, None)
            self.components_ = self._unmixing(X).astype(X.dtype)
            self.mixing_ = linalg.pinv(self.components_)
            return self
        self.mean_, axes, lengths = self._principal_axes(X)
        self.whitening_, root = axes / lengths[:, None], math.sqrt(len(X))
        rotation = self._unmixing(project(X, self.mean_, self.whitening_ * root)).astype(X.dtype)
        scale = root if self.whiten == "unit-variance" else 1
        self.components_ = rotation @ self.whitening_ * scale
        self.mixing_ = axes.T * (lengths / scale) @ rotation.T
        return self

    def _principal_axes(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        k = min(self.n_components or math.inf, *X.shape)
        pca = PCA(k, svd_solver="full").fit(X)
        real = pca._gains > 0
        if not real.any():
            raise ValueError("All the rows of X are equal, so there is nothing to unmix.")
        if real.sum() < (self.n_components or 0):
            message = f"n_components is too large: it will be set to {real.sum()}, the rank of X."
            warnings.warn(message, stacklevel=4)
        axes = pca.components_[real]
        return pca.mean_, np.where(axes[:, :1] < 0, -axes, axes), pca.singular_values_[real]

    def _contrast(self) -> Contrast:
        arguments = self.fun_args or {}
        if callable(self.fun):
            return partial(self.fun, **arguments)
        if unknown := set(arguments) - ({"alpha"} if self.fun == "logcosh" else set()):
            raise ValueError(f"fun={self.fun!r} takes no {sorted(unknown)} in fun_args.")
        if not 1 <= arguments.get("alpha", 1) <= 2:
            raise ValueError(f"alpha must be in [1,2], and fun_args is {arguments}.")
        return partial(_CONTRASTS[self.fun], **arguments)

    def _unmixing(self, Z: np.ndarray) -> np.ndarray:
        """Return the rotation of white rows that gives the sources."""
        k, contrast = Z.shape[1], self._contrast()
        if self.w_init is None:
            W = legacy_generator(self.random_state).normal(size=(k, k))
        elif (W := check_matrix(self.w_init, "w_init").astype(float)).shape != (k, k):
            raise ValueError(f"w_init has invalid shape {W.shape} -- should be {(k, k)}.")
        step = len(Z) if callable(self.fun) else max(512, _BLOCK_VALUES // k)
        improve = partial(_newton_step, Z=Z, contrast=contrast, step=step)
        if self.algorithm == "parallel":
            W, n_steps = self._iterate(_nearest_rotation(W), improve, _nearest_rotation)
        else:
            n_steps = 0
            W /= np.linalg.norm(W, axis=1, keepdims=True)
            for j in range(k):
                W[j], n_own = self._iterate(W[j], improve, partial(_unit_across, W[:j]))
                n_steps = max(n_steps, n_own)
        self.n_iter_ = min(n_steps, self.max_iter)
        if n_steps > self.max_iter:
            warnings.warn(
                f"FastICA did not converge in {self.max_iter} steps. Nearly Gaussian sources "
                "cannot be told apart: ask for fewer, or raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return W

    def _iterate(
        self,
        W: np.ndarray,
        improve: Callable[[np.ndarray], np.ndarray],
        normalise: Callable[[np.ndarray], np.ndarray],
    ) -> tuple[np.ndarray, int]:
        """Return the fixed point and the steps to it: over ``max_iter`` if it was not met."""
        for n_steps in range(1, self.max_iter + 1):
            before, W = W, normalise(improve(W))
            if np.abs(1 - np.abs(np.vecdot(before, W))).max() < self.tol:
                return W, n_steps
        return W, self.max_iter + 1

    def _origin(self) -> np.ndarray:
        return self.__dict__.get("mean_", np.zeros(self.n_features_in_, self.components_.dtype))

    def transform(self, X: MatrixLike, copy: bool = True) -> np.ndarray:
        """Return the sources of each row. X is never changed."""
        X, origin = check_query(self, X, sparse=False, fortran=True), self._origin()
        unit_spread = self.whiten == "unit-variance"
        far = not unit_spread or (np.abs(self.components_) @ np.abs(origin)).max() > FAR
        return project(X, origin, self.components_, far)

    def inverse_transform(self, X: MatrixLike, copy: bool = True) -> np.ndarray:
        """Return the rows that these sources mix to."""
        return self._check_codes(X) @ self.mixing_.T + self._origin()
