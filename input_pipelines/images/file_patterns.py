"""Finding files by a pattern, in the same way on every system and in a bucket."""

import concurrent.futures
import fnmatch
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from estimators import files
from input_pipelines.images import folders

T = TypeVar("T")

_WILDCARD = re.compile(r"[*?\[]")
_REQUESTS_AT_ONCE = 16


def matches(directory: str, pattern: str, ignore_case: bool = True) -> list[str]:
    """Returns the visible files that match, sorted.

    Args:
        directory: Where a relative pattern starts, or '' for the working directory. It has no wildcards.
        pattern: `**` is any number of folders, and the separator is `/` or `\\`. A folder that exists is
            taken literally, even with brackets in its name.
        ignore_case: Whether `*.png` finds `A.PNG`. It applies to a wildcard for a file's name.
    """
    pattern = pattern.replace("\\", "/")
    wildcard = _WILDCARD.search(pattern)
    fixed_length = pattern.rfind("/", 0, wildcard.start() if wildcard else None) + 1
    parts = [part for part in pattern[fixed_length:].split("/") if part]
    start = pattern[:fixed_length]
    start = files.gfile.join(directory, start) if directory and start else start or directory
    found = sorted(set(_descend(re.sub(r"(?<=[^:/])/+$", "", start), parts, ignore_case)))
    return [path for path, is_file in zip(found, look_up(_is_file, found), strict=True) if is_file]


def look_up(function: Callable[[str], T], paths: Sequence[str]) -> list[T]:
    """Calls a function on each path. In a bucket each call is a round trip, so several run at once."""
    if all(map(files.is_local, paths)):
        return list(map(function, paths))
    with concurrent.futures.ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(function, paths))


def _is_file(path: str) -> bool:
    return files.gfile.exists(path) and not files.gfile.isdir(path)


def _descend(path: str, parts: list[str], ignore_case: bool) -> Iterator[str]:
    if not parts:
        yield path
        return
    part, *rest = parts
    if part == "**":
        for folder in {path, *_folders_below(path)}:
            yield from _descend(folder, rest or ["*"], ignore_case)
        return
    literal = files.gfile.join(path, part)
    if not _WILDCARD.search(part) or ("[" in part and files.gfile.exists(literal)):
        yield from _descend(literal, rest, ignore_case)
        return
    fold = str.lower if ignore_case and not rest else str
    for name in folders.visible_names(path or "."):
        if fnmatch.fnmatchcase(fold(name), fold(part)):
            yield from _descend(files.gfile.join(path, name), rest, ignore_case)


def _folders_below(directory: str) -> Iterator[str]:
    """Yields the folders, at any depth, that lead to a file."""
    top = directory or "."
    for folder in {folders.relative(path, top).rpartition("/")[0] for path in folders.walk(top)} - {""}:
        names = folder.split("/")
        yield from (files.gfile.join(directory, *names[:depth]) for depth in range(1, len(names) + 1))
