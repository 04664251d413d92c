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

from ..common.buffers cimport aligned_zeros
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
    KEPT_VALUES = 1 << 21  # of placed rows, which stay in the last cache
    MAX_LINES_AHEAD = 24   # more requests at once would queue, and stall the tile
    FARTHEST = 0x7F800000  # the bits of infinity
    CHEAP_VALUES = 64      # of all centres; so few are met sooner than a bound is tightened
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
        for j in range(d if 2.0**-60 < self.frame.unit < 2.0**60 else 0):
            if <float>origin[j] == origin[j]:
                self.single_origin.push_back(origin[j])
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
    # Distances to the nearest two centres so far, and to the second in the nearest's group. They
    # are the bits of positive floats, which order alike and can be chosen between without a branch.
    int32_t first, second, runner
    int32_t slot


cdef inline int32_t bits_of(const float* value) noexcept nogil:
    cdef int32_t bits
    memcpy(&bits, value, 4)
    return bits


cdef inline float value_of(int32_t bits) noexcept nogil:
    cdef float value
    memcpy(&value, &bits, 4)
    return value


cdef struct Block:
    Py_ssize_t start, n
    float* upper
    float* lower   # a line of `Assignment.block` for each group
    float* placed  # a line of `Centres.width` for each row; only those in doubt are filled
    Contest* contests
    const char* coming      # the next block's rows, of which a tile asks for so many cache lines
    Py_ssize_t lines_ahead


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
    """The labels of a dense matrix. Every `assign` must get the same frame and groups.

    If it is `lasting`, and the matrix is small, the rows are placed once and kept.
    """

    def __init__(self, matrix, int n_threads, bint lasting=False):
        self.matrix, self.rows, self.n_threads = matrix, rows_of(matrix), n_threads
        self.label = self.labels = np.zeros(self.rows.n_rows, np.int32)
        self.block = round_up(min(
            <Py_ssize_t>MAX_BLOCK, self.rows.n_rows, BLOCK_BYTES // 4 // matrix.shape[1] + 1), 32)
        self.scratch.resize(n_threads)
        if lasting and (size := len(matrix) * round_up(matrix.shape[1], LANES)) <= KEPT_VALUES:
            self.placed = aligned_zeros(size, np.float32)
        else:
            self.placed = None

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
        block.lines_ahead = self.fresh * min(<Py_ssize_t>MAX_LINES_AHEAD, ceil_div(
            HEIGHT * self.rows.dense.n_columns, 16 if self.rows.dense.single else 8))
        while block.start < stop:
            block.n, block.upper = min(self.block, stop - block.start), &self.upper[block.start]
            block.lower = &self.lower[block.start * self.centres.n_groups]
            if self.placed is not None:
                block.placed = &self.placed[block.start * self.centres.width]
            block.coming = <const char*>row_of(&self.rows.dense, block.start + block.n)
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
    cdef Py_ssize_t n_vectors = ceil_div(block.n, LANES)
    cdef const int32_t* labels = &job.label[block.start]
    cdef const float* drifts = job.drifts.data()
    cdef float* line
    cdef vec[float] bound, drift
    for i in range(block.n):
        least[i] = drifts[labels[i]]
    for v in range(n_vectors):
        bound = load(block.upper + v * LANES) + load(least + v * LANES)
        store(block.upper + v * LANES, bound * splat(<float>(1 + 2.0**-22)))
    for g in range(n_groups):
        line, drift = block.lower + g * stride, splat(<float>job.group_drifts[g])
        for v in range(n_vectors):
            bound = load(line + v * LANES) * splat(<float>(1 - 2.0**-22)) - drift
            store(line + v * LANES, bound)
            store(least + v * LANES, vmin(bound, load(least + v * LANES)) if g else bound)


cdef inline void place_single(
    Centres centres, const float* x, const float* coming, float* z
) noexcept nogil:
    """As `place_row`, with its one rounding but in float32, and asking for the `coming` row."""
    cdef const float* origin = centres.single_origin.data()
    cdef Py_ssize_t j = 0, d = centres.metric.n_columns
    cdef float unit = centres.frame.unit
    while j + LANES <= d:
        prefetch(coming + j)
        store(z + j, load(x + j) * splat(unit) - load(origin + j))
        j += LANES
    for j in range(j, min(d, j + LANES - 1)):
        z[j] = x[j] * unit - origin[j]


cdef Py_ssize_t list_doubtful(
    Assignment job, Centres centres, Block* block, int32_t* rows
) noexcept nogil:
    """Place and list the rows whose label might change. Each will meet its own centre's group."""
    cdef float least[MAX_BLOCK]
    cdef float owns[MAX_BLOCK]
    cdef Py_ssize_t i, t, n = block.n, n_kept = 0, width = centres.width
    cdef Py_ssize_t d = centres.metric.n_columns, ahead = 1 + 128 // width
    cdef bint single = job.rows.dense.single and centres.single_origin.size() == <size_t>d
    cdef const int32_t* labels = &job.label[block.start]
    cdef float* placed = block.placed
    cdef float* upper = block.upper
    cdef const void* x
    cdef const void* coming
    if job.fresh:
        for i in range(n):
            rows[i] = i
    else:
        loosen(job, block, least)
        n = list_not_above(least, block.upper, n, rows)
    for t in range(n if job.fresh or job.placed is None else 0):
        x = row_of(&job.rows.dense, block.start + rows[t])
        coming = row_of(&job.rows.dense, block.start + rows[min(t + ahead, n - 1)])
        if single:
            place_single(centres, <const float*>x, <const float*>coming, placed + rows[t] * width)
        else:
            prefetch(coming)
            place_row(&centres.frame, &job.rows.dense, block.start + rows[t],
                      placed + rows[t] * width, 1)
    if job.fresh or (centres.n_groups == 1 and centres.k * d <= CHEAP_VALUES):
        return n
    for t in range(n):
        owns[t] = squares_between(
            placed + rows[t] * width, &centres.placed[labels[rows[t]] * width], width)
    for t in range(ceil_div(n, LANES)):
        store(&owns[t * LANES], vsqrt(load(&owns[t * LANES])))
    for t in range(n):
        i = rows[t]
        upper[i], rows[n_kept] = above(centres, owns[t], labels[i]), i
        n_kept += not least[i] > upper[i]
    for t in range(n_kept):
        block.lower[centres.group_of[labels[rows[t]]] * job.block + rows[t]] = -1
    return n_kept


cdef void meet_group(
    Centres centres, Py_ssize_t group, Block* block, float* lower, const int32_t* rows, Py_ssize_t n
) noexcept nogil:
    cdef float tagged[MAX_BLOCK]
    cdef float firsts[MAX_BLOCK]
    cdef float seconds[MAX_BLOCK]
    cdef const float* starts[HEIGHT]
    cdef Py_ssize_t i, t, v
    cdef int32_t first, second, wins, start = group * centres.group_size
    cdef vec[float] minus = splat(<float>(-1 / centres.margin))
    cdef Contest* contests = block.contests
    cdef Contest contest
    for t in range(ceil_div(n, HEIGHT)):
        for i in range(HEIGHT):
            starts[i] = block.placed + rows[min(t * HEIGHT + i, n - 1)] * centres.width
        for i in range(block.lines_ahead if group == 0 else 0):
            prefetch(block.coming + 64 * (t * block.lines_ahead + i))
        best_two(centres, group, starts, &tagged[t * HEIGHT], &seconds[t * HEIGHT])
    for v in range(ceil_div(n, LANES)):  # these become lower bounds
        store(&firsts[v * LANES], vsqrt(load(&tagged[v * LANES]) * minus))
        store(&seconds[v * LANES], vsqrt(load(&seconds[v * LANES]) * minus))
    for t in range(n):
        i, first, second = rows[t], bits_of(&firsts[t]), bits_of(&seconds[t])
        contest = contests[i]
        wins = -<int32_t>(first < contest.first)
        contest.slot += (start + (bits_of(&tagged[t]) & (1 << TAG_BITS) - 1) - contest.slot) & wins
        contest.runner += (second - contest.runner) & wins
        contest.second = min(contest.second, second, first + ((contest.first - first) & wins))
        contest.first += (first - contest.first) & wins
        contests[i], lower[i] = contest, firsts[t]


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
    cdef const int32_t* owners = &centres.owners[0]
    cdef float* lower
    cdef float* upper = block.upper
    cdef float first
    cdef Contest* contests = block.contests
    for t in range(n):
        contests[doubtful[t]] = Contest(FARTHEST, FARTHEST, 0, 0)
    for g in range(centres.n_groups if n else 0):
        lower = block.lower + g * job.block
        if job.fresh or centres.n_groups == 1:
            meet_group(centres, g, block, lower, doubtful, n)
        else:
            meet_group(centres, g, block, lower, meeting,
                       list_not_above(lower, block.upper, block.n, meeting))
    for t in range(n):
        i = doubtful[t]
        first, nearest = value_of(contests[i].first), owners[contests[i].slot]
        upper[i] = above(centres, first * centres.margin, nearest) if first < 2.0**59 else INFINITY
        if not first < 2.0**59:
            job.far = True
        if value_of(contests[i].second) > upper[i]:
            block.lower[centres.group_of[nearest] * job.block + i] = value_of(contests[i].runner)
        else:
            nearest = exactly_nearest(job, centres, block, i)
        if nearest != labels[i] and not job.fresh:
            moves.push_back(Move(block.start + i, labels[i]))
        labels[i] = nearest
    for i in range(block.n if job.squares is not None else 0):
        job.squares[block.start + i] = exact_distance(
            &centres.metric, &job.rows, block.start + i, &centres.exact, labels[i]) ** 2
    return 0
