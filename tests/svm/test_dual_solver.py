"""The solver reaches tol: checked by the optimality conditions, and against LIBSVM's objective."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from distances import hard_table
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from processes import run_python
from scipy.spatial.distance import cdist
from sklearn import svm as libsvm
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from mlcore.svm import SVC, SVR

pytestmark = pytest.mark.kernel


def gram(model, A, B):
    A, B = A.astype(float), B.astype(float)
    if model.kernel == "rbf":
        return np.exp(-model.gamma * cdist(A, B, "sqeuclidean"))
    line = model.gamma * A @ B.T + model.coef0
    return {"linear": A @ B.T, "poly": line**model.degree, "sigmoid": np.tanh(line)}[model.kernel]


def multipliers(model, n):
    b = np.zeros(n)
    b[model.support_] = sp.csr_array(model.dual_coef_).toarray()[0]
    return b


def objective(model, X, t):
    b, epsilon = multipliers(model, len(t)), getattr(model, "epsilon", 0)
    S = X[model.support_]
    curvature = b[model.support_] @ gram(model, S, S) @ b[model.support_]
    return t @ b - epsilon * np.abs(b).sum() - curvature / 2


def assert_optimal(model, X, t, weights=1):
    """t is the regression target, or +-1."""
    b, bounds = multipliers(model, len(t)), model.C * np.broadcast_to(weights, len(t))
    epsilon, low, high = getattr(model, "epsilon", 0), -bounds, bounds
    if isinstance(model, SVC):
        low, high = low * (t < 0), high * (t > 0)
    assert ((low <= b) & (b <= high)).all()
    assert abs(b.sum()) <= 1e-10 * np.abs(b).sum()
    errors = t - gram(model, X, X[model.support_]) @ b[model.support_] - model.intercept_
    rise = (errors - np.where(b < 0, -epsilon, epsilon))[b < high].max()
    fall = (errors + np.where(b > 0, -epsilon, epsilon))[b > low].min()
    assert max(rise - fall, rise, -fall) <= model.tol


def task(kind, n, d, noise=0.5, seed=0):
    X = hard_table("noise", n, d, seed=seed)
    t = np.sin(2 * X[:, 0]) + X[:, -1] + noise * hard_table("noise", n, 1, seed=seed + 1)[:, 0]
    return X, t if kind is SVR else np.where(t > np.median(t), 1.0, -1)


@pytest.mark.parametrize("kind", [SVC, SVR])
@given(
    st.sampled_from(["rbf", "linear", "poly", "sigmoid"]),
    st.sampled_from([2, 17, 150, 700]),
    st.sampled_from([1, 6, 40]),
    st.sampled_from([0.01, 1, 10]),
    st.sampled_from([1e-3, 1e-7]),
    st.sampled_from([0.01, 200]),
    st.sampled_from([np.asarray, np.float32, sp.csr_array]),
    st.integers(0, 99),
)
def test_optimality(kind, kernel, n, d, C, tol, cache_size, form, seed):
    X, t = task(kind, n, d, seed=seed)
    X = X.astype(np.float32).astype(float)
    if form is sp.csr_array:
        X = np.c_[X, np.zeros((n, 10 * d))]
    weights = np.random.default_rng(seed).choice([0.5, 1, 2], n)
    model = kind(kernel=kernel, gamma=0.3 / d, coef0=0.5, C=C, tol=tol, cache_size=cache_size)
    assert_optimal(model.fit(form(X), t, weights), X, t, weights)


@pytest.mark.parametrize("kind", [SVC, SVR])
@pytest.mark.parametrize(
    ("n", "d", "parameters"),
    [
        (4000, 5, {}),
        (2500, 5, {"shrinking": False, "C": 10}),
        (1500, 90, {"cache_size": 3}),
        (2000, 3, {"C": 300}),
        (2000, 8, {"kernel": "linear"}),
    ],
)
def test_the_objective_is_libsvm_s(kind, n, d, parameters):
    X, t = task(kind, n, d)
    model = kind(gamma=1 / d, **parameters).fit(X, t)
    assert_optimal(model, X, t)
    reference = getattr(libsvm, kind.__name__)(gamma=1 / d, **parameters).fit(X, t)
    assert objective(model, X, t) >= objective(reference, X, t) * (1 - 1e-6)
    assert_allclose(model.predict(X[:50]), reference.predict(X[:50]), atol=0.02)


def test_equal_rows_with_opposite_labels():
    X, t = np.ones((600, 2)), np.resize([1.0, -1, 1], 600)
    assert_optimal(SVC(gamma=1.0).fit(X, t), X, t)


@pytest.mark.parametrize("d", [4, 80])
def test_threads_and_their_shares_of_the_cache_change_no_bit(d):
    X = hard_table("noise", 4500, d)
    y = np.digitize(X[:, 0] + X[:, 1] ** 2, [0.3, 1.3])
    with threadpool_limits(1, "openmp"):
        serial = SVC(C=10, cache_size=8).fit(X, y)
    assert_array_equal(SVC(C=10, cache_size=8).fit(X, y).dual_coef_, serial.dual_coef_)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_kernel_memory_stays_within_the_cache(n_classes):
    X, t = task(SVR, 6000, 80)
    y = np.digitize(t, [0, 1][: n_classes - 1])
    tracemalloc.start()
    SVC(cache_size=10).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 2**20 + 2 * X.nbytes  # the whole matrix would take 137 MB


@pytest.mark.parametrize("kind", [SVC, SVR])
def test_badly_scaled_data_ends_with_advice(kind):
    X, t = task(kind, 100, 4)
    with pytest.warns(ConvergenceWarning, match="too slow.*StandardScaler") as caught:
        model = kind(kernel="linear").fit(X * [1e5, 1e5, 10, 1], t)
    assert caught[0].filename == __file__
    assert model.fit_status_ == 1
    assert np.max(model.n_iter_) < 1e7


def test_max_iter_and_overflow():
    X, t = task(SVC, 100, 4)
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        assert SVC(max_iter=3).fit(X, t).n_iter_ == 3
    with pytest.raises(ValueError, match="not finite"):
        SVC(kernel="poly", gamma=1e200).fit(X, t)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_ctrl_c_stops_a_long_fit(n_classes):
    code = """
        import os, signal, sys, threading
        import numpy as np
        from mlcore.svm import SVC
        rng = np.random.default_rng(0)
        X, y = rng.random((400_000, 10)), rng.integers(0, int(sys.argv[1]), 400_000)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            SVC(C=1000).fit(X, y)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_python(code, n_classes).stdout == "stopped\n"
