"""Every linear model on large, tiny and degenerate input."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone, is_classifier
from threadpoolctl import threadpool_limits

from mlcore import linear_model as lm

pytestmark = [
    pytest.mark.kernel,
    pytest.mark.filterwarnings("ignore::mlcore._core.selection.GridEdgeWarning"),
]
MODELS = [
    lm.LinearRegression(),
    lm.RidgeCV(),
    lm.Lasso(0.01),
    lm.LassoCV(alphas=4, eps=0.1, cv=2),
    lm.LogisticRegression(),
    lm.LogisticRegression(C=0.05, l1_ratio=1),
    lm.SGDClassifier(random_state=0, tol=None, max_iter=2),
    lm.SGDRegressor(random_state=0, tol=None, max_iter=2),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=str)
every_form = pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])


@every_model
@every_form
@pytest.mark.parametrize("shape", [(25_000, 9), (300, 900)], ids=str)
def test_the_thread_count_changes_no_bit_where_threads_are_used(model, convert, shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) * (rng.random(shape) < 0.4)
    y = (X[:, :9] + rng.normal(size=(len(X), 9))).argmax(axis=1)
    with threadpool_limits(1, "openmp"):
        serial = clone(model).fit(convert(X), y)
    np.testing.assert_array_equal(clone(model).fit(convert(X), y).coef_, serial.coef_)


@every_model
@every_form
@pytest.mark.parametrize("n_columns", [2, 400])
@pytest.mark.parametrize("value", [0, 0.1])
def test_constant_columns_leave_only_the_intercept(model, convert, n_columns, value):
    X, y = convert(np.full((90, n_columns), value, float)), np.arange(90) % 3 > 0
    fitted = clone(model).fit(X, y)
    assert not fitted.coef_.any()
    np.testing.assert_allclose(fitted.predict(X), 1 if is_classifier(model) else 2 / 3, atol=0.01)


@pytest.mark.parametrize("model", [model for model in MODELS if not is_classifier(model)], ids=str)
@pytest.mark.parametrize("n_columns", [2, 400])
def test_a_constant_target_is_predicted_exactly(model, n_columns):
    X = np.random.default_rng(0).normal(size=(30, n_columns))
    np.testing.assert_array_equal(clone(model).fit(X, np.full(30, 0.1)).predict(X), 0.1)


@pytest.mark.parametrize(
    "model",
    [
        lm.LinearRegression(),
        lm.Lasso(0),
        lm.LogisticRegression(C=np.inf),
        lm.SGDRegressor(penalty=None, random_state=0),
    ],
    ids=str,
)
@every_form
def test_without_a_penalty_units_change_nothing(model, convert):
    rng = np.random.default_rng(0)
    X, units = rng.normal(size=(200, 3)), 2.0 ** np.array([-200, 0, 200])
    y = X.sum(axis=1) + rng.normal(size=200) > 0
    scaled, plain = (clone(model).fit(convert(table), y).coef_ for table in (X * units, X))
    np.testing.assert_allclose(scaled * units, plain, rtol=1e-6)


@every_model
@pytest.mark.parametrize(("value", "words"), [(1e200, "overflow"), (np.nan, "NaN")])
@pytest.mark.parametrize("shape", [(30_000, 2), (100, 400)], ids=str)
def test_one_bad_value_among_many_is_refused(model, value, words, shape):
    X = np.random.default_rng(0).normal(size=shape)
    X[-2, 1] = value
    with pytest.raises(ValueError, match=words):
        clone(model).fit(X, np.arange(len(X)) % 2)
