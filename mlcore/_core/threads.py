"""How many threads a call may use."""

import os

from joblib import cpu_count

from mlcore._kernels.common.parallel import has_openmp, max_threads

_CORES = cpu_count()  # honours the affinity mask and container quotas
# Threads far beyond the cores gain nothing, and OpenMP aborts if it cannot start them.
_ceiling = 4 * _CORES if has_openmp else 1


def _stay_serial() -> None:
    """A forked child inherits OpenMP's pool without its threads, and would wait for them."""
    global _ceiling
    _ceiling = 1


os.register_at_fork(after_in_child=_stay_serial)


def thread_count(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``: None and -1 are all the usable cores, -2 all but one, and so on."""
    if n_jobs is None:
        return min(max_threads(), _CORES, _ceiling)
    if n_jobs < 0:
        return max(1, thread_count(None) + 1 + n_jobs)
    return max(1, min(n_jobs, _ceiling))
