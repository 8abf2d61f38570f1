"""Putting a model directory in order after a kill, a full disk or an edit. Only its trainer may do so."""

import itertools
import os
import re
import time
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import files
from estimators.checkpoints import state_file
from estimators.checkpoints.finding import BASENAME, candidates, newest_intact, partial_saves
from estimators.checkpoints.reading import Checkpoint, file_sizes, step_in_name
from estimators.console import log
from estimators.errors import first_few
from estimators.files import gfile

_DAMAGED_DIR = "damaged"
_TEMPORARY = re.compile(
    rf"{BASENAME}-\d+_temp(_[0-9a-f]+)?|({BASENAME}.*|checkpoint|settings\.json){files.DRAFT_SUFFIX}"
)
_SECS_TO_WAIT_FOR_CHIEF = 120
_NEVER_HOURS = 10_000  # TensorFlow's default for keep_checkpoint_every_n_hours.


def recover(model_dir: str, checkpoint: Checkpoint | None, config: Any, saver: tf.train.Saver | None) -> None:
    """Makes TensorFlow resume from `checkpoint`, and deletes what an interrupted save left behind.

    `config` is the RunConfig, and `saver` the model's own Saver if it has one.
    """
    left_behind = remove_temporary_files(model_dir)
    for path in partial_saves(model_dir):
        left_behind += _remove(path)
    if checkpoint:
        keep = _rotation_size(config, saver)
        left_behind += _finish_rotation(model_dir, checkpoint, keep, config.checkpoint_save_graph_def)
        make_current(model_dir, checkpoint)
        if (
            keep and (count := len(state_file.read(model_dir))) > keep
        ):  # A Saver drops only one for each save.
            log.warning("%d checkpoints are kept, not %d. Delete the oldest to keep fewer.", count, keep)
    if left_behind:
        log.warning("Removed what an interrupted save left behind: %s", ", ".join(left_behind))


def make_current(model_dir: str, checkpoint: Checkpoint) -> None:
    """Rewrites the `checkpoint` file so that TensorFlow, too, resumes from `checkpoint`.

    Damaged checkpoints that came before it in line are moved to a subfolder, not deleted.
    """
    paths, listed = candidates(model_dir), state_file.read(model_dir)
    position = paths.index(checkpoint.path)
    for damaged in paths[:position]:
        _set_aside(damaged)
    if not listed and state_file.exists(model_dir):
        log.warning(
            "The file `checkpoint` in %s cannot be read. It is written anew, and lists only %s. "
            "Older checkpoints stay until you delete them.",
            model_dir,
            checkpoint.path,
        )
    if newer := [path for path in paths[position:] if step_in_name(path) > step_in_name(checkpoint.path)]:
        log.warning(
            "The file `checkpoint` names an older checkpoint than %s; following it.", first_few(newer)
        )
    # Whatever is listed will be deleted in its turn, so a checkpoint that was kept for good stays unlisted.
    older = [name for name in map(os.path.basename, paths[position + 1 :]) if name in listed]
    state_file.write(model_dir, [os.path.basename(checkpoint.path), *older])


def wait_until_current(model_dir: str, checkpoint: Checkpoint) -> None:
    """Makes a worker wait while the chief recovers the directory. A chief that has moved on will do."""
    for _ in range(_SECS_TO_WAIT_FOR_CHIEF):
        newest = newest_intact(model_dir, warn=False) or checkpoint
        if state_file.read(model_dir)[:1] == [os.path.basename(newest.path)]:
            return
        time.sleep(1)


def remove_temporary_files(model_dir: str) -> list[str]:
    """Deletes the temporary files of saves that never finished, and returns their names."""
    temporary = list(filter(_TEMPORARY.fullmatch, files.names_in(model_dir)))
    for name in temporary:
        files.remove(gfile.join(model_dir, name))
    return temporary


def _rotation_size(config: Any, saver: tf.train.Saver | None) -> int:
    """Returns how many checkpoints the run keeps, or 0 if it keeps older ones as well."""
    keep, hours = config.keep_checkpoint_max, config.keep_checkpoint_every_n_hours
    if saver:
        if not saver.saver_def:  # It is not built yet, and does not say.
            return 0
        keep, hours = saver.saver_def.max_to_keep, saver.saver_def.keep_checkpoint_every_n_hours
    return keep if keep and hours >= _NEVER_HOURS else 0


def _finish_rotation(model_dir: str, checkpoint: Checkpoint, keep: int, saves_graph: bool) -> list[str]:
    """Deletes the checkpoint that an interrupted save was about to delete as too old."""
    listed, names = state_file.read(model_dir), files.names_in(model_dir)
    current = os.path.basename(checkpoint.path)
    if not keep or not listed:
        return []
    if len(listed) == keep and step_in_name(current) > max(map(step_in_name, listed)):
        # A Saver drops one checkpoint for each save, so it would never shorten a longer list.
        state_file.write(model_dir, [current, *listed[:-1]])
        return _remove(gfile.join(model_dir, listed[-1]))
    if current != listed[0]:
        return []
    steps = sorted(map(step_in_name, listed))
    older = [
        path
        for path in candidates(model_dir)
        if re.fullmatch(rf"{BASENAME}-\d+", os.path.basename(path)) and step_in_name(path) < steps[0]
    ]
    if not older:
        return []
    # A user may have taken it off the list to keep it, so there has to be a sign of the interruption.
    newest_lacks_graph = saves_graph and f"{listed[0]}.meta" not in names
    was_interrupted = newest_lacks_graph and len(listed) == keep
    widest_gap = max((later - earlier for earlier, later in itertools.pairwise(steps)), default=0)
    was_next_in_line = steps[0] - step_in_name(older[0]) <= widest_gap
    return _remove(older[0]) if was_next_in_line and (was_interrupted or len(older) == 1) else []


def _remove(path: str) -> list[str]:
    paths = list(file_sizes(path))
    for file in paths:
        files.remove(file)
    return [os.path.basename(file) for file in paths]


def _set_aside(path: str) -> None:
    destination = gfile.join(os.path.dirname(path), _DAMAGED_DIR)
    for file in file_sizes(path):
        with files.writing(destination):
            gfile.makedirs(destination)
            gfile.rename(file, gfile.join(destination, os.path.basename(file)), overwrite=True)
