"""Shapes that are static wherever they can be, as a TPU needs."""

from typing import Any

import tensorflow.compat.v1 as tf


def shape_of(tensor: tf.Tensor) -> list[Any]:
    """Returns an int for each axis of known size, and a scalar tensor for each other."""
    return [
        tf.shape(tensor)[axis] if size is None else size for axis, size in enumerate(tensor.shape.as_list())
    ]


def unpadded_fraction(images: tf.Tensor, true_image_shapes: tf.Tensor) -> tf.Tensor:
    """Returns [batch, 1, 4]: the factor from boxes normalized to each image to boxes in its padded frame."""
    fraction = tf.cast(true_image_shapes[:, :2], tf.float32) / tf.cast(shape_of(images)[1:3], tf.float32)
    return tf.tile(fraction, [1, 2])[:, None]
