"""VGG's preprocessing as Inception's TPU program has it: uint8 RGB in, (pixel - mean) / 128 out."""

import tensorflow.compat.v1 as tf

from params.inception import VGG_EVAL_SIDE, InceptionParams

_CHANNEL_MEANS = (123.68, 116.78, 103.94)
_SCALE = 1 / 128
_LONGEST_TRAINING_SIDE = 600


def for_training(image: tf.Tensor, boxes: tf.Tensor, settings: InceptionParams) -> tf.Tensor:
    """Rescales, crops and flips an image at random. The crop ignores the boxes."""
    side = tf.random.uniform([], VGG_EVAL_SIDE, _LONGEST_TRAINING_SIDE + 1, tf.int32)
    crop = tf.image.random_crop(
        _with_shorter_side(image, side, settings), [settings.height, settings.width, 3]
    )
    return _centred(tf.image.random_flip_left_right(crop))


def for_evaluation(image: tf.Tensor, settings: InceptionParams) -> tf.Tensor:
    image = _with_shorter_side(image, VGG_EVAL_SIDE, settings)
    size = [settings.height, settings.width, 3]
    return _centred(tf.slice(image, (tf.shape(image) - size) // 2, size))


def _with_shorter_side(image: tf.Tensor, side: tf.Tensor | int, settings: InceptionParams) -> tf.Tensor:
    shape = tf.cast(tf.shape(image)[:2], tf.float32)
    scaled = tf.cast(shape * (tf.cast(side, tf.float32) / tf.reduce_min(shape)), tf.int32)
    # Truncation can leave the shorter side a pixel short of the crop.
    return tf.image.resize_bilinear(image[tf.newaxis], tf.maximum(scaled, [settings.height, settings.width]))[
        0
    ]


def _centred(image: tf.Tensor) -> tf.Tensor:
    return (image - _CHANNEL_MEANS) * _SCALE
