"""Timing a command in a fresh process."""

import dataclasses
import os
import subprocess
import sys
import time


@dataclasses.dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float  # Resident memory.

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.peak_gb:.1f} GB at the peak"


def run_python(*arguments: str, quiet: bool = False) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stderr=subprocess.DEVNULL if quiet else None)
    _, status, usage = os.wait4(process.pid, 0)
    if code := os.waitstatus_to_exitcode(status):
        raise subprocess.CalledProcessError(code, process.args)
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - start, usage.ru_maxrss * bytes_per_unit / 1e9)
