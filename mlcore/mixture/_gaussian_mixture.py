"""A mixture of Gaussians, fitted by expectation and maximisation."""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted

from mlcore._core.blas import serial_blas
from mlcore._core.estimator import Estimator, atomic_fit
from mlcore._core.inputs import check_matrix, check_query, check_training
from mlcore._core.memory import empty_result, require_memory
from mlcore._core.parameters import ARRAY, BOOLEAN, NONE, VERBOSE, integer, number, one_of
from mlcore._core.progress import progress
from mlcore._core.randomness import RANDOM_STATE, RandomState, generator_of
from mlcore._core.threads import thread_count
from mlcore._core.typing import MatrixLike
from mlcore._kernels.density import gaussians
from mlcore._kernels.linear.rows import Rows
from mlcore.linear_model._design import Design
from mlcore.mixture._components import (
    MATRIX_KINDS,
    Components,
    Moments,
    covariance_shape,
    inverse_roots,
    moments_of,
    squared,
    upper_roots,
)
from mlcore.mixture._start import first_moments, variance_floors

Expectation = Callable[[Components], Moments]


class _Run(NamedTuple):
    components: Components
    covariances: np.ndarray
    floors: np.ndarray
    bounds: list[float]
    converged: bool


class GaussianMixture(DensityMixin, Estimator):
    """Maximises the likelihood of a weighted sum of Gaussian densities.

    Parameters
    ----------
    n_components : int, default=1
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        A matrix for each component, one for all, a variance for each column, or a single variance.
    tol : float, default=1e-3
        Stop when a step changes the mean log-likelihood by less.
    reg_covar : float or "auto", default="auto"
        Added to the variances. "auto" is a millionth of each column's variance within the starting
        clusters, so units do not matter.
    max_iter : int, default=100
    n_init : int, default=1
        Starts, of which the likeliest is kept.
    init_params : {"kmeans", "k-means++", "random_from_data", "random"}, default="kmeans"
        The starting clusters: those of k-means, those around seeded or random rows, or random ones.
    weights_init, means_init, precisions_init : array, default=None
        Starting values. With ``means_init`` the starting clusters are those around these means.
    random_state : int, RandomState or Generator, default=None
        Seeds the starts, and ``sample``.
    warm_start : bool, default=False
        Go on from the last fit.
    verbose : bool, default=False
        Show a progress bar, on which ``verbose_interval`` has no effect.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_
    reg_covar_ : ndarray
        What was added to each column's variances.
    converged_, n_iter_, lower_bound_, lower_bounds_
        The last two are the mean log-likelihood before the last step, and before each.

    Examples
    --------
    >>> from mlcore.mixture import GaussianMixture
    >>> model = GaussianMixture(2, means_init=[[0], [9]]).fit([[0], [2], [20], [24]])
    >>> model.means_.round(3).tolist(), model.covariances_.round(3).tolist()
    ([[1.0], [22.0]], [[[1.0]], [[4.0]]])
    """

    _rules = {
        "n_components": integer(1),
        "covariance_type": one_of("full", "tied", "diag", "spherical"),
        "tol": number(0, math.inf, "[)"),
        "reg_covar": number(0, math.inf, "[)") | one_of("auto"),
        "max_iter": integer(0),
        "n_init": integer(1),
        "init_params": one_of("kmeans", "k-means++", "random_from_data", "random"),
        "weights_init": NONE | ARRAY,
        "means_init": NONE | ARRAY,
        "precisions_init": NONE | ARRAY,
        "random_state": RANDOM_STATE,
        "warm_start": BOOLEAN,
        "verbose": VERBOSE,
        "verbose_interval": integer(1),
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | str = "auto",
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: RandomState = None,
        warm_start: bool = False,
        verbose: bool | int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    @atomic_fit
    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Estimate the components."""
        X, k = check_training(self, X, sparse=False), self.n_components
        if len(X) < max(2, k):
            raise ValueError(
                f"Expected n_samples >= n_components, and at least 2, but got n_components = {k}, "
                f"n_samples = {len(X)}."
            )
        design = Design(X, None, True)
        return self._fit_design(
            design, lambda by: moments_of(design.rows, by.kind, by.means, by), len(X)
        )

    def _fit_design(self, design: Design, expect: Expectation, n_rows: int) -> Self:
        """Start from the design's rows; ``expect`` sums all the rows by their responsibilities."""
        size = design.n_columns ** (2 if self.covariance_type in MATRIX_KINDS else 1)
        require_memory(
            80.0 * self.n_components * size, "The covariances", "Use covariance_type='diag'."
        )
        with serial_blas:
            if self.warm_start and hasattr(self, "converged_"):
                best = self._climb(expect, n_rows, self._resumed(design), self.lower_bound_)
            else:
                generator, runs = generator_of(self.random_state), list[_Run]()
                for _ in range(self.n_init):
                    start = self._start(design, generator, runs[0].floors if runs else None)
                    runs.append(self._climb(expect, n_rows, start, -np.inf))
                    runs = [max(runs, key=lambda run: run.bounds[-1:])]
                [best] = runs
        self._store(design, best)
        if self.max_iter and not self.converged_:
            warnings.warn(
                f"The best start did not converge in {self.max_iter} steps. Raise max_iter or tol, "
                "or try other starts.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return self

    def _given(self, name: str, shape: tuple[int, ...]) -> Any:
        if getattr(self, name) is None:
            return None
        values = check_array(getattr(self, name), ensure_2d=False, allow_nd=True, input_name=name)
        if values.shape != shape:
            raise ValueError(f"{name} should have the shape of {shape}, but got {values.shape}.")
        return values.astype(np.float64)

    def _floors(self, automatic: np.ndarray) -> np.ndarray:
        if self.reg_covar == "auto":
            return automatic
        return np.full(len(automatic), self.reg_covar, float)

    def _start(
        self, design: Design, generator: np.random.Generator, floors: np.ndarray | None
    ) -> _Run:
        """All starts share the first one's floors, so that their likelihoods compare."""
        kind, k, d = self.covariance_type, self.n_components, design.n_columns
        weights, means = self._given("weights_init", (k,)), self._given("means_init", (k, d))
        if weights is not None and not (weights.min() >= 0 and abs(weights.sum() - 1) < 1e-6):
            raise ValueError(f"weights_init must be in [0, 1] and sum to 1, and is {weights}.")
        moments = first_moments(design, kind, k, self.init_params, means, generator)
        floors = self._floors(variance_floors(moments)) if floors is None else floors
        covariances = moments.covariances(kind, floors)
        if (given := self._given("precisions_init", covariance_shape(kind, k, d))) is not None:
            problem = f"The '{kind} precision' in precisions_init must be symmetric and positive."
            if kind in MATRIX_KINDS and not np.allclose(given, given.mT, atol=0, rtol=1e-4):
                raise ValueError(problem)
            covariances = squared(kind, inverse_roots(kind, given, problem))
        components = Components(
            kind,
            moments.totals / moments.totals.sum() if weights is None else weights,
            moments.means if means is None else means - design.centre,
            inverse_roots(kind, covariances),
        )
        return _Run(components, covariances, floors, [], False)

    def _resumed(self, design: Design) -> _Run:
        shapes = (self.n_components, design.n_columns)
        if (self.means_.shape, self._kind) != (shapes, self.covariance_type):
            raise ValueError(
                "warm_start needs the columns, n_components and covariance_type of the last fit."
            )
        floors = self._floors(self.reg_covar_)
        return _Run(self._components(design.centre), self.covariances_, floors, [], False)

    def _climb(self, expect: Expectation, n_rows: int, start: _Run, bound: float) -> _Run:
        components, covariances, floors, bounds, converged = start
        kind = self.covariance_type
        for _ in progress(self, range(self.max_iter), "step"):
            moments = expect(components)
            covariances, weights = moments.covariances(kind, floors), moments.totals / n_rows
            components = Components(kind, weights, moments.means, inverse_roots(kind, covariances))
            before, bound = bound, moments.log_likelihood / n_rows
            bounds.append(float(bound))
            if converged := bool(abs(bound - before) < self.tol):
                break
        return _Run(components, covariances, floors, bounds, converged)

    def _store(self, design: Design, run: _Run) -> None:
        self._kind, weights, means, roots = run.components
        arrays = weights, means + design.centre, run.covariances, roots, squared(self._kind, roots)
        found = [array.astype(design.dtype) for array in arrays]
        self.weights_, self.means_, self.covariances_ = found[:3]
        self.precisions_cholesky_, self.precisions_ = found[3:]
        self.reg_covar_, self.converged_, self.n_iter_ = run.floors, run.converged, len(run.bounds)
        self.lower_bounds_ = run.bounds
        self.lower_bound_ = run.bounds[-1] if run.bounds else -np.inf

    def _fitted_kind(self) -> str:
        return self.__dict__.get("_kind", self.covariance_type)

    def _components(self, centre: np.ndarray) -> Components:
        """Read the attributes, which users may have set."""
        kind, k, d = self._fitted_kind(), len(self.weights_), len(centre)
        roots = np.asarray(self.precisions_cholesky_, float)
        if self.means_.shape != (k, d) or roots.shape != covariance_shape(kind, k, d):
            raise ValueError("weights_, means_ and precisions_cholesky_ have shapes that disagree.")
        weights = np.asarray(self.weights_, float)
        return Components(kind, weights, self.means_ - centre, upper_roots(kind, roots))

    def _check_query(self, X: MatrixLike) -> np.ndarray:
        """A model may be put together from its attributes, with no ``fit``."""
        if "n_features_in_" in self.__dict__ or "means_" not in self.__dict__:
            return check_query(self, X, sparse=False)
        X, d = check_matrix(X, sparse=False, estimator=self), self.means_.shape[1]
        if X.shape[1] != d:
            raise ValueError(f"X has {X.shape[1]} columns, and means_ has {d}.")
        return X

    def _evaluate(self, X: MatrixLike, shares: bool) -> tuple[np.ndarray, np.dtype]:
        X = self._check_query(X)
        centre = self.means_[np.argmax(self.weights_)].astype(float)
        rows, model = Rows(X, centre, True, None, thread_count(None)), self._components(centre)
        out = empty_result((len(X), len(self.weights_)) if shares else (len(X),), float)
        gaussians.evaluate(rows, model.for_kernel(), *((None, out) if shares else (out, None)))
        return out, np.result_type(X, self.means_)

    def score_samples(self, X: MatrixLike) -> np.ndarray:
        """Return each row's log density."""
        densities, dtype = self._evaluate(X, False)
        return densities.astype(dtype, copy=False)

    def score(self, X: MatrixLike, y: object = None) -> float:
        """Return the mean log density."""
        return float(self._evaluate(X, False)[0].mean())

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the probability that each row came from each component."""
        shares, dtype = self._evaluate(X, True)
        return shares.astype(dtype, copy=False)

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return each row's likeliest component."""
        return self._evaluate(X, True)[0].argmax(axis=1)

    def fit_predict(self, X: MatrixLike, y: object = None) -> np.ndarray:
        """Fit, and return each row's likeliest component."""
        return self.fit(X).predict(X)

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return rows drawn from the mixture, grouped by component, and their components."""
        check_is_fitted(self)
        integer(1).check("sample", "n_samples", n_samples)
        kind, weights, means, roots = self._components(np.zeros(self.means_.shape[1]))
        generator = generator_of(self.random_state)
        counts = generator.multinomial(n_samples, weights / weights.sum())
        parts = []
        for c, count in enumerate(counts):
            noise = generator.normal(size=(count, means.shape[1]))
            root = roots if kind == "tied" else roots[c]
            gaps = noise @ np.linalg.inv(root) if kind in MATRIX_KINDS else noise / root
            parts.append(means[c] + gaps)
        return np.vstack(parts).astype(self.means_.dtype), np.repeat(np.arange(len(counts)), counts)

    def _n_parameters(self) -> int:
        (k, d), size = self.means_.shape, np.size(self.precisions_cholesky_)
        if self._fitted_kind() in MATRIX_KINDS:
            size = size // d * (d + 1) // 2
        return k * d + k - 1 + size

    def bic(self, X: MatrixLike) -> float:
        """Return the Bayesian information criterion on X; lower is better."""
        densities = self._evaluate(X, False)[0]
        return float(self._n_parameters() * math.log(len(densities)) - 2 * densities.sum())

    def aic(self, X: MatrixLike) -> float:
        """Return Akaike's information criterion on X; lower is better."""
        densities = self._evaluate(X, False)[0]
        return float(2 * self._n_parameters() - 2 * densities.sum())
