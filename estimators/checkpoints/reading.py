"""Telling an intact checkpoint from a damaged one, with as little reading as that allows."""

import contextlib
import dataclasses
import math
import os
import re
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import files
from estimators.errors import LFS_POINTER, Error, UsageError
from estimators.files import gfile

SUFFIX = re.compile(r"\.(index|meta|data-\d{5}-of-\d{5})$")
_READER_ERRORS = (tf.errors.OpError, IndexError, RuntimeError, ValueError)
_CHUNK_BYTES = 16 << 20
_MAX_POINTER_BYTES = 1024
# What TensorFlow's gs:// reader fetches for any read. Checking a smaller checkpoint costs one request.
LARGE_BYTES = 64 << 20


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    path: str  # The prefix of its files, as Saver.restore takes it.
    step: int


class UnreadableCheckpointError(UsageError):
    """A checkpoint is damaged, or has vanished."""


# The verdicts on large checkpoints, by their path and the size and time of their files.
_verdicts: dict[object, Checkpoint | UnreadableCheckpointError] = {}


def verify(path: str, *, restore_failed: bool = False) -> Checkpoint:
    """Reads every tensor, which checks its CRC, and raises UnreadableCheckpointError for any damage.

    A large checkpoint is checked once in a process. In a bucket only its index and its size are checked,
    since restoring downloads it and checks each CRC anyway. If that fails, pass `restore_failed`.
    """
    stats = _file_stats(path)
    size = sum(stat.length for name, stat in stats.items() if not name.endswith(".meta"))
    if size <= LARGE_BYTES:
        return _read_or_explain(path)
    identity = (path, tuple((name, stat.length, stat.mtime_nsec) for name, stat in stats.items()))
    if restore_failed or identity not in _verdicts:
        quickly = None if restore_failed or files.is_local(path) else _check_size(path, size)
        try:
            _verdicts[identity] = quickly or _read_or_explain(path)
        except UnreadableCheckpointError as error:
            _verdicts[identity] = error
    verdict = _verdicts[identity]
    if isinstance(verdict, UnreadableCheckpointError):
        raise verdict
    return verdict


def peek(path: str) -> Checkpoint:
    """Reads only the step. Restoring checks what it reads, and an evaluation needs no optimizer's state."""
    with contextlib.suppress(*_READER_ERRORS):
        return _with_step(path, tf.train.NewCheckpointReader(path))
    return verify(path, restore_failed=True)


def checksums(path: str) -> bytes:
    """Returns bytes that tell this checkpoint from any other: its index, which has each tensor's CRC."""
    try:
        index = f"{path}.index"
        return files.read_bytes(index if gfile.exists(index) else path)  # The V1 format is one file.
    except tf.errors.NotFoundError as error:
        raise _unreadable(path, error) from None


def has_readable_index(path: str) -> bool:
    with contextlib.suppress(*_READER_ERRORS):
        return bool(tf.train.NewCheckpointReader(path).get_variable_to_shape_map())
    return False


def step_in_name(path: str) -> int:
    number = re.search(r"-(\d+)$", path)
    return int(number[1]) if number else 0


def file_sizes(path: str) -> dict[str, int]:
    """Returns the size of each file that a checkpoint has at this moment."""
    return {name: stat.length for name, stat in _file_stats(path).items()}


def _file_stats(path: str) -> dict[str, Any]:
    directory, prefix = os.path.split(path)
    stats = {}
    for name in files.names_in(directory or "."):
        if SUFFIX.sub("", name) == prefix:
            with contextlib.suppress(tf.errors.NotFoundError):
                stats[gfile.join(directory, name)] = gfile.stat(gfile.join(directory, name))
    return stats


def _check_size(path: str, size: int) -> Checkpoint | None:
    """Returns None if the checkpoint may be damaged."""
    with contextlib.suppress(*_READER_ERRORS):
        reader = tf.train.NewCheckpointReader(path)
        shapes = reader.get_variable_to_shape_map()
        dtypes = reader.get_variable_to_dtype_map()
        numbers = [name for name, dtype in dtypes.items() if dtype.is_floating or dtype.is_integer]
        if sum(math.prod(shapes[name]) * dtypes[name].size for name in numbers) <= size:
            return _with_step(path, reader)
    return None


def _read_or_explain(path: str) -> Checkpoint:
    with contextlib.suppress(*_READER_ERRORS):
        return _read_tensors(path)
    # The reader reports a bucket's transient fault just as it does damage. Only damage fails twice.
    _read_files(path)
    try:
        return _read_tensors(path)
    except _READER_ERRORS as error:
        _refuse_lfs_pointers(path)
        raise _unreadable(path, error) from None


def _refuse_lfs_pointers(path: str) -> None:
    for name, size in file_sizes(path).items():
        with contextlib.suppress(tf.errors.NotFoundError):
            if size < _MAX_POINTER_BYTES and files.read_bytes(name).startswith(LFS_POINTER):
                raise UsageError(f"{name} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")


def _read_tensors(path: str) -> Checkpoint:
    reader = tf.train.NewCheckpointReader(path)
    # Sorted, as they are stored. A bucket's reader would fetch a new block at each jump.
    for name, dtype in sorted(reader.get_variable_to_dtype_map().items()):
        if dtype != tf.variant:  # A saved iterator, which Python cannot read.
            reader.get_tensor(name)
    return _with_step(path, reader)


def _with_step(path: str, reader: Any) -> Checkpoint:
    has_step = reader.has_tensor("global_step")
    return Checkpoint(path, int(reader.get_tensor("global_step")) if has_step else step_in_name(path))


def _read_files(path: str) -> None:
    try:
        for name in file_sizes(path):
            with contextlib.suppress(tf.errors.NotFoundError), gfile.GFile(name, "rb") as file:
                while file.read(_CHUNK_BYTES):
                    pass
    except tf.errors.OpError as error:
        raise Error(
            f"Could not read {path}: {files.reason(error)}. Check permissions and the network, and retry."
        ) from error


def _unreadable(path: str, error: Exception) -> UnreadableCheckpointError:
    why = files.reason(error) if isinstance(error, tf.errors.OpError) else error
    return UnreadableCheckpointError(f"Checkpoint {path} is damaged or gone ({why}).")
