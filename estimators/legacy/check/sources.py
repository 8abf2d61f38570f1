"""Finding and parsing the Python files to check."""

import ast
import os
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from estimators.errors import UsageError
from estimators.legacy import advice, own_packages
from estimators.legacy.libraries import old_protos

_MAX_SOURCE_BYTES = 10 << 20


class Source(NamedTuple):
    """A file, with either its tree or the reason why it has none."""

    path: str
    tree: ast.Module | None
    is_old_proto: bool = False
    error: str = ""
    error_line: int = 1


def read(path: str) -> list[Source]:
    """Returns every Python file of a folder; or a script, with the files beside it that it imports."""
    if os.path.isdir(path):
        sources = [_parse(file) for file in _python_files(path)]
    else:
        sources = _with_imports(path) if os.path.exists(path) else []
    if not sources:
        raise UsageError(f"There is no Python source at {path}. Give a .py file, or a folder that has some.")
    return sources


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


def _with_imports(script: str) -> list[Source]:
    roots = [os.path.dirname(script), "", *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    found: dict[str, Source] = {}
    pending = [script]
    while pending:
        file = pending.pop(0)
        if (real := os.path.realpath(file)) not in found and not own_packages.is_ours({"__file__": real}):
            found[real] = _parse(file)
            pending += _imported_files(found[real], roots)
    return list(found.values())


def _imported_files(source: Source, roots: list[str]) -> Iterator[str]:
    for node in ast.walk(source.tree) if source.tree else ():
        if isinstance(node, ast.Import):
            modules, folders = [alias.name for alias in node.names], roots
        elif isinstance(node, ast.ImportFrom):
            modules = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
            package = os.path.join(os.path.dirname(source.path), *[os.pardir] * (node.level - 1))
            folders = [package] if node.level else roots
        else:
            continue
        for module in modules:
            yield from next(filter(None, (_files_of(module, folder) for folder in folders)), ())


def _files_of(module: str, folder: str) -> list[str]:
    """Returns the files that importing `module` from `folder` runs: its packages' and its own."""
    parts = module.split(".")
    stems = (os.path.join(folder, *parts[:end]) for end in range(1, len(parts) + 1))
    candidates = (file for stem in stems for file in (os.path.join(stem, "__init__.py"), f"{stem}.py"))
    return [os.path.normpath(file) for file in candidates if os.path.isfile(file)]


def _parse(path: str) -> Source:
    try:
        with open(path, "rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Old code is full of invalid escapes.
            text = file.read(_MAX_SOURCE_BYTES + 1)
            if len(text) > _MAX_SOURCE_BYTES:
                raise ValueError(f"it is over the limit of {_MAX_SOURCE_BYTES >> 20} MiB")
            return Source(path, ast.parse(text, path), path.endswith("_pb2.py") and old_protos.is_old(text))
    except SyntaxError as error:
        reason = f"This Python cannot run the file: {error.msg.partition('.')[0]}. {advice.PYTHON_2}"
        return Source(path, None, error=reason, error_line=error.lineno or 1)
    except (OSError, ValueError, RecursionError, MemoryError) as error:
        return Source(path, None, error=f"The file could not be checked: {error}.")
