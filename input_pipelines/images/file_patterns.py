"""Finding files by a pattern within a folder whose own name is never taken for a pattern."""

import fnmatch
import os
import re
from collections.abc import Iterator

from estimators import files
from input_pipelines.images import image_files

_WILDCARD = re.compile(r"[*?\[]")


def matches(directory: str, pattern: str) -> list[str]:
    """Returns the visible files that fit, sorted. `**` is any number of folders.

    The separator is `/` or `\\`. A wildcard for a file's name ignores case, so `*.png` finds `A.PNG`.
    """
    pattern = pattern.replace("\\", "/")
    wildcard = _WILDCARD.search(pattern)
    fixed_length = pattern.rfind("/", 0, wildcard.start() if wildcard else None) + 1
    parts = [part for part in pattern[fixed_length:].split("/") if part]
    start = os.path.join(directory, pattern[:fixed_length]) if fixed_length else directory
    return sorted(set(_descend(re.sub(r"(?<=[^:/])/+$", "", start), parts)))


def _descend(path: str, parts: list[str]) -> Iterator[str]:
    if not parts:
        if files.gfile.exists(path) and not files.gfile.isdir(path):
            yield path
        return
    part, *rest = parts
    if part == "**":
        for folder in {path, *_folders_below(path)}:
            yield from _descend(folder, rest or ["*"])
    elif not _WILDCARD.search(part):
        yield from _descend(os.path.join(path, part), rest)
    else:
        fold = str if rest else str.lower
        for name in image_files.visible_names(path or "."):
            if fnmatch.fnmatchcase(fold(name), fold(part)):
                yield from _descend(os.path.join(path, name), rest)


def _folders_below(directory: str) -> Iterator[str]:
    """Those that lead to a file."""
    top = directory or "."
    for folder in {os.path.dirname(path) for path in image_files.walk(top)} - {top}:
        names = folder[len(top) :].strip("/").split("/")
        yield from (os.path.join(directory, *names[:depth]) for depth in range(1, len(names) + 1))
