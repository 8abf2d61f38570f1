"""What kind of CPU this is."""

import contextlib
import functools
import os
import pathlib
import platform


def is_x86() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


@functools.cache
def lacks_avx512() -> bool:
    """Returns whether oneDNN has to do without AVX-512. Off Linux it says yes, which is the safe answer."""
    if os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper().startswith(("SSE", "AVX2")):
        return True
    with contextlib.suppress(OSError):
        if {"avx512f", "avx512bw"} <= set(pathlib.Path("/proc/cpuinfo").read_text().split()):
            return False
    return is_x86()
