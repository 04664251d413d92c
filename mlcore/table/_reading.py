"""What ``fit`` learnt about each column, and how a later table is read in that light."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from math import inf, isinf, nan
from typing import Any, NamedTuple

import numpy as np

from mlcore._core.cells import by_loose_spelling, loose, tidy
from mlcore._core.columns import Column, Columns, is_sequence
from mlcore._core.frames import column_names
from mlcore._core.memory import empty_result
from mlcore._core.threads import thread_count
from mlcore._kernels.table.encoding import Encoder
from mlcore.table._values import READERS, is_gap_word, native_kind, native_numbers

News = dict[int, dict[Any, None]]  # for each column, the new categories in the order of meeting
_REPORTING = ContextVar("reporting", default=True)
_FEW_ROWS = 200  # up to here, reading a frame's cells costs less than taking its columns apart
_EXPECTED = {
    "number": "a plain number, such as 1234.5",
    "boolean": "True or False",
    "date": "a date without a time zone, such as 2024-01-31 or 2024-01-31 18:30",
    "zoned date": "a date with a time zone, such as 2024-01-31T18:30+01:00",
}


class NewCategoryWarning(UserWarning):
    """A column holds a category that ``fit`` did not see."""


@contextmanager
def expecting_new_categories() -> Iterator[None]:
    """Leave new categories unreported in this thread."""
    token = _REPORTING.set(False)
    try:
        yield
    finally:
        _REPORTING.reset(token)


class Field(NamedTuple):
    """A column's name and kind. Its categories start with the ``n_levels`` that are not rare."""

    name: Any
    kind: str
    categories: tuple[Any, ...] = ()
    n_levels: int = 0
    rare: float = nan  # the number that stands for a rare or new category


class Feature(NamedTuple):
    """Some columns of the result, as ``src/table/encoding.pyx`` reads them."""

    column: int
    form: int
    names: tuple[str, ...]  # what follows the column's name
    part: int = 0
    centre: float = 0.0
    scale: float = 1.0
    fill: float = nan


class FieldReader:
    """Reads any cell or column of one field as numbers."""

    def __init__(self, field: Field) -> None:
        self.field, self.label = field, f"Column {field.name!r}"
        self.lookup: dict[Any, float] = {
            category: float(place) if place < field.n_levels else field.rare
            for place, category in enumerate(field.categories)
        }

    @cached_property
    def _spellings(self) -> dict[str, list[int]]:
        return by_loose_spelling(self.field.categories)

    def cell(self, cell: Any, new: dict[Any, None]) -> float:
        """Return the cell's number, and add it to ``new`` if it is an unknown category."""
        if is_sequence(cell) or isinstance(cell, Mapping):
            raise TypeError(f"{self.label} has the value {cell!r:.60}. Give it a single value.")
        kind, cell = self.field.kind, tidy(cell)
        if cell is None or kind == "empty":
            return nan
        if kind == "category":
            return self._level(cell, new)
        if is_gap_word(cell):
            return nan
        try:
            number = READERS[kind](cell)
        except OverflowError:
            number = inf
        except ValueError:
            raise ValueError(
                f"{self.label} has the value {cell!r:.60}. Give it {_EXPECTED[kind]}, or None."
            ) from None
        if isinf(number):
            raise ValueError(f"{self.label} holds an infinity. Give it a finite number, or None.")
        return number

    def _level(self, cell: Any, new: dict[Any, None]) -> float:
        if (cell := category_of(cell)) in self.lookup:
            return self.lookup[cell]
        matches = self._spellings.get(loose(cell), ())
        if not matches and isinstance(cell, str) and cell.endswith(".0"):
            matches = self._spellings.get(cell[:-2], ())
        if len(matches) == 1:
            return self.lookup[self.field.categories[matches[0]]]
        new[cell] = None
        return self.field.rare

    def column(self, column: Column, new: dict[Any, None]) -> np.ndarray:
        """Return the number of each row."""
        if column.places is None and native_kind(column) == self.field.kind:
            numbers = native_numbers(column.cells)
            if not np.isinf(numbers).any():
                return numbers
        column = column.factorised()
        cells = column.cells.tolist()
        if column.zoned:
            cells = [f"{cell.isoformat()}Z" for cell in cells]
        return column.spread([self.cell(cell, new) for cell in cells])


