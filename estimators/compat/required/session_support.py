"""`tensorflow.python.tpu.session_support`: reacting to TPU workers that are about to go down.

A worker answers the `WorkerHeartbeat` op with its health. TPUEstimator uses the public names here to save
and restart before maintenance, and to make workers exit when their coordinator has died.
"""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.core.util import event_pb2

from estimators.compat import patches
from estimators.console import log

_RESTART_EXIT_CODE = 42  # The TPU service restarts a worker that exits with this code.
_REPLY_TIMEOUT_MS = 60_000
_EXIT_MARGIN_SECS = 10


def repair() -> None:
    patches.provide("tensorflow.python.tpu.session_support", sys.modules[__name__])


class CoordinatorResetError(tf.errors.AbortedError):
    """An AbortedError makes a MonitoredSession connect again and restore its checkpoint."""

    def __init__(self) -> None:
        super().__init__(None, None, "TPU workers were restarted; the session must be made again.")


class Workers:
    """The heartbeat endpoints of some TPU hosts."""

    def __init__(self, session: tf.Session, devices: Sequence[str] | None = None) -> None:
        self._training_session = session
        if devices is None:
            names = [device.name for device in session.list_devices()]
            devices = [
                n.replace(":TPU:0", ":CPU:0") for n in names if ":TPU:0" in n and "coordinator" not in n
            ]
        self.devices = list(devices)
        # The training graph is final by now, so the ops get a graph and a session of their own.
        with tf.Graph().as_default():
            self._request = tf.placeholder(tf.string, [])
            self._replies = []
            for device in self.devices:
                with tf.device(device):
                    self._replies.append(tf.raw_ops.WorkerHeartbeat(request=self._request))
            self._session = tf.Session(session.sess_str, config=session._config)

    def send(self, **fields: Any) -> list[Any]:
        """Sends one WorkerHeartbeatRequest to every host, and returns their responses."""
        replies = self._session.run(
            self._replies,
            {self._request: event_pb2.WorkerHeartbeatRequest(**fields).SerializeToString()},
            options=tf.RunOptions(timeout_in_ms=_REPLY_TIMEOUT_MS),
        )
        return [event_pb2.WorkerHeartbeatResponse.FromString(reply) for reply in replies]

    def lame_workers(self) -> "Workers | None":
        health = zip(self.devices, self.send(), strict=True)
        lame = [device for device, reply in health if reply.health_status != event_pb2.OK]
        return Workers(self._training_session, lame) if lame else None

    def shutdown(self, wait_time_in_ms: int = 60_000, exit_code: int = 0) -> None:
        self.send(
            shutdown_mode=event_pb2.SHUTDOWN_AFTER_TIMEOUT,
            watchdog_config={"timeout_ms": wait_time_in_ms},
            exit_code={"exit_code": exit_code},
        )
        time.sleep(wait_time_in_ms / 1000 + _EXIT_MARGIN_SECS)


Reaction = Callable[[tf.train.SessionRunContext, Workers, Workers], None]


class ShutdownLameWorkers:
    def __call__(self, run_context: Any, all_workers: Workers, lame_workers: Workers) -> None:
        lame_workers.shutdown(exit_code=_RESTART_EXIT_CODE)


class ShutdownAllWorkers:
    def __call__(self, run_context: Any, all_workers: Workers, lame_workers: Workers) -> None:
        all_workers.shutdown(exit_code=_RESTART_EXIT_CODE)


class ResetComputation(ShutdownAllWorkers):
    def __call__(self, run_context: Any, all_workers: Workers, lame_workers: Workers) -> None:
        super().__call__(run_context, all_workers, lame_workers)
        raise CoordinatorResetError


class GracefulShutdownHook(tf.train.SessionRunHook):
    """When a worker reports that it is going down, saves a checkpoint and runs the reactions."""

    def __init__(
        self, checkpoint_prefix: str, saver: Any = None, on_shutdown_hooks: Sequence[Reaction] | None = None
    ) -> None:
        self._checkpoint_prefix = checkpoint_prefix
        self._saver = saver
        self._reactions = on_shutdown_hooks or ()
        self._workers: Workers | None = None

    def after_create_session(self, session: tf.Session, coord: Any) -> None:
        workers = Workers(session)
        self._workers = None
        with contextlib.suppress(tf.errors.InvalidArgumentError):  # Older runtimes lack the op.
            if workers.send(shutdown_mode=event_pb2.WAIT_FOR_COORDINATOR):
                self._workers = workers
        if self._workers is None:
            log.warning("The TPU workers send no heartbeats, so nothing is saved before maintenance.")

    def after_run(self, run_context: tf.train.SessionRunContext, run_values: Any) -> None:
        if self._workers is None or (lame := self._workers.lame_workers()) is None:
            return
        log.warning("TPU workers are going down: %s", ", ".join(lame.devices))
        graph = run_context.session.graph
        savers = [self._saver] if self._saver else graph.get_collection(tf.GraphKeys.SAVERS)
        if len(savers) == 1:
            step = tf.train.get_global_step(graph)
            savers[0].save(run_context.session, self._checkpoint_prefix, global_step=step)
        for react in self._reactions:
            react(run_context, self._workers, lame)


_watchdog: threading.Thread | None = None


def start_worker_watchdog(
    session: tf.Session,
    devices: Sequence[str] | None = None,
    ping_interval: float = 60,
    shutdown_timeout: float = 3600,
) -> None:
    """Makes the workers exit once this process has been silent for `shutdown_timeout` seconds."""
    global _watchdog
    if _watchdog is not None:
        return
    workers = Workers(session, devices)

    def keep_alive() -> None:
        while True:
            # Each ping carries the whole request, which also sets up a worker that has restarted.
            with contextlib.suppress(tf.errors.OpError):
                workers.send(
                    shutdown_mode=event_pb2.WAIT_FOR_COORDINATOR,
                    watchdog_config={"timeout_ms": int(shutdown_timeout * 1000)},
                )
            time.sleep(min(ping_interval, shutdown_timeout / 10))

    _watchdog = threading.Thread(target=keep_alive, name="tpu-watchdog", daemon=True)
    _watchdog.start()
