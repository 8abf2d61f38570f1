"""Metrics for classifiers, exact even when the last batch is short or padded."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow.compat.v1 as tf

import estimators

EvalMetrics = tuple[Callable[..., dict[str, Any]], list[tf.Tensor]]


def top_k_metrics(
    labels: tf.Tensor, scores: tf.Tensor, example_losses: tf.Tensor, ranks: Mapping[str, int]
) -> EvalMetrics:
    """Returns `TPUEstimatorSpec.eval_metrics`: the mean loss, and the top-k accuracy for each name -> k.

    Labels are [batch], and negative for padding. Scores are [batch, classes]; losses are [batch].
    """

    def metric_fn(labels: tf.Tensor, scores: tf.Tensor, example_losses: tf.Tensor) -> dict[str, Any]:
        is_real = labels >= 0
        labels = tf.maximum(tf.cast(labels, tf.int64), 0)
        values = {estimators.EXAMPLE_MEAN_LOSS: example_losses}
        for name, k in ranks.items():
            # `in_top_k` counts every class in a tie as a hit, which would flatter a constant model's top 1.
            hit = tf.equal(tf.argmax(scores, 1), labels) if k == 1 else tf.nn.in_top_k(scores, labels, k)
            values[name] = tf.cast(hit, tf.float32)
        return {name: tf.metrics.mean(tf.boolean_mask(value, is_real)) for name, value in values.items()}

    return metric_fn, [labels, scores, example_losses]
