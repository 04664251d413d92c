"""The classes and functions that a file may name. Nothing else is imported or called for it.

Names are public ones, so private modules may move without a change of format.
"""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

_RECORDS = {
    "StoredTree": "tree._structure",
    "Sampling": "ensemble._forest",
    "Moments": "stats._sufficient",
    "MeanAndVariance": "stats._gaussian",
    "MeanAndCovariance": "stats._gaussian",
    "Units": "neural_network._units",
    "Head": "neural_network._network",
    "Field": "table._reading",
    "Feature": "table._reading",
}
_SCIKIT_LEARN_CLASSES = {
    "pipeline": "Pipeline FeatureUnion",
    "compose": "ColumnTransformer TransformedTargetRegressor make_column_selector",
    "preprocessing": "StandardScaler MinMaxScaler MaxAbsScaler RobustScaler Normalizer Binarizer "
    "OneHotEncoder OrdinalEncoder TargetEncoder LabelEncoder LabelBinarizer PolynomialFeatures "
    "PowerTransformer QuantileTransformer KBinsDiscretizer FunctionTransformer SplineTransformer",
    "impute": "SimpleImputer MissingIndicator",
    "feature_selection": "VarianceThreshold SelectKBest SelectPercentile SelectFromModel",
    "feature_extraction": "DictVectorizer",
    "feature_extraction.text": "CountVectorizer TfidfVectorizer TfidfTransformer",
    "model_selection": "KFold StratifiedKFold GroupKFold StratifiedGroupKFold ShuffleSplit "
    "StratifiedShuffleSplit GroupShuffleSplit TimeSeriesSplit LeaveOneOut LeaveOneGroupOut",
    "frozen": "FrozenEstimator",
    "utils": "Bunch",
}
_FUNCTIONS = {
    "numpy": "log log1p log2 log10 exp expm1 sqrt square cbrt abs sin cos tanh float32 float64 "
    "int8 int16 int32 int64 uint8 bool_ object_ str_ number integer floating",
    "builtins": "int float bool str object",
    "sklearn.feature_selection": "f_classif f_regression r_regression chi2 mutual_info_classif "
    "mutual_info_regression",
}
_MODULES = [
    "active",
    "cluster",
    "decision",
    "decomposition",
    "embeddings",
    "ensemble",
    "kernel_approximation",
    "kernel_ridge",
    "language",
    "linear_model",
    "manifold",
    "mixture",
    "naive_bayes",
    "neighbors",
    "neural_network",
    "semi_supervised",
    "stats",
    "svm",
    "table",
    "tree",
]


def is_record(kind: type) -> bool:
    """Say whether the class is one of our named tuples."""
    return kind.__module__ == f"mlcore.{_RECORDS.get(kind.__name__)}"


def record_named(name: str) -> Any:
    """Return one of our named tuples."""
    return getattr(import_module(f"mlcore.{_RECORDS[name]}"), name)


def class_named(path: str) -> type | None:
    """Return a class whose instances are saved as their attributes, or None if it is not one."""
    library, _, rest = path.partition(".")
    module, _, name = rest.rpartition(".")
    if library == "sklearn" and name in _SCIKIT_LEARN_CLASSES.get(module, "").split():
        return getattr(import_module(f"sklearn.{module}"), name)
    if library == "mlcore" and module in _MODULES:
        package = import_module(f"mlcore.{module}")
        kind = getattr(package, name) if name in package.__all__ else None
        if isinstance(kind, type) and not issubclass(kind, BaseException):
            return kind
    return None


def name_of_class(kind: type) -> str | None:
    """Return the name that ``class_named`` knows the class by, if any."""
    path = f"{kind.__module__.partition('._')[0]}.{kind.__name__}"
    return path if class_named(path) is kind else None


@cache
def functions() -> dict[str, Any]:
    """Return the functions and scalar types that a parameter may be set to, by name."""
    return {
        f"{module}.{name}": getattr(import_module(module), name)
        for module, names in _FUNCTIONS.items()
        for name in names.split()
    }


def generator_named(name: str) -> np.random.BitGenerator:
    """Return one of NumPy's bit generators."""
    kinds = np.random.MT19937, np.random.PCG64, np.random.PCG64DXSM, np.random.SFC64
    return {kind.__name__: kind for kind in kinds}[name](0)
