"""The augmentations that change pixels and leave the objects where they are."""

import tensorflow.compat.v1 as tf

from input_pipelines.detection.augmentation import windows
from input_pipelines.detection.augmentation.draws import Draws
from params.detection import augmentations as options

_BRIGHTNESS, _HUE = options.Brightness(32 / 255), options.Hue(0.2)
_SATURATION, _CONTRAST = options.Saturation(0.5, 1.5), options.Contrast(0.5, 1.5)
_COLOR_ORDERINGS = ((_BRIGHTNESS, _SATURATION, _HUE, _CONTRAST), (_BRIGHTNESS, _CONTRAST, _SATURATION, _HUE))


def apply(image: tf.Tensor, step: options.ColorChange, draws: Draws) -> tf.Tensor:
    """Takes and returns a float32 image."""
    match step:
        case options.NormalizeImage():
            scale = (step.target_maxval - step.target_minval) / (step.original_maxval - step.original_minval)
            return (image - step.original_minval) * scale + step.target_minval
        case options.SubtractMean():
            return image - step.means
        case options.RandomGray():
            return tf.where_v2(draws.uniform() < step.probability, tf.image.rgb_to_grayscale(image), image)
        case options.BlackPatches():
            return _with_black_patches(image, step, draws)
        case options.GaussianPatch():
            is_changed = draws.uniform() >= step.random_coef
            return tf.cond(is_changed, lambda: _with_noisy_patch(image, step, draws), lambda: image)
        case options.JpegQuality():
            is_changed = draws.uniform() >= step.random_coef
            return tf.cond(is_changed, lambda: _recompressed(image, step, draws), lambda: image)
        case options.Brightness():
            image += 255 * draws.uniform(-step.max_delta, step.max_delta)
        case options.Contrast():
            image = tf.image.adjust_contrast(image, draws.uniform(step.min_delta, step.max_delta))
        case options.Hue():
            image = tf.image.adjust_hue(image, draws.uniform(-step.max_delta, step.max_delta))
        case options.Saturation():
            image = tf.image.adjust_saturation(image, draws.uniform(step.min_delta, step.max_delta))
        case options.PixelValueScale():
            image *= draws.uniform(step.minval, step.maxval, tf.shape(image))
        case options.Gamma():
            # An earlier step may have left values below 0, whose powers are NaN.
            image = 255 * step.gain * (tf.nn.relu(image) / 255) ** step.gamma
        case options.DistortColor():
            for part in _COLOR_ORDERINGS[step.color_ordering]:
                image = apply(image, part, draws)
    return tf.clip_by_value(image, 0, 255)


def _with_black_patches(image: tf.Tensor, step: options.BlackPatches, draws: Draws) -> tf.Tensor:
    size, count = tf.cast(tf.shape(image)[:2], tf.float32), step.max_black_patches
    is_drawn = draws.uniform(shape=[count, 1]) < step.probability
    starts = tf.cast(draws.uniform(0, 1 - step.size_to_image_ratio, [count, 2]) * size, tf.int32)
    side = tf.cast(tf.reduce_min(size) * step.size_to_image_ratio, tf.int32)
    return tf.where_v2(
        windows.covered(image, starts, starts + side * tf.cast(is_drawn, tf.int32)), 0.0, image
    )


def _with_noisy_patch(image: tf.Tensor, step: options.GaussianPatch, draws: Draws) -> tf.Tensor:
    side = draws.integer(step.min_patch_size, step.max_patch_size)
    start = draws.point(0, tf.shape(image)[:2]) - side // 2
    stddev = 255 * draws.uniform(step.min_gaussian_stddev, step.max_gaussian_stddev)
    noisy = tf.clip_by_value(
        image + stddev * tf.random.stateless_normal(tf.shape(image), draws.seed()), 0, 255
    )
    return tf.where_v2(windows.covered(image, start[None], start[None] + side), noisy, image)


def _recompressed(image: tf.Tensor, step: options.JpegQuality, draws: Draws) -> tf.Tensor:
    quality = draws.integer(step.min_jpeg_quality, step.max_jpeg_quality)
    return tf.cast(tf.image.adjust_jpeg_quality(tf.saturate_cast(image, tf.uint8), quality), tf.float32)
