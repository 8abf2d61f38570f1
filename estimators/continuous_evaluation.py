"""Evaluating each new checkpoint as it appears."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from estimators import checkpoints
from estimators.checkpoints import Checkpoint, UnreadableCheckpointError
from estimators.console import log
from estimators.errors import UsageError
from estimators.evaluation import Evaluation, Evaluator

_POLL_SECS = 1.0


def evaluate_continuously(
    estimator: Any,
    evaluations: Sequence[Evaluation],
    *,
    last_step: int | None = None,
    timeout: float | None = None,
    min_interval: float = 0,
    checkpoint_dir: str | None = None,
) -> None:
    """Evaluates the newest checkpoint each time there is one, as a trainer writes them.

    Args:
        estimator: Its `model_dir` is watched.
        evaluations: Each is run once for a checkpoint, even across restarts.
        last_step: Ends after a checkpoint of this step or a later one.
        timeout: Ends after this many seconds without a new checkpoint. None waits for ever.
        min_interval: Seconds from the start of one evaluation to the next. The last step does not wait.
        checkpoint_dir: Is watched in place of `model_dir`, which still gets the results.
    """
    for _ in continuous_results(estimator, evaluations, last_step, timeout, min_interval, checkpoint_dir):
        pass


def continuous_results(
    estimator: Any,
    evaluations: Sequence[Evaluation],
    last_step: int | None,
    timeout: float | None,
    min_interval: float,
    checkpoint_dir: str | None,
) -> Iterator[dict[str, Any]]:
    """`evaluate_continuously`, yielding each line that it records."""
    not_before = 0.0

    def is_last(step: int) -> bool:
        return last_step is not None and step >= last_step

    def is_due(path: str) -> bool:
        return time.monotonic() >= not_before or is_last(checkpoints.step_in_name(path))

    with contextlib.closing(Evaluator(estimator, evaluations)) as evaluator:
        for checkpoint in _new_checkpoints(checkpoint_dir or estimator.model_dir, timeout, is_due):
            started = time.monotonic()
            try:
                if lines := evaluator.evaluate_if_new(checkpoint):
                    not_before = started + min_interval
                    yield from lines
            except UnreadableCheckpointError as error:
                log.warning("%s Skipping it.", error)
                continue
            if is_last(checkpoint.step):
                log.info("That was the last step.")
                return
    log.info("No new checkpoint for %g s; stopping.", timeout)


def wait_for_checkpoint(model_dir: str, timeout: float | None = None) -> str:
    """Returns the newest whole checkpoint, waiting for a trainer's first one if need be."""
    return next(_new_checkpoints(model_dir, timeout, lambda path: True)).path


def _new_checkpoints(
    model_dir: str, timeout: float | None, is_due: Callable[[str], bool]
) -> Iterator[Checkpoint]:
    """Yields the newest whole checkpoint whenever that changes. Yielding none at all is an error."""
    watcher = _Watcher(model_dir)
    found_any = False
    while checkpoint := watcher.wait(timeout, is_due):
        found_any = True
        yield checkpoint
    if not found_any:
        raise UsageError(
            f"No checkpoint appeared in {model_dir} within {timeout:g} s. "
            "Check model_dir, and that a trainer is writing to it."
        )


class _Watcher:
    def __init__(self, model_dir: str) -> None:
        self._model_dir = model_dir
        self._current: str | None = None
        self._unreadable: dict[str, object] = {}  # Path -> the state of its files when it was tried.

    def wait(self, timeout: float | None, is_due: Callable[[str], bool]) -> Checkpoint | None:
        started = time.monotonic()
        announced = False
        while True:
            path = self._newest_untried()
            if path is None and timeout is not None and time.monotonic() - started >= timeout:
                return None
            if path is not None and is_due(path):
                if checkpoint := self._try(path):
                    return checkpoint
                continue
            if not announced:
                log.info("Waiting for a new checkpoint in %s.", self._model_dir)
                announced = True
            time.sleep(_POLL_SECS)

    def _newest_untried(self) -> str | None:
        for path in checkpoints.candidates(self._model_dir):
            if path == self._current:
                break
            # One that is still being written or copied gets another try when its files change.
            if self._unreadable.get(path) != checkpoints.file_sizes(path):
                return path
        return None

    def _try(self, path: str) -> Checkpoint | None:
        sizes = checkpoints.file_sizes(path)
        try:
            checkpoint = checkpoints.verify(path)
        except UnreadableCheckpointError as error:
            log.warning("%s Skipping it.", error)
            self._unreadable[path] = sizes
            return None
        self._current = path
        return checkpoint
