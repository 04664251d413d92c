"""The engine against float64 losses that are written out here."""

from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_expit, log_softmax
from slopes import slopes

from mlcore._kernels.neural.layers import Stack
from mlcore._kernels.neural.nade import Nade
from mlcore.neural_network._layers import Layer, propagate

pytestmark = pytest.mark.kernel
FUNCTIONS = {
    "relu": lambda x: x.clip(0),
    "tanh": np.tanh,
    "logistic": expit,
    "identity": lambda x: x,
}
HEADS = [("softmax", 3, 1.0), ("squared_error", 2, 0.5), ("log_loss", 1, 2.0), ("poisson", 1, 1.0)]
N = 23


def stack(weights, X, targets, row_weights, hidden, heads, n_slots=0, n_threads=1):
    layers = [Layer.of(matrix) for matrix in weights]
    engine = Stack(layers, 10 if len(weights[0]) < 100 else 200, n_threads, "sum", 0, 0, 0)
    engine.shape(hidden, heads, n_slots, 0, 0)
    engine.scale(np.zeros(X.shape[1]), np.ones(X.shape[1]))
    engine.use(X, targets, row_weights)
    losses = engine.run_rows(np.arange(X.shape[0], dtype=np.int32), 1, 0)
    return losses, [layer.first[:, : layer.width] for layer in layers]


