import numpy as np
import pytest
from scipy.special import expit, logsumexp

from mlcore._kernels.common.loss_arrays import loss_terms, softmax_terms

pytestmark = pytest.mark.kernel

P, STEP = 0.3, 1e-6
OF_RESIDUAL = {
    "squared_error": lambda r: r**2 / 2,
    "absolute_error": abs,
    "quantile": lambda r: np.where(r < 0, -P * r, (1 - P) * r),
    "huber": lambda r: np.where(abs(r) < P, r**2 / 2, P * abs(r) - P**2 / 2),
    "epsilon_insensitive": lambda r: np.maximum(abs(r) - P, 0),
    "squared_epsilon_insensitive": lambda r: np.maximum(abs(r) - P, 0) ** 2,
}
OF_MARGIN = {
    "log_loss": lambda m: np.logaddexp(0, -m),
    "hinge": lambda m: np.maximum(1 - m, 0),
    "perceptron": lambda m: np.maximum(-m, 0),
    "squared_hinge": lambda m: np.maximum(1 - m, 0) ** 2,
    "modified_huber": lambda m: np.where(m < -1, -4 * m, np.maximum(1 - m, 0) ** 2),
}
DEFINITIONS = {
    **{name: lambda y, raw, f=f: f(raw - y) for name, f in OF_RESIDUAL.items()},
    **{name: lambda y, raw, f=f: f((2 * y - 1) * raw) for name, f in OF_MARGIN.items()},
    "poisson": lambda y, raw: np.exp(raw) - y * raw,
    "gamma": lambda y, raw: raw + y * np.exp(-raw),
}


def rows(name):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 203) * 1.0 if name in OF_MARGIN else rng.uniform(0.1, 3, 203)
    return y, rng.normal(0, 2, 203)


@pytest.mark.parametrize("name", DEFINITIONS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-13), (np.float32, 1e-5)])
def test_values_follow_the_definitions(name, dtype, tolerance):
    y, raw = rows(name)
    value = loss_terms(name, P, y, raw.astype(dtype))[0]
    np.testing.assert_allclose(value, DEFINITIONS[name](y, raw), tolerance, tolerance)


@pytest.mark.parametrize("name", DEFINITIONS)
def test_derivatives_match_finite_differences(name):
    y, raw = rows(name)
    low, at, high = (np.array(loss_terms(name, P, y, raw + step)) for step in (-STEP, 0, STEP))
    np.testing.assert_allclose(at[1:], (high - low)[:2] / (2 * STEP), 1e-6, 1e-7)


def test_the_logistic_tails_keep_their_precision():
    raw = np.array([-600.0, -40, 40, 600])
    expected = np.logaddexp(0, -raw), -expit(-raw), expit(raw) * expit(-raw)
    np.testing.assert_allclose(loss_terms("log_loss", 0, np.ones(4), raw), expected, 1e-13)


def test_softmax_matches_its_definition_and_finite_differences():
    rng = np.random.default_rng(0)
    y, raw = rng.integers(0, 5, 37), rng.normal(900, 3, (37, 5))
    value, gradient, hessian = softmax_terms(y, raw)
    np.testing.assert_allclose(value, logsumexp(raw, 1) - raw[np.arange(37), y], atol=1e-12)
    for k, step in enumerate(STEP * np.eye(5)):
        low, high = softmax_terms(y, raw - step), softmax_terms(y, raw + step)
        np.testing.assert_allclose(gradient[:, k], (high[0] - low[0]) / (2 * STEP), atol=1e-6)
        np.testing.assert_allclose(hessian[:, k], (high[1] - low[1])[:, k] / (2 * STEP), atol=1e-6)
