"""Attributes and outputs mean what scikit-learn's do."""

import numpy as np
import pytest
import scipy.sparse as sp
from distances import hard_table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm as libsvm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score

from mlcore.svm import SVC, SVR

X, Q = hard_table("noise", 160, 5), hard_table("noise", 55, 5, seed=1)
TARGET = X[:, 0] + np.sin(2 * X[:, 1])


def labels(n_classes):
    return np.array(list("dbeac"))[TARGET.argsort().argsort() * n_classes // len(X)]


def dense(value):
    return value.toarray() if sp.issparse(value) else value


def widened(M):
    return sp.csr_matrix(np.c_[M, np.zeros((len(M), 60))])


@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix, widened])
def test_tight_fits_agree_with_libsvm(n_classes, kernel, form):
    name, y = ("SVC", labels(n_classes)) if n_classes else ("SVR", TARGET)
    parameters = {"kernel": kernel, "tol": 1e-8, "coef0": 1}
    parameters |= {"class_weight": {"d": 3}} if n_classes else {}
    ours = (SVC if n_classes else SVR)(**parameters).fit(form(X + 0.5), y)
    theirs = getattr(libsvm, name)(**parameters).fit(form(X + 0.5), y)
    names = ["support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_"]
    for attribute in names + ["coef_"] * (kernel == "linear"):
        got, expected = getattr(ours, attribute), getattr(theirs, attribute)
        assert sp.issparse(got) == sp.issparse(expected)
        assert_allclose(dense(got), dense(expected), atol=2e-3, err_msg=attribute)
    if not n_classes:
        assert_allclose(ours.predict(form(Q)), theirs.predict(form(Q)), atol=1e-3)
        return
    for options in ({}, {"decision_function_shape": "ovo"}, {"break_ties": True}):
        options = {"decision_function_shape": "ovr"} | options
        got, expected = (model.set_params(**options) for model in (ours, theirs))
        assert_array_equal(got.predict(form(Q)), expected.predict(form(Q)))
        assert_allclose(
            got.decision_function(form(Q)), expected.decision_function(form(Q)), atol=1e-3
        )


@pytest.mark.parametrize("cache_size", [0.01, 200])
def test_precomputed_and_callable_kernels_give_the_same_model(cache_size):
    y, options = labels(3), {"tol": 1e-9, "cache_size": cache_size}
    expected = SVC(gamma=0.2, **options).fit(X, y).decision_function(Q)
    given = SVC(kernel="precomputed", **options).fit(rbf_kernel(X), y)
    assert_allclose(given.decision_function(rbf_kernel(Q, X)), expected, atol=1e-7)
    called = SVC(kernel=rbf_kernel, **options).fit(X, y)
    assert_allclose(called.decision_function(Q), expected, atol=1e-7)
    assert_allclose(cross_val_score(given, rbf_kernel(X), y), cross_val_score(called, X, y))


def test_a_kernel_on_strings():
    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A])

    model = SVC(kernel=shared_letters).fit(["abc", "ab", "xyz", "yz"], [0, 0, 1, 1])
    assert model.predict(["cab", "zy"]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="kernel returned shape"):
        SVC(kernel=lambda A, B: np.eye(3)).fit(X, labels(2))


def test_calibration_gives_probabilities_as_good_as_libsvm_s():
    y = labels(3)
    ours, theirs = (
        CalibratedClassifierCV(kind(), ensemble=False).fit(X[:110], y[:110]).predict_proba(X[110:])
        for kind in (SVC, libsvm.SVC)
    )
    assert_allclose(ours, theirs, atol=0.02)
    assert log_loss(y[110:], ours) < 0.7 * np.log(3)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_one_column_far_from_zero_spoils_nothing(kernel):
    shift = [1.7e9, 0, 0, 0, 0]
    plain = SVR(kernel=kernel, gamma=1 / X.var(axis=0).sum(), tol=1e-6).fit(X, TARGET).predict(Q)
    shifted = SVR(kernel=kernel, tol=1e-6).fit(X + shift, TARGET + 1e9).predict(Q + shift)
    assert_allclose(shifted - 1e9, plain, atol=1e-4)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_units_beyond_float32_s_squares(scale):
    expected = SVR(tol=1e-6).fit(X, TARGET).predict(Q)
    for dtype in (np.float64, np.float32):
        model = SVR().fit((X * scale).astype(dtype), TARGET)
        assert_allclose(model.predict((Q * scale).astype(dtype)), expected, atol=5e-3)


def test_a_class_without_weight_is_left_out():
    y = labels(3)
    model = SVC().fit(X, y, y != "d")
    expected = SVC().fit(X[y != "d"], y[y != "d"])
    assert_array_equal(model.classes_, ["b", "e"])
    assert_array_equal(model.decision_function(Q), expected.decision_function(Q))
    assert_array_equal(X[model.support_], expected.support_vectors_)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_tube_that_holds_every_row_has_no_support_vectors(kernel):
    model = SVR(kernel=kernel, epsilon=10).fit(X, TARGET)
    assert model.n_support_ == 0
    assert_allclose(model.predict(Q), (TARGET.max() + TARGET.min()) / 2)
