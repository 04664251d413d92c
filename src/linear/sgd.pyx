"""Stochastic gradient descent on the mean of weight * loss(y, w'z + b), plus an elastic net.

Column j steps by the rate times its `gain`, which is one in plain descent. A step touches only the
row's stored values, because the rest is put off:

- the weights are `scale` times the stored ones, so uniform decay is one multiplication;
- their sum over time is the stored sum plus `elapsed` times the stored weights;
- decay under uneven gains, and the L1 penalty, are owed until `settle`.

Outputs are independent, so they are trained in fixed groups, one group to a task. A group's
weights have a row for each output if X is dense, and a row for each column if it is sparse.
"""
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from ..common.buffers cimport aligned_zeros
from ..common.elementary cimport vexp, vlog
from ..common.lines cimport SparseRow, add_multiple, dot, sparse_dot, sparse_line
from ..common.losses cimport Loss, loss_gradient, loss_named, loss_value
from ..common.matrix cimport row_of
from ..common.parallel cimport Job, ceil_div, round_up, threads_worth
from ..common.penalties cimport penalty_value, shrink_by_debt
from ..common.random cimport Stream, stream_of
from ..common.register_tile cimport STRIP, One
from ..common.simd cimport (
    DOUBLES, load, not_above, ones_where_unequal, prefetch, splat, store, vabs, vec, vmin, vsqrt,
    vsum, where_less,
)
from .order cimport RUN, draw_order, draw_woven_order
from .rows cimport Rows, Table, doubles_of, pack_and_fetch, source_row, sparse_dots
from .tiles cimport four_dots

import numpy as np

from mlcore._kernels.linear.passes import scores as row_scores

cdef enum:
    GROUP = 8             # outputs at most: one cache line of a sparse model's weights
    SPLIT_WEIGHTS = 1500  # a dense model with more weights repays reading the rows on two threads
    CHUNK = 64            # rows whose rates and losses are computed as vectors
    AHEAD_BYTES = 3072    # how far ahead rows are fetched
    SETTLE_STEPS = 8      # steps between settlements, in units of the rows that cover every column
    TASK_WORK = 100_000_000  # multiply-adds between looks for Ctrl-C
    NARROW_BYTES = 256    # rows up to this size are shuffled in runs, if X is beyond the caches
    CACHED_BYTES = 1 << 23

cdef double OWED_DECAY = 0.1  # the share by which weights may be too large before they are settled
cdef double SMALLEST_SCALE = 1e-6  # the lazy sums lose this factor of their precision


cdef struct Clock:
    double step            # the number of the next update, from 1
    double scale, elapsed
    double owed_decay, owed_l1, all_l1
    Py_ssize_t unsettled, in_batch  # updates since the last settlement, and rows since the last one


cdef struct Group:
    Clock clock
    Py_ssize_t first, size
    double* weights
    double* sums      # over time, or NULL
    double* velocity  # NULL for single rows without momentum
    double* paid      # the L1 penalty that each weight has had, or NULL
    double* row
    double[GROUP] intercept, intercept_sum, intercept_velocity
    double loss, penalty
    double[8] gap     # keeps the next group's clock off this cache line


