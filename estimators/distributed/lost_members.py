"""Ending a cluster's run when a task that it needs has gone. TensorFlow would wait or retry for ever."""

import os
import socket
import threading
from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import files
from estimators.compat import internals
from estimators.console import log
from estimators.distributed import cluster
from estimators.errors import Error

_PEER_ERRORS = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError)
_CHECK_SECS = 5
_MISSED_CHECKS = 3
_LOST = "Lost a member of the cluster ({}). Start all its tasks again, to resume from the last checkpoint."


class LostMemberHook(tf.train.SessionRunHook):
    """Ends the process when a peer is lost.

    It must be the first hook, so that saving and evaluating do not count as part of a step.
    """

    def __init__(self, config: Any, member: cluster.Member) -> None:
        jobs = config.cluster_spec.as_dict()
        needed = [cluster.SERVER] if member.has_servers else [cluster.CHIEF, cluster.WORKER]
        self._addresses: Sequence[str] = [address for job in needed for address in jobs.get(job, ())]
        self._step_under_way: object | None = None
        self._closed = threading.Event()

    def after_create_session(self, session: tf.Session, coord: Any) -> None:
        def explain(error: tf.errors.OpError) -> None:
            self._step_under_way = None
            if isinstance(error, _PEER_ERRORS):
                internals.abandon(session)
                raise Error(_LOST.format(files.reason(error))) from error

        internals.on_failed_run(session, explain)
        threading.Thread(target=self._watch, daemon=True).start()

    def before_run(self, run_context: Any) -> None:
        self._step_under_way = object()

    def after_run(self, run_context: Any, run_values: Any) -> None:
        self._step_under_way = None

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        """Exits if a step hangs and a peer is silent. Nothing can interrupt such a step."""
        watched, missed = None, 0
        while not self._closed.wait(_CHECK_SECS):
            step = self._step_under_way
            is_stuck = step is not None and step is watched
            silent = [address for address in self._addresses if is_stuck and not _answers(address)]
            watched, missed = step, missed + 1 if silent else 0
            if missed >= _MISSED_CHECKS and step is self._step_under_way:
                log.error(_LOST.format(f"{silent[0]} does not answer"))
                os._exit(Error.exit_status)


def _answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CHECK_SECS).close()
    except OSError:
        return False
    return True
