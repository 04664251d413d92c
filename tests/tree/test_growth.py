"""Limits, pruning, constraints and the arrays of a fitted tree."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.tree
from processes import run_python

from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 4)).astype(np.float32)
Y = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + RNG.normal(size=400) / 3
WEIGHTS = RNG.exponential(size=400)


@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 7},
        {"min_samples_leaf": 0.05},
        {"min_samples_split": 30},
        {"min_weight_fraction_leaf": 0.03},
        {"max_leaf_nodes": 17},
        {"min_impurity_decrease": 0.004},
        {"ccp_alpha": 0.01},
        {"max_depth": 4, "monotonic_cst": [1, 0, -1, 0]},
    ],
    ids=str,
)
def test_limits_give_the_tree_that_scikit_learn_grows(limit):
    """Continuous targets leave no ties between different divisions of the rows."""
    ours = DecisionTreeRegressor(**limit).fit(X, Y, WEIGHTS)
    theirs = sklearn.tree.DecisionTreeRegressor(**limit).fit(X, Y, WEIGHTS)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-12)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    for name in ("impurity", "n_node_samples", "weighted_n_node_samples", "value"):
        got, expected = (np.sort(getattr(m.tree_, name), axis=None) for m in (ours, theirs))
        np.testing.assert_allclose(got, expected, atol=1e-9)


def test_pruning_path_and_importances_match_scikit_learn():
    ours = DecisionTreeRegressor(min_samples_leaf=8)
    theirs = sklearn.tree.DecisionTreeRegressor(min_samples_leaf=8)
    got, expected = (model.cost_complexity_pruning_path(X, Y) for model in (ours, theirs))
    np.testing.assert_allclose(got.ccp_alphas, expected.ccp_alphas)
    np.testing.assert_allclose(got.impurities, expected.impurities)
    np.testing.assert_allclose(*(model.fit(X, Y).feature_importances_ for model in (ours, theirs)))
    sizes = [ours.set_params(ccp_alpha=alpha).fit(X, Y).get_n_leaves() for alpha in got.ccp_alphas]
    assert (np.diff(sizes) < 0).all()
    assert sizes[-1] == 1


@pytest.mark.parametrize("ccp_alpha", [0, 0.005])
def test_the_arrays_describe_the_predictions(ccp_alpha):
    gappy, labels = np.where(RNG.random(X.shape) < 0.1, np.nan, X), np.digitize(Y, [-0.5, 0.5])
    model = DecisionTreeClassifier(ccp_alpha=ccp_alpha, min_samples_leaf=2).fit(gappy, labels)
    tree, paths = model.tree_, model.decision_path(gappy)
    for i, row in enumerate(gappy):
        path = [0]
        while tree.children_left[node := path[-1]] != -1:
            x = row[tree.feature[node]]
            left = tree.missing_go_to_left[node] if np.isnan(x) else x <= tree.threshold[node]
            path.append((tree.children_left if left else tree.children_right)[node])
        assert paths[i].indices.tolist() == path
    shares = tree.value[model.apply(gappy), 0].astype(np.float32)
    np.testing.assert_array_equal(shares, model.predict_proba(gappy))
    counts = paths.T @ np.eye(3)[labels]
    np.testing.assert_allclose(tree.value[:, 0] * tree.n_node_samples[:, None], counts, atol=1e-9)
    with pytest.raises(ValueError, match="read-only"):
        tree.children_left[0] = -1


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson", "gini"])
def test_monotonic_constraints_hold(criterion, splitter):
    options = {"criterion": criterion, "splitter": splitter, "monotonic_cst": [1, 0, -1, 0]}
    if criterion == "gini":
        model = DecisionTreeClassifier(**options, random_state=0).fit(X, Y > 0)
    else:
        model = DecisionTreeRegressor(**options, random_state=0).fit(X, np.exp(Y))
    answer = model.predict if criterion != "gini" else lambda X: model.predict_proba(X)[:, 1]
    for step in ([0.4, 0, 0, 0], [0, 0, -0.4, 0]):
        assert (answer(X + step) >= answer(X.astype(float))).all()
    assert model.get_n_leaves() > 10


def test_several_outputs_keep_their_own_classes():
    y = np.column_stack(
        [np.where(X[:, 0] > 0, "p", "n"), np.digitize(X[:, 1], [-1, 1]).astype(str)]
    )
    model = DecisionTreeClassifier(class_weight=[{"p": 2}, {}]).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)
    assert [shares.shape for shares in model.predict_proba(X)] == [(400, 2), (400, 3)]
    assert model.tree_.weighted_n_node_samples[0] == 400 + (X[:, 0] > 0).sum()


def test_a_sparse_matrix_grows_the_same_tree():
    thinned = np.c_[X * (RNG.random(X.shape) < 0.2), np.zeros(400), np.ones(400)]
    for splitter in ("best", "random"):
        model = DecisionTreeClassifier(splitter=splitter, random_state=0, max_features=2)
        labels = np.digitize(Y, [-0.5, 0.5])
        dense = model.fit(thinned, labels).tree_.threshold
        np.testing.assert_array_equal(
            model.fit(sp.csc_array(thinned), labels).tree_.threshold, dense
        )


def test_a_chain_of_thousands_of_splits_needs_no_stack():
    run_python("""
        import pickle, threading
        import numpy as np
        from mlcore.tree import DecisionTreeClassifier, export_text
        def work():
            X, y = np.arange(6000.0)[:, None], np.arange(6000) % 2
            model = pickle.loads(pickle.dumps(DecisionTreeClassifier(ccp_alpha=1e-12).fit(X, y)))
            text = export_text(model, max_depth=None, spacing=1)
            done.append((model.get_depth(), model.score(X, y), text.count("class")))
        done = []
        threading.stack_size(1 << 19)
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        assert done == [(5999, 1.0, 6000)], done
    """)


def test_looking_at_the_arrays_does_not_enlarge_a_saved_tree():
    model = DecisionTreeRegressor().fit(X, Y)
    size = len(pickle.dumps(model))
    assert model.tree_.value.shape == (799, 1, 1)
    assert len(pickle.dumps(model)) == size


@pytest.mark.parametrize(
    ("parameters", "y", "message"),
    [
        ({"criterion": "poisson"}, Y, "non-negative y"),
        ({"monotonic_cst": [1, 0]}, Y, "each of the 4 features"),
        ({"monotonic_cst": {"age": 1}}, Y, "no column names"),
        ({"monotonic_cst": [1, 0, 0, 0]}, np.c_[Y, Y], "multiple outputs"),
        ({"monotonic_cst": [1, 0, 0, 0], "categorical_features": [0]}, Y, "0 is categorical"),
        ({"categorical_features": [4]}, Y, "positions from 0 to 3"),
        ({"max_features": 1.5}, Y, "max_features"),
    ],
)
def test_bad_settings_name_their_cause(parameters, y, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeRegressor(**parameters).fit(X, y)


def test_a_tree_saved_in_the_other_byte_order_is_the_same():
    model = DecisionTreeClassifier(min_samples_leaf=3, categorical_features=[0])
    saved = pickle.loads(pickle.dumps(model.fit(X.round(1), Y > 0)))
    saved._stored = saved._stored._make(a.astype(a.dtype.newbyteorder()) for a in saved._stored)
    np.testing.assert_array_equal(saved.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(saved.tree_.value, model.tree_.value)
