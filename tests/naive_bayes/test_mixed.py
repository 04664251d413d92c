"""A missing value must be summed out, and each kind of column must follow its own distribution."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from mlcore.naive_bayes import MixedNB

rng = np.random.default_rng(0)
Y = np.arange(600) % 2
FRAME = pd.DataFrame(
    {
        "height": rng.normal(Y, 1 + Y),
        "wood": np.array(["ash", "elm", "oak"])[rng.binomial(2, 0.3 + 0.3 * Y)],
        "knots": rng.poisson(1 + Y),
        "dry": pd.array(rng.random(600) < 0.2 + 0.4 * Y, "boolean"),
    }
).mask(rng.random((600, 4)) < 0.2)
SETTINGS = {"count_features": ["knots"], "alpha": 0, "var_smoothing": 0}


def class_logs(own):
    columns = [
        stats.norm(own.height.mean(), own.height.std(ddof=0)).logpdf(FRAME.height),
        stats.poisson(own.knots.mean()).logpmf(FRAME.knots),
        *(
            np.log(
                FRAME[name]
                .astype(object)
                .map(dict(own[name].value_counts(normalize=True)))
                .astype(float)
            )
            for name in ("wood", "dry")
        ),
    ]
    return np.nansum(columns, axis=0) + np.log(0.5)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_joint_is_the_product_over_the_known_columns(library):
    cells = FRAME.astype(object).where(FRAME.notna(), None).to_dict("list")
    X = FRAME if library == "pandas" else pl.DataFrame(cells)
    model = MixedNB(**SETTINGS).fit(X, Y)
    assert model.kinds_.tolist() == ["gaussian", "categorical", "count", "categorical"]
    expected = np.column_stack([class_logs(FRAME[c == Y]) for c in range(2)])
    assert_allclose(model.predict_joint_log_proba(X), expected)
    assert_allclose(model.predict_joint_log_proba(X[:9]), expected[:9])


def test_an_unseen_category_counts_as_missing():
    model = MixedNB().fit(FRAME, Y)
    assert_allclose(*(model.predict_proba(FRAME.assign(wood=wood)) for wood in ("yew", None)))


def test_later_batches_may_bring_new_categories():
    model, order = MixedNB(count_features=["knots"]), FRAME.wood.sort_values(ascending=False).index
    for rows in np.array_split(order.to_numpy(), 9):
        model.partial_fit(FRAME.iloc[rows], Y[rows], [0, 1])
    whole = MixedNB(count_features=["knots"]).fit(FRAME, Y)
    assert_allclose(model.predict_proba(FRAME), whole.predict_proba(FRAME))


def test_samples_give_the_model_back():
    model = MixedNB(**SETTINGS).fit(FRAME, Y)
    again = MixedNB(categorical_features=[1, 3], count_features=[2]).fit(*model.sample(60_000, 0))
    assert_allclose(
        again.predict_proba(FRAME.dropna().to_numpy()),
        model.predict_proba(FRAME.dropna()),
        atol=0.03,
    )


@pytest.mark.parametrize(("name", "value"), [("knots", -2), ("height", np.inf)])
def test_an_impossible_value_names_its_column(name, value):
    with pytest.raises(ValueError, match=f"'{name}' holds {value}"):
        MixedNB(**SETTINGS).fit(FRAME.assign(**{name: value}), Y)


def test_a_fit_reads_a_ready_array_in_place():
    X, y = np.random.default_rng(0).normal(size=(50_000, 60)), np.arange(50_000) % 2
    X[::7, 3] = np.nan
    tracemalloc.start()
    model = MixedNB().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    assert_allclose(model.theta_[1], np.nanmean(X[1::2], axis=0))
