"""Finding checkpoints, telling whole ones from damaged ones, and recovering a model directory."""

import contextlib
import dataclasses
import os
import re
import time
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import files
from estimators.console import log
from estimators.errors import Error, UsageError, first_few
from estimators.files import gfile

BASENAME = "model.ckpt"
_STATE_FILE = "checkpoint"
_DAMAGED_DIR = "damaged"
_PART = re.compile(r"\.(index|meta|data-\d{5}-of-\d{5})$")
_UNFINISHED = re.compile(r"(-\d+_temp(_[0-9a-f]+)?|\.tmp[0-9a-f]{32})$")
_WILDCARD = re.compile(r"[*?\[]")
_READER_ERRORS = (tf.errors.OpError, IndexError, RuntimeError, ValueError)
_SECS_TO_WAIT_FOR_CHIEF = 120
_CHUNK_BYTES = 16 << 20


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    path: str  # The prefix of its files, as Saver.restore takes it.
    step: int


class UnreadableCheckpointError(UsageError):
    """A checkpoint is damaged, or has vanished."""


def refuse_wildcards(path: str, setting: str) -> None:
    if found := _WILDCARD.search(path):
        raise UsageError(
            f"{setting} is {path}, but TensorFlow takes the {found[0]!r} in a checkpoint's path for a "
            "wildcard. Use a path without *, ? and [."
        )


def verify(path: str) -> Checkpoint:
    """Reads every tensor, one at a time, which checks its CRC."""
    with contextlib.suppress(*_READER_ERRORS):
        return _read_whole(path)
    # The reader reports a bucket's passing fault just as it does damage. Only damage fails twice.
    _read_files(path)
    try:
        return _read_whole(path)
    except _READER_ERRORS as error:
        raise _unreadable(path, error) from None


def peek(path: str) -> Checkpoint:
    """Reads only the step. Restoring checks what it reads, and an evaluation needs no optimizer's state."""
    with contextlib.suppress(*_READER_ERRORS):
        return _with_step(path, tf.train.NewCheckpointReader(path))
    return verify(path)


def checksums(path: str) -> bytes:
    """Returns bytes that tell this checkpoint from any other: its index, which has each tensor's CRC."""
    try:
        index = f"{path}.index"
        return files.read_bytes(index if gfile.exists(index) else path)  # The V1 format is one file.
    except tf.errors.NotFoundError as error:
        raise _unreadable(path, error) from None


def _read_whole(path: str) -> Checkpoint:
    reader = tf.train.NewCheckpointReader(path)
    for name, dtype in reader.get_variable_to_dtype_map().items():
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


def step_in_name(path: str) -> int:
    number = re.search(r"-(\d+)$", path)
    return int(number[1]) if number else 0


def candidates(model_dir: str) -> list[str]:
    """Returns the directory's checkpoints in the order to try them. They may be damaged.

    Those that the `checkpoint` file lists come first, so editing it still rolls a run back. Only their
    base names count: TF1 wrote absolute paths there, which a moved or copied directory must not follow.
    """
    names = files.names_in(model_dir)
    on_disk = {_PART.sub("", name) for name in names if _PART.search(name)}
    on_disk |= {name for name in names if re.search(r"\.ckpt(-\d+)?$", name)}  # The one-file V1 format.
    listed = _listed(model_dir)
    unlisted = sorted(on_disk - set(listed), key=lambda name: (step_in_name(name), name), reverse=True)
    return [os.path.join(model_dir, name) for name in (*listed, *unlisted)]


def _listed(model_dir: str) -> list[str]:
    try:
        state = tf.train.get_checkpoint_state(model_dir)
    except ValueError:  # The file is empty, or not text.
        state = None
    if state is None:
        return []
    paths = [state.model_checkpoint_path, *reversed(state.all_model_checkpoint_paths)]
    return list(dict.fromkeys(re.split(r"[/\\]", path)[-1] for path in paths))


