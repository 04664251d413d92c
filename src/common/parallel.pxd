cdef class Job:
    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil
    cdef int share(self, Py_ssize_t n_tasks) except -1 nogil
    cdef int launch(self, Py_ssize_t n_tasks, int n_threads) except -1


cdef inline Py_ssize_t ceil_div(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline Py_ssize_t round_up(Py_ssize_t a, Py_ssize_t step) noexcept nogil:
    return ceil_div(a, step) * step


cdef inline int threads_worth(double cycles, int n_threads) noexcept nogil:
    """Limit the threads to those that get enough of the estimated work to repay waking them."""
    cdef double cycles_per_thread = 60_000
    return <int>max(1.0, min(<double>n_threads, cycles / cycles_per_thread))
