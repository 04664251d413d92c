"""The ways in which users hold the same numbers."""

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse as sp


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def columns(X):
    return {f"c{j}": column for j, column in enumerate(X.T)}


DENSE_FORMS = {
    "list": lambda a: a.tolist(),
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a[::-1], 2, axis=0)[::-2],
    "big_endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "unaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
    "read_only": read_only,
    "uint8": lambda a: a.astype(np.uint8) if a.ndim == 2 else a,
    "float16": lambda a: a.astype(np.float16) if a.ndim == 2 else a,
    "longdouble": lambda a: a.astype(np.longdouble) if a.ndim == 2 else a,
    "object": lambda a: a.astype(object) if a.ndim == 2 else a,
    "pandas": lambda a: pd.DataFrame(columns(a)) if a.ndim == 2 else pd.Series(a),
    "pandas_nullable": lambda a: pd.DataFrame(columns(a), dtype="Int64") if a.ndim == 2 else a,
    "polars": lambda a: pl.DataFrame(columns(a)) if a.ndim == 2 else pl.Series(a),
}


def with_long_indices(X):
    S = sp.csr_array(X)
    S.indices, S.indptr = S.indices.astype(np.int64), S.indptr.astype(np.int64)
    return S


def with_repeats(X):
    S = sp.csr_array(X)
    return sp.csr_array((np.repeat(S.data / 2, 2), np.repeat(S.indices, 2), 2 * S.indptr), S.shape)


def unsorted(X):
    S = sp.csr_array(X[:, ::-1])
    return sp.csr_array((S.data, X.shape[1] - 1 - S.indices, S.indptr), S.shape)


def with_stored_zeros(X):
    S = sp.csr_array(X + 1000)
    S.data -= 1000
    return S


def frozen(make):
    """Read-only arrays also prove that the caller's matrix is not put in order in place."""

    def convert(X):
        S = make(X)
        S.data, S.indices, S.indptr = map(read_only, (S.data, S.indices, S.indptr))
        return S

    return convert


SPARSE_FORMS = {
    "csr_matrix": sp.csr_matrix,
    "csc": sp.csc_array,
    "coo": sp.coo_array,
    "lil": sp.lil_array,
    "dok": sp.dok_array,
    "bsr": sp.bsr_array,
    "integers": lambda X: sp.csr_array(X.astype(np.int64)),
    "long_indices": with_long_indices,
    "stored_zeros": with_stored_zeros,
    "read_only": frozen(sp.csr_array),
    "repeats": frozen(with_repeats),
    "unsorted": frozen(unsorted),
}
