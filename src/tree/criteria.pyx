"""The losses that a tree can minimise. A split's gain is the node's loss less its children's.

`score_sides` walks a node's rows in a given order, forwards or backwards, and scores every prefix
as one child: its score is minus its loss, plus a sum over its rows that cancels in the gain. Each
side is summed from its own end, so a light side never comes from subtracting two heavy ones.
"""
from libc.math cimport INFINITY, M_SQRT2, fabs, log, log2
from libc.stdint cimport uint32_t
from libc.string cimport memset
from libcpp.algorithm cimport pop_heap, push_heap

from ..common.buffers cimport address_of, scratch
from .quantile cimport weighted_quantile

cdef enum:
    MAX_ORDERS = 16  # classes or outputs by which categories are sorted; each costs one search
    PARTS = 4        # of a class's total, so that a run of one class does not queue on one sum


cdef inline void set_quad(Quad* quad, double term, double weight) noexcept nogil:
    quad.signed_sum, quad.absolute_sum = term, fabs(term)
    quad.weight, quad.count = weight, 1


cdef class Criterion:
    def __init__(self, targets, Py_ssize_t width):
        self.targets, self.n_outputs, self.width = targets, targets.shape[1], width
        self.buffers, self.only_class, self.orders_suffice = [], -1, True
        self.weights = <double*>scratch(self.buffers, 8 * len(targets))
        self.signed_terms = <double*>scratch(self.buffers, 8 * len(targets))
        self.quads = <Quad*>scratch(self.buffers, sizeof(Quad) * len(targets))

    cdef int load(self, const int32_t* rows, Py_ssize_t n) except -1 nogil:
        cdef Py_ssize_t i
        cdef double* weights = self.weights
        cdef const double* given = self.row_weights
        cdef double total = 0, lightest = INFINITY
        for i in range(n):
            weights[i] = given[rows[i]] if given else 1
            total += weights[i]
            lightest = min(lightest, weights[i])
        self.rows, self.n, self.weight, self.lightest = rows, n, total, lightest
        return self.summarise()

    cdef int summarise(self) except -1 nogil:
        raise NotImplementedError

    cdef void write_value(self, double* value) noexcept nogil:
        """Write the node's prediction over `width` zeros."""

    cdef int score_sides(
        self, const uint64_t* items, Py_ssize_t step, double* scores, double* centres,
    ) except -1 nogil:
        """Score the first 1, 2, ... n of items[0], items[step], ...; `centres` may be NULL."""
        raise NotImplementedError

    cdef double ordering_target(self, int order, Py_ssize_t position) noexcept nogil:
        """Return the number whose mean puts the categories in their order-th order."""
        return 0


