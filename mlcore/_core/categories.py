"""Categorical columns: their categories are learnt in ``fit``, and become codes from 0 up.

A missing value, or a category that ``fit`` did not see, becomes NaN. Categories are matched by
value, so the order of a frame's own categories, and its library, do not matter. Text that
matches no category exactly is matched without regard to case, width, outer spaces or a final dot.
"""

import unicodedata
from bisect import bisect_left
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import validate_data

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
# A text column with this share of numbers is a numeric column that was read wrongly.
_MOSTLY = 0.8
# Fewer distinct numbers than this are labels, as in "1", "2", "3", "4", "5+".
_MANY_NUMBERS = 12
# Up to here, a Python loop over the cells costs less than taking a frame's columns apart.
_FEW_ROWS = 16


def check_mixed_training(
    estimator: Any, X: MatrixLike, *, sparse: bool = True, booleans: bool = False
) -> Matrix:
    """Check the X of ``fit``, which may have gaps; set ``is_categorical_`` and ``categories_``.

    With ``booleans``, a frame's boolean columns count as categorical too.
    """
    estimator.is_categorical_ = estimator.categories_ = None
    wanted = estimator.categorical_features
    if isinstance(wanted, str):
        wanted = _mask_from_dtypes(X, booleans)
    if wanted is None or not len(wanted):
        return check_training(estimator, X, sparse=sparse, finite=False)
    if sp.issparse(X):
        raise ValueError("categorical_features needs a dense X. Call X.toarray(), or set None.")
    X = _as_table(X)
    validate_data(estimator, X, skip_check_array=True)
    mask = column_mask("categorical_features", wanted, estimator.n_features_in_, column_names(X))
    if not mask.any():
        return check_training(estimator, X, sparse=sparse, finite=False)
    columns = _columns(X)
    estimator.is_categorical_ = mask
    estimator.categories_ = [
        _categories(column, feature_label(estimator, j)) if mask[j] else None
        for j, column in enumerate(columns)
    ]
    if isinstance(estimator.categorical_features, str):
        for j in np.flatnonzero(mask).tolist():
            if not _declared(_frame(X).schema.dtypes()[j]):
                _refuse_misread_numbers(estimator.categories_[j], feature_label(estimator, j))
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


def feature_label(estimator: Any, position: int) -> str:
    """Return how a message names a column."""
    names = getattr(estimator, "feature_names_in_", None)
    return f"Column {position if names is None else repr(names[position])}"


def _frame(X: MatrixLike) -> Any:
    import narwhals

    return narwhals.from_native(X, eager_only=True)


def _declared(dtype: Any) -> bool:
    return type(dtype).__name__ in ("Categorical", "Enum")


def _mask_from_dtypes(X: MatrixLike, booleans: bool) -> list[bool] | None:
    if type(X) is np.ndarray or column_names(X) is None:
        return None
    dtypes = list(X.dtypes)
    if all(getattr(dtype, "kind", "O") in ("iuf" if booleans else "biuf") for dtype in dtypes):
        return None
    frame = _frame(X)
    mask = [
        _declared(dtype)
        or type(dtype).__name__ == "String"
        or (booleans and _holds_booleans(frame[:, j]))
        or (type(dtype).__name__ == "Object" and any(isinstance(v, str) for v in frame[:, j]))
        for j, dtype in enumerate(frame.schema.dtypes())
    ]
    return mask if any(mask) else None


def _holds_booleans(column: Any) -> bool:
    """A gap turns pandas's booleans into objects."""
    kind = type(column.dtype).__name__
    return kind == "Boolean" or (kind == "Object" and any(type(v) is bool for v in column))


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


def _columns(X: MatrixLike) -> list[Any]:
    return list(X.T) if isinstance(X, np.ndarray) else list(_frame(X).iter_columns())


def _cells(column: Any) -> np.ndarray:
    """Return numbers as they are, or objects in which None or NaN marks a missing value."""
    if isinstance(column, np.ndarray):
        return column
    cells = column.to_numpy()
    if cells.dtype.kind in "biuf":
        return cells
    cells = np.array(column.to_list() if cells.dtype.kind in "mM" else cells, object)
    cells[column.is_null().to_numpy()] = None
    return cells


