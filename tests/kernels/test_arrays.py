import numpy as np
import pytest

from mlcore._kernels.common.arrays import all_finite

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
