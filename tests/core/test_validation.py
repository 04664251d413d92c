import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlcore._core.validation import validation_mask


@given(st.lists(st.integers(1, 60), min_size=1, max_size=5), st.floats(0.05, 0.5))
def test_each_stratum_gives_its_share_and_keeps_a_row(sizes, share):
    sizes = np.array([*sizes, 40])
    strata = np.repeat(np.arange(len(sizes)), sizes)
    held = validation_mask(len(strata), share, np.random.default_rng(0), strata)
    counts = np.bincount(strata, held)
    assert counts.sum() == np.ceil(share * len(strata))
    assert (counts < sizes).all()
    assert np.abs(counts - (sizes - 1) * counts.sum() / (sizes - 1).sum()).max() <= 1


@pytest.mark.parametrize(("size", "what"), [(0.0, "validate"), (0.99, "train"), (5, "train")])
def test_an_empty_side_is_refused(size, what):
    with pytest.raises(ValueError, match=f"too few to {what}"):
        validation_mask(5, size, np.random.default_rng(0))
