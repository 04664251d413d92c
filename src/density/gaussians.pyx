"""One pass of a Gaussian mixture over the rows: their densities, and the sums that refit it.

A component's log density is level - |scales * (U'z - centre)|^2 / 2, for the centred row z. There
is an upper triangular U for each component, one for all, or none. Sums are taken about each
component's present mean, so nothing cancels, and rows of negligible responsibility are left out of
them.
"""
import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ..common.elementary cimport vexp, vlog
from ..common.parallel cimport ceil_div, round_up
from ..common.register_tile cimport STRIP, Strip, Three
from ..common.simd cimport DOUBLES, load, splat, store, vec, vmax
from ..linear.passes cimport Pass
from ..linear.rows cimport Rows, doubles_of, pack_row
from ..linear.tiles cimport Product, add_product, add_tile

cdef enum:
    DEPTH = 96  # rows in a block
    SPAN = 3 * DOUBLES

cdef double NEGLIGIBLE = 2.0**-60


cdef class MixturePass(Pass):
    cdef Py_ssize_t k, n_factors, moment_size
    cdef const double* levels
    cdef const double* factors  # each has a padded line for each column
    cdef const double* centres
    cdef const double* scales
    cdef const double* means    # a padded line for each component, or NULL for no sums
    cdef const int32_t* labels  # if set, they stand in for the responsibilities
    cdef double* densities
    cdef double* shares
    cdef bint crossed           # whether the sums take products of different columns

    cdef void add_block(
        self, Py_ssize_t start, Py_ssize_t n, double* scratch, double* sums,
    ) noexcept nogil:
        cdef Py_ssize_t r, c, size = DEPTH * self.table.width
        cdef double* shares = scratch + 3 * size
        cdef double densities[DEPTH]
        for r in range(n):
            pack_row(&self.table, start + r, scratch + r * self.table.width)
        if self.labels:
            memset(shares, 0, 8 * self.k * DEPTH)
            for r in range(n):
                shares[self.labels[start + r] * DEPTH + r] = 1
        else:
            self.joint_logs(scratch, n, scratch + size, shares)
            normalise(shares, self.k, n, densities)
            for r in range(n):
                sums[self.k * self.moment_size] += densities[r]
        if self.densities:
            memcpy(self.densities + start, densities, 8 * n)
        for r in range(n if self.shares else 0):
            for c in range(self.k):
                self.shares[(start + r) * self.k + c] = shares[c * DEPTH + r]
        for c in range(self.k if self.means else 0):
            self.add_moments(
                c, scratch, n, shares + c * DEPTH, scratch + size, sums + c * self.moment_size)

    cdef void joint_logs(
        self, const double* rows, Py_ssize_t n, double* columns, double* out,
    ) noexcept nogil:
        cdef Py_ssize_t r, j, c, d = self.table.n_columns, width = self.table.width
        cdef double* white = columns + DEPTH * width if self.n_factors else columns
        for r in range(n):
            for j in range(d):
                columns[j * DEPTH + r] = rows[r * width + j]
        for c in range(self.k):
            if c < self.n_factors:
                whiten(self.factors + c * d * width, d, width, columns, n, white)
            log_densities(white, d, n, self.centres + c * d, self.scales + c * d, self.levels[c],
                          out + c * DEPTH)

    cdef void add_moments(
        self, Py_ssize_t c, const double* rows, Py_ssize_t n, const double* shares, double* gaps,
        double* sums,
    ) noexcept nogil:
        """The last column of a row is 1, so its sums are those of the gaps and of the shares."""
        cdef int32_t chosen[DEPTH]
        cdef Py_ssize_t r, v, at, count = 0, width = self.table.width
        cdef const double* mean = self.means + c * width
        cdef double* weighted = gaps + DEPTH * width
        cdef vec[double] gap, firsts, seconds
        cdef Product product = Product(weighted, gaps, sums, 1, width, 0, width, NULL, NULL)
        for r in range(n):
            chosen[count] = r
            count += shares[r] > NEGLIGIBLE
        for v in range(width // DOUBLES if count else 0):
            at, firsts, seconds = v * DOUBLES, splat(0.0), splat(0.0)
            for r in range(count):
                gap = load(rows + chosen[r] * width + at) - load(mean + at)
                if self.crossed:
                    store(gaps + r * width + at, gap)
                    store(weighted + r * width + at, gap * splat(shares[chosen[r]]))
                else:
                    firsts = firsts + gap * splat(shares[chosen[r]])
                    seconds = seconds + gap * splat(shares[chosen[r]]) * gap
            store(sums + at, load(sums + at) + firsts)
            store(sums + width + at, load(sums + width + at) + seconds)
        if self.crossed and count:
            product.depth = count
            add_product(&product, width, True)


cdef void whiten(
    const double* factor, Py_ssize_t d, Py_ssize_t width, const double* columns, Py_ssize_t n,
    double* out,
) noexcept nogil:
    cdef Product product = Product(factor, columns, out, 1, width, 0, DEPTH, NULL, NULL)
    cdef Py_ssize_t span, strip
    memset(out, 0, 8 * DEPTH * round_up(d, STRIP))
    for span in range(ceil_div(n, SPAN)):
        for strip in range(ceil_div(d, STRIP)):
            product.depth = min(d, (strip + 1) * STRIP)
            add_tile(<Strip*>NULL, <Three*>NULL, &product, strip * STRIP, span * SPAN)


cdef void log_densities(
    const double* columns, Py_ssize_t d, Py_ssize_t n, const double* centre, const double* scales,
    double level, double* out,
) noexcept nogil:
    cdef vec[double] sums[6]
    cdef vec[double] gap
    cdef Py_ssize_t _, j, v
    for _ in range(ceil_div(n, 2 * SPAN)):
        for v in range(6):
            sums[v] = splat(0.0)
        for j in range(d):
            for v in range(6):
                gap = load(columns + j * DEPTH + v * DOUBLES) - splat(centre[j])
                gap = gap * splat(scales[j])
                sums[v] = sums[v] + gap * gap
        for v in range(6):
            store(out + v * DOUBLES, splat(level) - sums[v] * splat(0.5))
        columns, out = columns + 2 * SPAN, out + 2 * SPAN


cdef void normalise(double* logs, Py_ssize_t k, Py_ssize_t n, double* densities) noexcept nogil:
    """Turn joint logs into responsibilities, and write the log of their sum."""
    cdef Py_ssize_t v, c
    cdef vec[double] top, total, term, cutoff = splat(-690.0)  # subnormal numbers are slow
    for v in range(ceil_div(n, DOUBLES)):
        top, total = splat(<double>-INFINITY), splat(0.0)
        for c in range(k):
            top = vmax(load(logs + c * DEPTH), top)
        for c in range(k):
            term = vexp(vmax(load(logs + c * DEPTH) - top, cutoff))
            store(logs + c * DEPTH, term)
            total = total + term
        store(densities + v * DOUBLES, top + vlog(total))
        total = splat(1.0) / total
        for c in range(k):
            store(logs + c * DEPTH, load(logs + c * DEPTH) * total)
        logs += DOUBLES


cdef object padded(array, Py_ssize_t width):
    wide = np.zeros((*array.shape[:array.ndim - 1], width))
    wide[..., :array.shape[array.ndim - 1]] = array
    return wide


cdef object run_pass(MixturePass job, Rows rows, model, Py_ssize_t k):
    cdef Py_ssize_t d = rows.table.n_columns, width = rows.table.width
    job.table, job.depth, job.k = rows.table, DEPTH, k
    if model is not None:
        levels, factors, centres, scales = model
        factors = padded(factors, width)
        job.levels, job.factors = doubles_of(levels), doubles_of(factors)
        job.n_factors = len(factors)
        job.centres, job.scales = doubles_of(centres), doubles_of(scales)
    return job.total(
        rows, k * job.moment_size + 1, DEPTH * (3 * width + k),
        rows.table.n_rows * (k * (30.0 + 3 * d) + (job.n_factors + 2) * d * d / 2.0))


def evaluate(Rows rows, model, densities, shares):
    """Fill in the rows' log densities and their responsibilities; either may be None."""
    cdef MixturePass job = MixturePass.__new__(MixturePass)
    job.densities, job.shares = doubles_of(densities), doubles_of(shares)
    run_pass(job, rows, model, len(model[0]))


def moments(Rows rows, model, const int32_t[::1] labels, means, bint crossed):
    """Return the summed log density, and each component's weight and sums of gaps and squares.

    The responsibilities are the model's or, if that is None, the labels.
    """
    cdef MixturePass job = MixturePass.__new__(MixturePass)
    cdef Py_ssize_t k = len(means), d = rows.table.n_columns, width = rows.table.width
    means = padded(means, width)
    job.means, job.labels = doubles_of(means), &labels[0] if model is None else NULL
    job.crossed, job.moment_size = crossed, width * (width if crossed else 2)
    found = run_pass(job, rows, model, k)
    total, sums = found[k * job.moment_size], found[:k * job.moment_size].reshape(k, -1, width)
    if not crossed:
        return total, sums[:, 0, d], sums[:, 0, :d], sums[:, 1, :d]
    squares, columns = sums[:, :d, :d], np.arange(d)
    return total, sums[:, d, d], sums[:, :d, d], np.where(
        columns[:, None] <= columns, squares, squares.transpose(0, 2, 1))
