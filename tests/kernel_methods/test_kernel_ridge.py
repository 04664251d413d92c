from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from distances import hard_table
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels

from mlcore.kernel_ridge import KernelRidge

X, Q, Y = hard_table("noise", 70, 4), hard_table("noise", 9, 4, seed=1), hard_table("noise", 70, 2)
WEIGHTS = np.resize([1, 0, 2.5], 70)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "laplacian", "sigmoid"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_dual_coefficients_solve_the_normal_equations(kernel, form):
    alphas, K = [0.1, 3], pairwise_kernels(X, metric=kernel)
    model = KernelRidge(alphas, kernel=kernel).fit(form(X), Y, WEIGHTS)
    dual = model.dual_coef_
    assert_allclose(WEIGHTS[:, None] * (Y - K @ dual), alphas * dual, atol=1e-9)
    assert_allclose(model.predict(form(Q)), pairwise_kernels(Q, X, kernel) @ dual, atol=1e-9)


def test_precomputed_and_callable_kernels():
    expected, K = KernelRidge().fit(X, Y[:, 0]).predict(Q), X @ X.T
    assert_allclose(KernelRidge(kernel="precomputed").fit(K, Y[:, 0]).predict(Q @ X.T), expected)
    assert_allclose(K, X @ X.T)
    model = KernelRidge(2, kernel=lambda a, b, by: by * a @ b, kernel_params={"by": 2})
    assert_allclose(model.fit(X, Y[:, 0]).predict(Q), expected)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_repeated_rows_without_a_penalty_get_their_mean(kernel):
    model = KernelRidge(0, kernel=kernel).fit([[1, 0], [1, 0], [0, 1]], [1, 3, 5])
    assert_allclose(model.predict([[1, 0], [0, 1]]), [2, 5])


def test_a_small_column_survives_beside_timestamps():
    raw = np.c_[1.7e9 + np.arange(70), X[:, 0]]
    exact, y = np.vectorize(Fraction)(raw), np.vectorize(Fraction)(X[:, 0] + 1)
    (a, b), (_, c) = exact.T @ exact + np.eye(2, dtype=int)
    w = np.array([[c, -b], [-b, a]]) @ (exact.T @ y) / (a * c - b * b)
    assert_allclose(
        KernelRidge().fit(raw, X[:, 0] + 1).predict(raw), (exact @ w).astype(float), 1e-6
    )


def test_too_many_rows_are_refused():
    with pytest.raises(MemoryError, match="Nystroem"):
        KernelRidge(kernel="rbf").fit(np.zeros((2_000_000, 1)), np.zeros(2_000_000))


@pytest.mark.parametrize("alpha", [30, 1e-4])
def test_a_large_system_is_solved_exactly_whether_or_not_iteration_works(alpha):
    X = np.random.default_rng(0).normal(size=(4800, 3))
    y = np.sin(X).sum(axis=1)
    model = KernelRidge(alpha, kernel="rbf", gamma=0.3).fit(X, y)
    system = np.exp(-0.3 * cdist(X, X, "sqeuclidean")) + alpha * np.eye(len(X))
    np.testing.assert_allclose(system @ model.dual_coef_, y, atol=1e-9)
