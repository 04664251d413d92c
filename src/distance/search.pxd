from libcpp.utility cimport pair
from libcpp.vector cimport vector

from .exact cimport Rows
from .metric cimport Metric

ctypedef pair[double, int] Entry  # a distance or a bound on one, and a row


cdef cppclass Collector:
    # One query's search. Bounds are in the index's own units, which `Index.reach` converts to.
    Py_ssize_t query, skip  # `skip` is the query's own row, or -1
    double limit            # a row whose lower bound is above this is no neighbour
    double slack            # the error of the index's view of the query
    double farthest         # a row at a greater exact distance is no neighbour
    vector[double] uppers   # max-heap of the k smallest upper bounds
    vector[Entry] pending   # lower bounds of rows that still await their exact distance
    vector[Entry] found     # exact distances; once k are known, a max-heap


cdef cppclass Batch:
    # The queries that one thread searches together, through part `part` of the rows.
    const Rows* queries
    vector[Collector] collectors
    Py_ssize_t k            # 0 in a radius search
    Py_ssize_t part, n_parts
    double cycles           # the work that a tree has done, estimated
    vector[float] scratch


cdef class Index:
    cdef object matrix
    cdef Rows rows
    cdef Metric metric
    cdef Py_ssize_t batch_size
    cdef public double query_cycles
    cdef double worst_query_cycles

    cdef object arrange(self, const Rows* queries, int n_threads)
    cdef double reach(self, double distance) noexcept nogil
    cdef int scan(self, Batch* batch) except -1 nogil
    cdef int offer(
        self, Batch* batch, Collector* collector, int row, double lower, double upper
    ) except -1 nogil
    cdef int measure(self, Batch* batch, Collector* collector, int row) except -1 nogil
    cdef int settle(self, Batch* batch, Collector* collector, size_t keep) except -1 nogil
