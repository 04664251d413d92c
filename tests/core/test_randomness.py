import numpy as np
import pytest

from mlcore._core.randomness import seed_of


def test_an_integer_repeats_and_none_does_not():
    assert seed_of(3) == seed_of(np.int64(3)) != seed_of(4)
    assert seed_of(None) != seed_of(None)


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_a_generator_is_advanced(make):
    generator = make(0)
    assert seed_of(make(0)) == seed_of(generator) != seed_of(generator)