cdef class ClassCriterion(Criterion):
    """Gini impurity or entropy. Each output has its own range of labels below `width`.

    `xlogx_table` holds x log2 x for x = 0, 1, ...; it is empty unless all weights are whole.
    """

    def __init__(self, labels, Py_ssize_t width, bint entropy, xlogx_table):
        Criterion.__init__(self, labels, width)
        self.labels, self.entropy = <int32_t*>address_of(labels), entropy
        self.buffers.append(xlogx_table)
        self.xlogx_table, self.table_size = <double*>address_of(xlogx_table), len(xlogx_table)
        self.local_labels = <int32_t*>scratch(self.buffers, 4 * labels.size)
        self.local_of.assign(width, -1)
        self.present.resize(width)
        self.totals.resize(width)
        self.running.resize(PARTS * width)

    cdef double xlogx(self, double x) noexcept nogil:
        if x < self.table_size:
            return self.xlogx_table[<Py_ssize_t>x]
        return x * log2(x) if x > 0 else 0

    cdef int summarise(self) except -1 nogil:
        cdef Py_ssize_t i, k, n = self.n, n_outputs = self.n_outputs, n_present = 0
        cdef int32_t label, local
        cdef const int32_t* rows = self.rows
        cdef const int32_t* labels = self.labels
        cdef const double* weights = self.weights
        cdef int32_t* local_labels = self.local_labels
        cdef int32_t* local_of = self.local_of.data()
        cdef double* totals = self.totals.data()
        cdef Quad* quads = self.quads
        cdef double* terms = self.signed_terms
        cdef double* parts = self.running.data()
        cdef double share, loss = 0
        cdef double deviations[2]
        for k in range(n_outputs):
            for i in range(n):
                label = labels[rows[i] * n_outputs + k]
                local = local_of[label]
                if local < 0:
                    local = local_of[label] = n_present
                    self.present[local] = label
                    memset(parts + PARTS * local, 0, 8 * PARTS)
                    n_present += 1
                local_labels[i * n_outputs + k] = local
                parts[PARTS * local + (i & (PARTS - 1))] += weights[i]
        for k in range(n_present):
            totals[k] = 0
            for i in range(PARTS):
                totals[k] += parts[PARTS * k + i]
            local_of[self.present[k]] = -1
            share = totals[k] / self.weight
            loss += totals[k] * (-log2(share) if self.entropy else 1 - share)
        self.n_present, self.pure = n_present, n_present == n_outputs
        self.loss = 0 if self.pure else loss
        self.only_class = self.present[0] if n_present == 1 else -1
        self.n_orders = 1 if n_present == 2 else min(n_present, <Py_ssize_t>MAX_ORDERS)
        # Between two classes, Gini impurity is twice the variance of a 0-or-1 target.
        self.scalar = n_present == 2 and n_outputs == 1 and not self.entropy
        if self.scalar:
            deviations[0] = -M_SQRT2 * totals[1] / self.weight
            deviations[1] = M_SQRT2 * totals[0] / self.weight
            for i in range(n):
                terms[i] = deviations[local_labels[i]] * weights[i]
                set_quad(quads + i, terms[i], weights[i])
        return 0

    cdef void write_value(self, double* value) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_present):
            value[self.present[k]] = self.totals[k] / self.weight

    cdef int score_sides(
        self, const uint64_t* items, Py_ssize_t step, double* scores, double* centres,
    ) except -1 nogil:
        cdef Py_ssize_t i, k, position, n_outputs = self.n_outputs
        cdef double* counts = self.running.data()
        cdef double w, before, weight = 0, total = 0
        cdef int32_t local
        for k in range(self.n_present):
            counts[k] = 0
        for i in range(self.n):
            position = <uint32_t>items[i * step]
            w = self.weights[position]
            weight += w
            for k in range(n_outputs):
                local = self.local_labels[position * n_outputs + k]
                before = counts[local]
                counts[local] = before + w
                if self.entropy:
                    total += self.xlogx(before + w) - self.xlogx(before)
                else:
                    total += w * (before + before + w)
            scores[i] = total - n_outputs * self.xlogx(weight) if self.entropy else total / weight
            if centres:  # the share of the second of two classes
                centres[i] = counts[self.present[1] == 1] / weight
        return 0

    cdef double gain_of(self, const double* left) noexcept nogil:
        """Return the gain of the split that has these weights of one output's classes at left."""
        cdef Py_ssize_t k
        cdef double excess, weight = 0, total = 0
        for k in range(self.n_present):
            weight += left[k]
        if self.entropy:
            for k in range(self.n_present):
                total += self.xlogx(left[k]) + self.xlogx(max(0.0, self.totals[k] - left[k]))
            return (self.loss + total - self.xlogx(weight)
                    - self.xlogx(max(0.0, self.weight - weight)))
        for k in range(self.n_present):
            excess = left[k] * self.weight - self.totals[k] * weight
            total += excess * excess
        return total / (self.weight * weight * (self.weight - weight))

    cdef double ordering_target(self, int order, Py_ssize_t position) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            if self.local_labels[position * self.n_outputs + k] == order:
                return 1
        return 0


cdef class SquaredError(Criterion):
    """Targets are centred in each node, first on one of them, so that an offset costs no digits."""

    def __init__(self, y):
        Criterion.__init__(self, y, y.shape[1])
        self.y, self.n_orders = <double*>address_of(y), min(self.width, <Py_ssize_t>MAX_ORDERS)
        self.origins.resize(self.width)
        self.means.resize(self.width)
        self.running.resize(self.width)

    cdef double centred(self, Py_ssize_t position, Py_ssize_t output) noexcept nogil:
        return (self.y[self.rows[position] * self.width + output]
                - self.origins[output] - self.means[output])

    cdef int summarise(self) except -1 nogil:
        cdef Py_ssize_t i, k, n = self.n, width = self.width
        cdef const double* weights = self.weights
        cdef Quad* quads = self.quads
        cdef double* terms = self.signed_terms
        cdef double origin, deviation, mean, loss = 0
        for k in range(width):
            origin, mean = self.y[self.rows[0] * width + k], 0
            for i in range(n):
                terms[i] = self.y[self.rows[i] * width + k] - origin
                mean += weights[i] * terms[i]
            mean /= self.weight
            for i in range(n):
                deviation = terms[i] - mean
                terms[i] = weights[i] * deviation
                loss += terms[i] * deviation
                set_quad(quads + i, terms[i], weights[i])
            self.origins[k], self.means[k] = origin, mean
        self.loss, self.pure, self.scalar = loss, loss == 0, width == 1
        return 0

    cdef void write_value(self, double* value) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.width):
            value[k] = self.origins[k] + self.means[k]

    cdef int score_sides(
        self, const uint64_t* items, Py_ssize_t step, double* scores, double* centres,
    ) except -1 nogil:
        cdef Py_ssize_t i, k, position
        cdef double* sums = self.running.data()
        cdef double total, weight = 0
        for k in range(self.width):
            sums[k] = 0
        for i in range(self.n):
            position, total = <uint32_t>items[i * step], 0
            weight += self.weights[position]
            for k in range(self.width):
                sums[k] += self.weights[position] * SquaredError.centred(self, position, k)
                total += sums[k] * sums[k]
            scores[i] = total / weight
            if centres:
                centres[i] = self.origins[0] + (self.means[0] + sums[0] / weight)
        return 0

    cdef double ordering_target(self, int order, Py_ssize_t position) noexcept nogil:
        return SquaredError.centred(self, position, order)


