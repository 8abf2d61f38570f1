"""Evaluating one checkpoint, or each new one as it appears."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import bad_records, checkpoints, eval_results, files, restoring
from estimators.checkpoints import Checkpoint, UnreadableCheckpointError
from estimators.compat import internals
from estimators.console import log
from estimators.errors import UsageError
from estimators.progress import EvaluationProgressHook, Progress

# Estimator's `loss` is the mean of the batches' means, which a short or padded last batch skews.
# A model that has a metric by this name gets it reported as `loss` instead.
EXAMPLE_MEAN_LOSS = "example_mean_loss"

_POLL_SECS = 1.0


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """What to evaluate on.

    Attributes:
        input_fn: As for `Estimator.evaluate`.
        steps: The number of batches; None to read the input to its end. A TPU needs a number.
        name: Tells several evaluations of one model apart, in TensorBoard and in the results file.
        hooks: Further SessionRunHooks.
        retries: How often to try a checkpoint again after an InvalidArgumentError. Negative: for ever.
        settings: Whatever else decides the scores, such as the data. If it changes, a checkpoint that has
            been evaluated counts as new.
    """

    input_fn: Callable[..., Any]
    steps: int | None = None
    name: str | None = None
    hooks: Sequence[tf.train.SessionRunHook] = ()
    retries: int = 0
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)


def evaluate(estimator: Any, evaluation: Evaluation, checkpoint_path: str | None = None) -> dict[str, Any]:
    """Evaluates a checkpoint, by default the newest whole one, and returns the line that it recorded."""
    return evaluate_checkpoint(estimator, evaluation, restoring.choose(estimator, checkpoint_path))


def evaluate_checkpoint(estimator: Any, evaluation: Evaluation, checkpoint: Checkpoint) -> dict[str, Any]:
    for _ in range(evaluation.retries) if evaluation.retries >= 0 else itertools.count():
        try:
            return _evaluate_once(estimator, evaluation, checkpoint)
        except tf.errors.InvalidArgumentError as error:
            log.warning("The evaluation failed (%s). Trying again.", files.reason(error))
    return _evaluate_once(estimator, evaluation, checkpoint)


def _evaluate_once(estimator: Any, evaluation: Evaluation, checkpoint: Checkpoint) -> dict[str, Any]:
    title = f"step {checkpoint.step}" + (f" on {evaluation.name}" if evaluation.name else "")
    log.info("Evaluating %s.", title)
    fingerprint = _fingerprint(evaluation, checkpoint)
    skipped, batches = bad_records.SkippedRecordsHook(), _BatchCounter()
    with (
        restoring.from_checkpoint(estimator, checkpoint),
        internals.metric_as_loss(estimator, EXAMPLE_MEAN_LOSS),
        contextlib.closing(Progress("evaluation batch", evaluation.steps)) as progress,
    ):
        metrics = estimator.evaluate(
            evaluation.input_fn,
            steps=evaluation.steps,
            hooks=[*evaluation.hooks, skipped, batches, EvaluationProgressHook(progress)],
            checkpoint_path=checkpoint.path,
            name=evaluation.name,
        )
    if not batches.count:
        raise UsageError(
            "The evaluation input gave no batch, so there is no score. Check the data, and that it is not "
            "smaller than a batch that is dropped when short."
        )
    if skipped.count:
        metrics["skipped_records"] = skipped.count
    line = eval_results.record(estimator.model_dir, evaluation.name, metrics, fingerprint)
    log.info("Evaluated %s: %s", title, _scores(line))
    return line


class _BatchCounter(tf.train.SessionRunHook):
    count = 0

    def after_run(self, run_context: Any, run_values: Any) -> None:
        self.count += 1


def _fingerprint(evaluation: Evaluation, checkpoint: Checkpoint) -> str:
    """A step's number is not enough: a run may be rolled back, and an evaluation may read other data."""
    asked = json.dumps([evaluation.name, evaluation.steps, evaluation.settings], sort_keys=True, default=str)
    return hashlib.sha256(checkpoints.checksums(checkpoint.path) + asked.encode()).hexdigest()[:16]


def _scores(line: Mapping[str, Any]) -> str:
    return "  ".join(f"{key} {value:.4f}" for key, value in line.items() if isinstance(value, float))


def evaluate_if_new(
    estimator: Any, evaluations: Sequence[Evaluation], checkpoint: Checkpoint
) -> list[dict[str, Any]]:
    """Runs those evaluations that the results file lacks for this checkpoint, and returns their lines."""
    lines = []
    for evaluation in evaluations:
        if earlier := eval_results.find(estimator.model_dir, _fingerprint(evaluation, checkpoint)):
            log.info("Step %d has been evaluated already: %s", checkpoint.step, _scores(earlier))
        else:
            lines.append(evaluate_checkpoint(estimator, evaluation, checkpoint))
    return lines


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

    for checkpoint in _new_checkpoints(checkpoint_dir or estimator.model_dir, timeout, is_due):
        started = time.monotonic()
        try:
            if lines := evaluate_if_new(estimator, evaluations, checkpoint):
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
