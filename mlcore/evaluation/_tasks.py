"""The data of an experiment, its folds, and the running of many fits."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from mlcore._core.parameters import CV, ESTIMATOR, N_JOBS, NONE, VERBOSE
from mlcore._core.randomness import RandomState, seed_of
from mlcore._core.rows import count_rows, take_rows
from mlcore._core.selection import fold_standard_error
from mlcore._core.weights import check_sample_weight
from mlcore._core.workers import is_dask_task, one_thread
from mlcore.table import Tabular
from mlcore.table._labels import are_text, label_array, read_labels
from mlcore.table._reading import expecting_new_categories

_QUIET_SECONDS = 2  # a shorter run shows no progress bar, unless it is asked for


class Data(NamedTuple):
    """Rows, with their targets and weights if they have any."""

    X: Any
    y: Any = None
    weights: Any = None

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Check that the lengths agree. The targets become an array."""
        X, n_rows = X.tocsr() if sp.issparse(X) else X, count_rows(X)
        y = y if y is None or sp.issparse(y) else label_array(y)
        for name, values in (("y", y), ("groups", groups)):
            if values is not None and np.shape(values)[:1] != (n_rows,):
                raise ValueError(
                    f"X has {n_rows} rows, and {name} has shape {np.shape(values)}. Give one entry "
                    "for each row."
                )
        return cls(X, y, check_sample_weight(sample_weight, n_rows))

    def read_by(self, *models: Any) -> Self:
        """Merge padded labels if a table model will, or its right answers would count as wrong."""
        for model in models:
            if are_text(np.asarray(self.y)) and _reads_tables(model) and is_classifier(model):
                classes, codes = read_labels(model, self.y, len(self.y))
                return self._replace(y=classes[codes])
        return self

    def require_one_target(self, who: str) -> None:
        """Raise unless there are rows, and y is one column."""
        if self.y is None or self.y.ndim != 1 or not len(self.y):
            raise ValueError(f"{who} needs rows, and one column of targets as y.")

    def tested(self, model: Any, train: np.ndarray, rows: np.ndarray) -> Data:
        """Return rows as a model that is fitted on ``train`` takes them."""
        pairwise = hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.pairwise
        X, y, weights = (take_rows(part, rows) for part in self)
        return Data(X[:, train] if pairwise else X, y, weights)

    def parts(self, model: Any, train: np.ndarray, test: np.ndarray) -> tuple[Data, Data]:
        """Return what the model is fitted on, and what it is scored on."""
        return self.tested(model, train, train), self.tested(model, train, test)


def _reads_tables(model: Any) -> bool:
    parts = model.get_params().values() if hasattr(model, "get_params") else ()
    return any(isinstance(part, Tabular) for part in (model, *parts))


def fitted(model: Any, data: Data) -> Any:
    """Return a fitted clone."""
    ESTIMATOR.check("the evaluation", "model", model)
    name = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
    weights = {} if data.weights is None else {f"{name}sample_weight": data.weights}
    model = clone(model)
    model.fit(data.X, data.y, **weights)
    return model


def classifies(model: Any) -> bool:
    """Say whether the model predicts classes."""
    ESTIMATOR.check("the evaluation", "model", model)
    return is_classifier(model) if hasattr(model, "__sklearn_tags__") else False


@dataclass
class Folds:
    """Pairs of training and test positions."""

    pairs: list[tuple[np.ndarray, np.ndarray]]

    def __len__(self) -> int:
        return len(self.pairs)

    def standard_error(self, scores: np.ndarray) -> np.ndarray:
        """Return that of the mean over the first axis, allowing for overlapping training sets."""
        ratio = np.mean([len(test) / len(train) for train, test in self.pairs])
        return fold_standard_error(scores, float(ratio))


def make_folds(
    model: Any,
    data: Data,
    cv: Any,
    groups: Any,
    random_state: RandomState,
    unlabelled: Any = None,
) -> Folds:
    """Split as ``cv`` says. Rows whose target is ``unlabelled`` are in every training set."""
    CV.check("the evaluation", "cv", cv)
    rows, X, y = np.arange(count_rows(data.X)), data.X, data.y
    blank = np.zeros(len(rows), bool) if unlabelled is None else y == unlabelled
    if cv is None or isinstance(cv, int | np.integer):
        stratified = classifies(model) and y is not None and y.ndim == 1
        name = "Stratified" * stratified + "Group" * (groups is not None) + "KFold"
        seed = seed_of(random_state) % 2**32
        splitter = getattr(model_selection, name)(cv or 5, shuffle=True, random_state=seed)
        known = rows[~blank]
        labels = label_codes(y[known]) if stratified else None
        found = splitter.split(known, labels, None if groups is None else np.asarray(groups)[known])
        pairs = [(np.append(known[train], rows[blank]), known[test]) for train, test in found]
    else:
        found = cv.split(X, y, groups) if hasattr(cv, "split") else cv
        pairs = [(rows[train], rows[test][~blank[test]]) for train, test in found]
    if not pairs or not all(len(part) for pair in pairs for part in pair):
        raise ValueError(
            "cv gave no folds, or an empty one. Use fewer folds; and pass a list in place of a "
            "generator, which can be used only once."
        )
    return Folds(pairs)


def label_codes(labels: np.ndarray, name: str = "y") -> np.ndarray:
    """Return each label's place among the distinct ones."""
    try:
        return np.unique(labels, return_inverse=True)[1]
    except TypeError:
        raise ValueError(
            f"{name} has gaps, or values of several types. Give all one type."
        ) from None


def _call(function: Callable[..., Any], packed: list[bool], *parts: Any) -> Any:
    rest = iter(parts)
    arguments = [Data(*islice(rest, 3)) if is_data else next(rest) for is_data in packed]
    with one_thread() if is_dask_task() else nullcontext(), expecting_new_categories():
        return function(*arguments)


def _delayed(function: Callable[..., Any], task: Sequence[Any]) -> Any:
    """Dask sends an array to a worker only once, but only if it is an argument by itself."""
    parts = (part for item in task for part in (item if isinstance(item, Data) else [item]))
    return delayed(_call)(function, [isinstance(item, Data) for item in task], *parts)


def run(
    function: Callable[..., Any], tasks: Sequence[Sequence[Any]], n_jobs: Any, verbose: Any
) -> list[Any]:
    """Call the function with each tuple of arguments, through joblib's current backend."""
    N_JOBS.check("the evaluation", "n_jobs", n_jobs)
    (NONE | VERBOSE).check("the evaluation", "verbose", verbose)
    calls = (_delayed(function, task) for task in tasks)
    results = Parallel(n_jobs, return_as="generator")(calls)
    if verbose is not None and not verbose:
        return list(results)
    delay = 0 if verbose else _QUIET_SECONDS
    return list(tqdm(results, total=len(tasks), unit="fit", delay=delay, leave=bool(verbose)))
