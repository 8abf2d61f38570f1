"""`tf.contrib.image`'s projective transforms. Images are HW, HWC or NHWC; what comes from outside is 0.

A transform is 8 numbers. It maps an *output* pixel (x, y) to the input pixel
((a0 x + a1 y + a2) / k, (b0 x + b1 y + b2) / k), where k = c0 x + c1 y + 1.
"""

import functools
from typing import Any

import tensorflow.compat.v1 as tf

# By rank: how to index an image to make it NHWC, and how to undo that.
_ALL = slice(None)
_TO_BATCH = {2: (None, _ALL, _ALL, None), 3: (None,), 4: (_ALL,)}
_FROM_BATCH = {2: (0, _ALL, _ALL, 0), 3: (0,), 4: (_ALL,)}


def transform(
    images: Any,
    transforms: Any,
    interpolation: str = "NEAREST",
    output_shape: Any = None,
    name: str | None = None,
) -> tf.Tensor:
    """`transforms` is [8], or [batch, 8]. `output_shape` is (height, width); by default the input's."""
    with tf.name_scope(name, "transform"):
        images = tf.convert_to_tensor(images)
        batch = _as_batch(images)
        output = tf.raw_ops.ImageProjectiveTransformV2(
            images=batch,
            transforms=_rows(transforms, 8),
            output_shape=tf.shape(batch)[1:3] if output_shape is None else output_shape,
            interpolation=interpolation.upper(),
        )
        if output_shape is None:
            output.set_shape(batch.shape)
        return output[_FROM_BATCH[images.shape.rank]]


def rotate(images: Any, angles: Any, interpolation: str = "NEAREST", name: str | None = None) -> tf.Tensor:
    """Rotates anticlockwise about the centre, by radians: one angle, or one for each image."""
    with tf.name_scope(name, "rotate"):
        size = tf.cast(tf.shape(_as_batch(tf.convert_to_tensor(images))), tf.float32)
        return transform(images, angles_to_projective_transforms(angles, size[1], size[2]), interpolation)


def translate(
    images: Any, translations: Any, interpolation: str = "NEAREST", name: str | None = None
) -> tf.Tensor:
    """Moves by (dx, dy) pixels, right and down: one pair, or one for each image."""
    with tf.name_scope(name, "translate"):
        return transform(images, translations_to_projective_transforms(translations), interpolation)


def angles_to_projective_transforms(
    angles: Any, image_height: Any, image_width: Any, name: str | None = None
) -> tf.Tensor:
    with tf.name_scope(name, "angles_to_projective_transforms"):
        angles = _rows(angles, 1)[:, 0]
        cos, sin = tf.cos(angles), tf.sin(angles)
        right, bottom = tf.cast(image_width, tf.float32) - 1, tf.cast(image_height, tf.float32) - 1
        # The shifts keep the centre where it is.
        shift_x, shift_y = (
            (right - (cos * right - sin * bottom)) / 2,
            (bottom - (sin * right + cos * bottom)) / 2,
        )
        zero = tf.zeros_like(angles)
        return tf.stack([cos, -sin, shift_x, sin, cos, shift_y, zero, zero], axis=1)


def translations_to_projective_transforms(translations: Any, name: str | None = None) -> tf.Tensor:
    with tf.name_scope(name, "translations_to_projective_transforms"):
        dx, dy = tf.unstack(_rows(translations, 2), axis=1)
        zero, one = tf.zeros_like(dx), tf.ones_like(dx)
        return tf.stack([one, zero, -dx, zero, one, -dy, zero, zero], axis=1)


def flat_transforms_to_matrices(transforms: Any) -> tf.Tensor:
    """Returns the transforms as matrices [batch, 3, 3]."""
    return tf.reshape(tf.pad(_rows(transforms, 8), [[0, 0], [0, 1]], constant_values=1), [-1, 3, 3])


def matrices_to_flat_transforms(transform_matrices: Any) -> tf.Tensor:
    """Returns matrices [3, 3] or [batch, 3, 3] as transforms [batch, 8]."""
    rows = tf.reshape(transform_matrices, [-1, 9])
    return rows[:, :8] / rows[:, 8:]


def compose_transforms(*transforms: Any) -> tf.Tensor:
    """Returns the transform that applies these to an image in order."""
    return matrices_to_flat_transforms(
        functools.reduce(tf.matmul, map(flat_transforms_to_matrices, transforms))
    )


def _as_batch(images: tf.Tensor) -> tf.Tensor:
    if images.shape.rank not in _TO_BATCH:
        raise TypeError(f"Images must have a known rank of 2, 3 or 4, but their shape is {images.shape}.")
    return images[_TO_BATCH[images.shape.rank]]


def _rows(values: Any, width: int) -> tf.Tensor:
    values = tf.convert_to_tensor(values, tf.float32)
    if width > 1 and not values.shape[-1:].is_compatible_with([width]):
        raise TypeError(f"Expected {width} numbers for each image, but the shape is {values.shape}.")
    return tf.reshape(values, [-1, width])
