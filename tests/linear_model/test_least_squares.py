"""Least squares and ridge against exact rational arithmetic."""

import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.preprocessing import PolynomialFeatures

from mlcore._core.selection import GridEdgeWarning
from mlcore.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge, RidgeCV

pytestmark = pytest.mark.kernel
exact = np.vectorize(lambda value: Fraction(float(value)), otypes=[object])


def exact_ridge(X, y, alpha=0, weights=None, intercept=True):
    """Coefficients, then the intercept. A vanishing penalty gives the minimum norm."""
    A = exact(np.c_[X, np.full(len(X), intercept)])
    weighted = A.T * exact(np.ones(len(X)) if weights is None else weights)
    system = np.c_[weighted @ A, weighted @ exact(y)]
    d = X.shape[1]
    system[range(d), range(d)] += Fraction(alpha) or Fraction(1, 10**80)
    system[d, d] += not intercept
    for j in range(d + 1):
        system[j] = system[j] / system[j, j]
        for i in set(range(d + 1)) - {j}:
            system[i] = system[i] - system[i, j] * system[j]
    return system[:, -1].astype(float)


@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(2, 40), st.integers(1, 9)),
    alpha=st.sampled_from([0, 1e-3, 10]),
    options=st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_any_shape_in_any_units(seed, shape, alpha, options):
    intercept, weighted, sparse = options
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape) * (rng.random(shape) < 0.8) * 10.0 ** rng.integers(-3, 4, shape[1])
    y = rng.normal(size=shape[0])
    weights = np.r_[1, rng.integers(0, 4, shape[0] - 1)] if weighted else None
    model = Ridge(alpha, fit_intercept=intercept).fit(sp.csr_array(X) if sparse else X, y, weights)
    expected = exact_ridge(X, y, alpha, weights, intercept)
    np.testing.assert_allclose(model.coef_, expected[:-1], atol=1e-6 * abs(expected).max() + 1e-12)


@pytest.mark.parametrize("degree", [2, 3, 4, 5])
@pytest.mark.parametrize("alpha", [0, 1])
def test_polynomials_of_calendar_years(degree, alpha):
    years = np.arange(1950.0, 2021)
    X, y = PolynomialFeatures(degree).fit_transform(years[:, None]), np.sin(years / 9)
    expected = exact_ridge(X, y, alpha)
    np.testing.assert_allclose(Ridge(alpha).fit(X, y).coef_, expected[:-1], rtol=1e-4, atol=1e-30)


def test_wampler_polynomial_is_recovered_to_nine_digits():
    X = np.vander(np.arange(21.0), 6)
    coef = LinearRegression(fit_intercept=False).fit(X, X.sum(axis=1)).coef_
    np.testing.assert_allclose(coef, 1, rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_dependences_in_far_apart_units_get_the_minimum_norm(dtype, convert):
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(-99, 99, (3, 60)) * np.array([[2.0**30], [2.0**-30], [2.0**-20]])
    X = np.c_[a, 2 * a, b, -b, c, np.eye(3)[np.arange(60) % 3], np.full(60, 7)].astype(dtype)
    y = rng.normal(size=60)
    model = LinearRegression().fit(convert(X), y)
    np.testing.assert_allclose(model.coef_, exact_ridge(X, y)[:-1], rtol=1e-6, atol=1e-30)


def test_a_sum_rounded_to_float32_is_collinear():
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(200, 2)).astype(np.float32)
    model = LinearRegression().fit(np.c_[parts, parts.sum(axis=1)], rng.normal(size=200))
    assert model.rank_ == 2
    assert abs(model.coef_).max() < 1


@pytest.mark.parametrize("shape", [(300, 5), (20, 150), (5, 20)])
def test_rank_and_singular_values(shape):
    X = np.random.default_rng(0).normal(size=shape)
    model = pickle.loads(pickle.dumps(LinearRegression().fit(X, X[:, 0])))
    assert model.rank_ == min(shape[0] - 1, shape[1])
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    np.testing.assert_allclose(model.singular_, expected, atol=1e-10)


@pytest.mark.parametrize("alpha", [0, 0.5])
@pytest.mark.parametrize("case", ["plain", "sparse", "repeated_rows"])
def test_wide_matches_the_pseudo_inverse(alpha, case):
    rng = np.random.default_rng(0)
    X, Y, w = rng.normal(size=(30, 200)), rng.normal(size=(30, 2)), rng.random(30) + 0.1
    X[1] = X[0] if case == "repeated_rows" else X[1]
    A, B = ((M - w @ M / w.sum()) * np.sqrt(w)[:, None] for M in (X, Y))
    expected = np.linalg.pinv(np.r_[A, np.sqrt(alpha) * np.eye(200)], 1e-10)[:, :30] @ B
    model = Ridge(alpha).fit(sp.csr_array(X) if case == "sparse" else X, Y, w)
    np.testing.assert_allclose(model.coef_, expected.T, atol=1e-10)


