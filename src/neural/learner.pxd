from libc.stdint cimport int32_t, uint64_t

from ..common.matrix cimport Compressed, Matrix
from ..common.parallel cimport Job


cdef struct Weights:
    # A row for each input, then one of biases. `first` and `second` are the optimiser's memory.
    float* values
    float* first
    float* second
    const float* decay  # each row's L2 penalty
    Py_ssize_t n_inputs, width, stride


cdef class Learner(Job):
    cdef list arrays
    cdef object data
    cdef Weights* weights
    cdef Py_ssize_t n_layers, batch_size
    cdef int n_threads, rule
    cdef float momentum, beta_2, epsilon, rate
    cdef public long long n_steps
    cdef uint64_t seed

    cdef Matrix dense
    cdef Compressed sparse
    cdef const double[::1] row_weights
    cdef double[:, ::1] losses
    cdef const int32_t* batch
    cdef Py_ssize_t n_rows
    cdef double batch_weight
    cdef bint learning, updating

    cdef void* own(self, object shape, object dtype=*) except NULL
    cdef int read(self, X, targets) except -1
    cdef void step(self) noexcept nogil
    cdef void update(self, Weights* layer, Py_ssize_t row, const float* gradient) noexcept nogil


cdef inline double weight_of(Learner learner, Py_ssize_t row) noexcept nogil:
    return learner.row_weights[row] if learner.row_weights.shape[0] else 1
