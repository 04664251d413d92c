"""Forests of exact trees, and gradient boosting on histograms."""

from mlcore._redirect import missing_attribute
from mlcore.ensemble._boosters import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from mlcore.ensemble._forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

__all__ = [
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
__getattr__ = missing_attribute(__name__)
