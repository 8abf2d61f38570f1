"""What kind of CPU this is."""

import contextlib
import functools
import pathlib
import platform


def is_x86() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


@functools.cache
def lacks_avx512() -> bool:
    """Whether it is an x86 without it. Off Linux it says yes, which picks kernels that never crawl."""
    with contextlib.suppress(OSError):
        if {"avx512f", "avx512bw"} <= set(pathlib.Path("/proc/cpuinfo").read_text().split()):
            return False
    return is_x86()
