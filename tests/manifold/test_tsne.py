"""Affinities, divergence and gradient are checked against their dense definitions."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.special import xlogy
from scipy.stats import entropy
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness

from mlcore._kernels.manifold.affinities import conditional_affinities
from mlcore._kernels.manifold.forces import Descent
from mlcore.manifold import TSNE
from mlcore.manifold._tsne import _for_kernel

pytestmark = pytest.mark.kernel
DIGITS, LABELS = (part[:900] for part in load_digits(return_X_y=True))


def divergence(P, points):
    freedom = max(1, points.shape[1] - 1)
    Q = (1 + cdist(points, points, "sqeuclidean") / freedom) ** (-(freedom + 1) / 2)
    return xlogy(P, P * (Q.sum() - len(Q)) / Q).sum()


def problem(n, d, spread):
    rng = np.random.default_rng(0)
    P = np.triu(rng.random((n, n)) * (rng.random((n, n)) < 15 / n), 1)
    return (P + P.T) / (2 * P.sum()), (spread * rng.normal(size=(n, d))).astype(np.float32)


def gradient_and_loss(P, points, angle):
    moved = points.copy()
    descent = Descent(moved, _for_kernel(sp.csr_array(P, dtype=np.float32)), angle, 2)
    loss = descent.divergence()
    descent.step(1, 1000, 0)
    return (points - moved) / 800, loss  # a first step has a gain of 0.8


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
@pytest.mark.parametrize("perplexity", [1.5, 10, 40])
def test_affinities_are_gaussian_with_the_perplexity(unit, perplexity):
    distances = np.sort(np.random.default_rng(0).lognormal(0, 0.5, (200, 50)), axis=1)
    p = conditional_affinities(distances * unit, perplexity, 2).astype(float)
    assert_allclose(np.exp(entropy(p, axis=1)), perplexity, rtol=1e-5)
    squares = distances**2 - distances[:, :1] ** 2
    assert_allclose(p, p[:, :1] * (p[:, 1:2] / p[:, :1]) ** (squares / squares[:, 1:2]), atol=1e-3)


@pytest.mark.parametrize("d", [2, 3])
def test_the_exact_gradient_is_the_divergence_s(d):
    P, points = problem(70, d, 3)
    gradient, loss = gradient_and_loss(P, points, 0)
    expected = approx_fprime(
        points.ravel().astype(float), lambda y: divergence(P, y.reshape(-1, d))
    )
    assert_allclose(loss, divergence(P, points), rtol=1e-5)
    assert_allclose(gradient.ravel(), expected, atol=1e-6)


@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize("spread", [1e-4, 0.3, 20])
def test_cells_approximate_the_gradient(d, spread):
    P, points = problem(2000, d, spread)
    exact, rough = (gradient_and_loss(P, points, angle)[0] for angle in (0, 0.5))
    assert np.linalg.norm(rough - exact) < 0.02 * np.linalg.norm(exact)


@pytest.mark.parametrize(
    "parameters",
    [{}, {"n_components": 3}, {"n_components": 1}, {"init": "random", "metric": "cosine"}],
)
def test_neighbours_are_kept_and_new_rows_join_their_class(parameters):
    model = TSNE(max_iter=500, random_state=0, **parameters)
    points = model.fit_transform(DIGITS[::2])
    assert trustworthiness(DIGITS[::2], points) > 0.97
    nearest = cdist(model.transform(DIGITS[1::2]), points).argmin(axis=1)
    assert np.mean(LABELS[::2][nearest] == LABELS[1::2]) > 0.94
    assert_array_equal(model.transform(DIGITS[::2]), points)


def test_precomputed_distances_give_the_same_map():
    X, settings = DIGITS[:80], {"init": "random", "method": "exact", "random_state": 0}
    given = TSNE(metric="precomputed", **settings).fit_transform(cdist(X, X))
    assert_array_equal(given, TSNE(**settings).fit_transform(X))


@pytest.mark.parametrize("n_each", [3, 200])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_two_groups_stay_apart_however_few_or_equal_their_rows(n_each, noise):
    y = np.repeat([0, 1], n_each)
    X = 5 * y[:, None] + noise * np.random.default_rng(0).normal(size=(len(y), 4))
    points = TSNE(random_state=0).fit_transform(X)
    distances = cdist(points, points) + np.diag(np.full(len(y), np.inf))
    assert_array_equal(y[distances.argmin(axis=1)], y)


def test_what_cannot_be_done_is_said():
    with pytest.raises(ValueError, match="diverged"):
        TSNE(learning_rate=1e38).fit(DIGITS[:50])
    with pytest.raises(ValueError, match=r"must be \(50, 2\)"):
        TSNE(init=np.zeros((50, 3))).fit(DIGITS[:50])
    with pytest.raises(MemoryError, match="barnes_hut"):
        TSNE(method="exact").fit(np.zeros((3_000_000, 1)))


def test_renumbered_rows_come_back_in_their_own_order(monkeypatch):
    monkeypatch.setattr("mlcore.manifold._tsne._CACHED_ROWS", 100)
    model = TSNE(max_iter=300, random_state=0)
    points = model.fit_transform(DIGITS[:600])
    assert trustworthiness(DIGITS[:600], points) > 0.97
    assert_array_equal(model.transform(DIGITS[:600]), points)
