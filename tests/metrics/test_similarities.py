import numpy as np
import pytest
import scipy.sparse as sp
from distances import hard_table, true_distances
from numpy.testing import assert_allclose

from mlcore.metrics import pairwise as pw

pytestmark = pytest.mark.kernel


def unit(M):
    return M / np.maximum(np.linalg.norm(M, axis=1, keepdims=True), 1e-300)


KERNELS = [
    (pw.linear_kernel, "linear", {}, lambda A, B: A @ B.T),
    (pw.cosine_similarity, "cosine", {}, lambda A, B: unit(A) @ unit(B).T),
    (pw.polynomial_kernel, "poly", {}, lambda A, B: (A @ B.T / A.shape[1] + 1) ** 3),
    (
        pw.polynomial_kernel,
        "polynomial",
        {"degree": 2.5, "gamma": 0.1, "coef0": 9},
        lambda A, B: (0.1 * A @ B.T + 9) ** 2.5,
    ),
    (
        pw.sigmoid_kernel,
        "sigmoid",
        {"gamma": 0.3, "coef0": -1},
        lambda A, B: np.tanh(0.3 * A @ B.T - 1),
    ),
    (
        pw.rbf_kernel,
        "rbf",
        {},
        lambda A, B: np.exp(-true_distances(A, B, "sqeuclidean") / A.shape[1]),
    ),
    (
        pw.laplacian_kernel,
        "laplacian",
        {"gamma": 0.2},
        lambda A, B: np.exp(-0.2 * true_distances(A, B, "manhattan")),
    ),
]


@pytest.mark.parametrize(("function", "name", "parameters", "definition"), KERNELS)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 2e-5)])
@pytest.mark.parametrize(("n_rows", "width"), [(1, 5), (67, 5), (67, 140)])
def test_kernels_match_their_definition(
    function, name, parameters, definition, form, dtype, tolerance, n_rows, width
):
    X = hard_table("mostly_zero", n_rows + 75, width, dtype)
    A, B = X[:n_rows], X[n_rows:]
    got = function(form(A), form(B), **parameters)
    assert got.dtype == dtype
    expected = definition(A.astype(float), B.astype(float)).astype(float)
    assert_allclose(got, expected, rtol=tolerance, atol=tolerance)
    assert np.array_equal(got, pw.pairwise_kernels(form(A), form(B), name, **parameters))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_exp_and_tanh_are_within_a_few_ulps_over_their_range(dtype):
    tolerance, origin = 4 * np.finfo(dtype).eps, np.zeros((4, 1), dtype)
    x = np.geomspace(1e-20, -np.log(np.finfo(dtype).tiny) - 2, 5000).astype(dtype)[:, None]
    decay = pw.laplacian_kernel(x, origin, gamma=1)[:, :1]
    assert_allclose(decay, np.exp(-x.astype(np.longdouble)).astype(dtype), rtol=tolerance)
    sigmoid = pw.sigmoid_kernel(np.r_[x, -x], origin + 1, gamma=1, coef0=0)[:, :1]
    assert_allclose(sigmoid, np.tanh(np.r_[x, -x].astype(float)), rtol=tolerance)
    assert not pw.laplacian_kernel(x[-1:] * 2, origin, gamma=1).any()


@pytest.mark.parametrize("width", [3, 150])
def test_rbf_does_not_notice_an_offset(width):
    X = hard_table("ties", 80, width)
    assert_allclose(pw.rbf_kernel(X + 1.7e9), pw.rbf_kernel(X), rtol=1e-12)
    assert (pw.rbf_kernel(X + 1.7e9).diagonal() == 1).all()


@pytest.mark.parametrize("function", [pw.linear_kernel, pw.cosine_similarity])
@pytest.mark.parametrize("form", [sp.csr_matrix, sp.csr_array])
def test_sparse_output_is_of_the_input_s_kind(function, form):
    X = hard_table("mostly_zero", 20, 9)
    got = function(form(X), dense_output=False)
    assert type(got) is form
    assert_allclose(got.toarray(), function(X), atol=1e-14)
    assert type(function(form(X), X, dense_output=False)) is np.ndarray


def test_parameters_of_another_kernel_raise_unless_filtered():
    with pytest.raises(ValueError, match="takes no parameter 'degree'"):
        pw.pairwise_kernels([[1]], metric="rbf", degree=2)
    assert pw.pairwise_kernels([[1]], metric="rbf", degree=2, filter_params=True) == 1
    with pytest.raises(ValueError, match="'gamma' parameter"):
        pw.rbf_kernel([[1]], gamma=-1)
