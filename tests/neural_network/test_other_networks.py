from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.linalg import subspace_angles
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score

from mlcore.neural_network import NADE, Autoencoder, MLPClassifier, MultiTaskMLP

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
Z = np.random.default_rng(0).normal(size=(900, 6))
TRUTH = {
    "side": np.where(Z[:, 0] > 0, "right", "left"),
    "price": 1e5 * Z[:, 1] + 1e6,
    "top": Z[:, :3].argmax(1),
}


@pytest.mark.parametrize(
    "form", [dict, pd.DataFrame, pl.DataFrame, lambda y: pd.DataFrame(y).convert_dtypes()]
)
def test_tasks_of_both_kinds_with_missing_labels(form):
    y = {
        name: [label if i % 3 == at else None for i, label in enumerate(labels.tolist())]
        for at, (name, labels) in enumerate(TRUTH.items())
    }
    model = MultiTaskMLP(random_state=0).fit(Z, form(y))
    assert list(model.tasks_.values()) == ["classification", "regression", "classification"]
    assert min(model.task_scores(Z, TRUTH).values()) > 0.94
    likeliest = model.task_classes_["top"][model.predict_proba(Z, "top").argmax(axis=1)]
    assert np.array_equal(likeliest, model.predict(Z)["top"])


def test_tasks_may_be_declared_and_cross_validated():
    y = np.c_[TRUTH["top"], Z[:, 3] > 0]
    model = MultiTaskMLP(tasks={0: "regression"}, max_iter=100, random_state=0)
    assert model.fit(Z, y).tasks_ == {0: "regression", 1: "classification"}
    assert cross_val_score(model, Z, y, cv=2).min() > 0.8
    with pytest.raises(ValueError, match="no tasks"):
        model.fit(Z, TRUTH)


def test_a_linear_autoencoder_spans_the_principal_subspace():
    X = Z * [5, 3, 1, 0.5, 0.5, 0.2] @ np.linalg.qr(Z[:6])[0] + 100
    model = Autoencoder(
        2, "identity", learning_rate_init=0.01, max_iter=1000, tol=0, random_state=0
    ).fit(X)
    _, sizes, axes = np.linalg.svd(X - X.mean(0), full_matrices=False)
    assert subspace_angles(model.coefs_[1].T, axes[:2].T).max() < 0.02
    assert -model.score(X) == pytest.approx((sizes[2:] ** 2).sum() / X.size, 0.01)
    errors = ((model.inverse_transform(model.transform(X)) - X) ** 2).mean(axis=1)
    np.testing.assert_allclose(model.reconstruction_error(X), errors)


def test_a_denoising_autoencoder_learns_the_wiener_gain():
    """With noise as large as the signal, the best linear map halves its input."""
    model = Autoencoder(
        6, "identity", noise=1, learning_rate_init=0.005, n_iter_no_change=200, random_state=0
    )
    np.testing.assert_allclose(np.matmul(*model.fit(Z).coefs_), np.eye(6) / 2, atol=0.08)


def test_sparsity_silences_the_code():
    plain, sparse = (
        Autoencoder(
            24, code_activation="relu", sparsity=penalty, learning_rate_init=0.01, random_state=0
        ).fit(Z)
        for penalty in (0, 0.3)
    )
    assert (sparse.transform(Z) > 0).mean() < 0.75 * (plain.transform(Z) > 0).mean()
    assert sparse.score(Z) > -0.1


def test_an_encoder_starts_a_classifier():
    X, y = load_digits(return_X_y=True)
    encoder = Autoencoder((48, 16), max_iter=100, random_state=0).fit(X)
    model = encoder.transfer(freeze=2).set_params(learning_rate_init=0.01).fit(X[::6], y[::6])
    assert isinstance(model, MLPClassifier)
    assert np.array_equal(model.transform(X), encoder.transform(X))
    assert model.score(X, y) > 0.85


def test_nade_is_a_distribution_that_fits_and_is_sampled():
    bits = np.random.default_rng(0).integers(0, 2, (3000, 4))
    X = np.c_[bits, bits[:, 0] ^ bits[:, 1]]
    model, every = NADE(20, random_state=0).fit(X), np.array(list(product((0, 1), repeat=5)))
    chances = np.exp(model.score_samples(every))
    assert chances.sum() == pytest.approx(1, abs=1e-12)
    assert model.score(X) == pytest.approx(-4 * np.log(2), abs=0.03)
    drawn = (model.sample(40_000, random_state=0) @ 2 ** np.arange(4, -1, -1)).astype(int)
    np.testing.assert_allclose(np.bincount(drawn, minlength=32) / 40_000, chances, atol=0.005)
    with pytest.raises(ValueError, match="X has 2"):
        model.score_samples(2 * every)


def test_blank_text_is_a_missing_label():
    y = {"side": ["left", " ", "right", ""] * 5}
    model = MultiTaskMLP(max_iter=1).fit(Z[:20], y)
    assert model.task_classes_["side"].tolist() == ["left", "right"]
