"""A record of when each training step and evaluation batch of this process ran."""

import dataclasses
import statistics
import time
from typing import Any

import tensorflow.compat.v1 as tf

from benchmarks.measuring import peak_gb

_WARM_UP_STEPS = 2  # The first writes summaries and the second does not, so both prepare a graph.


@dataclasses.dataclass(frozen=True)
class Step:
    is_training: bool
    is_warm: bool
    start: float
    end: float
    peak_gb: float


class StepLog:
    """It watches the sessions themselves, since a hook of ours would keep an evaluation from staying open."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        run = tf.Session.run

        def timed(session: Any, *args: Any, **kwargs: Any) -> Any:
            start = time.time()
            result = run(session, *args, **kwargs)
            if "fetches" in kwargs:  # As MonitoredSession passes a step's.
                session.steps_run = getattr(session, "steps_run", 0) + 1
                is_training = bool(session.graph.get_collection(tf.GraphKeys.TRAIN_OP))
                is_warm = session.steps_run > _WARM_UP_STEPS
                self.steps.append(Step(is_training, is_warm, start, time.time(), peak_gb()))
            return result

        tf.Session.run = timed

    def of(self, is_training: bool) -> list[Step]:
        return [step for step in self.steps if step.is_training == is_training]

    def warm_seconds(self, is_training: bool) -> float:
        return statistics.median(step.end - step.start for step in self.of(is_training) if step.is_warm)

    def seconds_lost(self, since: Step, until: Step) -> float:
        """The time between the ends of two steps, less what the steps in it would take when warm."""
        between = [step for step in self.steps if since.end < step.end <= until.end]
        return until.end - since.end - sum(self.warm_seconds(step.is_training) for step in between)
