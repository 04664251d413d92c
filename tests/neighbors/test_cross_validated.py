"""One search per fold gives what a refit for every k would."""

import numpy as np
import pytest
import scipy.sparse as sp
from distances import hard_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import get_scorer, mean_absolute_error, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneOut, cross_val_predict

from mlcore._core.selection import GridEdgeWarning
from mlcore.neighbors import (
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    KNeighborsRegressor,
    KNeighborsRegressorCV,
)

pytestmark = pytest.mark.filterwarnings("ignore::mlcore._core.selection.GridEdgeWarning")
X = hard_table("noise", 90, 3)
TARGETS = X[:, :2] + 0.7 * hard_table("noise", 90, 2, seed=1)
KS = [1, 2, 5, 12]
CLASSIFIER = KNeighborsClassifierCV, KNeighborsClassifier
REGRESSOR = KNeighborsRegressorCV, KNeighborsRegressor


def by_rank(d):
    return np.broadcast_to(np.arange(d.shape[1], 0, -1), d.shape)


def on_other_rows(model, X, y):
    return get_scorer("accuracy")(model, X[::2], y[::2])


@pytest.mark.parametrize(
    ("kinds", "y", "scoring"),
    [
        (CLASSIFIER, np.where(TARGETS[:, 0] > 0, "yes", "no"), None),
        (CLASSIFIER, TARGETS > 0, None),
        (CLASSIFIER, TARGETS[:, 0] > 0, "roc_auc"),
        (CLASSIFIER, TARGETS[:, 0] > 0, on_other_rows),
        (REGRESSOR, TARGETS, None),
        (REGRESSOR, TARGETS[:, 0] + 1e9, "neg_mean_absolute_error"),
    ],
)
@pytest.mark.parametrize("weights", ["uniform", "distance", by_rank])
def test_folds_match_a_grid_search(kinds, y, scoring, weights):
    model = kinds[0](KS, cv=4, scoring=scoring, weights=weights).fit(X, y)
    grid = GridSearchCV(kinds[1](weights=weights), {"n_neighbors": KS}, cv=4, scoring=scoring)
    grid.fit(X, y)
    table = np.array([grid.cv_results_[f"split{i}_test_score"] for i in range(4)])
    assert_allclose([model.cv_results_[f"split{i}_test_score"] for i in range(4)], table)
    assert_allclose(model.cv_results_["mean_test_score"], table.mean(axis=0))
    corrected = table.std(axis=0, ddof=1) * np.sqrt(1 / 4 + 1 / 3)
    assert_allclose(model.cv_results_["standard_error"], corrected, rtol=1e-3)
    assert model.n_neighbors_ == grid.best_params_["n_neighbors"]
    assert_array_equal(model.predict(X), grid.predict(X))


def left_out(kind, y):
    return [cross_val_predict(kind(k), X, y, cv=LeaveOneOut()) for k in KS]


def test_leave_one_out_accuracy():
    y = TARGETS[:, 0] > 0
    results = KNeighborsClassifierCV(KS).fit(X, y).cv_results_
    right = np.array(left_out(KNeighborsClassifier, y)) == y
    assert_allclose(results["mean_test_score"], right.mean(axis=1))
    assert_allclose(results["standard_error"], right.std(axis=1, ddof=1) / np.sqrt(90))


def test_leave_one_out_regression_errors_agree_with_a_bootstrap():
    y = TARGETS[:, 0]
    predictions = left_out(KNeighborsRegressor, y)
    resamples = np.random.default_rng(0).integers(0, 90, (200, 90))
    for scoring, score, tolerance in [
        (None, r2_score, 0.15),
        ("neg_mean_absolute_error", lambda y, guess: -mean_absolute_error(y, guess), 0.5),
    ]:
        results = KNeighborsRegressorCV(KS, scoring=scoring).fit(X, y).cv_results_
        assert_allclose(results["mean_test_score"], [score(y, guess) for guess in predictions])
        spread = [np.std([score(y[at], guess[at]) for at in resamples]) for guess in predictions]
        assert_allclose(results["standard_error"], spread, rtol=tolerance)


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize(
    ("metric", "table"), [("precomputed", cdist(X, X)), ("l2", sp.coo_array(X))]
)
def test_other_forms_of_x_score_alike(cv, metric, table):
    got = KNeighborsRegressorCV(KS, cv=cv, metric=metric).fit(table, TARGETS).cv_results_
    expected = KNeighborsRegressorCV(KS, cv=cv).fit(X, TARGETS).cv_results_
    assert_allclose(got["mean_test_score"], expected["mean_test_score"])


def test_groups_keep_twin_rows_from_vouching_for_each_other():
    twins, y, groups = np.r_[X, X], np.r_[TARGETS, TARGETS], np.r_[0:90, 0:90]
    assert KNeighborsRegressorCV().fit(twins, y).best_score_ == 1
    assert KNeighborsRegressorCV(cv=GroupKFold()).fit(twins, y, groups).best_score_ < 0.7
    with pytest.raises(ValueError, match="groups"):
        KNeighborsRegressorCV().fit(twins, y, groups)


def test_candidates_and_their_edge():
    with pytest.warns(GridEdgeWarning, match="n_neighbors=3, the largest") as caught:
        KNeighborsRegressorCV(3).fit(X, TARGETS)
    assert caught[0].filename == __file__
    assert KNeighborsRegressorCV().fit(X[:5], TARGETS[:5]).cv_results_["n_neighbors"].max() == 4
    with pytest.raises(ValueError, match="n_neighbors=80 cannot be tried"):
        KNeighborsRegressorCV([3, 80], cv=3).fit(X, TARGETS)
    with pytest.raises(ValueError, match="NaN for every k"):
        KNeighborsRegressorCV(3, scoring=lambda *_: np.nan).fit(X, TARGETS)
