"""The input gate: whatever the caller has becomes a matrix that kernels can read.

A kernel sees a finite, aligned, C-ordered float32 or float64 array, or a CSR array with sorted,
unique 32-bit indices. Input that is plainly fine takes a fast lane; the rest goes through
scikit-learn's checks, which also word the errors.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from mlcore._core.blas import share
from mlcore._core.frames import column_names, frame_values
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix, MatrixLike, Sparse
from mlcore._kernels.common.arrays import (
    all_finite,
    is_canonical,
    is_small_and_ready,
    picked_lines,
    transpose_into,
)

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_INDEX_LIMIT = 2**31 - 1
# Below this many values the finite check is over before a second thread could start.
_SERIAL_VALUES = 100_000


def check_training(
    estimator: Any,
    X: MatrixLike,
    *,
    sparse: bool = True,
    copy: bool = False,
    finite: bool | str = True,
    ordered: bool = True,
) -> Matrix:
    """Check the X of ``fit``, and set ``n_features_in_`` and ``feature_names_in_``.

    With ``copy`` the result shares no memory with X, so the model may keep it.
    """
    matrix = check_matrix(
        X, sparse=sparse, copy=copy, finite=finite, ordered=ordered, estimator=estimator
    )
    if type(X) is np.ndarray:
        estimator.n_features_in_ = matrix.shape[1]
        vars(estimator).pop("feature_names_in_", None)
    else:
        validate_data(estimator, X, skip_check_array=True)
    return matrix


def check_query(
    estimator: Any,
    X: MatrixLike,
    *,
    sparse: bool = True,
    finite: bool | str = True,
    ordered: bool = True,
    fortran: bool = False,
) -> Matrix:
    """Check that the estimator is fitted, and that X has the columns that it was fitted on."""
    state = estimator.__dict__
    if "n_features_in_" not in state:
        check_is_fitted(estimator, "n_features_in_")
    names = state.get("feature_names_in_")
    if names is None:
        if type(X) is np.ndarray and is_small_and_ready(X, state["n_features_in_"], finite):
            return X
        same_names = type(X) is np.ndarray or column_names(X) is None
    else:
        same_names = column_names(X) == names.tolist()
    if not same_names and hasattr(X, "columns"):
        # A wrong column name explains more than the NaN that reindexing by it leaves.
        validate_data(estimator, X, reset=False, skip_check_array=True)
        same_names = True
    matrix = check_matrix(
        X, sparse=sparse, finite=finite, ordered=ordered, fortran=fortran, estimator=estimator
    )
    if not same_names or matrix.shape[1] != state["n_features_in_"]:
        validate_data(estimator, X, reset=False, skip_check_array=True)
    return matrix


def check_matrix(
    X: MatrixLike,
    name: str = "X",
    *,
    sparse: bool = True,
    copy: bool = False,
    finite: bool | str = True,
    ordered: bool = True,
    fortran: bool = False,
    estimator: Any = None,
) -> Matrix:
    """Return X as kernels read it. ``finite`` is scikit-learn's ``ensure_all_finite``.

    Unless ``ordered``, a sparse row's indices may stay unsorted, as text vectorisers leave them.
    With ``fortran``, an array in that order, as a frame's is, may stay so.
    """
    if sparse and type(X) is not np.ndarray and sp.issparse(X):
        if X.ndim == 2 and min(X.shape) and X.dtype.kind in "biuf":
            X = _canonical_csr(X, copy, name, ordered)
            if not finite or all_finite(X.data, _threads_for(X.data)):
                return X
    elif (matrix := _plain_array(X, copy, bool(finite), fortran)) is not None:
        return matrix
    checked = check_array(
        X,
        accept_sparse="csr" if sparse else False,
        dtype=_precision(X.dtype) if isinstance(X, np.ndarray) else [_FLOAT64, _FLOAT32],
        ensure_all_finite=finite,
        estimator=estimator,
        input_name=name,
    )
    return _canonical_csr(checked, copy, name) if sp.issparse(checked) else _converted(checked)


def is_kernel_ready(X: np.ndarray) -> bool:
    """Say whether kernels can read the array in place."""
    dtype, flags = X.dtype, X.flags
    return (dtype is _FLOAT64 or dtype is _FLOAT32) and flags.c_contiguous and flags.aligned


def _precision(dtype: np.dtype) -> np.dtype:
    return _FLOAT32 if dtype.char == "f" else _FLOAT64


def _plain_array(X: Any, copy: bool, finite: bool, fortran: bool) -> np.ndarray | None:
    """Convert a table of real numbers; return None if anything needs a closer look."""
    if type(X) is not np.ndarray:
        if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
            raise ValueError("The input has masked values. Fill them, or drop their rows.")
        if isinstance(X, list | tuple | np.memmap):
            X = np.asarray(X)
        elif column_names(X) is not None:
            X = frame_values(X)
        else:
            return None
    if X.ndim != 2 or not X.size or X.dtype.kind not in "biuf":
        return None
    if not is_kernel_ready(X):
        if fortran and not copy and is_kernel_ready(X.T):
            return X if not finite or all_finite(X.T, _threads_for(X)) else None
        X, copy = _converted(X), False
    if not finite:
        return X.copy() if copy else X
    n_threads = _threads_for(X)
    if not copy:
        return X if all_finite(X, n_threads) else None
    own = np.empty_like(X)
    return own if all_finite(X, n_threads, own) else None


def _converted(X: np.ndarray) -> np.ndarray:
    """Copy to C order, by blocks of rows that stay in the cache when X is in Fortran order."""
    converted = np.empty(X.shape, _precision(X.dtype))
    if X.shape[1] > 1 and is_kernel_ready(X.T):
        transpose_into(X.T, converted, _threads_for(X))
        return converted
    n_threads = thread_count(None) if X.size > 10 * _SERIAL_VALUES else 1
    step = max(64, 2**15 // X.shape[1]) if abs(X.strides[0]) < abs(X.strides[1]) else len(X)
    step = min(step, -(-len(X) // n_threads))
    if step == len(X):
        converted[:] = X
        return converted

    def copy(start: int) -> None:
        converted[start : start + step] = X[start : start + step]

    share(copy, range(0, len(X), step), n_threads)
    return converted


def _canonical_csr(X: Sparse, copy: bool, name: str, ordered: bool = True) -> Sparse:
    """Sort the indices, sum repeated ones and narrow them, leaving the caller's arrays alone."""
    if max(X.nnz, *X.shape) > _INDEX_LIMIT:
        raise ValueError(
            f"{name} has shape {X.shape} and {X.nnz:,} stored values; a sparse matrix may have at "
            f"most {_INDEX_LIMIT:,} rows, columns and values. Pass it in parts."
        )
    if _has_ready_indices(X, ordered):
        if is_kernel_ready(X.data) and not copy:
            return X if type(X) is sp.csr_array else _as_csr_array(X)
        X = _as_csr_array(X)
        X.data = _converted(X.data[:, None])[:, 0]
        if copy:
            X.indices, X.indptr = X.indices.copy(), X.indptr.copy()
        return X
    if X.format in ("csr", "csc") and not _indices_in_range(X):
        raise ValueError(f"{name} is a damaged sparse matrix: its indices do not fit its shape.")
    X = X.tocsr()
    keep = None if X.has_canonical_format and not copy else True
    size = X.indptr[-1]
    parts = (
        (X.data[:size], _precision(X.dtype)),
        (X.indices[:size], np.int32),
        (X.indptr, np.int32),
    )
    arrays = tuple(
        np.require(np.array(part, kind, copy=keep), None, ["C", "A"]) for part, kind in parts
    )
    canonical = sp.csr_array(arrays, shape=X.shape)
    canonical.sum_duplicates()
    return canonical


