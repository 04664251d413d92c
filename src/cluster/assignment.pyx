"""Each row's nearest centre, again and again as the centres move (Ding et al., "Yinyang k-means").

A row keeps an upper bound on the distance to its own centre and, for each group of centres, a lower
bound on the distance to the others there. Bounds loosen by as far as the centres move. The rows of
a block that a group might win go through a float32 tile together. Where rounding leaves two centres
close, exact distances decide, so the labels are those of plain Lloyd, with ties to the lower
centre.
"""
import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

from ..common.matrix cimport row_of
from ..common.parallel cimport ceil_div, round_up, threads_worth
from ..common.simd cimport (
    LANES, aligned, load, lowest_bit, merge_bits, not_above, prefetch, shift_left, shift_right,
    splat, store, vec, vlargest, vmax, vmin, vsqrt, vsum, where_less,
)
from ..distance.exact cimport exact_distance, rows_of
from ..distance.frame cimport place_row
from ..distance.metric cimport Squares, add_term, metric_of

cdef enum:
    HEIGHT = 8             # rows in a tile, against one vector of centres
    TAG_BITS = 8           # of a total, which give way to the centre's place in its group
    BLOCK_BYTES = 1 << 19  # of placed rows, which stay in L2
    MAX_BLOCK = 512
    TASK_WORK = 1 << 24    # differences in one task, at worst

GROUP_STEP, MAX_GROUP = LANES, 1 << TAG_BITS

# The sign bit and a place. Totals are tagged with these, so the nearest is the largest.
cdef unsigned TAGS[1 << TAG_BITS]
TAGS[:] = [0x80000000 + place for place in range(MAX_GROUP)]


cdef class Centres:
    """Float64 centres, packed in the order of `owners`, in groups of a multiple of GROUP_STEP."""

    def __init__(self, centres, frame, owners, Py_ssize_t group_size):
        cdef const double[::1] origin = frame[0]
        cdef Py_ssize_t slot, j, d = centres.shape[1]
        cdef float* z
        self.arrays, self.exact, self.owners = (centres, origin), rows_of(centres), owners
        self.frame.centre, self.frame.unit = &origin[0], frame[1]
        self.metric = metric_of("euclidean", 2, d)
        self.k, self.width, self.group_size = len(centres), round_up(d, LANES), group_size
        self.n_groups = ceil_div(self.k, group_size)
        self.margin = 1 + (d + 16 + (2 << TAG_BITS)) * 2.0**-23
        self.placed.resize(self.k * self.width)
        self.lengths.resize(self.k)
        self.group_of.resize(self.k)
        self.storage.assign(round_up(self.k, LANES) * d + LANES, INFINITY)
        self.panels = aligned(self.storage.data())
        for slot in range(self.k):
            z = &self.placed[self.owners[slot] * self.width]
            place_row(&self.frame, &self.exact.dense, self.owners[slot], z, 1)
            for j in range(d):
                self.panels[(slot - slot % LANES) * d + j * LANES + slot % LANES] = z[j]
            self.lengths[self.owners[slot]] = sqrt(squares_between(z, NULL, self.width))
            self.group_of[self.owners[slot]] = slot // group_size


