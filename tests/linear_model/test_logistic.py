"""Logistic regression is judged by its gradient, computed plainly, in standardised units."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning

from mlcore.linear_model import LogisticRegression, SeparationWarning

pytestmark = pytest.mark.kernel


def problem(n, d, n_classes, seed=0, density=0.7):
    rng = np.random.default_rng(seed)
    X = rng.normal(0.5, 1, (n, d)) * (rng.random((n, d)) < density)
    scores = X @ rng.normal(size=(d, n_classes)) / np.sqrt(d * density)
    y = (scores - scores.mean(axis=0) + rng.gumbel(size=scores.shape)).argmax(axis=1)
    y[: 2 * n_classes] = np.arange(2 * n_classes) // 2
    return X, y


def violation(model, X, y, weights=None):
    """The largest distance of the mean objective's subgradient from zero."""
    weights = np.ones(len(y)) if weights is None else weights
    w, scores = model.coef_, X @ model.coef_.T + model.intercept_
    scores = np.c_[np.zeros(len(y)), scores] if len(w) == 1 else scores
    errors = ((softmax(scores, axis=1) - np.eye(scores.shape[1])[y]).T * weights)[-len(w) :]
    centred = X - X.mean(axis=0) * model.fit_intercept
    alpha = model.alpha if model.C is None else 1 / model.C
    slopes, l1 = errors @ centred + (1 - model.l1_ratio) * alpha * w, model.l1_ratio * alpha
    left = np.where(w == 0, np.maximum(abs(slopes) - l1, 0), abs(slopes + l1 * np.sign(w)))
    level = abs(errors.sum(axis=1)).max() * model.fit_intercept
    return max(level, (left / np.maximum(centred.std(axis=0), 1)).max()) / weights.sum()


@given(
    seed=st.integers(0, 10**6),
    shape=st.sampled_from([(60, 1, 2), (90, 7, 2), (80, 9, 3), (150, 4, 9), (30, 60, 5)]),
    penalty=st.tuples(st.sampled_from([0.05, 1, 30]), st.sampled_from([0, 0, 0.5, 1])),
    options=st.tuples(*[st.booleans()] * 4),
)
def test_defaults_reach_the_optimum(seed, shape, penalty, options):
    intercept, weighted, sparse, raw = options
    X, y = problem(*shape, seed)
    X = X * 10.0 ** (np.arange(X.shape[1]) % 7 - 2) if raw else X
    weights = np.arange(len(y)) % 3 if weighted else None
    model = LogisticRegression(C=penalty[0], l1_ratio=penalty[1], fit_intercept=intercept)
    model.fit(sp.csr_array(X) if sparse else X, y, weights)
    assert violation(model, X, y, weights) < 1e-4


@pytest.mark.parametrize("l1_ratio", [0, 0.7])
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "shape",
    [(40_000, 6, 2), (25_000, 10, 4), (200, 3500, 2), (150, 3200, 5), (1500, 120, 12)],
    ids=str,
)
def test_every_route_reaches_the_optimum(shape, convert, l1_ratio):
    """Tall tables start from a sample; wide ones take conjugate gradients or working sets."""
    X, y = problem(*shape, density=0.7 if shape[1] < 1000 else 0.05)
    model = LogisticRegression(l1_ratio=l1_ratio).fit(convert(X), y)
    assert violation(model, X, y) < 1e-4


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine, load_digits])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_real_unscaled_tables(load, l1_ratio):
    X, y = load(return_X_y=True)
    assert violation(LogisticRegression(l1_ratio=l1_ratio).fit(X, y), X, y) < 1e-5


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_a_weak_l1_penalty_on_wide_raw_separable_data(convert, l1_ratio):
    X, y = problem(30, 60, 5, seed=2248)
    X = X * 10.0 ** (np.arange(60) % 7 - 2)
    model = LogisticRegression(C=30, l1_ratio=l1_ratio, fit_intercept=False).fit(convert(X), y)
    assert violation(model, X, y) < 1e-6


def test_the_difference_of_two_timestamps_is_found():
    rng = np.random.default_rng(0)
    start, wait = 1.7e9 + 1e7 * rng.random(30_000), 100 * rng.random(30_000)
    X, y = np.c_[start, start + wait], wait + 10 * rng.logistic(size=30_000) > 50
    np.testing.assert_allclose(LogisticRegression().fit(X, y).coef_, [[-0.1, 0.1]], rtol=0.05)


