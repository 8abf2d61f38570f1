"""Box geometry. A box is [ymin, xmin, ymax, xmax] on the last axis; the other axes broadcast."""

from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from params.detection.model import FasterRcnnBoxCoder

_LEAST_SIZE = 1e-8  # Keeps the logarithm of an empty box finite.


def from_centers(centers: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    return tf.concat([centers - sizes / 2, centers + sizes / 2], axis=-1)


def tiled(grid: Sequence[Any], stride: Any, offset: Any, sizes: tf.Tensor) -> tf.Tensor:
    """Returns [boxes, 4]: one of each of `sizes`, centered on each cell of a grid of rows and columns."""
    cells = tf.stack(tf.meshgrid(tf.range(grid[0]), tf.range(grid[1]), indexing="ij"), axis=-1)
    centers = tf.cast(cells, tf.float32)[:, :, None] * stride + offset
    is_static = all(isinstance(side, int) for side in grid)
    count = grid[0] * grid[1] * sizes.shape.as_list()[0] if is_static else -1
    return tf.reshape(from_centers(centers, sizes), [count, 4])


def centers_and_sizes(boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns (y, x) and (height, width)."""
    sizes = boxes[..., 2:] - boxes[..., :2]
    return boxes[..., :2] + sizes / 2, sizes


def area(boxes: tf.Tensor) -> tf.Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def pairwise_iou(rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """Returns [..., N, M] for boxes [..., N, 4] and [..., M, 4]."""

    def overlap(low: int, high: int) -> tf.Tensor:
        start = tf.maximum(rows[..., low, None], columns[..., None, :, low])
        return tf.nn.relu(tf.minimum(rows[..., high, None], columns[..., None, :, high]) - start)

    shared = overlap(0, 2) * overlap(1, 3)
    return tf.math.divide_no_nan(shared, area(rows)[..., None] + area(columns)[..., None, :] - shared)


def encode(boxes: tf.Tensor, anchors: tf.Tensor, coder: FasterRcnnBoxCoder) -> tf.Tensor:
    """Returns (ty, tx, th, tw): the shift in anchor sizes and the log of the size ratio, both scaled."""
    centers, sizes = centers_and_sizes(boxes)
    anchor_centers, anchor_sizes = centers_and_sizes(anchors)
    anchor_sizes += _LEAST_SIZE
    shifts, growths = (centers - anchor_centers) / anchor_sizes, tf.log((sizes + _LEAST_SIZE) / anchor_sizes)
    return tf.concat([shifts, growths], axis=-1) * _scales(coder)


def decode(codes: tf.Tensor, anchors: tf.Tensor, coder: FasterRcnnBoxCoder) -> tf.Tensor:
    """Undoes `encode`."""
    anchor_centers, anchor_sizes = centers_and_sizes(anchors)
    shifts, growths = tf.split(codes / _scales(coder), 2, axis=-1)
    return from_centers(shifts * anchor_sizes + anchor_centers, tf.exp(growths) * anchor_sizes)


def _scales(coder: FasterRcnnBoxCoder) -> list[float]:
    return [coder.y_scale, coder.x_scale, coder.height_scale, coder.width_scale]
