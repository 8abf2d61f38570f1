"""Choosing a balanced random sample of anchors or proposals."""

from typing import Any

import tensorflow.compat.v1 as tf

from model_fns.object_detection.shapes import shape_of

_NEVER = -1.0


def balanced(
    is_positive: tf.Tensor, is_negative: tf.Tensor, size: int, positive_fraction: float, *, always_full: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """Takes up to `positive_fraction` of `size` from the positives, and fills up with negatives.

    Args:
        is_positive: [batch, rows].
        is_negative: [batch, rows]. A row that is neither is ignored.
        size: Of each image's sample.
        positive_fraction: From 0 to 1.
        always_full: Whether ignored rows, and then more positives, make up for missing negatives.

    Returns:
        The rows, [batch, min(size, rows)] in rising order; and which of these are not padding.
    """
    rows = shape_of(is_positive)[1]
    limit = min(size, rows) if isinstance(rows, int) else tf.minimum(size, rows)
    noise = tf.random.uniform(tf.shape(is_positive))
    filler = tf.where_v2(is_positive, _NEVER, noise) if always_full else _NEVER
    quota: Any = int(positive_fraction * size)
    if always_full:
        quota = tf.maximum(quota, limit - _counts(~is_positive))

    def best(priorities: tf.Tensor, count: Any) -> tf.Tensor:
        """Returns up to `count` rows of each image, and `rows` in the other places."""
        values, indices = tf.math.top_k(priorities, limit)
        return tf.where_v2((values > _NEVER) & (tf.range(limit) < count), indices, rows)

    positives = best(tf.where_v2(is_positive, noise, _NEVER), quota)
    negatives = best(tf.where_v2(is_negative, 1 + noise, filler), limit - _counts(positives < rows))
    chosen = -tf.math.top_k(-tf.concat([positives, negatives], axis=1), limit).values
    return tf.minimum(chosen, rows - 1), chosen < rows


def _counts(flags: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(flags, tf.int32), axis=1, keepdims=True)
