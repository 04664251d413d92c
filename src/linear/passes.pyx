"""Sums over the rows z = (x - centre, 1) of a matrix: all that a linear solver sees of the data.

A pass packs a block of rows into the cache as float64, and does all its work on it there, so X is
read once and never copied. The rows are dealt to a number of parts that depends on the problem
alone, and the parts' sums are added in order: the thread count changes no bit.

Coefficients and gradients have a row for each column of z, and a column for each output. Arrays
over the rows have a row for each output.
"""
from libc.string cimport memcpy, memset

from ..common.buffers cimport aligned_zeros
from ..common.lines cimport SparseRow, add_multiple, sparse_dot, sparse_line
from ..common.losses cimport logistic_gradient, logistic_value, softmax, softmax_gradient
from ..common.parallel cimport ceil_div, round_up, threads_worth
from ..common.register_tile cimport One, Three, Two
from ..common.simd cimport DOUBLES, load, splat, store, vec, vsum
from .rows cimport doubles_of, pack_row, source_row, sparse_dots
from .tiles cimport Product, add_product, four_dots

import numpy as np

cdef enum:
    BLOCK_VALUES = 3072     # a packed block that leaves room in the first cache
    MAX_PARTS = 32          # more would balance more threads, and take longer to add up
    PART_WORK = 100_000     # multiply-adds that repay a part's set-up
    SUM_WORK = 1500         # multiply-adds that repay clearing and adding one value of a part's sum
    TASK_WORK = 300_000_000  # multiply-adds between looks for Ctrl-C


cdef class Pass(Job):
    cdef void add_block(
        self, Py_ssize_t start, Py_ssize_t n, double* scratch, double* sums,
    ) noexcept nogil:
        pass

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t start = self.first + task * self.span
        cdef Py_ssize_t stop = min(self.table.n_rows, start + self.span)
        while start < stop:
            self.add_block(start, min(self.depth, stop - start),
                           self.scratch + thread * self.scratch_size,
                           self.sums + task * self.sum_size)
            start += self.depth
        return 0

    cdef object total(self, Rows rows, Py_ssize_t sum_size, Py_ssize_t scratch_size, double work):
        """Add up every block. `work` estimates the multiply-adds."""
        cdef Py_ssize_t part, n = self.table.n_rows, n_parts = 1
        while 2 * n_parts <= min(<double>MAX_PARTS, work / (PART_WORK + SUM_WORK * sum_size)):
            n_parts *= 2
        if n_parts == 1 and work > 20 * PART_WORK + 4 * sum_size:
            n_parts = 2
        cdef int n_threads = min(threads_worth(work / 2, rows.n_threads), n_parts)
        self.span = round_up(ceil_div(n, n_parts * (1 + <Py_ssize_t>(work / n_parts / TASK_WORK))),
                             self.depth)
        self.sum_size, self.scratch_size = round_up(sum_size, 8), round_up(scratch_size, 8)
        sums = aligned_zeros(n_parts * self.sum_size)
        scratch = aligned_zeros(n_threads * self.scratch_size)
        self.sums, self.scratch, self.first = doubles_of(sums), doubles_of(scratch), 0
        while self.first < n:
            self.launch(n_parts, n_threads)
            self.first += n_parts * self.span
        for part in range(1, n_parts):
            add_multiple(self.sums, 1, self.sums + part * self.sum_size, sum_size)
        return sums[:sum_size]


cdef enum Stage:  # what turns a row's scores into its factors in the sum
    SCORES, GIVEN, RESIDUALS, LOG_LOSS, SOFTMAX_CURVATURE


