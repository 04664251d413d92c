"""Gradient descent on t-SNE's divergence (van der Maaten and Hinton, 2008; van der Maaten, 2014).

With t = 1 / (1 + distance^2 / freedom), a pair's similarity is q = t^((freedom + 1) / 2), and the
gradient at a point is proportional to the sum of (p - q / Z) t (point - other), where Z sums all q.
The part with p runs over neighbours. For the part with q, a group of nearby points walks the tree
of cells once, and takes each cell that looks smaller than `angle` as one mass.
"""
import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from ..common.elementary cimport vlog
from ..common.parallel cimport Job, ceil_div, round_up, threads_worth
from ..common.simd cimport LANES, load, prefetch, splat, vec, vmax, vsqrt, vsum, where_less
from .cells cimport LEAF_POINTS, Box, Cell, Cells

cdef enum:
    TASK_GROUPS = 8
    TASK_POINTS = 16
    REGROW_STEPS = 10
    PLACING_STEPS = 60

# t is smooth over this squared distance, so a cell this much smaller is one mass even from inside.
cdef float SOFTNESS = 0.04
cdef float PLACING_RATE = 0.3, PLACING_MOMENTUM = 0.7, PLACING_EXAGGERATION = 1.5

cdef float LANE_NUMBERS[16]
LANE_NUMBERS[:] = list(range(16))

# The dimension is passed as a type, whose size the compiler knows. A line is a plane with y = 0.
ctypedef struct Plane:
    char[2] size
ctypedef struct Solid:
    char[3] size

ctypedef fused Space:
    Plane
    Solid


cdef struct Masses:
    float* lines[3]
    float* weights
    Py_ssize_t n


cdef struct Force:
    float along[3]
    float total  # of weight * q for repulsion, and of p log(p / q) for attraction


cdef vector[float] room_for(Py_ssize_t n) except *:
    return vector[float](4 * (round_up(n, 1024) + 80))  # lines 4 KB apart would collide


cdef inline Masses masses_in(vector[float]* room) noexcept nogil:
    cdef Masses masses
    cdef Py_ssize_t j, stride = room.size() // 4
    for j in range(3):
        masses.lines[j] = room.data() + j * stride
    masses.weights, masses.n = room.data() + 3 * stride, 0
    return masses


cdef inline void list_masses(
    Space* space, Cells tree, Box box, float angle, Masses* out
) noexcept nogil:
    cdef const Cell* cells = tree.cells.data()
    cdef const Cell* cell
    cdef Masses masses = out[0]
    cdef Py_ssize_t i, n = 0, at = 0, end = cells.after
    cdef size_t j
    cdef float gap, squares
    while at < end:
        cell, squares = cells + at, SOFTNESS
        for j in range(sizeof(Space)):
            gap = max(box.low[j] - cell.centre[j], cell.centre[j] - box.high[j])
            gap += abs(gap)
            squares += <float>0.25 * gap * gap
        if cell.size < angle * angle * squares:
            for j in range(sizeof(Space)):
                masses.lines[j][n] = cell.centre[j]
            masses.weights[n], n, at = cell.count, n + 1, cell.after
            continue
        if cell.count <= LEAF_POINTS:
            for j in range(sizeof(Space)):
                memcpy(masses.lines[j] + n, &tree.lines[j][cell.start], 4 * LEAF_POINTS)
            for i in range(LEAF_POINTS):
                masses.weights[n + i] = 1
            n += cell.count
        at += 1
    for i in range(LANES):
        masses.weights[n + i] = 0
    out.n = n


cdef inline vec[float] closeness(
    Space* space, const Masses* masses, Py_ssize_t at, const float* point, vec[float]* gaps
) noexcept nogil:
    cdef vec[float] freedom = splat(<float>(sizeof(Space) - 1)), total = freedom
    cdef size_t j
    for j in range(sizeof(Space)):
        gaps[j] = splat(point[j]) - load(masses.lines[j] + at)
        total = total + gaps[j] * gaps[j]
    return freedom / total


