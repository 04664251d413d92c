"""Refuse a result that cannot fit in memory, before the work starts."""

import math
import os
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def memory_limit() -> int:
    """Return the bytes of physical memory, or the container's limit if that is lower."""
    texts = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *(int(text) for text in texts if text.isdigit())])


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise MemoryError if ``n_bytes`` exceed the limit.

    The allocator cannot be trusted to: it promises pages, and the process is killed on using them.
    """
    if n_bytes > memory_limit():
        raise MemoryError(
            f"{what} would take about {n_bytes / 2**30:,.1f} GiB, and this machine has "
            f"{memory_limit() / 2**30:,.1f} GiB. {remedy}"
        )


def empty_result(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Return ``np.empty(shape, dtype)`` if it fits in memory."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    if n_bytes > memory_limit():
        require_memory(n_bytes, f"A result of shape {shape}", "Pass the rows in batches.")
    return np.empty(shape, dtype)


def aligned_zeros(n_rows: int, width: int) -> np.ndarray:
    """Return a float32 matrix that starts on a cache line."""
    buffer = np.zeros(n_rows * width + 16, np.float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :][: n_rows * width].reshape(n_rows, width)
