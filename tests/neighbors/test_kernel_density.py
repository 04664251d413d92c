"""Log densities must equal a sum over every pair, and integrate to one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import gaussian_kde
from sklearn.metrics.pairwise import haversine_distances

from mlcore.neighbors import KernelDensity

pytestmark = pytest.mark.kernel
LOG_PROFILES = {
    "gaussian": lambda r: -(r**2) / 2,
    "exponential": lambda r: -r,
    "tophat": lambda r: np.log(r < 1, dtype=float),
    "epanechnikov": lambda r: np.log((1 - r**2).clip(0)),
    "linear": lambda r: np.log((1 - r).clip(0)),
    "cosine": lambda r: np.log(np.cos(np.pi / 2 * r) * (r < 1)),
}
POWERS = [1, 1.5, 2, 3, np.inf]


def model_of(kernel, p, bandwidth, **more):
    metric = {"metric": "minkowski", "metric_params": {"p": p}}
    return KernelDensity(kernel=kernel, bandwidth=bandwidth, **metric, **more)


@given(
    kernel=st.sampled_from(list(LOG_PROFILES)),
    p=st.sampled_from(POWERS),
    d=st.sampled_from([1, 2, 11]),
    n=st.sampled_from([1, 130, 1100]),
    bandwidth=st.sampled_from([0.01, 0.3, 5]),
    offset=st.sampled_from([0, 1.7e9]),
)
def test_every_pair_counts_even_in_the_tails(kernel, p, d, n, bandwidth, offset):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(n, d)) + offset, rng.lognormal(0, 3, n)
    Q = rng.normal(size=(520, d)) * np.resize([1, 1, 40], (520, 1)) + offset
    peak = model_of(kernel, p, bandwidth).fit(X[:1]).score(X[:1])
    with np.errstate(divide="ignore"):
        logs = LOG_PROFILES[kernel](cdist(Q, X, "minkowski", p=p) / bandwidth)
        expected = logsumexp(logs, axis=1, b=weights / weights.sum()) + peak
    got = model_of(kernel, p, bandwidth).fit(X, sample_weight=weights).score_samples(Q)
    assert_allclose(got, expected, rtol=1e-10, atol=1e-9)


@pytest.mark.parametrize("kernel", LOG_PROFILES)
@pytest.mark.parametrize("p", POWERS)
def test_the_density_integrates_to_one_and_samples_follow_it(kernel, p):
    model = model_of(kernel, p, 0.7).fit([[0, 0], [1, 0.5]], sample_weight=[1, 3])
    reach = 12 if kernel in ("gaussian", "exponential") else 2
    ticks, step = np.linspace(-reach, reach, 601, retstep=True)
    turn = [
        [np.cos(1), np.sin(1)],
        [-np.sin(1), np.cos(1)],
    ]  # so that no kernel's edge runs along the grid
    grid = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2) @ turn
    masses = np.exp(model.score_samples(grid)) * step**2
    assert_allclose(masses.sum(), 1, rtol=2e-3)
    rows = model.sample(200_000, random_state=0)
    assert_allclose(rows.mean(axis=0), masses @ grid, atol=0.015)
    assert_allclose(np.cov(rows.T), np.cov(grid.T, aweights=masses), atol=0.02 * rows[:, 0].var())


@pytest.mark.parametrize("rule", ["scott", "silverman"])
def test_rules_follow_the_data_s_unit_as_scipy_s_do(rule):
    rng = np.random.default_rng(0)
    x, weights = 1e4 * rng.normal(size=2000) + 1e9, rng.random(2000)
    model = KernelDensity(bandwidth=rule).fit(x[:, None], sample_weight=weights)
    assert_allclose(model.bandwidth_**2, gaussian_kde(x, rule, weights).covariance[0, 0], rtol=1e-3)


@pytest.mark.parametrize("tolerance", [{"rtol": 0.3}, {"atol": 0.02}])
def test_a_tolerance_bounds_the_shortfall(tolerance):
    X = np.random.default_rng(0).normal(size=(5000, 2))
    exact, rough = (
        np.exp(KernelDensity(bandwidth=0.2, **more).fit(X).score_samples(X))
        for more in ({}, tolerance)
    )
    assert (rough < exact).any()
    assert_allclose(rough, exact, **{"rtol": 0} | tolerance)


@pytest.mark.parametrize("kernel", LOG_PROFILES)
@pytest.mark.parametrize("bandwidth", [0.5, 5])
def test_a_density_on_the_sphere_has_unit_mass_and_its_samples_follow_it(kernel, bandwidth):
    X, weights = np.array([[1.4, 0.2], [-0.3, 3.1]]), np.array([1, 3])  # a pole, the date line
    model = KernelDensity(metric="haversine", kernel=kernel, bandwidth=bandwidth)
    model.fit(X, sample_weight=weights)
    steps = np.arange(20_000)  # a spiral of points that stand for equal areas
    grid = np.c_[np.arcsin((steps + 0.5) / 10_000 - 1), steps * np.pi * (3 - 5**0.5) % (2 * np.pi)]
    with np.errstate(all="ignore"):
        sums = np.exp(LOG_PROFILES[kernel](haversine_distances(grid, X) / bandwidth)) @ weights
    densities = np.exp(model.score_samples(grid))
    assert_allclose(densities / densities.sum(), sums / sums.sum(), atol=1e-12)
    assert_allclose(4 * np.pi * densities.mean(), 1, rtol=5e-3)
    drawn = haversine_distances(model.sample(20_000, random_state=0), X)
    expected = np.average(haversine_distances(grid, X), 0, densities)
    assert_allclose(drawn.mean(axis=0), expected, atol=0.02)


def test_a_small_patch_of_the_sphere_is_a_plane():
    X = np.random.default_rng(0).normal(0, 1e-7, (50, 2))
    on_sphere = KernelDensity(metric="haversine", bandwidth="scott").fit(X).score_samples(X)
    assert_allclose(on_sphere, KernelDensity(bandwidth="scott").fit(X).score_samples(X))


def test_degrees_are_refused():
    with pytest.raises(ValueError, match="radians"):
        KernelDensity(metric="haversine").fit([[48.9, 2.4]])
