"""Boosting against brute force, and against scikit-learn where the bins are the same."""

import numpy as np
import pytest
import sklearn.ensemble
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss
from splits import left_sides, random_columns
from threadpoolctl import threadpool_limits

import mlcore.ensemble
from mlcore._kernels.tree.binning import Binned
from mlcore._kernels.tree.ranking import Ranking
from mlcore.ensemble import HistGradientBoostingClassifier as Classifier
from mlcore.ensemble import HistGradientBoostingRegressor as Regressor

RNG = np.random.default_rng(0)
X = np.c_[RNG.integers(0, 40, (1500, 3)), np.eye(6)[RNG.integers(0, 6, 1500)]]
Y = np.sin(X[:, 0] / 6) + X[:, 1] / 20 * X[:, 3] + X[:, 5] + RNG.normal(size=1500) / 3
LABELS = np.digitize(Y, [0, 1])
WEIGHTS = RNG.exponential(size=1500)


@pytest.mark.kernel
@settings(max_examples=40)
@given(st.integers(0, 2**32 - 1), st.booleans(), st.booleans(), st.sampled_from([4, 20, 255]))
def test_a_tree_matches_greedy_brute_force_over_the_bins(seed, missing, categorical, max_bins):
    rng = np.random.default_rng(seed)
    n, l2 = rng.integers(30, 300), 0 if categorical else seed % 3
    min_leaf = 1 if categorical else 1 + seed % 7
    X = np.c_[random_columns(rng, n, missing), np.eye(3)[rng.integers(0, 3, n)]]
    X[:, 2] %= 4
    y, w = rng.normal(size=n), rng.uniform(0.5, 2, n)
    model = Regressor(max_iter=1, learning_rate=1, max_leaf_nodes=4, max_bins=max_bins)
    model.set_params(min_samples_leaf=min_leaf, l2_regularization=l2)
    model.set_params(categorical_features=[2] if categorical else None).fit(X, y, w)
    ranking, mean = Ranking(X, 1), np.average(y, weights=w)
    bins = [ranking.bin_edges(j, max_bins, w).searchsorted(X[:, j]) + 0 * X[:, j] for j in range(8)]

    def value(rows):
        return w[rows] @ (y[rows] - mean) / (w[rows].sum() + l2)

    def score(rows):
        return value(rows) ** 2 * (w[rows].sum() + l2)

    leaves = [np.arange(n)]
    for _ in range(3):
        options = [
            (score(rows[left]) + score(rows[~left]) - score(rows), i, left)
            for i, rows in enumerate(leaves)
            for j in range(8)
            for left in left_sides(bins[j][rows], categorical and j == 2)
            if min(left.sum(), (~left).sum()) >= min_leaf
        ]
        gain, i, left = max(options, key=lambda option: option[0], default=(0, 0, 0))
        if gain > 0:
            leaves[i : i + 1] = leaves[i][left], leaves[i][~left]
    for rows in leaves:
        np.testing.assert_allclose(model.predict(X)[rows], mean + value(rows), atol=1e-6)


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("task", "y", "options"),
    [
        ("Regressor", Y, {"l2_regularization": 3.0, "max_depth": 3}),
        ("Regressor", np.exp(Y), {"loss": "poisson"}),
        ("Regressor", np.exp(Y), {"loss": "gamma"}),
        ("Regressor", Y, {"monotonic_cst": [1, -1, 0, 0, 0, 1, 0, 0, 0]}),
        ("Regressor", Y, {"interaction_cst": [[0, 1], [1, 3]]}),
        ("Regressor", Y, {"interaction_cst": "pairwise"}),
        ("Classifier", Y > 0, {}),
        ("Classifier", LABELS, {"class_weight": {0: 2, 1: 1, 2: 3}}),
    ],
)
def test_rounds_match_scikit_learn_when_every_value_has_a_bin(task, y, options):
    models = [
        getattr(library, f"HistGradientBoosting{task}")(max_iter=6, max_leaf_nodes=7, **options)
        for library in (mlcore.ensemble, sklearn.ensemble)
    ]
    method = "predict" if task == "Regressor" else "predict_proba"
    got, expected = (getattr(model.fit(X, y, WEIGHTS), method)(X) for model in models)
    np.testing.assert_allclose(got, expected, atol=1e-5)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_a_leaf_holds_the_weighted_quantile_of_its_rows(quantile):
    model = Regressor("quantile", quantile=quantile, max_iter=1, learning_rate=1, max_leaf_nodes=5)
    values = model.fit(X, Y, WEIGHTS).predict(X)
    assert len(set(values)) == 5
    for value in set(values):
        rows = values == value
        expected = np.quantile(Y[rows], quantile, weights=WEIGHTS[rows], method="inverted_cdf")
        assert value == pytest.approx(expected)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_monotonic_constraints_hold(loss):
    model = Regressor(loss, monotonic_cst=[-1] + [0] * 8).fit(X, Y)
    change = model.predict(X + np.eye(9)[0] * 3) - model.predict(X)
    assert change.max() <= 0 < -change.min()


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "poisson", "gamma"])
@pytest.mark.parametrize("unit", [2.0**-140, 2.0**140])
def test_the_units_of_targets_and_weights_change_nothing(loss, unit):
    model = Regressor(loss, max_iter=25, early_stopping=True, random_state=0)
    plain = model.fit(X, np.exp(Y), WEIGHTS).predict(X)
    scaled = model.fit(X, np.exp(Y) * unit, WEIGHTS / unit**0.25).predict(X)
    np.testing.assert_allclose(scaled / unit, plain, rtol=1e-6)


