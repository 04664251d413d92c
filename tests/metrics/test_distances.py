import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distances import METRICS, SHAPES, hard_table, table_pairs, true_distances
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from mlcore.metrics import pairwise as pw

pytestmark = pytest.mark.kernel


def assert_accurate(got, expected, metric):
    rtol = 2e-5 if got.dtype == np.float32 else 1e-10
    # A direction is rounded before its chord is taken, so cosine's error goes with the chord.
    allowed = rtol * (np.sqrt(expected) / 10 + 1e-9 if metric == "cosine" else expected)
    overflows = expected > np.finfo(got.dtype).max
    assert np.isinf(got[overflows]).all()
    assert (np.abs(got - expected) <= allowed + np.finfo(got.dtype).tiny)[~overflows].all()


@pytest.mark.parametrize(("metric", "parameters"), METRICS)
@given(table_pairs(80, 20), st.sampled_from([np.asarray, sp.csr_array]))
def test_distances_match_their_definition(metric, parameters, pair, form):
    B, A = pair
    got = pw.pairwise_distances(form(A), form(B), metric, **parameters)
    assert got.dtype == A.dtype
    assert_accurate(got, true_distances(A, B, metric, **parameters), metric)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
def test_wide_rows_keep_their_digits_through_blas(shape, metric):
    X = hard_table(shape, 140, 130)
    assert_accurate(pw.pairwise_distances(X, metric=metric), true_distances(X, X, metric), metric)


@pytest.mark.parametrize(("metric", "parameters"), METRICS)
@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])
@pytest.mark.parametrize("width", [3, 200])
def test_equal_rows_are_at_exactly_zero(metric, parameters, form, width):
    X = hard_table("offset", 70, width)
    X[5] = 0
    assert not pw.pairwise_distances(form(X), form(X.copy()), metric, **parameters).diagonal().any()


@pytest.mark.parametrize("shape", [(1, 9000, 40), (700, 1, 9), (300, 2500, 70), (45, 20000, 3)])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_blocks_cover_the_matrix_at_any_thread_count(shape, form):
    X = hard_table("mostly_zero", shape[0] + shape[1], shape[2])
    A, B = X[: shape[0]], X[shape[0] :]
    got = pw.pairwise_distances(form(A), form(B), "manhattan", n_jobs=3)
    assert_allclose(got, cdist(A, B, "cityblock"), rtol=1e-10)
    assert_array_equal(got, pw.pairwise_distances(form(A), form(B), "manhattan", n_jobs=1))


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f8", 1e-200), ("f8", 1e200), ("f4", 1e-30), ("f4", 1e30)]
)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_squares_beyond_the_range_do_not_spoil_a_distance_within_it(dtype, scale, form):
    X = form(np.array([[3 * scale, 0], [0, 4 * scale]], dtype))
    assert_allclose(pw.euclidean_distances(X), [[0, 5 * scale], [5 * scale, 0]], rtol=1e-6)
    assert_allclose(pw.cosine_distances(X), [[0, 1], [1, 0]], rtol=1e-6)


def test_opposite_rows_are_never_more_than_two_apart():
    X = hard_table("noise", 300, 7)
    assert pw.cosine_distances(X, -X).max() == 2


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_column_weights_hold_at_an_offset(p, form):
    X, w = hard_table("ties", 30, 4), np.array([0.3, 0, 2, 1])
    got = pw.pairwise_distances(form(X + 1.7e9 * (form is np.asarray)), None, "minkowski", p=p, w=w)
    assert_allclose(got, cdist(X, X, "minkowski", p=p, w=w), rtol=1e-10)


def test_mixed_inputs_meet_in_the_wider_form():
    A, B = hard_table("ties", 9, 4), hard_table("ties", 7, 4, seed=1)
    got = pw.euclidean_distances(sp.coo_matrix(A, dtype=np.float32), B, squared=True)
    assert got.dtype == np.float64
    assert_array_equal(got, cdist(A, B, "sqeuclidean"))


def test_a_callable_gets_rows_and_its_parameters():
    X = np.array([[1, np.nan], [4, 2], [9, 3]])
    got = pw.pairwise_distances(
        X, metric=lambda a, b, by: by * abs(a[0] - b[0]), by=2, ensure_all_finite="allow-nan"
    )
    assert_array_equal(got, [[0, 6, 16], [6, 0, 10], [16, 10, 0]])


def test_a_callable_may_compare_strings():
    got = pw.pairwise_distances(["a", "abc"], ["ab", ""], lambda a, b: abs(len(a) - len(b)))
    assert_array_equal(got, [[1, 1], [1, 3]])


@pytest.mark.parametrize("width", [50_000, 1_000_000])
def test_long_float32_sums_keep_their_digits(width):
    A, B = np.ones((4, width), np.float32), np.full((4, width), 1.0001, np.float32)
    assert_allclose(pw.euclidean_distances(A, B), cdist(A, B), rtol=1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("axis", [0, 1])
def test_argmin_is_that_of_the_matrix(metric, axis):
    A, B = hard_table("offset", 250, 9), hard_table("offset", 90, 9, seed=1)
    expected = true_distances(A, B, metric).astype(float)
    nearest, distances = pw.pairwise_distances_argmin_min(A, B, axis=axis, metric=metric)
    assert_array_equal(nearest, expected.argmin(axis))
    assert_array_equal(nearest, pw.pairwise_distances_argmin(A, B, axis=axis, metric=metric))
    assert_allclose(distances, expected.min(axis), rtol=1e-9)


FRAME = pd.DataFrame({"a": [1.0], "b": [2.0]})


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (([[1, 2]], [[1, 2, 3]]), {}, "X has 2 columns and Y has 3"),
        (([[1, 2]], [[1, np.nan]]), {}, "Y contains NaN"),
        ((FRAME, FRAME[["b", "a"]]), {}, "different orders"),
        (([[1]],), {"metric": "canberra"}, "'canberra'.*callable"),
        (([[1]],), {"p": 3}, "takes no parameter 'p'"),
        (([[1]],), {"metric": "minkowski", "p": 0}, "'p' parameter"),
        (([[1]],), {"metric": "minkowski", "w": [-1]}, "weight >= 0"),
        (([[1, 2]],), {"metric": "precomputed"}, "n_queries, n_indexed"),
        (([[-1]],), {"metric": "precomputed"}, "Negative"),
    ],
)
def test_bad_input_is_named(arguments, keywords, message):
    with pytest.raises(ValueError, match=message):
        pw.pairwise_distances(*arguments, **keywords)


def test_a_matrix_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="batches"):
        pw.pairwise_distances(np.zeros((3_000_000, 1)))
