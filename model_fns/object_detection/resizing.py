"""Bringing a batch of images to the network's size and range."""

from collections.abc import Callable

import tensorflow.compat.v1 as tf

from model_fns.object_detection.shapes import shape_of
from params.detection.model import FixedShapeResizer, KeepAspectRatioResizer, Resizer

_IMAGENET_MEAN_RGB = (123.68, 116.779, 103.939)


def without_imagenet_mean(images: tf.Tensor) -> tf.Tensor:
    """Normalizes RGB values of 0 to 255 as slim's ResNets expect."""
    return images - _IMAGENET_MEAN_RGB


def to_unit_range(images: tf.Tensor) -> tf.Tensor:
    """Scales RGB values of 0 to 255 to [-1, 1], as all other backbones expect."""
    return images * (2 / 255) - 1


def preprocess(
    images: tf.Tensor, resizer: Resizer, normalize: Callable[[tf.Tensor], tf.Tensor]
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns float32 images [batch, height, width, 3], and [batch, 3]: their shapes before any padding.

    Resizing is linear, so normalizing after it gives the original's numbers from fewer pixels.
    """
    if isinstance(resizer, FixedShapeResizer):
        size = [resizer.height, resizer.width]
    else:
        size = _size_in_range(images, resizer)
    # TF1's resizing: no half-pixel centers and no antialiasing. Trained checkpoints expect it.
    method = getattr(tf.image.ResizeMethod, resizer.resize_method)
    images = normalize(tf.cast(tf.image.resize_images(images, size, method), tf.float32))
    true_shapes = tf.tile([[size[0], size[1], 3]], [shape_of(images)[0], 1])
    if isinstance(resizer, KeepAspectRatioResizer) and resizer.pad_to_max_dimension:
        side, fill = resizer.max_dimension, resizer.per_channel_pad_value or 0.0
        images = tf.pad(images - fill, [[0, 0], [0, side - size[0]], [0, side - size[1]], [0, 0]]) + fill
        images = tf.ensure_shape(images, [None, side, side, 3])
    return images, true_shapes


def _size_in_range(images: tf.Tensor, resizer: KeepAspectRatioResizer) -> list[tf.Tensor]:
    sides = tf.cast(shape_of(images)[1:3], tf.float32)
    factor = tf.minimum(
        resizer.min_dimension / tf.reduce_min(sides), resizer.max_dimension / tf.reduce_max(sides)
    )
    return tf.unstack(tf.maximum(tf.cast(tf.round(sides * factor), tf.int32), 1))
