"""Cross-validation, comparison and tuning, against scikit-learn's loops and the formulae."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy import stats
from sklearn import linear_model, model_selection
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris, make_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.stats.multitest import multipletests
from tables import credit

import mlcore
from mlcore import ensemble
from mlcore.evaluation import _grid, compare, evaluate, score_by_parameter, score_by_size, tune
from mlcore.linear_model import ElasticNet, Lasso, LogisticRegression, Ridge
from mlcore.metrics import pairwise_distances
from mlcore.mixture import GaussianMixture
from mlcore.naive_bayes import GaussianNB
from mlcore.neighbors import KNeighborsClassifier, KNeighborsRegressor
from mlcore.tree import DecisionTreeClassifier

CLASSES = make_classification(200, 6, flip_y=0.1, random_state=0)
NUMBERS = load_diabetes(return_X_y=True)
FOLDS = KFold(4, shuffle=True, random_state=0)
ERRORS = ["neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"]


@pytest.mark.parametrize(
    ("model", "data", "scoring"),
    [
        *((Ridge(), NUMBERS, name) for name in (None, *ERRORS)),
        *((linear_model.LogisticRegression(), CLASSES, name) for name in (None, "roc_auc")),
        (GaussianMixture(random_state=0), (CLASSES[0], None), None),
        (LogisticRegression(), (sp.coo_array(CLASSES[0]), CLASSES[1].tolist()), None),
        (
            KNeighborsClassifier(metric="precomputed"),
            (pairwise_distances(CLASSES[0]), CLASSES[1]),
            None,
        ),
    ],
)
def test_the_scores_and_their_corrected_error(model, data, scoring):
    found = evaluate(model, *data, cv=FOLDS, scoring=scoring)
    scores = cross_val_score(model, *data, cv=FOLDS, scoring=scoring)
    np.testing.assert_allclose(found.scores, scores, rtol=1e-12)
    assert found.standard_error == pytest.approx(scores.std(ddof=1) * (1 / 4 + 1 / 3) ** 0.5, 1e-4)


def test_sorted_rows_do_not_mislead():
    assert evaluate(GaussianNB(), *load_iris(return_X_y=True), cv=3).mean > 0.9
    line = np.arange(100.0)
    assert evaluate(KNeighborsRegressor(), line[:, None], line).mean > 0.99


def test_groups_and_time_keep_a_model_from_peeking():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(80), 5)
    X, y = rng.normal(size=(80, 3))[groups], rng.integers(2, size=80)[groups]
    assert evaluate(KNeighborsClassifier(1), X, y).mean > 0.95
    assert evaluate(KNeighborsClassifier(1), X, y, groups=groups).mean < 0.7
    assert evaluate(KNeighborsClassifier(1), X, y, cv=TimeSeriesSplit(7)).mean < 0.7


def test_weights_count_in_fitting_and_in_scoring():
    X, y = NUMBERS
    weights, model = np.arange(len(y)) % 3, Ridge()
    expected = [
        model.fit(X[a], y[a], weights[a]).score(X[b], y[b], weights[b]) for a, b in FOLDS.split(X)
    ]
    np.testing.assert_allclose(
        evaluate(model, X, y, cv=FOLDS, sample_weight=weights).scores, expected
    )


def test_processes_give_the_same_scores_and_a_bar_is_shown(capsys):
    found = evaluate(Ridge(), *NUMBERS, scoring=["r2", ERRORS[0]], n_jobs=2, verbose=True)
    assert "5/5" in capsys.readouterr().err
    assert found.mean == pytest.approx(evaluate(Ridge(), *NUMBERS).mean)
    assert capsys.readouterr().err == ""


def test_paired_tests_follow_the_formula_and_holm():
    models = {depth: DecisionTreeClassifier(max_depth=depth, random_state=0) for depth in (1, 3, 9)}
    found = compare(models, *CLASSES, "roc_auc", cv=FOLDS)
    scores = {
        str(d): cross_val_score(m, *CLASSES, cv=FOLDS, scoring="roc_auc") for d, m in models.items()
    }
    table = found.differences.to_frame()
    table = table[~table.index.str.contains("baseline")]
    gaps = np.array([np.subtract(*map(scores.get, pair.split(" - "))) for pair in table.index])
    t = gaps.mean(axis=1) / np.sqrt(gaps.var(axis=1, ddof=1) * (1 / 4 + 1 / 3))
    np.testing.assert_allclose(table["p"], multipletests(2 * stats.t.sf(t, 3), method="holm")[1])
    assert found.best == max(scores, key=lambda name: scores[name].mean())
    assert found.to_frame().loc["(baseline)", "roc_auc"] == 0.5


def test_the_best_model_within_the_limits_or_none():
    X, y = CLASSES
    models = {"forest": ensemble.RandomForestClassifier(random_state=0), "nb": GaussianNB()}
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0) ^ (X[:, 2] > 1)
    assert compare(models, X, y, cv=3).best == "forest"
    small = compare(models, X, y, cv=3, satisfice={"size_kb": 20, "latency_us": 1e9})
    assert (small.best, type(small.best_model)) == ("nb", GaussianNB)
    for limits in ({"latency_us": 0}, {"recall": 1.5}):
        none = compare(models, X, y, cv=3, satisfice=limits)
        assert none.best is none.best_model is None
        assert "No model meets" in repr(none)
    with pytest.raises(ValueError, match="cannot limit 'latency'"):
        compare(models, X, y, satisfice={"latency": 200})


def test_a_model_that_learns_nothing_is_called_out():
    X = np.random.default_rng(0).normal(size=(len(NUMBERS[1]), 3))
    assert "not shown to beat a baseline" in repr(compare([Ridge(), Ridge(9)], X, NUMBERS[1]))


ALPHAS = {"alpha": [1, 0.01, 30, 0.1, 1]}
BOOSTER = ensemble.HistGradientBoostingClassifier(random_state=0)
PATHS = [
    (KNeighborsClassifier(weights="distance"), CLASSES, {"n_neighbors": [9, 1, 4], "p": [1, 2]}),
    (KNeighborsRegressor(), NUMBERS, {"n_neighbors": np.arange(1, 6)}),
    (Ridge(), NUMBERS, ALPHAS),
    (Ridge(), (NUMBERS[0] * np.logspace(-6, 6, 10) + 1e3, NUMBERS[1]), ALPHAS),
    (Lasso(tol=1e-12), NUMBERS, ALPHAS),
    (ElasticNet(tol=1e-12), (sp.csr_array(NUMBERS[0]), NUMBERS[1]), ALPHAS),
    (ensemble.RandomForestClassifier(random_state=0), CLASSES, {"n_estimators": [7, 2, 4]}),
    (ensemble.ExtraTreesRegressor(random_state=0), NUMBERS, {"n_estimators": [1, 5]}),
    (BOOSTER, load_iris(return_X_y=True), {"max_iter": [9, 2]}),
    (
        clone(BOOSTER).set_params(early_stopping=True, n_iter_no_change=2),
        CLASSES,
        {"max_iter": [3, 60, 90]},
    ),
    (make_pipeline(StandardScaler(), Ridge()), NUMBERS, {"ridge__alpha": [1, 100]}),
    (mlcore.tabular(BOOSTER), credit(200), {"estimator__max_iter": [2, 9]}),
    (mlcore.tabular(KNeighborsClassifier()), credit(200), {"estimator__n_neighbors": [2, 9]}),
]


@pytest.mark.parametrize("own_score", [True, False])
@pytest.mark.parametrize(("model", "data", "grid"), PATHS)
def test_shared_fits_score_as_separate_ones_do(model, data, grid, own_score, monkeypatch):
    scoring = "neg_log_loss" if hasattr(model, "predict_proba") else "explained_variance"
    options = {"cv": FOLDS, "scoring": None if own_score else scoring}
    search = GridSearchCV(model, grid, **options).fit(*data)
    monkeypatch.setattr(_grid, "fitted", None)  # so no candidate can have a fit of its own
    found = tune(model, *data, grid, **options)
    scores = list(found.columns.values())[len(grid)]
    np.testing.assert_allclose(scores, search.cv_results_["mean_test_score"], rtol=1e-6, atol=1e-9)
    assert found.best_params == search.best_params_
    np.testing.assert_array_equal(found.best_model.predict(data[0]), search.predict(data[0]))


@pytest.mark.parametrize(
    ("model", "name", "values", "simplest"),
    [
        (Ridge(), "alpha", np.logspace(-3, 2, 11), max),
        (KNeighborsRegressor(), "n_neighbors", range(1, 200, 9), max),
        (ensemble.RandomForestRegressor(random_state=0), "n_estimators", [30, 1, 9, 20], min),
    ],
)
def test_the_one_standard_error_rule(model, name, values, simplest):
    found = tune(model, *NUMBERS, {name: values}, "1se")
    top = found["r2"].argmax()
    near = found[name][found["r2"] >= found["r2"][top] - found["standard_error"][top]]
    assert found.best_params == {name: simplest(near)} != {name: found[name][top]}


def test_failed_candidates_are_set_aside_unless_all_fail():
    with pytest.warns(FitFailedWarning, match="1 of the candidates.*n_neighbors = 999"):
        found = tune(KNeighborsClassifier(), *CLASSES, {"n_neighbors": [999, 5]})
    assert found.best_params == {"n_neighbors": 5}
    with pytest.raises(ValueError, match=r"NaN for every candidate.*'alpha'"):
        tune(Ridge(), *NUMBERS, {"alpha": [-1, -2]})
    for call in (
        lambda **o: tune(Ridge(), *NUMBERS, ALPHAS, **o),
        lambda **o: evaluate(Ridge(), *NUMBERS, **o),
    ):
        with pytest.raises(ValueError, match="NaN"):
            call(scoring=lambda *_: np.nan)


def test_curves_agree_with_scikit_learn_s():
    model, options = KNeighborsClassifier(), {"cv": FOLDS}
    found = score_by_parameter(model, *CLASSES, "n_neighbors", [1, 5, 25], **options)
    train, dev = model_selection.validation_curve(
        model, *CLASSES, param_name="n_neighbors", param_range=[1, 5, 25], **options
    )
    np.testing.assert_allclose([found["train"], found["dev"]], [train.mean(1), dev.mean(1)])
    by_size = score_by_size(model, *CLASSES, [0.1, 150], **options)
    assert by_size["size"].tolist() == [15, 150]
    assert by_size["dev"][0] < by_size["dev"][1] == pytest.approx(dev[1].mean())