def newest_whole(model_dir: str, warn: bool = True) -> Checkpoint | None:
    """Returns the newest checkpoint that can be read, or None if there never was one. Changes nothing."""
    paths = candidates(model_dir)
    for path in paths:
        try:
            return verify(path)
        except UnreadableCheckpointError as error:
            if warn:
                log.warning("%s Passing over it.", error)
    if paths:
        raise UsageError(
            f"{model_dir} has no whole checkpoint: {first_few(map(os.path.basename, paths))} cannot be read. "
            "Restore it from a backup, or use a new model_dir to start over."
        )
    return None


def resolve(location: str, setting: str) -> Checkpoint:
    """Returns the checkpoint that a user means by a prefix, a directory, or one of its files."""
    location = os.path.expanduser(location)
    refuse_wildcards(location, setting)
    if gfile.isdir(location):
        if gfile.exists(os.path.join(location, "variables", "variables.index")):  # A SavedModel.
            return verify(os.path.join(location, "variables", "variables"))
        if checkpoint := newest_whole(location):
            return checkpoint
        raise UsageError(
            f"{setting} is {location}, which holds no checkpoint. Train first, or check the path."
        )
    prefix = _PART.sub("", location)
    if not gfile.exists(prefix) and not gfile.exists(prefix + ".index"):
        nearby = candidates(os.path.dirname(prefix) or ".")
        hint = f"Beside it: {first_few(nearby)}." if nearby else "Check the path."
        raise UsageError(f"{setting} is {location}, but there is no checkpoint there. {hint}")
    return verify(prefix)


def make_current(model_dir: str, checkpoint: Checkpoint) -> None:
    """Rewrites the `checkpoint` file so that TensorFlow, too, resumes from `checkpoint`.

    Damaged checkpoints that came before it in line are moved to a subfolder, not deleted.
    """
    paths = candidates(model_dir)
    position = paths.index(checkpoint.path)
    for damaged in paths[:position]:
        _set_aside(damaged)
    if newer := [path for path in paths[position:] if step_in_name(path) > step_in_name(checkpoint.path)]:
        log.warning(
            "The file `checkpoint` names an older checkpoint than %s; following it.", first_few(newer)
        )

    # Whatever is listed will be deleted in its turn, so a checkpoint that was kept for good stays unlisted.
    current = os.path.basename(checkpoint.path)
    listed = _listed(model_dir)
    older = listed[listed.index(current) + 1 :] if current in listed else []
    state = tf.train.generate_checkpoint_state_proto("/", current, [*reversed(older), current])
    path = os.path.join(model_dir, _STATE_FILE)
    if not gfile.exists(path) or files.read_bytes(path) != str(state).encode():
        files.write_atomically(path, str(state).encode())


def wait_until_current(model_dir: str, checkpoint: Checkpoint) -> None:
    """For a worker, while the chief puts damaged checkpoints aside. A chief that has moved on will do."""
    for _ in range(_SECS_TO_WAIT_FOR_CHIEF):
        newest = newest_whole(model_dir, warn=False) or checkpoint
        if _listed(model_dir)[:1] == [os.path.basename(newest.path)]:
            return
        time.sleep(1)


def _set_aside(path: str) -> None:
    destination = os.path.join(os.path.dirname(path), _DAMAGED_DIR)
    for file in file_sizes(path):
        with files.writing(destination):
            gfile.makedirs(destination)
            gfile.rename(file, os.path.join(destination, os.path.basename(file)), overwrite=True)


def file_sizes(path: str) -> dict[str, int]:
    """Returns the size of each file that a checkpoint has at this moment."""
    directory, prefix = os.path.split(path)
    sizes = {}
    for name in files.names_in(directory or "."):
        if _PART.sub("", name) == prefix:
            with contextlib.suppress(tf.errors.NotFoundError):
                sizes[os.path.join(directory, name)] = gfile.stat(os.path.join(directory, name)).length
    return sizes


def remove_unfinished(model_dir: str) -> list[str]:
    """Deletes the temporary files of saves that never finished, and returns their names."""
    unfinished = [
        name
        for name in files.names_in(model_dir)
        if name.startswith((BASENAME, _STATE_FILE)) and _UNFINISHED.search(name)
    ]
    for name in unfinished:
        files.remove(os.path.join(model_dir, name))
    return unfinished
