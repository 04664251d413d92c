"""What was saved comes back whole, in this release and every later one."""

import json
import os
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from estimators import CLASSES, outputs, table
from processes import run_python
from sklearn import compose, feature_selection, preprocessing
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline, make_union
from tables import credit
from zoo import ZOO, answers, fitted

import mlcore
from mlcore import stats
from mlcore.active import ActiveLearner
from mlcore.linear_model import LassoCV, LogisticRegression, Ridge, SGDClassifier
from mlcore.neighbors import KNeighborsClassifier
from mlcore.persistence._checks import CHECKS
from mlcore.svm import SVC

KEPT = Path(__file__).parent / "format-1"


@pytest.fixture
def copied(tmp_path):
    def through_a_file(model):
        mlcore.save(model, tmp_path / "model")
        return mlcore.load(tmp_path / "model")

    return through_a_file


@pytest.mark.parametrize("name", ZOO)
def test_every_model_answers_as_before(name, copied, tmp_path):
    model, X, _ = fitted(name)
    joblib.dump(model, tmp_path / "joblib")
    mapped = joblib.load(tmp_path / "joblib", mmap_mode="r")
    for loaded in (copied(model), pickle.loads(pickle.dumps(model)), mapped):
        np.testing.assert_equal(outputs(loaded, X), outputs(model, X))
    assert repr(copied(clone(model))) == repr(model)


@pytest.mark.parametrize("kind", CLASSES)
def test_every_class_has_a_check(kind):
    assert CHECKS.keys() & {base.__name__ for base in kind.__mro__}


def test_every_check_has_a_class():
    names = {base.__name__ for kind in CLASSES for base in kind.__mro__}
    assert CHECKS.keys() - names == {"OneHotEncoder", "CountVectorizer", "DictVectorizer"}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", sorted(KEPT.glob("*.mlcore")), ids=lambda path: path.stem)
@pytest.mark.kernel
def test_files_of_format_1_still_open(path):
    """These files are never written again. A change of state needs a migration."""
    found = answers(mlcore.load(path), ZOO[path.stem][1])
    expected = json.loads((KEPT / "answers.json").read_text())[path.stem]
    assert found.keys() >= expected.keys()
    for name, values in expected.items():
        if found[name].dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, rtol=1e-5, atol=1e-5)
        else:
            assert found[name].tolist() == values


def test_a_parameter_that_is_newer_than_a_file_takes_its_default():
    model = mlcore.load(KEPT / "LogisticRegression.mlcore")
    assert (model.alpha, model.C) == (1.0, 1.0)
    assert clone(model).fit([[0], [1]], [0, 1]).predict([[1]]) == [1]


@pytest.mark.parametrize(
    "step",
    [
        preprocessing.MinMaxScaler(),
        preprocessing.RobustScaler(),
        preprocessing.PolynomialFeatures(),
        preprocessing.PowerTransformer(),
        preprocessing.SplineTransformer(),
        preprocessing.QuantileTransformer(n_quantiles=9, random_state=np.random.RandomState(0)),
        preprocessing.KBinsDiscretizer(strategy="uniform"),
        preprocessing.OrdinalEncoder(),
        preprocessing.TargetEncoder(),
        preprocessing.OneHotEncoder(min_frequency=3, drop="first"),
        preprocessing.FunctionTransformer(np.log1p),
        preprocessing.StandardScaler().set_output(transform="pandas"),
        feature_selection.SelectKBest(k=2),
        make_union(preprocessing.Normalizer(), preprocessing.Binarizer()),
        compose.make_column_transformer(
            ("drop", pd.Index(["a"])),
            (
                preprocessing.MaxAbsScaler(),
                compose.make_column_selector("b", dtype_include=np.number),
            ),
            remainder="passthrough",
        ),
    ],
    ids=lambda step: type(step).__name__,
)
def test_the_usual_preprocessors(step, copied):
    X, y = table(LogisticRegression)
    X = pd.DataFrame(X, columns=list("abcde"))
    model = make_pipeline(step, LogisticRegression()).fit(X, y)
    np.testing.assert_array_equal(copied(model).predict_proba(X), model.predict_proba(X))


def test_text_pipelines_splitters_and_generators(copied):
    texts, generator = (
        ["a cat sat", "the dog ran", "a cat ran", "the dog sat"],
        np.random.default_rng(1),
    )
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, list("cdcd"))
    np.testing.assert_array_equal(copied(model).predict_proba(texts), model.predict_proba(texts))
    loaded = copied(LassoCV(cv=KFold(3), random_state=generator))
    assert (loaded.cv.n_splits, loaded.random_state.random()) == (3, generator.random())


@pytest.mark.parametrize(
    ("model", "values"),
    [
        (stats.Bernoulli(prior=scipy.stats.beta(2, 3)), [0, 1, 1]),
        (stats.Categorical(), ["a", "b", "a"]),
        (stats.Normal(), [1.0, 2.0, 4.0]),
        (stats.MultivariateNormal(), np.random.default_rng(0).normal(size=(9, 2))),
    ],
)
def test_probability_models(model, values, copied):
    model.fit(values)
    np.testing.assert_array_equal(copied(model).score_samples(values), model.score_samples(values))


def test_training_goes_on_after_loading(copied):
    X, y = table(SGDClassifier)
    model = SGDClassifier(random_state=0, average=True).partial_fit(X, y, classes=[0, 1, 2])
    loaded = copied(model)
    np.testing.assert_array_equal(loaded.partial_fit(X, y).coef_, model.partial_fit(X, y).coef_)


def test_a_file_opens_at_the_lowest_cpu_level(tmp_path):
    X, y = credit(200)
    model = mlcore.tabular(SVC()).fit(X, y)
    mlcore.save(model, tmp_path / "model")
    row = X.iloc[0].to_dict() | {"opened": "2021-01-01", "income": None, "job": "vet"}
    code = f"import sys, mlcore; print(mlcore.load(sys.argv[1]).decision_function({row})[0])"
    printed = run_python(code, tmp_path / "model", env={"MLCORE_CPU": "baseline"}).stdout
    assert float(printed) == pytest.approx(model.decision_function(row)[0], abs=1e-9)


def my_weights(distances):
    return 1 / (1 + distances)


class MyRidge(Ridge):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KNeighborsClassifier(weights=my_weights), "KNeighborsClassifier.weights .* my_weights"),
        (
            make_pipeline(preprocessing.FunctionTransformer(lambda X: X)),
            "Transformer.func .*lambda",
        ),
        (MyRidge(), "MyRidge"),
        (Ridge(alpha=-1), "not saved.*'alpha'"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_the_old_file(model, message, tmp_path):
    (tmp_path / "model").write_text("old")
    with pytest.raises((TypeError, ValueError), match=message):
        mlcore.save(model, tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError("No space left on device")

    mlcore.save(Ridge(alpha=2), tmp_path / "model")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        mlcore.save(Ridge(alpha=3), tmp_path / "model")
    assert [mlcore.load(path).alpha for path in tmp_path.iterdir()] == [2]


def test_dates_stored_by_columns_keep_their_places(tmp_path):
    dates = np.asfortranarray(np.arange(6).reshape(3, 2).astype("M8[D]"))
    learner = ActiveLearner(mlcore.tabular(LogisticRegression())).teach(dates, [0, 1, 1])
    mlcore.save(learner, tmp_path / "model")
    np.testing.assert_array_equal(mlcore.load(tmp_path / "model").X_, dates)