def _as_csr_array(X: Sparse) -> Sparse:
    """SciPy's constructor would check the arrays again, for longer than a prediction takes."""
    array = object.__new__(sp.csr_array)
    vars(array).update(vars(X))
    return array


def picked_rows(X: Matrix, rows: np.ndarray) -> Matrix:
    """Return some rows of a checked matrix. Their numbers must be in range, and not negative."""
    if isinstance(X, np.ndarray):
        return X.take(rows, axis=0)
    part = _as_csr_array(X)
    part.data, part.indices, part.indptr = picked_lines(X, np.ascontiguousarray(rows, np.intp))
    part._shape = len(rows), X.shape[1]
    return part


def _has_ready_indices(X: Sparse, ordered: bool) -> bool:
    if X.format != "csr":
        return False
    values, indices, starts = parts = X.data, X.indices, X.indptr
    return (
        indices.dtype == starts.dtype == np.int32
        and 0 < len(values) == len(indices) == starts[-1]
        and all(part.flags.c_contiguous and part.flags.aligned for part in parts)
        and is_canonical(indices, starts, X.shape[1], ordered, _threads_for(values))
    )


def _threads_for(values: np.ndarray) -> int:
    return 1 if values.size < _SERIAL_VALUES else thread_count(None)


def _indices_in_range(X: Sparse) -> bool:
    """SciPy does not check this when a matrix is made from its three arrays."""
    starts, indices = X.indptr, X.indices[: X.indptr[-1]]
    width = X.shape[1] if X.format == "csr" else X.shape[0]
    ordered = (starts[:-1] <= starts[1:]).all()
    return ordered and (not indices.size or 0 <= indices.min() <= indices.max() < width)
