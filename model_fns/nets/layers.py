"""Layers that several networks share."""

from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim as slim

EndPoints = dict[str, tf.Tensor]


def conv(
    net: tf.Tensor,
    depth: int | None,
    kernel: int,
    *,
    scope: str | None = None,
    stride: int = 1,
    separable: bool = False,
    explicit_padding: bool = False,
    **options: Any,
) -> tf.Tensor:
    """A square convolution: depthwise if `depth` is None, depthwise then pointwise if `separable`.

    SAME padding depends on the input's size. Explicit padding gives the same output size, and does not.
    """
    if explicit_padding and kernel > 1:
        net = explicitly_padded(net, kernel)
    options.update(stride=stride, padding="VALID" if explicit_padding else "SAME", scope=scope)
    if separable or depth is None:
        return slim.separable_conv2d(net, depth, kernel, depth_multiplier=1, **options)
    return slim.conv2d(net, depth, kernel, **options)


def explicitly_padded(net: tf.Tensor, kernel: int) -> tf.Tensor:
    """Adds the zeros with which a VALID window gives the output size of a SAME one."""
    margins = [(kernel - 1) // 2, kernel // 2]
    return tf.pad(net, [[0, 0], margins, margins, [0, 0]])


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