def test_one_hot_columns_share_a_lane():
    ranking = Ranking(X, 1)
    assert Binned(X, None, [ranking.bin_edges(j, 255) for j in range(9)], 1).n_lanes == 4


@pytest.mark.kernel
def test_batches_rows_stages_and_the_training_loss_agree():
    """The loss comes from the growers' own scores, so prediction must route rows as they did."""
    rng = np.random.default_rng(0)
    gappy = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    model = Classifier(max_iter=15, categorical_features=[0], early_stopping=True)
    shares = model.set_params(validation_fraction=None).fit(gappy, LABELS).predict_proba(gappy)
    np.testing.assert_array_equal([model.predict_proba(row[None])[0] for row in gappy], shares)
    stages = list(model.staged_predict_proba(gappy))
    np.testing.assert_allclose(stages[-1], shares)
    np.testing.assert_allclose([-log_loss(LABELS, p) for p in stages], model.train_score_[1:])
    np.testing.assert_array_equal(list(model.staged_predict(gappy))[-1], model.predict(gappy))


@pytest.mark.parametrize("scoring", ["loss", "neg_log_loss"])
def test_early_stopping_watches_the_users_rows(scoring):
    model = Classifier(scoring=scoring, learning_rate=0.5, n_iter_no_change=3)
    model.fit(X[:1000], LABELS[:1000], X_val=X[1000:], y_val=LABELS[1000:])
    scores = [-log_loss(LABELS[1000:], p) for p in model.staged_predict_proba(X[1000:])]
    np.testing.assert_allclose(model.validation_score_[1:], scores)
    assert model.n_iter_ == len(scores) == np.argmax(scores) + 1 + 3


def test_a_class_with_one_row_is_never_held_out():
    labels = np.r_[LABELS[:-1], 7]
    model = Classifier(early_stopping=True, validation_fraction=0.9, max_iter=1).fit(X, labels)
    assert model.predict_proba(X)[:, 3].mean() > 1e-3


def test_a_warm_start_gives_the_model_of_one_fit():
    options = {"max_features": 0.5, "early_stopping": True, "random_state": 0}
    warm = Regressor(max_iter=5, warm_start=True, **options).fit(X, Y)
    warm.set_params(max_iter=12).fit(X, Y)
    cold = Regressor(max_iter=12, **options).fit(X, Y)
    np.testing.assert_array_equal(warm.predict(X), cold.predict(X))
    np.testing.assert_array_equal(warm.validation_score_, cold.validation_score_)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_shards_leave_no_trace(loss):
    rng = np.random.default_rng(0)
    X, y = random_columns(rng, 40_000, missing=True), rng.normal(size=40_000)
    model = Regressor(loss, max_iter=4, random_state=0)
    with threadpool_limits(1, "openmp"):
        serial = model.fit(X, y).predict(X)
    np.testing.assert_array_equal(model.fit(X, y).predict(X), serial)


def test_leaves_beyond_the_memory_for_histograms_are_split_alike():
    """Copies of a column change no split, but fill the room for histograms sooner."""
    model = Regressor(max_iter=1, max_leaf_nodes=None, min_samples_leaf=3)
    narrow, wide = X[:400, :3], np.tile(X[:400, :3], 1000)
    expected = model.fit(narrow, Y[:400]).predict(narrow)
    np.testing.assert_array_equal(model.fit(wide, Y[:400]).predict(wide), expected)


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="diverged"):
        Regressor(learning_rate=50.0).fit(X, Y)


@pytest.mark.kernel
@pytest.mark.parametrize("n_leaves", [2, 32, 33])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_stream_of_few_rows_gets_the_bits_of_one_batch(n_leaves, dtype):
    """After some calls the predictor turns from walks to masks, if the trees have few leaves."""
    rng = np.random.default_rng(1)
    gappy = np.where(rng.random(X.shape) < [0.1, 0.1, *[0] * 7], np.nan, X).astype(dtype)
    model = Classifier(max_iter=25, max_leaf_nodes=n_leaves, categorical_features=[1])
    model.set_params(min_samples_leaf=2).fit(gappy, LABELS)
    queries = np.where(rng.random(X.shape) < 0.05, np.nan, 1.5 * X // 1).astype(dtype)[:600]
    parts = [model.decision_function(part) for part in np.array_split(queries, 400)]
    np.testing.assert_array_equal(np.vstack(parts), model.decision_function(queries))
