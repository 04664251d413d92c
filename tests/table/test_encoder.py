"""A table means the same however it was stored or typed, or its fault is named."""

import io
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from mlcore.table import NewCategoryWarning, TableEncoder


def records(n=300):
    rng = np.random.default_rng(0)
    return [
        {
            "age": None if i % 7 == 0 else int(rng.integers(18, 90)),
            "pay": 1e9 + int(rng.integers(40)) / 8,
            "job": [None, "cook", "Vet", "café"][rng.integers(4)],
            "owner": None if i % 11 == 1 else bool(rng.integers(2)),
            "since": None if i % 13 == 2 else datetime(2020, 1, 1) + timedelta(hours=53 * i),
        }
        for i in range(n)
    ]


def as_csv(rows):
    return pl.DataFrame(rows).write_csv()


FORMS = {
    "dicts": list,
    "columns": lambda rows: {name: [row[name] for row in rows] for name in rows[0]},
    "pandas": pd.DataFrame,
    "pandas_nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "pandas_arrow": lambda rows: pd.DataFrame(rows).convert_dtypes(dtype_backend="pyarrow"),
    "pandas_objects": lambda rows: pd.DataFrame(rows, dtype=object),
    "pandas_category": lambda rows: pd.DataFrame(rows).astype({"job": "category"}),
    "pandas_csv": lambda rows: pd.read_csv(io.StringIO(as_csv(rows))),
    "pandas_text": lambda rows: pd.read_csv(io.StringIO(as_csv(rows)), dtype=str, na_filter=False),
    "pandas_padded": lambda rows: pd.read_csv(io.StringIO(as_csv(rows).replace(",", " , "))),
    "polars": pl.DataFrame,
    "polars_category": lambda rows: pl.DataFrame(rows).cast({"job": pl.Categorical}),
    "polars_csv": lambda rows: pl.read_csv(io.StringIO(as_csv(rows))),
    "arrow": pa.Table.from_pylist,
}


