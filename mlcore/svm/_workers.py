"""Solve independent problems side by side, on threads that Ctrl-C can stop."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import count
from typing import Any

from mlcore._core.progress import progress


def solve_all[Task, Result](
    estimator: Any,
    make_worker: Callable[[Callable[[], object]], Callable[[Task], Result]],
    tasks: Sequence[Task],
    n_workers: int,
) -> list[Result]:
    """Return each task's result, with a progress bar if the estimator is verbose.

    Each thread gets a function from ``make_worker(tick)``, which is to call ``tick`` every round.
    """
    if len(tasks) == 1:
        rounds = iter(progress(estimator, count(), "round"))
        return [make_worker(lambda: next(rounds))(tasks[0])]
    stopped, own = threading.Event(), threading.local()

    def tick() -> None:
        if stopped.is_set():
            raise CancelledError

    def solve(task: Task) -> Result:
        if not hasattr(own, "worker"):
            own.worker = make_worker(tick)
        return own.worker(task)

    if n_workers == 1:
        return [solve(task) for task in progress(estimator, tasks, "problem")]
    pool = ThreadPoolExecutor(n_workers)
    try:
        futures = [pool.submit(solve, task) for task in tasks]
        return [future.result() for future in progress(estimator, futures, "problem")]
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