def _categories(column: Any, label: str) -> np.ndarray:
    cells = _cells(column if isinstance(column, np.ndarray) else column.unique())
    if cells.dtype.kind in "biuf":
        return np.unique(cells[cells == cells])
    found = [cell for cell in set(cells.tolist()) if cell is not None and cell == cell]
    try:
        return np.fromiter(sorted(found), object, len(found))
    except TypeError:
        kinds = sorted({type(cell).__name__ for cell in found})
        raise ValueError(f"{label} mixes values of types {kinds}. Give it one type.") from None


def _is_number(text: str) -> bool:
    """Also accept the marks that locales and spreadsheets put in and around a number."""
    digits = text.strip(" \xa0$\u20ac\xa3%()+-\u2212").translate(
        dict.fromkeys(map(ord, ".,' \xa0"))
    )
    return digits.lower().replace("e-", "", 1).replace("e+", "", 1).isdecimal()


def _refuse_misread_numbers(categories: np.ndarray, label: str) -> None:
    texts = list(map(str, categories))
    others = [text for text in texts if not _is_number(text)]
    if len(texts) - len(others) >= max(_MANY_NUMBERS, _MOSTLY * len(texts)):
        raise ValueError(
            f"{label} holds numbers as text, with values such as {(others or texts[-3:])[:3]}. "
            "Convert it to numbers (a CSV reader may need na_values, decimal or thousands), or, if "
            "they are categories, give it a categorical dtype or name it in categorical_features."
        )


def _codes(column: Any, categories: np.ndarray, label: str) -> np.ndarray:
    if not len(categories):
        return np.full(len(column), np.nan)
    native = None if isinstance(column, np.ndarray) else column.to_native()
    if hasattr(native, "factorize"):  # pandas hashes a column far faster than a Python loop
        places, distinct = native.factorize()  # type: ignore[union-attr]
        return np.append(_codes(np.asarray(distinct), categories, label), np.nan)[places]
    cells = _cells(column)
    if cells.dtype.kind in "biuf" and categories.dtype.kind in "biuf":
        places = np.minimum(categories.searchsorted(cells), len(categories) - 1)
        return np.where(categories[places] == cells, places, np.nan)
    code_of = dict(zip(categories.tolist(), range(len(categories)), strict=True))
    strange = set(values := cells.tolist()) - code_of.keys()
    for cell in strange:
        if (
            cell is not None
            and cell == cell
            and isinstance(cell, str) != isinstance(categories[0], str)
        ):
            raise ValueError(
                f"{label} has the value {cell!r}, but its categories in fit were of another type, "
                f"such as {categories.tolist()[0]!r}. Give it the type that it had then."
            )
    if texts := [cell for cell in strange if isinstance(cell, str)]:
        code_of |= _respelt_codes(texts, categories.tolist(), label)
    return np.array([code_of.get(cell, np.nan) for cell in values], np.float64)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip().removesuffix(".")


def _respelt_codes(texts: list[str], categories: list[str], label: str) -> dict[str, int]:
    """Return the codes of the texts that are a category typed another way."""
    codes: dict[str, list[int]] = {}
    for code, category in enumerate(categories):
        codes.setdefault(_plain(category), []).append(code)
    found = {text: codes[_plain(text)] for text in texts if _plain(text) in codes}
    for text, matches in found.items():
        if len(matches) > 1:
            raise ValueError(
                f"{label} has the value {text!r}, which could be any of the categories "
                f"{[categories[code] for code in matches]}. Spell it as in fit."
            )
    return {text: matches[0] for text, matches in found.items()}


def _numbers(column: Any, label: str) -> np.ndarray:
    cells = _cells(column)
    if cells.dtype.kind in "biuf":
        return cells
    try:
        return check_matrix(cells[:, None], finite=False)[:, 0]
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{label} is neither numeric nor categorical ({error}). Convert it to numbers, or "
            "name it in categorical_features."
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
    except (TypeError, ValueError):
        return None


def _encoded(estimator: Any, X: MatrixLike, columns: list[Any]) -> np.ndarray:
    parts = [
        _numbers(column, feature_label(estimator, j))
        if categories is None
        else _codes(column, categories, feature_label(estimator, j))
        for j, (column, categories) in enumerate(zip(columns, estimator.categories_, strict=True))
    ]
    return check_matrix(np.array(parts, _precision(X)).T, finite=False)
