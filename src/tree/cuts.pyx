"""The best cut of a node's rows by integer keys. Every method here is exact.

If the loss is a sum of squares of one number, a left side of weight W and centred sum S gains
S^2 T / (W (T - W)) in a node of weight T. Rows are added into buckets of neighbouring keys, which
scores the cuts between buckets. Inside a bucket S can move by no more than the bucket's positive
or negative terms; that bounds the gain, and only buckets that might still win are sorted.

Classes are added into a table by key if there are few keys. Anything else is sorted and swept.
"""
from libc.math cimport INFINITY
from libc.string cimport memset

from ..common.buffers cimport scratch
from ..common.simd cimport (
    DOUBLES, add_quad, load, load_integers, lowest_bit, not_above, splat, store, vabs, vec,
    vlargest, vmax, vmin, vsum, where_less,
)
from .ordering cimport bit_length, item_of, sort_items

cdef enum:
    PAIRS_ROWS = 8 + 2 * DOUBLES  # up to here, comparing all pairs of rows beats the buckets
    MAX_BUCKETS = 1024          # 32 KB, for the first cache
    ROWS_PER_BUCKET = 3         # at least: fewer tighten the bound, more shorten the scan
    COPIES = 4                  # of a small table, so that equal keys in a row do not queue
    TABLE_SIZE = 1 << 16
    CELLS_PER_ROW = 6           # of the class table, that cost as much as sorting one row

# Gains closer than this share of the node's loss are ties, so rounding does not choose the split.
cdef double TIE = 1e-11
# Expanding Gini's square loses digits as the node outweighs its lightest row; this much is safe.
cdef double GINI_RANGE = 1e5


cdef double* after_zero(list owner, Py_ssize_t n) except NULL:
    """Return room for n running sums, with the empty sum just before the first."""
    cdef double* room = <double*>scratch(owner, 8 * (n + DOUBLES))
    room[DOUBLES - 1] = 0
    return room + DOUBLES


