"""Run code in a fresh interpreter, on the installed mlcore."""

import os
import subprocess
import sys
import textwrap


def run_python(code, *arguments, env=None, check=True):
    done = subprocess.run(
        [sys.executable, "-P", "-c", textwrap.dedent(code), *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert not (check and done.returncode), done.stderr
    return done
