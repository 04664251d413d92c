"""The elastic net is judged by its optimality conditions, which need no other solver."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model as reference
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures

from mlcore._core.selection import GridEdgeWarning
from mlcore.linear_model import ElasticNet, ElasticNetCV, Lasso, LassoCV, lasso_path

pytestmark = pytest.mark.kernel


def problem(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, d)) + rng.normal(size=(n, 1)) + 1) * (rng.random((n, d)) < 0.6)
    return X, X[:, :5].sum(axis=1) + rng.normal(size=n)


def objective(model, X, y):
    l1, w = model.l1_ratio, model.coef_
    penalty = l1 * abs(w).sum() + (1 - l1) * w @ w / 2
    return np.mean((y - model.predict(X)) ** 2) / 2 + model.alpha * penalty


@given(
    seed=st.integers(0, 10**6),
    shape=st.sampled_from([(30, 1), (50, 12), (10, 40), (60, 400), (15, 300)]),
    penalty=st.tuples(st.sampled_from([0.02, 0.3]), st.sampled_from([0, 0.1, 1])),
    options=st.tuples(*[st.booleans()] * 5),
)
def test_the_subgradient_holds_zero(seed, shape, penalty, options):
    (alpha, ratio), (intercept, positive, weighted, sparse, shuffled) = penalty, options
    X, y = problem(*shape, seed)
    weights = np.arange(len(y)) % 3 if weighted else np.ones(len(y))
    model = ElasticNet(alpha, l1_ratio=ratio, fit_intercept=intercept, positive=positive, tol=1e-12)
    model.set_params(max_iter=10**5, selection="random" if shuffled else "cyclic", random_state=0)
    w = model.fit(sp.csr_array(X) if sparse else X, y, weights).coef_
    residuals = (y - model.predict(X)) * weights / weights.sum()
    pulls = X.T @ residuals - alpha * (1 - ratio) * w
    np.testing.assert_allclose(pulls[w != 0], alpha * ratio * np.sign(w[w != 0]), atol=1e-4)
    assert ((pulls if positive else abs(pulls))[w == 0] <= alpha * ratio + 1e-4).all()
    assert not positive or w.min() >= 0
    assert not intercept or abs(residuals.sum()) < 1e-10


@pytest.mark.parametrize("shape", [(200, 30), (80, 600)])
@pytest.mark.parametrize("tol", [0.1, 1e-4])
def test_the_gap_bounds_the_excess(shape, tol):
    X, y = problem(*shape)
    rough, best = Lasso(0.05, tol=tol).fit(X, y), Lasso(0.05, tol=1e-12).fit(X, y)
    assert (
        objective(rough, X, y) - objective(best, X, y) - 1e-12 <= rough.dual_gap_ <= tol * y.var()
    )


def test_raw_polynomial_columns_converge_with_defaults():
    x = np.linspace(10, 30, 200)
    X, y = PolynomialFeatures(4).fit_transform(x[:, None]), np.sin(x / 3)
    assert Lasso(1e-4).fit(X, y).dual_gap_ <= 1e-4 * y.var()


def test_running_out_of_sweeps_warns():
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        assert Lasso(1e-3, max_iter=2).fit(*problem(50, 40)).n_iter_ == 2


def test_a_warm_start_at_the_answer_has_little_to_do():
    X, y = problem(50, 40)
    model = Lasso(0.01, warm_start=True).fit(X, y)
    assert model.n_iter_ > 3 >= model.fit(X, y).n_iter_


@pytest.mark.parametrize("shape", [(60, 10), (40, 300)])
def test_the_path_is_the_separate_fits(shape):
    X, y = problem(*shape)
    alphas, coefs, _ = lasso_path(X, y, alphas=8, eps=0.01, tol=1e-12)
    assert abs(coefs[:, 0]).max() < 1e-12 < abs(coefs[:, 1]).max()
    for alpha, coef in zip(alphas, coefs.T, strict=True):
        alone = Lasso(alpha, fit_intercept=False, tol=1e-12).fit(X, y)
        np.testing.assert_allclose(coef, alone.coef_, atol=1e-6)


@pytest.mark.filterwarnings("ignore::mlcore._core.selection.GridEdgeWarning")
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("shape", [(90, 20), (60, 200)])
def test_cross_validation_matches_scikit_learn_on_tame_data(convert, shape):
    X, y = problem(*shape)
    weights = 1 + np.arange(len(y)) % 2
    options = {"l1_ratio": [0.3, 1], "alphas": 12, "eps": 0.02, "tol": 1e-10, "max_iter": 10**5}
    ours = ElasticNetCV(**options).fit(convert(X), y, weights)
    theirs = reference.ElasticNetCV(**options).fit(X, y, weights)
    for name in ("alphas_", "mse_path_", "alpha_", "l1_ratio_", "coef_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4)


def test_choices_at_either_edge_say_so():
    X, _ = problem(60, 1)
    flipping = X[:, 0] * np.repeat([1, -1, 1, -1, 0], 12)  # what one fold teaches, the next denies
    with pytest.warns(GridEdgeWarning, match="smallest"):
        LassoCV().fit(X, X.sum(axis=1))
    with pytest.warns(GridEdgeWarning, match="every coefficient to zero"):
        LassoCV().fit(np.repeat(X, 2, axis=0), np.arange(120) % 2 + np.repeat(flipping, 2))
