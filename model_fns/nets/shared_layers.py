"""Layers for networks that run more than once in a graph, with the same weights."""

from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf


def variable(
    name: str, shape: Sequence[int], initializer: Any = None, trainable: bool = True, dtype: Any = tf.float32
) -> tf.Variable:
    """Returns the variable of this name, which starts at zero unless there is an initializer.

    Each use of a resource variable reads it anew, so a use that waits for an update sees the update.
    """
    with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE, auxiliary_name_scope=False):
        return tf.get_variable(
            name, shape, dtype, initializer or tf.zeros_initializer(), trainable=trainable, use_resource=True
        )


def dense(net: tf.Tensor, name: str, units: int, initializer: Any) -> tf.Tensor:
    kernel = variable(f"{name}/kernel", [net.shape.as_list()[1], units], initializer)
    bias = variable(f"{name}/bias", [units])
    return tf.nn.bias_add(tf.matmul(net, tf.cast(kernel, net.dtype)), tf.cast(bias, net.dtype))
