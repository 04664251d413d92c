"""Coordinate descent on q(w) + sum_j l1_j |w_j| + l2_j w_j^2 / 2, for a convex quadratic q.

Each move minimises exactly along one coordinate. Every few sweeps the last iterates are
extrapolated (Bertrand and Massias, "Anderson acceleration of coordinate descent"), and the result
is kept if it is better. A subclass tracks q's gradient in a `state` that is affine in w, so the
state can be extrapolated with it. After the first few, most sweeps pass over the zeros.

Where q(w) = |y - X w|^2 / 2 and the penalties are uniform, descent stops on the duality gap, which
bounds the distance to the least objective. Otherwise it stops when a sweep gains little.
"""
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from ..common.lines cimport SparseRow, add_multiple, dot, sparse_dot, sparse_line
from ..common.matrix cimport Compressed, compressed_of
from ..common.penalties cimport penalised_minimum, penalty_value
from ..common.random cimport Stream, shuffle, stream_of
from ..common.simd cimport DOUBLES, load, prefetch, splat, store, vec, vsum
from .rows cimport doubles_of

import numpy as np

cdef enum:
    HISTORY = 5            # sweeps between extrapolations
    POLL_WORK = 50_000_000  # multiply-adds between looks for Ctrl-C


cdef double gap_of(
    const double* w, const double* slopes, const double* diagonal, Py_ssize_t n,
    double squared_error, double l1, double l2, bint positive,
) noexcept nogil:
    """Return the lesser gap of two dual points: the residual, and its largest feasible part."""
    cdef double pull, excess, shrink, gap = INFINITY
    cdef double largest = 0, norm = 0, squares = 0, along = 0, conjugate = 0, descent = 0
    cdef Py_ssize_t j
    for j in range(n):
        pull = -slopes[j] - l2 * w[j]
        largest = max(largest, pull if positive else fabs(pull))
        norm, squares, along = norm + fabs(w[j]), squares + w[j] * w[j], along + w[j] * pull
        excess = max(0, (-slopes[j] if positive else fabs(slopes[j])) - l1)
        conjugate += excess * excess
        if l1 == 0 and diagonal[j] > 0 and (pull > 0 or w[j] != 0 or not positive):
            descent += pull * pull / diagonal[j]
    if l1 > 0:
        shrink = min(1, l1 / largest) if largest > 0 else 1
        gap = (1 - shrink) ** 2 * (squared_error + l2 * squares) / 2 + l1 * norm - shrink * along
    if l2 > 0:
        gap = min(gap, l1 * norm - along - l2 * squares / 2 + conjugate / (2 * l2))
    if l1 == 0 and l2 == 0:  # no dual point but the optimum is feasible: use the scaled gradient
        gap = sqrt(descent * (max(0, squared_error) + descent))
    return max(0, gap)


def duality_gap(
    const double[::1] w, const double[::1] slopes, const double[::1] diagonal,
    double squared_error, double l1, double l2, bint positive,
):
    """Return the gap at w, from the gradient and diagonal of half the squared error."""
    return gap_of(&w[0], &slopes[0], &diagonal[0], w.shape[0], squared_error, l1, l2, positive)


cdef bint mixing_weights(const double* steps, Py_ssize_t n, double* out) noexcept nogil:
    """Find the combination of HISTORY steps, with weights that sum to 1, of the least norm."""
    cdef double[HISTORY][HISTORY] inner
    cdef double total = 0, factor
    cdef int a, b, c
    for a in range(HISTORY):
        out[a] = 1
        for b in range(a + 1):
            inner[a][b] = inner[b][a] = dot(steps + a * n, steps + b * n, n)
        inner[a][a] *= 1 + 1e-10
    for a in range(HISTORY):
        if not inner[a][a] > 0:
            return False
        for b in range(HISTORY):
            if b != a:
                factor = inner[b][a] / inner[a][a]
                out[b] -= factor * out[a]
                for c in range(HISTORY):
                    inner[b][c] -= factor * inner[a][c]
    for a in range(HISTORY):
        out[a] /= inner[a][a]
        total += out[a]
    for a in range(HISTORY):
        out[a] /= total
    return True


