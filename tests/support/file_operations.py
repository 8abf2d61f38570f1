"""Watching, and failing, the file operations that TensorFlow makes in C++, where Python cannot patch them."""

import contextlib
import ctypes
import os
import pathlib
import shutil
import subprocess
import sys

import pytest

from tests.support import processes

_Hook = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_long, ctypes.c_long)


def run_watchable(function, scratch):
    """Calls `function(scratch)` in a process where `watched` works, and returns what it prints."""
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("This needs Linux and a C compiler.")
    library = scratch / "file_operations.so"
    source = pathlib.Path(__file__).with_suffix(".c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    code = f"""
        import pathlib
        from {function.__module__} import {function.__name__} as function
        function(pathlib.Path({str(scratch)!r}))
    """
    return processes.run_code(code, env={"LD_PRELOAD": str(library), "TF_CPP_MIN_LOG_LEVEL": "3"})


@contextlib.contextmanager
def watched(directory, react):
    """Calls `react(operation, path, offset, size)` before each operation. It may return an errno."""
    library = ctypes.CDLL(os.environ["LD_PRELOAD"])
    hook = _Hook(lambda operation, path, *extent: react(operation.decode(), path.decode(), *extent) or 0)
    library.watch(os.fsencode(directory), hook)
    try:
        yield
    finally:
        library.watch(b"", None)
