"""Evaluating each new checkpoint as it appears."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from estimators import checkpoints
from estimators.checkpoints import UnreadableCheckpointError
from estimators.console import log
from estimators.errors import UsageError
from estimators.loops.evaluation import Evaluation, Evaluator

_POLL_SECS = 1.0


def evaluate_continuously(
    estimator: Any,
    evaluations: Sequence[Evaluation],
    *,
    last_step: int | None = None,
    timeout: float | None = None,
    min_interval: float = 0,
    checkpoint_dir: str | None = None,
    every_checkpoint: bool = False,
) -> None:
    """Evaluates the newest checkpoint each time there is one, as a trainer writes them.

    Args:
        estimator: Its `model_dir` is watched.
        evaluations: Each is run once for a checkpoint, even across restarts.
        last_step: Ends after a checkpoint of this step or a later one.
        timeout: Ends after this many seconds without a new checkpoint. None waits for ever.
        min_interval: Seconds from the start of one evaluation to the next. The last step does not wait.
        checkpoint_dir: Is watched in place of `model_dir`, which still gets the results.
        every_checkpoint: Evaluates all that are kept, from the oldest on, and not only the newest.
            `min_interval` then does not apply.
    """
    for _ in continuous_results(
        estimator, evaluations, last_step, timeout, min_interval, checkpoint_dir, every_checkpoint
    ):
        pass


def continuous_results(
    estimator: Any,
    evaluations: Sequence[Evaluation],
    last_step: int | None,
    timeout: float | None,
    min_interval: float,
    checkpoint_dir: str | None,
    every_checkpoint: bool = False,
) -> Iterator[dict[str, Any]]:
    """Does what `evaluate_continuously` does, and yields each line that it records."""
    not_before = 0.0

    def is_last(step: int) -> bool:
        return last_step is not None and step >= last_step

    def is_due(path: str) -> bool:
        return every_checkpoint or time.monotonic() >= not_before or is_last(checkpoints.step_in_name(path))

    watcher = _Watcher(checkpoint_dir or estimator.model_dir, timeout, every_checkpoint)
    with contextlib.closing(Evaluator(estimator, evaluations)) as evaluator:
        while path := watcher.wait(is_due):
            started = time.monotonic()
            with watcher.trying(path):
                checkpoint = checkpoints.peek(path)
                if lines := evaluator.evaluate_if_new(checkpoint):
                    not_before = started + min_interval
                    yield from lines
                if is_last(checkpoint.step):
                    log.info("That was the last step.")
                    return
    log.info("No new checkpoint%s; stopping.", f" for {timeout:g} s" if timeout else "")


def wait_for_checkpoint(model_dir: str, timeout: float | None = None) -> str:
    """Returns the newest intact checkpoint, waiting for a trainer's first one if need be."""
    watcher = _Watcher(model_dir, timeout)
    while True:
        path = str(watcher.wait(lambda path: True))
        with watcher.trying(path):
            return checkpoints.verify(path).path


class _Watcher:
    """Polls a directory for the newest checkpoint, or with `in_order` for the oldest that is not done."""

    def __init__(self, model_dir: str, timeout: float | None, in_order: bool = False) -> None:
        self._model_dir, self._timeout, self._in_order = model_dir, timeout, in_order
        self._current: str | None = None
        self._done: set[str] = set()
        self._unreadable: dict[str, object] = {}  # Path -> the state of its files when it was tried.
        self._waiting_since = time.monotonic()

    def wait(self, is_due: Callable[[str], bool]) -> str | None:
        """Returns the next checkpoint to try; None after the timeout, which is an error before the first."""
        announced = False
        while (path := self._next_untried()) is None or not is_due(path):
            if (
                path is None
                and self._timeout is not None
                and time.monotonic() - self._waiting_since >= self._timeout
            ):
                break
            if not announced:
                log.info("Waiting for a new checkpoint in %s.", self._model_dir)
                announced = True
            time.sleep(_POLL_SECS)
        if not path and not self._current:
            raise UsageError(
                f"No checkpoint appeared in {self._model_dir} within {self._timeout:g} s. "
                "Check model_dir, and that a trainer is writing to it."
            )
        return path

    @contextlib.contextmanager
    def trying(self, path: str) -> Iterator[None]:
        """Skips the rest of the block if the checkpoint turns out to be unreadable."""
        sizes = checkpoints.file_sizes(path)
        try:
            yield
        except UnreadableCheckpointError as error:
            log.warning("%s Skipping it.", error)
            self._unreadable[path] = sizes
        else:
            self._current, self._waiting_since = path, time.monotonic()
            self._done.add(path)

    def _next_untried(self) -> str | None:
        paths = checkpoints.candidates(self._model_dir)
        if self._in_order:
            paths = sorted(set(paths) - self._done, key=lambda path: (checkpoints.step_in_name(path), path))
        for path in paths:
            if path == self._current:
                break
            # One that is still being written or copied gets another try when its files change.
            if self._unreadable.get(path) != checkpoints.file_sizes(path):
                return path
        return None
