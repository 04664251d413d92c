"""Exact nearest neighbours: search, graphs, classification, regression and densities."""

from mlcore._redirect import missing_attribute
from mlcore.neighbors._classifier import KNeighborsClassifier
from mlcore.neighbors._cross_validated import KNeighborsClassifierCV, KNeighborsRegressorCV
from mlcore.neighbors._kernel_density import KernelDensity
from mlcore.neighbors._nearest import NearestNeighbors, kneighbors_graph, radius_neighbors_graph
from mlcore.neighbors._regressor import KNeighborsRegressor

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "KernelDensity",
    "NearestNeighbors",
    "kneighbors_graph",
    "radius_neighbors_graph",
]
__getattr__ = missing_attribute(__name__)
