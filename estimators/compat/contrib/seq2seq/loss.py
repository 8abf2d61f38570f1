"""`sequence_loss`: the weighted cross-entropy of a batch of sequences."""

from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.contrib.sequence_math import require_rank


def sequence_loss(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Callable[..., tf.Tensor] | None = None,
    name: str | None = None,
) -> tf.Tensor:
    """Returns the loss of logits [batch, time, classes] for targets and weights [batch, time].

    An `average_across` option divides the sum along its axis by the sum of the weights. A `sum_over` option
    divides it by the count of weights that are not zero, and is ignored beside an `average_across` option.
    """
    if (average_across_timesteps and sum_over_timesteps) or (average_across_batch and sum_over_batch):
        raise ValueError(
            "An axis is either averaged or summed: turn its average_across option off to sum it."
        )
    with tf.name_scope(name, "sequence_loss"):
        logits = require_rank(logits, "logits", 3)
        targets, weights = require_rank(targets, "targets", 2), require_rank(weights, "weights", 2)
        loss_function = softmax_loss_function or tf.nn.sparse_softmax_cross_entropy_with_logits
        losses = loss_function(
            labels=tf.reshape(targets, [-1]), logits=tf.reshape(logits, [-1, tf.shape(logits)[2]])
        )
        losses = tf.reshape(losses * tf.reshape(weights, [-1]), tf.shape(logits)[:2])
        reduced = (average_across_batch, average_across_timesteps)
        if not any(reduced):
            reduced, weights = (
                (sum_over_batch, sum_over_timesteps),
                tf.cast(tf.not_equal(weights, 0), losses.dtype),
            )
        axes = [axis for axis, is_reduced in enumerate(reduced) if is_reduced]
        return tf.div_no_nan(tf.reduce_sum(losses, axes), tf.reduce_sum(weights, axes)) if axes else losses