@pytest.mark.parametrize("form", ["dense", "sparse", "ids"])
@pytest.mark.parametrize("activation", FUNCTIONS)
@pytest.mark.parametrize("width", [5, 15, 16])
def test_gradients_match_finite_differences(width, activation, form):
    rng = np.random.default_rng(0)
    X, ids = rng.normal(size=(N, 5)) * (rng.random((N, 5)) < 0.6), rng.integers(0, 5, (N, 2))
    shapes = [(6, 9 if form == "ids" else 18), (19, width), (width + 1, 7)]
    weights = [rng.normal(0, 0.4, shape).astype(np.float32).astype(float) for shape in shapes]
    y = np.c_[rng.integers(0, 3, N), rng.normal(size=(N, 2)), rng.integers(0, 2, (N, 2))]
    known, row_weights = rng.random(y.shape) < 0.8, rng.random(N)

    def losses():
        first = X @ weights[0][:-1] + weights[0][-1]
        first = weights[0][ids].reshape(N, -1) if form == "ids" else first
        code = FUNCTIONS[activation](
            FUNCTIONS[activation](first) @ weights[1][:-1] + weights[1][-1]
        )
        raw = code @ weights[2][:-1] + weights[2][-1]
        by_target = np.c_[
            -log_softmax(raw[:, :3], axis=1)[np.arange(N), y[:, 0].astype(int)],
            (raw[:, 3:5] - y[:, 1:3]) ** 2 / 2,
            -log_expit(raw[:, 5] * (2 * y[:, 3] - 1)),
            np.exp(raw[:, 6]) - y[:, 4] * raw[:, 6],
        ]
        return row_weights @ np.c_[by_target * known, abs(code).sum(axis=1)]

    given = {"dense": X, "sparse": sp.csr_array(X), "ids": ids.astype(np.int32)}[form]
    targets = np.where(known, y, np.nan).astype(np.float32)
    hidden = [(activation, 0, 0), (activation, 0, 0.1)]
    found, gradients = stack(
        weights, given, targets, row_weights, hidden, HEADS, 2 * (form == "ids")
    )
    np.testing.assert_allclose(found[[0, 3, 4, 5, 6]], losses()[:5], rtol=1e-4)
    for gradient, matrix in zip(gradients, weights, strict=True):
        expected = slopes(lambda: losses() @ [1, 0.5, 0.5, 2, 1, 0.1], matrix)
        np.testing.assert_allclose(gradient, expected, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_threads_change_no_bit(form):
    rng = np.random.default_rng(0)
    weights = [rng.normal(0, 0.1, (a + 1, b)) for a, b in pairwise([150, 70, 33, 3])]
    X, y = form(rng.normal(size=(431, 150))), rng.integers(0, 3, (431, 1)).astype(np.float32)
    one, three = (
        stack(weights, X, y, None, [("relu", 0.2, 0)] * 2, HEADS[:1], n_threads=n) for n in (1, 3)
    )
    assert all(map(np.array_equal, [one[0], *one[1]], [three[0], *three[1]], strict=True))


def test_dropout_keeps_the_mean_and_has_its_variance():
    """Four units of value 1 are summed: the loss from 4 is half of 4 p / (1 - p)."""
    weights, n = [np.array([[0] * 4, [1] * 4]), np.array([[1]] * 4 + [[0]])], 20_000
    X, y = np.zeros((n, 1)), np.full((n, 1), 4, np.float32)
    losses, gradients = stack(weights, X, y, None, [("relu", 0.2, 0)], [("squared_error", 1, 1)])
    assert losses[0] / n == pytest.approx(0.5, abs=0.02)
    np.testing.assert_allclose(gradients[0][1] / n, 0.25, atol=0.03)
    assert gradients[1][-1, 0] / n == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize(("n_bits", "width"), [(1, 2), (5, 4), (19, 17)])
def test_nade_s_gradient_matches_finite_differences(n_bits, width):
    rng = np.random.default_rng(0)
    X, row_weights = rng.integers(0, 2, (N, n_bits)).astype(float), rng.random(N)
    into, out = rng.normal(0, 0.5, (2, n_bits + 1, width))

    def loss():
        h = (expit(X[:, :d] @ into[:d, :-1] + into[-1, :-1]) for d in range(n_bits))
        scores = np.array([units @ v[:-1] + v[-1] for units, v in zip(h, out, strict=False)]).T
        return -row_weights @ log_expit(scores * (2 * X - 1)).sum(axis=1)

    layers = [Layer.of(into), Layer.of(out)]
    engine = Nade(layers, 10, 1, "sum", 0, 0, 0)
    engine.use(X, None, row_weights)
    assert engine.run_rows(np.arange(N, dtype=np.int32), 1, 0)[0] == pytest.approx(loss(), 1e-5)
    for layer, matrix in zip(layers, (into, out), strict=True):
        np.testing.assert_allclose(layer.first[:, :width], slopes(loss, matrix), atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_rows", "order"), [(2, "C"), (2, "F"), (50, "C"), (5000, "C")])
@pytest.mark.parametrize("activation", FUNCTIONS)
def test_few_rows_and_many_go_forward_alike(activation, n_rows, order, dtype):
    rng = np.random.default_rng(0)
    X, W, b = (rng.normal(size=shape).astype(dtype) for shape in [(n_rows, 11), (11, 19), 19])
    found = propagate(X.clip(0), [W.copy(order)], [b], [activation], None)
    np.testing.assert_allclose(found, FUNCTIONS[activation](X.clip(0) @ W + b), atol=1e-5)


@given(
    st.lists(st.integers(1, 40), min_size=2, max_size=4),
    st.sampled_from([1, 5, 6, 49, 700]),
    st.sampled_from(["ff", "dd", "fd", "df"]),
    st.sampled_from([np.asarray, sp.csr_array]),
)
def test_any_stack_of_layers_predicts_as_numpy_does(widths, n_rows, dtypes, form):
    rng = np.random.default_rng(0)
    X = expected = rng.normal(size=(n_rows, widths[0])).clip(0).astype(dtypes[0])
    coefs = [rng.normal(0, 0.3, shape).astype(dtypes[1]) for shape in pairwise(widths)]
    biases = [rng.normal(size=width).astype(dtypes[1]) for width in widths[1:]]
    for coef, bias in zip(coefs, biases, strict=True):
        expected = np.tanh(expected.astype(float) @ coef + bias)
    found = propagate(form(X), coefs, biases, ["tanh"] * len(coefs), 2)
    assert found.dtype == X.dtype
    np.testing.assert_allclose(found, expected, atol=1e-5 if dtypes[0] == "f" else 1e-12)
