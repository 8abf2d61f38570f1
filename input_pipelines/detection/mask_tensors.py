"""An image's instance masks in the graph: uint8 [objects, height, width], each pixel 0 or 1."""

from collections.abc import Mapping
from typing import Any

import tensorflow.compat.v1 as tf

from input_pipelines.detection import record_keys as keys
from input_pipelines.images import decoding

PNG = "PNG_MASKS"


def features(mask_type: str) -> dict[str, Any]:
    """Returns what to parse from a record for `decode`."""
    dtype = tf.string if mask_type == PNG else tf.float32
    side = tf.io.FixedLenFeature([], tf.int64, 1)
    masks = tf.io.FixedLenSequenceFeature([], dtype, allow_missing=True)
    return {keys.MASK: masks, keys.HEIGHT: side, keys.WIDTH: side}


def decode(record: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """Returns a record's masks. As in the original, they need not be as large as the image."""
    stored = record[keys.MASK]

    def pixels() -> tf.Tensor:
        if stored.dtype != tf.string:
            return tf.cast(tf.reshape(stored > 0, [-1, record[keys.HEIGHT], record[keys.WIDTH]]), tf.uint8)
        return tf.map_fn(_from_png, stored, fn_output_signature=tf.TensorSpec([None, None], tf.uint8))

    masks = tf.cond(tf.size(stored) > 0, pixels, lambda: tf.zeros([0, 1, 1], tf.uint8))
    return tf.ensure_shape(masks, [None, None, None])


@tf.autograph.experimental.do_not_convert
def _from_png(encoded: tf.Tensor) -> tf.Tensor:
    return tf.cast(decoding.or_fail(*decoding.decode(encoded, channels=1))[:, :, 0] > 0, tf.uint8)


def resized(masks: tf.Tensor, size: Any, align_corners: bool = False) -> tf.Tensor:
    """Resizes to (height, width) by TF1's nearest neighbor."""
    return tf.image.resize_nearest_neighbor(masks[..., None], size, align_corners)[..., 0]
