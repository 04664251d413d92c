"""Unequal costs, and choosing what to label."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits, load_iris
from sklearn.frozen import FrozenEstimator
from tables import credit

import mlcore
from mlcore.active import ActiveLearner
from mlcore.decision import MinimumCost
from mlcore.evaluation import evaluate
from mlcore.linear_model import LogisticRegression, Ridge
from mlcore.svm import LinearSVC

X, Y = load_iris(return_X_y=True)
X, NAMES = X[:, :2], np.array(["a", "b", "c"])[Y]
MODEL = FrozenEstimator(LogisticRegression().fit(X, Y))


@given(st.lists(st.floats(-5, 5), min_size=9, max_size=9), st.floats(-5, 5))
def test_no_decision_has_a_lower_expected_cost(costs, reject_cost):
    costs = np.reshape(costs, (3, 3))
    decided = MinimumCost(MODEL, costs, reject_cost=reject_cost).fit(X, Y).predict(X[::9])
    for choice, shares in zip(decided, MODEL.predict_proba(X[::9]), strict=True):
        risks = [sum(shares[true] * costs[true, said] for true in range(3)) for said in range(3)]
        assert [*risks, reject_cost][choice] <= min(*risks, reject_cost) + 1e-12


def test_rejection_follows_chow_s_rule_and_is_scored_by_its_cost():
    model = MinimumCost(LogisticRegression(), {}, reject_cost=0.3).fit(X, NAMES)
    rejected = model.predict(X) == "reject"
    assert np.array_equal(rejected, model.predict_proba(X).max(axis=1) < 0.7)
    cost = np.where(rejected, 0.3, model.predict(X) != NAMES).mean()
    assert model.score(X, NAMES) == pytest.approx(-cost)
    assert evaluate(model, X, NAMES).mean == pytest.approx(-cost, abs=0.04)


def test_decisions_over_a_frozen_model_can_be_saved(tmp_path):
    model = MinimumCost(MODEL, {(1, 2): 9}).fit(X[:3], Y[:3])
    mlcore.save(model, tmp_path / "model")
    assert np.array_equal(mlcore.load(tmp_path / "model").predict(X), model.predict(X))


def test_costs_by_label_do_not_depend_on_their_order():
    matrix = np.array([[0, 1, 1], [1, 0, 5], [1, 1, 0]])
    frame = pd.DataFrame(matrix, list("abc"), list("abc")).iloc[::-1, [1, 2, 0]]
    for costs in (frame, {("b", "c"): 5}):
        assert np.array_equal(MinimumCost(LogisticRegression(), costs).fit(X, NAMES).costs_, matrix)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MinimumCost(MODEL, np.eye(2)), r"shape \(2, 2\)"),
        (MinimumCost(MODEL, {("a", "b"): 2}), "no .* pair of"),
        (MinimumCost(MODEL, {(0, 1): np.nan}), "finite"),
        (MinimumCost(MODEL, {}, reject_cost=1, reject_label=2), "2 is a class"),
        (MinimumCost(LinearSVC(), {}), "no predict_proba"),
    ],
)
def test_bad_costs_are_named(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(X, Y)


def test_each_strategy_picks_what_it_says():
    shares = MODEL.predict_proba(X)
    margins, entropies = np.diff(np.sort(shares))[:, -1], -(shares * np.log(shares)).sum(axis=1)
    for strategy, wanted in (("margin", -margins), ("entropy", entropies)):
        picked = ActiveLearner(LogisticRegression(), strategy).teach(X, Y).query(X, 5)
        np.testing.assert_allclose(wanted[picked], np.sort(wanted)[::-1][:5])
    line = ActiveLearner(Ridge(), "committee", random_state=0).teach(X[:, :1], X[:, 1])
    assert line.query([[6], [60], [5]]).tolist() == [1]


@pytest.mark.parametrize("strategy", ["margin", "entropy", "committee"])
def test_asking_beats_labelling_at_random(strategy):
    X, y = load_digits(return_X_y=True)
    learner, asked = ActiveLearner(LogisticRegression(), strategy, random_state=0), []
    while len(asked) < 200:
        rows = learner.query(X, 20, exclude=asked).tolist()
        learner.teach(X[rows], y[rows])
        asked += rows
    assert len(set(asked)) == 200
    rows = np.random.default_rng(0).choice(len(y), 200, replace=False)
    assert learner.score(X, y) > LogisticRegression().fit(X[rows], y[rows]).score(X, y) + 0.01


@pytest.mark.parametrize("form", [lambda X: X, pl.from_pandas, lambda X: X.to_dict("records")])
def test_teaching_goes_on_after_one_class_a_failure_and_a_file(form, tmp_path):
    X, y = credit(60)
    order = np.argsort(y, kind="stable")
    X, y = form(X.iloc[order]), y[order]
    learner = ActiveLearner(mlcore.tabular(LogisticRegression())).teach(X[:9], y[:9])
    assert len(learner.query(X, 3)) == 3
    with pytest.raises(ValueError, match="not of the kind"):
        learner.teach(X[9:10], [1])
    mlcore.save(learner.teach(X[9:50], y[9:50]), tmp_path / "learner")
    learner = mlcore.load(tmp_path / "learner").teach(X[50:], y[50:])
    expected = mlcore.tabular(LogisticRegression()).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(learner.predict_proba(X), expected)


def test_sparse_rows_and_a_model_without_probabilities():
    rows = sp.csr_array(X)
    learner = ActiveLearner(LinearSVC()).teach(rows[:60], Y[:60]).teach(rows[60:100], Y[60:100])
    assert learner.query(rows)[0] == np.abs(learner.model_.decision_function(rows)).argmin()


def test_excluded_rows_may_be_a_set_and_must_be_in_the_pool():
    learner, pool = ActiveLearner(LogisticRegression()), [[0], [1], [2]]
    assert learner.query(pool, exclude={0, 2}).tolist() == [1]
    with pytest.raises(ValueError, match="among the 3 rows"):
        learner.query(pool, exclude=[3])
