"""A frame's categories are matched by value, however the frame holds them."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mlcore.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor

RNG = np.random.default_rng(0)
PRICES = {"ash": 1.0, "birch": 9.0, "cedar": 2.0, "elm": 8.0, None: 7.0}
WOOD = [list(PRICES)[i] for i in RNG.integers(0, 5, 300)]
LENGTH = RNG.random(300)
PRICE = np.array([PRICES[wood] for wood in WOOD]) + LENGTH
BACKWARDS = ["yew", "elm", "cedar", "birch", "ash"]
FRAMES = {
    "object": lambda w, n: pd.DataFrame({"wood": pd.Series(w, dtype=object), "length": n}),
    "string": lambda w, n: pd.DataFrame({"wood": pd.array(w, "string"), "length": n}),
    "inferred": lambda w, n: pd.DataFrame({"wood": w, "length": pd.array(n, "Float64")}),
    "category": lambda w, n: pd.DataFrame({"wood": pd.Categorical(w, BACKWARDS), "length": n}),
    "polars": lambda w, n: pl.DataFrame({"wood": w, "length": n}),
    "polars_categorical": lambda w, n: pl.DataFrame(
        {"wood": pl.Series(w, dtype=pl.Categorical), "length": n}
    ),
    "polars_enum": lambda w, n: pl.DataFrame(
        {"wood": pl.Series(w, dtype=pl.Enum(BACKWARDS)), "length": n}
    ),
}
MODELS = [DecisionTreeRegressor, RandomForestRegressor, HistGradientBoostingRegressor]


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("form", FRAMES)
def test_any_frame_fits_and_predicts_like_codes(kind, form):
    codes = np.c_[[sorted(BACKWARDS).index(w) if w else np.nan for w in WOOD], LENGTH]
    expected = kind(random_state=0, categorical_features=[0]).fit(codes, PRICE).predict(codes)
    model = kind(random_state=0).fit(FRAMES[form](WOOD, LENGTH), PRICE)
    assert model.categories_[0].tolist() == ["ash", "birch", "cedar", "elm"]
    for make in FRAMES.values():
        np.testing.assert_array_equal(model.predict(make(WOOD, LENGTH)), expected)
        np.testing.assert_array_equal(model.predict(make(WOOD, LENGTH)[:9]), expected[:9])
        known = [i for i in range(9) if WOOD[i]]
        few = make([WOOD[i] for i in known], LENGTH[known])
        np.testing.assert_array_equal(model.predict(few), expected[known])
    unseen, missing = model.predict(FRAMES[form](["yew", None], [0.5, 0.5]))
    assert unseen == missing == pytest.approx(7.5, abs=0.2)


def test_one_split_takes_a_subset_that_no_threshold_could():
    frame = FRAMES["category"](WOOD, LENGTH)
    assert DecisionTreeClassifier(max_depth=1).fit(frame, PRICE > 5).score(frame, PRICE > 5) == 1


def test_many_classes_are_each_tried_against_the_rest():
    X = np.arange(90)[:, None] % 9
    model = DecisionTreeClassifier(max_depth=2, categorical_features=[True]).fit(X, X[:, 0] % 3)
    assert model.score(X, X[:, 0] % 3) == 1


def test_lists_and_large_identifiers_are_categories_too():
    rows = [["a", 0.5, 2**60], ["b", 0.5, 2**60], ["a", 0.5, 2**60 + 1]]
    model = DecisionTreeRegressor(categorical_features=[0, 2]).fit(rows, [1, 2, 3])
    assert model.predict(rows).tolist() == [1, 2, 3]


@pytest.mark.parametrize("cell", ["?", '"1,5"', "12 kg"])
def test_a_numeric_column_that_was_read_as_text_is_refused(cell):
    frame = pd.read_csv(io.StringIO("\n".join(["weight", *map(str, range(30)), cell])))
    with pytest.raises(ValueError, match="'weight' holds numbers as text"):
        DecisionTreeRegressor().fit(frame, np.arange(31))
    named = DecisionTreeRegressor(categorical_features=["weight"]).fit(frame, np.arange(31))
    assert len(named.categories_[0]) == 31


def test_a_column_that_changed_type_is_refused():
    model = DecisionTreeRegressor().fit(pd.DataFrame({"rooms": ["1", "2", "3+"]}), [1, 2, 3])
    with pytest.raises(ValueError, match=r"'rooms' has the value .* another type"):
        model.predict(pd.DataFrame({"rooms": [1, 2]}))


def test_columns_that_cannot_be_used_are_named():
    with pytest.raises(ValueError, match="'a' mixes values"):
        DecisionTreeRegressor().fit(pd.DataFrame({"a": ["x", 1]}), [0, 1])
    with pytest.raises(ValueError, match="'b' is neither numeric nor categorical"):
        DecisionTreeRegressor(categorical_features=["a"]).fit(
            pd.DataFrame({"a": [0, 1], "b": ["x", "y"]}), [0, 1]
        )
    with pytest.raises(ValueError, match="'a' has 300 categories"):
        HistGradientBoostingRegressor().fit(pd.DataFrame({"a": pd.Categorical(LENGTH)}), PRICE)


@pytest.mark.parametrize("n_copies", [1, 20])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_category_typed_another_way_is_the_same(frame, n_copies):
    known = frame({"wood": ["oak", "ash", "Elm", "elm"]})
    model = DecisionTreeRegressor().fit(known, [1, 2, 3, 4])
    typed = frame({"wood": [" OAK ", "ash.", "\uff41sh", "Elm"] * n_copies})
    assert model.predict(typed).tolist() == [1, 2, 2, 3] * n_copies
    with pytest.raises(ValueError, match=r"'ELM', which could be any of .*'Elm', 'elm'"):
        model.predict(frame({"wood": ["ELM"] * n_copies}))
