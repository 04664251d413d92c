"""A forest is the mean of its trees, and each tree is the tree of its sample."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.ensemble
from sklearn.base import clone
from sklearn.metrics import r2_score
from splits import random_columns

import mlcore.ensemble
from mlcore.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 5))
Y = X[:, 0] + X[:, 1] ** 2 + RNG.normal(size=600) / 3
LABELS = np.digitize(Y, [0, 2])


@pytest.mark.kernel
@pytest.mark.parametrize("max_depth", [3, None])
@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
def test_every_way_of_predicting_gives_the_mean_of_the_leaves(kind, max_depth):
    """Shallow trees take the vectors of bytes; single and sparse rows take the walks."""
    X = random_columns(np.random.default_rng(0), 600, missing=True)
    model = kind(20, max_depth=max_depth, random_state=0).fit(X, Y)
    queries = random_columns(np.random.default_rng(1), 700, missing=True)
    queries[:300] = np.nan_to_num(queries[:300])
    leaves = zip(model, model.apply(queries).T, strict=True)
    expected = sum(tree.tree_.value[leaf, 0, 0] for tree, leaf in leaves) / 20
    np.testing.assert_array_equal(model.predict(queries), expected)
    np.testing.assert_array_equal(model.predict(sp.csr_array(queries)), expected)
    np.testing.assert_array_equal([model.predict(row[None])[0] for row in queries], expected)


def test_each_tree_is_the_tree_of_its_sample():
    model = RandomForestRegressor(4, max_depth=4, max_samples=0.5, random_state=0).fit(X, Y)
    for tree, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        assert len(rows) == 300
        alone = clone(tree).fit(X[rows], Y[rows])
        np.testing.assert_allclose(tree.predict(X[rows]), alone.predict(X[rows]))


def test_rows_are_drawn_in_proportion_to_their_weights():
    weights = np.arange(600) % 3
    model = RandomForestRegressor(100, max_depth=1, random_state=0).fit(X, Y, weights)
    shares = np.bincount(np.concatenate(model.estimators_samples_) % 3) / (100 * 400)
    assert shares[0] == 0
    np.testing.assert_allclose(shares[1:], [1 / 3, 2 / 3], atol=0.01)


def test_balanced_subsample_levels_each_trees_classes():
    model = RandomForestClassifier(3, class_weight="balanced_subsample").fit(X, LABELS)
    np.testing.assert_allclose([tree.tree_.value[0, 0] for tree in model], 1 / 3)


def test_out_of_bag_values_come_from_the_trees_that_missed_the_row():
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        model = RandomForestRegressor(4, oob_score=True, random_state=0).fit(X, Y)
    values = np.ma.array([tree.predict(X) for tree in model])
    for t, rows in enumerate(model.estimators_samples_):
        values[t, rows] = np.ma.masked
    means = values.mean(axis=0)
    np.testing.assert_allclose(model.oob_prediction_, means.filled(np.nan))
    assert model.oob_score_ == pytest.approx(r2_score(Y[~means.mask], means.compressed()))


def test_a_classifiers_out_of_bag_score_sees_the_labels():
    names = np.array(["low", "mid", "top"])[LABELS]
    model = RandomForestClassifier(40, oob_score=lambda y, guess: np.mean(guess == "top"))
    model.set_params(random_state=0).fit(X, names)
    assert model.oob_score_ == np.mean(model.oob_decision_function_.argmax(axis=1) == 2) > 0.1


def test_a_warm_start_gives_the_forest_of_one_fit():
    warm = RandomForestClassifier(3, warm_start=True, random_state=0).fit(X, LABELS)
    first = warm[0]
    warm.set_params(n_estimators=8).fit(X, LABELS)
    cold = RandomForestClassifier(8, random_state=0, verbose=True).fit(X, LABELS)
    assert warm[0] is first
    np.testing.assert_array_equal(warm.predict_proba(X), cold.predict_proba(X))
    with pytest.raises(ValueError, match="warm_start keeps trees that were fitted with classes_"):
        warm.set_params(n_estimators=9).fit(X, LABELS + 1)


def test_editing_the_list_of_trees_changes_the_forest():
    model = RandomForestRegressor(5).fit(X, Y)
    del model.estimators_[1:]
    np.testing.assert_array_equal(model.predict(X), model[0].predict(X))
    model.estimators_ += RandomForestRegressor(1).fit(np.c_[X, X], Y).estimators_
    with pytest.raises(ValueError, match="the forest's features"):
        model.predict(X)


@pytest.mark.parametrize(
    ("name", "y", "options"),
    [
        ("RandomForestClassifier", Y > 1, {}),
        ("RandomForestClassifier", np.arange(600) % 10, {"min_samples_leaf": 3}),
        ("RandomForestRegressor", Y, {}),
        ("RandomForestRegressor", Y, {"criterion": "absolute_error"}),
    ],
)
def test_a_forest_takes_half_of_scikit_learns_bytes(name, y, options):
    ours, theirs = (
        len(pickle.dumps(getattr(library, name)(10, random_state=0, **options).fit(X, y)))
        for library in (mlcore.ensemble, sklearn.ensemble)
    )
    assert ours <= theirs / 2


@pytest.mark.parametrize("name", ["RandomForestRegressor", "ExtraTreesRegressor"])
def test_accuracy_and_importances_are_scikit_learns(name):
    ours, theirs = (
        getattr(library, name)(60, max_features=2, random_state=0).fit(X[:400], Y[:400])
        for library in (mlcore.ensemble, sklearn.ensemble)
    )
    assert ours.score(X[400:], Y[400:]) > theirs.score(X[400:], Y[400:]) - 0.03
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.04)
    paths, starts = ours.decision_path(X)
    assert (paths[np.arange(600)[:, None], starts[:-1] + ours.apply(X)].toarray() == 1).all()


def test_a_forest_names_its_kind_of_tree_before_fit():
    assert ExtraTreesRegressor().estimator.splitter == "random"
    assert RandomForestClassifier().estimator.criterion == "gini"


@pytest.mark.kernel
@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("min_leaf", [1, 3])
def test_small_trees_applied_as_bytes_give_the_mean_of_their_leaves(n_classes, min_leaf):
    """The trees have more thresholds than a byte can name, so they are binned in groups."""
    rng = np.random.default_rng(0)
    X = np.where(rng.random((3300, 3)) < 0.05, np.nan, rng.normal(size=(3300, 3)))
    y = rng.integers(n_classes, size=300) if n_classes else rng.normal(size=300)
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    forest = kind(30, min_samples_leaf=min_leaf, random_state=0).fit(X[:300], y)
    predict = forest.predict_proba if n_classes else forest.predict
    leaves = [tree.tree_.value[tree.apply(X), 0] for tree in forest.estimators_]
    walked = predict(X[:5])
    np.testing.assert_allclose(predict(X), np.mean(leaves, axis=0).squeeze(), atol=1e-12)
    np.testing.assert_array_equal(predict(X)[:5], walked)
    np.testing.assert_array_equal(predict(X[:5]), walked)
