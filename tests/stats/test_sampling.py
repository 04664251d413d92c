"""Simulated and resampled errors must match those that theory gives."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

from mlcore._core.tables import Table
from mlcore.stats import Normal, standard_error, study_estimator

ROWS = np.random.default_rng(0).normal(size=(900, 2))


def test_the_error_of_a_mean():
    assert_allclose(standard_error(ROWS + 1e6), stats.sem(ROWS))
    assert_allclose(standard_error(pd.Series(ROWS[:, 0])), stats.sem(ROWS[:, 0]))
    assert_allclose(
        standard_error(ROWS, lambda r: r.mean(axis=0), random_state=0), stats.sem(ROWS), 0.05
    )


@pytest.mark.parametrize("library", [pd, pl])
def test_the_bootstrap_keeps_a_frame_s_rows_together(library):
    frame = library.DataFrame({"a": ROWS[:, 0], "b": 9 * ROWS[:, 0] + ROWS[:, 1]})
    found = standard_error(
        frame, lambda f: (f["b"] - 9 * f["a"]).mean(), n_resamples=400, random_state=0
    )
    assert_allclose(found, stats.sem(ROWS[:, 1]), rtol=0.1)


@pytest.mark.parametrize(
    "source", [Normal.from_parameters(5, 4), stats.norm(5, 2), lambda m, rng: rng.normal(5, 2, m)]
)
def test_the_variance_mle_is_biased_by_the_variance_over_m_and_consistent(source):
    m = np.array([2, 10, 200])
    study = study_estimator(lambda x: Normal().fit(x).mle_.variance, source, 4, m, random_state=0)
    assert (np.abs(study["bias"] + 4 / m) < 3 * study["bias_error"]).all()
    assert_allclose(study["variance"], 32 * (m - 1) / m**2, rtol=0.2)
    assert_allclose(study["mse"], study["variance"] + study["bias"] ** 2)
    left, right = study.plot(Figure().subplots(1, 2))
    assert_allclose(
        [left.lines[1].get_ydata().astype(float), right.lines[0].get_ydata()],
        [study["bias"], study["mse"]],
    )
    assert study.to_frame().loc[10, "bias"] == study["bias"][1]


def test_what_has_no_answer_is_said():
    with pytest.raises(ValueError, match="Too few rows"):
        standard_error([1])
    with pytest.raises(ValueError, match=r"NaN or infinite on \d+ of 2000 resamples"):
        standard_error([1, 2, np.nan], np.median)
    with pytest.raises(ValueError, match="one number"):
        study_estimator(np.sort, stats.norm(), 0)


def test_a_table_keeps_text_as_text():
    table = Table("a & b", {"term": ["<b>", "two\nlines"], "value": [1 / 3, 20.0]})
    assert str(table) == "a & b\nterm          value\n<b>        0.333333\ntwo lines        20"
    assert "<caption>a &amp; b</caption>" in table._repr_html_()
    assert "<td>&lt;b&gt;</td>" in table._repr_html_()
