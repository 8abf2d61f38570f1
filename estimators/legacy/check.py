"""`tf1-run --check`: which of a source tree's TensorFlow names cannot be supplied."""

import ast
import functools
import os
import re
import warnings
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from estimators.compat.contrib.table import NOT_SUPPLIED
from estimators.console import printable
from estimators.errors import UsageError, did_you_mean
from estimators.legacy import runner, used_names

_MAX_SOURCE_BYTES = 10 << 20


def check(path: str) -> int:
    """Prints `file:line: problem` lines and a summary, and returns the number of problems."""
    files = list(_python_files(path)) if os.path.isdir(path) else [path]
    if not files or not os.path.exists(path):
        raise UsageError(f"There is no Python source at {path}. Give a .py file, or a folder that has some.")
    count = 0
    for file in files:
        for line, problem in _problems_in(file):
            print(printable(f"{file}:{line}: {problem}"))
            count += 1
    print(f"{count} problem{'' if count == 1 else 's'} in {len(files)} file{'' if len(files) == 1 else 's'}.")
    return count


def _python_files(directory: str) -> Iterator[str]:
    for folder, subfolders, names in os.walk(directory):
        subfolders[:] = sorted(
            name
            for name in subfolders
            if name[0] != "." and not os.path.exists(os.path.join(folder, name, "pyvenv.cfg"))
        )
        yield from (
            os.path.join(folder, name) for name in sorted(names) if name.endswith(".py") and name[0] != "."
        )


def _problems_in(file: str) -> Iterator[tuple[int, str]]:
    try:
        with open(file, "rb") as source, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Old code is full of invalid escapes.
            text = source.read(_MAX_SOURCE_BYTES + 1)
            if len(text) > _MAX_SOURCE_BYTES:
                raise ValueError(f"it is over the limit of {_MAX_SOURCE_BYTES >> 20} MiB")
            uses = used_names.find(ast.parse(text, file))
    except SyntaxError as error:
        yield error.lineno or 1, f"not checked, because this Python cannot run it: {error.msg}."
    except (OSError, ValueError, RecursionError, MemoryError) as error:
        yield 1, f"not checked: {error}."
    else:
        yield from dict.fromkeys((use.line, problem) for use in uses if (problem := problem_with(use.name)))


@functools.cache
def problem_with(dotted: str) -> str | None:
    """Looks a name up as a program under the runner would, and says what is wrong with it, if anything."""
    runner.load_tensorflow_if_started()
    from estimators.compat.required.tpu_embedding import Removed

    root, *attributes = dotted.split(".")
    found: Any = _import_as_the_program(root)
    for depth, attribute in enumerate(attributes):
        if not isinstance(found, ModuleType | type):  # An object, such as FLAGS, may gain any attribute.
            break
        name = ".".join([root, *attributes[: depth + 1]])
        try:
            found = _member(found, attribute, name)
        except (AttributeError, ImportError) as error:
            if NOT_SUPPLIED in str(error):
                return str(error)
            nearest = did_you_mean(attribute, dir(found), cutoff=0.85)
            return (
                f"{re.sub('^tensorflow', 'tf', name)} {NOT_SUPPLIED}, and {root} does not have it.{nearest}"
            )
        if isinstance(found, Removed):
            return found.explanation
    return None


def _member(owner: Any, attribute: str, name: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return getattr(owner, attribute)
        except AttributeError:
            if not isinstance(owner, ModuleType) or attribute == "__main__":  # Importing that would run it.
                raise
            return _import_as_the_program(name)


def _import_as_the_program(name: str) -> Any:
    return __import__(name, {"__name__": "__main__"}, None, ("__name__",))
