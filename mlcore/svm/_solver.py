"""Solve the dual of ``src/svm/smo.pyx`` a block at a time.

A round picks the worst violators, optimises them on their own small kernel matrix, and then updates
every residual with the kernel lines of those that moved. Once few multipliers are still in play,
they are solved as a smaller problem (shrinking). Convergence is judged on all rows.

The work starts in float32 if that can resolve ``tol``, and goes on in float64 if its rounding
turns out to matter.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from mlcore._kernels.distance.panels import PADDING
from mlcore._kernels.svm.lines import LineCache
from mlcore._kernels.svm.smo import Dual, optimise_block
from mlcore.svm._sources import Source

MAX_WORKERS = 8  # problems solved at once, which share the cache
_BLOCK_ROWS = 512
_WHOLE_CYCLES = 4e6  # a kernel matrix that costs less is computed whole
_INNER_SHARE = 0.1  # of its gap that a block leaves; the other rows will undo any more
_SHRUNK_SHARE = 0.01  # the same, for a shrunk problem
_READ_CYCLES = 0.4  # of a cached value
_CHEAP_CYCLES, _CHEAP_BYTES = 2, 2**22  # values this cheap are only buffered, in this much
_NOISE_SHARE = 0.05  # of tol that rounding may take
_CHECKED_ROWS = 64
# Progress is reviewed after this many steps, plus some for each row, and at each doubling.
_FIRST_REVIEW, _STEPS_PER_ROW, _REVIEWS = 2_000_000, 50, 7


class Problem(NamedTuple):
    rows: np.ndarray
    targets: np.ndarray
    low: np.ndarray
    high: np.ndarray
    epsilon: float = 0


class Outcome(Enum):
    CONVERGED = auto()
    MAX_ITER = auto()
    STALLED = auto()


class Solution(NamedTuple):
    multipliers: np.ndarray
    intercept: float
    n_steps: int
    outcome: Outcome
    single: bool  # whether float32 kernel values were good enough


class Settings(NamedTuple):
    tol: float
    shrinking: bool
    max_steps: float
    cache_bytes: int


def _padded(n: int) -> int:
    return -(-n // PADDING) * PADDING


class _Lines:
    """Kernel lines among some rows, cached in ``store``."""

    def __init__(self, source: Source, rows: np.ndarray, store: np.ndarray, n_threads: int) -> None:
        self.source, self.rows, self.n_threads = source, rows, n_threads
        self.fill, self.cycles = source.against(rows, n_threads)
        self.store, self.width = store, _padded(len(rows))
        self.line_bytes = self.width * source.dtype.itemsize

    def clear(self, n_bytes: float) -> None:
        n_slots = max(1, int(min(len(self.rows), min(n_bytes, len(self.store)) // self.line_bytes)))
        lines = self.store[: n_slots * self.line_bytes].view(self.source.dtype)
        self.cache = LineCache(lines.reshape(n_slots, self.width), len(self.rows))

    def load(self, positions: np.ndarray) -> None:
        missing, slots = self.cache.claim(positions)
        if len(missing):
            self.fill(self.rows[missing], self.cache.lines, np.ascontiguousarray(slots))

    def subtract(self, positions: np.ndarray, steps: np.ndarray, residuals: np.ndarray) -> None:
        size = len(self.cache.lines)
        for at in range(0, len(positions), size):
            part = positions[at : at + size]
            self.load(part)
            self.cache.subtract(part, steps[at : at + size], residuals, self.n_threads)

    def write_block(self, members: np.ndarray, block: np.ndarray) -> None:
        missing = self.cache.gather(members, block)
        if len(missing):
            rows = self.rows[members]
            self.source.against(rows, self.n_threads)[0](rows[missing], block, missing)


class Solver:
    """Solves problems one after another, in ``n_bytes`` of kernel memory.

    Its decisions depend on ``settings`` alone, so the result is the same for any share of the
    cache. ``tick`` is called every round, and may raise.
    """

    def __init__(
        self, settings: Settings, n_bytes: int, n_threads: int, tick: Callable[[], object]
    ) -> None:
        self.settings, self.n_threads, self.tick = settings, n_threads, tick
        self.block_bytes = settings.cache_bytes // (2 * MAX_WORKERS)
        self.n_bytes, self.store = n_bytes, np.empty(0, np.uint8)

    def solve(self, source: Source, problem: Problem) -> Solution:
        self.problem, self.n_steps, tol = problem, 0, self.settings.tol
        n = len(problem.rows)
        self._reserve(n)
        b, r = np.zeros(n), problem.targets.astype(np.float64)
        if not source.noise * problem.high.max() < tol:
            source = source.precise()
        single = source.dtype == np.float32
        outcome = self._persevere(source, b, r, tol * (1 - 4 * _NOISE_SHARE * single))
        if single and outcome is Outcome.CONVERGED and self._is_noisy(source, b, r):
            single, r = False, self._precise_residuals(source, b, np.arange(n))
            outcome = self._persevere(source.precise(), b, r, tol)
        rises, falls = Dual(b, r, *problem[2:]).rates()
        free = (b != 0) & (problem.low < b) & (b < problem.high)
        intercept = rises[free].mean() if free.any() else (rises.max() + falls.min()) / 2
        return Solution(b, float(intercept), self.n_steps, outcome, single)

    def _reserve(self, n: int) -> None:
        line = 8 * _padded(n)
        wanted = max(line, min(line * n, self.n_bytes - 8 * self._block_rows() ** 2))
        if len(self.store) < wanted:
            room = np.empty(wanted + 64, np.uint8)  # pages are taken only once they are used
            self.store = room[-room.ctypes.data % 64 :][:wanted]

    def _block_rows(self) -> int:
        return max(
            PADDING, min(_BLOCK_ROWS, int((self.block_bytes / 8) ** 0.5) // PADDING * PADDING)
        )

    def _is_noisy(self, source: Source, b: np.ndarray, r: np.ndarray) -> bool:
        allowed = _NOISE_SHARE * self.settings.tol
        if source.noise * np.sqrt(np.square(b).sum()) < allowed:
            return False
        support = np.flatnonzero(b)
        sample = support[:: max(1, len(support) // _CHECKED_ROWS)]
        return np.abs(self._precise_residuals(source, b, sample) - r[sample]).max() > allowed

    def _precise_residuals(self, source: Source, b: np.ndarray, at: np.ndarray) -> np.ndarray:
        rows, support = self.problem.rows, np.flatnonzero(b)
        fill, width = source.precise().against(rows[at], self.n_threads)[0], _padded(len(at))
        size = max(1, min(len(self.store), _CHEAP_BYTES) // (8 * width))
        lines = self.store[: 8 * width * size].view(np.float64).reshape(size, width)
        residuals = self.problem.targets[at].astype(np.float64)
        for start in range(0, len(support), size):
            part = support[start : start + size]
            fill(rows[part], lines, np.arange(len(part)))
            for step, line in zip(b[part], lines, strict=False):
                residuals -= step * line[: len(at)]
        return residuals

    def _persevere(self, source: Source, b: np.ndarray, r: np.ndarray, tol: float) -> Outcome:
        """Descend until done, or until the rate of progress shows that it would take too long."""
        problem, before = self.problem, 0.0
        for review in range(_REVIEWS):
            due = self.n_steps + (_FIRST_REVIEW + _STEPS_PER_ROW * len(b)) * 2 ** max(0, review - 1)
            self.limit = min(due, self.settings.max_steps)
            if self._descend(source, problem.rows, b, r, problem.low, problem.high, tol):
                return Outcome.CONVERGED
            if self.n_steps >= self.settings.max_steps:
                return Outcome.MAX_ITER
            if self.n_steps < due:  # no step was possible
                break
            dual, primal = _objectives(problem, b, r)
            if primal - dual > max(30 * (dual - before), 0.05 * dual):
                break
            before = dual
        return Outcome.STALLED

    def _descend(
        self,
        source: Source,
        rows: np.ndarray,
        b: np.ndarray,
        r: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
        tol: float,
    ) -> bool:
        """Update b and r in place, and say whether they reached ``tol``."""
        n, size = len(rows), self._block_rows()
        dual = Dual(b, r, low, high, self.problem.epsilon)
        lines = _Lines(source, rows, self.store, self.n_threads)
        whole_bytes = n * lines.line_bytes
        if whole_bytes <= self.block_bytes and (n <= size or n * n * lines.cycles <= _WHOLE_CYCLES):
            return self._descend_whole(lines, dual, b, r, tol)
        cheap = lines.cycles < _CHEAP_CYCLES
        cache_bytes = _CHEAP_BYTES if cheap else self.settings.cache_bytes
        lines.clear(cache_bytes)
        block = np.zeros((size, size), source.dtype)
        kept, seen = rows[:0], np.zeros(n, bool)
        wasted, n_in_play = 0.0, size  # cycles per row, spent on multipliers that had moved before
        while True:
            gap, members = self._working_set(dual, kept, size)
            if gap <= tol or self.n_steps >= self.limit:
                return gap <= tol
            if self.settings.shrinking and wasted > n_in_play * lines.cycles / 2:
                rises, falls = dual.rates()
                in_play = np.flatnonzero((rises > falls.min()) | (falls < rises.max()))
                wasted, n_in_play = 0, min(len(in_play), n // 8)
                if 2 * len(in_play) <= n:
                    part = b[in_play], r[in_play], low[in_play], high[in_play]
                    self._descend(source, rows[in_play], *part, max(tol, _SHRUNK_SHARE * gap))
                    steps = part[0] - b[in_play]
                    lines.clear(cache_bytes)
                    b[in_play] = part[0]
                    lines.subtract(in_play[steps != 0], steps[steps != 0], r)
                    continue
            lines.write_block(members, block)
            moved, steps = self._step(dual, b, members, block, max(0.9 * tol, _INNER_SHARE * gap))
            if not len(moved) and not len(kept):
                return False
            lines.subtract(moved, steps, r)
            again = np.count_nonzero(seen[moved])
            seen[moved] = True
            cached = np.count_nonzero(seen) * lines.line_bytes <= cache_bytes
            wasted += again * (_READ_CYCLES if cached else lines.cycles) + 30
            kept = moved[-(size // 2) :]

    def _descend_whole(
        self, lines: _Lines, dual: Dual, b: np.ndarray, r: np.ndarray, tol: float
    ) -> bool:
        everything = np.arange(len(b))
        lines.clear(np.inf)
        lines.load(everything)
        while (gap := self._working_set(dual, everything, len(b))[0]) > tol:
            aim = max(0.98 * tol, 1e-4 * gap)  # float32 residuals cannot follow a longer fall
            moved, steps = self._step(dual, b, everything, lines.cache.lines, aim)
            if not len(moved):
                return False
            lines.subtract(moved, steps, r)
        return True

    def _working_set(self, dual: Dual, kept: np.ndarray, size: int) -> tuple[float, np.ndarray]:
        self.tick()
        gap, members = dual.working_set(kept, size)
        _require_finite(not np.isnan(gap))
        return gap, members

    def _step(
        self, dual: Dual, b: np.ndarray, members: np.ndarray, block: np.ndarray, aim: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Optimise a block; return the multipliers that moved, and how far."""
        before = b[members]
        most = int(min(self.limit - self.n_steps, 50_000))
        self.n_steps += optimise_block(dual, members, block, aim, most)
        steps = b[members] - before
        moved = steps.nonzero()[0]
        _require_finite(len(moved) > 0 or np.isfinite(block).all())
        return members[moved], steps[moved]


def _require_finite(finite: object) -> None:
    if not finite:
        raise ValueError(
            "The kernel's values, or the dual coefficients, are not finite. Scale the columns "
            "with StandardScaler, or lower gamma, degree or C."
        )


def _objectives(problem: Problem, b: np.ndarray, r: np.ndarray) -> tuple[float, float]:
    """Return the dual objective, and the lower primal one of this model and the empty model."""
    t, low, high, epsilon = problem[1:]

    def loss(residuals: np.ndarray) -> float:
        return (
            high * (residuals - epsilon).clip(0) + low * (residuals + epsilon).clip(None, 0)
        ).sum()

    half_norm = (b * (t - r)).sum() / 2
    dual = (b * t - epsilon * np.abs(b)).sum() - half_norm
    return dual, min(half_norm + loss(r - np.median(r[b != 0])), loss(t - np.median(t)))
