"""Random numbers for one example."""

from typing import Any

import tensorflow.compat.v1 as tf


class Draws:
    """Independent draws from one seed, so that parallel calls cannot change a seeded run."""

    def __init__(self, seed: tf.Tensor) -> None:
        self._seed, self._count = tf.cast(seed, tf.int64), 0

    def seed(self) -> tf.Tensor:
        self._count += 1
        return tf.stack([self._seed, self._count])

    def uniform(self, low: Any = 0, high: Any = 1, shape: Any = ()) -> tf.Tensor:
        return tf.random.stateless_uniform(shape, self.seed(), low, high)

    def integer(self, low: Any, high: Any) -> tf.Tensor:
        """Returns an integer from `low` up to but not including `high`, or `low` if there is none."""
        return tf.random.stateless_uniform((), self.seed(), low, tf.maximum(high, low + 1), tf.int32)

    def point(self, low: Any, high: Any) -> tf.Tensor:
        """Returns `integer` for y and for x. A limit is a pair, or one number for both."""
        lows, highs = (tf.unstack(tf.broadcast_to(limit, [2])) for limit in (low, high))
        return tf.stack(list(map(self.integer, lows, highs)))