cdef class Poisson(SquaredError):
    """Half the Poisson deviance. A child whose targets are all zero is not allowed."""

    cdef int summarise(self) except -1 nogil:
        cdef Py_ssize_t i, k
        cdef double y, mean, loss = 0
        SquaredError.summarise(self)
        for k in range(0 if self.pure else self.width):
            mean = self.origins[k] + self.means[k]
            for i in range(self.n):
                y = self.y[self.rows[i] * self.width + k]
                loss += self.weights[i] * ((y * log(y / mean) if y > 0 else 0) - (y - mean))
        self.loss, self.scalar = max(loss, 0.0), False
        return 0

    cdef int score_sides(
        self, const uint64_t* items, Py_ssize_t step, double* scores, double* centres,
    ) except -1 nogil:
        cdef Py_ssize_t i, k, position
        cdef double* sums = self.running.data()
        cdef double expected, weight = 0
        for k in range(self.width):
            sums[k] = 0
        for i in range(self.n):
            position, scores[i] = <uint32_t>items[i * step], 0
            weight += self.weights[position]
            for k in range(self.width):
                sums[k] += self.weights[position] * self.y[self.rows[position] * self.width + k]
                expected = weight * (self.origins[k] + self.means[k])
                scores[i] += (sums[k] * log(sums[k] / expected) - (sums[k] - expected)
                              if sums[k] > 0 else -INFINITY)
            if centres:
                centres[i] = sums[0] / weight
        return 0


cdef struct Half:
    # A heap of (value, weight) whose top is next to the median. The upper half is negated.
    pair[double, double]* heap
    Py_ssize_t n
    double weight, total


cdef inline void push(Half* half, double value, double weight) noexcept nogil:
    half.heap[half.n].first, half.heap[half.n].second = value, weight
    half.n += 1
    half.weight += weight
    half.total += value * weight
    push_heap(half.heap, half.heap + half.n)


cdef inline void move_top(Half* source, Half* target) noexcept nogil:
    cdef double value = source.heap[0].first, weight = source.heap[0].second
    pop_heap(source.heap, source.heap + source.n)
    source.n -= 1
    source.weight -= weight
    source.total -= value * weight
    push(target, -value, weight)


cdef class AbsoluteError(SquaredError):
    """Two heaps keep the running median, so scoring every prefix takes n log n steps."""

    def __init__(self, y):
        SquaredError.__init__(self, y)
        self.orders_suffice = False
        self.lower.resize(len(y))
        self.upper.resize(len(y))
        self.medians.resize(self.width)

    cdef int summarise(self) except -1 nogil:
        cdef Py_ssize_t i, k
        cdef pair[double, double]* pairs = self.lower.data()
        cdef double loss = 0
        SquaredError.summarise(self)
        for k in range(self.width):
            for i in range(self.n):
                pairs[i].first = self.y[self.rows[i] * self.width + k]
                pairs[i].second = self.weights[i]
            self.medians[k] = weighted_quantile(pairs, self.n, 0.5)
            for i in range(self.n):
                loss += pairs[i].second * fabs(pairs[i].first - self.medians[k])
        self.loss, self.scalar = loss, False
        return 0

    cdef void write_value(self, double* value) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.width):
            value[k] = self.medians[k]

    cdef int score_sides(
        self, const uint64_t* items, Py_ssize_t step, double* scores, double* centres,
    ) except -1 nogil:
        cdef Py_ssize_t i, k, position
        cdef Half low, high
        cdef double y, median
        low.heap, high.heap = self.lower.data(), self.upper.data()
        for k in range(self.width):
            low.n = high.n = 0
            low.weight = low.total = high.weight = high.total = 0
            for i in range(self.n):
                position = <uint32_t>items[i * step]
                y = self.y[self.rows[position] * self.width + k] - self.medians[k]
                if low.n and y > low.heap[0].first:
                    push(&high, -y, self.weights[position])
                else:
                    push(&low, y, self.weights[position])
                while high.n and high.weight > low.weight:
                    move_top(&high, &low)
                while low.n > 1 and low.weight - 2 * low.heap[0].second >= high.weight:
                    move_top(&low, &high)
                median = low.heap[0].first
                scores[i] = ((scores[i] if k else 0) + low.total + high.total
                             - median * (low.weight - high.weight))
                if centres:
                    if high.n and low.weight == high.weight:
                        median = (median - high.heap[0].first) / 2
                    centres[i] = self.medians[0] + median
        return 0
