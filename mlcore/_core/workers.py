"""Work that runs beside other work in one process."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from mlcore._core.blas import serial_blas
from mlcore._kernels.common.parallel import max_threads, set_max_threads


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold our kernels and BLAS to the calling thread."""
    before = max_threads()
    set_max_threads(1)
    try:
        with serial_blas:
            yield
    finally:
        set_max_threads(before)


def is_dask_task() -> bool:
    """Say whether a Dask worker is running this; it already runs a task on each of its cores."""
    if "distributed" not in sys.modules:
        return False
    try:
        sys.modules["distributed"].get_worker()
    except ValueError:
        return False
    return True