cdef inline float squares_between(const float* a, const float* b, Py_ssize_t n) noexcept nogil:
    cdef vec[float] zero = splat(<float>0), even = zero, odd = zero
    cdef Py_ssize_t v
    for v in range(n // LANES):
        even, odd = odd, add_term(
            <Squares*>NULL, even, load(a + v * LANES), load(b + v * LANES) if b else zero)
    return vsum(even + odd)


cdef inline float above(Centres centres, float distance, Py_ssize_t centre) noexcept nogil:
    """Allow for the rounding of the sum, and of placing a row that lies this near the centre."""
    return distance * centres.margin + centres.lengths[centre] * <float>2.0**-20 + <float>2.0**-50


cdef void best_two(
    Centres centres, Py_ssize_t group, const float** rows, float* firsts, float* seconds
) noexcept nogil:
    """Write the tagged totals of each row's two nearest centres in the group."""
    cdef Py_ssize_t i, j, v, d = centres.metric.n_columns, start = group * centres.group_size
    cdef const float* panel = centres.panels + start * d
    cdef vec[float] sums[HEIGHT]
    cdef vec[float] first[HEIGHT]
    cdef vec[float] second[HEIGHT]
    cdef vec[float] total, cap = splat(<float>2.0**120)
    for i in range(HEIGHT):
        first[i] = second[i] = splat(<float>-2.0**121)
    for v in range(ceil_div(min(centres.group_size, centres.k - start), LANES)):
        for i in range(HEIGHT):
            sums[i] = splat(<float>0)
        for j in range(d):
            for i in range(HEIGHT):
                sums[i] = add_term(<Squares*>NULL, sums[i], splat(rows[i][j]), load(panel))
            panel += LANES
        for i in range(HEIGHT):
            # The least total is a normal number, since subnormal ones are slow.
            total = vmax(vmin(sums[i], cap), splat(<float>2.0**-120))
            total = merge_bits(
                shift_left(shift_right(total, TAG_BITS), TAG_BITS), load(<float*>TAGS + v * LANES))
            second[i] = vmax(second[i], vmin(first[i], total))
            first[i] = vmax(first[i], total)
    for i in range(HEIGHT):
        firsts[i] = vlargest(first[i])
        seconds[i] = vlargest(where_less(first[i], splat(firsts[i]), first[i], second[i]))


cdef struct Contest:
    # The nearest and second nearest centres so far; `runner` is the second in the nearest's group.
    float first, second, runner
    int32_t slot


cdef struct Block:
    Py_ssize_t start, n
    float* upper
    float* lower   # a line of `Assignment.block` for each group
    float* placed  # a line of `Centres.width` for each row; only those in doubt are filled
    Contest* contests


cdef inline Py_ssize_t list_not_above(
    const float* lower, const float* upper, Py_ssize_t n, int32_t* found
) noexcept nogil:
    cdef Py_ssize_t v, at = 0, count = 0
    cdef unsigned lanes
    while at < n:
        lanes = 0
        for v in range(32 // LANES):
            lanes |= not_above(
                load(lower + at + v * LANES), load(upper + at + v * LANES)) << (v * LANES)
        if n - at < 32:
            lanes &= (1u << (n - at)) - 1
        while lanes:
            found[count], count = at + lowest_bit(lanes), count + 1
            lanes &= lanes - 1
        at += 32
    return count


cdef class Assignment(Job):
    """The labels of a dense matrix. Every `assign` must get the same frame and groups."""

    def __init__(self, matrix, int n_threads):
        self.matrix, self.rows, self.n_threads = matrix, rows_of(matrix), n_threads
        self.label = self.labels = np.zeros(self.rows.n_rows, np.int32)
        self.block = round_up(min(
            <Py_ssize_t>MAX_BLOCK, self.rows.n_rows, BLOCK_BYTES // 4 // matrix.shape[1] + 1), 32)
        self.scratch.resize(n_threads)

    def assign(self, Centres centres, squares=None):
        """Return how many labels changed. `squares` takes the exact squared distances."""
        cdef Py_ssize_t n_blocks = ceil_div(self.rows.n_rows, self.block), task, n_moved = 0
        self.fresh = self.centres is None
        if self.fresh:
            bounds = np.empty((1 + centres.n_groups) * n_blocks * self.block, np.float32)
            self.upper, self.lower = bounds, bounds[n_blocks * self.block:]
        else:
            measure_drifts(self, centres)
        self.centres, self.squares = centres, squares
        cdef double work = self.block * centres.k * (centres.metric.n_columns + 4.0)
        cdef int n_threads = threads_worth(
            self.rows.n_rows * (10 + work / self.block / (16 if self.fresh else 100)),
            self.n_threads)
        self.task_blocks = min(<Py_ssize_t>(TASK_WORK / work), n_blocks // (8 * n_threads)) + 1
        self.moves.clear()
        self.moves.resize(ceil_div(n_blocks, self.task_blocks))
        self.launch(self.moves.size(), n_threads)
        for task in range(<Py_ssize_t>self.moves.size()):
            n_moved += self.moves[task].size()
        return self.rows.n_rows if self.fresh else n_moved

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Contest contests[MAX_BLOCK]
        cdef Block block
        cdef vector[Move] moves
        cdef Py_ssize_t stop = min(self.rows.n_rows, (task + 1) * self.task_blocks * self.block)
        self.scratch[thread].resize(min(self.block, self.rows.n_rows) * self.centres.width + LANES)
        block.placed, block.contests = aligned(self.scratch[thread].data()), contests
        block.start = task * self.task_blocks * self.block
        while block.start < stop:
            block.n, block.upper = min(self.block, stop - block.start), &self.upper[block.start]
            block.lower = &self.lower[block.start * self.centres.n_groups]
            assign_block(self, self.centres, &block, &moves)
            block.start += self.block
        self.moves[task].swap(moves)
        return 0


cdef int measure_drifts(Assignment job, Centres centres) except -1:
    cdef Py_ssize_t c
    job.drifts.resize(centres.k)
    job.group_drifts.assign(centres.n_groups, 0)
    for c in range(centres.k):
        job.drifts[c] = 2.0**-100 + (1 + 2.0**-20) * centres.frame.unit * exact_distance(
            &centres.metric, &centres.exact, c, &job.centres.exact, c)
        job.group_drifts[centres.group_of[c]] = max(
            job.group_drifts[centres.group_of[c]], job.drifts[c])
    return 0


cdef void loosen(Assignment job, Block* block, float* least) noexcept nogil:
    """Widen the bounds by the drifts, and write each row's least lower bound."""
    cdef Py_ssize_t i, g, v, n_groups = job.centres.n_groups, stride = job.block
    cdef const int32_t* labels = &job.label[block.start]
    cdef const float* drifts = job.drifts.data()
    cdef float* line
    cdef vec[float] bound, drift
    for i in range(block.n):
        block.upper[i] = (block.upper[i] + drifts[labels[i]]) * <float>(1 + 2.0**-22)
    for g in range(n_groups):
        line, drift = block.lower + g * stride, splat(<float>job.group_drifts[g])
        for v in range(ceil_div(block.n, LANES)):
            bound = load(line + v * LANES) * splat(<float>(1 - 2.0**-22)) - drift
            store(line + v * LANES, bound)
            store(least + v * LANES, vmin(bound, load(least + v * LANES)) if g else bound)


cdef Py_ssize_t list_doubtful(
    Assignment job, Centres centres, Block* block, int32_t* rows
) noexcept nogil:
    """Place and list the rows whose label might change. Each will meet its own centre's group."""
    cdef float least[MAX_BLOCK]
    cdef Py_ssize_t i, t, own, n = block.n, n_kept = 0, width = centres.width
    if job.fresh:
        for i in range(n):
            rows[i] = i
    else:
        loosen(job, block, least)
        n = list_not_above(least, block.upper, n, rows)
    for t in range(n):
        prefetch(row_of(&job.rows.dense, block.start + rows[min(t + 8, n - 1)]))
        place_row(&centres.frame, &job.rows.dense, block.start + rows[t],
                  block.placed + rows[t] * width, 1)
    if job.fresh:
        return n
    for t in range(n):
        i = rows[t]
        own = job.label[block.start + i]
        block.upper[i] = above(centres, sqrt(squares_between(
            block.placed + i * width, &centres.placed[own * width], width)), own)
        rows[n_kept] = i
        n_kept += not least[i] > block.upper[i]
    for t in range(n_kept):
        block.lower[centres.group_of[job.label[block.start + rows[t]]] * job.block + rows[t]] = -1
    return n_kept


cdef void meet_group(
    Centres centres, Py_ssize_t group, Block* block, float* lower, const int32_t* rows, Py_ssize_t n
) noexcept nogil:
    cdef float tagged[MAX_BLOCK]
    cdef float firsts[MAX_BLOCK]
    cdef float seconds[MAX_BLOCK]
    cdef const float* starts[HEIGHT]
    cdef Py_ssize_t i, t, v
    cdef int32_t tag, wins, start = group * centres.group_size
    cdef vec[float] minus = splat(<float>(-1 / centres.margin))
    cdef Contest* contest
    for t in range(ceil_div(n, HEIGHT)):
        for i in range(HEIGHT):
            starts[i] = block.placed + rows[min(t * HEIGHT + i, n - 1)] * centres.width
        best_two(centres, group, starts, &tagged[t * HEIGHT], &seconds[t * HEIGHT])
    for v in range(ceil_div(n, LANES)):  # these become lower bounds
        store(&firsts[v * LANES], vsqrt(load(&tagged[v * LANES]) * minus))
        store(&seconds[v * LANES], vsqrt(load(&seconds[v * LANES]) * minus))
    for t in range(n):
        contest, lower[rows[t]] = block.contests + rows[t], firsts[t]
        memcpy(&tag, &tagged[t], 4)
        wins = -<int32_t>(firsts[t] < contest.first)
        contest.slot += (start + (tag & ((1 << TAG_BITS) - 1)) - contest.slot) & wins
        contest.runner = seconds[t] if wins else contest.runner
        contest.second = min(contest.second, max(contest.first, firsts[t]), seconds[t])
        contest.first = min(contest.first, firsts[t])


cdef int32_t exactly_nearest(
    Assignment job, Centres centres, const Block* block, Py_ssize_t i
) except -1 nogil:
    cdef pair[double, int32_t] found, best = pair[double, int32_t](INFINITY, centres.k - 1)
    cdef Py_ssize_t g, slot
    for g in range(centres.n_groups):
        if not block.lower[g * job.block + i] > block.upper[i]:
            for slot in range(g * centres.group_size, min(centres.k, (g + 1) * centres.group_size)):
                found.second = centres.owners[slot]
                found.first = exact_distance(
                    &centres.metric, &job.rows, block.start + i, &centres.exact, found.second)
                if found < best:
                    best = found
    return best.second


cdef int assign_block(
    Assignment job, Centres centres, Block* block, vector[Move]* moves
) except -1 nogil:
    cdef int32_t doubtful[MAX_BLOCK]
    cdef int32_t meeting[MAX_BLOCK]
    cdef Py_ssize_t i, t, g, n = list_doubtful(job, centres, block, doubtful)
    cdef int32_t* labels = &job.label[block.start]
    cdef int32_t nearest
    cdef float* lower
    cdef Contest* contest
    for t in range(n):
        block.contests[doubtful[t]] = Contest(INFINITY, INFINITY, 0, 0)
    for g in range(centres.n_groups if n else 0):
        lower = block.lower + g * job.block
        if job.fresh or centres.n_groups == 1:
            meet_group(centres, g, block, lower, doubtful, n)
        else:
            meet_group(centres, g, block, lower, meeting,
                       list_not_above(lower, block.upper, block.n, meeting))
    for t in range(n):
        i, contest = doubtful[t], block.contests + doubtful[t]
        nearest = centres.owners[contest.slot]
        block.upper[i] = above(centres, contest.first * centres.margin, nearest)
        if contest.second > block.upper[i] and contest.first < 2.0**59:
            block.lower[centres.group_of[nearest] * job.block + i] = contest.runner
        else:
            block.upper[i] = block.upper[i] if contest.first < 2.0**59 else INFINITY
            nearest = exactly_nearest(job, centres, block, i)
        if nearest != labels[i] and not job.fresh:
            moves.push_back(Move(block.start + i, labels[i]))
        labels[i] = nearest
    for i in range(block.n if job.squares is not None else 0):
        job.squares[block.start + i] = exact_distance(
            &centres.metric, &job.rows, block.start + i, &centres.exact, labels[i]) ** 2
    return 0
