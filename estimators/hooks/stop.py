"""Stopping a training session on a signal, between two steps."""

import signal
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.signals import StopSignals

_SHARED = ("__estimators_shared_stop",)  # A key that is no string stays out of the saved graph.


def share_between_workers(mean_over_workers: Callable[[tf.Tensor], tf.Tensor]) -> None:
    """Makes all workers stop after the same step. One that went on would wait for the others for ever."""
    mine = tf.placeholder_with_default(0.0, [], "stop_requested")
    tf.add_to_collection(_SHARED, (mine, mean_over_workers(mine)))


class StopOnSignalHook(tf.train.SessionRunHook):
    """From the first step to the last save, a signal only asks the session to stop."""

    def __init__(self, signals: StopSignals) -> None:
        self._signals = signals
        self._shared = next(iter(tf.get_collection(_SHARED)), None)

    def before_run(self, run_context: Any) -> tf.train.SessionRunArgs | None:
        self._signals.deferred = True
        if not self._shared:
            return None
        mine, everyones = self._shared
        return tf.train.SessionRunArgs(everyones, {mine: float(bool(self._signals.received))})

    def after_run(self, run_context: Any, run_values: Any) -> None:
        if run_values.results if self._shared else self._signals.received:
            self._signals.received = self._signals.received or signal.SIGTERM
            run_context.request_stop()

    def end(self, session: tf.Session) -> None:
        self._signals.deferred = False
