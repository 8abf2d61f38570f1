"""Showing progress: a bar on a terminal, plain lines anywhere else."""

import sys
import time
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tqdm import tqdm

from estimators.console import log

_LINE_EVERY_SECS = 10.0


class Progress:
    """Counts work towards a total, which may be unknown."""

    def __init__(self, unit: str, total: int | None, done: int = 0) -> None:
        self._unit, self._total = unit, total
        self._last_line = time.monotonic()
        self._bar = None
        if sys.stderr.isatty():
            layout = "{unit} {n}/{total} |{bar}| {desc}" if total else "{unit} {n}  {desc}"
            self._bar = tqdm(
                total=total, initial=done, unit=unit, bar_format=layout, dynamic_ncols=True, leave=False
            )

    def show(self, done: int, details: str = "", always: bool = False) -> None:
        if self._bar is not None:
            self._bar.set_description_str(details, refresh=False)
            self._bar.update(done - self._bar.n)
        elif always or time.monotonic() - self._last_line >= _LINE_EVERY_SECS:
            self._last_line = time.monotonic()
            out_of = f"/{self._total}" if self._total else ""
            log.info("%s", f"{self._unit} {done}{out_of}  {details}".rstrip())

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


class TrainingProgressHook(tf.train.SessionRunHook):
    """Shows the step, the loss, the speed and the time left. An empty tensor stands for no loss."""

    def __init__(self, loss: tf.Tensor, last_step: int, batch_size: int | None) -> None:
        self._loss, self._last_step, self._batch_size = loss, last_step, batch_size
        self._global_step = tf.train.get_global_step()
        self._progress: Progress | None = None
        self._runs = 0
        self._secs_per_step = 0.0

    def after_create_session(self, session: tf.Session, coord: Any) -> None:
        self.close()
        self._step = int(session.run(self._global_step))
        self._progress = Progress("step", self._last_step, self._step)

    def before_run(self, run_context: Any) -> tf.train.SessionRunArgs:
        self._started = time.monotonic()
        return tf.train.SessionRunArgs(self._loss)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        step = int(run_context.session.run(self._global_step))
        secs_per_step = (time.monotonic() - self._started) / max(step - self._step, 1)
        self._step = step
        self._runs += 1
        details = f"loss {np.mean(run_values.results):.4f}" if np.size(run_values.results) else ""
        if self._runs > 1:  # The first run also optimizes the graph.
            self._secs_per_step += (secs_per_step - self._secs_per_step) / min(self._runs - 1, 10)
            speed = (self._batch_size or 1) / max(self._secs_per_step, 1e-9)
            left = tqdm.format_interval(max(self._last_step - step, 0) * self._secs_per_step)
            details += f"  {speed:.1f} {'images' if self._batch_size else 'steps'}/s  {left} left"
        if self._progress:
            self._progress.show(step, details.lstrip(), always=self._runs == 1 or step >= self._last_step)

    def close(self) -> None:
        if self._progress:
            self._progress.close()


class EvaluationProgressHook(tf.train.SessionRunHook):
    """Counts the batches, afresh for each evaluation."""

    def __init__(self, total: int | None) -> None:
        self._total, self.batches = total, 0
        self._progress: Progress | None = None

    def after_create_session(self, session: tf.Session, coord: Any) -> None:
        self.close()
        self._progress, self.batches = Progress("evaluation batch", self._total), 0

    def after_run(self, run_context: Any, run_values: Any) -> None:
        self.batches += 1
        if self._progress:
            self._progress.show(self.batches)

    def close(self) -> None:
        if self._progress:
            self._progress.close()
