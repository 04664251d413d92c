"""Learn what a table's columns hold, and which features stand for each."""

from collections.abc import Iterator
from functools import cached_property
from math import nan
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mlcore._core.categories import column_mask
from mlcore._core.cells import by_loose_spelling, tidy
from mlcore._core.columns import Column, Columns
from mlcore._core.estimator import Estimator, atomic_fit
from mlcore._core.parameters import ARRAY, BOOLEAN, NONE, integer, is_integer, number, one_of
from mlcore._core.weights import check_sample_weight
from mlcore._kernels.table.encoding import Form, Part
from mlcore.table._reading import Feature, Field, FieldReader, TableReader, category_of
from mlcore.table._values import kind_of, native_kind

_LONGEST_SYMBOL = 2  # characters of a unit or a grade, such as mW, in which case matters
_USUAL_RATIO = 10
_DAY = 86400
_WEEKDAYS = tuple(f"_{day}" for day in ("mon", "tue", "wed", "thu", "fri", "sat", "sun"))


class TableEncoder(TransformerMixin, Estimator):
    """Turns numbers, booleans, text, categories and dates, with gaps, into a matrix.

    X is a pandas, polars or pyarrow table, a list of dicts, one dict or an array. Later tables are
    matched by column name, in any order, and their other columns are ignored.

    Parameters
    ----------
    encoding : "one-hot" or "codes"
        A column for each level of a category, or one that holds the level's number. With codes,
        each input column keeps its position, and all further features follow at the end.
    scale : bool
        Whether numbers and times get a mean of 0 and a variance of 1.
    impute : bool
        Whether a gap becomes the mean, with an indicator, or a level of its own. If not, it is NaN.
    min_frequency : float or int
        A category with less than this share, or number, of the rows is pooled in the rare level.
    max_levels : int
        The most levels of one column, counting the rare one.
    categorical : list of names, positions or booleans, optional
        Columns that are categories whatever they hold, such as postal codes.

    Attributes
    ----------
    kinds_ : dict
        For each column: "number", "boolean", "category", "date", "zoned date" or "empty".
    levels_ : dict
        For each column of categories, those that are not pooled.

    Examples
    --------
    >>> from mlcore.table import TableEncoder
    >>> rows = [{"age": 20, "job": "cook"}, {"age": "40", "job": "vet"}, {"age": "", "job": "vet"}]
    >>> encoder = TableEncoder().fit(rows)
    >>> encoder.get_feature_names_out().tolist()
    ['age', 'age_missing', 'job_cook', 'job_vet']
    >>> encoder.transform({"job": " VET", "age": 50}).tolist()
    [[2.0, 0.0, 0.0, 1.0]]
    """

    _rules = {
        "encoding": one_of("one-hot", "codes"),
        "scale": BOOLEAN,
        "impute": BOOLEAN,
        "min_frequency": integer(1) | number(0, 1, "[)"),
        "max_levels": integer(2),
        "categorical": NONE | ARRAY,
    }

    def __init__(
        self,
        *,
        encoding: str = "one-hot",
        scale: bool = True,
        impute: bool = True,
        min_frequency: float = 0.001,
        max_levels: int = 64,
        categorical: Any = None,
    ) -> None:
        self.encoding = encoding
        self.scale = scale
        self.impute = impute
        self.min_frequency = min_frequency
        self.max_levels = max_levels
        self.categorical = categorical

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @atomic_fit
    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn each column's kind, scale and levels. Rows of weight zero do not count."""
        self._learn(Columns(X), sample_weight)
        return self

    @atomic_fit
    def fit_transform(
        self, X: Any, y: object = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit and encode, reading the table once."""
        table = Columns(X)
        columns = self._learn(table, sample_weight)
        return self._reader.by_columns(columns, table.n_rows, {})

    def transform(self, X: Any) -> np.ndarray:
        """Return the matrix, with a row for each row of X; one dict is one row."""
        return self._reader.read(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the names of the matrix's columns, which are distinct."""
        check_is_fitted(self)
        stems = [str(f.name) if self._named else f"x{f.name}" for f in self._fields]
        if input_features is not None:
            given = list(map(str, np.ravel(input_features)))
            if len(given) != len(stems):
                raise ValueError(f"input_features should have length equal to {len(stems)}.")
            if hasattr(self, "feature_names_in_") and given != stems:
                raise ValueError("input_features is not equal to feature_names_in_.")
            stems = given
        names: dict[str, None] = {}
        for name in (stems[f.column] + ending for f in self._features for ending in f.names):
            while name in names:
                name += "_"
            names[name] = None
        return np.array(list(names), object)

    @property
    def kinds_(self) -> dict[Any, str]:
        """What each column was found to hold."""
        check_is_fitted(self)
        return {field.name: field.kind for field in self._fields}

    @property
    def levels_(self) -> dict[Any, list[Any]]:
        """The categories that have a level of their own, in the order of their codes."""
        check_is_fitted(self)
        fields = (field for field in self._fields if field.kind == "category")
        return {field.name: list(field.categories[: field.n_levels]) for field in fields}

    @cached_property
    def _reader(self) -> TableReader:
        check_is_fitted(self, "_features")
        return TableReader(self._fields, self._features, self._named)

    def _learn(self, table: Columns, sample_weight: ArrayLike | None) -> list[Column]:
        weights = check_sample_weight(sample_weight, table.n_rows)
        names = list(range(table.width)) if table.names is None else table.names
        self.n_features_in_, self._named = table.width, names != list(range(table.width))
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)
        forced = np.zeros(table.width, bool)
        if self.categorical is not None and len(self.categorical):
            forced = column_mask("categorical", self.categorical, table.width, table.names)
        columns, groups = [], []
        self._fields: list[Field] = []
        for j, name in enumerate(names):
            column = table[j].factorised()._replace(declared=True) if forced[j] else table[j]
            field, features = self._study(j, name, column, weights)
            self._fields.append(field)
            columns.append(column)
            groups.append(features)
        n_first = 1 if self.encoding == "codes" else None
        self._features = [feature for group in groups for feature in group[:n_first]]
        self._features += [feature for group in groups if n_first for feature in group[1:]]
        if not self._features:
            raise ValueError("Every column of X is empty, so there is nothing to learn from.")
        self._reader  # noqa: B018 (built now, so that encoding changes nothing)
        return columns

    def _study(
        self, j: int, name: Any, column: Column, weights: np.ndarray | None
    ) -> tuple[Field, list[Feature]]:
        if column.places is None:
            field = Field(name, native_kind(column))
        else:
            totals = np.bincount(column.places + 1, weights, len(column.cells) + 1)
            field = Field(name, kind_of(column, totals[1:], f"Column {name!r}"))
            if field.kind == "category":
                least = 1 if weights is None else weights[weights > 0].min()
                return self._study_categories(j, field, column, totals, least)
        numbers = FieldReader(field).column(column, {})
        live = numbers if weights is None else numbers[weights > 0]
        known = live == live
        if not known.any():
            blank = Feature(j, int(Form.SCALED), ("",), fill=0.0 if self.impute else nan)
            return Field(name, "empty"), [blank] * (self.encoding == "codes")
        gaps = not known.all()
        shares = None if weights is None else weights[weights > 0][known]
        features = list(self._numeric_features(j, field, live[known] if gaps else live, shares))
        return field, features + [Feature(j, int(Form.IS_MISSING), ("_missing",))] * (
            gaps and bool(self.impute)
        )

    def _numeric_features(
        self, j: int, field: Field, numbers: np.ndarray, weights: np.ndarray | None
    ) -> Iterator[Feature]:
        mean, spread = _mean_and_spread(numbers, weights)
        centre, scale = (mean, spread) if self.scale and field.kind != "boolean" else (0.0, 1.0)
        fill = (mean - centre) / scale if self.impute else nan
        yield Feature(j, int(Form.SCALED), ("",), int(Part.WHOLE), centre, scale, fill)
        if not field.kind.endswith("date"):
            return
        # A cycle is left out unless the dates go round it; else it would only repeat the trend.
        days, cycles = np.ptp(numbers) / _DAY, []
        if days >= 365:
            cycles.append((Part.SEASON, "_season"))
        if days >= 7 and np.ptp(numbers // _DAY % 7):
            cycles.append((Part.WEEKDAY, "_weekday"))
        if days >= 1 and np.ptp(numbers % _DAY):
            cycles.append((Part.HOUR, "_hour"))
        for part, name in cycles:
            if self.encoding == "one-hot" and part == Part.WEEKDAY:
                yield Feature(j, int(Form.ONE_HOT), _WEEKDAYS, int(part))
            elif self.encoding == "one-hot" and self.scale:
                yield Feature(j, int(Form.CYCLE), (f"{name}_sin", f"{name}_cos"), int(part))
            else:
                yield Feature(j, int(Form.SCALED), (name,), int(part), fill=fill * 0)

    def _study_categories(
        self, j: int, field: Field, column: Column, totals: np.ndarray, least_weight: float
    ) -> tuple[Field, list[Feature]]:
        """``totals`` has the weight of the gaps, then that of each distinct cell."""
        weight_of: dict[Any, float] = {None: totals[0]}
        for cell, total in zip(map(tidy, column.cells), totals[1:].tolist(), strict=True):
            if total:
                cell = None if cell is None else category_of(cell)
                weight_of[cell] = weight_of.get(cell, 0) + total
        gaps = bool(weight_of.pop(None) and self.impute)
        _absorb_misspellings(weight_of)
        ranked = sorted(sorted(weight_of, key=_natural), key=weight_of.__getitem__, reverse=True)
        limit = self.min_frequency * (1 if is_integer(self.min_frequency) else totals.sum())
        n_levels = sum(weight_of[category] >= limit for category in ranked)
        if min(n_levels + 1, len(ranked)) > self.max_levels:
            # Categories that come once are identifiers, and none deserves a level before the rest.
            first = ranked[: min(n_levels, self.max_levels - 1)]
            n_levels = sum(weight_of[category] > least_weight for category in first)
        levels, pooled = sorted(ranked[:n_levels], key=_natural), ranked[n_levels:]
        names = [f"_{level}" for level in levels] + ["_rare"] * bool(pooled) + ["_missing"] * gaps
        one_hot = self.encoding == "one-hot"
        unseen = float(len(names)) if one_hot or self.impute else nan  # a level without a column
        fill = len(names) - 1.0 if gaps else unseen
        field = Field(
            field.name, "category", (*levels, *pooled), n_levels, n_levels if pooled else unseen
        )
        form, endings = (Form.ONE_HOT, tuple(names)) if one_hot else (Form.SCALED, ("",))
        return field, [Feature(j, int(form), endings, fill=fill)]


def _absorb_misspellings(weight_of: dict[Any, float]) -> None:
    """Give a category the weight of its far rarer spellings, which will then match it loosely."""
    categories = list(weight_of)
    for spelling, places in by_loose_spelling(categories).items():
        if len(places) > 1 and len(spelling) > _LONGEST_SYMBOL:
            *others, usual = sorted((categories[at] for at in places), key=weight_of.__getitem__)
            if _USUAL_RATIO * weight_of[others[-1]] <= weight_of[usual]:
                weight_of[usual] += sum(map(weight_of.pop, others))


def _natural(category: Any) -> tuple[bool, Any]:
    return isinstance(category, str), category


def _mean_and_spread(numbers: np.ndarray, weights: np.ndarray | None) -> tuple[float, float]:
    """A constant column gets its exact value and a spread of 1. No square can overflow."""
    gaps = numbers / 2 - numbers[0] / 2
    if not (reach := max(gaps.max(), -gaps.min())):
        return float(numbers[0]), 1.0
    gaps /= reach
    gaps -= (shift := np.average(gaps, weights=weights))
    spread = np.sqrt(np.average(np.square(gaps, out=gaps), weights=weights))
    return float(2 * (numbers[0] / 2 + reach * shift)), float(2 * (reach * spread))
