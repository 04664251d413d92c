"""What the solvers with an L1 penalty share around the coordinate descent kernels."""

from collections.abc import Callable

import numpy as np

from mlcore._kernels.linear.coordinate import GramDescent
from mlcore.linear_model._algebra import Cholesky

_FIRST_SET = 100  # coordinates; later sets may double the support
_NEAR = 0.85  # coordinates whose pull is this near to the threshold fill a set's spare places
_LEAST_SWEEPS = 20  # between exact steps; one costs about a sweep for every two coordinates
_MORE_DROPS = 3  # each exact step may lose this many more coordinates, at a factorisation each


def newcomers(
    pulls: np.ndarray, l1: float, lengths: np.ndarray, outside: np.ndarray, n_support: int
) -> tuple[np.ndarray, bool]:
    """Return the most promising coordinates ``outside`` a set, and whether no more would move."""
    found = np.flatnonzero((pulls > _NEAR * l1) & outside & (lengths > 0))
    places = max(_FIRST_SET, n_support)
    if len(found) <= places:
        return found, True
    promise = (pulls[found] - l1) / lengths[found]
    best = np.sort(np.argpartition(-promise, places)[:places])
    return found[best], bool(promise[best].min() <= 0)


def descend_with_exact_steps(
    descent: GramDescent, run: Callable[[int], tuple[int, float, bool]], max_sweeps: int
) -> tuple[int, float, bool]:
    """Call ``run`` with a number of sweeps at a time; in between, solve for the non-zeros exactly.

    Coordinate descent finds the signs quickly, but crawls along correlated columns.
    """
    done, span = 0, max(_LEAST_SWEEPS, min(len(descent.w) // 2, max_sweeps // 5))
    while True:
        n_sweeps, left, finished = run(min(span, max_sweeps - done))
        done += n_sweeps
        if finished or done >= max_sweeps:
            return done, left, finished
        for _ in range(_MORE_DROPS * done // span):
            if not _exact_step(descent):
                break


def _exact_step(descent: GramDescent) -> bool:
    """Move to the minimum with the present signs; say if a coordinate hit zero on the way."""
    w = descent.w.copy()
    free = np.flatnonzero(w)
    if not len(free):
        return False
    now, l1, l2 = w[free], descent.l1[free], descent.l2[free]
    hessian = descent.gram.take(free, axis=0).take(free, axis=1) + np.diag(l2)
    step = -Cholesky(hessian, mend=True).solve(
        descent.gradient[free] + l2 * now + l1 * np.sign(now)
    )
    crossing = np.flatnonzero(((now + step) * now < 0) & ((l1 > 0) | descent.positive))
    w[free] = now + step
    w[free[crossing]] = 0
    if descent.try_point(w) or not len(crossing):
        return len(crossing) > 0
    shares = -now[crossing] / step[crossing]
    w[free] = now + shares.min() * step
    w[free[crossing[shares.argmin()]]] = 0
    return descent.try_point(w)
