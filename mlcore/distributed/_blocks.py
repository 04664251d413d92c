"""A Dask array or frame as blocks of whole rows, and reductions over them.

A pass reads the blocks afresh, so nothing need fit in memory, and Dask redoes what a lost worker
held. Results merge in a fixed tree, so the schedule changes no bit.
"""

import pickle
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import cloudpickle
import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
from dask.delayed import Delayed

from mlcore._core.rows import count_rows
from mlcore._core.weights import check_sample_weight
from mlcore._core.workers import one_thread

_FAN_IN = 8
NO_ROWS = "X has no rows, or none with any weight."


class Block(NamedTuple):
    """Rows that have some weight, with their block's place among the blocks."""

    number: int
    X: Any
    y: Any = None
    weights: Any = None


def is_frame(X: Any) -> bool:
    """Say whether a Dask collection is a frame or a series, and not an array."""
    return not isinstance(X, da.Array)


def whole_rows(X: Any, name: str = "X") -> Any:
    """Check that X is a Dask table, and join any blocks that lie side by side."""
    if not (
        dask.is_dask_collection(X) and hasattr(X, "npartitions") and getattr(X, "ndim", 0) == 2
    ):
        raise TypeError(
            f"{name} must be a Dask array of two dimensions or a Dask frame, and it is {X!r:.60}. "
            "For data in memory, call the estimator's own methods."
        )
    return _joined(X)


def _joined(X: Any) -> Any:
    if is_frame(X) or X.ndim == 1:
        return X
    X = X.map_blocks(lambda block: block).compute_chunk_sizes() if np.isnan(X.shape[1]) else X
    return X.rechunk({1: -1})


def parts_of(X: Any) -> list[Delayed]:
    """Return the blocks, in order."""
    return list(X.to_delayed()) if is_frame(X) else X.to_delayed().ravel().tolist()


def sizes_of(X: Any) -> tuple[float, ...]:
    """Return each block's number of rows, or NaN where that is not known."""
    return (np.nan,) * X.npartitions if is_frame(X) else X.chunks[0]


def _counted(X: Any) -> tuple[Any, ...]:
    if not np.isnan(sizes := sizes_of(X)).any():
        return sizes
    return dask.compute(*map(dask.delayed(count_rows), parts_of(X)))


def _beside(values: Any, X: Any, name: str) -> list[Any]:
    """Cut the values into blocks like those of X. Unknown sizes are counted only if need be."""
    n_blocks = len(sizes_of(X))
    if values is None:
        return [None] * n_blocks
    if not dask.is_dask_collection(values):
        values = da.from_array(np.asarray(values), -1, name=False)
    else:
        values = _joined(values)
        if len(sizes_of(values)) == n_blocks and np.isnan([sizes_of(values), sizes_of(X)]).any():
            return parts_of(values)
    sizes, own = _counted(X), _counted(values)
    if sum(own) != sum(sizes):
        raise ValueError(
            f"X has {sum(sizes):,} rows, and {name} has {sum(own):,}. Give it as many."
        )
    parts, ends, starts = parts_of(values), np.cumsum(own), np.cumsum(own) - own
    if own == sizes:
        return parts
    found = []
    for start, stop in zip(np.cumsum(sizes) - sizes, np.cumsum(sizes), strict=True):
        used = np.flatnonzero((ends > start) & (starts < stop))
        skipped = starts[used[0]] if len(used) else start
        found.append(
            dask.delayed(_stretch)([parts[at] for at in used], start - skipped, stop - skipped)
        )
    return found


def _stretch(parts: list[Any], start: int, stop: int) -> np.ndarray:
    return np.concatenate([np.asarray(part) for part in parts] or [np.empty(0)])[start:stop]


def _on_block(job: bytes, number: int, X: Any, y: Any, weights: Any) -> Any:
    function, arguments, weightless = pickle.loads(job)
    n_rows = len(y) if X is None else count_rows(X)
    for name, values in (("y", y), ("sample_weight", weights)):
        if values is not None and len(values) != n_rows:
            raise ValueError(
                f"Block {number} of X has {n_rows:,} rows, and that of {name} has {len(values):,}. "
                "Give them the same partitions."
            )
    if not n_rows or not (weights is None or weightless or np.any(weights)):
        return None
    if weights is not None:
        weights = check_sample_weight(weights, n_rows) if np.any(weights) else np.zeros(n_rows)
    with one_thread():  # the scheduler gives each core a task
        return function(Block(number, X, None if y is None else np.asarray(y), weights), *arguments)


def _merged(merge: Callable[[Any, Any], Any], *results: Any) -> Any:
    found = [result for result in results if result is not None]
    with one_thread():
        return reduce(merge, found) if found else None


def added(first: Any, second: Any) -> Any:
    """Merge arrays, or tuples of them, by adding."""
    return (
        tuple(map(added, first, second, strict=True))
        if isinstance(first, tuple)
        else first + second
    )


def stacked(parts: Sequence[Any]) -> Any:
    """Join rows: of arrays, sparse matrices or pandas frames. Several Nones are None."""
    if parts[0] is None:
        return None
    if hasattr(parts[0], "iloc"):
        import pandas as pd

        return pd.concat(parts, ignore_index=True)
    return sp.vstack(parts, "csr") if sp.issparse(parts[0]) else np.concatenate(parts)


def shared(value: Any) -> Delayed:
    """Return a value as pickled bytes that travel to each worker once, however many tasks use them.

    So it is a snapshot, and its arrays are aligned wherever it is unpacked.
    """
    return dask.delayed(cloudpickle.dumps(value), traverse=False, pure=False)


class Blocks:
    """Blocks of X, with the matching blocks of y and of the weights."""

    def __init__(self, X: Any, y: Any = None, sample_weight: Any = None) -> None:
        self.X = X = whole_rows(X)
        self.width = len(X.columns) if is_frame(X) else int(X.shape[1])
        self.weighted = sample_weight is not None
        besides = _beside(y, X, "y"), _beside(sample_weight, X, "sample_weight")
        self.parts = list(zip(parts_of(X), *besides, strict=True))

    def map(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        weightless: bool = False,
        read: bool = True,
    ) -> list[Delayed]:
        """Call the function on each `Block`. An empty block gives None, as does a weightless one.

        Unless ``read``, the blocks have no X.
        """
        job, call = shared((function, arguments, weightless)), dask.delayed(_on_block)
        return [
            call(job, number, X if read else None, y, weights)
            for number, (X, y, weights) in enumerate(self.parts)
        ]

    def reduce(
        self,
        function: Callable[..., Any],
        merge: Callable[[Any, Any], Any],
        *arguments: Any,
        **options: bool,
    ) -> Any:
        """Return the merged results of all the blocks."""
        return reduced(self.map(function, *arguments, **options), merge)


def reduced(results: list[Delayed], merge: Callable[[Any, Any], Any]) -> Any:
    """Merge results in order, and fetch the outcome."""
    while len(results) > 1:
        starts = range(0, len(results), _FAN_IN)
        results = [dask.delayed(_merged)(merge, *results[at : at + _FAN_IN]) for at in starts]
    if (found := results[0].compute(optimize_graph=False)) is None:
        raise ValueError(NO_ROWS)
    return found
