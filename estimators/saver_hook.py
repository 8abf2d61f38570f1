"""Writing checkpoints during training."""

import os
import time
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import bad_records, checkpoints, files
from estimators.compat import internals
from estimators.console import log
from estimators.divergence import WeightCheck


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
        prefix = os.path.join(self._config.model_dir, checkpoints.BASENAME)
        with files.writing(f"{prefix}-{step}"):
            try:
                path = saver.save(session, prefix, global_step=step, write_meta_graph=False)
            except tf.errors.OpError:
                checkpoints.remove_unfinished(self._config.model_dir)  # On a full disk, gives the space back.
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
