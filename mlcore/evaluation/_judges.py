"""Strong models that need no tuning, for a second opinion on any table."""

from typing import Any

import numpy as np

from mlcore.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from mlcore.evaluation._binned import dense_view, table_encoder
from mlcore.evaluation._tasks import Data
from mlcore.neighbors import KNeighborsClassifierCV, KNeighborsRegressorCV
from mlcore.table import Tabular


def judges(data: Data, classes: bool) -> tuple[Data, Any, Any]:
    """Return the data as the judges take it, a booster, and a scaled k-NN that picks its k."""
    X = dense_view(data.X, data.X)
    X = np.column_stack(list(X.values())) if isinstance(X, dict) else X
    encoder = table_encoder(X)
    kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    booster = kind(random_state=0, categorical_features=encoder.categorical or "from_dtype")
    voter = KNeighborsClassifierCV() if classes else KNeighborsRegressorCV()
    return data._replace(X=X), Tabular(booster), Tabular(voter, encoder)
