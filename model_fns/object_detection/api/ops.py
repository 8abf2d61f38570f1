"""Turning an exported Mask R-CNN's masks into masks of the whole image."""

from typing import Any

import tensorflow.compat.v1 as tf

_LEAST_SIDE = 1e-4


def reframe_box_masks_to_image_masks(
    box_masks: Any, boxes: Any, image_height: Any, image_width: Any, resize_method: str = "bilinear"
) -> tf.Tensor:
    """Returns [n, image_height, image_width] for masks [n, height, width] that cover normalized boxes."""
    masks, boxes = tf.convert_to_tensor(box_masks), tf.cast(boxes, tf.float32)
    starts, sides = boxes[:, :2], tf.maximum(boxes[:, 2:] - boxes[:, :2], _LEAST_SIDE)
    image_in_each_box = tf.concat([-starts / sides, (1 - starts) / sides], axis=1)
    # The op refuses an empty batch, so it gets one mask more, which no box refers to.
    padded = tf.pad(masks, [[0, 1], [0, 0], [0, 0]])[..., None]
    pasted = tf.image.crop_and_resize(
        padded,
        image_in_each_box,
        tf.range(tf.shape(masks)[0]),
        [image_height, image_width],
        "nearest" if masks.dtype == tf.uint8 else resize_method,
    )
    return tf.cast(pasted[..., 0], masks.dtype)
