"""L2TL's preprocessing. Each function takes a uint8 RGB image of any size, and returns a float32 square."""

import tensorflow.compat.v1 as tf

_CROP_MARGIN = 32
_MEAN_RGB = [255 * fraction for fraction in (0.485, 0.456, 0.406)]
_STDDEV_RGB = [255 * fraction for fraction in (0.229, 0.224, 0.225)]


def resnet_for_training(image: tf.Tensor, size: int) -> tf.Tensor:
    begin, extent, _ = tf.image.sample_distorted_bounding_box(
        tf.shape(image),
        [[[0.0, 0.0, 1.0, 1.0]]],
        min_object_covered=0.1,
        aspect_ratio_range=(3 / 4, 4 / 3),
        area_range=(0.08, 1.0),
        max_attempts=10,
    )
    # When every attempt fails, the op returns the whole image.
    found_none = tf.reduce_all(tf.equal(extent[:2], tf.shape(image)[:2]))
    crop = tf.cond(found_none, lambda: _centre(image, size), lambda: tf.slice(image, begin, extent))
    return tf.image.random_flip_left_right(_standardized(crop, size))


def resnet_for_evaluation(image: tf.Tensor, size: int) -> tf.Tensor:
    return _standardized(_centre(image, size), size)


def small(image: tf.Tensor, size: int, padded_side: int) -> tf.Tensor:
    """Returns grey in [0, 1]. An image of `padded_side` gets a black border; any other is resized."""
    grey = tf.cast(tf.image.rgb_to_grayscale(image), tf.float32) / 255
    fitted = tf.cond(
        tf.reduce_all(tf.equal(tf.shape(grey)[:2], min(padded_side, size))),
        lambda: tf.image.resize_with_crop_or_pad(grey, size, size),
        lambda: tf.image.resize_area(grey[tf.newaxis], [size, size])[0],
    )
    return tf.reshape(fitted, [size, size, 1])


def _centre(image: tf.Tensor, size: int) -> tf.Tensor:
    sides = tf.shape(image)[:2]
    side = tf.maximum(tf.reduce_min(sides) * size // (size + _CROP_MARGIN), 1)
    top, left = tf.unstack((sides - side + 1) // 2)
    return image[top : top + side, left : left + side]


def _standardized(image: tf.Tensor, size: int) -> tf.Tensor:
    """TF1's bicubic resizing, without half-pixel centres."""
    resized = tf.reshape(tf.image.resize_bicubic(image[tf.newaxis], [size, size]), [size, size, 3])
    return (resized - _MEAN_RGB) / _STDDEV_RGB
