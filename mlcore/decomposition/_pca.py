"""Principal component analysis."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mlcore._core.blas import blas_for
from mlcore._core.estimator import atomic_fit
from mlcore._core.inputs import check_query, check_training
from mlcore._core.parameters import BOOLEAN, NONE, integer, is_integer, number, one_of
from mlcore._core.randomness import RANDOM_STATE, RandomState, generator_of
from mlcore._core.typing import MatrixLike
from mlcore.decomposition._axes import Axes, exact_axes, iterated_axes, sampled_axes
from mlcore.decomposition._dimension import likeliest_dimension
from mlcore.decomposition._projection import FAR, Projection, project
from mlcore.linear_model._design import Design
from mlcore.linear_model._spectrum import ARITHMETIC_NOISE

_ALWAYS_EXACT = 500  # rows or columns
_SPARSE_COLUMNS = 1500  # up to which a sparse matrix goes through its covariance


class PCA(Projection):
    """Finds the orthogonal directions in which the rows vary most.

    Parameters
    ----------
    n_components : int, float, "mle" or None, default=None
        How many to keep: a count, the share of the variance to exceed, Minka's estimate, or all.
    whiten : bool, default=False
        Give each output a variance of 1. A component that is empty to rounding gives 0.
    svd_solver : {"auto", "full", "covariance_eigh", "arpack", "randomized"}, default="auto"
        "randomized" approximates, and "auto" does so where that is much cheaper. The others all ask
        for the exact answer, whose method is chosen by X's shape and conditioning.
    tol : float, default=0.0
        Of the Lanczos iteration that large sparse matrices get; 0 is full precision.
    iterated_power : int or "auto", default="auto"
    n_oversamples : int, default=10
        The rounds, and the spare directions, of the randomized method.
    random_state : int, RandomState or Generator, default=None
    copy, power_iteration_normalizer
        They have no effect: X is never changed, and every round is normalised.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, columns)
        The directions; the largest entry of each is positive.
    explained_variance_, explained_variance_ratio_, singular_values_
    noise_variance_ : float
        The mean variance of the components that were left out.
    mean_, n_components_, n_samples_

    Examples
    --------
    >>> from mlcore.decomposition import PCA
    >>> model = PCA(1).fit([[2000, 0], [2003, 4], [2006, 8]])
    >>> model.components_.round(3).tolist(), model.transform([[2009, 12]]).round(3).tolist()
    ([[0.6, 0.8]], [[10.0]])
    """

    _rules = {
        "n_components": NONE | integer(0) | number(0, 1) | one_of("mle"),
        "copy": BOOLEAN,
        "whiten": BOOLEAN,
        "svd_solver": one_of("auto", "full", "covariance_eigh", "arpack", "randomized"),
        "tol": number(0, math.inf, "[)"),
        "iterated_power": one_of("auto") | integer(0),
        "n_oversamples": integer(1),
        "power_iteration_normalizer": one_of("auto", "QR", "LU", "none"),
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: RandomState = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @atomic_fit
    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Find the components."""
        X = check_training(self, X, finite=False)
        most = self._most_components(*X.shape)
        design = Design(X, None, True, keep=np.arange(X.shape[1]) < most)
        with blas_for(most):
            for axes in self._attempts(design, max(1, most)):
                if axes.resolves(k := self._count(axes, most, X.shape[0])):
                    break
        self._store(design, axes, k, X.shape[0])
        return self

    def _most_components(self, n_rows: int, n_columns: int) -> int:
        wanted: Any = self.n_components
        if n_rows < 2:
            raise ValueError("PCA needs at least 2 rows to measure a variance, and X has 1 sample.")
        if wanted == "mle" and n_rows < n_columns:
            raise ValueError("n_components='mle' is only supported if n_samples >= n_features.")
        if is_integer(wanted) and wanted > min(n_rows, n_columns):
            raise ValueError(
                f"n_components={wanted} must be between 0 and min(n_samples, n_features)="
                f"{min(n_rows, n_columns)}."
            )
        return int(wanted) if is_integer(wanted) else min(n_rows, n_columns)

    def _attempts(self, design: Design, k: int) -> Iterator[Axes]:
        short, long = sorted((design.n_rows, design.n_columns))
        auto_rounds = 7 if k < 0.1 * short else 4
        n_rounds = auto_rounds if isinstance(self.iterated_power, str) else self.iterated_power
        sampled = self.svd_solver == "randomized"
        if self.svd_solver == "auto" and short > _ALWAYS_EXACT and not design.sparse:
            sampling_cost = 6 * (n_rounds + 1) * long * (k + self.n_oversamples)
            sampled = sampling_cost < short * (long + 10 * short)
        large = design.sparse and design.n_columns > _SPARSE_COLUMNS and 2 * k < short
        if k == short or not (sampled or large):
            return exact_axes(design, k)
        generator = generator_of(self.random_state)
        if sampled:
            return sampled_axes(design, k, self.n_oversamples, n_rounds, generator)
        return iterated_axes(design, k, self.tol, generator)

    def _count(self, axes: Axes, most: int, n_rows: int) -> int:
        wanted = self.n_components
        if isinstance(wanted, str):
            return likeliest_dimension(axes.squares, n_rows) if axes.resolves(most) else most
        if wanted is None or is_integer(wanted):
            return most
        return min(most, int(axes.squares.cumsum().searchsorted(wanted * axes.total, "right")) + 1)

    def _store(self, design: Design, axes: Axes, k: int, n: int) -> None:
        dtype, squares = design.dtype, axes.squares[:k].copy()
        squares[axes.rank :] = 0
        vectors, mean = axes.vectors[:k], design.centre + axes.means
        signs = np.sign(vectors[np.arange(k), np.abs(vectors).argmax(axis=1)])
        self.components_ = np.zeros((k, design.n_features), dtype)
        self.mean_ = np.zeros(design.n_features, dtype)
        self.components_[:, design.kept], self.mean_[design.kept] = vectors * signs[:, None], mean
        self.n_components_, self.n_samples_ = k, n
        self.explained_variance_ = (squares / (n - 1)).astype(dtype)
        self.explained_variance_ratio_ = (squares / (axes.total or 1)).astype(dtype)
        self.singular_values_ = np.sqrt(squares).astype(dtype)
        whole = len(axes.squares) >= axes.rank
        rest = axes.squares[k : axes.rank].sum() if whole else max(0, axes.total - squares.sum())
        self.noise_variance_ = dtype.type(rest / (n - 1) / max(1, min(n, design.n_features) - k))
        # What rounding X to its own precision puts into a component is not worth whitening.
        sizes = np.sqrt(squares @ vectors**2 / n) + np.abs(mean)
        noise = np.finfo(dtype).eps / 2 * np.sqrt(vectors**2 @ sizes**2)
        spreads = np.sqrt(squares / (n - 1))
        real = spreads > noise + ARITHMETIC_NOISE * spreads.max(initial=0)
        self._gains = (real / np.where(real, spreads, 1)).astype(dtype)
        self._far = bool(np.linalg.norm(mean) > FAR * spreads.min(initial=np.inf))

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Return each row's coordinates along the components."""
        codes = project(check_query(self, X, fortran=True), self.mean_, self.components_, self._far)
        return np.multiply(codes, self._gains, out=codes) if self.whiten else codes

    def inverse_transform(self, X: MatrixLike) -> np.ndarray:
        """Return the points that have these coordinates; after ``transform``, the rows denoised."""
        codes, components = self._check_codes(X), self.components_
        if self.whiten:
            components = np.sqrt(self.explained_variance_)[:, None] * components
        return codes @ components + self.mean_

    def _model_variances(self) -> tuple[np.ndarray, float, int]:
        """Return the model's variance along each component, and across them in how many ways."""
        check_is_fitted(self)
        along = np.maximum(self.explained_variance_, self.noise_variance_)
        return along, self.noise_variance_, self.n_features_in_ - self.n_components_

    def _matrix_with(self, along: np.ndarray, across: float, n_across: int) -> np.ndarray:
        matrix = self.components_.T * (along - across * bool(n_across)) @ self.components_
        np.einsum("jj->j", matrix)[:] += across * bool(n_across)
        return matrix

    def get_covariance(self) -> np.ndarray:
        """Return the covariance of probabilistic PCA: the components, plus even noise."""
        return self._matrix_with(*self._model_variances())

    def _model_precisions(self) -> tuple[np.ndarray, float, int]:
        along, across, n_across = self._model_variances()
        if not along.all() or (n_across and not across):
            raise np.linalg.LinAlgError(
                "The rows have no variance in some direction, so they have no density. Drop "
                "constant columns, or keep fewer components."
            )
        return 1 / along, 1 / (across or 1), n_across

    def get_precision(self) -> np.ndarray:
        """Return the inverse of ``get_covariance``."""
        return self._matrix_with(*self._model_precisions())

    def score_samples(self, X: MatrixLike) -> np.ndarray:
        """Return each row's log density under probabilistic PCA (Tipping and Bishop, 1999)."""
        X = check_query(self, X)
        along, across, n_across = self._model_precisions()
        codes = project(X, self.mean_, self.components_)
        squares = codes**2 @ along
        if n_across:
            squares += across * self._squared_residuals(X, codes)
        level = np.log(along / (2 * np.pi)).sum() + n_across * math.log(across / (2 * np.pi))
        return (level - squares) / 2

    def _squared_residuals(self, X: Any, codes: np.ndarray) -> np.ndarray:
        if isinstance(X, np.ndarray):
            residuals = X - self.mean_ - codes @ self.components_
            return np.einsum("ij,ij->i", residuals, residuals)
        X, mean = X.astype(np.float64), self.mean_.astype(np.float64)
        return X.multiply(X).sum(axis=1) - 2 * (X @ mean) + mean @ mean - (codes**2).sum(axis=1)

    def score(self, X: MatrixLike, y: object = None) -> float:
        """Return the mean of ``score_samples``."""
        return float(self.score_samples(X).mean())
