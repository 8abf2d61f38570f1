"""Evaluating a checkpoint, and recording its scores."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import checkpoints, files, tuning
from estimators.checkpoints import Checkpoint, best, restoring
from estimators.compat import internals
from estimators.compat.speed.cached_evaluation import CachedEvaluation
from estimators.console import log
from estimators.errors import Error, UsageError
from estimators.hooks import bad_records
from estimators.hooks.progress import EvaluationProgressHook
from estimators.loops import eval_results

# Estimator's `loss` is the mean of the batches' means, which a short or padded last batch skews.
# A model that has a metric by this name gets it reported as `loss` instead.
EXAMPLE_MEAN_LOSS = "example_mean_loss"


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
        keep_best: The name of a metric. The checkpoint with its best value is copied to `best` in the model
            directory. Lower is better if the name has `loss`, `error` or `rmse` in it, and otherwise higher.
    """

    input_fn: Callable[..., Any]
    steps: int | None = None
    name: str | None = None
    hooks: Sequence[tf.train.SessionRunHook] = ()
    retries: int = 0
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    keep_best: str | None = None


def evaluate(estimator: Any, evaluation: Evaluation, checkpoint_path: str | None = None) -> dict[str, Any]:
    """Evaluates a checkpoint, by default the newest intact one, and returns the line that it recorded."""
    checkpoint = restoring.choose(estimator, checkpoint_path)
    with contextlib.closing(_Scorer(estimator, evaluation)) as scorer:
        line = scorer.score(checkpoint)
        scorer.keep_if_best(checkpoint, line)
        return line


class Evaluator:
    """Runs some evaluations on one checkpoint after another. Close it when there are no more."""

    def __init__(self, estimator: Any, evaluations: Sequence[Evaluation]) -> None:
        self._scorers = [_Scorer(estimator, evaluation) for evaluation in evaluations]

    def evaluate_if_new(self, checkpoint: Checkpoint) -> list[dict[str, Any]]:
        """Runs those that the results file lacks for this checkpoint, and returns their lines."""
        lines = []
        for scorer in self._scorers:
            if line := scorer.recorded(checkpoint):
                log.info("Step %d has been evaluated already: %s", checkpoint.step, _scores(line))
            else:
                line = scorer.score(checkpoint)
                lines.append(line)
            scorer.keep_if_best(checkpoint, line)
        return lines

    def close(self) -> None:
        for scorer in self._scorers:
            scorer.close()


class _Scorer:
    """One evaluation. With tuning on, its graph and session serve every checkpoint."""

    def __init__(self, estimator: Any, evaluation: Evaluation) -> None:
        self._estimator, self.evaluation = estimator, evaluation
        self._skipped = bad_records.SkippedRecordsHook()
        self._progress = EvaluationProgressHook(evaluation.steps)
        self._cached = CachedEvaluation(estimator, reusable_hooks=(self._skipped, self._progress))

    def recorded(self, checkpoint: Checkpoint) -> dict[str, Any] | None:
        """Returns the line that the results file has for this checkpoint's content and these settings."""
        return eval_results.find(self._estimator.model_dir, _fingerprint(self.evaluation, checkpoint))

    def keep_if_best(self, checkpoint: Checkpoint, line: Mapping[str, Any]) -> None:
        """Compares with the kept checkpoint, which is evaluated anew if the data or settings have changed."""
        if not (metric := self.evaluation.keep_best):
            return
        folder, kept_line = files.gfile.join(self._estimator.model_dir, best.FOLDER), None
        if path := best.kept_in(folder):
            try:
                kept = checkpoints.peek(path)
                kept_line = self.recorded(kept) or self.score(kept)
            except checkpoints.UnreadableCheckpointError as error:
                log.warning("%s Replacing it.", error)
        if best.is_better(metric, line, than=kept_line):
            best.keep(checkpoint, folder)

    def score(self, checkpoint: Checkpoint) -> dict[str, Any]:
        evaluation = self.evaluation
        fingerprint = _fingerprint(evaluation, checkpoint)  # Now, since the trainer may delete the files.
        title = f"step {checkpoint.step}" + (f" on {evaluation.name}" if evaluation.name else "")
        log.info("Evaluating %s.", title)
        try:
            metrics = self._metrics_with_retries(checkpoint)
        except tf.errors.ResourceExhaustedError as error:
            raise Error(
                f"The evaluation ran out of memory or disk space: {files.reason(error)}. If memory, lower "
                "its batch size (--eval_batch_size, where the command has it)."
            ) from error
        if not self._progress.batches:
            raise UsageError(
                "The evaluation input gave no batch, so there is no score. Check the data, and that it is "
                "not smaller than a batch that is dropped when short."
            )
        if self._skipped.count:
            metrics["skipped_records"] = self._skipped.count
        line = eval_results.record(self._estimator.model_dir, evaluation.name, metrics, fingerprint)
        log.info("Evaluated %s: %s", title, _scores(line))
        return line

    def close(self) -> None:
        self._cached.close()

    def _metrics_with_retries(self, checkpoint: Checkpoint) -> dict[str, Any]:
        for _ in range(self.evaluation.retries) if self.evaluation.retries >= 0 else itertools.count():
            try:
                return self._metrics(checkpoint)
            except tf.errors.InvalidArgumentError as error:
                log.warning("The evaluation failed (%s). Trying again.", files.reason(error))
        return self._metrics(checkpoint)

    def _metrics(self, checkpoint: Checkpoint) -> dict[str, Any]:
        estimator, evaluation = self._estimator, self.evaluation
        with (
            restoring.from_checkpoint(estimator, checkpoint) as check_fits,
            internals.metric_as_loss(estimator, EXAMPLE_MEAN_LOSS),
            self._cached.in_use(check_fits) if tuning.chosen.enabled else contextlib.nullcontext(),
            contextlib.closing(self._progress),
        ):
            return estimator.evaluate(
                evaluation.input_fn,
                steps=evaluation.steps,
                hooks=[*evaluation.hooks, self._skipped, self._progress],
                checkpoint_path=checkpoint.path,
                name=evaluation.name,
            )


def _fingerprint(evaluation: Evaluation, checkpoint: Checkpoint) -> str:
    """Identifies a checkpoint's content together with what it is evaluated on.

    A step's number is not enough: a run may be rolled back, and an evaluation may read other data.
    """
    asked = json.dumps([evaluation.name, evaluation.steps, evaluation.settings], sort_keys=True, default=str)
    return hashlib.sha256(checkpoints.checksums(checkpoint.path) + asked.encode()).hexdigest()[:16]


def _scores(line: Mapping[str, Any]) -> str:
    return "  ".join(f"{key} {value:.4f}" for key, value in line.items() if isinstance(value, float))
