"""Finding the checkpoint that a model directory, or a path that a user gave, stands for."""

import os
import re

from estimators import files
from estimators.checkpoints import saved_settings, state_file
from estimators.checkpoints.reading import (
    SUFFIX,
    Checkpoint,
    UnreadableCheckpointError,
    has_readable_index,
    step_in_name,
    verify,
)
from estimators.console import log
from estimators.errors import UsageError, first_few
from estimators.files import gfile

BASENAME = "model.ckpt"
_WILDCARD = re.compile(r"[*?\[]")


def refuse_wildcards(path: str, setting: str) -> None:
    if found := _WILDCARD.search(path):
        raise UsageError(
            f"{setting} is {path}, but TensorFlow takes the {found[0]!r} in a checkpoint's path for a "
            "wildcard. Use a path without *, ? and [."
        )


def candidates(model_dir: str) -> list[str]:
    """Returns the directory's checkpoints in the order to try them. They may be damaged.

    Those that the `checkpoint` file lists come before the others, so editing it rolls a run back. Only a
    save that was killed before it could list its checkpoint comes earlier.
    """
    names = files.names_in(model_dir)
    listed = state_file.read(model_dir) if names else []
    on_disk = {SUFFIX.sub("", name) for name in names if SUFFIX.search(name)}
    on_disk |= {name for name in names if re.search(r"\.ckpt(-\d+)?$", name)}  # The one-file V1 format.
    unlisted = sorted(on_disk - set(listed), key=lambda name: (step_in_name(name), name), reverse=True)
    first = [
        name
        for name in unlisted
        if f"{name}.index" in names and _is_from_interrupted_save(model_dir, name, listed, names)
    ]
    # A run that keeps all its checkpoints lists only the newest, and those that it resumed from.
    steps = [step_in_name(name) for name in listed[:2]]
    between = [name for name in unlisted if steps and steps[-1] < step_in_name(name) < steps[0]]
    order = [*first, *listed[:1], *between, *listed, *unlisted]
    return [gfile.join(model_dir, name) for name in dict.fromkeys(order)]


def partial_saves(model_dir: str) -> list[str]:
    """Returns the checkpoints whose save was interrupted before their index was complete."""
    names, listed = files.names_in(model_dir), state_file.read(model_dir)
    return [
        path
        for path in candidates(model_dir)
        if _is_from_interrupted_save(model_dir, os.path.basename(path), listed, names)
        and not has_readable_index(path)
    ]


def _is_from_interrupted_save(model_dir: str, name: str, listed: list[str], names: list[str]) -> bool:
    """Whether a save of `name` began and never reached the `checkpoint` file, whose content is `listed`.

    A save writes the data, the index, the `checkpoint` file and the .meta file, in this order. So a
    checkpoint that a user took off the list has its .meta file, or is older than the edit.
    """
    if name in listed or not re.fullmatch(rf"{BASENAME}-\d+", name) or f"{name}.meta" in names:
        return False
    if not listed:
        return state_file.NAME not in names and saved_settings.FILE_NAME in names
    if step_in_name(name) <= step_in_name(listed[0]):
        return False
    if f"{listed[0]}.meta" in names or f"{name}.index" not in names:
        return True
    index, state = (gfile.stat(gfile.join(model_dir, file)) for file in (f"{name}.index", state_file.NAME))
    return index.mtime_nsec > state.mtime_nsec


def newest_intact(model_dir: str, warn: bool = True) -> Checkpoint | None:
    """Returns the newest checkpoint that can be read, or None if there never was one. Changes nothing."""
    paths = candidates(model_dir)
    for path in paths:
        try:
            return verify(path)
        except UnreadableCheckpointError as error:
            if warn:
                log.warning("%s Skipping it.", error)
    if paths and paths != partial_saves(model_dir):
        names = map(os.path.basename, paths)
        raise UsageError(
            f"{model_dir} has no intact checkpoint: {first_few(names)} cannot be read. "
            "Restore it from a backup, or use a new model_dir to start over."
        )
    return None


def resolve(location: str, setting: str) -> Checkpoint:
    """Returns the checkpoint that a user means by a prefix, a directory, or one of its files."""
    location = os.path.expanduser(location)
    refuse_wildcards(location, setting)
    if files.is_directory(location):
        if gfile.exists(gfile.join(location, "variables", "variables.index")):  # A SavedModel.
            return verify(gfile.join(location, "variables", "variables"))
        if checkpoint := newest_intact(location):
            return checkpoint
        raise UsageError(
            f"{setting} is {location}, which holds no checkpoint. Train first, or check the path."
        )
    prefix = SUFFIX.sub("", location)
    if not gfile.exists(prefix) and not gfile.exists(prefix + ".index"):
        nearby = candidates(os.path.dirname(prefix) or ".")
        hint = f"Beside it: {first_few(nearby)}." if nearby else "Check the path."
        raise UsageError(f"{setting} is {location}, but there is no checkpoint there. {hint}")
    return verify(prefix)
