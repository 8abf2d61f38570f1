"""The folder `best` of a model directory, which holds a copy of the checkpoint with the best score."""

import os
import re
from collections.abc import Mapping
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import files
from estimators.checkpoints import saved_settings, state_file
from estimators.checkpoints.reading import Checkpoint, UnreadableCheckpointError, file_sizes, verify
from estimators.console import log
from estimators.errors import UsageError, did_you_mean
from estimators.files import gfile

FOLDER = "best"

_LOWER_IS_BETTER = re.compile("loss|error|rmse", re.IGNORECASE)
_DESCRIPTIONS = (saved_settings.FILE_NAME, "pipeline.config")  # Commands look for them beside a checkpoint.


def kept_in(folder: str) -> str | None:
    """Returns the checkpoint that the folder holds. One that is still being copied does not count."""
    listed = state_file.read(folder)
    return gfile.join(folder, listed[0]) if listed else None


def is_better(metric: str, scores: Mapping[str, Any], than: Mapping[str, Any] | None) -> bool:
    """Compares two lines of results. A tie is not better, nor is a score that is not finite."""
    if metric not in scores or isinstance(scores[metric], list | str):
        metrics = [name for name, value in scores.items() if isinstance(value, float)]
        raise UsageError(
            f"The metric of the best checkpoint is {metric!r}, but the evaluation gives "
            f"{', '.join(metrics)}.{did_you_mean(metric, metrics)}"
        )
    score, other = scores[metric], (than or {}).get(metric)
    if score is None or other is None:
        return score is not None
    return score < other if _LOWER_IS_BETTER.search(metric) else score > other


def keep(checkpoint: Checkpoint, folder: str) -> bool:
    """Copies a checkpoint into the folder, and only then deletes the one before. Returns whether it could."""
    source_dir, name = os.path.split(checkpoint.path)
    before = kept_in(folder)
    if before == gfile.join(folder, name):  # A run that was rolled back has reached this step again.
        name = f"again-{name}"
    sources = file_sizes(checkpoint.path)
    with files.writing(folder):
        gfile.makedirs(folder)
        try:
            for path in sources:
                suffix = os.path.basename(path).removeprefix(os.path.basename(checkpoint.path))
                gfile.copy(path, gfile.join(folder, name + suffix), overwrite=True)
            verify(gfile.join(folder, name))
        except (tf.errors.NotFoundError, UnreadableCheckpointError):
            log.warning("%s scores best, but was deleted or damaged before it was copied.", checkpoint.path)
            return False
        for description in set(_DESCRIPTIONS).intersection(files.names_in(source_dir or ".")):
            content = files.read_bytes(gfile.join(source_dir, description))
            files.write_atomically(gfile.join(folder, description), content)
        state_file.write(folder, [name])
        for path in file_sizes(before) if before else ():
            files.remove(path)
    log.info("Step %d has the best score so far. A copy is kept in %s.", checkpoint.step, folder)
    return True
