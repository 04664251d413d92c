"""SGD with a set rate follows the textbook's loop; with "auto" it approaches the same optimum."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model as reference

from mlcore.linear_model import (
    ElasticNet,
    LinearRegression,
    LogisticRegression,
    SGDClassifier,
    SGDRegressor,
)

pytestmark = pytest.mark.kernel
FIXED = {"shuffle": False, "tol": None, "max_iter": 3}


def problem(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.7)
    return X, X @ rng.normal(size=d) / np.sqrt(d) + 0.3 * rng.normal(size=n)


def classes_of(y, n_classes):
    return y.argsort().argsort() * n_classes // len(y)


def textbook_descent(X, y, weights, batch_size, momentum, average, intercept_gain):
    A, gains = np.c_[X, np.ones(len(X))], np.r_[np.ones(X.shape[1]), intercept_gain]
    w, velocity, visited = np.zeros(A.shape[1]), 0, []
    for start in list(range(0, len(X), batch_size)) * 3:
        rows, rate = slice(start, start + batch_size), 0.02 / (len(visited) + 1) ** 0.3
        errors = (A[rows] @ w - y[rows]) * weights[rows]
        velocity = momentum * velocity - rate * gains * (errors @ A[rows]) / len(errors)
        w = w * np.r_[np.full(X.shape[1], 1 - rate * 0.1 / (1 - momentum)), 1] + velocity
        visited.append(w)
    return np.mean(visited[average - 1 :], axis=0) if average else w


@given(
    shape=st.tuples(st.integers(5, 150), st.integers(1, 20)),
    settings=st.tuples(st.sampled_from([1, 7, None]), st.sampled_from([0, 0.6]), st.integers(0, 3)),
    sparse=st.booleans(),
)
def test_batches_momentum_and_averaging_follow_the_textbook(shape, settings, sparse):
    (X, y), (batch_size, momentum, average) = problem(*shape), settings
    weights = 1 + np.arange(len(y)) % 2 / 2
    model = SGDRegressor(alpha=0.1, eta0=0.02, power_t=0.3, average=average, **FIXED)
    model.set_params(batch_size=batch_size, momentum=momentum)
    model.fit(sp.csr_array(X) if sparse else X, y, sample_weight=weights)
    gain = 0.01 if sparse else 1
    expected = textbook_descent(X, y, weights, batch_size or len(y), momentum, average, gain)
    np.testing.assert_allclose(np.r_[model.coef_, model.intercept_], expected, atol=1e-10)


@given(
    loss=st.sampled_from(sorted(reference.SGDClassifier.loss_functions)),
    schedule=st.sampled_from(["constant", "optimal", "invscaling", "pa1", "pa2"]),
    shape=st.tuples(st.sampled_from([2, 3, 6, 11]), st.sampled_from([3, 16, 300])),
    options=st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_a_set_rate_keeps_scikit_learns_meaning(loss, schedule, shape, options):
    X, y = problem(80, shape[1])
    X[:, 0] += 0.1  # scikit-learn's "pa1" neither counts nor decays at a row of zeros
    X, y = X / np.sqrt(shape[1]) / 2, classes_of(y, shape[0])
    X = sp.csr_matrix(X) if options[0] else X
    settings = {
        "loss": "hinge" if schedule.startswith("pa") else loss,
        "learning_rate": schedule,
        "class_weight": {1: 1.2} if options[1] else None,
    }
    settings |= FIXED | {"eta0": 0.05, "alpha": 0.3, "l1_ratio": 0.02}
    settings["penalty"] = "elasticnet" if options[2] and not options[0] else "l2"
    ours, theirs = (kind(**settings).fit(X, y) for kind in (SGDClassifier, reference.SGDClassifier))
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-8)
    assert ours.t_ == theirs.t_


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_auto_keeps_the_objective_on_raw_columns(convert, l1_ratio):
    X, y = problem(2000, 5)
    X, y = X * [1e4, 30, 1, 0.3, 1e-3] + [1.7e9, 0, 5, 0, 0], y + 1e3
    model = SGDRegressor(penalty="elasticnet", alpha=0.05, l1_ratio=l1_ratio, random_state=0)
    model.set_params(tol=None, max_iter=60).fit(convert(X), y)
    best = ElasticNet(0.05, l1_ratio=l1_ratio).fit(X, y)
    np.testing.assert_allclose(model.coef_ * X.std(axis=0), best.coef_ * X.std(axis=0), atol=0.02)
    assert l1_ratio == 0 or model.coef_[-1] == 0


@pytest.mark.parametrize("loss", sorted(reference.SGDRegressor.loss_functions))
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_every_regression_loss_is_useful_in_any_unit(loss, unit):
    X, y = problem(1000, 4)
    X, y = X * [500, 10, 1, 1e5] + 2000, y * unit
    model = SGDRegressor(loss, penalty=None, epsilon=0.1 * min(unit, 1), random_state=0).fit(X, y)
    assert model.score(X, y) > LinearRegression().fit(X, y).score(X, y) - 0.02


@pytest.mark.parametrize("loss", sorted(reference.SGDClassifier.loss_functions))
def test_every_classification_loss_is_useful_on_raw_columns(loss):
    X, y = problem(2000, 4)
    X, y = X * [500, 10, 1, 1e5] + 2000, y > 0
    found = SGDClassifier(loss, average=loss == "perceptron", random_state=0).fit(X, y).score(X, y)
    assert found > LogisticRegression().fit(X, y).score(X, y) - 0.02


@pytest.mark.parametrize("settings", [{"batch_size": 32}, {"batch_size": None}, {"momentum": 0.9}])
def test_auto_suits_batches_and_momentum(settings):
    X, y = problem(1000, 10)
    model = SGDRegressor(random_state=0, **settings).fit(X * 100 + 7, y)
    assert model.score(X * 100 + 7, y) > LinearRegression().fit(X, y).score(X, y) - 0.01
    assert len(model.loss_curve_) == model.n_iter_


def test_the_curve_of_plain_gradient_descent_is_the_falling_objective():
    X, y = problem(100, 3)
    model = SGDRegressor(penalty=None, batch_size=None, **FIXED).fit(X, y)
    assert model.loss_curve_[0] == pytest.approx(y.var() / 2)
    assert (np.diff(model.loss_curve_) < 0).all()


@pytest.mark.parametrize(("eta0", "unit"), [(0.01, 1000), (1.0, 1)])
def test_a_set_rate_that_diverges_raises(eta0, unit):
    X, y = problem(40, 10)
    with pytest.raises(ValueError, match=r"diverged.*eta0"):
        SGDRegressor(eta0=eta0, learning_rate="constant", **FIXED).fit(X * unit, y)


@pytest.mark.parametrize("eta0", ["auto", 0.01])
@pytest.mark.parametrize("settings", [{}, {"average": 50}, {"momentum": 0.5, "batch_size": 5}])
def test_partial_fits_add_up_to_a_fit_even_through_a_pickle(eta0, settings):
    X, y = problem(100, 6)
    X, y = X + 3, classes_of(y, 3)
    model = SGDClassifier("log_loss", eta0=eta0, random_state=0, tol=None, max_iter=3, **settings)
    expected = pickle.loads(pickle.dumps(model)).fit(X, y)
    for _ in range(3):
        model = pickle.loads(pickle.dumps(model.partial_fit(X, y, classes=[0, 1, 2])))
    np.testing.assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-8)
    np.testing.assert_allclose(model.loss_curve_, expected.loss_curve_)


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_a_stream_of_single_raw_rows_is_learnt(convert):
    X, y = problem(600, 3)
    X, model = X * [1e4, 1, 50] + [1e7, 0, 0], SGDClassifier(random_state=0)
    for row, label in zip(X, y > 0, strict=True):
        model.partial_fit(convert(row[None]), [label], classes=[False, True])
    assert model.score(X, y > 0) > LogisticRegression().fit(X, y > 0).score(X, y > 0) - 0.05


def test_a_stream_of_hashed_words_matches_one_without_the_empty_columns():
    X = sp.random_array((400, 3000), density=0.004, rng=0, format="csr")
    y = X @ np.sin(np.arange(3000)) > 0
    hashed = sp.csr_array((X.data, 20 * X.indices, X.indptr), shape=(400, 60_000))
    plain, spread = (SGDClassifier(average=True, random_state=0) for _ in range(2))
    for rows in np.arange(400).reshape(8, -1):
        plain.partial_fit(X[rows], y[rows], classes=[False, True])
        spread.partial_fit(hashed[rows], y[rows], classes=[False, True])
    np.testing.assert_allclose(spread.coef_[:, ::20], plain.coef_, atol=1e-9)


def test_sorted_narrow_rows_are_all_visited_and_well_mixed():
    """At this size rows are shuffled in runs."""
    X, y = problem(150_003, 8)
    X, y = X[y.argsort()], np.sort(y)
    still = SGDRegressor(eta0=1e-300, tol=None, max_iter=1).fit(X, y)
    assert still.loss_curve_ == [pytest.approx(np.mean(y**2) / 2, rel=1e-12)]
    model = SGDRegressor(tol=None, max_iter=1, random_state=0).fit(X, y)
    assert model.score(X, y) > LinearRegression().fit(X, y).score(X, y) - 0.002


def test_early_stopping_trains_on_the_rest_only():
    X, y = problem(200, 3)
    model = SGDClassifier(early_stopping=True, validation_fraction=0.25, random_state=0)
    assert model.fit(X, y > 0).t_ == 150 * model.n_iter_ + 1
