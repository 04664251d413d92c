"""Every split that a tree makes is as good as the best that brute force finds."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from splits import left_sides, loss, random_columns

from mlcore._kernels.tree.ranking import Ranking
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor

pytestmark = pytest.mark.kernel
SEEDS = st.integers(0, 2**32 - 1)
CRITERIA = ["gini", "entropy", "squared_error", "absolute_error", "poisson"]


def tree_for(criterion, **parameters):
    kind = DecisionTreeClassifier if criterion in ("gini", "entropy") else DecisionTreeRegressor
    return kind(criterion=criterion, random_state=0, **parameters)


def targets_for(criterion, rng, shape, n_classes):
    if criterion in ("gini", "entropy"):
        return rng.integers(0, n_classes, shape)
    return rng.exponential(size=shape)


def assert_best_splits(model, X, y, w, categorical=()):
    tree, reached = model.tree_, model.decision_path(X).toarray().astype(bool) & (w > 0)[:, None]
    for node in np.flatnonzero(tree.children_left >= 0)[:12]:
        rows = reached[:, node]
        targets, weights = y[rows], w[rows]

        def children_loss(left, targets=targets, weights=weights):
            return sum(
                loss(model.criterion, targets[side], weights[side]) for side in (left, ~left)
            )

        best = min(
            children_loss(left)
            for j, column in enumerate(X[rows].T)
            for left in left_sides(column, j in categorical)
            if min(left.sum(), (~left).sum()) >= model.min_samples_leaf
        )
        own = loss(model.criterion, targets, weights)
        found = children_loss(reached[rows, tree.children_left[node]])
        assert found == pytest.approx(best, abs=1e-9 * own)
        assert tree.impurity[node] * weights.sum() * model.n_outputs_ == pytest.approx(own)
        assert tree.n_node_samples[node] == rows.sum()


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=25)
@given(SEEDS, st.booleans(), st.booleans(), st.booleans(), st.sampled_from([1, 1, 4]))
def test_thresholds_match_brute_force(criterion, seed, weighted, missing, sparse, min_leaf):
    rng = np.random.default_rng(seed)
    n = rng.integers(5, 70)
    X = random_columns(rng, n, missing)
    y = targets_for(criterion, rng, (n, 2) if seed % 4 == 0 else n, 2 + seed % 3)
    w = rng.exponential(size=n) * (np.arange(n) % 7 > 0) if weighted else np.ones(n)
    model = tree_for(criterion, min_samples_leaf=min_leaf)
    model.fit(sp.csr_array(X) if sparse else X, y, w if weighted else None)
    assert_best_splits(model, X, y, w)


@settings(max_examples=30)
@given(SEEDS, st.sampled_from([100, 700, 5000, 70_000]), st.booleans(), st.booleans())
def test_the_bound_on_buckets_never_hides_the_best_cut(seed, n, classes, sparse):
    """Noise makes many buckets close to the best, and prefix sums are the oracle."""
    rng = np.random.default_rng(seed)
    X, w = random_columns(rng, n), rng.exponential(size=n) ** (seed % 3)
    y = rng.integers(0, 2, n) if classes else rng.standard_t(3, n)
    model = tree_for("gini" if classes else "squared_error", max_depth=3)
    model.fit(sp.csr_array(X) if sparse else X, y, w)
    tree, reached = model.tree_, model.decision_path(X).toarray().astype(bool)
    risks = tree.impurity * tree.weighted_n_node_samples / (2 if classes else 1)
    for node in np.flatnonzero(tree.children_left >= 0):
        rows, best = np.flatnonzero(reached[:, node]), 0
        for column in X.T:
            order = rows[np.argsort(column[rows])]
            sums = np.cumsum(w[order] * (y[order] - np.average(y[order], weights=w[order])))[:-1]
            left, right = np.cumsum(w[order])[:-1], np.cumsum(w[order][::-1])[-2::-1]
            gains = sums**2 * (1 / left + 1 / right)
            best = max(best, gains[np.diff(column[order]) > 0].max(initial=0))
        left = tree.children_left[node]
        gain = risks[node] - risks[left] - risks[left + 1]
        assert gain == pytest.approx(best, abs=1e-9 * risks[node])


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=15)
@given(SEEDS)
def test_subsets_match_brute_force_for_regression_and_two_classes(criterion, seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.choice([-4, 0, 2.5, 7, 900, np.nan], 50), rng.integers(0, 4, 50)])
    y, w = targets_for(criterion, rng, 50, 2), rng.exponential(size=50)
    model = tree_for(criterion, categorical_features=[0]).fit(X, y, w)
    assert_best_splits(model, X, y, w, categorical=[0])


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_full_tree_returns_its_training_targets(criterion, splitter):
    """So growth and prediction agree on every kind of split, across the pieces of the tree."""
    rng = np.random.default_rng(0)
    X = np.column_stack([random_columns(rng, 3000, missing=True), rng.integers(0, 300, 3000)])
    X[:, 0] = rng.normal(size=3000)
    y = targets_for(criterion, rng, 3000, 5)
    model = tree_for(criterion, splitter=splitter, categorical_features=[2, 5], max_features=2)
    np.testing.assert_array_equal(model.fit(X, y).predict(X), y)
    assert model.tree_.is_categorical.any()


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_neighbouring_and_extreme_numbers_are_told_apart(dtype, splitter):
    limits, one = np.finfo(dtype), dtype(1)
    values = [-np.inf, limits.min, -1, 0, limits.smallest_subnormal, 1, np.nextafter(one, 2 * one)]
    X = np.array([*values, limits.max, np.inf, np.nan], dtype)[:, None]
    model = DecisionTreeClassifier(splitter=splitter, random_state=0).fit(X, np.arange(10))
    np.testing.assert_array_equal(model.predict(X), np.arange(10))


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
@pytest.mark.parametrize(("scale", "shift"), [(2.0**-100, 0), (2.0**100, 0), (1, 2.0**40)])
def test_the_units_of_the_target_do_not_change_the_tree(criterion, scale, shift):
    rng = np.random.default_rng(0)
    X, y = random_columns(rng, 500), rng.integers(0, 1000, 500) / 8
    plain, moved = (tree_for(criterion).fit(X, t).tree_ for t in (y, y * scale + shift))
    np.testing.assert_array_equal(moved.threshold, plain.threshold)


@given(SEEDS, st.sampled_from([1, 3, 50, 250]))
def test_few_values_get_a_bin_each(seed, n_values):
    rng = np.random.default_rng(seed)
    values = np.r_[0.0, -0.0, 1.7e12 + rng.integers(0, 10**4, n_values) / 4]
    X = rng.choice(values, (rng.integers(1, 3000), 1))
    distinct = np.unique(X)
    np.testing.assert_array_equal(
        Ranking(X, 1).bin_edges(0, 255), (distinct[1:] + distinct[:-1]) / 2
    )


def test_a_common_value_leaves_the_other_bins_even():
    X = np.r_[np.zeros(9000), np.random.default_rng(0).exponential(size=990)][:, None]
    counts = np.bincount(Ranking(X, 1).bin_edges(0, 100).searchsorted(X[:, 0]))
    assert counts.tolist() == [9000] + [10] * 99
