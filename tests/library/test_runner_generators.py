"""Under `tf1-run`, a StopIteration ends a generator of the user's, as it did up to Python 3.6."""

import json
import os

import pytest

from tests.support import processes
from tests.support.runner import PROGRAMS, RUNNER, tf1_run, write

# What generator_values.py prints on Python 3.6.15.
ON_PYTHON_3_6 = {
    "helper": [[2, 1], "Its docstring."],
    "next": [[0, 1], [2, 3]],
    "value": [[1], ["closed", 7]],
    "expression": [0, 1, 2],
    "function": "StopIteration",
    "with": ["StopIteration", "StopIteration"],
    "other errors": ["RuntimeError", "RuntimeError"],
}
READER = "def rows():\n    yield 1\n    raise StopIteration\n"
PRINT_ROWS = "import reader; print(list(reader.rows()))"


@pytest.mark.parametrize("arguments", [["generator_values.py"], ["-m", "generator_values"]])
def test_generators_end_as_on_python_3_6(arguments):
    assert json.loads(tf1_run(*arguments, cwd=PROGRAMS).stdout) == ON_PYTHON_3_6


def test_plain_python_and_the_runner_do_not_share_cached_code(tmp_path):
    write(tmp_path, {"run.py": PRINT_ROWS, "reader.py": READER})
    for _ in range(2):
        assert tf1_run("run.py", cwd=tmp_path).stdout == "[1]\n"
        assert "generator raised StopIteration" in processes.python("run.py", cwd=tmp_path).stderr


def test_an_installed_package_is_rewritten_only_on_request(tmp_path):
    program = f"import sys; sys.path.append({os.fspath(tmp_path / 'site-packages')!r}); {PRINT_ROWS}"
    write(tmp_path, {"run.py": program, "site-packages/reader.py": READER})
    assert "--tf1_packages" in processes.python(*RUNNER, "run.py", cwd=tmp_path).stderr
    assert tf1_run("--tf1_packages=reader", "run.py", cwd=tmp_path).stdout == "[1]\n"


def test_a_traceback_keeps_its_lines(tmp_path):
    write(tmp_path, {"run.py": PRINT_ROWS, "reader.py": "def rows():\n    yield 1\n    yield 1 / 0\n"})
    assert 'reader.py", line 3, in rows' in processes.python(*RUNNER, "run.py", cwd=tmp_path).stderr
