import copy
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from sklearn import neural_network as theirs
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score

from mlcore.linear_model import Ridge
from mlcore.neural_network import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
ORDER = np.random.default_rng(0).permutation(1797)
DIGITS, LABELS = (part[ORDER] for part in load_digits(return_X_y=True))
Z = np.random.default_rng(0).normal(size=(600, 3))
Z = (Z - Z.mean(0)) / Z.std(0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"solver": "sgd"},
        {"solver": "sgd", "nesterovs_momentum": False, "activation": "tanh"},
    ],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_steps_are_scikit_learn_s_on_standard_columns(options, n_classes):
    y, weights = Z[:, :n_classes].argmax(axis=1), np.tile(np.linspace(0.5, 2, 200), 3)
    options = options | {"alpha": 0.5, "shuffle": False, "warm_start": True, "random_state": 0}
    ours, other = (
        kind((7, 5), max_iter=1, **options).fit(Z, y)
        for kind in (MLPClassifier, theirs.MLPClassifier)
    )
    ours.coefs_, ours.intercepts_ = copy.deepcopy((other.coefs_, other.intercepts_))
    for model in (ours, other):
        model.set_params(max_iter=8).fit(Z, y, weights)
    np.testing.assert_allclose(ours.predict_proba(Z), other.predict_proba(Z), atol=1e-5)
    np.testing.assert_allclose(ours.loss_curve_[1:], other.loss_curve_[1:], rtol=1e-3)


def test_without_hidden_layers_a_number_as_alpha_gives_ridge_in_any_units():
    X, y = Z * [100, 1, 0.05] + [5000, 0, 3], 300 * Z.sum(axis=1) + 1e4
    model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", alpha=2, tol=1e-7).fit(X, y)
    np.testing.assert_allclose(model.coefs_[0][:, 0], Ridge(2).fit(X, y).coef_, rtol=2e-3)


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
def test_units_do_not_matter(solver):
    X, y = Z * [1e6, 1, 1e-6] + [1.7e9, 0, 0], np.c_[1e7 * Z.sum(axis=1), 1e-4 * Z[:, 2] + 5]
    assert MLPRegressor(solver=solver, random_state=0).fit(X, y).score(X, y) > 0.97


def test_poisson_finds_large_rates():
    rates = 1000 * np.exp(Z[:, 0] / 2)
    y = np.random.default_rng(0).poisson(rates)
    assert MLPRegressor("poisson", random_state=0).fit(Z, y).score(Z, rates) > 0.98


def test_divergence_raises():
    with pytest.raises(ValueError, match=r"diverged.*Lower learning_rate_init"):
        MLPRegressor(solver="sgd", learning_rate_init=30, random_state=0).fit(Z, Z[:, 0])


@pytest.mark.parametrize("seed", range(5))
def test_early_stopping_waits_for_learning_to_start(seed):
    model = MLPClassifier(early_stopping=True, random_state=seed).fit(DIGITS[:150], LABELS[:150])
    assert model.score(DIGITS[150:], LABELS[150:]) > 0.82


def test_the_best_weights_are_restored():
    y = (Z[:, 0] + np.random.default_rng(1).normal(size=600) > 0).astype(int)
    model = MLPClassifier(early_stopping=True, learning_rate_init=0.02, random_state=0)
    curve = model.fit(Z[:60], y[:60], X_val=Z[60:], y_val=y[60:]).validation_loss_curve_
    assert log_loss(y[60:], model.predict_proba(Z[60:])) == pytest.approx(min(curve), 1e-4)
    assert min(curve) < curve[-1] - 0.01
    assert model.best_validation_score_ == model.score(Z[60:], y[60:])
    lines = model.plot(Figure().subplots()).lines
    assert [list(line.get_ydata()) for line in lines] == [model.loss_curve_, curve]


def test_class_weights_shift_the_odds():
    X, y = np.zeros((400, 1)), np.arange(400) % 4 == 0
    model = MLPClassifier(solver="lbfgs", class_weight={False: 1, True: 6}, random_state=0)
    assert model.fit(X, y).predict_proba([[0]])[0, 1] == pytest.approx(2 / 3, abs=1e-3)


def test_several_labels():
    model = MLPClassifier(random_state=0).fit(Z, Z > 0)
    assert model.score(Z, Z > 0) > 0.95


