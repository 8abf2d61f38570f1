"""Lets `slim.learning.train` run with TF2 behaviour on, where every new thread starts in eager mode."""

from typing import Any

from tensorflow.python.training import coordinator, supervisor

from estimators.compat import patches

_WHY = "The threads of `slim.learning.train` would start in eager mode."


def repair() -> None:
    for name in ("SVStepCounterThread", "SVSummaryThread", "SVTimerCheckpointThread"):
        thread_class = getattr(supervisor, name)
        patches.replace(thread_class, "run", _run_in_the_sessions_graph, group="required", reason=_WHY)


def _run_in_the_sessions_graph(thread: Any) -> None:
    with thread._sess.graph.as_default():
        coordinator.LooperThread.run(thread)
