import os
import shutil
import subprocess
import sys

import pytest
from processes import run_python

from mlcore import _kernels
from mlcore._kernels.common import cpu, parallel

LEVELS = _kernels.available_levels()


@pytest.mark.parametrize("level", [level for level in LEVELS if level != _kernels.level])
def test_kernel_tests_pass_at_the_other_levels(level, pytestconfig):
    """A process binds to one level, so each of the others gets a pytest run of its own."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "pytest", "-q", "-m", "kernel", "-p", "no:cacheprovider"],
        cwd=pytestconfig.rootpath,
        env={**os.environ, "MLCORE_CPU": level},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-4000:]


@pytest.mark.parametrize("level", LEVELS)
def test_the_environment_lowers_the_level(level):
    code = """
        import mlcore
        from mlcore._kernels.common import arrays
        mlcore.show_config()
        print(arrays.__file__)
    """
    printed = run_python(code, env={"MLCORE_CPU": level}).stdout
    assert f"CPU level: {level} " in printed
    assert f"common_arrays_{level}." in printed


def test_the_environment_cannot_raise_the_level():
    code = "import mlcore; print(mlcore._kernels.level)"
    assert run_python(code, env={"MLCORE_CPU": "avx512"}).stdout.strip() == LEVELS[-1]


def test_an_unknown_level_is_refused():
    done = run_python("import mlcore", env={"MLCORE_CPU": "sse9"}, check=False)
    assert "MLCORE_CPU='sse9' is not a CPU level" in done.stderr


def test_the_unbuilt_source_tree_says_what_to_do(tmp_path, pytestconfig):
    shutil.copytree(pytestconfig.rootpath / "mlcore", tmp_path / "mlcore")
    done = run_python("import mlcore", env={"PYTHONPATH": str(tmp_path)}, check=False)
    assert "Run `pip install .`" in done.stderr


@pytest.mark.skipif("Clang" in cpu.compiler or not parallel.has_openmp, reason="is GCC's setting")
@pytest.mark.parametrize(("given", "spins"), [({}, "5000"), ({"GOMP_SPINCOUNT": "77"}, "77")])
def test_idle_threads_spin_briefly_unless_the_user_has_chosen(given, spins, monkeypatch):
    for name in ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT"):
        monkeypatch.delenv(name, raising=False)
    code = "import os, mlcore; print(os.environ.get('GOMP_SPINCOUNT'))"
    done = run_python(code, env=given | {"OMP_DISPLAY_ENV": "verbose"})
    assert f"GOMP_SPINCOUNT = '{spins}'" in done.stderr
    assert done.stdout.strip() == str(given.get("GOMP_SPINCOUNT"))
