"""Writing checkpoints during training."""

import concurrent.futures
import time
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import checkpoints, files
from estimators.checkpoints import recovery, variables
from estimators.compat import internals
from estimators.console import log
from estimators.errors import UsageError
from estimators.hooks import bad_records
from estimators.hooks.divergence import WeightCheck


class SaverHook(tf.train.CheckpointSaverHook):
    """Saves on a timer, at milestones, at the end, and when a bad record stops the run.

    Unlike its base class, which it extends so that Estimator adds no second one, it never rewrites the
    checkpoint that a run resumed from, and saves neither untrained nor non-finite weights.
    """

    def __init__(
        self,
        config: Any,
        scaffold: tf.train.Scaffold,
        milestone_steps: int | None,
        before_save: Callable[[], None],
        after_save: Callable[[checkpoints.Checkpoint, bool], None],
    ) -> None:
        """`config` is a RunConfig. `after_save` is also told whether the save was at a milestone."""
        super().__init__(config.model_dir, save_steps=1)
        self._config, self._model_scaffold, self._milestone_steps = config, scaffold, milestone_steps
        self._before_save, self._after_save = before_save, after_save
        self._meta_graph: bytes | None = None

    def begin(self) -> None:
        self._global_step = tf.train.get_global_step()
        self._weight_check = WeightCheck()

    def after_create_session(self, session: tf.Session, coord: Any) -> None:
        self._saved_step = int(session.run(self._global_step))
        self._saved_at = time.monotonic()

        def keep_the_work_so_far(error: tf.errors.OpError) -> None:
            if bad_records.problem_in(error):  # The step failed at its input, before any update.
                self.end(session)

        internals.on_failed_run(session, keep_the_work_so_far)

    def before_run(self, run_context: Any) -> None:
        return None

    def after_run(self, run_context: Any, run_values: Any) -> None:
        step = int(run_context.session.run(self._global_step))
        is_milestone = self._passed_multiple(self._milestone_steps, step)
        every_secs = self._config.save_checkpoints_secs
        if (
            is_milestone
            or self._passed_multiple(self._config.save_checkpoints_steps, step)
            or (every_secs and time.monotonic() - self._saved_at >= every_secs)
        ):
            self._write(run_context.session, step, is_milestone)

    def end(self, session: tf.Session) -> None:
        self._write(session, int(session.run(self._global_step)), is_milestone=False)

    def close(self) -> None:
        """Called last, even after a failure."""

    def _passed_multiple(self, interval: int | None, step: int) -> bool:
        return interval is not None and interval > 0 and step // interval > self._saved_step // interval

    def _write(self, session: tf.Session, step: int, is_milestone: bool) -> None:
        if step == self._saved_step:
            return
        self._before_save()
        self._weight_check.run(session, step)
        self._saved_step = step
        self._store(session, step, is_milestone)
        self._saved_at = time.monotonic()

    def _store(self, session: tf.Session, step: int, is_milestone: bool) -> None:
        self._after_save(self._write_files(self._model_scaffold.saver, session, step), is_milestone)

    def _write_files(self, saver: tf.train.Saver, session: tf.Session, step: int) -> checkpoints.Checkpoint:
        prefix = files.gfile.join(self._config.model_dir, checkpoints.BASENAME)
        with files.writing(f"{prefix}-{step}"):
            files.remove(f"{prefix}-{step}.meta")  # After a rollback. It would make this save look finished.
            try:
                path = saver.save(session, prefix, global_step=step, write_meta_graph=False)
            except tf.errors.OpError:
                # On a full disk, this gives the space back.
                recovery.remove_temporary_files(self._config.model_dir)
                raise
        if self._config.checkpoint_save_graph_def:
            files.write_atomically(f"{path}.meta", self._serialized_graph(self._model_scaffold.saver))
        log.info("Saved %s", path)
        return checkpoints.Checkpoint(path, step)

    def _serialized_graph(self, saver: tf.train.Saver) -> bytes:
        """The graph is final, so it is serialized, and shown to TensorBoard, only once."""
        if self._meta_graph is None:
            meta_graph = saver.export_meta_graph()
            events = tf.summary.FileWriterCache.get(self._config.model_dir)
            events.add_graph(meta_graph.graph_def)
            events.flush()  # This may be the run's last act.
            self._meta_graph = meta_graph.SerializeToString()
        return self._meta_graph


class BackgroundSaverHook(SaverHook):
    """Copies the variables between two steps, and writes the copies in a thread.

    So a checkpoint holds exactly one step. Training waits for a write only when the next one falls due, at a
    milestone and at the end. A write that fails stops training at the next step.
    """

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._thread = concurrent.futures.ThreadPoolExecutor(1, "checkpoint-writer")
        self._pending: concurrent.futures.Future[checkpoints.Checkpoint] | None = None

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
        """After a failure, keeps a write from outliving the lock on the directory."""
        self._thread.shutdown()

    def _store(self, session: tf.Session, step: int, is_milestone: bool) -> None:
        self._finish()
        session.run(self._take_copies)
        self._pending = self._thread.submit(self._write_copies, session, step)
        if is_milestone:
            self._finish(is_milestone)

    def _write_copies(self, session: tf.Session, step: int) -> checkpoints.Checkpoint:
        with session.graph.as_default():  # A new thread would be in eager mode.
            return self._write_files(self._copies_saver, session, step)

    def _finish(self, is_milestone: bool = False) -> None:
        pending, self._pending = self._pending, None
        if pending:
            self._after_save(pending.result(), is_milestone)
