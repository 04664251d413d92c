"""Closed forms are checked against SciPy, and against averages over samples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from mlcore.stats import (
    Bernoulli,
    Categorical,
    MultivariateNormal,
    Normal,
    cross_entropy,
    entropy,
    kl_divergence,
)

WEIGHTS = st.lists(st.integers(0, 9), min_size=4, max_size=4).filter(any)
PAIRS = [
    (Normal.from_parameters(1, 4), Normal.from_parameters(0, 2)),
    (
        MultivariateNormal.from_parameters([0, 1e6], [[1, 7e5], [7e5, 1e12]]),
        MultivariateNormal.from_parameters([1, 0], [[2, 0], [0, 3e12]]),
    ),
]


@given(WEIGHTS, WEIGHTS)
def test_labels_are_matched_by_name(a, b):
    labels = list("wxyz")
    p, q = Categorical().fit(labels, a), Categorical(categories=labels[::-1]).fit(labels, b)
    for source in (p, np.repeat(labels, a)):
        assert_allclose(entropy(source, 2), stats.entropy(a, base=2), atol=1e-14)
        assert_allclose(kl_divergence(source, q), stats.entropy(a, b), atol=1e-14)
        assert_allclose(
            cross_entropy(source, q), stats.entropy(a) + stats.entropy(a, b), atol=1e-14
        )


def test_tiny_probabilities_keep_their_digits():
    rare = Bernoulli.from_parameters(1e-300)
    assert_allclose(entropy(rare), 1e-300 * (1 + 300 * np.log(10)))
    assert_allclose(kl_divergence(Categorical.from_parameters([0, 1]), rare), 300 * np.log(10))


def test_a_determinant_that_underflows_does_no_harm():
    p, q = (
        MultivariateNormal.from_parameters(np.zeros(200), v * np.eye(200)) for v in (1e-6, 2e-6)
    )
    assert_allclose(entropy(p), 200 * stats.norm(0, 1e-3).entropy())
    assert_allclose(kl_divergence(p, q), 100 * (np.log(2) - 0.5))


@pytest.mark.parametrize(("p", "q"), PAIRS)
def test_gaussian_forms_are_averages_over_samples(p, q):
    x = p.sample(100_000, random_state=0)
    assert_allclose(entropy(p), -p.score_samples(x).mean(), atol=0.01)
    assert_allclose(cross_entropy(p, q), cross_entropy(x, q), atol=0.02)
    assert_allclose(kl_divergence(p, q), kl_divergence(x, q), atol=0.02)
    assert kl_divergence(p, p) == pytest.approx(0, abs=1e-15)


def test_rounded_measurements_still_give_their_divergence():
    p, q = PAIRS[0]
    assert_allclose(kl_divergence(p.sample(20_000, 0).round(1), q), kl_divergence(p, q), atol=0.05)


def test_what_has_no_answer_is_said():
    with pytest.raises(ValueError, match="share no outcomes"):
        kl_divergence(Bernoulli.from_parameters(0.5), PAIRS[0][0])
    with pytest.raises(ValueError, match="from_parameters"):
        entropy([0.2, 0.8])
    with pytest.raises(TypeError, match="must be a model"):
        cross_entropy([0.2, 0.8], [0.5, 0.5])
