"""One network for several targets, some of them classes and some numbers."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.metrics import r2_score
from sklearn.utils import ClassifierTags, Tags

from mlcore._core.cells import tidy
from mlcore._core.estimator import atomic_fit
from mlcore._core.frames import column_names
from mlcore._core.inputs import check_query, check_training
from mlcore._core.parameters import DICT, NONE, Rule, number
from mlcore._core.randomness import RandomState
from mlcore._core.targets import check_labels, check_targets
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._core.weights import check_sample_weight
from mlcore.neural_network._descent import Data
from mlcore.neural_network._network import Head, Network
from mlcore.neural_network._supervised import codes_of, has_validation_set
from mlcore.neural_network._transfer import TRANSFER_RULES
from mlcore.neural_network._units import Units, column_units, usable

_KINDS = ("classification", "regression")
_MOST_CLASSES = 20  # whole numbers with more values than this are taken for amounts
#: Which rows have a label, and those labels.
Column = tuple[np.ndarray, np.ndarray]


def _column(labels: Any, name: Any, n_rows: int) -> Column:
    values = np.asarray(labels, object if isinstance(labels, list | tuple) else None)
    if values.shape != (n_rows,):
        raise ValueError(
            f"X and task {name!r} are inconsistent: {n_rows} rows, and shape {values.shape}."
        )
    if values.dtype.kind in "biufc":
        known = values == values
        return known, values[known]
    known = np.array([tidy(label) is not None for label in values.tolist()])
    values = values[known]
    mixed = len({isinstance(label, str) for label in values}) > 1
    return known, values if mixed else np.array(values.tolist())


def _columns(y: Any, n_rows: int) -> dict[Any, Column]:
    if y is None:
        raise ValueError("MultiTaskMLP requires y to be passed, but the target y is None.")
    if isinstance(y, Mapping) or column_names(y) is not None:
        named = {name: y[name] for name in column_names(y) or y}
    else:
        table = np.asarray(y, object if isinstance(y, list | tuple) else None)
        named = dict(enumerate(table.reshape(len(table), -1).T))
    if not named:
        raise ValueError("y has no tasks.")
    return {name: _column(labels, name, n_rows) for name, labels in named.items()}


def _kind_of(labels: np.ndarray) -> str:
    if labels.dtype.kind not in "iuf":
        return "classification"
    found = np.unique(labels)
    return _KINDS[int(len(found) > _MOST_CLASSES or (found != found.round()).any())]


class MultiTaskMLP(Network):
    """Shared hidden layers, with a head for each target.

    y is a frame, a dict of columns or an array. None, NaN and blank text are missing labels, and
    only their own task ignores that row. Amounts are standardised, so their units do not matter.

    Parameters
    ----------
    tasks : dict or None, default=None
        "classification" or "regression", by a column's name or number. Of the columns not listed,
        those with strings, booleans or up to 20 different whole numbers are classes.
    task_weight : dict or None, default=None
        What each task's loss is multiplied by; 1 if it is not listed.
    others
        As for ``MLPClassifier``, with the solver "adam". A number as ``alpha`` is on the
        weights between the caller's columns and standardised targets.

    Attributes
    ----------
    tasks_ : dict
        The kind of each task.
    task_classes_ : dict
        The classes of each classification task.
    coefs_, intercepts_, loss_curve_, validation_loss_curve_, n_iter_
        As for ``MLPClassifier``. The last layer holds the heads side by side.

    Examples
    --------
    >>> from mlcore.neural_network import MultiTaskMLP
    >>> X = [[-2], [-1], [1], [2]] * 200
    >>> y = {"sign": ["-", "-", None, "+"] * 200, "square": [4.5, 1.5, 1.5, None] * 200}
    >>> MultiTaskMLP(random_state=0).fit(X, y).predict([[2]])["sign"].tolist()
    ['+']
    """

    _rules = (
        Network._rules
        | TRANSFER_RULES
        | {
            "tasks": NONE
            | Rule(
                lambda tasks: (
                    DICT.accepts(tasks) and all(kind in _KINDS for kind in tasks.values())
                ),
                'a dict of "classification" or "regression"',
            ),
            "task_weight": NONE
            | Rule(
                lambda weights: (
                    DICT.accepts(weights)
                    and all(map(number(0, ends="[)").accepts, weights.values()))
                ),
                "a dict of numbers >= 0",
            ),
        }
    )

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        tasks: dict[Any, str] | None = None,
        task_weight: dict[Any, float] | None = None,
        alpha: float | str = "auto",
        dropout: float = 0.0,
        batch_size: int | str = "auto",
        learning_rate_init: float = 0.001,
        max_iter: int = 200,
        tol: float = 1e-4,
        n_iter_no_change: float = 10,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        pretrained: dict[str, Any] | None = None,
        freeze: int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.tasks = tasks
        self.task_weight = task_weight
        self.alpha = alpha
        self.dropout = dropout
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.pretrained = pretrained
        self.freeze = freeze

    @atomic_fit
    def fit(
        self,
        X: MatrixLike,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: MatrixLike = None,
        y_val: Any = None,
    ) -> Self:
        """Train until the summed loss stalls: with ``early_stopping``, that on held-out rows."""
        X, held_out = check_training(self, X), None
        columns, weights = _columns(y, X.shape[0]), check_sample_weight(sample_weight, X.shape[0])
        self._named = isinstance(y, Mapping) or column_names(y) is not None
        self._learn_tasks(columns, weights)
        if has_validation_set(X_val, y_val):
            X_val = check_query(self, X_val)
            held_out = self._data(X_val, _columns(y_val, X_val.shape[0]), None)
        self._train(self._data(X, columns, weights), held_out)
        return self

    def predict(self, X: MatrixLike) -> Any:
        """Return a dict of columns if the tasks have names, or else an array."""
        found = self._predictions(check_query(self, X))
        if self._named:
            return found
        if len(found) == 1:
            return found[0]
        numeric = all(column.dtype.kind in "biuf" for column in found.values())
        return np.stack(list(found.values()), axis=1, dtype=None if numeric else object)

    def predict_proba(self, X: MatrixLike, task: Any = None) -> np.ndarray:
        """Return the probabilities of a task's classes. A lone such task needs no name."""
        raw = self._by_task(check_query(self, X))
        names = list(self.task_classes_)
        if (task := names[0] if task is None and len(names) == 1 else task) not in names:
            raise ValueError(f"task={task!r} is not one of the classification tasks, {names}.")
        return softmax(raw[task], axis=1)

    def task_scores(self, X: MatrixLike, y: Any) -> dict[Any, float]:
        """Return each task's accuracy or R^2, on the rows that have its label."""
        X = check_query(self, X)
        columns, scores = self._same_tasks(_columns(y, X.shape[0])), {}
        for name, found in self._predictions(X).items():
            known, labels = columns[name]
            if name in self.task_classes_ and len(labels):
                scores[name] = float(np.mean(found[known] == labels))
            elif len(labels) > 1:
                scores[name] = float(r2_score(labels, found[known]))
        return scores

    def score(self, X: MatrixLike, y: Any) -> float:
        """Return the mean of ``task_scores``."""
        return float(np.mean(list(self.task_scores(X, y).values())))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.classifier_tags = ClassifierTags()  # what has predict_proba is expected to have these
        return tags

    def _loss_scales(self) -> np.ndarray:
        return np.ones(1)

    def _learn_tasks(self, columns: dict[Any, Column], weights: np.ndarray | None) -> None:
        kinds, shares = self.tasks or {}, self.task_weight or {}
        if strange := [name for name in (*kinds, *shares) if name not in columns]:
            raise ValueError(f"There are no tasks {strange}; y has {list(columns)}.")
        self.tasks_, self.task_classes_, self._heads, units = {}, {}, [], []
        for name, (known, labels) in columns.items():
            own_weights = None if weights is None else weights[known]
            if not len(labels) or (own_weights is not None and not own_weights.any()):
                raise ValueError(f"Task {name!r} has no labels: all are missing or NaN.")
            self.tasks_[name] = kinds.get(name) or _kind_of(labels)
            if self.tasks_[name] == "classification":
                classes = self.task_classes_[name] = np.unique(
                    check_labels(self, labels, len(labels))
                )
                self._heads.append(Head("softmax", len(classes), shares.get(name, 1)))
                units.append(Units.plain(len(classes)))
            else:
                amounts = check_targets(self, labels, len(labels))[:, None]
                self._heads.append(Head("squared_error", 1, shares.get(name, 1)))
                units.append(usable(column_units(amounts, own_weights)))
        self._outputs = Units(*np.hstack(units))

    def _same_tasks(self, columns: dict[Any, Column]) -> dict[Any, Column]:
        if columns.keys() != self.tasks_.keys():
            raise ValueError(
                f"y has the tasks {list(columns)}; the model's are {list(self.tasks_)}."
            )
        return columns

    def _starts(self) -> dict[Any, int]:
        starts = accumulate((head.width for head in self._heads), initial=0)
        return dict(zip(self.tasks_, starts, strict=False))

    def _data(self, X: Matrix, columns: dict[Any, Column], weights: np.ndarray | None) -> Data:
        targets = np.full((X.shape[0], len(self._same_tasks(columns))), np.nan, np.float32)
        for column, (name, at) in zip(targets.T, self._starts().items(), strict=True):
            known, labels = columns[name]
            if name in self.task_classes_ and len(labels):
                column[known] = codes_of(labels, self.task_classes_[name])
            elif len(labels):
                amounts = check_targets(self, labels, len(labels))
                column[known] = (amounts - self._outputs.centre[at]) / self._outputs.scale[at]
        return Data.of(X, targets, weights)

    def _by_task(self, X: Matrix) -> dict[Any, np.ndarray]:
        raw, places = self._raw(X), zip(self._starts().items(), self._heads, strict=True)
        return {name: raw[:, at : at + head.width] for (name, at), head in places}

    def _predictions(self, X: Matrix) -> dict[Any, np.ndarray]:
        classes = self.task_classes_
        return {
            name: classes[name][raw.argmax(axis=1)] if name in classes else raw[:, 0]
            for name, raw in self._by_task(X).items()
        }