cdef class ScorePass(Pass):
    """Multiply rows by coefficients, turn the scores into factors, and sum factors times rows."""

    cdef Stage stage
    cdef bint squared  # whether the scores are of z^2
    cdef Py_ssize_t n_outputs, n_powers, gradient_size
    cdef const double* coefficients
    cdef const double* weights
    cdef const double* targets
    cdef double* per_row

    cdef void add_block(
        self, Py_ssize_t start, Py_ssize_t n, double* scratch, double* sums,
    ) noexcept nogil:
        cdef Py_ssize_t r, k, depth = self.depth, n_rows = self.table.n_rows
        cdef double* weights = scratch + self.n_outputs * depth
        cdef double* block = weights + 2 * depth
        for r in range(0 if self.table.sparse else n):
            pack_row(&self.table, start + r, block + r * self.table.width)
        for r in range(n * self.table.width if self.squared and not self.table.sparse else 0):
            block[r] *= block[r]
        if self.stage == GIVEN:
            for k in range(self.n_outputs):
                memcpy(scratch + k * depth, self.targets + k * n_rows + start, 8 * n)
        elif self.table.sparse:
            self.score_sparse(start, n, scratch)
        else:
            self.score_dense(block, n, scratch)
        if self.stage == SCORES:
            self.keep(start, n, scratch)
            return
        for r in range(n):
            weights[r] = self.weights[start + r] if self.weights else 1
        memset(weights + n, 0, 8 * (depth - n))
        if self.stage == LOG_LOSS:
            sums[self.gradient_size] += self.log_loss(start, n, scratch, weights)
        elif self.stage == SOFTMAX_CURVATURE:
            self.bend(start, n, scratch, weights + depth)
        for k in range(self.n_outputs):
            if self.stage == RESIDUALS and self.targets:
                add_multiple(scratch + k * depth, -1, self.targets + k * n_rows + start, n)
            for r in range(n):
                scratch[k * depth + r] *= weights[r]
        if self.table.sparse:
            self.sum_sparse(start, n, scratch, block, sums)
        else:
            self.sum_dense(block, n, scratch, sums)

    cdef void keep(self, Py_ssize_t start, Py_ssize_t n, const double* values) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            memcpy(self.per_row + k * self.table.n_rows + start, values + k * self.depth, 8 * n)

    cdef void score_dense(self, const double* block, Py_ssize_t n, double* scores) noexcept nogil:
        cdef Py_ssize_t r, k = 0, width = self.table.width, depth = self.depth
        cdef bint three
        while k < self.n_outputs:
            three, r = k + 3 <= self.n_outputs, 0
            while r < n:
                if three:
                    four_dots(<Three*>NULL, block + r * width, self.coefficients + k * width,
                              width, scores + k * depth + r, depth)
                else:
                    four_dots(<One*>NULL, block + r * width, self.coefficients + k * width,
                              width, scores + k * depth + r, depth)
                r += 4
            k += 3 if three else 1

    cdef void score_sparse(self, Py_ssize_t start, Py_ssize_t n, double* scores) noexcept nogil:
        cdef Py_ssize_t r, k, K = self.n_outputs
        cdef double* squares = scores + (K + 2) * self.depth
        cdef const double* intercepts = self.coefficients + self.table.n_columns * K
        cdef SparseRow row
        cdef double[3 * 8] found
        cdef Py_ssize_t span = 3 * DOUBLES
        if K == 1 and not self.squared:
            for r in range(n):
                row = sparse_line(&self.table.csr, source_row(&self.table, start + r))
                scores[r] = sparse_dot(row, self.coefficients, 1) + self.table.one * intercepts[0]
            return
        for r in range(n):
            row = sparse_line(&self.table.csr, source_row(&self.table, start + r))
            if self.squared:
                for k in range(row.size):
                    squares[k] = row.values[k] * row.values[k]
                row.values = squares
            for k in range(K):
                if 2 * K < DOUBLES or K == 1:
                    found[k] = sparse_dot(row, self.coefficients + k, K)
                elif k % span:  # spare lanes end within the intercepts, at the latest
                    pass
                elif K - k > 2 * DOUBLES:
                    sparse_dots(<Three*>NULL, row, self.coefficients + k, K, found)
                elif K - k > DOUBLES:
                    sparse_dots(<Two*>NULL, row, self.coefficients + k, K, found)
                else:
                    sparse_dots(<One*>NULL, row, self.coefficients + k, K, found)
                scores[k * self.depth + r] = found[k % span] + self.table.one * intercepts[k]

    cdef double log_loss(
        self, Py_ssize_t start, Py_ssize_t n, double* scores, double* weights,
    ) noexcept nogil:
        """Turn scores into gradients, and keep the curvatures (one output) or probabilities."""
        cdef Py_ssize_t k, r = 0, depth = self.depth
        cdef double* labels = weights + depth
        cdef vec[double] hessian, y, total = splat(<double>0)
        memcpy(labels, self.targets + start, 8 * n)
        memset(labels + n, 0, 8 * (depth - n))
        for k in range(self.n_outputs):
            memset(scores + k * depth + n, 0, 8 * (depth - n))
        while r < n:
            y = load(labels + r)
            if self.n_outputs == 1:
                total = total + load(weights + r) * logistic_value(y, load(scores + r))
                store(scores + r, logistic_gradient(y, load(scores + r), &hessian))
                store(labels + r, hessian)
            else:
                total = total + load(weights + r) * softmax(scores + r, depth, self.n_outputs, y)
            r += DOUBLES
        self.keep(start, n, labels if self.n_outputs == 1 else scores)
        for k in range(self.n_outputs if self.n_outputs > 1 else 0):
            r = 0
            while r < n:
                y = softmax_gradient(load(labels + r), k, load(scores + k * depth + r), &hessian)
                store(scores + k * depth + r, y)
                r += DOUBLES
        return vsum(total)

    cdef void bend(
        self, Py_ssize_t start, Py_ssize_t n, double* scores, double* mean,
    ) noexcept nogil:
        """Multiply each row's scores by the softmax's Hessian, diag(p) - p p'."""
        cdef Py_ssize_t k, r
        cdef const double* p = self.targets + start
        memset(mean, 0, 8 * n)
        for k in range(self.n_outputs):
            for r in range(n):
                mean[r] += p[k * self.table.n_rows + r] * scores[k * self.depth + r]
        for k in range(self.n_outputs):
            for r in range(n):
                scores[k * self.depth + r] = (
                    p[k * self.table.n_rows + r] * (scores[k * self.depth + r] - mean[r]))

    cdef void sum_dense(
        self, double* block, Py_ssize_t n, const double* factors, double* sums,
    ) noexcept nogil:
        cdef Py_ssize_t power, j, width = self.table.width
        cdef Product product = Product(factors, block, sums, self.depth, 1, n, width, NULL, NULL)
        for power in range(self.n_powers):
            for j in range(n * width // DOUBLES if power else 0):
                store(block + j * DOUBLES, load(block + j * DOUBLES) * load(block + j * DOUBLES))
            add_product(&product, self.n_outputs, False)
            product.out += self.n_outputs * width

    cdef void sum_sparse(
        self, Py_ssize_t start, Py_ssize_t n, const double* factors, double* own, double* sums,
    ) noexcept nogil:
        cdef Py_ssize_t r, k, p, power, K = self.n_outputs, d = self.table.n_columns
        cdef SparseRow row
        cdef double value, factor
        cdef double* line
        if K == 1 and self.n_powers == 1:
            value = 0
            for r in range(n):
                row = sparse_line(&self.table.csr, source_row(&self.table, start + r))
                factor, value = factors[r], value + factors[r]
                for p in range(row.size):
                    sums[row.columns[p]] += factor * row.values[p]
            sums[d] += self.table.one * value
            return
        for r in range(n):
            row = sparse_line(&self.table.csr, source_row(&self.table, start + r))
            for k in range(K):
                own[k] = factors[k * self.depth + r]
            if K == 1 or 2 * K < DOUBLES:
                for k in range(K):
                    factor = own[k]
                    for p in range(row.size):
                        value, line = row.values[p], sums + row.columns[p] * K + k
                        line[0] += factor * value
                        if self.n_powers > 1:
                            line[(d + 1) * K] += factor * value * value
                        if self.n_powers > 2:
                            line[2 * (d + 1) * K] += factor * (value * value) * (value * value)
            else:
                for power in range(self.n_powers):
                    add_outer(row, power, own, K, sums + power * (d + 1) * K)
            for power in range(self.n_powers):
                add_multiple(sums + (power * (d + 1) + d) * K, self.table.one, own, K)


cdef inline void add_outer(
    SparseRow row, Py_ssize_t n_squarings, const double* factors, Py_ssize_t K, double* sums,
) noexcept nogil:
    """Add each value's power times K factors. Spare lanes add zero to the next column's sums."""
    cdef Py_ssize_t p, k
    cdef double value
    cdef double* line
    for p in range(row.size):
        value, line, k = row.values[p], sums + row.columns[p] * K, 0
        if n_squarings:
            value = value * value if n_squarings == 1 else (value * value) * (value * value)
        while k < K:
            store(line + k, load(line + k) + splat(value) * load(factors + k))
            k += DOUBLES


cdef tuple score_pass(
    Rows rows, Stage stage, coefficients, weights, targets, per_row=None, Py_ssize_t n_powers=1,
):
    """Return the sum of the losses, and the sums of factors times z, z^2 and z^4."""
    cdef ScorePass job = ScorePass.__new__(ScorePass)
    cdef Py_ssize_t K = len(targets) if stage == GIVEN else coefficients.shape[1]
    cdef bint sparse = rows.table.sparse
    cdef Py_ssize_t size = rows.table.n_columns + 1, width = size if sparse else rows.table.width
    job.table, job.stage, job.n_outputs, job.n_powers = rows.table, stage, K, n_powers
    job.squared = stage == SCORES and n_powers == 2
    job.depth = 32 if sparse else max(8 if K < 3 else 32, min(256, BLOCK_VALUES // width & ~7))
    if stage != GIVEN and sparse:
        coefficients = np.ascontiguousarray(coefficients)
    elif stage != GIVEN:
        padded = aligned_zeros(K * width).reshape(K, width)
        padded[:, :size] = coefficients.T
        coefficients = padded
    job.coefficients, job.weights = doubles_of(coefficients), doubles_of(weights)
    job.targets, job.per_row = doubles_of(targets), doubles_of(per_row)
    job.gradient_size = 0 if stage == SCORES else n_powers * K * width
    cdef Py_ssize_t block_size = K + 8 + job.squared * width if sparse else job.depth * width
    sums = job.total(
        rows, job.gradient_size + 1, (K + 2) * job.depth + block_size,
        (rows.n_values + 16.0 * job.table.n_rows) * (K + 2) * (3 if sparse else 1))
    if stage == SCORES:
        return None
    loss, sums = float(sums[job.gradient_size]), sums[:job.gradient_size]
    if sparse:
        return loss, sums.reshape(n_powers, size, K)
    return loss, sums.reshape(n_powers, K, width)[:, :, :size].transpose(0, 2, 1).copy()


def scores(Rows rows, coefficients, Py_ssize_t power=1):
    """Return z, or z^2, times the coefficients, for each output and row."""
    out = np.empty((coefficients.shape[1], rows.table.n_rows))
    score_pass(rows, SCORES, coefficients, None, None, out, power)
    return out


def power_sums(Rows rows, factors, Py_ssize_t n_powers=1, weights=None):
    """Return the sums of weights times factors times z, then z^2, then z^4, up to `n_powers`."""
    return score_pass(rows, GIVEN, None, weights, factors, None, n_powers)[1]


def squares_gradient(Rows rows, coefficients, weights, targets=None):
    """Return the gradient of half the weighted squared error. No targets stands for zeros."""
    return score_pass(rows, RESIDUALS, coefficients, weights, targets)[1][0]


def log_loss(Rows rows, coefficients, weights, labels):
    """Return the logistic or softmax loss, its gradient, and the curvatures or probabilities."""
    per_row = np.empty((coefficients.shape[1], rows.table.n_rows))
    loss, sums = score_pass(rows, LOG_LOSS, coefficients, weights, labels, per_row)
    return loss, sums[0], per_row


def softmax_hessian_product(Rows rows, direction, weights, probabilities):
    """Return the Hessian of the softmax loss, at these probabilities, times a direction."""
    return score_pass(rows, SOFTMAX_CURVATURE, direction, weights, probabilities)[1][0]
