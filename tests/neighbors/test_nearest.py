"""NearestNeighbors' interface: radii, graphs, given distances and limits."""

import numpy as np
import pytest
import scipy.sparse as sp
from distances import hard_table
from numpy.testing import assert_allclose, assert_array_equal
from processes import run_python
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN

from mlcore.neighbors import NearestNeighbors, kneighbors_graph, radius_neighbors_graph

X, Q = hard_table("noise", 60, 4), hard_table("noise", 9, 4, seed=1)
LINE = np.array([[4.0], [0], [1], [3]])


def test_a_radius_includes_its_boundary_and_may_find_nothing():
    model = NearestNeighbors(radius=2).fit(LINE)
    distances, neighbors = model.radius_neighbors([[2], [9]])
    assert [line.tolist() for line in neighbors] == [[0, 1, 2, 3], []]
    assert distances[0].tolist() == [2, 2, 1, 1]
    assert model.radius_neighbors([[2]], sort_results=True)[1][0].tolist() == [2, 3, 0, 1]
    assert model.radius_neighbors(radius=1, return_distance=False).shape == (4,)


def test_each_query_may_have_its_own_radius():
    found = NearestNeighbors().fit(LINE).radius_neighbors(None, [1, 0, 2, np.inf], False)
    assert [line.tolist() for line in found] == [[3], [], [1, 3], [0, 1, 2]]


def test_a_reported_float32_distance_works_as_a_radius():
    model = NearestNeighbors().fit(X.astype(np.float32))
    for query in X.astype(np.float32)[:, None]:
        distances, neighbors = model.kneighbors(query)
        found = model.radius_neighbors(query, distances[0, -1], sort_results=True)
        assert_array_equal(found[1][0], neighbors[0])


def test_graphs():
    assert kneighbors_graph(LINE, 1).toarray().argmax(axis=1).tolist() == [3, 2, 1, 0]
    assert_array_equal(kneighbors_graph(LINE, 1, include_self="auto").toarray(), np.eye(4))
    true = cdist(X, X)
    graph = radius_neighbors_graph(X, 1.5, mode="distance")
    assert_allclose(graph.toarray(), true * (true <= 1.5))
    clusters = DBSCAN(1.0, metric="precomputed").fit_predict(
        NearestNeighbors().fit(X).radius_neighbors_graph(X, 1.0, "distance", sort_results=True)
    )
    assert_array_equal(clusters, DBSCAN(1.0).fit_predict(X))


def stored_in_full(D):
    rows, columns = np.indices(D.shape).reshape(2, -1)
    return sp.coo_array((D.ravel(), (rows, columns)))


@pytest.mark.parametrize(
    ("parameters", "convert"),
    [
        ({"metric": "precomputed"}, lambda A: cdist(A, X)),
        ({"metric": "precomputed"}, lambda A: stored_in_full(cdist(A, X))),
        ({"metric": lambda a, b, p: np.linalg.norm(a - b, p), "metric_params": {"p": 2}}, np.array),
        ({"metric_params": {"w": [4, 4, 4, 4]}}, lambda A: A / 2),
    ],
)
@pytest.mark.parametrize("queries", [Q, None])
def test_other_ways_to_give_the_same_distances(parameters, convert, queries, monkeypatch):
    monkeypatch.setattr("mlcore.metrics._search._PART_VALUES", 250)
    model, plain = NearestNeighbors(**parameters).fit(convert(X)), NearestNeighbors().fit(X)
    given = None if queries is None else convert(queries)
    for got, expected in zip(model.kneighbors(given), plain.kneighbors(queries), strict=True):
        assert_allclose(got, expected)
    assert_allclose(
        model.radius_neighbors_graph(given, 1.5, "distance").toarray(),
        plain.radius_neighbors_graph(queries, 1.5, "distance").toarray(),
    )


@pytest.mark.parametrize(
    ("parameters", "table", "call", "message"),
    [
        ({}, LINE, lambda m: m.kneighbors(LINE), "n_neighbors = 5, n_samples_fit = 4"),
        ({}, LINE, lambda m: m.kneighbors(None, 4), "n_neighbors < n_samples_fit"),
        ({}, LINE, lambda m: m.kneighbors(LINE, 1.5), "'n_neighbors' parameter"),
        ({}, LINE, lambda m: m.radius_neighbors(LINE, -1), "'radius' parameter"),
        ({}, LINE, lambda m: m.kneighbors_graph(LINE, 1, "edges"), "'mode' parameter"),
        ({"metric": "precomputed"}, LINE, None, "must be square"),
        ({"metric": "precomputed"}, sp.eye(9), lambda m: m.kneighbors(), "graph has only 0"),
        ({"metric": lambda a, b: np.nan}, X, lambda m: m.kneighbors(), "returned NaN"),
        ({"metric": "cosine", "metric_params": {"w": 1}}, X, None, "no parameter 'w'"),
    ],
)
def test_bad_requests_are_named(parameters, table, call, message):
    with pytest.raises(ValueError, match=message):
        call(NearestNeighbors(**parameters).fit(table))


def test_answers_too_large_for_memory_are_refused():
    model = NearestNeighbors().fit(np.linspace(0, 1, 400_000)[:, None])
    with pytest.raises(MemoryError, match="smaller radius"):
        model.radius_neighbors()
    with pytest.raises(MemoryError, match="batches"):
        model.kneighbors(n_neighbors=300_000)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_search_of_hours(n_jobs):
    code = """
        import os, signal, sys, threading
        import numpy as np
        from mlcore.neighbors import NearestNeighbors
        X = np.random.default_rng(0).random((300_000, 30))
        model = NearestNeighbors(p=0.5, n_jobs=int(sys.argv[1])).fit(X)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            model.kneighbors()
        except KeyboardInterrupt:
            print(model.kneighbors(X[7:8], 1)[1])
    """
    assert run_python(code, n_jobs).stdout == "[[7]]\n"
