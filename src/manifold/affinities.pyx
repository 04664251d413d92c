"""Each row's affinities to its neighbours: a Gaussian whose width gives them a set perplexity.

The entropy falls as the precision rises, so Newton's method on its log, kept inside a bracket,
finds it. Distances are first measured from the nearest and in units of their median, so units do
not matter.
"""
import numpy as np

from libc.math cimport INFINITY, exp, fabs, log
from libcpp.vector cimport vector

from ..common.elementary cimport vexp
from ..common.parallel cimport Job, ceil_div, round_up, threads_worth
from ..common.simd cimport DOUBLES, load, splat, store, vec, vmax, vsum

cdef enum:
    TASK_ROWS = 64
    MAX_STEPS = 60  # met only if more neighbours than the perplexity tie for nearest


cdef double calibrate(const double* x, Py_ssize_t n, double entropy, double* p) noexcept nogil:
    """Write exp(-precision * x) for padded x, and return its sum."""
    cdef double at = 0, low = -INFINITY, high = INFINITY, total = 1, precision, mean, excess
    cdef vec[double] u, term, totals, firsts, seconds
    cdef Py_ssize_t v, _
    for _ in range(MAX_STEPS):
        precision = exp(at)
        totals = firsts = seconds = splat(0.0)
        for v in range(n // DOUBLES):
            u = vmax(load(x + v * DOUBLES) * splat(-precision), splat(-80.0))
            term = vexp(u)
            store(p + v * DOUBLES, term)
            totals, firsts, seconds = totals + term, firsts + term * u, seconds + term * u * u
        total = vsum(totals)
        mean = vsum(firsts) / total
        excess = log(total) - mean - entropy
        if fabs(excess) < 1e-7:
            break
        low, high = (at, high) if excess > 0 else (low, at)
        at += min(2.0, max(-2.0, excess / max(vsum(seconds) / total - mean * mean, 1e-30)))
        if not low < at < high:
            at = (low + high) / 2
    return total


cdef class Calibration(Job):
    cdef const double[:, ::1] distances
    cdef float[:, ::1] affinities
    cdef double entropy

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t i, j, k = self.distances.shape[1]
        cdef vector[double] x, p
        cdef double unit, total
        x.assign(round_up(k, DOUBLES), INFINITY)
        p.resize(x.size())
        for i in range(task * TASK_ROWS, min(self.distances.shape[0], (task + 1) * TASK_ROWS)):
            unit, total = self.distances[i, k // 2] or self.distances[i, k - 1] or 1, 0
            for j in range(k):
                x[j] = min(self.distances[i, j] / unit, 1e100) ** 2
                x[j] -= (self.distances[i, 0] / unit) ** 2
            unit = x[k // 2] or x[k - 1] or 1
            for j in range(k):
                x[j] /= unit
            total = calibrate(x.data(), x.size(), self.entropy, p.data())
            for j in range(k):  # the least would become subnormal in products, which is slow
                self.affinities[i, j] = p[j] / total if p[j] > 1e-15 else 0
        return 0


def conditional_affinities(distances, double perplexity, int n_threads):
    """Return rows that sum to 1, for distances that ascend in each row."""
    cdef Calibration job = Calibration.__new__(Calibration)
    job.distances, job.entropy = distances, log(perplexity)
    job.affinities = affinities = np.empty(distances.shape, np.float32)
    job.launch(ceil_div(len(distances), TASK_ROWS), threads_worth(50.0 * distances.size, n_threads))
    return affinities