cdef class Descent:
    """Holds the iterate `w`, and one work array for each thing that a sweep needs."""

    cdef readonly object w, l1, l2
    cdef list arrays
    cdef Py_ssize_t n, size  # coordinates, and values in w and the state together
    cdef double* point       # w, then the state
    cdef double* state
    cdef double* past        # HISTORY + 1 points, and one more to try
    cdef double* steps
    cdef double* slopes
    cdef double* diagonal
    cdef double* lasso
    cdef double* ridge
    cdef int32_t[::1] order
    cdef double value, sweep_work  # q at the start, and a sweep's multiply-adds
    cdef readonly bint positive
    cdef bint shuffled
    cdef Stream stream

    cdef double* own(self, array) except? NULL:
        self.arrays.append(array)
        return doubles_of(array)

    cdef int start(self, w, state, diagonal, bint positive, seed) except -1:
        point = np.concatenate((w, state))
        self.arrays, self.n, self.size = [], len(w), len(point)
        self.w, self.l1, self.l2 = point[:self.n], np.zeros(self.n), np.zeros(self.n)
        self.point, self.diagonal = self.own(point), self.own(diagonal)
        self.lasso, self.ridge = doubles_of(self.l1), doubles_of(self.l2)
        self.past = self.own(np.empty((HISTORY + 1) * (self.size + self.n)))
        self.state, self.steps = self.point + self.n, self.past + (HISTORY + 1) * self.size
        self.slopes, self.order = self.steps + HISTORY * self.n, np.arange(self.n, dtype=np.int32)
        self.positive, self.shuffled = positive, seed is not None
        self.stream = stream_of(<uint64_t>(seed or 0), 0)
        return 0

    cdef double slope(self, Py_ssize_t j) noexcept nogil:
        return 0

    cdef void move(self, Py_ssize_t j, double step) noexcept nogil:
        pass

    cdef double smooth_value(self) noexcept nogil:
        return 0

    cdef double objective(self) noexcept nogil:
        cdef double total = self.smooth_value(), w
        cdef Py_ssize_t j
        for j in range(self.n):
            w = self.point[j]
            if self.positive and w < 0:
                return INFINITY
            total += penalty_value(w, self.lasso[j], self.ridge[j])
        return total

    cdef double sweep(self, double* steps, bint whole) noexcept nogil:
        """Move all coordinates, or the non-zeros; return the sum of curvature * step^2."""
        cdef Py_ssize_t i, j
        cdef double pull, new, total = 0
        if self.shuffled:
            shuffle(&self.stream, &self.order[0], self.n)
        for i in range(self.n):
            j = self.order[i]
            steps[j] = 0
            if not whole and self.point[j] == 0:
                continue
            pull = self.diagonal[j] * self.point[j] - self.slope(j)
            new = penalised_minimum(max(0, pull) if self.positive else pull, self.diagonal[j],
                                    self.lasso[j], self.ridge[j])
            if new != self.point[j]:
                self.move(j, new - self.point[j])
                # Measured so, a step is free of the column's unit.
                steps[j] = sqrt(self.diagonal[j] + self.ridge[j]) * (new - self.point[j])
                total += steps[j] * steps[j]
                self.point[j] = new
        return total

    cdef void extrapolate(self) noexcept nogil:
        cdef double[HISTORY] mix
        cdef double* last = self.past + (HISTORY - 1) * self.size
        cdef Py_ssize_t a, j
        if not mixing_weights(self.steps, self.n, mix):
            return
        cdef double before = self.objective()
        for a in range(HISTORY - 1):
            for j in range(self.size):
                self.point[j] += mix[a] * (self.past[a * self.size + j] - last[j])
        if not self.objective() < before:
            memcpy(self.point, last, 8 * self.size)

    cdef double gap(self) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.n):
            self.slopes[j] = self.slope(j)
        return gap_of(self.point, self.slopes, self.diagonal, self.n, 2 * self.smooth_value(),
                      self.lasso[0], self.ridge[0], self.positive)

    cdef tuple descend(self, Py_ssize_t max_sweeps, double goal, bint on_gap, double shrinkage):
        cdef Py_ssize_t slot, done = 0
        cdef Py_ssize_t between_polls = 1 + <Py_ssize_t>(POLL_WORK / self.sweep_work)
        cdef double progress = 1, left = INFINITY
        cdef bint whole
        with nogil:
            while done < max_sweeps:
                slot = done % HISTORY
                whole = done < HISTORY or slot == 0 or done + 1 == max_sweeps
                progress = self.sweep(self.steps + slot * self.n, whole)
                done += 1
                if not whole:
                    progress = INFINITY
                elif not on_gap:
                    left = progress
                    goal = max(goal, shrinkage * progress) if done == 1 else goal
                elif done == max_sweeps or progress <= goal and (slot % 2 == 0 or not progress):
                    left = self.gap()
                if left <= goal or not progress > 0:
                    break
                memcpy(self.past + slot * self.size, self.point, 8 * self.size)
                if slot == HISTORY - 1 and done < max_sweeps:
                    self.extrapolate()
                if done % between_polls == 0:
                    with gil:
                        PyErr_CheckSignals()
        return done, left, left <= goal or not progress > 0

    def close_gap(self, double l1, double l2, double goal, Py_ssize_t max_sweeps):
        """Descend until the gap is `goal`; return the sweeps, the gap, and whether it finished."""
        cdef Py_ssize_t j
        for j in range(self.n):
            self.lasso[j], self.ridge[j] = l1, l2
        return self.descend(max_sweeps, goal, True, 0)

    def reduce(self, double shrinkage, Py_ssize_t max_sweeps):
        """Descend under `l1` and `l2` until a sweep gains `shrinkage` times what the first did."""
        return self.descend(max_sweeps, 0, False, shrinkage)

    def try_point(self, const double[::1] w):
        """Move to w if that lowers the objective, and say whether it did."""
        cdef double* saved = self.past + HISTORY * self.size
        cdef double before = self.objective()
        cdef Py_ssize_t j
        memcpy(saved, self.point, 8 * self.size)
        for j in range(self.n):
            if w[j] != self.point[j]:
                self.move(j, w[j] - self.point[j])
                self.point[j] = w[j]
        if self.objective() < before:
            return True
        memcpy(self.point, saved, 8 * self.size)
        return False


