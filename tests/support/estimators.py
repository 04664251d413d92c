"""Finds every public estimator, and makes data and calls that suit it.

Most need nothing said about them. For the rest, tests/<package>/contract.toml has a table under
the public name, with any of these keys:

quick_parameters      values that only shorten a fit, or let it take any small table
different_parameters  names whose default differs, or that scikit-learn has deprecated
different_members     public methods and properties that only scikit-learn's class has
expected_failures     check name = reason, for checks that scikit-learn excuses for itself too
expected_warning      the start of a warning that some of those checks' data rightly causes
trains_in_float32     true if weighted and repeated rows can agree to 4 digits, and not to 7
matches_by_name       true if a frame's columns may come in any order, and with others
has_origin            true if 0 means something to the model, as in counts, so X cannot be shifted
"""

import tomllib
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_regressor
from sklearn.utils import get_tags

import mlcore

SETTINGS = {
    name: table
    for file in Path(__file__).parents[1].glob("*/contract.toml")
    for name, table in tomllib.loads(file.read_text()).items()
}
OUTPUT_METHODS = (
    "predict",
    "predict_proba",
    "decision_function",
    "transform",
    "score_samples",
    "kneighbors",
)


def public_modules(package=mlcore):
    for name in package.__all__:
        if isinstance(getattr(package, name), type(mlcore)):
            module = import_module(f"{package.__name__}.{name}")
            yield module
            yield from public_modules(module)


PUBLIC = [(module, name) for module in public_modules() for name in module.__all__]
CLASSES = [
    member
    for member in (getattr(module, name) for module, name in PUBLIC)
    if isinstance(member, type) and issubclass(member, BaseEstimator)
]
# Those that wrap another estimator are tested with their own packages.
EVERY_ESTIMATOR = [kind for kind in CLASSES if not issubclass(kind, MetaEstimatorMixin)]
ESTIMATORS = [kind for kind in EVERY_ESTIMATOR if get_tags(kind()).input_tags.two_d_array]
TEXT_ESTIMATORS = [kind for kind in EVERY_ESTIMATOR if kind not in ESTIMATORS]


def settings(name, key, default):
    return SETTINGS.get(name, {}).get(key, default)


def make(kind, **parameters):
    """An estimator with its defaults, but quick to fit, and seeded if it takes a seed."""
    estimator = kind(**settings(kind.__name__, "quick_parameters", {}) | parameters)
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    return estimator


def for_each_estimator(where=lambda estimator: True):
    chosen = [kind for kind in ESTIMATORS if where(kind())]
    return pytest.mark.parametrize("kind", chosen, ids=lambda kind: kind.__name__)


def takes(parameter):
    return lambda estimator: parameter in estimator.get_params()


def takes_sparse(estimator):
    return get_tags(estimator).input_tags.sparse


def table(kind, n_rows=150, n_columns=5, seed=0):
    """Overlapping classes of small whole numbers, some zero, that every dtype holds exactly."""
    rng = np.random.default_rng(seed)
    classes = get_tags(kind()).classifier_tags
    y = np.arange(n_rows) % (2 if classes and not classes.multi_class else 3)
    X = rng.integers(1, 60, (n_rows, n_columns)) + 30.0 * np.eye(3, n_columns)[y]
    X[rng.random(X.shape) < 0.2] = 0
    return X, y + rng.integers(0, 8, n_rows) / 8 if is_regressor(kind()) else y


def outputs(model, X):
    """Every array that the fitted model can give for X, by name."""
    found = {}
    for method in (name for name in OUTPUT_METHODS if hasattr(model, name)):
        result = getattr(model, method)(X)
        for i, part in enumerate(result if isinstance(result, tuple) else (result,)):
            found[method, i] = part.toarray() if sp.issparse(part) else np.asarray(part)
    assert found
    return found


def assert_same_outputs(got, expected, tolerance=0):
    assert got.keys() == expected.keys()
    for name in expected:
        scale = tolerance * np.abs(expected[name]).max()
        np.testing.assert_allclose(got[name], expected[name], rtol=0, atol=scale, err_msg=str(name))
