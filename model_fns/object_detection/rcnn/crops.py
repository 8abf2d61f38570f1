"""Bilinear crops of boxes from feature maps and masks. A box's corners are its first and last samples."""

from collections.abc import Sequence

import tensorflow.compat.v1 as tf

from estimators.distributed.replicas import is_in_shard
from model_fns.object_detection.shapes import shape_of


def crop(
    images: tf.Tensor,
    boxes: tf.Tensor,
    size: Sequence[int],
    *,
    smooth_edge: bool,
    image_index: tf.Tensor | None = None,
) -> tf.Tensor:
    """Returns [batch * boxes, height, width, depth]. Masks of any type give float32.

    Args:
        images: [images, rows, columns, depth].
        boxes: [batch, boxes, 4], normalized and inside the image.
        size: The height and width of a crop.
        smooth_edge: Whether a sample past the last row or column fades to zero, as with the config's
            `use_matmul_crop_and_resize`. Otherwise it is zero, even if only rounding put it there.
        image_index: [batch, boxes]: the image of each box. By default, the one at its place in the batch.
    """
    batch, count, _ = shape_of(boxes)
    if smooth_edge and is_in_shard():  # A TPU has no kernel for crop_and_resize.
        if image_index is not None:
            images, boxes = tf.gather(images, tf.reshape(image_index, [-1])), tf.reshape(boxes, [-1, 1, 4])
        return _by_matrix_products(
            images if images.dtype.is_floating else tf.cast(images, tf.float32), boxes, size
        )
    if smooth_edge:
        sides = tf.cast(shape_of(images)[1:3], tf.float32)
        images = tf.pad(images, [[0, 0], [0, 1], [0, 1], [0, 0]])
        boxes *= tf.tile((sides - 1) / sides, [2])
    if image_index is None:
        image_index = tf.range(batch * count) // count
    return tf.image.crop_and_resize(
        images, tf.reshape(boxes, [batch * count, 4]), tf.reshape(image_index, [-1]), size
    )


def _by_matrix_products(images: tf.Tensor, boxes: tf.Tensor, size: Sequence[int]) -> tf.Tensor:
    def weights(axis: int) -> tf.Tensor:
        """Returns [batch, boxes, samples, pixels along the axis]."""
        samples, pixels = size[axis], tf.cast(shape_of(images)[1 + axis], tf.float32)
        start, end = boxes[..., axis, None], boxes[..., axis + 2, None]
        steps = tf.linspace(0.0, 1.0, samples) if samples > 1 else 0.5
        positions = (start + steps * (end - start)) * (pixels - 1)
        grid = tf.cast(tf.range(shape_of(images)[1 + axis]), tf.float32)
        return tf.cast(tf.nn.relu(1 - tf.abs(positions[..., None] - grid)), images.dtype)

    rows = tf.einsum("bpyh,bhwd->bpywd", weights(0), images)
    crops = tf.einsum("bpxw,bpywd->bpyxd", weights(1), rows)
    batch, count, *crop_shape = shape_of(crops)
    return tf.reshape(crops, [batch * count, *crop_shape])


def position_sensitive_means(
    maps: tf.Tensor, boxes: tf.Tensor, bins: Sequence[int], size: Sequence[int]
) -> tf.Tensor:
    """Returns R-FCN's pooling, [batch * boxes, depth / bins]: each bin of a box reads channels of its own."""
    bin_size = [side // count for side, count in zip(size, bins, strict=True)]
    starts, steps = boxes[..., :2], (boxes[..., 2:] - boxes[..., :2]) / list(bins)
    # The original chooses its kind of crop by this, and not by the config.
    is_static = maps.shape[1:].is_fully_defined()
    means = []
    for number, channels in enumerate(tf.split(maps, bins[0] * bins[1], axis=3)):
        row, column = divmod(number, bins[1])
        corners = tf.concat([starts + steps * [row, column], starts + steps * [row + 1, column + 1]], axis=-1)
        means.append(tf.reduce_mean(crop(channels, corners, bin_size, smooth_edge=is_static), axis=[1, 2]))
    return tf.add_n(means) / len(means)
