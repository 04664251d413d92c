"""Count, pick and join the rows of whatever holds them: arrays, frames, sparse matrices, lists."""

from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import _safe_indexing


def count_rows(X: Any) -> int:
    """Return the number of rows."""
    if isinstance(X, dict):
        raise TypeError("X is one dict. Give rows: a list of dicts, a frame or an array.")
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Return the rows at these positions, in the same kind of container; None stays None."""
    if type(X) is np.ndarray and X.flags.c_contiguous:
        return X.take(rows, axis=0)
    if sp.issparse(X):
        return X.tocsr()[rows]
    return None if X is None else _safe_indexing(X, rows)


def joined_rows(first: Any, second: Any) -> Any:
    """Return a new container with the rows of both."""
    if sp.issparse(first):
        return sp.vstack([first, sp.csr_array(second)], "csr")
    if hasattr(first, "vstack"):  # polars, which widens types only if asked
        frames = [first, second.select(first.columns)]
        return import_module("polars").concat(frames, how="vertical_relaxed")
    if hasattr(first, "columns"):
        import narwhals

        frames = [narwhals.from_native(frame, eager_only=True) for frame in (first, second)]
        return narwhals.concat([frame.select(frames[0].columns) for frame in frames]).to_native()
    return [*first, *second] if isinstance(first, list | tuple) else np.concatenate((first, second))
