"""Nearest rows and rows within a radius, for every kind of metric and input."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from mlcore._core.inputs import check_matrix
from mlcore._core.memory import memory_limit, require_memory
from mlcore._core.typing import Matrix, Sparse
from mlcore._kernels.distance.search import Index
from mlcore.metrics._index import Indexer, spaced
from mlcore.metrics._matrices import call_on_pairs
from mlcore.metrics._metric import Metric

_PART_VALUES = 2**21  # in one part of the queries, where they have to be converted
_BYTES_PER_FOUND = 40  # a row within the radius, while it is collected and when it is returned
_SIZE_PROBES = 64


class Found(NamedTuple):
    """Query i's neighbours are entries ``starts[i]:starts[i + 1]``."""

    distances: np.ndarray
    neighbors: np.ndarray
    starts: np.ndarray


class NeighborSearch:
    """Exact search among checked rows, which have been through ``Metric.weigh``.

    Where ``queries`` is None, they are the rows themselves and none is its own neighbour.
    """

    def __init__(
        self,
        rows: Matrix,
        metric: Metric,
        origin: np.ndarray | None,
        algorithm: str,
        n_threads: int,
    ) -> None:
        self.rows, self.metric, self.origin = rows, metric, origin
        self.dense = isinstance(rows, np.ndarray)
        self._algorithm, self._n_threads = algorithm, n_threads

    @cached_property
    def indexer(self) -> Indexer:
        """Built for the first query: a model that is only saved or sent elsewhere needs none."""
        if self.metric.name in ("precomputed", "callable"):
            return Indexer(np.empty((self.rows.shape[0], 0)), Metric("precomputed"), "", 1)
        return Indexer(self.rows, self.metric, self._algorithm, self._n_threads)

    def nearest(
        self, queries: Matrix | None, k: int, n_threads: int, dtype: np.dtype
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances and numbers of each query's k nearest rows, nearest first."""
        own = queries is None
        asked = self.rows if queries is None else queries
        if self._is_graph(asked):
            return _first_of_graph(
                _graph_within(asked, own, np.full(asked.shape[0], np.inf), True), k, dtype
            )
        shape = (asked.shape[0], k)
        if 16 * shape[0] * k > memory_limit():
            require_memory(16 * shape[0] * k, f"{k} neighbours of each query", "Ask in batches.")
        distances, neighbors = np.empty(shape, dtype), np.empty(shape, np.int64)
        for at, index, part in self._parts(asked, own, k, n_threads):
            index.nearest(part, at if own else -1, n_threads, distances[at:], neighbors[at:])
        return distances, neighbors

    def within(
        self, queries: Matrix | None, radii: np.ndarray, by_distance: bool, n_threads: int
    ) -> Found:
        """Return the rows within each query's radius, in order of distance or else of number."""
        own = queries is None
        asked = self.rows if queries is None else queries
        if self._is_graph(asked):
            return _graph_within(asked, own, radii, by_distance)
        self._refuse_too_many(asked, own, radii, n_threads)
        return self._within(asked, own, radii, by_distance, n_threads)

    def _within(
        self, asked: Matrix, own: bool, radii: np.ndarray, by_distance: bool, n_threads: int
    ) -> Found:
        parts = [
            index.within(part, at if own else -1, n_threads, radii[at:], by_distance)
            for at, index, part in self._parts(asked, own, 1, n_threads)
        ]
        if len(parts) == 1:
            return Found(*parts[0])
        distances, neighbors, starts = zip(*parts, strict=True)
        counts = np.concatenate([[0], *map(np.diff, starts)])
        return Found(np.concatenate(distances), np.concatenate(neighbors), counts.cumsum())

    def _refuse_too_many(self, asked: Matrix, own: bool, radii: np.ndarray, n_threads: int) -> None:
        n_queries = asked.shape[0]
        if n_queries * self.rows.shape[0] * _BYTES_PER_FOUND > memory_limit():
            counts = [
                self._within(asked[[i]], own, radii[[i]], False, n_threads).starts[-1]
                for i in spaced(np.arange(n_queries), _SIZE_PROBES)
            ]
            require_memory(
                float(np.mean(counts)) * n_queries * _BYTES_PER_FOUND,
                f"The rows within the radius of {n_queries:,} queries",
                "Use a smaller radius, or ask in batches.",
            )

    def _is_graph(self, asked: Matrix) -> bool:
        return self.metric.name == "precomputed" and not isinstance(asked, np.ndarray)

    def _parts(
        self, asked: Matrix, own: bool, k: int, n_threads: int
    ) -> Iterator[tuple[int, Index, Matrix]]:
        """Yield the first query's number, an index, and the queries as that index reads them."""
        n_queries, dense = asked.shape[0], isinstance(asked, np.ndarray)
        step = n_queries
        if self.metric.function or (self.dense and not dense):
            width = self.rows.shape[0 if self.metric.function else 1]
            step = max(1, _PART_VALUES // width)
        for at in range(0, n_queries, step):
            part: Any = asked if step >= n_queries else asked[at : at + step]
            if dense != self.dense and self.metric.name != "precomputed":
                part = part.toarray() if self.dense else check_matrix(sp.csr_array(part))
            if self.metric.function:
                part = call_on_pairs(self.metric.function, part, self.rows, np.float64)
                if np.isnan(part).any():
                    raise ValueError("The metric returned NaN; it must give each pair a distance.")
            elif not own:
                part = self.metric.weigh(part, self.origin)
            yield at, self.indexer.index_for(part, k, n_threads), part


def _graph_within(graph: Sparse, own: bool, radii: np.ndarray, by_distance: bool) -> Found:
    """Search a sparse matrix of distances, in which only stored entries can be neighbours."""
    queries = np.repeat(np.arange(graph.shape[0]), np.diff(graph.indptr))
    distances = graph.data.astype(np.float64)
    kept = np.flatnonzero((distances <= radii[queries]) & ~(own & (graph.indices == queries)))
    if by_distance:
        kept = kept[np.lexsort((distances[kept], queries[kept]))]
    starts = np.searchsorted(queries[kept], np.arange(graph.shape[0] + 1))
    return Found(distances[kept], graph.indices[kept].astype(np.int64), starts)


def _first_of_graph(found: Found, k: int, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    if (fewest := np.diff(found.starts).min()) < k:
        raise ValueError(
            f"{k} neighbors per samples are required, but a row of the precomputed graph has only "
            f"{fewest}. Build the graph with more neighbours, or ask for fewer."
        )
    positions = found.starts[:-1, None] + np.arange(k)
    return found.distances[positions].astype(dtype), found.neighbors[positions]
