"""scikit-learn's meta-estimators and inspection work over our models."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    BaggingRegressor,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.inspection import partial_dependence, permutation_importance

from mlcore.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor

X = np.random.default_rng(0).normal(size=(500, 3))
Y = (X[:, 0] + X[:, 1] > 0).astype(int)
MEMBERS = [
    ("tree", DecisionTreeClassifier(random_state=0)),
    ("forest", RandomForestClassifier(20, random_state=0)),
    ("extra", ExtraTreesClassifier(20, random_state=0)),
    ("boosting", HistGradientBoostingClassifier(max_iter=30)),
]


@pytest.mark.parametrize(
    "model",
    [
        BaggingClassifier(DecisionTreeClassifier(), random_state=0),
        BaggingClassifier(MEMBERS[3][1], 3, random_state=0),
        BaggingRegressor(DecisionTreeRegressor(), random_state=0),
        AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), random_state=0),
        VotingClassifier(MEMBERS, voting="soft"),
        StackingClassifier(MEMBERS),
    ],
    ids=lambda model: type(model).__name__,
)
def test_meta_estimators_learn_the_rule(model):
    assert np.mean(model.fit(X[:350], Y[:350]).predict(X[350:]).round() == Y[350:]) > 0.88


@pytest.mark.parametrize("model", [model for _, model in MEMBERS], ids=dict(MEMBERS).keys())
def test_inspection_finds_the_columns_that_matter(model):
    frame = pd.DataFrame({"a": X[:, 0], "noise": X[:, 2], "side": np.where(X[:, 1] > 0, "p", "n")})
    y = (X[:, 0] > 0) & (X[:, 1] > 0)
    importances = permutation_importance(model.fit(frame, y), frame, y, random_state=0)
    a, noise, side = importances.importances_mean
    assert min(a, side) > 0.15 > 0.03 > noise
    curve = partial_dependence(model, frame, ["a"], grid_resolution=3).average[0]
    assert curve[-1] - curve[0] > 0.3
