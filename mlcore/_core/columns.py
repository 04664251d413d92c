"""Take a table apart into columns: a frame of any library, rows as dicts or lists, or an array."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp


class Column(NamedTuple):
    """Numbers or times with one for each row; or else distinct objects, and each row's place.

    A gap is NaN, NaT or the place -1. Times that were ``zoned`` are in UTC.
    """

    cells: np.ndarray
    places: np.ndarray | None = None
    declared: bool = False  # to be categorical, by its dtype
    zoned: bool = False

    def factorised(self) -> Column:
        """Return the column as distinct objects."""
        if self.places is not None:
            return self
        known = self.cells == self.cells
        places = np.full(len(known), -1)
        distinct, places[known] = np.unique(self.cells[known], return_inverse=True)
        return self._replace(cells=distinct.astype(object), places=places)

    def spread(self, values: Any) -> np.ndarray:
        """Given a number for each distinct object, return one for each row, with NaN in gaps."""
        return np.append(np.asarray(values, np.float64), np.nan)[self.places]


class Columns:
    """A table's columns, read on demand. ``names`` is None if they have only positions."""

    def __init__(self, X: Any) -> None:
        self.names: list[Any] | None = None
        self._frame: Any = None
        self._cells: Any = None
        if sp.issparse(X):
            raise TypeError("Sparse data has no categories or gaps to read. Call X.toarray().")
        if isinstance(X, Mapping):
            self._read_mapping(X)
        elif isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
            self.names = list(dict.fromkeys(name for row in X for name in row))
            self._cells, self.n_rows = [_cells_named(name, X) for name in self.names], len(X)
        elif hasattr(X, "columns") or hasattr(X, "collect_schema"):
            self._frame = _narwhals_frame(X)
            self.names, self.n_rows = self._frame.columns, len(self._frame)
        else:
            self._cells = _two_dimensional(X).T
            self.n_rows = self._cells.shape[1]
        self.width = len(self._cells if self.names is None else self.names)
        if not (self.n_rows and self.width):
            raise ValueError(
                f"X has {self.n_rows} sample(s) and {self.width} feature(s) (shape=({self.n_rows}, "
                f"{self.width})) while a minimum of 1 is required. Give it a row and a column."
            )

    def _read_mapping(self, X: Mapping[Any, Any]) -> None:
        self.names = list(X)
        self._cells = [cells if is_sequence(cells) else [cells] for cells in X.values()]
        lengths = dict(zip(X, map(len, self._cells), strict=True))
        if len(set(lengths.values())) > 1:
            raise ValueError(f"The columns have different lengths: {lengths}.")
        self.n_rows = max(lengths.values(), default=0)

    def label(self, position: int) -> str:
        """Return how a message names a column."""
        return f"Column {position if self.names is None else self.names[position]!r}"

    def __getitem__(self, position: int) -> Column:
        try:
            if self._frame is None:
                return _plain_column(self._cells[position])
            return _frame_column(self._frame.get_column(self._frame.columns[position]))
        except TypeError as error:
            raise TypeError(
                f"{self.label(position)} holds something other than single values ({error}): each "
                "argument must be a string, a number, a date or missing."
            ) from error


def is_sequence(value: Any) -> bool:
    """Say whether a dict's value is a whole column, and not one cell."""
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _narwhals_frame(X: Any) -> Any:
    import narwhals

    if hasattr(X, "collect"):
        raise TypeError("X is a lazy frame. Call X.collect() first.")
    return narwhals.from_native(X, eager_only=True)


def _cells_named(name: Any, rows: Any) -> list[Any]:
    try:
        return [row[name] for row in rows]
    except KeyError:
        first = next(i for i, row in enumerate(rows) if name not in row)
        raise ValueError(
            f"Row {first} lacks the column {name!r}. Give it, if only as None."
        ) from None


def _two_dimensional(X: Any) -> np.ndarray:
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(object), np.nan)
    # As objects, so that one string does not turn a list's numbers into text.
    table = np.asarray(X, object if isinstance(X, list | tuple) else None)
    if table.dtype.kind == "c":
        raise ValueError("Complex data not supported. Give the real and imaginary parts columns.")
    if table.ndim != 2:
        raise ValueError(
            f"Expected a 2D array, a frame or dicts, but X has shape {table.shape}. Reshape your "
            "data to rows of equal length."
        )
    return table


def _plain_column(cells: Any) -> Column:
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        return Column(cells)
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "mM":
        return Column(cells.astype(f"{cells.dtype.kind}8[us]"))
    cells = cells.tolist() if isinstance(cells, np.ndarray) else list(cells)
    kinds = set(map(type, cells))
    if float in kinds and kinds <= {float, int, type(None)}:
        return Column(np.array(cells, np.float64))
    place_of = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    places = np.fromiter(map(place_of.__getitem__, cells), np.intp, len(cells))
    return Column(np.fromiter(place_of, object, len(place_of)), places)


def _frame_column(series: Any) -> Column:
    import narwhals

    dtype, native = series.dtype, series.to_native()
    if dtype.is_nested():
        raise TypeError(f"its type is {dtype}")
    if dtype in (narwhals.Datetime, narwhals.Date, narwhals.Duration):
        zoned = bool(getattr(dtype, "time_zone", None))
        if zoned:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return _plain_column(series.to_numpy())._replace(zoned=zoned)
    if dtype.is_integer() or dtype.is_float() or dtype == narwhals.Boolean:
        cells = series.to_numpy()
        return Column(cells) if cells.dtype.kind in "biuf" else _plain_column(series.to_list())
    declared = dtype in (narwhals.Categorical, narwhals.Enum)
    if hasattr(native, "factorize"):  # pandas, whose objects may be of mixed types
        places, distinct = native.factorize()
        return Column(np.asarray(distinct, object), places, declared)
    if dtype != narwhals.String and not declared:
        return _plain_column(series.to_list())
    series = series.cast(narwhals.String).fill_null("")
    distinct = series.unique().to_list()
    places = series.replace_strict(distinct, range(len(distinct)), return_dtype=narwhals.Int64)
    return Column(np.array(distinct, object), places.to_numpy(), declared)
