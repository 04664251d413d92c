"""One fitted model of every kind that can be saved, with the data that it was fitted on."""

import warnings

import numpy as np
import scipy.sparse as sp
from estimators import ESTIMATORS, TEXT_ESTIMATORS, make, outputs, table
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tables import credit
from texts import topics

import mlcore
from mlcore.active import ActiveLearner
from mlcore.decision import MinimumCost
from mlcore.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from mlcore.linear_model import LogisticRegression
from mlcore.naive_bayes import MixedNB
from mlcore.neighbors import KNeighborsClassifier
from mlcore.svm import SVC

N_ROWS = 40


def pipeline():
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["debt", "income"]),
        (OneHotEncoder(handle_unknown="ignore"), ["job"]),
    )
    return make_pipeline(columns, LogisticRegression())


def unfitted():
    zoo = {kind.__name__: (make(kind), *table(kind, N_ROWS)) for kind in ESTIMATORS}
    zoo |= {kind.__name__: (make(kind), topics(10), None) for kind in TEXT_ESTIMATORS}
    for kind in (SVC, KNeighborsClassifier):
        X, y = table(kind, N_ROWS)
        zoo[f"sparse-{kind.__name__}"] = make(kind), sp.csr_array(X * (X > 45)), y
    for kind in (
        LogisticRegression,
        RandomForestClassifier,
        HistGradientBoostingClassifier,
        MixedNB,
    ):
        zoo[f"tabular-{kind.__name__}"] = mlcore.tabular(make(kind)), *credit(3 * N_ROWS)
    zoo["MinimumCost"] = MinimumCost(MixedNB(), {}, reject_cost=0.2), *table(MixedNB, N_ROWS)
    zoo["ActiveLearner"] = ActiveLearner(MixedNB()), *table(MixedNB, N_ROWS)
    return zoo | {"Pipeline": (pipeline(), *credit(N_ROWS))}


ZOO = unfitted()


def fitted(name):
    model, X, y = ZOO[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # so few rows need not give a good model
        return (model.fit(X) if y is None else model.fit(X, y)), X, y


def answers(model, X):
    """The first few rows of all that the model can say, as text and numbers."""
    return {
        name[0] + str(name[1]): np.asarray(found[:4]) for name, found in outputs(model, X).items()
    }
