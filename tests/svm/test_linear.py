"""Every route reaches the optimum, as LIBLINEAR run to a tight tolerance on centred data does."""

import numpy as np
import pytest
import scipy.sparse as sp
from distances import hard_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn import svm as liblinear
from sklearn.exceptions import ConvergenceWarning

from mlcore.svm import LinearSVC, LinearSVR

pytestmark = pytest.mark.kernel
VARIANTS = [
    (LinearSVC, {}),
    (LinearSVC, {"loss": "hinge"}),
    (LinearSVC, {"penalty": "l1"}),
    (LinearSVR, {"epsilon": 0.2}),
    (LinearSVR, {"loss": "squared_epsilon_insensitive", "epsilon": 0.2}),
]


def task(kind, n, d, n_classes=2):
    X = np.abs(hard_table("mostly_zero", n, d))
    t = X[:, :6].sum(axis=1) + 0.5 * hard_table("noise", n, 1, seed=1)[:, 0]
    return X, t - t.mean() if kind is LinearSVR else t.argsort().argsort() * n_classes // n


def objective(model, X, y, weights=1):
    w, scores = np.ravel(model.coef_), X @ np.ravel(model.coef_) + model.intercept_
    if hasattr(model, "epsilon"):
        lacking = (np.abs(scores - y) - model.epsilon).clip(0)
    else:
        lacking = (1 - (2 * y - 1) * scores).clip(0)
    loss = model.C * (weights * lacking ** (2 if "squared" in model.loss else 1)).sum()
    if getattr(model, "penalty", "l2") == "l1":
        return loss + np.abs(w).sum()
    level = np.average(scores, weights=weights * np.ones(len(X))) * model.fit_intercept
    return loss + (w @ w + (level / model.intercept_scaling) ** 2) / 2


def reference(kind, parameters):
    tight = {"tol": 1e-7, "max_iter": 300_000, "random_state": 0}
    return getattr(liblinear, kind.__name__)(**parameters | tight)


def least_l1_objective(model, X, y, weights):
    """LIBLINEAR penalises the intercept, so this splits w into two non-negative parts instead."""
    d, signs = X.shape[1], 2 * y - 1

    def value_and_slope(v):
        scores = X @ (v[:d] - v[d:-1]) + v[-1] * model.fit_intercept
        lacking = (1 - signs * scores).clip(0)
        forces = -2 * model.C * weights * signs * lacking
        slope = np.r_[1 + forces @ X, 1 - forces @ X, forces.sum() * model.fit_intercept]
        return model.C * weights @ lacking**2 + v[:-1].sum(), slope

    bounds, tight = [(0, None)] * 2 * d + [(None, None)], {"ftol": 1e-15, "gtol": 1e-9}
    return minimize(
        value_and_slope, np.zeros(2 * d + 1), jac=True, bounds=bounds, options=tight
    ).fun


@pytest.mark.parametrize(("kind", "parameters"), VARIANTS)
@pytest.mark.parametrize("shape", [(500, 8), (700, 30), (120, 450), (60, 1100)])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("more", [{"intercept_scaling": 0.3}, {"fit_intercept": False, "C": 0.2}])
def test_the_objective_is_the_least(kind, parameters, shape, form, more):
    (X, y), weights = task(kind, *shape), np.resize([1, 0, 2.5], shape[0])
    model = kind(**parameters, **more, random_state=0).fit(form(X), y, weights)
    centred = X - np.average(X, 0, weights) * model.fit_intercept
    shift = np.average(y, 0, weights) if kind is LinearSVR and model.fit_intercept else 0
    model.intercept_ -= shift
    if "penalty" in parameters:
        expected = least_l1_objective(model, centred, y, weights)
    else:
        best = reference(kind, parameters | more).fit(centred, y - shift, weights)
        expected = objective(best, centred, y - shift, weights)
    assert_allclose(objective(model, X, y - shift, weights), expected, rtol=1e-4)


@pytest.mark.parametrize(("kind", "parameters"), VARIANTS)
@pytest.mark.parametrize("shape", [(400, 8), (150, 200)])
def test_raw_columns_converge_and_do_no_worse_than_scaled_ones(kind, parameters, shape):
    """Enlarging a column only lowers its coefficient's penalty, so the optimum cannot rise."""
    X, y = task(kind, *shape)
    raw = X * np.resize([1e4, 1, 300, 1], shape[1])
    model = kind(**parameters, random_state=0).fit(raw + 1e6, y)
    model.intercept_ += 1e6 * model.coef_.sum()
    assert objective(model, raw, y) <= objective(kind(**parameters).fit(X, y), X, y)


@pytest.mark.parametrize("multi_class", ["ovr", "crammer_singer"])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("shape", "form"), [((200, 8), np.asarray), ((90, 450), sp.csr_array)])
def test_several_classes(multi_class, n_classes, shape, form):
    X, y = task(LinearSVC, *shape, n_classes)
    model = LinearSVC(multi_class=multi_class, random_state=0).fit(form(X), y)
    best = reference(LinearSVC, {"multi_class": multi_class}).fit(X - X.mean(axis=0), y)
    assert_allclose(model.coef_, best.coef_, atol=2e-3)
    assert_allclose(
        model.decision_function(X), best.decision_function(X - X.mean(axis=0)), atol=5e-3
    )


def test_a_class_s_weight_is_that_of_its_rows():
    X, y = task(LinearSVC, 200, 8, 3)
    model = LinearSVC(class_weight={0: 0, 2: 4}).fit(X, y)
    assert_array_equal(model.classes_, [1, 2])
    assert_allclose(model.coef_, LinearSVC().fit(X, y, np.array([0, 1, 4])[y]).coef_)


def test_what_cannot_be_done_is_said():
    X, y = task(LinearSVC, 200, 8)
    with pytest.raises(ValueError, match="penalty='l1' and loss='hinge'"):
        LinearSVC("l1", "hinge").fit(X, y)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        LinearSVC(max_iter=1).fit(X, y)
    assert caught[0].filename == __file__
