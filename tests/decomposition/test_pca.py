"""Every route must find the singular vectors that were built into the table."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn import decomposition

from mlcore.decomposition import PCA


def built(n, d, values, seed=0):
    """Return a centred table with these singular values, and its axes."""
    rng = np.random.default_rng(seed)
    left = np.linalg.qr(np.c_[np.ones(n), rng.normal(size=(n, len(values)))])[0][:, 1:]
    axes = np.linalg.qr(rng.normal(size=(d, len(values))))[0].T
    return left * values @ axes, axes


@given(
    shape=st.sampled_from([(50, 8), (9, 40), (2500, 100), (260, 230), (230, 260)]),
    ratio=st.sampled_from([2, 30, 1e3]),
    solver=st.sampled_from(["auto", "full", "covariance_eigh", "arpack", "randomized"]),
    form=st.sampled_from([np.asarray, sp.csr_array]),
)
def test_axes_keep_their_digits_at_any_conditioning(shape, ratio, solver, form):
    values = float(ratio) ** -np.arange(4)
    X, axes = built(*shape, values)
    model = PCA(3, svd_solver=solver, random_state=0).fit(form(X + 1e-3))
    assert_allclose(model.singular_values_, values[:3], rtol=1e-6)
    assert_allclose(np.abs(model.components_ @ axes[:3].T), np.eye(3), atol=1e-6)
    assert_allclose(model.explained_variance_ratio_, values[:3] ** 2 / (values @ values), rtol=1e-6)
    assert_allclose(model.mean_, 1e-3)


@pytest.mark.parametrize("shape", [(3000, 4), (3000, 120)])
def test_float32_columns_in_mixed_units_and_far_from_zero(shape):
    units = np.r_[1e5, 30, 3, np.full(shape[1] - 3, 0.1)]
    X = (np.random.default_rng(0).normal(size=shape) * units + 1e3).astype(np.float32)
    model = PCA(3, whiten=True).fit(X)
    assert_allclose(model.explained_variance_, np.linalg.eigvalsh(np.cov(X.T))[::-1][:3], 1e-4)
    assert_allclose(np.cov(model.transform(X).T), np.eye(3), atol=1e-3)


@pytest.mark.parametrize("shape", [(60, 7), (7, 60), (7, 7)])
@pytest.mark.parametrize("whiten", [False, True])
def test_all_components_are_orthonormal_and_give_the_rows_back(shape, whiten):
    X = np.random.default_rng(0).normal(5, 1, shape)
    X[:, 2], X[:, 3] = 4, X[:, 0] - X[:, 1]
    model = PCA(whiten=whiten).fit(X)
    codes, rank = model.transform(X), np.linalg.matrix_rank(X - X.mean(axis=0), 1e-9)
    assert_allclose(model.components_ @ model.components_.T, np.eye(7), atol=1e-9)
    assert_allclose(model.inverse_transform(codes), X)
    assert_allclose(codes[:, rank:], 0, atol=1e-9)


def test_randomized_outputs_have_the_variances_that_are_reported():
    X = np.random.default_rng(0).normal(size=(300, 80))
    model = PCA(3, svd_solver="randomized", iterated_power=1, random_state=0).fit(X)
    assert_allclose(np.cov(model.transform(X).T), np.diag(model.explained_variance_), atol=1e-12)


def test_a_wide_sparse_matrix_is_iterated_to_the_dense_answer():
    X = sp.random_array((300, 4000), density=0.02, rng=0, format="csr")
    sparse, dense = PCA(4, random_state=0).fit(X), PCA(4).fit(X.toarray())
    assert_allclose(sparse.transform(X), dense.transform(X.toarray()), atol=1e-9)
    assert_allclose(sparse.score_samples(X), dense.score_samples(X.toarray()))


@pytest.mark.parametrize(("share", "count"), [(0.5, 1), (0.7, 2), (0.95, 3), (0.999, 4)])
def test_a_share_of_the_variance(share, count):
    assert PCA(share).fit(built(40, 6, np.sqrt([60, 30, 9, 1]))[0]).n_components_ == count


@pytest.mark.parametrize("noise", [0.01, 0.1, 0.3])
def test_denoising_and_minka_s_count(noise):
    clean = built(400, 12, np.array([30, 15, 6, 3]))[0]
    X = clean + noise * np.random.default_rng(1).normal(size=clean.shape)
    model = PCA("mle").fit(X)
    assert model.n_components_ == decomposition.PCA("mle").fit(X).n_components_
    assert np.std(model.inverse_transform(model.transform(X)) - clean) < 0.7 * noise


@pytest.mark.parametrize("k", [0, 2, 5])
@pytest.mark.parametrize("whiten", [False, True])
def test_the_density_is_the_gaussian_of_its_covariance(k, whiten):
    X = built(80, 5, np.arange(5.0, 0, -1))[0] + 7
    model = PCA(k, whiten=whiten).fit(X)
    covariance = model.get_covariance()
    assert_allclose(covariance.trace(), X.var(axis=0, ddof=1).sum())
    assert_allclose(model.get_precision() @ covariance, np.eye(5), atol=1e-10)
    assert_allclose(
        model.score_samples(X), multivariate_normal(X.mean(axis=0), covariance).logpdf(X)
    )


@pytest.mark.parametrize("shape", [(200_000, 20), (60_000, 120)])
def test_x_is_not_copied(shape):
    X = np.random.default_rng(0).normal(size=shape)
    tracemalloc.start()
    PCA(2).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_what_cannot_be_done_is_said():
    with pytest.raises(ValueError, match="between 0 and min"):
        PCA(4).fit(np.eye(3))
    with pytest.raises(np.linalg.LinAlgError, match="no variance in some direction"):
        PCA().fit([[0, 1], [1, 1], [3, 1]]).score([[0, 1]])
    with pytest.raises(ValueError, match="one for each of the 2 components"):
        PCA(2).fit(np.eye(3)).inverse_transform(np.eye(3))
