"""Running Python in a process of its own."""

import contextlib
import os
import pathlib
import socket
import subprocess
import sys
import textwrap

ROOT = pathlib.Path(__file__).parents[2]


def environment(**extra):
    """A user's environment: without what conftest.py and install() put into ours."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    return {**inherited, "PYTHONPATH": str(ROOT), **extra}


def python(*arguments, env=None, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment(**env or {}), capture_output=True, text=True, **options)


def run_code(code, **options):
    """Returns the standard output of a script that has to succeed."""
    result = python("-c", textwrap.dedent(code), **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@contextlib.contextmanager
def started(*arguments, env=None, **options):
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(
        command, env=environment(**env or {}), stderr=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, text):
    seen = ""
    for line in process.stderr:
        seen += line
        if text in line:
            return seen
    raise AssertionError(f"The process ended without logging {text!r}:\n{seen}")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