cdef inline Force force_on(
    Space* space, const Masses* masses, const float* point, bint repulsion, bint with_loss
) noexcept nogil:
    cdef vec[float] zero = splat(<float>0), total = zero, t, q, weight
    cdef vec[float] gaps[3]
    cdef vec[float] sums[3]
    cdef Py_ssize_t v
    cdef size_t j
    cdef Force force
    sums[0] = sums[1] = sums[2] = zero
    for v in range(ceil_div(masses.n, LANES)):
        t = closeness(space, masses, v * LANES, point, gaps)
        weight = load(<float*>masses.weights + v * LANES)
        q = t * vsqrt(t) if Space is Solid and (repulsion or with_loss) else t
        if repulsion:
            weight = weight * q
            total = total + weight
        else:
            weight = where_less(
                load(&LANE_NUMBERS[0]), splat(<float>(masses.n - v * LANES)), weight, zero)
            if with_loss:
                total = total + weight * vlog(vmax(weight / q, splat(<float>1e-30)))
        weight = weight * t
        for j in range(sizeof(Space)):
            sums[j] = sums[j] + weight * gaps[j]
    for j in range(sizeof(Space)):
        force.along[j] = vsum(sums[j])
    force.total = vsum(total)
    return force


cdef class Forces(Job):
    """`affinities` is the data, indices and 64-bit starts of a CSR matrix, with 16 spare data."""
    cdef Cells tree
    cdef const float[::1] p
    cdef const int32_t[::1] neighbours
    cdef const int64_t[::1] starts
    cdef float[:, ::1] points
    cdef float angle
    cdef int n_threads
    cdef vector[vector[float]] far, near

    def __init__(self, points, fixed, affinities, float angle, int n_threads):
        self.points, self.tree, self.angle = points, Cells(fixed), angle
        self.p, self.neighbours, self.starts = affinities
        self.n_threads = threads_worth(400.0 * len(points), n_threads)
        self.far.assign(self.n_threads, room_for(len(fixed)))
        self.near.assign(self.n_threads, room_for(np.diff(self.starts).max()))


cdef inline void list_neighbours(
    Space* space, Forces job, Py_ssize_t first, Py_ssize_t stop, Masses* masses
) noexcept nogil:
    """Fill the lines with the neighbours of one row."""
    cdef const float* points = &job.tree.points[0, 0]
    cdef const int32_t* neighbours = &job.neighbours[first]
    cdef Masses own = masses[0]
    cdef Py_ssize_t i
    cdef size_t j
    cdef const float* point
    for i in range(stop - first):
        point = points + sizeof(Space) * neighbours[i]
        if Space is Plane:  # one store for both, into the lines that a plane leaves spare
            memcpy(own.lines[2] + 2 * i, point, 8)
        else:
            for j in range(sizeof(Space)):
                own.lines[j][i] = point[j]
    for i in range(round_up(stop - first, LANES) if Space is Plane else 0):
        own.lines[0][i], own.lines[1][i] = own.lines[2][2 * i], own.lines[2][2 * i + 1]
    masses.n, masses.weights = stop - first, <float*>&job.p[first]


cdef class Descent(Forces):
    """Moves all the points, by momentum and a gain for each coordinate (Jacobs, 1988)."""
    cdef vector[Force] pulls, pushes
    cdef vector[float] velocities, gains
    cdef Py_ssize_t n_steps
    cdef bint with_loss

    def __init__(self, points, affinities, float angle, int n_threads):
        Forces.__init__(self, points, points, affinities, angle, n_threads)
        self.pulls.resize(len(points))
        self.pushes.resize(len(points))
        self.rest()

    def rest(self):
        """Forget the velocities and the gains."""
        self.velocities.assign(self.points.size, 0)
        self.gains.assign(self.points.size, 1)

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Masses far = masses_in(&self.far[thread]), near = masses_in(&self.near[thread])
        cdef Py_ssize_t g, stop = min(<Py_ssize_t>self.tree.groups.size(), (task + 1) * TASK_GROUPS)
        for g in range(task * TASK_GROUPS, stop):
            if self.tree.d == 2:
                measure_group(<Plane*>NULL, self, self.tree.groups[g], &far, &near)
            else:
                measure_group(<Solid*>NULL, self, self.tree.groups[g], &far, &near)
        return 0

    cdef double measure(self, bint with_loss) except -1:
        """Find the forces, and return Z."""
        cdef Py_ssize_t i
        cdef double total = 0
        self.n_steps, self.with_loss = self.n_steps + 1, with_loss
        if self.n_steps % REGROW_STEPS:
            self.tree.refit()
        if self.n_steps % REGROW_STEPS == 0 or self.tree.is_tangled():
            self.tree.regrow()
        self.launch(ceil_div(self.tree.groups.size(), TASK_GROUPS), self.n_threads)
        for i in range(self.tree.n):
            total += self.pushes[i].total - 1  # a point is among its own masses
        return max(total, 1e-7)

    def divergence(self):
        """Return the Kullback-Leibler divergence. The affinities must sum to 1."""
        cdef double loss = np.log(self.measure(True))
        cdef Py_ssize_t i
        for i in range(self.tree.n):
            loss += self.pulls[i].total
        return loss if self.tree.cells[0].size < INFINITY else INFINITY

    def step(self, float exaggeration, float rate, float momentum):
        """Take a step, and return the length of the gradient times the gains."""
        cdef float per_total = 1 / self.measure(False), slope, gain
        cdef float factor = 4 if self.tree.d == 2 else 3  # 2 (freedom + 1) / freedom
        cdef Py_ssize_t i, j, at = 0
        cdef double squares = 0
        cdef float changes[2]
        for i in range(self.tree.n):
            for j in range(self.tree.d):
                slope = factor * (
                    exaggeration * self.pulls[i].along[j] - per_total * self.pushes[i].along[j])
                changes[0], changes[1] = self.gains[at] * <float>0.8, self.gains[at] + <float>0.2
                gain = self.gains[at] = max(changes[self.velocities[at] * slope < 0], <float>0.01)
                self.velocities[at] = momentum * self.velocities[at] - rate * gain * slope
                self.points[i, j] += self.velocities[at]
                squares, at = squares + (gain * slope) * (gain * slope), at + 1
        return sqrt(squares)


