"""Categorical columns: their categories are learnt in ``fit``, and become codes from 0 up.

A missing value, blank text, or a category that ``fit`` did not see, becomes NaN. Categories are
matched by value, so the order of a frame's own categories, and its library, do not matter. Text
that matches no category exactly is matched without regard to case, width, outer spaces or a final
dot.
"""

from bisect import bisect_left
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import validate_data

from mlcore._core.cells import (
    are_misread_numbers,
    by_loose_spelling,
    looks_numeric,
    loose,
    misread_numbers_error,
    tidy,
)
from mlcore._core.columns import Column, Columns
from mlcore._core.frames import column_names
from mlcore._core.inputs import check_matrix, check_query, check_training
from mlcore._core.parameters import NONE, Rule, one_of
from mlcore._core.typing import Matrix, MatrixLike

CATEGORICAL_FEATURES = (
    NONE
    | one_of("from_dtype")
    | Rule(
        lambda value: not isinstance(value, str | dict) and hasattr(value, "__len__"),
        "a list of column positions, of column names, or of booleans",
    )
)
# Up to here, a Python loop over the cells costs less than taking a frame's columns apart.
_FEW_ROWS = 16


def check_mixed_training(
    estimator: Any, X: MatrixLike, *, sparse: bool = True, booleans: bool = False
) -> Matrix:
    """Check the X of ``fit``, which may have gaps; set ``is_categorical_`` and ``categories_``.

    With ``booleans``, a frame's boolean columns count as categorical too.
    """
    estimator.is_categorical_ = estimator.categories_ = None
    wanted, columns = estimator.categorical_features, []
    if by_dtype := isinstance(wanted, str):
        columns = _columns(X) if _may_have_categories(X, booleans) else []
        wanted = [_is_categorical(column, booleans) for column in columns]
    if wanted is None or not (any(wanted) if by_dtype else len(wanted)):
        return check_training(estimator, X, sparse=sparse, finite=False)
    if sp.issparse(X):
        raise ValueError("categorical_features needs a dense X. Call X.toarray(), or set None.")
    X = _as_table(X)
    validate_data(estimator, X, skip_check_array=True)
    mask = column_mask("categorical_features", wanted, estimator.n_features_in_, column_names(X))
    if not mask.any():
        return check_training(estimator, X, sparse=sparse, finite=False)
    columns = columns or _columns(X)
    estimator.is_categorical_ = mask
    estimator.categories_ = [
        _categories(column, feature_label(estimator, j)) if mask[j] else None
        for j, column in enumerate(columns)
    ]
    for j in np.flatnonzero(mask & by_dtype).tolist():
        found = estimator.categories_[j].tolist()
        if not columns[j].declared and are_misread_numbers(found):
            odd = [cell for cell in found if not looks_numeric(str(cell))] or found[-3:]
            raise misread_numbers_error(feature_label(estimator, j), odd, "categorical_features")
    return _encoded(estimator, X, columns)


def check_mixed_query(estimator: Any, X: MatrixLike, *, sparse: bool = True) -> Matrix:
    """Check the X of ``predict``, and encode the columns that were categorical in ``fit``."""
    if estimator.__dict__.get("categories_") is None:
        return check_query(estimator, X, sparse=sparse, finite=False)
    if sp.issparse(X):
        raise ValueError("This model has categorical features, so X must be dense.")
    X = _as_table(X)
    names = estimator.__dict__.get("feature_names_in_")
    if X.shape[1] != estimator.n_features_in_ or column_names(X) != (
        None if names is None else names.tolist()
    ):
        validate_data(estimator, X, reset=False, skip_check_array=True)
    if X.shape[0] <= _FEW_ROWS and (rows := _encoded_rows(estimator, X)) is not None:
        return rows
    return _encoded(estimator, X, _columns(X))


def feature_label(estimator: Any, position: int | np.integer) -> str:
    """Return how a message names a column."""
    names = getattr(estimator, "feature_names_in_", None)
    return f"Column {position if names is None else repr(names[position])}"


def _may_have_categories(X: MatrixLike, booleans: bool) -> bool:
    if type(X) is np.ndarray or column_names(X) is None:
        return False
    numeric = "iuf" if booleans else "biuf"
    return not all(
        dtype.is_numeric() if hasattr(dtype, "is_numeric") else dtype.kind in numeric
        for dtype in X.dtypes
    )


def _is_categorical(column: Column, booleans: bool) -> bool:
    if column.places is None:
        return booleans and column.cells.dtype.kind == "b"
    kinds = (str, bool) if booleans else str
    return column.declared or any(isinstance(cell, kinds) for cell in column.cells)


