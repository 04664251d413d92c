"""Shortest paths between all the nodes of a connected, symmetric graph.

A task takes a group of nearby sources, one to each lane. Dijkstra's method ranks the nodes by their
distance from the first. Sweeps then give each node the best of its neighbours' distances, until
none changes (Bellman and Ford). Paths from nearby sources mostly follow that ranking: few suffice.
"""
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libcpp.pair cimport pair
from libcpp.queue cimport priority_queue
from libcpp.vector cimport vector

from ..common.matrix cimport Compressed, compressed_of
from ..common.parallel cimport Job, ceil_div, threads_worth
from ..common.simd cimport DOUBLES, aligned, load, not_above, splat, store, vec, vmin

ctypedef pair[double, int32_t] Reached  # minus the distance, so that the nearest is on top

cdef enum:
    GROUP = 32  # sources; more would share one ranking, but outgrow the registers
    COPIED_NODES = 64


cdef int rank_nodes(const Compressed* graph, int source, vector[int32_t]& order) except -1 nogil:
    cdef const double* lengths = <double*>graph.values.data
    cdef priority_queue[Reached] queue
    cdef vector[double] best = vector[double](graph.n_lines, INFINITY)
    cdef Py_ssize_t at, j, node
    cdef double distance
    best[source] = 0
    queue.push(Reached(0, source))
    while not queue.empty():
        distance, node = -queue.top().first, queue.top().second
        queue.pop()
        if distance > best[node]:
            continue
        order.push_back(node)
        for at in range(graph.starts[node], graph.starts[node + 1]):
            j = graph.indices[at]
            if distance + lengths[at] < best[j]:
                best[j] = distance + lengths[at]
                queue.push(Reached(-best[j], j))
    return 0


cdef inline bint shorten(const Compressed* graph, Py_ssize_t node, double* table) noexcept nogil:
    """Try the paths through each neighbour, and say if any lane gained."""
    cdef vec[double] best[GROUP]
    cdef vec[double] length
    cdef double* own = table + node * GROUP
    cdef const double* other
    cdef Py_ssize_t at, v
    cdef unsigned all_lanes = (1u << DOUBLES) - 1, kept = all_lanes
    for v in range(GROUP // DOUBLES):
        best[v] = load(own + v * DOUBLES)
    for at in range(graph.starts[node], graph.starts[node + 1]):
        length = splat((<double*>graph.values.data)[at])
        other = table + <Py_ssize_t>graph.indices[at] * GROUP
        for v in range(GROUP // DOUBLES):
            best[v] = vmin(best[v], load(other + v * DOUBLES) + length)
    for v in range(GROUP // DOUBLES):
        kept &= not_above(load(own + v * DOUBLES), best[v])
        store(own + v * DOUBLES, best[v])
    return kept != all_lanes


cdef class Searches(Job):
    cdef Compressed graph
    cdef double[:, ::1] distances
    cdef vector[int32_t] sources
    cdef vector[vector[double]] tables  # for each thread, a line of GROUP for each node

    cdef int group_sources(self) except -1:
        """From each node that is left, search by breadth until a group is full."""
        cdef Py_ssize_t i, at, node, seed, stop, n = self.graph.n_lines
        cdef vector[int32_t] queue, seen_from = vector[int32_t](n, -1)
        cdef vector[uint8_t] taken = vector[uint8_t](n)
        for seed in range(n):
            stop, i, seen_from[seed] = min(n, <Py_ssize_t>self.sources.size() + GROUP), 0, seed
            queue.assign(not taken[seed], <int32_t>seed)
            while i < <Py_ssize_t>queue.size() and <Py_ssize_t>self.sources.size() < stop:
                node, i = queue[i], i + 1
                if not taken[node]:
                    taken[node] = True
                    self.sources.push_back(node)
                for at in range(self.graph.starts[node], self.graph.starts[node + 1]):
                    if seen_from[self.graph.indices[at]] != seed:
                        seen_from[self.graph.indices[at]] = seed
                        queue.push_back(self.graph.indices[at])
        return 0

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t i, at, lane, node, n = self.graph.n_lines
        cdef Py_ssize_t n_lanes = min(<Py_ssize_t>GROUP, n - task * GROUP)
        cdef const int32_t* sources = &self.sources[task * GROUP]
        cdef const int32_t* neighbours = self.graph.indices
        cdef vector[int32_t] order
        cdef vector[uint8_t] flags = vector[uint8_t](n, True)
        cdef uint8_t* stale = flags.data()
        cdef bint changed = True, outward = True
        self.tables[thread].assign(n * GROUP + DOUBLES, INFINITY)
        cdef double* table = aligned(self.tables[thread].data())
        for lane in range(n_lanes):
            table[<Py_ssize_t>sources[lane] * GROUP + lane] = 0
        rank_nodes(&self.graph, sources[0], order)
        while changed:
            changed = False
            for i in range(<Py_ssize_t>order.size()):
                node = order[i if outward else order.size() - 1 - i]
                if stale[node] and shorten(&self.graph, node, table):
                    changed = True
                    for at in range(self.graph.starts[node], self.graph.starts[node + 1]):
                        stale[neighbours[at]] = True
                stale[node] = False
            outward = not outward
        for at in range(ceil_div(n, COPIED_NODES)):
            for lane in range(n_lanes):
                for node in range(at * COPIED_NODES, min(n, (at + 1) * COPIED_NODES)):
                    self.distances[sources[lane], node] = table[node * GROUP + lane]
        return 0


def fill_geodesics(graph, distances, int n_threads):
    """`graph` is a float64 CSR matrix."""
    cdef Searches job = Searches.__new__(Searches)
    job.graph, job.distances = compressed_of(graph), distances
    job.group_sources()
    n_threads = threads_worth(10.0 * distances.size, n_threads)
    job.tables.resize(n_threads)
    job.launch(ceil_div(len(distances), GROUP), n_threads)