cdef void measure_group(
    Space* space, Descent job, Py_ssize_t cell, Masses* far, Masses* near
) noexcept nogil:
    cdef Py_ssize_t i, at, row, start = job.tree.cells[cell].start
    list_masses(space, job.tree, job.tree.boxes[cell], job.angle, far)
    for i in range(start, start + job.tree.cells[cell].count):
        row = job.tree.order[min(i + 2, job.tree.n - 1)]
        for at in range((job.starts[row + 1] - job.starts[row]) // 16 + 1):
            prefetch(&job.p[0] + job.starts[row] + 16 * at)
            prefetch(&job.neighbours[0] + job.starts[row] + 16 * at)
        prefetch(&job.starts[job.tree.order[min(i + 6, job.tree.n - 1)]])
        row = job.tree.order[i]
        list_neighbours(space, job, job.starts[row], job.starts[row + 1], near)
        job.pushes[row] = force_on(space, far, &job.points[row, 0], True, False)
        job.pulls[row] = force_on(space, near, &job.points[row, 0], False, job.with_loss)


cdef class Placing(Forces):
    """Places new points among fixed ones. Each minimises its own divergence, with its own Z."""

    def place(self):
        self.launch(ceil_div(len(self.points), TASK_POINTS), self.n_threads)

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Masses far = masses_in(&self.far[thread]), near = masses_in(&self.near[thread])
        cdef Py_ssize_t row
        for row in range(task * TASK_POINTS, min(self.points.shape[0], (task + 1) * TASK_POINTS)):
            if self.tree.d == 2:
                place_point(<Plane*>NULL, self, row, &far, &near)
            else:
                place_point(<Solid*>NULL, self, row, &far, &near)
        return 0


cdef void place_point(
    Space* space, Placing job, Py_ssize_t row, Masses* far, Masses* near
) noexcept nogil:
    """Start at the neighbour that is closest to the others, not between two clusters of them."""
    cdef float* point = &job.points[row, 0]
    cdef const float* start
    cdef float velocity[3]
    cdef float loss, least = INFINITY
    cdef Force pull, push
    cdef Box box
    cdef Py_ssize_t i
    cdef size_t j
    list_neighbours(space, job, job.starts[row], job.starts[row + 1], near)
    for i in range(job.starts[row], job.starts[row + 1]):
        start = &job.tree.points[job.neighbours[i], 0]
        loss = force_on(space, near, start, False, True).total
        if loss < least:
            least = loss
            memcpy(point, start, 4 * sizeof(Space))
    velocity[:] = [0, 0, 0]
    for _ in range(PLACING_STEPS):
        memcpy(box.low, point, 4 * sizeof(Space))
        memcpy(box.high, point, 4 * sizeof(Space))
        list_masses(space, job.tree, box, job.angle, far)
        pull = force_on(space, near, point, False, False)
        push = force_on(space, far, point, True, False)
        for j in range(sizeof(Space)):
            velocity[j] = PLACING_MOMENTUM * velocity[j] + PLACING_RATE * (
                push.along[j] / push.total - PLACING_EXAGGERATION * pull.along[j])
            point[j] += velocity[j]
