import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from mlcore._core.inputs import picked_rows
from mlcore._kernels.common.arrays import all_finite, is_canonical, transpose_into

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1, 7, 33, 4097, 1_200_001])
def test_one_bad_value_is_found_wherever_it_is(dtype, size):
    values = np.full(size, np.finfo(dtype).max, dtype)
    assert all_finite(values, 2)
    for position in {0, size // 2, size - 1}:
        for bad in (np.nan, np.inf, -np.inf):
            spoiled = values.copy()
            spoiled[position] = bad
            assert not all_finite(spoiled, 2)


def test_the_copy_is_whole():
    values = np.random.default_rng(0).normal(size=(100_003, 7))
    copy = np.zeros_like(values)
    assert all_finite(values, 2, copy)
    assert np.array_equal(copy, values)


@given(st.lists(st.lists(st.integers(-1, 6), max_size=4), min_size=1, max_size=6), st.booleans())
def test_sparse_indices_are_judged_line_by_line(lines, ordered):
    lines = [[0, 1, 2], *lines]
    indices = np.array([index for line in lines for index in line], np.int32)
    starts = np.cumsum([0, *map(len, lines)], dtype=np.int32)
    expected = all(
        set(line) <= set(range(6)) and (line if ordered else sorted(line)) == sorted(set(line))
        for line in lines
    )
    assert is_canonical(indices, starts, 6, ordered, 2) == expected


@pytest.mark.parametrize("dtype", ["f", "d"])
@pytest.mark.parametrize("shape", [(1, 1), (129, 3), (7, 9), (70_001, 6)])
def test_transposing(shape, dtype):
    columns = np.random.default_rng(0).random(shape[::-1], dtype)
    rows = np.empty(shape, dtype)
    transpose_into(columns, rows, 3)
    assert np.array_equal(rows, columns.T)


@given(st.integers(0, 1000), st.sampled_from([np.float32, np.float64]), st.integers(0, 20))
def test_picked_sparse_rows_are_those_of_the_dense_matrix(seed, dtype, n):
    rng = np.random.default_rng(seed)
    X, rows = (rng.random((9, 5)) * (rng.random((9, 5)) < 0.2)).astype(dtype), rng.choice(9, n)
    np.testing.assert_array_equal(
        picked_rows(sp.csr_array(X), rows).toarray(), X[rows], strict=True
    )