cdef class Trainer(Job):
    """Runs epochs. `plan` is a mlcore.linear_model._sgd_plan.Plan, which explains the settings."""

    cdef Table table
    cdef Loss loss
    cdef Group* groups
    cdef list arrays
    cdef object stored, owner
    cdef Py_ssize_t n_outputs, n_groups, group_size, n_weights, output_stride, column_stride
    cdef Py_ssize_t batch_size, settle_every, start, stop, row_bytes
    cdef int32_t[::1] order
    cdef const double* targets
    cdef const double* row_weights
    cdef const double* gains
    cdef const double* norms  # each row's squared length under the gains, if steps depend on it
    cdef const double* class_weights  # of a row in its own class's output, if there are several
    cdef bint uneven, signed_labels
    cdef bint one_gain  # whether every column with a value has the largest gain, as words do
    cdef int aggressive, n_threads
    cdef double l1, l2, momentum, intercept_gain, largest_gain, average_from, curvature, work
    cdef double slope, horizon, power
    cdef public double rate

    def __init__(self, Rows rows, targets, row_weights, Py_ssize_t n_outputs, plan, double step):
        self.table, self.owner, self.n_outputs = rows.table, rows, n_outputs
        self.loss = loss_named(plan.loss, plan.epsilon)
        self.signed_labels = plan.signed
        self.l1, self.l2, self.momentum = plan.l1, plan.l2, plan.momentum
        self.rate, self.slope = plan.rate, plan.slope
        self.horizon, self.power, self.aggressive = plan.horizon, plan.power, plan.aggressive
        self.batch_size, self.average_from = plan.batch_size, plan.average_from
        self.intercept_gain, self.curvature = plan.intercept_gain, plan.curvature
        cdef Py_ssize_t d = self.table.n_columns, n = self.table.n_rows
        gains = aligned_zeros(self.table.width)
        self.uneven = plan.gains is not None
        gains[:d] = plan.gains if self.uneven else 1
        self.arrays, self.largest_gain = [targets, row_weights, gains, plan], gains.max()
        self.one_gain = ((gains == self.largest_gain) | (gains == 0)).all()
        self.class_weights = doubles_of(plan.class_weights)
        self.targets, self.row_weights = doubles_of(targets), doubles_of(row_weights)
        self.gains, self.order = doubles_of(gains), np.arange(n, dtype=np.int32)
        if self.curvature or self.aggressive:
            factors = np.append(gains[:d], self.intercept_gain * self.uneven)
            self.norms = doubles_of(norms := row_scores(rows, factors[:, None], 2))
            self.arrays.append(norms)
        self.row_bytes = d * (4 if self.table.dense.single else 8)
        cdef int patience = SETTLE_STEPS if self.uneven else 1
        self.settle_every = <Py_ssize_t>(
            1 + patience * <double>d * n / (rows.n_values + n) / self.batch_size)
        self.arrange(step)
        cdef double dense_work = d / self.batch_size if self.groups.velocity else 0
        self.work = self.group_size * (32.0 + 4.0 * rows.n_values / n + dense_work)
        self.n_threads = threads_worth(self.n_groups * self.work * n / 8, rows.n_threads)

    cdef int arrange(self, double step) except -1:
        """Divide the outputs into groups, and give each its arrays."""
        cdef Py_ssize_t g, K = self.n_outputs, width = self.table.width
        self.n_groups = ceil_div(K, GROUP)
        if not self.table.sparse and K > 1 and K * width > SPLIT_WEIGHTS:
            self.n_groups = round_up(self.n_groups, 2)
        self.group_size = ceil_div(K, self.n_groups)
        self.n_groups = ceil_div(K, self.group_size)
        if self.table.sparse:
            self.output_stride = 1
            self.column_stride = round_up(self.group_size, STRIP) if K > 1 else 1
            self.n_weights = width * self.column_stride
        else:
            self.output_stride, self.column_stride = width, 1
            self.n_weights = width * self.group_size
        # Pages that are never touched cost nothing, so every group has room for all four kinds.
        cdef Py_ssize_t kind = self.n_groups * self.n_weights
        self.stored = aligned_zeros(4 * kind).reshape(4, self.n_groups, -1)
        spare = aligned_zeros(self.n_groups * (width + 8))
        headers = np.zeros(self.n_groups * sizeof(Group) // 8)
        self.arrays += [spare, headers]
        self.groups = <Group*>doubles_of(headers)
        cdef double* stored = doubles_of(self.stored)
        cdef bint coasts = self.momentum or self.batch_size > 1
        cdef Group* group
        for g in range(self.n_groups):
            group = self.groups + g
            group.clock.step, group.clock.scale = step, 1
            group.first = g * self.group_size
            group.size = min(self.group_size, K - group.first)
            group.weights = stored + g * self.n_weights
            group.row = doubles_of(spare) + g * (width + 8)
            group.sums = group.weights + kind if self.average_from else NULL
            group.velocity = group.weights + 2 * kind if coasts else NULL
            group.paid = group.weights + 3 * kind if self.l1 else NULL
        return 0

    def exchange(self, int kind, double[:, ::1] values, bint write):
        """Copy weights (kind 0), their sums over time (1) or velocities (2), in or out.

        `values` has a column for each output, with the intercept last.
        """
        cdef Py_ssize_t g, k, j, d = self.table.n_columns
        cdef double[:, :, ::1] stored = self.stored
        cdef double* own
        cdef Group* group
        for g in range(self.n_groups):
            group = self.groups + g
            for j in range(d + 1):
                for k in range(group.size):
                    if j < d:
                        own = &stored[kind, g, k * self.output_stride + j * self.column_stride]
                    else:
                        own = (&group.intercept[k] if kind == 0 else &group.intercept_sum[k]
                               if kind == 1 else &group.intercept_velocity[k])
                    if write:
                        own[0] = values[j, group.first + k]
                    else:
                        values[j, group.first + k] = own[0]

    @property
    def step(self):
        return self.groups.clock.step

    def shuffle(self, uint64_t seed):
        """Draw the order of the next epoch, from the seed and the number of updates so far."""
        cdef Stream stream = stream_of(seed, <uint64_t>self.groups.clock.step)
        cdef Py_ssize_t n = self.table.n_rows
        cdef int32_t[::1] runs
        if self.table.sparse or self.row_bytes > NARROW_BYTES or n * self.row_bytes < CACHED_BYTES:
            draw_order(&stream, &self.order[0], n)
        else:
            runs = np.empty(ceil_div(n, RUN), np.int32)
            draw_woven_order(&stream, &self.order[0], n, &runs[0])

    def epoch(self):
        """Visit every row. Return the weighted sum of the losses met, and the final penalty."""
        cdef Py_ssize_t g, span = round_up(1 + <Py_ssize_t>(TASK_WORK / self.work), CHUNK)
        cdef double loss = 0, penalty = 0
        self.stop = 0
        while self.stop < self.table.n_rows:
            self.start, self.stop = self.stop, min(self.table.n_rows, self.stop + span)
            self.launch(self.n_groups, self.n_threads)
        for g in range(self.n_groups):
            loss, self.groups[g].loss = loss + self.groups[g].loss, 0
            penalty += self.groups[g].penalty
        return loss, penalty

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Group* group = self.groups + task
        cdef Py_ssize_t j, at = self.start
        cdef double total = 0
        while at < self.stop:
            self.train_chunk(group, at, min(<Py_ssize_t>CHUNK, self.stop - at))
            at += CHUNK
        if self.stop == self.table.n_rows:
            self.settle(group)
            for j in range(self.n_weights if self.l1 else 0):
                total += penalty_value(group.weights[j], self.l1, 0)
            group.penalty = total + self.l2 / 2 * dot(group.weights, group.weights, self.n_weights)
        return 0

    cdef void fill_rates(self, double step, double* rates) noexcept nogil:
        cdef Py_ssize_t i = 0
        cdef vec[double] t, slowing, one = splat(<double>1)
        while i < CHUNK:
            t = splat(step + i - 1) + load(&self.table.lanes[0])
            slowing = one + t / splat(self.horizon)
            if self.power == 0.25:
                slowing = vsqrt(vsqrt(slowing))
            elif self.power == 0.5:
                slowing = vsqrt(slowing)
            else:
                slowing = vexp(splat(self.power) * vlog(slowing)) if self.power else one
            store(rates + i, one / (slowing / splat(self.rate) + splat(self.slope) * t))
            i += DOUBLES

    cdef inline Py_ssize_t source_at(self, Py_ssize_t position) noexcept nogil:
        return source_row(&self.table, self.order[min(position, self.table.n_rows - 1)])

    cdef inline void fetch_sparse(self, Py_ssize_t position, int half) noexcept nogil:
        """Ask for half of a coming row: a whole one would queue, and stall the work."""
        cdef SparseRow line = sparse_line(&self.table.csr, self.source_at(position))
        cdef Py_ssize_t at, size = min(line.size, <Py_ssize_t>AHEAD_BYTES) // 32 + 1
        prefetch(self.table.csr.starts + self.source_at(position + 4))
        for at in range(half * size, (half + 1) * size):
            prefetch(line.values + 16 * at)
            prefetch(line.values + 16 * at + 8)
            prefetch(line.columns + 16 * at)

    cdef void train_chunk(self, Group* group, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
        cdef double[CHUNK] rates, weights
        cdef double[CHUNK * GROUP] scores, labels
        cdef double[GROUP] pushes
        cdef Py_ssize_t r, i, k, size = group.size, stride = 1 if self.n_outputs == 1 else GROUP
        cdef Py_ssize_t ahead = 2 if self.table.sparse else 1 + AHEAD_BYTES // (self.row_bytes + 64)
        cdef double rate, first_step = group.clock.step
        cdef SparseRow row
        cdef bint moves
        self.fill_rates(first_step, rates)
        memset(scores, 0, 8 * CHUNK * stride)
        memset(labels, 0, 8 * CHUNK * stride)
        memset(weights, 0, sizeof(weights))
        memset(pushes, 0, sizeof(pushes))
        for r in range(n):
            i = self.order[min(start + r + ahead, self.table.n_rows - 1)]
            prefetch(self.targets + i)
            prefetch((self.row_weights or self.targets) + i)
            prefetch((self.norms or self.targets) + i)
            i, rate = self.order[start + r], rates[<Py_ssize_t>(group.clock.step - first_step)]
            weights[r] = self.row_weights[i] if self.row_weights else 1
            if self.table.sparse:
                row = sparse_line(&self.table.csr, source_row(&self.table, i))
                self.fetch_sparse(start + r + ahead, 0)
            else:
                pack_and_fetch(&self.table, i, group.row,
                               row_of(&self.table.dense, self.source_at(start + r + ahead)))
            self.score(group, row, &scores[r * stride])
            if self.table.sparse:
                self.fetch_sparse(start + r + ahead, 1)
            moves = self.push(group, self.norms[i] if self.norms else 0, self.targets[i],
                              weights[r], rate, start + r, &scores[r * stride], &labels[r * stride],
                              pushes)
            if group.velocity:
                if moves:
                    self.add_row(group, row, pushes, 1, group.velocity, group.intercept_velocity)
                group.clock.in_batch += 1
                if group.clock.in_batch < self.batch_size and start + r + 1 < self.table.n_rows:
                    continue
            self.update(group, row, pushes, moves, rate)
        cdef vec[double] total = splat(<double>0), counted
        k = 0
        while k < n * stride:
            if stride == 1:
                counted = load(&weights[k])
            else:
                counted = splat(weights[k // GROUP]) * self.in_group(k % GROUP, size)
            total = total + counted * loss_value(self.loss, load(&labels[k]), load(&scores[k]))
            k += DOUBLES
        group.loss += vsum(total)

    cdef inline vec[double] in_group(self, Py_ssize_t k, Py_ssize_t size) noexcept nogil:
        """Return 1 in the lanes, counted from k, that hold an output."""
        cdef vec[double] beyond = splat(<double>(size - k))
        return ones_where_unequal(vmin(load(&self.table.lanes[0]), beyond), beyond)

    cdef inline void score(self, Group* group, SparseRow row, double* out) noexcept nogil:
        cdef Py_ssize_t k = 0, width = self.table.width
        if not self.table.sparse:
            while k + 4 <= group.size:
                four_dots(<One*>NULL, group.weights + k * width, group.row, width, out + k, 0)
                k += 4
            for k in range(k, group.size):
                out[k] = dot(group.weights + k * width, group.row, width)
        elif self.n_outputs == 1:
            out[0] = sparse_dot(row, group.weights, 1)
        else:
            while k < group.size:  # a vector may run on into the next column's weights
                sparse_dots(<One*>NULL, row, group.weights + k, self.column_stride, out + k)
                k += DOUBLES
        for k in range(group.size):
            out[k] = out[k] * group.clock.scale + group.intercept[k]

    cdef inline bint push(
        self, Group* group, double norm, double target, double weight, double rate,
        Py_ssize_t position, const double* scores, double* labels, double* pushes,
    ) noexcept nogil:
        """Find the multiple of the row that each output adds, and say if any is not zero."""
        cdef Py_ssize_t k = 0
        cdef vec[double] y, raw, size, hessian, zero = splat(<double>0), one = splat(<double>1)
        cdef bint moves = False
        if self.batch_size > 1:
            rate /= min(self.batch_size, self.table.n_rows - position + group.clock.in_batch)
        if self.curvature * norm * weight * rate > 1:  # no further than this row's own minimum
            rate = 1 / (self.curvature * norm * weight)
        while k < group.size:
            if self.n_outputs == 1:
                y, raw = splat(target), splat(scores[0])
            else:
                y = one - ones_where_unequal(
                    splat(target - group.first - k), load(&self.table.lanes[0]))
                raw = load(scores + k)
            y, size = y + y - one if self.signed_labels else y, splat(rate)
            if self.aggressive == 1:
                size = vmin(loss_value(self.loss, y, raw) / splat(norm), size) if norm else zero
            elif self.aggressive:
                size = loss_value(self.loss, y, raw) / splat(norm + 0.5 / rate)
            size = size * splat(-weight) * loss_gradient(self.loss, y, raw, &hessian)
            if self.n_outputs == 1:
                labels[0], pushes[0] = y[0], size[0]
                return size[0] != 0
            size = size * self.in_group(k, group.size)
            if self.class_weights:
                size = size * where_less(
                    zero, y, splat(self.class_weights[<Py_ssize_t>target]), one)
            store(labels + k, y)
            store(pushes + k, size)
            moves |= not_above(vabs(size), zero) != (1u << DOUBLES) - 1
            k += DOUBLES
        return moves

    cdef inline void add_row(
        self, Group* group, SparseRow row, const double* pushes, double factor,
        double* out, double* intercepts,
    ) noexcept nogil:
        cdef Py_ssize_t k, j, width = self.table.width
        cdef vec[double] push, gained
        cdef double value
        cdef double* line
        for k in range(group.size if intercepts else 0):
            intercepts[k] += self.intercept_gain * pushes[k]
        if self.table.sparse and self.n_outputs == 1 and self.one_gain:
            value = factor * pushes[0] * self.largest_gain
            for j in range(row.size):
                out[row.columns[j]] += value * row.values[j]
        elif self.table.sparse and self.n_outputs == 1:
            value = factor * pushes[0]
            for j in range(row.size):
                out[row.columns[j]] += value * row.values[j] * self.gains[row.columns[j]]
        elif self.table.sparse:
            for j in range(row.size):
                add_multiple(out + row.columns[j] * self.column_stride,
                             factor * row.values[j] * self.gains[row.columns[j]], pushes,
                             self.column_stride)
        else:
            for k in range(group.size):
                push, line, j = splat(factor * pushes[k]), out + k * width, 0
                while j < (width if pushes[k] != 0 else 0):
                    gained = load(group.row + j) * load(self.gains + j)
                    store(line + j, load(line + j) + push * gained)
                    j += DOUBLES

    cdef inline void update(
        self, Group* group, SparseRow row, const double* pushes, bint moves, double rate,
    ) noexcept nogil:
        """Decay the weights, add the row or the velocity, and advance the clock."""
        cdef Clock* clock = &group.clock
        cdef Py_ssize_t k
        if self.momentum:  # it multiplies the loss's steps in the long run; so the penalty's too
            rate /= 1 - self.momentum
        clock.owed_l1 += rate * self.l1
        if self.uneven:
            clock.owed_decay += rate * self.l2
        else:
            clock.scale *= max(0, 1 - rate * self.l2)
            if clock.scale < SMALLEST_SCALE:
                self.settle(group)
        if group.velocity:
            self.coast(group)
        elif moves:
            self.add_row(group, row, pushes, 1 / clock.scale, group.weights, group.intercept)
            if clock.elapsed:
                self.add_row(group, row, pushes, -clock.elapsed / clock.scale, group.sums, NULL)
        clock.unsettled += 1
        if clock.unsettled >= self.settle_every and (
                clock.owed_l1 or clock.owed_decay * self.largest_gain > OWED_DECAY):
            self.settle(group)
        if group.sums and clock.step >= self.average_from:
            clock.elapsed += clock.scale
            for k in range(group.size):
                group.intercept_sum[k] += group.intercept[k]
        clock.step += 1

    cdef void coast(self, Group* group) noexcept nogil:
        cdef Py_ssize_t j
        cdef double speed, momentum = self.momentum, factor = 1 / group.clock.scale
        add_multiple(group.weights, factor, group.velocity, self.n_weights)
        if group.clock.elapsed:
            add_multiple(group.sums, -group.clock.elapsed * factor, group.velocity, self.n_weights)
        for j in range(self.n_weights):  # subnormal numbers are slow, so stop short of them
            speed = group.velocity[j]
            group.velocity[j] = momentum * speed if fabs(speed) > 1e-290 else 0
        for j in range(group.size):
            group.intercept[j] += group.intercept_velocity[j]
            group.intercept_velocity[j] *= momentum
        group.clock.in_batch = 0

    cdef void settle(self, Group* group) noexcept nogil:
        """Make the stored weights and sums the true ones, and apply the penalties that are owed."""
        cdef Clock* clock = &group.clock
        cdef bint by_column = self.column_stride > 1
        cdef Py_ssize_t at = 0, line, n_lines = self.table.width if by_column else group.size
        cdef Py_ssize_t j, length = self.column_stride if by_column else self.table.width
        cdef vec[double] w, gain, paid, scale = splat(clock.scale), owed = splat(clock.owed_decay)
        cdef bint decays = clock.owed_decay != 0, shrinks = clock.owed_l1 != 0
        if clock.elapsed:
            add_multiple(group.sums, clock.elapsed, group.weights, self.n_weights)
        clock.all_l1 += clock.owed_l1
        for line in range(n_lines):
            j = 0
            while j < length:
                gain = splat(self.gains[line]) if by_column else load(self.gains + j)
                w = load(group.weights + at) * scale
                if decays:
                    w = w / (splat(<double>1) + owed * gain)
                if shrinks:
                    paid = load(group.paid + at)
                    w = shrink_by_debt(w, splat(clock.all_l1) * gain, &paid)
                    store(group.paid + at, paid)
                store(group.weights + at, w)
                j, at = j + DOUBLES, at + DOUBLES
        clock.scale, clock.elapsed, clock.owed_decay, clock.owed_l1, clock.unsettled = 1, 0, 0, 0, 0
