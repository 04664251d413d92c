"""What a model costs in time and space, and the limits that a user may set."""

import pickle
import time
from numbers import Real
from typing import Any

import numpy as np
from joblib import wrap_non_picklable_objects
from sklearn.metrics import get_scorer_names

from mlcore.evaluation._evaluate import Trial
from mlcore.evaluation._tasks import Data, Folds
from mlcore.table import Tabular
from mlcore.table._reading import expecting_new_categories

COSTS = ("latency_us", "size_kb", "fit_seconds")
_TIMED_CALLS, _TIMED_SECONDS = 200, 0.01  # timing stops at either, but not before three calls


def check_limits(satisfice: Any) -> dict[str, float]:
    """Return the limits, each of which is on a cost or on a scorer."""
    for name, limit in (limits := dict(satisfice or {})).items():
        if name not in COSTS and name not in get_scorer_names():
            raise ValueError(
                f"satisfice cannot limit {name!r}: use one of {COSTS} for an upper limit, or the "
                "name of a scikit-learn scorer for a lower one."
            )
        if not isinstance(limit, Real) or limit != limit:
            raise ValueError(f"satisfice[{name!r}] must be a number, and is {limit!r}.")
    return limits


def _latency(model: Any, row: Any) -> float:
    """Return the median microseconds to predict one row, which a table model gets as a dict."""
    if isinstance(model, Tabular) and hasattr(row, "columns"):
        import narwhals

        row = narwhals.from_native(row).rows(named=True)[0]
    names = ("predict", "score_samples", "transform")
    call = next((getattr(model, name) for name in names if hasattr(model, name)), None)
    if call is None:
        return np.nan
    call(row)
    marks = [time.perf_counter()]
    while len(marks) <= 3 or (len(marks) <= _TIMED_CALLS and marks[-1] - marks[0] < _TIMED_SECONDS):
        call(row)
        marks.append(time.perf_counter())
    return 1e6 * float(np.median(np.diff(marks)))


def measure_costs(trials: list[Trial], data: Data, folds: Folds) -> list[float]:
    """Return the ``COSTS`` of the first fold's model. Call it once all the fitting is over."""
    model, (train, test) = trials[0].model, folds.pairs[0]
    row = data.tested(model, train, test[:1]).X
    size = len(pickle.dumps(wrap_non_picklable_objects(model, keep_wrapper=False)))
    with expecting_new_categories():
        latency = _latency(model, row)
    return [latency, size / 1000, float(np.mean([found.seconds for found in trials]))]
