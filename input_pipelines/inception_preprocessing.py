"""Inception's preprocessing: uint8 RGB images in, float32 in [-1, 1] out."""

import tensorflow.compat.v1 as tf

from params.inception import InceptionParams

_CENTRAL_FRACTION = 0.875
_MAX_BRIGHTNESS_SHIFT = 32 / 255
# Rows: brightness, Cb, Cr. Columns: their effect on red, green and blue, as JPEG defines it.
_YCBCR_TO_RGB = [[1.0, 1.0, 1.0], [0.0, -0.344136, 1.772], [1.402, -0.714136, 0.0]]


def for_training(image: tf.Tensor, boxes: tf.Tensor, settings: InceptionParams) -> tf.Tensor:
    """`boxes` is [n, 4]: ymin, xmin, ymax, xmax, normalised. With none, the whole image is the box."""
    begin, size, _ = tf.image.sample_distorted_bounding_box(
        tf.shape(image),
        boxes[tf.newaxis],
        min_object_covered=0.1,
        aspect_ratio_range=(3 / 4, 4 / 3),
        area_range=(settings.min_crop_area, 1.0),
        max_attempts=100,
        use_image_if_no_bounding_boxes=True,
    )
    image = tf.image.random_flip_left_right(_resized(tf.slice(image, begin, size), settings))
    if settings.use_fast_color_distort:
        limits = tf.constant(
            [[_MAX_BRIGHTNESS_SHIFT, settings.cb_distortion_range, settings.cr_distortion_range]]
        )
        image += tf.matmul(tf.random.uniform([1, 3], -1, 1) * limits, _YCBCR_TO_RGB)
    else:
        image = tf.image.random_saturation(tf.image.random_brightness(image, _MAX_BRIGHTNESS_SHIFT), 0.5, 1.5)
    return 2 * tf.clip_by_value(image, 0, 1) - 1


def for_evaluation(image: tf.Tensor, settings: InceptionParams) -> tf.Tensor:
    return 2 * _resized(tf.image.central_crop(image, _CENTRAL_FRACTION), settings) - 1


def _resized(image: tf.Tensor, settings: InceptionParams) -> tf.Tensor:
    """TF1's bilinear resizing, without half-pixel centres, to float32 in [0, 1]."""
    size = [settings.height, settings.width]
    return tf.reshape(tf.image.resize_bilinear(image[tf.newaxis], size), [*size, 3]) / 255
