"""The `stage_<N>` folders of a run: which checkpoint is the newest, and growing it into the next stage."""

import os
import re
from collections.abc import Sequence

import tensorflow.compat.v1 as tf

from estimators import checkpoints, files
from estimators.checkpoints import Checkpoint, recovery, variables
from estimators.console import log
from estimators.errors import UsageError, first_few

_FOLDER = re.compile(r"stage_(\d+)")


def directory(checkpoint_dir: str, stage: int) -> str:
    return os.path.join(checkpoint_dir, f"stage_{stage}")


def stage_of(checkpoint: Checkpoint) -> int:
    folder = _FOLDER.fullmatch(os.path.basename(os.path.dirname(os.path.abspath(checkpoint.path))))
    if not folder:
        raise UsageError(
            f"{checkpoint.path} is not in a stage_<N> folder, so its stage is unknown. Move it into one."
        )
    return int(folder[1])


def every_checkpoint(checkpoint_dir: str) -> list[str]:
    """Returns the checkpoints of all stages, in the order of training. They may be damaged."""
    folders = filter(None, map(_FOLDER.fullmatch, files.names_in(checkpoint_dir)))
    found = [
        (checkpoints.step_in_name(path), int(folder[1]), path)
        for folder in folders
        for path in checkpoints.candidates(os.path.join(checkpoint_dir, folder[0]))
    ]
    return [path for _, _, path in sorted(found)]


def newest_intact(checkpoint_dir: str) -> Checkpoint | None:
    """Returns the readable checkpoint with the highest step; of two, the one that has grown already.

    Resuming, growing and evaluation all go by this one look-up. It changes nothing.
    """
    folders = filter(None, map(_FOLDER.fullmatch, files.names_in(checkpoint_dir)))
    newest, damaged = None, []
    for folder in sorted(folders, key=lambda match: int(match[1]), reverse=True):
        stage_dir = os.path.join(checkpoint_dir, folder[0])
        steps = map(checkpoints.step_in_name, checkpoints.candidates(stage_dir))
        if newest and max(steps, default=0) <= newest.step:
            continue
        try:
            found = checkpoints.newest_intact(stage_dir)
        except UsageError:
            damaged.append(folder[0])
            continue
        if found and (not newest or found.step > newest.step):
            newest = found
    if damaged and not newest:
        raise UsageError(
            f"{checkpoint_dir} has no intact checkpoint: all of those in {first_few(damaged)} are damaged. "
            "Restore it from a backup, or start over in a new train_dir."
        )
    return newest


def resolve(checkpoint_dir: str, ckpt: str | None) -> Checkpoint:
    """Returns the checkpoint that `ckpt` names, or without one the newest of any stage."""
    if ckpt:
        return checkpoints.resolve(os.fspath(ckpt), "ckpt")
    if checkpoint := newest_intact(checkpoint_dir):
        return checkpoint
    raise UsageError(
        f"{checkpoint_dir} has no checkpoint in a stage_<N> folder. Train first, or check the path."
    )


class Growth:
    """Fills the default graph's older stages from a checkpoint. Making one checks that this can be done."""

    def __init__(self, source: Checkpoint, scopes: Sequence[str]) -> None:
        self._source = source
        prefixes = tuple(f"{scope.rstrip('/')}/" for scope in (*scopes, "global_step"))
        carried = [
            variable for variable in tf.global_variables() if f"{variable.op.name}/".startswith(prefixes)
        ]
        stored = variables.stored_shapes(source.path)
        if problems := [
            f"{name} has shape {stored[name]} there and {shape} here"
            if name in stored
            else f"{name} is not there"
            for name, shape in variables.shapes_of(carried).items()
            if stored.get(name) != shape
        ]:
            raise UsageError(
                f"Cannot grow from {source.path}: {first_few(problems, 3, '; ')}. "
                "Use the settings that it was trained with, and check the model's stage_scopes."
            )
        self._counts = len(carried), len(tf.global_variables()) - len(carried)
        self._initialize = tf.global_variables_initializer()
        self._restorer = tf.train.Saver(carried)

    def write(self, saver: tf.train.Saver, stage_dir: str, config: tf.ConfigProto) -> Checkpoint:
        """Saves the grown model as the stage's first checkpoint, from which it then trains as if resumed."""
        prefix = os.path.join(stage_dir, checkpoints.BASENAME)
        with tf.Session(config=config) as session:
            session.run(self._initialize)
            self._restorer.restore(session, self._source.path)
            with files.writing(f"{prefix}-{self._source.step}"):
                path = saver.save(session, prefix, global_step=self._source.step, write_state=False)
        grown = Checkpoint(path, self._source.step)
        recovery.make_current(stage_dir, grown)
        log.info("Grew from %s: %d variables carried over, %d new.", self._source.path, *self._counts)
        return grown
