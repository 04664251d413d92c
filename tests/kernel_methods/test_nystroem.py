import numpy as np
import pytest
import scipy.sparse as sp
from distances import hard_table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import kernel_approximation as reference
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel

from mlcore.kernel_approximation import Nystroem

X = hard_table("noise", 120, 4)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian", "cosine"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_products_with_the_components_are_exact(kernel, form):
    model = Nystroem(kernel, n_components=40, random_state=0).fit(form(X))
    features, chosen = model.transform(form(X)), model.component_indices_
    assert_allclose(
        features @ features[chosen].T, pairwise_kernels(X, X[chosen], kernel), atol=1e-8
    )


def test_a_seed_gives_scikit_learn_s_features(monkeypatch):
    monkeypatch.setattr("mlcore.metrics._kernel_model._PART_VALUES", 1000)
    options = {"n_components": 30, "random_state": 3}
    ours, theirs = Nystroem(**options).fit(X), reference.Nystroem(**options).fit(X)
    assert_array_equal(ours.component_indices_, theirs.component_indices_)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-9)
    given = Nystroem("precomputed", **options).fit_transform(rbf_kernel(X))
    assert_allclose(given, theirs.transform(X), atol=1e-9)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_singular_kernel_matrix_in_any_units(scale):
    features = Nystroem("linear", n_components=40, random_state=0).fit_transform(X * scale) / scale
    assert_allclose(features @ features.T, X @ X.T, atol=1e-8)


def test_float32_features_of_a_nearly_singular_kernel():
    line = X[:, :1].astype(np.float32)
    features = Nystroem(random_state=0).fit_transform(line)
    assert_allclose(features @ features.T, rbf_kernel(line), atol=1e-4)


def test_more_components_than_rows():
    with pytest.warns(UserWarning, match="all rows are components"):
        assert Nystroem().fit_transform(X[:7]).shape == (7, 7)
