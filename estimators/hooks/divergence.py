"""Stopping a run whose loss or weights are no longer finite, before it overwrites a good checkpoint."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from estimators.errors import NonFiniteLossError, first_few

_TERMS = ("__estimators_loss_terms",)  # A key that is no string stays out of the saved graph.
_ADVICE = "The earlier checkpoints are kept. Try a lower learning rate, and check the data."


def name_loss_terms(terms: Mapping[str, tf.Tensor]) -> None:
    """Names the parts of the loss, for the message that is shown if training diverges.

    Without this, the message lists the `tf.losses` collection.
    """
    tf.add_to_collection(_TERMS, dict(terms))


@contextlib.contextmanager
def numeric_checks_explained() -> Iterator[None]:
    """Reports a failed `check_numerics` as divergence. On a TPU it checks each weight after every loop."""
    try:
        yield
    except tf.errors.InvalidArgumentError as error:
        if error.node_def is None or not error.node_def.op.startswith("CheckNumerics"):
            raise
        label = error.node_def.attr["message"].s.decode(errors="replace")
        weight = re.fullmatch("Gradient for (.*) is NaN", label)
        what = f"{weight[1]} is not finite" if weight else f"A tensor is not finite ({label})"
        raise NonFiniteLossError(f"Training diverged. {what}. {_ADVICE}") from None


class FiniteLossHook(tf.train.SessionRunHook):
    """Stops training when the loss is NaN or infinite. Build it before the graph is final."""

    def __init__(self, loss: tf.Tensor) -> None:
        named = tf.get_collection(_TERMS)
        terms = named[0] if named else {term.op.name: term for term in tf.losses.get_losses()}
        # Terms inside a TPU's training loop cannot be fetched.
        fetchable = {
            name: term
            for name, term in terms.items()
            if term.graph is loss.graph and loss.graph.is_fetchable(term.op)
        }
        self._fetches = (loss, fetchable)
        self._global_step = tf.train.get_global_step()

    def before_run(self, run_context: Any) -> tf.train.SessionRunArgs:
        return tf.train.SessionRunArgs(self._fetches)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        loss, terms = run_values.results
        if not np.all(np.isfinite(loss)):
            step = run_context.session.run(self._global_step)
            listed = ", ".join(f"{name} = {np.mean(value):.6g}" for name, value in terms.items())
            detail = f" ({listed})" if listed else ""
            raise NonFiniteLossError(f"The loss is {loss} at step {step}{detail}. {_ADVICE}")


class WeightCheck:
    """Refuses to save weights that are not finite. A step's loss comes before its update, and misses them."""

    def __init__(self) -> None:
        # Other variables, such as a best loss so far, may be infinite on purpose.
        weights = [*tf.trainable_variables(), *tf.global_variables(".*moving_(mean|variance)")]
        floats = [variable for variable in weights if variable.dtype.is_floating]
        with tf.name_scope("weight_check"):
            self._sums = {variable.name: tf.reduce_sum(tf.cast(variable, tf.float32)) for variable in floats}

    def run(self, session: tf.Session, step: int) -> None:
        if broken := [name for name, total in session.run(self._sums).items() if not np.isfinite(total)]:
            raise NonFiniteLossError(f"After step {step}, {first_few(broken, 3)} is not finite. {_ADVICE}")