cdef class CutFinder:
    def __init__(self, Criterion criterion, Py_ssize_t min_rows, double min_weight):
        cdef Py_ssize_t n = len(criterion.targets) + MAX_BUCKETS
        self.criterion, self.min_rows, self.min_weight = criterion, min_rows, min_weight
        if isinstance(criterion, ClassCriterion) and criterion.n_outputs == 1:
            self.classes = criterion
        self.buffers = []
        self.quads = <Quad*>scratch(self.buffers, sizeof(Quad) * n)
        self.buckets = <Quad*>scratch(self.buffers, sizeof(Quad) * MAX_BUCKETS)
        self.items = <uint64_t*>scratch(self.buffers, 8 * n)
        self.spare = <uint64_t*>scratch(self.buffers, 8 * n)
        self.table = <double*>scratch(self.buffers, 8 * TABLE_SIZE)
        self.sums = after_zero(self.buffers, n)
        self.weights = after_zero(self.buffers, n)
        self.counts = after_zero(self.buffers, n)
        self.gains = <double*>scratch(self.buffers, 8 * n)
        self.cuts = <double*>scratch(self.buffers, 8 * n)

    cdef void start_node(self, double lower, double upper) noexcept nogil:
        self.gain, self.tolerance = -INFINITY, TIE * self.criterion.loss
        self.lower, self.upper = lower, upper

    cdef int search(self, const Keys* keys, int direction) except -1 nogil:
        """Say whether a cut beats the node's best. `direction` is the monotonic constraint."""
        cdef Py_ssize_t span = keys.high - keys.low + 1
        self.improved = False
        if direction:
            self.search_sorted(keys, direction)
        elif self.criterion.scalar:
            if span == 2:
                self.search_two_keys(keys, self.quads_for(keys))
            elif keys.n <= PAIRS_ROWS:
                self.search_pairs(keys, self.quads_for(keys))
            else:
                self.search_buckets(keys, self.quads_for(keys))
        elif self.classes is not None and span * (self.classes.n_present + 4) <= min(
                <Py_ssize_t>TABLE_SIZE, CELLS_PER_ROW * self.criterion.n):
            self.search_class_table(keys)
        elif self.classes is not None and not self.classes.entropy and (
                self.criterion.weight < GINI_RANGE * self.criterion.lightest):
            self.search_gini(keys)
        else:
            self.search_sorted(keys, 0)
        return self.improved

    cdef bint offer(self, double gain, uint32_t cut) noexcept nogil:
        """Keep a cut if it is the best. Ties go to the earlier search, then to the lower key."""
        if gain > self.gain + self.tolerance or (
                self.improved and cut < self.cut and gain >= self.gain - self.tolerance):
            self.gain, self.cut, self.improved = gain, cut, True
            return True
        return False

    cdef bint allows(self, double weight, double count) noexcept nogil:
        cdef double least = max(self.min_weight, self.criterion.lightest / 2)
        return ((min(count, self.criterion.n - count) >= self.min_rows)
                & (min(weight, self.criterion.weight - weight) >= least))

    cdef const Quad* quads_for(self, const Keys* keys) noexcept nogil:
        cdef Py_ssize_t i
        cdef Quad rest
        if not keys.positions:
            return self.criterion.quads
        memset(&rest, 0, sizeof(Quad))
        for i in range(keys.n - 1):
            self.quads[i] = self.criterion.quads[keys.positions[i]]
            add_quad(<double*>&rest, <double*>(self.quads + i))
        rest.signed_sum, rest.absolute_sum = -rest.signed_sum, abs(rest.signed_sum)
        rest.weight, rest.count = self.criterion.weight - rest.weight, self.criterion.n - rest.count
        self.quads[keys.n - 1] = rest
        return self.quads

    cdef void evaluate(self, Py_ssize_t n, bint squared) noexcept nogil:
        """Offer the best of the first n candidates; `squared` says that `sums` holds S^2."""
        cdef vec[double] total = splat(self.criterion.weight), never = splat(<double>-INFINITY)
        cdef vec[double] n_rows = splat(<double>self.criterion.n), top = never
        cdef vec[double] min_rows = splat(<double>self.min_rows), gain, left, count
        cdef vec[double] least = splat(<double>max(self.min_weight, self.criterion.lightest / 2))
        cdef Py_ssize_t i = 0
        cdef unsigned close
        store(self.counts + n, splat(<double>0))  # rules out the lanes past the end
        while i < n:
            gain, left, count = load(self.sums + i), load(self.weights + i), load(self.counts + i)
            gain = (gain if squared else gain * gain) * total / (left * (total - left))
            gain = where_less(vmin(count, n_rows - count), min_rows, never, gain)
            gain = where_less(vmin(left, total - left), least, never, gain)
            store(self.gains + i, gain)
            top = vmax(gain, top)
            i += DOUBLES
        cdef double best = vlargest(top)
        if best == -INFINITY or best < self.gain + self.tolerance * (-1 if self.improved else 1):
            return
        i = 0
        while i < n:
            close = not_above(splat(best - self.tolerance), load(self.gains + i))
            while close:
                self.offer(self.gains[i + lowest_bit(close)],
                           <uint32_t>self.cuts[i + lowest_bit(close)])
                close &= close - 1
            i += DOUBLES

    cdef void search_two_keys(self, const Keys* keys, const Quad* quads) noexcept nogil:
        cdef Py_ssize_t i = 0
        cdef vec[double] lefts, totals = splat(<double>0), weights = totals, counts = totals
        while i + DOUBLES <= keys.n and not keys.positions:
            lefts = splat(<double>keys.high) - load_integers(<int*>keys.keys + i)
            totals = totals + lefts * load(self.criterion.signed_terms + i)
            weights = weights + lefts * load(self.criterion.weights + i)
            counts, i = counts + lefts, i + DOUBLES
        cdef double is_left, total = vsum(totals), weight = vsum(weights), count = vsum(counts)
        for i in range(i, keys.n):
            is_left = <int>(keys.high - keys.keys[i])
            total += is_left * quads[i].signed_sum
            weight += is_left * quads[i].weight
            count += is_left * quads[i].count
        if self.allows(weight, count):
            weight *= 1 - weight / self.criterion.weight
            self.offer(total * total / weight, keys.low)

    cdef void search_pairs(self, const Keys* keys, const Quad* quads) noexcept nogil:
        """Each row's key is a candidate, whose left side is summed directly, without a branch."""
        cdef Py_ssize_t j, i = 0, n = keys.n
        cdef double* cuts = self.cuts
        cdef vec[double] cut, key, total, weight, count
        for j in range(n):
            cuts[j] = keys.keys[j]
        while i < n:
            cut = load(cuts + i)
            total = weight = count = splat(<double>0)
            for j in range(n):
                key = splat(cuts[j])
                total = where_less(cut, key, total, total + splat(quads[j].signed_sum))
                weight = where_less(cut, key, weight, weight + splat(quads[j].weight))
                count = where_less(cut, key, count, count + splat(quads[j].count))
            store(self.sums + i, total)
            store(self.weights + i, weight)
            store(self.counts + i, count)
            i += DOUBLES
        self.evaluate(n, False)

    cdef void search_buckets(self, const Keys* keys, const Quad* quads) noexcept nogil:
        cdef Py_ssize_t i, b, n = keys.n, last = keys.high - keys.low
        cdef const uint32_t* key = keys.keys
        cdef uint32_t low = keys.low
        cdef Quad* buckets = self.buckets
        cdef int shift = 0
        if last >= min(2 * n, <Py_ssize_t>MAX_BUCKETS):
            shift = bit_length(last // min(n // ROWS_PER_BUCKET, <Py_ssize_t>MAX_BUCKETS))
        cdef Py_ssize_t n_buckets = (last >> shift) + 1
        if n_buckets * COPIES <= min(n // 16, <Py_ssize_t>MAX_BUCKETS):
            memset(buckets, 0, COPIES * n_buckets * sizeof(Quad))
            for i in range(n):
                b = ((key[i] - low) >> shift) + (i & (COPIES - 1)) * n_buckets
                add_quad(<double*>(buckets + b), <double*>(quads + i))
            for b in range((COPIES - 1) * n_buckets - 1, -1, -1):
                add_quad(<double*>(buckets + b), <double*>(buckets + b + n_buckets))
        else:
            memset(buckets, 0, n_buckets * sizeof(Quad))
            for i in range(n):
                add_quad(<double*>(buckets + ((key[i] - low) >> shift)), <double*>(quads + i))
        cdef double total = 0, weight = 0, count = 0, cut = low - 1.0, step = 1ULL << shift
        for b in range(n_buckets):
            total, weight = total + buckets[b].signed_sum, weight + buckets[b].weight
            count, cut = count + buckets[b].count, cut + step
            self.sums[b], self.weights[b], self.counts[b], self.cuts[b] = total, weight, count, cut
            self.table[b] = buckets[b].absolute_sum
        self.evaluate(n_buckets, False)
        if shift:
            self.refine(keys, quads, shift, n_buckets)

    cdef void refine(
        self, const Keys* keys, const Quad* quads, int shift, Py_ssize_t n_buckets,
    ) noexcept nogil:
        """Try the cuts inside those buckets whose bound reaches the best gain."""
        cdef unsigned char is_open[MAX_BUCKETS + DOUBLES]
        cdef vec[double] total = splat(self.criterion.weight), one = splat(<double>1)
        cdef vec[double] lightest = splat(self.criterion.lightest), reach, first, last
        cdef vec[double] needed = splat(<double>(4 * max(0.0, self.gain - self.tolerance)))
        cdef Py_ssize_t i, b = 0, n_open = 0
        cdef unsigned mask
        memset(is_open, 0, n_buckets)
        while b < n_buckets:
            reach = vabs(load(self.sums + b - 1) + load(self.sums + b)) + load(self.table + b)
            first, last = load(self.weights + b - 1) + lightest, load(self.weights + b) - lightest
            mask = not_above(needed * vmin(first * (total - first), last * (total - last)),
                             reach * reach * total)  # reach is twice the largest |S|
            first, last = load(self.counts + b - 1) + one, load(self.counts + b) - one
            mask &= not_above(vmax(first, splat(<double>self.min_rows)),
                              vmin(last, splat(<double>(self.criterion.n - self.min_rows))))
            while mask:
                i = b + lowest_bit(mask)
                mask &= mask - 1
                if i < n_buckets:  # the bucket now holds the sums before it
                    is_open[i], n_open = True, n_open + 1
                    self.buckets[i].signed_sum = self.sums[i - 1]
                    self.buckets[i].weight = self.weights[i - 1]
                    self.buckets[i].count = self.counts[i - 1]
            b += DOUBLES
        if not n_open:
            return
        cdef uint64_t* items = self.items
        cdef const uint32_t* given = keys.keys
        cdef uint32_t key, low = keys.low
        cdef Py_ssize_t n = 0, n_keys = keys.n, n_cuts = 0
        for i in range(n_keys):
            key = given[i] - low
            items[n] = item_of(key, i)
            n += is_open[key >> shift]
        items = sort_items(items, self.spare, n, keys.high - low)
        cdef Quad* left
        for i in range(n - 1):
            key = items[i] >> 32
            left = self.buckets + (key >> shift)
            add_quad(<double*>left, <double*>(quads + <uint32_t>items[i]))
            self.sums[n_cuts], self.weights[n_cuts] = left.signed_sum, left.weight
            self.counts[n_cuts], self.cuts[n_cuts] = left.count, low + key
            n_cuts += key != items[i + 1] >> 32
        self.evaluate(n_cuts, False)

    cdef void search_class_table(self, const Keys* keys) noexcept nogil:
        """A line of the table has each class's weight at one key, then the number of rows."""
        cdef Py_ssize_t i, k, n_classes = self.classes.n_present, line = n_classes + 1
        cdef Py_ssize_t span = keys.high - keys.low + 1, size = span * line, n = keys.n
        cdef Py_ssize_t copies = COPIES if COPIES * size <= min(n, <Py_ssize_t>4096) else 1
        cdef const int32_t* labels = self.classes.local_labels
        cdef const double* weights = self.criterion.weights
        cdef double* table = self.table
        cdef double* cell
        cdef double weight, previous = 0
        cdef bint counted = self.min_rows > 1
        memset(table, 0, 8 * copies * size)
        if keys.positions:
            cell = table + (keys.keys[n - 1] - keys.low) * line
            for k in range(n_classes):
                cell[k] = self.classes.totals[k]
            cell[n_classes] = self.criterion.n - (n - 1)
            for i in range(n - 1):
                k = keys.positions[i]
                cell[labels[k]] -= weights[k]
                table[(keys.keys[i] - keys.low) * line + labels[k]] += weights[k]
                table[(keys.keys[i] - keys.low) * line + n_classes] += 1
        else:
            for i in range(n):
                cell = table + (keys.keys[i] - keys.low) * line + (i & (copies - 1)) * size
                cell[labels[i]] += weights[i]
                if counted:
                    cell[n_classes] += 1
            for i in range((copies - 1) * size - 1, -1, -1):
                table[i] += table[i + size]
        for i in range(span - 1):
            if i:
                for k in range(line):
                    table[k] += table[i * line + k]
            weight = 0
            for k in range(n_classes):
                weight += table[k]
            if weight != previous and self.allows(weight, table[n_classes] if counted else 1):
                self.offer(self.classes.gain_of(table), keys.low + i)
            previous = weight

    cdef const uint64_t* sorted_rows(self, const Keys* keys) noexcept nogil:
        cdef Py_ssize_t i, n = self.criterion.n
        cdef const uint32_t* key = keys.keys
        cdef uint32_t low = keys.low
        cdef uint64_t* items = self.items
        if keys.positions:
            expand(keys, n, <uint32_t*>self.spare)
            key = <uint32_t*>self.spare
        for i in range(n):
            items[i] = item_of(key[i] - low, i)
        return sort_items(items, self.spare, n, keys.high - low)

    cdef void search_gini(self, const Keys* keys) noexcept nogil:
        """With class weights c at left and shares p in the node, S^2 is |c - W p|^2."""
        cdef Py_ssize_t i, k, n_cuts = 0, n_classes = self.classes.n_present
        cdef const uint64_t* items = self.sorted_rows(keys)
        cdef const int32_t* labels = self.classes.local_labels
        cdef const double* row_weights = self.criterion.weights
        cdef double* left = self.classes.running.data()
        cdef double* shares = left + n_classes
        cdef double w, weight = 0, left_left = 0, left_shares = 0, shares_shares = 0
        cdef uint32_t low = keys.low
        for k in range(n_classes):
            left[k], shares[k] = 0, self.classes.totals[k] / self.criterion.weight
            shares_shares += shares[k] * shares[k]
        for i in range(self.criterion.n - 1):
            k, w = labels[<uint32_t>items[i]], row_weights[<uint32_t>items[i]]
            left_left += w * (2 * left[k] + w)
            left[k] += w
            left_shares, weight = left_shares + w * shares[k], weight + w
            if items[i] >> 32 != items[i + 1] >> 32:
                self.sums[n_cuts] = left_left + weight * (weight * shares_shares - 2 * left_shares)
                self.weights[n_cuts], self.counts[n_cuts] = weight, i + 1
                self.cuts[n_cuts] = low + <uint32_t>(items[i] >> 32)
                n_cuts += 1
        self.evaluate(n_cuts, True)

    cdef int search_sorted(self, const Keys* keys, int direction) except -1 nogil:
        cdef Py_ssize_t i, n = self.criterion.n
        cdef const uint64_t* items = self.sorted_rows(keys)
        cdef double gain, left, right, weight = 0
        self.criterion.score_sides(items, 1, self.sums, self.weights if direction else NULL)
        self.criterion.score_sides(items + n - 1, -1, self.gains, self.cuts if direction else NULL)
        for i in range(n - 1):
            weight += self.criterion.weights[<uint32_t>items[i]]
            gain = self.sums[i] + self.gains[n - 2 - i] - self.sums[n - 1]
            if not ((gain > self.gain) & (items[i] >> 32 != items[i + 1] >> 32)):
                continue
            left = right = 0
            if direction:
                left, right = self.weights[i], self.cuts[n - 2 - i]
                if (direction * (right - left) < 0 or min(left, right) < self.lower
                        or max(left, right) > self.upper):
                    continue
            if self.allows(weight, i + 1) and self.offer(gain, keys.low + (items[i] >> 32)):
                self.middle = left / 2 + right / 2
        return 0
