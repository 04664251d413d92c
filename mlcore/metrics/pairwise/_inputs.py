"""Checks of the two tables that a pairwise function takes."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_array, check_non_negative

from mlcore._core.frames import column_names
from mlcore._core.inputs import check_matrix
from mlcore._core.typing import Matrix, MatrixLike


def check_pair(
    X: MatrixLike, Y: MatrixLike | None, finite: bool | str = True
) -> tuple[Matrix, Matrix]:
    """Return X and Y with one dtype, both sparse if either is. Without Y, return X twice."""
    A = check_matrix(X, finite=finite)
    if Y is None or Y is X:
        return A, A
    B = check_matrix(Y, "Y", finite=finite)
    if A.shape[1] != B.shape[1]:
        raise ValueError(
            f"Incompatible dimension for X and Y matrices: X has {A.shape[1]} columns and Y has "
            f"{B.shape[1]}. Give both the same columns."
        )
    names, other_names = column_names(X), column_names(Y)
    if names and other_names and names != other_names and set(names) == set(other_names):
        raise ValueError(
            f"X and Y have the same columns in different orders: {names} and {other_names}. "
            "Pass Y[X.columns]."
        )
    if type(A) is not type(B):
        A, B = (check_matrix(sp.csr_array(M), finite=finite) for M in (A, B))
    if A.dtype != B.dtype:
        A, B = A.astype(np.float64, copy=False), B.astype(np.float64, copy=False)
    return A, B


def check_items(X: Any, Y: Any, finite: bool | str = True) -> tuple[Matrix, Matrix]:
    """Check the inputs of a user's function, which may be strings or booleans and stay so."""

    def check(items: Any) -> Matrix:
        return check_array(
            items, accept_sparse="csr", dtype=None, ensure_2d=False, ensure_all_finite=finite
        )

    A = check(X)
    if A.ndim == 2 and A.dtype.kind == "f":
        return check_pair(X, Y, finite)
    return A, A if Y is None or Y is X else check(Y)


def check_precomputed(
    X: MatrixLike, Y: MatrixLike | None, *, distances: bool, finite: bool | str = True
) -> Matrix:
    """Return X, which must have a column for each row of Y, or be square without Y."""
    A = check_matrix(X, finite=finite)
    n_indexed = A.shape[0] if Y is None else check_matrix(Y, "Y", finite=finite).shape[0]
    if A.shape[1] != n_indexed:
        raise ValueError(
            f"A precomputed matrix must have shape (n_queries, n_indexed), and this has shape "
            f"{A.shape} for {n_indexed} indexed rows."
        )
    if distances:
        check_non_negative(A, "a precomputed matrix of distances")
    return A
