"""Hold BLAS at one thread: its idle threads spin, and would take the cores from our own."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401 - loads SciPy's BLAS, so that the one scan finds it
from threadpoolctl import ThreadpoolController

from mlcore._kernels.common.parallel import set_max_threads

_THREADED_ORDER = 1000


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _SerialBlas:
    """A context that may be nested, and entered by several threads: the last to leave restores."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._before: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._depth:
                self._before = [(library, library.get_num_threads()) for library in _libraries()]
                for library, _ in self._before:
                    library.set_num_threads(1)
            self._depth += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._depth -= 1
            for library, n_threads in () if self._depth else self._before:
                library.set_num_threads(n_threads)


serial_blas = _SerialBlas()


def blas_for(order: int) -> AbstractContextManager[None]:
    """Hold BLAS at one thread, unless factoring a matrix of this order repays more."""
    return serial_blas if order < _THREADED_ORDER else nullcontext()


def summed(
    product: Callable[[int], np.ndarray], parts: Sequence[int], n_threads: int
) -> np.ndarray:
    """Add the parts' BLAS products in float64 and in order, so the thread count changes no bit."""
    total = np.zeros(0)
    with serial_blas, ThreadPoolExecutor(n_threads) as pool, np.errstate(all="ignore"):
        ahead = [pool.submit(product, part) for part in parts[: n_threads + 1]]
        for at in range(len(parts)):
            found = ahead.pop(0).result()
            ahead += [pool.submit(product, part) for part in parts[at + n_threads + 1 :][:1]]
            total = np.add(total, found, out=total) if at else found.astype(np.float64, copy=False)
    return total


def shared_product(A: np.ndarray, B: np.ndarray, n_threads: int) -> np.ndarray:
    """Return A @ B, with A's rows dealt in fixed parts to our own threads."""
    out, step = np.empty((len(A), B.shape[1]), np.result_type(A, B)), max(256, -(-len(A) // 8))

    def multiply(start: int) -> None:
        np.matmul(A[start : start + step], B, out=out[start : start + step])

    share(multiply, range(0, len(A), step), n_threads)
    return out


def share(work: Callable[[int], None], parts: Sequence[int], n_threads: int) -> None:
    """Do the parts on a pool of threads, each of which keeps BLAS and our kernels to itself.

    BLAS's own threads spin after a product, and would hold the cores that a kernel needs next.
    """
    with serial_blas:
        if len(parts) == 1 or n_threads == 1:
            for part in parts:
                work(part)
        else:
            with ThreadPoolExecutor(n_threads, initializer=set_max_threads, initargs=(1,)) as pool:
                list(pool.map(work, parts))
