"""Every method finds the same rows, and they are the truly nearest."""

import numpy as np
import pytest
import scipy.sparse as sp
from distances import METRICS, SHAPES, hard_table, table_pairs, true_distances
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from mlcore.neighbors import NearestNeighbors

pytestmark = pytest.mark.kernel
METHODS = ["auto", "screen", "tiles", "kd_tree"]


def fitted(X, metric="euclidean", parameters=None, **more):
    p = (parameters or {}).get("p", 2)
    return NearestNeighbors(metric=metric, p=p, **more).fit(X)


def by_every_method(X, metric, parameters, ask):
    first, *others = (ask(fitted(X, metric, parameters, algorithm=name)) for name in METHODS)
    for other in others:
        assert_array_equal(other[1], first[1])
        assert_array_equal(other[0], first[0])
    return first


def assert_truly_nearest(distances, neighbors, true):
    # Rounding may swap rows whose distances agree to float64's last digits, and no others.
    smallest = np.sort(true, axis=1)[:, : neighbors.shape[1]]
    assert_allclose(np.take_along_axis(true, neighbors, 1), smallest, rtol=1e-7, atol=1e-25)
    assert (np.diff(np.sort(neighbors), axis=1) > 0).all()
    with np.errstate(over="ignore"):
        assert_allclose(distances, smallest.astype(distances.dtype), rtol=1e-6, atol=1e-25)


@pytest.mark.parametrize(("metric", "parameters"), METRICS)
@given(table_pairs(400, 14), st.sampled_from([1, 2, 7, 150]))
def test_k_nearest(metric, parameters, pair, k):
    X, Q = pair
    k, true = min(k, len(X)), true_distances(Q, X, metric, **parameters)
    found = by_every_method(X, metric, parameters, lambda model: model.kneighbors(Q, k))
    assert_truly_nearest(*found, true)
    assert_truly_nearest(*fitted(sp.csr_array(X), metric, parameters).kneighbors(Q, k), true)


@pytest.mark.parametrize(("metric", "parameters"), METRICS[:7])
@given(table_pairs(300, 8), st.sampled_from([0, 0.02, 0.5]))
def test_within_radius(metric, parameters, pair, share):
    X, Q = pair
    true = true_distances(Q, X, metric, **parameters)
    radius = float(np.quantile(true, share))

    def ask(model):
        graph = model.radius_neighbors_graph(Q, radius)
        return graph.indptr, graph.indices

    for starts, rows in (
        by_every_method(X, metric, parameters, ask),
        ask(fitted(sp.csr_array(X), metric, parameters)),
    ):
        found = sp.csr_array((np.ones(len(rows), bool), rows, starts), true.shape).toarray()
        assert (found == (true <= radius))[np.abs(true - radius) > 1e-7 * radius + 1e-25].all()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("metric", "width"), [("euclidean", 3), ("euclidean", 12), ("cityblock", 9)]
)
def test_large_tables_on_several_threads(shape, metric, width):
    """Large enough for probing, for falling back to tiles, and for sharing out rows or queries."""
    X = hard_table(shape, 12_300, width)
    X, Q = X[300:], X[:300]
    found = by_every_method(X, metric, None, lambda m: m.set_params(n_jobs=3).kneighbors(Q, 4))
    assert_truly_nearest(*found, cdist(Q, X, metric))
    for n_queries in (1, 20):
        few = by_every_method(X, metric, None, lambda m, n=n_queries: m.kneighbors(Q[:n], 4))
        assert_array_equal(few[1], found[1][:n_queries])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "hamming"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("width", [2, 9])
def test_ties_go_to_the_lower_row_and_no_row_is_its_own_neighbour(metric, form, width):
    X = hard_table("ties", 900, width)
    true = true_distances(X, X, "sqeuclidean" if metric == "euclidean" else metric).astype(float)
    np.fill_diagonal(true, np.inf)
    _, neighbors = by_every_method(form(X), metric, None, lambda model: model.kneighbors(None, 6))
    assert_array_equal(neighbors, true.argsort(axis=1, kind="stable")[:, :6])


def test_equal_angles_tie():
    X = np.array([[3, 3, 0], [7, 0, 7], [1, 1, 0], [5, 0, 0], [0, 0, 0], [0, 2, 0], [1, 0, 0]])
    found = by_every_method(X, "cosine", None, lambda model: model.kneighbors([[3, 0, 0]], 7))
    assert found[1].tolist() == [[3, 6, 0, 1, 2, 4, 5]]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize(
    ("row_scale", "query_scale"), [(1e-300, 1e-300), (1e300, 1e300), (1, 1e150), (1e-150, 1)]
)
def test_magnitudes_beyond_float32(metric, row_scale, query_scale):
    X, Q = hard_table("outliers", 200, 10) / 1e18 * row_scale, hard_table("noise", 9, 10, seed=1)
    X[:50] = hard_table("noise", 50, 10, seed=2) * row_scale
    found = by_every_method(X, metric, None, lambda model: model.kneighbors(Q * query_scale, 3))
    assert_truly_nearest(*found, true_distances(Q * query_scale, X, metric))


def test_codes_at_their_largest_do_not_overflow():
    """Rows of +-1 make every code, and so every partial sum of the byte product, extreme."""
    X = np.sign(hard_table("noise", 200, 3000))
    X[:20], X[20:40] = 1, -1
    found = by_every_method(X, "euclidean", None, lambda model: model.kneighbors(X[15:45], 25))
    assert_array_equal(found[1], cdist(X[15:45], X).argsort(axis=1, kind="stable")[:, :25])


def test_float64_queries_are_not_rounded_to_a_float32_model():
    model = fitted(np.array([[0], [1]], np.float32))
    distances, neighbors = model.kneighbors(np.array([[0.5 + 1e-12]]), 1)
    assert (neighbors, distances.dtype) == (1, np.float64)


def test_sparse_columns_that_share_a_bucket_stay_apart():
    X = hard_table("mostly_zero", 60, 30)
    narrow = sp.csr_array(X)
    wide = sp.csr_array((narrow.data, narrow.indices << 20, narrow.indptr), (60, 30 << 20))
    assert_truly_nearest(*fitted(wide).kneighbors(wide, 4), cdist(X, X))


@pytest.mark.parametrize(("rank", "method"), [(2, "KDTree"), (40, "Screen|Tiles")])
def test_auto_goes_by_the_structure_and_not_the_width(rank, method):
    X = hard_table("noise", 40_000, rank) @ hard_table("noise", rank, 40, seed=1)
    indexer = fitted(X)._search.indexer
    assert type(indexer.index).__name__ in method
    far_off = 100 * hard_table("noise", 300, 40) @ (np.eye(40) - np.linalg.pinv(X[:2]) @ X[:2])
    assert type(indexer.index_for(far_off, 5, 1)).__name__ != "KDTree"
