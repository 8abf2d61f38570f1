"""What evaluation, prediction and export share: choosing a checkpoint and restoring it safely."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import checkpoints
from estimators.checkpoints import saved_settings, variables
from estimators.compat import internals
from estimators.console import no_deprecation_notices
from estimators.hooks import bad_records


def choose(estimator: Any, checkpoint_path: str | None) -> checkpoints.Checkpoint:
    """Returns the checkpoint to use. Having none is an error, where Estimator would use random weights."""
    if checkpoint_path:
        return checkpoints.resolve(checkpoint_path, "checkpoint_path")
    return checkpoints.resolve(estimator.model_dir, "model_dir")


@contextlib.contextmanager
def from_checkpoint(estimator: Any, checkpoint: checkpoints.Checkpoint) -> Iterator[Callable[[Any], None]]:
    """Around an Estimator call: explains a checkpoint that does not fit, or has vanished meanwhile.

    It yields the check that it makes on a newly built model, given that one's Scaffold.
    """

    def check(scaffold: Any) -> None:
        params = estimator.params if isinstance(estimator.params, dict) else {}
        changed = saved_settings.changes(estimator.model_dir, params)
        variables.check_fits(checkpoint.path, scaffold, changed.values())

    try:
        with (
            no_deprecation_notices(),
            bad_records.as_usage_errors(),
            internals.tf1_control_flow_on_tpu(estimator),
            internals.after_model_fn(estimator, lambda spec: check(spec.scaffold)),
        ):
            yield check
    except (tf.errors.OpError, ValueError):
        checkpoints.verify(checkpoint.path, restore_failed=True)
        raise
