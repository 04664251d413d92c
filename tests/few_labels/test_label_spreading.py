import numpy as np
import pytest
from sklearn import semi_supervised
from sklearn.datasets import load_digits, load_wine, make_moons

from mlcore.ensemble import RandomForestClassifier
from mlcore.evaluation import evaluate
from mlcore.linear_model import LogisticRegression
from mlcore.metrics.pairwise import rbf_kernel
from mlcore.naive_bayes import GaussianNB
from mlcore.neighbors import KNeighborsClassifier
from mlcore.semi_supervised import LabelSpreading


def hidden(y, share):
    return np.where(np.random.default_rng(0).random(len(y)) < share, y, -1)


@pytest.mark.parametrize("load", [load_digits, load_wine])
def test_raw_data_needs_no_scaling(load):
    X, y = load(return_X_y=True)
    model = LabelSpreading().fit(X, hidden(y, 0.1))
    assert np.mean(model.transduction_ == y) > 0.9
    rescaled = LabelSpreading().fit(X * 2.0 ** np.arange(X.shape[1]), hidden(y, 0.1))
    np.testing.assert_allclose(rescaled.label_distributions_, model.label_distributions_)


@pytest.mark.parametrize(
    "parameters", [{"gamma": 20}, {"kernel": "knn", "n_neighbors": 15}, {"kernel": rbf_kernel}]
)
def test_an_explicit_kernel_has_scikit_learn_s_meaning(parameters):
    X, y = make_moons(200, noise=0.1, random_state=0)
    ours, theirs = (
        kind(**parameters).fit(X, hidden(y, 0.3))
        for kind in (LabelSpreading, semi_supervised.LabelSpreading)
    )
    np.testing.assert_allclose(ours.label_distributions_, theirs.label_distributions_, atol=1e-10)
    np.testing.assert_allclose(
        ours.predict_proba(X + 0.05), theirs.predict_proba(X + 0.05), atol=1e-10
    )
    assert ours.n_iter_ == theirs.n_iter_


@pytest.mark.parametrize("parameters", [{}, {"kernel": "knn"}, {"gamma": 1e3}])
def test_labels_reach_the_ends_of_long_chains_and_islands(parameters):
    X = np.r_[np.arange(300), 1000 + np.arange(300), 2000 + np.arange(20)][:, None]
    y = np.full(620, -1, object)
    y[0], y[300] = "near", "far"
    model = LabelSpreading(**parameters).fit(X, y)
    assert model.transduction_.tolist() == ["near"] * 300 + ["far"] * 320
    assert model.predict([[-1e6], [1e6]]).tolist() == ["near", "far"]


def test_no_label_at_all_is_refused():
    with pytest.raises(ValueError, match="Every label is -1"):
        LabelSpreading().fit([[0], [1]], [-1, -1])


def test_only_labelled_rows_are_scored():
    X, y = load_digits(return_X_y=True)
    few = hidden(y, 0.06)
    spread = evaluate(LabelSpreading(), X, few, unlabelled=-1, cv=4).mean
    assert spread > evaluate(KNeighborsClassifier(), X[few >= 0], y[few >= 0], cv=4).mean > 0.5


@pytest.mark.parametrize(
    "kind", [LogisticRegression, GaussianNB, RandomForestClassifier, KNeighborsClassifier]
)
def test_scikit_learn_s_self_training_works_over_our_models(kind):
    X, y = load_wine(return_X_y=True)
    X, few = X / X.std(axis=0), hidden(y, 0.25)
    model = semi_supervised.SelfTrainingClassifier(kind()).fit(X, few)
    assert np.mean(model.transduction_ >= 0) > 0.5
    assert model.score(X, y) > 0.85