def separable_cases():
    X, y = problem(300, 3, 2)
    marked = (y == 1) & (np.arange(300) < 30)
    many, labels = problem(6000, 4, 5)
    kinds = np.arange(6000) % 12
    labels[labels == kinds] = (labels[labels == kinds] + 1) % 5
    return {
        "categories_that_each_lack_a_class": (np.c_[many, np.eye(12)[kinds]], labels),
        "wholly": (X, X[:, 0] > 0.3),
        "one_pure_category": (np.c_[X, marked], y),
        "one_class_of_three": load_iris(return_X_y=True),
        "more_columns_than_rows": problem(20, 50, 3),
    }


@pytest.mark.parametrize("case", separable_cases())
def test_separable_data_has_no_maximum(case):
    X, y = separable_cases()[case]
    with pytest.warns(SeparationWarning, match="no maximum"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert model.score(X, y) >= LogisticRegression().fit(X, y).score(X, y) - 0.01


@pytest.mark.parametrize("n_classes", [2, 4])
def test_overlapping_classes_need_no_penalty_even_with_collinear_columns(n_classes):
    X, y = problem(300, 3, n_classes)
    X = np.c_[X, np.eye(3)[np.arange(300) % 3], np.ones(300)]
    model = LogisticRegression(C=np.inf).fit(X, y)
    assert violation(model, X, y) < 1e-7
    assert abs(model.coef_).max() < 10


def test_a_class_without_weight_is_as_if_absent():
    X, y = problem(200, 3, 4)
    found = LogisticRegression(class_weight={0: 0}).fit(X, y).predict_proba(X)
    expected = LogisticRegression().fit(X[y > 0], y[y > 0]).predict_proba(X)
    np.testing.assert_allclose(found, np.c_[np.zeros(200), expected], atol=1e-9)


def test_running_out_of_steps_warns_and_a_warm_start_goes_on():
    X, y = load_wine(return_X_y=True)
    model = LogisticRegression(max_iter=3, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        model.fit(X, y)
    assert model.set_params(max_iter=100).fit(X, y).n_iter_ < LogisticRegression().fit(X, y).n_iter_


@given(
    shape=st.tuples(st.integers(1, 40), st.integers(1, 40), st.integers(3, 8)),
    types=st.tuples(*[st.sampled_from([np.float32, np.float64])] * 2),
    convert=st.sampled_from([np.asarray, sp.csr_array]),
)
def test_scores_follow_coefficients_that_are_set_by_hand(shape, types, convert):
    (n, d, k), rng, model = shape, np.random.default_rng(0), LogisticRegression()
    X = rng.integers(-9, 9, (n, d)).astype(types[0])
    model.coef_, model.intercept_ = rng.integers(-9, 9, (k, d)).astype(types[1]), np.arange(k)
    model.classes_, expected = np.arange(k), X @ model.coef_.T + model.intercept_
    np.testing.assert_array_equal(model.decision_function(convert(X)), expected)
    np.testing.assert_array_equal(model.predict(convert(X)), expected.argmax(axis=1))


@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0, 0), (20, 0), (4, 0.5), (8, 1)])
def test_alpha_is_the_inverse_of_c_as_in_scikit_learn(alpha, l1_ratio):
    X, y = problem(200, 6, 2)
    shared = {"l1_ratio": l1_ratio, "tol": 1e-10}
    ours = LogisticRegression(alpha=alpha, **shared).fit(X, y)
    by_c = LogisticRegression(C=1 / alpha if alpha else np.inf, **shared).fit(X, y)
    theirs = linear_model.LogisticRegression(alpha=alpha, **shared).fit(X, y)
    np.testing.assert_allclose(ours.coef_, by_c.coef_, atol=1e-10)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert ours.solver_ == ("newton-cd" if l1_ratio else "newton-cg")


def test_alpha_and_c_together_are_refused():
    with pytest.raises(ValueError, match="both alpha=2 and C=3"):
        LogisticRegression(alpha=2, C=3).fit(*problem(20, 2, 2))
