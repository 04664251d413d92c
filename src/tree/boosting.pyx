"""A round of Newton boosting: each row's derivatives, then one tree for each column of scores."""
from cpython.ref cimport PyObject
from libc.math cimport frexp, isfinite, ldexp
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from ..common.buffers cimport address_of, scratch
from ..common.losses cimport Loss, loss_gradient, loss_named, loss_value, softmax, softmax_gradient
from ..common.parallel cimport Job, ceil_div, round_up, threads_worth
from ..common.random cimport stream_of
from ..common.simd cimport DOUBLES, load, splat, store, vabs, vec, vsum
from .binning cimport Binned
from .histogram cimport Scale
from .leafwise cimport LeafwiseGrower
from .ordering cimport bit_length
from .quantile cimport weighted_quantile

import numpy as np

cdef enum:
    TILE = 64         # rows whose scores for every class stay in the first cache
    TASK_TILES = 32


def quantile_of(values, weights, double quantile):
    """Return the weighted quantile, by the rule that leaves use."""
    pairs = np.column_stack([values, np.ones(len(values)) if weights is None else weights])
    return weighted_quantile(<pair[double, double]*>address_of(pairs), len(pairs), quantile)


cdef class Scores(Job):
    """The raw scores of some rows, with their loss and derivatives.

    Derivatives are stored as float32, in the units that `settings` gives for them.
    """
    cdef readonly object raw
    cdef object y, weights, padded
    cdef Loss loss
    cdef Py_ssize_t n_rows, n_columns, stride, n_tasks
    cdef double* scores
    cdef const double* targets
    cdef const double* row_weights
    cdef float* derivatives
    cdef double gradient_unit, hessian_unit, total_weight
    cdef bint curved, with_loss
    cdef int n_threads
    cdef vector[double] totals  # for each task: the loss, then each column's sum of |g| and of h
    cdef list buffers

    def __init__(self, raw, y, weights, settings, int n_threads):
        self.n_rows, self.n_columns = raw.shape
        # Not a multiple of 4 KB, where the columns would collide in the cache.
        self.stride = round_up(self.n_rows, 2 * TILE) + DOUBLES
        self.n_tasks = ceil_div(self.n_rows, TILE * TASK_TILES)
        self.padded = np.zeros((self.n_columns + 2, self.stride))
        self.raw = self.padded[2:, :self.n_rows].T
        self.y, self.weights = self.padded[0], self.padded[1]
        self.raw[:], self.y[:self.n_rows] = raw, y
        self.weights[:self.n_rows] = 1 if weights is None else weights
        self.targets, self.total_weight = <double*>address_of(self.padded), self.weights.sum()
        self.row_weights, self.scores = self.targets + self.stride, (
            <double*>self.targets + 2 * self.stride)
        self.loss, self.curved = loss_named(settings.loss, settings.quantile), not settings.quantile
        self.gradient_unit, self.hessian_unit = settings.gradient_unit, settings.hessian_unit
        self.n_threads = threads_worth(8.0 * self.n_rows * self.n_columns, n_threads)
        self.totals.resize(self.n_tasks * (1 + 2 * self.n_columns))
        self.buffers = []

    def mean_loss(self):
        """Also bring the derivatives up to date, if they are kept."""
        self.with_loss = True
        self.launch(self.n_tasks, self.n_threads)
        return self.total(0) / self.total_weight

    cdef double total(self, Py_ssize_t which) noexcept nogil:
        cdef Py_ssize_t task
        cdef double result = 0
        for task in range(self.n_tasks):
            result += self.totals[task * (1 + 2 * self.n_columns) + which]
        return result

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef vector[double] totals = vector[double](1 + 2 * self.n_columns), probabilities
        cdef Py_ssize_t k, start = task * TILE * TASK_TILES
        cdef Py_ssize_t end = min(start + TILE * TASK_TILES, self.n_rows)
        probabilities.resize(TILE * self.n_columns)
        while start < end:
            totals[0] += self.tile_loss(start, probabilities.data())
            for k in range(self.n_columns if self.derivatives else 0):
                self.tile_derivatives(start, k, &probabilities[k * TILE], &totals[1 + 2 * k])
            start += TILE
        memcpy(&self.totals[task * totals.size()], totals.data(), 8 * totals.size())
        return 0

    cdef double tile_loss(self, Py_ssize_t start, double* probabilities) noexcept nogil:
        cdef Py_ssize_t k, v, at
        cdef vec[double] loss, total = splat(<double>0)
        if self.n_columns == 1 and not self.with_loss:
            return 0
        for k in range(self.n_columns):
            memcpy(probabilities + k * TILE, self.scores + k * self.stride + start, 8 * TILE)
        for v in range(TILE // DOUBLES):
            at = start + v * DOUBLES
            if self.n_columns == 1:
                loss = loss_value(self.loss, load(self.targets + at), load(self.scores + at))
            else:
                loss = softmax(probabilities + v * DOUBLES, TILE, self.n_columns,
                               load(self.targets + at))
            total = total + loss * load(self.row_weights + at)
        return vsum(total)

    cdef void tile_derivatives(
        self, Py_ssize_t start, Py_ssize_t k, const double* probabilities, double* totals,
    ) noexcept nogil:
        cdef double gradients[TILE]
        cdef double hessians[TILE]
        cdef Py_ssize_t i, v
        cdef vec[double] g, h, y, weight, g_total = splat(<double>0), h_total = g_total
        cdef vec[double] per_gradient = splat(<double>(1 / self.gradient_unit))
        cdef vec[double] per_hessian = splat(<double>(1 / self.hessian_unit))
        for v in range(TILE // DOUBLES):
            i = v * DOUBLES
            y, weight = load(self.targets + start + i), load(self.row_weights + start + i)
            if self.n_columns == 1:
                g = loss_gradient(self.loss, y, load(self.scores + start + i), &h)
            else:
                g = softmax_gradient(y, k, load(probabilities + i), &h)
            g = g * weight * per_gradient
            h = (h * weight if self.curved else weight) * per_hessian
            store(&gradients[i], g)
            store(&hessians[i], h)
            g_total, h_total = g_total + vabs(g), h_total + h
        cdef float* out = self.derivatives + 2 * (k * self.stride + start)
        for i in range(TILE):
            out[2 * i], out[2 * i + 1] = gradients[i], hessians[i]
        totals[0] += vsum(g_total)
        totals[1] += vsum(h_total)

    cdef int set_scale(self, Py_ssize_t k, Scale* scale) except -1 nogil:
        """Choose powers of two that take the totals just below the integers' limits."""
        cdef int gradient_bits, hessian_bits
        cdef double gradients = self.total(1 + 2 * k), hessians = self.total(2 + 2 * k)
        if not (isfinite(<float>gradients) and isfinite(<float>hessians)):
            raise ValueError("Boosting diverged: the gradients overflowed. Lower learning_rate.")
        frexp(max(gradients, 1e-50), &gradient_bits)
        frexp(max(hessians, 1e-50), &hessian_bits)
        scale.count_bits = max(11, bit_length(self.n_rows))  # so the Hessians too are below 2^51
        scale.to_gradient = ldexp(1, 50 - gradient_bits)
        scale.to_hessian = ldexp(1, 61 - scale.count_bits - hessian_bits)
        scale.from_gradient = self.gradient_unit / scale.to_gradient
        scale.from_hessian = self.hessian_unit / scale.to_hessian
        return 0


cdef class Booster(Job):
    """Adds trees to the training scores. With many classes, each thread grows whole trees."""
    cdef Scores scores
    cdef list growers, trees
    cdef vector[PyObject*] workers
    cdef uint64_t seed
    cdef Py_ssize_t index
    cdef bint current

    def __init__(self, Binned table, Scores scores, settings, uint64_t seed, int n_threads):
        self.scores, self.seed = scores, seed
        scores.derivatives = <float*>scratch(scores.buffers, 8 * scores.n_columns * scores.stride)
        # A large table shares its rows out evenly; an odd class would leave a thread idle.
        by_class = scores.n_columns >= n_threads and (
            scores.n_columns % n_threads == 0 or scores.n_columns > 3 * n_threads
            or table.n_rows * table.lanes.size() < 10**6)
        self.growers = [
            LeafwiseGrower(table, settings, scores.y, scores.weights, 1 if by_class else n_threads)
            for _ in range(n_threads if by_class else 1)]
        for grower in self.growers:
            self.workers.push_back(<PyObject*>grower)

    def mean_loss(self):
        """Return the training loss, in the pass that prepares the next round."""
        self.current = True
        return self.scores.mean_loss()

    def add_round(self, Py_ssize_t index):
        """Return the nodes, values and subsets of the round's trees."""
        if not self.current:
            self.scores.with_loss = False
            self.scores.launch(self.scores.n_tasks, self.scores.n_threads)
        self.index, self.current, self.trees = index, False, [None] * self.scores.n_columns
        self.launch(self.scores.n_columns, len(self.growers))
        return self.trees

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        return self.grow(<LeafwiseGrower>self.workers[thread], task)

    cdef int grow(self, LeafwiseGrower grower, Py_ssize_t k) except -1 nogil:
        self.scores.set_scale(k, &grower.limits.scale)
        grower.grow(self.scores.derivatives + 2 * k * self.scores.stride,
                    self.scores.scores + k * self.scores.stride,
                    stream_of(self.seed, self.index * self.scores.n_columns + k))
        return self.collect(grower, k)

    cdef int collect(self, LeafwiseGrower grower, Py_ssize_t k) except -1 with gil:
        self.trees[k] = grower.arrays()
        return 0
