"""Cropping, padding and resizing an image with its objects. Points and sizes are (y, x), in pixels."""

from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from input_pipelines.detection import mask_tensors
from input_pipelines.detection.examples import MASKS, Objects, keep

Scene = tuple[tf.Tensor, Objects]  # An image [height, width, 3] and its objects.


def with_masks(objects: Objects, change: Callable[[tf.Tensor], tf.Tensor]) -> Objects:
    """Applies a function to the masks, if there are any."""
    return {**objects, MASKS: change(objects[MASKS])} if MASKS in objects else objects


def cropped(
    image: tf.Tensor, objects: Objects, start: tf.Tensor, size: tf.Tensor, min_overlap: Any, clip: Any
) -> Scene:
    """Crops, and keeps the objects that have at least `min_overlap` of their area inside the crop."""
    boxes = _in_window(objects["boxes"], image, start, size)
    inside = tf.clip_by_value(boxes, 0, 1)
    low, high = _window_edges(image, start, size)
    starts, ends = objects["boxes"][:, :2], objects["boxes"][:, 2:]
    overlap = tf.math.divide_no_nan(
        tf.reduce_prod(tf.nn.relu(tf.minimum(ends, high) - tf.maximum(starts, low)), axis=1),
        tf.reduce_prod(ends - starts, axis=1),
    )
    rows, columns = (slice(start[axis], start[axis] + size[axis]) for axis in range(2))
    objects = with_masks(objects, lambda masks: masks[:, rows, columns])
    objects = {**objects, "boxes": tf.where_v2(clip, inside, boxes)}
    return image[rows, columns], keep(objects, (overlap > 0) & (overlap >= min_overlap))


def framed(image: tf.Tensor, objects: Objects, start: Any, size: Any, end: Any = None) -> Scene:
    """Returns a window that may reach beyond the image, where it is black. No box is clipped or dropped.

    Pixels from `end` on are black too.
    """
    start, size = tf.convert_to_tensor(start), tf.convert_to_tensor(size)
    first = tf.maximum(start, 0)
    last = tf.minimum(start + size, tf.shape(image)[:2] if end is None else tf.maximum(end, first))
    rows, columns = (slice(first[axis], last[axis]) for axis in range(2))
    margins = tf.unstack(tf.stack([first - start, start + size - last], axis=1))
    objects = with_masks(objects, lambda masks: tf.pad(masks[:, rows, columns], [[0, 0], *margins]))
    boxes = _in_window(objects["boxes"], image, start, size)
    return tf.pad(image[rows, columns], [*margins, [0, 0]]), {**objects, "boxes": boxes}


def clipped(image: tf.Tensor, objects: Objects) -> Scene:
    """Clips the boxes to the image, and drops those that are wholly outside."""
    boxes = objects["boxes"]
    is_visible = tf.reduce_all((boxes[:, :2] < 1) & (boxes[:, 2:] > 0), axis=1)
    return image, keep({**objects, "boxes": tf.clip_by_value(boxes, 0, 1)}, is_visible)


def resized(
    image: tf.Tensor, objects: Objects, size: Any, method: str = "BILINEAR", align_corners: bool = False
) -> Scene:
    """Resizes as TF1 did, to float32. A size that is not whole is rounded down, but not to 0."""
    size = tf.maximum(tf.cast(size, tf.int32), 1)
    image = tf.image.resize_images(image, size, getattr(tf.image.ResizeMethod, method), align_corners)
    objects = with_masks(objects, lambda masks: mask_tensors.resized(masks, size, align_corners))
    return tf.cast(image, tf.float32), objects


def covered(image: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """Returns bool [height, width, 1]: the pixels in any of some rectangles, given as corners [n, 2]."""

    def spanned(axis: int) -> tf.Tensor:
        positions = tf.range(tf.shape(image)[axis])
        return tf.cast((starts[:, axis, None] <= positions) & (positions < ends[:, axis, None]), tf.float32)

    return tf.matmul(spanned(0), spanned(1), transpose_a=True)[..., None] > 0


def _window_edges(image: tf.Tensor, start: tf.Tensor, size: tf.Tensor) -> list[tf.Tensor]:
    return [tf.cast(corner / tf.shape(image)[:2], tf.float32) for corner in (start, start + size)]


def _in_window(boxes: tf.Tensor, image: tf.Tensor, start: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    low, high = _window_edges(image, start, size)
    return (boxes - tf.tile(low, [2])) / tf.tile(high - low, [2])
