"""File access that works alike on local disks and in buckets."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from estimators.errors import Error, UsageError

gfile = tf.io.gfile

DRAFT_SUFFIX = r"\.tmp[0-9a-f]{32}"  # Of a file that is being replaced, by TensorFlow or by us.
_MAX_JSON_BYTES = 64 << 20


def is_local(path: str) -> bool:
    return "://" not in path


def is_directory(path: str) -> bool:
    """As `gfile.isdir`, which answers False when a bucket denies access. This raises the error."""
    return (is_local(path) or gfile.exists(path)) and gfile.isdir(path)


def names_in(directory: str) -> list[str]:
    """Returns the sorted names in a directory, or none if it is absent. No character is a wildcard."""
    if not is_directory(directory):
        return []
    try:
        return sorted(name.rstrip("/") for name in gfile.listdir(directory))
    except UnicodeDecodeError as error:
        raise UsageError(
            f"{directory} has a file whose name is not UTF-8: {ascii(error.object)[1:]}. Rename it."
        ) from None


def read_bytes(path: str) -> bytes:
    with gfile.GFile(path, "rb") as file:
        return file.read()


def read_json(path: str, max_bytes: int = _MAX_JSON_BYTES) -> Any:
    """Returns a JSON file's content. A file that is too large or is not JSON gets a plain message."""
    if gfile.stat(path).length > max_bytes:
        raise UsageError(f"{path} is over the limit of {max_bytes >> 20} MiB. Is it the right file?")
    try:
        return json.loads(read_bytes(path))  # Given bytes, `json` handles a BOM and UTF-16.
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}. Fix it, or delete it.") from None


def read_versioned_json(path: str, newest_format: int) -> dict[str, Any] | None:
    """Returns a JSON object that this project wrote, or None if the file is absent."""
    if not gfile.exists(path):
        return None
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise UsageError(f'{path} has no "format" number, so it is not ours. Fix it, or move it away.')
    if content["format"] > newest_format:
        raise UsageError(
            f"{path} has format {content['format']}, and this release reads up to {newest_format}. "
            "Upgrade tf1-estimators."
        )
    return content


def write_json(path: str, content: Any) -> None:
    write_atomically(path, (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode())


def write_atomically(path: str, content: bytes) -> None:
    """Replaces a file so that readers see the old content or the new, never a part."""
    draft = f"{path}.tmp{uuid.uuid4().hex}"
    with writing(path):
        try:
            with gfile.GFile(draft, "wb") as file:
                file.write(content)
            gfile.rename(draft, path, overwrite=True)
        except BaseException:
            remove(draft)
            raise


def append_line(path: str, line: str) -> None:
    existing = read_bytes(path) if gfile.exists(path) else b""
    # A writer that was killed may have left half a line.
    addition = (b"" if existing.endswith(b"\n") or not existing else b"\n") + line.encode() + b"\n"
    if not is_local(path):  # Buckets cannot append.
        write_atomically(path, existing + addition)
        return
    with writing(path), gfile.GFile(path, "ab") as file:
        file.write(addition)


def remove(path: str) -> None:
    """Deletes a file or a tree, if it is there."""
    with contextlib.suppress(tf.errors.NotFoundError):
        (gfile.rmtree if gfile.isdir(path) else gfile.remove)(path)


@contextlib.contextmanager
def writing(path: str) -> Iterator[None]:
    """Turns a failed write into a plain message."""
    try:
        yield
    except tf.errors.OpError as error:
        raise Error(
            f"Could not write {path}: {reason(error)}. Check free space and permissions, then run again."
        ) from error


def check_can_create(directory: str, setting: str) -> None:
    """Refuses now a local directory that could not be written later. Creates nothing."""
    if not is_local(directory):
        return
    missing = _missing_directories(directory)
    existing = os.path.dirname(missing[-1]) if missing else directory
    if not os.path.isdir(existing):
        raise UsageError(f"{setting} is {directory}, but {existing} is not a directory. Give another path.")
    if not os.access(existing, os.W_OK):
        raise UsageError(f"{setting} is {directory}, but {existing} is not writable. Give another path.")


@contextlib.contextmanager
def output_directory(path: str, setting: str) -> Iterator[None]:
    """Creates a directory, and takes it away again if the work fails before anything is in it."""
    check_can_create(path, setting)
    created = _missing_directories(path) if is_local(path) else []
    try:
        gfile.makedirs(path)
    except tf.errors.OpError as error:
        raise UsageError(f"{setting} is {path}, which cannot be created: {reason(error)}.") from None
    try:
        yield
    except BaseException:
        with contextlib.suppress(OSError):
            for directory in created:
                os.rmdir(directory)
        raise


def _missing_directories(path: str) -> list[str]:
    """Returns the directories that creating `path` would make, the innermost first."""
    path = os.path.abspath(path)
    return [] if os.path.lexists(path) else [path, *_missing_directories(os.path.dirname(path))]


def reason(error: tf.errors.OpError) -> str:
    """Returns the line of a TensorFlow error that says what happened, without the stack of the op."""
    lines = [line.strip() for line in error.message.splitlines() if line.strip()]
    before_marker = [lines[i - 1] for i, line in enumerate(lines) if i and line.startswith("[[")]
    return (before_marker or lines or [type(error).__name__])[0].rstrip(".")


@contextlib.contextmanager
def published_together(output_dir: str) -> Iterator[str]:
    """Yields a folder whose files move to `output_dir` only if all goes well."""
    draft_dir = gfile.join(output_dir, ".unfinished")
    with output_directory(output_dir, "output_dir"), writing(output_dir):
        remove(draft_dir)  # From a run that was killed.
        gfile.makedirs(draft_dir)
        try:
            yield draft_dir
            _move_content(draft_dir, output_dir)
        finally:
            remove(draft_dir)


def _move_content(source_dir: str, target_dir: str) -> None:
    for name in names_in(source_dir):
        source, target = gfile.join(source_dir, name), gfile.join(target_dir, name)
        if not is_local(source) and gfile.isdir(source):  # Not every bucket renames folders.
            gfile.makedirs(target)
            _move_content(source, target)
        else:
            gfile.rename(source, target, overwrite=True)
