"""Lines in the log with the mean of some scalars since the last line."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from estimators.console import log
from estimators.progressive.schedule import KIMG

_TENSORS = "report"
_NAMES = ("__estimators_report_names",)  # A key that is no string stays out of the saved graph.


def reported() -> list[tuple[str, tf.Tensor]]:
    """Returns what `HookReport.log_tensor` has registered in the default graph, in order."""
    return tf.get_collection(_NAMES)


class HookReport(tf.train.SessionRunHook):
    """Logs the means of the registered scalars, and the speed, every `period` images."""

    _is_enabled = True

    def __init__(self, period: int, batch_size: int) -> None:
        self.step = 0
        self._period_steps = max(period // batch_size, 1)
        self._batch_size = batch_size

    @classmethod
    def log_tensor(cls, tensor: tf.Tensor, name: str) -> None:
        """Adds a scalar to the report and to the summaries."""
        if HookReport._is_enabled:
            tf.add_to_collection(_TENSORS, tensor)
            tf.add_to_collection(_NAMES, (name, tensor))
            tf.summary.scalar(name, tensor)

    @classmethod
    @contextlib.contextmanager
    def disable(cls) -> Iterator[None]:
        """Inside, `log_tensor` does nothing: for a part of the model that is built twice."""
        was_enabled, HookReport._is_enabled = HookReport._is_enabled, False
        try:
            yield
        finally:
            HookReport._is_enabled = was_enabled

    def begin(self) -> None:
        self._names = [name for name, _ in reported()]
        self._tensors = [tensor for _, tensor in reported()]
        self._global_step = tf.train.get_global_step()

    def after_create_session(self, session: tf.Session, coord: Any) -> None:
        self.step = int(session.run(self._global_step))
        self._start_period()

    def before_run(self, run_context: Any) -> tf.train.SessionRunArgs:
        return tf.train.SessionRunArgs(self._tensors)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        # Fetched along with the update, the step could be the old one or the new.
        self.step = int(run_context.session.run(self._global_step))
        self._sums += run_values.results
        self._runs += 1
        if self.step // self._period_steps == self._first_step // self._period_steps:
            return
        means = [
            f"{name}={total / self._runs:.2f}" for name, total in zip(self._names, self._sums, strict=True)
        ]
        speed = (self.step - self._first_step) * self._batch_size / (time.perf_counter() - self._started)
        log.info(
            "%s", "  ".join([f"kimg={self.step * self._batch_size // KIMG}", *means, f"[{speed:.2f} img/s]"])
        )
        self._start_period()

    def _start_period(self) -> None:
        self._sums = np.zeros(len(self._names))
        self._runs = 0
        self._first_step = self.step
        self._started = time.perf_counter()
