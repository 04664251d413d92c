"""Use a fitted model block by block, and search a partitioned training set."""

import pickle
import warnings
from typing import Any

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from mlcore._core.parameters import integer
from mlcore._core.rows import count_rows
from mlcore._core.workers import one_thread
from mlcore.distributed._blocks import (
    Block,
    Blocks,
    is_frame,
    parts_of,
    shared,
    sizes_of,
    whole_rows,
)
from mlcore.neighbors import NearestNeighbors


def _answer(model: Any, method: str, X: Any, empty: Any = None) -> Any:
    if not count_rows(X):
        return empty
    with one_thread():
        found = getattr(model, method)(X)
    if isinstance(found, list):
        raise ValueError(
            f"This model's {method} gives a list for several outputs, which is no array."
        )
    return found if sp.issparse(found) else np.asarray(found)


def _no_rows(model: Any, method: str, X: Any) -> Any:
    """Return the answer's form. It is read off a made-up row, or, if that fails, a real one."""
    made_up = X._meta_nonempty if is_frame(X) else np.ones((1, X.shape[1]), X.dtype)
    made_up = sp.csr_array(made_up) if sp.issparse(X._meta) else made_up
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return _answer(model, method, made_up)[:0]
        except ValueError, TypeError:
            first = next(filter(count_rows, (part.compute() for part in parts_of(X))), made_up)
            return _answer(model, method, first[:1])[:0]


def _by_block(model: Any, method: str, X: Any) -> da.Array:
    check_is_fitted(model)
    X = whole_rows(X)
    empty = _no_rows(model, method, X)
    sent = dask.delayed(pickle.loads)(shared(model))
    blocks = [
        da.from_delayed(
            dask.delayed(_answer)(sent, method, part, empty), (size, *empty.shape[1:]), meta=empty
        )
        for part, size in zip(parts_of(X), sizes_of(X), strict=True)
    ]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)


def predict(model: Any, X: Any) -> da.Array:
    """Return any fitted model's predictions as a lazy Dask array, with a block for each of X's.

    The model is sent to each worker once.

    Examples
    --------
    >>> import dask.array as da
    >>> from mlcore import distributed
    >>> from mlcore.svm import SVC
    >>> model = SVC().fit([[0], [9]], ["low", "high"])
    >>> distributed.predict(model, da.from_array([[1], [8]], chunks=1)).compute().tolist()
    ['low', 'high']
    """
    return _by_block(model, "predict", X)


def predict_proba(model: Any, X: Any) -> da.Array:
    """Return the probabilities of ``model.classes_``, lazily, as `predict` does."""
    return _by_block(model, "predict_proba", X)


def transform(model: Any, X: Any) -> da.Array:
    """Return the model's transform of X, lazily, as `predict` does."""
    return _by_block(model, "transform", X)


Nearest = tuple[int, int, np.ndarray, np.ndarray]  # k, the rows searched, distances and positions


def _block_nearest(block: Block, finder: NearestNeighbors, queries: Any) -> Nearest:
    finder, n = type(finder)(**finder.get_params()).fit(block.X), count_rows(block.X)
    k = finder.n_neighbors
    return k, n, *finder._nearest(finder._check_queries(queries)[0], min(k, n), np.float64)


def _merged_nearest(first: Nearest, second: Nearest) -> Nearest:
    k, n = first[:2]
    distances, rows = np.hstack((first[2], second[2])), np.hstack((first[3], second[3] + n))
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return (
        k,
        n + second[1],
        np.take_along_axis(distances, order, 1),
        np.take_along_axis(rows, order, 1),
    )


def kneighbors(
    X: Any, queries: Any, n_neighbors: int = 5, **options: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and positions of each query's nearest rows of the Dask table X.

    The answer is exact, and a tie goes to the earlier row. The queries and the answer are held in
    memory. ``options``, such as ``metric``, are those of `mlcore.neighbors.NearestNeighbors`.

    Examples
    --------
    >>> import dask.array as da
    >>> from mlcore import distributed
    >>> distributed.kneighbors(da.arange(100, chunks=10)[:, None], [[39.9]], 2)[1].tolist()
    [[40, 39]]
    """
    integer(1).check("kneighbors", "n_neighbors", n_neighbors)
    finder = NearestNeighbors(n_neighbors=n_neighbors, **options)
    finder._check_parameters()
    if finder.metric == "precomputed":
        raise ValueError(
            "A partitioned search needs the rows themselves, not metric='precomputed'."
        )
    [queries] = dask.compute(queries, traverse=False)
    _, n_rows, distances, rows = Blocks(X).reduce(_block_nearest, _merged_nearest, finder, queries)
    if n_rows < n_neighbors:
        raise ValueError(f"n_neighbors={n_neighbors} is more than the {n_rows} rows of X.")
    return distances, rows
