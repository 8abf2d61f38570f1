"""Listing the files in a folder, on a local disk or in a bucket."""

import os
from collections.abc import Iterator

from estimators import files

_IMAGE_EXTENSIONS = tuple(".jpg .jpeg .jpe .jfif .png .bmp .gif .tif .tiff .webp .ppm .pgm".split())  # noqa: SIM905
_SYSTEM_NAMES = ("thumbs.db", "desktop.ini", "__macosx", "@eadir")


def visible_names(directory: str) -> list[str]:
    """Returns a folder's sorted names, without hidden files and those that operating systems add."""
    return [
        name for name in files.names_in(directory) if name[0] != "." and name.lower() not in _SYSTEM_NAMES
    ]


def is_image_name(name: str) -> bool:
    return name.lower().endswith(_IMAGE_EXTENSIONS)


def walk(directory: str, ancestors: tuple[str, ...] = ()) -> Iterator[str]:
    """Yields the visible files at any depth, in a fixed order."""
    identity = os.path.realpath(directory) if files.is_local(directory) else directory
    if identity in ancestors:  # A link back up the tree.
        return
    for name in visible_names(directory):
        path = files.gfile.join(directory, name)
        if not is_image_name(name) and files.gfile.isdir(path):
            yield from walk(path, (*ancestors, identity))
        else:
            yield path


def relative(path: str, directory: str) -> str:
    """Returns the rest of a path that starts with `directory`, with / as the separator on every system."""
    return path.removeprefix(directory).replace(os.sep, "/").lstrip("/")
