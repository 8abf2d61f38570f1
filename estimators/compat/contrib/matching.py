"""`tf.contrib.image.bipartite_match`, in plain ops."""

import math
from typing import Any

import tensorflow.compat.v1 as tf


def bipartite_match(
    distance_mat: Any, num_valid_rows: Any, top_k: int = -1, name: str = "bipartite_match"
) -> tuple[tf.Tensor, tf.Tensor]:
    """Pairs rows with columns greedily, nearest first. Of equal distances, the first in row order wins.

    Args:
        distance_mat: [rows, columns].
        num_valid_rows: Only this many first rows take part; all of them if it is negative.
        top_k: The most pairs to make, if it is positive.

    Returns:
        Each row's column, and each column's row. -1 stands for no partner.
    """
    with tf.name_scope(name):
        distances = tf.stop_gradient(tf.convert_to_tensor(distance_mat, tf.float32))
        rows, columns = tf.unstack(tf.shape(distances), 2)
        valid = tf.cast(tf.reshape(num_valid_rows, []), tf.int32)
        valid = tf.where(valid < 0, rows, tf.minimum(valid, rows))
        count = tf.reduce_min([valid, columns, top_k if top_k > 0 else columns])
        distances = tf.minimum(distances[:valid], tf.float32.max)  # Infinity is kept for "taken".

        def add_pair(made: tf.Tensor, column_of: tf.Tensor, row_of: tf.Tensor) -> tuple[tf.Tensor, ...]:
            is_free = (column_of[:valid, None] < 0) & (row_of < 0)
            nearest = tf.argmin(
                tf.reshape(tf.where_v2(is_free, distances, math.inf), [-1]), output_type=tf.int32
            )
            row, column = nearest // columns, nearest % columns
            return (
                made + 1,
                tf.where_v2(tf.equal(tf.range(rows), row), column, column_of),
                tf.where_v2(tf.equal(tf.range(columns), column), row, row_of),
            )

        unmatched = (0, tf.fill([rows], -1), tf.fill([columns], -1))
        _, column_of, row_of = tf.while_loop(lambda made, *_: made < count, add_pair, unmatched)
        return column_of, row_of
