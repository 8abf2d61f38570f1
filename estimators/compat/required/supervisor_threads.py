"""Lets `slim.learning.train` run with TF2 behaviour on, where every new thread starts in eager mode."""

from typing import Any

from tensorflow.python.training import coordinator, supervisor


def repair() -> None:
    for name in ("SVStepCounterThread", "SVSummaryThread", "SVTimerCheckpointThread"):
        getattr(supervisor, name).run = _run_in_the_sessions_graph


def _run_in_the_sessions_graph(thread: Any) -> None:
    with thread._sess.graph.as_default():
        coordinator.LooperThread.run(thread)