def test_a_huge_column_does_not_drown_the_others_of_a_wide_table():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 200)), rng.normal(size=30)
    X[:, 7] *= 1e13
    np.testing.assert_allclose(LinearRegression().fit(X, y).predict(X), y, atol=1e-9)


def test_large_sparse_meets_the_normal_equations_in_every_unit():
    rng = np.random.default_rng(0)
    words = sp.random_array((3000, 1500), density=0.01, rng=rng)
    X = sp.hstack([words, 1.7e9 + 1e6 * rng.normal(size=(3000, 1))], format="csr")
    y = rng.normal(size=3000)
    model = Ridge(0.1, tol=1e-10).fit(X, y)
    assert model.solver_ == "sparse_cg"
    np.testing.assert_allclose(model.coef_, Ridge(0.1).fit(X.toarray(), y).coef_, rtol=1e-4)


@pytest.mark.parametrize("n_targets", [3, 20])
def test_targets_with_their_own_penalties_are_separate_fits(n_targets):
    rng = np.random.default_rng(0)
    X, Y, alphas = rng.normal(size=(50, 4)), rng.normal(size=(50, n_targets)), rng.random(n_targets)
    expected = [Ridge(alpha).fit(X, y).predict(X) for alpha, y in zip(alphas, Y.T, strict=True)]
    np.testing.assert_allclose(Ridge(alphas).fit(X, Y).predict(X).T, expected, atol=1e-12)


def test_positive_matches_nnls():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 8)), rng.normal(size=40)
    expected = nnls(X - X.mean(axis=0), y - y.mean())[0]
    np.testing.assert_allclose(
        LinearRegression(positive=True).fit(X, y).coef_, expected, atol=1e-12
    )


@pytest.mark.filterwarnings("ignore::mlcore._core.selection.GridEdgeWarning")
@pytest.mark.parametrize("shape", [(25, 4), (12, 30), (15, 100)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("convert", "unit"), [(np.asarray, 1), (np.asarray, 1e7), (sp.csr_array, 1)]
)
def test_leave_one_out_matches_refitting(shape, intercept, convert, unit):
    rng = np.random.default_rng(0)
    X, y, w = rng.normal(size=shape), rng.normal(size=shape[0]), rng.random(shape[0]) + 0.1
    X[:, 1] *= unit
    alphas, own = [1e-3, 5], np.eye(len(X), dtype=bool)
    expected = [
        [Ridge(a, fit_intercept=intercept).fit(X, y, w * ~row).predict(X[row])[0] for a in alphas]
        for row in own
    ]
    model = RidgeCV(alphas, fit_intercept=intercept, scoring="r2", store_cv_results=True)
    np.testing.assert_allclose(model.fit(convert(X), y, w).cv_results_, expected, atol=1e-6)


def test_folds_match_a_grid_search():
    rng = np.random.default_rng(0)
    X, groups, alphas = rng.normal(size=(40, 15)), np.arange(40) // 4, [1e-3, 3, 1e3]
    y = X.sum(axis=1) + 2 * rng.normal(size=40)
    search = GridSearchCV(Ridge(), {"alpha": alphas}, cv=GroupKFold(3)).fit(X, y, groups=groups)
    model = RidgeCV(alphas, cv=GroupKFold(3)).fit(X, y, groups=groups)
    assert (model.alpha_, model.best_score_) == (3, pytest.approx(search.best_score_))


def test_a_choice_at_the_edge_says_so():
    X = np.random.default_rng(0).normal(size=(40, 3))
    with pytest.warns(GridEdgeWarning, match="smallest"):
        RidgeCV().fit(X, X.sum(axis=1))


@pytest.mark.parametrize("model", [LinearRegression(), Lasso(), LogisticRegression()], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_x_is_not_copied(model, dtype):
    rng = np.random.default_rng(0)
    X, y = rng.random((20_000, 100), dtype), rng.integers(0, 2, 20_000)
    tracemalloc.start()
    model.fit(X, y, sample_weight=np.arange(20_000) % 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes * 0.75


@pytest.mark.parametrize("case", ["plain", "repeated", "nearly_repeated", "units"])
@pytest.mark.parametrize("alpha", [0, 0.5])
def test_a_middling_sparse_design_is_solved_exactly_whether_or_not_iteration_works(case, alpha):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 600)) * (rng.random((4000, 600)) < 0.03)
    if "repeated" in case:
        X[:, 1] = X[:, 0] * (1 + (case != "repeated") * 1e-4 * rng.normal(size=4000))
    X[:, 2] *= 1e-4 if case == "units" else 1
    y = X @ rng.normal(size=600) + rng.normal(size=4000)
    stacked = np.r_[X - X.mean(axis=0), alpha**0.5 * np.eye(600)]
    expected = np.linalg.lstsq(stacked, np.r_[y - y.mean(), np.zeros(600)])[0]
    np.testing.assert_allclose(Ridge(alpha).fit(sp.csr_array(X), y).coef_, expected, 1e-8, 1e-9)


def test_a_solver_that_scikit_learn_counts_has_a_count():
    assert Ridge(solver="lsqr").fit([[0], [1], [3]], [0, 1, 2]).n_iter_.tolist() == [1]
