"""Isomap must unroll a surface, with the paths that SciPy finds."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn import manifold
from sklearn.datasets import make_swiss_roll

from mlcore._kernels.manifold.geodesics import fill_geodesics
from mlcore.decomposition import PCA
from mlcore.manifold import Isomap

ROLL, ANGLE = make_swiss_roll(1200, random_state=0)


def test_it_unrolls_a_swiss_roll_and_pca_does_not():
    model = Isomap(n_neighbors=8).fit(ROLL[:1000])
    assert abs(spearmanr(model.embedding_[:, 0], ANGLE[:1000])[0]) > 0.999
    assert abs(spearmanr(model.transform(ROLL[1000:])[:, 0], ANGLE[1000:])[0]) > 0.999
    assert all(abs(spearmanr(axis, ANGLE)[0]) < 0.5 for axis in PCA().fit_transform(ROLL).T)


@pytest.mark.parametrize("n", [150, 500])
@pytest.mark.parametrize(
    "parameters", [{"n_neighbors": 7, "p": 1}, {"n_neighbors": None, "radius": 8}]
)
def test_it_agrees_with_scikit_learn(n, parameters):
    ours, theirs = (kind(**parameters).fit(ROLL[:n]) for kind in (Isomap, manifold.Isomap))
    assert_allclose(ours.dist_matrix_, theirs.dist_matrix_)
    assert_allclose(ours.embedding_, theirs.embedding_, atol=1e-8)
    assert_allclose(ours.transform(ROLL[-40:]), theirs.transform(ROLL[-40:]), atol=1e-8)
    assert_allclose(ours.reconstruction_error(), theirs.reconstruction_error())


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_separate_parts_and_equal_rows_are_joined(metric):
    x = np.array([[0.0], [0], [1], [50], [51], [52], [20], [21], [21]])
    with pytest.warns(UserWarning, match="components of the neighbors graph is 3"):
        model = Isomap(n_neighbors=2, metric=metric).fit(
            cdist(x, x) if metric == "precomputed" else x
        )
    assert_allclose(model.dist_matrix_, cdist(x, x))
    assert_allclose(cdist(model.embedding_, model.embedding_), cdist(x, x), atol=1e-9)


def test_what_cannot_be_done_is_said():
    with pytest.raises(MemoryError, match="paths between 3,000,000 rows"):
        Isomap().fit(np.zeros((3_000_000, 1)))
    with pytest.raises(ValueError, match="exactly one"):
        Isomap(radius=1).fit(ROLL)
    with pytest.raises(ValueError, match="Row 0 has no training row"):
        Isomap(n_neighbors=None, radius=9).fit(ROLL[:100]).transform([[99, 99, 99]])


@pytest.mark.kernel
@given(st.integers(0, 2**32 - 1), st.integers(2, 150), st.sampled_from([0, 0.02, 0.3]))
def test_the_paths_of_any_connected_graph_are_floyd_and_warshall_s(seed, n, density):
    rng = np.random.default_rng(seed)
    joined, chain = rng.random((n, n)) < density, rng.permutation(n)
    joined[chain[1:], chain[:-1]] = True
    lengths = np.triu((joined | joined.T) * rng.lognormal(0, 2, (n, n)), 1)
    graph, found = sp.csr_array(lengths + lengths.T), np.empty((n, n))
    fill_geodesics(graph, found, 2)
    assert_allclose(found, sp.csgraph.floyd_warshall(graph), rtol=1e-12)
