"""Votes and means, against NumPy on the neighbours of a full sort."""

import numpy as np
import pytest
from distances import hard_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from mlcore.neighbors import KNeighborsClassifier, KNeighborsRegressor

X, Q = hard_table("ties", 120, 4), hard_table("ties", 50, 4, seed=1)
LABELS = np.array(["ash", "elm", "oak"])[np.random.default_rng(0).integers(0, 3, (120, 2))]
TARGETS = hard_table("offset", 120, 3, seed=2)


def inverse_or_matches(d):
    return np.where(d[:, :1] == 0, d == 0, 1 / np.maximum(d, 1e-9))


def gaussian(d):
    return np.exp(-d * d)


WEIGHTS = [("uniform", np.ones_like), ("distance", inverse_or_matches), (gaussian, gaussian)]


def shares_of_neighbors(definition, k=6):
    distances = cdist(Q, X)
    neighbors = distances.argsort(axis=1, kind="stable")[:, :k]
    weights = definition(np.take_along_axis(distances, neighbors, 1))
    return neighbors, weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(("weights", "definition"), WEIGHTS)
def test_votes(weights, definition):
    neighbors, shares = shares_of_neighbors(definition)
    both = KNeighborsClassifier(6, weights=weights).fit(X, LABELS)
    for output, y in enumerate(LABELS.T):
        model = KNeighborsClassifier(6, weights=weights).fit(X, y)
        expected = [(shares * (y[neighbors] == name)).sum(axis=1) for name in model.classes_]
        assert_allclose(model.predict_proba(Q), np.transpose(expected))
        assert_array_equal(model.predict(Q), model.classes_[model.predict_proba(Q).argmax(axis=1)])
        assert_array_equal(both.predict(Q)[:, output], model.predict(Q))
        assert_array_equal(both.predict_proba(Q)[output], model.predict_proba(Q))


@pytest.mark.parametrize(("weights", "definition"), WEIGHTS)
def test_means(weights, definition):
    neighbors, shares = shares_of_neighbors(definition)
    expected = np.einsum("qk,qkt->qt", shares, TARGETS[neighbors])
    model = KNeighborsRegressor(6, weights=weights)
    assert_allclose(model.fit(X, TARGETS).predict(Q), expected, rtol=1e-14)
    assert_allclose(model.fit(X, TARGETS[:, 0]).predict(Q), expected[:, 0], rtol=1e-14)


def test_distance_weights_do_not_overflow_at_tiny_distances():
    model = KNeighborsRegressor(2, weights="distance").fit([[0], [4e-320]], [0, 8])
    assert_allclose(model.predict([[1e-320]]), 2)


def test_as_many_classes_as_rows_need_no_table_of_votes():
    rows = np.arange(200_000)
    model = KNeighborsClassifier(1).fit(rows[:, None], rows)
    assert_array_equal(model.predict(rows[:, None]), rows)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (lambda d: d[:, 0], "returned shape"),
        (lambda d: d + np.inf, "infinity"),
        (lambda d: d - 1, "negative"),
        (np.zeros_like, "zero weights"),
    ],
)
def test_useless_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifier(weights=weights).fit(X, LABELS).predict(Q)
