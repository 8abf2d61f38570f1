"""What the modes of Inception, L2TL and Keras fine-tuning have in common."""

from typing import Any

import estimators
from estimators import checkpoints
from params.common import ContinuousEvalParams


def checkpoint_to_start_from(model_dir: str, mode: str, flags: ContinuousEvalParams) -> str | None:
    """The model's settings come with its checkpoint, so an evaluator waits for one before it builds."""
    checkpoints.refuse_wildcards(model_dir, "model_dir")
    if mode.startswith("train"):
        checkpoint = checkpoints.newest_intact(model_dir, warn=False)  # The training loop warns.
        return checkpoint.path if checkpoint else None
    if mode == "eval" and not flags.run_once:
        return estimators.wait_for_checkpoint(model_dir, flags.eval_timeout)
    return checkpoints.resolve(model_dir, "model_dir").path


def evaluate(
    estimator: Any,
    evaluation: estimators.Evaluation,
    flags: ContinuousEvalParams,
    last_step: int | None,
    checkpoint_path: str | None,
    was_named: bool,
) -> None:
    """Evaluates `checkpoint_path` if the user named it or asked for `run_once`; else follows the trainer."""
    if was_named or flags.run_once:
        estimators.evaluate(estimator, evaluation, checkpoint_path)
    else:
        estimators.evaluate_continuously(
            estimator,
            [evaluation],
            last_step=last_step,
            timeout=flags.eval_timeout,
            min_interval=flags.min_eval_interval,
        )
