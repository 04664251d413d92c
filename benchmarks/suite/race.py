"""Race mlcore against its rivals: ``python -m suite.race [FILTER]``, a regular expression.

Each contender runs in its own process with every core, and its best time counts.
"""

import argparse
import json
import logging
import re
import subprocess
import sys
import time
from typing import Any

from .datasets import UnavailableError
from .workload import Workload
from .workloads import WORKLOADS

MIN_SECONDS = 0.5  # a call is repeated for at least this long,
MIN_RUNS, MAX_SECONDS = 5, 3.0  # and at least this often unless that takes longer than this
TIMEOUT = 180


class FallbackWatch(logging.Handler):
    """scikit-learn-intelex hands a task to scikit-learn with nothing but a log line."""

    seen = False

    def emit(self, record: logging.LogRecord) -> None:
        self.seen |= "fallback" in record.getMessage()


def measure(workload: Workload, contender: str) -> dict[str, Any]:
    """Return the best time and the quality of one contender, or why there are none."""
    try:
        data = workload.data()
        run = workload.contenders[contender](*data)
    except (ImportError, UnavailableError) as error:
        return {"absent": str(error)}
    log, watch = logging.getLogger("sklearnex"), FallbackWatch()
    log.handlers, level = [watch], log.level
    log.setLevel(logging.INFO)
    times: list[float] = []
    spent = 0.0
    while spent < MIN_SECONDS or (len(times) < MIN_RUNS and spent < MAX_SECONDS):
        result = None  # so that freeing the last result is not timed
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
        spent += times[-1]
        log.setLevel(level)
    quality = float(workload.quality(result, *data))
    return {"seconds": min(times), "quality": quality, "fell_back": watch.seen}


def measure_apart(workload: Workload, contender: str) -> dict[str, Any]:
    """Call ``measure`` in a new process."""
    command = [sys.executable, "-m", __spec__.name, workload.name, "--contender", contender]
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        return {"absent": f"stopped after {TIMEOUT} s"}
    except subprocess.CalledProcessError:
        if contender == "mlcore":
            raise
        return {"absent": "it failed"}
    return json.loads(done.stdout.splitlines()[-1])


def duration(seconds: float) -> str:
    """Write a time in the unit that suits it."""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.3g} {unit}"


def race(workload: Workload) -> None:
    """Print each contender's time and quality, then our ratio to the fastest rival."""
    print(workload.name, flush=True)
    seconds = {}
    for contender in workload.contenders:
        found = measure_apart(workload, contender)
        if "absent" in found:
            line = f"not run: {found['absent']}"
        else:
            seconds[contender] = found["seconds"]
            line = (
                f"{duration(found['seconds']):>9}  {workload.quality_name} {found['quality']:.6g}"
            )
            line += "  (fell back to scikit-learn)" * found["fell_back"]
        print(f"  {contender:<12}{line}", flush=True)
    ours = seconds.pop("mlcore", None)
    if ours and seconds:
        rival = min(seconds, key=seconds.__getitem__)
        ratio = seconds[rival] / ours
        verdict = "met" if ratio >= workload.target else "MISSED"
        print(f"  => {ratio:.2f}x {rival}; target {workload.target:g}x {verdict}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="")
    parser.add_argument("--contender", help="time only this one, here, on the named workload")
    options = parser.parse_args()
    if options.contender:
        print(json.dumps(measure(WORKLOADS[options.filter], options.contender)))
        return
    chosen = [row for name, row in WORKLOADS.items() if re.search(options.filter, name)]
    if not chosen:
        parser.error(f"no workload matches {options.filter!r}; there are: {', '.join(WORKLOADS)}")
    for workload in chosen:
        race(workload)


if __name__ == "__main__":
    main()
