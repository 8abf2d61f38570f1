"""`tf.contrib.tpu.AsyncCheckpointSaverHook`."""

import concurrent.futures
from typing import Any

import tensorflow.compat.v1 as tf


class AsyncCheckpointSaverHook(tf.train.CheckpointSaverHook):
    """Saves in a thread while training goes on, so a checkpoint may mix neighbouring steps.

    A save that falls due while the last one is still running is skipped. The final save is waited for,
    and is exact. A save that fails stops training at the next step.
    """

    def begin(self) -> None:
        super().begin()
        self._saver_thread = concurrent.futures.ThreadPoolExecutor(1, "async-checkpoint")
        self._latest_save: concurrent.futures.Future[bool] | None = None
        self._latest_step: int | None = None

    def after_run(self, run_context: Any, run_values: Any) -> None:
        # `result` raises what the thread raised, and is true if a listener asked to stop.
        if self._latest_save and self._latest_save.done() and self._latest_save.result():
            run_context.request_stop()
        super().after_run(run_context, run_values)

    def end(self, session: tf.Session) -> None:
        self._saver_thread.shutdown()
        if self._latest_save:
            self._latest_save.result()
        step = session.run(self._global_step_tensor)
        if step != self._latest_step:
            super()._save(session, step)
        for listener in self._listeners:
            listener.end(session, step)

    def _save(self, session: tf.Session, step: int) -> bool:
        if self._latest_save is None or (self._latest_save.done() and not self._latest_save.result()):
            self._latest_save = self._saver_thread.submit(self._save_now, session, step)
            self._latest_step = step
        return False

    def _save_now(self, session: tf.Session, step: int) -> bool:
        with session.graph.as_default():  # With TF2 behaviour on, a new thread is in eager mode.
            return super()._save(session, step)