def column_mask(
    parameter: str, wanted: Any, n_features: int, names: list[Any] | None
) -> np.ndarray:
    """Turn a parameter's positions, names or booleans into booleans."""
    given = np.asarray(wanted)
    if given.dtype.kind == "b" and given.shape == (n_features,):
        return given.copy()
    if given.dtype.kind in "UO" and all(isinstance(name, str) for name in given):
        unknown = [name for name in given.tolist() if name not in (names or ())]
        if unknown:
            raise ValueError(
                f"{parameter} names {unknown}, but X has "
                + (f"the columns {names}." if names else "no column names. Give positions.")
            )
        return np.array([name in given.tolist() for name in names or ()])
    if (
        given.dtype.kind in "iu"
        and given.ndim == 1
        and 0 <= given.min() <= given.max() < n_features
    ):
        return np.isin(np.arange(n_features), given)
    raise ValueError(
        f"{parameter} cannot be {wanted!r}: use positions from 0 to {n_features - 1}, "
        f"column names, or {n_features} booleans."
    )


def _as_table(X: MatrixLike) -> Any:
    if column_names(X) is not None:
        table = X
    else:  # as objects, so that one string does not turn a list's numbers into text
        table = X if type(X) is np.ndarray else np.array(X, object if isinstance(X, list) else None)
    if len(table.shape) != 2 or not min(table.shape):
        raise ValueError(
            f"Expected a 2D array with at least one row and column, but X has shape {table.shape}. "
            "Reshape your data."
        )
    return table


def _columns(X: MatrixLike) -> list[Column]:
    table = Columns(X)
    return [table[j] for j in range(table.width)]


def _is_numeric(cells: np.ndarray) -> bool:
    return cells.dtype.kind in "biuf"


def _categories(column: Column, label: str) -> np.ndarray:
    if _is_numeric(cells := column.cells):
        return np.unique(cells[cells == cells])
    found = set(map(tidy, column.factorised().cells)) - {None}
    try:
        return np.fromiter(sorted(found), object, len(found))
    except TypeError:
        kinds = sorted({type(cell).__name__ for cell in found})
        raise ValueError(f"{label} mixes values of types {kinds}. Give it one type.") from None


def _codes(column: Column, categories: np.ndarray, label: str) -> np.ndarray:
    if len(categories) and _is_numeric(cells := column.cells) and _is_numeric(categories):
        places = np.minimum(categories.searchsorted(cells), len(categories) - 1)
        return np.where(categories[places] == cells, places, np.nan)
    column, known = column.factorised(), categories.tolist()
    values, code_of = list(map(tidy, column.cells)), {name: k for k, name in enumerate(known)}
    if known and (strange := set(values) - code_of.keys() - {None}):
        code_of |= _respelt_codes(strange, known, label)
    return column.spread([code_of.get(cell, np.nan) for cell in values])


def _respelt_codes(strange: set[Any], categories: list[Any], label: str) -> dict[str, int]:
    """Return the codes of the values that are a category typed another way."""
    codes, found = by_loose_spelling(categories), {}
    for cell in strange:
        if isinstance(cell, str) != isinstance(categories[0], str):
            raise ValueError(
                f"{label} has the value {cell!r}, but its categories in fit were of another type, "
                f"such as {categories[0]!r}. Give it the type that it had then."
            )
        if len(matches := codes.get(loose(cell), [])) > 1:
            raise ValueError(
                f"{label} has the value {cell!r}, which could be any of the categories "
                f"{[categories[code] for code in matches]}. Spell it as in fit."
            )
        if matches:
            found[cell] = matches[0]
    return found


def _numbers(column: Column, label: str) -> np.ndarray:
    if _is_numeric(column.cells):
        return column.cells
    column = column.factorised()
    try:
        return column.spread(list(map(tidy, column.cells)))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{label} is neither numeric nor categorical ({error}). Convert it to numbers, name "
            "it in categorical_features, or wrap the model in mlcore.tabular."
        ) from error


def _precision(X: MatrixLike) -> type:
    return np.float32 if isinstance(X, np.ndarray) and X.dtype.char == "f" else np.float64


def _encoded_rows(estimator: Any, X: MatrixLike) -> np.ndarray | None:
    """Encode cell by cell; return None if any cell needs a closer look."""
    if hasattr(X, "rows"):
        rows = list(map(list, X.rows()))
    else:
        rows = (X if isinstance(X, np.ndarray) else X.to_numpy(object)).tolist()
    try:
        for j in estimator.is_categorical_.nonzero()[0].tolist():
            categories = estimator.categories_[j]
            for row in rows:
                code = bisect_left(categories, row[j])
                known = code < len(categories) and categories[code] == row[j]
                if not known and isinstance(row[j], str):
                    return None
                row[j] = code if known else np.nan
        return np.array(rows, _precision(X))
    except TypeError, ValueError:
        return None


def _encoded(estimator: Any, X: MatrixLike, columns: list[Column]) -> np.ndarray:
    parts = [
        _numbers(column, feature_label(estimator, j))
        if categories is None
        else _codes(column, categories, feature_label(estimator, j))
        for j, (column, categories) in enumerate(zip(columns, estimator.categories_, strict=True))
    ]
    return check_matrix(np.array(parts, _precision(X)).T, finite=False)