cdef class GramDescent(Descent):
    """q has the Hessian `gram`, and this gradient and value at w. The state is the gradient."""

    cdef readonly object gram, gradient
    cdef const double* hessian
    cdef const double* origin  # the first point

    def __init__(self, gram, gradient, double value, w, bint positive=False, seed=None):
        self.start(w, gradient, gram.diagonal().copy(), positive, seed)
        self.gram, self.gradient = gram, self.w.base[self.n:]
        self.hessian, self.origin = doubles_of(gram), self.own(self.w.base.copy())
        self.value, self.sweep_work = value, 1.0 + self.n * self.n

    cdef double slope(self, Py_ssize_t j) noexcept nogil:
        return self.state[j]

    cdef void move(self, Py_ssize_t j, double step) noexcept nogil:
        add_multiple(self.state, step, self.hessian + j * self.n, self.n)

    cdef double smooth_value(self) noexcept nogil:
        cdef double change = 0
        cdef Py_ssize_t j
        for j in range(self.n):
            change += (self.point[j] - self.origin[j]) * (self.state[j] + self.origin[self.n + j])
        return self.value + change / 2


cdef class ColumnDescent(Descent):
    """q is a sum over rows, reached through columns: the rows of a dense array, or CSC columns.

    Coordinate j is column `lines[j]`, less `means[j]`, in output `outputs[j]`. With u the change in
    a row's scores since the start, its term is slope' u + u' H u / 2. H is its `curvatures`, less
    w p p' if softmax `probabilities` are given. The state is each row's slope + curvature u, then
    its p' u; the means are kept apart from it, so that a move touches stored values only.
    """

    cdef const double* dense
    cdef Compressed csc
    cdef const int32_t[::1] lines, outputs
    cdef const double* means
    cdef const double* curvatures
    cdef const double* probabilities
    cdef const double* first_slopes
    cdef double* totals   # of each output's curvatures
    cdef double* shifts   # in the state: each output's sum of step times mean
    cdef double* blended  # in the state: p' u
    cdef double* inverses
    cdef Py_ssize_t n_rows, n_outputs

    def __init__(self, coordinates, terms, double value, w, bint positive=False, seed=None):
        """Non-zero means must be weighted by the curvatures, with slopes that sum to zero."""
        columns, lines, outputs, means, diagonal = coordinates
        slopes, curvatures, probabilities = terms
        self.n_outputs, self.n_rows = slopes.shape
        n_more = self.n_outputs + (0 if probabilities is None else self.n_rows)
        self.start(w, np.concatenate((slopes.ravel(), np.zeros(n_more))), diagonal, positive, seed)
        self.shifts = self.state + self.n_outputs * self.n_rows
        self.blended = self.shifts + self.n_outputs
        self.lines, self.outputs, self.means = lines, outputs, self.own(means)
        self.curvatures, self.probabilities = self.own(curvatures), self.own(probabilities)
        self.totals = self.own(curvatures.sum(axis=1))
        self.first_slopes, self.value = self.own(slopes), value
        self.inverses = self.own(1 / np.maximum(curvatures, 1e-300))
        if isinstance(columns, np.ndarray):
            self.dense, self.sweep_work = self.own(columns), 1.0 + self.n * self.n_rows
        else:
            self.arrays.append(columns)
            self.csc = compressed_of(columns)
            self.sweep_work = 1.0 + 4.0 * columns.nnz * self.n_outputs

    cdef double slope(self, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t i, p, k = self.outputs[j], n = self.n_rows
        cdef const double* slopes = self.state + k * n
        cdef const double* h = self.curvatures + k * n
        cdef const double* x = self.dense + self.lines[j] * n
        cdef double total = -self.shifts[k] * self.means[j] * self.totals[k]
        cdef vec[double] sums = splat(<double>0)
        cdef SparseRow column
        if self.dense and not self.probabilities:
            return total + dot(x, slopes, n)
        if self.dense:
            i = 0
            while i + DOUBLES <= n:
                sums = sums + load(x + i) * (
                    load(slopes + i) - load(h + i) * load(self.blended + i))
                i += DOUBLES
            for i in range(i, n):
                total += x[i] * (slopes[i] - h[i] * self.blended[i])
            return total + vsum(sums)
        column = sparse_line(&self.csc, self.lines[j])
        if not self.probabilities:
            return total + sparse_dot(column, slopes, 1)
        for p in range(column.size):
            i = column.columns[p]
            total += column.values[p] * (slopes[i] - h[i] * self.blended[i])
        return total

    cdef void move(self, Py_ssize_t j, double step) noexcept nogil:
        cdef Py_ssize_t k = self.outputs[j], at = k * self.n_rows
        self.shifts[k] += step * self.means[j]
        self.add_column(j, step, self.curvatures + at, self.state + at)
        if self.probabilities:
            self.add_column(j, step, self.probabilities + at, self.blended)

    cdef void add_column(
        self, Py_ssize_t j, double step, const double* factors, double* out,
    ) noexcept nogil:
        cdef const double* x = self.dense + self.lines[j] * self.n_rows
        cdef SparseRow column
        cdef Py_ssize_t p, i = 0, n = self.n_rows, following = min(j + 1, self.n - 1)
        cdef const double* coming
        if self.dense:
            while following + 1 < self.n and self.point[following] == 0:
                following += 1
            coming = self.dense + self.lines[following] * n  # memory would be idle meanwhile
            while i + 8 <= n:
                prefetch(coming + i)
                for _ in range(8 // DOUBLES):
                    store(out + i, load(out + i) + splat(step) * load(x + i) * load(factors + i))
                    i += DOUBLES
            for i in range(i, n):
                out[i] += step * x[i] * factors[i]
        else:
            column = sparse_line(&self.csc, self.lines[j])
            for p in range(column.size):
                i = column.columns[p]
                out[i] += step * column.values[p] * factors[i]

    cdef double smooth_value(self) noexcept nogil:
        cdef Py_ssize_t k, i, at, n = self.n_rows
        cdef double slope, change, total = 0
        for k in range(self.n_outputs):
            for i in range(n):
                at = k * n + i
                slope = self.state[at] - self.shifts[k] * self.curvatures[at]
                change = (slope - self.first_slopes[at]) * self.inverses[at]
                total += change * (slope + self.first_slopes[at])
                if self.probabilities:
                    total -= self.curvatures[at] * self.blended[i] * self.blended[i]
        return self.value + total / 2
