"""Turning the bytes of a user's file into text."""

import json
import re

from estimators.errors import LFS_POINTER, UsageError


def encoding_of(start: bytes) -> str:
    """Returns the encoding of a file that starts with these bytes: UTF-8, UTF-16 or UTF-32."""
    return json.detect_encoding(start)


def decode(data: bytes, path: str) -> str:
    """Returns a file's text, with Unix line ends and without a byte-order mark."""
    refuse_lfs_pointer(data, path)
    try:
        return re.sub(r"\r\n?", "\n", data.decode(encoding_of(data)))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def refuse_lfs_pointer(start: bytes, path: str) -> None:
    """Names the stub that a Git clone holds in place of a large file. It takes the first 32 bytes or more."""
    if start.startswith(LFS_POINTER):
        raise LfsPointerError(
            f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository."
        )


class LfsPointerError(UsageError):
    """Not a bad record to skip: the data has not been downloaded."""