def category_of(cell: Any) -> Any:
    """Return a tidy cell as a plain value that can be saved: a number as such, the rest as text."""
    cell = cell.item() if isinstance(cell, np.number | np.bool_) else cell
    if type(cell) is float and cell.is_integer():
        return int(cell)
    return cell if type(cell) in (str, int, float, bool) else str(cell)


class TableReader:
    """Encodes tables, by rows if they come as dicts or are few, and else by columns."""

    def __init__(self, fields: list[Field], features: list[Feature], named: bool) -> None:
        self.readers, self.named = list(map(FieldReader, fields)), named
        self.names = [field.name for field in fields]
        lookups = [None if r.field.kind == "number" else r.lookup for r in self.readers]
        readers = self.readers
        self.encoder = Encoder(
            features, lookups, lambda j, cell, news: readers[j].cell(cell, news.setdefault(j, {}))
        )

    def read(self, X: Any) -> np.ndarray:
        """Return the matrix of a table, and report its new categories."""
        news: News = {}
        matrix = self._by_rows(X, news)
        if matrix is None:
            table = Columns(X)
            columns = [table[j] for j in self._positions(table.names, table.width)]
            matrix = self.by_columns(columns, table.n_rows, news)
        for j, new in news.items():
            if new and _REPORTING.get():
                more = f" and {len(new) - 5:,} more" * (len(new) > 5)
                warnings.warn(
                    f"{self.readers[j].label} has {list(new)[:5]}{more}, which match no one "
                    "category of fit. They count as rare.",
                    NewCategoryWarning,
                    stacklevel=4,
                )
        return matrix

    def _by_rows(self, X: Any, news: News) -> np.ndarray | None:
        """Return None if X needs a closer look, which also finds the words for what is wrong."""
        if type(X) is dict:
            rows, keys = [X], self.names
        elif type(X) is list and set(map(type, X)) == {dict}:
            rows, keys = X, self.names
        elif (names := column_names(X)) and 0 < len(X) <= _FEW_ROWS:
            if len(set(names)) < len(names) or _is_single(X):
                return None
            rows = X.rows() if hasattr(X, "iter_rows") else X.to_numpy(object).tolist()
            keys = self._positions(names, len(names))
        elif type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and 0 < len(X) <= _FEW_ROWS:
            rows, keys = X.tolist(), self._positions(None, X.shape[1])
        else:
            return None
        try:
            return self.encoder.rows(rows, keys, news)
        except KeyError, TypeError:
            return None

    def by_columns(self, columns: list[Column], n_rows: int, news: News) -> np.ndarray:
        """Return the matrix of columns that are in the order of the fields."""
        numbers = [
            reader.column(column, news.setdefault(j, {}))
            for j, (reader, column) in enumerate(zip(self.readers, columns, strict=True))
        ]
        single = all(column.cells.dtype.char == "f" for column in columns)
        matrix = empty_result((n_rows, self.encoder.width), np.float32 if single else np.float64)
        self.encoder.columns(numbers, matrix, thread_count(None))
        return matrix

    def _positions(self, names: list[Any] | None, width: int) -> list[int]:
        """Return where each field is in a table: by name, if both have names."""
        if names is None or not (self.named or set(names) == set(self.names)):
            if width != len(self.names):
                raise ValueError(
                    f"X has {width} features, but TableEncoder is expecting {len(self.names)} "
                    "features as input."
                )
            return list(range(width))
        found = {name: position for position, name in enumerate(names)}
        if absent := [name for name in self.names if name not in found]:
            spare = [name for name in names if name not in self.names]
            spellings = by_loose_spelling(spare)
            for name in absent:
                if len(matches := spellings.pop(loose(name), [])) == 1:
                    found[name] = found[spare[matches[0]]]
            if absent := [name for name in absent if name not in found]:
                raise ValueError(
                    f"X lacks the columns {absent}, which the model was fitted on"
                    + (f"; it has {spare[:10]} instead." if spare else ".")
                    + " Give them, if only as None."
                )
        return [found[name] for name in self.names]


def _is_single(frame: Any) -> bool:
    return all(str(dtype).lower() == "float32" for dtype in frame.dtypes)
