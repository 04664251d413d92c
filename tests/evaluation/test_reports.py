"""Splits, decompositions and diagnoses; and what every result can do."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from tables import credit

import mlcore
from mlcore import evaluation as ev
from mlcore.linear_model import LinearRegression, LogisticRegression
from mlcore.naive_bayes import MultinomialNB
from mlcore.neighbors import KNeighborsClassifier
from mlcore.svm import LinearSVC
from mlcore.tree import DecisionTreeClassifier

RNG = np.random.default_rng(0)
NASTY = "<b>$x^{$ & _y"


@given(st.lists(st.integers(1, 60), min_size=2, max_size=4), st.integers(0, 99))
def test_a_split_has_exact_sizes_and_keeps_the_classes_shares(counts, seed):
    y = np.repeat(np.arange(len(counts)), np.add(counts, [20] + [0] * (len(counts) - 1)))
    found = ev.split(np.arange(len(y)), y, dev=5, test=0.2, train_dev=3, random_state=seed)
    assert found["rows"].tolist()[1:] == [3, 5, round(0.2 * len(y))]
    assert sorted(np.concatenate([rows for rows, _ in found])) == list(range(len(y)))
    assert set(found.train[1]) == set(y)
    for rows, labels in found:
        assert np.array_equal(labels, y[rows])
        shares = np.bincount(y) * len(rows) / len(y)
        assert np.abs(np.bincount(labels, minlength=len(counts)) - shares).max() <= len(counts)


@given(st.lists(st.integers(1, 50), min_size=4, max_size=30), st.booleans())
def test_no_group_is_in_two_parts_and_no_part_is_empty(sizes, shuffle):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    found = [set(part) for part, _ in ev.split(groups, groups % 2, groups=groups, shuffle=shuffle)]
    assert all(found)
    assert sum(map(len, found)) == len(sizes)


def test_rows_in_order_of_time_stay_so():
    train, dev, test = ev.split(pd.DataFrame({"t": range(10)}), dev=2, test=1, shuffle=False)
    assert [part[0]["t"].tolist() for part in (train, dev, test)] == [[*range(7)], [7, 8], [9]]


def test_least_squares_has_the_textbook_bias_variance_and_noise():
    def truth(X):
        return X.sum(axis=1) + 0.5 * (X[:, 0] ** 2 - 1)

    X, new = RNG.normal(size=(400, 20)), RNG.normal(size=(8000, 20))
    y, test = truth(X) + RNG.normal(size=400), (new, truth(new) + RNG.normal(size=8000))
    found = ev.bias_variance(LinearRegression(), X, y, test=test, truth=truth)
    assert found.noise == pytest.approx(1, 0.05)
    assert found.variance == pytest.approx(1.5 * 21 / 400, 0.4)
    assert found.bias == pytest.approx(0.5 + 1.5 * 21 / 400, 0.2)
    blind = ev.bias_variance(LinearRegression(), X, y, test=test)
    assert blind.noise is None
    assert blind.loss == pytest.approx(blind.bias + blind.variance) == found.loss


def test_zero_one_loss_is_bias_plus_net_variance():
    X = RNG.normal(size=(600, 2))
    clean = np.array(list("abc"))[np.digitize(X[:, 0], [-0.5, 0.5])]
    y = np.where(RNG.random(600) < 0.2, "a", clean)
    deep, stump = (
        ev.bias_variance(DecisionTreeClassifier(max_depth=d), X, y, n_rounds=30) for d in (None, 1)
    )
    assert deep.loss == pytest.approx(deep.bias + deep.net_variance)
    assert deep.bias < stump.bias
    known = ev.bias_variance(DecisionTreeClassifier(max_depth=2), X, y, truth=clean, n_rounds=30)
    assert known.variance < deep.variance
    assert known.bias < 0.05 < known.noise


@pytest.mark.parametrize(
    ("rates", "problems"),
    [
        ({"train": 0.01, "dev": 0.11}, {"variance"}),
        ({"train": 0.15, "dev": 0.16}, {"bias"}),
        ({"train": 0.15, "dev": 0.30}, {"bias", "variance"}),
        ({"train": 0.005, "dev": 0.01}, set()),
        ({"train": 0.15, "dev": 0.17, "human": 0.13}, set()),
        ({"train": 0.01, "train_dev": 0.015, "dev": 0.1, "test": 0.2}, {"mismatch", "dev overfit"}),
    ],
)
def test_bare_error_rates(rates, problems):
    assert ev.diagnose_errors(**rates).problems == problems


def test_a_percentage_is_not_taken_for_a_rate():
    with pytest.raises(ValueError, match=r"'train'.*0.15 for 15%"):
        ev.diagnose_errors(15, 16)


def test_few_rows_or_no_human_error_are_inconclusive():
    X = RNG.normal(size=(6000, 2))
    y = X[:, 0] > 0
    train, dev, _ = ev.split(X, y)
    assert (
        ev.diagnose(LogisticRegression(), train, dev, human_error=0).verdict == "no problem found"
    )
    blind = ev.diagnose(LogisticRegression(), train, dev)
    assert (blind.verdict, blind.inconclusive) == ("inconclusive", {"bias"})
    assert "never rule it out" in repr(blind)
    few = ev.diagnose(LogisticRegression(), (X[:30], y[:30]), (X[30:40], y[30:40]), human_error=0)
    assert few.verdict == "inconclusive"


def test_a_model_that_has_seen_the_dev_set_is_found_out():
    X = RNG.normal(size=(1500, 4))
    train, dev, test = ev.split(X, X[:, 0] + RNG.normal(size=1500) > 0)
    model = KNeighborsClassifier(1).fit(np.r_[train[0], dev[0]], np.r_[train[1], dev[1]])
    assert "dev overfit" in ev.diagnose(model, train, dev, test, 0.25).problems


FORMS = {
    "pandas": lambda frame: frame,
    "polars": lambda frame: pl.from_pandas(frame),
    "dicts": lambda frame: frame.to_dict("records"),
}


@pytest.mark.filterwarnings("ignore::mlcore.table.NewCategoryWarning")
@pytest.mark.parametrize("form", FORMS)
def test_a_category_that_was_renamed_is_a_mismatch(form):
    (X, y), (X_dev, y_dev) = credit(600), credit(400, seed=1)
    dev = FORMS[form](X_dev.replace({"job": {"vet": "animal doctor"}})), y_dev
    found = ev.diagnose(mlcore.tabular(LogisticRegression()), (FORMS[form](X), y), dev)
    assert found.shifted == ["job"]
    assert "mismatch" in found.problems


@pytest.mark.parametrize("form", [np.array, sp.csr_array, np.ndarray.tolist])
def test_regression_is_judged_in_shares_of_the_variance(form):
    X = RNG.normal(size=(4000, 3))
    y = 1e6 * (X[:, 0] + X[:, 1] ** 2)
    dev = form(X[3000:] + np.array([1, 0, 0])), y[3000:]
    found = ev.diagnose(LinearRegression(), (form(X[:3000]), y[:3000]), dev)
    assert (found.problems, found.shifted) == ({"bias", "mismatch"}, [0])
    assert found.errors["train"] == pytest.approx(2 / 3, abs=0.1)


def test_texts_are_analysed_without_columns():
    y = RNG.integers(2, size=300)
    texts = [["bad film", "good film"][label] for label in y]
    y[:30] ^= 1
    model = make_pipeline(CountVectorizer(), MultinomialNB())
    assert set(ev.error_analysis(model, texts, y).suspects["row"]) <= set(range(30))
    assert "bias" in ev.diagnose(model, (texts, y), (texts, y)).inconclusive


def test_confusions_are_counted_from_the_predictions():
    X = RNG.normal(size=(400, 2))
    y = np.array(list("abc"))[np.digitize(X[:, 0] + RNG.normal(size=400), [-1, 1])]
    found = ev.error_analysis(LinearSVC(), X, y)
    counts = pd.crosstab(y, found.predictions)
    listed = zip(*(found.confusions[name] for name in ("label", "predicted", "rows")), strict=True)
    assert all(counts.loc[label, said] == n for label, said, n in listed)
    assert found.confusions["rows"].sum() == round(found.error * 400)


def test_a_regression_s_slices_and_mistyped_targets():
    X = pd.DataFrame({"x": RNG.normal(size=1000), "z": RNG.random(1000), "w": RNG.random(1000)})
    inside = (X["z"] > 0.7) & (X["w"] < 0.3)
    y = X["x"] + RNG.normal(size=1000) * np.where(inside, 0.25, 0.1) + 9 * (X.index == 7)
    found = ev.error_analysis(LinearRegression(), X, y)
    assert inside[found.slice_rows[0]].mean() > 0.7
    assert found.suspects["row"][0] == 7


def results():
    X, y = credit(300)
    X, y = X.rename(columns={"job": NASTY}), np.where(y == "bad", NASTY, y)
    y[X[NASTY] == "cook"] = RNG.choice([NASTY, "good"], np.sum(X[NASTY] == "cook"))
    model, grid = mlcore.tabular(LogisticRegression()), {"estimator__C": [0.01, 1, 100]}
    weights = [None, {NASTY: 2, "good": 1}]
    return {
        "split": lambda: ev.split(X, y),
        "evaluate": lambda: ev.evaluate(model, X, y, scoring={NASTY: "accuracy"}),
        "compare": lambda: ev.compare({NASTY: model}, X, y, cv=3),
        "differences": lambda: ev.compare({NASTY: model}, X, y, cv=3).differences,
        "tune": lambda: ev.tune(model, X, y, grid),
        "tune two": lambda: ev.tune(model, X, y, grid | {"estimator__class_weight": weights}),
        "size": lambda: ev.score_by_size(model, X, y),
        "parameter": lambda: ev.score_by_parameter(model, X, y, "estimator__class_weight", weights),
        "bias_variance": lambda: ev.bias_variance(model, X, y, n_rounds=3),
        "diagnose": lambda: ev.diagnose(model, *ev.split(X, y)),
        "errors": lambda: ev.diagnose_errors(0.1, 0.2),
        "analysis": lambda: ev.error_analysis(model, X, y),
    }


@pytest.mark.parametrize("name", results())
def test_every_result_prints_renders_and_plots_with_text_as_text(name):
    found = pickle.loads(pickle.dumps(results()[name]()))
    assert repr(found).startswith(found.title)
    assert "<b>" not in found._repr_html_()
    assert len(found.to_frame()) == len(found)
    figure = Figure()
    assert found.plot(figure.subplots()).has_data()
    figure.draw_without_rendering()


def test_long_labels_stay_distinct_and_apart():
    stem = "a model that has been given a long and careful description of itself, " * 2
    models = {f"{stem}{k}": KNeighborsClassifier(k) for k in range(1, 5)}
    found = ev.compare(models, RNG.normal(size=(40, 2)), [0, 1] * 20, cv=2)
    ax = found.differences.plot()
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    pyplot.close(ax.figure)
    assert len({label.get_text() for label in ax.get_yticklabels()}) == len(boxes) == 10
    assert all(upper.y0 > lower.y1 for upper, lower in pairwise(boxes))