@pytest.mark.parametrize("encoding", ["one-hot", "codes"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_matrix(form, encoding):
    rows = records()
    encoder = TableEncoder(encoding=encoding).fit(rows)
    expected = encoder.transform(rows)
    assert np.isfinite(expected).all()
    for n in (300, 20):  # read by columns, and by rows
        np.testing.assert_array_equal(encoder.transform(FORMS[form](rows[:n])), expected[:n])
    np.testing.assert_array_equal(
        TableEncoder(encoding=encoding).fit_transform(FORMS[form](rows)), expected
    )
    np.testing.assert_array_equal(encoder.transform(rows[5]), expected[5:6])


def test_the_features_are_those_of_scikit_learn_s_tools():
    frame = pd.DataFrame(records())[["age", "pay", "job"]]
    encoder = TableEncoder().set_output(transform="pandas")
    found = encoder.fit_transform(frame)
    assert list(found) == [
        *("age", "age_missing", "pay"),
        *("job_Vet", "job_café", "job_cook", "job_missing"),
    ]
    scaled = StandardScaler().fit_transform(frame[["age", "pay"]] - [0, 1e9])
    np.testing.assert_allclose(found[["age", "pay"]], np.nan_to_num(scaled), atol=1e-6)
    np.testing.assert_array_equal(found["age_missing"], frame["age"].isna())
    one_hot = OneHotEncoder(sparse_output=False).fit_transform(frame[["job"]].astype(object))
    np.testing.assert_array_equal(found.iloc[:, 3:], one_hot)


def test_a_date_gives_its_weekday_and_hour():
    frame = pd.DataFrame({"at": pd.date_range("1968-12-01", periods=900, freq="17h")})
    encoder = TableEncoder(encoding="codes", scale=False).set_output(transform="pandas")
    found = encoder.fit_transform(frame)
    np.testing.assert_array_equal(found["at_weekday"], frame["at"].dt.day_of_week)
    np.testing.assert_allclose(found["at_hour"] * 24, frame["at"].dt.hour, atol=1e-6)
    gap = found["at_season"] * 365.2425 - frame["at"].dt.day_of_year
    assert np.abs((gap + 180) % 365.2425 - 180).max() < 2


@pytest.mark.parametrize("n", [3, 300])
def test_a_moment_is_the_same_in_any_zone_but_needs_one(n):
    moments = pd.date_range("2024-03-30", periods=n, freq="5h", tz="Europe/Paris")
    encoder = TableEncoder().fit(pd.DataFrame({"at": moments}))
    expected = encoder.transform(pd.DataFrame({"at": moments.tz_convert("Asia/Tokyo")}))
    first = datetime(2024, 3, 29, 23, tzinfo=UTC)
    for cell in (first, first.astimezone(timezone(timedelta(hours=-5))), "2024-03-29T23:00Z"):
        np.testing.assert_array_equal(encoder.transform({"at": cell}), expected[:1])
    with pytest.raises(ValueError, match=r"'at' has the value .* with a time zone"):
        encoder.transform(pd.DataFrame({"at": moments.tz_localize(None)}))


@pytest.mark.parametrize("gap", [None, np.nan, np.float32("nan"), pd.NA, pd.NaT, "", "  "])
def test_every_gap_is_one_value(gap):
    rows = records()
    typed = [{name: gap if cell is None else cell for name, cell in row.items()} for row in rows]
    expected = TableEncoder().fit_transform(rows)
    np.testing.assert_array_equal(TableEncoder().fit_transform(typed), expected)
    np.testing.assert_array_equal(TableEncoder().fit(rows).transform(typed), expected)


@pytest.mark.parametrize("cell", [3, 3.0, "3", " 3.0 ", np.int8(3), np.float32(3), Decimal(3)])
@pytest.mark.parametrize(("categorical", "expected"), [(None, [[1]]), (["n"], [[0, 1]])])
def test_a_number_is_the_same_however_it_is_typed(cell, categorical, expected):
    encoder = TableEncoder(categorical=categorical).fit([{"n": 1}, {"n": 3}])
    assert encoder.transform({"n": cell}).tolist() == expected


@pytest.mark.parametrize("true", [True, np.True_, 1, 1.0, "TRUE"])
def test_a_boolean_is_the_same_however_it_is_typed(true):
    encoder = TableEncoder().fit({"owner": [np.True_, np.False_, None]})
    assert encoder.transform({"owner": true}).tolist() == [[1, 0]]


def test_categories_match_exactly_then_loosely_and_new_ones_are_reported():
    units = ["mW", "MW", "kW"] * 5 + ["hp"]
    encoder = TableEncoder(min_frequency=2).fit({"unit": units})
    assert encoder.get_feature_names_out().tolist() == [
        "unit_MW",
        "unit_kW",
        "unit_mW",
        "unit_rare",
    ]
    known = encoder.transform({"unit": ["MW", " mW ", " KW", "HP"]})
    assert known.argmax(axis=1).tolist() == [0, 2, 1, 3]
    for n in (1, 300):
        with pytest.warns(NewCategoryWarning, match=r"'unit' has \['(mw|W)', '(mw|W)'\]"):
            new = encoder.transform(pl.DataFrame({"unit": ["mw", "W"] * n}))
        assert new.tolist() == [[0, 0, 0, 1]] * 2 * n


def test_the_width_is_bounded():
    table = {"id": [f"user {i}x" for i in range(900)], "town": [f"t{i % 300}" for i in range(900)]}
    encoder = TableEncoder(max_levels=10).fit(table)
    assert encoder.levels_["id"] == []
    assert encoder.transform(table).shape == (900, 1 + 10)


@pytest.mark.parametrize("gap", ["?", "N/A", "NULL", "-"])
def test_numbers_that_arrive_as_text_are_numbers(gap):
    encoder = TableEncoder().fit({"kg": ["1", " 3", gap]})
    assert encoder.transform({"kg": ["5e0", gap]}).tolist() == [[3, 0], [0, 1]]


@pytest.mark.parametrize(
    "cells",
    [
        ["1,5", "2,5", "3"],
        ["1,200", "980"],
        ["$5", "$7.50"],
        ["12%", "3%"],
        ["(4.00)", "2.00"],
        ["1\xa0200", "5"],
        ["0", "1"] * 9 + ["kg"],
        [f"{n} kg" for n in range(20)],
    ],
)
def test_numbers_that_are_dressed_up_are_refused(cells):
    with pytest.raises(ValueError, match="'a' holds numbers as text"):
        TableEncoder().fit({"a": cells})
    assert TableEncoder(categorical=["a"]).fit({"a": cells}).kinds_ == {"a": "category"}


@pytest.mark.parametrize("cells", [["0", "1", "2"] * 9 + ["3+"], ["36 months", "60 months"]])
def test_a_few_labels_with_digits_are_categories(cells):
    assert TableEncoder().fit({"a": cells}).kinds_ == {"a": "category"}


@pytest.mark.parametrize(
    "cell", ["01/02/2024", "1.2.24", "1-Feb-24", "Feb 1, 2024", "2024/2/1 9:00"]
)
def test_dates_in_a_local_form_are_refused(cell):
    with pytest.raises(ValueError, match="'at' holds dates as text"):
        TableEncoder().fit({"at": [cell] * 3})


@pytest.mark.parametrize("frame", [list, pd.DataFrame, lambda rows: pl.DataFrame(rows * 20)])
def test_columns_match_by_name_and_a_missing_one_is_named(frame):
    rows = records(20)
    encoder = TableEncoder().fit(rows)
    shuffled = [
        {"extra": "x"} | {name.upper(): row[name] for name in reversed(row)} for row in rows
    ]
    np.testing.assert_array_equal(encoder.transform(frame(shuffled))[:20], encoder.transform(rows))
    with pytest.raises(ValueError, match=r"lacks the columns \['job'\].*\['work'\]"):
        encoder.transform(
            frame([{k.replace("job", "work"): v for k, v in r.items()} for r in rows])
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": "old"}, "'age' has the value 'old'"),
        ({"age": "1,5"}, "'age' has the value '1,5'"),
        ({"age": np.inf}, "'age' holds an infinity"),
        ({"age": 10**400}, "'age' holds an infinity"),
        ({"age": date(2020, 1, 1)}, "'age' has the value"),
        ({"owner": 2}, "'owner' has the value 2"),
        ({"since": 20200101}, "'since' has the value 20200101"),
        ({"job": {"a": 1}}, "'job' holds something other"),
    ],
)
def test_a_bad_cell_is_named(change, message):
    encoder = TableEncoder().fit(records())
    with pytest.raises((ValueError, TypeError), match=message):
        encoder.transform(records(1)[0] | change)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False), min_size=1)
)
def test_any_finite_numbers_are_standardised(numbers):
    found = TableEncoder().fit_transform(np.array(numbers)[:, None])
    assert np.isfinite(found).all()
    assert np.abs(found).max() <= 2 * len(numbers) ** 0.5
