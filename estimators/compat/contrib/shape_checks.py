"""`tf.contrib.framework`'s checks of a tensor's shape."""

from typing import Any

import tensorflow.compat.v1 as tf


def with_shape(expected_shape: Any, tensor: tf.Tensor) -> tf.Tensor:
    """Returns the tensor, checked against a shape now or, where that is not known, when the graph runs."""
    if tf.is_tensor(expected_shape):
        message = f"{tensor.op.name} does not have the expected shape."
        sizes = tf.ensure_shape(tf.shape(tensor), expected_shape.shape)
        with tf.control_dependencies([tf.assert_equal(expected_shape, sizes, message=message)]):
            return tf.identity(tensor)
    if len(expected_shape) == 0:
        return tf.reshape(tensor, [])
    tensor.shape.assert_is_compatible_with(expected_shape)
    return tensor if tensor.shape.is_fully_defined() else tf.ensure_shape(tensor, expected_shape)


def with_same_shape(expected_tensor: tf.Tensor, tensor: tf.Tensor) -> tf.Tensor:
    """Returns the tensor, checked against the shape of another."""
    shape = expected_tensor.shape
    return with_shape(shape.as_list() if shape.is_fully_defined() else tf.shape(expected_tensor), tensor)