def test_partial_fit_goes_on_as_fit_does():
    whole = MLPClassifier(max_iter=4, shuffle=False, random_state=0).fit(DIGITS, LABELS)
    model = clone(whole)
    for _ in range(4):
        model.partial_fit(DIGITS, LABELS, classes=range(10))
    np.testing.assert_allclose(model.predict_proba(DIGITS), whole.predict_proba(DIGITS), atol=1e-3)
    with pytest.raises(ValueError, match=r"classes \[10\]"):
        model.partial_fit(DIGITS, LABELS + 1)


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_stream_recovers_from_first_rows_that_misjudge_the_scales(size, container):
    X = Z.copy()
    X[:size] *= 1e-4
    X, y = container(X * [1e3, 1, 1e-3]), 1e5 * X.sum(axis=1)
    numbers, classes = MLPRegressor(random_state=0), MLPClassifier(random_state=0)
    for rows in np.split(np.arange(500), 500 // size):
        numbers.partial_fit(X[rows], y[rows])
        classes.partial_fit(X[rows], y[rows] > 0, classes=[False, True])
    assert numbers.score(X[500:], y[500:]) > 0.9
    assert classes.score(X[500:], y[500:] > 0) > 0.9


def test_small_batches_settle_on_the_scales_of_their_first_hundred_rows():
    """At a rate of nearly 0, the starting weights in the caller's units show the scales."""
    X, y = Z * [1e3, 1, 1e-3] + [1e6, 0, 5], 50 * Z[:, 0] + 7
    model = MLPRegressor(learning_rate_init=1e-12, random_state=0)
    at_once = clone(model).partial_fit(X[:100], y[:100])
    for rows in np.split(np.arange(600), [3, 4, 30, 100, 300]):
        model.partial_fit(X[rows], y[rows])
    np.testing.assert_allclose(model.predict(X), at_once.predict(X), atol=1e-3)


def test_settling_scales_leave_pretrained_layers_alone():
    source = MLPRegressor(hidden_layer_sizes=(8, 4), max_iter=5, random_state=0).fit(Z, Z[:, 0])
    model = source.transfer(freeze=1).set_params(learning_rate_init=1e-12)
    for rows in np.split(np.arange(20), 10):
        model.partial_fit(Z[rows], Z[rows, 1])
    assert np.array_equal(model.coefs_[0], source.coefs_[0])
    np.testing.assert_allclose(model.transform(Z), source.transform(Z), atol=1e-5)


def test_sparse_rows_are_learnt():
    X = sp.csr_array(DIGITS)
    model = MLPClassifier(max_iter=60, random_state=0).fit(X[:1200], LABELS[:1200])
    assert model.score(X[1200:], LABELS[1200:]) > 0.94


def test_fit_does_not_copy_x():
    X = np.random.default_rng(0).normal(size=(50_000, 100))
    y = X[:, 0] > 0
    tracemalloc.start()
    MLPClassifier(8, max_iter=1, early_stopping=True).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


def test_transfer_keeps_frozen_layers_and_survives_cloning():
    source = MLPClassifier((40, 20), max_iter=60, random_state=0).fit(DIGITS[:1200], LABELS[:1200])
    X, y = DIGITS[1200:], np.where(LABELS[1200:] % 2, "odd", "even")
    model = clone(source.transfer(freeze=1)).fit(X, y)
    assert np.array_equal(model.coefs_[0], source.coefs_[0])
    assert 0 < abs(model.coefs_[1] - source.coefs_[1]).max() < 0.3
    assert cross_val_score(source.transfer(freeze=1), X, y, cv=3).mean() > 0.88
    regressor = source.transfer(2, into=MLPRegressor(random_state=0)).fit(X, LABELS[1200:])
    assert np.array_equal(regressor.transform(X), source.transform(X))
    with pytest.raises(ValueError, match="do not fit X's 10 columns"):
        model.fit(X[:, :10], y)
    with pytest.raises(ValueError, match="0 to 2"):
        source.transfer(freeze=3)


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_weights_count_as_repeated_rows(kind):
    X, y, repeats = Z[:40], Z[:40].argmax(axis=1), np.arange(40) % 4
    model = kind(hidden_layer_sizes=12, max_iter=20, random_state=0)
    repeated = clone(model).fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    np.testing.assert_allclose(model.fit(X, y, repeats).coefs_[0], repeated.coefs_[0], atol=1e-5)


def test_a_warm_start_takes_up_the_first_rate_again():
    model = MLPRegressor(solver="sgd", learning_rate="adaptive", tol=0.01, warm_start=True)
    model.set_params(learning_rate_init=0.02, random_state=0).fit(Z, Z[:, 0])
    assert model.fit(Z, Z[:, 1]).score(Z, Z[:, 1]) > 0.95


def test_a_warm_start_needs_every_class_but_its_validation_rows_do_not():
    y = Z.argmax(axis=1)
    model = MLPClassifier(max_iter=2, warm_start=True).fit(Z, y)
    with pytest.raises(ValueError, match=r"classes \[1\], which y lacks"):
        model.fit(Z[y != 1], y[y != 1])
    assert len(model.fit(Z, y, X_val=Z[y != 1], y_val=y[y != 1]).loss_curve_) == 4


def test_warm_starts_add_to_the_held_out_scores():
    model = MLPRegressor(max_iter=1, warm_start=True, random_state=0)
    scores = [
        model.fit(Z[:400], Z[:400, 0], X_val=Z[400:], y_val=Z[400:, 0]).score(Z[400:], Z[400:, 0])
        for _ in range(3)
    ]
    np.testing.assert_allclose(model.validation_scores_, scores, atol=1e-6)


@pytest.mark.parametrize("limit", ["max_iter", "max_fun"])
def test_lbfgs_shows_progress_and_names_the_limit_that_it_met(limit, capsys):
    model = MLPRegressor(solver="lbfgs", verbose=True, random_state=0, **{limit: 3})
    with pytest.warns(ConvergenceWarning, match=f"reached {limit}=3"):
        model.fit(Z, Z[:, 0] ** 2)
    assert f"/{model.max_iter} [" in capsys.readouterr().err


def test_sizes_may_be_a_range():
    model = MLPRegressor(hidden_layer_sizes=range(6, 2, -2), max_iter=1).fit(Z, Z[:, 0])
    assert [coef.shape for coef in model.coefs_] == [(3, 6), (6, 4), (4, 1)]
