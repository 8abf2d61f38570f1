"""Timing a call, and running a command in a fresh process."""

import dataclasses
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

from benchmarks import workloads

_BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024
_LAUNCHED_AT = "BENCHMARK_LAUNCHED_AT"


@dataclasses.dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float  # Resident memory.

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.peak_gb:.1f} GB at the peak"


def run_python(
    *arguments: str, quiet: bool = False, python: str = sys.executable, output: Any = None
) -> Cost:
    """With `quiet`, the log is shown only if the command fails."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.time()
        environment = {**os.environ, _LAUNCHED_AT: str(start)}
        process = subprocess.Popen(
            [python, *arguments], stdout=output, stderr=log if quiet else None, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        if code := os.waitstatus_to_exitcode(status):
            log.seek(0)
            sys.stderr.write(log.read())
            raise subprocess.CalledProcessError(code, process.args)
    return Cost(time.time() - start, usage.ru_maxrss * _BYTES_PER_UNIT / 1e9)


def figures_of(module: str, *arguments: str, python: str = sys.executable) -> dict[str, float]:
    """Runs a benchmark, and returns what it passed to `report`."""
    with tempfile.TemporaryFile("w+") as output:
        run_python("-m", f"benchmarks.{module}", *arguments, quiet=True, python=python, output=output)
        output.seek(0)
        return json.loads(output.readlines()[-1])


def report(**figures: float) -> None:
    print(json.dumps(figures), flush=True)


def launched_at() -> float:
    """When `run_python` started this process, by `time.time`."""
    return float(os.environ[_LAUNCHED_AT])


def peak_gb() -> float:
    """Of this process, so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _BYTES_PER_UNIT / 1e9


def median_seconds(step: Callable[[], object], warm_up: int = 2, at_least_secs: float = 8) -> float:
    """Of three calls or more, after `warm_up` that are not counted."""
    for _ in range(warm_up):
        step()
    times: list[float] = []
    while len(times) < 3 or sum(times) < at_least_secs:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def product_gflops(multiply: Callable[[], object]) -> float:
    """`multiply` squares a matrix of `workloads.PRODUCT_SIDE`."""
    return 2 * workloads.PRODUCT_SIDE**3 / median_seconds(multiply, at_least_secs=1) / 1e9
