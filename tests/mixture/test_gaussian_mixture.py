"""A step must be the textbook one, computed here from SciPy's densities."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from mlcore.mixture import GaussianMixture

pytestmark = pytest.mark.kernel
KINDS = ["full", "tied", "diag", "spherical"]
EACH_KIND = pytest.mark.parametrize("kind", KINDS)


def clusters(n, d, k, gap=3, seed=0):
    rng = np.random.default_rng(seed)
    y, shapes = np.arange(n) % k, np.eye(d) + rng.normal(size=(k, d, d)) / (3 * d**0.5)
    noise = np.einsum("ij,ijk->ik", rng.normal(size=(n, d)), shapes[y])
    return gap * rng.normal(size=(k, d))[y] + noise, y


def matrices(model, values):
    k, d = model.means_.shape
    if model.covariance_type in ("full", "tied"):
        return np.broadcast_to(values, (k, d, d))
    return values.reshape(k, -1, 1) * np.eye(d)


def joint_logs(model, X):
    parts = zip(model.means_, matrices(model, model.covariances_), strict=True)
    return np.column_stack([multivariate_normal(*p).logpdf(X) for p in parts]) + np.log(
        model.weights_
    )


@given(
    kind=st.sampled_from(KINDS),
    d=st.sampled_from([1, 2, 3, 4, 7, 8, 27]),
    k=st.integers(1, 5),
    n=st.integers(200, 700),
)
def test_outputs_and_the_next_step_are_the_textbook_s(kind, d, k, n):
    X = clusters(n, d, k, gap=1.5 / d**0.5)[0]
    model = GaussianMixture(k, covariance_type=kind, reg_covar=0.01, tol=1e9, random_state=0).fit(X)
    logs = joint_logs(model, X)
    shares = softmax(logs, axis=1)
    assert_allclose(model.score_samples(50 * X), logsumexp(joint_logs(model, 50 * X), axis=1))
    assert_allclose(model.predict_proba(X), shares, atol=1e-12)
    assert_array_equal(model.predict(X), logs.argmax(axis=1))
    products = matrices(model, model.precisions_) @ matrices(model, model.covariances_)
    assert_allclose(products - np.eye(d), 0, atol=1e-9)

    model.set_params(warm_start=True).fit(X)
    full = np.array([np.cov(X.T, aweights=r, ddof=0).reshape(d, d) for r in shares.T])
    diagonals = full.diagonal(0, 1, 2)
    expected = {
        "full": full,
        "tied": np.average(full, 0, shares.sum(axis=0)),
        "diag": diagonals,
        "spherical": diagonals.mean(axis=1),
    }[kind]
    assert_allclose(model.lower_bound_, logsumexp(logs, axis=1).mean())
    assert_allclose(model.weights_, shares.mean(axis=0))
    assert_allclose(model.means_, shares.T @ X / shares.sum(axis=0)[:, None], atol=1e-12)
    got = matrices(model, model.covariances_)
    assert_allclose(got, matrices(model, expected) + 0.01 * np.eye(d), atol=1e-12)


@EACH_KIND
def test_given_starts_and_criteria_mean_what_scikit_learn_s_do(kind):
    X = clusters(300, 3, 2)[0]
    precisions = mixture.GaussianMixture(2, covariance_type=kind, random_state=0).fit(X).precisions_
    start = {"weights_init": [0.3, 0.7], "means_init": X[:2], "precisions_init": precisions / 4}
    ours, theirs = (
        model(2, covariance_type=kind, reg_covar=1e-3, **start).fit(X)
        for model in (GaussianMixture, mixture.GaussianMixture)
    )
    assert_allclose(ours.lower_bounds_, theirs.lower_bounds_)
    assert_allclose([ours.bic(X), ours.aic(X)], [theirs.bic(X), theirs.aic(X)])


@pytest.mark.parametrize("kind", KINDS[:3])
def test_the_default_floor_follows_each_column_s_unit(kind):
    X, units = clusters(300, 3, 1)[0], np.array([1e-8, 1, 1e7])
    plain, raw = (GaussianMixture(covariance_type=kind).fit(Z) for Z in (X, X * units))
    assert_allclose(raw.score_samples(X * units) + np.log(units).sum(), plain.score_samples(X))


def test_far_clusters_keep_their_widths_beside_a_constant_column():
    X, y = clusters(600, 2, 2, gap=1e7)
    model = GaussianMixture(2, random_state=0).fit(np.c_[X, np.full(600, 0.1)])
    own = model.predict([[*X[0], 0.1]])[0]
    assert_allclose(model.covariances_[own, :2, :2], np.cov(X[y == 0].T, ddof=0), rtol=1e-5)


@pytest.mark.parametrize("start", ["kmeans", "k-means++", "random_from_data", "random"])
def test_every_start_finds_the_clusters(start):
    X, y = clusters(300, 4, 3, gap=15)
    model = GaussianMixture(3, init_params=start, n_init=8, tol=1e-7, max_iter=5000, random_state=0)
    assert adjusted_rand_score(y, model.fit_predict(X)) > 0.95


def test_bic_picks_the_true_count():
    X = clusters(900, 3, 3, gap=6)[0]
    assert np.argmin([GaussianMixture(k, random_state=0).fit(X).bic(X) for k in range(1, 6)]) == 2


@EACH_KIND
def test_samples_have_the_model_s_moments(kind):
    model = GaussianMixture(2, covariance_type=kind, random_state=0).fit(clusters(200, 3, 2)[0])
    rows, labels = model.sample(60_000)
    assert_allclose(np.bincount(labels) / 60_000, model.weights_, atol=0.01)
    for c, covariance in enumerate(matrices(model, model.covariances_)):
        assert_allclose(rows[labels == c].mean(axis=0), model.means_[c], atol=0.04)
        assert_allclose(np.cov(rows[labels == c].T), covariance, atol=0.06)


def test_what_cannot_be_done_is_said():
    X = clusters(100, 2, 2, gap=1)[0]
    with pytest.raises(ValueError, match="larger reg_covar"):
        GaussianMixture(reg_covar=0).fit(X * [1, 0])
    with pytest.raises(ValueError, match="symmetric and positive"):
        GaussianMixture(precisions_init=-np.eye(2)[None]).fit(X)
    with pytest.warns(ConvergenceWarning, match="did not converge in 1 steps"):
        GaussianMixture(2, max_iter=1).fit(X)


def test_a_model_may_be_put_together_from_any_roots_of_its_precisions():
    root = np.array([[1.0, 0, 0], [0, 2, 0], [3, 0, 1]])  # lower, but not next to the diagonal
    model, X = GaussianMixture(), np.random.default_rng(0).normal(size=(20, 3))
    model.weights_, model.means_ = np.ones(1), np.ones((1, 3))
    model.precisions_cholesky_ = root[None]
    expected = multivariate_normal(np.ones(3), np.linalg.inv(root @ root.T)).logpdf(X)
    assert_allclose(model.score_samples(X), expected)
    assert_allclose(model.aic(X), 2 * 9 - 2 * expected.sum())
    with pytest.raises(ValueError, match="2 columns"):
        model.predict(X[:, :2])
