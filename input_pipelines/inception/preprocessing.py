"""Inception's preprocessing: uint8 RGB images in, float32 in [-1, 1] out."""

import tensorflow.compat.v1 as tf

from params.inception import InceptionParams

_CENTRAL_FRACTION = 0.875
_MOST_SHRINKAGE_TO_CAST = 4
_MAX_BRIGHTNESS_SHIFT = 32 / 255
# Rows: brightness, Cb, Cr. Columns: their effect on red, green and blue, as JPEG defines it.
_YCBCR_TO_RGB = [[1.0, 1.0, 1.0], [0.0, -0.344136, 1.772], [1.402, -0.714136, 0.0]]


def for_training(image: tf.Tensor, boxes: tf.Tensor, settings: InceptionParams) -> tf.Tensor:
    """Crops and distorts an image. `boxes` is [n, 4], normalized; with none, the whole image is the box."""
    return distorted(tf.slice(image, *training_window(tf.shape(image), boxes, settings)), settings)


def training_window(
    shape: tf.Tensor, boxes: tf.Tensor, settings: InceptionParams
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns where a random crop begins, and its size."""
    begin, size, _ = tf.image.sample_distorted_bounding_box(
        shape,
        boxes[tf.newaxis],
        min_object_covered=0.1,
        aspect_ratio_range=(3 / 4, 4 / 3),
        area_range=(settings.min_crop_area, 1.0),
        max_attempts=100,
        use_image_if_no_bounding_boxes=True,
    )
    return begin, size


def distorted(crop: tf.Tensor, settings: InceptionParams) -> tf.Tensor:
    """Resizes, flips and recolors an image that has been cropped for training."""
    # Floats resize twice as fast, to the same values. That pays for the cast unless most pixels go unused.
    image = tf.cond(
        tf.size(crop) < 3 * _MOST_SHRINKAGE_TO_CAST * settings.height * settings.width,
        lambda: _resized(tf.cast(crop, tf.float32), settings),
        lambda: _resized(crop, settings),
    )
    image = tf.image.random_flip_left_right(image)
    if not settings.use_fast_color_distort:
        brightened = tf.image.random_brightness(image / 255, _MAX_BRIGHTNESS_SHIFT)
        return 2 * tf.clip_by_value(tf.image.random_saturation(brightened, 0.5, 1.5), 0, 1) - 1
    limits = tf.constant(
        [[_MAX_BRIGHTNESS_SHIFT, settings.cb_distortion_range, settings.cr_distortion_range]]
    )
    shift = tf.matmul(tf.random.uniform([1, 3], -1, 1) * limits, _YCBCR_TO_RGB)
    # Adding to whole rows is several times faster than adding to each pixel's three values.
    rows = tf.reshape(image, [settings.height, -1]) * (2 / 255)
    shifted = rows + tf.tile(2 * shift - 1, [1, settings.width])
    return tf.reshape(tf.raw_ops.ClipByValue(t=shifted, clip_value_min=-1.0, clip_value_max=1.0), image.shape)


def for_evaluation(image: tf.Tensor, settings: InceptionParams) -> tf.Tensor:
    return 2 * (_resized(tf.image.central_crop(image, _CENTRAL_FRACTION), settings) / 255) - 1


def _resized(image: tf.Tensor, settings: InceptionParams) -> tf.Tensor:
    """TF1's bilinear resizing, without half-pixel centres, to float32 from 0 to 255."""
    size = [settings.height, settings.width]
    return tf.reshape(tf.image.resize_bilinear(tf.expand_dims(image, 0), size), [*size, 3])
