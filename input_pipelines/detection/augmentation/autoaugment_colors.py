"""AutoAugment's color operations. Each takes a uint8 RGB image and a strength from 0 to 1."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

_SMOOTHING = np.tile(
    np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]], np.float32)[..., None, None] / 13, [1, 1, 3, 1]
)


def _enhanced(image: tf.Tensor, dull: Any, strength: tf.Tensor) -> tf.Tensor:
    """Moves an image towards a dull form of it, or above a strength of 0.5 away from that."""
    dull, factor = tf.cast(dull, tf.float32), tf.cast(strength * 1.8 + 0.1, tf.float32)
    return tf.saturate_cast(dull + factor * (tf.cast(image, tf.float32) - dull), tf.uint8)


def _contrast(image: tf.Tensor, strength: tf.Tensor) -> tf.Tensor:
    # The original takes the number of pixels over 256 for the mean grey. The policies were learnt with that.
    return _enhanced(image, tf.minimum(tf.size(image) // (3 * 256), 255), strength)


def _sharpness(image: tf.Tensor, strength: tf.Tensor) -> tf.Tensor:
    smooth = tf.nn.depthwise_conv2d(tf.cast(image[None], tf.float32), _SMOOTHING, [1] * 4, "SAME")[0]
    rows, columns = (tf.range(tf.shape(image)[axis]) for axis in range(2))
    inner_rows, inner_columns = ((at > 0) & (at < tf.size(at) - 1) for at in (rows, columns))
    is_inner = inner_rows[:, None, None] & inner_columns[:, None]
    return _enhanced(image, tf.where_v2(is_inner, tf.saturate_cast(smooth, tf.uint8), image), strength)


def _autocontrast(image: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
    values = tf.cast(image, tf.float32)
    low, high = tf.reduce_min(values, axis=[0, 1]), tf.reduce_max(values, axis=[0, 1])
    scale = tf.math.divide_no_nan(255.0, high - low)
    return tf.where_v2(high > low, tf.saturate_cast(values * scale - low * scale, tf.uint8), image)


def _equalize(image: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
    """Flattens each channel's histogram, by the integer arithmetic of Pillow's `ImageOps.equalize`."""
    channels = []
    for values in tf.unstack(tf.cast(image, tf.int32), 3, axis=2):
        counts = tf.histogram_fixed_width(values, [0, 256], 256)
        step = (tf.size(values) - counts[tf.reduce_max(values)]) // 255
        table = (tf.cumsum(counts, exclusive=True) + step // 2) // tf.maximum(step, 1)
        channels.append(tf.where_v2(step > 0, tf.gather(table, values), values))
    return tf.saturate_cast(tf.stack(channels, axis=2), tf.uint8)


def _posterize(image: tf.Tensor, strength: tf.Tensor) -> tf.Tensor:
    # The original's shift by 8 bits of a byte is one by 7, so at least one bit stays.
    dropped_bits = tf.cast(tf.minimum(8 - tf.cast(4 * strength, tf.int32), 7), tf.uint8)
    return tf.bitwise.left_shift(tf.bitwise.right_shift(image, dropped_bits), dropped_bits)


def _solarize(image: tf.Tensor, strength: tf.Tensor) -> tf.Tensor:
    return tf.where_v2(tf.cast(image, tf.int32) < tf.cast(256 * strength, tf.int32), image, 255 - image)


def _solarize_add(image: tf.Tensor, strength: tf.Tensor) -> tf.Tensor:
    return tf.where_v2(image < 128, image + tf.cast(110 * strength, tf.uint8), image)


OPERATIONS: dict[str, Callable[[tf.Tensor, tf.Tensor], tf.Tensor]] = {
    "autocontrast": _autocontrast,
    "brightness": lambda image, strength: _enhanced(image, 0, strength),
    "color": lambda image, strength: _enhanced(image, tf.image.rgb_to_grayscale(image), strength),
    "contrast": _contrast,
    "equalize": _equalize,
    "posterize": _posterize,
    "sharpness": _sharpness,
    "solarize": _solarize,
    "solarize_add": _solarize_add,
}
