"""FastICA must give back the sources that were mixed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning

from mlcore.decomposition import FastICA

rng = np.random.default_rng(0)
SOURCES = np.c_[rng.laplace(size=20_000), rng.uniform(size=20_000), rng.exponential(size=20_000)]
MIXED = SOURCES @ rng.normal(size=(3, 3))


def worst_match(found):
    return np.abs(np.corrcoef(found.T, SOURCES.T)[:3, 3:]).max(axis=0).min()


def cubic(x, scale):
    return scale * x**3, scale * (3 * x**2).mean(axis=-1)


@pytest.mark.parametrize("algorithm", ["parallel", "deflation"])
@pytest.mark.parametrize(
    ("fun", "arguments"),
    [
        ("logcosh", None),
        ("logcosh", {"alpha": 2}),
        ("exp", None),
        ("cube", {}),
        (cubic, {"scale": 2}),
    ],
)
def test_sources_are_found_in_raw_units(algorithm, fun, arguments):
    X = MIXED * [1e6, 1, 1e-3] + [1.7e9, 5, 0]
    model = FastICA(algorithm=algorithm, fun=fun, fun_args=arguments, random_state=0)
    found = model.fit_transform(X)
    assert worst_match(found) > 0.995
    assert_allclose(np.cov(found.T, ddof=0), np.eye(3), atol=1e-6)
    assert_allclose((model.inverse_transform(found) - X) / X.std(axis=0), 0, atol=1e-6)


def test_redundant_columns_give_no_source_of_rounding():
    X = np.c_[MIXED, MIXED[:, 0] + MIXED[:, 1], np.ones(len(MIXED))]
    assert FastICA(random_state=0).fit_transform(X).shape[1] == 3
    with pytest.warns(UserWarning, match="set to 3"):
        assert worst_match(FastICA(5, random_state=0).fit_transform(X)) > 0.995


def test_the_other_kinds_of_whitening():
    found = FastICA(whiten="arbitrary-variance", random_state=0).fit_transform(MIXED)
    assert_allclose(found.T @ found, np.eye(3), atol=1e-9)
    white = np.linalg.qr(MIXED - MIXED.mean(axis=0))[0] * np.sqrt(len(MIXED))
    assert worst_match(FastICA(whiten=False, w_init=np.eye(3)).fit_transform(white)) > 0.995


def test_what_cannot_be_done_is_said():
    with pytest.warns(ConvergenceWarning, match="did not converge in 1 steps"):
        FastICA(max_iter=1, random_state=0).fit(MIXED)
    with pytest.raises(ValueError, match=r"takes no \['alpha'\]"):
        FastICA(fun="exp", fun_args={"alpha": 1}).fit(MIXED)
    with pytest.raises(ValueError, match="rows of X are equal"):
        FastICA().fit(np.ones((9, 2)))


@pytest.mark.parametrize("seed", range(4))
def test_deflation_gives_scikit_learn_s_signs(seed):
    X = np.random.default_rng(seed).laplace(size=(1000, 3)) @ [[1, 1, 0], [1, 2, 1], [0, 1, 3]]
    settings = {"algorithm": "deflation", "fun": "cube", "random_state": seed}
    expected = decomposition.FastICA(**settings).fit_transform(X)
    assert_allclose(FastICA(**settings).fit_transform(X), expected, atol=1e-6)
