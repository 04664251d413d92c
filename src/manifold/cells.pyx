"""A binary tree of cells over points in up to three dimensions, for Barnes and Hut's method.

A cell is halved across the longest side of its box. Points move little in a step, so the tree is
refitted, which keeps its boxes true, and only now and then grown again. While a map unfolds they
move far: groups then overlap, and a walk would meet most points, so the tree is grown at once.
"""
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

cdef enum:
    MAX_DEPTH = 60  # below it cells are halved by count, as those of equal points are

cdef double TANGLE = 2  # the widening of groups at which walks lose more than regrowing costs


cdef class Cells:
    """`points` is shared, not copied."""

    def __init__(self, points):
        cdef Py_ssize_t i
        self.points, self.n, self.d = points, points.shape[0], points.shape[1]
        for i in range(self.n):
            self.order.push_back(i)
        self.lines.resize(3)  # Cython would not destroy an array of vectors
        for i in range(3):
            self.lines[i].resize(self.n + LEAF_POINTS)
        self.regrow()

    cdef int regrow(self) except -1 nogil:
        cdef vector[int32_t] spare
        spare.resize(self.n)
        self.cells.clear()
        self.groups.clear()
        grow(self, 0, self.n, 0, False, spare.data())
        self.boxes.resize(self.cells.size())
        self.refit()
        self.grown_extent, self.grown_spread = self.extent_and_spread()
        return 0

    cdef bint is_tangled(self) noexcept nogil:
        """Say whether the groups have widened much, in themselves or beside their spread."""
        cdef double extent, spread
        extent, spread = self.extent_and_spread()
        return extent > TANGLE * self.grown_extent * min(1.0, spread / self.grown_spread)

    cdef (double, double) extent_and_spread(self) noexcept nogil:
        """Return the sums of the groups' sides, and of their distances from the centre."""
        cdef double extent = 0, spread = 1e-30
        cdef Py_ssize_t g, j
        for g in range(<Py_ssize_t>self.groups.size()):
            extent += sqrt(self.cells[self.groups[g]].size)
            for j in range(self.d):
                spread += abs(self.cells[self.groups[g]].centre[j] - self.cells[0].centre[j])
        return extent, spread

    cdef void refit(self) noexcept nogil:
        cdef Py_ssize_t i, j, c
        cdef float* line
        for j in range(self.d):
            line = self.lines[j].data()
            for i in range(self.n):
                line[i] = self.points[self.order[i], j]
        for c in range(<Py_ssize_t>self.cells.size() - 1, -1, -1):
            refit_cell(self, c)


cdef inline void refit_cell(Cells tree, Py_ssize_t c) noexcept nogil:
    cdef Cell* cell = &tree.cells[c]
    cdef Box* box = &tree.boxes[c]
    cdef Py_ssize_t i, j, second
    cdef const float* x
    cdef float low, high, mean, share = <float>1 / cell.count, side = 0
    for j in range(tree.d):
        if cell.after == c + 1:
            x = &tree.lines[j][cell.start]
            low, high, mean = x[0], x[0], 0
            for i in range(LEAF_POINTS):  # past the end, the first again: no branch to mispredict
                second = i * (i < cell.count)
                low, high = min(low, x[second]), max(high, x[second])
                mean += x[second] - x[0]
            mean = x[0] + mean * share
        else:
            second = cell[1].after - c
            low = min(box[1].low[j], box[second].low[j])
            high = max(box[1].high[j], box[second].high[j])
            mean = cell[1].centre[j] + (cell[second].centre[j] - cell[1].centre[j]) * (
                cell[second].count * share)
        box.low[j], box.high[j], cell.centre[j], side = low, high, mean, max(side, high - low)
    cell.size = side * side


cdef Py_ssize_t halve(Cells tree, int32_t* order, Py_ssize_t n, int32_t* spare) noexcept nogil:
    """Put the points below the middle of the longest side first, and count them."""
    cdef Py_ssize_t i, j, axis = 0, n_low = 0, d = tree.d
    cdef const float* points = &tree.points[0, 0]
    cdef float low, high, middle = 0, longest = -1
    cdef int32_t point
    for j in range(d):
        low, high = INFINITY, -INFINITY
        for i in range(n):
            low, high = min(points[order[i] * d + j], low), max(points[order[i] * d + j], high)
        if high - low > longest:
            axis, middle, longest = j, low / 2 + high / 2, high - low
    for i in range(n):
        point = order[i]
        order[n_low] = spare[i - n_low] = point
        n_low += points[point * d + axis] < middle
    memcpy(order + n_low, spare, 4 * (n - n_low))
    return n_low


cdef int grow(
    Cells tree, Py_ssize_t start, Py_ssize_t n, int depth, bint grouped, int32_t* spare
) except -1 nogil:
    cdef Py_ssize_t n_low, c = tree.cells.size()
    tree.cells.resize(c + 1)
    if not grouped and n <= GROUP_POINTS:
        tree.groups.push_back(c)
    if n > LEAF_POINTS:
        n_low = halve(tree, &tree.order[start], n, spare) if depth < MAX_DEPTH else 0
        n_low = n_low if 0 < n_low < n else n // 2
        grow(tree, start, n_low, depth + 1, n <= GROUP_POINTS, spare)
        grow(tree, start + n_low, n - n_low, depth + 1, n <= GROUP_POINTS, spare)
    tree.cells[c].start, tree.cells[c].count, tree.cells[c].after = start, n, tree.cells.size()
    return 0
