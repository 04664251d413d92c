"""Shortest paths between all the nodes of a symmetric graph, by Dijkstra's method.

Sources are taken in waves. A search that reaches a source of an earlier wave takes that one's whole
line of distances and goes no further through it (Peng et al., 2012), so later searches are short.
"""
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libcpp.pair cimport pair
from libcpp.queue cimport priority_queue

from ..common.matrix cimport Compressed, compressed_of
from ..common.parallel cimport Job, threads_worth

ctypedef pair[double, int32_t] Reached  # minus the distance, so that the nearest is on top

cdef enum:
    WAVE = 32


cdef class Searches(Job):
    cdef Compressed graph
    cdef double[:, ::1] distances
    cdef const Py_ssize_t[::1] sources, turns
    cdef Py_ssize_t first

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t j, at, node = self.sources[self.first + task], n = self.graph.n_lines
        cdef double* line = &self.distances[node, 0]
        cdef const double* lengths = <double*>self.graph.values.data
        cdef const double* known
        cdef priority_queue[Reached] queue
        cdef double distance
        for j in range(n):
            line[j] = INFINITY
        line[node] = 0
        queue.push(Reached(0, node))
        while not queue.empty():
            distance, node = -queue.top().first, queue.top().second
            queue.pop()
            if distance > line[node]:
                continue
            if self.turns[node] < self.first:
                known = &self.distances[node, 0]
                for j in range(n):
                    line[j] = min(line[j], distance + known[j])
                continue
            for at in range(self.graph.starts[node], self.graph.starts[node + 1]):
                j = self.graph.indices[at]
                if distance + lengths[at] < line[j]:
                    line[j] = distance + lengths[at]
                    queue.push(Reached(-line[j], j))
        return 0


def fill_geodesics(graph, sources, distances, int n_threads):
    """`graph` is a float64 CSR matrix, and `sources` a shuffle of its nodes."""
    cdef Searches job = Searches.__new__(Searches)
    cdef Py_ssize_t n = len(sources)
    job.graph, job.distances = compressed_of(graph), distances
    job.sources, job.turns = sources, sources.argsort()
    while job.first < n:
        job.launch(min(<Py_ssize_t>WAVE, n - job.first), threads_worth(10.0 * WAVE * n, n_threads))
        job.first += WAVE
