"""Convolutions that can pad explicitly. Like slim's own, they are configured by `arg_scope`."""

from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim as slim

EndPoints = dict[str, tf.Tensor]


def conv(
    net: tf.Tensor,
    depth: int | None,
    kernel: int,
    *,
    scope: str,
    stride: int = 1,
    separable: bool = False,
    explicit_padding: bool = False,
    **options: Any,
) -> tf.Tensor:
    """A square convolution: depthwise if `depth` is None, depthwise then pointwise if `separable`.

    SAME padding depends on the input's size. Explicit padding gives the same output size, and does not.
    """
    if explicit_padding and kernel > 1:
        margins = [(kernel - 1) // 2, kernel // 2]
        net = tf.pad(net, [[0, 0], margins, margins, [0, 0]])
    options.update(stride=stride, padding="VALID" if explicit_padding else "SAME", scope=scope)
    if separable or depth is None:
        return slim.separable_conv2d(net, depth, kernel, depth_multiplier=1, **options)
    return slim.conv2d(net, depth, kernel, **options)
