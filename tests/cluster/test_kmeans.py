"""From the same centres every shortcut must give the labels of plain Lloyd, computed here."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from mlcore.cluster import KMeans, MiniBatchKMeans

pytestmark = pytest.mark.kernel
BOTH = pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans])
FORMS = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])


def plain_lloyd(X, centres, weights, n_rounds):
    centres = centres.astype(float)
    for _ in range(n_rounds):
        labels = cdist(X, centres).argmin(axis=1)
        members = (labels == np.arange(len(centres))[:, None]) * weights
        if not members.any(axis=1).all():
            return None
        centres = members @ X / members.sum(axis=1)[:, None]
    return centres


def blobs(sizes, n_columns=4, gap=30):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(len(sizes)), sizes)
    return gap * rng.normal(size=(len(sizes), n_columns))[y] + rng.normal(
        size=(len(y), n_columns)
    ), y


@given(
    seed=st.integers(0, 999),
    d=st.sampled_from([1, 2, 9, 40]),
    k=st.sampled_from([1, 2, 8, 17, 70, 300]),
    n_rounds=st.sampled_from([1, 2, 12]),
    unit=st.sampled_from([1, 1e-25, 1e25]),
    form=st.sampled_from([np.asarray, np.asarray, sp.csr_array]),
)
def test_rounds_are_plain_lloyd(seed, d, k, n_rounds, unit, form):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(1500, d)) * unit, rng.uniform(0.1, 2, 1500)
    model = KMeans(k, init=X[:k], max_iter=n_rounds, tol=0).fit(form(X), sample_weight=weights)
    if (expected := plain_lloyd(X, X[:k], weights, n_rounds)) is not None:
        assert_allclose(model.cluster_centers_, expected, atol=1e-10 * unit)
    distances = cdist(X, model.cluster_centers_)
    assert_array_equal(model.labels_, distances.argmin(axis=1))
    assert_allclose(model.inertia_, weights @ distances.min(axis=1) ** 2)
    assert_allclose(model.score(form(X), sample_weight=weights), -model.inertia_)


@pytest.mark.parametrize("k", [5, 60])
@pytest.mark.parametrize("far", [0, 1e7, 1e45])
def test_ties_go_to_the_first_centre_even_beside_far_rows(k, far):
    rng = np.random.default_rng(0)
    grid = rng.permutation(np.indices((9, 9, 9)).reshape(3, -1).T).astype(float)
    centres = np.r_[grid[:k], far + grid[k : 2 * k] * max(1, far / 2**30)]
    X = np.r_[grid, far + grid * max(1, far / 2**30)]
    model = KMeans(2 * k, init=centres).fit(centres)
    assert_array_equal(model.predict(X), cdist(X, model.cluster_centers_).argmin(axis=1))


def test_a_huge_row_leaves_no_rounding_in_the_cluster_that_it_left():
    rows = np.random.default_rng(0).normal(size=(1000, 1))
    X = np.r_[rows, [[1e14], [1.9e14]]]
    model = KMeans(2, init=[[0], [2.1e14]], tol=0).fit(X)
    assert_allclose(model.cluster_centers_[:, 0], [rows.mean(), 1.45e14], rtol=1e-12)


@FORMS
def test_an_empty_cluster_takes_the_worst_row(form):
    X = np.array([[1.0], [2], [3], [10], [99]])
    model = KMeans(2, init=[[2], [-500]]).fit(form(X), sample_weight=[1, 1, 1, 1, 0])
    assert_allclose(model.cluster_centers_, [[2], [10]])


@FORMS
def test_too_few_distinct_rows_are_reported(form):
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(2\)"):
        model = KMeans(4, random_state=0).fit(form(np.tile([[1.0, 2], [5, 2]], (20, 1))))
    assert model.inertia_ == 0


@FORMS
@pytest.mark.parametrize("n_large", [300, 20_000])
def test_seeding_finds_small_far_clusters_in_any_size_of_table(form, n_large):
    X, y = blobs([n_large, n_large, *[3] * 10], gap=3000)
    for seed in range(3):
        assert adjusted_rand_score(y, KMeans(12, random_state=seed).fit_predict(form(X))) == 1


def test_restarts_keep_the_best():
    X = blobs([30] * 12)[0]
    inertias = [
        KMeans(12, init="random", n_init=n, random_state=0).fit(X).inertia_ for n in (1, 40)
    ]
    assert inertias[1] < inertias[0]


@BOTH
def test_wide_rows_give_the_same_bits_on_any_threads(kind):
    X = np.random.default_rng(0).normal(size=(9000, 50))
    with threadpool_limits(1):
        serial = kind(30, random_state=0).fit(X).cluster_centers_
    assert_array_equal(kind(30, random_state=0).fit(X).cluster_centers_, serial)


@BOTH
@FORMS
def test_outputs_follow_the_centres_even_if_they_are_edited(kind, form):
    X = blobs([40] * 3)[0]
    model = kind(3, random_state=0).fit(form(X))
    before = model.predict(form(X))
    model.cluster_centers_[:] = model.cluster_centers_[::-1].copy()
    assert_array_equal(model.predict(form(X)), 2 - before)
    assert_array_equal(model.one_hot(form(X)).toarray(), np.eye(3)[2 - before])
    assert_allclose(model.transform(form(X)), cdist(X, model.cluster_centers_))


def test_x_is_not_copied():
    X = np.random.default_rng(0).normal(size=(100_000, 60))
    tracemalloc.start()
    KMeans(20, max_iter=3, random_state=0).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


@FORMS
def test_minibatches_come_near_lloyd(form):
    X, weights = blobs([2000] * 8, gap=3)[0], np.resize([1, 0, 4], 16_000)
    exact, rough = (
        kind(8, n_init=3, random_state=0).fit(form(X), sample_weight=weights)
        for kind in (KMeans, MiniBatchKMeans)
    )
    assert rough.inertia_ < 1.02 * exact.inertia_
    assert rough.n_iter_ < rough.max_iter


def test_a_stream_gives_each_centre_the_mean_of_what_it_won():
    (X, y), weights = blobs([90] * 3), np.resize([1, 2.5], 270)
    model = MiniBatchKMeans(3, init=X[::90], random_state=0)
    for start in range(5):
        model.partial_fit(X[start::5], sample_weight=weights[start::5])
    means = [np.average(X[y == c], 0, weights[y == c]) for c in range(3)]
    assert_allclose(model.cluster_centers_, means)


def test_a_starved_centre_is_moved_to_the_rows():
    X = blobs([500] * 3)[0]
    model = MiniBatchKMeans(3, init=[X[0], X[600], np.full(4, 1e6)], random_state=0).fit(X)
    assert np.bincount(model.labels_, minlength=3).all()


@BOTH
def test_bad_starts_are_named(kind):
    X = blobs([5, 5])[0]
    with pytest.raises(ValueError, match="n_samples=1 should be >= n_clusters=2"):
        kind(2).fit(X, sample_weight=np.eye(10)[0])
    with pytest.raises(ValueError, match="number of clusters 3"):
        kind(3, init=X[:2]).fit(X)
    with pytest.raises(ValueError, match="overflow"):
        kind(2).fit(X * 1e160)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [1, 3, 300])
def test_predict_finds_a_bad_value_without_a_pass_of_its_own(bad, dtype, k):
    X = np.random.default_rng(0).normal(size=(900, 11)).astype(dtype)
    model = KMeans(k, max_iter=1, random_state=0).fit(X)
    for row, column in [(0, 0), (511, 10), (899, 7)]:
        spoilt = X.copy()
        spoilt[row, column] = bad
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            model.predict(spoilt)
