"""The compiled kernels, at the best CPU level that this machine and MLCORE_CPU allow.

``src/distance/tile.pyx`` is imported and cimported as ``mlcore._kernels.distance.tile``, but is
installed as one file per level, such as ``distance_tile_avx2``. A finder maps the one to the
other, so every kernel in a process binds to kernels of its own level.
"""

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, spec_from_file_location

ALL_LEVELS = ("baseline", "avx2", "avx512")
_SPINS = 5000
level = "baseline"


def _compiled(kernel: str, at_level: str) -> ModuleSpec | None:
    return find_spec(f"{__name__}.{kernel.replace('.', '_')}_{at_level}")


class _KernelFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        kernel = name.removeprefix(f"{__name__}.")
        if kernel == name or "." not in kernel:
            return None
        file = _compiled(kernel, level) or _compiled(kernel, "baseline")
        return spec_from_file_location(name, file.origin) if file else None


def available_levels() -> list[str]:
    """Return the levels that were built and that this CPU can run, lowest first."""
    from mlcore._kernels.common.cpu import supported_levels

    return [name for name in supported_levels() if _compiled("common.arrays", name)]


def _choose_level() -> str:
    ceiling = os.environ.get("MLCORE_CPU", "").strip().lower() or ALL_LEVELS[-1]
    if ceiling not in ALL_LEVELS:
        raise ImportError(f"MLCORE_CPU={ceiling!r} is not a CPU level; use one of {ALL_LEVELS}.")
    allowed = ALL_LEVELS[: ALL_LEVELS.index(ceiling) + 1]
    return [name for name in available_levels() if name in allowed][-1]


def _load_openmp() -> None:
    """Have idle threads sleep after a fraction of a millisecond, unless the user has chosen.

    By default GCC's spin for several. If BLAS's threads or another process hold a core, each short
    parallel loop then waits out a whole time slice. The library reads the setting as it is loaded.
    """
    ours = not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys()
    if ours:
        os.environ["GOMP_SPINCOUNT"] = str(_SPINS)
    try:
        import_module(f"{__name__}.common.parallel")
    finally:
        if ours:
            del os.environ["GOMP_SPINCOUNT"]


if not _compiled("common.cpu", "baseline"):
    raise ImportError(
        f"mlcore was imported from its source tree, {os.path.dirname(__path__[0])}, which has no "
        "compiled kernels. Run `pip install .` (or `make install`) in the checkout, then start "
        "Python in another directory, or as `python -P`."
    )
sys.meta_path.append(_KernelFinder)
level = _choose_level()
_load_openmp()
