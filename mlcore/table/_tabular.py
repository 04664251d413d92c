"""Any estimator, behind the encoding that suits it."""

from collections.abc import Callable
from copy import copy, deepcopy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mlcore._core.categories import column_mask
from mlcore._core.columns import Columns
from mlcore._core.estimator import Estimator, atomic_fit
from mlcore._core.parameters import ESTIMATOR, NONE, instance_of
from mlcore.table._encoder import TableEncoder
from mlcore.table._labels import are_text, label_array, read_labels, respelt, without_blank_rows
from mlcore.tree._constraints import by_position

_TREE_LEVELS = 255


def _inner_has(method: str) -> Callable[[Tabular], bool]:
    return lambda self: hasattr(self.__dict__.get("estimator_", self.estimator), method)


class Tabular(MetaEstimatorMixin, Estimator):
    """An estimator that takes raw tables. `tabular` makes one.

    Parameters
    ----------
    estimator : estimator
        Ours or anyone's. A clone is fitted.
    encoder : TableEncoder, optional
        By default, a model with ``categorical_features`` gets codes, raw numbers and gaps; one that
        needs counts gets unscaled numbers; and any other gets ``TableEncoder()``.

    Attributes
    ----------
    estimator_, encoder_
        The fitted parts.
    classes_, feature_names_in_, n_features_in_
    """

    _rules = {"estimator": ESTIMATOR, "encoder": NONE | instance_of(TableEncoder, "a TableEncoder")}

    def __init__(self, estimator: Any, encoder: TableEncoder | None = None) -> None:
        self.estimator = estimator
        self.encoder = encoder

    def __sklearn_tags__(self) -> Tags:
        tags = deepcopy(get_tags(self.estimator))
        positive_only = tags.input_tags.positive_only
        tags.input_tags = get_tags(TableEncoder()).input_tags
        tags.input_tags.positive_only, tags.array_api_support = positive_only, False
        return tags

    @atomic_fit
    def fit(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, **parameters: Any
    ) -> Self:
        """Fit the encoder, then the estimator, which also gets any further parameters."""
        X, y, sample_weight = without_blank_rows(X, y, sample_weight)
        model, matrix = self._encode_training(X, sample_weight)
        if sample_weight is not None:
            parameters["sample_weight"] = sample_weight
        if "X_val" in parameters:
            parameters["X_val"] = self.encoder_._reader.read(parameters["X_val"])
        self._labels = None
        if is_classifier(model) and are_text(labels := label_array(y)):
            classes, codes = read_labels(self, labels, len(matrix))
            y = classes[codes]
            if not _takes_text_labels(model):
                self._labels, y = classes, codes
        self.estimator_ = model.fit(matrix, y, **parameters)
        self._ready  # noqa: B018 (built now, so that predicting changes nothing)
        return self

    def _encode_training(self, X: Any, sample_weight: ArrayLike | None) -> tuple[Any, np.ndarray]:
        """Fit the encoder; return an unfitted estimator that suits it, and the matrix."""
        model = clone(self.estimator)
        self.encoder_ = _encoder_for(model, X) if self.encoder is None else clone(self.encoder)
        self.encoder_.__dict__.pop("_sklearn_output_config", None)
        with config_context(transform_output="default"):
            matrix = self.encoder_.fit_transform(X, sample_weight=sample_weight)
        if "categorical_features" in model.get_params(deep=False):
            _describe_columns(model, self.encoder_)
        return model, matrix

    @cached_property
    def _ready(self) -> tuple[Callable[[Any], np.ndarray], Any]:
        """The reader, and the estimator without its own look-up of categories, if that is idle."""
        check_is_fitted(self)
        model = self.estimator_
        categories = isinstance(model, Estimator) and vars(model).get("categories_")
        if categories and all(c is None or (c == np.arange(len(c))).all() for c in categories):
            model = copy(model)
            model.categories_ = None
        return self.encoder_._reader.read, model

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of ``predict_proba``'s columns."""
        check_is_fitted(self)
        return self.estimator_.classes_ if self._labels is None else self._labels

    @property
    def n_features_in_(self) -> int:
        """The number of columns that ``fit`` saw."""
        return self.encoder_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Their names, if all are text."""
        return self.encoder_.feature_names_in_

    @available_if(_inner_has("predict"))
    def predict(self, X: Any) -> np.ndarray:
        """Return a prediction for each row of a frame or a list of dicts; one dict is one row."""
        read, model = self._ready
        found = model.predict(read(X))
        return found if self._labels is None else self._labels[found]

    @available_if(_inner_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probabilities of ``classes_``."""
        read, model = self._ready
        return model.predict_proba(read(X))

    def _call(self, method: str, X: Any, *arguments: Any, **options: Any) -> Any:
        read, model = self._ready
        return getattr(model, method)(read(X), *arguments, **options)

    @available_if(_inner_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of ``predict_proba``."""
        return self._call("predict_log_proba", X)

    @available_if(_inner_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the estimator's scores."""
        return self._call("decision_function", X)

    @available_if(_inner_has("score_samples"))
    def score_samples(self, X: Any) -> np.ndarray:
        """Return the estimator's log density of each encoded row."""
        return self._call("score_samples", X)

    @available_if(_inner_has("kneighbors"))
    def kneighbors(self, X: Any, *arguments: Any, **options: Any) -> Any:
        """Return the estimator's nearest training rows."""
        return self._call("kneighbors", X, *arguments, **options)

    @available_if(_inner_has("transform"))
    def transform(self, X: Any) -> Any:
        """Return the estimator's transform of the encoded rows."""
        return self._call("transform", X)

    @available_if(_inner_has("fit_transform"))
    @atomic_fit
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return the estimator's transform of the training rows."""
        if is_classifier(self):
            return self.fit(X, y).transform(X)
        self._labels, (self.estimator_, matrix) = None, self._encode_training(X, None)
        return self.estimator_.fit_transform(matrix, y)

    @available_if(_inner_has("fit_predict"))
    @atomic_fit
    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and return the cluster of each training row."""
        self._labels, (self.estimator_, matrix) = None, self._encode_training(X, None)
        return self.estimator_.fit_predict(matrix, y)

    @available_if(_inner_has("score"))
    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the estimator's own score. Labels and blank rows are read as in ``fit``."""
        X, y, sample_weight = without_blank_rows(X, y, sample_weight)
        if is_classifier(self) and are_text(labels := label_array(y)):
            y = respelt(labels, self.classes_)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if self.__dict__.get("_labels") is not None:
            return accuracy_score(y, self.predict(X), **weights)
        return self._call("score", X, y, **weights)


def tabular(estimator: Any, encoder: TableEncoder | None = None) -> Tabular:
    """Wrap an estimator so that it takes tables with text, dates and gaps. See `Tabular`.

    Examples
    --------
    >>> import mlcore
    >>> from mlcore.tree import DecisionTreeClassifier
    >>> rows = [{"age": 20, "job": "cook"}, {"age": None, "job": "vet"}, {"age": 9, "job": "vet"}]
    >>> model = mlcore.tabular(DecisionTreeClassifier()).fit(rows, ["no", "yes", "yes"])
    >>> model.predict({"job": "Vet", "age": ""}).tolist()
    ['yes']
    """
    return Tabular(estimator, encoder)


def _encoder_for(model: Any, X: Any) -> TableEncoder:
    parameters, inputs = model.get_params(deep=False), get_tags(model).input_tags
    if "categorical_features" in parameters:
        given = parameters["categorical_features"]
        return TableEncoder(
            encoding="codes",
            scale=False,
            impute=False,
            min_frequency=1e-4,
            max_levels=parameters.get("max_bins", _TREE_LEVELS),
            categorical=None if isinstance(given, str) else given,
        )
    if inputs.categorical:
        return TableEncoder(encoding="codes", categorical=[True] * Columns(X).width)
    return TableEncoder(scale=not inputs.positive_only)


def _describe_columns(model: Any, encoder: TableEncoder) -> None:
    """Say which columns of the matrix are codes, and restate what the parameters say by name."""
    names, kinds = list(encoder.kinds_), list(encoder.kinds_.values())
    parameters = model.get_params(deep=False)
    coded = ("category", "boolean") if "count_features" in parameters else ("category",)
    counted = parameters.get("count_features")
    counted = counted if counted is not None and len(counted) else None
    directions = by_position(parameters.get("monotonic_cst"), names)
    owners = [feature.column for feature in encoder._features for _ in feature.names]
    added, codes = owners[len(names) :], encoder.encoding == "codes"
    in_place = codes or ("category" not in kinds and owners[: len(names)] == [*range(len(names))])
    if not in_place and (counted is not None or directions is not None):
        raise ValueError(
            "count_features and monotonic_cst refer to the table's columns, which this encoder "
            "moves. Give it encoding='codes'."
        )
    is_coded = [kind in coded for kind in kinds] + [False] * len(added)
    model.set_params(categorical_features=is_coded if codes else None)
    if counted is not None:
        mask = column_mask("count_features", counted, len(names), names)
        model.set_params(count_features=np.flatnonzero(mask))
    if "monotonic_cst" in parameters:
        model.set_params(
            monotonic_cst=None if directions is None else [*directions, *[0] * len(added)]
        )


def _takes_text_labels(model: Any) -> bool:
    """Some libraries want 0, 1, 2..., but ``class_weight`` would then name the wrong labels."""
    return type(model).__module__.startswith(("mlcore", "sklearn")) or hasattr(
        model, "class_weight"
    )
