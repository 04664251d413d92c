"""The one parallel loop: independent tasks, shared among threads, that Ctrl-C can stop."""
from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define HAS_OPENMP 1
    #else
    #define HAS_OPENMP 0
    #define omp_get_max_threads() 1
    #define omp_set_num_threads(n)
    #endif
    // A prange would take the GIL in every thread, which costs more than a brief task does.
    static void run_shared(void* job, void (*run)(void*, int), int n) {
        #pragma omp parallel for schedule(static, 1) num_threads(n)
        for (int task = 0; task < n; task++) run(job, task);
    }
    """
    bint HAS_OPENMP
    int omp_get_max_threads()
    void omp_set_num_threads(int n)
    void run_shared(void* job, void (*run)(void*, int) noexcept nogil, int n) nogil

# Looking for a signal takes the GIL, which can mean waiting for another Python thread.
cdef double SECONDS_BETWEEN_POLLS = 0.1

has_openmp = HAS_OPENMP


def max_threads():
    """Return OpenMP's limit, which OMP_NUM_THREADS and threadpoolctl set."""
    return omp_get_max_threads()


def set_max_threads(int n_threads):
    """Set that limit for the calling thread alone."""
    omp_set_num_threads(n_threads)


cdef double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef int raise_pending_signal() except -1 with gil:
    return PyErr_CheckSignals()


cdef inline int poll(double* last) except -1 nogil:
    if now() - last[0] > SECONDS_BETWEEN_POLLS:
        raise_pending_signal()
        last[0] = now()
    return 0


cdef void run_unchecked(void* job, int task) noexcept nogil:
    (<Job>job).run(task, task)


cdef class Job:
    """Work that is cut into tasks. A subclass holds the arrays and overrides `run`.

    Signals are seen between tasks, so a task should take well under a second. Results repeat at
    any thread count if a task's output depends on `task` alone; `thread` is for scratch space.
    """

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        raise NotImplementedError

    cdef int share(self, Py_ssize_t n_tasks) except -1 nogil:
        """Give each of a few brief tasks, which must not raise, a thread: always the same one."""
        run_shared(<void*>self, run_unchecked, n_tasks)
        return 0

    cdef int launch(self, Py_ssize_t n_tasks, int n_threads) except -1:
        """Run every task, without the GIL. The first exception stops the rest and is raised."""
        cdef Py_ssize_t task
        cdef double last_poll = now()
        if n_threads == 1 or n_tasks <= 1:
            with nogil:
                for task in range(n_tasks):
                    self.run(task, 0)
                    poll(&last_poll)
        else:
            for task in prange(n_tasks, nogil=True, schedule="dynamic", num_threads=n_threads):
                self.run(task, threadid())
                if threadid() == 0:
                    poll(&last_poll)
        return 0
