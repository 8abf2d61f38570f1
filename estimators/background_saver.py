"""Writing checkpoints while training goes on."""

import concurrent.futures
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import variables
from estimators.checkpoints import Checkpoint
from estimators.errors import UsageError
from estimators.saver_hook import SaverHook


class BackgroundSaverHook(SaverHook):
    """Copies the variables between two steps, and writes the copies in a thread.

    So a checkpoint holds exactly one step. Training waits for a write only when the next one falls due, at a
    milestone and at the end. A write that fails stops training at the next step.
    """

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._thread = concurrent.futures.ThreadPoolExecutor(1, "checkpoint-writer")
        self._pending: concurrent.futures.Future[Checkpoint] | None = None

    def begin(self) -> None:
        super().begin()
        originals = tf.global_variables()
        names = variables.shapes_of(originals)
        has_more = self._model_scaffold.saver or tf.get_collection(tf.GraphKeys.SAVEABLE_OBJECTS)
        if has_more or list(names) != [variable.op.name for variable in originals]:
            raise UsageError(
                "save_in_background cannot copy a model with its own Saver, partitioned variables or saved "
                "tables. Turn it off."
            )
        copies = {}
        for name, original in zip(names, originals, strict=True):
            with tf.device(original.device), tf.device("/device:CPU:0"), tf.name_scope("checkpoint_copy"):
                copies[name] = tf.Variable(original.read_value(), trainable=False, collections=[])
        self._take_copies = tf.group([copy.initializer for copy in copies.values()])
        self._copies_saver = tf.train.Saver(
            copies,
            sharded=True,
            max_to_keep=self._config.keep_checkpoint_max,
            keep_checkpoint_every_n_hours=self._config.keep_checkpoint_every_n_hours,
            save_relative_paths=True,
        )

    def after_create_session(self, session: tf.Session, coord: Any) -> None:
        super().after_create_session(session, coord)
        if state := tf.train.get_checkpoint_state(self._config.model_dir):
            self._copies_saver.recover_last_checkpoints(state.all_model_checkpoint_paths)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        if self._pending and self._pending.done():
            self._finish()
        super().after_run(run_context, run_values)

    def end(self, session: tf.Session) -> None:
        super().end(session)
        self._finish()

    def close(self) -> None:
        """After a failure, keeps a write from outliving the claim on the directory."""
        self._thread.shutdown()

    def _store(self, session: tf.Session, step: int, is_milestone: bool) -> None:
        self._finish()
        session.run(self._take_copies)
        self._pending = self._thread.submit(self._write_copies, session, step)
        if is_milestone:
            self._finish(is_milestone)

    def _write_copies(self, session: tf.Session, step: int) -> Checkpoint:
        with session.graph.as_default():  # A new thread would be in eager mode.
            return self._write_files(self._copies_saver, session, step)

    def _finish(self, is_milestone: bool = False) -> None:
        pending, self._pending = self._pending, None
        if pending:
            self._after_save(pending.result(), is_milestone)
