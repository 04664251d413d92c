import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from estimators import ESTIMATORS, make, outputs
from sklearn import ensemble, linear_model
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import credit

import mlcore
from mlcore.cluster import KMeans
from mlcore.decomposition import PCA
from mlcore.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from mlcore.evaluation import evaluate
from mlcore.linear_model import LogisticRegression, Ridge
from mlcore.naive_bayes import MixedNB
from mlcore.table import TableEncoder
from mlcore.tree import DecisionTreeClassifier

X, Y = credit(400)
SUPERVISED = [kind for kind in ESTIMATORS if is_classifier(kind()) or is_regressor(kind())]


@parametrize_with_checks(
    [mlcore.tabular(m) for m in (Ridge(), DecisionTreeClassifier(random_state=0))]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::mlcore._core.selection.GridEdgeWarning")
@pytest.mark.parametrize("kind", SUPERVISED, ids=lambda kind: kind.__name__)
def test_every_model_takes_the_raw_table_and_one_dict(kind):
    X = credit(400)[0].assign(debt=lambda frame: frame["debt"] + 5)  # counts are never negative
    model = mlcore.tabular(make(kind)).fit(X, Y if is_classifier(kind()) else 1.0 * (Y == "bad"))
    whole = outputs(model, X)
    for i, row in enumerate(X[:5].to_dict("records")):
        for name, found in outputs(model, row).items():
            if found.dtype.kind == "f":
                np.testing.assert_allclose(found[0], whole[name][i], rtol=1e-9, atol=1e-9)
            else:
                assert np.array_equal(found[0], whole[name][i])


@pytest.mark.parametrize("kind", [RandomForestClassifier, HistGradientBoostingClassifier, MixedNB])
def test_trees_keep_their_categories_and_gaps(kind):
    frame = X.drop(columns="opened")
    expected = make(kind).fit(frame, Y).predict_proba(frame)
    model = mlcore.tabular(make(kind)).fit(frame, Y)
    np.testing.assert_array_equal(model.predict_proba(frame), expected)


class NumberedClasses(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.model_ = np.arange(y.max() + 1), LogisticRegression().fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


@pytest.mark.parametrize(
    "model",
    [
        linear_model.LogisticRegression(),
        ensemble.HistGradientBoostingClassifier(),
        NumberedClasses(),
    ],
)
def test_other_libraries_models_work_with_text_labels(model):
    fitted = mlcore.tabular(model).fit(X, Y)
    assert fitted.classes_.tolist() == ["bad", "good"]
    assert fitted.score(*credit(400, seed=1)) > 0.75


def test_weights_are_repeats_for_the_encoder_too():
    weights = np.arange(len(X)) % 3
    rows = np.repeat(np.arange(len(X)), weights)
    weighted = mlcore.tabular(LogisticRegression(tol=1e-9)).fit(X, Y, weights)
    repeated = mlcore.tabular(LogisticRegression(tol=1e-9)).fit(X.iloc[rows], Y[rows])
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)


def test_parameters_that_name_columns_keep_their_meaning():
    booster = HistGradientBoostingClassifier(
        monotonic_cst={"debt": 1}, categorical_features=["children"], max_iter=20
    )
    model = mlcore.tabular(booster).fit(X, Y, X_val=X, y_val=Y)
    assert model.encoder_.kinds_["children"] == "category"
    rows = [X.iloc[1].to_dict() | {"debt": debt} for debt in np.linspace(-3, 3, 40)]
    assert (np.diff(model.decision_function(rows)) >= 0).all()


def test_it_can_be_searched_and_given_an_encoder():
    model = mlcore.tabular(LogisticRegression(), TableEncoder(max_levels=2))
    search = GridSearchCV(model, {"estimator__C": [1e-9, 1]}, scoring="neg_log_loss").fit(X, Y)
    assert search.best_params_ == {"estimator__C": 1}
    assert len(search.best_estimator_.encoder_.levels_["job"]) == 1


@pytest.mark.parametrize(("label", "message"), [("Good", "one class"), ("", "blank")])
def test_mistyped_labels_are_refused(label, message):
    with pytest.raises(ValueError, match=message):
        mlcore.tabular(LogisticRegression()).fit(X, pd.Series([label, *Y[1:]]))


def test_a_failed_fit_leaves_the_earlier_model():
    model = mlcore.tabular(LogisticRegression()).fit(X, Y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="2 classes"):
        model.fit(X[["job"]], ["good"] * len(X))
    np.testing.assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_a_carelessly_typed_file_gives_the_model_of_a_clean_one(read):
    def probabilities(text):
        frame = read(io.StringIO(text))
        model = mlcore.tabular(LogisticRegression()).fit(frame[list(X)], frame["label"])
        return model.classes_.tolist(), model.predict_proba(X).round(9).tolist()

    clean = X.assign(label=Y).to_csv(index=False)
    typed = clean.replace("cook", "Cook", 2).replace("vet", " vet", 50).replace("good", "good ", 3)
    assert probabilities(typed + ",,,,,,\n\n") == probabilities(clean)


def test_folds_that_lack_a_rare_category_do_not_warn():
    rare = X.assign(job=["pilot", *X["job"][1:]])
    assert evaluate(mlcore.tabular(LogisticRegression()), rare, Y).mean > 0.75


def test_unsupervised_models_take_tables_too():
    matrix = TableEncoder().fit_transform(X)
    clusters = mlcore.tabular(KMeans(3, random_state=0))
    assert np.array_equal(clusters.fit_predict(X), KMeans(3, random_state=0).fit_predict(matrix))
    np.testing.assert_allclose(
        mlcore.tabular(PCA(2)).fit_transform(X), PCA(2).fit_transform(matrix)
    )


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_padded_labels_and_blank_rows_do_not_lower_a_score(read):
    text = X.assign(label=Y).to_csv(index=False).replace("good", "good ", 60)
    typed, model = read(io.StringIO(text + ",,,,,,\n")), mlcore.tabular(LogisticRegression())
    rows, labels = typed[list(X)], typed["label"]
    assert model.fit(rows, labels).score(rows, labels) == model.score(X, Y)
    for judged in (model, make_pipeline(model)):
        assert evaluate(judged, rows[:-1], labels[:-1]).mean == evaluate(model, X, Y).mean


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, " "])
def test_a_row_without_a_label_is_named(gap):
    labels, model = [*Y[:7], gap, *Y[8:]], mlcore.tabular(LogisticRegression())
    for call in (model.fit(X, Y).score, model.fit, lambda *data: evaluate(model, *data)):
        with pytest.raises(ValueError, match=r"blank in 1 of 400 rows.*\[7\]"):
            call(X, labels)


def test_positions_are_not_applied_to_columns_that_one_hot_has_moved():
    model = mlcore.tabular(MixedNB(count_features=[1]), TableEncoder(scale=False))
    with pytest.raises(ValueError, match="encoding='codes'"):
        model.fit(X[["job", "children"]], Y)
