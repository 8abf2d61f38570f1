"""Changing the size of NHWC images by a whole factor."""

import numpy as np
import tensorflow.compat.v1 as tf


def to_nhwc(images: tf.Tensor) -> tf.Tensor:
    return tf.transpose(images, [0, 2, 3, 1])


def to_nchw(images: tf.Tensor) -> tf.Tensor:
    return tf.transpose(images, [0, 3, 1, 2])


def up(images: tf.Tensor, factor: int = 2) -> tf.Tensor:
    """Repeats each pixel."""
    if factor == 1:
        return images
    return tf.compat.v2.image.resize(images, _size_times(images, factor), "nearest")


def bicubic_up(images: tf.Tensor, factor: int) -> tf.Tensor:
    return tf.compat.v2.image.resize(images, _size_times(images, factor), "bicubic")


def _size_times(images: tf.Tensor, factor: int) -> tf.Tensor | list[int]:
    if images.shape[1:3].is_fully_defined():
        return [side * factor for side in images.shape.as_list()[1:3]]
    return tf.shape(images)[1:3] * factor


def down(images: tf.Tensor, factor: int = 2) -> tf.Tensor:
    """Averages each box of pixels."""
    return images if factor == 1 else tf.nn.avg_pool2d(images, factor, factor, "VALID")


def bicubic_down(images: tf.Tensor, factor: int) -> tf.Tensor:
    """For images of a known size. As in the original, the window is off centre by (factor - 2) / 2 pixels."""
    rows, columns = (_bicubic_weights(side, factor) for side in images.shape.as_list()[1:3])
    return tf.einsum(
        "xw,nywc->nyxc", tf.constant(columns), tf.einsum("yh,nhwc->nywc", tf.constant(rows), images)
    )


def _bicubic_weights(side: int, factor: int) -> np.ndarray:
    """Returns [side // factor, side]: each input's share in each output, with the edges mirrored."""
    distance = np.abs(np.arange(-2 * factor, 2 * factor) + 0.5) / factor
    keys_cubic = np.where(
        distance <= 1, np.polyval([1.5, -2.5, 0, 1], distance), np.polyval([-0.5, 2.5, -4, 2], distance)
    )
    sources = np.pad(np.arange(side), (2 * factor - 1, 2 * factor), "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(sources, len(distance))[::factor]
    weights = [np.bincount(window, keys_cubic / keys_cubic.sum(), side) for window in windows]
    return np.array(weights, np.float32)


def space_to_channels(images: tf.Tensor) -> tf.Tensor:
    """Halves each side. Channel c at (dy, dx) becomes 4c + 2dy + dx, unlike in `space_to_depth`."""
    _, height, width, channels = images.shape.as_list()
    boxes = tf.reshape(tf.nn.space_to_depth(images, 2), [-1, 4, channels])
    return tf.reshape(tf.transpose(boxes, [0, 2, 1]), [-1, height // 2, width // 2, 4 * channels])
