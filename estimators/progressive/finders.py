"""Finding checkpoints by their names alone, as the original's utilities do."""

import os

import tensorflow.compat.v1 as tf

from estimators import checkpoints, files
from estimators.console import log
from estimators.errors import UsageError

_META_FILES = f"{checkpoints.BASENAME}-*.meta"


def find_latest_checkpoint(dir: str, glob_term: str = _META_FILES) -> str:
    """Returns the prefix of the readable match with the highest step. It ignores the `checkpoint` file.

    Raises:
        UsageError: There is none. This is a ValueError.
    """
    if checkpoint := _latest(os.fspath(dir), glob_term):
        return checkpoint.path
    raise UsageError(
        f"{dir} has no readable checkpoint that matches {glob_term}. Train first, or check the path."
    )


def get_latest_global_step(dir: str) -> int:
    """Returns the step that is stored in the latest readable checkpoint, or 0."""
    checkpoint = _latest(os.fspath(dir), _META_FILES)
    return checkpoint.step if checkpoint else 0


def get_latest_global_step_in_subdir(dir: str) -> int:
    """Returns the highest `get_latest_global_step` of the folders directly in `dir`, or 0."""
    paths = [os.path.join(dir, name) for name in files.names_in(os.fspath(dir))]
    return max(map(get_latest_global_step, filter(files.gfile.isdir, paths)), default=0)


def _latest(directory: str, glob_term: str) -> checkpoints.Checkpoint | None:
    try:
        matches = files.gfile.glob(os.path.join(directory, glob_term))
    except tf.errors.NotFoundError:
        return None
    prefixes = [match.removesuffix(".meta") for match in matches]
    for prefix in sorted(prefixes, key=lambda path: (checkpoints.step_in_name(path), path), reverse=True):
        try:
            return checkpoints.verify(prefix)
        except checkpoints.UnreadableCheckpointError as error:
            log.warning("%s Skipping it.", error)
    return None
